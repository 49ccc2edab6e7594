//! Saving and reopening. The record's secret part is the fill, the hash's seed and the stash.

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{
    Buffer, Byte, MemoryId, Persistent, Random, Result, SecretBytes, Stop, Stored, require,
};
use oubliette_tree_oram::CircuitOram;

use super::hash::{Hash, SEED};
use super::{Map, STASH_BUCKETS, Sizes};
use crate::{DAMAGED, check_whole};

const KIND: &[u8; 8] = b"map   01";
const LEN: usize = size_of::<u64>();

impl<S: Persistent> Stored<S> for Map<S> {
    fn save(&mut self) -> Result<MemoryId> {
        check_whole(self.interrupted)?;
        let (left, right) = (self.tables[0].save()?.0, self.tables[1].save()?.0);
        let (key_len, value_len) = (self.key_len() as u64, self.value_len() as u64);
        let numbers = [left, right, self.capacity(), key_len, value_len, self.since_step];
        let mut len = [Byte::new(0); LEN];
        len.store(0, self.len);
        self.record.save(&self.space, KIND, &numbers, &[&len, self.hash.seed(), &self.stash])
    }

    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self> {
        let (record, numbers, secret) = Record::open(space, id, KIND)?;
        let [left, right, capacity, key_len, value_len, since_step] = numbers;
        let sizes = Sizes::new(capacity, key_len as usize, value_len as usize)?;
        require(secret.len() == LEN + SEED + STASH_BUCKETS * sizes.bucket_size(), DAMAGED)?;

        let hash = Hash::with_seed(sizes.buckets(), Buffer::copy_of(&secret[LEN..][..SEED])?);
        let mut table = |id| CircuitOram::open(space, MemoryId(id), stop, rng);
        let tables = [table(left)?, table(right)?];
        let mut map = Self::assemble(space, sizes, tables, hash, Random::new(rng))?;
        map.stash.copy_from_slice(&secret[LEN + SEED..]);
        Ok(Self { len: secret.load(0), since_step, record, ..map })
    }

    fn destroy(self) -> Result<()> {
        self.tables.into_iter().try_for_each(CircuitOram::destroy)?;
        self.record.destroy(&self.space)
    }
}
