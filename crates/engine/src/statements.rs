//! Requests about tables: who may make them, and their place in a transaction.

use oubliette_primitives::{Buffer, Custody, Secret};
use oubliette_protocol::message::{Destination, Reply, Request};
use oubliette_protocol::{Failure, Result, SqlState, Statement, require, require_none};
use oubliette_tables::Outcome;

use crate::engine::Routed;

use crate::needs::Needs;
use crate::session::Transfer;
use crate::users::require_owner;
use crate::{Engine, Session};

impl Engine {
    pub(crate) fn on_tables(
        &mut self,
        session: &mut Session,
        request: Request,
        transfer: Option<Transfer>,
        custody: &mut dyn Custody,
    ) -> Result<Routed> {
        let user = session.user();
        let reply = match (request, transfer) {
            (Request::Execute { catalog, .. } | Request::Explain { catalog, .. }, _)
                if catalog != self.catalog_version =>
            {
                Reply::Stale
            }
            (Request::Execute { statement, parameters, .. }, unfinished) => {
                drop(unfinished);
                // A write may give rows, and must be committed all the same.
                let reply = self.execute(session, &statement, &parameters, custody)?;
                return Ok((reply, statement.action.writes()));
            }
            (Request::Explain { statement, .. }, _) => {
                self.allow(user, &Needs::of_action(&statement.action, &self.schemas))?;
                Reply::Steps(self.tables.explain(&statement)?)
            }
            (Request::Fetch, Some(Transfer::Out(cursor))) => {
                Reply::Chunk(session.continue_result(cursor)?)
            }
            (Request::BeginLoad(into), _) => {
                self.allow_load(user, &into)?;
                let load = Box::new(self.tables.begin_load(&into.schema)?);
                session.transfer = Some(Transfer::In(load, into));
                Reply::Done
            }
            (Request::Load(rows), Some(Transfer::In(mut load, into))) => {
                load.push(&Buffer::classify(&rows)?)?;
                session.transfer = Some(Transfer::In(load, into));
                Reply::Done
            }
            (Request::FinishLoad, Some(Transfer::In(load, into))) => {
                // Again, since others may have made the table or changed its grants meanwhile.
                self.allow_load(user, &into)?;
                self.before_write(session)?;
                let count = self.tables.finish_load(*load, custody);
                self.follow_catalog(user)?;
                Reply::Changed(count?)
            }
            (Request::Grant(grant), _) => {
                // A grant that is refused must not come to hold the store.
                let mut changed = self.root.grants().copy()?;
                changed.change(user, &grant, self.root.users(), &self.schemas)?;
                self.before_write(session)?;
                self.set_grants(changed);
                Reply::Changed(0)
            }
            (Request::PeekCatalog(version), _) if version == self.catalog_version => Reply::Done,
            (Request::PeekCatalog(version), _) => match &self.hold {
                Some(hold) if hold.session != session.id && hold.has_defined => Reply::Stale,
                _ => self.catalog_since(version, user)?,
            },
            (Request::CatalogSince(version), _) => self.catalog_since(version, user)?,
            (Request::Owners, _) => Reply::Owners(self.root.grants().owners(self.root.users())),
            (Request::MaxPad, _) => Reply::MaxPad(self.tables.max_pad()),
            (Request::SetMaxPad(rows), _) => {
                require_owner(user)?;
                self.tables.set_max_pad(rows, custody)?;
                Reply::Changed(0)
            }
            _ => {
                let message = "no such result or import is under way";
                return Err(Failure::new(SqlState::PROTOCOL_VIOLATION, message));
            }
        };
        let commit = matches!(reply, Reply::Changed(_));
        Ok((reply, commit))
    }

    fn execute(
        &mut self,
        session: &mut Session,
        statement: &Statement,
        parameters: &[u8],
        custody: &mut dyn Custody,
    ) -> Result<Reply> {
        let action = &statement.action;
        self.allow(session.user(), &Needs::of_action(action, &self.schemas))?;
        if action.writes() {
            self.before_write(session)?;
        }
        let parameters = Buffer::classify(parameters)?;
        let is_owner = session.user().is_zero();
        let outcome =
            self.tables.execute_as((is_owner, &mut session.drawn), statement, &parameters, custody);
        if action.writes() {
            self.follow_catalog(session.user())?;
            self.temporary.claim(&self.schemas, session.id);
        }
        Ok(match outcome? {
            Outcome::Rows { columns, rows } => {
                Reply::Rows { columns, count: rows.len(), first: session.start_result(rows)? }
            }
            Outcome::Changed(count) => Reply::Changed(count),
        })
    }

    fn allow(&self, user: Secret<u64>, needs: &Needs) -> Result<()> {
        let grants = self.root.grants();
        require(grants.allows(user, needs, self.root.users()), || needs.refusal())?;
        if needs.is_heavy_and_ungoverned() {
            grants.check_any(user)?;
        }
        if needs.creates() {
            grants.check_room(self.root.users())?;
        }
        Ok(())
    }

    /// A table that only happens to have a file's name must not give its owner the file's rows.
    fn allow_load(&self, user: Secret<u64>, into: &Destination) -> Result<()> {
        let (name, grants) = (&into.schema.name, self.root.grants());
        let needs = Needs::of_load(&into.schema, &self.schemas);
        if into.named || needs.creates() {
            return self.allow(user, &needs);
        }
        // The way out is part of the message, since help does not travel with a secret cause.
        let unnamed = format!(
            "table {name:?} belongs to another user, who could read the rows: \
             name it with --table if you mean it, or name a new table"
        );
        let unnamed = Failure::new(SqlState::DUPLICATE_TABLE, unnamed);
        let causes = vec![
            (!grants.allows(user, &needs, self.root.users()), needs.refusal()),
            (grants.is_anothers(name, user, self.root.users()), unnamed),
        ];
        require_none(causes, Failure::new(SqlState::INVALID_PARAMETER, "the import was refused"))
    }
}
