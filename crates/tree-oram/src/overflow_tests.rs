//! Stashes so small that they do overflow.

use oubliette_primitives::{
    Byte, Choice, Error, Heap, Oram, Result, Rows, Scheme, Secret, SecretBytes, Stop, Stored,
};
use oubliette_testkit::{Recorder, TEST, random};

use crate::eviction::{Rules, Sealed};
use crate::{Circuit, Eviction, Path, Pointer, TaggedOram, TreeOram};

struct Tiny<E>(E);

impl<E: Eviction> Eviction for Tiny<E> {}
impl<E: Eviction> Sealed for Tiny<E> {
    const RULES: Rules = Rules { stash: 4, ..E::RULES };
}

fn overflows_and_recovers<E: Eviction>() {
    const BLOCKS: u64 = 512;
    let (space, rng) = (Recorder::default(), &mut random(1));
    let mut blocks = Rows::scratch(&space, 8, BLOCKS).unwrap();
    let numbered = blocks.update(|index, row| {
        row.store(0, Secret::new(index));
        Ok(())
    });
    numbered.unwrap();
    let mut oram = TreeOram::<_, Tiny<E>>::load(blocks, rng).unwrap();
    let (id, committed) = (oram.save().unwrap(), space.snapshot());

    let check = |oram: &mut TreeOram<_, Tiny<E>>, index| -> Result<()> {
        oram.access(Secret::new(index), |block| {
            assert_eq!(block.load::<u64>(0).declassify(TEST), index)
        })
    };
    let mut turns = (0..BLOCKS).cycle().take(100_000);
    assert_eq!(turns.try_for_each(|index| check(&mut oram, index)), Err(Error::Overflow));
    space.take();
    assert_eq!(check(&mut oram, 0), Err(Error::Overflow));
    assert_eq!(oram.save(), Err(Error::Overflow));
    assert_eq!(space.take(), []);

    oram = TreeOram::open(&committed, id, Stop::Unclean, rng).unwrap();
    check(&mut oram, 7).unwrap();
}

#[test]
fn an_overflow_is_an_error_that_lasts_and_never_a_wrong_block() {
    overflows_and_recovers::<Circuit>();
    overflows_and_recovers::<Path>();
}

#[test]
fn a_load_that_does_not_fit_is_an_error_and_leaves_nothing_behind() {
    let space = Recorder::default();
    let all_on_one_path = Rows::scratch(&space, 9, 200).unwrap();
    let loaded = TaggedOram::<_>::load(all_on_one_path, 200, &mut random(2));
    assert_eq!(loaded.err(), Some(Error::Overflow));
    assert_eq!(space.held_bytes(), 0);
}

#[test]
fn too_many_tagged_blocks_are_an_error_in_every_later_call() {
    for capacity in [0, 3, 100] {
        let mut oram = TaggedOram::<_>::new(&Heap, capacity, 1, &mut random(3)).unwrap();
        let mut block = [Byte::new(0)];
        let filled = (0..1000).try_for_each(|id| {
            let at = Pointer::new(Secret::new(id), oram.fresh_tag());
            oram.put(Choice::TRUE, at, &block)
        });
        assert_eq!(filled, Err(Error::Overflow));
        assert_eq!(oram.take(Choice::FALSE, Pointer::default(), &mut block), Err(Error::Overflow));
        assert_eq!(oram.grow(5000), Err(Error::Overflow));
        assert_eq!(oram.drain().err(), Some(Error::Overflow));
    }
}
