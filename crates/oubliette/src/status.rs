use std::collections::BTreeMap;
use std::fmt;

use oubliette_protocol::message::{self, Catalog};
use oubliette_protocol::{StorageMethod as Storage, TableSchema};

use crate::link::Link;
use crate::{Column, DocumentStatus, Fingerprint, Measurement, VolumeStatus};

/// The objects and sizes of a store.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Status {
    /// The name that the store has for life.
    pub fingerprint: Fingerprint,
    /// What stands between the data and the host.
    pub protection: Protection,
    /// The version of the storage format.
    pub format_version: u32,
    /// The size of the store on disk, in bytes.
    pub stored_bytes: u64,
    /// How much of that is in use.
    pub live_bytes: u64,
    /// Every table.
    pub tables: Vec<TableStatus>,
    /// The documents, once any request has been made about them.
    pub documents: Option<DocumentStatus>,
    /// Every volume.
    pub volumes: Vec<VolumeStatus>,
}

/// The shape and size of a table.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TableStatus {
    /// The table's name.
    pub name: String,
    /// The user who owns it, or `None` if the store's owner does.
    pub owner: Option<String>,
    /// Its columns.
    pub columns: Vec<Column>,
    /// The number of rows.
    pub rows: u64,
    /// The bytes in a row.
    pub row_width: u64,
    /// Where it keeps its rows.
    pub storage: StorageMethod,
    /// The number of rows that it is padded to, if it is.
    pub pad: Option<u64>,
    /// Its indexes.
    pub indexes: Vec<IndexStatus>,
}

/// Where a table keeps its rows. It displays as its name in `WITH (storage = ...)`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StorageMethod {
    /// In columns, which are scanned.
    Flat,
    /// In its indexes alone.
    Indexed,
    /// In columns and in its indexes.
    Both,
}

impl StorageMethod {
    fn of(schema: &TableSchema) -> Self {
        match schema.storage() {
            Storage::Flat => Self::Flat,
            Storage::Indexed => Self::Indexed,
            Storage::Both => Self::Both,
        }
    }
}

impl fmt::Display for StorageMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Flat => Storage::Flat,
            Self::Indexed => Storage::Indexed,
            Self::Both => Storage::Both,
        }
        .fmt(f)
    }
}

/// The size of an index.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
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

/// Where the engine runs, and so what is kept from whom. It displays as a sentence.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Protection {
    /// In this process, which holds the key and is trusted. The disk is the host.
    Directory,
    /// In an attested SGX enclave. All else on its machine is the host.
    Enclave(Measurement),
    /// In an attested SGX enclave in debug mode, whose host can read its memory.
    DebugEnclave(Measurement),
    /// In a simulated enclave, which protects nothing from its host.
    SimulatedEnclave(Measurement),
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const KEPT: &str = "encrypted, authenticated and oblivious";
        match self {
            Self::Directory => write!(f, "{KEPT} on disk; this process is trusted"),
            Self::Enclave(code) => write!(f, "{KEPT}, in attested SGX enclave {code}"),
            Self::DebugEnclave(code) => {
                write!(f, "none from the host: enclave {code} is in debug mode")
            }
            Self::SimulatedEnclave(code) => {
                write!(f, "none from the host: enclave {code} is simulated")
            }
        }
    }
}

impl Status {
    pub(crate) fn new(
        status: message::Status,
        catalog: &Catalog,
        mut owners: BTreeMap<String, String>,
        link: &dyn Link,
    ) -> Self {
        let index = |index: message::IndexStatus| {
            let message::IndexStatus { name, column, entries, capacity } = index;
            IndexStatus { name, column, entries, capacity }
        };
        let table = |message::TableStatus { name, rows, row_width, indexes }| {
            let schema = catalog.tables.iter().find(|schema| schema.name == name);
            let columns = schema.map(|schema| Column::all(&schema.columns)).unwrap_or_default();
            let indexes = indexes.into_iter().map(index).collect();
            let storage = schema.map_or(StorageMethod::Flat, StorageMethod::of);
            let pad = schema.and_then(|schema| schema.pad);
            let owner = owners.remove(&name);
            TableStatus { name, owner, columns, rows, row_width, storage, pad, indexes }
        };
        Self {
            fingerprint: link.fingerprint(),
            protection: link.protection(),
            format_version: status.format_version,
            stored_bytes: status.stored_bytes,
            live_bytes: status.live_bytes,
            tables: status.tables.into_iter().map(table).collect(),
            documents: status.documents.map(DocumentStatus::of),
            volumes: status.volumes.into_iter().map(VolumeStatus::of).collect(),
        }
    }
}
