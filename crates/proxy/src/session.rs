//! A signed-in client: its messages, and the statements in them.

use oubliette::{Store, internal};
use oubliette_protocol::SqlState;
use oubliette_sql::{ClientStatement, Control, Text};
use pgwire::messages::response::{EmptyQueryResponse, TransactionStatus};

use super::command::{Command, Kind, completion};
use super::database::{Answer, Arguments, Database, Login};
use super::fault::{Fault, Result};
use super::named::Named;
use super::results::{self, Formats, ResultSet};
use super::room::{PATIENCE, TEXTS};
use super::settings::{self, Reported};
use super::transaction;
use super::wire::{Received, Reply, Request, Wire};

pub struct Session<'w, 'c> {
    pub wire: &'w mut Wire<'c>,
    pub database: Database,
    pub named: Named,
    reported: Reported,
    /// Whether an extended query has failed, so that all up to the next Sync is dropped.
    skipping: bool,
}

impl<'w, 'c> Session<'w, 'c> {
    pub fn new(wire: &'w mut Wire<'c>, store: Store, login: Login) -> Self {
        let (named, reported) = Default::default();
        Self { wire, database: Database { store, login }, named, reported, skipping: false }
    }

    /// Takes the settings that the client starts with, and tells it the rest.
    pub fn configure(&mut self, given: Vec<(String, String)>) -> Result<()> {
        let store = &mut self.database.store;
        for (name, value) in given {
            settings::assign(store, &name, Some(&value), false)?;
        }
        internal::keep_settings(store);
        self.reported.update(store, self.wire)
    }

    /// Answers the client until it leaves, and then rolls back what it left open.
    pub fn serve(mut self) -> Result<()> {
        let served = self.converse();
        transaction::roll_back(&mut self.database.store).and(served)
    }

    fn converse(&mut self) -> Result<()> {
        self.ready()?;
        loop {
            let transaction = internal::transaction(&self.database.store);
            self.wire.holds_store = transaction.is_some_and(|open| open.holds_store());
            let received = self.wire.receive()?;
            self.wire.forget_cancel();
            match received.request {
                Request::Terminate(_) => return self.wire.flush(),
                Request::Sync(_) => self.ready()?,
                _ if self.skipping => {}
                Request::Query(_) => {
                    self.attempt(|session| session.answer(received))?;
                    self.ready()?;
                }
                _ => self.attempt(|session| session.answer(received))?,
            }
        }
    }

    /// Does `work`, and if it is refused, tells the client and fails the transaction.
    fn attempt(&mut self, work: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match work(self) {
            Err(Fault::Refused(failure)) => {
                self.skipping = true;
                internal::fail_transaction(&mut self.database.store);
                self.wire.report("ERROR", &failure)
            }
            other => other,
        }
    }

    fn ready(&mut self) -> Result<()> {
        let commits = self.status() == TransactionStatus::Idle
            && internal::transaction(&self.database.store).is_some();
        self.attempt(|session| {
            Ok(internal::finish_implicit_transaction(&mut session.database.store)?)
        })?;
        self.attempt(|session| session.wire.release(commits))?;
        let has_failed = std::mem::take(&mut self.skipping);
        if self.status() == TransactionStatus::Idle {
            if !has_failed {
                self.named.keep_held_portals();
            }
            self.named.close_portals(0);
        }
        self.reported.update(&self.database.store, self.wire)?;
        self.wire.ready(self.status())
    }

    fn answer(&mut self, Received { request, garbled }: Received) -> Result<()> {
        let text = match &request {
            _ if self.wire.holds_store => 0,
            Request::Query(query) => query.query.len(),
            Request::Parse(parse) => parse.query.len(),
            Request::Execute(execute) => self.named.text_len(&execute.name),
            _ => 0,
        };
        let mut room = TEXTS.share();
        room.resize(text, PATIENCE)?;
        match request {
            _ if garbled => Err(Fault::new(SqlState::INVALID_CHARACTER, "the SQL is not UTF-8")),
            Request::Query(query) => self.script(&query.query),
            Request::Parse(parse) => self.parse(parse),
            Request::Bind(bind) => self.bind(bind),
            Request::Describe(describe) => self.describe(describe),
            Request::Execute(execute) => self.execute(execute, false),
            Request::Close(close) => self.close(close),
            Request::Flush(_) => self.wire.release(false).and_then(|()| self.wire.flush()),
            // What a client had sent before it heard that its COPY failed.
            Request::CopyData(_) | Request::CopyDone(_) | Request::CopyFail(_) => Ok(()),
            _ => Err(Fault::violation("this message has no place in a session")),
        }
    }

    fn script(&mut self, script: &str) -> Result<()> {
        self.named.close_unnamed();
        if oubliette::statements(script).nth(1).is_some() {
            oubliette_sql::split(script).try_for_each(Text::check_grammar).map_err(|failure| {
                let way_out = failure.help.as_ref().map(|help| format!("; {help}"));
                let help = format!("nothing in the message was run{}", way_out.unwrap_or_default());
                failure.with_help(help)
            })?;
        }
        let mut statements = oubliette::statements(script).peekable();
        if statements.peek().is_none() {
            return self.wire.send(Reply::EmptyQueryResponse(EmptyQueryResponse::new()));
        }
        while let Some(statement) = statements.next() {
            let command = Command::read(statement.as_str())?;
            let last = statements.peek().is_none();
            if let Some((result, tag)) = self.run(&command, Arguments::NONE, last)? {
                self.wire.send(results::description(Some(&result.fields), &Formats::TEXT)?)?;
                results::send(self.wire, result, &Formats::TEXT, move |wire, count| {
                    wire.complete(completion(&tag, count))
                })?;
            }
        }
        Ok(())
    }

    /// Runs a statement, which is the `last` of its message or before a Sync, or is not. If it gives
    /// rows, they are returned with its tag. Otherwise the client has been told.
    pub fn run(
        &mut self,
        command: &Command,
        arguments: Arguments<'_>,
        last: bool,
    ) -> Result<Option<(ResultSet, String)>> {
        self.admit(command)?;
        self.wire.check_cancelled()?;
        // A lone statement is all or nothing by itself.
        if !last && !matches!(command.kind, Kind::Empty | Kind::Discard) {
            self.imply_transaction()?;
        }
        self.wire.has_written = command.writes();
        if command.writes() {
            self.named.fetch_bound(&mut self.database)?;
        }
        let Self { wire, database, named, .. } = self;
        let done = |()| Answer::Changed(0);
        let answer = match &command.kind {
            Kind::Empty => {
                wire.send(Reply::EmptyQueryResponse(EmptyQueryResponse::new()))?;
                return Ok(None);
            }
            Kind::Transaction(control) => {
                return self.control(control, &command.tag).map(|()| None);
            }
            Kind::Client(ClientStatement::Execute(name, given)) => {
                return self.run_prepared(name, given, last);
            }
            Kind::Client(statement) => self.answer_itself(command, statement, arguments),
            Kind::Copy(transfer) => return transfer.run(database, wire).map(|()| None),
            Kind::Set(name, value, is_local) => {
                settings::assign(&mut database.store, name, value.as_deref(), *is_local).map(done)
            }
            Kind::Deallocate(name) => named.deallocate(name.as_deref()).map(done),
            Kind::Discard => {
                internal::control(&mut database.store, Control::DiscardAll)?;
                *named = Named::default();
                Ok(Answer::Changed(0))
            }
            _ => database.run(command, arguments),
        };
        match answer? {
            Answer::Rows(result) => Ok(Some((result, command.tag.clone()))),
            Answer::Changed(count) => {
                self.wire.complete(completion(&command.tag, count)).map(|()| None)
            }
        }
    }
}
