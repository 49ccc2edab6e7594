//! Transactions, grants on tables, and settings.

use std::collections::BTreeMap;

use oubliette_protocol::message::{DEFAULT_MAX_PAD, Opaque, Reply, Request, UserName};
use oubliette_protocol::{Failure, Grant, Privileges, Settings, SqlState, find_table};
use oubliette_sql::{Control, Objects, Planned};

use crate::link::unexpected_reply;
use crate::store::Answered;
use crate::users::padded;
use crate::{Result, Store, Value};

/// The most bytes in a column of `EXPLAIN`, each line of which is as wide as the widest.
const MOST_EXPLAINED: usize = 64 << 20;

/// The one setting that is the store's, and not a session's.
const MAX_PAD: &str = "max_pad";

/// Where a store stands between `BEGIN` and `COMMIT` or `ROLLBACK`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TransactionState {
    /// In no transaction: each statement is durable once it returns.
    Idle,
    /// In a transaction.
    Open,
    /// In a transaction that a failed statement has rolled back. All statements fail until it is
    /// ended.
    Failed,
}

#[derive(Clone, Copy)]
pub(crate) struct Transaction {
    failed: bool,
    read_only: bool,
    /// A rollback undoes `SET` too.
    settings_before: Settings,
}

impl Store {
    /// Whether a transaction is open.
    ///
    /// A transaction holds nothing until its first write, and the whole store from then on. If it
    /// then sits idle for 15 seconds and another session waits, it is rolled back. So it is if the
    /// store is closed.
    pub fn transaction_state(&self) -> TransactionState {
        match self.transaction {
            None => TransactionState::Idle,
            Some(Transaction { failed: false, .. }) => TransactionState::Open,
            Some(_) => TransactionState::Failed,
        }
    }

    /// Pads the results of later statements to `rows` rows, or stops padding them, as `SET pad`
    /// does, but so that `RESET` comes back to it. A result that outgrows its padding is an error.
    ///
    /// # Leakage
    /// The host then learns the padded sizes, and no true row count of a result.
    pub fn pad_results(&mut self, rows: Option<u64>) -> Result<()> {
        self.settings.set("pad", rows.map(|rows| rows.to_string()).as_deref())?;
        self.default_settings.pad = self.settings.pad;
        Ok(())
    }

    /// Rolls back an open transaction, as a failed statement does.
    pub(crate) fn fail_transaction(&mut self) {
        if let Some(transaction) = self.transaction.as_mut().filter(|open| !open.failed) {
            transaction.failed = true;
            // If this fails, the engine has stopped or lost the session, and has undone it too.
            let _ = self.link.call(Request::Rollback);
        }
    }

    /// Fails in a transaction that has failed, or that may not write if this `writes`.
    pub(crate) fn check_transaction(&self, writes: bool) -> Result<(), Failure> {
        match self.transaction {
            Some(Transaction { failed: true, .. }) => {
                let message = "the transaction has failed, and is rolled back";
                Err(Failure::new(SqlState::FAILED_TRANSACTION, message)
                    .with_help("end it with ROLLBACK"))
            }
            Some(Transaction { read_only: true, .. }) if writes => {
                Err(Failure::new(SqlState::READ_ONLY_TRANSACTION, "the transaction is read-only"))
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn steer(&mut self, control: Control<'_>, parameters: &[Value]) -> Result<Answered> {
        if !parameters.is_empty() && !matches!(control, Control::Explain(_)) {
            let message = "the statement takes no parameters";
            return Err(Failure::new(SqlState::PROTOCOL_VIOLATION, message).into());
        }
        if !matches!(control, Control::Commit | Control::Rollback) {
            self.check_transaction(matches!(control, Control::Grant { .. }))?;
        }
        let mut rows = Vec::new();
        match &control {
            &Control::Begin { exclusive, read_only } => self.begin(exclusive, read_only)?,
            Control::Commit => self.end_transaction(Request::Commit)?,
            Control::Rollback => self.end_transaction(Request::Rollback)?,
            Control::Grant { change, objects, users } => self.grant(*change, objects, users)?,
            Control::Set(name, value) if name == MAX_PAD => self.set_max_pad(value.as_deref())?,
            Control::Show(name) if name == MAX_PAD => rows.push(vec![self.max_pad()?.to_string()]),
            Control::Set(name, Some(value)) => self.settings.set(name, Some(value))?,
            Control::Set(name, None) => {
                self.settings.set(name, Some(&self.default_settings.get(name)?))?;
            }
            Control::ResetAll => self.settings = self.default_settings,
            Control::Show(name) => rows.push(vec![self.settings.get(name)?]),
            &Control::Explain(text) => {
                let explain = |store: &Self, statement, _| {
                    Ok(Request::Explain { catalog: store.catalog.version, statement })
                };
                let (_, Reply::Steps(steps)) = self.plan_and_send(text, parameters, explain)?
                else {
                    return Err(unexpected_reply().into());
                };
                let widest =
                    steps.iter().map(|step| step.action.len().max(step.learns.len())).max();
                if steps.len().saturating_mul(widest.unwrap_or(0)) > MOST_EXPLAINED {
                    return Err(Failure::too_complex().into());
                }
                rows.extend(steps.into_iter().map(|step| vec![step.action, step.learns]));
            }
        }
        Ok(match &control.headings()[..] {
            [] => Answered::Changed(0),
            headings => {
                let (planned, cells) = Planned::of_texts(headings, &rows)?;
                Answered::Rows(Box::new(planned), rows.len() as u64, cells.into())
            }
        })
    }

    /// Inside a transaction, it makes that one as strict as it asks.
    fn begin(&mut self, exclusive: bool, read_only: bool) -> Result<()> {
        self.link.call(Request::Begin { exclusive })?;
        let new = Transaction { failed: false, read_only, settings_before: self.settings };
        self.transaction.get_or_insert(new).read_only |= read_only;
        Ok(())
    }

    /// As in PostgreSQL, it does nothing outside a transaction.
    fn end_transaction(&mut self, how: Request) -> Result<()> {
        let Some(transaction) = self.transaction.take() else { return Ok(()) };
        let commits = matches!(how, Request::Commit);
        let ended = match transaction.failed {
            false => self.link.call(how).map(drop),
            true if commits => {
                let message = "the transaction was rolled back, since a statement in it failed";
                Err(Failure::new(SqlState::FAILED_TRANSACTION, message))
            }
            true => Ok(()),
        };
        if !commits || ended.is_err() {
            self.settings = transaction.settings_before;
        }
        Ok(ended?)
    }

    fn max_pad(&mut self) -> Result<u64> {
        match self.link.call(Request::MaxPad)? {
            Reply::MaxPad(rows) => Ok(rows),
            _ => Err(unexpected_reply().into()),
        }
    }

    fn set_max_pad(&mut self, value: Option<&str>) -> Result<()> {
        let rows = value.map_or(Ok(DEFAULT_MAX_PAD), str::parse).map_err(|_| {
            let message = format!("the setting {MAX_PAD:?} must be a number of rows");
            Failure::new(SqlState::INVALID_PARAMETER, message)
        })?;
        Ok(self.link.call(Request::SetMaxPad(rows)).map(drop)?)
    }

    /// The user who owns each table, by its name. Those of the store's owner are left out.
    pub(crate) fn owners(&mut self) -> Result<BTreeMap<String, String>> {
        let Reply::Owners(owners) = self.link.call(Request::Owners)? else {
            return Err(unexpected_reply().into());
        };
        let text = |name: UserName| String::from_utf8_lossy(&*name.0).replace('\0', "");
        let owners = owners.into_iter().map(|(table, owner)| (table, text(owner)));
        Ok(owners.filter(|(_, owner)| !owner.is_empty()).collect())
    }

    fn grant(
        &mut self,
        change: [Privileges; 2],
        objects: &Objects,
        users: &[String],
    ) -> Result<()> {
        // Always fetched, so that a grant on the schema looks like any other.
        self.refresh_catalog()?;
        let known = &self.catalog.tables;
        let tables = match objects {
            Objects::Tables(names) => names
                .iter()
                .map(|name| Ok(&*find_table(known, name)?.name))
                .collect::<Result<_>>()?,
            Objects::AllTables => known.iter().map(|table| &*table.name).collect(),
            Objects::Schema => vec![""],
        };
        let grant = Grant {
            users: rounded(users.iter().map(|name| padded(name)).collect::<Result<_, _>>()?),
            tables: rounded(tables.into_iter().filter_map(Opaque::padded).collect()),
            change: change.map(|privileges| privileges.0).into(),
        };
        match self.link.call(Request::Grant(grant)) {
            Ok(Reply::Changed(_)) => Ok(()),
            Ok(_) => Err(unexpected_reply().into()),
            // The engine leaves names out of its failures, whose length the host sees.
            Err(failure) if failure.state == SqlState::UNDEFINED_OBJECT => {
                let names: Vec<_> = users.iter().map(|name| format!("{name:?}")).collect();
                Err(failure.at(format_args!("user {}", names.join(" or "))).into())
            }
            Err(failure) => Err(failure.into()),
        }
    }
}

/// Repeats names until their number is a power of two.
fn rounded<T: Clone>(names: Vec<T>) -> Vec<T> {
    names.iter().cycle().take(names.len().next_power_of_two()).cloned().collect()
}
