//! The two passes over a path: the search for a block, and Circuit ORAM's eviction.
//!
//! Each first settles on the labels what is to move, as a mask for each slot, and then moves the
//! blocks in one pass from the top down.

use super::vector::{BYTES, LANES, Vector, load_tile, splat_lane, store_tile};
use super::{HEADER, Label, MAX_LEVELS, NARROW_BYTES};
use crate::bytes::{raw, raw_mut};
use crate::{Byte, arch};

/// The slots of a Circuit ORAM bucket.
const SLOTS: usize = 2;
/// The vectors that hold one lane for each slot of the longest path.
const GROUPS: usize = (MAX_LEVELS * SLOTS).div_ceil(LANES);

/// Runs a kernel whose last argument is the block in transit. For the commonest widths that is a
/// local copy of known length, which the compiler keeps in registers.
macro_rules! in_transit {
    ($kernel:ident($($argument:expr),*; $block:ident)) => {
        match $block.len() {
            0 => {}
            32 => in_transit!(32, $kernel($($argument),*; $block)),
            64 => in_transit!(64, $kernel($($argument),*; $block)),
            128 => in_transit!(128, $kernel($($argument),*; $block)),
            _ => $kernel::<V>($($argument,)* $block),
        }
    };
    ($len:literal, $kernel:ident($($argument:expr),*; $block:ident)) => {{
        let mut local = [0; $len];
        local.copy_from_slice($block);
        $kernel::<V>($($argument,)* &mut local);
        $block.copy_from_slice(&local);
    }};
}

/// Empties the slot that is labelled `sought`, if there is one, into `hand`.
#[inline(always)]
pub(super) fn search<V: Vector>(path: &mut [&mut [Byte]], sought: Label, hand: &mut [u8]) {
    let sought = V::splat_pair(sought.0.0);
    let mut masks = [[0; BYTES]; MAX_LEVELS];
    let masks = &mut masks[..path.len()];
    for (bucket, masks) in path.iter_mut().zip(&mut *masks) {
        let [labels] = load_tile::<V, 1>(raw(bucket));
        let halves = labels.equals(sought);
        let found = halves.and(halves.permute([1, 0, 3, 2, 5, 4, 7, 6]));
        store_tile([found.select(V::zero(), labels)], raw_mut(bucket));
        found.store(masks);
    }
    let slots = path.first().and_then(|bucket| (bucket.len() - HEADER).checked_div(hand.len()));
    for first in (0..slots.unwrap_or(0)).step_by(SLOTS) {
        in_transit!(gather(path, masks, first; hand));
    }
}

/// Moves slots `first` and `first + 1` of each bucket into `hand`, where their masks are set.
#[inline(always)]
fn gather<V: Vector>(
    mut path: &mut [&mut [Byte]],
    masks: &[[u8; BYTES]],
    first: usize,
    hand: &mut [u8],
) {
    let (stride, start) = (hand.len(), HEADER + first * hand.len());
    for masks in masks {
        let Some(bucket) = path.split_off_first_mut() else { break };
        let mut ahead = Ahead::new(path, start, stride);
        let (left, right) = raw_mut(bucket)[start..start + SLOTS * stride].split_at_mut(stride);
        let masks: [V; 2] = [splat_lane(masks, 2 * first), splat_lane(masks, 2 * first + 2)];
        let slots = left.as_chunks_mut().0.iter_mut().zip(right.as_chunks_mut().0);
        for (hand, (left, right)) in hand.as_chunks_mut().0.iter_mut().zip(slots) {
            ahead.advance();
            let mut held = V::load(hand);
            for (mask, slot) in [(masks[0], left), (masks[1], right)] {
                let old = V::load(slot);
                old.xor(mask.keep(old)).store(slot);
                held = mask.select(old, held);
            }
            held.store(hand);
        }
    }
}

/// Moves blocks down the path to `leaf`, beginning with `label` and its `block` from the stash if
/// there is room for it. Gives the mask of whether there was.
#[inline(always)]
pub(super) fn evict<V: Vector>(
    path: &mut [&mut [Byte]],
    leaf: u32,
    label: Label,
    block: &mut [u8],
) -> V {
    let (swaps, taken) = plan::<V>(path, leaf, label);
    let mut masks = [[0; BYTES]; GROUPS];
    for (group, masks) in masks[..(path.len() * SLOTS).div_ceil(LANES)].iter_mut().enumerate() {
        let bits = V::new([1, 2, 4, 8, 16, 32, 64, 128]);
        V::splat((swaps >> (group * LANES)) as u32).and(bits).equals(bits).store(masks);
    }
    let masks = masks.as_flattened().as_chunks::<{ 4 * SLOTS }>().0;

    let mut held = taken.select(V::splat_pair(label.0.0), V::zero());
    for (bucket, masks) in path.iter_mut().zip(masks) {
        let labels = raw_mut(bucket)[..SLOTS * Label::SIZE].as_chunks_mut().0;
        for (slot, label) in labels.iter_mut().enumerate() {
            let (mask, old): (V, V) =
                (splat_lane(masks, slot), V::splat_pair(u64::from_le_bytes(*label)));
            *label = mask.select(held, old).first_pair().to_le_bytes();
            held = mask.select(old, held);
        }
    }
    // Otherwise a copy of a block that stays in the stash would take the place of one that moves.
    for vector in block.as_chunks_mut().0 {
        taken.select(V::load(vector), V::zero()).store(vector);
    }
    in_transit!(exchange(path, masks; block));
    taken
}

/// Which slots trade contents with the block in transit, as bits from the top down, and the mask
/// of whether the stash gives up `label`.
///
/// This is the eviction of Wang, Chan and Shi, with its two scans turned into bit arithmetic. Going
/// up the path, a slot *asks* for a block if it is empty or one below it is asking, and a block
/// above could rest in it. The nearest block above that reaches deeper than any before it answers.
#[inline(always)]
fn plan<V: Vector>(path: &[&mut [Byte]], leaf: u32, label: Label) -> (u64, V) {
    let mut leaves = [[0; BYTES]; GROUPS];
    let pairs = leaves.as_flattened_mut().as_chunks_mut::<{ 4 * SLOTS }>().0;
    for (bucket, pair) in path.iter().zip(pairs) {
        let labels = &raw(bucket)[..SLOTS * Label::SIZE];
        pair[..4].copy_from_slice(&labels[4..8]);
        pair[4..].copy_from_slice(&labels[12..]);
    }

    let (leaf, levels) = (V::splat(leaf), V::splat((1 << path.len()) - 1));
    let mut above = V::splat(label.leaf().0.0).reach(leaf, levels);
    let (mut fillable, mut deepest, mut live) = (0_u64, 0_u64, 0_u64);
    for (group, leaves) in leaves[..(path.len() * SLOTS).div_ceil(LANES)].iter().enumerate() {
        let leaves = V::load(leaves);
        let reach = leaves.reach(leaf, levels);
        let mut so_far = reach.or(reach.permute([0, 0, 1, 2, 4, 4, 5, 6]));
        so_far = so_far.or(so_far.permute([0, 0, 0, 1, 4, 4, 4, 5]));
        so_far = so_far.or(so_far.permute([0, 0, 0, 0, 3, 3, 3, 3]));
        let before =
            so_far.permute([0, 0, 1, 2, 3, 4, 5, 6]).and_not(V::counting().equals(V::zero()));
        let before = before.or(above);
        above = above.or(so_far.permute([7; LANES]));

        let shift = group * LANES;
        fillable |= u64::from(before.greater(V::new(HIGHER_LEVELS[group])).signs()) << shift;
        deepest |= u64::from(reach.greater(before).signs()) << shift;
        live |= u64::from(leaves.signs()) << shift;
    }

    let starts = fillable & !live;
    let (mut asks, mut passes) = (starts, fillable);
    for distance in [1, 2, 4, 8, 16, 32] {
        asks |= passes & (asks >> distance);
        passes &= passes >> distance;
    }
    let asked = asks >> 1;
    ((asked & deepest) | (!asked & starts), V::splat(asks as u32 & 1).greater(V::zero()))
}

/// For each slot of a path, the levels above its own, as bits.
const HIGHER_LEVELS: [[u32; LANES]; GROUPS] = {
    let mut levels = [[0; LANES]; GROUPS];
    let mut slot = 0;
    while slot < GROUPS * LANES {
        levels[slot / LANES][slot % LANES] = (1 << (slot / SLOTS)) - 1;
        slot += 1;
    }
    levels
};

/// Carries `block` down the path, trading it at each slot whose mask is set.
#[inline(always)]
fn exchange<V: Vector>(mut path: &mut [&mut [Byte]], masks: &[[u8; 4 * SLOTS]], block: &mut [u8]) {
    let stride = block.len();
    for masks in masks {
        let Some(bucket) = path.split_off_first_mut() else { break };
        let mut ahead = Ahead::new(path, HEADER, stride);
        let (left, right) = raw_mut(bucket)[HEADER..HEADER + SLOTS * stride].split_at_mut(stride);
        let masks: [V; 2] = [splat_lane(masks, 0), splat_lane(masks, 1)];
        let slots = left.as_chunks_mut().0.iter_mut().zip(right.as_chunks_mut().0);
        for (block, (left, right)) in block.as_chunks_mut().0.iter_mut().zip(slots) {
            ahead.advance();
            let mut held = V::load(block);
            for (mask, slot) in [(masks[0], left), (masks[1], right)] {
                // Blend, then always store: a masked store would show where a block moved.
                let old = V::load(slot);
                old.xor(mask.keep(old.xor(held))).store(slot);
                held = mask.select(old, held);
            }
            held.store(block);
        }
    }
}

/// Fetches two wide blocks of the next bucket, as fast as those of this one are used.
struct Ahead<'a>(&'a [[u8; SLOTS * BYTES]]);

impl<'a> Ahead<'a> {
    #[inline(always)]
    fn new(below: &'a [&mut [Byte]], start: usize, stride: usize) -> Self {
        match below.first() {
            Some(next) if stride > NARROW_BYTES => Self(raw(next)[start..].as_chunks().0),
            _ => Self(&[]),
        }
    }

    #[inline(always)]
    fn advance(&mut self) {
        if let Some(line) = self.0.split_off_first() {
            arch::prefetch(line);
        }
    }
}
