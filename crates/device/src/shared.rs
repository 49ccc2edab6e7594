use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Device, Result};

/// A device that outlasts its user, so that a store can be opened again without giving up its lock.
pub struct Shared<D>(Arc<Mutex<D>>);

impl<D> Shared<D> {
    /// The first handle to `device`.
    pub fn new(device: D) -> Self {
        Self(Arc::new(Mutex::new(device)))
    }

    fn lock(&self) -> MutexGuard<'_, D> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<D> Clone for Shared<D> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<D: Device> Device for Shared<D> {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> Result<()> {
        self.lock().read(batch)
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> Result<()> {
        self.lock().write(batch)
    }

    fn expect_scratch(&mut self, ranges: &[Range<u64>]) -> Result<()> {
        self.lock().expect_scratch(ranges)
    }

    fn drop_cache(&mut self) -> Result<()> {
        self.lock().drop_cache()
    }

    fn sync(&mut self) -> Result<()> {
        self.lock().sync()
    }

    fn size(&mut self) -> Result<u64> {
        self.lock().size()
    }

    fn truncate(&mut self, size: u64) -> Result<()> {
        self.lock().truncate(size)
    }
}
