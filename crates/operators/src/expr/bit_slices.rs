//! Rows turned on their side, so that a word holds one bit of each of many rows.

use std::array::from_fn;
use std::ops::{BitAnd, BitOr, BitXor, Not};

use oubliette_primitives::{Choice, Secret};
use zeroize::DefaultIsZeroes;

pub(super) const BITS: usize = u64::BITS as usize;
/// As many words as fill a vector register on every processor.
pub(super) const WORDS: usize = 2;

/// Mirrors a square of bits, by swapping ever smaller blocks across its diagonal.
#[inline(always)]
pub(super) fn transpose(square: &mut [BitSlice; BITS]) {
    let mut mask = u64::MAX;
    for size in [32, 16, 8, 4, 2, 1] {
        mask ^= mask << size;
        for blocks in square.chunks_exact_mut(2 * size as usize) {
            let (upper, lower) = blocks.split_at_mut(size as usize);
            for (upper, lower) in upper.iter_mut().zip(lower) {
                let unlike = BitSlice(from_fn(|at| ((upper.0[at] >> size) ^ lower.0[at]) & mask));
                *upper = *upper ^ BitSlice(unlike.0.map(|word| word << size));
                *lower = *lower ^ unlike;
            }
        }
    }
}

/// A bit for each of `WORDS * BITS` rows.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub(super) struct BitSlice(pub [Secret<u64>; WORDS]);

impl DefaultIsZeroes for BitSlice {}

impl BitSlice {
    #[inline(always)]
    pub(super) fn all(bit: Choice) -> Self {
        Self([Secret::new(u64::MAX).only_if(bit); WORDS])
    }
}

macro_rules! bitwise {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for BitSlice {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                let (Self([a, b]), Self([c, d])) = (self, other);
                Self([a.$method(c), b.$method(d)])
            }
        }
    )*};
}
bitwise!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl Not for BitSlice {
    type Output = Self;
    #[inline(always)]
    fn not(self) -> Self {
        let Self([a, b]) = self;
        Self([!a, !b])
    }
}
