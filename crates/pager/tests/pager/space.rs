//! Room on the device, and in the cache.

use oubliette_device::{MemoryDevice, Operation};
use oubliette_pager::{Pager, PagerMemory};
use oubliette_primitives::{Memory, Persistent, Space, as_secret};

use crate::support::*;

const PAGE: usize = 4 * KIB;

fn traced(budget: usize) -> (Pager, Trace) {
    let trace = Trace::default();
    let pager = Pager::create(trace.watch(MemoryDevice::new()), ID, &key(), budget, &mut fresh());
    (pager.unwrap(), trace)
}

fn filled(pager: &Pager, len: usize, unit: usize) -> PagerMemory {
    let mut memory = pager.create_memory(len as u64, unit).unwrap();
    memory.write(0, as_secret(&vec![1; len])).unwrap();
    memory
}

fn touch_path(memory: &mut PagerMemory, levels: u32, dice: &mut Dice) {
    let leaf = (1 << (levels - 1)) + dice.below(1 << (levels - 1));
    let path: Vec<u64> = (0..levels).rev().map(|up| (((leaf >> up) - 1) * PAGE) as u64).collect();
    memory.lend(&path, PAGE, |_| ()).unwrap();
}

#[test]
fn churn_keeps_the_file_near_twice_the_live_bytes() {
    for commit_every in [100, usize::MAX] {
        let (pager, trace) = traced(2 * MIB);
        let mut memory = filled(&pager, 16 * MIB, PAGE);
        let mut dice = Dice::new(0);
        for count in 1..=20_000 {
            memory.write((dice.below(4096) * PAGE) as u64, as_secret(&[1; PAGE])).unwrap();
            if count % commit_every == 0 {
                pager.commit().unwrap();
            }
        }
        let usage = pager.usage().unwrap();
        assert!(usage.file_bytes < 2 * usage.live_bytes + (6 << 20), "{usage:?}");
        assert!(trace.bytes().1 < 2 * (20_000 + 4096) * PAGE);
        pager.verify().unwrap();
    }
}

#[test]
fn a_commit_of_scattered_pages_is_one_run_and_a_header() {
    let (pager, trace) = traced(64 * MIB);
    let mut memory = pager.create_memory(1 << 30, PAGE).unwrap();
    (0..80).for_each(|i| memory.write(i * 9_999_991, as_secret(b"a")).unwrap());
    trace.take();
    pager.commit().unwrap();
    let trace = trace.take();
    use Operation::{Sync, Write};
    assert!(matches!(trace[..], [Write { .. }, Sync, Write { len: 4096, .. }, Sync]), "{trace:?}");
}

#[test]
fn tiny_memories_take_tiny_room() {
    let (pager, _) = traced(MIB);
    (0..500).for_each(|_| drop(filled(&pager, 10, 0)));
    pager.commit().unwrap();
    assert!(pager.usage().unwrap().file_bytes < 64 << 10);
}

#[test]
fn scratch_is_plain_while_it_fits_and_leaves_nothing_behind() {
    let device = MemoryDevice::new();
    let pager = create(&device, 4 * MIB);
    let mut scratch = pager.scratch(MIB as u64).unwrap();
    scratch.write(5, as_secret(b"kept")).unwrap();
    assert!(scratch.contiguous().is_some());
    scratch.resize(16 << 20).unwrap();
    assert!(scratch.contiguous().is_none());
    assert!(pager.scratch(2 << 20).unwrap().contiguous().is_some());
    scratch.write(9, as_secret(&vec![1; 15 * MIB])).unwrap();
    store(&pager, b"small").unwrap();
    assert_eq!(read(&mut scratch, 4, 6).unwrap(), b"\0kept\x01");
    assert!(pager.usage().unwrap().live_bytes < 1000);
    drop(scratch);
    store(&pager, b"again").unwrap();
    assert!(pager.usage().unwrap().file_bytes < 2 << 20);

    pager.scratch(16 << 20).unwrap().write(0, as_secret(&vec![1; 16 * MIB])).unwrap();
    drop(pager);
    assert!(device.to_vec().len() < 2 * MIB);
    assert_eq!(load(&open(&device, MIB).unwrap()).unwrap(), b"again");
}

#[test]
fn the_top_of_a_tree_stays_cached_through_paths_and_scans() {
    let (pager, trace) = traced(4 * MIB);
    let mut tree = filled(&pager, 16 * MIB, PAGE);
    let mut table = filled(&pager, 12 * MIB, 0);
    let mut dice = Dice::new(0);
    (0..2000).for_each(|_| touch_path(&mut tree, 12, &mut dice));
    for start in (0..12 * MIB).step_by(1000) {
        read(&mut table, start, 8).unwrap();
    }
    trace.take();
    read(&mut tree, 0, 127 * PAGE).unwrap();
    assert!(trace.bytes().0 < 4 * PAGE);
    read(&mut tree, 2048 * PAGE, 127 * PAGE).unwrap();
    assert!(trace.bytes().0 > 100 * PAGE, "the leaves, as a control");
}

#[test]
fn a_sweep_reads_ahead() {
    let device = MemoryDevice::new();
    store(&create(&device, 64 * MIB), &vec![1; 4 * MIB]).unwrap();
    let trace = Trace::default();
    let pager = Pager::open(trace.watch(device), &key(), 128 * MIB, &mut fresh()).unwrap();
    let mut memory = pager.open_memory(pager.root().unwrap()).unwrap();
    (0..4 * MIB).step_by(PAGE).for_each(|start| drop(read(&mut memory, start, 8).unwrap()));
    assert!(trace.take().len() < 100);
}

#[test]
fn a_long_memory_is_kept_from_its_second_sweep_on() {
    let (device, trace) = (MemoryDevice::new(), Trace::default());
    let pager = create(&device, MIB);
    let name = pager.id(&filled(&pager, 4 * MIB, 0));
    pager.commit().unwrap();
    let pager = Pager::open(trace.watch(device), &key(), 64 * MIB, &mut fresh()).unwrap();
    let mut memory = pager.open_memory(name).unwrap();
    let fetched = [(); 3].map(|()| {
        (0..4 * MIB).step_by(PAGE).for_each(|start| drop(read(&mut memory, start, 8).unwrap()));
        trace.bytes().0 / MIB
    });
    assert!(matches!(fetched, [4, 1..4, 0]), "{fetched:?}");
}

#[test]
fn large_pages_that_no_commit_needs_are_rewritten_in_place() {
    const LARGE: usize = 48 * KIB;
    for threads in [1, 2] {
        let device = MemoryDevice::new();
        let pager = create(&device, 4 * MIB);
        pager.set_threads(threads).unwrap();
        let mut memory = filled(&pager, 210 * LARGE, LARGE);
        pager.set_root(pager.id(&memory)).and_then(|()| pager.commit()).unwrap();
        let committed = device.to_vec();
        let (mut dice, mut model) = (Dice::new(0), vec![1; 210 * LARGE]);
        for round in 0..150 {
            let starts: Vec<_> = (0..10).map(|i| (21 * i + dice.below(21)) * LARGE).collect();
            starts.iter().for_each(|start| model[*start] = round);
            let starts: Vec<_> = starts.into_iter().map(|start| start as u64).collect();
            let mark = |pages: &mut [&mut [_]]| {
                pages.iter_mut().for_each(|page| page[0] = as_secret(&[round])[0]);
            };
            memory.lend(&starts, LARGE, mark).unwrap();
        }
        let crashed = device.to_vec();
        assert!(crashed.len() < 2 * committed.len() + 2 * MIB, "{}", crashed.len());
        assert!(crashed.starts_with(&committed));
        pager.commit().unwrap();
        assert!(load(&open(&device, MIB).unwrap()).unwrap() == model);
    }
}
