//! `cmov` for words and AVX2 blends for blocks, in inline assembly: from plain Rust or intrinsics
//! the compiler has been seen to make branches and masked stores.

#![allow(unsafe_code)]

use core::arch::asm;
use core::arch::x86_64::{
    __m256i, _MM_HINT_T0, _mm_prefetch, _mm256_loadu_si256, _mm256_set1_epi64x, _mm256_storeu_si256,
};

cpufeatures::new!(avx2, "avx2");
cpufeatures::new!(avx512, "avx512f", "avx512vl");

/// Whether the AVX2 paths may run. An enclave cannot ask the processor, so it goes by its build.
#[inline]
pub(crate) fn has_avx2() -> bool {
    avx2::get()
}

/// Whether the AVX-512 paths may run. Most keep to vectors of 32 bytes, and gain a select that takes
/// one cycle and twice as many registers. Valgrind hides AVX-512, so only stepping checks them.
#[inline]
pub(crate) fn has_avx512() -> bool {
    avx512::get()
}

/// The mask of `a < b`.
#[inline(always)]
pub(crate) fn below(a: u64, b: u64) -> u64 {
    let mask;
    // SAFETY: touches only the named registers and the flags.
    unsafe {
        asm!("cmp {a}, {b}", "sbb {m}, {m}", a = in(reg) a, b = in(reg) b, m = lateout(reg) mask,
            options(pure, nomem, nostack));
    }
    mask
}

/// The mask of `a < b`, for numbers given as `[low, high]`.
#[inline(always)]
pub(crate) fn below_wide(a: [u64; 2], b: [u64; 2]) -> u64 {
    let mut mask = a[1];
    // SAFETY: touches only the named registers and the flags.
    unsafe {
        asm!("cmp {a0}, {b0}", "sbb {m}, {b1}", "sbb {m}, {m}",
            a0 = in(reg) a[0], b0 = in(reg) b[0], b1 = in(reg) b[1], m = inout(reg) mask,
            options(pure, nomem, nostack));
    }
    mask
}

#[inline(always)]
pub(crate) fn select(mask: u64, yes: u64, mut no: u64) -> u64 {
    // SAFETY: touches only the named registers and the flags.
    unsafe {
        asm!("test {m}, {m}", "cmovnz {no}, {yes}", m = in(reg) mask, yes = in(reg) yes,
            no = inout(reg) no, options(pure, nomem, nostack));
    }
    no
}

/// Each byte of `yes` where that byte of `mask` is all ones, and of `no` elsewhere.
#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn blend(mask: __m256i, yes: __m256i, no: __m256i) -> __m256i {
    let blended;
    // SAFETY: touches only the named registers.
    unsafe {
        asm!("vpblendvb {r}, {no}, {yes}, {m}", r = lateout(ymm_reg) blended, no = in(ymm_reg) no,
            yes = in(ymm_reg) yes, m = in(ymm_reg) mask,
            options(pure, nomem, nostack, preserves_flags));
    }
    blended
}

/// Each bit of `yes` where `mask` has it, and of `no` elsewhere.
#[inline]
#[target_feature(enable = "avx512f,avx512vl")]
pub(crate) fn blend_bits(mask: __m256i, yes: __m256i, mut no: __m256i) -> __m256i {
    // SAFETY: touches only the named registers.
    unsafe {
        asm!("vpternlogq {no:y}, {m:y}, {yes:y}, 0xb8", no = inout(zmm_reg) no, m = in(zmm_reg) mask,
            yes = in(zmm_reg) yes, options(pure, nomem, nostack, preserves_flags));
    }
    no
}

/// The bits of `value` that `mask` has. In the open, the compiler would make a blend of this and what
/// surrounds it, and then a masked store.
#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn keep(mask: __m256i, value: __m256i) -> __m256i {
    let kept;
    // SAFETY: touches only the named registers.
    unsafe {
        asm!("vpand {r}, {v}, {m}", r = lateout(ymm_reg) kept, v = in(ymm_reg) value,
            m = in(ymm_reg) mask, options(pure, nomem, nostack, preserves_flags));
    }
    kept
}

#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn load(bytes: &[u8; 32]) -> __m256i {
    // SAFETY: the reference covers all 32 bytes, and the load needs no alignment.
    unsafe { _mm256_loadu_si256(bytes.as_ptr().cast()) }
}

#[inline]
#[target_feature(enable = "avx2")]
pub(crate) fn store(bytes: &mut [u8; 32], value: __m256i) {
    // SAFETY: the reference covers all 32 bytes, and the store needs no alignment.
    unsafe { _mm256_storeu_si256(bytes.as_mut_ptr().cast(), value) }
}

#[inline]
pub(crate) fn assign_block(mask: u64, to: &mut [u8], from: &[u8]) {
    if to.len() >= 32 && has_avx2() {
        // SAFETY: the processor has AVX2.
        unsafe { assign_vectors(mask, to, from) }
    } else {
        assign_words(mask, to, from);
    }
}

#[inline]
pub(crate) fn swap_blocks(mask: u64, a: &mut [u8], b: &mut [u8]) {
    if a.len() >= 32 && has_avx2() {
        // SAFETY: the processor has AVX2.
        unsafe { swap_vectors(mask, a, b) }
    } else {
        swap_words(mask, a, b);
    }
}

// Blend, then always store: a masked store would leave the page clean when nothing moved.
#[target_feature(enable = "avx2")]
fn assign_vectors(mask: u64, to: &mut [u8], from: &[u8]) {
    let wide = _mm256_set1_epi64x(mask as i64);
    let ((to, to_rest), (from, from_rest)) = (to.as_chunks_mut(), from.as_chunks());
    for (to, from) in to.iter_mut().zip(from) {
        store(to, blend(wide, load(from), load(to)));
    }
    assign_words(mask, to_rest, from_rest);
}

#[target_feature(enable = "avx2")]
fn swap_vectors(mask: u64, a: &mut [u8], b: &mut [u8]) {
    let wide = _mm256_set1_epi64x(mask as i64);
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks_mut(), b.as_chunks_mut());
    for (a, b) in a.iter_mut().zip(b) {
        let (x, y) = (load(a), load(b));
        store(a, blend(wide, y, x));
        store(b, blend(wide, x, y));
    }
    swap_words(mask, a_rest, b_rest);
}

#[inline(always)]
fn assign_words(mask: u64, to: &mut [u8], from: &[u8]) {
    let ((to, to_rest), (from, from_rest)) = (to.as_chunks_mut(), from.as_chunks());
    for (to, from) in to.iter_mut().zip(from) {
        *to = select(mask, u64::from_ne_bytes(*from), u64::from_ne_bytes(*to)).to_ne_bytes();
    }
    for (to, from) in to_rest.iter_mut().zip(from_rest) {
        *to = select(mask, u64::from(*from), u64::from(*to)) as u8;
    }
}

#[inline(always)]
fn swap_words(mask: u64, a: &mut [u8], b: &mut [u8]) {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks_mut(), b.as_chunks_mut());
    for (a, b) in a.iter_mut().zip(b) {
        let (x, y) = (u64::from_ne_bytes(*a), u64::from_ne_bytes(*b));
        (*a, *b) = (select(mask, y, x).to_ne_bytes(), select(mask, x, y).to_ne_bytes());
    }
    for (a, b) in a_rest.iter_mut().zip(b_rest) {
        let (x, y) = (u64::from(*a), u64::from(*b));
        (*a, *b) = (select(mask, y, x) as u8, select(mask, x, y) as u8);
    }
}

/// Hints that `bytes` will be used soon.
#[inline]
pub(crate) fn prefetch(bytes: &[u8]) {
    for line in bytes.chunks(64) {
        // SAFETY: every x86-64 processor has SSE, and a prefetch cannot fault.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line.as_ptr().cast()) }
    }
}
