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
//! Start at [`Store`]. The oblivious algorithms and structures under it are in [`toolkit`].

mod control;
mod directory;
mod documents;
mod error;
mod export;
mod import;
mod link;
mod local;
mod machine;
mod options;
mod prepared;
mod remote;
mod rows;
mod status;
mod store;
mod trust;
mod upkeep;
mod users;
mod vault;
mod volume;

pub mod toolkit;

pub use control::TransactionState;
pub use documents::*;
pub use error::{Error, ErrorKind, Result};
pub use export::*;
pub use import::*;
pub use options::{HostAccess, Options};
pub use oubliette_protocol::{Date, Decimal, Timestamp, Value};
pub use oubliette_sql::{Text as Statement, is_complete, split as statements};
pub use prepared::*;
pub use remote::PlatformFlaw;
pub use rows::*;
pub use status::{IndexStatus, Protection, Status, StorageMethod, TableStatus};
pub use store::Store;
pub use trust::{Fingerprint, Measurement};
pub use upkeep::*;
pub use volume::*;

/// Compiles the samples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/toolkit.md")]
struct Manual;
