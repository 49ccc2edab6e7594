use oubliette_pager::{FORMAT_VERSION, Pager};
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{Custody, Space};
use oubliette_protocol::message::{Credentials, Proof, Reply, Request, Status, UserName};
use oubliette_protocol::{Failure, Result, SqlState, TableSchema, require};
use oubliette_tables::Tables;

use crate::batch::Batch;
use crate::caller::Caller;
use crate::documents::Documents;
use crate::loan::{Absent, on_loan};
use crate::migration::migrate;
use crate::root::{Parts, Root};
use crate::session::{Transfer, release};
use crate::temporary::Temporary;
use crate::transaction::Hold;
use crate::users::{owner_only, require_owner};
use crate::volume::Volumes;
use crate::{Identity, Session, SessionId};

/// An open store. It runs one request at a time, and each change is durable before its reply, or
/// before that to its transaction's commit.
pub struct Engine {
    pub(crate) pager: Pager,
    pub(crate) root: Root,
    pub(crate) tables: Tables<Pager>,
    /// The tables' public sizes. Their numbers of values may change without `catalog_version`.
    pub(crate) statistics: Vec<oubliette_protocol::Statistics>,
    /// A copy of the tables' schemas, which is renewed with `catalog_version`.
    pub(crate) schemas: Vec<TableSchema>,
    /// Starts at random, so that no version of an earlier opening passes for the present one.
    pub(crate) catalog_version: u64,
    /// `None` while they are on loan.
    pub(crate) documents: Option<Documents>,
    pub(crate) absent: Option<Absent>,
    pub(crate) volumes: Volumes,
    pub(crate) batch: Batch,
    pub(crate) hold: Option<Hold>,
    pub(crate) temporary: Temporary,
    pub(crate) history: crate::catalog::History,
    /// Tells this opening of the store from others.
    pub(crate) opening: u64,
    /// Grows with each request that may have changed a table.
    pub(crate) changes: u64,
    pub(crate) spill_limit: Option<u64>,
    /// Set while the state in memory cannot be relied on, and so must never be committed.
    broken: bool,
}

/// A reply, and whether the store must commit before it is sent.
pub(crate) type Routed = (Reply, bool);

impl Engine {
    /// Makes an empty store in a new pager, and commits it.
    pub fn create(pager: Pager, identity: &Identity, rng: &mut impl CryptoRng) -> Result<Self> {
        let parts = open_parts(&pager, [None; 3], rng)?;
        let mut engine = Self::new(pager, Root::new(identity)?, parts, rng);
        engine.commit()?;
        Ok(engine)
    }

    /// Opens the store in `pager`. Nothing is written, unless it is of an earlier format. It is then
    /// migrated in one commit, which is a clean stop for the ORAMs that `custody` has heard of.
    pub fn open(pager: Pager, custody: &mut dyn Custody, rng: &mut impl CryptoRng) -> Result<Self> {
        migrate(&pager, custody, rng)?;
        let (root, parts) = Root::open(&pager, |names| {
            let mut parts = open_parts(&pager, names, rng)?;
            parts.0.drop_stale_trees(&pager.replayed())?;
            let tables =
                parts.0.schemas().into_iter().map(|table| (table.id, table.name)).collect();
            Ok((parts, tables))
        })?;
        Ok(Self::new(pager, root, parts, rng))
    }

    fn new(
        pager: Pager,
        root: Root,
        (tables, documents, volumes): (Tables<Pager>, Documents, Volumes),
        rng: &mut impl CryptoRng,
    ) -> Self {
        let schemas = tables.schemas();
        Self {
            pager,
            root,
            temporary: Temporary::left_in(&schemas),
            schemas,
            history: Default::default(),
            statistics: tables.statistics(),
            tables,
            // Never zero, which is the version of a client with no catalog, and far from overflow.
            catalog_version: (rng.next_u64() >> 1) + 1,
            documents: Some(documents),
            absent: None,
            volumes,
            batch: Batch::default(),
            hold: None,
            opening: rng.next_u64(),
            changes: 0,
            spill_limit: None,
            broken: false,
        }
    }

    /// The key with which a handshake proves the store's fingerprint.
    pub fn identity(&self) -> Identity {
        self.root.identity()
    }

    /// Starts a session for a user, or for the owner, whose proof is `owner`.
    ///
    /// # Leakage
    /// The number of users, and whether it failed: an unknown user looks like a wrong password,
    /// and the owner like any user.
    pub fn sign_in(
        &self,
        id: SessionId,
        credentials: &Credentials,
        owner: Option<&Proof>,
    ) -> Result<Session> {
        self.check_usable()?;
        let badge = self.root.users().sign_in(credentials, owner)?;
        Ok(Session::new(id, badge, credentials.name.clone()))
    }

    /// Fails unless `session` may do something with some table, and so may need a long request.
    ///
    /// # Leakage
    /// The number of users, and whether it failed.
    pub fn permit_long(&self, session: &Session) -> Result<()> {
        self.root.users().permit(session.badge)?;
        self.root.grants().check_any(session.user())
    }

    /// Whether a failure has stopped the engine or its pager, so that the store must be reopened.
    pub fn is_broken(&self) -> bool {
        self.check_usable().is_err()
    }

    /// Makes all changes durable, by a small commit if that will do.
    pub(crate) fn commit_rows(&mut self) -> Result<()> {
        self.check_usable()?;
        self.broken = true;
        let mut is_done = false;
        if let Some(tables) = self.tables.save_rows()? {
            let parts = [Some(tables), self.documents()?.save()?, self.volumes.save()?];
            self.root.save(&self.pager, parts)?;
            is_done = self.pager.commit_small()?;
        }
        self.broken = false;
        if is_done { Ok(()) } else { self.commit() }
    }

    /// Makes all that has happened durable, the blocks that reads have moved included. It writes
    /// nothing if there is nothing new. No transaction may hold the store.
    pub fn commit(&mut self) -> Result<()> {
        self.check_usable()?;
        self.broken = true;
        let parts = [Some(self.tables.save()?), self.documents()?.save()?, self.volumes.save()?];
        self.root.save(&self.pager, parts)?;
        self.pager.commit()?;
        self.broken = false;
        Ok(())
    }

    /// Erases every row, value, document and block that was deleted or replaced, and commits. A backup
    /// does so first, and so must a change of key. No transaction may hold the store.
    ///
    /// # Leakage
    /// The sizes of the tables that have had a delete, an update or a rollback since the last time,
    /// and the rounded sizes of the documents if they may have changed.
    pub fn purge(&mut self, custody: &mut dyn Custody) -> Result<()> {
        self.renew(None, custody)?;
        let changed = self.guarded(|it| {
            let tables = it.tables.purge(custody)?;
            Ok(tables | it.documents()?.purge(custody)? | it.volumes.purge(custody)?)
        })?;
        if changed { self.commit() } else { Ok(()) }
    }

    /// Fails while any part is on loan, and so keeps that from being committed.
    fn documents(&mut self) -> Result<&mut Documents> {
        self.documents.as_mut().filter(|_| self.absent.is_none()).ok_or_else(on_loan)
    }

    /// Runs work that may leave the engine broken, as a panic does.
    pub(crate) fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.check_usable()?;
        self.broken = true;
        let outcome = work(self);
        self.broken = self.tables.is_broken()
            || self.documents.as_ref().map_or(self.absent.is_none(), Documents::is_broken)
            || self.volumes.is_broken()
            || !self.root.grants().is_for(&self.schemas);
        outcome
    }

    /// Fails if the engine [is broken](Self::is_broken).
    pub fn check_usable(&self) -> Result<()> {
        // First, so that a forgery is reported as one, even if it was met where nothing can fail.
        self.pager.check()?;
        if self.broken {
            let failure = Failure::new(SqlState::IO_ERROR, "the store stopped at an earlier error");
            return Err(failure.with_help("open it again; every acknowledged change is kept"));
        }
        Ok(())
    }

    pub(crate) fn route(
        &mut self,
        session: &mut Session,
        request: Request,
        transfer: Option<Transfer>,
        custody: &mut dyn Custody,
    ) -> Result<Routed> {
        let (user, users) = (session.user(), self.root.users());
        match request {
            Request::Cancel => Ok((Reply::Done, false)),
            Request::Catalog => Ok((Reply::Catalog(self.catalog(user)?), false)),
            Request::Begin { exclusive } => self.begin(session, exclusive),
            Request::Commit => self.commit_transaction(session, custody),
            Request::Savepoint(savepoint) => self.savepoint(session, savepoint, custody),
            Request::Rollback => self.roll_back_transaction(session, custody),
            Request::Documents(request) => {
                let kept =
                    if let Some(Transfer::Documents(kept)) = transfer { Some(kept) } else { None };
                let handled = self.documents.as_mut().ok_or_else(on_loan)?.handle(
                    request,
                    kept,
                    Caller { user, users, custody },
                )?;
                Ok(handled.finish(session, Reply::Documents, Transfer::Documents))
            }
            Request::Volume(request) => {
                let kept =
                    if let Some(Transfer::Volume(kept)) = transfer { Some(kept) } else { None };
                let handled =
                    self.volumes.handle(request, kept, Caller { user, users, custody })?;
                Ok(handled.finish(session, Reply::Volume, Transfer::Volume))
            }
            Request::Upkeep(request) => {
                require_owner(user)?;
                let kept =
                    if let Some(Transfer::Upkeep(kept)) = transfer { Some(kept) } else { None };
                // It reads pages, and so leaves nothing half done.
                self.broken = false;
                Ok(self.upkeep(request, kept)?.finish(session, Reply::Upkeep, Transfer::Upkeep))
            }
            Request::SetPassword(ref changed) => {
                let is_own = users.find(&changed.name)?.equals(user);
                require(user.is_zero() | is_own, owner_only)?;
                self.administer(request)
            }
            Request::Status
            | Request::ListUsers
            | Request::Privileges
            | Request::AddUser(_)
            | Request::RemoveUser(_) => require_owner(user).and_then(|()| self.administer(request)),
            request => self.on_tables(session, request, transfer, custody),
        }
    }

    fn administer(&mut self, request: Request) -> Result<Routed> {
        match request {
            Request::AddUser(user) => self.root.users_mut().add(&user),
            Request::SetPassword(user) => self.root.users_mut().set_password(&user),
            Request::RemoveUser(name) => self.remove_user(&name),
            Request::ListUsers => return Ok((Reply::Users(self.root.users().names()), false)),
            Request::Privileges => {
                let (users, grants) = (self.root.users().numbered_names(), self.root.grants());
                let (tables, cells) = (grants.names().to_vec(), release(grants.bytes()));
                return Ok((Reply::Privileges { users, tables, cells }, false));
            }
            _ => return Ok((Reply::Status(self.status()?), false)),
        }?;
        Ok((Reply::Changed(1), true))
    }

    fn remove_user(&mut self, name: &UserName) -> Result<()> {
        let user = self.root.users().find(name)?;
        self.root.users_mut().remove(name)?;
        self.root.grants_mut().0.dispossess(user);
        Ok(())
    }

    fn status(&self) -> Result<Status> {
        let usage = self.pager.usage()?;
        Ok(Status {
            format_version: FORMAT_VERSION,
            stored_bytes: usage.file_bytes,
            live_bytes: usage.live_bytes,
            tables: self.tables.status(),
            documents: self.documents.as_ref().and_then(Documents::status),
            volumes: self.volumes.shapes(),
        })
    }
}

fn open_parts(
    pager: &Pager,
    [tables, documents, volumes]: Parts,
    rng: &mut impl CryptoRng,
) -> Result<(Tables<Pager>, Documents, Volumes)> {
    let tables = match tables {
        Some(id) => Tables::open(pager, id, rng)?,
        None => Tables::new(pager, rng),
    };
    Ok((
        tables,
        Documents::open(&pager.derived(), documents, rng)?,
        Volumes::open(pager, volumes, rng)?,
    ))
}
