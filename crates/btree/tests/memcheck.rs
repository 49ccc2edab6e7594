//! No branch or address in the tree depends on a key, a value or a position.
#![allow(clippy::unwrap_used)]

use std::ops::Bound::{Excluded, Included};

use oubliette_btree::BTree;
use oubliette_primitives::{Buffer, Heap, Rows, Secret, Space, Stop, Stored};
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};
use oubliette_testkit::{Recorder, random};

const KEY: usize = 41;
const VALUE: usize = 60;

fn secret(byte: u8, len: usize) -> Buffer {
    Buffer::classify(&vec![byte; len]).unwrap()
}

fn build<S: Space>(space: &S, entries: u8) -> BTree<S> {
    let mut rows = Rows::scratch(space, KEY + VALUE, 0).unwrap();
    (0..entries).for_each(|i| rows.push(&secret(i.wrapping_mul(7) % 150, KEY + VALUE)).unwrap());
    BTree::build(rows, KEY, &mut random(1)).unwrap()
}

fn use_every_operation<S: Space>(tree: &mut BTree<S>, byte: u8) {
    let (key, high, mut value) = (secret(byte, KEY), secret(byte + 9, 3), secret(byte, VALUE));
    let maybe = Secret::classify(byte).bit(0);
    tree.get(&key, &mut secret(0, VALUE)).unwrap();
    tree.find(&key).unwrap();
    tree.insert(&key, &value).unwrap();
    tree.insert_if(maybe, &key, &value).unwrap();
    tree.find(&key[..5]).unwrap();
    tree.replace(&key, &value).unwrap();
    tree.range(Included(&key), Excluded(&high)).unwrap();
    tree.range_padded(Excluded(&key), Included(&high), 6).unwrap();
    tree.remove_entry(&key, &value).unwrap();
    tree.first(&high, &mut secret(0, KEY + VALUE)).unwrap();
    tree.rekey(&high, &key, &value).unwrap();
    tree.scan(&[1..4, 9..VALUE]).unwrap();
    tree.remove_if(maybe, &key).unwrap();
    tree.remove(&high).unwrap();
    tree.get(&high, &mut value).unwrap();
}

#[test]
#[ignore = "needs Valgrind"]
fn building_and_using_a_tree_is_oblivious() {
    assert_oblivious(|| {
        let mut tree = build(&Heap, 200);
        assert!(tree.height() > 1);
        [0, 7, 149, 200].into_iter().for_each(|byte| use_every_operation(&mut tree, byte));
    });
}

#[test]
#[ignore = "needs Valgrind"]
fn growing_rebuilding_and_reopening_are_oblivious() {
    assert_oblivious(|| {
        let space = Recorder::default();
        let mut tree = build(&space, 0);
        (0..70).for_each(|i| tree.insert(&secret(i, KEY), &secret(i, VALUE)).unwrap());
        for (seed, stop) in [(2, Stop::Clean), (3, Stop::Unclean)] {
            let id = tree.save().unwrap();
            tree = BTree::open(&space, id, stop, &mut random(seed)).unwrap();
            use_every_operation(&mut tree, 11);
        }
    });
}

#[test]
#[ignore = "needs Valgrind"]
fn a_branch_on_a_fetched_value_is_caught() {
    let (mut tree, mut value) = (build(&Heap, 20), Buffer::zeroed(VALUE).unwrap());
    tree.get(&secret(7, KEY), &mut value).unwrap();
    assert_leaks(|| smuggle(&value).iter().position(|byte| std::hint::black_box(*byte) == 0));
}
