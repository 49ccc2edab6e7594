use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::{Device, Error, Result};

/// A device in plain memory. A clone is another handle to the same bytes.
#[derive(Clone, Default)]
pub struct MemoryDevice(Arc<Mutex<Image>>);

impl MemoryDevice {
    /// An empty device.
    pub fn new() -> Self {
        Self::default()
    }

    /// A copy of all the bytes.
    pub fn to_vec(&self) -> Vec<u8> {
        self.image().0.clone()
    }

    fn image(&self) -> MutexGuard<'_, Image> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl From<Vec<u8>> for MemoryDevice {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Arc::new(Mutex::new(Image(bytes))))
    }
}

impl Device for MemoryDevice {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> Result<()> {
        self.image().read(batch)
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> Result<()> {
        let mut image = self.image();
        batch.iter().try_for_each(|(offset, from)| image.write(*offset, from))
    }

    fn sync(&mut self) -> Result<()> {
        Ok(())
    }

    fn size(&mut self) -> Result<u64> {
        Ok(self.image().size())
    }

    fn truncate(&mut self, size: u64) -> Result<()> {
        self.image().truncate(size)
    }
}

/// Bytes that behave as a file's do.
#[derive(Clone, Default)]
pub(crate) struct Image(pub Vec<u8>);

impl Image {
    pub fn size(&self) -> u64 {
        self.0.len() as u64
    }

    pub fn read(&self, batch: &mut [(u64, &mut [u8])]) -> Result<()> {
        for (offset, into) in batch {
            let offset = usize::try_from(*offset).ok();
            let from = offset.and_then(|offset| self.0.get(offset..)?.get(..into.len()));
            into.copy_from_slice(from.ok_or(Error::PastEnd)?);
        }
        Ok(())
    }

    pub fn write(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        let end = offset.checked_add(from.len() as u64).ok_or(Error::Full)?;
        if end > self.size() {
            self.truncate(end)?;
        }
        self.0[offset as usize..end as usize].copy_from_slice(from);
        Ok(())
    }

    pub fn truncate(&mut self, size: u64) -> Result<()> {
        let size = usize::try_from(size).map_err(|_| Error::Full)?;
        self.0.try_reserve(size.saturating_sub(self.0.len())).map_err(|_| Error::Full)?;
        self.0.resize(size, 0);
        Ok(())
    }
}
