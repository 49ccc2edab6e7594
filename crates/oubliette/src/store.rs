use std::fmt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use oubliette_protocol::message::{Catalog, Cells, Reply, Request};
use oubliette_protocol::{Action, Failure, Source, SqlState, TableSchema, find_table};
use oubliette_sql::{Planned, Text, with_views_as_tables};

use crate::cancel::{Cancellable, Canceller};
use crate::link::{Link, check_catalog, take_changes, unexpected_reply};
use crate::local::Local;
use crate::pause::{Pause, ample_time};
use crate::settings::SessionSettings;
use crate::transaction::OpenTransaction;
use crate::users::Login;
use crate::{Fingerprint, Options, Outcome, Result, Rows, Statement, Status, Value};

/// How often a statement is planned again because others keep changing the tables.
const MOST_PLANS: usize = 100;
/// A catalog of so few tables is always fetched whole.
const FEW_TABLES: usize = 16;

/// An open store of tables, documents and volumes.
///
/// Each statement and import is all or nothing, and is durable once it returns, or once its
/// [transaction](Self::transaction_state) commits. Dropping a store closes it;
/// [`close`](Self::close) also tells whether that worked.
///
/// # Leakage
/// The host learns the tables' sizes and column widths, and when each request is made and on
/// which table. Each method says what else it shows.
pub struct Store {
    pub(crate) link: Box<dyn Link>,
    pub(crate) canceller: Canceller,
    /// The last that was fetched, which is empty before the first.
    pub(crate) catalog: Catalog,
    pub(crate) settings: SessionSettings,
    /// What `RESET` comes back to.
    pub(crate) default_settings: SessionSettings,
    pub(crate) transaction: Option<OpenTransaction>,
    pub(crate) closed: bool,
}

impl fmt::Debug for Store {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Store")
            .field("fingerprint", &self.fingerprint())
            .field("protection", &self.link.protection())
            .field("transaction", &self.transaction_state())
            .finish_non_exhaustive()
    }
}

/// An [`Outcome`] that does not yet borrow the store.
pub(crate) enum Answered {
    /// The means to read the rows, their number, and their first chunk.
    Rows(Box<Planned>, u64, Cells),
    Changed(u64),
}

impl Store {
    /// Makes a store in a new or empty directory, or in the unowned enclave at
    /// `oubliette://HOST:PORT`, and keeps its key in the [home folder](Options::home). Without that
    /// key the data is lost. An enclave's [measurement](Options::enclave) must be given.
    ///
    /// Fails, and changes nothing, if something is there already.
    ///
    /// # Leakage
    /// That a store was made, and its fingerprint.
    pub fn create(location: impl AsRef<Path>) -> Result<Self> {
        Options::new().create(location)
    }

    /// Opens the store in a directory, or behind the enclave at `oubliette://HOST:PORT`.
    ///
    /// Fails as [`Untrusted`](crate::ErrorKind::Untrusted) if the store was changed, is older than
    /// when this client last saw it, stands in another's place, or has no key in the home folder;
    /// and, before any secret is sent, if an enclave is not the one that is pinned or
    /// [named](Options::enclave).
    ///
    /// # Leakage
    /// That the store was opened, and not by whom.
    pub fn open(location: impl AsRef<Path>) -> Result<Self> {
        Options::new().open(location)
    }

    /// Makes a store in this process's memory, as for a test. It needs no home folder, cannot be
    /// backed up, and is gone with its last session. Fails if the system gives no randomness.
    ///
    /// # Leakage
    /// None: it has no host.
    pub fn in_memory() -> Result<Self> {
        Self::over(Box::new(Local::in_memory()?))
    }

    pub(crate) fn over(link: Box<dyn Link>) -> Result<Self> {
        let canceller = Canceller::default();
        let link = Box::new(Cancellable::new(link, canceller.clone()));
        let (catalog, settings) = (Catalog::default(), SessionSettings::new()?);
        let default_settings = settings.clone();
        Ok(Self {
            link,
            canceller,
            catalog,
            settings,
            default_settings,
            transaction: None,
            closed: false,
        })
    }

    /// Starts another session on the same store, as this user. Sessions may run on different
    /// threads, and take turns. A directory stays locked until the last of them is closed.
    ///
    /// A wrong name or password is [`Denied`](crate::ErrorKind::Denied).
    ///
    /// # Leakage
    /// That a session began or was refused, and not whose it is.
    pub fn sign_in(&self, user: &str, password: &str) -> Result<Self> {
        let login = Login { name: user.into(), password: password.to_owned().into() };
        Self::over(self.link.sign_in(login)?)
    }

    /// Runs one SQL statement, with `parameters` in place of `$1`, `$2` and so on. Use
    /// [`statements`](crate::statements) to split a script.
    ///
    /// A statement that fails changes nothing, and rolls back the transaction that it is in.
    ///
    /// # Leakage
    /// The plan, the size class of each step, and whether the statement failed; after `SET counts =
    /// exact`, each step's row count. Not the values, literals or parameters, nor which rows were used.
    pub fn execute<'a>(
        &mut self,
        statement: impl Into<Statement<'a>>,
        parameters: &[Value],
    ) -> Result<Outcome<'_>> {
        let outcome =
            self.answer(statement.into().0, parameters).and_then(|answered| match answered {
                Answered::Changed(count) => Ok(Outcome::Changed(count)),
                Answered::Rows(planned, count, first) => {
                    Rows::fetch(&mut *self.link, *planned, count, first).map(Outcome::Rows)
                }
            });
        outcome.inspect_err(|_| self.fail_transaction())
    }

    fn answer(&mut self, text: Text<'_>, parameters: &[Value]) -> Result<Answered> {
        self.apply_timeout();
        if let Some(control) = oubliette_sql::control(text)? {
            return self.run_control(control, parameters).inspect(|_| self.apply_timeout());
        }
        self.check_transaction()?;
        let execute = |store: &mut Self, planned: &Planned, parameters| {
            let statement = planned.statement.clone();
            if planned.locks {
                store.lock(!matches!(statement.action, Action::Several(_)))?;
            }
            store.join_transaction(statement.action.writes())?;
            Ok(Request::Execute { catalog: store.catalog.version, statement, parameters })
        };
        match self.plan_and_send(text, parameters, execute)? {
            (_, Reply::Changed(count)) => Ok(Answered::Changed(count)),
            (planned, Reply::Rows { columns, count, first })
                if columns.iter().map(|it| it.ty).eq(planned.columns.iter().map(|it| it.ty)) =>
            {
                Ok(Answered::Rows(Box::new(planned), count, first))
            }
            _ => Err(unexpected_reply().into()),
        }
    }

    /// Plans `text` and sends the `request` that is made of it, again if the catalog has changed.
    pub(crate) fn plan_and_send(
        &mut self,
        text: Text<'_>,
        parameters: &[Value],
        request: impl Fn(&mut Self, &Planned, Cells) -> Result<Request, Failure>,
    ) -> Result<(Planned, Reply)> {
        if self.catalog.version == 0 {
            self.refresh_catalog()?;
        }
        let path = self.settings.path.clone();
        let text = text.searching(&path);
        let session = self.session()?;
        let text = text.in_session(&session);
        let attempt = |store: &mut Self, tables: Option<&[TableSchema]>| {
            let start = Instant::now();
            let Catalog { tables: known, statistics, .. } = &store.catalog;
            let tables = tables.unwrap_or(known);
            let mut planned =
                match oubliette_sql::plan_with_statistics(text, tables, statistics, parameters) {
                    Ok(planned) => planned,
                    Err(_) if store.refresh_catalog()? => return Ok(None),
                    Err(failure) => return Err(failure),
                };
            planned.statement.settings = store.settings.engine;
            let mut cells = Cells::from(std::mem::take(&mut planned.parameters));
            let mut filler = Vec::new();
            planned.statement.pad_rows(&mut filler, &store.catalog.tables);
            cells.with_room(filler.len()).append(&mut filler);
            if let Some(work) = padded_planning(&planned.statement, &store.catalog.tables) {
                Pause::since(start, work).reaching_back(&*store.link).end();
            }
            let request = request(store, &planned, cells)?;
            match store.link.call(request)? {
                Reply::Stale => store.refresh_catalog().map(|_| None),
                reply => Ok(Some((planned, reply))),
            }
        };
        for _ in 0..MOST_PLANS {
            // The user may have a grant on a view, and none on its tables.
            let done = attempt(self, None).or_else(|failure| {
                let is_denied = failure.state == SqlState::INSUFFICIENT_PRIVILEGE;
                match is_denied.then(|| with_views_as_tables(&self.catalog.tables)).flatten() {
                    Some(tables) => attempt(self, Some(&tables)).map_err(|other| {
                        if other.state.as_str() == "42809" { failure } else { other }
                    }),
                    None => Err(failure),
                }
            })?;
            if let Some(done) = done {
                return Ok(done);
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

    /// The store's objects and sizes. Anyone but the owner is [`Denied`](crate::ErrorKind::Denied).
    ///
    /// # Leakage
    /// That it was called.
    pub fn status(&mut self) -> Result<Status> {
        self.refresh_catalog()?;
        let owners = self.owners()?;
        let Reply::Status(status) = self.link.call(Request::Status)? else {
            return Err(unexpected_reply().into());
        };
        Ok(Status::new(status, &self.catalog, owners, &*self.link))
    }

    /// The name that the store has for life.
    pub fn fingerprint(&self) -> Fingerprint {
        self.link.fingerprint()
    }

    /// The file that holds the store's key, if this client has it.
    pub fn key_file(&self) -> Option<PathBuf> {
        self.link.key_file()
    }

    /// Stops cleanly. An open transaction is rolled back.
    ///
    /// Reading an index moves its blocks, and this saves where they went. Without a clean stop no
    /// data is lost, but each index that was used is shuffled afresh before its next use.
    ///
    /// # Leakage
    /// That the session ended.
    pub fn close(mut self) -> Result<()> {
        self.closed = true;
        Ok(self.link.close()?)
    }

    /// The name of the table that `name` stands for along the session's `search_path`.
    pub(crate) fn resolved(&self, name: &str) -> String {
        self.settings.path.find(&self.catalog.tables, name).map_or(name, |table| &table.name).into()
    }

    /// Fetches the catalog, and tells whether it had changed.
    pub(crate) fn refresh_catalog(&mut self) -> oubliette_protocol::Result<bool> {
        let is_large = self.catalog.tables.len() > FEW_TABLES;
        let since = Request::CatalogSince(self.catalog.version);
        self.apply_timeout();
        let reply = self.link.call(if is_large { since } else { Request::Catalog })?;
        self.take_catalog(reply)
    }

    /// Brings the catalog up to date, and if it can does so without waiting for a transaction. A
    /// client may be about to end that one, on another connection.
    pub(crate) fn peek_catalog(&mut self) -> oubliette_protocol::Result<()> {
        match self.link.call(Request::PeekCatalog(self.catalog.version))? {
            Reply::Done => Ok(()),
            Reply::Stale => self.refresh_catalog().map(drop),
            reply => self.take_catalog(reply).map(drop),
        }
    }

    fn take_catalog(&mut self, reply: Reply) -> oubliette_protocol::Result<bool> {
        let version = self.catalog.version;
        match reply {
            Reply::Catalog(mut catalog) => {
                check_catalog(&catalog, &self.catalog)?;
                catalog.reveal();
                self.catalog = catalog;
            }
            Reply::Changes(changes, gone) => {
                // A catalog that fails its check is not kept.
                let mut catalog = std::mem::take(&mut self.catalog);
                take_changes(&mut catalog, changes, &gone)?;
                self.catalog = catalog;
            }
            _ => return Err(unexpected_reply()),
        }
        Ok(version != self.catalog.version)
    }
}

/// For a `VALUES` list that has been padded, ample time to read and plan it if all its rows were real.
fn padded_planning(
    statement: &oubliette_protocol::Statement,
    tables: &[TableSchema],
) -> Option<Duration> {
    /// For the rest of the statement.
    const LEAST: Duration = Duration::from_micros(200);
    let Action::Insert { table, source: Source::Rows(rows, types), .. } = &statement.action else {
        return None;
    };
    find_table(tables, table).ok()?.pad?;
    // SQL takes far longer to parse than a file does.
    let (cells, bytes) = (8 * rows * types.len(), 2 * statement.parameter_bytes());
    Some(LEAST + ample_time(cells as u64, bytes as u64))
}

impl Drop for Store {
    fn drop(&mut self) {
        if !self.closed {
            // A stop that fails is an unclean one, which the next opener mends.
            let _ = self.link.close();
        }
    }
}
