//! PostgreSQL's transaction blocks, over the store's transactions.

use oubliette::{Store, TransactionState};
use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::{Failure, SqlState, quote};
use oubliette_sql::{Words, spells};
use pgwire::messages::response::TransactionStatus;

use super::command::Command;
use super::fault::{Fault, Result};
use super::fault::{NO_TRANSACTION, UNDEFINED_SAVEPOINT};
use super::wire::Wire;

const MOST_SAVEPOINTS: usize = 10_000;

#[derive(Clone, Copy, Default)]
pub struct Modes {
    /// The isolation level, if that is above the default.
    isolation: Option<&'static str>,
    read_only: bool,
}

pub enum Control {
    Begin(Modes),
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

impl Control {
    /// Reads a statement, if it is one of these.
    pub fn read(words: &mut Words) -> Result<Option<Self>> {
        let Ok(verb) = words.name() else { return Ok(None) };
        let _ = verb == "savepoint" || words.take("transaction") || words.take("work");
        let savepoint = |words: &mut Words| {
            words.take("savepoint");
            words.name()
        };
        let control = match verb.as_str() {
            "begin" | "start" => {
                let names = |level: &&str| {
                    words.rest().any(|word| level.split(' ').take(1).all(|it| spells(word, it)))
                };
                let isolation = ["serializable", "repeatable read"].into_iter().find(names);
                let access =
                    words.rest().filter(|word| spells(word, "only") || spells(word, "write"));
                let read_only = access.last().is_some_and(|word| spells(word, "only"));
                return Ok(Some(Self::Begin(Modes { isolation, read_only })));
            }
            "savepoint" => Self::Savepoint(words.name()?),
            "release" => Self::Release(savepoint(words)?),
            "rollback" if words.take("to") => Self::RollbackTo(savepoint(words)?),
            "commit" | "end" => Self::Commit,
            "rollback" | "abort" => Self::Rollback,
            _ => return Ok(None),
        };
        if !words.take("and no chain") && words.sees("and chain") {
            return Err(Failure::unsupported("AND CHAIN").into());
        }
        Ok(words.finish().map(|()| Some(control))?)
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Block {
    #[default]
    None,
    /// Opened by the proxy, around the statements of one message or those up to a Sync.
    Implicit,
    Explicit,
    /// Explicit, and after an error.
    Failed,
}

#[derive(Default)]
pub struct Transaction {
    block: Block,
    modes: Modes,
    /// How many statements in the block have done what a rollback undoes.
    writes: u64,
    /// Each savepoint's name, and the count of writes before it.
    savepoints: Vec<(String, u64)>,
}

impl Transaction {
    pub fn status(&self) -> TransactionStatus {
        match self.block {
            Block::None | Block::Implicit => TransactionStatus::Idle,
            Block::Explicit => TransactionStatus::Transaction,
            Block::Failed => TransactionStatus::Error,
        }
    }

    pub fn isolation(&self) -> Option<&'static str> {
        self.modes.isolation
    }

    /// Fails if the block has failed, unless `control` leads out of that.
    pub fn admit(&self, control: Option<&Control>) -> Result<()> {
        let leaves =
            matches!(control, Some(Control::Commit | Control::Rollback | Control::RollbackTo(_)));
        if self.block != Block::Failed || leaves {
            return Ok(());
        }
        let message =
            "current transaction is aborted, commands ignored until end of transaction block";
        Err(Failure::new(SqlState::FAILED_TRANSACTION, message).with_help("run ROLLBACK").into())
    }

    /// Opens a block that lasts until [`finish`](Self::finish), unless one is open.
    pub fn imply(&mut self, store: &mut Store) -> Result<()> {
        if self.block == Block::None {
            store.execute("BEGIN", &[])?;
            *self = Self { block: Block::Implicit, ..Self::default() };
        }
        Ok(())
    }

    pub fn note_write(&mut self) {
        self.writes += 1;
    }

    /// Commits an implicit block.
    pub fn finish(&mut self, store: &mut Store) -> Result<()> {
        if self.block == Block::Implicit { self.commit(store) } else { Ok(()) }
    }

    /// Follows any error. The store is freed for other clients at once, unless a savepoint may yet
    /// rescue the writes before it.
    pub fn fail(&mut self, store: &mut Store) -> Result<()> {
        let explicit = matches!(self.block, Block::Explicit | Block::Failed);
        self.block = if explicit { Block::Failed } else { Block::None };
        if self.savepoints.iter().all(|(_, writes)| *writes == 0) { undo(store) } else { Ok(()) }
    }

    /// Carries out `control`, and tells the client.
    pub fn control(
        &mut self,
        control: &Control,
        command: &Command,
        store: &mut Store,
        wire: &mut Wire<'_>,
    ) -> Result<()> {
        let outside = matches!(self.block, Block::None | Block::Implicit);
        if outside && matches!(control, Control::Commit | Control::Rollback) {
            wire.warn(NO_TRANSACTION, "there is no transaction in progress")?;
        }
        match (control, self.block) {
            (Control::Begin(modes), block) => {
                if block == Block::Explicit {
                    let message = "there is already a transaction in progress";
                    wire.warn(SqlState::IN_TRANSACTION, message)?;
                }
                self.begin(&command.text, *modes, store)?;
            }
            (Control::Commit, Block::None) => {}
            (Control::Commit, Block::Implicit | Block::Explicit) => self.commit(store)?,
            (Control::Commit | Control::Rollback, _) => {
                *self = Self::default();
                undo(store)?;
                return wire.complete("ROLLBACK");
            }
            _ if outside => {
                let message = "savepoints can only be used in transaction blocks";
                return Err(Fault::new(NO_TRANSACTION, message));
            }
            (Control::Savepoint(_), _) if self.savepoints.len() == MOST_SAVEPOINTS => {
                let message = format!("a transaction has at most {MOST_SAVEPOINTS} savepoints");
                return Err(Fault::new(SqlState::LIMIT_EXCEEDED, message));
            }
            (Control::Savepoint(name), _) if name.len() > MAX_NAME_LENGTH => {
                let message = format!("a savepoint's name has at most {MAX_NAME_LENGTH} bytes");
                return Err(Fault::new(SqlState::LIMIT_EXCEEDED, message));
            }
            (Control::Savepoint(name), _) => self.savepoints.push((name.clone(), self.writes)),
            (Control::Release(name), _) => self.savepoints.truncate(self.savepoint(name)?),
            (Control::RollbackTo(name), _) => self.return_to(self.savepoint(name)?, store)?,
        }
        wire.complete(&command.tag)
    }

    /// Opens an explicit block, or adds `modes` to the block that is open.
    fn begin(&mut self, statement: &str, modes: Modes, store: &mut Store) -> Result<()> {
        if self.block == Block::None {
            *self = Self::default();
        }
        let takes_store = modes.isolation.is_some() && self.modes.isolation.is_none();
        if takes_store && !self.savepoints.is_empty() {
            let message = "the isolation level must be set before any savepoint";
            return Err(Fault::new(SqlState::IN_TRANSACTION, message));
        }
        store.execute(statement, &[])?;
        self.block = Block::Explicit;
        self.modes.isolation = modes.isolation.or(self.modes.isolation);
        self.modes.read_only |= modes.read_only;
        // It holds the store from now on, as if it had written.
        self.writes += u64::from(takes_store);
        Ok(())
    }

    fn commit(&mut self, store: &mut Store) -> Result<()> {
        *self = Self::default();
        store.execute("COMMIT", &[])?;
        Ok(())
    }

    fn savepoint(&self, name: &str) -> Result<usize> {
        self.savepoints.iter().rposition(|(known, _)| known == name).ok_or_else(|| {
            Fault::new(UNDEFINED_SAVEPOINT, format!("savepoint {} does not exist", quote(name)))
        })
    }

    /// The store undoes all of a transaction or none, which serves where all of its writes or none
    /// came after the savepoint.
    fn return_to(&mut self, savepoint: usize, store: &mut Store) -> Result<()> {
        let writes = self.savepoints[savepoint].1;
        if writes == 0 {
            undo(store)?;
            store.execute(if self.modes.read_only { "BEGIN READ ONLY" } else { "BEGIN" }, &[])?;
        } else if writes != self.writes || store.transaction_state() != TransactionState::Open {
            let failure = Failure::unsupported("rolling back to a savepoint between two writes");
            return Err(failure.with_help("roll back the whole transaction").into());
        }
        self.savepoints.truncate(savepoint + 1);
        (self.block, self.writes) = (Block::Explicit, writes);
        Ok(())
    }
}

/// Rolls back the store's transaction, if it has one.
pub fn undo(store: &mut Store) -> Result<()> {
    if store.transaction_state() != TransactionState::Idle {
        store.execute("ROLLBACK", &[])?;
    }
    Ok(())
}
