use rand_core::CryptoRng;

use crate::{Byte, MemoryId, Persistent, Result, Rows, Secret, Space, check_block};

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
/// [`OutOfRange`](crate::Error::OutOfRange) for an index that is not below the capacity, and
/// [`Invalid`](crate::Error::Invalid) for a buffer that is not one block long; neither changes
/// anything. After any other error the ORAM must be dropped, and reopened with [`Stop::Unclean`].
pub trait Oram {
    /// The number of blocks.
    ///
    /// ```
    #[doc = example_oram!()]
    /// assert_eq!(oram.capacity(), 3);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// None.
    fn capacity(&self) -> u64;

    /// The bytes in each block.
    ///
    /// ```
    #[doc = example_oram!()]
    /// assert_eq!(oram.block_size(), 4);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// None.
    fn block_size(&self) -> usize;

    /// Calls `work` once, on the block at `index`. Whatever `work` leaks is leaked.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let initial = oram.access(Secret::classify(2), |block| block[0])?;
    /// assert_eq!(initial.declassify("an example"), b'l');
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That there was an access, whether the index was in range, and whatever `work` leaks.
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
    ///
    /// # Leakage
    /// As [`access`](Self::access). A host that sees branches also sees that this method was called.
    fn read(&mut self, index: Secret<u64>, into: &mut [Byte]) -> Result<()> {
        check_block(into, self.block_size())?;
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
    ///
    /// # Leakage
    /// As [`access`](Self::access). A host that sees branches also sees that this method was called.
    fn write(&mut self, index: Secret<u64>, from: &[Byte]) -> Result<()> {
        check_block(from, self.block_size())?;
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
/// [`Invalid`](crate::Error::Invalid) for a block size of zero or above [`MAX_BLOCK_SIZE`].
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
    ///
    /// # Leakage
    /// The capacity and the block size.
    fn new(space: &S, capacity: u64, block_size: usize, rng: &mut impl CryptoRng) -> Result<Self>;

    /// An ORAM with one block for each row, in the rows' space. Far quicker than writing each.
    /// The rows are freed, even if they are refused.
    ///
    /// ```
    #[doc = example_oram!()]
    /// assert_eq!((oram.capacity(), oram.block_size()), (3, 4));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number and width of the rows.
    fn load(blocks: Rows<S>, rng: &mut impl CryptoRng) -> Result<Self>;
}

/// How the last use of a stored structure ended.
///
/// # Leakage
/// Which it was.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Stop {
    /// Something that the host cannot change vouches that no access followed the saved state.
    Clean,
    /// Accesses may have been lost. Every block gets a fresh position before the next one, or the
    /// host would be shown the same path twice.
    Unclean,
}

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
///
/// # Errors
/// [`Invalid`](crate::Error::Invalid) for a name under which no such structure was saved, and those
/// of the space.
pub trait Stored<S: Persistent>: Sized {
    /// Writes down the state that is held in trusted memory, and gives the name to open it by,
    /// which may differ from the last. Reads change that state too: save before each commit.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let id = oram.save()?; // Keep this name in the same commit.
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called.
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
    ///
    /// # Leakage
    /// The name and the kind of stop. If [`Stop::Clean`] is claimed falsely, later accesses show
    /// which of them repeat those that were lost.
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
    ///
    /// # Leakage
    /// That it was called.
    fn destroy(self) -> Result<()>;
}
