//! Failures and their SQLSTATE codes, and failing on a secret condition.

use std::fmt;

use oubliette_primitives::{Choice, Error, Secret};
use serde::{Deserialize, Serialize};

/// The result of a request, or of preparing one.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// What a failure means for the caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum FailureKind {
    /// The request could not be carried out.
    Failed,
    /// The store or enclave cannot be trusted: tampering, rollback, a wrong key.
    Untrusted,
    /// The user may not do this, or gave a wrong password.
    Denied,
}

/// A five-character error code, as PostgreSQL assigns them.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SqlState(pub [u8; 5]);

macro_rules! states {
    ($($name:ident = $code:literal,)*) => {
        impl SqlState {
            $(#[doc = concat!("SQLSTATE `", stringify!($code), "`.")]
            pub const $name: Self = Self(*$code);)*
        }
    };
}

states! {
    PROTOCOL_VIOLATION = b"08P01",
    FEATURE_NOT_SUPPORTED = b"0A000",
    CARDINALITY_VIOLATION = b"21000",
    DATA_EXCEPTION = b"22000",
    STRING_TOO_LONG = b"22001",
    NUMBER_OUT_OF_RANGE = b"22003",
    INVALID_DATETIME = b"22007",
    DATETIME_OUT_OF_RANGE = b"22008",
    INVALID_OFFSET = b"22009",
    SUBSTRING_ERROR = b"22011",
    DIVISION_BY_ZERO = b"22012",
    INVALID_REGEX = b"2201B",
    INVALID_CHARACTER = b"22021",
    INVALID_PARAMETER = b"22023",
    INVALID_ESCAPE = b"22025",
    INVALID_TEXT = b"22P02",
    BAD_FILE_FORMAT = b"22P04",
    INTEGRITY_VIOLATION = b"23000",
    NOT_NULL_VIOLATION = b"23502",
    FOREIGN_KEY_VIOLATION = b"23503",
    UNIQUE_VIOLATION = b"23505",
    CHECK_VIOLATION = b"23514",
    IN_TRANSACTION = b"25001",
    READ_ONLY_TRANSACTION = b"25006",
    FAILED_TRANSACTION = b"25P02",
    HAS_DEPENDENTS = b"2BP01",
    UNDEFINED_SCHEMA = b"3F000",
    TRANSACTION_ROLLBACK = b"40000",
    INSUFFICIENT_PRIVILEGE = b"42501",
    SYNTAX_ERROR = b"42601",
    INVALID_NAME = b"42602",
    DUPLICATE_COLUMN = b"42701",
    AMBIGUOUS_COLUMN = b"42702",
    UNDEFINED_COLUMN = b"42703",
    UNDEFINED_OBJECT = b"42704",
    DUPLICATE_OBJECT = b"42710",
    DUPLICATE_ALIAS = b"42712",
    GROUPING_ERROR = b"42803",
    TYPE_MISMATCH = b"42804",
    WRONG_OBJECT_TYPE = b"42809",
    INVALID_FOREIGN_KEY = b"42830",
    CANNOT_CAST = b"42846",
    UNDEFINED_FUNCTION = b"42883",
    RESERVED_NAME = b"42939",
    UNDEFINED_TABLE = b"42P01",
    UNDEFINED_PARAMETER = b"42P02",
    DUPLICATE_SCHEMA = b"42P06",
    DUPLICATE_TABLE = b"42P07",
    INVALID_COLUMN_REFERENCE = b"42P10",
    INVALID_TABLE_DEFINITION = b"42P16",
    INSUFFICIENT_RESOURCES = b"53000",
    OUT_OF_MEMORY = b"53200",
    TEMP_FILE_LIMIT = b"53400",
    LIMIT_EXCEEDED = b"54000",
    TOO_COMPLEX = b"54001",
    NOT_IN_PREREQUISITE_STATE = b"55000",
    OBJECT_IN_USE = b"55006",
    QUERY_CANCELED = b"57014",
    SESSION_ENDED = b"57P01",
    IO_ERROR = b"58030",
    INTERNAL_ERROR = b"XX000",
    DATA_CORRUPTED = b"XX001",
}

impl SqlState {
    /// The code as text.
    pub fn as_str(&self) -> &str {
        std::str::from_utf8(&self.0).unwrap_or("XX000")
    }
}

impl fmt::Display for SqlState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl fmt::Debug for SqlState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// Why a request failed. It displays as its message alone.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// What the failure means for the caller.
    pub kind: FailureKind,
    /// The cause, for programs.
    pub state: SqlState,
    /// The cause and its place, for people.
    pub message: String,
    /// The way out, where one is known.
    pub help: Option<String>,
    causes: Option<Box<Causes>>,
}

/// The ways in which a statement could have failed, and the one in which it did.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Causes {
    possible: Vec<(SqlState, String)>,
    /// A position, as bytes so that neither the length of its encoding nor any branch shows it.
    actual: [u8; 4],
}

impl Failure {
    /// A failure of kind [`FailureKind::Failed`].
    pub fn new(state: SqlState, message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Failed, state, message: message.into(), help: None, causes: None }
    }

    /// Says that the cause is the one of `possible` at the little-endian position `actual`. Only
    /// [`narrowed`](Self::narrowed) looks at that position.
    #[must_use]
    pub fn caused_by_one_of(self, possible: Vec<(SqlState, String)>, actual: [u8; 4]) -> Self {
        Self { causes: Some(Box::new(Causes { possible, actual })), ..self }
    }

    /// The failure with the state and message of its actual cause. For the client alone, since it
    /// branches on which that is.
    #[must_use]
    pub fn narrowed(mut self) -> Self {
        if let Some(causes) = self.causes.take()
            && let Some(cause) = causes.possible.get(u32::from_le_bytes(causes.actual) as usize)
        {
            (self.state, self.message) = cause.clone();
            if self.state == SqlState::INSUFFICIENT_PRIVILEGE {
                self.kind = FailureKind::Denied;
            }
        }
        self
    }

    /// A failure of kind [`FailureKind::Untrusted`].
    pub fn untrusted(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Untrusted, ..Self::new(SqlState::DATA_CORRUPTED, message) }
    }

    /// A failure of kind [`FailureKind::Denied`].
    pub fn denied(message: impl Into<String>) -> Self {
        Self { kind: FailureKind::Denied, ..Self::new(SqlState::INSUFFICIENT_PRIVILEGE, message) }
    }

    /// Refuses `feature` by name.
    pub fn unsupported(feature: impl fmt::Display) -> Self {
        Self::new(SqlState::FEATURE_NOT_SUPPORTED, format!("{feature} is not supported"))
    }

    /// Sets the way out.
    #[must_use]
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Puts `place` before the message.
    #[must_use]
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    /// A statement that no correct planner sends.
    pub(crate) fn malformed(what: &str) -> Self {
        Self::new(SqlState::PROTOCOL_VIOLATION, format!("malformed statement: {what}"))
    }
}

/// The failure for a reply that does not answer its request.
pub fn unexpected_reply() -> Failure {
    Failure::new(SqlState::PROTOCOL_VIOLATION, "the engine's reply does not fit the request")
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let state = match error {
            Error::Untrusted(message) => return Self::untrusted(message),
            Error::Storage(_) => SqlState::IO_ERROR,
            Error::OutOfMemory => SqlState::OUT_OF_MEMORY,
            Error::Stopped => SqlState::QUERY_CANCELED,
            Error::Full => SqlState::INSUFFICIENT_RESOURCES,
            Error::Invalid(_) => SqlState::INVALID_PARAMETER,
            _ => SqlState::INTERNAL_ERROR,
        };
        Self::new(state, error.to_string())
    }
}

/// Why work stopped.
#[derive(Debug)]
pub enum Halt {
    /// The request is at fault, and nothing has been changed.
    Refused(Failure),
    /// Storage, memory or an ORAM failed, at any point.
    Broken(Error),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        if error == Error::Stopped { Self::Refused(error.into()) } else { Self::Broken(error) }
    }
}

/// Gives `failure` unless `condition` holds.
///
/// # Leakage
/// Whether it failed.
pub fn require(condition: Choice, failure: impl FnOnce() -> Failure) -> Result<()> {
    if condition.declassify("whether a request failed") { Ok(()) } else { Err(failure()) }
}

/// Fails if any of `causes` held. Of several, it gives `summary` with a list of them all, so that
/// its size is public, and leaves it to the client to [pick](Failure::narrowed) the first that held.
///
/// # Leakage
/// Whether it failed.
pub fn require_none(mut causes: Vec<(Choice, Failure)>, summary: Failure) -> Result<()> {
    let (mut failed, mut first) = (Choice::FALSE, Secret::new(0_u32));
    for (at, (held, _)) in causes.iter().enumerate().rev() {
        held.assign(&mut first, Secret::new(at as u32));
        failed |= *held;
    }
    require(!failed, || {
        if causes.len() == 1 {
            return causes.remove(0).1;
        }
        let first = first.declassify("a result, on its way to the user who asked");
        let possible = causes.into_iter().map(|(_, cause)| (cause.state, cause.message));
        summary.caused_by_one_of(possible.collect(), first.to_le_bytes())
    })
}
