//! What the `oubliette` command needs beyond the API. Nothing here carries any promise: it may
//! change or go in any version.

use std::collections::BTreeMap;

pub use oubliette_import::is_formula;
use oubliette_protocol::{Failure, TableSchema};
pub use oubliette_sql::MAX_STATEMENT_BYTES;

pub use crate::documents::MAX_DOCUMENT_BYTES;
use crate::{Error, Result, Store, Type};

/// The schema of each table.
pub fn tables(store: &mut Store) -> Result<&[TableSchema]> {
    store.refresh_catalog()?;
    Ok(&store.catalog.tables)
}

/// The user who owns each table, by its name. Those of the store's owner are left out.
pub fn owners(store: &mut Store) -> Result<BTreeMap<String, String>> {
    store.owners()
}

/// Makes the present settings those that `RESET` comes back to.
pub fn keep_settings(store: &mut Store) {
    store.default_settings = store.settings;
}

/// A type, apart from its size.
pub fn type_of(sized: oubliette_protocol::Type) -> Type {
    Type::of(sized)
}

#[doc(hidden)]
impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self(failure.narrowed())
    }
}
