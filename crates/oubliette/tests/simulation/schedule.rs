//! One or two lives of a process that each meet a fault, and a last one that must find all well.

use oubliette::{Error, ErrorKind, Result};
use oubliette_device::Device;

use crate::dice::{Dice, Purpose};
use crate::faults::Fault;
use crate::history::History;
use crate::host::State;
use crate::lies::Lie;
use crate::model::Model;
use crate::owner::Owner;
use crate::scene::{Access, Origin, scene};
use crate::workload::Kind;

#[derive(Clone, Copy)]
pub struct Schedule {
    pub seed: u64,
    /// In place of the seed's first life: one action, of the kind that the seed names, and a clean
    /// stop, which crash at this write, sync or truncation. In every other round of the kinds,
    /// small commits come first.
    pub crash_at: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
enum Stage {
    Open,
    /// A check straight after opening, which must find any lie that matters.
    Verify,
    Survey,
    Act(Kind),
    Strike(Fault),
    /// The disk is mended, and a server must go on without a restart.
    Recover,
    Close,
}

/// What the host can go back to, as long as no commit has built on its lie.
struct Truth {
    image: Vec<u8>,
    sealed: Vec<u8>,
    header_writes: u64,
    possible: Vec<Model>,
    /// The lie is a whole store, which is as good as the truth if it opens.
    is_whole_store: bool,
}

pub struct Run<'a> {
    history: &'a History,
    origin: Origin,
    pub owner: Owner<'a>,
    /// The disk at the last clean stop, if that is later than the history's.
    last_stop: Option<Vec<u8>>,
    truth: Option<Truth>,
    /// Whether the first life came to its end with no failure of the disk.
    pub was_spared: bool,
}

impl Schedule {
    /// Panics if a promise is broken.
    pub fn run(self, history: &History) -> Run<'_> {
        let run = self.run_with(history, Purpose::Keys);
        // Two of a schedule's leaves agree by chance about once in 10,000, but not under new keys too.
        if run.owner.host.state().showed_a_path_again {
            let again = self.run_with(history, Purpose::OtherKeys);
            assert!(!again.owner.host.state().showed_a_path_again, "a path was shown again");
        }
        run
    }

    fn run_with(self, history: &History, keys: Purpose) -> Run<'_> {
        let (origin, access) = scene(self.seed);
        let dice = Dice::new(Purpose::Schedule, self.seed);
        let owner = history.resume(access, dice, Dice::new(keys, self.seed));
        let (last_stop, truth, was_spared) = Default::default();
        let mut run = Run { history, origin, owner, last_stop, truth, was_spared };
        if let Some(step) = self.crash_at {
            let kind = Kind::ALL[self.seed as usize % Kind::ALL.len()];
            let (crash, act) = (Stage::Strike(Fault::Crash(step)), Stage::Act(kind));
            let mut stages = vec![crash, Stage::Open];
            if self.seed as usize / Kind::ALL.len() % 2 == 1 && run.has_past() {
                // The first commit of an opening is never a small one.
                stages.extend([Kind::Insert, Kind::Update, Kind::Insert].map(Stage::Act));
                stages.rotate_left(1);
            }
            run.live(&[&stages[..], &[act, Stage::Close]].concat());
        } else {
            run.live_badly(&[Stage::Open]);
            if run.owner.dice.one_in(4) {
                run.live_badly(&[Stage::Open, Stage::Survey]);
            }
        }
        run.live_well();
        run.count("schedules");
        match origin {
            Origin::History(_) => run.count(&format!("schedules: a history, by {access:?}")),
            _ => run.count(&format!("schedules: {origin:?}, by {access:?}")),
        }
        let state = run.owner.host.state();
        let seen = [("nonces", state.seen.records.len()), ("paths", state.seen.paths.len())];
        drop(state);
        for (what, count) in seen {
            run.owner.tally.add(&format!("{what} compared"), count as u64);
        }
        run
    }
}

impl Run<'_> {
    /// Otherwise its first opening creates or migrates the store.
    fn has_past(&self) -> bool {
        matches!(self.origin, Origin::History(_))
    }

    fn live_badly(&mut self, start: &[Stage]) {
        let (has_past, dice) = (self.has_past(), &mut self.owner.dice);
        let mut stages = start.to_vec();
        stages.extend((0..=dice.below(4)).map(|_| Stage::Act(Kind::draw(dice))));
        let fault = Fault::draw(self.owner.access, dice);
        let at = if has_past || dice.one_in(3) { dice.below(stages.len() as u64) } else { 0 };
        // There is nothing to lie about before the store has been created.
        let earliest = self.origin == Origin::Nothing && matches!(fault, Fault::Lie(_));
        stages.insert(at.max(earliest.into()) as usize, Stage::Strike(fault));
        if !matches!(fault, Fault::Crash(_)) || dice.one_in(2) {
            stages.push(Stage::Close);
        }
        self.live(&stages);
    }

    /// The store must hold what it should and take more, unless the host has damaged it for good.
    fn live_well(&mut self) {
        let write = self.owner.dice.pick([Kind::Insert, Kind::AddDocuments, Kind::WriteBlock]);
        let mut stages = vec![Stage::Open, Stage::Survey, Stage::Act(write), Stage::Close];
        if self.owner.dice.one_in(4) {
            stages.insert(1, Stage::Verify);
        }
        let mut ended_well = self.live(&stages);
        if !ended_well && self.truth.is_none() {
            ended_well = self.live(&stages);
        }
        self.count(if ended_well { "stores whole at the end" } else { "stores refused for good" });
    }

    /// One life of the process, and what the host does after it. Tells whether it met no error.
    fn live(&mut self, stages: &[Stage]) -> bool {
        let (mut fault, mut outcome) = (None, Ok(()));
        for stage in stages {
            if let Stage::Strike(strike) = stage {
                fault = Some(*strike);
            }
            outcome = self.enter(*stage).inspect_err(|error| self.judge(error, *stage));
            if let Some(fault) = fault.filter(|_| self.owner.host.state().failed) {
                self.count(fault.name());
                let is_served = self.owner.access != Access::Directory;
                let is_trusted = !outcome.as_ref().is_err_and(is_refusal);
                if is_served && is_trusted && fault.is_survivable() {
                    outcome = self.recover(outcome.is_err());
                }
            }
            if outcome.is_err() || self.owner.host.state().failed {
                break;
            }
        }
        let failed = self.owner.host.state().failed;
        self.was_spared |= fault.is_some() && !failed;
        if matches!(fault, Some(Fault::Crash(_))) || self.owner.dice.one_in(2) {
            self.owner.kill();
        } else {
            // The store has stopped at its error, or else has nothing to lose here.
            let _ = self.owner.close().inspect_err(|error| {
                if outcome.is_ok() && !failed {
                    self.judge(error, Stage::Close);
                }
            });
        }
        self.clear_up(fault.is_some(), outcome.as_ref().err());
        outcome.is_ok()
    }

    fn recover(&mut self, was_told: bool) -> Result<()> {
        if self.owner.is_open() && !was_told {
            // A failure that no request could report is reported by the next.
            let _ = self.owner.store().users();
        }
        self.enter(Stage::Recover).inspect_err(|error| self.judge(error, Stage::Recover))
    }

    fn enter(&mut self, stage: Stage) -> Result<()> {
        match stage {
            Stage::Open => {
                let is_first = self.owner.host.state().header_writes == 0;
                self.owner.open().inspect_err(|error| {
                    let is_old = matches!(self.origin, Origin::Format1 | Origin::LargeFormat1);
                    if is_old && is_first && !is_refusal(error) {
                        self.count("migrations cut short");
                    }
                })?;
                self.truth.take_if(|truth| truth.is_whole_store);
            }
            Stage::Verify => {
                self.owner.store().verify()?;
                self.truth = None;
            }
            Stage::Survey => self.owner.survey()?,
            Stage::Act(kind) => {
                let counts = |state: &State| [state.header_writes, state.syncs];
                let before = counts(&self.owner.host.state());
                self.owner.act(kind)?;
                if counts(&self.owner.host.state()) == before.map(|count| count + 1) {
                    self.count("small commits");
                }
                if kind == Kind::Reopen && self.truth.is_none() {
                    self.last_stop = Some(self.owner.host.state().disk.snapshot());
                }
            }
            Stage::Strike(fault) => self.strike(fault),
            Stage::Recover => {
                self.owner.host.state().mend();
                if self.owner.is_open() {
                    self.count(&format!(
                        "sessions that outlived a failure: {:?}",
                        self.owner.access
                    ));
                    self.owner.store().execute("ROLLBACK", &[])?;
                } else {
                    self.enter(Stage::Open)?;
                }
                self.owner.survey()?;
            }
            Stage::Close => self.owner.close()?,
        }
        Ok(())
    }

    fn strike(&mut self, fault: Fault) {
        let mut disk = self.owner.host.state().disk.clone();
        match fault {
            Fault::Crash(steps) => disk.crash_after(steps),
            Fault::Outage(calls) => self.owner.host.state().outage = Some(calls),
            Fault::Hiccup(steps) => {
                disk.crash_after(steps);
                self.owner.host.state().recovers = true;
            }
            Fault::Full(room) => {
                let size = disk.size().unwrap();
                disk.set_capacity(Some(size + room));
            }
            Fault::Lie(lie) => {
                let history = self.history;
                let older = self.owner.dice.any(history.older.iter().chain([&history.image]));
                self.lie(lie, older.unwrap());
            }
        }
    }

    fn lie(&mut self, lie: Lie, older: &[u8]) {
        let is_whole_store = matches!(lie, Lie::ReplayStore) && !self.owner.is_open();
        let state = &mut *self.owner.host.state();
        let truth = self.truth.get_or_insert_with(|| Truth {
            image: state.disk.snapshot(),
            sealed: state.sealed.clone(),
            header_writes: state.header_writes,
            possible: self.owner.possible.clone(),
            is_whole_store,
        });
        truth.is_whole_store &= is_whole_store;
        let busy = [&self.history.busy[..], &state.touched[..]].concat();
        state.disk.tamper(|image| lie.tell(image, older, &busy, &mut self.owner.dice));
        if !is_whole_store {
            state.forgeries.push(state.disk.snapshot());
        }
        self.owner.tally.count(&format!("lies: {lie:?}"));
    }

    /// An error needs a cause, and must blame the host if and only if it lied.
    fn judge(&self, error: &Error, stage: Stage) {
        let has_cause = match error.kind() {
            ErrorKind::Untrusted => self.truth.is_some(),
            _ => self.owner.host.state().failed,
        };
        assert!(has_cause, "{stage:?} failed for no cause: {error}");
    }

    /// Mends the disk for the next life, but may first cut its power or drop its writes.
    fn clear_up(&mut self, was_faulty: bool, error: Option<&Error>) {
        let disk = {
            let mut state = self.owner.host.state();
            state.check_nonces();
            state.mend();
            state.disk.clone()
        };
        if error.is_some_and(is_refusal) {
            self.count("lies refused");
            let header_writes = self.owner.host.state().header_writes;
            if let Some(truth) = self.truth.take_if(|truth| truth.header_writes == header_writes) {
                disk.tamper(|image| *image = truth.image);
                self.owner.host.state().sealed = truth.sealed;
                self.owner.possible = truth.possible;
            }
        } else if was_faulty {
            match self.owner.dice.below(5) {
                0 => {}
                1 => {
                    let last_stop = self.last_stop.clone();
                    self.lie(Lie::ReplayStore, last_stop.as_ref().unwrap_or(&self.history.image));
                    self.count("returns to the last clean stop");
                }
                _ => {
                    disk.power_cut();
                    self.count("power cuts");
                }
            }
        }
    }

    fn count(&mut self, what: &str) {
        self.owner.tally.count(what);
    }
}

fn is_refusal(error: &Error) -> bool {
    error.kind() == ErrorKind::Untrusted
}
