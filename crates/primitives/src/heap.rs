use arrayvec::ArrayVec;

use crate::bytes::raw;
use crate::{Buffer, Byte, Error, MAX_WINDOWS, Memory, Result, Space, arch, check_windows};

/// Plain memory, as a [`Space`]: nothing is encrypted, checked or kept, and what is freed is wiped.
///
/// # Leakage
/// The length of each memory, and every address that is used in it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Heap;

/// A [`Memory`] on the [`Heap`].
///
/// # Leakage
/// The length of each memory, and every address that is used in it.
#[derive(Default)]
pub struct HeapMemory(Buffer);

impl Space for Heap {
    type Memory = HeapMemory;

    fn create(&self, len: u64, _unit: usize) -> Result<HeapMemory> {
        self.scratch(len)
    }

    fn scratch(&self, len: u64) -> Result<HeapMemory> {
        Buffer::zeroed(addressable(len)?).map(HeapMemory)
    }

    fn free(&self, _memory: HeapMemory) -> Result<()> {
        Ok(())
    }

    fn working_bytes(&self) -> usize {
        64 << 20
    }
}

fn addressable(len: u64) -> Result<usize> {
    usize::try_from(len).map_err(|_| Error::OutOfMemory)
}

impl HeapMemory {
    #[inline]
    fn window(&mut self, start: u64, len: usize) -> Result<&mut [Byte]> {
        let start = usize::try_from(start).ok();
        let window = start.and_then(|start| self.0.get_mut(start..)?.get_mut(..len));
        window.ok_or(Error::OutOfRange)
    }
}

impl Memory for HeapMemory {
    #[inline]
    fn len(&self) -> u64 {
        self.0.len() as u64
    }

    fn resize(&mut self, len: u64) -> Result<()> {
        self.0.resize(addressable(len)?)
    }

    #[inline]
    fn read(&mut self, start: u64, into: &mut [Byte]) -> Result<()> {
        into.copy_from_slice(self.window(start, into.len())?);
        Ok(())
    }

    fn fetch(&mut self, start: u64, len: usize) -> Result<Buffer> {
        Buffer::copy_of(self.window(start, len)?)
    }

    #[inline]
    fn write(&mut self, start: u64, from: &[Byte]) -> Result<()> {
        self.window(start, from.len())?.copy_from_slice(from);
        Ok(())
    }

    #[inline]
    fn lend<R>(
        &mut self,
        starts: &[u64],
        len: usize,
        work: impl FnOnce(&mut [&mut [Byte]]) -> R,
    ) -> Result<R> {
        check_windows(self.len(), starts, len)?;
        let mut windows = ArrayVec::<&mut [Byte], MAX_WINDOWS>::new();
        let (mut rest, mut passed) = (&mut *self.0, 0);
        for &start in starts {
            let (window, after) = rest[start as usize - passed..].split_at_mut(len);
            windows.push(window);
            (rest, passed) = (after, start as usize + len);
        }
        Ok(work(&mut windows))
    }

    #[inline]
    fn prefetch(&mut self, starts: &[u64], len: usize) -> Result<()> {
        for &start in starts {
            // The processor follows a longer run by itself.
            arch::prefetch(&raw(self.window(start, len)?)[..len.min(256)]);
        }
        Ok(())
    }

    #[inline]
    fn contiguous(&mut self) -> Option<&mut [Byte]> {
        Some(&mut self.0)
    }
}
