use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use oubliette_primitives::{
    Byte, Error, Heap, HeapMemory, Memory, MemoryId, Persistent, Result, SecretBytes, Space,
};

/// What was done to a memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
// A whole word, or padding would carry bytes of the stack into the log, where tests of wiping see them.
#[repr(u64)]
pub enum Kind {
    Resize,
    Read,
    Write,
    Lend,
    Prefetch,
}

/// One call on a memory, as a host with no cache in its way would see it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct Access {
    pub memory: MemoryId,
    pub kind: Kind,
    pub starts: Vec<u64>,
    pub len: u64,
}

impl Access {
    /// All but the addresses.
    pub fn shape(&self) -> (MemoryId, Kind, usize, u64) {
        (self.memory, self.kind, self.starts.len(), self.len)
    }
}

/// A persistent space in plain memory that logs every access, and marks what is read as secret.
#[derive(Clone)]
pub struct Recorder {
    shared: Arc<Mutex<Shared>>,
    working_bytes: usize,
}

#[derive(Default)]
struct Shared {
    memories: BTreeMap<MemoryId, Arc<Mutex<HeapMemory>>>,
    made: u64,
    log: Vec<Access>,
}

/// A memory of a [`Recorder`]. It is never contiguous, so that no access goes unseen.
pub struct Recorded {
    recorder: Recorder,
    id: MemoryId,
    bytes: Arc<Mutex<HeapMemory>>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self::with_working_bytes(1 << 20)
    }
}

impl Recorder {
    /// A space that allows algorithms only so many bytes of buffers.
    pub fn with_working_bytes(working_bytes: usize) -> Self {
        Self { shared: Arc::default(), working_bytes }
    }

    /// The accesses since the last call.
    pub fn take(&self) -> Vec<Access> {
        std::mem::take(&mut self.shared().log)
    }

    /// The bytes in lasting memories that have not been freed.
    pub fn held_bytes(&self) -> u64 {
        self.shared().memories.values().map(|memory| memory.lock().unwrap().len()).sum()
    }

    /// Whether `marker` stands in some lasting memory.
    pub fn holds(&self, marker: &[u8]) -> bool {
        self.shared().memories.values().any(|memory| {
            let bytes = memory.lock().unwrap().contiguous().unwrap().declassify(crate::TEST);
            bytes.windows(marker.len()).any(|window| window == marker)
        })
    }

    /// A separate space with a copy of each lasting memory: what a restart would find.
    pub fn snapshot(&self) -> Self {
        let copy = Self::with_working_bytes(self.working_bytes);
        let shared = self.shared();
        copy.shared().made = shared.made;
        for (id, memory) in &shared.memories {
            let mut memory = memory.lock().unwrap();
            let mut twin = Heap.scratch(memory.len()).unwrap();
            twin.write(0, memory.contiguous().unwrap()).unwrap();
            copy.shared().memories.insert(*id, Arc::new(Mutex::new(twin)));
        }
        copy
    }

    fn shared(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap()
    }
}

impl Space for Recorder {
    type Memory = Recorded;

    fn create(&self, len: u64, _unit: usize) -> Result<Recorded> {
        let memory = self.scratch(len)?;
        self.shared().memories.insert(memory.id, memory.bytes.clone());
        Ok(memory)
    }

    fn scratch(&self, len: u64) -> Result<Recorded> {
        let id = {
            let mut shared = self.shared();
            shared.made += 1;
            MemoryId(shared.made)
        };
        let mut memory = Recorded { recorder: self.clone(), id, bytes: Arc::default() };
        memory.resize(len)?;
        Ok(memory)
    }

    fn free(&self, memory: Recorded) -> Result<()> {
        self.shared().memories.remove(&memory.id);
        Ok(())
    }

    fn working_bytes(&self) -> usize {
        self.working_bytes
    }
}

impl Persistent for Recorder {
    fn id(&self, memory: &Recorded) -> MemoryId {
        memory.id
    }

    fn open(&self, id: MemoryId) -> Result<Recorded> {
        let bytes = self.shared().memories.get(&id).cloned();
        let bytes = bytes.ok_or(Error::Invalid("no memory has that name"))?;
        Ok(Recorded { recorder: self.clone(), id, bytes })
    }
}

impl Recorded {
    fn log(&self, kind: Kind, starts: &[u64], len: u64) -> MutexGuard<'_, HeapMemory> {
        let access = Access { memory: self.id, kind, starts: starts.to_vec(), len };
        self.recorder.shared().log.push(access);
        self.bytes.lock().unwrap()
    }
}

impl Memory for Recorded {
    fn len(&self) -> u64 {
        self.bytes.lock().unwrap().len()
    }

    fn resize(&mut self, len: u64) -> Result<()> {
        self.log(Kind::Resize, &[], len).resize(len)
    }

    fn read(&mut self, start: u64, into: &mut [Byte]) -> Result<()> {
        self.log(Kind::Read, &[start], into.len() as u64).read(start, into)?;
        oubliette_primitives::memcheck::classify(into);
        Ok(())
    }

    fn write(&mut self, start: u64, from: &[Byte]) -> Result<()> {
        self.log(Kind::Write, &[start], from.len() as u64).write(start, from)
    }

    fn lend<R>(
        &mut self,
        starts: &[u64],
        len: usize,
        work: impl FnOnce(&mut [&mut [Byte]]) -> R,
    ) -> Result<R> {
        self.log(Kind::Lend, starts, len as u64).lend(starts, len, |windows| {
            windows.iter_mut().for_each(|window| oubliette_primitives::memcheck::classify(*window));
            work(windows)
        })
    }

    fn prefetch(&mut self, starts: &[u64], len: usize) -> Result<()> {
        self.log(Kind::Prefetch, starts, len as u64).prefetch(starts, len)
    }
}
