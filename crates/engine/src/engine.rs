use oubliette_pager::{FORMAT_VERSION, Pager};
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{Buffer, MemoryId, as_secret, as_secret_mut};
use oubliette_protocol::message::{Catalog, Credentials, Proof, Reply, Request, Status};
use oubliette_protocol::{Action, Failure, Result, SqlState, Statement};
use oubliette_tables::{Custody, Outcome, Tables};

use crate::caller::{Caller, Handled};
use crate::documents::Documents;
use crate::session::Transfer;
use crate::users::{Users, require_owner};
use crate::volume::Volumes;
use crate::{Identity, Session};

const ROOT: &[u8; 8] = b"engine\0\0";
const IDENTITY_LEN: usize = 32;

/// An open store. It runs one request at a time, and each change is durable before its reply.
pub struct Engine {
    pub(crate) pager: Pager,
    root: Root,
    tables: Tables<Pager>,
    documents: Documents,
    volumes: Volumes,
    /// Starts at random, so that no version of an earlier opening passes for the present one.
    catalog_version: u64,
    /// Set while the state in memory cannot be relied on, and so must never be committed.
    broken: bool,
}

/// The record from which everything else in the store is found.
struct Root {
    record: Record,
    identity: Buffer,
    users: Users,
    /// What the saved record names, or `None` if the record must be saved again.
    names: Option<[u64; 3]>,
}

impl Root {
    fn change_users(&mut self, change: impl FnOnce(&mut Users) -> Result<()>) -> Result<Reply> {
        change(&mut self.users)?;
        self.names = None;
        Ok(Reply::Changed(1))
    }
}

/// Never zero, which is the version of a client that has no catalog, and far from overflow.
fn first_version(rng: &mut impl CryptoRng) -> u64 {
    (rng.next_u64() >> 1) + 1
}

impl Engine {
    /// Makes an empty store in a new pager, and commits it.
    pub fn create(pager: Pager, identity: &Identity, rng: &mut impl CryptoRng) -> Result<Self> {
        let identity = Buffer::copy_of(as_secret(&*identity.0))?;
        let users = Users::from_bytes(&[])?;
        let root = Root { record: Record::default(), identity, users, names: None };
        let tables = Tables::new(&pager, rng);
        let documents = Documents::open(&pager, None, rng)?;
        let volumes = Volumes::open(&pager, None, rng)?;
        let catalog_version = first_version(rng);
        let mut engine =
            Self { pager, root, tables, documents, volumes, catalog_version, broken: false };
        engine.commit()?;
        Ok(engine)
    }

    /// Opens the store in `pager`. Nothing is written.
    pub fn open(pager: Pager, rng: &mut impl CryptoRng) -> Result<Self> {
        let no_store = || Failure::new(SqlState::UNDEFINED_OBJECT, "this is not a store of tables");
        let id = pager.root().ok_or_else(no_store)?;
        if Record::kind(&pager, id)? != *ROOT {
            return Err(no_store());
        }
        let (record, names, secrets) = Record::open(&pager, id, ROOT)?;
        let (identity, users) = secrets.split_at_checked(IDENTITY_LEN).ok_or_else(no_store)?;
        let (identity, users) = (Buffer::copy_of(identity)?, Users::from_bytes(users)?);
        let root = Root { record, identity, users, names: Some(names) };
        let [tables, documents, volumes] = names;
        let named = |id| (id != 0).then_some(MemoryId(id));
        let tables = Tables::open(&pager, MemoryId(tables), rng)?;
        let documents = Documents::open(&pager, named(documents), rng)?;
        let volumes = Volumes::open(&pager, named(volumes), rng)?;
        let catalog_version = first_version(rng);
        Ok(Self { pager, root, tables, documents, volumes, catalog_version, broken: false })
    }

    /// The key with which a handshake proves the store's fingerprint.
    pub fn identity(&self) -> Identity {
        let mut identity = Identity([0; IDENTITY_LEN].into());
        as_secret_mut(&mut *identity.0).copy_from_slice(&self.root.identity);
        identity
    }

    /// Starts a session for a user, or for the owner, whose proof is `owner`.
    ///
    /// # Leakage
    /// The number of users, and whether it failed: an unknown user looks like a wrong password,
    /// and the owner like any user.
    pub fn sign_in(&self, credentials: &Credentials, owner: Option<&Proof>) -> Result<Session> {
        self.check_usable()?;
        Ok(Session { badge: self.root.users.sign_in(credentials, owner)?, transfer: None })
    }

    /// Fails if every request of `session` would, for want of rights.
    ///
    /// # Leakage
    /// The number of users, and whether it failed.
    pub fn permit(&self, session: &Session) -> Result<()> {
        self.root.users.permit(session.badge)
    }

    /// Whether a failure has stopped the engine or its pager, so that the store must be reopened.
    pub fn is_broken(&self) -> bool {
        self.broken || self.pager.usage().is_err()
    }

    /// Carries out one request. `custody` hears of each ORAM before it is first used.
    ///
    /// A request that fails changes nothing. After a failure of storage the engine refuses all
    /// work, and the store must be opened again.
    pub fn handle(
        &mut self,
        session: &mut Session,
        request: Request,
        custody: &mut dyn Custody,
    ) -> Result<Reply> {
        self.check_usable()?;
        self.permit(session).inspect_err(|_| session.abandon_transfer())?;
        // A panic leaves this set.
        self.broken = true;
        let handled = self.route(session, request, custody);
        self.broken =
            self.tables.is_broken() || self.documents.is_broken() || self.volumes.is_broken();
        let (reply, commit) = handled?;
        if commit {
            self.commit()?;
        }
        Ok(reply)
    }

    fn route(
        &mut self,
        session: &mut Session,
        request: Request,
        custody: &mut dyn Custody,
    ) -> Result<(Reply, bool)> {
        let (user, users) = (session.user(), &self.root.users);
        match request {
            Request::Documents(request) => {
                let kept = session.transfer.take();
                let kept =
                    if let Some(Transfer::Documents(kept)) = kept { Some(kept) } else { None };
                let Handled { reply, transfer, commit } =
                    self.documents.handle(request, kept, Caller { user, users, custody })?;
                session.transfer = transfer.map(Transfer::Documents);
                Ok((Reply::Documents(reply), commit))
            }
            Request::Volume(request) => {
                let kept = session.transfer.take();
                let kept = if let Some(Transfer::Volume(kept)) = kept { Some(kept) } else { None };
                let Handled { reply, transfer, commit } =
                    self.volumes.handle(request, kept, Caller { user, users, custody })?;
                session.transfer = transfer.map(Transfer::Volume);
                Ok((Reply::Volume(reply), commit))
            }
            Request::Upkeep(request) => {
                let kept = session.transfer.take();
                let kept = if let Some(Transfer::Upkeep(kept)) = kept { Some(kept) } else { None };
                require_owner(user)?;
                self.broken = false;
                let Handled { reply, transfer, commit } = self.upkeep(request, kept)?;
                session.transfer = transfer.map(Transfer::Upkeep);
                Ok((Reply::Upkeep(reply), commit))
            }
            Request::Access(access) => {
                let answer = self.volumes.serve(vec![(user, access)], custody)?.remove(0)?;
                Ok((Reply::Answer(answer), true))
            }
            request => {
                if !matches!(request, Request::Catalog) {
                    require_owner(user)?;
                }
                let reply = self.dispatch(session, request, custody)?;
                let commit = matches!(reply, Reply::Changed(_));
                Ok((reply, commit))
            }
        }
    }

    /// Makes all that has happened durable, the blocks that reads have moved included. It writes
    /// nothing if there is nothing new.
    pub fn commit(&mut self) -> Result<()> {
        self.check_usable()?;
        self.broken = true;
        let name = |id: Option<MemoryId>| id.map_or(0, |id| id.0);
        let names =
            [self.tables.save()?.0, name(self.documents.save()?), name(self.volumes.save()?)];
        let root = &mut self.root;
        if root.names.replace(names) != Some(names) {
            let secrets = [&root.identity, root.users.bytes()];
            let id = root.record.save(&self.pager, ROOT, &names, &secrets)?;
            self.pager.set_root(id)?;
        }
        self.pager.commit()?;
        self.broken = false;
        Ok(())
    }

    fn check_usable(&self) -> Result<()> {
        if self.broken {
            let failure = Failure::new(SqlState::IO_ERROR, "the store stopped at an earlier error");
            return Err(failure.with_help("open it again; every acknowledged change is kept"));
        }
        Ok(())
    }

    fn dispatch(
        &mut self,
        session: &mut Session,
        request: Request,
        custody: &mut dyn Custody,
    ) -> Result<Reply> {
        Ok(match (request, session.transfer.take()) {
            (Request::Cancel, _) => Reply::Done,
            (Request::Status, _) => Reply::Status(self.status()?),
            (Request::Catalog, _) => Reply::Catalog(Catalog {
                version: self.catalog_version,
                tables: self.tables.schemas(),
                volumes: self.volumes.shapes(),
            }),
            (Request::Execute { catalog, .. }, _) if catalog != self.catalog_version => {
                Reply::Stale
            }
            (Request::Execute { statement, parameters, .. }, unfinished) => {
                drop(unfinished);
                self.execute(session, &statement, &parameters, custody)?
            }
            (Request::Fetch, Some(Transfer::Out(cursor))) => {
                Reply::Chunk(session.continue_result(cursor)?)
            }
            (Request::BeginLoad(schema), _) => {
                session.transfer = Some(Transfer::In(self.tables.begin_load(&schema)?));
                Reply::Done
            }
            (Request::Load(rows), Some(Transfer::In(mut load))) => {
                load.push(&Buffer::classify(&rows)?)?;
                session.transfer = Some(Transfer::In(load));
                Reply::Done
            }
            (Request::FinishLoad, Some(Transfer::In(load))) => {
                self.catalog_version += 1;
                Reply::Changed(self.tables.finish_load(load, custody)?)
            }
            (Request::AddUser(user), _) => self.root.change_users(|users| users.add(&user))?,
            (Request::SetPassword(user), _) => {
                self.root.change_users(|users| users.set_password(&user))?
            }
            (Request::RemoveUser(name), _) => {
                self.root.change_users(|users| users.remove(&name))?
            }
            (Request::ListUsers, _) => Reply::Users(self.root.users.names()),
            (Request::Explain { statement, .. }, _) => {
                Reply::Steps(self.tables.explain(&statement)?)
            }
            _ => {
                let message = "no such result or import is under way";
                return Err(Failure::new(SqlState::PROTOCOL_VIOLATION, message));
            }
        })
    }

    fn execute(
        &mut self,
        session: &mut Session,
        statement: &Statement,
        parameters: &[u8],
        custody: &mut dyn Custody,
    ) -> Result<Reply> {
        use Action::{Delete, Insert, Query, Update};
        if !matches!(statement.action, Query { .. } | Insert { .. } | Update { .. } | Delete { .. })
        {
            self.catalog_version += 1;
        }
        Ok(match self.tables.execute(statement, &Buffer::classify(parameters)?, custody)? {
            Outcome::Rows { columns, rows } => {
                Reply::Rows { columns, count: rows.len(), first: session.start_result(rows)? }
            }
            Outcome::Changed(count) => Reply::Changed(count),
        })
    }

    fn status(&self) -> Result<Status> {
        let usage = self.pager.usage()?;
        Ok(Status {
            format_version: FORMAT_VERSION,
            stored_bytes: usage.file_bytes,
            live_bytes: usage.live_bytes,
            tables: self.tables.status(),
            documents: self.documents.status(),
            volumes: self.volumes.shapes(),
        })
    }
}
