//! The record from which everything else in the store is found.

pub(crate) mod stored;

use oubliette_pager::Pager;
use oubliette_primitives::state::Record;
use oubliette_primitives::{Buffer, MemoryId, as_secret, as_secret_mut};
use oubliette_protocol::{Failure, Result, SqlState};
use oubliette_record::Fields;

use crate::Identity;
use crate::grants::Grants;
use crate::users::Users;

const IDENTITY_LEN: usize = 32;

/// The names under which the tables, the documents and the volumes are saved.
pub(crate) type Parts = [Option<MemoryId>; 3];

pub(crate) struct Root {
    record: Record,
    identity: Buffer,
    users: Users,
    grants: Grants,
    /// What the saved record names, or `None` if the record must be saved again.
    saved: Option<Parts>,
}

impl Root {
    pub fn new(identity: &Identity) -> Result<Self> {
        Ok(Self {
            record: Record::default(),
            identity: Buffer::copy_of(as_secret(&*identity.0))?,
            users: Users::from_bytes(&[])?,
            grants: Grants::from_bytes([].into_iter(), &[])?,
            saved: None,
        })
    }

    /// Reads the root. `open_parts` opens what it names, and gives that with the tables' ids and names.
    pub fn open<T>(
        pager: &Pager,
        open_parts: impl FnOnce(Parts) -> Result<(T, Vec<(u64, String)>)>,
    ) -> Result<(Self, T)> {
        let no_store = || Failure::new(SqlState::UNDEFINED_OBJECT, "this is not a store of tables");
        let id = pager.root().ok_or_else(no_store)?;
        // Opening the record tells another version of it.
        if Record::kind(pager, id)?[..7] != stored::Root::KIND[..7] {
            return Err(no_store());
        }
        let (record, fields, secrets) = Fields::open(pager, id)?;
        let stored::Root { users_len, tables, documents, volumes } = fields;
        let parts = [tables, documents, volumes].map(|id| id.map(MemoryId));
        let (identity, rest) = secrets.split_at_checked(IDENTITY_LEN).ok_or_else(no_store)?;
        let (users, grants) = rest.split_at_checked(users_len).ok_or_else(no_store)?;
        let (opened, tables) = open_parts(parts)?;
        let (identity, users) = (Buffer::copy_of(identity)?, Users::from_bytes(users)?);
        let grants = Grants::from_bytes(tables.into_iter(), grants)?;
        Ok((Self { record, identity, users, grants, saved: Some(parts) }, opened))
    }

    /// Writes nothing if nothing has changed.
    pub fn save(&mut self, pager: &Pager, parts: Parts) -> Result<()> {
        if self.saved.replace(parts) != Some(parts) {
            let [tables, documents, volumes] = parts.map(|id| id.map(|id| id.0));
            let users_len = self.users.bytes().len();
            let fields = stored::Root { users_len, tables, documents, volumes };
            let secrets = [&self.identity, self.users.bytes(), self.grants.bytes()];
            pager.set_root(fields.save(pager, &mut self.record, &secrets)?)?;
        }
        Ok(())
    }

    pub fn identity(&self) -> Identity {
        let mut identity = Identity([0; IDENTITY_LEN].into());
        as_secret_mut(&mut *identity.0).copy_from_slice(&self.identity);
        identity
    }

    pub fn users(&self) -> &Users {
        &self.users
    }

    pub fn users_mut(&mut self) -> &mut Users {
        self.saved = None;
        &mut self.users
    }

    pub fn grants(&self) -> &Grants {
        &self.grants
    }

    pub fn grants_mut(&mut self) -> (&mut Grants, &Users) {
        self.saved = None;
        (&mut self.grants, &self.users)
    }
}
