//! A handle through which some lasting memories stay as they were, while the store goes on.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use oubliette_primitives::{Byte, MemoryId, Result};

use crate::Pager;
use crate::budget::ALGORITHMS;
use crate::memory::Charge;
use crate::pager::Role;

/// A view beside others has this part of the usual working bytes, and any view at least the next.
const SHARE: usize = 4;
const LEAST_SHARE: usize = 32;

/// Keeps the memories frozen, and the working bytes set aside, until it is dropped.
pub struct View {
    pager: Pager,
    number: u64,
    _working: Option<Charge>,
}

impl Pager {
    /// A view of the `memories` as they are now. It may be used on another thread, and takes its
    /// working bytes from the budget: fewer, unless it is `alone`.
    pub fn freeze(&self, memories: &[MemoryId], alone: bool) -> Result<View> {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        let usual = self.budget().working();
        let mut working = if alone { usual } else { usual / SHARE };
        let charge = loop {
            let charge = Charge::take(self, (ALGORITHMS * working) as u64)?;
            if charge.is_some() || working <= usual / LEAST_SHARE {
                break charge;
            }
            working /= 2;
        };
        let number = NEXT.fetch_add(1, Relaxed);
        let view =
            View { pager: self.as_role(Role::View { number, working }), number, _working: charge };
        memories.iter().try_for_each(|name| self.with(|store| store.freeze(*name, number)))?;
        Ok(view)
    }
}

impl View {
    /// The space in which those memories open, and no others. What it writes to them is its own.
    pub fn pager(&self) -> &Pager {
        &self.pager
    }

    /// Whether the store has since changed any of these memories.
    pub fn is_outdated(&self, memories: &[MemoryId]) -> bool {
        let store = self.pager.lock();
        memories.iter().any(|name| store.is_outdated((*name, self.number)))
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // The store remembers a failure, and reports it at the next call.
        let _ = self.pager.with(|store| store.thaw(self.number));
    }
}

/// One memory of a view.
pub struct Viewed {
    pub pager: Pager,
    pub key: (MemoryId, u64),
    pub len: u64,
}

impl Viewed {
    pub fn open(pager: &Pager, key: (MemoryId, u64)) -> Result<Self> {
        Ok(Self { pager: pager.clone(), key, len: pager.with(|store| store.frozen_len(key))? })
    }

    pub fn resize(&mut self, len: u64) -> Result<()> {
        self.pager.with(|store| store.cut_frozen(self.key, len)).map(|()| self.len = len)
    }

    pub fn read(&self, start: u64, into: &mut [Byte]) -> Result<()> {
        self.pager.with(|store| store.read_frozen(self.key, start, into))
    }

    pub fn write(&self, start: u64, from: &[Byte]) -> Result<()> {
        self.pager.with(|store| store.write_frozen(self.key, start, from))
    }
}
