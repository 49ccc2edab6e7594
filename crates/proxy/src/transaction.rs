//! What PostgreSQL tells a client about its transaction. The store keeps the transaction itself.

use oubliette::internal::{self, NO_TRANSACTION, OpenTransaction};
use oubliette::{Store, TransactionState};
use oubliette_protocol::SqlState;
use oubliette_sql::{Control, Isolation, Modes, TransactionControl};
use pgwire::messages::response::TransactionStatus;

use super::command::{Command, Kind};
use super::fault::{Fault, Result};
use super::session::Session;
use super::settings::Settings;

impl Session<'_, '_> {
    pub fn status(&self) -> TransactionStatus {
        match self.database.store.transaction_state() {
            TransactionState::Open => TransactionStatus::Transaction,
            TransactionState::Failed => TransactionStatus::Error,
            _ => TransactionStatus::Idle,
        }
    }

    /// The number of the innermost savepoint, or zero.
    pub fn savepoint(&self) -> u64 {
        internal::transaction(&self.database.store).map_or(0, OpenTransaction::savepoint)
    }

    /// Fails if the transaction has failed, unless `command` leads out of that.
    pub fn admit(&self, command: &Command) -> Result<()> {
        let leaves = matches!(&command.kind, Kind::Transaction(control) if control.ends_failure());
        if leaves { Ok(()) } else { self.check_not_failed() }
    }

    pub fn check_not_failed(&self) -> Result<()> {
        if self.status() != TransactionStatus::Error {
            return Ok(());
        }
        let message =
            "current transaction is aborted, commands ignored until end of transaction block";
        let aborted = Fault::new(SqlState::FAILED_TRANSACTION, message);
        Err(aborted.map(|failure| failure.with_help("run ROLLBACK")))
    }

    /// Opens an implicit transaction at the session's default level, unless any is open.
    pub fn imply_transaction(&mut self) -> Result<()> {
        let store = &mut self.database.store;
        let level = Settings::of(store).default_isolation();
        let is_new = internal::transaction(store).is_none();
        internal::imply_transaction(store);
        if is_new && level != Isolation::default() {
            let modes = Modes { isolation: Some(level), ..Modes::default() };
            internal::control(store, Control::Transaction(TransactionControl::SetModes(modes)))?;
        }
        Ok(())
    }

    /// Carries out `control`, closes the portals of what it ends, and tells the client.
    pub fn control(&mut self, control: &TransactionControl, tag: &str) -> Result<()> {
        use TransactionControl::{Begin, Commit, Rollback, RollbackTo, SetModes};
        let state = self.database.store.transaction_state();
        match (control, state) {
            (Begin(_), TransactionState::Open) => {
                self.warn(SqlState::IN_TRANSACTION, "there is already a transaction in progress")?;
            }
            (Begin(Modes { isolation: None, .. }), _) => self.imply_transaction()?,
            (Commit | Rollback, TransactionState::Idle) => {
                self.warn(NO_TRANSACTION, "there is no transaction in progress")?;
            }
            (Commit, TransactionState::Failed) => return self.control(&Rollback, "ROLLBACK"),
            (SetModes(_), _) if internal::transaction(&self.database.store).is_none() => {
                self.warn(
                    NO_TRANSACTION,
                    "SET TRANSACTION can only be used in transaction blocks",
                )?;
                return self.wire.complete(tag);
            }
            _ => {}
        }
        internal::control(&mut self.database.store, Control::Transaction(control.clone()))?;
        if *control == Commit {
            self.named.keep_held_portals();
        }
        if matches!(control, Commit | Rollback | RollbackTo(_)) {
            self.named.close_portals(self.savepoint());
        }
        self.wire.complete(tag)
    }

    fn warn(&mut self, state: SqlState, message: &str) -> Result<()> {
        let is_wanted = Settings::of(&self.database.store).wants_warnings();
        if is_wanted { self.wire.warn(state, message) } else { Ok(()) }
    }
}

/// Rolls back the store's transaction, if it has one.
pub fn roll_back(store: &mut Store) -> Result<()> {
    Ok(internal::control(store, Control::Transaction(TransactionControl::Rollback))?)
}
