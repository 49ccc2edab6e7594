use std::fmt;
use std::ops::Range;

use crate::{Device, Result};

/// One thing that the host was asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(missing_docs)]
pub enum Operation {
    Read { offset: u64, len: u64 },
    Write { offset: u64, len: u64 },
    Sync,
    Truncate { size: u64 },
}

impl fmt::Display for Operation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Read { offset, len } => write!(out, "read {offset} {len}"),
            Self::Write { offset, len } => write!(out, "write {offset} {len}"),
            Self::Sync => write!(out, "sync"),
            Self::Truncate { size } => write!(out, "truncate {size}"),
        }
    }
}

/// A device that reports each [`Operation`] before it passes it on.
pub struct Traced<D, F> {
    device: D,
    report: F,
}

impl<D: Device, F: FnMut(Operation) + Send> Traced<D, F> {
    /// Wraps `device`.
    pub fn new(device: D, report: F) -> Self {
        Self { device, report }
    }
}

impl<D: Device, F: FnMut(Operation) + Send> Device for Traced<D, F> {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> Result<()> {
        for (offset, into) in &*batch {
            (self.report)(Operation::Read { offset: *offset, len: into.len() as u64 });
        }
        self.device.read(batch)
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> Result<()> {
        for (offset, from) in batch {
            (self.report)(Operation::Write { offset: *offset, len: from.len() as u64 });
        }
        self.device.write(batch)
    }

    fn expect_scratch(&mut self, ranges: &[Range<u64>]) -> Result<()> {
        self.device.expect_scratch(ranges)
    }

    fn drop_cache(&mut self) -> Result<()> {
        self.device.drop_cache()
    }

    fn sync(&mut self) -> Result<()> {
        (self.report)(Operation::Sync);
        self.device.sync()
    }

    fn size(&mut self) -> Result<u64> {
        self.device.size()
    }

    fn truncate(&mut self, size: u64) -> Result<()> {
        (self.report)(Operation::Truncate { size });
        self.device.truncate(size)
    }
}
