//! Arrays of equal rows, and the oblivious algorithms that rearrange them.

#[cfg(target_arch = "x86_64")]
mod avx2;
mod circuit;
mod lanes;
mod network;
mod pass;
mod route;
mod shuffle;
mod sort;
mod tile;

use crate::{Buffer, Byte, Error, Memory, Result, Space};

/// How many bytes a sweep handles at a time.
const SWEEP_BYTES: usize = 64 << 10;

/// Rows of one public width, back to back in a [`Memory`] of the space `S`.
pub struct Rows<S: Space> {
    space: S,
    memory: S::Memory,
    width: usize,
    len: u64,
}

impl<S: Space> Rows<S> {
    /// `len` rows of zeros in scratch memory.
    pub fn scratch(space: &S, width: usize, len: u64) -> Result<Self> {
        Self::over(space, space.scratch(size(width, len)?)?, width)
    }

    /// A copy in scratch memory of `bytes`, which hold whole rows.
    pub fn copy_of(space: &S, width: usize, bytes: &[Byte]) -> Result<Self> {
        let mut rows = Self::scratch(space, width, 0)?;
        rows.push(bytes)?;
        Ok(rows)
    }

    /// A copy of all the rows in trusted memory.
    pub fn to_buffer(&mut self) -> Result<Buffer> {
        let len = usize::try_from(self.memory.len()).map_err(|_| Error::OutOfMemory)?;
        let mut buffer = Buffer::zeroed(len)?;
        self.read(0, &mut buffer)?;
        Ok(buffer)
    }

    /// Views `memory` as rows of `width` bytes.
    pub fn over(space: &S, memory: S::Memory, width: usize) -> Result<Self> {
        if width == 0 || !memory.len().is_multiple_of(width as u64) {
            return Err(Error::Invalid("the memory is not a whole number of rows"));
        }
        let len = memory.len() / width as u64;
        Ok(Self { space: space.clone(), memory, width, len })
    }

    /// Gives the memory back.
    pub fn into_memory(self) -> S::Memory {
        self.memory
    }

    /// The space that holds the rows.
    pub fn space(&self) -> &S {
        &self.space
    }

    /// The bytes in each row.
    pub fn width(&self) -> usize {
        self.width
    }

    /// The number of rows.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Keeps the first `len` rows, or adds rows of zeros.
    pub fn resize(&mut self, len: u64) -> Result<()> {
        self.memory.resize(size(self.width, len)?)?;
        self.len = len;
        Ok(())
    }

    /// Copies out whole rows, from row `first` on.
    pub fn read(&mut self, first: u64, into: &mut [Byte]) -> Result<()> {
        self.count(into)?;
        self.memory.read(first.saturating_mul(self.width as u64), into)
    }

    /// Overwrites whole rows, from row `first` on.
    pub fn write(&mut self, first: u64, from: &[Byte]) -> Result<()> {
        self.count(from)?;
        self.memory.write(first.saturating_mul(self.width as u64), from)
    }

    /// Appends whole rows.
    pub fn push(&mut self, rows: &[Byte]) -> Result<()> {
        let first = self.len;
        self.resize(first + self.count(rows)?)?;
        self.write(first, rows)
    }

    /// Shows `visit` each row in turn, with its number.
    pub fn scan(&mut self, mut visit: impl FnMut(u64, &[Byte]) -> Result<()>) -> Result<()> {
        self.sweep(false, |number, row| visit(number, row))
    }

    /// Lets `visit` change each row in turn.
    pub fn update(&mut self, visit: impl FnMut(u64, &mut [Byte]) -> Result<()>) -> Result<()> {
        self.sweep(true, visit)
    }

    fn sweep(
        &mut self,
        write: bool,
        mut visit: impl FnMut(u64, &mut [Byte]) -> Result<()>,
    ) -> Result<()> {
        let width = self.width;
        let mut each = |first: u64, rows: &mut [Byte]| {
            (first..).zip(rows.chunks_exact_mut(width)).try_for_each(|(i, row)| visit(i, row))
        };
        if let Some(all) = self.memory.contiguous() {
            return each(0, all);
        }
        let step = (SWEEP_BYTES.min(self.space.working_bytes() / 4) / width).max(1);
        let mut buffer = Buffer::zeroed(self.len.min(step as u64) as usize * width)?;
        for first in (0..self.len).step_by(step) {
            let rows = &mut buffer[..(self.len - first).min(step as u64) as usize * width];
            self.read(first, rows)?;
            each(first, rows)?;
            if write {
                self.write(first, rows)?;
            }
        }
        Ok(())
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
    len.checked_mul(width as u64).ok_or(Error::OutOfMemory)
}
