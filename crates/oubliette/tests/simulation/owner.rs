//! The owner of a simulated store, who knows what it must hold.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use oubliette::{ErrorKind, Fingerprint, Options, Result, Store, internal};

use crate::creation::Creation;
use crate::dice::Dice;
use crate::enclave::Enclave;
use crate::host::Host;
use crate::model::Model;
use crate::requests::request;
use crate::scene::Access;
use crate::tally::Tally;
use crate::workload::{Action, Kind};

const QUERY_CANCELED: &str = "57014";

pub struct Owner<'a> {
    pub folder: &'a Path,
    pub access: Access,
    pub host: Host,
    pub dice: Dice,
    store: Option<Store>,
    enclave: Option<Enclave>,
    pub creation: Creation,
    /// Each enclave has a new address, so it must be told which store to expect.
    pub fingerprint: Option<Fingerprint>,
    /// What was acknowledged, and then what the store holds if an unacknowledged write took place.
    pub possible: Vec<Model>,
    /// What the backup holds, if there is one.
    pub backed_up: Option<Model>,
    /// A restore was cut short, and may have to be run again.
    restoring: bool,
    /// The users as whom a survey signs in, each with the last password that they had.
    pub watched: BTreeMap<&'static str, String>,
    pub tally: Tally,
}

impl<'a> Owner<'a> {
    /// One who is yet to create the store.
    pub fn new(folder: &'a Path, access: Access, host: Host, dice: Dice) -> Self {
        Self {
            folder,
            access,
            host,
            dice,
            store: None,
            enclave: None,
            creation: Creation::ToDo,
            fingerprint: None,
            possible: vec![Model::default()],
            backed_up: None,
            restoring: false,
            watched: BTreeMap::new(),
            tally: Tally::default(),
        }
    }

    pub fn store(&mut self) -> &mut Store {
        self.store.as_mut().expect("the store is open")
    }

    pub fn is_open(&self) -> bool {
        self.store.is_some()
    }

    /// Opens the store, or creates it if there is none yet.
    pub fn open(&mut self) -> Result<()> {
        let opened = match self.creation {
            Creation::ToDo => self.create(),
            Creation::InDoubt => self.resume_creation(),
            Creation::Done => self.reach(),
        };
        let mut store = match opened {
            // A restore that was cut short is run again. A server may get past a failure and refuse it.
            Err(error)
                if self.restoring
                    && (error.kind() == ErrorKind::Untrusted || !self.host.state().failed) =>
            {
                return self.restore();
            }
            opened => opened?,
        };
        if self.access == Access::Proxy {
            internal::serve_owner(&mut store)?;
        }
        (self.creation, self.fingerprint) = (Creation::Done, Some(store.fingerprint()));
        (self.store, self.restoring) = (Some(store), false);
        Ok(())
    }

    /// An enclave that has sealed a key must open the store by itself.
    pub fn reach(&mut self) -> Result<Store> {
        let (options, location) = (self.options(), self.location());
        if self.access == Access::Enclave && self.host.state().sealed.is_empty() {
            // The enclaves that have ended still greet their callers.
            options.replace(true).unlock(location)
        } else {
            options.open(location)
        }
    }

    /// Ends the process. An enclave has no clean stop.
    pub fn close(&mut self) -> Result<()> {
        self.enclave = None;
        self.sign_out()
    }

    /// Ends the process with no chance to tidy up.
    pub fn kill(&mut self) {
        self.host.state().deaf = true;
        self.enclave = None;
        self.store.take().into_iter().for_each(internal::abandon);
        self.host.state().deaf = false;
    }

    fn sign_out(&mut self) -> Result<()> {
        self.store.take().map_or(Ok(()), Store::close)
    }

    pub fn back_up(&mut self) -> Result<()> {
        let file = self.folder.join("backup");
        self.backed_up = Some(self.possible[0].clone());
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
            Action::Restore if self.backed_up.is_some() => {
                self.sign_out().and_then(|()| self.restore())
            }
            Action::Reopen | Action::Restore => self.close().and_then(|()| self.open()),
            Action::Rekey => {
                self.sign_out()?;
                self.options().rekey(self.location())?;
                self.open()
            }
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
        self.possible.extend(self.backed_up.clone());
        self.restoring = true;
        self.options().replace(true).restore(self.location(), self.folder.join("backup"), None)?;
        (self.possible, self.restoring) = (Vec::from_iter(self.backed_up.clone()), false);
        self.open()
    }

    /// It starts an enclave if one is needed.
    pub fn location(&mut self) -> PathBuf {
        if self.access != Access::Enclave {
            return self.folder.join("store");
        }
        self.enclave.get_or_insert_with(|| Enclave::start(&self.host)).url.clone().into()
    }

    pub fn options(&mut self) -> Options {
        let options = Options::new().home(self.folder.join("home"));
        if self.access == Access::Enclave {
            let options = options.allow_simulated(true).enclave(Enclave::measurement());
            return self.fingerprint.into_iter().fold(options, Options::fingerprint);
        }
        // A small budget makes pages leave the cache between commits. Rare scenes get it more often.
        let is_rare = self.access == Access::Proxy || !self.possible[0].fixture_tables.is_empty();
        let is_small = self.dice.one_in(if is_rare { 8 } else { 64 });
        let memory = if is_small { self.dice.pick([2 << 20, 4 << 20]) } else { 64 << 20 };
        let threads = if self.dice.one_in(32) { 2 } else { 1 };
        internal::on_machine(options.memory(memory).threads(threads), self.host.clone())
    }
}
