use crate::{Buffer, Byte, Error, Result, Secret, Task};

/// The most windows that [`Memory::lend`] gives out at once.
pub const MAX_WINDOWS: usize = 40;

/// An array of secret bytes at public addresses.
///
/// ```
/// # use oubliette_primitives::{Heap, Memory, SecretBytes, Space, as_secret};
/// let mut memory = Heap.scratch(8)?;
/// memory.write(0, as_secret(b"ab"))?;
/// memory.lend(&[0, 4], 2, |windows| windows[1].copy_from_slice(as_secret(b"cd")))?;
/// # use oubliette_primitives::Buffer;
/// let mut all = Buffer::zeroed(6)?;
/// memory.read(0, &mut all)?;
/// assert_eq!(all.declassify("an example"), b"ab\0\0cd");
/// # Ok::<(), oubliette_primitives::Error>(())
/// ```
///
/// # Leakage
/// Each call and all its arguments but the bytes themselves.
///
/// # Errors
/// [`Error::OutOfRange`] for a range that passes the end, and whatever the storage below reports.
pub trait Memory {
    /// The number of bytes.
    ///
    /// # Leakage
    /// None.
    fn len(&self) -> u64;

    /// Whether there are no bytes.
    ///
    /// # Leakage
    /// None.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Cuts the memory to `len` bytes, or extends it with zeros.
    ///
    /// # Leakage
    /// The new length.
    fn resize(&mut self, len: u64) -> Result<()>;

    /// Copies out the bytes at `start`.
    ///
    /// # Leakage
    /// The start and the length.
    fn read(&mut self, start: u64, into: &mut [Byte]) -> Result<()>;

    /// As [`read`](Self::read), of `len` bytes into a new buffer.
    #[doc(hidden)]
    fn fetch(&mut self, start: u64, len: usize) -> Result<Buffer> {
        let mut bytes = Buffer::zeroed(len)?;
        self.read(start, &mut bytes).map(|()| bytes)
    }

    /// Overwrites the bytes at `start`.
    ///
    /// # Leakage
    /// The start and the length.
    fn write(&mut self, start: u64, from: &[Byte]) -> Result<()>;

    /// Lets `work` change, in place where possible, the windows of `len` bytes at `starts`.
    ///
    /// The windows must ascend without overlap, and number at most [`MAX_WINDOWS`]. All count as
    /// written. `work` may use other memories of the same space.
    ///
    /// # Leakage
    /// The windows, and whatever `work` leaks.
    fn lend<R>(
        &mut self,
        starts: &[u64],
        len: usize,
        work: impl FnOnce(&mut [&mut [Byte]]) -> R,
    ) -> Result<R>;

    /// Fetches, in one batch, windows that are about to be used. They may come in any order.
    ///
    /// # Leakage
    /// The windows.
    fn prefetch(&mut self, starts: &[u64], len: usize) -> Result<()>;

    /// All the bytes at once, if they lie side by side in trusted memory: a short cut for
    /// algorithms, which must also work without it.
    ///
    /// # Leakage
    /// Every address that the caller then uses.
    fn contiguous(&mut self) -> Option<&mut [Byte]> {
        None
    }
}

/// Where memories come from. A clone is another handle to the same space.
///
/// Implement this, [`Memory`] and [`Persistent`] to bring storage of your own. Structures believe
/// what they read, so a memory must give back the bytes that were written, or [`Error::Untrusted`].
///
/// # Leakage
/// Each call and its arguments.
pub trait Space: Clone {
    /// The memories that this space hands out.
    type Memory: Memory;

    /// `len` zero bytes that last until they are freed.
    ///
    /// A window that lies within one aligned run of `unit` bytes is cheap to lend, and such a run
    /// may be fetched as a whole. Pass 0 for memory that is read in long sweeps.
    ///
    /// # Leakage
    /// The length and the unit.
    fn create(&self, len: u64, unit: usize) -> Result<Self::Memory>;

    /// `len` zero bytes that last until they are dropped.
    ///
    /// # Leakage
    /// The length.
    fn scratch(&self, len: u64) -> Result<Self::Memory>;

    /// Gives a memory back.
    ///
    /// # Leakage
    /// Which memory.
    fn free(&self, memory: Self::Memory) -> Result<()>;

    /// How many bytes of buffers an algorithm may hold beside its memories.
    ///
    /// # Leakage
    /// None.
    fn working_bytes(&self) -> usize;

    /// Runs each task once, on several threads if the space has them. Tasks may use the space.
    #[doc(hidden)]
    fn spread(&self, tasks: &mut [Task]) {
        tasks.iter_mut().for_each(|task| task());
    }

    /// As [`spread`](Self::spread), but this thread first does its `own` work, which may spread too.
    #[doc(hidden)]
    fn spread_beside(&self, tasks: &mut [Task], own: &mut dyn FnMut()) {
        own();
        self.spread(tasks);
    }

    /// Comes before work that takes as long as an access to so many bytes, and may stop it as one would.
    #[doc(hidden)]
    fn expect_work(&self, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// Says whether this space's memories may give [`Error::Stopped`], and tells whether they might.
    #[doc(hidden)]
    fn set_stoppable(&self, _stoppable: bool) -> bool {
        false
    }

    /// A handle for structures that can be built again from others. Its memories never give
    /// [`Error::Stopped`], and a small commit leaves them out.
    #[doc(hidden)]
    fn derived(&self) -> Self {
        self.clone()
    }

    /// Hears of each path that a tree ORAM is about to show: the block's number, and all the random
    /// bits of its leaf. Tests listen for one that comes twice.
    #[doc(hidden)]
    #[inline]
    fn witness(&self, _block: Secret<u32>, _leaf: Secret<u32>) {}
}

/// A space whose memories can be found again, after a restart too.
///
/// # Leakage
/// Each call and its arguments.
pub trait Persistent: Space {
    /// The name of a memory made by [`Space::create`].
    ///
    /// # Leakage
    /// None.
    fn id(&self, memory: &Self::Memory) -> MemoryId;

    /// The memory of that name, or [`Error::Invalid`] if there is none.
    ///
    /// # Leakage
    /// The name.
    fn open(&self, id: MemoryId) -> Result<Self::Memory>;
}

/// The public name of a memory in a [`Persistent`] space. It is this number and no more, so
/// that it can be kept in a record of your own.
///
/// # Leakage
/// The name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct MemoryId(pub u64);

/// Checks the arguments of [`Memory::lend`], or of a read or write, against a memory of `size` bytes.
#[inline]
pub fn check_windows(size: u64, starts: &[u64], len: usize) -> Result<()> {
    if starts.len() > MAX_WINDOWS {
        return Err(Error::Invalid("too many windows"));
    }
    let mut end = 0;
    for &start in starts {
        if start < end {
            return Err(Error::Invalid("windows must ascend without overlap"));
        }
        end = start.checked_add(len as u64).ok_or(Error::OutOfRange)?;
    }
    if end > size { Err(Error::OutOfRange) } else { Ok(()) }
}
