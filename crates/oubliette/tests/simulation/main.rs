//! The whole engine, with its real keys and pins, on a disk that fails and lies, beside a plain model.
//!
//! A seed decides everything: the store's origin, how it is reached, the owner's actions, the faults
//! and, but in an enclave, the engine's own randomness. After each schedule:
//!
//! - every acknowledged change is there, any other is whole or absent, and a cancelled one is absent;
//! - no read has given a wrong answer, and no request has failed without a cause;
//! - no key and nonce were used twice;
//! - no ORAM of a directory has shown a path again.
//!
//! `OUBLIETTE_SEEDS` replaces the quick set of seeds with `SEED`, `SEED:STEP` or `FIRST..END`.

#![allow(clippy::unwrap_used)]

mod creation;
mod dice;
mod enclave;
mod faults;
mod format_1;
mod history;
mod host;
mod lies;
mod model;
mod owner;
mod questions;
mod regressions;
mod requests;
mod runner;
mod scene;
mod schedule;
mod seen;
mod survey;
mod tally;
mod workload;

use runner::{Runner, SEEDS_VARIABLE, run_chosen};
use scene::{Access, Origin, SEEDS_PER_HISTORY, scene};
use schedule::{Run, Schedule};
use workload::Kind;

/// The first seeds from `first` on that have such a scene.
fn seeds_of(first: u64, is_wanted: fn((Origin, Access)) -> bool) -> impl Iterator<Item = u64> {
    (first..).filter(move |seed| is_wanted(scene(*seed)))
}

#[test]
fn seeded_faults_break_no_promise() {
    if let Ok(chosen) = std::env::var(SEEDS_VARIABLE) {
        let tally = run_chosen(&chosen);
        println!("{tally}");
        assert!(tally.of("schedules") > 0);
        return;
    }
    let first = 10 * SEEDS_PER_HISTORY;
    let seeds = (0..6)
        .flat_map(|history| (0..40).map(move |n| first + history * SEEDS_PER_HISTORY + n))
        .chain(seeds_of(first, |(_, access)| access == Access::Proxy).take(20))
        .chain(seeds_of(first, |(_, access)| access == Access::Enclave).take(3))
        .chain(seeds_of(first, |it| it == (Origin::Nothing, Access::Directory)).take(7))
        .chain(seeds_of(first, |it| it == (Origin::Format1, Access::Directory)).take(3));
    let tally = Runner::default().run_seeds(seeds, None);
    println!("{tally}");
    for what in [
        "crashes at a write or sync",
        "passing I/O errors",
        "outages of the disk",
        "full disks",
        "power cuts",
        "small commits",
        "returns to the last clean stop",
        "lies refused",
        "unacknowledged writes found whole",
        "unacknowledged actions found absent",
        "actions cancelled under way",
        "sign-ins",
        "creations cut short",
        "migrations cut short",
        "sessions that outlived a failure: Proxy",
        "schedules: a history, by Enclave",
        "nonces compared",
        "paths compared",
    ] {
        assert!(tally.of(what) > 0, "there were no {what}");
    }
}

fn crash_at_each_step(runner: &mut Runner, seed: u64) {
    let mut step = 0;
    while !runner.run(Schedule { seed, crash_at: Some(step) }, |run| run.was_spared) {
        step += 1;
    }
}

#[test]
fn a_crash_at_each_write_and_sync_of_each_action_breaks_no_promise() {
    let mut runner = Runner::default();
    let seeds = (0..).zip(Kind::ALL.repeat(2));
    for (seed, _) in seeds.filter(|(_, kind)| !kind.is_costly()) {
        crash_at_each_step(&mut runner, seed);
    }
    println!("{}", runner.tally);
    assert!(runner.tally.of("small commits") > Kind::ALL.len() as u64);
    // A full commit is at least a write, a sync, a header and a sync.
    assert!(runner.tally.of("crashes at a write or sync") > 4 * Kind::ALL.len() as u64);
}

#[test]
fn a_crash_at_each_write_and_sync_of_a_creation_breaks_no_promise() {
    let mut runner = Runner::default();
    for seed in seeds_of(0, |it| it == (Origin::Nothing, Access::Directory)).take(2) {
        crash_at_each_step(&mut runner, seed);
    }
    println!("{}", runner.tally);
    for what in ["half-made stores given up", "unacknowledged stores found whole"] {
        assert!(runner.tally.of(what) > 0, "there were no {what}");
    }
}

#[test]
fn a_seed_gives_the_same_disk_each_time() {
    let disks = |seeds: std::ops::Range<u64>| {
        let (mut runner, disk) =
            (Runner::default(), |run: &Run<'_>| run.owner.host.state().disk.snapshot());
        seeds.map(|seed| runner.run(Schedule { seed, crash_at: None }, disk)).collect::<Vec<_>>()
    };
    // Some of these are served.
    let (all, later) = (disks(206..214), disks(208..214));
    assert!(all[2..] == later && all[0] != all[1]);
}
