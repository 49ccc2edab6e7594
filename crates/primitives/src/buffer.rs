#![allow(unsafe_code)]

use alloc::alloc::{Layout, alloc_zeroed};
use alloc::vec::Vec;
use core::ops::{Deref, DerefMut};

use crate::bytes::raw_mut;
use crate::{Byte, Error, Result, as_secret, memcheck};

const CACHE_LINE: usize = 64;

/// Owned secret bytes, which are wiped when it is dropped, shrinks or moves to grow.
///
/// ```
/// # use oubliette_primitives::{Buffer, Secret, SecretBytes};
/// let mut buffer = Buffer::zeroed(8)?;
/// buffer.store(4, Secret::new(7_u32));
/// assert_eq!(buffer.declassify("an example"), [0, 0, 0, 0, 7, 0, 0, 0]);
/// # Ok::<(), oubliette_primitives::Error>(())
/// ```
///
/// # Leakage
/// The length.
#[derive(Default)]
pub struct Buffer {
    bytes: Vec<Byte>,
    start: usize,
}

impl Buffer {
    /// `len` zero bytes, or [`Error::OutOfMemory`].
    ///
    /// # Leakage
    /// The length.
    pub fn zeroed(len: usize) -> Result<Self> {
        // Aligned by hand: asked for a large alignment, allocators write the zeros eagerly.
        let size = len.checked_add(CACHE_LINE).ok_or(Error::OutOfMemory)?;
        let layout = Layout::array::<Byte>(size).map_err(|_| Error::OutOfMemory)?;
        // SAFETY: the layout is not empty.
        let pointer = unsafe { alloc_zeroed(layout) };
        if pointer.is_null() {
            return Err(Error::OutOfMemory);
        }
        #[cfg(target_os = "linux")]
        prefer_huge_pages(pointer, size);
        let start = pointer.addr().wrapping_neg() % CACHE_LINE;
        // SAFETY: the global allocator has just given `size` zeroed bytes with the layout of a
        // `Vec<Byte>`, and `start + len` is less than `size`.
        let bytes = unsafe { Vec::from_raw_parts(pointer.cast(), start + len, size) };
        Ok(Self { bytes, start })
    }

    /// A copy of `bytes`, or [`Error::OutOfMemory`].
    ///
    /// # Leakage
    /// The length.
    pub fn copy_of(bytes: &[Byte]) -> Result<Self> {
        let mut buffer = Self::with_room(bytes.len())?;
        buffer.append(bytes)?;
        Ok(buffer)
    }

    /// No bytes, and room to [`append`](Self::append) `len` of them. That spares writing zeros first.
    #[doc(hidden)]
    pub fn with_room(len: usize) -> Result<Self> {
        let mut bytes = Vec::<Byte>::new();
        bytes.try_reserve_exact(len.saturating_add(CACHE_LINE)).map_err(|_| Error::OutOfMemory)?;
        let start = bytes.as_ptr().addr().wrapping_neg() % CACHE_LINE;
        // Not just `start` bytes, or where the heap had room would show in a trace.
        bytes.resize(CACHE_LINE, Byte::new(0));
        bytes.truncate(start);
        Ok(Self { bytes, start })
    }

    /// Adds `bytes` at the end, or gives [`Error::OutOfRange`] if it has no room for them.
    #[doc(hidden)]
    pub fn append(&mut self, bytes: &[Byte]) -> Result<()> {
        if self.len() + bytes.len() > self.bytes.capacity().saturating_sub(CACHE_LINE) {
            return Err(Error::OutOfRange);
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    /// A copy of bytes that the host must not learn, marked so for Valgrind's memcheck.
    ///
    /// # Leakage
    /// The length.
    pub fn classify(bytes: &[u8]) -> Result<Self> {
        let mut buffer = Self::copy_of(as_secret(bytes))?;
        memcheck::classify(&mut *buffer);
        Ok(buffer)
    }

    /// Cuts the buffer to `len` bytes or extends it with zeros, or gives [`Error::OutOfMemory`].
    ///
    /// # Leakage
    /// The old length and the new.
    pub fn resize(&mut self, len: usize) -> Result<()> {
        if len < self.len() {
            wipe(&mut self[len..]);
        } else if len > self.bytes.capacity().saturating_sub(CACHE_LINE) {
            // Not what the alignment has left over, or where the heap had room would decide this.
            let mut larger = Self::zeroed(len.max(self.len() + self.len() / 2))?;
            larger[..self.len()].copy_from_slice(self);
            larger.bytes.truncate(larger.start + len);
            *self = larger;
        }
        self.bytes.resize(self.start + len, Byte::new(0));
        Ok(())
    }
}

/// Faulting a large buffer in by small pages takes as long as sorting a good part of it.
#[cfg(target_os = "linux")]
fn prefer_huge_pages(start: *mut u8, len: usize) {
    const HUGE_PAGE: usize = 2 << 20;
    let skipped = start.addr().wrapping_neg() % HUGE_PAGE;
    let covered = len.saturating_sub(skipped) / HUGE_PAGE * HUGE_PAGE;
    if covered > 0 {
        // SAFETY: the range lies within the allocation, and the advice changes no byte. If it is
        // refused, the pages stay small.
        unsafe { libc::madvise(start.add(skipped).cast(), covered, libc::MADV_HUGEPAGE) };
    }
}

pub(crate) fn wipe(bytes: &mut [Byte]) {
    raw_mut(bytes).fill(0);
    zeroize::optimization_barrier(bytes);
}

impl Drop for Buffer {
    fn drop(&mut self) {
        wipe(self);
    }
}

impl Deref for Buffer {
    type Target = [Byte];
    #[inline(always)]
    fn deref(&self) -> &[Byte] {
        &self.bytes[self.start..]
    }
}

impl DerefMut for Buffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Byte] {
        &mut self.bytes[self.start..]
    }
}
