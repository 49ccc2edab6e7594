use rand_core::CryptoRng;

use crate::{Byte, Error, MemoryId, Persistent, Result, Rows, Secret, Space};

/// The largest block that an [`Oram`] holds.
pub const MAX_BLOCK_SIZE: usize = 64 << 10;

/// An array of equal blocks that hides which block is used, and whether it is changed.
///
/// # Leakage
/// The capacity, the block size, the number of accesses, and whether an index was out of range.
///
/// # Errors
/// [`Error::OutOfRange`] for an index that is not below the capacity, and [`Error::Invalid`] for a
/// buffer that is not one block long; neither changes anything. After any other error the ORAM
/// must be dropped, and reopened with [`Stop::Unclean`].
pub trait Oram {
    /// The number of blocks.
    fn capacity(&self) -> u64;

    /// The bytes in each block.
    fn block_size(&self) -> usize;

    /// Calls `work` once, on the block at `index`. Whatever `work` leaks is leaked.
    fn access<R>(&mut self, index: Secret<u64>, work: impl FnOnce(&mut [Byte]) -> R) -> Result<R>;

    /// Copies out the block at `index`.
    fn read(&mut self, index: Secret<u64>, into: &mut [Byte]) -> Result<()> {
        check_block(self.block_size(), into)?;
        self.access(index, |block| into.copy_from_slice(block))
    }

    /// Overwrites the block at `index`.
    fn write(&mut self, index: Secret<u64>, from: &[Byte]) -> Result<()> {
        check_block(self.block_size(), from)?;
        self.access(index, |block| block.copy_from_slice(from))
    }
}

/// An [`Oram`] that can be built in the space `S`.
///
/// # Leakage
/// The capacity and the block size.
///
/// # Errors
/// [`Error::Invalid`] for a block size of zero or above [`MAX_BLOCK_SIZE`].
pub trait Scheme<S: Space>: Oram + Sized {
    /// An ORAM of `capacity` blocks of zeros. `rng` seeds its own generator.
    fn new(space: &S, capacity: u64, block_size: usize, rng: &mut impl CryptoRng) -> Result<Self>;

    /// An ORAM with one block for each row, in the rows' space. Far quicker than writing each.
    fn load(blocks: Rows<S>, rng: &mut impl CryptoRng) -> Result<Self>;
}

/// How the last use of a stored structure ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Something that the host cannot change vouches that no access followed the saved state.
    Clean,
    /// Accesses may have been lost. Every block gets a fresh position before the next one, or the
    /// host would be shown the same path twice.
    Unclean,
}

/// A structure that outlives the process in a [`Persistent`] space.
///
/// # Leakage
/// The structure's public sizes.
pub trait Stored<S: Persistent>: Sized {
    /// Writes down the state that is held in trusted memory, and gives the name to open it by,
    /// which may differ from the last. Reads change that state too: save before each commit.
    fn save(&mut self) -> Result<MemoryId>;

    /// Opens what was saved under `id`. `rng` seeds its generator, whose state is never stored.
    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self>;

    /// Frees all that the structure holds in its space.
    fn destroy(self) -> Result<()>;
}

/// Refuses an index that is not below `capacity`.
///
/// # Leakage
/// Whether it is refused. A caller that must hide that too clamps the index first.
#[inline]
pub fn check_index(index: Secret<u64>, capacity: u64) -> Result<()> {
    let valid = index.less(capacity).declassify("whether a request failed");
    if valid { Ok(()) } else { Err(Error::OutOfRange) }
}

fn check_block(size: usize, buffer: &[Byte]) -> Result<()> {
    if buffer.len() == size {
        Ok(())
    } else {
        Err(Error::Invalid("the buffer is not one block long"))
    }
}
