//! Requests that no correct client sends are refused, and change nothing.

use oubliette_primitives::{Secret, as_secret};
use oubliette_protocol::Halt;
use oubliette_protocol::message::UserName;
use oubliette_protocol::volume::{Grant, MAX_BLOCK_SIZE, MAX_BLOCKS, Permission, Shape, Verdict};
use oubliette_testkit::{Recorder, random};

use crate::support::{OWNER, Rig, pattern, shape};

#[track_caller]
fn assert_refused<T>(outcome: Result<T, Halt>, words: &str) {
    match outcome.err() {
        Some(Halt::Refused(failure)) if failure.message.contains(words) => {}
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_bad_shape_or_load_is_refused() {
    let rig = Rig::create(&Recorder::default(), shape(4, 8), 0, 1);
    let named = |name: &str| Shape { name: name.into(), ..shape(4, 8) };
    for (shape, words) in [
        (shape(0, 8), "blocks, not 0"),
        (shape(MAX_BLOCKS + 1, 8), "blocks, not"),
        (shape(4, 0), "a block has"),
        (shape(4, MAX_BLOCK_SIZE + 1), "a block has"),
        (named(""), "is empty"),
        (named(&"x".repeat(64)), "is longer"),
        (named("v"), "already exists"),
    ] {
        assert_refused(rig.volumes.begin_load(shape), words);
    }
    let mut load = rig.volumes.begin_load(named("w")).unwrap();
    assert_refused(load.push(as_secret(&[1; 9])), "not whole blocks");
    assert_refused(load.push(as_secret(&[1; 40])), "larger than 4 blocks");
    load.push(as_secret(&[1; 8])).unwrap();
    load.step(&mut random(2)).unwrap();
    assert_refused(load.push(as_secret(&[1; 8])), "too late");
}

#[test]
fn of_two_loads_under_one_name_the_second_to_finish_is_refused() {
    let mut rig = Rig::create(&Recorder::default(), shape(4, 8), 0, 1);
    rig.shape.name = "w".into();
    let slower = rig.volumes.begin_load(rig.shape.clone()).unwrap();
    rig.load(4).unwrap();
    assert_refused(rig.volumes.continue_load(slower, &mut rig.custody), "already exists");
    assert_eq!(rig.access(OWNER, 3, None).1, pattern(3, 8));
}

#[test]
fn a_bad_grant_changes_no_permission() {
    let mut rig = Rig::create(&Recorder::default(), shape(4, 8), 0, 1);
    for range in [[2, 1], [0, 4], [0, u64::MAX]] {
        assert_refused(rig.grant([1, 2], Permission::Write, range), "no such range");
    }
    let grant = Grant::new("v", UserName::default(), Permission::Read, 0..=3);
    let grant = Grant { permission: [3].into(), ..grant };
    assert_refused(rig.volumes.grant(&grant, Secret::new(1), 2, &mut rig.custody), "or permission");
    assert!((0..4).all(|block| rig.access(1, block, None).0 == Verdict::Denied));
}

#[test]
fn a_bad_access_fails_alone_in_its_batch() {
    let mut rig = Rig::create(&Recorder::default(), shape(4, 8), 4, 1);
    let mut calls: Vec<_> = (0..4).map(|block| rig.call(OWNER, block, Some(b"new"))).collect();
    calls[1].1.data = vec![1; 9].into();
    calls[2].1.volume = "w".into();
    let answers = rig.volumes.serve(&calls, &mut rig.custody).unwrap();
    assert_eq!(answers.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, false, true]);
    let new = b"new\0\0\0\0\0".to_vec();
    let blocks = [0, 1, 2, 3].map(|block| rig.access(OWNER, block, None).1);
    assert_eq!(blocks, [new.clone(), pattern(1, 8), pattern(2, 8), new]);
}
