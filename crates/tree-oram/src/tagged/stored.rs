//! Saving and reopening. The tree's record also holds the key of the epoch.

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{MemoryId, Persistent, Random, Result, Stop, Stored, check_block_size};

use super::{TAG, TaggedOram};
use crate::Eviction;
use crate::epoch::Epoch;
use crate::tree::Tree;

const KIND: &[u8; 8] = b"tagtree1";

/// The name that [`save`](Stored::save) gives stays the same, through growth and recovery too.
impl<S: Persistent, E: Eviction> Stored<S> for TaggedOram<S, E> {
    fn save(&mut self) -> Result<MemoryId> {
        self.tree.save(KIND, MemoryId(0), self.epoch.key())
    }

    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self> {
        let (tree, _, key) = Tree::open(space, id, KIND, E::RULES)?;
        check_block_size(tree.shape().block_size.saturating_sub(TAG))?;
        let mut oram = Self::assemble(tree, Epoch::with_key(key)?, Random::new(rng));
        if stop != Stop::Clean {
            oram.refresh()?;
            // Otherwise the record would name buckets that have been freed.
            oram.save()?;
        }
        Ok(oram)
    }

    fn destroy(self) -> Result<()> {
        self.free()
    }
}
