//! A small disk in memory, so that no input can ask for much.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use oubliette_device::{Device, Error, MemoryDevice, Result};

const CAPACITY: u64 = 16 << 20;

/// A clone is another handle to the same bytes.
#[derive(Clone, Default)]
pub struct Disk {
    bytes: MemoryDevice,
    was_full: Arc<AtomicBool>,
}

impl Disk {
    pub fn holding(image: &[u8]) -> Self {
        Self { bytes: image.to_vec().into(), was_full: Arc::default() }
    }

    pub fn image(&self) -> Vec<u8> {
        self.bytes.to_vec()
    }

    pub fn replace(&mut self, image: &[u8]) {
        self.bytes.truncate(0).and_then(|()| self.bytes.write(&[(0, image)])).unwrap();
    }

    pub fn was_full(&self) -> bool {
        self.was_full.load(Relaxed)
    }

    fn reach(&self, end: u64) -> Result<()> {
        if end > CAPACITY {
            self.was_full.store(true, Relaxed);
            return Err(Error::Full);
        }
        Ok(())
    }
}

impl Device for Disk {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> Result<()> {
        self.bytes.read(batch)
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> Result<()> {
        batch.iter().try_for_each(|(at, part)| self.reach(at.saturating_add(part.len() as u64)))?;
        self.bytes.write(batch)
    }

    fn sync(&mut self) -> Result<()> {
        self.bytes.sync()
    }

    fn size(&mut self) -> Result<u64> {
        self.bytes.size()
    }

    fn truncate(&mut self, size: u64) -> Result<()> {
        self.reach(size).and_then(|()| self.bytes.truncate(size))
    }
}
