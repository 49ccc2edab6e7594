//! The statements that the proxy runs itself: `DECLARE`, `PREPARE` and their like.

use oubliette::internal::{self, NO_TRANSACTION};
use oubliette_protocol::{Failure, SqlState, quote};
use oubliette_sql::ClientStatement;

use super::catalog::{self, Ty};
use super::command::{Command, Kind};
use super::copy::read_query;
use super::cursor::Cursor;
use super::database::{Answer, Arguments, Signature};
use super::fault::{Fault, Result};
use super::named::{Portal, Progress, refusal};
use super::results::{Formats, ResultSet};
use super::session::Session;
use super::settings::Settings;
use super::values::{Format, Oid};

impl Session<'_, '_> {
    /// The signature of a statement whose first parameters are of the `declared` types.
    pub fn signature(&mut self, command: &Command, declared: &[Oid]) -> Result<Signature> {
        let fields = match &command.kind {
            Kind::Client(ClientStatement::Declare { query, .. }) => {
                let signature = self.database.signature(&read_query(query)?, declared)?;
                return Ok(Signature { fields: None, ..signature });
            }
            Kind::Client(ClientStatement::Fetch { name, .. }) if command.gives_rows() => {
                Some(self.cursor(name)?.fields())
            }
            Kind::Client(ClientStatement::Execute(name, _)) => {
                self.named.statement(&Some(name.clone()))?.signature.clone()?.fields
            }
            _ => return self.database.signature(command, declared),
        };
        Ok(Signature { parameters: declared.to_vec(), fields, prepared: None })
    }

    fn cursor(&mut self, name: &str) -> Result<Cursor> {
        let name = Some(name.to_owned());
        self.named.portals.get_mut(&name).map_or(Ok(()), |it| it.open(&mut self.database))?;
        match &self.named.portal(&name)?.progress {
            Progress::Open(cursor, _) => Ok(cursor.clone()),
            _ => {
                Err(refusal(SqlState::NOT_IN_PREREQUISITE_STATE, "portal", &name, "gives no rows"))
            }
        }
    }

    fn check_in_transaction(&self, what: &str) -> Result<()> {
        let message = || format!("{what} can only be used in transaction blocks");
        let open = internal::transaction(&self.database.store);
        open.map(drop).ok_or_else(|| Fault::new(NO_TRANSACTION, message()))
    }

    /// Runs any of them but `EXECUTE`.
    pub fn answer_itself(
        &mut self,
        command: &Command,
        statement: &ClientStatement,
        arguments: Arguments<'_>,
    ) -> Result<Answer> {
        match statement {
            ClientStatement::Declare { name, holds, query } => {
                let name = Some(name.clone());
                self.named.check_new_portal(&name)?;
                if !holds {
                    self.check_in_transaction("DECLARE CURSOR")?;
                }
                let query = read_query(query)?;
                if let Answer::Rows(result) = self.database.run(&query, arguments)? {
                    let progress = Progress::Open(Cursor::new(result), query.tag);
                    let (savepoint, formats) = (Some(self.savepoint()), Formats::TEXT);
                    self.named
                        .portals
                        .insert(name, Portal { progress, formats, savepoint, holds: *holds });
                }
            }
            &ClientStatement::Fetch { ref name, first, is_absolute, count } => {
                // Rows that wait may be this cursor's, and must be taken first.
                self.wire.flush()?;
                let result = self.cursor(name)?.fetch(first, is_absolute, count)?;
                return Ok(match command.gives_rows() {
                    true => Answer::Rows(result),
                    false => Answer::Changed(result.skip()?),
                });
            }
            ClientStatement::Close(None) => self.named.portals.retain(|name, _| name.is_none()),
            ClientStatement::Close(name) => {
                self.named.portal(name)?;
                self.named.portals.remove(name);
            }
            ClientStatement::Prepare { name, types, statement } => {
                let (name, command) = (Some(name.clone()), Command::read(statement)?);
                if !matches!(command.kind, Kind::Query | Kind::Catalog | Kind::Change) {
                    let message = "PREPARE takes a query, an INSERT, an UPDATE or a DELETE";
                    return Err(Fault::new(SqlState::SYNTAX_ERROR, message));
                }
                let oid = |name: &String| {
                    let unknown = || Failure::unsupported(format_args!("the type {}", quote(name)));
                    Ty::named(name).map(|ty| Oid(ty.0)).ok_or_else(unknown)
                };
                self.named.make_room(&name, statement)?;
                self.prepare(name, command, types.iter().map(oid).collect::<Result<_, _>>()?)?;
            }
            // No session can listen.
            ClientStatement::Unlisten | ClientStatement::Execute(..) => {}
            ClientStatement::Owner { is_schema, name, role } => {
                let ty = if *is_schema { catalog::REGNAMESPACE } else { catalog::REGCLASS };
                self.database.check_exist(ty, name.as_slice())?;
                // A dump names the roles of another server, and announces itself by this setting.
                let is_dump =
                    Settings::of(&self.database.store).get("check_function_bodies") == Some("off");
                if role.as_ref().is_some_and(|it| *it != self.database.login.user) && !is_dump {
                    let help = "an object belongs to its maker, who can GRANT privileges on it";
                    return Err(Failure::unsupported("changing an owner").with_help(help).into());
                }
            }
            ClientStatement::Share(tables) => {
                self.check_in_transaction("LOCK TABLE")?;
                let open = internal::transaction(&self.database.store);
                if !open.is_some_and(|open| open.isolation().is_exclusive()) {
                    return self.database.run(command, arguments);
                }
                // Such a transaction holds the whole store already.
                self.database.check_exist(catalog::REGCLASS, tables)?;
            }
        }
        Ok(Answer::Changed(0))
    }

    /// `EXECUTE`. It gives what [`run`](Self::run) does.
    pub fn run_prepared(
        &mut self,
        name: &str,
        arguments: &[Option<String>],
        last: bool,
    ) -> Result<Option<(ResultSet, String)>> {
        let statement = self.named.statement(&Some(name.into()))?;
        if matches!(statement.command.kind, Kind::Client(ClientStatement::Execute(..))) {
            return Err(Failure::unsupported("EXECUTE of an EXECUTE").into());
        }
        let given = arguments.iter().map(|it| (it.as_deref().map(str::as_bytes), Format::Text));
        let values = statement.values(given)?;
        self.run(&statement.command, statement.arguments(&values), last)
    }
}
