use std::ops::Range;

use oubliette_device::simulation::SimulatedDevice;
use oubliette_device::{MemoryDevice, Operation};
use oubliette_pager::{FORMAT_VERSION, Key, Pager, Position, identify};
use oubliette_primitives::{Error, Memory, Result, as_secret};
use oubliette_testkit::TEST;
use sha2::{Digest, Sha256};

use crate::support::*;

/// A page of the root, with its nonce.
const RECORD: usize = 4 * KIB + 20;

struct Victim {
    older: Vec<u8>,
    image: Vec<u8>,
    contents: Vec<u8>,
    pin: Position,
}

impl Victim {
    fn new(len: usize) -> Self {
        let device = MemoryDevice::new();
        store(&create(&device, MIB), &Dice::new(1).bytes(len)).unwrap();
        let (older, contents) = (device.to_vec(), Dice::new(2).bytes(len));
        let pager = open(&device, MIB).unwrap();
        store(&pager, &contents).unwrap();
        Self { older, image: device.to_vec(), contents, pin: pager.position() }
    }

    /// Does what a client with a pin does. The answer is whether the store was accepted.
    fn accepts(&self, pager: Result<Pager>, verify: bool) -> bool {
        let outcome = pager.and_then(|pager| {
            if !pager.descends_from(&self.pin)?.declassify(TEST) {
                return Ok(false);
            }
            if verify {
                pager.verify()?;
            } else {
                assert!(load(&pager)? == self.contents, "a wrong answer");
            }
            Ok(true)
        });
        assert!(matches!(outcome, Ok(_) | Err(Error::Untrusted(_))), "{outcome:?}");
        outcome == Ok(true)
    }

    fn survives(&self, verify: bool, attack: impl FnOnce(&mut Vec<u8>)) -> bool {
        let mut image = self.image.clone();
        attack(&mut image);
        self.accepts(open(&MemoryDevice::from(image), MIB), verify)
    }

    /// The ranges that such a client reads, but for the header of the commit before.
    fn in_use(&self, verify: bool) -> Vec<Range<usize>> {
        let trace = Trace::default();
        let device = trace.watch(MemoryDevice::from(self.image.clone()));
        assert!(self.accepts(Pager::open(device, &key(), MIB, &mut fresh()), verify));
        let range = |operation| match operation {
            // The header of a checkpoint lacks the link to a redo record.
            Operation::Read { offset: 4096, len } => Some(4096..4096 + len as usize - 24),
            Operation::Read { offset, len } => Some(offset as usize..(offset + len) as usize),
            _ => None,
        };
        trace.take().into_iter().filter_map(range).filter(|range| range.start != 8 * KIB).collect()
    }
}

#[test]
fn each_flipped_byte_in_use_is_caught_and_no_other_matters() {
    let victim = Victim::new(4 * KIB + 10);
    for verify in [false, true] {
        let in_use = victim.in_use(verify);
        for at in 0..victim.image.len() {
            let used = in_use.iter().any(|range| range.contains(&at));
            if used || at % 101 == 0 {
                assert_eq!(victim.survives(verify, |image| image[at] ^= 1 << (at % 8)), !used);
            }
        }
    }
}

#[test]
fn swapped_zeroed_and_replayed_pages_are_caught() {
    let victim = Victim::new(70 * 4 * KIB);
    let first = victim.older.len();
    for verify in [false, true] {
        assert!(!victim.survives(verify, |image| image[first..][..2 * RECORD].rotate_left(RECORD)));
        assert!(!victim.survives(verify, |image| image.clone_from(&victim.older)));
        // The same page of the same memory, one commit earlier.
        let replay = |image: &mut Vec<u8>| image.copy_within(LOG_START..LOG_START + RECORD, first);
        assert!(!victim.survives(verify, replay));
        for range in victim.in_use(verify) {
            assert!(!victim.survives(verify, |image| image[range].fill(0)));
        }
    }
}

#[test]
fn a_store_that_was_cut_short_does_not_open() {
    let victim = Victim::new(20 * KIB);
    for len in (0..victim.image.len()).step_by(997).chain([victim.image.len() - 1]) {
        let device = MemoryDevice::from(victim.image[..len].to_vec());
        assert!(matches!(open(&device, MIB), Err(Error::Untrusted(_))));
    }
}

#[test]
fn a_store_refuses_all_work_once_it_has_seen_a_forgery() {
    let device = SimulatedDevice::new(0);
    let pager = create(&device, MIB);
    store(&pager, &vec![1; 2 * MIB]).unwrap();
    device.tamper(|image| image[LOG_START + 100] ^= 1);
    let error = load(&pager).unwrap_err();
    assert!(matches!(error, Error::Untrusted(_)));
    device.tamper(|image| image[LOG_START + 100] ^= 1);
    assert_eq!((load(&pager), pager.commit()), (Err(error.clone()), Err(error)));
    assert_eq!(load(&open(&device, MIB).unwrap()).unwrap().len(), 2 * MIB);
}

#[test]
fn the_cleaner_does_not_launder_a_forgery() {
    let (device, trace) = (SimulatedDevice::new(0), Trace::default());
    store(&create(&device, MIB), &[1; 8 * KIB]).unwrap();
    device.tamper(|image| image[LOG_START + 100] ^= 1);
    let pager = Pager::open(trace.watch(device), &key(), MIB, &mut fresh()).unwrap();
    let mut churn = pager.create_memory(MIB as u64, 0).unwrap();
    for _ in 0..6 {
        churn.write(0, as_secret(&vec![2; MIB])).unwrap();
        pager.create_memory(1, 0).unwrap().write(0, as_secret(b"x")).unwrap();
        pager.commit().unwrap();
    }
    let moved = Operation::Read { offset: LOG_START as u64, len: 2 * RECORD as u64 };
    assert!(trace.take().contains(&moved));
    assert!(matches!(load(&pager), Err(Error::Untrusted(_))));
}

#[test]
fn only_the_right_key_and_name_open_a_store() {
    let victim = Victim::new(1);
    let mut device = MemoryDevice::from(victim.image.clone());
    assert_eq!(identify(&mut device), Ok(ID));
    let other = Key::generate(&mut fresh());
    assert!(!victim.accepts(Pager::open(device, &other, MIB, &mut fresh()), false));
    assert!(!victim.survives(false, |image| relabel(image, 20, &[8])));
}

#[test]
fn a_newer_format_is_named_as_such() {
    let mut image = Victim::new(1).image;
    relabel(&mut image, 16, &(FORMAT_VERSION + 1).to_le_bytes());
    let refusal = open(&MemoryDevice::from(image), MIB).map(drop);
    assert!(matches!(refusal, Err(Error::Storage(text)) if text.contains("newer Oubliette")));
}

/// Changes the label, and mends its checksum.
pub fn relabel(image: &mut [u8], at: usize, bytes: &[u8]) {
    image[at..][..bytes.len()].copy_from_slice(bytes);
    let checksum = Sha256::digest(&image[..52]);
    image[52..84].copy_from_slice(&checksum);
}

#[test]
fn a_forgery_is_caught_on_whichever_thread_opens_it() {
    let victim = Victim::new(MIB);
    for page in 0..16 {
        let mut image = victim.image.clone();
        image[victim.older.len() + 70_000 + page * 13 * RECORD] ^= 1;
        let pager = open(&MemoryDevice::from(image), 16 * MIB).unwrap();
        pager.set_threads(2).unwrap();
        assert!(matches!(load(&pager), Err(Error::Untrusted(_))), "{page}");
    }
}
