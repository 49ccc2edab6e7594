//! The requests that a client makes of the engine, and the engine's replies.
//!
//! Rows travel in chunks of about [`CHUNK_BYTES`], so neither side holds a whole import or result.
//!
//! The wire has one version, which the channel's greeting names. These types change freely,
//! but for the [`Plan`](crate::Plan) of a statement, which a compiled view stores.

use std::fmt;

use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};
use zeroize::Zeroizing;

use crate::{Column, Grant, Statement, Statistics, TableSchema, documents, upkeep, volume};

/// The size that a chunk of rows aims for. A chunk always holds at least one row.
pub const CHUNK_BYTES: usize = 256 << 10;

/// The [`Reply::MaxPad`] of a store whose owner has set none.
pub const DEFAULT_MAX_PAD: u64 = 65_536;

/// What a client asks of the engine.
#[derive(Debug, Serialize, Deserialize)]
pub enum Request {
    /// Asks for the [`Catalog`].
    Catalog,
    /// Asks for [`Reply::Changes`] since the catalog of this version, or gets the whole.
    CatalogSince(u64),
    /// Never waits for a transaction. The reply is [`Reply::Done`] if the catalog has this version,
    /// [`Reply::Stale`] if another's transaction has defined something, and else what has changed.
    PeekCatalog(u64),
    /// Asks for the [`Status`].
    Status,
    /// Runs a statement. The reply is [`Reply::Rows`], [`Reply::Changed`] or [`Reply::Stale`].
    Execute {
        /// The [`Catalog::version`] that the statement was planned against.
        catalog: u64,
        /// The public part.
        statement: Statement,
        /// The secret part.
        parameters: Cells,
    },
    /// Asks for the next [`Reply::Chunk`] of the last result. Any other request discards it.
    Fetch,
    /// Starts an import.
    BeginLoad(Destination),
    /// Adds whole rows to the import. Any request but this and the next discards the import.
    Load(Cells),
    /// Applies the import, all or nothing. The reply is [`Reply::Changed`].
    FinishLoad,
    /// Discards the last result or import.
    Cancel,
    /// Adds a user, who may do nothing yet. The reply is [`Reply::Changed`].
    AddUser(Credentials),
    /// Changes a user's password, as the owner or as that user, and signs them out.
    /// The reply is [`Reply::Changed`].
    SetPassword(Credentials),
    /// Removes a user and signs them out. The reply is [`Reply::Changed`].
    RemoveUser(UserName),
    /// Asks for [`Reply::Users`].
    ListUsers,
    /// Changes what users may do with tables. The reply is [`Reply::Changed`].
    Grant(Grant),
    /// Starts a transaction. Changes are then durable only once it is committed.
    Begin {
        /// Whether to hold the store at once, and not only from the first write.
        exclusive: bool,
    },
    /// Keeps what the transaction did. The reply is [`Reply::Changed`].
    Commit,
    /// Undoes what the transaction did.
    Rollback,
    /// Makes, forgets or goes back to a savepoint of the transaction.
    Savepoint(Savepoint),
    /// Asks for [`Reply::Steps`], or gets [`Reply::Stale`].
    Explain {
        /// The [`Catalog::version`] that the statement was planned against.
        catalog: u64,
        /// The statement, which is not run.
        statement: Statement,
    },
    /// Reads or changes documents.
    Documents(documents::Request),
    /// Creates a volume, or changes who may use it.
    Volume(volume::Request),
    /// Reads or writes blocks of one volume, in order. The reply is [`Reply::Answer`].
    Access(Vec<volume::Access>),
    /// Checks, copies or re-encrypts the whole store.
    Upkeep(upkeep::Request),
    /// Asks for [`Reply::Owners`].
    Owners,
    /// Asks for [`Reply::MaxPad`].
    MaxPad,
    /// Bounds the rows of padding that a user's statement may store, and gives back the room of any
    /// beyond that. The reply is [`Reply::Changed`].
    SetMaxPad(u64),
    /// Asks for [`Reply::Sessions`].
    Sessions,
    /// Stops what the session of this number does, rolls back its transaction, and signs it out.
    EndSession(u64),
    /// Asks for [`Reply::Privileges`].
    Privileges,
}

/// What to do with the savepoints of a transaction.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Savepoint {
    /// Adds one, and holds the store.
    Add,
    /// Keeps only so many, and all that has been done.
    Release(usize),
    /// Keeps only so many, and undoes what has been done since the next.
    RollBack(usize),
}

/// Where an import goes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Destination {
    /// The table, which is created and indexed as need be.
    pub schema: TableSchema,
    /// Whether the user named it. If not, it must be new, their own or that of the store's owner.
    pub named: bool,
}

/// What the engine answers to a request that did not fail.
#[derive(Debug, Serialize, Deserialize)]
pub enum Reply {
    /// There is nothing to tell.
    Done,
    /// The tables.
    Catalog(Catalog),
    /// A catalog of just the tables that have changed, and the ids of those that have gone.
    Changes(Catalog, Vec<u64>),
    /// The state of the store.
    Status(Status),
    /// The statement did not run, since the catalog has changed. Plan it again.
    Stale,
    /// This many rows were changed, and the change is durable unless a transaction is open.
    Changed(u64),
    /// The start of a result.
    Rows {
        /// The result's columns.
        columns: Vec<Column>,
        /// The number of rows in all its chunks.
        count: u64,
        /// The first chunk.
        first: Cells,
    },
    /// More rows of a result.
    Chunk(Cells),
    /// Every user but the owner, oldest first.
    Users(Vec<UserName>),
    /// The steps of a statement.
    Steps(Vec<Step>),
    /// The reply to [`Request::Documents`].
    Documents(documents::Reply),
    /// The reply to [`Request::Volume`].
    Volume(volume::Reply),
    /// The reply to [`Request::Access`], which is durable.
    Answer(Vec<volume::Answer>),
    /// The reply to [`Request::Upkeep`].
    Upkeep(upkeep::Reply),
    /// The name of each table, and that of its owner.
    Owners(Vec<(String, UserName)>),
    /// The most rows of padding that a user's statement may store.
    MaxPad(u64),
    /// Every session, oldest first.
    Sessions(Vec<SessionStatus>),
    /// Who may do what with the tables.
    Privileges {
        /// The name of each user but the owner, and their number as little-endian bytes.
        users: Vec<(UserName, Cells)>,
        /// The name of each table, where the schema's is empty.
        tables: Vec<String>,
        /// For each of those, a row with a byte of privileges for each number.
        cells: Cells,
    },
}

/// One session of a store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SessionStatus {
    /// Its number.
    pub id: u64,
    /// Who is signed in.
    pub user: UserName,
    /// What it does.
    pub activity: Activity,
    /// Whether its transaction holds the store.
    pub holds_store: bool,
    /// Whether it is the one that asked.
    pub is_asker: bool,
}

/// What a session does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Activity {
    /// It has made no request.
    #[default]
    Idle,
    /// Its request waits for a turn.
    Waiting,
    /// Its request is being carried out.
    Running,
}

/// One line of an `EXPLAIN`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Step {
    /// What is done, indented by its depth in the plan.
    pub action: String,
    /// What the host learns from it.
    pub learns: String,
}

/// A user's name in UTF-8, padded with zeros. The owner's is all zeros.
pub type UserName = Opaque<64>;

/// What shows that a client knows a password, or the store's key.
pub type Proof = Opaque<32>;

/// The name of a commit. As a client's pin, all zeros means that it has seen none.
pub type Commit = Opaque<24>;

/// Who a client says it is, and its proof.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Credentials {
    /// The user.
    pub name: UserName,
    /// The stretched password, or the owner's proof of the key.
    pub proof: Proof,
}

/// What a planner needs to know of a store.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Catalog {
    /// Changes whenever the tables may have. It means nothing to another connection.
    pub version: u64,
    /// Every table.
    pub tables: Vec<TableSchema>,
    /// Those of each table in turn.
    pub statistics: Vec<Statistics>,
    /// The [secrets](TableSchema::secrets) of each table in turn, or zeros for one on which the
    /// user has no privilege.
    pub secrets: Cells,
    /// Every volume.
    pub volumes: Vec<volume::Shape>,
}

impl Catalog {
    /// Takes in the tables of a later catalog, in place of any that have their ids, and drops those
    /// that are `gone`.
    pub fn update(&mut self, later: Self, gone: &[u64]) {
        for id in later.tables.iter().map(|table| &table.id).chain(gone) {
            if let Ok(at) = self.tables.binary_search_by_key(id, |table| table.id) {
                self.tables.remove(at);
                self.statistics.remove(at);
            }
        }
        for (table, statistics) in later.tables.into_iter().zip(later.statistics) {
            let at = self.tables.partition_point(|older| older.id < table.id);
            self.tables.insert(at, table);
            self.statistics.insert(at, statistics);
        }
        (self.version, self.volumes) = (later.version, later.volumes);
    }

    /// Moves the secrets into the schemas, where a planner looks for them.
    pub fn reveal(&mut self) {
        let secrets = std::mem::take(&mut self.secrets);
        let mut rest = &secrets[..];
        for table in &mut self.tables {
            table.reveal(rest.split_off(..table.secrets_len()).unwrap_or_default());
        }
    }
}

/// The public facts about a store.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Status {
    /// The version of the storage format.
    pub format_version: u32,
    /// The size of the store on its device.
    pub stored_bytes: u64,
    /// How much of that is in use.
    pub live_bytes: u64,
    /// Every table.
    pub tables: Vec<TableStatus>,
    /// The documents, if any were ever added.
    pub documents: Option<documents::Status>,
    /// Every volume.
    pub volumes: Vec<volume::Shape>,
}

/// The sizes of a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TableStatus {
    /// The table's name.
    pub name: String,
    /// The number of rows.
    pub rows: u64,
    /// The bytes in a row.
    pub row_width: u64,
    /// The table's indexes.
    pub indexes: Vec<IndexStatus>,
}

/// The sizes of an index.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct IndexStatus {
    /// The index's name.
    pub name: String,
    /// The name of its column.
    pub column: String,
    /// The number of entries.
    pub entries: u64,
    /// How many entries it holds before it next grows.
    pub capacity: u64,
}

/// Encoded values in transit. They are never printed, and are wiped when dropped.
#[derive(Clone, Default)]
pub struct Cells(Zeroizing<Vec<u8>>);

impl Cells {
    /// The bytes, to which `more` can then be added in place. A vector that grew by itself would
    /// leave its old copy unwiped.
    #[inline]
    pub fn with_room(&mut self, more: usize) -> &mut Vec<u8> {
        if self.0.capacity() - self.0.len() < more {
            let mut larger = Vec::with_capacity((self.len() + more).max(2 * self.len()));
            larger.extend_from_slice(self);
            *self = larger.into();
        }
        &mut self.0
    }
}

impl From<Vec<u8>> for Cells {
    fn from(bytes: Vec<u8>) -> Self {
        Self(Zeroizing::new(bytes))
    }
}

impl std::ops::Deref for Cells {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl fmt::Debug for Cells {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Cells({} bytes)", self.len())
    }
}

impl Serialize for Cells {
    fn serialize<S: Serializer>(&self, encoder: S) -> Result<S::Ok, S::Error> {
        encoder.serialize_bytes(self)
    }
}

impl<'de> Deserialize<'de> for Cells {
    fn deserialize<D: Deserializer<'de>>(decoder: D) -> Result<Self, D::Error> {
        struct Bytes;

        impl Visitor<'_> for Bytes {
            type Value = Cells;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("bytes")
            }

            fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Cells, E> {
                Ok(bytes.to_vec().into())
            }

            fn visit_byte_buf<E: de::Error>(self, bytes: Vec<u8>) -> Result<Cells, E> {
                Ok(bytes.into())
            }
        }

        decoder.deserialize_bytes(Bytes)
    }
}

/// A secret whose length tells nothing. It is never printed, and is wiped when dropped.
#[derive(Clone)]
pub struct Opaque<const N: usize>(pub Zeroizing<[u8; N]>);

impl<const N: usize> Default for Opaque<N> {
    fn default() -> Self {
        [0; N].into()
    }
}

impl<const N: usize> Opaque<N> {
    /// `name`, padded with zeros, unless it is too long or holds a zero.
    pub fn padded(name: &str) -> Option<Self> {
        let mut padded = Self::default();
        padded.0.get_mut(..name.len())?.copy_from_slice(name.as_bytes());
        (!name.contains('\0')).then_some(padded)
    }
}

impl<const N: usize> From<[u8; N]> for Opaque<N> {
    fn from(bytes: [u8; N]) -> Self {
        Self(Zeroizing::new(bytes))
    }
}

impl<const N: usize> fmt::Debug for Opaque<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Opaque({N} bytes)")
    }
}

impl<const N: usize> Serialize for Opaque<N> {
    fn serialize<S: Serializer>(&self, encoder: S) -> Result<S::Ok, S::Error> {
        encoder.serialize_bytes(&*self.0)
    }
}

impl<'de, const N: usize> Deserialize<'de> for Opaque<N> {
    fn deserialize<D: Deserializer<'de>>(decoder: D) -> Result<Self, D::Error> {
        let bytes = Cells::deserialize(decoder)?;
        let wrong = |_| de::Error::invalid_length(bytes.len(), &"a secret of a fixed size");
        <[u8; N]>::try_from(&*bytes).map(Self::from).map_err(wrong)
    }
}
