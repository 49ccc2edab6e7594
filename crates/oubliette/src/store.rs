use std::path::{Path, PathBuf};

use oubliette_protocol::FailureKind;
use oubliette_protocol::message::{Catalog, Reply, Request};

use crate::link::{Link, unexpected_reply};
use crate::{Fingerprint, Options, Outcome, Result, Rows, Statement, Status, Value};

/// How often a statement is planned again because others keep changing the tables.
const MOST_PLANS: usize = 100;

/// An open store of tables.
///
/// Each statement and import is all or nothing, and is durable once it returns. Dropping a store
/// closes it; [`close`](Self::close) also tells whether that worked.
///
/// # Leakage
/// The host learns the tables' sizes and column widths, and when each request is made and on
/// which table. Each method says what else it shows.
pub struct Store {
    pub(crate) link: Box<dyn Link>,
    pub(crate) catalog: Catalog,
    closed: bool,
}

impl Store {
    /// Makes a store in a new or empty directory, or in the unowned enclave at
    /// `oubliette://HOST:PORT`, and keeps its key in the [home folder](Options::home). Without that
    /// key the data is lost. An enclave's [measurement](Options::enclave) must be given.
    pub fn create(location: impl AsRef<Path>) -> Result<Self> {
        Options::new().create(location)
    }

    /// Opens the store in a directory, or behind the enclave at `oubliette://HOST:PORT`.
    ///
    /// Fails as [`Untrusted`](crate::ErrorKind::Untrusted) if the store was changed, is older than
    /// when this client last saw it, stands in another's place, or has no key in the home folder;
    /// and, before any secret is sent, if an enclave is not the one that is pinned or
    /// [named](Options::enclave).
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(location)
    }

    pub(crate) fn over(link: Box<dyn Link>) -> Result<Self> {
        let mut store = Self { link, catalog: Catalog::default(), closed: false };
        match store.refresh_catalog() {
            // A user who may not see the tables has still signed in.
            Err(failure) if failure.kind != FailureKind::Denied => Err(failure.into()),
            _ => Ok(store),
        }
    }

    /// Runs one SQL statement, with `parameters` in place of `$1`, `$2` and so on. Use
    /// [`statements`](crate::statements) to split a script.
    ///
    /// A statement that fails changes nothing.
    ///
    /// # Leakage
    /// The plan, the row count of each input and intermediate result, and whether the statement
    /// failed. Not the values, literals or parameters, nor which rows were used.
    pub fn execute<'a>(
        &mut self,
        statement: impl Into<Statement<'a>>,
        parameters: &[Value],
    ) -> Result<Outcome<'_>> {
        let text = statement.into();
        for _ in 0..MOST_PLANS {
            let mut planned = match oubliette_sql::plan(text, &self.catalog.tables, parameters) {
                Ok(planned) => planned,
                Err(_) if self.refresh_catalog()? => continue,
                Err(failure) => return Err(failure.into()),
            };
            let request = Request::Execute {
                catalog: self.catalog.version,
                statement: planned.statement.clone(),
                parameters: std::mem::take(&mut planned.parameters).into(),
            };
            match self.link.call(request)? {
                Reply::Stale => _ = self.refresh_catalog()?,
                Reply::Changed(count) => return Ok(Outcome::Changed(count)),
                Reply::Rows { columns, count, first } if columns == planned.columns => {
                    return Ok(Outcome::Rows(Rows::new(&mut *self.link, planned, count, first)));
                }
                _ => break,
            }
        }
        Err(unexpected_reply().into())
    }

    /// Like [`execute`](Self::execute), but gathers all the rows. A statement that returns none
    /// gives an empty list.
    pub fn query<'a>(
        &mut self,
        statement: impl Into<Statement<'a>>,
        parameters: &[Value],
    ) -> Result<Vec<Vec<Value>>> {
        match self.execute(statement, parameters)? {
            Outcome::Rows(rows) => rows.collect(),
            Outcome::Changed(_) => Ok(Vec::new()),
        }
    }

    /// The store's objects and sizes, all of which the host knows.
    pub fn status(&mut self) -> Result<Status> {
        self.refresh_catalog()?;
        let Reply::Status(status) = self.link.call(Request::Status)? else {
            return Err(unexpected_reply().into());
        };
        Ok(Status::new(status, &self.catalog, &*self.link))
    }

    /// The store's identity.
    pub fn fingerprint(&self) -> Fingerprint {
        self.link.fingerprint()
    }

    /// The file that holds the store's key, if this client has it.
    pub fn key_file(&self) -> Option<PathBuf> {
        self.link.key_file()
    }

    /// Stops cleanly.
    ///
    /// Reading an index moves its blocks, and this saves where they went. Without a clean stop no
    /// data is lost, but each index that was used is shuffled afresh before its next use.
    pub fn close(mut self) -> Result<()> {
        self.closed = true;
        Ok(self.link.close()?)
    }

    /// Fetches the catalog, and tells whether it had changed.
    pub(crate) fn refresh_catalog(&mut self) -> oubliette_protocol::Result<bool> {
        let Reply::Catalog(catalog) = self.link.call(Request::Catalog)? else {
            return Err(unexpected_reply());
        };
        Ok(std::mem::replace(&mut self.catalog, catalog).version != self.catalog.version)
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        if !self.closed {
            // A stop that fails is an unclean one, which the next opener mends.
            let _ = self.link.close();
        }
    }
}
