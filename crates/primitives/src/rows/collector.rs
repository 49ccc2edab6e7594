//! Keeping a few marked rows of a long run, in order.
//!
//! To keep `k` rows, each block of `k` goes through the `log k` lowest layers of a compaction. That
//! leaves each marked row at its rank modulo `k`, so the block is simply blended into the result.

use alloc::vec::Vec;

use super::lanes::{Cell, Job, Lanes, Processor};
use super::ranks::Ranks;
use super::threads::Threads;
use crate::bytes::{raw, raw_mut};
use crate::{Buffer, Byte, Choice, Error, Result, Secret, Space};

/// The cells of the result that one task blends.
const TASK_CELLS: usize = 1024;

/// Collects the marked rows that have some run of ranks, in trusted memory.
///
/// # Leakage
/// The sizes, and the number of rows poured.
pub struct Collector {
    kept: Buffer,
    /// Whole blocks, of which so many bytes are `filled`.
    blocks: Buffer,
    filled: usize,
    width: usize,
    /// The place in `kept` of the next marked row. It is negative while rows are being skipped.
    next: Secret<u64>,
}

impl Collector {
    /// The fewest rows that can be kept.
    pub const LEAST: usize = 4;

    /// Will replace the rows of `kept` by the marked rows from number `skipped` on, and takes in so
    /// many `blocks` at a time.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless a row is whole words, and `kept` holds a power of two of them, which
    /// is at least [`LEAST`](Self::LEAST) and divides `skipped`.
    pub fn new(kept: Buffer, width: usize, skipped: u64, blocks: usize) -> Result<Self> {
        let len = kept.len() / width.max(1);
        let is_whole = width.is_multiple_of(8) && len * width == kept.len() && blocks > 0;
        let is_block = len.is_power_of_two() && len >= Self::LEAST;
        if !(is_whole && is_block && skipped.is_multiple_of(len as u64)) {
            return Err(Error::Invalid("the rows to collect are no whole block"));
        }
        let blocks = Buffer::zeroed(kept.len().saturating_mul(blocks))?;
        Ok(Self { kept, blocks, filled: 0, width, next: Secret::new(skipped.wrapping_neg()) })
    }

    /// Takes in whole rows, of which `keep` marks some.
    pub fn pour(
        &mut self,
        space: &impl Space,
        mut rows: &[Byte],
        keep: impl Fn(&[Byte]) -> Choice,
    ) -> Result<()> {
        while !rows.is_empty() {
            let some;
            (some, rows) = rows.split_at(rows.len().min(self.blocks.len() - self.filled));
            self.blocks[self.filled..][..some.len()].copy_from_slice(some);
            self.filled += some.len();
            if self.filled == self.blocks.len() {
                self.absorb(Threads::of(space), &keep)?;
            }
        }
        Ok(())
    }

    /// The rows that were collected. Where there were too few, the last are as they were given.
    pub fn finish(
        mut self,
        space: &impl Space,
        keep: impl Fn(&[Byte]) -> Choice,
    ) -> Result<Buffer> {
        self.absorb(Threads::of(space), &keep).map(|()| self.kept)
    }

    fn absorb(&mut self, threads: Threads, keep: &impl Fn(&[Byte]) -> Choice) -> Result<()> {
        let (filled, width) = (core::mem::take(&mut self.filled), self.width);
        let (len, poured) = (self.kept.len() / width, filled / width);
        let blocks = &mut self.blocks[..filled.next_multiple_of(self.kept.len())];
        let (mut number, mut next, mut starts) = (0, self.next, Vec::new());
        let (ranks, end) = Ranks::count_from(self.next, blocks, width, |row| {
            starts.extend((number & (len - 1) == 0).then_some(next));
            let is_marked = keep(row) & Choice::new(number < poured);
            (number, next) = (number + 1, next + is_marked.to_word::<u64>());
            is_marked
        })?;
        self.next = end;
        ranks.run(blocks, 0, len.ilog2(), threads);

        let word = |place: Secret<u64>| {
            (place.cast::<i64>().max(0).min(len as i64) * (width / 8) as i64).0 as u64
        };
        let edges = Vec::from_iter(starts.into_iter().chain([end]).map(word));
        let (blocks, kept) = (raw(blocks).as_chunks().0, raw_mut(&mut self.kept).as_chunks_mut().0);
        let (cells, parts) =
            (kept.len(), (0..).step_by(TASK_CELLS).zip(kept.chunks_mut(TASK_CELLS)));
        threads.for_bytes(filled).each(parts, |(first, kept)| {
            for (block, edges) in blocks.chunks_exact(cells).zip(edges.windows(2)) {
                let (from, words) = (&block[first..], [edges[0], edges[1]]);
                Processor::best().run(Blend { kept: &mut *kept, from, first, words });
            }
        });
        Ok(())
    }
}

/// Copies a secret range of `words` into the cells of the result from `first` on.
struct Blend<'a> {
    kept: &'a mut [Cell],
    from: &'a [Cell],
    first: usize,
    words: [u64; 2],
}

impl Job for Blend<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let (start, end) = (V::splat(self.words[0]), V::splat(self.words[1]));
        let mut less = V::counting_down_from((4 * self.first as u64).wrapping_neg());
        for (kept, from) in self.kept.iter_mut().zip(self.from) {
            let inside = end.add(less).greater(V::zero()).xor(start.add(less).greater(V::zero()));
            inside.select(V::load(from), V::load(kept)).store(kept);
            less = less.add(V::splat(4_u64.wrapping_neg()));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::{Heap, as_secret};

    proptest! {
        #![proptest_config(oubliette_testkit::seeded(64))]

        #[test]
        fn the_marked_rows_of_the_wanted_ranks_are_kept_in_order(
            marks in prop::collection::vec(any::<bool>(), 0..3000),
            (depth, words, pass, blocks) in (2..10, 1..6_usize, 0..3_usize, 1..4_usize),
        ) {
            let (len, width) = (1_usize << depth, 8 * words);
            let row = |(at, &mark): (u64, &bool)| (2 * at + u64::from(mark)).to_le_bytes().repeat(words);
            let rows = Vec::from_iter((0..).zip(&marks).map(row));
            let blank = Buffer::zeroed(len * width).unwrap();
            let mut collector = Collector::new(blank, width, (pass * len) as u64, blocks).unwrap();
            let keep = |row: &[Byte]| row[0].bit(0);
            for some in rows.chunks(77) {
                collector.pour(&Heap, as_secret(&some.concat()), keep).unwrap();
            }
            let marked = rows.iter().filter(|row| row[0] & 1 == 1).skip(pass * len).take(len);
            let mut expected = Vec::from_iter(marked.flatten().copied());
            expected.resize(len * width, 0);
            prop_assert!(raw(&collector.finish(&Heap, keep).unwrap()) == expected);
        }
    }
}
