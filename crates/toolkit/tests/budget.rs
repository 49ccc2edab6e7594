//! Work on ten times the memory budget stays within twice that budget. There is one test, since the
//! allocator counts for the whole process.

#![allow(clippy::unwrap_used)]

use oubliette_device::FileDevice;
use oubliette_pager::{Key, Pager, StoreId};
use oubliette_testkit::{TEST, random};
use oubliette_toolkit::{
    BTree, Buffer, CircuitOram, Heap, PathOram, Rows, Scheme, Secret, SecretBytes, Space, SqrtOram,
    Stop, Stored,
};
use peak_alloc::PeakAlloc;

#[global_allocator]
static ALLOCATOR: PeakAlloc = PeakAlloc;

const BUDGET: usize = 1 << 20;
const WIDTH: usize = 256;
const ROWS: u64 = (10 * BUDGET / WIDTH) as u64;

/// Row `i` starts with a key that runs through all numbers below `ROWS`, and then holds `i`.
fn rows<S: Space>(space: &S) -> Rows<S> {
    let mut rows = Rows::scratch(space, WIDTH, ROWS).unwrap();
    let fill = rows.update(|i, row| {
        row.store(0, key(i));
        row.store(8, Secret::new(i));
        Ok(())
    });
    fill.map(|()| rows).unwrap()
}

fn key(i: u64) -> Secret<u64> {
    Secret::new(i * 7919 % ROWS).swap_bytes()
}

fn sort<S: Space>(space: &S) {
    let mut rows = rows(space);
    rows.sort_by_bytes(8).unwrap();
    let in_place = rows.scan(|i, row| {
        assert_eq!(row.load::<u64>(0).swap_bytes().declassify(TEST), i);
        Ok(())
    });
    in_place.unwrap();
}

fn recovered<T: Stored<Pager>>(pager: &Pager, mut structure: T) -> T {
    let id = structure.save().unwrap();
    pager.commit().unwrap();
    drop(structure);
    T::open(pager, id, Stop::Unclean, &mut random(3)).unwrap()
}

fn load_and_recover<O: Scheme<Pager> + Stored<Pager>>(pager: &Pager) {
    let mut oram = recovered(pager, O::load(rows(pager), &mut random(2)).unwrap());
    for i in [0, 4242, ROWS - 1] {
        assert_eq!(
            oram.access(i.into(), |block| block.load::<u64>(8)).unwrap().declassify(TEST),
            i
        );
    }
}

fn build_and_recover_a_tree(pager: &Pager) {
    let mut tree = recovered(pager, BTree::build(rows(pager), 8, &mut random(2)).unwrap());
    let mut row = Buffer::zeroed(WIDTH).unwrap();
    row.store(0, key(4242));
    let (key, value) = row.split_at_mut(8);
    tree.get(key, value).unwrap();
    assert_eq!(value.load::<u64>(0).declassify(TEST), 4242);
}

/// The most bytes that are held at once while `work` runs on a new pager, its cache included.
fn peak(work: fn(&Pager)) -> usize {
    let folder = tempfile::tempdir().unwrap();
    let device = FileDevice::create(folder.path().join("store")).unwrap();
    let before = ALLOCATOR.current_usage();
    ALLOCATOR.reset_peak_usage();
    let key = Key::from_bytes(&[1; 32]);
    work(&Pager::create(device, StoreId([2; 32]), &key, BUDGET, &mut random(1)).unwrap());
    ALLOCATOR.peak_usage() - before
}

#[test]
fn sorts_loads_and_recoveries_stay_within_twice_the_budget() {
    let peaks = [
        ("sort", peak(sort)),
        ("Circuit ORAM", peak(load_and_recover::<CircuitOram<_>>)),
        ("Path ORAM", peak(load_and_recover::<PathOram<_>>)),
        ("Square-Root ORAM", peak(load_and_recover::<SqrtOram<_>>)),
        ("B+ tree", peak(build_and_recover_a_tree)),
    ];
    println!("{peaks:?}");
    assert!(peaks.iter().all(|(_, peak)| *peak <= 2 * BUDGET), "{peaks:?}");
    // The control: the same sort in plain memory.
    assert!(peak(|_| sort(&Heap)) > 10 * BUDGET);
}
