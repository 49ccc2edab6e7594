use std::collections::VecDeque;

use oubliette_ods::Queue;
use oubliette_primitives::{Buffer, Choice, Error, Heap, SecretBytes, Space, Stored, as_secret};
use oubliette_testkit::{Recorder, TEST, random, seeded};
use oubliette_tree_oram::MAX_CAPACITY;
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{is_invalid, restart};

#[derive(Clone, Debug)]
enum Op {
    Push(bool, u8),
    Pop(bool),
    Grow(u64),
}

fn op() -> impl Strategy<Value = Op> {
    let mostly = prop::bool::weighted(0.85);
    prop_oneof![
        30 => (mostly, any::<u8>()).prop_map(|(when, byte)| Op::Push(when, byte)),
        24 => mostly.prop_map(Op::Pop),
        1 => (0..30_u64).prop_map(Op::Grow),
    ]
}

fn apply<S: Space>(queue: &mut Queue<S>, model: &mut VecDeque<u8>, op: &Op) {
    let size = queue.block_size();
    match *op {
        Op::Push(when, byte) => {
            let full = when && model.len() as u64 == queue.capacity();
            let pushed = queue.push(Choice::new(when), as_secret(&vec![byte; size]));
            assert_eq!(pushed.err(), full.then_some(Error::Full));
            model.extend((when && !full).then_some(byte));
        }
        Op::Pop(when) => {
            let mut block = Buffer::classify(&vec![9; size]).unwrap();
            let popped = queue.pop(Choice::new(when), &mut block).unwrap();
            let expected = model.pop_front_if(|_| when);
            assert_eq!(popped.declassify(TEST), expected.is_some());
            assert_eq!(block.declassify(TEST), vec![expected.unwrap_or(0); size]);
        }
        Op::Grow(capacity) => queue.grow(capacity).unwrap(),
    }
    assert_eq!(queue.len().declassify(TEST), model.len() as u64);
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn blocks_leave_in_the_order_they_came(
        capacity in prop_oneof![0..12_u64, 90..200_u64],
        size in 1..70_usize,
        ops in vec(op(), 0..300),
    ) {
        let (mut space, mut model) = (Recorder::default(), VecDeque::new());
        let mut queue = Queue::new(&space, capacity, size, &mut random(1)).unwrap();
        for (seed, ops) in (2..).zip(ops.chunks(70)) {
            ops.iter().for_each(|op| apply(&mut queue, &mut model, op));
            restart(&mut queue, &mut space, seed);
        }
        queue.destroy().unwrap();
        assert_eq!(space.held_bytes(), 0);
    }
}

#[test]
fn wrong_sizes_are_refused() {
    let new = |capacity, size| Queue::new(&Heap, capacity, size, &mut random(1));
    assert!([new(1, 0), new(1, usize::MAX), new(MAX_CAPACITY + 1, 1)].into_iter().all(is_invalid));
    let mut queue = new(1, 63 << 10).unwrap();
    assert!(is_invalid(queue.push(Choice::TRUE, &[])));
    assert!(is_invalid(queue.pop(Choice::TRUE, &mut [])));
    assert!(is_invalid(queue.grow(u64::MAX)));
    assert!(queue.is_empty().declassify(TEST));
}

#[test]
#[should_panic(expected = "left == right")]
fn the_model_catches_a_wrong_order() {
    let (mut queue, mut model) = (Queue::new(&Heap, 2, 1, &mut random(1)).unwrap(), [].into());
    [1, 2].into_iter().for_each(|byte| apply(&mut queue, &mut model, &Op::Push(true, byte)));
    model.swap(0, 1);
    apply(&mut queue, &mut model, &Op::Pop(true));
}
