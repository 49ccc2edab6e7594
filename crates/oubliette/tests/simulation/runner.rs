//! Runs many schedules, and adds up what happened in them.

use std::collections::BTreeMap;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::Command;
use std::sync::Mutex;
use std::thread;

use crate::history::History;
use crate::scene::{Access, Origin, SEEDS_PER_HISTORY, scene};
use crate::schedule::{Run, Schedule};
use crate::tally::Tally;

pub const SEEDS_VARIABLE: &str = "OUBLIETTE_SEEDS";
/// The test that heeds that variable.
const TEST: &str = "seeded_faults_break_no_promise";
/// An enclave's randomness is not the seed's, so a failure that depends on it may take several runs.
const ENCLAVE_REPEATS: usize = 20;

#[derive(Default)]
pub struct Runner {
    histories: BTreeMap<Origin, History>,
    pub tally: Tally,
}

impl Runner {
    pub fn run<T>(&mut self, schedule: Schedule, look: impl FnOnce(&Run<'_>) -> T) -> T {
        let (origin, access) = scene(schedule.seed);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let history = self.histories.entry(origin).or_insert_with(|| History::new(origin));
            let run = schedule.run(history);
            self.tally.absorb(&run.owner.tally);
            look(&run)
        }));
        outcome.unwrap_or_else(|_| {
            let step = schedule.crash_at.map_or(String::new(), |step| format!(":{step}"));
            let setting = format!("{SEEDS_VARIABLE}={}{step}", schedule.seed);
            panic!("{origin:?} by {access:?} failed; to see this again, set {setting}")
        })
    }

    pub fn run_seeds(mut self, seeds: impl Iterator<Item = u64>, crash_at: Option<u64>) -> Tally {
        seeds.for_each(|seed| self.run(Schedule { seed, crash_at }, |_| ()));
        self.tally
    }
}

/// Runs `SEED`, `SEED:STEP` or `FIRST..END`.
pub fn run_chosen(chosen: &str) -> Tally {
    let number = |text: &str| text.parse::<u64>().expect("seeds and steps are numbers");
    if let Some((first, end)) = chosen.split_once("..") {
        return run_range(number(first)..number(end));
    }
    let (seed, step) = chosen.split_once(':').map_or((chosen, None), |it| (it.0, Some(it.1)));
    let repeats = if scene(number(seed)).1 == Access::Enclave { ENCLAVE_REPEATS } else { 1 };
    Runner::default().run_seeds(std::iter::repeat_n(number(seed), repeats), step.map(number))
}

/// Each history's seeds get a process, which frees what their enclaves leave. Each core runs one.
fn run_range(seeds: Range<u64>) -> Tally {
    let histories = seeds.start / SEEDS_PER_HISTORY..seeds.end.div_ceil(SEEDS_PER_HISTORY);
    if histories.end <= histories.start + 1 {
        return Runner::default().run_seeds(seeds, None);
    }
    let (histories, tally) = (Mutex::new(histories), Mutex::new(Tally::default()));
    let next = || histories.lock().unwrap().next();
    let start = |history: u64| (history * SEEDS_PER_HISTORY).clamp(seeds.start, seeds.end);
    let work = || {
        while let Some(history) = next() {
            let part = format!("{}..{}", start(history), start(history + 1));
            let mut command = Command::new(std::env::current_exe().unwrap());
            command.args([TEST, "--exact", "--nocapture"]).env(SEEDS_VARIABLE, &part);
            let output = command.output().unwrap();
            if !output.status.success() {
                // The other cores start no more.
                histories.lock().unwrap().end = 0;
                panic!("{part}: {}\n{}", output.status, String::from_utf8_lossy(&output.stderr));
            }
            println!("seeds {part} passed");
            tally.lock().unwrap().absorb(&Tally::read(&String::from_utf8_lossy(&output.stdout)));
        }
    };
    let cores = thread::available_parallelism().map_or(1, usize::from);
    thread::scope(|scope| (0..cores).for_each(|_| _ = scope.spawn(work)));
    tally.into_inner().unwrap()
}
