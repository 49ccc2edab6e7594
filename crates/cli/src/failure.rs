use std::fmt::Display;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use oubliette::ErrorKind;

use crate::output::printable;

pub type Result<T> = std::result::Result<T, Failure>;

/// Why a command stopped.
pub enum Failure {
    Store(oubliette::Error),
    /// A file, the terminal or a pipe failed; the message says which.
    Local(String),
    /// The arguments do not go together, or something that must be given was not.
    Usage(String),
    /// The reader of standard output has gone, as `head` does. Nothing is said of it, so it is
    /// only for a command that has nothing left to do but print.
    Unread,
    Interrupted,
}

impl Failure {
    pub fn file(path: &Path, cause: impl Display) -> Self {
        Self::Local(format!("{}: {cause}", path.display()))
    }

    pub fn report(&self) {
        match self {
            Self::Store(error) => {
                tell(format_args!("error: {}", printable(&error.to_string())));
                error.help().inspect(|help| tell(format_args!("help: {}", printable(help))));
            }
            Self::Local(message) | Self::Usage(message) => {
                tell(format_args!("error: {}", printable(message)))
            }
            Self::Interrupted => tell("interrupted"),
            Self::Unread => {}
        }
    }

    pub fn exit_code(&self) -> ExitCode {
        ExitCode::from(match self {
            Self::Store(error) if error.kind() == ErrorKind::Untrusted => 3,
            Self::Store(error) if error.kind() == ErrorKind::Denied => 4,
            Self::Usage(_) => 2,
            Self::Interrupted => crate::interrupt::exit_status(),
            _ => 1,
        })
    }
}

/// Prints a line on standard error. Unlike `eprintln!`, it does not panic if nobody reads it.
pub fn tell(message: impl Display) {
    let _ = writeln!(io::stderr(), "{message}");
}

impl From<oubliette::Error> for Failure {
    fn from(error: oubliette::Error) -> Self {
        Self::Store(error)
    }
}

impl From<oubliette::toolkit::Error> for Failure {
    fn from(error: oubliette::toolkit::Error) -> Self {
        Self::Store(error.into())
    }
}

/// For errors in writing results. Errors on named files go through [`Failure::file`].
impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::Unread,
            _ => Self::Local(format!("cannot write the output: {error}")),
        }
    }
}
