use std::collections::BTreeMap;

use oubliette_ods::Map;
use oubliette_primitives::{Buffer, Error, Heap, Rows, SecretBytes, Space, Stored, as_secret};
use oubliette_testkit::{Recorder, TEST, random, seeded};
use oubliette_tree_oram::MAX_CAPACITY;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{is_invalid, panics, restart};

#[derive(Clone, Debug)]
enum Op {
    Get(u32),
    Upsert(u32, u8),
    Delete(u32),
}

fn op(keys: u32) -> impl Strategy<Value = Op> {
    prop_oneof![
        2 => (0..keys).prop_map(Op::Get),
        4 => (0..keys, any::<u8>()).prop_map(|(key, byte)| Op::Upsert(key, byte)),
        1 => (0..keys).prop_map(Op::Delete),
    ]
}

/// `number` at the end of `len` bytes, so that long keys differ only in their last block.
fn key(number: u32, len: usize) -> Vec<u8> {
    [&vec![0; len], &number.to_be_bytes()[..]].concat().split_off(4)
}

struct Pair<S: Space> {
    map: Map<S>,
    model: BTreeMap<u32, u8>,
}

impl<S: Space> Pair<S> {
    fn build(space: &S, capacity: u64, entries: u32, (key_len, value_len): (usize, usize)) -> Self {
        let model: BTreeMap<_, _> = (0..entries).map(|number| (number, number as u8)).collect();
        let bytes = Self::entries(&model, key_len, value_len).concat();
        let rows = Rows::copy_of(space, key_len + value_len, as_secret(&bytes)).unwrap();
        Self { map: Map::build(rows, capacity, key_len, &mut random(1)).unwrap(), model }
    }

    fn entries(model: &BTreeMap<u32, u8>, key_len: usize, value_len: usize) -> Vec<Vec<u8>> {
        let entry = |(&number, &byte)| [key(number, key_len), vec![byte; value_len]].concat();
        model.iter().map(entry).collect()
    }

    fn apply(&mut self, op: &Op) {
        let Self { map, model } = self;
        let (Op::Get(number) | Op::Upsert(number, _) | Op::Delete(number)) = *op;
        let (key, held) = (key(number, map.key_len()), model.get(&number).copied());
        let mut expected = Ok(held.is_some());
        let found = match *op {
            Op::Get(_) => {
                let mut value = Buffer::classify(&vec![9; map.value_len()]).unwrap();
                let found = map.get(as_secret(&key), &mut value);
                assert_eq!(value.declassify(TEST), vec![held.unwrap_or(0); value.len()]);
                found
            }
            Op::Upsert(_, byte) => {
                if held.is_none() && model.len() as u64 == map.capacity() {
                    expected = Err(Error::Full);
                } else {
                    model.insert(number, byte);
                }
                map.upsert(as_secret(&key), as_secret(&vec![byte; map.value_len()]))
            }
            Op::Delete(_) => {
                model.remove(&number);
                map.delete(as_secret(&key))
            }
        };
        assert_eq!(found.map(|found| found.declassify(TEST)), expected);
        assert_eq!(map.len().declassify(TEST), model.len() as u64);
    }

    fn check_all(&mut self) {
        let (key_len, value_len) = (self.map.key_len(), self.map.value_len());
        let bytes = self.map.entries().unwrap().to_buffer().unwrap().declassify(TEST);
        let mut held: Vec<_> = bytes.chunks(key_len + value_len).collect();
        held.sort();
        assert_eq!(held, Self::entries(&self.model, key_len, value_len));
    }
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn answers_match_a_plain_map(
        capacity in prop_oneof![0..3_u64, 3..70_u64],
        fill in 0..=4_u64,
        lengths in (1..40_usize, prop_oneof![Just(0), 1..50_usize]),
        ops in vec(op(80), 0..300),
    ) {
        let mut space = Recorder::default();
        let mut pair = Pair::build(&space, capacity, (capacity * fill / 4) as u32, lengths);
        for (seed, ops) in (2..).zip(ops.chunks(70)) {
            ops.iter().for_each(|op| pair.apply(op));
            restart(&mut pair.map, &mut space, seed);
        }
        pair.check_all();
        pair.map.destroy().unwrap();
        assert_eq!(space.held_bytes(), 0);
    }
}

#[test]
fn a_map_built_full_finds_every_key_and_survives_churn() {
    const ENTRIES: u32 = 4000;
    let mut pair = Pair::build(&Heap, ENTRIES.into(), ENTRIES, (4, 1));
    for number in 0..ENTRIES {
        pair.apply(&Op::Delete(number));
        pair.apply(&Op::Upsert(number + ENTRIES, 1));
    }
    pair.apply(&Op::Upsert(0, 1));
    pair.check_all();
}

#[test]
fn bad_input_is_refused() {
    let new = |capacity, key, value| Map::new(&Heap, capacity, key, value, &mut random(1));
    let refused = [new(1, 0, 1), new(1, 1, 8 << 10), new(1, 2, !0), new(MAX_CAPACITY + 1, 1, 1)];
    assert!(refused.into_iter().all(is_invalid));

    let build = |bytes: &[u8], capacity, key_len| {
        let rows = Rows::copy_of(&Heap, 2, as_secret(bytes)).unwrap();
        Map::build(rows, capacity, key_len, &mut random(1))
    };
    assert!(is_invalid(build(b"a1b2a3", 9, 1)));
    assert!(is_invalid(build(b"a1", 9, 3)));
    assert_eq!(build(b"a1b2", 1, 1).err(), Some(Error::Full));

    let (mut map, one) = (new(1, 1, (8 << 10) - 1).unwrap(), as_secret(b"a"));
    assert!(is_invalid(map.upsert(one, one)));
    assert!(is_invalid(map.get(one, &mut [])));
    assert!(is_invalid(map.delete(&[])));
    assert!(map.is_empty().declassify(TEST));
}

#[test]
fn a_build_frees_its_rows_even_if_it_refuses_them() {
    let space = Recorder::default();
    // The keys are all zeros, so two of them repeat.
    for (len, capacity, key_len) in [(1, 9, 4), (20, 9, 4), (2, 9, 4), (1, 9, 9), (1, !0, 4)] {
        let rows = Rows::create(&space, 8, len).unwrap();
        let built = Map::build(rows, capacity, key_len, &mut random(1)).and_then(Map::destroy);
        assert_eq!(built.is_ok(), (len, capacity, key_len) == (1, 9, 4));
        assert_eq!(space.held_bytes(), 0);
    }
}

#[test]
fn after_a_panic_the_map_neither_answers_nor_saves() {
    let (mut map, key) = (Pair::build(&Recorder::default(), 4, 4, (1, 1)).map, as_secret(&[2]));
    assert!(panics(|| map.access(key, |found, value| (found, value[1]))));
    assert!(is_invalid(map.delete(key)) && is_invalid(map.entries()) && is_invalid(map.save()));
}

#[test]
#[should_panic(expected = "left == right")]
fn the_model_catches_a_stale_value() {
    let mut pair = Pair::build(&Heap, 4, 4, (1, 1));
    pair.model.insert(2, 99);
    pair.apply(&Op::Get(2));
}
