//! A bucket is a byte with a bit for each slot in use, then the slots. Unused slots are zero.

use core::slice::ChunksExactMut;

use oubliette_primitives::{Byte, Choice, Secret, SecretBytes};

pub(super) const SLOTS: usize = 7;

pub(super) struct Bucket<'a> {
    used: &'a mut Byte,
    slots: &'a mut [Byte],
    entry_len: usize,
}

impl<'a> Bucket<'a> {
    pub fn size(entry_len: usize) -> usize {
        1 + SLOTS * entry_len
    }

    pub fn new(bytes: &'a mut [Byte]) -> Self {
        let (used, slots) = bytes.split_at_mut(1);
        Self { used: &mut used[0], entry_len: slots.len() / SLOTS, slots }
    }

    /// The number of entries.
    pub fn fill(&self) -> Byte {
        (0..SLOTS as u32).fold(Byte::new(0), |fill, i| fill + ((*self.used >> i) & 1))
    }

    /// Each slot, with whether it is in use.
    pub fn entries(&mut self) -> impl Iterator<Item = (Choice, &mut [Byte])> {
        let used = *self.used;
        (0..).map(move |i| used.bit(i)).zip(self.slots())
    }

    /// Moves the first `wanted` entry into `carry`, which holds zeros, and tells whether it did.
    #[inline]
    pub fn take(&mut self, carry: &mut [Byte], wanted: impl Fn(&[Byte]) -> Choice) -> Choice {
        self.trade(carry, |used, entry| used & wanted(entry))
    }

    /// Moves `carry` into a free slot if `when`, and tells whether it did.
    #[inline]
    pub fn put(&mut self, when: Choice, carry: &mut [Byte]) -> Choice {
        self.trade(carry, |used, _| when & !used)
    }

    /// Exchanges `carry` with the entry in slot `victim`, if `when`.
    pub fn displace(&mut self, when: Choice, victim: Secret<u64>, carry: &mut [Byte]) {
        for (i, slot) in (0..).zip(self.slots()) {
            slot.swap_if(when & victim.equals(i), carry);
        }
    }

    /// Exchanges `carry` with the first slot that `suits`, and flips that slot's bit.
    #[inline(always)]
    fn trade(&mut self, carry: &mut [Byte], suits: impl Fn(Choice, &[Byte]) -> Choice) -> Choice {
        let (mut done, mut flip) = (Choice::FALSE, Byte::new(0));
        for (i, (used, slot)) in (0..).zip(self.entries()) {
            let here = !done & suits(used, slot);
            slot.swap_if(here, carry);
            flip |= here.to_word::<u8>() << i;
            done |= here;
        }
        *self.used ^= flip;
        done
    }

    fn slots(&mut self) -> ChunksExactMut<'_, Byte> {
        self.slots.chunks_exact_mut(self.entry_len)
    }
}
