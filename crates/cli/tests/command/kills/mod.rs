//! `kill -9` at random moments in a run of real writes.

mod contents;
mod jobs;

use std::collections::BTreeMap;
use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::thread::sleep;
use std::time::{Duration, Instant};

use oubliette_client_testkit::desk::{Desk, Ran};

use self::contents::{BLOCK_SIZE, BLOCKS, Contents, SCHEMA};
use self::jobs::{Dice, Job, Kind};

const SIGKILL: i32 = 9;

/// What became of the write that a kill met.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Fate {
    Absent,
    Whole,
    /// It changes no answer, as a rekey does, or a statement in a transaction that is not committed.
    Moot,
}

/// A store, and what it has acknowledged.
struct Run {
    desk: Desk,
    dice: Dice,
    contents: Contents,
    backed_up: Contents,
    /// How long the last job of each kind took that was not killed.
    lengths: BTreeMap<Kind, Duration>,
}

impl Run {
    fn new(seed: u64) -> Self {
        let desk = Desk::new();
        desk.csv(SCHEMA);
        let (blocks, size) = (BLOCKS.to_string(), BLOCK_SIZE.to_string());
        desk.ok(&["volume", "create", "store", "disk", "--blocks", &blocks, "--block-size", &size]);
        desk.ok(&["docs", "configure", "store", "--document-block", "256", "--index-block", "64"]);
        desk.ok(&["backup", "store", "backup"]);
        let (contents, backed_up) = Default::default();
        Self { desk, dice: Dice::new(seed), contents, backed_up, lengths: BTreeMap::new() }
    }

    fn job(&mut self, kind: Kind) -> Job {
        Job::new(kind, &self.desk, &mut self.dice, &self.contents, &self.backed_up)
    }

    /// Runs `job`, and kills it after `delay`. Gives what it had said, unless it had ended by then.
    fn attempt(&mut self, job: &Job, delay: Option<Duration>) -> Option<String> {
        let mut command = self.desk.command(&[]);
        command.args(&job.arguments).stdin(File::open(self.desk.path("input")).unwrap());
        let mut child = command.spawn().unwrap();
        let start = Instant::now();
        if let Some(delay) = delay {
            while start.elapsed() < delay && child.try_wait().unwrap().is_none() {
                sleep(Duration::from_micros(100));
            }
            child.kill().unwrap();
        }
        let output = child.wait_with_output().unwrap();
        let (signal, ran) = (output.status.signal(), Ran::from(output));
        if signal == Some(SIGKILL) {
            return Some(ran.err);
        }
        assert_eq!(ran.status, Some(0), "{:?}: {ran:?}", job.arguments);
        self.lengths.insert(job.kind, start.elapsed());
        self.contents = job.states.last().unwrap().clone();
        None
    }

    fn finish(&mut self, kind: Kind) {
        let job = self.job(kind);
        self.attempt(&job, None);
    }

    /// Checks that `desk` holds the steps that a killed `job` had acknowledged in what it `said`,
    /// and all or none of the next.
    fn judge(&mut self, desk: &Desk, job: &Job, said: &str) -> Result<Fate, String> {
        let acknowledged = job.acknowledged(said);
        let before = &job.states[acknowledged];
        let after = job.states.get(acknowledged + 1).unwrap_or(before);
        let found = Contents::ask(desk);
        let (fate, contents) = match (before.difference(&found), after.difference(&found)) {
            (None, None) => (Fate::Moot, before),
            (None, Some(_)) => (Fate::Absent, before),
            (Some(_), None) => (Fate::Whole, after),
            (Some(without), Some(with)) => {
                return Err(format!("without the step in flight, {without}\nwith it, {with}"));
            }
        };
        self.contents = contents.clone();
        Ok(fate)
    }

    /// Kills a job of this kind at any moment of its usual length, and judges the store.
    fn kill(&mut self, kind: Kind) -> Fate {
        let (job, mut said) = loop {
            let job = self.job(kind);
            let delay = self.lengths[&kind] * self.dice.below(1100) as u32 / 1000;
            if let Some(said) = self.attempt(&job, Some(delay)) {
                break (job, said);
            }
        };
        // A restore that is killed before the pin moves has to be run again.
        if kind == Kind::Restore && self.desk.run(&["status", "store"]).status == Some(3) {
            self.attempt(&job, None);
            said.extend(job.acknowledgement);
        }
        // Questions mend a store, and so go to a copy: the next kill may then meet that mending.
        let copy = Desk::copy_of(&self.desk.path(""), &["store", "home"]);
        if self.dice.below(4) == 0 {
            copy.ok(&["verify", "store"]);
        }
        let judged = self.judge(&copy, &job, &said);
        judged.unwrap_or_else(|fault| panic!("{:?} said {said:?}\n{fault}", job.arguments))
    }
}

/// `OUBLIETTE_TEST_SEED` picks other work. The moments also depend on the machine.
#[test]
#[ignore = "takes half a minute"]
fn a_hundred_kills_lose_no_acknowledged_row_document_or_block() {
    let seed = std::env::var("OUBLIETTE_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut run = Run::new(seed);
    let mut fates = BTreeMap::<(Kind, Fate), usize>::new();
    for kills in 0..100 {
        if kills % 25 == 0 {
            Kind::MIX.iter().for_each(|kind| run.finish(*kind));
            run.desk.ok(&["backup", "store", "backup"]);
            run.backed_up = run.contents.clone();
        }
        let any = run.dice.pick(&Kind::MIX);
        if run.dice.below(2) == 0 && any != Kind::Restore {
            run.finish(any);
        }
        let kind = Kind::MIX[kills % Kind::MIX.len()];
        *fates.entry((kind, run.kill(kind))).or_default() += 1;
    }
    assert_eq!(run.contents.difference(&Contents::ask(&run.desk)), None);
    run.desk.ok(&["verify", "store"]);

    println!("{fates:?}");
    for fate in [Fate::Absent, Fate::Whole] {
        assert!(fates.keys().any(|(_, met)| *met == fate), "no kill left a write {fate:?}");
    }
}

#[test]
fn a_lost_or_partial_write_is_caught() {
    let mut run = Run::new(2);
    for (kind, lost) in [
        (Kind::Statements, "SELECT"),
        (Kind::Import, "SELECT"),
        (Kind::AddDocuments, "document"),
        (Kind::WriteBlock, "block"),
    ] {
        let forgetful = Desk::copy_of(&run.desk.path(""), &["store", "home"]);
        let job = run.job(kind);
        run.attempt(&job, None);
        let said = job.acknowledgement.unwrap_or_default().repeat(job.states.len() - 1);
        // A write of a block is acknowledged only by its exit status, and so by the next job.
        let job = if kind == Kind::WriteBlock { run.job(Kind::Rekey) } else { job };
        let fault = run.judge(&forgetful, &job, &said).unwrap_err();
        assert!(fault.contains(lost), "{kind:?}: {fault}");
    }

    let partial = Desk::copy_of(&run.desk.path(""), &["store", "home"]);
    let job = run.job(Kind::Import);
    assert_eq!(run.judge(&partial, &job, ""), Ok(Fate::Absent));
    let rows = String::from_utf8(run.desk.read("input")).unwrap();
    partial.write("rows.csv", rows.trim_end().rsplit_once('\n').unwrap().0);
    partial.ok(&["import", "store", "rows.csv", "--table", job.arguments.last().unwrap()]);
    assert!(run.judge(&partial, &job, "").is_err());
}
