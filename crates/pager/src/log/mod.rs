//! Sealed records, appended to the free segments of a device.

mod outbox;
mod records;
mod redo;
mod upkeep;

use std::sync::Arc;

use oubliette_device::{Device, MemoryDevice};
use oubliette_primitives::Result;

pub use records::Change;

use crate::cipher::{Cipher, Subkeys};
use crate::crew::Crew;
use crate::failure::from_device;
use crate::header::{Extent, Header, LOG_START};
use crate::link::{Fields, Link};
use crate::segments::{SEGMENT, Segments};
use outbox::Outbox;

const COUNTS_PER_RECORD: usize = 16 << 10;

pub struct Log {
    device: Box<dyn Device>,
    cipher: Cipher,
    /// While the key is being changed, what opens the records.
    former: Option<Subkeys>,
    batch: usize,
    pub crew: Arc<Crew>,
    /// Read when first needed, which a reader never does.
    segments: Option<Segments>,
    table: Link,
    /// One link into each segment that holds a redo record.
    redo: Vec<Link>,
    /// Where the next record goes. At a multiple of [`SEGMENT`], in a segment yet to be claimed.
    cursor: u64,
    outbox: Outbox,
    incoming: Vec<u8>,
    /// How far the log is known to reach on the device.
    len: u64,
    /// The size of the device before a replacement began, until that is committed.
    former_size: Option<u64>,
}

impl Log {
    pub fn new(device: Box<dyn Device>, cipher: Cipher, extent: Extent, batch: usize) -> Self {
        let Extent { table, cursor, len } = extent;
        Self {
            device,
            cipher,
            former: None,
            batch,
            crew: Arc::default(),
            segments: None,
            table,
            redo: Vec::new(),
            cursor,
            outbox: Outbox::new(batch),
            incoming: Vec::new(),
            len,
            former_size: None,
        }
    }

    pub fn device(&mut self) -> &mut dyn Device {
        &mut *self.device
    }

    pub fn device_size(&mut self) -> Result<u64> {
        self.device.size().map_err(from_device)
    }

    fn subkeys(&mut self) -> &mut Subkeys {
        self.former.as_mut().unwrap_or(&mut self.cipher.subkeys)
    }

    /// Whether enough was written since the cleaner last looked.
    #[inline]
    pub fn is_due_for_cleaning(&self) -> bool {
        self.segments.as_ref().is_some_and(Segments::is_due_for_cleaning)
    }

    /// Has `pick` choose segments for the cleaner to empty, and says whether there are any.
    pub fn condemn(&mut self, pick: impl FnOnce(&mut Segments) -> bool) -> Result<bool> {
        let any = pick(self.segments()?);
        if self.segments.as_ref().is_some_and(|segments| segments.is_condemned(self.cursor)) {
            self.write_all()?;
            self.cursor = 0;
        }
        Ok(any)
    }

    pub fn is_condemned(&self, link: Link) -> bool {
        !link.is_hole() && self.segments.as_ref().is_some_and(|all| all.is_condemned(link.offset()))
    }

    pub fn segments(&mut self) -> Result<&mut Segments> {
        let segments = match self.segments {
            Some(ref mut segments) => return Ok(segments),
            None => self.read_table()?,
        };
        Ok(self.segments.insert(segments))
    }

    /// The table is a chain of records. It does not count itself, and is written whole each time.
    pub fn read_table(&mut self) -> Result<Segments> {
        let (mut counts, mut chain, mut link) = (Vec::new(), Vec::new(), self.table);
        while !link.is_hole() {
            chain.push(link);
            let plain = self.read(link)?;
            let mut fields = Fields(&plain);
            link = Link::decode(&mut fields);
            counts.extend(fields.0.as_chunks().0.iter().map(|count| u32::from_le_bytes(*count)));
        }
        chain.extend(&self.redo);
        Ok(Segments::restore(counts.into_iter(), &chain))
    }

    fn write_table(&mut self) -> Result<Vec<Link>> {
        let mut chain = Vec::new();
        self.table = Link::default();
        for counts in self.segments()?.counts().chunks(COUNTS_PER_RECORD).rev() {
            let mut plain = Vec::new();
            self.table.encode(&mut plain);
            plain.extend(counts.iter().flat_map(|count| count.to_le_bytes()));
            let link = self.append(&plain)?;
            self.segments()?.pin(link);
            self.table = link;
            chain.push(link);
        }
        Ok(chain)
    }

    /// Makes everything appended so far durable, and then `header`, which it completes.
    pub fn commit(&mut self, header: &mut Header) -> Result<()> {
        let chain = self.write_table()?;
        self.write_all()?;
        self.device.sync().map_err(from_device)?;

        // Nothing more is appended before the header is durable, so the old pins can go now.
        let segments = self.segments()?;
        segments.committed(&chain);
        let (pinned_end, end) = (segments.pinned_end(), segments.end());
        if chain.is_empty() {
            self.cursor = 0;
        }
        header.extent =
            Extent { table: self.table, cursor: self.cursor, len: self.len.min(pinned_end) };
        self.former_size = None;
        self.redo.clear();
        // If this fails, either commit may be the last, and nothing may be cut off on closing.
        self.write_header(header).inspect_err(|_| self.segments = None)?;
        let size = self.device_size()?;
        self.shrink(size.saturating_sub(LOG_START), end)
    }

    pub fn write_header(&mut self, header: &Header) -> Result<()> {
        header.write(&mut *self.device, &mut self.cipher)
    }

    /// Gives back the room that uncommitted work took. Nothing may be read or written afterwards.
    /// After a failure, which may be a full disk, it keeps no free tail.
    pub fn close(&mut self, failed: bool) -> Result<()> {
        if let Some(size) = self.former_size {
            return self.device.truncate(size).map_err(from_device);
        }
        match self.segments.as_ref().map(Segments::pinned_end) {
            Some(end) if failed && self.device_size()? > LOG_START + end => {
                self.device.truncate(LOG_START + end).map_err(from_device)
            }
            Some(end) => self.shrink(self.len, end),
            None => Ok(()),
        }
    }

    pub fn let_go_of_device(&mut self) {
        (self.device, self.former_size) = (Box::new(MemoryDevice::default()), None);
        self.segments = None;
    }

    /// Cuts off a long free tail, between commits.
    pub fn trim(&mut self) -> Result<()> {
        let Some(end) = self.segments.as_ref().map(Segments::end) else { return Ok(()) };
        if !has_long_tail(self.len, end) {
            return Ok(());
        }
        self.write_all()?;
        if self.cursor >= end {
            self.cursor = 0;
        }
        self.shrink(self.len, end)
    }

    /// Leaves a short free tail, since overwriting syncs faster than growing.
    fn shrink(&mut self, len: u64, end: u64) -> Result<()> {
        if has_long_tail(len, end) {
            self.device.truncate(LOG_START + end).map_err(from_device)?;
            self.segments()?.cut(end);
            self.len = self.len.min(end);
        }
        Ok(())
    }
}

fn has_long_tail(len: u64, end: u64) -> bool {
    len > end + end / 4 + 4 * SEGMENT
}

/// Doubles as a vector would, but not past `usual` unless it must.
fn grown(buffer: &mut Vec<u8>, len: usize, usual: usize) -> &mut [u8] {
    if buffer.len() < len {
        buffer.reserve_exact(
            len.max(usual.min(2 * buffer.len())).max(buffer.capacity()) - buffer.len(),
        );
        buffer.resize(buffer.capacity(), 0);
    }
    &mut buffer[..len]
}
