use proptest::prelude::*;
use std::vec::Vec;

use super::vector::Portable;
use super::*;
use crate::{Buffer, Byte, Random, Secret, SecretBytes};

const TEST: &str = "a test";

struct Scene {
    stash: Stash,
    slots: usize,
    buckets: Vec<Buffer>,
}

/// A stash and the path to `leaf`, `percent` full of blocks that may rest where they are.
fn scene(seed: u64, leaf: u32, levels: usize, slots: usize, size: usize, percent: u64) -> Scene {
    let mut random = Random::from_seed([seed.to_le_bytes(); 4].as_flattened().try_into().unwrap());
    let mut id = 0;
    let mut label = |random: &mut Random, least: usize| {
        id += 1;
        let shared = least as u64 + random.below((levels - least) as u64 / 2 + 1).declassify(TEST);
        let leaf = Leaf::new((random.word().cast::<u32>() << shared as u32) ^ leaf);
        random.below(100).less(percent).select(Label::new(Secret::new(id), leaf), Label::default())
    };
    let mut stash = Stash::new(slots, size).unwrap();
    let mut block = Buffer::zeroed(size).unwrap();
    for slot in 0..slots {
        random.fill(&mut block);
        stash.write(slot, label(&mut random, 0), &block);
    }
    random.fill(stash.hand());
    stash.held = label(&mut random, 0);
    let buckets = (0..levels).map(|level| {
        let mut bucket = Buffer::zeroed(HEADER + 2 * stride(size)).unwrap();
        random.fill(&mut bucket[HEADER..]);
        label(&mut random, level + 1).store(&mut bucket);
        label(&mut random, level + 1).store(&mut bucket[Label::SIZE..]);
        bucket
    });
    Scene { buckets: buckets.collect(), stash, slots }
}

fn path(buckets: &mut [Buffer]) -> Vec<&mut [Byte]> {
    buckets.iter_mut().map(|bucket| &mut **bucket).collect()
}

impl Scene {
    fn bytes(&self) -> Vec<u8> {
        let parts = self.stash.state().into_iter().chain(self.buckets.iter().map(|b| &**b));
        parts.flat_map(|part| part.declassify(TEST)).collect()
    }

    /// How deep each block of the stash, and of each bucket, could go towards `leaf`.
    fn depths(&self, leaf: u32) -> Vec<Vec<usize>> {
        let depths = |labels: Vec<Label>| {
            let leaves = labels.iter().map(|label| label.leaf().0.declassify(TEST));
            let depth = |own: u32| self.buckets.len().min((own ^ leaf).trailing_zeros() as usize);
            let mut depths: Vec<usize> = leaves.filter(|own| *own != 0).map(depth).collect();
            depths.sort_unstable();
            depths
        };
        let stash = (0..self.slots).map(|slot| self.stash.label(slot)).collect();
        let buckets = self.buckets.iter().map(|b| [Label::load(b), Label::load(&b[8..])].into());
        core::iter::once(stash).chain(buckets).map(depths).collect()
    }
}

/// The slow eviction that Circuit ORAM is defined by: from the leaf up, fill a bucket that has
/// room with the deepest block above it, the topmost of equals, and go on from where that was.
fn evict_slowly(depths: &mut [Vec<usize>]) {
    let mut level = depths.len() - 1;
    while level > 0 {
        let above = (0..level).rev().max_by_key(|above| depths[*above].last()).unwrap();
        if depths[level].len() < 2 && depths[above].last() >= Some(&level) {
            let block = depths[above].pop().unwrap();
            depths[level].push(block);
            depths[level].sort_unstable();
            level = above;
        } else {
            level -= 1;
        }
    }
}

proptest! {
    #![proptest_config(oubliette_testkit::seeded(400))]

    #[test]
    fn eviction_is_that_of_circuit_oram(
        seed: u64, leaf in 0..1_u32 << 30, levels in 1..=MAX_LEVELS, slots in 1..20_usize,
        percent in 0..=100_u64,
    ) {
        let mut scene = scene(seed, leaf, levels, slots, 0, percent);
        scene.stash.held = Label::default();
        let mut expected = scene.depths(leaf);
        evict_slowly(&mut expected);
        scene.stash.sweep(Label::default(), Some((leaf & !1, levels)));
        scene.stash.evict(&mut path(&mut scene.buckets), leaf);
        prop_assert_eq!(scene.depths(leaf), expected);
    }

    #[test]
    fn kernels_agree_with_the_portable_path(
        seed: u64, leaf in 0..1_u32 << 30, levels in 1..=MAX_LEVELS, slots in 1..20_usize,
        size in 0..600_usize, percent in 0..=100_u64, in_stash: bool, evicts: bool,
    ) {
        let [mut fast, mut slow] = [(); 2].map(|()| scene(seed, leaf, levels, slots, size, percent));
        let wanted =
            if in_stash { fast.stash.label(slots / 2) } else { Label::load(&fast.buckets[levels / 2]) };
        let evictions = evicts.then_some((leaf & !1, levels));
        prop_assert_eq!(
            fast.stash.sweep(wanted, evictions).declassify(TEST),
            stash::sweep::<Portable>(&mut slow.stash, wanted, evictions).declassify(TEST)
        );
        if evicts {
            fast.stash.evict(&mut path(&mut fast.buckets), leaf);
            stash::evict::<Portable>(&mut slow.stash, &mut path(&mut slow.buckets), leaf);
        }
        fast.stash.search(&mut path(&mut fast.buckets), wanted);
        stash::search::<Portable>(&mut slow.stash, &mut path(&mut slow.buckets), wanted);
        prop_assert_eq!(fast.bytes(), slow.bytes());
    }

    #[test]
    fn a_table_trades_one_leaf(leaves: [[u32; 8]; 5], index in 0..40_usize, new: u32) {
        let bytes = |leaves: &[u32]| leaves.iter().flat_map(|leaf| leaf.to_le_bytes()).collect();
        let mut leaves = leaves.as_flattened().to_vec();
        let mut slow: Vec<u8> = bytes(&leaves);
        let mut fast = Buffer::classify(&slow).unwrap();
        let (at, leaf) = (Secret::new(index as u32), Leaf(Secret::new(new)));
        let found = [swap_leaf(&mut fast, at, leaf), table::swap::<Portable>(&mut slow, at, leaf)];
        let old = core::mem::replace(&mut leaves[index], new);
        prop_assert_eq!(found.map(|leaf| leaf.0.declassify(TEST)), [old; 2]);
        prop_assert_eq!([fast.declassify(TEST), slow], [bytes(&leaves), bytes(&leaves)]);
    }
}
