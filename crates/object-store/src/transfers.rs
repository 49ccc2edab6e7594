//! Packs on their way to and from the bucket, through the cache.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use bytes::Bytes;
use oubliette_device::{Error, Result};

use crate::cache::Cache;
use crate::layout::Layout;
use crate::objects::{Objects, PARALLEL, Put, Task};
use crate::pack::{LARGEST, PackId};

/// How many scans are told apart, and how many packs one may skip.
const SCANS: usize = 8;
const STRIDE: u64 = 4;
/// How far a scan fetches ahead. With more, the first column of a query keeps the others waiting.
const WINDOW: usize = PARALLEL / 2;
/// Only a scan reads so many bytes at once, or a volume of wide blocks.
const SCANNED: usize = 96 << 10;

struct Upload {
    id: PackId,
    object: Bytes,
    /// Gone once it has failed.
    task: Option<Task<()>>,
}

pub(crate) struct Transfers {
    objects: Arc<dyn Objects>,
    pub cache: Arc<Cache>,
    uploads: VecDeque<Upload>,
    /// What is being fetched ahead, or was and has not been read since.
    prefetches: HashMap<PackId, Task<()>>,
    /// For each scan, the last pack that it needed from the bucket.
    scans: VecDeque<u64>,
    /// The last pack that a read waited for, in case the cache cannot keep it.
    latest: Option<(PackId, Bytes)>,
    blocks: Vec<u8>,
}

fn download(objects: &dyn Objects, cache: &Cache, id: PackId) -> Result<Bytes> {
    let object = objects.get(&id.path(), LARGEST)?.ok_or_else(|| damaged(id, "missing"))?;
    cache.insert(id, &object);
    Ok(object)
}

fn damaged(id: PackId, fault: &str) -> Error {
    Error::Damaged(format!("the bucket's object {} is {fault}", id.path()))
}

impl Transfers {
    pub fn new(objects: Arc<dyn Objects>, cache: Cache) -> Self {
        let (uploads, prefetches, scans, latest, blocks) = Default::default();
        Self { objects, cache: Arc::new(cache), uploads, prefetches, scans, latest, blocks }
    }

    /// Starts to send a pack. It is kept until that succeeds.
    pub fn upload(&mut self, id: PackId, object: Bytes) {
        let task = Some(self.send(id, object.clone()));
        self.uploads.push_back(Upload { id, object, task });
    }

    fn send(&self, id: PackId, object: Bytes) -> Task<()> {
        let cache = self.cache.clone();
        Task::start(&self.objects, move |objects| {
            cache.insert(id, &object);
            objects.put(&id.path(), object, Put::Always).map(drop)
        })
    }

    /// Waits until at most `most` packs are yet to reach the bucket.
    pub fn drain_to(&mut self, most: usize) -> Result<()> {
        while self.uploads.len() > most {
            let Upload { id, object, task } = &mut self.uploads[0];
            let (id, object, task) = (*id, object.clone(), task.take());
            task.unwrap_or_else(|| self.send(id, object)).wait()?;
            self.uploads.pop_front();
        }
        Ok(())
    }

    /// Drops every copy of what the bucket has.
    pub fn forget(&mut self) {
        self.prefetches.drain().for_each(|(_, task)| _ = task.wait());
        self.latest = None;
        self.cache.retain(|_| false);
    }

    /// Fills `into` with a pack's bytes from `start`.
    pub fn read(&mut self, id: PackId, start: usize, into: &mut [u8], all: &Layout) -> Result<()> {
        if let Some(task) = self.prefetches.remove(&id) {
            self.prefetch_after(id, all);
            // If it has failed, the request below says why.
            _ = task.wait();
        } else if into.len() >= SCANNED && self.scans.contains(&id.number) {
            // The scan need not reach its second pack to show itself.
            self.prefetch_after(id, all);
        }
        let uploads = self.uploads.iter().map(|upload| (upload.id, &upload.object));
        let mut held = uploads.chain(self.latest.iter().map(|(id, object)| (*id, object)));
        if held.any(|(held, object)| held == id && id.read(object, start, into).is_some())
            || self.cache.read(id, start, into, &mut self.blocks)
        {
            return Ok(());
        }
        self.prefetch_after(id, all);
        let (_, object) = self.latest.insert((id, download(&*self.objects, &self.cache, id)?));
        id.read(object, start, into).ok_or_else(|| damaged(id, "damaged"))
    }

    /// If the pack continues a scan, fetches those after it.
    fn prefetch_after(&mut self, id: PackId, layout: &Layout) {
        let continues = |last: &u64| (*last..=last + STRIDE).contains(&id.number);
        let scan = self.scans.iter().position(continues).and_then(|at| self.scans.remove(at));
        let most = (self.cache.capacity / LARGEST / 4).min(WINDOW as u64) as usize;
        let window = scan.map_or(0, |_| most);
        self.scans.push_front(id.number);
        self.scans.truncate(SCANS);

        if self.prefetches.len() > SCANS * most {
            self.prefetches.retain(|_, task| !task.is_finished());
        }
        let running = self.prefetches.values().filter(|task| !task.is_finished()).count();
        let next = layout.packs.range(id.number + 1..).filter(|(_, pack)| pack.live > 0);
        let next = next.take(window).filter_map(|(number, _)| layout.id(*number));
        let is_sent = |id: &PackId| self.uploads.iter().all(|upload| upload.id != *id);
        let missing = next.filter(|id| !self.prefetches.contains_key(id) && !self.cache.has(*id));
        for id in Vec::from_iter(missing.filter(is_sent).take(PARALLEL.saturating_sub(running))) {
            let cache = self.cache.clone();
            let fetch = move |objects: &dyn Objects| download(objects, &cache, id).map(drop);
            self.prefetches.insert(id, Task::start(&self.objects, fetch));
        }
    }
}
