//! The groups that meet in each circuit of a pass, with their bounds checked once.
//!
//! The groups lie in blocks of `N` stripes. A circuit takes one column of a block, which is a group
//! from each stripe. No two columns share a group, so threads may each take some of them.

#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::ops::Range;

use super::lanes::{Cell, Lanes};

/// How groups are laid out in blocks.
#[derive(Clone, Copy)]
pub(super) struct Grid {
    /// The cells in a group.
    pub words: usize,
    /// The groups in a stripe.
    pub gap: usize,
    /// The stripes in a block: 2, 4 or 8. The last block may be cut short only if there are two.
    pub stripes: usize,
    pub facing: Facing,
}

/// Which stripes make the second half of a column, and the end from which their columns count.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Facing {
    /// The later stripes, from the near end.
    Straight,
    /// The later stripes, from the far end.
    Mirrored,
    /// The odd stripes, from the far end.
    Alternating,
}

/// Some columns of each block.
pub(super) struct Columns<'a> {
    start: *mut Cell,
    groups: usize,
    grid: Grid,
    columns: Range<usize>,
    cells: PhantomData<&'a mut [Cell]>,
}

// SAFETY: it stands for a unique borrow of the plain bytes in its columns.
unsafe impl Send for Columns<'_> {}

/// What is done with each column. As in a [`Job`](super::lanes::Job), it must be inlined.
pub(super) trait Visit<const N: usize> {
    fn visit(&self, groups: &mut Groups<N>);
}

impl<'a> Columns<'a> {
    pub fn all(cells: &'a mut [Cell], grid: Grid) -> Self {
        let (start, groups) = (cells.as_mut_ptr(), cells.len() / grid.words);
        assert!(matches!(grid.stripes, 2 | 4 | 8) && (1..=usize::MAX / 16).contains(&grid.gap));
        Self { start, groups, grid, columns: 0..grid.gap, cells: PhantomData }
    }

    /// At most so many `shares`, no two of which have a column in common.
    pub fn split(self, shares: usize) -> impl Iterator<Item = Self> {
        let size = self.columns.len().div_ceil(shares);
        let share = move |first: usize| first..self.columns.end.min(first + size);
        self.columns.step_by(size).map(move |first| Self { columns: share(first), ..self })
    }

    /// Visits each column. The arguments repeat the grid, so that the compiler may know it.
    #[inline(always)]
    pub fn each<const N: usize>(self, known: Grid, visitor: &impl Visit<N>) {
        let Grid { words, gap, stripes, facing } = known;
        let grid = self.grid;
        assert!((words, gap, stripes) == (grid.words, grid.gap, grid.stripes) && stripes == N);
        assert!(facing == grid.facing && self.columns.end <= gap);
        let (half, mirrored) = (N / 2 * gap, facing != Facing::Straight);
        let (apart, step) =
            if facing == Facing::Alternating { (gap, 2 * gap) } else { (half, gap) };
        // Spelled out, this leaves neighbours with a single loop.
        let columns = if gap == 1 { 0..1 } else { self.columns };
        let mut block = 0;
        while block + half + if N == 2 { 1 } else { half } <= self.groups {
            let missing =
                if N == 2 && gap > 1 { (block + 2 * gap).saturating_sub(self.groups) } else { 0 };
            let (least, end) = if mirrored { (missing, gap) } else { (0, gap - missing) };
            for column in columns.start.max(least)..columns.end.min(end) {
                let opposite = apart + if mirrored { gap - 1 - column } else { column };
                let [early, late] = [(block + column) * words, (block + opposite) * words];
                // SAFETY: the column is below `gap`, and the block is whole or else has this column.
                let halves = unsafe { [self.start.add(early), self.start.add(late)] };
                visitor.visit(&mut Groups { halves, stride: step * words, words });
            }
            block += 2 * half;
        }
    }
}

/// One column: `N` groups of `words` cells, in two evenly spaced halves.
pub(super) struct Groups<const N: usize> {
    halves: [*mut Cell; 2],
    stride: usize,
    words: usize,
}

// Closures would be compiled without the caller's vector instructions, so the loops are plain.
#[allow(clippy::needless_range_loop)]
impl<const N: usize> Groups<N> {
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
        // SAFETY: only `Columns::each` makes these, of a column that it borrows, and only lends them.
        unsafe { &mut *start.add(step * self.stride).add(word) }
    }
}
