//! `INSERT`, and the end of an import.

use oubliette_operators::{Context, Needed, Stream};
use oubliette_primitives::{Byte, Persistent, Result, Rows};
use oubliette_protocol::{
    CheckedInsert, CheckedPlan, Clauses, Halt, InsertMethod, Plan, SqlState, row_width,
};

use super::draft::Draft;
use super::load::admit;
use super::{Computed, Given, Writer, Written, sequences_of};
use crate::query::Query;
use crate::storage::convert::Conversion;
use crate::storage::images;
use crate::storage::padding::PaddingLimit;
use crate::storage::size::Tally;

impl<S: Persistent> Writer<'_, '_, S> {
    /// Adds the rows of the statement's plans, or else those that are `listed`.
    pub(crate) fn insert(
        &mut self,
        insert: &CheckedInsert,
        given: Given,
        listed: &[Byte],
        padding_limit: PaddingLimit,
    ) -> Result<Written<S>, Halt> {
        let (schema, clauses, types) =
            (self.schema(), insert.clauses(), insert.proposed().to_vec());
        let (all, has_pad) = (Needed::all(types.len()), schema.pad.is_some());
        let sequences = sequences_of(schema, &clauses.draws, &all);
        let context = &Context::new(given.0, given.1)?;
        let rows = Rows::scratch(self.storage.space, row_width(&types), 0)?;
        let mut draft = Draft { rows, types, is_sparse: false };
        let Some(plans) = insert.plans() else {
            draft.rows.push(&admit(&draft.types, &sequences, listed, has_pad)?)?;
            (draft.is_sparse, self.padded) = (has_pad, has_pad);
            self.draw(&mut draft, &sequences)?;
            return self.add(draft, clauses, context);
        };
        for plan in plans {
            let mut more =
                self.rows_of(plan, draft.rows.len(), context).map_err(|it| context.halt(it))?;
            let values =
                if let Plan::Project { columns, .. } = plan.plan() { &columns[..] } else { &[] };
            more.ask_for_defaults(&sequences, |column| values.get(column), given)?;
            draft.is_sparse |= more.is_sparse;
            if draft.rows.is_empty() {
                draft.rows = more.rows;
            } else {
                images::append(&mut draft.rows, &mut more.rows)?;
            }
        }
        if self.padded && !has_pad {
            padding_limit.check(draft.rows.len())?;
        }
        self.padded |= has_pad;
        self.verdict.note_faults(context);
        self.draw(&mut draft, &sequences)?;
        draft.validate(&all, &mut self.verdict)?;
        self.add(draft, clauses, context)
    }

    /// Adds the rows of an import, which are valid.
    pub(crate) fn load(&mut self, mut draft: Draft<S>) -> Result<Written<S>, Halt> {
        let sequences = sequences_of(self.schema(), &[], &Needed::all(draft.types.len()));
        self.padded = draft.is_sparse;
        self.draw(&mut draft, &sequences)?;
        self.add(draft, &Clauses::default(), &Context::new(&[], &[])?)
    }

    /// The rows of `plan`, which are to join so many `others`.
    fn rows_of(&mut self, plan: &CheckedPlan, others: u64, context: &Context) -> Result<Draft<S>> {
        let mode = self.mode.for_source(self.schema());
        let (rows, is_sparse) =
            Query { catalog: self.catalog, context, mode, storage: self.storage }.rows(plan)?;
        context.admit("a result", others + rows.len(), rows.width())?;
        Ok(Draft { rows, types: plan.types().to_vec(), is_sparse })
    }

    /// Adds the rows, unless they or an earlier check fail.
    fn add(
        &mut self,
        mut draft: Draft<S>,
        clauses: &Clauses,
        context: &Context,
    ) -> Result<Written<S>, Halt> {
        match &clauses.conflict {
            Some(conflict) if conflict.assignments.is_empty() => {
                draft = self.without_conflicts(draft, conflict)?
            }
            Some(conflict) => return self.upsert(draft, conflict, clauses, context),
            None => {}
        }
        let (bound, count, all) =
            (draft.rows.len(), draft.count()?, Needed::all(draft.types.len()));
        let tally = Tally { bound, exact: !draft.is_sparse, padded: self.padded, count };
        let Computed { mut rows, widths, returned } = self.finish(draft, &all, clauses, context)?;
        let method = self.plan_insert(tally)?;
        self.check_and_widen((&mut *rows, &all), None, widths)?;
        let conversion = Conversion::to(&self.schema().types())?;
        self.store(&mut *conversion.apply(&mut *rows)?, tally, method)?;
        Ok((count, returned))
    }

    /// How to add so many rows. Notes whether they outgrow the table's padding.
    pub(super) fn plan_insert(&mut self, tally: Tally) -> Result<InsertMethod, Halt> {
        let (schema, table) = (&self.catalog.schemas[self.table], &self.catalog.tables[self.table]);
        let method = table.insert_method(schema, tally.bound, self.mode.settings.insert)?;
        self.catalog.check_room(schema, tally.bound)?;
        if let Some(pad) = schema.pad {
            let message =
                format!("table {:?} would outgrow its padding of {pad} rows", schema.name);
            let outgrown = (table.size.count + tally.count).greater(pad);
            self.verdict.note(outgrown, SqlState::LIMIT_EXCEEDED, message);
        }
        Ok(method)
    }

    pub(super) fn store(
        &mut self,
        rows: &mut dyn Stream,
        tally: Tally,
        method: InsertMethod,
    ) -> Result<(), Halt> {
        if tally.bound == 0 {
            return Ok(());
        }
        // The table may have been widened since the insert was planned.
        self.catalog.check_room(self.schema(), tally.bound)?;
        let (schema, table) = self.catalog.change(self.table);
        self.storage.log.note_values(schema, &Needed::all(schema.columns.len()));
        let was_empty = table.rows() == 0;
        table.insert(schema, (rows, tally), method, self.storage)?;
        table.drift.is_due |= was_empty;
        self.note_size(tally.bound, tally.exact);
        Ok(())
    }
}
