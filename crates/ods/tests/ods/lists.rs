use oubliette_ods::{Cursor, List, Lists, Piece};
use oubliette_primitives::{
    Buffer, Byte, Choice, Error, Heap, Rows, Secret, SecretBytes, Space, Stored, as_secret,
};
use oubliette_testkit::{Recorder, TEST, random, seeded};
use oubliette_tree_oram::MAX_CAPACITY;
use oubliette_tree_oram::{Circuit, Eviction, Path};
use proptest::collection::vec;
use proptest::prelude::*;

use crate::{is_invalid, panics, restart};

const LISTS: usize = 4;

#[derive(Clone, Debug)]
enum Op {
    Push(bool, u8),
    Pop(bool),
    Clear(bool),
    /// Reads so many blocks, and adds one to their bytes.
    Walk(u32),
    Grow(u64),
}

fn op() -> impl Strategy<Value = (usize, Op)> {
    let mostly = prop::bool::weighted(0.85);
    let op = prop_oneof![
        30 => (mostly, any::<u8>()).prop_map(|(when, byte)| Op::Push(when, byte)),
        8 => mostly.prop_map(Op::Pop),
        4 => mostly.prop_map(Op::Clear),
        8 => (0..9_u32).prop_map(Op::Walk),
        1 => (0..100_u64).prop_map(Op::Grow),
    ];
    (0..LISTS, op)
}

/// Lists beside plain ones, whose fronts are their last bytes.
struct Pair<S: Space, E: Eviction = Circuit> {
    lists: Lists<S, E>,
    handles: Vec<List>,
    model: Vec<Vec<u8>>,
}

impl<S: Space, E: Eviction> Pair<S, E> {
    /// Loads `model`, with a row of padding before each block that is odd.
    fn load(space: &S, size: usize, spare: u64, model: Vec<Vec<u8>>) -> Self {
        let (mut rows, mut ends) = (Rows::scratch(space, 1 + size, 0).unwrap(), Vec::new());
        for list in &model {
            for (i, &byte) in list.iter().enumerate() {
                let padding = (byte % 2 == 1).then_some(Piece::Padding);
                for piece in padding.into_iter().chain([[Piece::New, Piece::More][i.min(1)]]) {
                    rows.push(as_secret(&[vec![piece as u8], vec![byte; size]].concat())).unwrap();
                }
            }
            ends.push((!list.is_empty()).then(|| rows.len() as usize - 1));
        }
        let capacity = rows.len() + spare;
        let (lists, mut all) = Lists::load(rows, capacity, &mut random(1)).unwrap();
        let all = all.to_buffer().unwrap();
        let handle = |end: usize| List::load(&all[end * List::SIZE..]);
        let handles = ends.into_iter().map(|end| end.map(handle).unwrap_or_default()).collect();
        Self { lists, handles, model }
    }

    fn used(&self) -> u64 {
        self.model.iter().map(|list| list.len() as u64).sum()
    }

    fn apply(&mut self, which: usize, op: &Op) {
        let (size, full) = (self.lists.block_size(), self.used() == self.lists.capacity());
        let (lists, list, model) =
            (&mut self.lists, &mut self.handles[which], &mut self.model[which]);
        match *op {
            Op::Push(when, byte) => {
                let pushed = lists.push(Choice::new(when), list, as_secret(&vec![byte; size]));
                assert_eq!(pushed.err(), (when && full).then_some(Error::Full));
                model.extend((when && !full).then_some(byte));
            }
            Op::Pop(when) => {
                let mut block = Buffer::classify(&vec![9; size]).unwrap();
                let popped = lists.pop(Choice::new(when), list, &mut block).unwrap();
                let expected = model.pop_if(|_| when);
                assert_eq!(popped.declassify(TEST), expected.is_some());
                assert_eq!(block.declassify(TEST), vec![expected.unwrap_or(0); size]);
            }
            Op::Clear(when) => {
                lists.clear(Choice::new(when), list).unwrap();
                model.retain(|_| !when);
            }
            Op::Walk(steps) => {
                let mut ahead = model.iter_mut().rev();
                let visit = |real: Choice, block: &mut [Byte]| {
                    let expected = ahead.next();
                    assert_eq!(real.declassify(TEST), expected.is_some());
                    assert_eq!(
                        block.declassify(TEST),
                        vec![*expected.as_deref().unwrap_or(&0); size]
                    );
                    block.iter_mut().for_each(|byte| *byte += 1);
                    expected.into_iter().for_each(|byte| *byte = byte.wrapping_add(1));
                };
                lists.for_each(list, steps, visit).unwrap();
            }
            Op::Grow(capacity) => lists.grow(capacity).unwrap(),
        }
        assert_eq!(list.len().declassify(TEST) as usize, model.len());
        assert_eq!(self.lists.used().declassify(TEST), self.used());
    }
}

fn check<E: Eviction>(model: Vec<Vec<u8>>, size: usize, spare: u64, ops: &[(usize, Op)]) {
    let mut space = Recorder::default();
    let mut pair = Pair::<_, E>::load(&space, size, spare, model);
    for (seed, ops) in (2..).zip(ops.chunks(70)) {
        ops.iter().for_each(|(which, op)| pair.apply(*which, op));
        restart(&mut pair.lists, &mut space, seed);
    }
    (0..LISTS).for_each(|which| pair.apply(which, &Op::Walk(110)));
    pair.lists.destroy().unwrap();
    assert_eq!(space.held_bytes(), 0);
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn lists_match_plain_ones_and_every_freed_block_is_used_again(
        model in vec(vec(any::<u8>(), 0..4), LISTS),
        size in 1..40_usize,
        spare in prop_oneof![0..8_u64, 80..90_u64],
        ops in vec(op(), 0..300),
    ) {
        check::<Circuit>(model.clone(), size, spare, &ops);
        check::<Path>(model, size, spare, &ops);
    }
}

#[test]
fn one_loop_walks_several_lists() {
    let mut pair: Pair<_> = Pair::load(&Heap, 1, 0, vec![b"ba".to_vec(), b"fedc".to_vec()]);
    let [mut cursor, mut waiting] =
        [0, 1].map(|which| pair.lists.start(&mut pair.handles[which], Secret::new(3)));
    let mut seen = Vec::new();
    for _ in 0..6 {
        let done = cursor.is_done();
        done.assign(&mut cursor, waiting);
        done.assign(&mut waiting, Cursor::default());
        pair.lists.step(&mut cursor, |_, block| seen.push(block[0])).unwrap();
    }
    assert_eq!(seen.declassify(TEST), b"abcde\0");
    (0..2).for_each(|which| pair.apply(which, &Op::Walk(5)));
}

#[test]
fn bad_input_is_refused() {
    let new = |capacity, size| Lists::<_>::new(&Heap, capacity, size, &mut random(1));
    assert!([new(1, 0), new(1, usize::MAX), new(MAX_CAPACITY + 1, 1)].into_iter().all(is_invalid));
    let load = |bytes: &[u8], width, capacity| {
        Lists::<_>::load(
            Rows::copy_of(&Heap, width, as_secret(bytes)).unwrap(),
            capacity,
            &mut random(1),
        )
    };
    assert!(is_invalid(load(b"\x03a", 2, 1)));
    assert!(is_invalid(load(b"\x01", 1, 1)));
    assert_eq!(load(b"\x01a\x01b", 2, 1).err(), Some(Error::Full));

    let (mut lists, mut list) = (new(1, 63 << 10).unwrap(), List::default());
    assert!(is_invalid(lists.push(Choice::TRUE, &mut list, &[])));
    assert!(is_invalid(lists.pop(Choice::TRUE, &mut list, &mut [])));
    assert!(list.is_empty().declassify(TEST));
}

fn check_stale_handles<E: Eviction>(spare: u64) {
    let model = vec![vec![2, 4], vec![6, 8]];
    let mut pair = Pair::<_, E>::load(&Heap, 1, spare, model);
    for op in [Op::Pop(true), Op::Clear(true), Op::Walk(1)].iter().cycle().take(60) {
        pair.apply(0, &Op::Push(true, 0));
        let old = pair.handles[0];
        pair.apply(0, op);
        // The second time round, the old handle's block may be in the other list.
        for next in [Op::Push(true, 10), Op::Pop(true)] {
            let (lists, into) = (&mut pair.lists, &mut [Byte::new(0)]);
            assert!(is_invalid(lists.pop(Choice::TRUE, &mut { old }, into)));
            assert!(is_invalid(lists.clear(Choice::TRUE, &mut { old })));
            assert!(is_invalid(lists.for_each(&mut { old }, 1, |_, _| panic!("a visit"))));
            pair.apply(1, &next);
        }
        (0..2).for_each(|which| pair.apply(which, &Op::Walk(5)));
    }
}

#[test]
fn a_stale_handle_is_refused_and_every_list_stays_whole() {
    // In a small tree, an old tag often names the same leaf as the new one.
    for spare in [3, 100, 1000] {
        check_stale_handles::<Circuit>(spare);
        check_stale_handles::<Path>(spare);
    }
}

#[test]
fn no_more_blocks_are_freed_than_are_used() {
    let mut pair: Pair<_> = Pair::load(&Heap, 1, 1, vec![vec![2]]);
    let mut tail = pair.handles[0];
    pair.apply(0, &Op::Push(true, 4));
    pair.lists.clear(Choice::TRUE, &mut tail).unwrap();
    assert!(is_invalid(pair.lists.clear(Choice::TRUE, &mut pair.handles[0])));
    assert_eq!(pair.lists.used().declassify(TEST), 1);
}

#[test]
fn loading_frees_its_rows_even_if_it_refuses_them() {
    let space = Recorder::default();
    for (piece, capacity, fits) in [(1, 2, true), (1, 1, false), (3, 2, false), (1, !0, false)] {
        let mut rows = Rows::create(&space, 2, 2).unwrap();
        rows.write(0, as_secret(&[piece, 0])).unwrap();
        let loaded = Lists::<_>::load(rows, capacity, &mut random(1));
        assert_eq!(loaded.and_then(|(lists, _)| lists.destroy()).is_ok(), fits);
        assert_eq!(space.held_bytes(), 0);
    }
}

#[test]
fn after_a_panic_the_lists_neither_answer_nor_save() {
    let Pair::<_> { mut lists, mut handles, .. } =
        Pair::load(&Recorder::default(), 1, 1, vec![vec![2, 4]]);
    let list = &mut handles[0];
    assert!(panics(|| lists.for_each(list, 2, |_, block| block[1] += 1)));
    assert!(is_invalid(lists.push(Choice::TRUE, list, as_secret(&[0]))));
    assert!(is_invalid(lists.clear(Choice::TRUE, list)) && is_invalid(lists.save()));
}

#[test]
#[should_panic(expected = "left == right")]
fn the_model_catches_swapped_lists() {
    let mut pair: Pair<_> = Pair::load(&Heap, 1, 0, vec![vec![2], vec![4]]);
    pair.handles.swap(0, 1);
    pair.apply(0, &Op::Walk(1));
}
