//! The numbered manifests in a bucket: following them, adding to them, and collecting garbage.

use std::collections::HashSet;
use std::sync::Arc;

use bytes::Bytes;
use oubliette_device::{Error, Result};

use crate::layout::{Layout, Manifest};
use crate::objects::{Objects, PARALLEL, Task, create, failure, put};
use crate::pack::{self, PackId, WriterId};

const FOLDER: &str = "manifests";

/// How often a reader starts again because the writer has moved on, or a takeover is beaten.
const ATTEMPTS: usize = 100;

fn name(number: u64) -> String {
    format!("{number:020}")
}

fn path(number: u64) -> String {
    format!("{FOLDER}/{}", name(number))
}

/// The numbers of the manifests after `last`, in order.
fn numbers_after(objects: &dyn Objects, last: u64) -> Result<Vec<u64>> {
    let names = objects.list(FOLDER, &name(last))?;
    let number = |found: &String| found.parse().ok().filter(|number| name(*number) == *found);
    let mut numbers = Vec::from_iter(names.iter().filter_map(number));
    numbers.retain(|number| (last + 1..1 << 62).contains(number));
    numbers.sort_unstable();
    numbers.dedup();
    Ok(numbers)
}

fn damaged() -> Error {
    let way_out = "restore a backup under another prefix";
    Error::Damaged(format!("the bucket's manifests are damaged, or some are missing; {way_out}"))
}

pub(crate) struct Journal {
    pub objects: Arc<dyn Objects>,
    /// The numbers of the last manifest that was read or written, and of the last whole one.
    pub last: u64,
    last_whole: u64,
}

impl Journal {
    pub fn new(objects: Arc<dyn Objects>) -> Self {
        Self { objects, last: 0, last_whole: 0 }
    }

    /// How many manifests an opening reads beside the whole one.
    pub fn length(&self) -> u64 {
        self.last - self.last_whole
    }

    /// Brings `layout` up to the manifest `end`, or to the newest.
    pub fn follow(&mut self, layout: &mut Layout, end: u64) -> Result<()> {
        let mut former = None;
        for _ in 0..ATTEMPTS {
            let mut numbers = numbers_after(&*self.objects, self.last)?;
            numbers.retain(|number| *number <= end);
            let newest = numbers.last().copied().unwrap_or(self.last);
            if let Some(chain) = self.fetch(&numbers)? {
                for (number, manifest, gained) in chain.into_iter().rev() {
                    self.last_whole = if manifest.is_whole { number } else { self.last_whole };
                    if layout.replay(manifest, &gained).is_none() {
                        (*layout, self.last, self.last_whole) = Default::default();
                        return Err(damaged());
                    }
                }
                self.last = newest;
                return Ok(());
            }
            // A writer may have collected them meanwhile, but then the list has changed.
            if former.replace(numbers.clone()) == Some(numbers) {
                break;
            }
        }
        Err(damaged())
    }

    /// Fails unless one who opened the bucket now could come as far.
    pub fn check(&self) -> Result<()> {
        let mut anew = Self::new(self.objects.clone());
        anew.follow(&mut Layout::default(), self.last)?;
        if anew.last == self.last { Ok(()) } else { Err(damaged()) }
    }

    /// The manifests back to a whole one or to the last that is known, unless one is missing.
    fn fetch(&self, numbers: &[u64]) -> Result<Option<Vec<(u64, Manifest, Bytes)>>> {
        let mut chain = Vec::new();
        let mut next = numbers.last().copied().unwrap_or(self.last);
        for some in numbers.rchunks(3 * PARALLEL) {
            let start = |&number: &u64| {
                let get = move |from: &dyn Objects| from.get(&path(number), u32::MAX.into());
                (number, Task::start(&self.objects, get))
            };
            for (number, task) in Vec::from_iter(some.iter().rev().map(start)) {
                let Some(bytes) = task.wait()?.filter(|_| number == next) else { return Ok(None) };
                let (manifest, gained) = Manifest::decode(&bytes).ok_or_else(damaged)?;
                let is_whole = manifest.is_whole;
                chain.push((number, manifest, gained));
                if is_whole {
                    return Ok(Some(chain));
                }
                next -= 1;
            }
        }
        Ok((next == self.last).then_some(chain))
    }

    /// Takes the next number from whoever is writing. An attempt that is beaten is a single request,
    /// and a commit is two, so this outruns even a busy writer.
    pub fn fence(&self) -> Result<WriterId> {
        let salt = getrandom::u64().map_err(|error| failure(error.to_string()))?;
        let mut last = self.last;
        for _ in 0..ATTEMPTS {
            let writer = WriterId { epoch: last + 1, salt };
            last = writer.epoch;
            // One whose answer was lost seems beaten. It changes nothing, so it does no harm.
            if put(&*self.objects, &path(last), &Manifest::fence(writer))? {
                match numbers_after(&*self.objects, last)?.last() {
                    None => return Ok(writer),
                    Some(&newest) => last = newest,
                }
            }
        }
        Err(Error::InUse)
    }

    /// Adds a manifest, and says whether this is still the writer. After an error it must be given
    /// the same one again.
    pub fn append(&mut self, manifest: &Bytes, is_whole: bool) -> Result<bool> {
        let number = self.last + 1;
        // A stalled writer can create a manifest that was collected. The newest never is, though.
        if !create(&*self.objects, &path(number), manifest)? || self.has_any_after(number)? {
            return Ok(false);
        }
        self.last = number;
        self.last_whole = if is_whole { number } else { self.last_whole };
        Ok(true)
    }

    pub fn has_any_after(&self, number: u64) -> Result<bool> {
        Ok(!numbers_after(&*self.objects, number)?.is_empty())
    }

    /// Deletes what was made before the whole manifest that `writer` has just added, and is not
    /// `needed` by it. However late that happens, no later manifest can need it either.
    pub fn collect(&self, writer: WriterId, open: u64, needed: HashSet<PackId>) -> Task<()> {
        let whole = self.last_whole;
        Task::start(&self.objects, move |objects| {
            let is_earlier = |id: &PackId| {
                id.writer.epoch < writer.epoch || id.writer == writer && id.number < open
            };
            let manifests = numbers_after(objects, 0)?.into_iter().filter(|it| *it < whole);
            let names = objects.list(pack::FOLDER, "")?;
            let packs = names.iter().filter_map(|name| PackId::parse(name));
            let packs = packs.filter(|id| is_earlier(id) && !needed.contains(id));
            objects.delete(manifests.map(path).chain(packs.map(PackId::path)).collect())
        })
    }
}
