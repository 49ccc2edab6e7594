//! Saving and reopening. The record's secret part is the pool.

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{
    Byte, MemoryId, Persistent, Result, SecretBytes, Stop, Stored, require,
};
use oubliette_tree_oram::{Eviction, TaggedOram};

use super::{List, Lists, Pool};
use crate::{DAMAGED, check_whole};

const KIND: &[u8; 8] = b"lists 01";
const PILE: usize = List::SIZE;
const UNTOUCHED: usize = PILE + List::SIZE;
const USED: usize = UNTOUCHED + size_of::<u32>();
const STATE: usize = USED + size_of::<u32>();

impl<S: Persistent, E: Eviction> Stored<S> for Lists<S, E> {
    fn save(&mut self) -> Result<MemoryId> {
        check_whole(self.interrupted)?;
        let numbers = [self.oram.save()?.0, self.capacity, self.block_size as u64];
        let mut state = [Byte::new(0); STATE];
        self.pool.open.store(&mut state);
        self.pool.pile.store(&mut state[PILE..]);
        state.store(UNTOUCHED, self.pool.untouched);
        state.store(USED, self.pool.used);
        self.record.save(&self.space, KIND, &numbers, &[&state])
    }

    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self> {
        let (record, [oram, capacity, block_size], state) = Record::open(space, id, KIND)?;
        require(state.len() == STATE, DAMAGED)?;
        let pool = Pool {
            open: List::load(&state),
            pile: List::load(&state[PILE..]),
            untouched: state.load(UNTOUCHED),
            used: state.load(USED),
        };
        let oram = TaggedOram::open(space, MemoryId(oram), stop, rng)?;
        let (space, block_size) = (space.clone(), block_size as usize);
        Ok(Self { space, oram, capacity, block_size, pool, record, interrupted: false })
    }

    fn destroy(self) -> Result<()> {
        self.oram.destroy()?;
        self.record.destroy(&self.space)
    }
}
