//! Oubliette keeps data on a machine that you do not trust, and answers queries without showing
//! that machine which data was touched.
//!
//! ```
//! use oubliette::Options;
//!
//! # let folder = tempfile::tempdir()?;
//! # let (keys, clinic) = (folder.path().join("keys"), folder.path().join("clinic"));
//! let mut store = Options::new().home(keys).create(clinic)?;
//! store.execute("CREATE TABLE visits (patient BIGINT, ward VARCHAR(16))", &[])?;
//! store.execute("CREATE INDEX ON visits (patient)", &[])?;
//! store.execute("INSERT INTO visits VALUES (7, 'oncology'), (8, 'maternity')", &[])?;
//!
//! let rows = store.query("SELECT ward FROM visits WHERE patient = $1", &[7.into()])?;
//! assert_eq!(rows, [["oncology".into()]]);
//! store.close()?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | To | Start at |
//! |---|---|
//! | Create or open a store | [`Store`], [`Options`] |
//! | Run SQL | [`Store::query_as`], [`Store::execute`], [`Store::prepare`], [`Store::transaction`] |
//! | Move files into and out of tables | [`Import`], [`Export`] |
//! | Keep and search documents | [`Documents`] |
//! | Share blocks among users | [`Volume`], [`Store::add_user`] |
//! | Look after a store | [`Store::verify`], [`Store::backup`], [`Options::restore`], [`Options::rekey`] |
//! | Use the oblivious algorithms and structures on their own | [`toolkit`] |
//!
//! All that is documented here keeps working in later versions. The wording of messages, and of
//! `Debug` output, may change: match on [`Error::kind`] and [`Error::code`].

#![warn(missing_debug_implementations, unnameable_types)]
#![warn(clippy::exhaustive_enums, clippy::exhaustive_structs)]

mod cancel;
mod control;
mod defaults;
mod directory;
mod documents;
mod error;
mod export;
mod guard;
mod import;
mod link;
mod load;
mod local;
mod machine;
mod options;
mod pages;
mod pause;
mod permission;
mod prepared;
mod remote;
mod roster;
mod row;
mod rows;
mod settings;
mod statement;
mod status;
mod store;
mod transaction;
mod trust;
mod upkeep;
mod users;
mod vault;
mod volume;

#[doc(hidden)]
pub mod internal;
pub mod toolkit;

pub use cancel::Canceller;
pub use documents::{
    Addition, Bundle, DocumentFolder, DocumentLayout, DocumentStatus, Documents, Match, Matches,
    OramScheme, Reindexed, Snippet, Unindexed,
};
pub use error::{Error, ErrorKind, Result};
pub use export::Export;
pub use guard::Transaction;
pub use import::{Import, ImportProgress, Imported};
pub use options::{HostAccess, Options};
pub use oubliette_import::{DateOrder, DecimalMark, Format as FileFormat};
pub use oubliette_protocol::{Date, Decimal, ParseValueError, Timestamp, Value};
pub use oubliette_protocol::{Interval, Time, Timestamptz, Uuid};
pub use permission::Permission;
pub use prepared::Prepared;
pub use remote::PlatformFlaw;
pub use roster::{SessionState, SessionStatus, TableGrant};
pub use row::Row;
pub use rows::{Column, Outcome, Rows, Type};
pub use statement::{Statement, Statements, is_complete, statements};
pub use status::{IndexStatus, Protection, Status, StorageMethod, TableStatus};
pub use store::Store;
pub use transaction::TransactionState;
pub use trust::{Fingerprint, Identity, Measurement};
pub use upkeep::{CheckedBackup, KeyFile};
pub use users::generate_password;
pub use volume::{BlockRequest, Volume, VolumeData, VolumeProgress, VolumeStatus};

/// Compiles the samples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/toolkit.md")]
struct Manual;
