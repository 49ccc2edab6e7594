//! `INSERT`, `UPDATE` and `DELETE`. Each computes its rows, checks them, and only then stores them.

mod cascade;
mod change;
mod conflict;
mod describe;
pub(crate) mod draft;
mod insert;
pub(crate) mod load;
pub(crate) mod undo_log;

use oubliette_operators::{BoxStream, Context, Needed, Stream};
use oubliette_primitives::{Byte, Persistent, Result, Rows, Secret};
use oubliette_protocol::{CheckedPlan, Clauses, Halt, TableSchema, Type};

use crate::catalog::Catalog;
use crate::checks::constraints::{Change, Checker};
use crate::checks::verdict::Verdict;
use crate::mode::Mode;
use crate::query::is_padded;
use crate::sequence::{Drawn, Sequences};
use crate::storage::convert::Conversion;
use crate::storage::table::Storage;
use draft::{Draft, Widths, returned};

/// The types of a statement's parameters, and their cells.
pub(crate) type Given<'a> = (&'a [Type], &'a [Byte]);

/// The number of rows that a write has changed, and any that it returns.
pub(crate) type Written<S> = (Secret<u64>, Option<Rows<S>>);

/// The sequence that fills each of the `columns` of `table` that has one, by its position.
pub(crate) fn sequences_of(
    table: &TableSchema,
    draws: &[(usize, String)],
    columns: &Needed,
) -> Vec<(usize, String)> {
    let sequences = table.columns.iter().enumerate().filter_map(|(at, column)| {
        let drawn = draws.iter().find(|draw| draw.0 == at).map(|draw| &*draw.1);
        Some((at, drawn.or(column.sequence()).filter(|_| columns.contains(at))?.to_owned()))
    });
    sequences.collect()
}

/// A draft whose values have all been computed.
struct Computed<'r, S: Persistent> {
    rows: BoxStream<'r>,
    widths: Widths,
    /// What the statement returns of the rows.
    returned: Option<Rows<S>>,
}

/// Changes the rows of one table.
pub(crate) struct Writer<'a, 's, S: Persistent> {
    catalog: &'a mut Catalog,
    storage: &'a mut Storage<'s, S>,
    drawn: &'a mut Drawn,
    table: usize,
    mode: Mode,
    /// Whether the statement runs in padding mode.
    padded: bool,
    /// The checks so far, but for the faults of computed values.
    verdict: Verdict,
}

impl<'a, 's, S: Persistent> Writer<'a, 's, S> {
    /// For a statement in this `mode`, which reads the rows of `plans`.
    pub(crate) fn of(
        table: usize,
        (mode, plans): (Mode, &[CheckedPlan]),
        catalog: &'a mut Catalog,
        storage: &'a mut Storage<'s, S>,
        drawn: &'a mut Drawn,
    ) -> Result<Self> {
        let padded =
            mode.settings.pad.is_some() || plans.iter().any(|plan| is_padded(catalog, mode, plan));
        if !padded {
            catalog.tables[table].writes += 1;
            catalog.tighten(table, mode.settings.exact_counts, storage);
        }
        // Rows stay put once a transaction has changed their table, so this is its only chance.
        catalog.tidy(table, storage)?;
        Ok(Self { catalog, storage, drawn, table, mode, padded, verdict: Verdict::default() })
    }

    fn schema(&self) -> &TableSchema {
        &self.catalog.schemas[self.table]
    }

    /// Fills the cells of `draft` that ask for the next value of one of the `sequences`.
    fn draw(&mut self, draft: &mut Draft<S>, sequences: &[(usize, String)]) -> Result<()> {
        let Self { catalog, storage, drawn, verdict, .. } = self;
        Sequences { catalog, space: storage.space, drawn, verdict }.fill(
            &mut draft.rows,
            &draft.types,
            sequences,
        )
    }

    /// Cuts and measures the texts in these `columns` of `draft`. Nothing is computed in `context`
    /// after this.
    fn finish<'r>(
        &mut self,
        mut draft: Draft<S>,
        columns: &Needed,
        clauses: &Clauses,
        context: &Context,
    ) -> Result<Computed<'r, S>, Halt>
    where
        S: 'r,
    {
        let schema = &self.catalog.schemas[self.table];
        self.verdict.note_faults(context);
        draft.shorten(schema, columns, &mut self.verdict)?;
        let widths = draft.widths(schema, columns, &mut self.verdict)?;
        let mut rows = draft.into_stream();
        let returned = returned(self.storage.space, context, &mut *rows, &clauses.returning);
        let returned = returned.map_err(|error| context.halt(error))?;
        self.verdict.note_faults(context);
        Ok(Computed { rows, widths, returned })
    }

    /// [Checks](Self::check) the new values in these `columns` of `rows`, which take the place of any
    /// `removed` ones. Only then does it widen the table, so a write that fails shows no width.
    fn check_and_widen(
        &mut self,
        (rows, columns): (&mut dyn Stream, &Needed),
        removed: Option<(&mut dyn Stream, &Needed)>,
        widths: Widths,
    ) -> Result<(), Halt> {
        let conversion = Conversion::to(&widths.most)?;
        let mut added = conversion.apply(rows)?;
        let removed = removed.map(|(rows, columns)| (rows as &mut dyn Stream, columns));
        self.check(Change { table: self.table, removed, added: Some((&mut *added, columns)) })?;
        self.catalog.widen(self.table, &widths.show(), self.storage)
    }

    /// [Notes](crate::storage::drift::Drift::note_size) the size of a write that has been made.
    fn note_size(&mut self, rows: u64, exact: bool) {
        if !self.padded {
            self.catalog.tables[self.table].drift.note_size(rows, exact);
        }
    }

    /// Fails if `change` would break a constraint, or an earlier check has failed.
    fn check(&mut self, mut change: Change) -> Result<(), Halt> {
        let mut verdict = std::mem::take(&mut self.verdict);
        Checker::new(self.catalog, self.storage, &mut verdict).check(&mut change)?;
        Ok(verdict.finish()?)
    }
}
