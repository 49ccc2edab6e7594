//! The tagged form against its model.

use oubliette_primitives::{
    Byte, Choice, Error, Heap, MAX_BLOCK_SIZE, Rows, Secret, SecretBytes, Stop, Stored, as_secret,
};
use oubliette_testkit::{Recorder, TEST, random};
use oubliette_tree_oram::{
    Circuit, CircuitOram, Eviction, MAX_CAPACITY, Path, Pointer, TaggedOram,
};

use crate::model::Model;

for_both_schemes!(
    agrees_with_the_model,
    pointers_outlive_growth_and_either_stop,
    equal_calls_give_traces_of_equal_shape
);

fn agrees_with_the_model<E: Eviction>() {
    let shapes = [(1, 1), (2, MAX_BLOCK_SIZE), (9, 24), (72, 25), (73, 500), (97, 56), (1024, 90)];
    for (capacity, size) in shapes {
        let mut model = Model::new(size, capacity);
        let mut oram = TaggedOram::<_, E>::new(&Heap, capacity, size, &mut random(1)).unwrap();
        assert!(oram.capacity() >= capacity && oram.block_size() == size);
        model.exercise(&mut oram, capacity + 10);
        model.verify(oram);

        for loaded in [0, capacity / 2, capacity] {
            let mut model = Model::new(size, loaded);
            let mut oram = model.load::<_, E>(&Heap, loaded as u32, capacity);
            model.exercise(&mut oram, capacity.min(100));
            model.verify(oram);
        }
    }
}

fn pointers_outlive_growth_and_either_stop<E: Eviction>() {
    let (mut space, mut model) = (Recorder::with_working_bytes(16 << 10), Model::new(40, 2));
    let mut oram = TaggedOram::<_, E>::new(&space, 0, 40, &mut random(2)).unwrap();
    let id = oram.save().unwrap();
    for capacity in [1, 2, 30, 72, 96, 100, 128, 600] {
        oram.grow(capacity).unwrap();
        assert!(oram.capacity() >= capacity);
        for stop in [Stop::Clean, Stop::Unclean] {
            model.exercise(&mut oram, capacity.min(100));
            assert_eq!(oram.save().unwrap(), id);
            space = space.snapshot();
            oram = TaggedOram::open(&space, id, stop, &mut random(capacity + stop as u64 * 999))
                .unwrap();
        }
    }
    model.verify(oram);
    assert_eq!(space.held_bytes(), 0);
}

fn equal_calls_give_traces_of_equal_shape<E: Eviction>() {
    let life = |seed| {
        let (space, mut model) = (Recorder::with_working_bytes(16 << 10), Model::new(20, seed));
        let mut oram = model.load::<_, E>(&space, 100, 200);
        model.exercise(&mut oram, 30);
        oram.grow(300).unwrap();
        let id = oram.save().unwrap();
        oram = TaggedOram::open(&space, id, Stop::Unclean, &mut random(seed + 9)).unwrap();
        model.exercise(&mut oram, 30);
        oram.drain().unwrap();
        space.take().iter().map(|access| access.shape()).collect::<Vec<_>>()
    };
    assert!(life(1) == life(2));
}

#[test]
fn only_the_exact_pointer_finds_a_block() {
    for capacity in [4, 500] {
        let mut oram: TaggedOram<_> = TaggedOram::new(&Heap, capacity, 1, &mut random(3)).unwrap();
        let at = Pointer::new(Secret::new(u32::MAX - 1), oram.fresh_tag());
        oram.put(Choice::TRUE, at, as_secret(b"x")).unwrap();
        for (present, at, expected) in [
            (Choice::FALSE, at, 0),
            (Choice::TRUE, Pointer::new(Secret::new(0), at.tag), 0),
            (Choice::TRUE, at.with_tag(at.tag + 1), 0),
            (Choice::TRUE, at, b'x'),
            (Choice::TRUE, at, 0),
        ] {
            let mut block = [Byte::new(9)];
            oram.take(present, at, &mut block).unwrap();
            assert_eq!(block.declassify(TEST), [expected]);
        }
    }
}

#[test]
fn bad_input_is_refused_and_changes_nothing() {
    fn refused<T>(result: Result<T, Error>) {
        assert!(matches!(result, Err(Error::Invalid(_))));
    }
    let (space, rng) = (&Recorder::default(), &mut random(4));
    for (capacity, size) in
        [(1, 0), (1, MAX_BLOCK_SIZE + 1), (1, usize::MAX), (MAX_CAPACITY + 1, 1)]
    {
        refused(TaggedOram::<_>::new(space, capacity, size, rng));
    }
    for (width, len) in [(3, 1), (8, 1), (9, 3)] {
        refused(TaggedOram::<_>::load(Rows::scratch(space, width, len).unwrap(), 2, rng));
    }
    assert_eq!(space.held_bytes(), 0);

    let mut model = Model::new(4, 4);
    let mut oram = model.load::<_, Circuit>(space, 100, 100);
    refused(oram.take(Choice::TRUE, Pointer::default(), &mut [Byte::new(0); 3]));
    refused(oram.put(Choice::TRUE, Pointer::default(), &[Byte::new(0); 5]));
    refused(oram.grow(u64::MAX));
    let id = oram.save().unwrap();
    refused(TaggedOram::<_, Path>::open(space, id, Stop::Clean, rng));
    refused(CircuitOram::open(space, id, Stop::Clean, rng));
    model.verify(oram);
}

#[test]
#[should_panic(expected = "other blocks than the model")]
fn control_the_model_notices_a_stray_block() {
    let mut model = Model::new(1, 5);
    let mut oram = model.load::<_, Circuit>(&Heap, 100, 200);
    let stray = Pointer::new(Secret::new(100), oram.fresh_tag());
    oram.put(Choice::TRUE, stray, as_secret(b"x")).unwrap();
    model.verify(oram);
}

#[test]
fn loading_frees_its_rows_even_if_it_refuses_them() {
    let space = oubliette_testkit::Recorder::default();
    for (width, capacity, fits) in [(9, 20, true), (9, 19, false), (8, 20, false)] {
        let mut rows = Rows::create(&space, width, 20).unwrap();
        let mut tags = random(1);
        rows.update(|_, row| {
            tags.fill(row);
            Ok(())
        })
        .unwrap();
        let loaded = TaggedOram::<_>::load(rows, capacity, &mut random(2));
        assert_eq!(loaded.and_then(TaggedOram::free).is_ok(), fits);
        assert_eq!(space.held_bytes(), 0);
    }
}
