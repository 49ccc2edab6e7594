use std::ops::Bound::{Included, Unbounded};

use oubliette_btree::{BTree, MAX_KEY_LEN, MAX_VALUE_LEN};
use oubliette_primitives::{
    Buffer, Error, Heap, Memory, Persistent, Result, Rows, Space, Stop, Stored, as_secret,
};
use oubliette_testkit::{Kind, Recorder, random};

use crate::{build, padded, plain};

fn is_invalid<T>(result: Result<T>) -> bool {
    matches!(result, Err(Error::Invalid(_)))
}

#[test]
fn lengths_are_served_up_to_the_limits_and_refused_past_them() {
    let new = |key_len, value_len| BTree::new(&Heap, key_len, value_len, &mut random(1));
    for (key_len, value_len) in [(0, 1), (MAX_KEY_LEN + 1, 0), (1, MAX_VALUE_LEN + 1), (1, !0)] {
        assert!(is_invalid(new(key_len, value_len)));
    }
    assert!(is_invalid(BTree::build(Rows::scratch(&Heap, 4, 2).unwrap(), 5, &mut random(1))));

    for (key_len, value_len) in [(1, 0), (MAX_KEY_LEN, MAX_VALUE_LEN)] {
        let (key, value) = (vec![0xff; key_len], vec![7; value_len]);
        let mut tree = new(key_len, value_len).unwrap();
        tree.insert(as_secret(&key), as_secret(&value)).unwrap();
        assert_eq!(plain(tree.find(as_secret(&key)).unwrap()), [[key, value].concat()]);
    }
}

#[test]
fn a_wrong_length_is_refused_before_any_access() {
    let space = Recorder::default();
    let mut tree = build(&space, 2, 3, &[b"abc".to_vec()]);
    let [one, two, three] = [&b"a"[..], b"ab", b"abc"].map(as_secret);
    space.take();
    assert!(is_invalid(tree.insert(one, one)));
    assert!(is_invalid(tree.insert(two, two)));
    assert!(is_invalid(tree.get(three, &mut Buffer::zeroed(1).unwrap())));
    assert!(is_invalid(tree.get(two, &mut [])));
    assert!(is_invalid(tree.replace(two, two)));
    assert!(is_invalid(tree.find(three)));
    assert!(is_invalid(tree.range(Included(two), Included(three))));
    assert!(is_invalid(tree.remove(three)));
    assert!(is_invalid(tree.remove_entry(two, two)));
    assert_eq!(space.take(), []);
    assert!(tree.range_padded(Unbounded, Unbounded, u64::MAX).is_err());
    assert_eq!(plain(tree.range(Unbounded, Unbounded).unwrap()), [b"abc"]);
}

#[test]
fn another_memory_does_not_open_as_a_tree() {
    let space = Recorder::default();
    let id = space.id(&space.create(1000, 0).unwrap());
    assert!(is_invalid(BTree::open(&space, id, Stop::Clean, &mut random(1))));
}

#[test]
fn a_record_whose_counts_no_tree_can_have_is_refused() {
    for start in [24, 32, 40] {
        let space = Recorder::default();
        let id = build(&space, 2, 3, &[b"abc".to_vec()]).save().unwrap();
        space.open(id).unwrap().write(start, as_secret(&[0xff; 8])).unwrap();
        assert!(is_invalid(BTree::open(&space, id, Stop::Clean, &mut random(1))));
    }
}

#[test]
fn after_a_failed_access_the_tree_neither_answers_nor_saves() {
    let space = Recorder::default();
    let entries: Vec<_> = (0..500).map(|key| padded(key, 100)).collect();
    let mut tree = build(&space, 2, 100, &entries);
    space.take();
    tree.find(as_secret(&[0, 1])).unwrap();
    let leaves = space.take().iter().rfind(|access| access.kind == Kind::Lend).unwrap().memory;

    let mut memory = space.open(leaves).unwrap();
    let len = memory.len();
    memory.resize(0).unwrap();
    assert!(tree.find(as_secret(&[0, 1])).is_err());
    memory.resize(len).unwrap();
    assert!(tree.find(as_secret(&[0, 1])).is_err());
    assert!(tree.save().is_err());
}

#[test]
fn a_build_frees_its_rows_even_if_it_refuses_them() {
    let space = Recorder::default();
    for (key_len, fits) in [(2, true), (0, false), (5, false)] {
        let built = BTree::build(Rows::create(&space, 4, 20).unwrap(), key_len, &mut random(1));
        assert_eq!(built.and_then(BTree::destroy).is_ok(), fits);
        assert_eq!(space.held_bytes(), 0);
    }
}
