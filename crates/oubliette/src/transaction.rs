//! A session's transaction: its modes, its savepoints, and whether it has failed.
//!
//! This is the one record of those, for the library, the command and the proxy. The engine knows
//! only which session holds the store, and how to undo what it has written. It hears of a savepoint
//! only once a write follows it.

use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::message::{self, Request};
use oubliette_protocol::{Failure, Result, SqlState, quote};
use oubliette_sql::{Isolation, Modes, TransactionControl};

use crate::Store;
use crate::settings::SessionSettings;

const MOST_SAVEPOINTS: usize = 10_000;
/// For a statement that needs a transaction, and is in none.
pub const NO_TRANSACTION: SqlState = SqlState(*b"25P01");
const UNDEFINED_SAVEPOINT: SqlState = SqlState(*b"3B001");

/// Where a store stands between `BEGIN` and `COMMIT` or `ROLLBACK`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TransactionState {
    /// In no transaction: each statement is durable once it returns.
    Idle,
    /// In a transaction.
    Open,
    /// In a transaction in which a statement has failed. All statements fail until it is ended, or
    /// is rolled back to a savepoint.
    Failed,
}

/// An open transaction.
#[derive(Default)]
pub struct OpenTransaction {
    /// Whether it was opened without `BEGIN`, around the statements of one message to the proxy.
    implicit: bool,
    /// Whether the engine has it open. That hears of an implicit one only at its first write.
    at_engine: bool,
    failed: bool,
    pub(crate) started: oubliette_sql::Now,
    isolation: Isolation,
    read_only: bool,
    has_queried: bool,
    /// Whether it has written or locked, and so has asked for the store.
    has_locked: bool,
    savepoints: Vec<Savepoint>,
    savepoints_made: u64,
    /// A rollback undoes `SET` too.
    settings_before: SessionSettings,
}

/// A savepoint, and how its transaction stood when it was made.
struct Savepoint {
    name: String,
    number: u64,
    /// How many savepoints the engine has up to this one, once it has heard of it.
    depth: Option<usize>,
    read_only: bool,
    settings: SessionSettings,
}

impl std::fmt::Debug for OpenTransaction {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("OpenTransaction").field("failed", &self.failed).finish_non_exhaustive()
    }
}

impl OpenTransaction {
    /// Its isolation level.
    pub fn isolation(&self) -> Isolation {
        self.isolation
    }

    /// Whether it has taken the store, so that all others wait.
    pub fn holds_store(&self) -> bool {
        self.at_engine && (self.has_locked || self.isolation.is_exclusive())
    }

    /// The number of its innermost savepoint, or zero. Later savepoints have greater numbers.
    pub fn savepoint(&self) -> u64 {
        self.savepoints.last().map_or(0, |savepoint| savepoint.number)
    }

    /// How many savepoints the engine has.
    fn depth(&self) -> usize {
        self.savepoints.iter().rev().find_map(|savepoint| savepoint.depth).unwrap_or(0)
    }

    fn add_savepoint(&mut self, name: &str, settings: SessionSettings) -> Result<()> {
        let fault = if self.savepoints.len() == MOST_SAVEPOINTS {
            format!("a transaction has at most {MOST_SAVEPOINTS} savepoints")
        } else if name.len() > MAX_NAME_LENGTH {
            format!("a savepoint's name has at most {MAX_NAME_LENGTH} bytes")
        } else {
            self.savepoints_made += 1;
            let (number, read_only) = (self.savepoints_made, self.read_only);
            self.savepoints.push(Savepoint {
                name: name.into(),
                number,
                depth: None,
                read_only,
                settings,
            });
            return Ok(());
        };
        Err(Failure::new(SqlState::LIMIT_EXCEEDED, fault))
    }

    fn find_savepoint(&self, name: &str) -> Result<usize> {
        self.savepoints.iter().rposition(|known| known.name == name).ok_or_else(|| {
            Failure::new(UNDEFINED_SAVEPOINT, format!("savepoint {} does not exist", quote(name)))
        })
    }
}

impl Store {
    /// Whether a transaction is open.
    ///
    /// A transaction holds nothing until its first write, and the whole store from then on. If it
    /// then keeps another session waiting for 30 seconds, or while it has been idle for 15, it is
    /// rolled back. So it is if the store is closed.
    pub fn transaction_state(&self) -> TransactionState {
        match self.transaction {
            None | Some(OpenTransaction { implicit: true, .. }) => TransactionState::Idle,
            Some(OpenTransaction { failed: false, .. }) => TransactionState::Open,
            Some(_) => TransactionState::Failed,
        }
    }

    /// Fails in a transaction that has failed.
    pub(crate) fn check_transaction(&self) -> Result<()> {
        if self.transaction_state() != TransactionState::Failed {
            return Ok(());
        }
        let message = "the transaction has failed, and is rolled back";
        Err(Failure::new(SqlState::FAILED_TRANSACTION, message).with_help("end it with ROLLBACK"))
    }

    /// Comes before each request that reads tables, or that `writes` them.
    pub(crate) fn join_transaction(&mut self, writes: bool) -> Result<()> {
        self.check_transaction()?;
        let Some(open) = &mut self.transaction else { return Ok(()) };
        if writes && open.read_only {
            let message = "the transaction is read-only";
            return Err(Failure::new(SqlState::READ_ONLY_TRANSACTION, message));
        } else if writes && !open.at_engine {
            self.link.call(Request::Begin { exclusive: false })?;
            open.at_engine = true;
        }
        open.has_queried = true;
        open.has_locked |= writes;
        if writes && open.savepoints.last().is_some_and(|last| last.depth.is_none()) {
            self.link.call(Request::Savepoint(message::Savepoint::Add))?;
            let depth = Some(open.depth() + 1);
            let unheard = open.savepoints.iter_mut().rev().take_while(|it| it.depth.is_none());
            unheard.for_each(|savepoint| savepoint.depth = depth);
        }
        Ok(())
    }

    /// Has the transaction hold the store from now on, if one is open. Only a query may lack one.
    pub(crate) fn lock(&mut self, is_query: bool) -> Result<()> {
        match &mut self.transaction {
            Some(open) if open.read_only && is_query => {
                Err(Failure::new(SqlState::READ_ONLY_TRANSACTION, "the transaction is read-only"))
            }
            Some(open) => {
                (open.at_engine, open.has_locked) = (true, true);
                self.link.call(Request::Begin { exclusive: true }).map(drop)
            }
            None if is_query => Ok(()),
            None => Err(no_transaction()),
        }
    }

    /// Follows any error. The store is freed for other sessions at once, unless a savepoint needs it.
    pub(crate) fn fail_transaction(&mut self) {
        let Some(open) = &mut self.transaction else { return };
        open.failed = true;
        if open.savepoints.is_empty() && std::mem::take(&mut open.at_engine) {
            // If this fails, the engine has stopped or lost the session, and has undone it too.
            let _ = self.link.call(Request::Rollback);
        }
        if let Some(ended) = self.transaction.take_if(|open| open.implicit) {
            self.settings.roll_back(ended.settings_before);
        }
    }

    /// Opens an implicit transaction, unless any is open.
    pub(crate) fn imply_transaction(&mut self) {
        let settings_before = self.settings.clone();
        let new =
            || OpenTransaction { implicit: true, settings_before, ..OpenTransaction::default() };
        self.transaction.get_or_insert_with(new);
    }

    /// Commits the transaction if it is implicit.
    pub(crate) fn finish_implicit_transaction(&mut self) -> Result<()> {
        match self.transaction_state() {
            TransactionState::Idle => self.end_transaction(Request::Commit),
            _ => Ok(()),
        }
    }

    pub(crate) fn control_transaction(&mut self, control: &TransactionControl) -> Result<()> {
        use TransactionControl::{
            Begin, Commit, Release, Rollback, RollbackTo, Savepoint, SetModes,
        };
        match (control, self.transaction.as_mut()) {
            (Begin(modes), _) => {
                self.imply_transaction();
                self.add_modes(*modes)?;
                self.transaction.iter_mut().for_each(|open| open.implicit = false);
                Ok(())
            }
            (SetModes(modes), Some(_)) => self.add_modes(*modes),
            (Commit, _) => self.end_transaction(Request::Commit),
            (Rollback, _) => self.end_transaction(Request::Rollback),
            (_, None | Some(OpenTransaction { implicit: true, .. })) => Err(no_transaction()),
            (Savepoint(name), Some(open)) => open.add_savepoint(name, self.settings.clone()),
            (Release(name), Some(open)) => {
                let at = open.find_savepoint(name)?;
                let depth = open.depth();
                open.read_only = open.savepoints[at].read_only;
                open.savepoints.truncate(at);
                if open.depth() < depth {
                    self.link
                        .call(Request::Savepoint(message::Savepoint::Release(open.depth())))?;
                }
                Ok(())
            }
            (RollbackTo(name), Some(open)) => {
                let at = open.find_savepoint(name)?;
                if let Some(depth) = open.savepoints[at].depth {
                    self.link.call(Request::Savepoint(message::Savepoint::RollBack(depth - 1)))?;
                    open.savepoints
                        .iter_mut()
                        .for_each(|it| _ = it.depth.take_if(|own| *own >= depth));
                }
                open.savepoints.truncate(at + 1);
                open.failed = false;
                open.read_only = open.savepoints[at].read_only;
                self.settings.roll_back(open.savepoints[at].settings.clone());
                Ok(())
            }
        }
    }

    /// Makes the open transaction as strict as `modes` ask, and has the engine open it.
    fn add_modes(&mut self, modes: Modes) -> Result<()> {
        let Some(open) = &mut self.transaction else { return Ok(()) };
        let isolation = modes.isolation.unwrap_or(open.isolation);
        // What has been read may have changed since, and no level could then be kept.
        if isolation != open.isolation && (open.has_queried || !open.savepoints.is_empty()) {
            let message = "the isolation level must be set before any query or savepoint";
            return Err(Failure::new(SqlState::IN_TRANSACTION, message));
        }
        self.link.call(Request::Begin { exclusive: isolation.is_exclusive() })?;
        open.read_only |= modes.read_only;
        (open.at_engine, open.isolation) = (true, isolation);
        Ok(())
    }

    /// As in PostgreSQL, it does nothing outside a transaction.
    fn end_transaction(&mut self, how: Request) -> Result<()> {
        let Some(transaction) = self.transaction.take() else { return Ok(()) };
        let commits = matches!(how, Request::Commit);
        let ended = if transaction.failed && commits {
            if transaction.at_engine {
                let _ = self.link.call(Request::Rollback);
            }
            let message = "the transaction was rolled back, since a statement in it failed";
            Err(Failure::new(SqlState::FAILED_TRANSACTION, message))
        } else if transaction.at_engine {
            self.link.call(how).map(drop)
        } else {
            Ok(())
        };
        if !commits || ended.is_err() {
            self.settings.roll_back(transaction.settings_before);
        } else if let Some(lasting) = self.settings.lasting.take() {
            self.settings = *lasting;
        }
        ended
    }
}

fn no_transaction() -> Failure {
    let message = "the statement can only be used in a transaction block";
    Failure::new(NO_TRANSACTION, message).with_help("run BEGIN first")
}
