//! The extended query protocol: prepared statements, and portals that run them.

use std::rc::Rc;

use oubliette_protocol::SqlState;
use pgwire::messages::data::ParameterDescription;
use pgwire::messages::extendedquery::{Bind, BindComplete, Close, CloseComplete, Describe};
use pgwire::messages::extendedquery::{Execute, Parse, ParseComplete, PortalSuspended};

use super::command::{Command, completion};
use super::cursor::Cursor;
use super::fault::{Fault, Result};
use super::named::{Name, Portal, Progress, Statement, refusal};
use super::results::{self, Formats};
use super::session::Session;
use super::values::Oid;
use super::wire::{Reply, Request};

const STATEMENT: u8 = b'S';
const PORTAL: u8 = b'P';

impl Session<'_, '_> {
    pub fn parse(&mut self, Parse { name, query, type_oids, .. }: Parse) -> Result<()> {
        self.named.make_room(&name, &query)?;
        let mut texts = oubliette::statements(&query);
        let command = Command::read(texts.next().map_or("", |text| text.as_str()))?;
        if texts.next().is_some() {
            let message = "cannot insert multiple commands into a prepared statement";
            return Err(Fault::new(SqlState::SYNTAX_ERROR, message));
        }
        self.prepare(name, command, type_oids.into_iter().map(Oid).collect())?;
        self.wire.send(Reply::ParseComplete(ParseComplete::new()))
    }

    pub fn prepare(&mut self, name: Name, command: Command, declared: Vec<Oid>) -> Result<()> {
        self.admit(&command)?;
        let signature = self.signature(&command, &declared);
        let certain =
            [SqlState::SYNTAX_ERROR, SqlState::UNDEFINED_TABLE, SqlState::UNDEFINED_COLUMN];
        match &signature {
            Err(Fault::Refused(failure)) if !certain.contains(&failure.state) => {}
            Err(fault) => return Err(fault.clone()),
            Ok(_) => {}
        }
        self.named.statements.insert(name, Rc::new(Statement { command, declared, signature }));
        Ok(())
    }

    pub fn bind(&mut self, bind: Bind) -> Result<()> {
        let (name, statement) = (bind.portal_name, self.named.statement(&bind.statement_name)?);
        self.admit(&statement.command)?;
        self.named.check_new_portal(&name)?;
        let formats = Formats::new(&bind.parameter_format_codes)?.each(bind.parameters.len())?;
        let values = statement.values(bind.parameters.iter().map(Option::as_deref).zip(formats))?;
        let portal = Portal {
            progress: Progress::Fresh(statement, values.into()),
            formats: Formats::new(&bind.result_column_format_codes)?,
            savepoint: Some(self.savepoint()),
            holds: false,
        };
        self.named.portals.insert(name, portal);
        self.wire.send(Reply::BindComplete(BindComplete::new()))
    }

    pub fn describe(&mut self, Describe { target_type, name, .. }: Describe) -> Result<()> {
        if target_type == STATEMENT {
            let signature = self.named.statement(&name)?.signature.clone()?;
            let types = signature.parameters.iter().map(|oid| oid.0).collect();
            self.wire.send(Reply::ParameterDescription(ParameterDescription::new(types)))?;
            return self
                .wire
                .send(results::description(signature.fields.as_deref(), &Formats::TEXT)?);
        } else if target_type != PORTAL {
            return Err(Fault::violation("Describe takes a statement or a portal"));
        }
        let portal = self.named.portal(&name)?;
        let fields = match &portal.progress {
            Progress::Fresh(statement, _) if statement.gives_rows() => {
                // Where the rows are asked for next, they describe themselves.
                if matches!(self.wire.peek()?, Request::Execute(next) if next.name == name)
                    && let Request::Execute(execute) = self.wire.receive()?.request
                {
                    return self.execute(execute, true);
                }
                statement.signature.clone()?.fields
            }
            Progress::Open(cursor, _) => Some(cursor.fields()),
            _ => None,
        };
        self.wire.send(results::description(fields.as_deref(), &portal.formats)?)
    }

    /// Runs a portal, or goes on with it. With `describe`, its columns are sent first.
    pub fn execute(
        &mut self,
        Execute { name, max_rows, .. }: Execute,
        describe: bool,
    ) -> Result<()> {
        let Portal { progress, formats, .. } = self.named.portal(&name)?;
        let (progress, formats) = (progress.clone(), formats.clone());
        let (cursor, tag) = match progress {
            Progress::Fresh(statement, values) => {
                self.advance(&name, Progress::Finished);
                let last = matches!(self.wire.peek()?, Request::Sync(_));
                let Some((result, tag)) =
                    self.run(&statement.command, statement.arguments(&values), last)?
                else {
                    return Ok(());
                };
                let cursor = Cursor::new(result);
                self.advance(&name, Progress::Open(cursor.clone(), tag.clone()));
                (cursor, tag)
            }
            Progress::Open(cursor, tag) => self.check_not_failed().map(|()| (cursor, tag))?,
            Progress::Finished => {
                return Err(refusal(
                    SqlState::NOT_IN_PREREQUISITE_STATE,
                    "portal",
                    &name,
                    "has run",
                ));
            }
        };
        if describe {
            self.wire.send(results::description(Some(&cursor.fields()), &formats)?)?;
        }
        let limit = u64::try_from(max_rows).ok().filter(|limit| *limit > 0).unwrap_or(u64::MAX);
        results::send(self.wire, cursor.next_rows(limit), &formats, move |wire, count| {
            if count == limit {
                return wire.send(Reply::PortalSuspended(PortalSuspended::new()));
            }
            wire.complete(completion(&tag, count))
        })
    }

    fn advance(&mut self, name: &Name, progress: Progress) {
        if let Some(portal) = self.named.portals.get_mut(name) {
            portal.progress = progress;
        }
    }

    pub fn close(&mut self, Close { target_type, name, .. }: Close) -> Result<()> {
        match target_type {
            STATEMENT => drop(self.named.statements.remove(&name)),
            PORTAL => drop(self.named.portals.remove(&name)),
            _ => return Err(Fault::violation("Close takes a statement or a portal")),
        }
        self.wire.send(Reply::CloseComplete(CloseComplete::new()))
    }
}
