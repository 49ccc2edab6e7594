//! Greedy placement: each block in the deepest bucket that has room for it.

use oubliette_primitives::Secret;

/// How full the buckets of one path are. Sets of levels are bits, with the top level lowest.
pub struct Occupancy {
    /// Entry `k` has the levels that hold more than `k` blocks.
    more_than: [Secret<u32>; 4],
    bucket_slots: usize,
}

impl Occupancy {
    /// An empty path, of buckets of up to four slots.
    pub fn new(bucket_slots: usize) -> Self {
        Self { more_than: Default::default(), bucket_slots }
    }

    /// Moves on to a path that has `shared` levels in common with this one, and is empty below.
    #[inline]
    pub fn branch(&mut self, shared: Secret<u32>) {
        self.more_than.iter_mut().for_each(|levels| *levels &= shared);
    }

    /// Takes a slot on the deepest of `levels` that has one. Gives that level, or zero if all are
    /// full, and the slot's number in its bucket.
    #[inline]
    pub fn claim(&mut self, levels: Secret<u32>) -> (Secret<u32>, Secret<u32>) {
        let open = levels & !self.more_than[self.bucket_slots - 1];
        let down_to = [1, 2, 4, 8, 16].into_iter().fold(open, |bits, shift| bits | bits >> shift);
        let level = down_to ^ down_to >> 1;
        let (mut carry, mut slot) = (level, Secret::new(0));
        for levels in &mut self.more_than {
            (*levels, carry) = (*levels | carry, *levels & carry);
            slot += carry.is_nonzero().to_word::<u32>();
        }
        (level, slot)
    }
}
