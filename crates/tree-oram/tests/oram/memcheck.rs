//! No branch or address in the tree ORAMs depends on a secret.

#![allow(clippy::unwrap_used)]

#[allow(dead_code)]
mod model;

use std::hint::black_box;

use oubliette_primitives::{Byte, Choice, Heap, Secret, Stop, Stored};
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};
use oubliette_testkit::{Recorder, random};
use oubliette_tree_oram::{Circuit, CircuitOram, Eviction, Path, PathOram, Pointer, TaggedOram};

use model::Model;

oubliette_testkit::oram_memcheck_tests!(circuit, CircuitOram);
oubliette_testkit::oram_memcheck_tests!(path, PathOram);

fn tagged_life<E: Eviction>() {
    for (capacity, size) in [(3, 1), (100, 24), (100, 56), (100, 216), (100, 600)] {
        let (space, mut model) = (Recorder::default(), Model::new(size, 1));
        let mut oram = model.load::<_, E>(&space, capacity as u32, capacity);
        model.exercise(&mut oram, 4);
        oram.grow(2 * capacity).unwrap();
        for stop in [Stop::Clean, Stop::Unclean] {
            let id = oram.save().unwrap();
            oram = TaggedOram::open(&space, id, stop, &mut random(2)).unwrap();
            model.exercise(&mut oram, 4);
        }
        model.verify(oram);
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn the_tagged_form_is_oblivious() {
    assert_oblivious(tagged_life::<Circuit>);
    assert_oblivious(tagged_life::<Path>);
}

#[test]
#[ignore = "needs Valgrind"]
fn control_a_branch_on_what_a_secret_pointer_found_is_caught() {
    // The block is public, so its mark can only have come from the pointer, through the kernels.
    let mut oram: TaggedOram<_> = TaggedOram::new(&Heap, 100, 1, &mut random(3)).unwrap();
    let at = Pointer::new(Secret::classify(1), oram.fresh_tag());
    let mut block = [Byte::new(5)];
    oram.put(Choice::TRUE, at, &block).unwrap();
    oram.take(Choice::TRUE, at, &mut block).unwrap();
    assert_leaks(|| (0..smuggle(&block)[0]).for_each(|i| _ = black_box(i)));
}
