//! Eight 32-bit lanes, in AVX2 or in plain words, so that each kernel is written once.
//!
//! Kernels are `#[inline(always)]` and use no closures on vectors: only code that is inlined into
//! the function that `dispatch!` makes is compiled for AVX2.

#![allow(unsafe_code)]

use core::hint::black_box;

use crate::arch;

pub(super) const LANES: usize = 8;
pub(super) const BYTES: usize = 32;

/// Returns the result of a kernel, run on the widest vectors that the processor has.
macro_rules! dispatch {
    ($kernel:ident($($name:ident: $type:ty),*) $(-> $result:ty)?) => {{
        #[cfg(target_arch = "x86_64")]
        #[allow(unsafe_code)]
        if crate::arch::has_avx512() {
            #[target_feature(enable = "avx512f,avx512vl")]
            fn wide($($name: $type),*) $(-> $result)? {
                $kernel::<super::vector::avx2::Avx2<true>>($($name),*)
            }
            // SAFETY: the processor has AVX-512.
            return unsafe { wide($($name),*) };
        } else if crate::arch::has_avx2() {
            #[target_feature(enable = "avx2")]
            fn wide($($name: $type),*) $(-> $result)? {
                $kernel::<super::vector::avx2::Avx2<false>>($($name),*)
            }
            // SAFETY: the processor has AVX2.
            return unsafe { wide($($name),*) };
        }
        #[inline(never)]
        fn narrow($($name: $type),*) $(-> $result)? {
            $kernel::<super::vector::Portable>($($name),*)
        }
        narrow($($name),*)
    }};
}

/// Comparisons are signed, and give masks: lanes of all ones or all zeros.
pub(super) trait Vector: Copy {
    fn new(lanes: [u32; LANES]) -> Self;
    fn load(bytes: &[u8; BYTES]) -> Self;
    fn store(self, bytes: &mut [u8; BYTES]);
    /// `pair` in every two lanes.
    fn splat_pair(pair: u64) -> Self;
    fn first_pair(self) -> u64;
    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn minus(self, other: Self) -> Self;
    fn max(self, other: Self) -> Self;
    fn equals(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
    /// `yes` in the lanes where this mask is set, and `no` in the others.
    fn select(self, yes: Self, no: Self) -> Self;
    /// `value` in the lanes where this mask is set, and zero in the others. With an XOR or two it does
    /// the work of a select, on units of the processor that selects leave idle.
    #[inline(always)]
    fn keep(self, value: Self) -> Self {
        self.select(value, Self::zero())
    }
    /// The lanes at the given public positions.
    fn permute(self, from: [u32; LANES]) -> Self;
    /// The top bit of each lane.
    fn signs(self) -> u32;

    #[inline(always)]
    fn splat(lane: u32) -> Self {
        Self::new([lane; LANES])
    }

    #[inline(always)]
    fn zero() -> Self {
        Self::splat(0)
    }

    #[inline(always)]
    fn counting() -> Self {
        Self::new([0, 1, 2, 3, 4, 5, 6, 7])
    }

    #[inline(always)]
    fn first(self) -> u32 {
        self.first_pair() as u32
    }

    #[inline(always)]
    fn and_not(self, other: Self) -> Self {
        self.and(other.xor(Self::splat(u32::MAX)))
    }

    /// The mask of the lanes that hold a live leaf.
    #[inline(always)]
    fn live(self) -> Self {
        Self::zero().greater(self)
    }

    /// The greatest lane, in every lane.
    #[inline(always)]
    fn greatest(self) -> Self {
        let halves = self.max(self.permute([4, 5, 6, 7, 0, 1, 2, 3]));
        let pairs = halves.max(halves.permute([2, 3, 0, 1, 6, 7, 4, 5]));
        pairs.max(pairs.permute([1, 0, 3, 2, 5, 4, 7, 6]))
    }

    /// The bits that are set in any lane.
    #[inline(always)]
    fn union(self) -> u32 {
        let halves = self.or(self.permute([4, 5, 6, 7, 0, 1, 2, 3]));
        let pair = halves.or(halves.permute([2, 3, 0, 1, 6, 7, 4, 5])).first_pair();
        (pair | pair >> 32) as u32
    }

    /// For each leaf, those of `levels` on which it may rest on the way to `path`; none if empty.
    #[inline(always)]
    fn reach(self, path: Self, levels: Self) -> Self {
        let difference = self.xor(path);
        difference.minus(Self::splat(1)).and_not(difference).and(levels).and(self.live())
    }
}

#[derive(Clone, Copy)]
pub(super) struct Portable([u32; LANES]);

impl Portable {
    #[inline(always)]
    fn zip(self, other: Self, lane: impl Fn(u32, u32) -> u32) -> Self {
        Self(core::array::from_fn(|i| lane(self.0[i], other.0[i])))
    }
}

impl Vector for Portable {
    fn new(lanes: [u32; LANES]) -> Self {
        Self(lanes)
    }
    fn load(bytes: &[u8; BYTES]) -> Self {
        Self(core::array::from_fn(|i| u32::from_le_bytes(bytes.as_chunks().0[i])))
    }
    fn store(self, bytes: &mut [u8; BYTES]) {
        bytes.copy_from_slice(self.0.map(u32::to_le_bytes).as_flattened());
    }
    fn splat_pair(pair: u64) -> Self {
        Self(core::array::from_fn(|i| (pair >> (i % 2 * 32)) as u32))
    }
    fn first_pair(self) -> u64 {
        u64::from(self.0[1]) << 32 | u64::from(self.0[0])
    }
    fn and(self, other: Self) -> Self {
        self.zip(other, |a, b| a & b)
    }
    fn or(self, other: Self) -> Self {
        self.zip(other, |a, b| a | b)
    }
    fn xor(self, other: Self) -> Self {
        self.zip(other, |a, b| a ^ b)
    }
    fn minus(self, other: Self) -> Self {
        self.zip(other, u32::wrapping_sub)
    }
    fn max(self, other: Self) -> Self {
        self.greater(other).select(self, other)
    }
    fn equals(self, other: Self) -> Self {
        self.zip(other, |a, b| arch::below(u64::from(a ^ b), 1) as u32)
    }
    fn greater(self, other: Self) -> Self {
        self.zip(other, |a, b| arch::below(u64::from(b ^ 1 << 31), u64::from(a ^ 1 << 31)) as u32)
    }
    fn select(self, yes: Self, no: Self) -> Self {
        let (take, keep) = black_box((self, self.xor(Self::splat(u32::MAX))));
        yes.and(take).or(no.and(keep))
    }
    fn permute(self, from: [u32; LANES]) -> Self {
        Self(from.map(|lane| self.0[lane as usize]))
    }
    fn signs(self) -> u32 {
        self.0.iter().rfold(0, |signs, lane| signs << 1 | lane >> 31)
    }
}

#[cfg(target_arch = "x86_64")]
pub(super) mod avx2 {
    use core::arch::x86_64::*;

    use super::{BYTES, LANES, Vector, arch};

    /// Named by `dispatch!` alone, once it has found AVX2, and AVX-512 too if that is said.
    #[derive(Clone, Copy)]
    pub(in crate::path) struct Avx2<const AVX512: bool>(__m256i);

    macro_rules! methods {
        ($(fn $name:ident($($arguments:tt)*) $(-> $result:ty)? $body:block)*) => {$(
            #[inline(always)]
            fn $name($($arguments)*) $(-> $result)? {
                // SAFETY: what the body needs is there wherever this type is named.
                unsafe { $body }
            }
        )*};
    }

    impl<const AVX512: bool> Vector for Avx2<AVX512> {
        methods! {
            fn new(lanes: [u32; LANES]) -> Self {
                let [a, b, c, d, e, f, g, h] = lanes;
                Self(_mm256_setr_epi32(a as _, b as _, c as _, d as _, e as _, f as _, g as _, h as _))
            }
            fn splat(lane: u32) -> Self { Self(_mm256_set1_epi32(lane as i32)) }
            fn load(bytes: &[u8; BYTES]) -> Self { Self(arch::load(bytes)) }
            fn store(self, bytes: &mut [u8; BYTES]) { arch::store(bytes, self.0) }
            fn splat_pair(pair: u64) -> Self { Self(_mm256_set1_epi64x(pair as i64)) }
            fn first_pair(self) -> u64 { _mm256_extract_epi64::<0>(self.0) as u64 }
            fn and(self, other: Self) -> Self { Self(_mm256_and_si256(self.0, other.0)) }
            fn or(self, other: Self) -> Self { Self(_mm256_or_si256(self.0, other.0)) }
            fn xor(self, other: Self) -> Self { Self(_mm256_xor_si256(self.0, other.0)) }
            fn minus(self, other: Self) -> Self { Self(_mm256_sub_epi32(self.0, other.0)) }
            fn max(self, other: Self) -> Self { Self(_mm256_max_epi32(self.0, other.0)) }
            fn equals(self, other: Self) -> Self { Self(_mm256_cmpeq_epi32(self.0, other.0)) }
            fn greater(self, other: Self) -> Self { Self(_mm256_cmpgt_epi32(self.0, other.0)) }
            fn select(self, yes: Self, no: Self) -> Self {
                Self(if AVX512 { arch::blend_bits(self.0, yes.0, no.0) } else { arch::blend(self.0, yes.0, no.0) })
            }
            fn keep(self, value: Self) -> Self { Self(arch::keep(self.0, value.0)) }
            fn permute(self, from: [u32; LANES]) -> Self {
                Self(_mm256_permutevar8x32_epi32(self.0, Self::new(from).0))
            }
            fn signs(self) -> u32 { _mm256_movemask_ps(_mm256_castsi256_ps(self.0)) as u32 }
        }
    }
}

/// The `N` vectors at the start of `bytes`.
#[inline(always)]
pub(super) fn load_tile<V: Vector, const N: usize>(bytes: &[u8]) -> [V; N] {
    let mut tile = [V::zero(); N];
    let vectors = bytes[..N * BYTES].as_chunks().0;
    for i in 0..N {
        tile[i] = V::load(&vectors[i]);
    }
    tile
}

#[inline(always)]
pub(super) fn store_tile<V: Vector, const N: usize>(tile: [V; N], bytes: &mut [u8]) {
    let vectors = bytes[..N * BYTES].as_chunks_mut().0;
    for i in 0..N {
        tile[i].store(&mut vectors[i]);
    }
}

#[inline(always)]
pub(super) fn select_tile<V: Vector, const N: usize>(mask: V, yes: [V; N], no: [V; N]) -> [V; N] {
    let mut tile = no;
    for i in 0..N {
        tile[i] = mask.select(yes[i], no[i]);
    }
    tile
}

/// `tile`, with `more` added if `mask` is set. Only one of the two may then have any bits.
#[inline(always)]
pub(super) fn collect_tile<V: Vector, const N: usize>(
    mask: V,
    more: [V; N],
    mut tile: [V; N],
) -> [V; N] {
    for i in 0..N {
        tile[i] = tile[i].or(mask.keep(more[i]));
    }
    tile
}

/// Lane `index` of the vectors that were stored in `bytes`, in every lane.
#[inline(always)]
pub(super) fn splat_lane<V: Vector>(bytes: &[u8], index: usize) -> V {
    V::splat(u32::from_le_bytes(bytes.as_chunks().0[index]))
}
