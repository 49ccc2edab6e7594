//! Memories as they were at one moment, for a long read. A chunk is copied before its first change.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use oubliette_primitives::{Buffer, Byte, Error, MemoryId, Result, check_windows};

use super::{Store, TreeId};

const CHUNK: u64 = 32 << 10;
const NOT_FROZEN: Error = Error::Invalid("that memory is not part of the snapshot");

/// Each frozen memory, by its name and the number of its view.
pub type Views = BTreeMap<(MemoryId, u64), Frozen>;

pub struct Frozen {
    source: TreeId,
    len: u64,
    /// Scratch that holds the chunks that are `copied`, each in its own place.
    copy: TreeId,
    copied: BTreeSet<u64>,
    /// Whether the source has changed.
    outdated: bool,
}

impl Store {
    pub fn freeze(&mut self, name: MemoryId, view: u64) -> Result<()> {
        if !self.views.contains_key(&(name, view)) {
            let source = self.open_memory(name)?.tree;
            let len = self.trees[source].shape.len;
            let (copy, copied) = (self.create_scratch(len)?.tree, BTreeSet::new());
            self.views.insert((name, view), Frozen { source, len, copy, copied, outdated: false });
        }
        Ok(())
    }

    pub fn thaw(&mut self, view: u64) -> Result<()> {
        let ended = Vec::from_iter(self.views.extract_if(.., |key, _| key.1 == view));
        ended.into_iter().try_for_each(|(_, frozen)| self.destroy(frozen.copy))
    }

    pub fn is_outdated(&self, key: (MemoryId, u64)) -> bool {
        self.views.get(&key).is_none_or(|frozen| frozen.outdated)
    }

    pub fn frozen_len(&mut self, key: (MemoryId, u64)) -> Result<u64> {
        Ok(self.frozen(key)?.len)
    }

    /// Comes before any change to `range` of a lasting memory.
    #[inline]
    pub fn preserve(&mut self, name: MemoryId, range: Range<u64>) -> Result<()> {
        if self.views.is_empty() {
            return Ok(());
        }
        let keys = self.views.range((name, 0)..=(name, u64::MAX)).map(|(key, _)| *key);
        Vec::from_iter(keys).into_iter().try_for_each(|key| {
            self.frozen(key)?.outdated = true;
            self.copy_chunks(key, range.clone())
        })
    }

    pub fn read_frozen(
        &mut self,
        key: (MemoryId, u64),
        mut start: u64,
        mut into: &mut [Byte],
    ) -> Result<()> {
        check_windows(self.frozen(key)?.len, &[start], into.len())?;
        while !into.is_empty() {
            let Frozen { source, copy, ref copied, .. } = *self.frozen(key)?;
            let (tree, end) = match copied.range(start / CHUNK..).next() {
                Some(&chunk) if chunk == start / CHUNK => (copy, (chunk + 1) * CHUNK),
                Some(&chunk) => (source, chunk * CHUNK),
                None => (source, u64::MAX),
            };
            let piece;
            (piece, into) = into.split_at_mut((end - start).min(into.len() as u64) as usize);
            self.read(tree, start, piece)?;
            start += piece.len() as u64;
        }
        Ok(())
    }

    /// Changes what this view alone sees.
    pub fn write_frozen(&mut self, key: (MemoryId, u64), start: u64, from: &[Byte]) -> Result<()> {
        let Frozen { len, copy, .. } = *self.frozen(key)?;
        check_windows(len, &[start], from.len())?;
        self.copy_chunks(key, start..start + from.len() as u64)?;
        self.write(copy, start, from)
    }

    pub fn cut_frozen(&mut self, key: (MemoryId, u64), len: u64) -> Result<()> {
        let frozen = self.frozen(key)?;
        if len > frozen.len {
            return Err(Error::Invalid("a memory of a snapshot cannot grow"));
        }
        frozen.len = len;
        Ok(())
    }

    fn copy_chunks(&mut self, key: (MemoryId, u64), range: Range<u64>) -> Result<()> {
        let Frozen { source, len, copy, .. } = *self.frozen(key)?;
        let (mut bytes, end) = (Buffer::default(), range.end.min(len));
        for chunk in (range.start / CHUNK..end.div_ceil(CHUNK)).filter(|_| range.start < end) {
            if !self.frozen(key)?.copied.contains(&chunk) {
                bytes.resize(CHUNK.min(len - chunk * CHUNK) as usize)?;
                self.read(source, chunk * CHUNK, &mut bytes)?;
                self.write(copy, chunk * CHUNK, &bytes)?;
                self.frozen(key)?.copied.insert(chunk);
            }
        }
        Ok(())
    }

    fn frozen(&mut self, key: (MemoryId, u64)) -> Result<&mut Frozen> {
        self.views.get_mut(&key).ok_or(NOT_FROZEN)
    }
}
