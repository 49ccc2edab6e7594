//! The bytes of a node, and oblivious edits to them.
//!
//! A node is a count and then slots, of which the unused ones are zero. A leaf's slot is a key and
//! a value. Any other slot sums up a child: its last key, its first key, a pointer to it, and the
//! number of entries under it.

use core::slice::ChunksExactMut;

use oubliette_primitives::{Byte, Choice, Secret, SecretBytes};
use oubliette_tree_oram::Pointer;

/// A number of entries or slots, or a place among them.
pub(crate) type Count = Secret<u32>;

const HEADER: usize = size_of::<u16>();

/// The public measures of the nodes on one level.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    pub key_len: usize,
    pub slot_len: usize,
    /// The most slots in use.
    pub width: usize,
    pub is_leaf: bool,
}

impl Format {
    pub fn leaf(key_len: usize, value_len: usize) -> Self {
        Self { key_len, slot_len: key_len + value_len, width: 1, is_leaf: true }
    }

    pub fn inner(key_len: usize) -> Self {
        let slot_len = 2 * key_len + Pointer::SIZE + size_of::<u32>();
        Self { key_len, slot_len, width: 1, is_leaf: false }
    }

    pub fn with_width(self, width: usize) -> Self {
        Self { width, ..self }
    }

    /// The fewest slots in use, in a node that is not alone on its level.
    pub fn least(self) -> usize {
        self.width.div_ceil(2)
    }

    pub fn block_size(self) -> usize {
        HEADER + self.width * self.slot_len
    }

    pub fn first_key(self, slot: &[Byte]) -> &[Byte] {
        &slot[if self.is_leaf { 0 } else { self.key_len }..][..self.key_len]
    }

    pub fn last_key(self, slot: &[Byte]) -> &[Byte] {
        &slot[..self.key_len]
    }

    #[inline]
    pub fn pointer(self, slot: &[Byte]) -> Pointer {
        Pointer::load(&slot[2 * self.key_len..][..Pointer::SIZE])
    }

    #[inline]
    pub fn set_pointer(self, slot: &mut [Byte], pointer: Pointer) {
        pointer.store(&mut slot[2 * self.key_len..][..Pointer::SIZE]);
    }

    /// The entries under a slot that is in use.
    #[inline]
    pub fn entries(self, slot: &[Byte]) -> Count {
        if self.is_leaf { Count::new(1) } else { slot.load(self.slot_len - size_of::<u32>()) }
    }
}

/// A view of a block as a node. Bytes past the block are spare slots, for a node that overflows.
pub(crate) struct Node<'a> {
    pub format: Format,
    bytes: &'a mut [Byte],
}

impl<'a> Node<'a> {
    pub fn new(format: Format, bytes: &'a mut [Byte]) -> Self {
        Self { format, bytes }
    }

    /// The bytes to store.
    pub fn block(&mut self) -> &mut [Byte] {
        &mut self.bytes[..self.format.block_size()]
    }

    pub fn count(&self) -> Count {
        self.bytes.load::<u16>(0).cast()
    }

    pub fn set_count(&mut self, count: Count) {
        self.bytes.store(0, count.cast::<u16>());
    }

    pub fn slots(&mut self) -> ChunksExactMut<'_, Byte> {
        self.bytes[HEADER..].chunks_exact_mut(self.format.slot_len)
    }

    /// The bytes of `len` slots, from a public place on.
    pub fn run(&mut self, first: usize, len: usize) -> &mut [Byte] {
        let slot_len = self.format.slot_len;
        &mut self.bytes[HEADER + first * slot_len..][..len * slot_len]
    }

    /// The pointer in the slot at `place`.
    pub fn pointer(&mut self, place: Count) -> Pointer {
        let format = self.format;
        let mut pointer = format.pointer(self.run(0, 1));
        for (i, slot) in (0..).zip(self.slots()) {
            place.equals(i).assign(&mut pointer, format.pointer(slot));
        }
        pointer
    }

    /// Overwrites the slot at `place`, if `when`.
    pub fn write(&mut self, when: Choice, place: Count, from: &[Byte]) {
        for (i, slot) in (0..).zip(self.slots()) {
            slot.assign_if(when & place.equals(i), from);
        }
    }

    /// Moves `carry` into the node at `place`, if `when`.
    pub fn insert(&mut self, when: Choice, place: Count, carry: &mut [Byte]) {
        for (i, slot) in (0..).zip(self.slots()) {
            slot.swap_if(when & place.at_most(i), carry);
        }
        self.set_count(self.count() + when.to_word::<u32>());
    }

    /// Moves the slot at `place` out into `carry`, if `when`.
    pub fn remove(&mut self, when: Choice, place: Count, carry: &mut [Byte]) {
        carry.clear();
        for (i, slot) in self.slots().enumerate().rev() {
            slot.swap_if(when & place.at_most(i as u32), carry);
        }
        self.set_count(self.count() - when.to_word::<u32>());
    }

    /// Trades contents with `other`, if `when`.
    pub fn swap_if(&mut self, when: Choice, other: &mut Node) {
        self.bytes.swap_if(when, other.bytes);
    }

    /// Moves the upper half into `right` if the node has overflowed, and tells whether it had.
    pub fn split(&mut self, right: &mut Node) -> Choice {
        let (kept, width) = (self.format.least(), self.format.width);
        let moved = width + 1 - kept;
        let splits = self.count().greater(width as u32);
        right.bytes.clear();
        right.run(0, moved).swap_if(splits, self.run(kept, moved));
        right.set_count(Count::new(moved as u32).only_if(splits));
        self.set_count(self.count() - right.count());
        splits
    }

    /// If `when`, one of this node and its `right` neighbour is a slot short. Makes that good from
    /// the other, or else empties `right` into this one, and tells whether the two were merged.
    pub fn refill(&mut self, when: Choice, right: &mut Node, carry: &mut [Byte]) -> Choice {
        let (least, first) = (self.format.least(), Count::new(0));
        let merges = when & (self.count() + right.count()).less(2 * least as u32);

        // Before a merge too, so that the seam is always at the same place.
        let leftward = when & self.count().less(least as u32);
        right.remove(leftward, first, carry);
        self.write(leftward, self.count(), carry);
        self.set_count(self.count() + leftward.to_word::<u32>());

        let rightward = when & !merges & !leftward;
        self.remove(rightward, self.count() - 1, carry);
        right.insert(rightward, first, carry);

        self.run(least, least - 1).swap_if(merges, right.run(0, least - 1));
        self.set_count(self.count() + right.count().only_if(merges));
        right.set_count(right.count().only_if(!merges));
        merges
    }

    /// Fills in the slot by which a parent knows this node, stored at `home`.
    pub fn summarise(&mut self, home: Pointer, summary: &mut [Byte]) {
        let (format, count) = (self.format, self.count());
        let (last, rest) = summary.split_at_mut(format.key_len);
        rest[..format.key_len].copy_from_slice(format.first_key(self.run(0, 1)));
        last.clear();
        let mut entries = Count::new(0);
        for (i, slot) in (0..).zip(self.slots()) {
            let used = count.greater(i);
            last.assign_if(used, format.last_key(slot));
            entries += format.entries(slot).only_if(used);
        }
        format.set_pointer(summary, home);
        summary.store(summary.len() - size_of::<u32>(), entries);
    }
}
