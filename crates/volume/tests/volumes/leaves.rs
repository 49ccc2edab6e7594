//! The leaves that the host is shown are uniform, independent and fresh, in each of a volume's trees.

use std::collections::BTreeMap;

use oubliette_primitives::{MemoryId, Stop};
use oubliette_protocol::volume::Permission;
use oubliette_testkit::statistics::{look_independent, look_random};
use oubliette_testkit::{Kind, Recorder};

use crate::support::{Rig, shape};

const BLOCKS: u64 = 1 << 14;
const REQUESTS: u64 = 512;

/// The leaves that one tree was searched for, and how many it has.
struct Shown(Vec<u64>, u64);

/// What each tree shows in a life that starts from the same saved state as any other. In `stride`
/// 32, each request is the first in its node of the position map and of the permissions.
fn life(stop: Stop, seed: u64, stride: u64) -> Vec<Shown> {
    let space = Recorder::default();
    let mut rig = Rig::create(&space, shape(BLOCKS, 1), BLOCKS, 1);
    for block in (0..BLOCKS).step_by(32) {
        rig.grant([1, 2], Permission::Read, [block, block]).unwrap();
    }
    let id = rig.volumes.save().unwrap();
    let mut rig = Rig::open(&space, id, shape(BLOCKS, 1), stop, seed);
    rig.refresh().unwrap();

    let mut trees = BTreeMap::<MemoryId, Shown>::new();
    for request in 0..REQUESTS {
        space.take();
        rig.access(1, request * stride, None);
        // The last path that a tree lends is the one that is searched, for the lowest node of a trie.
        let lends = space.take().into_iter().filter(|access| access.kind == Kind::Lend);
        let last: BTreeMap<_, _> = lends.map(|path| (path.memory, path)).collect();
        for (memory, path) in last {
            let range = 1 << path.starts.len();
            let Shown(leaves, _) = trees.entry(memory).or_insert(Shown(Vec::new(), range));
            leaves.push(path.starts.last().unwrap() / path.len % range);
        }
    }
    // The permissions, the position map, the labels, and the blocks that follow them.
    assert_eq!(trees.len(), 4);
    let mut trees: Vec<Shown> = trees.into_values().collect();
    trees.sort_by_key(|Shown(_, range)| *range);
    trees
}

fn independent(a: &Shown, b: &Shown) -> bool {
    assert_eq!(a.1, b.1);
    look_independent(&a.0, &b.0, a.1)
}

#[test]
fn one_block_shows_random_leaves_again_and_again() {
    assert!(life(Stop::Clean, 2, 0).iter().all(|Shown(leaves, range)| look_random(leaves, *range)));
}

#[test]
fn an_unclean_stop_gives_every_block_and_node_a_new_leaf() {
    let [lost, recovered] =
        [(Stop::Clean, 3), (Stop::Unclean, 4)].map(|(stop, seed)| life(stop, seed, 32));
    for (lost, recovered) in lost.iter().zip(&recovered) {
        assert!(look_random(&lost.0, lost.1) && look_random(&recovered.0, recovered.1));
        assert!(independent(lost, recovered));
    }
}

#[test]
fn control_a_replay_that_passes_for_a_clean_stop_is_caught() {
    let [lost, replayed] = [3, 4].map(|seed| life(Stop::Clean, seed, 32));
    assert!(lost.iter().zip(&replayed).all(|(lost, replayed)| !independent(lost, replayed)));
}
