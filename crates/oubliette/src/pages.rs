//! The pager, with nothing but the toolkit's traits showing.

use std::fmt;

use oubliette_pager::{Pager, PagerMemory};
use oubliette_primitives::{Byte, Memory, MemoryId, Persistent, Result, Space, Task};

/// The encrypted, authenticated [`Space`] in which a [`Vault`](crate::toolkit::Vault) keeps its
/// structure.
#[derive(Clone)]
pub struct Pages(pub(crate) Pager);

/// A [`Memory`] in [`Pages`].
pub struct PagesMemory(PagerMemory);

impl fmt::Debug for Pages {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Pages").finish_non_exhaustive()
    }
}

impl fmt::Debug for PagesMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PagesMemory").field("len", &self.len()).finish_non_exhaustive()
    }
}

impl Space for Pages {
    type Memory = PagesMemory;

    #[inline]
    fn create(&self, len: u64, unit: usize) -> Result<PagesMemory> {
        Space::create(&self.0, len, unit).map(PagesMemory)
    }

    #[inline]
    fn scratch(&self, len: u64) -> Result<PagesMemory> {
        self.0.scratch(len).map(PagesMemory)
    }

    #[inline]
    fn free(&self, memory: PagesMemory) -> Result<()> {
        self.0.free(memory.0)
    }

    #[inline]
    fn working_bytes(&self) -> usize {
        self.0.working_bytes()
    }

    #[inline]
    fn spread(&self, tasks: &mut [Task]) {
        self.0.spread(tasks);
    }
}

impl Persistent for Pages {
    fn id(&self, memory: &PagesMemory) -> MemoryId {
        Persistent::id(&self.0, &memory.0)
    }

    fn open(&self, id: MemoryId) -> Result<PagesMemory> {
        Persistent::open(&self.0, id).map(PagesMemory)
    }
}

impl Memory for PagesMemory {
    #[inline]
    fn len(&self) -> u64 {
        self.0.len()
    }

    #[inline]
    fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    fn resize(&mut self, len: u64) -> Result<()> {
        self.0.resize(len)
    }

    #[inline]
    fn read(&mut self, start: u64, into: &mut [Byte]) -> Result<()> {
        self.0.read(start, into)
    }

    #[inline]
    fn write(&mut self, start: u64, from: &[Byte]) -> Result<()> {
        self.0.write(start, from)
    }

    #[inline]
    fn lend<R>(
        &mut self,
        starts: &[u64],
        len: usize,
        work: impl FnOnce(&mut [&mut [Byte]]) -> R,
    ) -> Result<R> {
        self.0.lend(starts, len, work)
    }

    #[inline]
    fn prefetch(&mut self, starts: &[u64], len: usize) -> Result<()> {
        self.0.prefetch(starts, len)
    }

    #[inline]
    fn contiguous(&mut self) -> Option<&mut [Byte]> {
        self.0.contiguous()
    }
}
