//! Wang, Chan and Shi, "Circuit ORAM" (2015), with the sizes of the toolkit's trees.

use oubliette_sqrt_oram::layout::PACK;

use super::sealed::Blocks;
use super::{Linear, Scheme, open_position};
use crate::circuit::{
    and_all, any, constant, exchange, first_set, matches, one_hot, one_of, only_if,
};
use crate::shares::{index_bits, random_bits};
use crate::{Bit, Result, require, session};

const BUCKET_SLOTS: usize = 2;
/// `docs/stash.md` has the measurements.
const STASH_SLOTS: usize = 72;
const EVICTIONS: usize = 2;
/// A position map of fewer blocks is scanned, as in the Square-Root ORAM paper's baseline.
const SCANNED_BELOW: usize = 1 << 8;

/// Keeps each block on a random path of a tree, and shows one path at each access.
///
/// It is loaded by an access for each block. Its stash has the size of the toolkit's, and an
/// overflow [fails the run](require).
pub struct Circuit {
    /// The stash at 1, and the buckets of level `l` from `2^l` on, by the low bits of their leaves.
    /// A slot is a bit that says it is in use, an index, a leaf and a block.
    buckets: Vec<Vec<Bit>>,
    depth: usize,
    index_bits: usize,
    slot_bits: usize,
    leaves: Leaves,
    evictions: usize,
}

enum Leaves {
    Scanned(Linear),
    Tree(Box<Circuit>),
}

impl Scheme for Circuit {
    const NAME: &str = "Circuit ORAM";
    const MAX_BITS: u64 = 1 << 27;
}

/// Zeros that are not constants, so that no path is cheaper than another.
fn hidden_zeros(width: usize) -> Vec<Bit> {
    session::with(|session| session.garbler_input(&vec![0; width.div_ceil(128)], width))
}

impl Circuit {
    /// A block's first access shows leaf zero, so all must be accessed in a public order first.
    fn empty(len: usize, width: usize) -> Result<Self> {
        let index_bits = index_bits(len);
        let depth = (index_bits - 1).max(1);
        let slot_bits = 1 + index_bits + depth + width;
        let slots = [0, STASH_SLOTS.min(len)].into_iter().chain(std::iter::repeat(BUCKET_SLOTS));
        let buckets = slots.take(2 << depth).map(|slots| hidden_zeros(slots * slot_bits)).collect();
        let (packs, pack_bits) = (len.div_ceil(PACK as usize), PACK as usize * depth);
        let leaves = if packs < SCANNED_BELOW {
            let zeros = (0..packs).map(|_| Ok(hidden_zeros(pack_bits)));
            Leaves::Scanned(Linear::load(packs, pack_bits, zeros)?)
        } else {
            Leaves::Tree(Box::new(Self::empty(packs, pack_bits)?))
        };
        Ok(Self { buckets, depth, index_bits, slot_bits, leaves, evictions: 0 })
    }

    /// Exchanges `leaf` with that of the block at `index`.
    fn remap(&mut self, index: &[Bit], leaf: &mut [Bit]) -> Result<()> {
        let (slot, pack) = index.split_at(index.len().min(PACK.ilog2() as usize));
        let choices = one_hot(slot, PACK as usize, true.into());
        let mut work = |leaves: &mut [Bit]| exchange(&choices, leaves, leaf);
        match &mut self.leaves {
            Leaves::Scanned(leaves) => leaves.access(pack, &mut work),
            Leaves::Tree(leaves) => leaves.access(pack, &mut work),
        }
    }

    fn path(&self, leaf: usize) -> Vec<usize> {
        (0..=self.depth).map(|level| (1 << level) + leaf % (1 << level)).collect()
    }

    fn first_empty(&self, bucket: usize) -> Vec<Bit> {
        first_set(self.buckets[bucket].chunks(self.slot_bits).map(|slot| !slot[0]), true.into())
    }

    /// Which slot of a bucket could go deepest on the path to `leaf`, and for each level below the
    /// bucket's own, whether it could go there.
    fn deepest(&self, bucket: usize, leaf: usize) -> (Vec<Bit>, Vec<Bit>) {
        let slots = || self.buckets[bucket].chunks(self.slot_bits);
        let mut going = Vec::from_iter(slots().map(|slot| slot[0]));
        let (mut best, mut reach) = (going.clone(), Vec::new());
        for (level, turn) in constant(leaf, self.depth).enumerate().skip(bucket.ilog2() as usize) {
            let agrees = slots().map(|slot| !(slot[1 + self.index_bits + level] ^ turn));
            going = and_all(going.into_iter().zip(agrees).map(<[Bit; 2]>::from));
            let some = any(going.iter().copied());
            some.assign(&mut best, going.clone());
            reach.push(some);
        }
        (first_set(best.into_iter(), true.into()), reach)
    }

    /// Plans from the indexes and leaves alone, and then carries one block at a time down the path.
    fn evict(&mut self) {
        let leaf = self.evictions;
        self.evictions += 1;
        let path = self.path(leaf);

        // For each level: whether a block above could come here, and whether one of its own could
        // go deeper than any above.
        let mut reached = vec![Bit::FALSE; path.len()];
        let mut offers = Vec::new();
        for (level, &bucket) in path.iter().enumerate() {
            let (slots, reach) = self.deepest(bucket, leaf);
            let below = &mut reached[level + 1..];
            let further = and_all(reach.iter().zip(&*below).map(|(&own, &above)| [own, !above]));
            below.iter_mut().zip(&further).for_each(|(reached, &further)| *reached ^= further);
            offers.push((any(further), slots));
        }

        let (mut awaited, mut moves) = (Bit::FALSE, Vec::new());
        for ((&bucket, (leads, deepest)), reached) in path.iter().zip(offers).zip(reached).rev() {
            let gives = awaited & leads;
            let empty = only_if(!awaited & reached, &self.first_empty(bucket));
            awaited ^= (gives & !reached) ^ one_of(&empty);
            let slots = only_if(gives, &deepest).into_iter().zip(empty).map(|(a, b)| a ^ b);
            moves.push((bucket, Vec::from_iter(slots)));
        }

        let mut held = vec![Bit::FALSE; self.slot_bits];
        for (bucket, slots) in moves.into_iter().rev() {
            exchange(&slots, &mut self.buckets[bucket], &mut held);
        }
    }
}

impl Blocks for Circuit {
    fn load(
        len: usize,
        width: usize,
        blocks: impl Iterator<Item = Result<Vec<Bit>>>,
    ) -> Result<Self> {
        let mut oram = Self::empty(len, width)?;
        for (index, block) in blocks.enumerate() {
            let (index, block) = (Vec::from_iter(constant(index, oram.index_bits)), block?);
            oram.access(&index, &mut |bits| bits.copy_from_slice(&block))?;
        }
        Ok(oram)
    }

    fn access(&mut self, index: &[Bit], work: &mut dyn FnMut(&mut [Bit])) -> Result<()> {
        let fresh = random_bits(self.depth);
        let mut leaf = fresh.clone();
        self.remap(index, &mut leaf)?;
        let head = [&[true.into()], index, &fresh].concat();
        let mut held = vec![Bit::FALSE; self.slot_bits];
        for bucket in self.path(open_position(&leaf)?) {
            let hits = matches(&self.buckets[bucket], self.slot_bits, &head[..1 + index.len()]);
            exchange(&hits, &mut self.buckets[bucket], &mut held);
        }
        held[..head.len()].copy_from_slice(&head);
        work(&mut held[head.len()..]);

        let empty = self.first_empty(1);
        require(one_of(&empty), "a Circuit ORAM's stash overflowed");
        exchange(&empty, &mut self.buckets[1], &mut held);
        (0..EVICTIONS).for_each(|_| self.evict());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use oubliette_testkit::statistics::look_random;

    use super::*;
    use crate::in_the_clear;

    #[test]
    fn the_stash_stays_nearly_empty_and_a_block_keeps_moving_to_random_leaves() {
        let run = || {
            let mut oram = Circuit::load(256, 1, (0..256).map(|_| Ok(hidden_zeros(1))))?;
            let (mut fullest, mut leaves) = (0, Vec::new());
            for turn in 0..1500 {
                let index = Vec::from_iter(constant(turn % 256, 8));
                oram.access(&index, &mut |_| ())?;
                let stash = oram.buckets[1].chunks(oram.slot_bits);
                fullest = fullest.max(stash.filter(|slot| slot[0].label() & 1 == 1).count());
                let mut leaf = hidden_zeros(oram.depth);
                oram.remap(&index, &mut leaf)?;
                leaves.push(open_position(&leaf)? as u64);
                oram.remap(&index, &mut leaf)?;
            }
            Ok((fullest, leaves))
        };
        let (fullest, leaves) = in_the_clear(run).unwrap();
        assert!(fullest <= 10, "{fullest}");
        assert!(look_random(&leaves, 128));
    }
}
