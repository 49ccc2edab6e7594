//! `UPDATE` and `DELETE`, which take their rows from an ordinary plan.

use oubliette_operators::{BoxStream, Context, Needed, project};
use oubliette_primitives::{Persistent, Result};
use oubliette_protocol::{CheckedChange, Expr, Halt, Plan};

use super::draft::{Draft, returned};
use super::{Computed, Given, Writer, Written, sequences_of};
use crate::checks::constraints::Change;
use crate::checks::deferred::Waiting;
use crate::query::Query;
use crate::storage::convert::Conversion;
use crate::storage::images::{Images, Order, POSITION};
use crate::storage::revise::{Edit, mark_alone};
use crate::storage::size::{Size, Tally};
use crate::storage::stoppable::Stoppable;

/// The rows that a statement changes.
struct Found<'a, S: Persistent> {
    /// As its plan gives them.
    rows: BoxStream<'a>,
    images: Images<S>,
    in_slot_order: bool,
}

impl<S: Persistent> Writer<'_, '_, S> {
    pub(crate) fn change(
        &mut self,
        change: &CheckedChange,
        given: Given,
    ) -> Result<Written<S>, Halt> {
        match change.assignments() {
            Some(assignments) => self.update(change, assignments, given),
            None => self.delete(change, given),
        }
    }

    fn update(
        &mut self,
        change: &CheckedChange,
        assignments: &[(usize, Expr)],
        given: Given,
    ) -> Result<Written<S>, Halt> {
        let (space, stored, clauses) =
            (self.storage.space, self.schema().types(), change.clauses());
        let context = &Context::new(given.0, given.1)?;
        let Found { rows, images: mut old, in_slot_order } = self.find(change, context)?;

        let width =
            if clauses.returning.is_empty() { stored.len() + 1 } else { rows.types().len() };
        let mut values = Vec::from_iter((0..width).map(Expr::Column));
        assignments.iter().for_each(|(column, value)| values[*column] = value.clone());
        let mut draft =
            Draft::of(space, &mut *project(context, rows, &values, &Needed::all(width))?)?;
        let columns = Needed::default().and_columns(assignments.iter().map(|(at, _)| *at));
        let mut sequences = sequences_of(self.schema(), &clauses.draws, &columns);
        sequences.retain(|(at, _)| matches!(values[*at], Expr::Parameter(_)));
        self.verdict.note_faults(context);
        draft.ask_for_defaults(&sequences, |column| values.get(column), given)?;
        self.draw(&mut draft, &sequences)?;
        draft.validate(&columns, &mut self.verdict)?;
        let Computed { mut rows, widths, returned } =
            self.finish(draft, &columns, clauses, context)?;
        self.check_and_widen((&mut *rows, &columns), Some((&mut old, &columns)), widths)?;

        let types = self.schema().types();
        let placed =
            |slot| Conversion::of(types.iter().copied().enumerate().chain([(slot, POSITION)]));
        let new = Images::of_placed(space, &types, &mut *placed(types.len())?.apply(&mut *rows)?)?;
        let (bound, exact) = (rows.rows(), !rows.is_sparse());
        drop(rows);
        if types != stored {
            let widened =
                Images::of_placed(space, &types, &mut *placed(types.len() + 1)?.apply(&mut old)?)?;
            old = widened;
        }

        self.storage.log.note_values(&self.catalog.schemas[self.table], &columns);
        let (count, order) = (old.count()?, self.order(&old, in_slot_order));
        self.revise(Edit { old, new, columns, order }, self.catalog.tables[self.table].size)?;
        self.note_size(bound, exact);
        Ok((count, returned))
    }

    fn delete(&mut self, change: &CheckedChange, given: Given) -> Result<Written<S>, Halt> {
        let context = &Context::new(given.0, given.1)?;
        let Found { mut rows, images: mut old, in_slot_order } = self.find(change, context)?;
        let returned =
            returned(self.storage.space, context, &mut *rows, &change.clauses().returning);
        let returned = returned.map_err(|error| context.halt(error))?;
        self.verdict.note_faults(context);
        let (is_sparse, padded) = (rows.is_sparse(), self.padded);
        drop(rows);
        let (count, exact) =
            (old.count()?, !padded && (self.mode.settings.exact_counts || !is_sparse));
        if exact && is_sparse {
            old.keep_first(count.declassify("the row count of a result"))?;
        }
        let columns = &Needed::all(self.schema().columns.len());
        let mut cascade = None;
        if self.actions_on(self.table).is_empty() {
            self.check(Change {
                table: self.table,
                removed: Some((&mut old, columns)),
                added: None,
            })?;
        } else {
            let (deleted, waiting) = cascade.insert((old.copy()?, Waiting::default()));
            self.check_later(
                Change { table: self.table, removed: Some((deleted, columns)), added: None },
                waiting,
            )?;
            self.storage.guard(self.catalog);
        }

        let (new, columns) = (old.freed()?, mark_alone(&self.catalog.schemas[self.table]));
        let has_class = !exact && !padded;
        let tally = Tally { bound: old.len(), exact, padded, count };
        let mut size = self.catalog.tables[self.table].size.minus(tally);
        if has_class && matches!(change.rows().plan(), Plan::Target { .. }) {
            size = size.emptied();
        }
        let order = self.order(&old, in_slot_order);
        self.revise(Edit { old, new, columns, order }, size)?;
        self.note_size(tally.bound, exact);
        if let Some((deleted, waiting)) = cascade {
            self.cascade(deleted, waiting)?;
        }
        if has_class {
            self.catalog.tighten(self.table, false, self.storage);
        }
        self.catalog.tidy(self.table, self.storage)?;
        Ok((count, returned))
    }

    fn find<'q>(
        &mut self,
        change: &CheckedChange<'q>,
        context: &'q Context,
    ) -> Result<Found<'q, S>, Halt>
    where
        S: 'q,
    {
        let (catalog, space) = (&*self.catalog, self.storage.space);
        let _stoppable = Stoppable::allow(space);
        let found =
            Query { catalog, context, mode: self.mode, storage: self.storage }.changed(change);
        let (mut rows, in_slot_order) = found.map_err(|error| context.halt(error))?;
        let images = Images::of_placed(space, &catalog.schemas[self.table].types(), &mut *rows)?;
        Ok(Found { rows, images, in_slot_order })
    }

    fn order(&self, images: &Images<S>, in_slot_order: bool) -> Order {
        match in_slot_order {
            true if images.len() == self.catalog.tables[self.table].slots() => Order::Aligned,
            true => Order::Ascending,
            false => Order::Any,
        }
    }

    pub(super) fn revise(&mut self, mut edit: Edit<S>, size: Size) -> Result<()> {
        if edit.new.len() == 0 {
            return Ok(());
        }
        let (schema, table) = self.catalog.change(self.table);
        table.remains.note_change();
        table.revise(schema, &mut edit, size, self.storage)
    }
}
