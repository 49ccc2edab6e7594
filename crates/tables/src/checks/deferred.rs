//! Foreign keys that are checked later: at the commit, or once a delete has cascaded.
//!
//! A write keeps the keys that it may have left without a row, and all of them are checked then.
//!
//! # Leakage
//! Their number, which the write has shown. Not whether any lacked its row in between.

use std::collections::BTreeMap;

use oubliette_operators::Stream;
use oubliette_primitives::{Persistent, Result};
use oubliette_protocol::{Constraint, Deferral, Failure, Halt, SqlState, TableSchema, quote};

use crate::catalog::Catalog;
use crate::checks::census::{Census, Weight};
use crate::checks::constraints::Checker;
use crate::checks::keys::Keys;
use crate::checks::verdict::Verdict;
use crate::storage::convert::Conversion;
use crate::storage::images;
use crate::storage::table::Storage;
use crate::write::draft::Draft;

/// Which foreign keys `SET CONSTRAINTS` has deferred, or made immediate.
#[derive(Clone, Default)]
pub(crate) struct Timing {
    all: Option<bool>,
    named: BTreeMap<String, bool>,
}

impl Timing {
    pub(crate) fn defers(&self, constraint: &Constraint) -> bool {
        let deferral = constraint.reference().map_or(Deferral::Never, |to| to.deferral);
        let set = self.named.get(&constraint.name).copied().or(self.all);
        deferral != Deferral::Never && set.unwrap_or(deferral == Deferral::Deferred)
    }
}

/// Keys that are yet to be checked, by the id of the referring table and the name of its foreign key.
pub(crate) struct Waiting<S: Persistent>(BTreeMap<(u64, String), Vec<Draft<S>>>);

impl<S: Persistent> Default for Waiting<S> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<S: Persistent> Waiting<S> {
    /// Adds the key in the `columns` of each of `rows`.
    pub(crate) fn add(
        &mut self,
        space: &S,
        (child, constraint): (&TableSchema, &Constraint),
        rows: &mut dyn Stream,
        columns: &[usize],
    ) -> Result<()> {
        let conversion = Conversion::of(columns.iter().map(|&at| (at, rows.types()[at])))?;
        let mut keys =
            Draft { is_sparse: true, ..Draft::of(space, &mut *conversion.apply(rows)?)? };
        let runs = self.0.entry((child.id, constraint.name.clone())).or_default();
        match runs.iter_mut().find(|run| run.types == keys.types) {
            Some(run) => images::append(&mut run.rows, &mut keys.rows)?,
            None => runs.push(keys),
        }
        Ok(())
    }
}

impl<S: Persistent> Checker<'_, '_, S> {
    /// Notes whether a stored row refers to no row by one of the `waiting` keys, for each foreign
    /// key that `is_due`.
    pub(crate) fn settle(
        &mut self,
        waiting: &mut Waiting<S>,
        is_due: &dyn Fn(&Constraint) -> bool,
    ) -> Result<()> {
        let (catalog, space) = (self.catalog, self.storage.space);
        for ((id, name), runs) in &mut waiting.0 {
            // One that was made or changed since has been checked as a whole.
            let Some(table) = catalog.position_of_id(*id) else { continue };
            let child = &catalog.schemas[table];
            let Some(constraint) = child.constraint(name).filter(|it| is_due(it)) else { continue };
            let Some(to) = constraint.reference() else { continue };
            let (parent, columns) =
                (self.catalog.existing(&to.table)?, Vec::from_iter(0..to.columns.len()));
            let own = child.types();
            let mut census = Census::new(space, catalog.keys_of(child, constraint)?)?;
            for run in runs.iter_mut().filter(|run| run.types.len() == columns.len()) {
                if Keys::of(&[(&run.types, &columns), (&own, &constraint.columns)]).is_ok() {
                    census.ask(&mut *run.copy()?.into_stream(), &columns, 0)?;
                }
            }
            census.count_stored(
                Weight::Asked,
                catalog,
                (table, &constraint.columns),
                self.storage,
            )?;
            census.count_stored(Weight::Held, catalog, (parent, &to.columns), self.storage)?;
            self.none_missing(census, child, constraint)?;
        }
        Ok(())
    }
}

/// Fails if a foreign key that is no longer deferred is broken. With `all`, none is.
pub(crate) fn check_waiting<S: Persistent>(
    catalog: &Catalog,
    all: bool,
    storage: &mut Storage<S>,
) -> Result<(), Halt> {
    let (mut waiting, timing) =
        (std::mem::take(&mut storage.log.waiting), storage.log.timing.clone());
    let mut verdict = Verdict::default();
    let settled = Checker::new(catalog, storage, &mut verdict)
        .settle(&mut waiting, &|it| all || !timing.defers(it));
    // They stay, since a savepoint may bring back rows that break them.
    storage.log.waiting = waiting;
    settled?;
    Ok(verdict.finish()?)
}

/// `SET CONSTRAINTS`.
pub(crate) fn set_constraints<S: Persistent>(
    catalog: &Catalog,
    names: &[String],
    deferred: bool,
    storage: &mut Storage<S>,
) -> Result<(), Halt> {
    let mut timing = match names {
        [] => Timing { all: Some(deferred), named: BTreeMap::new() },
        _ => storage.log.timing.clone(),
    };
    for name in names {
        let mut named =
            catalog.schemas.iter().filter_map(|table| table.constraint(name)).peekable();
        let is_fixed =
            |it: &Constraint| it.reference().is_none_or(|to| to.deferral == Deferral::Never);
        let (state, fault) = match named.peek().copied() {
            None => (SqlState::UNDEFINED_OBJECT, "does not exist"),
            Some(_) if deferred && named.clone().any(is_fixed) => {
                (SqlState(*b"42809"), "is not deferrable")
            }
            Some(_) => {
                timing.named.insert(name.clone(), deferred);
                continue;
            }
        };
        return Err(Failure::new(state, format!("constraint {} {fault}", quote(name))).into());
    }
    storage.log.timing = timing;
    if deferred { Ok(()) } else { check_waiting(catalog, false, storage) }
}
