//! `ON DELETE CASCADE` and `SET NULL`, a round for each step away from the deleted rows.
//!
//! # Leakage
//! For each step, the size class of the rows that it changes. Where foreign keys form a cycle, also
//! the number of steps, rounded up to a power of two from [`LEAST_ROUNDS`]. With padding, only whether
//! they are over [`MOST_PADDED_STEPS`], which fails the statement.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use oubliette_operators::{Needed, size_class};
use oubliette_primitives::{Choice, Persistent, Result, SecretBytes};
use oubliette_protocol::{Constraint, Halt, OnDelete, SqlState, row_width};

use super::Writer;
use crate::catalog::DAMAGED;
use crate::checks::constraints::{Change, Checker};
use crate::checks::deferred::Waiting;
use crate::storage::images::{self, Images, Order};
use crate::storage::index::looks_up_each;
use crate::storage::revise::{Edit, mark_alone};
use crate::storage::size::Tally;

/// So many rounds are made without asking whether any row is left to follow.
const LEAST_ROUNDS: u64 = 4;
/// With padding a cycle is always followed for so many steps, and one more that must find no row.
/// Its only public bound is the number of its rows, and each step is a pass over them all.
const MOST_PADDED_STEPS: u64 = 16;

impl<S: Persistent> Writer<'_, '_, S> {
    /// Each foreign key that acts on a delete from `table`, with the position of its own table.
    pub(super) fn actions_on(&self, table: usize) -> Vec<(usize, Constraint)> {
        let referrers = self.catalog.schemas[table].referrers(&self.catalog.schemas);
        let acting =
            referrers.filter(|it| matches!(it.2.on_delete, OnDelete::Cascade | OnDelete::SetNull));
        acting
            .filter_map(|(child, key, _)| Some((self.catalog.position(&child.name)?, key.clone())))
            .collect()
    }

    /// Follows the `deleted` rows of the table, which are gone. Fails if a constraint is then broken,
    /// or an earlier check has failed.
    pub(super) fn cascade(
        &mut self,
        deleted: Images<S>,
        mut waiting: Waiting<S>,
    ) -> Result<(), Halt> {
        let (first, mut round) = (self.table, 0_u64);
        let mut pending = BTreeMap::from([(first, deleted)]);
        let mut met = BTreeSet::new();
        while !pending.is_empty() {
            met.extend(pending.keys().copied());
            self.padded |= pending.keys().any(|&table| self.catalog.schemas[table].pad.is_some());
            // Without a cycle, there are fewer steps than tables.
            let most = MOST_PADDED_STEPS.max(met.len() as u64);
            if self.padded && round > most {
                let message = format!(
                    "a padded delete cascades for more than {most} steps: delete the deepest rows first"
                );
                self.verdict.note(any_row(&mut pending)?, SqlState::LIMIT_EXCEEDED, message);
                break;
            }
            if !self.padded && round >= LEAST_ROUNDS && round.is_power_of_two() {
                let goes_on = any_row(&mut pending)?;
                if !goes_on.declassify("the depth of a cascade, rounded up to a power of two") {
                    break;
                }
            }
            round += 1;
            for (parent, mut deleted) in std::mem::take(&mut pending) {
                for (child, constraint) in self.actions_on(parent) {
                    self.table = child;
                    let Some(mut more) = self.act(&mut deleted, &constraint, &mut waiting)? else {
                        continue;
                    };
                    match pending.entry(child) {
                        Entry::Occupied(all) => {
                            images::append(&mut all.into_mut().rows, &mut more.rows)?
                        }
                        Entry::Vacant(place) => _ = place.insert(more),
                    }
                }
            }
            pending.retain(|table, _| !self.actions_on(*table).is_empty());
        }
        self.table = first;
        let mut verdict = std::mem::take(&mut self.verdict);
        Checker::new(self.catalog, self.storage, &mut verdict).settle(&mut waiting, &|_| true)?;
        Ok(verdict.finish()?)
    }

    /// Notes whether `change` breaks a constraint, but leaves its foreign keys `waiting`.
    pub(super) fn check_later(
        &mut self,
        mut change: Change,
        waiting: &mut Waiting<S>,
    ) -> Result<()> {
        let checker = Checker::new(self.catalog, self.storage, &mut self.verdict);
        Checker { postponed: Some(waiting), ..checker }.check(&mut change)
    }

    /// Deletes or changes the table's rows that refer to the `deleted` ones by `constraint`, and
    /// gives any that it deletes.
    fn act(
        &mut self,
        deleted: &mut Images<S>,
        constraint: &Constraint,
        waiting: &mut Waiting<S>,
    ) -> Result<Option<Images<S>>> {
        let is_on_trial =
            self.storage.log.is_on_trial(self.schema(), constraint.columns.iter().copied());
        let padded = self.padded || self.schema().pad.is_some() || is_on_trial;
        let mut old = self.referring(deleted, constraint, padded)?;
        let (table, schema, size) =
            (self.table, self.schema().clone(), self.catalog.tables[self.table].size);
        if old.len() == 0 {
            return Ok(None);
        } else if constraint.reference().is_some_and(|to| to.on_delete == OnDelete::SetNull) {
            let (mut new, types) = (old.copy()?, schema.types());
            let cells = constraint
                .columns
                .iter()
                .map(|&at| row_width(&types[..at])..row_width(&types[..=at]));
            let cells = Vec::from_iter(cells);
            new.rows.update(|_, image| {
                cells.iter().for_each(|cell| image[cell.clone()].clear());
                Ok(())
            })?;
            let columns = Needed::default().and_columns(constraint.columns.iter().copied());
            let change = Change {
                table,
                removed: Some((&mut old, &columns)),
                added: Some((&mut new, &columns)),
            };
            self.check_later(change, waiting)?;
            return self.revise(Edit { old, new, columns, order: Order::Any }, size).map(|()| None);
        }
        let all = Needed::all(schema.columns.len());
        self.check_later(Change { table, removed: Some((&mut old, &all)), added: None }, waiting)?;
        let tally = Tally { bound: old.len(), exact: false, padded, count: old.count()? };
        let edit = Edit {
            new: old.freed()?,
            old: old.copy()?,
            columns: mark_alone(&schema),
            order: Order::Any,
        };
        self.revise(edit, size.minus(tally)).map(|()| Some(old))
    }

    /// An image of each of the table's rows that refers to one of the `deleted`, among void ones.
    fn referring(
        &mut self,
        deleted: &mut Images<S>,
        constraint: &Constraint,
        padded: bool,
    ) -> Result<Images<S>> {
        let (catalog, columns) = (&*self.catalog, &constraint.columns[..]);
        let (schema, table) = (&catalog.schemas[self.table], &catalog.tables[self.table]);
        let keys = catalog.keys_of(schema, constraint)?;
        let parent_columns = &constraint.reference().ok_or(DAMAGED)?.columns;
        let mut lost = keys.records(self.storage.space, deleted, parent_columns)?;
        let index =
            keys.index(schema, columns).map(|index| (index, table.per_value(schema, index)));
        if let Some((index, each)) =
            index.filter(|it| looks_up_each(lost.len(), it.1, table.scan_cost(schema)))
        {
            let (sought, all) =
                (keys.sought(&mut lost, schema, columns)?, Vec::from_iter(0..schema.columns.len()));
            return catalog.fetched((self.table, index), sought, each, &all, self.storage);
        }
        let most =
            index.map_or(u64::MAX, |(_, each)| lost.len().saturating_mul(each)).min(table.rows());
        let mut found =
            catalog.referring((self.table, columns), (&keys, &mut lost), self.storage)?;
        let kept = if padded { most } else { size_class(found.count()?, most) };
        found.keep_first(kept).map(|_| found)
    }
}

/// Whether any of the `pending` images is that of a row.
fn any_row<S: Persistent>(pending: &mut BTreeMap<usize, Images<S>>) -> Result<Choice> {
    pending.values_mut().try_fold(Choice::FALSE, |any, rows| Ok(any | rows.count()?.is_nonzero()))
}
