//! A faulty device for tests. The same seed gives the same faults.

use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use crate::memory::Image;
use crate::{Device, Error, Result};

const SECTOR: u64 = 4096;

/// A disk with a volatile cache, which can crash, fill up and lie. A clone is another handle to it.
#[derive(Clone)]
pub struct SimulatedDevice(Arc<Mutex<Disk>>);

#[derive(Default)]
struct Disk {
    visible: Image,
    unsynced: Vec<Change>,
    /// Applied from last to first, these bring back the image of the last sync.
    undo: Vec<Change>,
    steps: u64,
    crash_at: Option<u64>,
    crashed: bool,
    capacity: Option<u64>,
    ignores_sync: bool,
    random: SplitMix64,
}

enum Change {
    Write(u64, Vec<u8>),
    Truncate(u64),
}

impl SimulatedDevice {
    /// An empty disk.
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(Disk { random: SplitMix64(seed), ..Disk::default() })))
    }

    /// How many writes, truncations and syncs were asked for. Each write of a batch counts.
    pub fn steps(&self) -> u64 {
        self.disk().steps
    }

    /// Lets so many more steps succeed. The next is cut short, and all calls then fail until a
    /// [`restart`](Self::restart) or a [`power_cut`](Self::power_cut).
    pub fn crash_after(&self, steps: u64) {
        let mut disk = self.disk();
        disk.crash_at = Some(disk.steps.saturating_add(steps));
    }

    /// Whether the planned crash has come.
    pub fn has_crashed(&self) -> bool {
        self.disk().crashed
    }

    /// Ends a crash of the process alone: unsynced changes are still visible, and still at risk.
    pub fn restart(&self) {
        let mut disk = self.disk();
        (disk.crash_at, disk.crashed) = (None, false);
    }

    /// Loses, tears and reorders the unsynced changes, and restarts.
    pub fn power_cut(&self) {
        self.restart();
        self.disk().power_cut();
    }

    /// Makes writes past `capacity` bytes fail with [`Error::Full`], or lifts the limit.
    pub fn set_capacity(&self, capacity: Option<u64>) {
        self.disk().capacity = capacity;
    }

    /// Makes syncs succeed without doing anything: a faulty control.
    pub fn ignore_syncs(&self) {
        self.disk().ignores_sync = true;
    }

    /// A copy of the bytes that reads would see.
    pub fn snapshot(&self) -> Vec<u8> {
        self.disk().visible.0.clone()
    }

    /// Changes the bytes for good, as a hostile host would: to corrupt, swap, cut or replay them.
    pub fn tamper(&self, change: impl FnOnce(&mut Vec<u8>)) {
        let mut disk = self.disk();
        change(&mut disk.visible.0);
        disk.settle();
    }

    fn disk(&self) -> MutexGuard<'_, Disk> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Device for SimulatedDevice {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> Result<()> {
        let disk = self.disk();
        disk.alive()?;
        disk.visible.read(batch)
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> Result<()> {
        let mut disk = self.disk();
        batch.iter().try_for_each(|(offset, from)| disk.write(*offset, from))
    }

    fn sync(&mut self) -> Result<()> {
        let mut disk = self.disk();
        disk.step()?;
        disk.alive()?;
        if !disk.ignores_sync {
            disk.settle();
        }
        Ok(())
    }

    fn size(&mut self) -> Result<u64> {
        let disk = self.disk();
        disk.alive().map(|()| disk.visible.size())
    }

    fn truncate(&mut self, size: u64) -> Result<()> {
        let mut disk = self.disk();
        disk.step()?;
        if size > disk.room() {
            return Err(Error::Full);
        }
        disk.change(Change::Truncate(size))?;
        disk.alive()
    }
}

impl Change {
    fn apply(&self, image: &mut Image) -> Result<()> {
        match self {
            Self::Write(offset, bytes) => image.write(*offset, bytes),
            Self::Truncate(size) => image.truncate(*size),
        }
    }
}

impl Disk {
    fn alive(&self) -> Result<()> {
        if self.crashed { Err(io::Error::other("a simulated crash").into()) } else { Ok(()) }
    }

    fn step(&mut self) -> Result<()> {
        self.alive()?;
        self.crashed = self.crash_at == Some(self.steps);
        self.steps += 1;
        Ok(())
    }

    fn room(&self) -> u64 {
        self.capacity.map_or(u64::MAX, |capacity| capacity.max(self.visible.size()))
    }

    fn change(&mut self, change: Change) -> Result<()> {
        let size = self.visible.size();
        let (start, end) = match &change {
            Change::Write(offset, bytes) => (*offset, offset.saturating_add(bytes.len() as u64)),
            Change::Truncate(new_size) => (*new_size, size),
        };
        let (start, end) = (start.min(size), end.min(size));
        let lost = self.visible.0[start as usize..end as usize].to_vec();
        change.apply(&mut self.visible)?;
        self.undo.extend([Change::Write(start, lost), Change::Truncate(size)]);
        self.unsynced.push(change);
        Ok(())
    }

    fn settle(&mut self) {
        self.unsynced.clear();
        self.undo.clear();
    }

    fn write(&mut self, offset: u64, from: &[u8]) -> Result<()> {
        self.step()?;
        let mut len = (from.len() as u64).min(self.room().saturating_sub(offset));
        if self.crashed && self.random.below(2) == 0 {
            len = self.random.below(len + 1);
        }
        if len > 0 {
            self.change(Change::Write(offset, from[..len as usize].to_vec()))?;
        }
        self.alive()?;
        if len < from.len() as u64 { Err(Error::Full) } else { Ok(()) }
    }

    fn power_cut(&mut self) {
        while let Some(undo) = self.undo.pop() {
            undo.apply(&mut self.visible).expect("the image once had these bytes");
        }
        let mut changes = std::mem::take(&mut self.unsynced);
        while !changes.is_empty() {
            let change = changes.swap_remove(self.random.below(changes.len() as u64) as usize);
            // A change that cannot be made is one more lost change.
            let _ = match (self.random.below(3), change) {
                (0, _) => Ok(()),
                (1, Change::Write(offset, bytes)) => self.tear(offset, &bytes),
                (_, change) => change.apply(&mut self.visible),
            };
        }
    }

    /// Each sector is written, left alone, or filled with noise, beyond the write's own ends too.
    fn tear(&mut self, mut offset: u64, mut bytes: &[u8]) -> Result<()> {
        while !bytes.is_empty() {
            let within = offset % SECTOR;
            let (piece, rest) = bytes.split_at(bytes.len().min((SECTOR - within) as usize));
            match self.random.below(3) {
                0 => self.visible.write(offset, piece)?,
                1 => {
                    let noise: Vec<u8> =
                        (0..SECTOR).map(|_| self.random.below(256) as u8).collect();
                    self.visible.write(offset - within, &noise)?;
                }
                _ => {}
            }
            (offset, bytes) = (offset + piece.len() as u64, rest);
        }
        Ok(())
    }
}

#[derive(Default)]
struct SplitMix64(u64);

impl SplitMix64 {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        (mixed ^ (mixed >> 31)) % bound
    }
}
