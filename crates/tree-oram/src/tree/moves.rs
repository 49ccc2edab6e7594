//! An access that also tells what moved, so that blocks which lie elsewhere can follow their labels.

use oubliette_primitives::path::{Label, MAX_LEVELS, Stash};
use oubliette_primitives::{Byte, Choice, Memory, Result, Secret, SecretBytes, Space};

use super::Tree;
use crate::Circuit;
use crate::eviction::{Method, Sealed};

const SLOTS: usize = Method::Circuit.bucket_slots();

/// A secret set of the slots of a stash or of a path.
#[derive(Clone, Copy)]
pub(crate) struct Slots(Secret<u128>);

const _: () = assert!(Circuit::RULES.stash <= 128 && MAX_LEVELS * SLOTS <= 128);

impl Slots {
    /// The slots, counted from zero, that are marked.
    fn marked(marks: impl Iterator<Item = Choice>) -> Self {
        let bits = marks.zip(0..).map(|(mark, slot)| mark.to_word::<u128>() << slot);
        Self(bits.fold(Secret::new(0), |set, bit| set | bit))
    }

    #[inline]
    pub fn has(self, slot: usize) -> Choice {
        self.0.bit(slot as u32)
    }

    fn without(self, others: Self) -> Self {
        Self(self.0 & !others.0)
    }
}

/// What one access of Circuit ORAM did, in order.
pub(crate) struct Moves {
    /// Whether the block that was sought was still in the hand.
    pub in_hand: Choice,
    /// The slot of the stash into which the hand was put away.
    pub stored: Slots,
    /// The slot of the stash that had the block.
    pub found: Slots,
    pub evictions: [Eviction; 2],
    /// The slot on the path that had the block.
    pub search: Pass,
}

pub(crate) struct Eviction {
    /// The slot of the stash whose block set out down the path.
    pub picked: Slots,
    /// The slots that traded contents with the block in transit.
    pub trades: Pass,
}

/// Some of the slots on the path to a leaf, from the top down.
pub(crate) struct Pass {
    pub leaf: u32,
    pub slots: Slots,
}

impl<S: Space> Tree<S> {
    /// [`visit`](Self::visit) for an access, in a Circuit ORAM that has levels.
    pub fn visit_and_tell(&mut self, wanted: Label, decoy: Secret<u32>) -> Result<Moves> {
        let leaf = self.begin_visit(wanted, decoy)?;
        self.tell(wanted, leaf).inspect_err(|error| self.fail(error))
    }

    fn tell(&mut self, wanted: Label, leaf: u32) -> Result<Moves> {
        let (levels, schedule) = (self.shape.levels, self.schedule);
        let mut room = [[0; MAX_LEVELS]; 3];
        let paths = self.shape.paths([leaf, schedule, schedule + 1], &mut room);
        self.prefetch(paths)?;

        let held = self.stash.held;
        let in_hand = held.leaf().is_live()
            & held.id().equals(wanted.id())
            & held.leaf().0.equals(wanted.leaf().0);
        let before = self.live_in_stash();
        self.sweep(wanted, Some((schedule, levels)))?;
        let after = self.live_in_stash();
        let (stored, found) = (after.without(before), before.without(after));

        let even = self.tell_eviction(schedule, &paths[levels..][..levels])?;
        let odd = self.tell_eviction(schedule + 1, &paths[2 * levels..])?;
        self.schedule = (schedule + 2) & self.shape.leaf_mask();
        let search = self.tell_pass(leaf, &paths[..levels], |stash, path| {
            stash.search(path, wanted);
        })?;
        Ok(Moves { in_hand, stored, found, evictions: [even, odd], search })
    }

    fn tell_eviction(&mut self, leaf: u32, path: &[u64]) -> Result<Eviction> {
        let before = self.live_in_stash();
        let trades = self.tell_pass(leaf, path, |stash, path| stash.evict(path, leaf))?;
        Ok(Eviction { picked: before.without(self.live_in_stash()), trades })
    }

    /// No two blocks have the same label, so a slot's label changes just when its block does.
    fn tell_pass(
        &mut self,
        leaf: u32,
        path: &[u64],
        pass: impl FnOnce(&mut Stash, &mut [&mut [Byte]]),
    ) -> Result<Pass> {
        self.buckets.lend(path, self.shape.bucket_bytes, |path| {
            let mut before = [Secret::new(0); MAX_LEVELS * SLOTS];
            before.iter_mut().zip(labels(path)).for_each(|(old, label)| *old = label);
            pass(&mut self.stash, path);
            let slots = Slots::marked(labels(path).zip(before).map(|(new, old)| new.differs(old)));
            Pass { leaf, slots }
        })
    }

    fn live_in_stash(&self) -> Slots {
        let slots = 0..self.shape.stash_slots;
        Slots::marked(slots.map(|slot| self.stash.label(slot).leaf().is_live()))
    }
}

fn labels<'a>(path: &'a [&mut [Byte]]) -> impl Iterator<Item = Secret<u64>> + 'a {
    path.iter().flat_map(|bucket| (0..SLOTS).map(|slot| bucket.load(slot * Label::SIZE)))
}
