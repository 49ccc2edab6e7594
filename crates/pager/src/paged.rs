//! A handle to a memory that lives in pages.

use std::sync::atomic::Ordering::Relaxed;

use arrayvec::ArrayVec;
use oubliette_primitives::{Buffer, Byte, Error, MAX_WINDOWS, MemoryId, Result};

use crate::Pager;
use crate::store::{Handle, Loan, Store, TreeId};

pub struct Paged {
    pager: Pager,
    handle: Handle,
    /// Scratch has no name.
    name: Option<MemoryId>,
}

impl Paged {
    pub fn new(pager: Pager, handle: Handle, name: Option<MemoryId>) -> Self {
        Self { pager, handle, name }
    }

    pub fn scratch(pager: &Pager, len: u64) -> Result<Self> {
        let scratch = Self::new(pager.clone(), pager.with(|store| store.create_scratch(0))?, None);
        scratch.resize(len).map(|()| scratch)
    }

    #[inline]
    pub fn pager(&self) -> &Pager {
        &self.pager
    }

    pub fn name(&self) -> Option<MemoryId> {
        self.name
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.handle.len.load(Relaxed)
    }

    pub fn resize(&self, len: u64) -> Result<()> {
        let (watch, before) = (self.pager.supervision(), self.len());
        if self.name.is_none() {
            watch.respill(before, len)?;
            let resized = self.with(|store, tree| store.resize(tree, len));
            return resized.and(watch.respill(len, self.len()));
        }
        self.with(|store, tree| {
            if let Some(name) = self.name.filter(|_| len != before && !self.pager.is_derived()) {
                store.preserve(name, len.min(before)..before)?;
                store.written.note(name, len.min(before), 0..0);
            }
            store.resize(tree, len)
        })
    }

    pub fn read(&self, start: u64, into: &mut [Byte]) -> Result<()> {
        self.with(|store, tree| store.read(tree, start, into))
    }

    pub fn fetch(&self, start: u64, len: usize) -> Result<Buffer> {
        let mut bytes = Buffer::with_room(len)?;
        self.with(|store, tree| store.read_pieces(tree, start, len, |piece| bytes.append(piece)))?;
        Ok(bytes)
    }

    pub fn write(&self, start: u64, from: &[Byte]) -> Result<()> {
        self.with(|store, tree| {
            self.announce(store, &[start], from.len())?;
            store.write(tree, start, from)
        })
    }

    /// Tells the views and the next small commit of windows that are about to be written.
    #[inline]
    fn announce(&self, store: &mut Store, starts: &[u64], len: usize) -> Result<()> {
        let Some(name) = self.name.filter(|_| !self.pager.is_derived()) else { return Ok(()) };
        starts.iter().try_for_each(|&start| {
            let range = start..start.saturating_add(len as u64);
            store.written.note(name, self.len(), range.clone());
            store.preserve(name, range)
        })
    }

    pub fn prefetch(&self, starts: &[u64], len: usize) -> Result<()> {
        self.with(|store, tree| store.prefetch(tree, starts, len))
    }

    /// Calls `work` exactly once, unless it fails before.
    pub fn lend(
        &self,
        starts: &[u64],
        len: usize,
        work: &mut dyn FnMut(&mut [&mut [Byte]]),
    ) -> Result<()> {
        let mut lent = Lent { owner: self, loan: Loan::default() };
        self.with(|store, tree| {
            self.announce(store, starts, len)?;
            store.lend(tree, starts, len, &mut lent.loan)
        })?;
        if lent.loan.is_empty() {
            if starts.len() > 1 {
                self.prefetch(starts, len)?;
            }
            let read = |start, into: &mut [Byte]| self.read(start, into);
            return lend_copies(starts, len, read, work, |start, from| self.write(start, from));
        }
        lent.loan.show(len, work);
        Ok(())
    }

    /// Frees a lasting memory. Scratch is freed when it is dropped.
    pub fn free(&self, pager: &Pager) -> Result<()> {
        if !self.pager.is(pager) {
            return Err(Error::Invalid("that memory belongs to another store"));
        }
        let Some(name) = self.name else { return Ok(()) };
        self.with(|store, tree| {
            store.preserve(name, 0..u64::MAX)?;
            store.free_memory(name, tree)
        })
    }

    #[inline]
    fn with(&self, operation: impl FnOnce(&mut Store, TreeId) -> Result<()>) -> Result<()> {
        self.pager.with(|store| {
            let tree = store.resolve(&self.handle)?;
            operation(store, tree)
        })
    }
}

/// Lends copies of windows that do not lie in pages of their own.
pub fn lend_copies(
    starts: &[u64],
    len: usize,
    read: impl Fn(u64, &mut [Byte]) -> Result<()>,
    work: &mut dyn FnMut(&mut [&mut [Byte]]),
    write: impl Fn(u64, &[Byte]) -> Result<()>,
) -> Result<()> {
    let mut copies = ArrayVec::<Buffer, MAX_WINDOWS>::new();
    for &start in starts {
        let mut copy = Buffer::zeroed(len)?;
        read(start, &mut copy)?;
        copies.push(copy);
    }
    work(&mut copies.iter_mut().map(|copy| &mut **copy).collect::<ArrayVec<_, MAX_WINDOWS>>());
    starts.iter().zip(&copies).try_for_each(|(start, copy)| write(*start, copy))
}

impl Drop for Paged {
    fn drop(&mut self) {
        if self.name.is_none() {
            let _ = self.pager.supervision().respill(self.len(), 0);
            // The store remembers a failure, and reports it at the next call.
            let _ = self.with(Store::destroy);
        }
    }
}

/// Returns a loan when dropped, so that a panic in the borrower loses no page.
struct Lent<'a> {
    owner: &'a Paged,
    loan: Loan,
}

impl Drop for Lent<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.loan.is_empty() {
            self.owner.pager.lock().take_back(&self.owner.handle, &mut self.loan);
        }
    }
}
