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
        Ok(Self::new(pager.clone(), pager.with(|store| store.create_scratch(len))?, None))
    }

    pub fn name(&self) -> Option<MemoryId> {
        self.name
    }

    #[inline]
    pub fn len(&self) -> u64 {
        self.handle.len.load(Relaxed)
    }

    pub fn resize(&self, len: u64) -> Result<()> {
        self.with(|store, tree| store.resize(tree, len))
    }

    pub fn read(&self, start: u64, into: &mut [Byte]) -> Result<()> {
        self.with(|store, tree| store.read(tree, start, into))
    }

    pub fn write(&self, start: u64, from: &[Byte]) -> Result<()> {
        self.with(|store, tree| store.write(tree, start, from))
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
        self.with(|store, tree| store.lend(tree, starts, len, &mut lent.loan))?;
        if lent.loan.is_empty() {
            return self.lend_copies(starts, len, work);
        }
        lent.loan.show(len, work);
        Ok(())
    }

    fn lend_copies(
        &self,
        starts: &[u64],
        len: usize,
        work: &mut dyn FnMut(&mut [&mut [Byte]]),
    ) -> Result<()> {
        let mut copies = ArrayVec::<Buffer, MAX_WINDOWS>::new();
        if starts.len() > 1 {
            self.prefetch(starts, len)?;
        }
        for &start in starts {
            let mut copy = Buffer::zeroed(len)?;
            self.read(start, &mut copy)?;
            copies.push(copy);
        }
        work(&mut copies.iter_mut().map(|copy| &mut **copy).collect::<ArrayVec<_, MAX_WINDOWS>>());
        starts.iter().zip(&copies).try_for_each(|(start, copy)| self.write(*start, copy))
    }

    /// Frees a lasting memory. Scratch is freed when it is dropped.
    pub fn free(&self, pager: &Pager) -> Result<()> {
        if !self.pager.is(pager) {
            return Err(Error::Invalid("that memory belongs to another store"));
        }
        self.name.map_or(Ok(()), |name| self.with(|store, tree| store.free_memory(name, tree)))
    }

    #[inline]
    fn with(&self, operation: impl FnOnce(&mut Store, TreeId) -> Result<()>) -> Result<()> {
        self.pager.with(|store| {
            let tree = store.resolve(&self.handle)?;
            operation(store, tree)
        })
    }
}

impl Drop for Paged {
    fn drop(&mut self) {
        if self.name.is_none() {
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
