//! The ORAM that touches every block on every access.

use rand_core::CryptoRng;

use crate::state::Record;
use crate::{
    Buffer, Byte, MemoryId, Oram, Persistent, Result, Rows, Scheme, Secret, Space, Stop, Stored,
    check_block_size, check_index,
};

const KIND: &[u8; 8] = b"linear 1";

/// An [`Oram`] that scans all its blocks: the quickest while they are few, and it needs no
/// randomness and no room beyond the blocks.
///
/// ```
/// # use oubliette_primitives::linear::Linear;
/// # use oubliette_primitives::{Heap, Oram, Random, Scheme, Secret, SecretBytes};
/// let mut counters = Linear::new(&Heap, 10, 4, &mut Random::from_seed([7; 32]))?;
/// let index = Secret::classify(3);
/// counters.access(index, |block| block.store(0, block.load::<u32>(0) + 5))?;
/// let count = counters.access(index, |block| block.load::<u32>(0))?;
/// assert_eq!(count.declassify("an example"), 5);
/// # Ok::<(), oubliette_primitives::Error>(())
/// ```
///
/// # Leakage
/// That of any [`Oram`]. Every access shows the very same addresses.
pub struct Linear<S: Space> {
    blocks: Rows<S>,
    found: Buffer,
    record: Record,
}

impl<S: Space> Linear<S> {
    fn zeroed(space: &S, capacity: u64, block_size: usize) -> Result<Self> {
        let found = block_buffer(block_size)?;
        let blocks = Rows::create(space, block_size, capacity)?;
        Ok(Self { blocks, found, record: Record::default() })
    }
}

fn block_buffer(block_size: usize) -> Result<Buffer> {
    check_block_size(block_size)?;
    Buffer::zeroed(block_size)
}

impl<S: Space> Oram for Linear<S> {
    fn capacity(&self) -> u64 {
        self.blocks.len()
    }

    fn block_size(&self) -> usize {
        self.blocks.width()
    }

    fn access<R>(&mut self, index: Secret<u64>, work: impl FnOnce(&mut [Byte]) -> R) -> Result<R> {
        check_index(index, self.capacity())?;
        self.blocks.select(index, &mut self.found)?;
        let result = work(&mut self.found);
        self.blocks.assign(index, &self.found)?;
        Ok(result)
    }
}

impl<S: Space> Scheme<S> for Linear<S> {
    fn new(space: &S, capacity: u64, block_size: usize, _: &mut impl CryptoRng) -> Result<Self> {
        Self::zeroed(space, capacity, block_size)
    }

    fn load(blocks: Rows<S>, _: &mut impl CryptoRng) -> Result<Self> {
        blocks.consume(|blocks| {
            let mut oram = Self::zeroed(blocks.space(), blocks.len(), blocks.width())?;
            match blocks.scan(|number, block| oram.blocks.write(number, block)) {
                Ok(()) => Ok(oram),
                Err(error) => oram.blocks.free().and(Err(error)),
            }
        })
    }
}

impl<S: Persistent> Stored<S> for Linear<S> {
    fn save(&mut self) -> Result<MemoryId> {
        let public = [self.blocks.id().0, self.block_size() as u64];
        self.record.save(self.blocks.space(), KIND, &public, &[])
    }

    // Blocks have no positions to renew, so the kind of stop does not matter.
    fn open(space: &S, id: MemoryId, _: Stop, _: &mut impl CryptoRng) -> Result<Self> {
        let (record, [blocks, block_size], _) = Record::open(space, id, KIND)?;
        let found = block_buffer(usize::try_from(block_size).unwrap_or(0))?;
        let blocks = Rows::over(space, space.open(MemoryId(blocks))?, found.len())?;
        Ok(Self { blocks, found, record })
    }

    fn destroy(self) -> Result<()> {
        self.record.destroy(self.blocks.space())?;
        self.blocks.free()
    }
}
