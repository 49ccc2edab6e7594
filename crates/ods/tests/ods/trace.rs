use oubliette_ods::{List, Lists, Map, Queue};
use oubliette_primitives::{Buffer, Choice, Rows, Stop, Stored, as_secret};
use oubliette_testkit::paths::{are_fresh, record, shape};
use oubliette_testkit::{Recorder, random};
use oubliette_tree_oram::{Circuit, Eviction, Path};

const CAPACITY: u64 = 1000;
const REPEATS: usize = 900;

fn bytes(number: u32) -> Buffer {
    Buffer::classify(&number.to_le_bytes()).unwrap()
}

fn recover<T: Stored<Recorder>>(structure: &mut T, space: &Recorder, seed: u64) {
    *structure =
        T::open(space, structure.save().unwrap(), Stop::Unclean, &mut random(seed)).unwrap();
}

#[test]
fn maps_look_alike_whatever_their_keys_and_operations() {
    type Op = fn(&mut Map<Recorder>, u32) -> Choice;
    let life = |seed: u32, entries: u32, op: Op| {
        let space = Recorder::with_working_bytes(16 << 10);
        let keys: Vec<u8> = (0..entries).flat_map(|i| (i * seed).to_le_bytes()).collect();
        let rows = Rows::copy_of(&space, 4, as_secret(&keys)).unwrap();
        let mut map = Map::build(rows, CAPACITY, 4, &mut random(seed.into())).unwrap();
        for round in 0..100 {
            op(&mut map, round);
            if round == 50 {
                recover(&mut map, &space, 9);
            }
        }
        shape(&space.take())
    };
    let get: Op = |map, _| map.get(&bytes(0), &mut []).unwrap();
    let gets = life(1, 300, get);
    assert!(gets == life(2, 300, |map, round| map.upsert(&bytes(round), &[]).unwrap()));
    assert!(gets == life(3, 300, |map, round| map.delete(&bytes(round)).unwrap()));
    assert!(gets != life(1, 301, get), "the control: the size of a build does show");
}

#[test]
fn repeats_of_one_key_show_fresh_leaves() {
    let [a, b] = [1, 2].map(|seed| {
        let space = Recorder::default();
        let mut map = Map::new(&space, CAPACITY, 4, 0, &mut random(seed)).unwrap();
        map.upsert(&bytes(1), &[]).unwrap();
        // Sixteen operations and a cuckoo step make one period.
        let period = || (0..16).for_each(|_| _ = map.get(&bytes(seed as u32), &mut []).unwrap());
        record(&space, 500, period)
    });
    assert!(are_fresh(&a, &b, 2 * 17));
}

#[test]
fn pushes_and_pops_look_alike_and_show_fresh_leaves() {
    let run = |seed: u64, pushes: fn(usize) -> bool, when: Choice| {
        let space = Recorder::default();
        let mut queue = Queue::new(&space, CAPACITY, 4, &mut random(seed)).unwrap();
        let mut rounds = 0..;
        let mut op = || match rounds.next().map(pushes) {
            Some(true) => queue.push(when, &bytes(1)).unwrap(),
            _ => _ = queue.pop(when, &mut bytes(0)).unwrap(),
        };
        (0..20).for_each(|_| op());
        (shape(&space.take()), record(&space, REPEATS, op))
    };
    let (idle_shape, idle) = run(1, |_| true, Choice::FALSE);
    let patterns: [fn(usize) -> bool; 2] = [|round| round % 5 < 3, |_| false];
    for (seed, pushes) in (2..).zip(patterns) {
        let (shape, leaves) = run(seed, pushes, Choice::TRUE);
        assert!(shape == idle_shape && are_fresh(&leaves, &idle, 1));
    }
}

fn check_lists<E: Eviction>() {
    type Op<E> = fn(&mut Lists<Recorder, E>, &mut List, usize);
    let run = |seed: u64, pieces: [u8; 3], op: Op<E>| {
        let space = Recorder::default();
        let rows = Rows::copy_of(&space, 5, as_secret(&pieces.map(|piece| [piece; 5]).concat()));
        let (mut lists, mut handles) =
            Lists::load(rows.unwrap(), CAPACITY, &mut random(seed)).unwrap();
        let mut list = List::load(&handles.to_buffer().unwrap()[2 * List::SIZE..]);
        (0..20).for_each(|round| op(&mut lists, &mut list, round));
        recover(&mut lists, &space, seed + 10);
        let mut rounds = 0..;
        let repeat = || op(&mut lists, &mut list, rounds.next().unwrap());
        (shape(&space.take()), record(&space, REPEATS, repeat))
    };
    let front: Op<E> = |lists, list, _| lists.for_each(list, 1, |_, _| ()).unwrap();
    let churn: Op<E> = |lists, list, round| match round % 7 {
        3 => _ = lists.pop(Choice::TRUE, list, &mut bytes(0)).unwrap(),
        6 => lists.clear(Choice::TRUE, list).unwrap(),
        _ => lists.push(Choice::TRUE, list, &bytes(1)).unwrap(),
    };
    // Path ORAM evicts only where it reads, so this soon overflows its stash too.
    let stale: Op<E> = |lists, list, _| _ = lists.for_each(&mut { *list }, 1, |_, _| ());

    let (idle_shape, idle) = run(1, [0, 0, 0], front);
    for (seed, pieces, op) in [(2, [1, 2, 2], front), (3, [1, 0, 1], churn)] {
        let (shape, leaves) = run(seed, pieces, op);
        assert!(shape == idle_shape && are_fresh(&leaves, &idle, 1));
    }
    assert!(!are_fresh(&run(4, [1, 2, 2], stale).1, &idle, 1), "the control: a stale handle");
}

#[test]
fn all_operations_on_lists_look_alike_and_show_fresh_leaves() {
    check_lists::<Circuit>();
    check_lists::<Path>();
}
