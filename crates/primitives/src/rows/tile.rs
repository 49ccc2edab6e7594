//! Rows in trusted memory, packed for vector instructions, and the networks that run on them.
//!
//! Layer `k` of a network joins the slots whose numbers differ in bit `k`. A network for any length
//! is that of the next power of two, less the switches that reach past the end: those would never
//! be set, as the missing rows have the greatest key and no tag.

use core::ops::Range;

use super::lanes::SIGN;
use super::pass::{Order, Pass, Rule, Shape};
use crate::bytes::{raw, raw_mut};
use crate::{Buffer, Byte, Error, Result, Secret};

/// The layers that join rows of the same two groups.
pub(super) const NEAR_LAYERS: u32 = 3;
/// The bytes in a tag.
pub(super) const TAG: usize = 8;
/// Blocks of this size stay in the first-level cache, and are finished one layer after another.
const CACHED_BYTES: usize = 16 << 10;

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

pub(super) struct Tile {
    buffer: Buffer,
    lead: Lead,
    width: usize,
    words: usize,
    len: usize,
}

impl Tile {
    pub fn new(lead: Lead, width: usize, capacity: usize) -> Result<Self> {
        let words = lead.words(width);
        let size = words.checked_mul(8 * capacity.next_multiple_of(8)).ok_or(Error::OutOfMemory)?;
        Ok(Self { buffer: Buffer::zeroed(size)?, lead, width, words, len: 0 })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// Ends the tile after `len` slots, and fills up its last groups with rows that never move.
    pub fn set_len(&mut self, len: usize) {
        self.len = len;
        let (leading, filler) = match self.lead {
            Lead::Key(key_len) => (key_len.div_ceil(8), !SIGN),
            Lead::Tag => (1, 0),
        };
        for slot in len..len.next_multiple_of(8) {
            (0..leading).for_each(|word| *self.word(slot, word) = filler.to_le_bytes());
        }
    }

    /// Puts `rows` in `slots`.
    ///
    /// A key word is turned so that signed comparison orders it like its bytes. It may take in
    /// bytes past the key, which only settle ties. A row's last word overlaps the one before.
    pub fn pack(&mut self, slots: impl Iterator<Item = usize>, rows: &[Byte]) {
        let (first, keys, last) = self.columns();
        for (slot, row) in slots.zip(raw(rows).chunks_exact(self.width)) {
            for word in 0..self.words - first {
                let bytes = match row[last.min(8 * word)..].first_chunk() {
                    Some(bytes) => *bytes,
                    None => core::array::from_fn(|i| row.get(i).copied().unwrap_or(0)),
                };
                *self.word(slot, first + word) = if word < keys {
                    (u64::from_be_bytes(bytes) ^ SIGN).to_le_bytes()
                } else {
                    bytes
                };
            }
        }
    }

    /// Copies the rows in `slots` out.
    pub fn unpack(&mut self, slots: impl Iterator<Item = usize>, rows: &mut [Byte]) {
        let (first, keys, last) = self.columns();
        for (slot, row) in slots.zip(raw_mut(rows).chunks_exact_mut(self.width)) {
            for word in 0..self.words - first {
                let mut bytes = *self.word(slot, first + word);
                if word < keys {
                    bytes = (u64::from_le_bytes(bytes) ^ SIGN).to_be_bytes();
                }
                match row[last.min(8 * word)..].first_chunk_mut() {
                    Some(place) => *place = bytes,
                    None => row.iter_mut().zip(bytes).for_each(|(place, byte)| *place = byte),
                }
            }
        }
    }

    #[inline(always)]
    pub fn tag(&mut self, slot: usize) -> Secret<u64> {
        Secret::new(u64::from_le_bytes(*self.word(slot, 0)))
    }

    #[inline(always)]
    pub fn set_tag(&mut self, slot: usize, tag: Secret<u64>) {
        *self.word(slot, 0) = tag.0.to_le_bytes();
    }

    /// Sorts all the rows.
    pub fn sort(&mut self) {
        self.sort_block(0..self.len);
    }

    fn sort_block(&mut self, slots: Range<usize>) {
        let depth = depth(slots.len() as u64);
        if slots.len() <= self.cached_rows() {
            self.pass(slots.clone(), Shape::Sorter, [0; 3]);
            for merged in NEAR_LAYERS + 1..=depth {
                self.run(slots.clone(), 0..merged, Order::Mirrored, 0);
            }
        } else {
            blocks(slots.clone(), 1 << (depth - 1)).for_each(|half| self.sort_block(half));
            self.run(slots, 0..depth, Order::Mirrored, 0);
        }
    }

    /// Runs `layers`, which start at zero or past the near ones, over `slots`, which start at a
    /// block of the widest. Layer `k` looks at bit `k + shift` of a tag.
    pub fn run(&mut self, slots: Range<usize>, layers: Range<u32>, order: Order, shift: u32) {
        if layers.is_empty() {
            return;
        }
        let far = layers.end.saturating_sub(layers.start.max(NEAR_LAYERS));
        let (count, split) = match far {
            0 => (NEAR_LAYERS, 0),
            4 => (2, layers.end - 2),
            _ => (far.min(3), layers.end - far.min(3)),
        };
        let shape = match far {
            0 => Shape::Neighbours(order),
            _ => Shape::Butterfly { layers: count, gap: (1 << split) / 4, order },
        };
        let bits = [0, 1, 2].map(|layer| match order {
            Order::Widening => shift + split + layer,
            _ => shift + split + (count - 1).saturating_sub(layer),
        });
        for block in blocks(slots, self.cached_rows().max(1 << layers.end)) {
            if order == Order::Widening {
                self.run(block.clone(), layers.start..split, order, shift);
                self.pass(block, shape, bits);
            } else {
                self.pass(block.clone(), shape, bits);
                self.run(block, layers.start..split, Order::Narrowing, shift);
            }
        }
    }

    /// How many rows stay in the first-level cache: a power of two, and at least two groups.
    pub fn cached_rows(&self) -> usize {
        (CACHED_BYTES / 8 >> depth(self.words as u64)).max(8)
    }

    fn pass(&mut self, slots: Range<usize>, shape: Shape, bits: [u32; 3]) {
        let rule = match self.lead {
            Lead::Key(key_len) => Rule::Keys(key_len.div_ceil(8)),
            Lead::Tag => Rule::Tags(bits),
        };
        let cells = slots.start / 4 * self.words..slots.end.next_multiple_of(8) / 4 * self.words;
        let pass = Pass { words: self.words, rule, shape };
        pass.run(&mut raw_mut(&mut self.buffer).as_chunks_mut().0[cells]);
    }

    /// The first word of the row proper, the number of key words, and where the last word starts.
    fn columns(&self) -> (usize, usize, usize) {
        let last = self.width.saturating_sub(8);
        match self.lead {
            Lead::Key(key_len) => (0, key_len.div_ceil(8), last),
            Lead::Tag => (1, 0, last),
        }
    }

    #[inline(always)]
    fn word(&mut self, slot: usize, word: usize) -> &mut [u8; 8] {
        let index = (slot / 4 * self.words + word) * 4 + slot % 4;
        &mut raw_mut(&mut self.buffer).as_chunks_mut().0[index]
    }
}

/// How many layers it takes to join `len` rows.
pub(super) fn depth(len: u64) -> u32 {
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
