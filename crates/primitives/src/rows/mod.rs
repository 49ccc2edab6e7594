//! Arrays of equal rows, and the oblivious algorithms that rearrange them.

// From the top down: `network` cuts the rows into tiles that fit the budget, `tile` cuts the layers
// into passes that fit the caches, and `pass` sweeps a `circuit` that fits the registers. Tiles
// and passes are shared among `threads`. `ranks` is a short cut for compaction in plain memory.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod circuit;
mod collector;
mod dealer;
mod groups;
mod lanes;
mod network;
mod packing;
mod pass;
mod pick;
mod ranks;
mod recoding;
mod route;
mod shuffle;
mod sort;
mod sweep;
mod threads;
mod tile;

pub use collector::Collector;
pub(crate) use network::Counting;
pub(crate) use pass::Order;
pub use recoding::{Recoding, Towards};
pub(crate) use tile::depth;

use self::tile::Tile;
use crate::{Buffer, Byte, Error, Memory, MemoryId, Persistent, Result, Space};

/// Rows of one public width, back to back in a [`Memory`] of the space `S`.
///
/// However many rows there are, an operation holds no more than [`Space::working_bytes`] of buffers,
/// or room for about twenty rows if that is more.
///
/// Sorting, compaction, expansion and shuffling are all networks of switches whose wiring depends
/// only on the number of rows. For `n` rows, compaction and expansion take about `n log n / 2`
/// swaps, and sorting and shuffling `n log² n / 4`. A swap costs in proportion to the width, in
/// words of eight bytes. Where the processor has AVX2, four swaps are made at once. Sorting,
/// compaction and expansion use the threads of the space. Rows whose width is a multiple of eight are
/// the quickest, since in plain memory they are sorted and compacted where they lie.
///
/// ```
/// # use oubliette_primitives::*;
/// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"c1x0a1b1"))?;
/// rows.sort_by_bytes(1)?;
/// let kept = rows.compact(|row| row[1].equals(b'1'))?;
/// rows.resize(kept.declassify("an example"))?;
/// assert_eq!(rows.to_buffer()?.declassify("an example"), b"a1b1c1");
/// # Ok::<(), Error>(())
/// ```
///
/// # Leakage
/// The width and the number of rows are public.
///
/// # Errors
/// Any operation passes on the errors of the memory. After one, the rows hold no known contents.
pub struct Rows<S: Space> {
    space: S,
    memory: S::Memory,
    width: usize,
    len: u64,
}

impl<S: Space> Rows<S> {
    /// `len` rows of zeros in scratch memory.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let mut rows = Rows::scratch(&Heap, 1, 2)?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"\0\0");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The arguments.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a width of zero, and [`Error::OutOfMemory`].
    pub fn scratch(space: &S, width: usize, len: u64) -> Result<Self> {
        let mut rows = Self::over(space, space.scratch(size(width, room(width, len))?)?, width)?;
        if rows.len > len {
            rows.resize(len)?;
        }
        Ok(rows)
    }

    /// `len` rows of zeros that last until they are [freed](Self::free).
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let rows = Rows::create(&Heap, 16, 100)?;
    /// rows.free()?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The arguments.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a width of zero, and [`Error::OutOfMemory`].
    pub fn create(space: &S, width: usize, len: u64) -> Result<Self> {
        Self::over(space, space.create(size(width, len)?, 0)?, width)
    }

    /// A copy in scratch memory of `bytes`.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// assert_eq!(Rows::copy_of(&Heap, 2, as_secret(b"aabb"))?.len(), 2);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The width and the length.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the bytes are whole rows.
    pub fn copy_of(space: &S, width: usize, bytes: &[Byte]) -> Result<Self> {
        let mut rows = Self::scratch(space, width, 0)?;
        rows.push(bytes)?;
        Ok(rows)
    }

    /// Views `memory` as rows of `width` bytes.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let rows = Rows::over(&Heap, Heap.scratch(12)?, 4)?;
    /// assert_eq!(rows.len(), 3);
    /// assert_eq!(rows.into_memory().len(), 12);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The width.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the memory holds whole rows.
    pub fn over(space: &S, memory: S::Memory, width: usize) -> Result<Self> {
        if width == 0 || !memory.len().is_multiple_of(width as u64) {
            return Err(Error::Invalid("the memory is not a whole number of rows"));
        }
        let len = memory.len() / width as u64;
        Ok(Self { space: space.clone(), memory, width, len })
    }

    /// Undoes [`over`](Self::over).
    ///
    /// # Leakage
    /// None.
    pub fn into_memory(self) -> S::Memory {
        self.memory
    }

    /// Gives what [`create`](Self::create) took back to the space.
    ///
    /// # Leakage
    /// That it was called.
    pub fn free(self) -> Result<()> {
        self.space.free(self.memory)
    }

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
    #[doc(hidden)]
    pub fn consume<R>(mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        let outcome = work(&mut self);
        self.free().and(outcome)
    }

    /// The name of rows made by [`create`](Self::create).
    ///
    /// # Leakage
    /// None.
    pub fn id(&self) -> MemoryId
    where
        S: Persistent,
    {
        self.space.id(&self.memory)
    }

    /// The space that holds the rows.
    ///
    /// # Leakage
    /// None.
    pub fn space(&self) -> &S {
        &self.space
    }

    /// The bytes in each row.
    ///
    /// # Leakage
    /// None.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    ///
    /// # Leakage
    /// None.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are no rows.
    ///
    /// # Leakage
    /// None.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Keeps the first `len` rows, or adds rows of zeros.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"aabb"))?;
    /// rows.resize(1)?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"aa");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The new length.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn resize(&mut self, len: u64) -> Result<()> {
        if len / 2 > self.len && room(self.width, len) > len {
            self.memory.resize(size(self.width, room(self.width, len))?)?;
        }
        self.memory.resize(size(self.width, len)?)?;
        self.len = len;
        Ok(())
    }

    /// Copies out whole rows, from row `first` on.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"aabb"))?;
    /// let mut row = Buffer::zeroed(2)?;
    /// rows.read(1, &mut row)?;
    /// assert_eq!(row.declassify("an example"), b"bb");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Which rows.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the buffer holds whole rows, and [`Error::OutOfRange`] if they
    /// pass the end.
    pub fn read(&mut self, first: u64, into: &mut [Byte]) -> Result<()> {
        self.count(into)?;
        self.memory.read(first.saturating_mul(self.width as u64), into)
    }

    /// As [`read`](Self::read), of `len` rows into a new buffer.
    #[doc(hidden)]
    pub fn fetch(&mut self, first: u64, len: usize) -> Result<Buffer> {
        self.memory.fetch(first.saturating_mul(self.width as u64), len.saturating_mul(self.width))
    }

    /// As [`Memory::contiguous`].
    #[doc(hidden)]
    pub fn contiguous(&mut self) -> Option<&mut [Byte]> {
        self.memory.contiguous()
    }

    /// A copy of all the rows in trusted memory, outside the budget.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"aabb"))?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"aabb");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Nothing more.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn to_buffer(&mut self) -> Result<Buffer> {
        let len = usize::try_from(self.memory.len()).map_err(|_| Error::OutOfMemory)?;
        let mut buffer = Buffer::zeroed(len)?;
        self.read(0, &mut buffer)?;
        Ok(buffer)
    }

    /// Overwrites whole rows, from row `first` on.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"aabb"))?;
    /// rows.write(1, as_secret(b"cc"))?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"aacc");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Which rows.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the buffer holds whole rows, and [`Error::OutOfRange`] if they
    /// pass the end.
    pub fn write(&mut self, first: u64, from: &[Byte]) -> Result<()> {
        self.count(from)?;
        self.memory.write(first.saturating_mul(self.width as u64), from)
    }

    /// Appends whole rows.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// let mut rows = Rows::copy_of(&Heap, 2, as_secret(b"aabb"))?;
    /// rows.push(as_secret(b"cc"))?;
    /// assert_eq!(rows.to_buffer()?.declassify("an example"), b"aabbcc");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// How many.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless the buffer holds whole rows, and [`Error::OutOfMemory`].
    pub fn push(&mut self, rows: &[Byte]) -> Result<()> {
        let first = self.len;
        self.resize(first + self.count(rows)?)?;
        self.write(first, rows)
    }

    fn count(&self, rows: &[Byte]) -> Result<u64> {
        if rows.len().is_multiple_of(self.width) {
            Ok((rows.len() / self.width) as u64)
        } else {
            Err(Error::Invalid("the buffer is not a whole number of rows"))
        }
    }
}

fn size(width: usize, len: u64) -> Result<u64> {
    if width == 0 {
        return Err(Error::Invalid("a row must hold at least one byte"));
    }
    len.checked_mul(width as u64).ok_or(Error::OutOfMemory)
}

/// How many rows to make room for, so that a sort in place can round up `len` without a copy.
fn room(width: usize, len: u64) -> u64 {
    let is_worth_it = Tile::fits_in_place(width) && len >= sort::MANY;
    len.checked_next_multiple_of(8).filter(|_| is_worth_it).unwrap_or(len)
}
