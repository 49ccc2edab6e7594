//! Reading a table at secret indexes, by permutes that each pick from 32 words.

use core::arch::asm;
use core::arch::x86_64::*;

use super::{PERMUTED, Word};

const LANES: usize = 16;

/// The `table` is of whole runs of [`PERMUTED`] words.
#[target_feature(enable = "avx512f")]
pub(super) fn gather(table: &[u8], indexes: &[Word], found: &mut [Word]) {
    for (indexes, found) in indexes.chunks(LANES).zip(found.chunks_mut(LANES)) {
        // The mask follows from the lengths alone.
        let lanes = u16::MAX >> (LANES - indexes.len().min(found.len()));
        // SAFETY: the mask keeps the load within the slice, and it needs no alignment.
        let indexes = unsafe { _mm512_maskz_loadu_epi32(lanes, indexes.as_ptr().cast()) };
        let picked = gather_16(table, indexes);
        // SAFETY: likewise for the store.
        unsafe { _mm512_mask_storeu_epi32(found.as_mut_ptr().cast(), lanes, picked) };
    }
}

#[inline]
#[target_feature(enable = "avx512f")]
fn gather_16(table: &[u8], indexes: __m512i) -> __m512i {
    let odd = _mm512_srai_epi32::<31>(_mm512_slli_epi32::<26>(indexes));
    let late = _mm512_srai_epi32::<31>(_mm512_slli_epi32::<25>(indexes));
    // The runs still to come before the index's own. It turns negative after that run.
    let run = _mm512_srli_epi32::<23>(_mm512_slli_epi32::<16>(indexes));
    let (mut ahead, mut found) = (run, _mm512_setzero_si512());
    for words in table.as_chunks::<{ PERMUTED * size_of::<u32>() }>().0 {
        let vectors = words.as_chunks().0;
        let pick = |at: usize| {
            _mm512_permutex2var_epi32(load(&vectors[at]), indexes, load(&vectors[at + 1]))
        };
        let picked = select(late, select(odd, pick(6), pick(4)), select(odd, pick(2), pick(0)));
        // Each run up to the index's own replaces what was found.
        found = select(_mm512_srai_epi32::<31>(ahead), found, picked);
        ahead = _mm512_sub_epi32(ahead, _mm512_set1_epi32(1));
    }
    select(_mm512_srai_epi32::<31>(ahead), found, _mm512_setzero_si512())
}

#[inline]
#[target_feature(enable = "avx512f")]
fn load(bytes: &[u8; 64]) -> __m512i {
    // SAFETY: the reference covers all 64 bytes, and the load needs no alignment.
    unsafe { _mm512_loadu_si512(bytes.as_ptr().cast()) }
}

/// The bits of `a` where `mask` is set, and else those of `b`. Given the choice, the compiler would
/// make a secret mask part of an instruction that reads memory.
#[inline]
#[target_feature(enable = "avx512f")]
fn select(mask: __m512i, mut a: __m512i, b: __m512i) -> __m512i {
    // SAFETY: touches only the named registers.
    unsafe {
        asm!("vpternlogd {a}, {mask}, {b}, 0xE2", a = inout(zmm_reg) a, mask = in(zmm_reg) mask,
            b = in(zmm_reg) b, options(pure, nomem, nostack, preserves_flags));
    }
    a
}
