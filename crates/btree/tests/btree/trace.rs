use std::ops::Bound::{Excluded, Included};

use oubliette_btree::BTree;
use oubliette_primitives::{Buffer, Choice, Secret, Stop, Stored};
use oubliette_testkit::paths::{are_fresh, record, shape};
use oubliette_testkit::{Access, Kind, Recorder, random};
use oubliette_tree_oram::{Pointer, TaggedOram};

use crate::{build, padded};

const KEY: usize = 60;
const VALUE: usize = 40;

fn key(number: u16) -> Buffer {
    Buffer::classify(&padded(number, KEY)).unwrap()
}

fn value() -> Buffer {
    Buffer::zeroed(VALUE).unwrap()
}

fn tree_of(space: &Recorder, keys: impl Iterator<Item = u16>) -> BTree<Recorder> {
    build(space, KEY, KEY + VALUE, &Vec::from_iter(keys.map(|key| padded(key, KEY + VALUE))))
}

/// What `work` shows on a fresh tree of the even keys below 1,000, with 100 and 900 thrice each.
fn trace<R>(work: impl FnOnce(&mut BTree<Recorder>) -> R) -> Vec<Access> {
    let space = Recorder::default();
    let mut tree = tree_of(&space, (0..1000).step_by(2).chain([100, 100, 900, 900]));
    space.take();
    work(&mut tree);
    space.take()
}

fn paths(trace: &[Access]) -> usize {
    trace.iter().filter(|access| access.kind == Kind::Lend).count()
}

#[test]
fn building_changing_growing_and_recovering_show_nothing_of_the_keys() {
    let life = |order: fn(u16) -> u16| {
        let space = Recorder::with_working_bytes(16 << 10);
        let mut tree = tree_of(&space, (0..100).map(order));
        (100..420).for_each(|i| tree.insert(&key(order(i)), &value()).unwrap());
        tree = BTree::open(&space, tree.save().unwrap(), Stop::Unclean, &mut random(2)).unwrap();
        for i in 0..420 {
            tree.remove(&key(order(i))).unwrap();
            tree.get(&key(order(i / 2)), &mut value()).unwrap();
        }
        shape(&space.take())
    };
    let ascending = life(|i| i);
    let others: [fn(u16) -> u16; 3] = [|i| 500 - i, |i| i * 101 % 421, |_| 7];
    assert!(others.into_iter().all(|order| life(order) == ascending));
}

#[test]
fn a_change_does_not_show_whether_it_took_effect() {
    let insert = |when| shape(&trace(|tree| tree.insert_if(when, &key(5), &value())));
    assert!(insert(Choice::TRUE) == insert(Choice::FALSE));
    let remove = |when, number| shape(&trace(|tree| tree.remove_if(when, &key(number))));
    assert!(remove(Choice::TRUE, 4) == remove(Choice::TRUE, 5));
    assert!(remove(Choice::TRUE, 4) == remove(Choice::FALSE, 4));
}

/// The ORAM of each path in turn, counted from the first that is touched, and how often in a row.
fn visits(trace: &[Access]) -> Vec<(usize, usize)> {
    let paths = trace.iter().filter(|access| access.kind == Kind::Lend);
    let (paths, mut orams) = (Vec::from_iter(paths.map(|path| path.memory)), Vec::new());
    let runs = paths.chunk_by(|a, b| a == b).map(|run| {
        let known = orams.iter().position(|oram| *oram == run[0]);
        orams.extend(known.is_none().then_some(run[0]));
        (known.unwrap_or(orams.len() - 1), run.len())
    });
    runs.collect()
}

#[test]
fn a_change_holds_its_nodes_and_writes_each_back_once_on_the_way_up() {
    let (space, mut tree) = large_tree(2);
    let mut visits_of = |work: &dyn Fn(&mut BTree<Recorder>)| {
        space.take();
        work(&mut tree);
        visits(&space.take())
    };
    // Taking a node shows one path, and putting one back evicts along two. Each level puts back
    // the node and its neighbour, which a removal must first take.
    let (take, put) = (1, 2);
    assert_eq!(
        visits_of(&|tree| tree.insert(&key(7), &value()).unwrap()),
        [(0, take), (1, take + 2 * put), (0, 2 * put)]
    );
    assert_eq!(
        visits_of(&|tree| _ = tree.remove(&key(7)).unwrap()),
        [(0, take), (1, 2 * take + 2 * put), (0, take + 2 * put)]
    );
    assert_eq!(
        visits_of(&|tree| _ = tree.replace(&key(7), &value()).unwrap()),
        [(0, take + put), (1, take + put)],
        "the control: a descent writes each node back before it reads the next"
    );
}

#[test]
fn a_scan_takes_no_path_and_is_the_same_wherever_the_nodes_lie() {
    let [a, b] = [2, 3].map(|seed| {
        let (space, mut tree) = large_tree(seed);
        tree.rekey(&key(seed as u16), &key(1000 * seed as u16), &value()).unwrap();
        space.take();
        tree.scan(&[0..3, 7..9]).unwrap();
        space.take()
    });
    assert!(a == b && a.len() > 10);
    let (space, mut tree) = large_tree(2);
    space.take();
    tree.get(&key(0), &mut value()).unwrap();
    let leaves = space.take().last().unwrap().memory;
    tree.scan(&[]).unwrap();
    let of_leaves = Vec::from_iter(space.take().into_iter().filter(|each| each.memory == leaves));
    assert!(of_leaves.len() > 1 && of_leaves.iter().all(|access| access.kind == Kind::Read));
    assert!(of_leaves.is_sorted_by(|a, b| a.starts[0] + a.len <= b.starts[0]));
}

#[test]
fn rekeying_hides_whether_there_was_an_entry_even_as_the_tree_rebuilds() {
    let life = |first: u16| {
        shape(&trace(|tree| {
            for i in 0..300 {
                tree.rekey(&key(first + 2 * i), &key(2001), &value()).unwrap();
            }
        }))
    };
    assert!(life(0) == life(1));
}

#[test]
fn a_range_shows_only_its_length() {
    let range = |low: u16, len: u16| {
        let (low, high) = (key(low), key(low + 2 * len));
        shape(&trace(|tree| tree.range(Included(&low), Excluded(&high))))
    };
    for len in [0, 1, 2, 7, 60] {
        let first = range(200, len);
        assert!((201..212).chain([700]).all(|low| range(low, len) == first));
    }
    assert!(range(200, 7) != range(200, 8), "the control: lengths do show");

    let padded = |low, high| {
        shape(&trace(|tree| tree.range_padded(Included(&key(low)), Included(&key(high)), 9)))
    };
    assert!(padded(3, 3) == padded(0, 10) && padded(3, 3) == padded(0, 999));
}

#[test]
fn find_takes_one_descent_for_none_or_one() {
    let find = |number| trace(|tree| tree.find(&key(number)));
    let descent = trace(|tree| tree.get(&key(0), &mut value()));
    for number in (0..24).chain([998, 999]) {
        let mut found = find(number);
        // The last call cuts the result to its length.
        assert_eq!(found.pop().unwrap().kind, Kind::Resize);
        assert!(shape(&found) == shape(&find(0)[..found.len()]));
        assert_eq!(paths(&found), paths(&descent));
    }
    assert!(shape(&find(100)) == shape(&find(900)));
    assert!(paths(&find(100)) > paths(&descent));
}

/// A tree with two levels that are too large for a stash alone, under a generator of its own.
fn large_tree(seed: u64) -> (Recorder, BTree<Recorder>) {
    let space = Recorder::default();
    let id = tree_of(&space, 0..2500).save().unwrap();
    let tree = BTree::open(&space, id, Stop::Unclean, &mut random(seed)).unwrap();
    (space, tree)
}

#[test]
fn repeats_of_one_look_up_show_uniform_and_independent_leaves() {
    let [present, absent] = [(2, 77), (3, 60_000)].map(|(seed, number)| {
        let (space, mut tree) = large_tree(seed);
        record(&space, 10_000, || drop(tree.find(&key(number)).unwrap()))
    });
    assert!(are_fresh(&present, &absent, 2) && are_fresh(&absent, &present, 2));
}

#[test]
fn repeats_of_one_range_show_fresh_leaves() {
    let [a, b] = [(2, 77), (3, 1234)].map(|(seed, low)| {
        let (space, mut tree) = large_tree(seed);
        let (low, high) = (key(low), key(low + 1));
        record(&space, 1000, || drop(tree.range(Included(&low), Included(&high)).unwrap()))
    });
    // On each level, two descents and two visits.
    assert!(are_fresh(&a, &b, 2 * 4));
}

#[test]
fn repeats_of_one_removal_show_fresh_leaves() {
    let [a, b] = [2, 3].map(|seed| {
        let (space, mut tree) = large_tree(seed);
        record(&space, 1000, || _ = tree.remove(&key(0)[..seed as usize - 2]).unwrap())
    });
    // On each level, the node and its neighbour.
    assert!(are_fresh(&a, &b, 2 * 2));
}

#[test]
fn only_an_unclean_reopening_moves_the_nodes() {
    let (saved, mut tree) = large_tree(2);
    let id = tree.save().unwrap();
    let first_look_up = |stop, seed| {
        let space = saved.snapshot();
        let mut tree = BTree::open(&space, id, stop, &mut random(seed)).unwrap();
        record(&space, 1, || drop(tree.find(&key(77)).unwrap()))
    };
    assert!(first_look_up(Stop::Clean, 3) == first_look_up(Stop::Clean, 4));
    assert!(first_look_up(Stop::Unclean, 3) != first_look_up(Stop::Unclean, 4));
}

#[test]
fn a_node_that_keeps_its_tag_is_caught() {
    let runs = [1, 2, 3, 4, 5, 6].map(|seed| {
        let space = Recorder::default();
        let mut oram: TaggedOram<_> = TaggedOram::new(&space, 4000, 8, &mut random(seed)).unwrap();
        let at = Pointer::new(Secret::new(0), oram.fresh_tag());
        let keep = |_: &mut [_]| (Choice::TRUE, ());
        record(&space, 1000, || oram.access(Choice::TRUE, at, at.tag, keep).unwrap())
    });
    let differing = Vec::from_iter(runs.windows(2).filter(|two| two[0] != two[1]));
    assert!(differing.len() >= 4, "the leaf depends on the seed");
    assert!(differing.iter().all(|two| !are_fresh(&two[0], &two[1], 1)));
}
