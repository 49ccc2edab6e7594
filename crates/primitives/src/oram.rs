use rand_core::CryptoRng;

use crate::{Byte, Error, MemoryId, Persistent, Result, Rows, Secret, Space};

/// The largest block that an [`Oram`] holds.
pub const MAX_BLOCK_SIZE: usize = 64 << 10;

/// Gives the examples an ORAM of three blocks, in a persistent `space`.
macro_rules! example_oram {
    () => {
        "# use oubliette_primitives::{linear::Linear, *};
# let (space, mut rng) = (oubliette_testkit::Recorder::default(), Random::from_seed([7; 32]));
let mut oram = Linear::load(Rows::copy_of(&space, 4, as_secret(b\"pearplumlime\"))?, &mut rng)?;"
    };
}

/// An array of equal blocks that hides which block is used, and whether it is changed.
///
/// ```
#[doc = example_oram!()]
/// oram.write(Secret::classify(0), as_secret(b"date"))?;
/// let word = oram.access(Secret::classify(0), |block| block.to_vec())?;
/// assert_eq!(word.declassify("an example"), b"date");
/// # Ok::<(), Error>(())
/// ```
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
    ///
    /// ```
    #[doc = example_oram!()]
    /// assert_eq!(oram.capacity(), 3);
    /// # Ok::<(), Error>(())
    /// ```
    fn capacity(&self) -> u64;

    /// The bytes in each block.
    ///
    /// ```
    #[doc = example_oram!()]
    /// assert_eq!(oram.block_size(), 4);
    /// # Ok::<(), Error>(())
    /// ```
    fn block_size(&self) -> usize;

    /// Calls `work` once, on the block at `index`. Whatever `work` leaks is leaked.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let initial = oram.access(Secret::classify(2), |block| block[0])?;
    /// assert_eq!(initial.declassify("an example"), b'l');
    /// # Ok::<(), Error>(())
    /// ```
    fn access<R>(&mut self, index: Secret<u64>, work: impl FnOnce(&mut [Byte]) -> R) -> Result<R>;

    /// Copies out the block at `index`.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let mut word = Buffer::zeroed(4)?;
    /// oram.read(Secret::classify(1), &mut word)?;
    /// assert_eq!(word.declassify("an example"), b"plum");
    /// # Ok::<(), Error>(())
    /// ```
    fn read(&mut self, index: Secret<u64>, into: &mut [Byte]) -> Result<()> {
        check_block(self.block_size(), into)?;
        self.access(index, |block| into.copy_from_slice(block))
    }

    /// Overwrites the block at `index`.
    ///
    /// ```
    #[doc = example_oram!()]
    /// oram.write(Secret::classify(2), as_secret(b"kiwi"))?;
    /// assert_eq!(oram.write(Secret::classify(3), as_secret(b"kiwi")), Err(Error::OutOfRange));
    /// # Ok::<(), Error>(())
    /// ```
    fn write(&mut self, index: Secret<u64>, from: &[Byte]) -> Result<()> {
        check_block(self.block_size(), from)?;
        self.access(index, |block| block.copy_from_slice(from))
    }
}

/// An [`Oram`] that can be built in the space `S`.
///
/// ```
/// # use oubliette_primitives::{linear::Linear, *};
/// # let mut rng = Random::from_seed([7; 32]);
/// fn counters<O: Scheme<Heap>>(rng: &mut Random) -> Result<O> {
///     O::new(&Heap, 256, 8, rng)
/// }
/// assert_eq!(counters::<Linear<_>>(&mut rng)?.capacity(), 256);
/// # Ok::<(), Error>(())
/// ```
///
/// # Leakage
/// The capacity and the block size.
///
/// # Errors
/// [`Error::Invalid`] for a block size of zero or above [`MAX_BLOCK_SIZE`].
pub trait Scheme<S: Space>: Oram + Sized {
    /// An ORAM of `capacity` blocks of zeros. `rng` seeds its own generator.
    ///
    /// ```
    /// # use oubliette_primitives::{linear::Linear, *};
    /// # let mut rng = Random::from_seed([7; 32]);
    /// let oram = Linear::new(&Heap, 100, 8, &mut rng)?;
    /// assert_eq!((oram.capacity(), oram.block_size()), (100, 8));
    /// # Ok::<(), Error>(())
    /// ```
    fn new(space: &S, capacity: u64, block_size: usize, rng: &mut impl CryptoRng) -> Result<Self>;

    /// An ORAM with one block for each row, in the rows' space. Far quicker than writing each.
    /// The rows are freed, even if they are refused.
    ///
    /// ```
    #[doc = example_oram!()]
    /// assert_eq!((oram.capacity(), oram.block_size()), (3, 4));
    /// # Ok::<(), Error>(())
    /// ```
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

/// Keeps the record, out of the host's reach, of which ORAMs are in use.
#[doc(hidden)]
pub trait Custody {
    /// Notes durably that the ORAM of this number is about to be used, and tells how its last use
    /// ended. No two ORAMs of a store ever have the same number: those of indexes count from zero,
    /// and the others from [`DOCUMENT_ORAMS`] and [`VOLUME_ORAMS`].
    fn check_out(&mut self, oram: u64) -> Result<Stop>;
}

/// The first number of an ORAM that holds documents or their index.
#[doc(hidden)]
pub const DOCUMENT_ORAMS: u64 = 1 << 48;
/// The first number of an ORAM that holds a volume.
#[doc(hidden)]
pub const VOLUME_ORAMS: u64 = 2 << 48;

/// A structure that outlives the process in a [`Persistent`] space.
///
/// ```
#[doc = example_oram!()]
/// oram.write(Secret::classify(1), as_secret(b"date"))?;
/// let id = oram.save()?;
/// drop(oram);
///
/// let mut oram = Linear::open(&space, id, Stop::Clean, &mut rng)?;
/// let word = oram.access(Secret::classify(1), |block| block.to_vec())?;
/// assert_eq!(word.declassify("an example"), b"date");
/// # Ok::<(), Error>(())
/// ```
///
/// # Leakage
/// The structure's public sizes.
pub trait Stored<S: Persistent>: Sized {
    /// Writes down the state that is held in trusted memory, and gives the name to open it by,
    /// which may differ from the last. Reads change that state too: save before each commit.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let id = oram.save()?; // Keep this name in the same commit.
    /// # Ok::<(), Error>(())
    /// ```
    fn save(&mut self) -> Result<MemoryId>;

    /// Opens what was saved under `id`. `rng` seeds its generator, whose state is never stored.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let id = oram.save()?;
    /// # drop(oram);
    /// // After a crash:
    /// assert_eq!(Linear::open(&space, id, Stop::Unclean, &mut rng)?.capacity(), 3);
    /// # Ok::<(), Error>(())
    /// ```
    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self>;

    /// Frees all that the structure holds in its space.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let id = oram.save()?;
    /// oram.destroy()?;
    /// assert!(Linear::open(&space, id, Stop::Clean, &mut rng).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    fn destroy(self) -> Result<()>;
}

impl<S: Space> Rows<S> {
    /// Gives the rows to `work`, and then frees them, whether or not it failed. Lasting rows that
    /// are only dropped stay in their space for good.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let rows = Rows::create(&Heap, 4, 3)?;
    /// assert_eq!(rows.consume(Rows::to_buffer)?.len(), 12);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Whatever `work` leaks.
    ///
    /// # Errors
    /// Those of `work` and of the space.
    pub fn consume<R>(mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let outcome = work(&mut self);
        self.free().and(outcome)
    }
}

/// Refuses an index that is not below `capacity`.
///
/// ```
/// # use oubliette_primitives::*;
/// check_index(Secret::classify(9), 10)?;
/// assert_eq!(check_index(Secret::classify(10), 10), Err(Error::OutOfRange));
/// # Ok::<(), Error>(())
/// ```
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
