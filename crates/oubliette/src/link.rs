use std::path::PathBuf;
use std::time::Instant;

use oubliette_protocol::message::{Catalog, Reply, Request};
pub(crate) use oubliette_protocol::unexpected_reply;
use oubliette_protocol::{Result, TableSchema, find_table};
pub(crate) use oubliette_spool::Fetched;

use crate::users::Login;
use crate::{Fingerprint, Identity, Protection};

pub(crate) type Interrupter = Box<dyn FnOnce() + Send>;

/// The way to an engine, wherever it runs. A link keeps the store's pin up to date.
pub(crate) trait Link: Send {
    /// Sends a request and waits for its reply.
    fn call(&mut self, request: Request) -> Result<Reply>;

    /// When the last reply came, if it keeps track of that.
    fn last_reply(&self) -> Option<Instant> {
        None
    }

    /// What stops the next call, from any thread, before it is made or while it is under way.
    fn interrupter(&self) -> Option<Interrupter> {
        None
    }

    /// Another link to the same engine, for this user.
    fn sign_in(&self, login: Login) -> Result<Box<dyn Link>>;

    /// Lets the owner's other processes reach a directory store through this one, until it closes.
    fn serve_owner(&mut self) -> Result<()> {
        Ok(())
    }

    /// What looks after a store in this process from another thread.
    fn steward(&self) -> Option<crate::local::Steward> {
        None
    }

    /// Stops cleanly. No call follows.
    fn close(&mut self) -> Result<()>;

    fn fingerprint(&self) -> Fingerprint;

    fn identity(&self) -> Identity;

    fn protection(&self) -> Protection;

    /// The file that holds the store's key, if this client has it.
    fn key_file(&self) -> Option<PathBuf>;
}

/// Fails unless `catalog` is one that can be planned against. The one `before` was.
pub(crate) fn check_catalog(catalog: &Catalog, before: &Catalog) -> Result<()> {
    let is_sound = |(at, table): (usize, &TableSchema)| {
        (before.tables.get(at) == Some(table) || table.check().is_ok())
            && has_its_columns(table, catalog)
    };
    let tables_are_sound =
        catalog.tables == before.tables || catalog.tables.iter().enumerate().all(is_sound);
    let volumes_are_sound = catalog.volumes.iter().all(|shape| shape.check().is_ok());
    if tables_are_sound && volumes_are_sound { Ok(()) } else { Err(unexpected_reply()) }
}

/// Updates `catalog` by the `changes` since, and fails as [`check_catalog`] would.
pub(crate) fn take_changes(
    catalog: &mut Catalog,
    mut changes: Catalog,
    gone: &[u64],
) -> Result<()> {
    check_catalog(&changes, &Catalog::default())?;
    if [&*catalog, &changes].iter().any(|it| it.tables.len() != it.statistics.len()) {
        return Err(unexpected_reply());
    }
    let names = Vec::from_iter(changes.tables.iter().map(|table| table.name.clone()));
    changes.reveal();
    catalog.update(changes, gone);
    let is_new = |name: &str| names.iter().any(|new| new == name);
    let mut touched = catalog.tables.iter().filter(|it| {
        !it.constraints.is_empty()
            && (is_new(&it.name)
                || it
                    .constraints
                    .iter()
                    .any(|key| key.reference().is_some_and(|to| is_new(&to.table))))
    });
    if touched.all(|table| has_its_columns(table, catalog)) {
        Ok(())
    } else {
        Err(unexpected_reply())
    }
}

/// Whether each column that a constraint of `table` names exists.
fn has_its_columns(table: &TableSchema, catalog: &Catalog) -> bool {
    let within =
        |columns: &[usize], table: &TableSchema| columns.iter().all(|&at| at < table.columns.len());
    let mut references = table.constraints.iter().filter_map(|each| each.reference());
    table.constraints.iter().all(|each| within(&each.columns, table))
        && references.all(|to| {
            find_table(&catalog.tables, &to.table).map_or(true, |it| within(&to.columns, it))
        })
}

#[cfg(test)]
mod pace;
#[cfg(test)]
mod tests;
