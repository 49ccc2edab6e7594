use std::collections::BTreeSet;

use oubliette_primitives::{Buffer, MemoryId, Oram, Rows, Scheme, Secret, SecretBytes};
use oubliette_sqrt_oram::SqrtOram;
use oubliette_testkit::statistics::{look_independent, look_uniform};
use oubliette_testkit::{Access, Kind, Recorder, TEST, random};

/// With its index, a block of this size is as long as one of the position map.
const BLOCK: usize = 64;
const ROW: u64 = 72;

/// For each level that is fetched from, the data last: the positions shown in each period.
fn watch(
    space: &Recorder,
    (periods, period): (usize, u64),
    mut access: impl FnMut(u64),
) -> Vec<Vec<Vec<u64>>> {
    let is_fetch = |call: &&Access| call.kind == Kind::Read && call.len == ROW;
    let (mut levels, mut shown) = (Vec::<MemoryId>::new(), Vec::new());
    space.take();
    for step in (0..periods).flat_map(|_| 0..period) {
        access(step);
        let calls = space.take();
        if levels.is_empty() {
            let is_stash =
                |id| calls.iter().any(|call| call.memory == id && call.kind == Kind::Write);
            let read = calls.iter().filter(is_fetch).map(|call| call.memory);
            levels.extend(read.filter(|id| !is_stash(*id)));
            shown.resize(levels.len(), Vec::new());
        }
        for (level, shown) in levels.iter().zip(&mut shown) {
            let fetch = calls.iter().filter(is_fetch).find(|call| call.memory == *level);
            shown.push(fetch.unwrap().starts[0] / ROW);
        }
    }
    shown.iter().map(|all| all.chunks(period as usize).map(<[u64]>::to_vec).collect()).collect()
}

fn never_repeat(periods: &[Vec<u64>]) -> bool {
    periods.iter().all(|shown| shown.iter().collect::<BTreeSet<_>>().len() == shown.len())
}

/// Each step's position is uniform, and tells nothing of the next step's or the next period's.
fn look_fresh(periods: &[Vec<u64>], len: u64) -> bool {
    let at = |step: usize| periods.iter().map(|shown| shown[step]).collect::<Vec<_>>();
    let (all, steps) = (periods.concat(), periods[0].len());
    (0..steps).all(|step| look_uniform(&at(step), len))
        && (1..steps).all(|step| look_independent(&at(step - 1), &at(step), len))
        && look_independent(&all, &all[steps..], len)
}

#[test]
fn positions_never_repeat_in_a_period_and_look_uniform() {
    // The last block of the position map has one slot filled.
    const LEVELS: [u64; 2] = [96, 761];
    let patterns: [fn(u64) -> u64; 3] = [|_| 7, |step| 760 - step, |step| step * 97 % 30 * 26];
    for (seed, pattern) in (0..).zip(patterns) {
        let space = Recorder::default();
        let mut oram = SqrtOram::new(&space, LEVELS[1], BLOCK, &mut random(seed)).unwrap();
        let schedule = (250, oram.period());
        let levels =
            watch(&space, schedule, |step| oram.access(pattern(step).into(), |_| ()).unwrap());
        assert_eq!(levels.len(), LEVELS.len());
        for (periods, len) in levels.iter().zip(LEVELS) {
            assert!(never_repeat(periods));
            // The tests need a range that divides evenly, and 761 is prime.
            let mut coin = random(9);
            let mut spread = |position: &u64| position * 4 + coin.below(4).declassify(TEST);
            let spread: Vec<Vec<u64>> =
                periods.iter().map(|shown| shown.iter().map(&mut spread).collect()).collect();
            assert!(look_fresh(&spread, len * 4));
        }
    }
}

#[test]
fn a_period_of_fake_look_ups_loses_no_block_at_any_depth() {
    // Near the first capacities with one level in the map and with two, where blocks are scarcest.
    for capacity in (520..=540).chain(62_000..62_002) {
        let mut numbers = Buffer::zeroed(capacity * 4).unwrap();
        (0..capacity).for_each(|i| numbers.store(4 * i, Secret::new(i as u32)));
        let rows = Rows::copy_of(&oubliette_primitives::Heap, 4, &numbers).unwrap();
        let mut oram = SqrtOram::load(rows, &mut random(capacity as u64)).unwrap();
        // One index for a whole period makes every other look-up a fake.
        let repeated = std::iter::repeat_n(7, oram.period() as usize);
        for index in repeated.chain((0..capacity as u64).rev().take(600)) {
            let found = oram.access(index.into(), |block| block.load::<u32>(0)).unwrap();
            assert_eq!(u64::from(found.declassify(TEST)), index);
        }
    }
}

/// The positions of an array of 96 blocks that is read at `place(step, a number drawn each period)`.
fn faulty(place: fn(u64, u64) -> u64) -> Vec<Vec<u64>> {
    let (space, mut random, mut drawn) = (Recorder::default(), random(1), 0);
    let mut rows = Rows::scratch(&space, ROW as usize, 96).unwrap();
    let mut row = Buffer::zeroed(ROW as usize).unwrap();
    let access = |step| {
        if step == 0 {
            drawn = random.below(96).declassify(TEST);
        }
        rows.read(place(step, drawn) % 96, &mut row).unwrap();
    };
    watch(&space, (250, 20), access).remove(0)
}

#[test]
fn control_fetching_a_stashed_block_again_is_caught() {
    assert!(!never_repeat(&faulty(|_, drawn| drawn)));
}

#[test]
fn control_predictable_fake_look_ups_are_caught() {
    for periods in [faulty(|step, drawn| drawn + step), faulty(|step, _| step * 37)] {
        assert!(never_repeat(&periods) && !look_fresh(&periods, 96));
    }
}
