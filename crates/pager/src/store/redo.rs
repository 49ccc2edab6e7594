//! Small commits. A redo record holds the bytes that were written since the commit before, and not
//! their pages. It leaves out what was written through a derived handle.
//!
//! The next full commit, or checkpoint, takes the place of all such records.

use std::collections::BTreeMap;
use std::ops::Range;

use oubliette_primitives::{Error, MemoryId, Result, as_secret, as_secret_mut, memcheck};

use super::Store;
use crate::header::{Header, Run};
use crate::link::{Fields, Link};
use crate::page::Page;

/// The most bytes in a redo record.
const MOST_BYTES: u64 = 48 << 10;
/// What a record takes for each memory, and for each range of one.
const MEMORY_LEN: usize = 4 * size_of::<u64>();
const RANGE_LEN: usize = 2 * size_of::<u64>();

/// Where lasting memories were written since the last commit.
#[derive(Default)]
pub struct Written {
    memories: BTreeMap<MemoryId, Changes>,
    /// A bound on the size of their record. It is over the limit once only a checkpoint will do.
    bytes: u64,
}

struct Changes {
    /// The least length that the memory has had. What lay beyond that is gone.
    least_len: u64,
    ranges: Vec<Range<u64>>,
}

impl Written {
    /// Notes a change that no redo record can hold.
    pub fn spoil(&mut self) {
        *self = Self { memories: BTreeMap::new(), bytes: u64::MAX };
    }

    /// Notes that a memory is cut to `len` bytes, if it is longer, and that `range` is written.
    #[inline]
    pub fn note(&mut self, name: MemoryId, len: u64, range: Range<u64>) {
        if self.bytes > MOST_BYTES {
            return;
        }
        let changes = self.memories.entry(name).or_insert_with(|| {
            self.bytes += MEMORY_LEN as u64;
            Changes { least_len: len, ranges: Vec::new() }
        });
        changes.least_len = changes.least_len.min(len);
        let covers = |known: &Range<u64>| known.start <= range.start && range.end <= known.end;
        if !range.is_empty() && !changes.ranges.iter().rev().take(8).any(covers) {
            self.bytes = self.bytes.saturating_add(range.end - range.start);
            match changes.ranges.last_mut() {
                Some(last) if last.end == range.start => last.end = range.end,
                _ => {
                    self.bytes = self.bytes.saturating_add(RANGE_LEN as u64);
                    changes.ranges.push(range);
                }
            }
        }
    }
}

impl Store {
    /// Commits by a redo record, and says whether it could. If not, it has done nothing.
    pub fn commit_small(&mut self) -> Result<bool> {
        // The first commit of an opening must also extend the lineage.
        let is_first = self.header.run.writer != self.writer;
        if self.written.bytes > MOST_BYTES || is_first || self.log.is_due_for_checkpoint()? {
            return Ok(false);
        }
        let Written { memories, bytes } = std::mem::take(&mut self.written);
        if memories.is_empty() {
            return Ok(true);
        }
        let (mut record, mut end) = (Page::zeroed(Link::LEN + bytes as usize), 0);
        let mut previous = Vec::new();
        self.committed.redo.encode(&mut previous);
        take(&mut record, &mut end, Link::LEN).copy_from_slice(&previous);
        for (name, Changes { least_len, ranges }) in memories {
            let tree = self.open_memory(name)?.tree;
            let len = self.trees[tree].shape.len;
            let numbers = [name.0, least_len, len, ranges.len() as u64].map(u64::to_le_bytes);
            take(&mut record, &mut end, MEMORY_LEN).copy_from_slice(numbers.as_flattened());
            for range in ranges {
                let (start, count) =
                    (range.start.min(len), range.end.min(len) - range.start.min(len));
                let numbers = [start, count].map(u64::to_le_bytes);
                take(&mut record, &mut end, RANGE_LEN).copy_from_slice(numbers.as_flattened());
                self.read(tree, start, as_secret_mut(take(&mut record, &mut end, count as usize)))?;
            }
        }
        let run = Run { last: self.header.run.last + 1, ..self.header.run };
        let mut header = Header { run, ..self.committed };
        self.log.commit_redo(&record[..end], &mut header)?;
        (self.header, self.committed) = (header, header);
        Ok(true)
    }

    /// Makes the changes of every redo record again, in the cache.
    pub(super) fn replay(&mut self) -> Result<()> {
        let mut page = Page::default();
        for link in self.log.find_redo(self.header.redo, &mut page)? {
            let record = page.at_least(link.plain_len());
            self.log.read_into(link, record)?;
            let mut rest = &mut record[Link::LEN..];
            while let Some(head) = rest.split_off_mut(..MEMORY_LEN) {
                let mut fields = Fields(head);
                let [name, least_len, len, ranges] = [(); 4].map(|()| fields.u64());
                let tree = self.open_memory(MemoryId(name))?.tree;
                self.replayed.insert(MemoryId(name));
                self.resize(tree, least_len.min(self.trees[tree].shape.len))?;
                self.resize(tree, len)?;
                for _ in 0..ranges {
                    let mut fields = Fields(rest.split_off_mut(..RANGE_LEN).unwrap_or_default());
                    let (start, count) = (fields.u64(), fields.u64());
                    let bytes = rest.split_off_mut(..count as usize).unwrap_or_default();
                    memcheck::classify(bytes);
                    self.write(tree, start, as_secret(bytes))?;
                }
            }
            self.changed = true;
        }
        Ok(())
    }

    pub fn require_checkpoint(&self) -> Result<()> {
        if self.has_redo() { Err(Error::Invalid("a full commit must come first")) } else { Ok(()) }
    }

    /// Whether the last commit is a small one.
    pub fn has_redo(&self) -> bool {
        !self.committed.redo.is_hole()
    }
}

/// The next `len` bytes of a record that is filled up to `end`.
fn take<'a>(record: &'a mut [u8], end: &mut usize, len: usize) -> &'a mut [u8] {
    *end += len;
    &mut record[*end - len..*end]
}
