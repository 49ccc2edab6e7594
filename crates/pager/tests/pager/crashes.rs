use oubliette_device::simulation::SimulatedDevice;
use oubliette_device::{Device, Result as DeviceResult};
use oubliette_pager::{Pager, Position};
use oubliette_primitives::{Error, Memory, Persistent, Result, Space, as_secret};
use oubliette_testkit::TEST;

use crate::support::*;
use crate::workload::{Contents, Workload, holds};

/// What the store may hold after a crash.
struct Promise {
    acknowledged: Contents,
    attempted: Contents,
    pin: Position,
}

impl Promise {
    fn new(pager: &Pager, contents: Contents) -> Self {
        Self { acknowledged: contents.clone(), attempted: contents, pin: pager.position() }
    }

    fn commit(&mut self, pager: &Pager, contents: &Contents) -> Result<()> {
        self.attempted = contents.clone();
        pager.commit()?;
        *self = Self::new(pager, contents.clone());
        Ok(())
    }

    /// Reopens the store. What it is found to hold counts as acknowledged from then on.
    fn is_kept(&mut self, device: &SimulatedDevice) -> bool {
        let Ok(pager) = open(device, MIB) else { return false };
        let moved_on = pager.position() != self.pin;
        let (expected, other) = match moved_on {
            true => (&self.attempted, &self.acknowledged),
            false => (&self.acknowledged, &self.attempted),
        };
        let kept = pager.verify().is_ok()
            && pager.descends_from(&self.pin).unwrap().declassify(TEST)
            && holds(&pager, expected, other);
        *self = Self::new(&pager, expected.clone());
        kept
    }
}

fn transactions(pager: &Pager, seed: u64, count: usize, promise: &mut Promise) -> Result<()> {
    let mut workload = Workload::new(seed, seed, 300 * KIB);
    workload.restart(&promise.acknowledged);
    (0..count).try_for_each(|_| {
        workload.run(pager, 12)?;
        promise.commit(pager, &workload.contents)
    })
}

/// Cuts the power at each step of `work` in turn, and counts the steps and the broken promises.
fn crash_everywhere<D: Device + Clone + 'static>(
    (image, contents): &(Vec<u8>, Contents),
    wrap: impl Fn(SimulatedDevice) -> D,
    work: impl Fn(&Pager, &mut Promise) -> Result<()>,
) -> (u64, usize) {
    let mut broken = 0;
    for step in 0.. {
        let device = SimulatedDevice::new(step);
        device.tamper(|bytes| bytes.clone_from(image));
        let pager = open(&wrap(device.clone()), MIB).unwrap();
        let mut promise = Promise::new(&pager, contents.clone());
        device.crash_after(step);
        let outcome = work(&pager, &mut promise);
        assert!(outcome.is_ok() || matches!(pager.commit(), Err(Error::Storage(_))));
        drop(pager);
        device.power_cut();
        broken += usize::from(!promise.is_kept(&device));
        if outcome.is_ok() {
            return (step, broken);
        }
    }
    unreachable!()
}

fn empty_store() -> (Vec<u8>, Contents) {
    let device = SimulatedDevice::new(0);
    drop(create(&device, MIB));
    (device.snapshot(), Contents::new())
}

#[test]
fn a_crash_at_any_step_keeps_each_commit_whole() {
    let work = |pager: &Pager, promise: &mut Promise| transactions(pager, 1, 12, promise);
    let (steps, broken) = crash_everywhere(&empty_store(), |device| device, work);
    assert!(steps > 80, "{steps}");
    assert_eq!(broken, 0);
}

#[test]
fn a_crash_while_cleaning_and_shrinking_loses_nothing() {
    // One page in 65 is kept, so that freeing the rest leaves every segment nearly empty.
    let device = SimulatedDevice::new(0);
    let pager = create(&device, MIB);
    let [mut kept, mut doomed] = [(); 2].map(|()| pager.create_memory(10 << 20, 4096).unwrap());
    let bytes = Dice::new(0).bytes(40 * 4 * KIB);
    kept.resize(bytes.len() as u64).unwrap();
    for (i, page) in (0..).zip(bytes.chunks(4 * KIB)) {
        kept.write(i << 12, as_secret(page)).unwrap();
        doomed.write(i << 18, as_secret(&[1; 256 * KIB])).unwrap();
    }
    pager.commit().unwrap();
    let (kept, doomed) = (pager.id(&kept), pager.id(&doomed));
    let after = Contents::from([(kept, bytes)]);
    let start = (device.snapshot(), after.clone());

    let work = |pager: &Pager, promise: &mut Promise| {
        pager.free(pager.open_memory(doomed)?)?;
        promise.commit(pager, &after)?;
        pager.set_root(kept)?;
        promise.commit(pager, &after)?;
        assert!(pager.usage()?.file_bytes < 2 << 20);
        Ok(())
    };
    assert_eq!(crash_everywhere(&start, |device| device, work).1, 0);
}

#[test]
fn a_commit_that_was_seen_after_a_kill_survives_a_power_cut() {
    for seed in 0..8 {
        let (device, mut dice) = (SimulatedDevice::new(seed), Dice::new(seed));
        let mut promise = Promise::new(&create(&device, MIB), Contents::new());
        for _ in 0..25 {
            let pager = open(&device, MIB).unwrap();
            device.crash_after(dice.below(20) as u64);
            let _ = transactions(&pager, dice.below(1 << 30) as u64, 3, &mut promise);
            drop(pager);
            device.restart();
            assert!(promise.is_kept(&device));
            device.power_cut();
            assert!(promise.is_kept(&device));
        }
    }
}

/// Skips each sync that directly follows a write to the log: the one before a header.
#[derive(Clone)]
struct Hasty(SimulatedDevice, bool);

impl Device for Hasty {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> DeviceResult<()> {
        self.0.read(batch)
    }
    fn write(&mut self, batch: &[(u64, &[u8])]) -> DeviceResult<()> {
        self.1 = batch[0].0 >= LOG_START as u64;
        self.0.write(batch)
    }
    fn sync(&mut self) -> DeviceResult<()> {
        if self.1 { Ok(()) } else { self.0.sync() }
    }
    fn size(&mut self) -> DeviceResult<u64> {
        self.0.size()
    }
    fn truncate(&mut self, size: u64) -> DeviceResult<()> {
        self.0.truncate(size)
    }
}

#[test]
fn a_missing_sync_is_caught() {
    let work = |pager: &Pager, promise: &mut Promise| {
        (0..12).try_for_each(|_| {
            let mut contents = promise.acknowledged.clone();
            contents.insert(pager.id(&pager.create_memory(1, 0)?), vec![0]);
            promise.commit(pager, &contents)
        })
    };
    let deaf = |device: SimulatedDevice| {
        device.ignore_syncs();
        device
    };
    assert_eq!(crash_everywhere(&empty_store(), |device| device, work).1, 0);
    assert_ne!(crash_everywhere(&empty_store(), deaf, work).1, 0);
    assert_ne!(crash_everywhere(&empty_store(), |device| Hasty(device, false), work).1, 0);
}

#[test]
fn a_full_disk_loses_nothing_and_room_mends_it() {
    let device = SimulatedDevice::new(0);
    let mut promise = Promise::new(&create(&device, MIB), Contents::new());
    for (seed, capacity) in (0..).zip((20_000..1_000_000).step_by(70_001)) {
        device.set_capacity(Some(capacity));
        let pager = open(&device, MIB).unwrap();
        let error = transactions(&pager, seed, 100, &mut promise).unwrap_err();
        assert!(matches!(&error, Error::Storage(text) if text.contains("disk is full")));
        assert!(promise.is_kept(&device));
        device.set_capacity(None);
        assert_eq!(pager.commit(), Err(error));
    }
    transactions(&open(&device, MIB).unwrap(), 0, 10, &mut promise).unwrap();
    assert!(promise.is_kept(&device));
}

#[test]
fn work_that_filled_the_disk_gives_its_room_back() {
    let device = SimulatedDevice::new(0);
    let pager = create(&device, MIB);
    let before = device.snapshot().len();
    device.set_capacity(Some(3 << 20));
    let mut memory = pager.create_memory(8 << 20, 0).unwrap();
    let ones = vec![1; 8 << 20];
    assert!(memory.write(0, as_secret(&ones)).and_then(|()| pager.commit()).is_err());
    drop((memory, pager));
    assert_eq!(device.snapshot().len(), before);
    open(&device, MIB).unwrap().verify().unwrap();
}

/// Keeps the writes that it is given, and fails the sync that follows a header.
#[derive(Clone)]
struct BadHeaderSync(SimulatedDevice, bool);

impl Device for BadHeaderSync {
    fn read(&mut self, batch: &mut [(u64, &mut [u8])]) -> DeviceResult<()> {
        self.0.read(batch)
    }

    fn write(&mut self, batch: &[(u64, &[u8])]) -> DeviceResult<()> {
        self.1 = batch.iter().any(|(offset, _)| *offset < 3 * 4096);
        self.0.write(batch)
    }

    fn sync(&mut self) -> DeviceResult<()> {
        if self.1 { Err(std::io::Error::other("bad sector").into()) } else { self.0.sync() }
    }

    fn size(&mut self) -> DeviceResult<u64> {
        self.0.size()
    }

    fn truncate(&mut self, size: u64) -> DeviceResult<()> {
        self.0.truncate(size)
    }
}

#[test]
fn nobody_builds_on_a_header_whose_sync_failed() {
    let device = SimulatedDevice::new(0);
    let before = create(&device, MIB).position();
    let pager = open(&BadHeaderSync(device.clone(), false), MIB).unwrap();
    pager.create_memory(1, 0).unwrap();
    assert!(pager.commit().is_err());
    drop(pager);
    assert_eq!(open(&device, MIB).unwrap().position(), before);
}
