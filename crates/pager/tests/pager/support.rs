use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use oubliette_device::{Device, Operation, Traced};
use oubliette_pager::{Key, Pager, PagerMemory, StoreId};
use oubliette_primitives::{Memory, Persistent, Random, Result, as_secret, as_secret_mut};

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
pub const ID: StoreId = StoreId([7; 32]);
pub const LOG_START: usize = 12 * KIB;

pub fn key() -> Key {
    Key::from_bytes(&[9; 32])
}

/// A generator unlike any before.
pub fn fresh() -> Random {
    static SEED: AtomicU64 = AtomicU64::new(0);
    oubliette_testkit::random(SEED.fetch_add(1, Relaxed))
}

pub fn create(device: &(impl Device + Clone + 'static), budget: usize) -> Pager {
    Pager::create(device.clone(), ID, &key(), budget, &mut fresh()).unwrap()
}

pub fn open(device: &(impl Device + Clone + 'static), budget: usize) -> Result<Pager> {
    Pager::open(device.clone(), &key(), budget, &mut fresh())
}

pub fn read(memory: &mut PagerMemory, start: usize, len: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0xee; len];
    memory.read(start as u64, as_secret_mut(&mut bytes)).map(|()| bytes)
}

pub fn read_all(memory: &mut PagerMemory) -> Result<Vec<u8>> {
    read(memory, 0, memory.len() as usize)
}

/// Makes `bytes` the contents of the root, and commits.
pub fn store(pager: &Pager, bytes: &[u8]) -> Result<()> {
    let mut memory = match pager.root() {
        Some(root) => pager.open_memory(root)?,
        None => pager.create_memory(0, 4 * KIB)?,
    };
    memory.resize(bytes.len() as u64)?;
    memory.write(0, as_secret(bytes))?;
    pager.set_root(pager.id(&memory))?;
    pager.commit()
}

/// The contents of the root.
pub fn load(pager: &Pager) -> Result<Vec<u8>> {
    pager.root().map_or(Ok(Vec::new()), |root| read_all(&mut pager.open_memory(root)?))
}

/// The operations on a device.
#[derive(Clone, Default)]
pub struct Trace(Arc<Mutex<Vec<Operation>>>);

impl Trace {
    pub fn watch<D: Device>(&self, device: D) -> impl Device + use<D> {
        let trace = self.0.clone();
        Traced::new(device, move |operation| trace.lock().unwrap().push(operation))
    }

    pub fn take(&self) -> Vec<Operation> {
        std::mem::take(&mut self.0.lock().unwrap())
    }

    /// The bytes read and written since the trace was last taken.
    pub fn bytes(&self) -> (usize, usize) {
        self.take().into_iter().fold((0, 0), |(read, written), operation| match operation {
            Operation::Read { len, .. } => (read + len as usize, written),
            Operation::Write { len, .. } => (read, written + len as usize),
            _ => (read, written),
        })
    }
}

/// Public random choices.
pub struct Dice(Random);

impl Dice {
    pub fn new(seed: u64) -> Self {
        Self(oubliette_testkit::random(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.below(bound as u64).declassify(oubliette_testkit::TEST) as usize
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    /// A short random pattern, repeated: long runs of randomness are slow to draw.
    pub fn bytes(&mut self, len: usize) -> Vec<u8> {
        let mut pattern = [0; 61];
        self.0.fill(as_secret_mut(&mut pattern));
        let mut bytes = pattern.repeat(len / pattern.len() + 1);
        bytes.truncate(len);
        bytes
    }
}
