//! What the `oubliette` command, the proxy and the tests need beyond the API. Nothing here carries
//! any promise: it may change or go in any version.

use std::collections::BTreeMap;
use std::sync::Arc;

pub use oubliette_documents::MAX_DOCUMENT_BYTES;
pub use oubliette_import::is_formula;
use oubliette_protocol::message::Catalog;
use oubliette_protocol::volume::Shape;
use oubliette_protocol::{Failure, TableSchema};
use oubliette_sql::Control;
pub use oubliette_sql::MAX_STATEMENT_BYTES;

pub use crate::export::Exported;
pub use crate::load::Load;
pub use crate::local::Steward;
pub use crate::machine::Machine;
pub use crate::pause::{Backlog, Pause};
pub use crate::settings::ClientSettings;
pub use crate::transaction::{NO_TRANSACTION, OpenTransaction};
use crate::{Error, Options, Result, Rows, Store, Type, VolumeData, VolumeProgress};

/// The schema of each table.
pub fn tables(store: &mut Store) -> Result<&[TableSchema]> {
    store.refresh_catalog()?;
    Ok(&store.catalog.tables)
}

/// Fetches the catalog now, so that no request has to come between reading a statement and sending it.
pub fn peek_catalog(store: &mut Store) -> Result<()> {
    Ok(store.peek_catalog()?)
}

/// The public size of the `rows` that the statement with this `text` gave.
pub fn backlog(rows: &Rows<'_>, text: &str) -> Backlog {
    rows.backlog(text)
}

/// [`Store::load_volume`], for `data` that has been read already.
pub fn load_volume(
    store: &mut Store,
    name: &str,
    blocks: u64,
    block_size: usize,
    data: VolumeData,
    mut progress: impl FnMut(VolumeProgress),
) -> Result<()> {
    store.send_volume(Shape { name: name.into(), blocks, block_size }, data, &mut progress)
}

/// The catalog, as this user is sent it.
pub fn catalog(store: &mut Store) -> Result<&Catalog> {
    store.refresh_catalog()?;
    Ok(&store.catalog)
}

/// The user who owns each table, by its name. Those of the store's owner are left out.
pub fn owners(store: &mut Store) -> Result<BTreeMap<String, String>> {
    store.owners()
}

/// Makes the present settings those that `RESET` comes back to.
pub fn keep_settings(store: &mut Store) {
    store.default_settings = store.settings.clone();
}

/// The settings that the proxy's client has been given.
pub fn client_settings(store: &Store) -> ClientSettings {
    store.settings.client.clone()
}

/// Gives one of those a value, or with `None` resets it.
pub fn set_client_setting(store: &mut Store, name: &'static str, value: Option<String>) {
    let settings = Arc::make_mut(&mut store.settings.client);
    match value.or_else(|| store.default_settings.client.get(name).cloned()) {
        Some(value) => settings.insert(name, value),
        None => settings.remove(name),
    };
}

/// Runs a statement that has been read already, and that gives no rows.
pub fn control(store: &mut Store, control: Control<'_>) -> Result<()> {
    store.run_control(control, &[]).map(drop).inspect_err(|_| store.fail_transaction())
}

/// The open transaction, even if it is implicit.
pub fn transaction(store: &Store) -> Option<&OpenTransaction> {
    store.transaction.as_ref()
}

/// Opens an implicit transaction, unless any is open. An error ends it, and `BEGIN` makes it
/// explicit. It costs no request before its first write.
pub fn imply_transaction(store: &mut Store) {
    store.imply_transaction();
}

/// Commits the open transaction if it is implicit.
pub fn finish_implicit_transaction(store: &mut Store) -> Result<()> {
    Ok(store.finish_implicit_transaction()?)
}

/// Counts a query that was answered elsewhere as one of the open transaction.
pub fn note_query(store: &mut Store) -> Result<()> {
    Ok(store.join_transaction(false)?)
}

/// Fails the open transaction, for an error that the store has not seen.
pub fn fail_transaction(store: &mut Store) {
    store.fail_transaction();
}

/// Has a directory store take its disk and its randomness from `machine`.
pub fn on_machine(options: Options, machine: impl Machine + 'static) -> Options {
    Options { machine: Arc::new(machine), ..options }
}

/// Lets the owner's other processes reach a directory store through this one, until it is closed.
pub fn serve_owner(store: &mut Store) -> Result<()> {
    Ok(store.link.serve_owner()?)
}

/// What looks after a store in this process from another thread.
pub fn steward(store: &Store) -> Option<Steward> {
    store.link.steward()
}

/// Whether the store of this canceller has a request under way.
pub fn is_busy(canceller: &crate::Canceller) -> bool {
    canceller.is_busy()
}

/// Writes a private file in the folder `connections` of the default home, or with no `text` finds it.
pub fn connection_file(name: &str, text: Option<&str>) -> Result<std::path::PathBuf> {
    let file = crate::trust::Home::find(None)?.path().join("connections").join(name);
    text.map_or(Ok(()), |text| crate::trust::replace(&file, text))?;
    Ok(file)
}

/// Drops a store with no clean stop, as a killed process does.
pub fn abandon(mut store: Store) {
    store.closed = true;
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

/// Says which parameters are `TEXT`, which [`Type`](crate::Type) does not tell from `VARCHAR`.
pub fn declare_texts(prepared: &mut crate::Prepared, texts: Vec<bool>) {
    prepared.texts = texts;
}
