use alloc::string::String;

/// The result of an operation on oblivious memory.
///
/// # Leakage
/// None but the failure itself.
pub type Result<T, E = Error> = core::result::Result<T, E>;

/// Why an operation on oblivious memory failed. No variant carries a secret.
///
/// # Leakage
/// None but the failure itself.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An argument breaks the stated rule. Nothing was changed.
    #[error("{0}")]
    Invalid(&'static str),
    /// An index or offset lies past the end. Nothing was changed.
    #[error("index out of range")]
    OutOfRange,
    /// A structure has no room for another entry. Nothing was changed.
    #[error("the structure is full")]
    Full,
    /// Trusted memory ran out.
    #[error("out of memory")]
    OutOfMemory,
    /// A stash overflowed. The structure refuses further work; treat this as a crash.
    #[error("an ORAM stash overflowed")]
    Overflow,
    /// Stored data was changed, replayed or lost.
    #[error("{0}")]
    Untrusted(String),
    /// The work was told to stop, at a point where nothing is half done.
    #[error("the work was stopped")]
    Stopped,
    /// The storage below failed, and refuses work until it is reopened.
    #[error("{0}")]
    Storage(String),
}
