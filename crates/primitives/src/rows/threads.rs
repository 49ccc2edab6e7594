//! Sharing work among the threads of a space.
//!
//! Work is cut by its size alone, so the tasks are the same however many threads there are. No
//! task uses the space, so what its storage sees does not depend on their timing.

use alloc::vec::Vec;

use super::tile::depth;
use crate::{Space, Task};

/// Fewer bytes than this are done sooner than another thread can join in.
const WORTH_SHARING: usize = 256 << 10;
/// Parts of this size stay in a core's second-level cache.
const PART_BYTES: usize = 256 << 10;
/// Blocks of this size stay in the cache that the cores share, so each is finished before the next.
pub(super) const BLOCK_BYTES: usize = 8 << 20;
/// How many tasks a pass over a block is cut into.
pub(super) const SHARES: usize = 32;

/// [`Space::spread`] behind a pointer, so that the networks are compiled once.
pub(super) trait Spread {
    fn spread(&self, tasks: &mut [Task]);
}

impl<S: Space> Spread for S {
    fn spread(&self, tasks: &mut [Task]) {
        Space::spread(self, tasks);
    }
}

/// The threads of a space, or this one alone.
#[derive(Clone, Copy)]
pub(super) struct Threads<'a>(Option<&'a dyn Spread>);

impl<'a> Threads<'a> {
    pub const ONE: Self = Self(None);

    pub fn of(space: &'a impl Space) -> Self {
        Self(Some(space))
    }

    /// Those that are worth calling on for so many bytes.
    pub fn for_bytes(self, bytes: usize) -> Self {
        Self(self.0.filter(|_| bytes >= WORTH_SHARING))
    }

    pub fn are_shared(self) -> bool {
        self.0.is_some()
    }

    /// Does `work` on each item, in any order.
    pub fn each<T: Send>(self, items: impl Iterator<Item = T>, work: impl Fn(T) + Sync) {
        let Some(threads) = self.0 else { return items.for_each(work) };
        let work = &work;
        let once = |mut item: Option<T>| move || item.take().into_iter().for_each(work);
        let mut tasks = Vec::from_iter(items.map(Some).map(once));
        threads.spread(&mut Vec::from_iter(tasks.iter_mut().map(|task| task as Task)));
    }
}

/// How many rows of so many `words` fit in `bytes`: a power of two, and at least two groups.
pub(super) fn rows_in(bytes: usize, words: usize) -> usize {
    ((bytes / 8) >> depth(words as u64)).max(8)
}

/// How many of `len` rows one task takes through all the layers among them.
pub(super) fn part_rows(len: usize, words: usize) -> usize {
    rows_in(PART_BYTES, words).min(len.next_power_of_two() / 8).max(8)
}
