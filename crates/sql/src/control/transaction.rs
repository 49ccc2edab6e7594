//! Statements that begin and end transactions and savepoints.

use oubliette_protocol::Result;

use crate::Words;

/// A statement about the session's transaction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TransactionControl {
    /// `BEGIN` or `START TRANSACTION`.
    Begin(Modes),
    /// `SET TRANSACTION`.
    SetModes(Modes),
    /// `COMMIT` or `END`.
    Commit,
    /// `ROLLBACK` or `ABORT`.
    Rollback,
    /// `SAVEPOINT`.
    Savepoint(String),
    /// `RELEASE SAVEPOINT`.
    Release(String),
    /// `ROLLBACK TO SAVEPOINT`.
    RollbackTo(String),
}

impl TransactionControl {
    /// Whether it may run in a transaction that has failed.
    pub fn ends_failure(&self) -> bool {
        matches!(self, Self::Commit | Self::Rollback | Self::RollbackTo(_))
    }
}

/// What a statement asks of its transaction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Modes {
    /// The isolation level, if one was named.
    pub isolation: Option<Isolation>,
    /// Whether writes are to be refused.
    pub read_only: bool,
}

/// An isolation level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    /// `READ UNCOMMITTED`.
    ReadUncommitted,
    /// `READ COMMITTED`.
    #[default]
    ReadCommitted,
    /// `REPEATABLE READ`.
    RepeatableRead,
    /// `SERIALIZABLE`.
    Serializable,
}

impl Isolation {
    /// Every level.
    pub const ALL: [Self; 4] =
        [Self::ReadUncommitted, Self::ReadCommitted, Self::RepeatableRead, Self::Serializable];

    /// Its words, in lower case.
    pub const fn name(self) -> &'static str {
        match self {
            Self::ReadUncommitted => "read uncommitted",
            Self::ReadCommitted => "read committed",
            Self::RepeatableRead => "repeatable read",
            Self::Serializable => "serializable",
        }
    }

    /// Whether the transaction must hold the store from its start.
    pub fn is_exclusive(self) -> bool {
        matches!(self, Self::RepeatableRead | Self::Serializable)
    }
}

impl Words {
    /// Reads what follows `opener`.
    pub(super) fn transaction(&mut self, opener: &str) -> Result<TransactionControl> {
        match opener {
            "SAVEPOINT" => return self.name().map(TransactionControl::Savepoint),
            "RELEASE" => return self.savepoint().map(TransactionControl::Release),
            "START" => self.expect("TRANSACTION")?,
            _ => _ = self.take("TRANSACTION") || self.take("WORK"),
        }
        let end = match opener {
            "BEGIN" | "START" if self.peek().is_none() => {
                return Ok(TransactionControl::Begin(Modes::default()));
            }
            "BEGIN" | "START" => return self.modes().map(TransactionControl::Begin),
            "ROLLBACK" if self.take("TO") => {
                return self.savepoint().map(TransactionControl::RollbackTo);
            }
            "COMMIT" | "END" => TransactionControl::Commit,
            _ => TransactionControl::Rollback,
        };
        self.refuse(&[("AND CHAIN", "AND CHAIN"), ("PREPARED", "a prepared transaction")])?;
        self.take("AND NO CHAIN");
        Ok(end)
    }

    fn savepoint(&mut self) -> Result<String> {
        self.take("SAVEPOINT");
        self.name()
    }

    /// Reads one or more modes, up to the end of the statement.
    pub(super) fn modes(&mut self) -> Result<Modes> {
        let mut modes = Modes::default();
        loop {
            if self.take("ISOLATION LEVEL") {
                modes.isolation = Some(self.isolation()?);
            } else if self.take("READ ONLY") {
                modes.read_only = true;
            } else if self.take("READ WRITE") {
                modes.read_only = false;
            } else if !(self.take("DEFERRABLE") || self.take("NOT DEFERRABLE")) {
                return Err(self.expected("a transaction mode"));
            }
            if !self.take(",") && self.peek().is_none() {
                return Ok(modes);
            }
        }
    }

    pub(super) fn isolation(&mut self) -> Result<Isolation> {
        let level = Isolation::ALL.into_iter().find(|level| self.take(level.name()));
        level.ok_or_else(|| self.expected("an isolation level"))
    }
}
