//! Rows in trusted memory, packed for vector instructions, and the networks that run on them.
//!
//! Layer `k` of a network joins the slots whose numbers differ in bit `k`. A network for any length
//! is that of the next power of two, less the switches that reach past the end: those would never
//! be set, as the missing rows have the greatest key and no tag.

use core::ops::Range;

use super::dealer::LaneDealer;
use super::lanes::{Cell, Processor, SIGN};
use super::packing::Packing;
use super::pass::{Order, Pass, Rule, Shape};
use super::recoding::{Recoding, STAGE_BYTES, Towards};
use super::threads::{BLOCK_BYTES, SHARES, Threads, part_rows, rows_in};
use crate::bytes::raw_mut;
use crate::{Byte, Random, Secret};

/// The layers that join rows of the same group.
pub(super) const GROUP_LAYERS: u32 = 2;
/// The layers that join rows of the same two groups.
pub(super) const NEAR_LAYERS: u32 = 3;
/// The bytes in a tag.
pub(super) const TAG: usize = 8;
/// Blocks of this size stay in the first-level cache, and are finished one layer after another.
pub(super) const CACHED_BYTES: usize = 16 << 10;

/// What steers the rows.
#[derive(Clone, Copy)]
pub(super) enum Lead {
    /// So many leading bytes of each row, at least one.
    Key(usize),
    /// A word beside each row: its slot XOR the slot that it is bound for, or zero for a row that
    /// may go anywhere.
    Tag,
}

impl Lead {
    /// The words that a packed row takes.
    pub fn words(self, width: usize) -> usize {
        width.div_ceil(8) + usize::from(matches!(self, Self::Tag))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Transfer {
    In,
    Out,
}

#[derive(Clone, Copy)]
pub(super) enum Part {
    Rows,
    Tags,
}

pub(super) struct Tile<'a> {
    bytes: &'a mut [Byte],
    lead: Lead,
    width: usize,
    words: usize,
    len: usize,
}

impl<'a> Tile<'a> {
    /// The bytes that a tile of `len` rows takes.
    pub fn size(lead: Lead, width: usize, len: usize) -> Option<usize> {
        lead.words(width).checked_mul(8 * len.next_multiple_of(8))
    }

    /// Whether keyed rows of this width can be [repacked](Self::repack) in their own bytes.
    pub fn fits_in_place(width: usize) -> bool {
        width.is_multiple_of(8) && 4 * width <= STAGE_BYTES
    }

    /// A tile of `len` rows at the start of `bytes`.
    pub fn new(bytes: &'a mut [Byte], lead: Lead, width: usize, len: usize) -> Self {
        Self { bytes, lead, width, words: lead.words(width), len }
    }

    /// Packs or unpacks every row where it lies. The rows are recoded on the way, which spares a pass
    /// over them.
    pub fn repack(&mut self, way: Transfer, recoding: Option<&dyn Recoding>, threads: Threads) {
        let copy = |towards, old: &[Byte], new: &mut [Byte]| {
            new.copy_from_slice(old);
            recoding.inspect(|it| it.recode(towards, old, new));
        };
        let (size, threads) = self.shares(self.len, threads);
        threads.each(self.parts(0..self.len, size), |mut part| {
            let (mut stage, width) = ([Byte::new(0); STAGE_BYTES], part.width);
            for slots in blocks(0..part.len, STAGE_BYTES / width / 4 * 4) {
                let bytes = slots.start * width..slots.end * width;
                let stage = &mut stage[..bytes.len()];
                if way == Transfer::In {
                    copy(Towards::Sortable, &part.bytes[bytes.clone()], stage);
                }
                part.copy(way, Part::Rows, slots.start, stage, false, Threads::ONE);
                if way == Transfer::Out {
                    copy(Towards::Plain, stage, &mut part.bytes[bytes]);
                }
            }
            crate::buffer::wipe(&mut stage);
        });
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Fills up the last groups with rows that never move.
    pub fn fill_up(&mut self) {
        let len = self.len;
        let (leading, filler) = match self.lead {
            Lead::Key(key_len) => (key_len.div_ceil(8), !SIGN),
            Lead::Tag => (1, 0),
        };
        let words = self.words;
        for slot in len..len.next_multiple_of(8) {
            for cell in &mut self.cells(0..len)[slot / 4 * words..][..leading] {
                cell.as_chunks_mut().0[slot % 4] = filler.to_le_bytes();
            }
        }
    }

    /// Copies `items` into or out of the slots from `slot` on, which starts a group.
    pub fn copy(
        &mut self,
        way: Transfer,
        part: Part,
        slot: usize,
        items: &mut [Byte],
        backwards: bool,
        threads: Threads,
    ) {
        let (width, first, keys) = match (part, self.lead) {
            (Part::Tags, _) => (TAG, 0, 0),
            (Part::Rows, Lead::Tag) => (self.width, 1, 0),
            (Part::Rows, Lead::Key(key_len)) => (self.width, 0, key_len.div_ceil(8)),
        };
        let packing = Packing { width, first, keys, words: self.words, backwards };
        let copy = |(items, cells): (&mut [Byte], &mut [Cell])| match way {
            Transfer::In => packing.pack(raw_mut(items), cells),
            Transfer::Out => packing.unpack(raw_mut(items), cells),
        };
        let (size, threads) = self.shares(items.len() / width, threads);
        let cells = self.cells(slot..self.len).chunks_mut(size / 4 * packing.words);
        if backwards {
            threads.each(items.rchunks_mut(size * width).zip(cells), copy);
        } else {
            threads.each(items.chunks_mut(size * width).zip(cells), copy);
        }
    }

    /// Gives the rows in `slots`, which start a group, their tags, in order.
    #[inline(always)]
    pub fn set_tags(&mut self, slots: Range<usize>, mut next: impl FnMut() -> Secret<u64>) {
        let (words, mut left) = (self.words, slots.len());
        for group in self.cells(slots).chunks_exact_mut(words) {
            for lane in group[0].as_chunks_mut().0.iter_mut().take(left) {
                *lane = next().0.to_le_bytes();
            }
            left = left.saturating_sub(4);
        }
    }

    /// Tags half of each lane in each block of `2^depth` groups for the block's second half.
    pub fn deal_lanes(&mut self, slots: Range<usize>, depth: u32, random: &mut Random) {
        let words = self.words;
        Processor::best().run(LaneDealer { random, cells: self.cells(slots), words, depth });
    }

    /// Moves the rows of each quarter of `slots`, which is whole groups, to a lane of their own.
    pub fn quarters_to_lanes(&mut self, slots: Range<usize>) {
        let cells = self.cells(slots);
        let quarter = cells.len() / 4;
        for (early, late) in [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3)] {
            let (front, back) = cells.split_at_mut(late * quarter);
            for (a, b) in front[early * quarter..][..quarter].iter_mut().zip(back) {
                a[8 * late..][..8].swap_with_slice(&mut b[8 * early..][..8]);
            }
        }
    }

    /// Sorts all the rows.
    ///
    /// Each lane is first given a bitonic sort of its own, which needs no shuffles. That leaves
    /// every fourth row in order. Two balanced mergers (Dowd, Perl, Rudolph and Saks) then put every
    /// second row in order, and at last all of them.
    pub fn sort(&mut self, threads: Threads) {
        self.sort_lanes(0..self.len, Some(Shape::Turn(0)), threads);
        for stage in [1, 2] {
            let end = depth(self.len as u64).max(NEAR_LAYERS);
            let merger = Layers::new(GROUP_LAYERS..end, Order::Balanced);
            self.run(0..self.len, Layers { then: Some(Shape::Turn(stage)), ..merger }, threads);
        }
    }

    fn sort_lanes(&mut self, slots: Range<usize>, then: Option<Shape>, threads: Threads) {
        let (depth, threads) = (depth(slots.len() as u64), self.worthwhile(slots.len(), threads));
        let sorted = if slots.len() > self.near_rows(threads) {
            for half in blocks(slots.clone(), 1 << (depth - 1)) {
                self.sort_lanes(half, None, threads);
            }
            depth - 1
        } else if threads.are_shared() && slots.len() > 8 {
            let size = part_rows(slots.len(), self.words);
            let sort = |mut part: Tile| part.sort_lanes(0..part.len, None, Threads::ONE);
            threads.each(self.parts(slots.clone(), size), sort);
            size.ilog2()
        } else {
            GROUP_LAYERS
        };
        for merged in sorted + 1..=depth {
            let merger = Layers::new(GROUP_LAYERS..merged, Order::Folded);
            let then = then.filter(|_| merged == depth);
            self.run(slots.clone(), Layers { then, ..merger }, threads);
        }
    }

    /// Runs `layers` over `slots`, which start at a block of the widest.
    pub fn run(&mut self, slots: Range<usize>, layers: Layers, threads: Threads) {
        let Layers { start, end, order, then, .. } = layers;
        if start >= end && then.is_none() {
            return;
        }
        let threads = self.worthwhile(slots.len(), threads);
        if threads.are_shared()
            && let size = part_rows(slots.len(), self.words)
            && 1 << end <= size
        {
            let run = |mut part: Tile| part.run(0..part.len, layers, Threads::ONE);
            return threads.each(self.parts(slots, size), run);
        }
        let far = end.saturating_sub(if start == 0 { NEAR_LAYERS } else { start });
        if far == 0 {
            let bits = Layers { end: NEAR_LAYERS, ..layers }.bits();
            return self.pass(slots, then.unwrap_or(Shape::Neighbours(order)), bits, threads);
        }
        let whole = slots.len().next_multiple_of(8) >> end << end;
        let cut = slots.end.min(slots.start + whole);
        let count = match far {
            _ if order == Order::Mirrored => 1,
            4 => 2,
            _ => far.min(3),
        };
        for block in blocks(slots.start..cut, self.near_rows(threads).max(1 << end)) {
            self.run_block(block, layers, count, threads);
        }
        if cut < slots.end {
            self.run_block(cut..slots.end, layers, 1, threads);
        }
    }

    /// Runs the `count` widest of `layers` in one pass, and the others on the parts that they leave.
    fn run_block(&mut self, slots: Range<usize>, layers: Layers, count: u32, threads: Threads) {
        let (split, order) = (layers.end - count, layers.order);
        let (is_joined, nearer) = (slots.len() > 1 << split, Layers { end: split, ..layers });
        if order == Order::Widening {
            self.run(slots.clone(), nearer, threads);
        }
        if is_joined {
            let shape = Shape::Butterfly { layers: count, gap: (1 << split) / 4, order };
            self.pass(slots.clone(), shape, Layers { start: split, ..layers }.bits(), threads);
        }
        match order {
            Order::Narrowing | Order::Balanced => self.run(slots, nearer, threads),
            Order::Mirrored | Order::Folded if is_joined => {
                self.run(slots, Layers { order: Order::Narrowing, ..nearer }, threads);
            }
            // A run that has none to merge with is in order already.
            Order::Mirrored | Order::Folded | Order::Widening => {}
        }
    }

    /// How many rows stay in the nearest cache that all of `threads` have.
    pub fn near_rows(&self, threads: Threads) -> usize {
        rows_in(if threads.are_shared() { BLOCK_BYTES } else { CACHED_BYTES }, self.words)
    }

    fn worthwhile<'t>(&self, rows: usize, threads: Threads<'t>) -> Threads<'t> {
        threads.for_bytes(rows * self.words * 8)
    }

    /// How many of so many `rows` each task copies, and on which threads.
    fn shares<'t>(&self, rows: usize, threads: Threads<'t>) -> (usize, Threads<'t>) {
        let threads = self.worthwhile(rows, threads);
        let size = if threads.are_shared() { rows / SHARES } else { rows };
        (size.max(1).next_multiple_of(8), threads)
    }

    /// `slots` as tiles of `size`, which is a multiple of eight.
    fn parts(&mut self, slots: Range<usize>, size: usize) -> impl Iterator<Item = Tile<'_>> {
        let Self { lead, width, words, .. } = *self;
        let row = 8 * words;
        let bytes = &mut self.bytes[slots.start * row..slots.end.next_multiple_of(8) * row];
        let parts = bytes.chunks_mut(size * row).zip(blocks(slots, size));
        parts.map(move |(bytes, slots)| Tile { bytes, lead, width, words, len: slots.len() })
    }

    fn pass(&mut self, slots: Range<usize>, shape: Shape, bits: [u32; 3], threads: Threads) {
        let rule = match self.lead {
            Lead::Key(key_len) => Rule::Keys(key_len.div_ceil(8)),
            Lead::Tag => Rule::Tags(bits),
        };
        let threads = self.worthwhile(slots.len(), threads);
        Pass { words: self.words, rule, shape }.run(self.cells(slots), threads);
    }

    /// The groups that hold `slots`, and the rest of the last eight slots.
    #[inline]
    fn cells(&mut self, slots: Range<usize>) -> &mut [Cell] {
        let cells = slots.start / 4 * self.words..slots.end.next_multiple_of(8) / 4 * self.words;
        &mut raw_mut(self.bytes).as_chunks_mut().0[cells]
    }
}

/// Some layers of a network, which start at zero or past those within a group.
#[derive(Clone, Copy)]
pub(super) struct Layers {
    start: u32,
    end: u32,
    order: Order,
    /// Layer `k` looks at bit `k + shift` of a tag.
    shift: u32,
    /// What is run on each eight neighbours after them, while those are in the cache.
    then: Option<Shape>,
}

impl Layers {
    pub fn new(Range { start, end }: Range<u32>, order: Order) -> Self {
        Self { start, end, order, shift: 0, then: None }
    }

    pub fn shifted(self, shift: u32) -> Self {
        Self { shift, ..self }
    }

    /// The bit of a tag that each of up to three layers looks at, in the order in which they run.
    fn bits(self) -> [u32; 3] {
        [0, 1, 2].map(|step| match self.order {
            Order::Widening => self.shift + self.start + step,
            _ => self.shift + (self.end - 1).saturating_sub(step),
        })
    }
}

/// How many layers it takes to join `len` rows.
pub(crate) fn depth(len: u64) -> u32 {
    u64::BITS - len.saturating_sub(1).leading_zeros()
}

/// Cuts `slots` into blocks of `size`; the last may be shorter.
pub(super) fn blocks(slots: Range<usize>, size: usize) -> impl Iterator<Item = Range<usize>> {
    let mut start = slots.start;
    core::iter::from_fn(move || {
        let block = start..slots.end.min(start + size);
        start = block.end;
        (!block.is_empty()).then_some(block)
    })
}
