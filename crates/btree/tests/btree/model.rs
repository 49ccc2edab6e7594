use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use oubliette_btree::BTree;
use oubliette_primitives::{Buffer, Choice, Heap, SecretBytes, Space, Stop, Stored, as_secret};
use oubliette_testkit::{Recorder, TEST, random, seeded};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{build, padded, plain};

/// Lengths of keys and values. Long keys make narrow inner nodes, and so tall trees.
const LENGTHS: [(usize, usize); 6] = [(2, 0), (9, 64), (2, 150), (300, 2), (600, 0), (3, 1100)];

#[derive(Clone, Debug)]
enum Op {
    Insert(bool, u16, u16),
    Remove(bool, u16),
    RemoveEntry(u16, usize),
    Replace(u16, u16),
    Rekey(u16, u16),
    Get(u16),
    Scan,
    Find(u16, usize),
    Range(Bound<u16>, Bound<u16>),
    Padded(Bound<u16>, Bound<u16>, u64),
}

/// A tree beside a sorted list of what it should hold.
struct Pair<S: Space> {
    tree: BTree<S>,
    model: Vec<Vec<u8>>,
}

impl<S: Space> Pair<S> {
    fn new(space: &S, (key_len, value_len): (usize, usize), keys: &[u16]) -> Self {
        let entry = |(i, &key)| [padded(key, key_len), padded(i, value_len)].concat();
        let mut entries: Vec<_> = (0..).zip(keys).map(entry).collect();
        let mut tree = build(space, key_len, key_len + value_len, &entries);

        // The order of equal keys is the build's to choose.
        let model = plain(tree.range(Unbounded, Unbounded).unwrap());
        assert!(model.is_sorted_by_key(|entry| &entry[..key_len]));
        let mut held = model.clone();
        held.sort();
        entries.sort();
        assert_eq!(held, entries);
        Self { tree, model }
    }

    fn within(&self, low: Bound<&[u8]>, high: Bound<&[u8]>) -> Vec<Vec<u8>> {
        let inside = |entry: &&Vec<u8>| RangeBounds::<[u8]>::contains(&(low, high), &entry[..2]);
        self.model.iter().filter(inside).cloned().collect()
    }

    fn apply(&mut self, op: &Op) {
        let (key_len, value_len) = (self.tree.key_len(), self.tree.value_len());
        let first = |key: &[u8]| self.model.iter().position(|entry| entry.starts_with(key));
        match *op {
            Op::Insert(when, key, value) => {
                let (key, value) = (padded(key, key_len), padded(value, value_len));
                self.tree.insert_if(Choice::new(when), as_secret(&key), as_secret(&value)).unwrap();
                if when {
                    let place = self.model.partition_point(|entry| entry[..key_len] <= *key);
                    self.model.insert(place, [key, value].concat());
                }
            }
            Op::Remove(when, key) => {
                let key = padded(key, key_len);
                let place = first(&key).filter(|_| when);
                let removed = self.tree.remove_if(Choice::new(when), as_secret(&key)).unwrap();
                assert_eq!(removed.declassify(TEST), place.is_some());
                place.map(|place| self.model.remove(place));
            }
            Op::RemoveEntry(key, nth) => {
                let key = padded(key, key_len);
                let other = first(&key).and_then(|place| self.model.get(place + nth));
                let value = other.map_or(vec![0; value_len], |entry| entry[key_len..].to_vec());
                let place = first(&[&key[..], &value].concat());
                let removed = self.tree.remove_entry(as_secret(&key), as_secret(&value)).unwrap();
                assert_eq!(removed.declassify(TEST), place.is_some());
                place.map(|place| self.model.remove(place));
            }
            Op::Replace(key, value) => {
                let (key, value) = (padded(key, key_len), padded(value, value_len));
                let found = self.tree.replace(as_secret(&key), as_secret(&value)).unwrap();
                assert_eq!(found.declassify(TEST), first(&key).is_some());
                if let Some(place) = first(&key) {
                    self.model[place] = [key, value].concat();
                }
            }
            Op::Rekey(old, key) => {
                let [old, key] = [old, key].map(|key| padded(key, key_len));
                let mut entry = Buffer::zeroed(key_len + value_len).unwrap();
                self.tree.first(as_secret(&old), &mut entry).unwrap();
                let found = self.tree.rekey(as_secret(&old), as_secret(&key), &entry[key_len..]);
                assert_eq!(found.unwrap().declassify(TEST), first(&old).is_some());
                if let Some(place) = first(&old) {
                    let was = self.model.remove(place);
                    assert_eq!(entry.declassify(TEST), was);
                    let place = self.model.partition_point(|entry| entry[..key_len] <= *key);
                    self.model.insert(place, [&key, &was[key_len..]].concat());
                }
            }
            Op::Scan => {
                let parts = [value_len / 2..value_len, 0..value_len.min(1)];
                let mut scanned = plain(self.tree.scan(&parts).unwrap());
                assert!(scanned.is_sorted_by_key(|entry| &entry[..key_len]));
                let mut expected = Vec::from_iter(self.model.iter().map(|entry| {
                    let (key, value) = entry.split_at(key_len);
                    [key, &value[parts[0].clone()], &value[parts[1].clone()]].concat()
                }));
                scanned.sort();
                expected.sort();
                assert_eq!(scanned, expected);
            }
            Op::Get(key) => {
                let key = padded(key, key_len);
                let mut value = Buffer::classify(&vec![9; value_len]).unwrap();
                let found = self.tree.get(as_secret(&key), &mut value).unwrap();
                let expected = first(&key).map(|place| self.model[place][key_len..].to_vec());
                assert_eq!(found.declassify(TEST), expected.is_some());
                assert_eq!(value.declassify(TEST), expected.unwrap_or(vec![0; value_len]));
            }
            Op::Find(key, len) => {
                let prefix = padded(key, len.min(key_len));
                let mut expected = self.model.clone();
                expected.retain(|entry| entry.starts_with(&prefix));
                assert_eq!(plain(self.tree.find(as_secret(&prefix)).unwrap()), expected);
            }
            Op::Range(low, high) | Op::Padded(low, high, _) => {
                let bounds = [low, high].map(|bound| bound.map(u16::to_be_bytes));
                let [low, high] = bounds.each_ref().map(|bound| bound.as_ref().map(|key| &key[..]));
                let mut expected = self.within(low, high);
                let (low, high) = (low.map(as_secret), high.map(as_secret));
                let rows = if let Op::Padded(.., rows) = *op {
                    let (padded, count) = self.tree.range_padded(low, high, rows).unwrap();
                    assert_eq!(count.declassify(TEST), expected.len() as u64);
                    assert!(self.tree.count(low, high).unwrap().equals(count).declassify(TEST));
                    expected.resize(rows as usize, vec![0; key_len + value_len]);
                    padded
                } else {
                    self.tree.range(low, high).unwrap()
                };
                assert_eq!(plain(rows), expected);
            }
        }
        assert_eq!(self.tree.len(), self.model.len() as u64);
    }

    fn check_all(&mut self) {
        self.apply(&Op::Range(Unbounded, Unbounded));
        self.apply(&Op::Scan);
    }
}

fn op(keys: u16) -> impl Strategy<Value = Op> {
    let (key, mostly) = (0..keys, prop::bool::weighted(0.9));
    let bound = prop_oneof![
        3 => key.clone().prop_map(Included),
        3 => key.clone().prop_map(Excluded),
        1 => Just(Unbounded),
    ];
    prop_oneof![
        8 => (mostly, key.clone(), any::<u16>()).prop_map(|(w, k, v)| Op::Insert(w, k, v)),
        6 => (mostly, key.clone()).prop_map(|(when, key)| Op::Remove(when, key)),
        2 => (key.clone(), 0..9_usize).prop_map(|(key, nth)| Op::RemoveEntry(key, nth)),
        1 => (key.clone(), any::<u16>()).prop_map(|(key, value)| Op::Replace(key, value)),
        2 => (key.clone(), key.clone()).prop_map(|(old, key)| Op::Rekey(old, key)),
        2 => key.clone().prop_map(Op::Get),
        3 => (key, 1..9_usize).prop_map(|(key, len)| Op::Find(key, len)),
        1 => (bound.clone(), bound.clone()).prop_map(|(low, high)| Op::Range(low, high)),
        1 => (bound.clone(), bound, 0..40_u64).prop_map(|(l, h, rows)| Op::Padded(l, h, rows)),
    ]
}

/// Keys to build from and operations to follow, with few keys or many.
fn history() -> impl Strategy<Value = (Vec<u16>, Vec<Op>)> {
    let keys = prop::sample::select(vec![1, 4, 40, 300]);
    keys.prop_flat_map(|keys| (vec(0..keys, 0..150), vec(op(keys), 0..250)))
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn answers_match_a_sorted_list(
        lengths in prop::sample::select(&LENGTHS),
        (keys, ops) in history(),
    ) {
        let mut pair = Pair::new(&Heap, lengths, &keys);
        ops.iter().for_each(|op| pair.apply(op));
        pair.check_all();
    }
}

proptest! {
    #![proptest_config(seeded(6))]

    #[test]
    fn a_reopened_tree_holds_what_was_saved(
        lengths in prop::sample::select(&LENGTHS),
        (keys, ops) in history(),
    ) {
        let mut space = Recorder::with_working_bytes(64 << 10);
        let mut pair = Pair::new(&space, lengths, &keys);
        for (seed, ops) in (2..).zip(ops.chunks(50)) {
            ops.iter().for_each(|op| pair.apply(op));
            let id = pair.tree.save().unwrap();
            space = space.snapshot();
            let stop = if seed % 2 == 0 { Stop::Unclean } else { Stop::Clean };
            pair.tree = BTree::open(&space, id, stop, &mut random(seed)).unwrap();
        }
        pair.check_all();
        pair.tree.destroy().unwrap();
        assert_eq!(space.held_bytes(), 0);
    }
}

#[test]
fn a_tree_grows_from_nothing_and_empties_again_in_any_order() {
    const ENTRIES: u16 = 700;
    let orders: [fn(u16) -> u16; 4] = [|i| i, |i| ENTRIES - i, |i| i * 81 % ENTRIES, |_| 5];
    for (order, lengths) in orders.into_iter().zip([(100, 2), (9, 64), (100, 60), (2, 150)]) {
        let mut pair = Pair::new(&Heap, lengths, &[]);
        let short = pair.tree.height();
        (0..ENTRIES).for_each(|i| pair.apply(&Op::Insert(true, order(i), i)));
        assert!(pair.tree.height() > short);
        for i in 0..ENTRIES {
            pair.apply(&Op::Remove(true, order(i)));
            if i % 50 == 0 {
                pair.check_all();
            }
        }
        assert!(pair.tree.is_empty());
        pair.apply(&Op::Insert(true, 1, 1));
        pair.check_all();
    }
}

#[test]
fn every_run_is_fetched_whole_from_the_thinnest_nodes() {
    let keys: Vec<u16> = (0..120).collect();
    let mut pair = Pair::new(&Heap, (150, 0), &keys);
    for round in 0..2 {
        for (low, len) in (0..110).flat_map(|low| [2, 3, 4, 10].map(|len| (low, len))) {
            pair.apply(&Op::Range(Included(low), Excluded(low + len)));
        }
        keys.iter().skip(round).step_by(3).for_each(|&key| pair.apply(&Op::Remove(true, key)));
    }
}

#[test]
fn steady_churn_stops_growing() {
    let space = Recorder::default();
    let mut pair = Pair::new(&space, (9, 64), &(0..100).collect::<Vec<_>>());
    let mut peak = |keys: std::ops::Range<u16>| {
        let held = keys.map(|key| {
            pair.apply(&Op::Remove(true, key));
            pair.apply(&Op::Insert(true, key + 100, 0));
            space.take();
            space.held_bytes()
        });
        held.max().unwrap()
    };
    let early = peak(0..150);
    assert!(peak(150..900) <= early);
}

#[test]
#[should_panic(expected = "left == right")]
fn the_model_catches_a_changed_value() {
    let mut pair = Pair::new(&Heap, (2, 2), &[1, 2, 3]);
    pair.tree.replace(as_secret(&[0, 2]), as_secret(b"no")).unwrap();
    pair.check_all();
}
