//! The whole engine, with its real keys and pins, on a disk that fails and lies, beside a plain model.
//!
//! A seed decides everything: the store's history, the owner's actions, the faults and the engine's
//! own randomness. After each schedule:
//!
//! - every acknowledged write is there, and any other is whole or absent;
//! - no read has given a wrong answer, and no request has failed without a cause;
//! - no key and nonce were used twice;
//! - no ORAM has shown a path again.
//!
//! `OUBLIETTE_SEEDS` replaces the quick set of seeds with `SEED`, `SEED:STEP` or `FIRST..END`.

#![allow(clippy::unwrap_used)]

mod dice;
mod history;
mod host;
mod lies;
mod model;
mod owner;
mod questions;
mod requests;
mod schedule;
mod seen;
mod survey;
mod tally;
mod workload;

use std::panic::{AssertUnwindSafe, catch_unwind};

use history::History;
use schedule::{Run, Schedule};
use tally::Tally;
use workload::Kind;

/// So many seeds in a row start from one history.
const SEEDS_PER_HISTORY: u64 = 500;

/// Runs schedules, and adds up what happened in them.
#[derive(Default)]
struct Runner {
    history: Option<(u64, History)>,
    tally: Tally,
}

impl Runner {
    fn run<T>(&mut self, schedule: Schedule, look: impl FnOnce(&Run<'_>) -> T) -> T {
        let number = schedule.seed / SEEDS_PER_HISTORY;
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            self.history.take_if(|(other, _)| *other != number);
            let (_, history) = self.history.get_or_insert_with(|| (number, History::new(number)));
            let run = schedule.run(history);
            self.tally.absorb(&run.owner.tally);
            self.tally.count("schedules");
            look(&run)
        }));
        outcome.unwrap_or_else(|_| {
            let step = schedule.crash_at.map_or(String::new(), |step| format!(":{step}"));
            panic!("to see this again, set OUBLIETTE_SEEDS={}{step}", schedule.seed)
        })
    }

    fn run_seeds(mut self, seeds: impl Iterator<Item = u64>, crash_at: Option<u64>) -> Tally {
        seeds.for_each(|seed| self.run(Schedule { seed, crash_at }, |_| ()));
        println!("{}", self.tally);
        self.tally
    }
}

#[test]
fn seeded_faults_break_no_promise() {
    if let Ok(chosen) = std::env::var("OUBLIETTE_SEEDS") {
        let number = |text: &str| text.parse::<u64>().expect("OUBLIETTE_SEEDS holds numbers");
        let (seeds, step) =
            chosen.split_once(':').map_or((&*chosen, None), |it| (it.0, Some(it.1)));
        let seeds = match seeds.split_once("..") {
            Some((first, end)) => number(first)..number(end),
            None => number(seeds)..number(seeds) + 1,
        };
        assert!(Runner::default().run_seeds(seeds, step.map(number)).of("schedules") > 0);
        return;
    }
    let seeds = (10..16).flat_map(|history| (0..50).map(move |n| history * SEEDS_PER_HISTORY + n));
    let tally = Runner::default().run_seeds(seeds, None);
    for what in [
        "crashes at a write or sync",
        "passing I/O errors",
        "full disks",
        "power cuts",
        "small commits",
        "returns to the last clean stop",
        "lies refused",
        "unacknowledged writes found whole",
        "unacknowledged actions found absent",
        "actions cancelled under way",
        "sign-ins",
        "nonces compared",
        "paths compared",
    ] {
        assert!(tally.of(what) > 0, "there were no {what}");
    }
}

#[test]
fn a_crash_at_each_write_and_sync_of_each_action_breaks_no_promise() {
    let mut runner = Runner::default();
    // The second round, in which small commits come first, leaves out what is costly.
    let again = Kind::ALL.map(|kind| !kind.is_costly());
    let is_run = [[true; Kind::ALL.len()], again].concat();
    for seed in (0..).zip(is_run).filter_map(|(seed, is_run)| is_run.then_some(seed)) {
        let mut step = 0;
        while !runner.run(Schedule { seed, crash_at: Some(step) }, |run| run.was_spared) {
            step += 1;
        }
    }
    println!("{}", runner.tally);
    assert!(runner.tally.of("small commits") > Kind::ALL.len() as u64);
    // A full commit is at least a write, a sync, a header and a sync.
    assert!(runner.tally.of("crashes at a write or sync") > 4 * Kind::ALL.len() as u64);
}

#[test]
fn a_seed_gives_the_same_disk_each_time() {
    let disks = |seeds: std::ops::Range<u64>| {
        let (mut runner, disk) =
            (Runner::default(), |run: &Run<'_>| run.owner.host.state().disk.snapshot());
        seeds.map(|seed| runner.run(Schedule { seed, crash_at: None }, disk)).collect::<Vec<_>>()
    };
    let (all, later) = (disks(0..12), disks(2..12));
    assert!(all[2..] == later && all[0] != all[1]);
}
