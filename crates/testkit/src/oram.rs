//! The model, trace and memcheck tests that every ORAM must pass.
//!
//! [`oram_tests!`](crate::oram_tests) and [`oram_memcheck_tests!`](crate::oram_memcheck_tests)
//! make them all for a scheme that takes its space as its one type argument.

use std::collections::BTreeSet;

use oubliette_primitives::{
    Buffer, Error, MAX_BLOCK_SIZE, MemoryId, Oram, Persistent, Random, Rows, Scheme, Secret,
    SecretBytes, Space, Stop, Stored, as_secret,
};

use crate::leaks::assert_oblivious;
use crate::{Access, Recorder, TEST, random};

/// Makes a module `$name` of the model and trace tests of `$scheme`: `oram_tests!(linear, Linear)`.
#[macro_export]
macro_rules! oram_tests {
    ($name:ident, $scheme:ident) => {
        mod $name {
            use oubliette_primitives::Heap;
            use $crate::{Recorder, oram};

            #[test]
            fn agrees_with_an_array_in_plain_memory() {
                oram::agrees_with_an_array::<_, super::$scheme<_>>(|| Heap);
            }

            #[test]
            fn agrees_with_an_array_on_a_small_budget() {
                let space = || Recorder::with_working_bytes(64 << 10);
                oram::agrees_with_an_array::<_, super::$scheme<_>>(space);
            }

            $crate::oram_tests!(@each $scheme:
                bad_input_is_refused_and_changes_nothing
                reopens_with_what_was_saved
                loading_frees_its_rows
                equal_sizes_give_traces_of_equal_shape
                a_repeated_index_does_not_show
                loading_and_recovery_give_fresh_positions
            );
        }
    };
    (@each $scheme:ident: $($check:ident)*) => {$(
        #[test]
        fn $check() {
            oram::$check::<super::$scheme<Recorder>>();
        }
    )*};
}

/// Makes a module `$name` of the memcheck tests of `$scheme`, for a crate's `memcheck` test.
#[macro_export]
macro_rules! oram_memcheck_tests {
    ($name:ident, $scheme:ident) => {
        mod $name {
            use $crate::oram;

            #[test]
            #[ignore = "needs Valgrind"]
            fn is_oblivious_in_plain_memory() {
                oram::is_oblivious::<_, super::$scheme<_>>(&oubliette_primitives::Heap);
            }

            #[test]
            #[ignore = "needs Valgrind"]
            fn is_oblivious_when_stored() {
                oram::is_oblivious_when_stored::<super::$scheme<_>>();
            }
        }
    };
}

/// A scheme whose every access can be recorded.
pub trait Recordable: Scheme<Recorder> + Stored<Recorder> {}
impl<O: Scheme<Recorder> + Stored<Recorder>> Recordable for O {}

/// Capacities and block sizes.
#[rustfmt::skip]
const SHAPES: [(u64, usize); 16] = [
    (0, 8), (1, 1), (1, 100), (2, 7), (3, MAX_BLOCK_SIZE), (5, 4097), (8, 8), (9, 31), (17, 32),
    (63, 33), (64, 64), (65, 1000), (257, 3), (1024, 16), (1025, 1), (LARGE, 8),
];
/// Enough blocks for a position map to recurse.
const LARGE: u64 = 4099;

/// What an ORAM should hold.
#[derive(Clone)]
struct Model {
    blocks: Vec<Vec<u8>>,
    block_size: usize,
}

impl Model {
    fn zeroed(capacity: u64, block_size: usize) -> Self {
        Self { blocks: vec![vec![0; block_size]; capacity as usize], block_size }
    }

    fn random(capacity: u64, block_size: usize, random: &mut Random) -> Self {
        Self { blocks: (0..capacity).map(|_| noise(block_size, random)).collect(), block_size }
    }

    fn load<S: Space, O: Scheme<S>>(&self, space: &S, random: &mut Random) -> O {
        let bytes = Buffer::classify(&self.blocks.concat()).unwrap();
        O::load(Rows::copy_of(space, self.block_size, &bytes).unwrap(), random).unwrap()
    }

    /// Reads, writes and exchanges blocks, often the same ones again and those at the ends.
    fn exercise(&mut self, oram: &mut impl Oram, accesses: usize, random: &mut Random) {
        let capacity = self.blocks.len() as u64;
        assert_eq!((oram.capacity(), oram.block_size()), (capacity, self.block_size));
        let mut index = 0;
        for _ in (0..accesses).filter(|_| capacity > 0) {
            let mut below = |bound: u64| random.below(bound).declassify(TEST);
            let any = below(capacity);
            index = [index, index, 0, capacity - 1, any, any, any, any][below(8) as usize];
            let (kind, new) = (below(3), noise(self.block_size, random));
            let mut buffer = Buffer::classify(&new).unwrap();
            let (secret, block) = (Secret::classify(index), &mut self.blocks[index as usize]);
            match kind {
                0 => oram.read(secret, &mut buffer),
                1 => oram.write(secret, &buffer),
                _ => oram.access(secret, |block| block.swap_with_slice(&mut buffer)),
            }
            .unwrap();
            assert!(kind == 1 || buffer.declassify(TEST) == *block, "a block is wrong");
            if kind > 0 {
                *block = new;
            }
        }
    }

    /// Reads every block, or a few hundred evenly spread.
    fn verify(&self, oram: &mut impl Oram) {
        for (index, block) in (0..).zip(&self.blocks).step_by(self.blocks.len() / 300 + 1) {
            let found = oram.access(Secret::new(index), |block| block.declassify(TEST));
            assert!(found.unwrap() == *block, "a block is wrong");
        }
    }
}

fn noise(len: usize, random: &mut Random) -> Vec<u8> {
    let mut bytes = Buffer::zeroed(len).unwrap();
    random.fill(&mut bytes);
    bytes.declassify(TEST)
}

/// New and loaded ORAMs of many shapes, each in a space of its own, answer as an array does.
pub fn agrees_with_an_array<S: Space, O: Scheme<S>>(space: impl Fn() -> S) {
    let random = &mut random(1);
    for (capacity, block_size) in SHAPES {
        let new = O::new(&space(), capacity, block_size, random).unwrap();
        let full = Model::random(capacity, block_size, random);
        let loaded = full.load(&space(), random);
        for (mut model, mut oram) in [(Model::zeroed(capacity, block_size), new), (full, loaded)] {
            model.exercise(&mut oram, (20 + 4 * capacity as usize).min(400), random);
            model.verify(&mut oram);
        }
    }
}

/// Impossible sizes, indexes past the end and buffers of the wrong length get an error.
pub fn bad_input_is_refused_and_changes_nothing<O: Recordable>() {
    let (space, random) = (&Recorder::default(), &mut random(2));
    for block_size in [0, MAX_BLOCK_SIZE + 1, usize::MAX] {
        assert!(matches!(O::new(space, 4, block_size, random), Err(Error::Invalid(_))));
    }
    let too_wide = Rows::scratch(space, MAX_BLOCK_SIZE + 1, 1).unwrap();
    assert!(matches!(O::load(too_wide, random), Err(Error::Invalid(_))));
    for capacity in [1 << 58, 1 << 63, u64::MAX] {
        assert!(O::new(space, capacity, 64, random).is_err());
    }
    assert_eq!(space.held_bytes(), 0, "a refused ORAM left memory behind");

    for capacity in [0, 1, 5, 64, 100] {
        let model = Model::random(capacity, 8, random);
        let mut oram: O = model.load(space, random);
        let past = [capacity, capacity + 1, capacity.next_power_of_two(), 1 << 32, 1 << 63];
        for index in past.into_iter().chain([u64::MAX]).map(Secret::new) {
            let refused = [
                oram.write(index, as_secret(&[1; 8])),
                oram.read(index, &mut Buffer::zeroed(8).unwrap()),
                oram.access(index, |_| panic!("an index past the end was accepted")),
            ];
            assert!(refused.iter().all(|result| *result == Err(Error::OutOfRange)));
        }
        for len in [0, 7, 9] {
            let mut buffer = Buffer::zeroed(len).unwrap();
            assert!(matches!(oram.write(0.into(), &buffer), Err(Error::Invalid(_))));
            assert!(matches!(oram.read(0.into(), &mut buffer), Err(Error::Invalid(_))));
        }
        model.verify(&mut oram);
    }

    let strangers = [0, 5, 4096].map(|len| space.id(&space.create(len, 0).unwrap()));
    for id in strangers.into_iter().chain([MemoryId(u64::MAX)]) {
        assert!(matches!(O::open(space, id, Stop::Clean, random), Err(Error::Invalid(_))));
    }
}

/// Saved blocks come back after either kind of stop, and `destroy` leaves nothing behind.
pub fn reopens_with_what_was_saved<O: Recordable>() {
    let random = &mut random(3);
    for (capacity, block_size) in [(0, 8), (1, 1), (7, 5000), (100, 33), (LARGE, 8)] {
        let mut space = Recorder::with_working_bytes(64 << 10);
        let mut model = Model::random(capacity, block_size, random);
        let mut oram: O = model.load(&space, random);
        let (clean, unclean) = (Stop::Clean, Stop::Unclean);
        for (accesses, stop) in [(0, clean), (37, clean), (1, unclean), (0, unclean), (90, clean)] {
            model.exercise(&mut oram, accesses, random);
            oram.save().unwrap();
            model.exercise(&mut oram, accesses, random);
            let id = oram.save().unwrap();
            space = space.snapshot();
            model.clone().exercise(&mut oram, 3, random);
            oram = O::open(&space, id, stop, random).unwrap();
        }
        model.verify(&mut oram);
        oram.destroy().unwrap();
        assert_eq!(space.held_bytes(), 0, "a destroyed ORAM left memory behind");
    }
}

/// Lasting rows do not outlive a load, whether it takes them or refuses them.
pub fn loading_frees_its_rows<O: Recordable>() {
    let (space, random) = (&Recorder::default(), &mut random(6));
    for (capacity, block_size) in [(1, 1), (200, 8), (LARGE, 8), (1, MAX_BLOCK_SIZE + 1)] {
        let loaded = O::load(Rows::create(space, block_size, capacity).unwrap(), random);
        assert_eq!(loaded.and_then(O::destroy).is_ok(), block_size <= MAX_BLOCK_SIZE);
        assert_eq!(space.held_bytes(), 0, "a load left its rows behind");
    }
}

/// Apart from addresses, the host sees the same whatever the data, the indexes, the kinds of access
/// and the randomness, from loading through recovery.
pub fn equal_sizes_give_traces_of_equal_shape<O: Recordable>() {
    for (capacity, block_size) in [(1, 8), (37, 100), (LARGE, 8)] {
        let life = |seed: u64| {
            let (space, random) = (Recorder::with_working_bytes(64 << 10), &mut random(seed));
            let mut model = Model::zeroed(capacity, block_size);
            let mut new = O::new(&space, capacity, block_size, random).unwrap();
            model.clone().exercise(&mut new, 20, random);
            if seed > 0 {
                model = Model::random(capacity, block_size, random);
            }
            let mut oram: O = model.load(&space, random);
            for stop in [Stop::Clean, Stop::Unclean, Stop::Clean] {
                if seed > 0 {
                    model.exercise(&mut oram, 100, random);
                } else {
                    (0..100).for_each(|_| oram.access(0.into(), |_| ()).unwrap());
                }
                oram = O::open(&space, oram.save().unwrap(), stop, random).unwrap();
            }
            space.take().iter().map(Access::shape).collect::<Vec<_>>()
        };
        let idle = life(0);
        assert!(idle == life(1) && idle == life(2), "the traces differ in shape");
    }
}

/// The addresses of each call that one access makes.
fn addresses(space: &Recorder, oram: &mut impl Oram, index: u64) -> Vec<Vec<u64>> {
    space.take();
    oram.access(Secret::new(index), |_| ()).unwrap();
    space.take().into_iter().map(|access| access.starts).collect()
}

/// No call repeats its addresses more often for one index than for indexes that lie far apart.
pub fn a_repeated_index_does_not_show<O: Recordable>() {
    const ACCESSES: u64 = 400;
    let repeats = |stride: u64| {
        let space = Recorder::default();
        let mut oram = O::new(&space, LARGE, 8, &mut random(stride)).unwrap();
        let traces: Vec<_> =
            (0..ACCESSES).map(|i| addresses(&space, &mut oram, i * stride % LARGE)).collect();
        let calls = traces.iter().map(Vec::len).min().unwrap();
        let repeats = |call| traces.windows(2).filter(|two| two[0][call] == two[1][call]).count();
        (0..calls).map(repeats).collect::<Vec<_>>()
    };
    for (same, apart) in repeats(0).into_iter().zip(repeats(1567)) {
        assert!(same.abs_diff(apart) < ACCESSES as usize / 4, "a repeated index shows");
    }
}

/// One way to come by an ORAM.
type Start<'a, O> = &'a dyn Fn(&Recorder, &mut Random) -> O;

/// In the first access after `new`, `load` or an unclean stop, each address that depends on the
/// index depends on new randomness too.
pub fn loading_and_recovery_give_fresh_positions<O: Recordable>() {
    const TRIES: u64 = 10;
    let (saved, model) = (Recorder::default(), Model::zeroed(LARGE, 8));
    let id = model.load::<_, O>(&saved, &mut random(99)).save().unwrap();
    let starts: [Start<O>; 3] = [
        &|space, random| O::new(space, LARGE, 8, random).unwrap(),
        &|space, random| model.load(space, random),
        &|space, random| O::open(space, id, Stop::Unclean, random).unwrap(),
    ];
    for start in starts {
        let first = |seed: u64, index: u64| {
            let space = saved.snapshot();
            addresses(&space, &mut start(&space, &mut random(seed)), index)
        };
        let varying = |traces: Vec<Vec<Vec<u64>>>| -> BTreeSet<usize> {
            let differs =
                |call: &usize| traces.iter().any(|other| other[*call] != traces[0][*call]);
            (0..traces[0].len()).filter(differs).collect()
        };
        let by_index = varying((0..TRIES).map(|i| first(0, i * (LARGE / TRIES))).collect());
        let by_seed = varying((0..TRIES).map(|seed| first(seed, 7)).collect());
        assert!(by_index.is_subset(&by_seed), "a position is not fresh");
    }
}

/// Under memcheck: no branch or address in building, loading or access depends on a secret.
pub fn is_oblivious<S: Space, O: Scheme<S>>(space: &S) {
    let random = &mut random(4);
    for (capacity, block_size, accesses) in [(1, 1, 4), (21, 100, 40), (70, 64, 40), (LARGE, 8, 20)]
    {
        assert_oblivious(|| {
            let mut new = O::new(space, capacity, block_size, random).unwrap();
            Model::zeroed(capacity, block_size).exercise(&mut new, accesses, random);
            let mut model = Model::random(capacity, block_size, random);
            let mut loaded: O = model.load(space, random);
            model.exercise(&mut loaded, accesses, random);
        });
    }
}

/// As [`is_oblivious`], where all that is read counts as secret, with saving and recovery.
pub fn is_oblivious_when_stored<O: Recordable>() {
    let (space, random) = (&Recorder::with_working_bytes(64 << 10), &mut random(5));
    for (capacity, block_size) in [(21, 100), (LARGE, 8)] {
        assert_oblivious(|| {
            let mut model = Model::random(capacity, block_size, random);
            let mut oram: O = model.load(space, random);
            for stop in [Stop::Clean, Stop::Unclean] {
                model.exercise(&mut oram, 10, random);
                oram = O::open(space, oram.save().unwrap(), stop, random).unwrap();
            }
            model.exercise(&mut oram, 10, random);
        });
    }
}
