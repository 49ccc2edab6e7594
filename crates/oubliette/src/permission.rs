use std::fmt;
use std::str::FromStr;

use oubliette_protocol::volume;

use crate::Error;
use crate::error::bad_argument;

/// What a user may do with a document or a block. It displays as, and parses from, `none`, `read`
/// or `write`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Permission {
    /// Nothing.
    None,
    /// Read.
    Read,
    /// Read and write.
    Write,
}

impl Permission {
    pub(crate) fn in_transit(self) -> volume::Permission {
        match self {
            Self::None => volume::Permission::None,
            Self::Read => volume::Permission::Read,
            Self::Write => volume::Permission::Write,
        }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::None => "none",
            Self::Read => "read",
            Self::Write => "write",
        })
    }
}

impl FromStr for Permission {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let named = |permission: &Self| permission.to_string().eq_ignore_ascii_case(text);
        let found = [Self::None, Self::Read, Self::Write].into_iter().find(named);
        Ok(found.ok_or_else(|| bad_argument("a permission is read, write or none"))?)
    }
}
