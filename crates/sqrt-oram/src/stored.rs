//! Saving and reopening. The levels live in their space already, so the record holds only their
//! names and the positions that this period has used.

use alloc::vec::Vec;

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{
    MemoryId, Persistent, Random, Result, Rows, SecretBytes, Stop, Stored, as_secret,
};

use crate::SqrtOram;
use crate::layout::{Layout, MAX_ARRAYS, MISFIT, WORD};
use crate::level::Position;

const KIND: &[u8; 8] = b"sqrt   1";
/// The capacity, the block size and the names of the arrays.
const NUMBERS: usize = 2 + MAX_ARRAYS;

impl<S: Persistent> Stored<S> for SqrtOram<S> {
    fn save(&mut self) -> Result<MemoryId> {
        self.check()?;
        let levels = [&self.blocks].into_iter().chain(&self.map.levels);
        let arrays = levels.flat_map(|level| [&level.shuffled, &level.stash]);
        let mut numbers = alloc::vec![self.layout.capacity, self.layout.block_size as u64];
        numbers.extend(arrays.chain([&self.map.base]).map(|array| array.id().0));
        numbers.resize(NUMBERS, 0);
        let used: Vec<u8> = self.used.iter().flat_map(|used| used.0.to_le_bytes()).collect();
        self.record.save(self.map.base.space(), KIND, &numbers, &[as_secret(&used)])
    }

    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self> {
        let (record, [capacity, block_size, ids @ ..], used) =
            Record::open::<S, NUMBERS>(space, id, KIND)?;
        let layout = Layout::new(capacity, usize::try_from(block_size).map_err(|_| MISFIT)?)?;
        let used = used.declassify("positions that the host has already been shown");
        let used =
            used.as_chunks::<WORD>().0.iter().map(|word| Position(u64::from_le_bytes(*word)));

        let arrays = layout.arrays(used.len() as u64).zip(ids).map(|((width, len), id)| {
            let array = Rows::over(space, space.open(MemoryId(id))?, width)?;
            if array.len() == len { Ok(array) } else { Err(MISFIT) }
        });
        let mut oram = Self::assemble(layout, arrays.collect::<Result<_>>()?, Random::new(rng))?;
        (oram.used, oram.record) = (used.collect(), record);
        if stop != Stop::Clean {
            oram.reshuffle()?;
        }
        Ok(oram)
    }

    fn destroy(mut self) -> Result<()> {
        core::mem::take(&mut self.record).destroy(self.map.base.space())?;
        self.free()
    }
}
