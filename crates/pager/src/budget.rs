use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use oubliette_primitives::{Error, Result};

/// A budget that suits most machines. Memory is taken only as it is used.
pub const DEFAULT_BUDGET: usize = 1 << 30;
/// The least budget that a pager accepts.
pub const MIN_BUDGET: usize = 256 << 10;

/// How many algorithms may hold their working bytes at once.
pub const ALGORITHMS: usize = 3;
/// The read buffer, the write buffer and the spare pages each hold a batch.
const BATCHES: usize = 3;

/// Divides trusted memory. The cache has whatever nothing else needs.
pub struct Budget {
    total: usize,
    scratch: AtomicUsize,
}

impl Budget {
    pub fn new(total: usize) -> Result<Self> {
        if total < MIN_BUDGET {
            return Err(Error::Invalid("the memory budget must be at least 256 KiB"));
        }
        Ok(Self { total, scratch: AtomicUsize::new(0) })
    }

    pub fn working(&self) -> usize {
        (self.total / 16).min(64 << 20)
    }

    /// The most bytes in one call on the device, unless a single page is larger.
    pub fn batch(&self) -> usize {
        (self.total / 32).min(1 << 20)
    }

    /// Small, since a scan reads ahead in each of its columns.
    pub fn read_ahead(&self) -> usize {
        (self.total / 1024).min(128 << 10)
    }

    pub fn cache(&self) -> usize {
        let reserved = ALGORITHMS * self.working() + BATCHES * self.batch();
        self.total - reserved - self.scratch.load(Relaxed)
    }

    /// Takes `bytes` for plain scratch memory if they fit its share, and gives the total before.
    pub fn charge(&self, bytes: usize) -> Option<usize> {
        let add = |held: usize| held.checked_add(bytes).filter(|sum| *sum <= self.total / 2);
        self.scratch.fetch_update(Relaxed, Relaxed, add).ok()
    }

    pub fn refund(&self, bytes: usize) {
        self.scratch.fetch_sub(bytes, Relaxed);
    }
}
