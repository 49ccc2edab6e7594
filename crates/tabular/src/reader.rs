//! A file or a spooled stream, for readers that seek.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};

use oubliette_import::{BLOCK, Source};
use oubliette_protocol::message::Cells;

/// A place in a file. Its clones share the last block that was read.
#[derive(Clone)]
pub(crate) struct Reader {
    pub(crate) source: Arc<Source>,
    pub(crate) at: u64,
    last: Arc<Mutex<Option<(u64, Cells)>>>,
}

impl Reader {
    pub(crate) fn new(source: Arc<Source>) -> Self {
        Self { source, at: 0, last: Arc::default() }
    }
}

impl Read for Reader {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        let (number, offset) = (self.at / BLOCK as u64, (self.at % BLOCK as u64) as usize);
        let read = match &mut *self.last.lock().unwrap_or_else(PoisonError::into_inner) {
            _ if self.at >= self.source.size() => return Ok(0),
            Some((held, block)) if *held == number => block.get(offset..).unwrap_or(&[]).read(into),
            other => {
                let block = self.source.block(number).map_err(io::Error::other)?;
                other.insert((number, block)).1.get(offset..).unwrap_or(&[]).read(into)
            }
        };
        read.inspect(|read| self.at += *read as u64)
    }
}

impl Seek for Reader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(by) => self.source.size().checked_add_signed(by),
            SeekFrom::Current(by) => self.at.checked_add_signed(by),
        };
        self.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.at)
    }
}
