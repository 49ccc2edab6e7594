//! Compaction in place, for rows of whole words that lie side by side.
//!
//! It is the butterfly of [`route`](super::route), but no tag travels with the rows. If `r` marked
//! rows stand before the middle of a block, then column `c` of layer `k` crosses just when bit `k`
//! of `r - 1 - c` is set. That changes once along the block, so a mask is quick to make, and the
//! rows need no packing. The places that the first block lacks count as marked, and never cross.

// Closures would be compiled without the caller's vector instructions, so the loops are plain.
#![allow(clippy::needless_range_loop)]

use core::array::from_fn;

use super::lanes::{Cell, Job, Lanes, Processor};
use super::threads::{BLOCK_BYTES, SHARES, Threads, part_rows, rows_in};
use super::tile::{CACHED_BYTES, GROUP_LAYERS, depth};
use crate::bytes::raw_mut;
use crate::{Buffer, Byte, Choice, Result, Secret, SecretBytes};

/// The layers for which the lowest byte of a rank is enough, and the rows that they join.
const LOW_LAYERS: u32 = 7;
const RUN: usize = 1 << LOW_LAYERS;

/// How many marked rows stand before each row.
pub(super) struct Ranks {
    /// The lowest byte of each rank.
    low: Buffer,
    /// The whole rank at the start of each run, from the last run to the first.
    whole: Buffer,
    words: usize,
}

impl Ranks {
    /// The memory that the ranks of `len` rows take.
    pub fn size(len: u64) -> u64 {
        len + 8 * len.div_ceil(RUN as u64)
    }

    /// Asks `keep` about each row in turn, and counts those that it marks.
    #[inline]
    pub fn count(
        rows: &[Byte],
        width: usize,
        keep: impl FnMut(&[Byte]) -> Choice,
    ) -> Result<(Self, Secret<u64>)> {
        let len = rows.len() / width;
        let lacking = (len.next_power_of_two() - len) as u64;
        let (ranks, end) = Self::count_from(Secret::new(lacking), rows, width, keep)?;
        Ok((ranks, end - lacking))
    }

    /// As [`count`](Self::count), where the first marked row has this `rank`.
    #[inline]
    pub fn count_from(
        mut rank: Secret<u64>,
        rows: &[Byte],
        width: usize,
        mut keep: impl FnMut(&[Byte]) -> Choice,
    ) -> Result<(Self, Secret<u64>)> {
        let len = rows.len() / width;
        let (mut low, mut whole) = (Buffer::zeroed(len)?, Buffer::zeroed(8 * len.div_ceil(RUN))?);
        let mut rows = rows.chunks_exact(width);
        for (run, whole) in low.rchunks_mut(RUN).zip(whole.chunks_exact_mut(8)).rev() {
            whole.store(0, rank);
            for (low, row) in run.iter_mut().zip(&mut rows) {
                *low = rank.cast();
                rank += keep(row).to_word::<u64>();
            }
        }
        Ok((Self { low, whole, words: width / 8 }, rank))
    }

    /// Compacts the rows that were counted, or as many as are given from the first on.
    pub fn compact(&self, rows: &mut [Byte], threads: Threads) {
        let (width, len) = (8 * self.words, rows.len() / (8 * self.words));
        if len.is_power_of_two() && len >= 1 << GROUP_LAYERS {
            return self.run(rows, 0, len.ilog2(), threads);
        } else if len < 2 {
            return;
        }
        let layer = depth(len as u64) - 1;
        let middle = len - (1 << layer);
        let (front, back) = rows.split_at_mut(middle * width);
        self.compact(front, threads);
        match layer {
            0 => {}
            1 => {
                let (early, late) = back.split_at_mut(width);
                self.join(early, late, middle + 1, 0, threads);
            }
            _ => self.run(back, middle, layer, threads),
        }
        let facing = back.len() - front.len();
        self.join(front, &mut back[facing..], middle, layer, threads);
    }

    /// Runs one layer between the last rows of the two halves of the block around `middle`.
    fn join(&self, early: &mut [Byte], late: &mut [Byte], middle: usize, layer: u32, on: Threads) {
        let (threads, skipped) =
            (on.for_bytes(early.len()), (self.words << layer) - early.len() / 8);
        let edges = [[self.edge(middle, layer, 0); 4]; 3];
        let ((early, early_rest), (late, late_rest)) =
            (raw_mut(early).as_chunks_mut(), raw_mut(late).as_chunks_mut());
        let (mut last, rest) = ([[[0; 32]]; 2], early_rest.len());
        last[0][0][..rest].copy_from_slice(early_rest);
        last[1][0][..rest].copy_from_slice(late_rest);
        let stripes = last.each_mut().map(|cell| &mut cell[..]);
        Processor::best().run(Stripes { stripes, word: skipped + 4 * early.len(), edges: &edges });
        early_rest.copy_from_slice(&last[0][0][..rest]);
        late_rest.copy_from_slice(&last[1][0][..rest]);
        Stripes { stripes: [early, late], word: skipped, edges: &edges }.share(threads);
    }

    /// Runs the layers below `end` on whole blocks, which start at row `first`. Each marked row then
    /// stands at its rank, modulo the length of a block.
    pub fn run(&self, rows: &mut [Byte], first: usize, end: u32, threads: Threads) {
        let (width, threads) = (8 * self.words, threads.for_bytes(rows.len()));
        let part = part_rows(rows.len() / width, self.words);
        if threads.are_shared() && 1 << end <= part {
            let parts = (first..).step_by(part).zip(rows.chunks_mut(part * width));
            return threads.each(parts, |(first, rows)| self.run(rows, first, end, Threads::ONE));
        } else if end == GROUP_LAYERS {
            return match self.words {
                1 => self.run_in_fours(rows, first, 1),
                2 => self.run_in_fours(rows, first, 2),
                3 => self.run_in_fours(rows, first, 3),
                4 => self.run_in_fours(rows, first, 4),
                words => self.run_in_fours(rows, first, words),
            };
        }
        let near = if threads.are_shared() { BLOCK_BYTES } else { CACHED_BYTES };
        let size = rows_in(near, self.words).max(1 << end);
        let count = if end - GROUP_LAYERS == 4 { 2 } else { (end - GROUP_LAYERS).min(3) };
        for (first, rows) in (first..).step_by(size).zip(rows.chunks_mut(size * width)) {
            self.run(rows, first, end - count, threads);
            let cells = raw_mut(rows).as_chunks_mut().0;
            let blocks = Blocks { ranks: self, cells, first, layer: end - count };
            match count {
                1 => blocks.run_on::<2>(threads),
                2 => blocks.run_on::<4>(threads),
                _ => blocks.run_on::<8>(threads),
            }
        }
    }

    /// The two layers whose blocks may be less than two vectors.
    #[inline(always)]
    fn run_in_fours(&self, rows: &mut [Byte], first: usize, words: usize) {
        let ranks = self.low[first..].as_chunks::<4>().0;
        for (four, ranks) in rows.chunks_exact_mut(32 * words).zip(ranks) {
            let switches = [
                (0, 1, (ranks[1] - 1).bit(0)),
                (2, 3, (ranks[3] - 1).bit(0)),
                (0, 2, (ranks[2] - 1).bit(1)),
                (1, 3, (ranks[2] - 2).bit(1)),
            ];
            for word in 0..words {
                let mut held = [Secret::new(0_u64); 4];
                for row in 0..4 {
                    held[row] = four.load(8 * (row * words + word));
                }
                for (early, late, crossed) in switches {
                    let (a, b) = (held[early], held[late]);
                    (held[early], held[late]) = (crossed.select(b, a), crossed.select(a, b));
                }
                for row in 0..4 {
                    four.store(8 * (row * words + word), held[row]);
                }
            }
        }
    }

    /// Less the number of a word after `column`, this has its top bit set if that word crosses.
    #[inline(always)]
    fn edge(&self, middle: usize, layer: u32, column: usize) -> u64 {
        let rank: Secret<u64> = if layer < LOW_LAYERS {
            self.low[middle].cast()
        } else {
            self.whole.load(8 * ((self.low.len() - middle) / RUN - 1))
        };
        let ahead = rank - column as u64;
        ((ahead & ((1 << layer) - 1)) * self.words as u64 - 1 + (ahead >> layer << 63)).0
    }

    /// The edge of each switch in the block of `N` stripes at `first`, from `layer` up.
    #[inline(always)]
    fn edges<const N: usize>(&self, first: usize, layer: u32) -> Edges {
        let mut edges = [[0; 4]; 3];
        for step in 0..N.ilog2() {
            for switch in 0..N / 2 {
                let (block, stripe) = (switch >> step, switch & ((1 << step) - 1));
                let middle = first + ((2 * block + 1) << (layer + step));
                edges[step as usize][switch] = self.edge(middle, layer + step, stripe << layer);
            }
        }
        edges
    }
}

/// For each of up to three layers, the edge of each switch between two stripes.
type Edges = [[u64; 4]; 3];

/// Whole blocks from row `first` on, and the lowest of the layers that are to be run on them.
struct Blocks<'a> {
    ranks: &'a Ranks,
    cells: &'a mut [Cell],
    first: usize,
    layer: u32,
}

impl Blocks<'_> {
    fn run_on<const N: usize>(self, threads: Threads) {
        if !threads.are_shared() {
            return Processor::best().run(Alone::<N>(self));
        }
        let Self { ranks, cells, first, layer } = self;
        let (rows, stride) = (N << layer, (ranks.words << layer) / 4);
        let edges =
            (0..cells.len() / (N * stride)).map(|i| ranks.edges::<N>(first + i * rows, layer));
        let edges = alloc::vec::Vec::from_iter(edges);
        let shares = SHARES.div_ceil(edges.len());
        let blocks = cells.chunks_exact_mut(N * stride).zip(&edges);
        let tasks = blocks.flat_map(|(block, edges)| Stripes::<N>::of(block, edges).split(shares));
        threads.each(tasks, |stripes| Processor::best().run(stripes));
    }
}

struct Alone<'a, const N: usize>(Blocks<'a>);

impl<const N: usize> Job for Alone<'_, N> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Blocks { ranks, cells, mut first, layer } = self.0;
        for block in cells.chunks_exact_mut(N * (ranks.words << layer) / 4) {
            Stripes::<N>::of(block, &ranks.edges::<N>(first, layer)).run::<V>();
            first += N << layer;
        }
    }
}

/// The same columns of each stripe of a block, from that of `word` on.
struct Stripes<'a, const N: usize> {
    stripes: [&'a mut [Cell]; N],
    word: usize,
    edges: &'a Edges,
}

impl<'a, const N: usize> Stripes<'a, N> {
    #[inline(always)]
    fn of(mut block: &'a mut [Cell], edges: &'a Edges) -> Self {
        let (mut stripes, len) = (from_fn::<&mut [Cell], N, _>(|_| &mut []), block.len() / N);
        for stripe in &mut stripes {
            (*stripe, block) = block.split_at_mut(len);
        }
        Self { stripes, word: 0, edges }
    }

    fn split(self, shares: usize) -> impl Iterator<Item = Self> {
        let Self { stripes, word, edges } = self;
        let len = stripes[0].len();
        let size = len.div_ceil(shares).max(1);
        let mut chunks = stripes.map(|stripe| stripe.chunks_mut(size));
        (0..len).step_by(size).map(move |cell| {
            let stripes = from_fn(|stripe| chunks[stripe].next().unwrap_or_default());
            Self { stripes, word: word + 4 * cell, edges }
        })
    }

    fn share(self, threads: Threads) {
        let shares = if threads.are_shared() { SHARES } else { 1 };
        threads.each(self.split(shares), |stripes| Processor::best().run(stripes));
    }
}

impl<const N: usize> Job for Stripes<'_, N> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let Self { stripes, word, edges } = self;
        let len = stripes[0].len();
        for stripe in 0..N {
            assert!(stripes[stripe].len() == len);
        }
        let mut less = V::counting_down_from((word as u64).wrapping_neg());
        for column in 0..len {
            let mut vectors = [V::zero(); N];
            for stripe in 0..N {
                vectors[stripe] = V::load(&stripes[stripe][column]);
            }
            for step in 0..N.ilog2() as usize {
                for switch in 0..N / 2 {
                    let early = switch + (switch >> step << step);
                    let late = early + (1 << step);
                    let crossed = V::zero().greater(V::splat(edges[step][switch]).add(less));
                    [vectors[early], vectors[late]] = crossed.swap([vectors[early], vectors[late]]);
                }
            }
            for stripe in 0..N {
                vectors[stripe].store(&mut stripes[stripe][column]);
            }
            less = less.add(V::splat(4_u64.wrapping_neg()));
        }
    }
}
