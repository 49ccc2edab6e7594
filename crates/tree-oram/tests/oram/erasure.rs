//! What is saved holds nothing of a block that was removed or overwritten.

use oubliette_primitives::{
    Byte, Choice, Memory, MemoryId, Oram, Persistent, Scheme, Secret, Stop, Stored, as_secret,
};
use oubliette_testkit::{Recorder, random};
use oubliette_tree_oram::{Eviction, Pointer, TaggedOram, TreeOram};

for_both_schemes!(a_removed_block_is_in_no_slot, an_overwritten_block_is_in_no_slot);

/// Capacities with and without a tree, and each width that has a kernel of its own.
const SHAPES: [(u32, usize); 5] = [(40, 24), (128, 24), (128, 56), (128, 120), (128, 304)];

fn filled(marker: &[u8; 8], size: usize) -> Vec<Byte> {
    as_secret(&marker.repeat(size / 8)).to_vec()
}

fn a_removed_block_is_in_no_slot<E: Eviction>() {
    for (capacity, size) in SHAPES {
        let (space, rng) = (Recorder::default(), &mut random(1));
        let mut oram = TaggedOram::<_, E>::new(&space, capacity.into(), size, rng).unwrap();
        let mut pointers = Vec::new();
        for id in 0..capacity {
            pointers.push(Pointer::new(Secret::new(id), oram.fresh_tag()));
            let block = filled(if id == 0 { b"remained" } else { b"departed" }, size);
            oram.put(Choice::TRUE, pointers[id as usize], &block).unwrap();
        }
        for at in &mut pointers {
            let tag = oram.fresh_tag();
            oram.access(Choice::TRUE, *at, tag, |_| (Choice::TRUE, ())).unwrap();
            at.tag = tag;
        }
        for (number, at) in pointers.into_iter().enumerate().skip(1) {
            match number % 2 {
                0 => oram.take(Choice::TRUE, at, &mut vec![Byte::new(0); size]),
                _ => oram.access(Choice::TRUE, at, rng.word(), |_| (Choice::FALSE, ())),
            }
            .unwrap();
        }
        oram.put(Choice::FALSE, Pointer::default(), &filled(b"departed", size)).unwrap();
        oram.save().unwrap();
        assert!(!space.holds(b"departed"), "{capacity} blocks of {size}");
        assert!(space.holds(b"remained"), "the control");
    }
}

fn an_overwritten_block_is_in_no_slot<E: Eviction>() {
    for (capacity, size) in SHAPES {
        let space = Recorder::default();
        let mut oram =
            TreeOram::<_, E>::new(&space, capacity.into(), size, &mut random(2)).unwrap();
        for marker in [b"departed", b"departed", b"remained"] {
            for index in 0..capacity {
                oram.write(Secret::new(index.into()), &filled(marker, size)).unwrap();
            }
        }
        oram.save().unwrap();
        assert!(!space.holds(b"departed"), "{capacity} blocks of {size}");
        assert!(space.holds(b"remained"), "the control");
    }
}

#[test]
fn fresh_positions_drop_the_stale_copies_of_the_first_release() {
    let space = Recorder::default();
    let mut oram: TaggedOram<_> = TaggedOram::new(&space, 128, 24, &mut random(3)).unwrap();
    let id = oram.save().unwrap();
    // A bucket is 32 bytes of labels, and then two blocks of as many.
    let mut buckets = space.open(MemoryId(1)).unwrap();
    for start in (0..buckets.len()).step_by(96) {
        buckets.write(start + 32, &filled(b"departed", 64)).unwrap();
    }
    assert!(space.holds(b"departed"), "the control");
    <TaggedOram<_>>::open(&space, id, Stop::Unclean, &mut random(4)).unwrap();
    assert!(!space.holds(b"departed"));
}
