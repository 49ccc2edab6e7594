use arrayvec::ArrayVec;

use crate::{Byte, Error, Result, Secret, Task};

/// The most windows that [`Memory::lend`] gives out at once.
pub const MAX_WINDOWS: usize = 40;

/// An array of secret bytes at public addresses.
///
/// ```
/// use oubliette_primitives::{Heap, Memory, SecretBytes, Space, as_secret};
///
/// let mut memory = Heap.scratch(8)?;
/// memory.write(0, as_secret(b"ab"))?;
/// memory.lend(&[0, 4], 2, |windows| windows[1].copy_from_slice(as_secret(b"cd")))?;
/// let mut all = oubliette_primitives::Buffer::zeroed(6)?;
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
    fn len(&self) -> u64;

    /// Whether there are no bytes.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Cuts the memory to `len` bytes, or extends it with zeros.
    fn resize(&mut self, len: u64) -> Result<()>;

    /// Copies out the bytes at `start`.
    fn read(&mut self, start: u64, into: &mut [Byte]) -> Result<()>;

    /// Overwrites the bytes at `start`.
    fn write(&mut self, start: u64, from: &[Byte]) -> Result<()>;

    /// Lets `work` change, in place where possible, the windows of `len` bytes at `starts`.
    ///
    /// The windows must ascend without overlap, and number at most [`MAX_WINDOWS`]. All count as
    /// written. `work` may use other memories of the same space.
    fn lend<R>(
        &mut self,
        starts: &[u64],
        len: usize,
        work: impl FnOnce(&mut [&mut [Byte]]) -> R,
    ) -> Result<R>;

    /// As [`lend`](Self::lend), for windows that are only read, and so need not be stored again.
    fn inspect<R>(
        &mut self,
        starts: &[u64],
        len: usize,
        work: impl FnOnce(&[&[Byte]]) -> R,
    ) -> Result<R> {
        self.lend(starts, len, |windows| {
            work(&windows.iter().map(|window| &**window).collect::<ArrayVec<_, MAX_WINDOWS>>())
        })
    }

    /// Fetches, in one batch, windows that are about to be used. They may come in any order.
    fn prefetch(&mut self, starts: &[u64], len: usize) -> Result<()>;

    /// All the bytes at once, if they lie side by side in trusted memory: a short cut for
    /// algorithms, which must also work without it.
    fn contiguous(&mut self) -> Option<&mut [Byte]> {
        None
    }
}

/// Where memories come from. A clone is another handle to the same space.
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
    fn create(&self, len: u64, unit: usize) -> Result<Self::Memory>;

    /// `len` zero bytes that last until they are dropped.
    fn scratch(&self, len: u64) -> Result<Self::Memory>;

    /// Gives a memory back.
    fn free(&self, memory: Self::Memory) -> Result<()>;

    /// How many bytes of buffers an algorithm may hold beside its memories.
    fn working_bytes(&self) -> usize;

    /// Runs each task once, on several threads if the space has them. Tasks may use the space.
    fn spread(&self, tasks: &mut [Task]) {
        tasks.iter_mut().for_each(|task| task());
    }

    /// Hears of each path that a tree ORAM is about to show: the block's number, and all the random
    /// bits of its leaf. Tests listen for one that comes twice. Internal: no stability is promised.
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
    fn id(&self, memory: &Self::Memory) -> MemoryId;

    /// The memory of that name, or [`Error::Invalid`] if there is none.
    fn open(&self, id: MemoryId) -> Result<Self::Memory>;
}

/// The public name of a memory in a [`Persistent`] space.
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
