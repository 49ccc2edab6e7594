//! What users may do with tables.

use std::fmt;
use std::ops::BitOr;

use serde::{Deserialize, Serialize};

use crate::message::{Opaque, UserName};

/// A set of things that a user may do with a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Privileges(pub u8);

impl Privileges {
    /// Read its rows.
    pub const SELECT: Self = Self(1);
    /// Add rows.
    pub const INSERT: Self = Self(2);
    /// Change rows.
    pub const UPDATE: Self = Self(4);
    /// Remove rows.
    pub const DELETE: Self = Self(8);
    /// Point a foreign key at it, which tells whether a key exists.
    pub const REFERENCES: Self = Self(16);
    /// All of the above.
    pub const ALL: Self = Self(31);
    /// Create tables. It is held on the schema, whose name here is empty.
    pub const CREATE: Self = Self(32);
    /// Alter, index, drop and share it. A table's creator has this, and it cannot be granted. It ends
    /// when the store's owner revokes the last of their privileges on the table.
    pub const OWNERSHIP: Self = Self(64);

    const NAMES: [&str; 7] =
        ["SELECT", "INSERT", "UPDATE", "DELETE", "REFERENCES", "CREATE", "ownership"];

    /// The one that SQL calls `name`, in upper case.
    pub fn named(name: &str) -> Option<Self> {
        Self::NAMES.iter().position(|known| *known == name).map(|bit| Self(1 << bit))
    }
}

impl BitOr for Privileges {
    type Output = Self;
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl fmt::Display for Privileges {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let held = Self::NAMES.iter().enumerate().filter(|(bit, _)| self.0 >> bit & 1 == 1);
        f.write_str(&held.map(|(_, name)| *name).collect::<Vec<_>>().join(" and "))
    }
}

/// A `GRANT` or a `REVOKE`, which look alike. Only the lengths of its lists are public.
#[derive(Debug, Serialize, Deserialize)]
pub struct Grant {
    /// To whom. Names may repeat.
    pub users: Vec<UserName>,
    /// On what, padded with zeros. Names may repeat.
    pub tables: Vec<Opaque<64>>,
    /// The [`Privileges`] to give, and those to take away.
    pub change: Opaque<2>,
}
