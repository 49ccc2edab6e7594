//! No branch or address in the structures depends on a secret, from their first access on.
#![allow(clippy::unwrap_used)]

use oubliette_ods::{List, Lists, Map, Queue};
use oubliette_primitives::{Buffer, Choice, Heap, Rows, Secret, Space, Stop, Stored};
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};
use oubliette_testkit::{Recorder, random};
use oubliette_tree_oram::{Circuit, Eviction, Path};

fn secret(byte: u8, len: usize) -> Buffer {
    Buffer::classify(&vec![byte; len]).unwrap()
}

fn mostly(round: u8) -> Choice {
    (Secret::classify(round) & 3).is_nonzero()
}

fn rows<S: Space>(space: &S, width: usize, bytes: impl Iterator<Item = u8>) -> Rows<S> {
    let mut rows = Rows::scratch(space, width, 0).unwrap();
    bytes.for_each(|byte| rows.push(&secret(byte, width)).unwrap());
    rows
}

/// Uses `structure` as it is, and after each kind of stop.
fn use_and_reopen<T: Stored<Recorder>>(space: &Recorder, mut it: T, mut work: impl FnMut(&mut T)) {
    work(&mut it);
    for (seed, stop) in [(2, Stop::Clean), (3, Stop::Unclean)] {
        it = T::open(space, it.save().unwrap(), stop, &mut random(seed)).unwrap();
        work(&mut it);
    }
}

fn use_map<S: Space>(map: &mut Map<S>) {
    let (key_len, value_len) = (map.key_len(), map.value_len());
    for round in 0..8 {
        map.upsert(&secret(round, key_len), &secret(round, value_len)).unwrap();
        map.get(&secret(round * 2, key_len), &mut secret(0, value_len)).unwrap();
        map.delete(&secret(round * 3, key_len)).unwrap();
    }
    map.entries().unwrap();
}

#[test]
#[ignore = "needs Valgrind"]
fn the_map_is_oblivious() {
    assert_oblivious(|| {
        use_map(&mut Map::new(&Heap, 20_000, 8, 8, &mut random(1)).unwrap());
        let space = Recorder::default();
        let map = Map::build(rows(&space, 61, 0..100), 120, 21, &mut random(1)).unwrap();
        use_and_reopen(&space, map, use_map);
    });
}

#[test]
#[ignore = "needs Valgrind"]
fn the_queue_is_oblivious() {
    assert_oblivious(|| {
        let space = Recorder::default();
        use_and_reopen(&space, Queue::new(&space, 40, 37, &mut random(1)).unwrap(), |queue| {
            for round in 0..8 {
                queue.pop(mostly(round + 1), &mut secret(0, 37)).unwrap();
                queue.push(mostly(round), &secret(round, 37)).unwrap();
            }
            queue.grow(queue.capacity() * 2).unwrap();
        });
    });
}

fn check_lists<E: Eviction>() {
    assert_oblivious(|| {
        let space = Recorder::default();
        let pieces = rows(&space, 38, [1, 2, 0, 2, 1].into_iter());
        let (lists, mut handles) = Lists::<_, E>::load(pieces, 40, &mut random(1)).unwrap();
        let mut list = List::load(&handles.to_buffer().unwrap()[3 * List::SIZE..]);
        use_and_reopen(&space, lists, |lists| {
            for round in 0..8 {
                lists.push(mostly(round), &mut list, &secret(round, 37)).unwrap();
                lists.for_each(&mut list, 3, |_, block| block[0] += 1).unwrap();
                lists.pop(!mostly(round + 1), &mut list, &mut secret(0, 37)).unwrap();
                lists.clear(!mostly(round + 2), &mut list).unwrap();
            }
            lists.grow(lists.capacity() * 2).unwrap();
        });
    });
}

#[test]
#[ignore = "needs Valgrind"]
fn the_lists_are_oblivious() {
    check_lists::<Circuit>();
    check_lists::<Path>();
}

#[test]
#[ignore = "needs Valgrind"]
fn a_branch_on_a_fetched_value_is_caught() {
    let mut map = Map::build(rows(&Heap, 16, 0..9), 9, 8, &mut random(1)).unwrap();
    let mut value = Buffer::zeroed(8).unwrap();
    map.get(&secret(7, 8), &mut value).unwrap();
    assert_leaks(|| smuggle(&value).iter().position(|byte| std::hint::black_box(*byte) == 0));
}
