//! What can go wrong with one client.

use std::io;

use oubliette::ErrorKind;
use oubliette_protocol::{Failure, SqlState};

pub type Result<T, E = Fault> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub enum Fault {
    /// The statement failed, and the session goes on.
    Refused(Failure),
    /// The client is told, and then disconnected.
    Fatal(Failure),
    /// The client has left.
    Gone,
}

const CONNECTION_FAILURE: SqlState = SqlState(*b"08006");
pub const INVALID_BINARY: SqlState = SqlState(*b"22P03");
pub const UNDEFINED_STATEMENT: SqlState = SqlState(*b"26000");
pub const INVALID_AUTHORIZATION: SqlState = SqlState(*b"28000");
pub const INVALID_PASSWORD: SqlState = SqlState(*b"28P01");
pub const UNDEFINED_PORTAL: SqlState = SqlState(*b"34000");

pub const DUPLICATE_PORTAL: SqlState = SqlState(*b"42P03");
pub const DUPLICATE_STATEMENT: SqlState = SqlState(*b"42P05");
pub const TOO_MANY_CLIENTS: SqlState = SqlState(*b"53300");

impl Fault {
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        Self::Refused(Failure::new(state, message))
    }

    /// The client broke the protocol, so that nothing more can be read from it.
    pub fn violation(message: impl Into<String>) -> Self {
        Self::Fatal(Failure::new(SqlState::PROTOCOL_VIOLATION, message))
    }

    /// Rewords a refusal.
    pub fn map(self, change: impl FnOnce(Failure) -> Failure) -> Self {
        if let Self::Refused(failure) = self { Self::Refused(change(failure)) } else { self }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

impl From<oubliette::Error> for Fault {
    fn from(error: oubliette::Error) -> Self {
        let state = error.code().as_bytes().try_into().map_or(SqlState::INTERNAL_ERROR, SqlState);
        let mut failure = Failure::new(state, error.to_string());
        failure.help = error.help().map(Into::into);
        if [SqlState::IO_ERROR, SqlState::DATA_CORRUPTED].contains(&state) {
            super::metrics::FAILURES.add(1);
            oubliette_monitor::log("error", &error);
        } else if state == SqlState::TRANSACTION_ROLLBACK {
            oubliette_monitor::log("warning", &error);
        }
        // The session with the store is over, and a client that reconnects gets a new one.
        let lost = error.kind() == ErrorKind::Untrusted
            || [SqlState::SESSION_ENDED, CONNECTION_FAILURE].contains(&state);
        if lost { Self::Fatal(failure) } else { Self::Refused(failure) }
    }
}

impl From<io::Error> for Fault {
    fn from(_: io::Error) -> Self {
        Self::Gone
    }
}
