//! The untrusted storage under a store. Internal: no stability is promised.
//!
//! A [`Device`] is a growable array of bytes that takes reads and writes in batches. It sees only
//! ciphertext, and nothing that it returns is believed.
//!
//! # Leakage
//! A device is the host: it learns every call and all its arguments.

#[cfg(any(unix, windows))]
mod file;
mod memory;
mod shared;
mod traced;
#[cfg(any(unix, windows))]
mod write_back;

pub mod remote;
pub mod simulation;

use std::ops::Range;

#[cfg(any(unix, windows))]
pub use file::{FileDevice, read_at, write_at};
pub use memory::MemoryDevice;
pub use shared::Shared;
pub use traced::{Operation, Traced};

/// The result of an operation on a device.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation on a device failed.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Someone else has the device open.
    #[error("the store is in use by another process")]
    InUse,
    /// There is no room for a write. Part of it may have been made.
    #[error("the disk is full")]
    Full,
    /// A read passed the end of the device.
    #[error("a read passed the end of the store")]
    PastEnd,
    /// The storage has lost or changed something that it was given.
    #[error("{0}")]
    Damaged(String),
    /// Anything else.
    #[error(transparent)]
    Io(std::io::Error),
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        use std::io::ErrorKind::{FileTooLarge, QuotaExceeded, StorageFull};
        match error.kind() {
            StorageFull | QuotaExceeded | FileTooLarge => Self::Full,
            _ => Self::Io(error),
        }
    }
}

/// A growable array of bytes.
///
/// Reads see all earlier writes. A power cut may lose, tear or reorder whatever was done since the
/// last [`sync`](Self::sync), but harms no 4 KiB sector that was left alone.
pub trait Device: Send {
    /// Fills each buffer from its offset, or gives [`Error::PastEnd`].
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> Result<()>;

    /// Writes each buffer at its offset, in order. The device grows as needed, and gaps are zero.
    fn write(&mut self, batch: &[(u64, &[u8])]) -> Result<()>;

    /// Says that the next write to each of these bytes, before any sync, need not outlast the process.
    fn expect_scratch(&mut self, _ranges: &[Range<u64>]) -> Result<()> {
        Ok(())
    }

    /// Forgets local copies, so that what is read next comes from where it is kept.
    fn drop_cache(&mut self) -> Result<()> {
        Ok(())
    }

    /// Makes all earlier writes and truncations survive a power cut.
    fn sync(&mut self) -> Result<()>;

    /// The number of bytes.
    fn size(&mut self) -> Result<u64>;

    /// Cuts the device to `size` bytes, or extends it with zeros.
    fn truncate(&mut self, size: u64) -> Result<()>;
}

impl<D: Device + ?Sized> Device for Box<D> {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> Result<()> {
        (**self).read(batch)
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> Result<()> {
        (**self).write(batch)
    }

    fn expect_scratch(&mut self, ranges: &[Range<u64>]) -> Result<()> {
        (**self).expect_scratch(ranges)
    }

    fn drop_cache(&mut self) -> Result<()> {
        (**self).drop_cache()
    }

    fn sync(&mut self) -> Result<()> {
        (**self).sync()
    }

    fn size(&mut self) -> Result<u64> {
        (**self).size()
    }

    fn truncate(&mut self, size: u64) -> Result<()> {
        (**self).truncate(size)
    }
}
