//! The paths that only unlucky keys take, and the simulations behind the map's constants.

use alloc::vec;
use alloc::vec::Vec;

use oubliette_primitives::rand_core::Rng;
use oubliette_primitives::{Heap, Stop, Stored, as_secret};
use oubliette_testkit::{Recorder, TEST, random};

use super::bulk::{QUOTAS, most_left_over};
use super::*;

/// Keys whose two buckets satisfy `wanted`, which only one who knows the seed can find.
fn keys_with_homes<S: Space>(
    map: &Map<S>,
    count: usize,
    wanted: impl Fn([u64; 2]) -> bool,
) -> Vec<[u8; 4]> {
    let homes = |key: &[u8; 4]| map.hash.homes(as_secret(key)).map(|home| home.declassify(TEST));
    (0..).map(u32::to_le_bytes).filter(|key| wanted(homes(key))).take(count).collect()
}

fn upsert_all<S: Space>(map: &mut Map<S>, keys: &[[u8; 4]]) {
    for key in keys {
        map.upsert(as_secret(key), as_secret(key)).unwrap();
    }
}

fn assert_holds<S: Space>(map: &mut Map<S>, keys: &[[u8; 4]]) {
    let mut value = Buffer::zeroed(4).unwrap();
    for key in keys {
        assert!(map.get(as_secret(key), &mut value).unwrap().declassify(TEST));
        assert_eq!(value.declassify(TEST), key);
    }
    assert_eq!(map.len().declassify(TEST), keys.len() as u64);
    assert_eq!(map.entries().unwrap().len(), keys.len() as u64);
}

fn stashed<S: Space>(map: &mut Map<S>) -> u8 {
    stash_buckets(&mut map.stash).map(|bucket| bucket.fill().declassify(TEST)).sum()
}

#[test]
fn stashed_entries_are_kept_and_an_overflow_changes_nothing() {
    let space = Recorder::default();
    let mut map = Map::new(&space, 40, 4, 4, &mut random(1)).unwrap();
    let mut keys = keys_with_homes(&map, (2 + STASH_BUCKETS) * SLOTS + 1, |homes| homes == [0, 0]);
    let last = keys.pop().unwrap();
    upsert_all(&mut map, &keys);
    assert_eq!(map.upsert(as_secret(&last), as_secret(&last)).err(), Some(Error::Overflow));
    assert_holds(&mut map, &keys);

    let id = map.save().unwrap();
    assert_holds(&mut Map::open(&space, id, Stop::Unclean, &mut random(2)).unwrap(), &keys);
}

#[test]
fn cuckoo_steps_drain_the_stash_by_displacing_entries() {
    let mut map = Map::new(&Heap, 40, 4, 4, &mut random(1)).unwrap();
    let movable = keys_with_homes(&map, 8, |homes| homes == [0, 1]);
    let crowd = keys_with_homes(&map, 2 * SLOTS, |homes| homes == [0, 0]);
    upsert_all(&mut map, &movable);
    upsert_all(&mut map, &crowd);
    assert!(stashed(&mut map) > 0);
    (0..300).for_each(|_| map.cuckoo_step().unwrap());
    // The two shared buckets and one more hold 21 of the 22.
    assert_eq!(stashed(&mut map), 1);
    assert_holds(&mut map, &[movable, crowd].concat());
}

/// The share of new entries that find both buckets full, in a map built with `entries`, while each
/// replaces the one at `victim`.
fn rate_of_arrival(buckets: usize, entries: usize, victim: fn(usize, u64) -> usize) -> f64 {
    const ROUNDS: usize = 400_000;
    let mut rng = random(1);
    let (mut fills, mut homes) = (vec![0; 2 * buckets], vec![None; entries]);
    let mut arrivals = 0;
    for round in 0..entries + ROUNDS {
        let building = round < entries;
        let entry = if building { round } else { victim(round, rng.next_u64()) % entries };
        homes[entry].inspect(|&home: &usize| fills[home] -= 1);
        let pair = [0, buckets].map(|first| first + rng.next_u32() as usize % buckets);
        let sorted = (0..2).find(|&table| building && fills[pair[table]] < QUOTAS[table]);
        let home = pair[sorted.unwrap_or(usize::from(fills[pair[0]] > fills[pair[1]]))];
        // An entry that overfills a bucket stays there, where the map would stash it.
        arrivals += u32::from(fills[home] >= SLOTS as u32);
        fills[home] += 1;
        homes[entry] = Some(home);
    }
    f64::from(arrivals) / ROUNDS as f64
}

#[test]
fn few_entries_reach_the_stash_of_a_full_map() {
    let oldest_or_any: [fn(usize, u64) -> usize; 2] = [|round, _| round, |_, any| any as usize];
    // The small maps reach a steady state. The largest is still shaped by its build.
    for buckets in [4, 64, 4096, 1 << 17] {
        for victim in oldest_or_any {
            let rate = rate_of_arrival(buckets, buckets * ENTRIES_PER_PAIR as usize, victim);
            assert!(rate < 1.0 / 1024.0, "{rate} with {buckets} buckets");
        }
    }
    assert!(rate_of_arrival(64, 64 * 12, oldest_or_any[1]) > 1.0 / 1024.0, "an overfull control");
}

#[test]
fn the_stated_tail_follows_from_that_rate() {
    // The queue's tail falls at least as fast as any `z` for which this holds.
    let falls_by = |z: f64, rate: f64| (1.0 + (z - 1.0) * rate).powi(STEP_PERIOD as i32) <= z;
    let slots = (STASH_BUCKETS * SLOTS) as f64;
    assert!(falls_by((112.0 / slots).exp2(), 1.0 / 1024.0));
    assert!(falls_by((64.0 / slots).exp2(), 8.0 / 1024.0));
    assert!(!falls_by((64.0 / slots).exp2(), 64.0 / 1024.0));
}

#[test]
fn a_build_leaves_over_under_one_entry_in_96() {
    let (mut rng, buckets) = (random(1), 1 << 16);
    let entries = buckets * ENTRIES_PER_PAIR;
    let left_over = QUOTAS.into_iter().fold(entries, |entries, quota| {
        let mut fills = vec![0_u32; buckets as usize];
        (0..entries).for_each(|_| fills[(rng.next_u64() % buckets) as usize] += 1);
        fills.iter().map(|fill| u64::from(fill.saturating_sub(quota))).sum()
    });
    assert!(left_over < entries / 96 && entries / 96 < most_left_over(entries));
}
