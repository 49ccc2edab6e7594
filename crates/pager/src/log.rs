//! Sealed records, appended to the free segments of a device.

use std::sync::Arc;

use oubliette_device::Device;
use oubliette_primitives::{Error, Result};

use crate::cipher::{Cipher, Key, NONCE_LEN, Subkeys};
use crate::crew::Crew;
use crate::failure::{from_device, untrusted};
use crate::header::{self, Extent, Header, LOG_START, SECTOR};
use crate::link::{Fields, Link, MAX_OFFSET};
use crate::page::Page;
use crate::segments::{Hold, Lifetime, SEGMENT, Segments};

const COUNTS_PER_RECORD: usize = 16 << 10;

/// Is given each record of a batch in turn, with its place in the batch.
pub type Receiver<'a> = &'a mut dyn FnMut(&mut Log, usize, &[u8]) -> Result<()>;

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
    /// Where the next record goes. At a multiple of [`SEGMENT`], in a segment yet to be claimed.
    cursor: u64,
    /// The first `unwritten` bytes belong just before the cursor.
    outgoing: Vec<u8>,
    unwritten: usize,
    incoming: Vec<u8>,
    /// How far the log is known to reach on the device.
    len: u64,
    /// The size of the device before a replacement began, until that is committed.
    former_size: Option<u64>,
}

impl Log {
    pub fn new(device: Box<dyn Device>, cipher: Cipher, extent: Extent, batch: usize) -> Self {
        let Extent { table, cursor, len } = extent;
        let (outgoing, incoming) = <_>::default();
        Self {
            device,
            cipher,
            former: None,
            batch,
            crew: Arc::default(),
            segments: None,
            table,
            cursor,
            outgoing,
            unwritten: 0,
            incoming,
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

    /// Reads records in as few calls as the batch size allows. They are not yet checked.
    pub fn fetch(&mut self, links: &[Link], receive: Receiver) -> Result<()> {
        let mut incoming = std::mem::take(&mut self.incoming);
        let mut next = 0;
        while next < links.len() {
            let count = self.read_batch(&links[next..], &mut incoming)?;
            let mut rest = &incoming[..];
            for (at, link) in links.iter().enumerate().skip(next).take(count) {
                let record;
                (record, rest) = rest.split_at(link.len());
                receive(self, at, record)?;
            }
            next += count;
        }
        self.incoming = incoming;
        Ok(())
    }

    /// Reads the first few records side by side into `incoming`, and says how many.
    fn read_batch(&mut self, links: &[Link], incoming: &mut Vec<u8>) -> Result<usize> {
        let mut runs: Vec<(u64, usize)> = Vec::with_capacity(links.len());
        let (mut count, mut total) = (0, 0);
        for link in links {
            if count > 0 && total + link.len() > self.batch {
                break;
            }
            match runs.last_mut() {
                Some((start, len)) if *start + *len as u64 == link.offset() => *len += link.len(),
                _ => runs.push((link.offset(), link.len())),
            }
            (count, total) = (count + 1, total + link.len());
        }
        let written = self.cursor - self.unwritten as u64;
        if runs.iter().any(|(start, len)| *start < self.cursor && start + *len as u64 > written) {
            self.write_all()?;
        }
        let mut rest = grown(incoming, total, self.batch);
        let mut batch = Vec::with_capacity(runs.len());
        for (start, len) in runs {
            let into;
            (into, rest) = rest.split_at_mut(len);
            batch.push((LOG_START + start, into));
        }
        self.device.read(&mut batch).map_err(from_device)?;
        Ok(count)
    }

    /// Checks a fetched record, and fills `plain` with its contents and then zeros.
    pub fn open(&mut self, link: Link, record: &[u8], plain: &mut [u8]) -> Result<()> {
        let (stored, rest) = plain.split_at_mut(link.plain_len().min(plain.len()));
        rest.fill(0);
        self.former.as_mut().unwrap_or(&mut self.cipher.subkeys).open(&[], record, link.tag, stored)
    }

    /// The contents of one record that holds no secret.
    pub fn read(&mut self, link: Link) -> Result<Vec<u8>> {
        let mut plain = vec![0; link.plain_len()];
        self.fetch(&[link], &mut |log, _, record| log.open(link, record, &mut plain))?;
        Ok(plain)
    }

    /// Points `link` at a new record of `plain`, or at a hole if that is empty.
    pub fn replace(&mut self, link: &mut Link, plain: &[u8], lifetime: Lifetime) -> Result<()> {
        self.release(link, lifetime)?;
        if !plain.is_empty() {
            *link = self.append(plain)?;
            self.segments()?.add(*link, lifetime);
        }
        Ok(())
    }

    /// Moves a fetched record as it is. Its tag stays, so a forgery is still caught when it is used.
    /// While the key is being changed, the record is checked and sealed again.
    pub fn relocate(&mut self, link: &mut Link, record: &[u8], lifetime: Lifetime) -> Result<()> {
        if self.former.is_some() {
            let mut plain = Page::zeroed(link.plain_len());
            self.open(*link, record, &mut plain)?;
            return self.replace(link, &plain, lifetime);
        }
        let tag = link.tag;
        self.release(link, lifetime)?;
        let (offset, at) = self.reserve(record.len())?;
        self.outgoing[at..][..record.len()].copy_from_slice(record);
        *link = Link::new(offset, record.len(), tag);
        self.segments()?.add(*link, lifetime);
        Ok(())
    }

    /// Makes `link` a hole.
    pub fn release(&mut self, link: &mut Link, lifetime: Lifetime) -> Result<()> {
        if !link.is_hole() {
            self.segments()?.release(std::mem::take(link), lifetime);
        }
        Ok(())
    }

    fn append(&mut self, plain: &[u8]) -> Result<Link> {
        let len = NONCE_LEN + plain.len();
        let (offset, at) = self.reserve(len)?;
        let tag = self.cipher.seal(&[], plain, &mut self.outgoing[at..][..len])?;
        Ok(Link::new(offset, len, tag))
    }

    /// Room for a record: its offset in the log, and in `outgoing`.
    fn reserve(&mut self, len: usize) -> Result<(u64, usize)> {
        if self.cursor + len as u64 > self.cursor.next_multiple_of(SEGMENT) {
            self.write_all()?;
            self.cursor = self.segments()?.claim();
            if self.cursor >= MAX_OFFSET {
                return Err(Error::Storage("the store has reached its limit of 16 TiB".into()));
            }
        } else if self.unwritten + len > self.batch {
            self.write_sectors()?;
        }
        let place = (self.cursor, self.unwritten);
        self.cursor += len as u64;
        self.unwritten += len;
        grown(&mut self.outgoing, self.unwritten.next_multiple_of(SECTOR), self.batch);
        Ok(place)
    }

    /// Whole sectors only: the host would have to read a partial one first.
    fn write_sectors(&mut self) -> Result<()> {
        let whole = self.unwritten - self.unwritten % SECTOR;
        if whole > 0 {
            let start = self.cursor - self.unwritten as u64;
            let batch = [(LOG_START + start, &self.outgoing[..whole])];
            self.device.write(&batch).map_err(from_device)?;
            self.len = self.len.max(start + whole as u64);
            self.outgoing.copy_within(whole..self.unwritten, 0);
            self.unwritten -= whole;
        }
        Ok(())
    }

    /// Pads the last sector, so that no later write can tear it.
    fn write_all(&mut self) -> Result<()> {
        let padded = self.unwritten.next_multiple_of(SECTOR);
        self.outgoing[self.unwritten..padded].fill(0);
        self.cursor += (padded - self.unwritten) as u64;
        self.unwritten = padded;
        self.write_sectors()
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

    /// Leaves a short free tail, since overwriting syncs faster than growing.
    fn shrink(&mut self, len: u64, end: u64) -> Result<()> {
        if len > end + end / 4 + 4 * SEGMENT {
            self.device.truncate(LOG_START + end).map_err(from_device)?;
            self.segments()?.cut(end);
            self.len = self.len.min(end);
        }
        Ok(())
    }
}

/// What snapshots, restores and changes of key need.
impl Log {
    /// Fails unless the device has this store's label, and `header` as its latest.
    pub fn check_header(&mut self, header: &Header) -> Result<()> {
        let subkeys = &mut self.cipher.subkeys;
        if header::identify(&mut *self.device)? != subkeys.id()
            || Header::read(&mut *self.device, subkeys)?.encode() != header.encode()
        {
            return Err(untrusted("the header of the store has been changed, replayed or lost"));
        }
        Ok(())
    }

    pub fn fork_cipher(&mut self) -> Cipher {
        self.cipher.fork(None)
    }

    pub fn let_go(&mut self, hold: &Hold) {
        self.segments.iter_mut().for_each(|segments| segments.let_go(hold));
    }

    /// Condemns all that the device holds, and goes on past its end.
    pub fn leave_behind(&mut self) -> Result<()> {
        self.write_all()?;
        let size = self.device_size()?;
        let len = size.saturating_sub(LOG_START);
        if len >= MAX_OFFSET / 2 {
            return Err(Error::Storage("the store is too large to be written anew".into()));
        }
        self.segments()?.leave_behind(len);
        (self.cursor, self.len, self.former_size) = (0, len, Some(size));
        Ok(())
    }

    pub fn is_replacing(&self) -> bool {
        self.former_size.is_some()
    }

    /// Seals under `key` from now on. Records are still opened with the former one.
    pub fn change_key(&mut self, key: &Key) {
        let cipher = self.cipher.fork(Some(key));
        self.former = Some(std::mem::replace(&mut self.cipher, cipher).subkeys);
    }

    pub fn forget_former_key(&mut self) {
        self.former = None;
    }

    /// Durably zeroes the other header and every free segment, just after the commit of `header`.
    pub fn erase_all_but(&mut self, header: &Header) -> Result<()> {
        header.erase_other(&mut *self.device)?;
        let len = self.device_size()?.saturating_sub(LOG_START).min(self.len);
        let zeros = vec![0; 1 << self.batch.min(SEGMENT as usize).ilog2()];
        for start in (0..len).step_by(zeros.len()) {
            if self.segments()?.is_free(start) {
                let piece = &zeros[..(len - start).min(zeros.len() as u64) as usize];
                self.device.write(&[(LOG_START + start, piece)]).map_err(from_device)?;
            }
        }
        self.device.sync().map_err(from_device)
    }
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
