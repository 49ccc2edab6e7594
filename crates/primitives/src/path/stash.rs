//! The blocks that are not in the tree, and the one pass over them that an access needs.

use super::vector::{
    BYTES, LANES, Vector, collect_tile, load_tile, select_tile, splat_lane, store_tile,
};
use super::{Label, Leaf, buckets, stride};
use crate::bytes::{raw, raw_mut};
use crate::{Buffer, Byte, Choice, Error, Result, Secret, SecretBytes};

/// The columns that one sweep over the slots handles.
const TILE: usize = 2 * BYTES;

/// A fixed number of slots, and the *hand*: the block that was last taken out.
///
/// The hand goes into a slot only at the next [`sweep`](Self::sweep). So one pass over the slots
/// does that, finds the next block, and picks a block for each of two evictions. That leaves stale
/// copies in empty slots, so [blank](Self::blank_empty_slots) them before they leave trusted memory.
pub struct Stash {
    /// The label under which the hand is to be kept.
    pub held: Label,
    hand: Buffer,
    slots: usize,
    /// Eight ids, then their eight leaves, and so on.
    labels: Buffer,
    /// The first tile of every slot, then the second, and so on: the order of a sweep.
    blocks: Buffer,
    /// For each eight slots, the masks of which takes the hand, is sought, and is picked twice.
    masks: Buffer,
    picked_labels: [Label; 2],
    picked_blocks: Buffer,
}

impl Stash {
    /// An empty stash of `slots` blocks of `size` bytes.
    pub fn new(slots: usize, size: usize) -> Result<Self> {
        let (groups, stride) = (slots.div_ceil(LANES), stride(size));
        Ok(Self {
            held: Label::default(),
            hand: Buffer::zeroed(stride)?,
            slots,
            labels: Buffer::zeroed(groups * 2 * BYTES)?,
            blocks: Buffer::zeroed(slots * stride)?,
            masks: Buffer::zeroed(groups * 4 * BYTES)?,
            picked_labels: Default::default(),
            picked_blocks: Buffer::zeroed(2 * stride)?,
        })
    }

    /// The block in hand, with its padding.
    #[inline]
    pub fn hand(&mut self) -> &mut [Byte] {
        &mut self.hand
    }

    /// Puts the hand away, and replaces it with the block labelled `wanted`, or with zeros.
    ///
    /// Given `evictions`, an even leaf and the tree's levels, it also picks what to
    /// [`evict`](Self::evict) towards that leaf and the next. Tells whether the hand found no room.
    pub fn sweep(&mut self, wanted: Label, evictions: Option<(u32, usize)>) -> Choice {
        let stash = self;
        dispatch!(sweep(stash: &mut Stash, wanted: Label, evictions: Option<(u32, usize)>) -> Choice)
    }

    /// Moves the block labelled `wanted` into the hand, if it lies on `path`.
    pub fn search(&mut self, path: &mut [&mut [Byte]], wanted: Label) {
        let stash = self;
        dispatch!(search(stash: &mut Stash, path: &mut [&mut [Byte]], wanted: Label))
    }

    /// Evicts along the path to one of the two leaves of the last sweep. Buckets have two slots.
    pub fn evict(&mut self, path: &mut [&mut [Byte]], leaf: u32) {
        let stash = self;
        dispatch!(evict(stash: &mut Stash, path: &mut [&mut [Byte]], leaf: u32))
    }

    /// The label of a slot.
    #[inline]
    pub fn label(&self, slot: usize) -> Label {
        let at = label_offset(slot);
        Label::new(self.labels.load(at), Leaf(self.labels.load(at + BYTES)))
    }

    /// The number of blocks in the slots and the hand.
    pub fn blocks_held(&self) -> Secret<u32> {
        let leaves =
            self.labels.chunks_exact(2 * BYTES).flat_map(|group| group[BYTES..].chunks_exact(4));
        leaves.fold(self.held.leaf().0 >> 31, |count, leaf| count + (leaf.load::<u32>(0) >> 31))
    }

    /// Copies out the start of the block in a slot.
    pub fn read(&self, slot: usize, into: &mut [Byte]) {
        for (tile, into) in into.chunks_mut(TILE).enumerate() {
            into.copy_from_slice(&self.blocks[self.tile_offset(slot, tile)..][..into.len()]);
        }
    }

    /// Overwrites a slot.
    pub fn write(&mut self, slot: usize, label: Label, block: &[Byte]) {
        self.labels.store(label_offset(slot), label.id());
        self.labels.store(label_offset(slot) + BYTES, label.leaf().0);
        for (tile, from) in block.chunks(TILE).enumerate() {
            let at = self.tile_offset(slot, tile);
            self.blocks[at..][..from.len()].copy_from_slice(from);
        }
    }

    /// Turns the blocks of the empty slots into zeros, and the hand too unless it is held.
    pub fn blank_empty_slots(&mut self) {
        self.held.blank_if_empty(&mut self.hand);
        for slot in 0..self.slots {
            let label = self.label(slot);
            for (tile, part) in self.hand.chunks(TILE).enumerate() {
                let at = self.tile_offset(slot, tile);
                label.blank_if_empty(&mut self.blocks[at..][..part.len()]);
            }
        }
    }

    /// All that lasts from one access to the next, but for [`held`](Self::held).
    pub fn state(&self) -> [&[Byte]; 3] {
        [&self.hand, &self.labels, &self.blocks]
    }

    /// Takes up a saved [`state`](Self::state), and gives the bytes that follow it.
    pub fn restore<'a>(&mut self, mut saved: &'a [Byte]) -> Result<&'a [Byte]> {
        for part in [&mut self.hand, &mut self.labels, &mut self.blocks] {
            let bytes = saved.split_off(..part.len());
            part.copy_from_slice(bytes.ok_or(Error::Invalid("the saved stash is too short"))?);
        }
        Ok(saved)
    }

    fn tile_offset(&self, slot: usize, tile: usize) -> usize {
        tile * TILE * self.slots + slot * TILE.min(self.hand.len() - tile * TILE)
    }
}

fn label_offset(slot: usize) -> usize {
    slot / LANES * 2 * BYTES + slot % LANES * 4
}

#[inline(always)]
fn groups<const N: usize>(bytes: &mut [Byte]) -> &mut [[[u8; BYTES]; N]] {
    raw_mut(bytes).as_chunks_mut().0.as_chunks_mut().0
}

#[inline(always)]
pub(super) fn search<V: Vector>(stash: &mut Stash, path: &mut [&mut [Byte]], wanted: Label) {
    buckets::search::<V>(path, wanted.sought(), raw_mut(&mut stash.hand));
}

#[inline(always)]
pub(super) fn evict<V: Vector>(stash: &mut Stash, path: &mut [&mut [Byte]], leaf: u32) {
    let (side, stride) = (leaf as usize % 2, stash.hand.len());
    let block = &mut raw_mut(&mut stash.picked_blocks)[side * stride..][..stride];
    let taken = buckets::evict::<V>(path, leaf, stash.picked_labels[side], block);
    for ([_, leaves], masks) in
        groups(&mut stash.labels).iter_mut().zip(groups::<4>(&mut stash.masks))
    {
        V::load(&masks[2 + side]).and(taken).select(V::zero(), V::load(leaves)).store(leaves);
    }
}

#[inline(always)]
pub(super) fn sweep<V: Vector>(
    stash: &mut Stash,
    wanted: Label,
    evictions: Option<(u32, usize)>,
) -> Choice {
    let overflowed = trade_labels::<V>(stash, wanted.sought());
    if let Some((leaf, levels)) = evictions {
        pick::<V>(stash, leaf, levels);
        move_blocks::<V, true>(stash);
    } else {
        move_blocks::<V, false>(stash);
    }
    overflowed
}

/// A number for each of the first eight slots. Numbers fall to one at the last slot, so the
/// greatest of a set of slots names one of them, and zero names none.
#[inline(always)]
fn first_ranks<V: Vector>(stash: &Stash) -> V {
    V::splat(stash.slots as u32).minus(V::counting())
}

/// Files the hand's label in an empty slot, and empties the slot labelled `sought`.
#[inline(always)]
fn trade_labels<V: Vector>(stash: &mut Stash, sought: Label) -> Choice {
    let (first, step) = (first_ranks::<V>(stash), V::splat(LANES as u32));
    let (labels, masks) = (groups::<2>(&mut stash.labels), groups::<4>(&mut stash.masks));
    let (mut ranks, mut vacant) = (first, V::zero());
    for [_, leaves] in &*labels {
        vacant = vacant.max(ranks.and_not(V::load(leaves).live()));
        ranks = ranks.minus(step);
    }
    let vacant = vacant.greatest();

    let held = core::mem::take(&mut stash.held);
    let (held_id, held_leaf) = (V::splat(held.id().0), V::splat(held.leaf().0.0));
    let (sought_id, sought_leaf) = (V::splat(sought.id().0), V::splat(sought.leaf().0.0));
    ranks = first;
    for ([ids, leaves], [takes_hand, is_sought, ..]) in labels.iter_mut().zip(masks) {
        let takes = ranks.equals(vacant);
        let id = takes.select(held_id, V::load(ids));
        let leaf = takes.select(held_leaf, V::load(leaves));
        let found = id.equals(sought_id).and(leaf.equals(sought_leaf));
        id.store(ids);
        leaf.and_not(found).store(leaves);
        takes.store(takes_hand);
        found.store(is_sought);
        ranks = ranks.minus(step);
    }
    held.leaf().is_live() & Secret::new(vacant.first()).is_zero()
}

/// Picks the block that reaches deepest towards `leaf`, and likewise for the next leaf. The two
/// paths lie in different halves of the tree, so no block is picked twice.
#[inline(always)]
fn pick<V: Vector>(stash: &mut Stash, leaf: u32, levels: usize) {
    let (first, step) = (first_ranks::<V>(stash), V::splat(LANES as u32));
    let (labels, masks) = (groups::<2>(&mut stash.labels), groups::<4>(&mut stash.masks));
    let (paths, levels) = ([V::splat(leaf), V::splat(leaf + 1)], V::splat((1 << levels) - 1));
    let (mut ranks, mut deepest, mut best) = (first, [V::zero(); 2], [V::zero(); 2]);
    for [_, leaves] in &*labels {
        for side in 0..2 {
            let reach = V::load(leaves).reach(paths[side], levels);
            best[side] = reach.greater(deepest[side]).select(ranks, best[side]);
            deepest[side] = deepest[side].max(reach);
        }
        ranks = ranks.minus(step);
    }
    for side in 0..2 {
        best[side] = best[side].and(deepest[side].equals(deepest[side].greatest())).greatest();
    }

    let (mut id, mut leaf) = ([V::zero(); 2], [V::zero(); 2]);
    ranks = first;
    for ([ids, leaves], masks) in labels.iter().zip(masks) {
        for side in 0..2 {
            let picked = ranks.equals(best[side]);
            picked.store(&mut masks[2 + side]);
            id[side] = id[side].or(V::load(ids).and(picked));
            leaf[side] = leaf[side].or(V::load(leaves).and(picked));
        }
        ranks = ranks.minus(step);
    }
    for side in 0..2 {
        let (id, leaf) = (Secret::new(id[side].union()), Secret::new(leaf[side].union()));
        stash.picked_labels[side] = Label::new(id, Leaf(leaf));
    }
}

#[inline(always)]
fn move_blocks<V: Vector, const PICK: bool>(stash: &mut Stash) {
    let stride = stash.hand.len();
    for tile in 0..stride / TILE {
        move_tile::<V, 2, PICK>(stash, tile * TILE);
    }
    if !stride.is_multiple_of(TILE) {
        move_tile::<V, 1, PICK>(stash, stride - BYTES);
    }
}

#[inline(always)]
fn move_tile<V: Vector, const N: usize, const PICK: bool>(stash: &mut Stash, column: usize) {
    let hand = load_tile::<V, N>(&raw(&stash.hand)[column..]);
    let [mut found, mut even, mut odd] = [[V::zero(); N]; 3];
    let tiles = groups::<N>(&mut stash.blocks[column * stash.slots..][..N * BYTES * stash.slots]);
    for (tiles, masks) in tiles.chunks_mut(LANES).zip(groups::<4>(&mut stash.masks)) {
        for (lane, tile) in (0..LANES).zip(tiles) {
            let tile = tile.as_flattened_mut();
            let block = select_tile(splat_lane(&masks[0], lane), hand, load_tile(tile));
            store_tile(block, tile);
            found = select_tile(splat_lane(&masks[1], lane), block, found);
            if PICK {
                even = collect_tile(splat_lane(&masks[2], lane), block, even);
                odd = collect_tile(splat_lane(&masks[3], lane), block, odd);
            }
        }
    }
    store_tile(found, &mut raw_mut(&mut stash.hand)[column..]);
    if PICK {
        let picked = raw_mut(&mut stash.picked_blocks);
        store_tile(even, &mut picked[column..]);
        store_tile(odd, &mut picked[stash.hand.len() + column..]);
    }
}
