//! What the shared tests of every ORAM do not reach: deep position maps, and unused blocks.

use std::collections::BTreeMap;

use oubliette_primitives::{Oram, Scheme, Secret, SecretBytes, Stop, Stored};
use oubliette_testkit::{Recorder, TEST, random};
use oubliette_tree_oram::{CircuitOram, PathOram};

oubliette_testkit::oram_tests!(circuit, CircuitOram);
oubliette_testkit::oram_tests!(path, PathOram);

#[test]
fn a_sparsely_used_array_under_two_map_trees_outlives_either_stop() {
    const CAPACITY: u64 = (1 << 17) + 1;
    let (space, rng) = (&Recorder::default(), &mut random(1));
    let mut oram = CircuitOram::new(space, CAPACITY, 8, rng).unwrap();
    let mut indexes = vec![0, 31, 32, 1023, 1024, CAPACITY - 2, CAPACITY - 1];
    let mut model = BTreeMap::new();
    for stop in [Stop::Clean, Stop::Unclean, Stop::Clean] {
        let id = oram.save().unwrap();
        oram = CircuitOram::open(space, id, stop, rng).unwrap();
        for &index in &indexes {
            let new = rng.word();
            let old = oram.access(Secret::new(index), |block| {
                let old = block.load::<u64>(0);
                block.store(0, new);
                old.declassify(TEST)
            });
            assert_eq!(old.unwrap(), model.insert(index, new.declassify(TEST)).unwrap_or(0));
        }
        indexes.extend((0..500).map(|_| rng.below(CAPACITY).declassify(TEST)));
    }
    oram.destroy().unwrap();
    assert_eq!(space.held_bytes(), 0);
}
