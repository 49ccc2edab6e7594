use std::collections::BTreeMap;

use oubliette_device::simulation::SimulatedDevice;
use oubliette_device::{Device, MemoryDevice, Operation};
use oubliette_pager::{Key, MIN_BUDGET, Pager};
use oubliette_primitives::{Memory, Random, Space, as_secret};

use crate::support::*;
use crate::workload::Workload;

fn shows(image: &[u8], text: &[u8]) -> bool {
    image.windows(text.len()).any(|window| window == text)
}

#[test]
fn no_plaintext_and_no_key_reaches_the_device() {
    let device = MemoryDevice::new();
    let pager = create(&device, MIN_BUDGET);
    let text = b"diagnosis ".repeat(40_000);
    let mut scratch = pager.scratch(text.len() as u64).unwrap();
    scratch.write(0, as_secret(&text)).unwrap();
    store(&pager, &text).unwrap();
    let image = device.to_vec();
    assert!(image.len() > text.len() * 3 / 2);
    assert!(!shows(&image, b"diagnosis") && !shows(&image, &key().as_bytes()[..8]));
    assert!(shows(&image, &ID.0));
}

/// Whether two different records share a salt and a number, as one state is written to again and
/// again: after commits, crashes and rollbacks.
fn reuses_a_nonce(mut rng: impl FnMut() -> Random) -> bool {
    let mut device = SimulatedDevice::new(0);
    drop(create(&device, MIB));
    let (mut saved, mut seen, mut reused) = (device.snapshot(), BTreeMap::new(), false);
    for round in 0..60 {
        let trace = Trace::default();
        let pager = Pager::open(trace.watch(device.clone()), &key(), MIB, &mut rng()).unwrap();
        device.crash_after(round % 9);
        let _ = (0..2).try_for_each(|_| store(&pager, &[round as u8; 8 * KIB]));
        drop(pager);
        device.restart();
        for operation in trace.take() {
            // Each write here starts with a record, and a later record has a later number.
            let (Operation::Write { offset, .. }, mut start) = (operation, [0; 40]) else {
                continue;
            };
            if device.read(&mut [(offset, &mut start)]).is_ok() {
                reused |= *seen.entry(start[..20].to_vec()).or_insert(start) != start;
            }
        }
        match round % 4 {
            0 => saved = device.snapshot(),
            1 => device.power_cut(),
            _ => device.tamper(|image| image.clone_from(&saved)),
        }
    }
    reused
}

#[test]
fn no_key_and_nonce_pair_is_used_twice() {
    assert!(!reuses_a_nonce(fresh));
    assert!(reuses_a_nonce(|| oubliette_testkit::random(u64::MAX)), "the faulty control");
}

#[test]
fn each_record_of_a_commit_has_its_own_nonce() {
    let device = MemoryDevice::new();
    store(&create(&device, MIB), &[0; 64 * 4 * KIB]).unwrap();
    let image = device.to_vec();
    let records = image[LOG_START..].chunks(4 * KIB + 20).take(64);
    let nonces: std::collections::BTreeSet<_> = records.map(|record| &record[..20]).collect();
    assert_eq!(nonces.len(), 64);
    assert!(nonces.iter().all(|nonce| nonce[..16] == image[LOG_START..][..16]));
}

#[test]
fn the_trace_depends_on_the_accesses_alone() {
    let trace = |accesses, data| {
        let (trace, key) = (Trace::default(), Key::generate(&mut fresh()));
        let device = trace.watch(MemoryDevice::new());
        let pager = Pager::create(device, ID, &key, MIB, &mut fresh()).unwrap();
        let mut workload = Workload::new(accesses, data, 2 * MIB);
        for _ in 0..10 {
            workload.run(&pager, 40).and_then(|()| pager.commit()).unwrap();
        }
        trace.take()
    };
    let first = trace(1, 1);
    assert!(first == trace(1, 2));
    assert!(first != trace(2, 1), "the faulty control");
}
