//! Copies of packs in a local folder, of which the least recently used go first.
//!
//! Nothing depends on it. A file that is missing or damaged is a miss, and one that cannot be
//! written is left out. Several processes may share the folder.

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use oubliette_device::read_at;
use tempfile::NamedTempFile;

use crate::pack::{PackId, span};

const MOST_OPEN_FILES: usize = 128;

pub(crate) struct Cache {
    folder: PathBuf,
    pub capacity: u64,
    index: Mutex<Index>,
}

#[derive(Default)]
struct Index {
    /// The size of each file, and the time of its last use.
    entries: HashMap<PackId, (u64, u64)>,
    by_use: BTreeMap<u64, PackId>,
    clock: u64,
    bytes: u64,
    open: HashMap<PackId, Arc<File>>,
}

impl Index {
    fn add(&mut self, id: PackId, size: u64) {
        self.clock += 1;
        self.bytes += size;
        self.entries.insert(id, (size, self.clock));
        self.by_use.insert(self.clock, id);
    }

    fn take(&mut self, id: PackId) -> Option<u64> {
        let (size, used) = self.entries.remove(&id)?;
        self.by_use.remove(&used);
        self.bytes -= size;
        Some(size)
    }

    fn remove(&mut self, id: PackId, folder: &Path) {
        self.take(id);
        self.open.remove(&id);
        _ = fs::remove_file(folder.join(id.name()));
    }

    fn shrink_to(&mut self, bytes: u64, folder: &Path) {
        while self.bytes > bytes
            && let Some((_, &oldest)) = self.by_use.first_key_value()
        {
            self.remove(oldest, folder);
        }
    }
}

impl Cache {
    pub fn open(folder: &Path, capacity: u64) -> io::Result<Self> {
        fs::create_dir_all(folder)?;
        let mut found = Vec::new();
        for entry in fs::read_dir(folder)?.flatten() {
            match (entry.file_name().to_str().and_then(PackId::parse), entry.metadata()) {
                (Some(id), Ok(file)) => found.push((file.modified().ok(), id, file.len())),
                // A draft that a crash has left.
                _ => _ = fs::remove_file(entry.path()),
            }
        }
        found.sort_by_key(|(written, ..)| *written);
        let mut index = Index::default();
        found.into_iter().for_each(|(_, id, size)| index.add(id, size));
        index.shrink_to(capacity, folder);
        Ok(Self { folder: folder.into(), capacity, index: Mutex::new(index) })
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        self.index.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn has(&self, id: PackId) -> bool {
        self.index().entries.contains_key(&id)
    }

    /// Fills `into` with a pack's bytes from `start`, if it has them whole.
    pub fn read(&self, id: PackId, start: usize, into: &mut [u8], blocks: &mut Vec<u8>) -> bool {
        let Some(file) = self.file(id) else { return false };
        let span = span(start, into.len());
        blocks.resize(blocks.len().max(span.len()), 0);
        let blocks = &mut blocks[..span.len()];
        let is_whole = read_at(&file, span.start as u64, blocks).is_ok()
            && id.unframe(blocks, start, into).is_some();
        if !is_whole {
            self.remove(id);
        }
        is_whole
    }

    fn file(&self, id: PackId) -> Option<Arc<File>> {
        let mut index = self.index();
        let size = index.take(id)?;
        if !index.open.contains_key(&id) {
            let file = File::open(self.folder.join(id.name())).ok()?;
            if index.open.len() >= MOST_OPEN_FILES {
                index.open.clear();
            }
            index.open.insert(id, Arc::new(file));
        }
        index.add(id, size);
        index.open.get(&id).cloned()
    }

    pub fn insert(&self, id: PackId, object: &[u8]) {
        let (mut index, size) = (self.index(), object.len() as u64);
        let Some(rest) = self.capacity.checked_sub(size) else { return };
        index.remove(id, &self.folder);
        index.shrink_to(rest, &self.folder);
        // The room is taken while the file is written, and readers are not kept waiting.
        index.bytes += size;
        let has_room = index.bytes <= self.capacity;
        drop(index);
        let is_written = has_room && self.write(id, object).is_ok();
        let mut index = self.index();
        index.bytes -= size;
        if is_written {
            index.take(id);
            index.add(id, size);
        }
    }

    fn write(&self, id: PackId, object: &[u8]) -> io::Result<()> {
        fs::create_dir_all(&self.folder)?;
        let mut draft = NamedTempFile::new_in(&self.folder)?;
        draft.write_all(object)?;
        Ok(draft.persist(self.folder.join(id.name())).map(drop)?)
    }

    pub fn remove(&self, id: PackId) {
        self.index().remove(id, &self.folder);
    }

    /// Removes the packs that are not `needed`.
    pub fn retain(&self, needed: impl Fn(PackId) -> bool) {
        let mut index = self.index();
        for id in Vec::from_iter(index.entries.keys().copied().filter(|id| !needed(*id))) {
            index.remove(id, &self.folder);
        }
    }

    /// A file without a name, on the cache's disk.
    pub fn temporary_file(&self) -> io::Result<File> {
        fs::create_dir_all(&self.folder).and_then(|()| tempfile::tempfile_in(&self.folder))
    }
}
