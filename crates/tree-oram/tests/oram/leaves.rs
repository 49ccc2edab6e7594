//! The leaves that the host is shown are uniform, independent and fresh.

use std::collections::BTreeMap;

use oubliette_primitives::{Choice, MemoryId, Oram, Rows, Scheme, Secret, Stop, Stored};
use oubliette_testkit::statistics::{look_independent, look_random};
use oubliette_testkit::{Kind, Recorder, random};
use oubliette_tree_oram::{Circuit, Eviction, Path, Pointer, TaggedOram, TreeOram};

use crate::model::Model;

const BLOCKS: u32 = 2048;

for_both_schemes!(
    one_block_shows_random_leaves_and_so_does_none,
    loading_and_growth_place_blocks_at_random,
    an_unclean_stop_gives_every_tagged_block_a_new_leaf,
    every_tree_of_the_map_shows_random_leaves,
    an_unclean_stop_gives_every_mapped_block_a_new_leaf
);

/// The leaves that one tree was asked for, and how many it has.
struct Shown {
    leaves: Vec<u64>,
    range: u64,
}

impl Shown {
    fn looks_random(&self) -> bool {
        look_random(&self.leaves, self.range)
    }

    fn is_independent_of(&self, other: &Self) -> bool {
        let others: Vec<u64> = other.leaves.iter().map(|leaf| leaf % self.range).collect();
        look_independent(&self.leaves, &others, self.range)
    }
}

/// What each tree has shown since the log was last taken, the largest first, given that each access
/// lends `paths` paths and searches the last. The buckets of the last level lie side by side, so
/// their numbers name the leaves, up to a constant.
fn shown(space: &Recorder, paths: usize) -> Vec<Shown> {
    let mut trees = BTreeMap::<MemoryId, Shown>::new();
    let lends = space.take().into_iter().filter(|access| access.kind == Kind::Lend);
    for path in lends.skip(paths - 1).step_by(paths) {
        let range = 1 << path.starts.len();
        let tree = trees.entry(path.memory).or_insert(Shown { leaves: Vec::new(), range });
        tree.leaves.push(path.starts.last().unwrap() / path.len % range);
    }
    let mut trees: Vec<Shown> = trees.into_values().collect();
    trees.sort_by_key(|tree| std::cmp::Reverse(tree.range));
    trees
}

trait Paths: Eviction {
    const PER_ACCESS: usize;
}

impl Paths for Circuit {
    const PER_ACCESS: usize = 3;
}

impl Paths for Path {
    const PER_ACCESS: usize = 1;
}

fn watch<E: Paths>(space: &Recorder, accesses: impl FnOnce()) -> Vec<Shown> {
    space.take();
    accesses();
    shown(space, E::PER_ACCESS)
}

/// Asks for one block again and again.
fn repeat<E: Paths>(present: bool, remap: bool) -> Shown {
    let space = Recorder::default();
    let mut oram = TaggedOram::<_, E>::new(&space, BLOCKS.into(), 1, &mut random(1)).unwrap();
    let (present, mut at) = (Choice::new(present), Pointer::default());
    let mut trees = watch::<E>(&space, || {
        for _ in 0..10_000 {
            let tag = if remap { oram.fresh_tag() } else { at.tag };
            oram.access(present, at, tag, |_| (present, ())).unwrap();
            at.tag = tag;
        }
    });
    trees.remove(0)
}

fn one_block_shows_random_leaves_and_so_does_none<E: Paths>() {
    assert!(repeat::<E>(true, true).looks_random());
    assert!(repeat::<E>(false, false).looks_random());
}

#[test]
fn control_a_block_that_is_never_remapped_is_caught() {
    assert!(!repeat::<Circuit>(true, false).looks_random());
}

fn loading_and_growth_place_blocks_at_random<E: Paths>() {
    let (space, mut model) = (Recorder::default(), Model::new(1, 2));
    let mut oram = model.load::<_, E>(&space, BLOCKS, BLOCKS.into());
    for capacity in [BLOCKS, 4 * BLOCKS] {
        oram.grow(capacity.into()).unwrap();
        let trees = watch::<E>(&space, || (0..BLOCKS).for_each(|id| model.access(&mut oram, id)));
        assert_eq!(trees[0].range, u64::from(capacity / 2));
        assert!(trees[0].looks_random());
    }
}

/// The first access to each block, in one of several lives that start from the same saved state.
fn tagged_life<E: Paths>(stop: Stop, seed: u64) -> Shown {
    let (space, mut model) = (Recorder::default(), Model::new(1, 3));
    let id = model.load::<_, E>(&space, BLOCKS, BLOCKS.into()).save().unwrap();
    let mut oram = TaggedOram::<_, E>::open(&space, id, stop, &mut random(seed)).unwrap();
    watch::<E>(&space, || (0..BLOCKS).for_each(|id| model.access(&mut oram, id))).remove(0)
}

fn an_unclean_stop_gives_every_tagged_block_a_new_leaf<E: Paths>() {
    let lost = tagged_life::<E>(Stop::Clean, 10);
    let [first, second] = [11, 12].map(|seed| tagged_life::<E>(Stop::Unclean, seed));
    assert!(first.looks_random());
    assert!(first.is_independent_of(&lost) && first.is_independent_of(&second));
}

#[test]
fn control_a_replay_that_passes_for_a_clean_stop_is_caught() {
    let [lost, replayed] = [10, 11].map(|seed| tagged_life::<Circuit>(Stop::Clean, seed));
    assert!(!replayed.is_independent_of(&lost));
    let [lost, replayed] = [10, 11].map(|seed| mapped_life::<Circuit>(Stop::Clean, seed));
    assert!(lost.iter().zip(&replayed).all(|(lost, replayed)| !replayed.is_independent_of(lost)));
}

fn every_tree_of_the_map_shows_random_leaves<E: Paths>() {
    let space = Recorder::default();
    let mut oram = TreeOram::<_, E>::new(&space, 1 << 18, 1, &mut random(4)).unwrap();
    // One block again and again, and then blocks that have never been used.
    for stride in [0, 127] {
        let trees = watch::<E>(&space, || {
            (0..2000).for_each(|i| oram.access(Secret::new(i * stride), |_| ()).unwrap());
        });
        assert_eq!(trees.len(), 3);
        assert!(trees.iter().all(Shown::looks_random));
        assert!(trees[1].is_independent_of(&trees[0]) && trees[2].is_independent_of(&trees[1]));
    }
}

/// As [`tagged_life`], for blocks that each have their leaf in a different block of the map.
fn mapped_life<E: Paths>(stop: Stop, seed: u64) -> Vec<Shown> {
    let space = Recorder::default();
    let blocks = Rows::scratch(&space, 1, 1 << 14).unwrap();
    let id = TreeOram::<_, E>::load(blocks, &mut random(5)).unwrap().save().unwrap();
    let mut oram = TreeOram::<_, E>::open(&space, id, stop, &mut random(seed)).unwrap();
    watch::<E>(&space, || (0..512).for_each(|i| oram.access(Secret::new(32 * i), |_| ()).unwrap()))
}

fn an_unclean_stop_gives_every_mapped_block_a_new_leaf<E: Paths>() {
    let (lost, recovered) =
        (mapped_life::<E>(Stop::Clean, 10), mapped_life::<E>(Stop::Unclean, 11));
    assert_eq!(recovered.len(), 2);
    for (lost, recovered) in lost.iter().zip(&recovered) {
        assert!(lost.looks_random() && recovered.looks_random());
        assert!(recovered.is_independent_of(lost));
    }
}
