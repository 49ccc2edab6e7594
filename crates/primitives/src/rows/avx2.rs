//! [`Lanes`] in AVX2 registers, with the selects of AVX-512 where there are any.

#![allow(unsafe_code)]

use core::arch::asm;
use core::arch::x86_64::*;

use super::lanes::{Cell, Job, Lanes};
use crate::arch;

/// Proof that the processor has AVX2.
#[derive(Clone, Copy)]
pub(super) struct Avx2(());

impl Avx2 {
    pub fn detect() -> Option<Self> {
        arch::has_avx2().then_some(Self(()))
    }

    pub fn run(self, job: impl Job) {
        // SAFETY: `self` proves that the processor has AVX2, and it is asked for AVX-512.
        unsafe { if arch::has_avx512() { run_with_avx512(job) } else { run(job) } }
    }
}

#[target_feature(enable = "avx2")]
fn run(job: impl Job) {
    job.run::<Vector<false>>();
}

#[target_feature(enable = "avx512f,avx512vl")]
fn run_with_avx512(job: impl Job) {
    job.run::<Vector<true>>();
}

/// Private, so that its methods can be reached only from the two functions above.
#[derive(Clone, Copy)]
struct Vector<const AVX512: bool>(__m256i);

macro_rules! with_avx2 {
    ($(fn $name:ident($($argument:tt)*) $(-> $result:ty)? { $body:expr })*) => {$(
        #[inline(always)]
        fn $name($($argument)*) $(-> $result)? {
            // SAFETY: this type is named only where the processor has what it stands for.
            unsafe { $body }
        }
    )*};
}

impl<const AVX512: bool> Lanes for Vector<AVX512> {
    const IS_QUICK: bool = true;

    with_avx2! {
        fn splat(word: u64) -> Self { Self(_mm256_set1_epi64x(word as i64)) }
        fn load(cell: &Cell) -> Self { Self(arch::load(cell)) }
        fn store(self, cell: &mut Cell) { arch::store(cell, self.0) }
        fn and(self, other: Self) -> Self { Self(_mm256_and_si256(self.0, other.0)) }
        fn or(self, other: Self) -> Self { Self(_mm256_or_si256(self.0, other.0)) }
        fn xor(self, other: Self) -> Self { Self(_mm256_xor_si256(self.0, other.0)) }
        fn add(self, other: Self) -> Self { Self(_mm256_add_epi64(self.0, other.0)) }
        fn multiply_low_halves(self, other: Self) -> Self { Self(_mm256_mul_epu32(self.0, other.0)) }
        fn high_half(self) -> Self { Self(_mm256_srli_epi64::<32>(self.0)) }
        fn shift_left(self, distance: u32) -> Self {
            Self(_mm256_sllv_epi64(self.0, _mm256_set1_epi64x(distance.into())))
        }
        fn greater(self, other: Self) -> Self { Self(_mm256_cmpgt_epi64(self.0, other.0)) }
        fn equals(self, other: Self) -> Self { Self(_mm256_cmpeq_epi64(self.0, other.0)) }
        fn select(self, yes: Self, no: Self) -> Self {
            Self(if AVX512 { arch::blend_bits(self.0, yes.0, no.0) } else { arch::blend(self.0, yes.0, no.0) })
        }
        fn swap(self, pair: [Self; 2]) -> [Self; 2] {{
            if AVX512 {
                return [self.select(pair[1], pair[0]), self.select(pair[0], pair[1])];
            }
            let change = Self(arch::keep(self.0, pair[0].xor(pair[1]).0));
            [pair[0].xor(change), pair[1].xor(change)]
        }}
        fn swap_bytes(self) -> Self {{
            let (low, high) = (0x0001_0203_0405_0607, 0x0809_0a0b_0c0d_0e0f);
            Self(_mm256_shuffle_epi8(self.0, _mm256_setr_epi64x(low, high, low, high)))
        }}
        fn reverse(self) -> Self { Self(_mm256_permute4x64_epi64::<0b00_01_10_11>(self.0)) }
        fn reverse_pairs(self) -> Self { Self(_mm256_shuffle_epi32::<0b01_00_11_10>(self.0)) }
        fn trade_halves([a, b]: [Self; 2]) -> [Self; 2] {
            [Self(halves::<0x20>(a.0, b.0)), Self(halves::<0x31>(a.0, b.0))]
        }
        fn trade_words([a, b]: [Self; 2]) -> [Self; 2] {
            [Self(_mm256_unpacklo_epi64(a.0, b.0)), Self(_mm256_unpackhi_epi64(a.0, b.0))]
        }
    }
}

// The compiler would merge this with the shuffles around it into twice as many slower ones.
#[inline]
#[target_feature(enable = "avx2")]
fn halves<const WHICH: u8>(a: __m256i, b: __m256i) -> __m256i {
    let picked;
    // SAFETY: touches only the named registers.
    unsafe {
        asm!("vperm2i128 {r}, {a}, {b}, {which}", r = lateout(ymm_reg) picked, a = in(ymm_reg) a,
            b = in(ymm_reg) b, which = const WHICH, options(pure, nomem, nostack, preserves_flags));
    }
    picked
}
