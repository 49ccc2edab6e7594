//! The fault simulation: writers crash, stall and take over from each other, on a service that fails,
//! delays, repeats and lies. `OUBLIETTE_SEEDS=FIRST..END` runs other seeds.

use std::collections::BTreeMap;

use oubliette_device::Shared;
use oubliette_pager::{PagerMemory, Position};
use oubliette_primitives::{Error, Random, Result, as_secret_mut};
use oubliette_testkit::TEST;

use super::*;

pub fn contents(memory: &mut PagerMemory) -> Result<Vec<u8>> {
    let mut bytes = vec![0; memory.len() as usize];
    memory.read(0, as_secret_mut(&mut bytes)).map(|()| bytes)
}

pub fn store(pager: &Pager, bytes: &[u8]) -> Result<()> {
    let mut memory = pager.create_memory(bytes.len() as u64, 4096)?;
    memory.write(0, as_secret(bytes))?;
    pager.set_root(pager.id(&memory))?;
    pager.commit()
}

/// What a client knows.
struct Client {
    pin: Position,
    acknowledged: Vec<u8>,
    /// What writes since then would have made of it, had they been answered.
    attempted: Vec<Vec<u8>>,
}

impl Client {
    /// Opens the store, as a client with a pin does.
    fn open(&mut self, device: &Shared<Bucket>, dice: &mut Random) -> Result<Pager> {
        let pager = Pager::open(device.clone(), &Key::from_bytes(&[9; 32]), MIB, dice)?;
        if !pager.descends_from(&self.pin)?.declassify(TEST) {
            return Err(Error::Untrusted("an older store".into()));
        }
        let found = contents(&mut pager.open_memory(pager.root().unwrap())?)?;
        assert!(
            found == self.acknowledged || self.attempted.contains(&found),
            "a write was lost or made up"
        );
        *self = Self { pin: pager.position(), acknowledged: found, attempted: Vec::new() };
        Ok(pager)
    }

    fn write(&mut self, pager: &Pager, dice: &mut Random) -> Result<()> {
        let len = [100, 20_000, 20_000, MIB][dice.next_u32() as usize % 4];
        let start = dice.next_u32() as usize % (self.acknowledged.len() - len);
        let mut next = self.acknowledged.clone();
        dice.fill_bytes(&mut next[start..][..len]);
        let mut memory = pager.open_memory(pager.root().unwrap())?;
        self.attempted.push(next.clone());
        memory.write(start as u64, as_secret(&next[start..][..len]))?;
        pager.scratch(2 * MIB as u64)?.write(0, as_secret(&next[..len]))?;
        if dice.next_u32().is_multiple_of(3) || !pager.commit_small()? {
            pager.commit()?;
        }
        *self = Self { pin: pager.position(), acknowledged: next, attempted: Vec::new() };
        Ok(())
    }
}

fn simulate(seed: u64, ignores_conditions: bool, tally: &mut BTreeMap<&str, u64>) {
    let (service, dice, lies) = (Service::new(), &mut random(seed), seed % 3 == 2);
    let ((first, cache), acknowledged) = (pager(&service), noise(seed, 2 * MIB));
    store(&first, &acknowledged).unwrap();
    let mut client = Client { pin: first.position(), acknowledged, attempted: Vec::new() };
    let (mut stalled, mut count) = (vec![first], |what| *tally.entry(what).or_default() += 1);
    service.state().seed = seed;
    for _ in 0..6 {
        service.state().one_fault_in = Some(3 + dice.next_u64() % 20);
        service.state().one_lie_in = lies.then_some(12);
        let size = dice.next_u64() % 3 * (3 << 20);
        let Ok(device) = Bucket::open(service.clone(), cache.path(), size) else { continue };
        let device = Shared::new(device);
        for _ in 0..3 {
            let life = client.open(&device, dice).and_then(|pager| {
                // Those before go on as if they were still the writer.
                service.state().ignores_conditions = ignores_conditions;
                for former in stalled.drain(..) {
                    let is_heard = store(&former, b"stale").is_ok();
                    assert!(
                        !is_heard || lies,
                        "a write was lost or made up: a stalled writer was heard"
                    );
                    count("stalled writers refused");
                }
                service.state().ignores_conditions = false;
                (0..dice.next_u32() % 12).try_for_each(|_| client.write(&pager, dice))?;
                Ok(pager)
            });
            match life {
                Ok(pager) => {
                    // A service that lies can let two writers fork the store, which pins then refuse.
                    stalled.extend((!lies).then_some(pager));
                    break;
                }
                Err(Error::Untrusted(_)) if lies => count("lies refused"),
                Err(Error::Storage(_)) => count("openings after a failure"),
                Err(other) => panic!("seed {seed}: {other:?}"),
            }
        }
    }
    service.state().one_fault_in = None;
    service.state().one_lie_in = None;
    let found = client
        .open(&Shared::new(open(&service, 0).0), dice)
        .and_then(|it| it.commit().and_then(|()| it.verify()));
    assert!(
        found.is_ok() || lies && matches!(found, Err(Error::Untrusted(_))),
        "seed {seed}: {found:?}"
    );
    service.state().faults.iter().for_each(|(kind, n)| *tally.entry(kind).or_default() += n);
}

#[test]
fn seeded_faults_lose_no_acknowledged_write() {
    let seeds = std::env::var("OUBLIETTE_SEEDS").unwrap_or("0..12".into());
    let (first, end) = seeds.split_once("..").unwrap();
    let mut tally = BTreeMap::new();
    (first.parse().unwrap()..end.parse().unwrap())
        .for_each(|seed| simulate(seed, false, &mut tally));
    println!("{tally:#?}");
    for kind in ["refused", "unanswered", "late", "twice", "missing", "flipped", "swapped"] {
        assert!(tally[kind] > 0);
    }
    for outcome in ["stalled writers refused", "lies refused", "openings after a failure"] {
        assert!(tally[outcome] > 0);
    }
}

#[test]
#[should_panic(expected = "a write was lost or made up")]
fn control_a_service_that_stops_fencing_is_caught() {
    (0..12).for_each(|seed| simulate(3 * seed, true, &mut BTreeMap::new()));
}
