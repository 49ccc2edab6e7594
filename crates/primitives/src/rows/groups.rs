//! Access to the groups that meet in one circuit, with their bounds checked once.

#![allow(unsafe_code)]

use super::lanes::{Cell, Lanes};

/// `N` groups of `words` cells: two evenly spaced halves.
pub(super) struct Groups<'a, const N: usize> {
    cells: &'a mut [Cell],
    halves: [usize; 2],
    stride: usize,
    words: usize,
}

// Closures would be compiled without the caller's vector instructions, so the loops are plain.
#[allow(clippy::needless_range_loop)]
impl<'a, const N: usize> Groups<'a, N> {
    /// The halves start at the cells `halves`, and their groups lie `stride` cells apart.
    #[inline(always)]
    pub fn new(cells: &'a mut [Cell], halves: [usize; 2], stride: usize, words: usize) -> Self {
        let reach = stride.saturating_mul(N / 2 - 1).saturating_add(words);
        assert!(reach <= cells.len() && halves[0].max(halves[1]) <= cells.len() - reach);
        Self { cells, halves, stride, words }
    }

    #[inline(always)]
    pub fn words(&self) -> usize {
        self.words
    }

    #[inline(always)]
    pub fn load<V: Lanes>(&mut self, word: usize) -> [V; N] {
        let mut vectors = [V::zero(); N];
        for group in 0..N {
            vectors[group] = V::load(self.cell(group, word));
        }
        vectors
    }

    #[inline(always)]
    pub fn store<V: Lanes>(&mut self, word: usize, vectors: [V; N]) {
        for group in 0..N {
            vectors[group].store(self.cell(group, word));
        }
    }

    #[inline(always)]
    fn cell(&mut self, group: usize, word: usize) -> &mut Cell {
        assert!(word < self.words);
        let (start, step) = (self.halves[group / (N / 2)], group % (N / 2));
        // SAFETY: `new` has checked that the last word of the last group of each half is in bounds.
        unsafe { &mut *self.cells.as_mut_ptr().add(start + word).add(step * self.stride) }
    }
}
