//! The statements that have no plan: settings, grants on tables, and `EXPLAIN`.

use std::collections::BTreeMap;
use std::sync::Arc;

use oubliette_protocol::message::{DEFAULT_MAX_PAD, Opaque, Reply, Request};
use oubliette_protocol::{Failure, Grant, Privileges, SqlState, find_table};
use oubliette_sql::{Control, Objects, Planned};

use crate::link::unexpected_reply;
use crate::settings::TIME_ZONE;
use crate::store::Answered;
use crate::users::{name_text, padded_name};
use crate::{Result, Store, Value};

/// The most bytes in a column of `EXPLAIN`, each line of which is as wide as the widest.
const MOST_EXPLAINED: usize = 64 << 20;

/// The one setting that is the store's, and not a session's.
const MAX_PAD: &str = "max_pad";
const SEARCH_PATH: &str = "search_path";

impl Store {
    pub(crate) fn run_control(
        &mut self,
        control: Control<'_>,
        parameters: &[Value],
    ) -> Result<Answered> {
        if !parameters.is_empty() && !matches!(control, Control::Explain(_)) {
            let message = "the statement takes no parameters";
            return Err(Failure::new(SqlState::PROTOCOL_VIOLATION, message).into());
        }
        if !matches!(&control, Control::Transaction(control) if control.ends_failure()) {
            self.check_transaction()?;
        }
        let mut rows = Vec::new();
        match &control {
            Control::SetLocal(name, _) if name == MAX_PAD => {
                return Err(Failure::unsupported(format_args!("SET LOCAL {MAX_PAD}")).into());
            }
            Control::SetLocal(name, value) => self.set_in_scope(true, name, value)?,
            Control::Set(name, value) if self.settings.lasting.is_some() && name != MAX_PAD => {
                self.set_in_scope(false, name, value)?;
            }
            Control::Transaction(control) => self.control_transaction(control)?,
            Control::Grant { change, objects, users } => {
                self.grant_on_tables(*change, objects, users)?
            }
            Control::Set(name, value) if name == MAX_PAD => self.set_max_pad(value.as_deref())?,
            Control::Show(name) if name == MAX_PAD => rows.push(vec![self.max_pad()?.to_string()]),
            Control::Set(name, list) if name == SEARCH_PATH => {
                let path = &self.default_settings.path;
                self.settings.path =
                    list.as_ref().map_or(Ok(path.clone()), |it| path.with(it).map(Arc::new))?;
            }
            Control::Show(name) if name == SEARCH_PATH => {
                rows.push(vec![self.settings.path.to_string()])
            }
            Control::Set(name, value) if name == TIME_ZONE => {
                self.set_time_zone(value.as_deref())?
            }
            Control::Show(name) if name == TIME_ZONE => {
                rows.push(vec![self.settings.zone()?.name().into()]);
            }
            Control::Set(name, Some(value)) => self.settings.engine.set(name, Some(value))?,
            Control::Set(name, None) => {
                self.settings.engine.set(name, Some(&self.default_settings.engine.get(name)?))?;
            }
            Control::DiscardAll if self.transaction.is_some() => {
                let message = "DISCARD ALL cannot run inside a transaction block";
                return Err(Failure::new(SqlState::IN_TRANSACTION, message).into());
            }
            Control::ResetAll | Control::DiscardAll => {
                self.settings = self.default_settings.clone()
            }
            Control::Deallocate(_) => return Err(Failure::unsupported("DEALLOCATE").into()),
            Control::Show(name) => rows.push(vec![self.settings.engine.get(name)?]),
            &Control::Explain(text) => {
                let explain = |store: &mut Self, planned: &Planned, _| {
                    let statement = planned.statement.clone();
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

    fn set_in_scope(&mut self, is_local: bool, name: &str, value: &Option<String>) -> Result<()> {
        self.change_settings(is_local, |store| {
            store.run_control(Control::Set(name.into(), value.clone()), &[]).map(drop)
        })
    }

    /// What `SHOW` gives. A failure leaves the transaction as it is.
    #[doc(hidden)]
    pub fn show(&mut self, name: &str) -> Result<String> {
        match self.run_control(Control::Show(name.into()), &[])? {
            Answered::Rows(planned, _, cells) => {
                Ok(planned.decode_row(&cells)?.iter().map(Value::to_string).collect())
            }
            Answered::Changed(_) => Err(unexpected_reply().into()),
        }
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
        self.join_transaction(true)?;
        Ok(self.link.call(Request::SetMaxPad(rows)).map(drop)?)
    }

    /// The user who owns each table, by its name. Those of the store's owner are left out.
    pub(crate) fn owners(&mut self) -> Result<BTreeMap<String, String>> {
        let Reply::Owners(owners) = self.link.call(Request::Owners)? else {
            return Err(unexpected_reply().into());
        };
        let owners = owners.into_iter().map(|(table, owner)| (table, name_text(&owner)));
        Ok(owners.filter(|(_, owner)| !owner.is_empty()).collect())
    }

    fn grant_on_tables(
        &mut self,
        change: [Privileges; 2],
        objects: &Objects,
        users: &[String],
    ) -> Result<()> {
        self.join_transaction(true)?;
        // Always fetched, so that a grant on the schema looks like any other.
        self.refresh_catalog()?;
        let known = &self.catalog.tables;
        let tables = match objects {
            Objects::Tables(names) => names
                .iter()
                .map(|name| Ok(&*find_table(known, &self.resolved(name))?.name))
                .collect::<Result<_>>()?,
            Objects::AllTables => {
                let public = known.iter().filter(|it| {
                    it.prefix().is_empty() && matches!(it.kind.noun(), "table" | "view")
                });
                public.map(|table| &*table.name).collect()
            }
            Objects::Schema => vec![""],
        };
        let grant = Grant {
            users: rounded(users.iter().map(|name| padded_name(name)).collect::<Result<_, _>>()?),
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
