//! A session's prepared statements and portals. A cursor is a portal that SQL has opened.

use std::collections::HashMap;
use std::rc::Rc;

use oubliette::Value;
use oubliette_protocol::{Failure, SqlState, quote};

use super::catalog::{self, Ty};
use super::command::{Command, Kind};
use super::cursor::Cursor;
use super::database::{Answer, Arguments, Database, Signature};
use super::fault::{DUPLICATE_PORTAL, DUPLICATE_STATEMENT, Fault, Result};
use super::fault::{UNDEFINED_PORTAL, UNDEFINED_STATEMENT};
use super::results::Formats;
use super::values::{self, Format, Oid};

const MOST_STATEMENTS: usize = 10_000;
/// Of the names and texts of all of them.
const MOST_STATEMENT_BYTES: usize = 64 << 20;
const MOST_PORTALS: usize = 64;

/// The name of a statement or portal. There is one of each without a name.
pub type Name = Option<String>;

#[derive(Default)]
pub struct Named {
    pub statements: HashMap<Name, Rc<Statement>>,
    pub portals: HashMap<Name, Portal>,
    room: super::room::Kept,
}

pub struct Statement {
    pub command: Command,
    pub declared: Vec<Oid>,
    /// A statement that has no signature without its parameters' values may still run with them.
    pub signature: Result<Signature>,
}

pub struct Portal {
    pub progress: Progress,
    pub formats: Formats,
    /// The number of the innermost savepoint when it was made, or zero. A cursor that has outlasted
    /// its transaction has none.
    pub savepoint: Option<u64>,
    /// Whether it will do so.
    pub holds: bool,
}

#[derive(Clone)]
pub enum Progress {
    /// It has yet to run, with these parameters.
    Fresh(Rc<Statement>, Rc<[Value]>),
    /// It gave rows, and ends with this tag.
    Open(Cursor, String),
    /// It ran, and gave no rows.
    Finished,
}

impl Statement {
    pub fn types(&self) -> &[Oid] {
        self.signature.as_ref().map_or(&self.declared, |signature| &signature.parameters)
    }

    pub fn gives_rows(&self) -> bool {
        let has_fields = self.signature.as_ref().is_ok_and(|signature| signature.fields.is_some());
        has_fields || self.command.gives_rows() || self.signature.is_err() && self.command.returns()
    }

    /// Reads the values of its parameters.
    pub fn values<'a>(
        &self,
        given: impl ExactSizeIterator<Item = (Option<&'a [u8]>, Format)>,
    ) -> Result<Vec<Value>> {
        let (types, count) = (self.types(), given.len());
        if self.signature.is_ok() && count != types.len() {
            let message = format!("the statement takes {} parameters, not {count}", types.len());
            return Err(Fault::new(SqlState::PROTOCOL_VIOLATION, message));
        }
        let read = |(at, (bytes, format)): (usize, (Option<&[u8]>, _))| {
            let Some(bytes) = bytes else { return Ok(Value::Null) };
            let oid = types.get(at).copied().unwrap_or(Oid::UNSPECIFIED);
            let value = match (self.command.reads_catalog(), format) {
                (true, Format::Binary) => catalog::binary::read(bytes, Ty(oid.0)).map(Value::from),
                (true, Format::Text) => values::text(bytes).map(Value::from),
                (false, _) => values::parameter(bytes, format, oid),
            };
            let place = |failure: Failure| failure.at(format_args!("parameter ${}", at + 1));
            Ok(value.map_err(place)?)
        };
        given.enumerate().map(read).collect()
    }

    pub fn arguments<'a>(&'a self, values: &'a [Value]) -> Arguments<'a> {
        let prepared =
            self.signature.as_ref().ok().and_then(|signature| signature.prepared.as_ref());
        Arguments { prepared, types: self.types(), values }
    }
}

impl Named {
    /// The length of the text that a portal has yet to run.
    pub fn text_len(&self, portal: &Name) -> usize {
        match self.portals.get(portal).map(|portal| &portal.progress) {
            Some(Progress::Fresh(statement, _)) => statement.command.text.len(),
            _ => 0,
        }
    }

    /// Fails unless a statement of this name and text can be added.
    pub fn make_room(&mut self, name: &Name, text: &str) -> Result<()> {
        let size = |name: &Name, text: &str| name.as_ref().map_or(0, String::len) + text.len();
        let kept = self.statements.iter().map(|(name, it)| size(name, &it.command.text));
        let kept = kept.sum::<usize>() + size(name, text);
        self.room.resize(kept)?;
        if name.is_none() {
            self.statements.remove(name);
            Ok(())
        } else if self.statements.contains_key(name) {
            Err(refusal(DUPLICATE_STATEMENT, "prepared statement", name, "already exists"))
        } else if self.statements.len() >= MOST_STATEMENTS {
            Err(too_many("prepared statements", MOST_STATEMENTS))
        } else if kept > MOST_STATEMENT_BYTES {
            Err(too_many("MiB of prepared statements", MOST_STATEMENT_BYTES >> 20))
        } else {
            Ok(())
        }
    }

    pub fn statement(&self, name: &Name) -> Result<Rc<Statement>> {
        let missing = || refusal(UNDEFINED_STATEMENT, "prepared statement", name, "does not exist");
        self.statements.get(name).cloned().ok_or_else(missing)
    }

    pub fn deallocate(&mut self, name: Option<&str>) -> Result<()> {
        let Some(name) = name.map(|name| Some(name.to_owned())) else {
            self.statements.retain(|name, _| name.is_none());
            return Ok(());
        };
        self.statement(&name)?;
        self.statements.remove(&name);
        Ok(())
    }

    /// Fails unless a portal of this name can be added.
    pub fn check_new_portal(&self, name: &Name) -> Result<()> {
        match name {
            Some(_) if self.portals.contains_key(name) => {
                Err(refusal(DUPLICATE_PORTAL, "portal", name, "already exists"))
            }
            Some(_) if self.portals.len() >= MOST_PORTALS => Err(too_many("portals", MOST_PORTALS)),
            _ => Ok(()),
        }
    }

    pub fn portal(&self, name: &Name) -> Result<&Portal> {
        let missing = || refusal(UNDEFINED_PORTAL, "portal", name, "does not exist");
        self.portals.get(name).ok_or_else(missing)
    }

    /// Closes the portals that were made since this savepoint, or with zero in this transaction.
    pub fn close_portals(&mut self, savepoint: u64) {
        self.portals.retain(|_, portal| portal.savepoint < Some(savepoint));
    }

    /// Follows a commit.
    pub fn keep_held_portals(&mut self) {
        self.portals.values_mut().filter(|it| it.holds).for_each(|it| it.savepoint = None);
    }

    pub fn close_unnamed(&mut self) {
        self.statements.remove(&None);
        self.portals.remove(&None);
    }

    /// Runs the queries that are bound and not yet started, since none may see a later write.
    pub fn fetch_bound(&mut self, database: &mut Database) -> Result<()> {
        self.portals.values_mut().try_for_each(|portal| portal.open(database))
    }
}

impl Portal {
    /// Runs it, if it is a query that has not been started.
    pub fn open(&mut self, database: &mut Database) -> Result<()> {
        if let Progress::Fresh(statement, values) = &self.progress
            && let command @ Command { kind: Kind::Query | Kind::Catalog, .. } = &statement.command
            && let Answer::Rows(result) = database.run(command, statement.arguments(values))?
        {
            self.progress = Progress::Open(Cursor::new(result), command.tag.clone());
        }
        Ok(())
    }
}

pub fn refusal(state: SqlState, what: &str, name: &Name, fault: &str) -> Fault {
    Fault::new(state, format!("{what} {} {fault}", quote(name.as_deref().unwrap_or_default())))
}

fn too_many(what: &str, most: usize) -> Fault {
    Fault::new(SqlState::LIMIT_EXCEEDED, format!("a session has at most {most} {what}"))
}
