//! The device.

use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use oubliette_device::{Device, Error, Result, read_at, write_at};

use crate::cache::Cache;
use crate::extents::{Extents, Place};
use crate::journal::Journal;
use crate::layout::Layout;
use crate::objects::{Objects, PARALLEL, Task, failure, probe};
use crate::pack::{CAPACITY, WriterId};
use crate::transfers::Transfers;

/// How long one who is not the writer goes without asking for newer manifests.
const FRESH: Duration = Duration::from_secs(1);

/// So many zeros are written only to erase what was there.
const ERASURE: usize = 4096;

/// The least number of manifests, and of dead bytes, that are worth a collection.
const LONG_JOURNAL: u64 = 32;
const MUCH_GARBAGE: u64 = 8 << 20;

/// A device in an object store. It only reads until its first write or sync, which takes the store
/// over from any other writer.
pub struct Bucket {
    role: Role,
    layout: Layout,
    journal: Journal,
    transfers: Transfers,
    scratch: Scratch,
    /// A manifest that may or may not have arrived, and whether it is whole.
    pending: Option<(Bytes, bool)>,
    collection: Option<Task<()>>,
    /// Something was erased, so no dead byte may stay in the bucket.
    must_scrub: bool,
}

#[derive(Clone, Copy)]
enum Role {
    Reader { refreshed: Instant, was_empty: bool },
    Writer(WriterId),
    Fenced,
}

/// Bytes that need not outlast the process. Each lies at its own offset in a local file.
#[derive(Default)]
struct Scratch {
    file: Option<File>,
    held: Extents,
    expected: Extents,
}

/// The place of scratch that starts at `offset`.
fn in_place(offset: u64) -> Place {
    Place { pack: 0, offset }
}

fn fenced() -> Error {
    failure("another writer has taken the store over, and this one can change it no more")
}

impl Bucket {
    /// Opens the store in `objects`, with a cache of at most `cache_size` bytes in a folder that
    /// is for this store alone. A store that does not exist is empty.
    pub fn open(objects: Arc<dyn Objects>, cache: &Path, cache_size: u64) -> Result<Self> {
        let cache = Cache::open(cache, cache_size)
            .map_err(|error| failure(format!("the cache in {}: {error}", cache.display())))?;
        let (mut layout, mut journal) = (Layout::default(), Journal::new(objects.clone()));
        journal.follow(&mut layout, u64::MAX)?;
        cache.retain(|id| layout.id(id.number) == Some(id));
        Ok(Self {
            role: Role::Reader { refreshed: Instant::now(), was_empty: layout.size == 0 },
            layout,
            journal,
            transfers: Transfers::new(objects, cache),
            scratch: Scratch::default(),
            pending: None,
            collection: None,
            must_scrub: false,
        })
    }

    /// Where it lies.
    pub fn objects(&self) -> Arc<dyn Objects> {
        self.journal.objects.clone()
    }

    /// Keeps a reader near the writer's state.
    fn refresh(&mut self) -> Result<()> {
        match &mut self.role {
            Role::Reader { refreshed, .. } if refreshed.elapsed() > FRESH => self
                .journal
                .follow(&mut self.layout, u64::MAX)
                .map(|()| *refreshed = Instant::now()),
            Role::Fenced => Err(fenced()),
            _ => Ok(()),
        }
    }

    fn take_over(&mut self) -> Result<WriterId> {
        match self.role {
            Role::Writer(writer) => Ok(writer),
            Role::Fenced => Err(fenced()),
            Role::Reader { .. } => {
                probe(&*self.journal.objects)?;
                self.refresh()?;
                let writer = self.journal.fence()?;
                if writer.epoch == self.journal.last + 1 {
                    self.journal.last = writer.epoch;
                } else {
                    self.journal.follow(&mut self.layout, writer.epoch)?;
                }
                let is_current = self.journal.last == writer.epoch;
                self.role = if is_current { Role::Writer(writer) } else { Role::Fenced };
                self.take_over()
            }
        }
    }

    /// Takes over for a write, unless that was meant for an empty store which another has filled.
    fn writer(&mut self) -> Result<WriterId> {
        let was_empty = matches!(self.role, Role::Reader { was_empty: true, .. });
        let writer = self.take_over()?;
        if was_empty && self.layout.size > 0 {
            self.role = Role::Fenced;
            return Err(fenced());
        }
        Ok(writer)
    }

    fn read_one(&mut self, offset: u64, into: &mut [u8]) -> Result<()> {
        let end = offset.checked_add(into.len() as u64).filter(|end| *end <= self.layout.size);
        let range = offset..end.ok_or(Error::PastEnd)?;
        let within =
            |part: Range<u64>| (part.start - offset) as usize..(part.end - offset) as usize;
        let mut filled = 0;
        for (part, place) in self.layout.extents.within(range.clone()) {
            let (part, start) = (within(part), place.offset as usize);
            into[std::mem::replace(&mut filled, part.end)..part.start].fill(0);
            let into = &mut into[part];
            if let Some(id) = self.layout.id(place.pack) {
                self.transfers.read(id, start, into, &self.layout)?;
            } else {
                let bytes = self.layout.open_bytes.get(start..start + into.len());
                into.copy_from_slice(bytes.ok_or(Error::PastEnd)?);
            }
        }
        into[filled..].fill(0);
        let Some(file) = &self.scratch.file else { return Ok(()) };
        let mut parts = self.scratch.held.within(range);
        Ok(parts.try_for_each(|(part, at)| read_at(file, at.offset, &mut into[within(part)]))?)
    }

    fn write_one(&mut self, writer: WriterId, offset: u64, from: &[u8]) -> Result<()> {
        let end = offset.checked_add(from.len() as u64).ok_or(Error::Full)?;
        let part = |range: Range<u64>| {
            &from[(range.start - offset) as usize..(range.end - offset) as usize]
        };
        self.layout.size = self.layout.size.max(end);
        self.scratch.held.remove(offset..end);
        if from.len() >= ERASURE && from.iter().all(|byte| *byte == 0) {
            self.must_scrub |= self.layout.set(offset..end, None);
            return Ok(());
        }
        let mut next = offset;
        for (local, place) in self.scratch.expected.remove(offset..end) {
            self.append(writer, next, part(next..local.start))?;
            let file = self.scratch.file.take();
            let file = file.map_or_else(|| self.transfers.cache.temporary_file(), Ok)?;
            write_at(self.scratch.file.insert(file), local.start, part(local.clone()))?;
            self.layout.set(local.clone(), None);
            next = local.end;
            self.scratch.held.insert(local, place);
        }
        self.append(writer, next, part(next..end))
    }

    fn append(&mut self, writer: WriterId, mut offset: u64, mut from: &[u8]) -> Result<()> {
        while !from.is_empty() {
            if self.layout.open_bytes.len() == CAPACITY {
                self.close_pack(writer)?;
            }
            let taken = self.layout.append(offset, from);
            (offset, from) = (offset + taken as u64, &from[taken..]);
        }
        Ok(())
    }

    fn close_pack(&mut self, writer: WriterId) -> Result<()> {
        self.transfers.drain_to(PARALLEL / 2 - 1)?;
        let (id, object) = self.layout.close(writer);
        self.transfers.upload(id, object);
        Ok(())
    }

    /// Writes anew what is in use of each pack that is sparse, or that has any dead byte to scrub.
    fn compact(&mut self, writer: WriterId) -> Result<()> {
        if self.must_scrub && !self.layout.open_bytes.is_empty() {
            self.close_pack(writer)?;
        }
        let quarters = if self.must_scrub { 4 } else { 3 };
        let closed = self.layout.packs.range(..self.layout.open);
        let sparse = closed.filter(|(_, pack)| pack.live * 4 < pack.len * quarters);
        let sparse = BTreeSet::from_iter(sparse.map(|(number, _)| *number));
        let all = self.layout.extents.within(0..u64::MAX);
        let mut moving = Vec::from_iter(all.filter(|(_, place)| sparse.contains(&place.pack)));
        moving.sort_by_key(|(_, place)| (place.pack, place.offset));
        let mut bytes = Vec::new();
        for (range, _) in moving {
            bytes.resize((range.end - range.start) as usize, 0);
            self.read_one(range.start, &mut bytes)?;
            self.append(writer, range.start, &bytes)?;
        }
        Ok(())
    }

    /// Sends any manifest that is pending.
    fn publish(&mut self) -> Result<()> {
        let Some((manifest, is_whole)) = &self.pending else { return Ok(()) };
        let unsure = |error| failure(format!("the last change may or may not be kept: {error}"));
        if !self.journal.append(manifest, *is_whole).map_err(unsure)? {
            self.role = Role::Fenced;
            return Err(fenced());
        }
        self.pending = None;
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        let writer = self.take_over()?;
        self.publish()?;
        let Layout { stored, live, extents, .. } = &self.layout;
        let must_compact =
            self.must_scrub || stored.saturating_sub(*live) > live / 2 + MUCH_GARBAGE;
        let is_long = self.journal.length() >= LONG_JOURNAL.max(extents.len() as u64 / 1024);
        let is_whole = must_compact || is_long || self.layout.needs_whole();
        if !is_whole && self.layout.is_saved() {
            return Ok(());
        } else if must_compact {
            self.compact(writer)?;
        }
        self.transfers.drain_to(0)?;
        self.pending = Some((self.layout.save(writer, is_whole), is_whole));
        self.publish()?;
        if is_whole { self.collect(writer) } else { Ok(()) }
    }

    /// Deletes what the whole manifest that was just added does not need.
    fn collect(&mut self, writer: WriterId) -> Result<()> {
        let needed =
            HashSet::from_iter(self.layout.packs.keys().filter_map(|n| self.layout.id(*n)));
        self.transfers.cache.retain(|id| needed.contains(&id));
        // What a collection fails to delete, the next one finds again.
        _ = self.collection.take().map(Task::wait);
        let collection = self.journal.collect(writer, self.layout.open, needed);
        if self.must_scrub {
            collection.wait().map(|()| self.must_scrub = false)
        } else {
            self.collection = Some(collection);
            Ok(())
        }
    }

    /// A later writer deletes objects that this one still needs, which is no tampering.
    fn explain(&mut self, error: Error) -> Error {
        let has_moved_on = matches!(error, Error::Damaged(_))
            && self.journal.has_any_after(self.journal.last + 1).unwrap_or(false);
        if has_moved_on { fenced() } else { error }
    }
}

impl Device for Bucket {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> Result<()> {
        self.refresh()?;
        let read = batch.iter_mut().try_for_each(|(offset, into)| self.read_one(*offset, into));
        read.map_err(|error| self.explain(error))
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> Result<()> {
        let writer = self.writer()?;
        batch.iter().try_for_each(|(offset, from)| self.write_one(writer, *offset, from))
    }

    fn expect_scratch(&mut self, ranges: &[Range<u64>]) -> Result<()> {
        for range in ranges.iter().filter(|range| !range.is_empty()) {
            self.scratch.expected.remove(range.clone());
            self.scratch.expected.insert(range.clone(), in_place(range.start));
        }
        Ok(())
    }

    fn drop_cache(&mut self) -> Result<()> {
        self.transfers.forget();
        self.journal.check().map_err(|error| self.explain(error))
    }

    fn sync(&mut self) -> Result<()> {
        self.scratch.expected = Extents::default();
        self.commit().map_err(|error| self.explain(error))
    }

    fn size(&mut self) -> Result<u64> {
        self.refresh().map(|()| self.layout.size)
    }

    fn truncate(&mut self, size: u64) -> Result<()> {
        self.writer()?;
        self.layout.set(size..u64::MAX, None);
        self.layout.size = size;
        self.scratch.held.remove(size..u64::MAX);
        Ok(self.scratch.file.iter().try_for_each(|file| file.set_len(size))?)
    }
}

impl Drop for Bucket {
    fn drop(&mut self) {
        _ = self.collection.take().map(Task::wait);
    }
}
