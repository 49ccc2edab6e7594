//! The owner of a simulated store, who knows what it must hold.

use std::collections::BTreeMap;
use std::path::Path;

use oubliette::{Options, Result, Store, internal};

use crate::dice::Dice;
use crate::host::Host;
use crate::model::Model;
use crate::requests::request;
use crate::tally::Tally;
use crate::workload::{Action, Kind};

const QUERY_CANCELED: &str = "57014";

pub struct Owner<'a> {
    folder: &'a Path,
    pub host: Host,
    pub dice: Dice,
    store: Option<Store>,
    /// What was acknowledged, and then what the store holds if an unacknowledged write took place.
    pub possible: Vec<Model>,
    /// What the backup holds.
    pub backed_up: Model,
    /// A restore was cut short, and may have to be run again.
    restoring: bool,
    /// The users as whom a survey signs in, each with the last password that they had.
    pub watched: BTreeMap<&'static str, String>,
    pub tally: Tally,
}

impl<'a> Owner<'a> {
    pub fn new(folder: &'a Path, host: Host, dice: Dice, model: Model, backed_up: Model) -> Self {
        let (store, restoring, watched, tally) = Default::default();
        Self {
            folder,
            host,
            dice,
            store,
            possible: vec![model],
            backed_up,
            restoring,
            watched,
            tally,
        }
    }

    pub fn store(&mut self) -> &mut Store {
        self.store.as_mut().expect("the store is open")
    }

    pub fn is_open(&self) -> bool {
        self.store.is_some()
    }

    pub fn create(&mut self) -> Result<()> {
        self.store = Some(self.options().create(self.folder.join("store"))?);
        Ok(())
    }

    pub fn open(&mut self) -> Result<()> {
        let store = match self.options().open(self.folder.join("store")) {
            Err(_) if self.restoring && !self.host.state().failed => return self.restore(),
            opened => opened?,
        };
        (self.store, self.restoring) = (Some(store), false);
        Ok(())
    }

    pub fn close(&mut self) -> Result<()> {
        self.store.take().map_or(Ok(()), Store::close)
    }

    /// Ends the process with no chance to tidy up.
    pub fn kill(&mut self) {
        self.host.state().deaf = true;
        self.store.take().into_iter().for_each(internal::abandon);
        self.host.state().deaf = false;
    }

    pub fn back_up(&mut self) -> Result<()> {
        let file = self.folder.join("backup");
        self.backed_up = self.possible[0].clone();
        self.store().backup(file).map(drop)
    }

    pub fn act(&mut self, kind: Kind) -> Result<()> {
        self.perform(|model, dice| model.act(kind, dice))
    }

    /// Carries out the action that `draw` makes on the model.
    pub fn perform(&mut self, draw: impl FnOnce(&mut Model, &mut Dice) -> Action) -> Result<()> {
        let mut after = self.possible[0].clone();
        let action = draw(&mut after, &mut self.dice);
        self.watch(&action, &after);
        match action {
            Action::Reopen => self.close().and_then(|()| self.open()),
            Action::Rekey => {
                self.close()?;
                self.options().rekey(self.folder.join("store"))?;
                self.open()
            }
            Action::Restore => self.close().and_then(|()| self.restore()),
            Action::Cancel(action, accesses) => self.cancel(&action, accesses, after),
            action => {
                let outcome = request(self.store(), &action, &after);
                self.note(outcome, after)
            }
        }
    }

    /// The owner can list the privileges on tables, so a change to those is seldom tried out.
    fn watch(&mut self, action: &Action, after: &Model) {
        let before = &self.possible[0];
        let is_tried = matches!(action, Action::Account(..)) || self.dice.one_in(8);
        for (user, account) in before.users.iter().chain(&after.users) {
            if is_tried && before.users.get(user) != after.users.get(user) {
                self.watched.insert(user, account.password.clone());
            }
        }
    }

    /// An action that failed may or may not have taken place.
    fn note(&mut self, outcome: Result<()>, after: Model) -> Result<()> {
        if outcome.is_ok() {
            self.possible.clear();
        }
        self.possible.push(after);
        outcome
    }

    /// An action that was cancelled has not taken place, and its session goes on.
    fn cancel(&mut self, action: &Action, accesses: u64, after: Model) -> Result<()> {
        let canceller = self.store().canceller();
        self.host.state().cancel_after(accesses, canceller.clone());
        let outcome = request(self.store(), action, &after);
        self.host.state().cancellation = None;
        canceller.withdraw();
        if !outcome.as_ref().is_err_and(|error| error.code() == QUERY_CANCELED) {
            return self.note(outcome, after);
        }
        self.tally.add("actions cancelled under way", u64::from(accesses > 0));
        self.store().execute("ROLLBACK", &[])?;
        if self.dice.one_in(2) { self.survey() } else { Ok(()) }
    }

    fn restore(&mut self) -> Result<()> {
        self.possible.push(self.backed_up.clone());
        self.restoring = true;
        let (store, backup) = (self.folder.join("store"), self.folder.join("backup"));
        self.options().replace(true).restore(store, backup, None)?;
        (self.possible, self.restoring) = (vec![self.backed_up.clone()], false);
        self.open()
    }

    /// A small budget makes pages leave the cache between commits.
    fn options(&mut self) -> Options {
        let memory =
            if self.dice.one_in(64) { self.dice.pick([2 << 20, 4 << 20]) } else { 64 << 20 };
        let threads = if self.dice.one_in(32) { 2 } else { 1 };
        let options = Options::new().home(self.folder.join("home")).memory(memory).threads(threads);
        internal::on_machine(options, self.host.clone())
    }
}
