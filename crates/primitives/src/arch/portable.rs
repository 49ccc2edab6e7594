//! Mask arithmetic for any processor. It relies on an optimisation barrier, which the language
//! does not guarantee, so the machine checks of obliviousness speak for x86-64 alone.

use core::hint::black_box;

/// The mask of `a < b`.
#[inline]
pub(crate) fn below(a: u64, b: u64) -> u64 {
    let borrow = (!a & b) | (!(a ^ b) & a.wrapping_sub(b));
    black_box(black_box(borrow >> 63).wrapping_neg())
}

/// The mask of `a < b`, for numbers given as `[low, high]`.
#[inline]
pub(crate) fn below_wide(a: [u64; 2], b: [u64; 2]) -> u64 {
    below(a[1], b[1]) | (!below(b[1], a[1]) & below(a[0], b[0]))
}

#[inline]
pub(crate) fn select(mask: u64, yes: u64, no: u64) -> u64 {
    (yes & black_box(mask)) | (no & black_box(!mask))
}

pub(crate) fn assign_block(mask: u64, to: &mut [u8], from: &[u8]) {
    let (take, keep) = (black_box(mask as u8), black_box(!mask as u8));
    for (to, from) in to.iter_mut().zip(from) {
        *to = (*from & take) | (*to & keep);
    }
}

pub(crate) fn swap_blocks(mask: u64, a: &mut [u8], b: &mut [u8]) {
    let (take, keep) = (black_box(mask as u8), black_box(!mask as u8));
    for (a, b) in a.iter_mut().zip(b) {
        (*a, *b) = ((*b & take) | (*a & keep), (*a & take) | (*b & keep));
    }
}

/// Hints that `bytes` will be used soon.
#[inline]
pub(crate) fn prefetch(_bytes: &[u8]) {}
