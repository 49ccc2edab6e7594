//! ORAMs with one planted fault each, for the shared checks to catch.

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{
    Buffer, Byte, Error, MAX_BLOCK_SIZE, MemoryId, Oram, Result, Rows, Scheme, Secret, Stop,
    Stored, check_index,
};

use crate::leaks::smuggle;
use crate::{Recorder, TEST};

/// Drops each write to the last block.
pub const LOSES_WRITES_TO_THE_LAST_BLOCK: u8 = 0;
/// Takes an index past the end modulo the capacity.
pub const WRAPS_INDEXES: u8 = 1;
/// Opens with its blocks in the wrong places.
pub const FORGETS_ITS_ROTATION: u8 = 2;
/// Writes a block back only if it has changed.
pub const WRITES_ONLY_CHANGES: u8 = 3;
/// Has only the fault of them all: each block keeps its address.
pub const NEVER_MOVES_BLOCKS: u8 = 4;

/// An array that is rotated at random once, and then read at plain addresses.
pub struct Faulty<const FAULT: u8> {
    blocks: Rows<Recorder>,
    rotation: u64,
    record: Record,
}

impl<const FAULT: u8> Oram for Faulty<FAULT> {
    fn capacity(&self) -> u64 {
        self.blocks.len()
    }

    fn block_size(&self) -> usize {
        self.blocks.width()
    }

    fn access<R>(&mut self, index: Secret<u64>, work: impl FnOnce(&mut [Byte]) -> R) -> Result<R> {
        if FAULT != WRAPS_INDEXES || self.blocks.is_empty() {
            check_index(index, self.capacity())?;
        }
        let bytes = [0, 8, 16, 24].map(|shift| (index >> shift).cast());
        let index = u64::from(u32::from_le_bytes(smuggle(&bytes).try_into().unwrap()));
        let place = (index + self.rotation) % self.capacity();
        let mut block = Buffer::zeroed(self.block_size())?;
        self.blocks.read(place, &mut block)?;
        let before = Buffer::copy_of(&block)?;
        let result = work(&mut block);
        let skip = match FAULT {
            LOSES_WRITES_TO_THE_LAST_BLOCK => index + 1 == self.capacity(),
            WRITES_ONLY_CHANGES => smuggle(&before) == smuggle(&block),
            _ => false,
        };
        if !skip {
            self.blocks.write(place, &block)?;
        }
        Ok(result)
    }
}

impl<const FAULT: u8> Scheme<Recorder> for Faulty<FAULT> {
    fn new(space: &Recorder, capacity: u64, size: usize, rng: &mut impl CryptoRng) -> Result<Self> {
        if size > MAX_BLOCK_SIZE {
            return Err(Error::Invalid("too large a block"));
        }
        let rotation = oubliette_primitives::Random::new(rng).below(capacity).declassify(TEST);
        Ok(Self {
            blocks: Rows::create(space, size, capacity)?,
            rotation,
            record: Record::default(),
        })
    }

    fn load(mut blocks: Rows<Recorder>, rng: &mut impl CryptoRng) -> Result<Self> {
        let len = blocks.len();
        let mut oram = Self::new(blocks.space(), len, blocks.width(), rng)?;
        blocks.scan(|index, block| oram.blocks.write((index + oram.rotation) % len, block))?;
        Ok(oram)
    }
}

impl<const FAULT: u8> Stored<Recorder> for Faulty<FAULT> {
    fn save(&mut self) -> Result<MemoryId> {
        let rotation = if FAULT == FORGETS_ITS_ROTATION { 0 } else { self.rotation };
        let public = [self.blocks.id().0, self.block_size() as u64, rotation];
        self.record.save(self.blocks.space(), b"faulty  ", &public, &[])
    }

    fn open(space: &Recorder, id: MemoryId, _: Stop, _: &mut impl CryptoRng) -> Result<Self> {
        let (record, [blocks, size, rotation], _) = Record::open(space, id, b"faulty  ")?;
        let memory = oubliette_primitives::Persistent::open(space, MemoryId(blocks))?;
        Ok(Self { blocks: Rows::over(space, memory, size as usize)?, rotation, record })
    }

    fn destroy(self) -> Result<()> {
        self.record.destroy(self.blocks.space())?;
        self.blocks.free()
    }
}
