use std::fmt;
use std::path::Path;

use oubliette_protocol::{Failure, FailureKind, ParseValueError, SqlState};

/// The result of a call on a store.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. It displays as the cause and its place; [`help`](Self::help) has the way out.
#[derive(Clone, Debug)]
pub struct Error(pub(crate) Failure);

/// What an [`Error`] means for the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request could not be carried out.
    Failed,
    /// The store cannot be trusted: it was changed or rolled back, or the key is wrong.
    Untrusted,
    /// The user may not do this, or gave a wrong password.
    Denied,
}

impl Error {
    /// What the error means for the caller.
    pub fn kind(&self) -> ErrorKind {
        match self.0.kind {
            FailureKind::Untrusted => ErrorKind::Untrusted,
            FailureKind::Denied => ErrorKind::Denied,
            _ => ErrorKind::Failed,
        }
    }

    /// The five-character SQLSTATE code, as PostgreSQL assigns them.
    pub fn code(&self) -> &str {
        self.0.state.as_str()
    }

    /// The way out, where one is known.
    pub fn help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for Error {}

impl From<crate::toolkit::Error> for Error {
    fn from(error: crate::toolkit::Error) -> Self {
        Self(error.into())
    }
}

impl From<ParseValueError> for Error {
    fn from(error: ParseValueError) -> Self {
        Self(error.into())
    }
}

/// A failure of the file system at `path`.
pub(crate) fn file_failure(path: &Path, cause: impl fmt::Display) -> Failure {
    Failure::new(SqlState::IO_ERROR, cause.to_string()).at(path.display())
}

/// A failure for an argument that cannot be used.
pub(crate) fn bad_argument(message: impl Into<String>) -> Failure {
    Failure::new(SqlState::INVALID_PARAMETER, message)
}
