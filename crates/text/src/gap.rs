//! What could not be read, and why.

use std::fmt;

/// A file, or a part of one, whose text is missing in whole or in part.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gap {
    /// The way to the part, such as `message 3/scans.zip/1.pdf`. It is empty for the file itself.
    /// Names come from the file, and may hold control characters.
    pub part: String,
    /// Why its text is missing.
    pub reason: Reason,
}

/// Why text is missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Reason {
    /// It has pictures and little or no text, as a scan does.
    NoText,
    /// It needs a password or a key.
    Encrypted,
    /// It is cut short, or breaks the rules of its format.
    Damaged,
    /// It is past a limit of size.
    TooLarge,
    /// It is past the limit of nesting.
    TooDeep,
    /// Its format is known, and is not read.
    Unsupported,
    /// It is neither text nor of a known format.
    Binary,
    /// A font does not say which letters it draws.
    UnknownLetters,
    /// The reader of its format met a fault of its own.
    ReaderFailed,
}

/// The reason, after the part if there is one. Control characters are escaped.
impl fmt::Display for Gap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.part.is_empty() {
            write!(f, "{:?}: ", self.part)?;
        }
        self.reason.fmt(f)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoText => "it has pictures and little or no text, as a scan does",
            Self::Encrypted => "it is encrypted",
            Self::Damaged => "it is damaged",
            Self::TooLarge => "it unpacks to more than the limit",
            Self::TooDeep => "it is nested more deeply than the limit",
            Self::Unsupported => "its format is not supported",
            Self::Binary => "it is not text, nor of a format that is read",
            Self::UnknownLetters => "a font does not say which letters it draws",
            Self::ReaderFailed => "the reader of its format failed",
        })
    }
}
