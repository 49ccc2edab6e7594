//! The machine under a simulated store: a disk that fails, and a host that watches.

use std::collections::HashMap;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use oubliette::Canceller;
use oubliette::internal::Machine;
use oubliette_device::simulation::SimulatedDevice;
use oubliette_device::{self as device, Device, FileDevice};
use oubliette_pager::Pager;
use oubliette_primitives::Random;
use oubliette_testkit::TEST;

use crate::seen::Seen;

/// Where the two headers lie.
pub const HEADERS: Range<u64> = 4096..3 * 4096;

/// A clone is another handle to it.
#[derive(Clone)]
pub struct Host {
    state: Arc<Mutex<State>>,
    /// The number of the enclave that it serves, if it serves only one.
    enclave: Option<u64>,
}

pub struct State {
    pub disk: SimulatedDevice,
    /// What an enclave has had the host keep.
    pub sealed: Vec<u8>,
    pub enclaves_ended: u64,
    random: Random,
    /// The process is being killed, so that nothing more of it reaches the disk.
    pub deaf: bool,
    /// The disk works again straight after its next failure.
    pub recovers: bool,
    /// So many more calls succeed before an outage.
    pub outage: Option<u64>,
    /// The disk has failed, or was full, in this life of the process.
    pub failed: bool,
    /// What cancels the owner's request, after so many more reads, writes and ORAM paths.
    pub cancellation: Option<(u64, Canceller)>,
    pub header_writes: u64,
    pub syncs: u64,
    /// All that was read or written.
    pub touched: Vec<Range<u64>>,
    /// The writes that are yet to be looked through, joined where one continues another.
    stretches: Vec<Vec<u8>>,
    stretch_ending_at: HashMap<u64, usize>,
    /// Each disk that the host has made up, unless it was a whole store.
    pub forgeries: Vec<Vec<u8>>,
    pub seen: Seen,
    earlier: Arc<Seen>,
    pub showed_a_path_again: bool,
}

impl Host {
    pub fn new(disk: SimulatedDevice, random: Random, earlier: Arc<Seen>) -> Self {
        let state = State {
            disk,
            sealed: Vec::new(),
            enclaves_ended: 0,
            random,
            deaf: false,
            recovers: false,
            outage: None,
            failed: false,
            cancellation: None,
            header_writes: 0,
            syncs: 0,
            touched: Vec::new(),
            stretches: Vec::new(),
            stretch_ending_at: HashMap::new(),
            forgeries: Vec::new(),
            seen: Seen::default(),
            earlier,
            showed_a_path_again: false,
        };
        Self { state: Arc::new(Mutex::new(state)), enclave: None }
    }

    /// A handle that works until the next enclave ends.
    pub fn for_new_enclave(&self) -> Self {
        Self { enclave: Some(self.state().enclaves_ended), ..self.clone() }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Does some work for the process, unless that is dead.
    pub fn call<T>(&self, work: impl FnOnce(&mut State) -> device::Result<T>) -> device::Result<T> {
        let state = &mut *self.state();
        if state.deaf || self.enclave.is_some_and(|number| number < state.enclaves_ended) {
            return Err(io::Error::other("the process was killed").into());
        } else if state.outage == Some(0) {
            state.failed = true;
            return Err(io::Error::other("a simulated outage").into());
        }
        state.outage.iter_mut().for_each(|left| *left -= 1);
        let outcome = work(state);
        state.failed |= state.disk.has_crashed() || matches!(outcome, Err(device::Error::Full));
        if state.recovers && state.disk.has_crashed() {
            state.disk.restart();
        }
        outcome
    }
}

impl State {
    /// Panics if what was written since the last call reuses a nonce.
    pub fn check_nonces(&mut self) {
        self.stretch_ending_at.clear();
        for stretch in self.stretches.drain(..) {
            self.seen.note_records(&stretch, &self.earlier, &self.forgeries);
        }
    }

    /// Ends all faults of the disk. What it has not synced is still at risk.
    pub fn mend(&mut self) {
        (self.failed, self.recovers, self.outage) = (false, false, None);
        self.disk.restart();
        self.disk.set_capacity(None);
    }

    pub fn cancel_after(&mut self, accesses: u64, canceller: Canceller) {
        self.cancellation = Some((accesses + 1, canceller));
        self.note_access();
    }

    /// Cancelling from within an access needs no clock, and so strikes at the same point each time.
    fn note_access(&mut self) {
        self.cancellation.iter_mut().for_each(|(left, _)| *left -= 1);
        if let Some((_, canceller)) = self.cancellation.take_if(|(left, _)| *left == 0) {
            canceller.cancel();
        }
    }

    fn note_write(&mut self, offset: u64, bytes: &[u8]) {
        let end = offset + bytes.len() as u64;
        self.touched.push(offset..end);
        self.header_writes += u64::from(HEADERS.contains(&offset));
        // The label is in the clear, and starts alike in all stores.
        if offset < HEADERS.start {
            return;
        }
        let stretch = self.stretch_ending_at.remove(&offset).unwrap_or_else(|| {
            self.stretches.push(Vec::new());
            self.stretches.len() - 1
        });
        self.stretches[stretch].extend_from_slice(bytes);
        self.stretch_ending_at.insert(end, stretch);
    }
}

impl Machine for Host {
    fn random(&self) -> oubliette_protocol::Result<Random> {
        Ok(Random::new(&mut self.state().random))
    }

    fn disk(&self, _: FileDevice) -> Box<dyn Device> {
        Box::new(self.clone())
    }

    fn opened(&self, pager: &Pager) {
        let host = self.clone();
        pager.watch(move |block, leaf| {
            let (path, state) =
                ((block.declassify(TEST), leaf.declassify(TEST)), &mut *host.state());
            state.note_access();
            state.showed_a_path_again |=
                !state.seen.paths.insert(path) || state.earlier.paths.contains(&path);
        });
    }
}

impl Device for Host {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> device::Result<()> {
        self.call(|state| {
            state.note_access();
            state.touched.extend(batch.iter().map(|(at, into)| *at..at + into.len() as u64));
            state.disk.read(batch)
        })
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> device::Result<()> {
        self.call(|state| {
            state.note_access();
            batch.iter().for_each(|(offset, bytes)| state.note_write(*offset, bytes));
            state.disk.write(batch)
        })
    }

    fn sync(&mut self) -> device::Result<()> {
        self.call(|state| {
            state.syncs += 1;
            state.disk.sync()
        })
    }

    fn size(&mut self) -> device::Result<u64> {
        self.call(|state| state.disk.size())
    }

    fn truncate(&mut self, size: u64) -> device::Result<()> {
        self.call(|state| state.disk.truncate(size))
    }
}
