use std::panic::{AssertUnwindSafe, catch_unwind};

use oubliette_device::{FileDevice, MemoryDevice, Operation};
use oubliette_pager::{MIN_BUDGET, Pager};
use oubliette_primitives::{Error, Memory, MemoryId, Persistent, Space, as_secret};
use proptest::prelude::*;

use crate::support::*;
use crate::workload::{Contents, Workload, holds};

proptest! {
    #![proptest_config(oubliette_testkit::seeded(12))]

    #[test]
    fn memories_match_a_model_across_commits_and_restarts(seed: u64) {
        let (device, mut dice) = (MemoryDevice::new(), Dice::new(seed));
        let mut workload = Workload::new(seed, seed, dice.pick(&[300 * KIB, 2 * MIB]));
        let mut committed = Contents::new();
        drop(create(&device, MIB));
        for _ in 0..4 {
            let pager = open(&device, dice.pick(&[MIN_BUDGET, MIB, 16 * MIB])).unwrap();
            pager.set_threads(dice.pick(&[1, 1, 2])).unwrap();
            assert!(holds(&pager, &committed, &workload.contents));
            workload.restart(&committed);
            for _ in 0..6 {
                workload.run(&pager, dice.below(60)).unwrap();
                if dice.below(3) > 0 {
                    pager.commit().unwrap();
                    committed = workload.contents.clone();
                }
            }
            pager.verify().unwrap();
            assert!(holds(&pager, &workload.contents, &committed));
            workload.restart(&workload.contents.clone());
        }
    }
}

#[test]
fn the_model_notices_one_wrong_byte() {
    let pager = create(&MemoryDevice::new(), MIB);
    store(&pager, b"abc").unwrap();
    let contents = |bytes: &[u8]| Contents::from([(pager.root().unwrap(), bytes.to_vec())]);
    assert!(holds(&pager, &contents(b"abc"), &Contents::new()));
    assert!(!holds(&pager, &contents(b"abd"), &Contents::new()));
}

#[test]
fn a_huge_memory_costs_only_what_is_written() {
    let (device, trace) = (MemoryDevice::new(), Trace::default());
    drop(create(&device, MIB));
    let pager = Pager::open(trace.watch(device.clone()), &key(), MIB, &mut fresh()).unwrap();
    trace.take();
    let mut memory = pager.create_memory(1 << 60, 4096).unwrap();
    assert_eq!(read(&mut memory, 1 << 50, 2 * MIB).unwrap(), vec![0; 2 * MIB]);
    assert_eq!(trace.bytes().0, 0);
    memory.write((1 << 60) - 2, as_secret(b"ab")).unwrap();
    pager.commit().unwrap();
    assert!(pager.usage().unwrap().file_bytes <= 36 << 10);

    let mut memory = open(&device, MIB).unwrap().open_memory(pager.id(&memory)).unwrap();
    assert_eq!(read(&mut memory, (1 << 60) - 3, 3).unwrap(), b"\0ab");
}

#[test]
fn opening_reads_little_and_a_reader_writes_nothing() {
    let (device, trace) = (MemoryDevice::new(), Trace::default());
    store(&create(&device, MIB), &vec![1; 3 * MIB]).unwrap();
    let pager = Pager::open(trace.watch(device), &key(), MIB, &mut fresh()).unwrap();
    assert!(matches!(trace.bytes(), (..KIB, 0)));
    assert_eq!(load(&pager).unwrap().len(), 3 * MIB);
    pager.scratch(100).unwrap().write(0, as_secret(b"a")).unwrap();
    pager.set_root(pager.root().unwrap()).unwrap();
    pager.verify().unwrap();
    pager.commit().unwrap();
    drop(pager);
    assert!(trace.take().iter().all(|operation| matches!(operation, Operation::Read { .. })));
}

#[test]
fn bad_arguments_are_refused_and_change_nothing() {
    let device = MemoryDevice::new();
    let pager = create(&device, MIB);
    store(&pager, b"abcd").unwrap();
    let position = pager.position();
    let mut memory = pager.open_memory(pager.root().unwrap()).unwrap();
    assert_eq!(memory.write(3, as_secret(b"xy")), Err(Error::OutOfRange));
    assert_eq!(memory.prefetch(&[0, u64::MAX], 1), Err(Error::OutOfRange));
    assert_eq!(read(&mut memory, 5, 0), Err(Error::OutOfRange));
    let refusals = [
        memory.lend(&[1, 0], 1, |_| ()),
        memory.resize(u64::MAX),
        pager.create_memory(u64::MAX, 0).map(drop),
        pager.scratch(u64::MAX).map(drop),
        pager.open_memory(pager.id(&pager.scratch(1).unwrap())).map(drop),
        pager.set_root(MemoryId(u64::MAX)),
        create(&MemoryDevice::new(), MIB).free(memory),
        open(&device, MIN_BUDGET - 1).map(drop),
        Pager::create(device.clone(), ID, &key(), MIB, &mut fresh()).map(drop),
    ];
    assert!(refusals.iter().all(|refusal| matches!(refusal, Err(Error::Invalid(_)))));
    pager.commit().unwrap();
    assert_eq!((pager.position(), load(&pager).unwrap()), (position, b"abcd".to_vec()));
}

#[test]
fn handles_to_one_memory_agree_until_it_is_freed() {
    let pager = create(&MemoryDevice::new(), MIB);
    let mut first = pager.create_memory(1, 0).unwrap();
    let mut second = pager.open_memory(pager.id(&first)).unwrap();
    first.resize(2).unwrap();
    first.write(0, as_secret(b"ab")).unwrap();
    assert_eq!(read_all(&mut second).unwrap(), b"ab");
    let during_a_loan = first.lend(&[0], 1, |_| {
        [
            second.resize(0),
            second.lend(&[1], 1, |_| ()),
            read_all(&mut second).map(drop),
            pager.commit(),
        ]
    });
    assert!(during_a_loan.unwrap().iter().all(|refusal| matches!(refusal, Err(Error::Invalid(_)))));
    pager.free(first).unwrap();
    let _successor = pager.create_memory(2, 0).unwrap();
    assert!(matches!(read_all(&mut second), Err(Error::Invalid(_))));
}

#[test]
fn a_borrower_may_fill_the_cache_or_panic() {
    let pager = create(&MemoryDevice::new(), MIN_BUDGET);
    let mut memory = pager.create_memory(4, 0).unwrap();
    let mut other = pager.create_memory(MIB as u64, 0).unwrap();
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        memory.lend(&[0], 4, |windows| {
            other.write(0, as_secret(&vec![1; MIB])).unwrap();
            windows[0].copy_from_slice(as_secret(b"kept"));
            std::panic::resume_unwind(Box::new(()))
        })
    }));
    assert!(outcome.is_err());
    assert_eq!(read_all(&mut memory).unwrap(), b"kept");
}

#[test]
fn a_file_is_free_again_once_its_store_is_dropped() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("store");
    let pager = Pager::create(FileDevice::create(&path).unwrap(), ID, &key(), MIB, &mut fresh());
    let pager = pager.unwrap();
    assert!(matches!(FileDevice::open(&path), Err(oubliette_device::Error::InUse)));
    std::thread::spawn(move || store(&pager, b"kept").unwrap()).join().unwrap();
    let pager = Pager::open(FileDevice::open(&path).unwrap(), &key(), MIB, &mut fresh()).unwrap();
    assert_eq!(load(&pager).unwrap(), b"kept");
}
