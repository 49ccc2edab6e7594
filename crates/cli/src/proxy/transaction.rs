//! PostgreSQL's transaction blocks, over the store's transactions.

use oubliette::{Store, TransactionState};
use oubliette_protocol::{Failure, SqlState, quote};
use pgwire::messages::response::TransactionStatus;

use super::command::Command;
use super::fault::{Fault, Result};
use super::fault::{NO_TRANSACTION, UNDEFINED_SAVEPOINT};
use super::wire::Wire;
use super::words::{Words, is};

const MOST_SAVEPOINTS: usize = 10_000;

pub enum Control {
    Begin {
        /// Whether it names no mode at all.
        plain: bool,
        /// Its isolation level, if that is above the default.
        isolation: Option<&'static str>,
    },
    Commit,
    Rollback,
    Savepoint(String),
    Release(String),
    RollbackTo(String),
}

impl Control {
    /// Reads a statement, if it is one of these.
    pub fn read(words: &mut Words<'_>) -> Result<Option<Self>> {
        let Ok(verb) = words.name() else { return Ok(None) };
        let _ = verb == "savepoint" || words.eat("transaction") || words.eat("work");
        let savepoint = |words: &mut Words<'_>| {
            words.eat("savepoint");
            words.name()
        };
        let control = match verb.as_str() {
            "begin" | "start" => {
                let names = |level: &&str| {
                    words.rest().any(|word| level.split(' ').take(1).all(|it| is(word, it)))
                };
                let isolation = ["serializable", "repeatable read"].into_iter().find(names);
                return Ok(Some(Self::Begin { plain: words.peek().is_none(), isolation }));
            }
            "savepoint" => Self::Savepoint(words.name()?),
            "release" => Self::Release(savepoint(words)?),
            "rollback" if words.eat("to") => Self::RollbackTo(savepoint(words)?),
            "commit" | "end" => Self::Commit,
            "rollback" | "abort" => Self::Rollback,
            _ => return Ok(None),
        };
        if !words.eat("and no chain") && words.sees("and chain") {
            return Err(Failure::unsupported("AND CHAIN").into());
        }
        words.finish().map(|()| Some(control))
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
    /// The statement that opened the block.
    opening: String,
    isolation: Option<&'static str>,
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
        self.isolation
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
        if self.block == Block::None { self.open(store, "BEGIN", Block::Implicit) } else { Ok(()) }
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
            (Control::Begin { isolation, .. }, Block::None) => {
                self.open(store, &command.text, Block::Explicit)?;
                // Such a transaction holds the store from its start, as if it had written.
                (self.isolation, self.writes) = (*isolation, isolation.is_some().into());
            }
            (Control::Begin { plain: true, .. }, Block::Implicit) => self.block = Block::Explicit,
            (Control::Begin { .. }, Block::Implicit) => {
                let message = "a transaction's modes must be set before its first write";
                return Err(Fault::new(SqlState::IN_TRANSACTION, message));
            }
            (Control::Begin { .. }, _) => {
                wire.warn(SqlState::IN_TRANSACTION, "there is already a transaction in progress")?;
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
            (Control::Savepoint(name), _) => self.savepoints.push((name.clone(), self.writes)),
            (Control::Release(name), _) => self.savepoints.truncate(self.savepoint(name)?),
            (Control::RollbackTo(name), _) => self.return_to(self.savepoint(name)?, store)?,
        }
        wire.complete(&command.tag)
    }

    fn open(&mut self, store: &mut Store, opening: &str, block: Block) -> Result<()> {
        store.execute(opening, &[])?;
        *self = Self { block, opening: opening.into(), ..Self::default() };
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
            store.execute(&self.opening, &[])?;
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
