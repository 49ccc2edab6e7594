//! Reading and writing records, a batch at a time. The crew shares a batch's cipher work.

use std::ops::Range;

use oubliette_primitives::{Error, Result};

use super::{Log, grown};
use crate::cipher::NONCE_LEN;
use crate::failure::from_device;
use crate::header::{LOG_START, SECTOR};
use crate::link::{Link, MAX_OFFSET};
use crate::page::Page;
use crate::segments::{Lifetime, SEGMENT};

/// From this size on, a write in place costs less than an append and the cleaning that follows.
const LARGE_RECORD: usize = 16 << 10;

/// Is given each record of a batch in turn, with its place in the batch.
pub type Receiver<'a> = &'a mut dyn FnMut(&mut Log, usize, &[u8]) -> Result<()>;

/// New contents, which are not empty, for the record that a link points at.
pub struct Change<'a> {
    pub link: &'a mut Link,
    pub plain: &'a [u8],
    pub lifetime: Lifetime,
}

impl Log {
    /// Reads records in as few calls as the batch size allows. They are not yet checked.
    pub fn fetch(&mut self, links: &[Link], receive: Receiver) -> Result<()> {
        self.fetch_batches(links, &mut |log, batch, mut records| {
            batch.into_iter().try_for_each(|at| {
                let record;
                (record, records) = records.split_at(links[at].len());
                receive(log, at, record)
            })
        })
    }

    /// Reads and checks a record for each page, and fills the page with it and then zeros.
    pub fn load(&mut self, links: &[Link], pages: &mut [Page]) -> Result<()> {
        self.fetch_batches(links, &mut |log, batch, mut records| {
            let bytes = records.len();
            let mut jobs = Vec::with_capacity(batch.len());
            for (link, page) in links[batch.clone()].iter().zip(&mut pages[batch]) {
                let record;
                (record, records) = records.split_at(link.len());
                let opener = log.subkeys().opener(record);
                jobs.push(move || opener.open(&[], record, link.tag, stored_part(*link, page)));
            }
            // With help at hand, earlier records are written while these are opened.
            let Self { crew, outbox, device, cursor, len, .. } = log;
            let due = crew.threads() > 1 && outbox.is_worth_sending();
            let send = || outbox.send(&mut **device, *cursor).map(|end| *len = end.max(*len));
            crew.run(due.then_some(send), jobs, bytes)
        })
    }

    /// Gives `receive` each batch: which of the links it has, and their records side by side.
    fn fetch_batches(
        &mut self,
        links: &[Link],
        receive: &mut impl FnMut(&mut Self, Range<usize>, &[u8]) -> Result<()>,
    ) -> Result<()> {
        let mut incoming = std::mem::take(&mut self.incoming);
        let mut next = 0;
        while next < links.len() {
            let (count, records) = self.read_batch(&links[next..], &mut incoming)?;
            receive(self, next..next + count, records)?;
            next += count;
        }
        self.incoming = incoming;
        Ok(())
    }

    /// Reads the first few records, and says how many.
    fn read_batch<'a>(
        &mut self,
        links: &[Link],
        incoming: &'a mut Vec<u8>,
    ) -> Result<(usize, &'a [u8])> {
        let mut runs: Vec<Range<u64>> = Vec::with_capacity(links.len());
        let (mut count, mut total) = (0, 0);
        for link in links {
            if count > 0 && total + link.len() > self.batch {
                break;
            }
            match runs.last_mut() {
                Some(run) if run.end == link.offset() => run.end += link.len() as u64,
                _ => runs.push(link.offset()..link.offset() + link.len() as u64),
            }
            (count, total) = (count + 1, total + link.len());
        }
        if runs.iter().any(|run| self.outbox.overlaps(run)) {
            self.write_all()?;
        }
        let records = grown(incoming, total, self.batch);
        let (mut rest, mut batch) = (&mut *records, Vec::with_capacity(runs.len()));
        for run in runs {
            let into;
            (into, rest) = rest.split_at_mut((run.end - run.start) as usize);
            batch.push((LOG_START + run.start, into));
        }
        self.device.read(&mut batch).map_err(from_device)?;
        Ok((count, records))
    }

    /// Checks a fetched record, and fills `plain` with its contents and then zeros.
    pub fn open(&mut self, link: Link, record: &[u8], plain: &mut [u8]) -> Result<()> {
        self.subkeys().open(&[], record, link.tag, stored_part(link, plain))
    }

    /// The contents of one record that holds no secret.
    pub fn read(&mut self, link: Link) -> Result<Vec<u8>> {
        let mut plain = vec![0; link.plain_len()];
        self.fetch(&[link], &mut |log, _, record| log.open(link, record, &mut plain))?;
        Ok(plain)
    }

    /// Points `link` at a new record of `plain`, or at a hole if that is empty.
    pub fn replace(&mut self, link: &mut Link, plain: &[u8], lifetime: Lifetime) -> Result<()> {
        if plain.is_empty() {
            return self.release(link, lifetime);
        }
        self.make_room(NONCE_LEN + plain.len())?;
        let place = self.place(link, NONCE_LEN + plain.len(), lifetime)?;
        link.tag = self.cipher.seal(&[], plain, &mut self.outbox.bytes()[place])?;
        Ok(())
    }

    /// Makes each change as [`replace`](Self::replace) would.
    pub fn replace_all(&mut self, mut changes: &mut [Change]) -> Result<()> {
        while let Some(first) = changes.first() {
            self.make_room(NONCE_LEN + first.plain.len())?;
            let mut places = Vec::with_capacity(changes.len());
            for Change { link, plain, lifetime } in changes.iter_mut() {
                if !places.is_empty() && !self.outbox.has_room(NONCE_LEN + plain.len()) {
                    break;
                }
                places.push(self.place(link, NONCE_LEN + plain.len(), *lifetime)?);
            }
            let batch;
            (batch, changes) = changes.split_at_mut(places.len());

            let (mut rest, mut passed, mut bytes) = (self.outbox.bytes(), 0, 0);
            let mut jobs = Vec::with_capacity(batch.len());
            for (Change { link, plain, .. }, place) in batch.iter_mut().zip(places) {
                let record;
                (record, rest) = rest[place.start - passed..].split_at_mut(place.len());
                (passed, bytes) = (place.end, bytes + place.len());
                let sealer = self.cipher.sealer(place.len());
                jobs.push(move || sealer.seal(&[], plain, record).map(|tag| link.tag = tag));
            }
            self.crew.run(None::<fn() -> _>, jobs, bytes)?;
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
        self.make_room(record.len())?;
        let place = self.place(link, record.len(), lifetime)?;
        self.outbox.bytes()[place].copy_from_slice(record);
        Ok(())
    }

    /// Makes `link` a hole.
    pub fn release(&mut self, link: &mut Link, lifetime: Lifetime) -> Result<()> {
        if !link.is_hole() {
            self.segments()?.release(std::mem::take(link), lifetime);
        }
        Ok(())
    }

    /// A record that no segment counts.
    pub(super) fn append(&mut self, plain: &[u8]) -> Result<Link> {
        let len = NONCE_LEN + plain.len();
        self.make_room(len)?;
        let (offset, place) = self.reserve(len)?;
        let tag = self.cipher.seal(&[], plain, &mut self.outbox.bytes()[place])?;
        Ok(Link::new(offset, len, tag))
    }

    /// Points `link`, which keeps its tag, at room for a record. Says where that is in the outbox.
    fn place(&mut self, link: &mut Link, len: usize, lifetime: Lifetime) -> Result<Range<usize>> {
        // The outbox may keep back the last bytes before the cursor, and write them out of turn.
        let is_settled = link.offset() / SEGMENT != self.cursor / SEGMENT;
        let fits = len >= LARGE_RECORD && len == link.len() && is_settled;
        let place = if fits && self.segments()?.may_overwrite(link.offset()) {
            self.outbox.push(link.offset(), len)
        } else {
            let tag = link.tag;
            self.release(link, lifetime)?;
            let (offset, place) = self.reserve(len)?;
            *link = Link::new(offset, len, tag);
            self.segments()?.add(*link, lifetime);
            place
        };
        if lifetime == Lifetime::Scratch {
            self.outbox.mark_scratch(place.clone());
        }
        Ok(place)
    }

    /// Room at the cursor: its offset in the log, and its place in the outbox.
    fn reserve(&mut self, len: usize) -> Result<(u64, Range<usize>)> {
        if self.cursor + len as u64 > self.cursor.next_multiple_of(SEGMENT) {
            self.pad();
            self.cursor = self.segments()?.claim();
            if self.cursor >= MAX_OFFSET {
                return Err(Error::Storage("the store has reached its limit of 16 TiB".into()));
            }
        }
        let offset = self.cursor;
        self.cursor += len as u64;
        Ok((offset, self.outbox.push(offset, len)))
    }

    fn make_room(&mut self, len: usize) -> Result<()> {
        if self.outbox.has_room(len) { Ok(()) } else { self.send() }
    }

    fn send(&mut self) -> Result<()> {
        self.len = self.len.max(self.outbox.send(&mut *self.device, self.cursor)?);
        Ok(())
    }

    /// Fills the last sector, so that no later write can tear it.
    fn pad(&mut self) {
        let len = self.cursor.next_multiple_of(SECTOR as u64) - self.cursor;
        if len > 0 {
            let place = self.outbox.push(self.cursor, len as usize);
            self.outbox.bytes()[place].fill(0);
            self.cursor += len;
        }
    }

    pub(super) fn write_all(&mut self) -> Result<()> {
        self.pad();
        self.send()
    }
}

/// The part of `plain` that the record fills. The rest becomes zeros.
fn stored_part(link: Link, plain: &mut [u8]) -> &mut [u8] {
    let (stored, rest) = plain.split_at_mut(link.plain_len().min(plain.len()));
    rest.fill(0);
    stored
}
