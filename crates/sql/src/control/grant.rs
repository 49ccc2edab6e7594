//! `GRANT` and `REVOKE`.

use oubliette_protocol::{Failure, PUBLIC, Privileges, Result, SqlState};

use super::Control;
use crate::Words;
use crate::names::refuse;

/// What a grant is on.
#[derive(Debug, PartialEq, Eq)]
pub enum Objects {
    /// These tables.
    Tables(Vec<String>),
    /// Every table that there now is.
    AllTables,
    /// The schema, in which tables are created.
    Schema,
}

impl Words {
    /// Reads what follows `GRANT`, or else `REVOKE`.
    pub(super) fn grant(&mut self, gives: bool) -> Result<Control<'static>> {
        self.refuse(&[("GRANT OPTION", "GRANT OPTION")])?;
        let is_all = self.take("ALL PRIVILEGES") || self.take("ALL");
        let listed = if is_all { Vec::new() } else { self.list(Self::privilege)? };
        self.refuse(&[("(", "a privilege on columns")])?;
        self.expect("ON")?;
        self.refuse(&[("DATABASE", "a privilege on a database"), ("SEQUENCE", "a sequence")])?;
        let (objects, all) = if self.take("ALL TABLES IN SCHEMA") {
            self.public_schema().map(|()| (Objects::AllTables, Privileges::ALL))?
        } else if self.take("SCHEMA") {
            self.public_schema().map(|()| (Objects::Schema, Privileges::CREATE))?
        } else {
            self.take("TABLE");
            (Objects::Tables(self.list(Self::table)?), Privileges::ALL)
        };
        if let Some(wrong) = listed.iter().find(|&&each| each | all != all) {
            let kind = if objects == Objects::Schema { "schema" } else { "table" };
            let message = format!("{wrong} is no privilege on a {kind}");
            return Err(Failure::new(SqlState(*b"0LP01"), message));
        }
        self.expect(if gives { "TO" } else { "FROM" })?;
        let users = self.list(|words| {
            words.refuse(&[("PUBLIC", "a privilege of PUBLIC")])?;
            match words.name()? {
                name if name == "none" && words.is_strict() => {
                    Err(Failure::new(SqlState::RESERVED_NAME, "the name \"none\" is reserved"))
                }
                name => Ok(name),
            }
        })?;
        self.refuse(&[("WITH GRANT OPTION", "WITH GRANT OPTION"), ("GRANTED BY", "GRANTED BY")])?;
        // No grant depends on another, so these mean the same.
        _ = !gives && (self.take("CASCADE") || self.take("RESTRICT"));
        let none = Privileges::default();
        let named =
            if is_all { all } else { listed.into_iter().fold(none, |all, each| all | each) };
        Ok(Control::Grant {
            change: if gives { [named, none] } else { [none, named] },
            objects,
            users,
        })
    }

    /// Takes the name of the only schema that a grant can be on.
    fn public_schema(&mut self) -> Result<()> {
        refuse(&[(self.name()? != PUBLIC, "a privilege on or in a schema other than public")])
    }

    fn privilege(&mut self) -> Result<Privileges> {
        let name = self.label()?.to_uppercase();
        Privileges::named(&name)
            .ok_or_else(|| Failure::unsupported(format!("the privilege {name:.64}")))
    }
}
