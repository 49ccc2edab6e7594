//! Checking one statement against the catalog, and handing it to what runs its kind.

use oubliette_operators::Context;
use oubliette_primitives::{Buffer, Byte, Persistent, Rows, Secret};
use oubliette_protocol::{Action, Checked, CheckedPlan, Column, Halt, Statement, row_width};

use crate::Outcome;
use crate::catalog::Catalog;
use crate::checks::verdict::Verdict;
use crate::define::Definer;
use crate::mode::Mode;
use crate::query::Query;
use crate::sequence::{Drawn, Sequences};
use crate::storage::padding::PaddingLimit;
use crate::storage::table::Storage;
use crate::tables::for_the_user;
use crate::write::{Writer, load};

pub(crate) struct Executor<'a, 's, S: Persistent> {
    pub catalog: &'a mut Catalog,
    pub storage: &'a mut Storage<'s, S>,
    pub drawn: &'a mut Drawn,
    pub mode: Mode,
    pub padding_limit: PaddingLimit,
}

impl<S: Persistent> Executor<'_, '_, S> {
    /// Runs `statement`, whose secret part is `cells`.
    pub(crate) fn run(
        &mut self,
        statement: &Statement,
        cells: &[Byte],
    ) -> Result<Outcome<S>, Halt> {
        let checked = statement.check(&self.catalog.schemas)?;
        if cells.len() != statement.parameter_bytes() {
            return Err(load::wrong_length().into());
        }
        let (parameters, mut rest) = cells.split_at(row_width(&statement.parameters));
        if statement.scans_a_view(&self.catalog.schemas) {
            let (expanded, added) = self.catalog.expand_views(statement)?;
            let mut all = Buffer::zeroed(cells.len() + added.len())?;
            let mut start = 0;
            for part in [parameters, &added, rest] {
                all[start..][..part.len()].copy_from_slice(part);
                start += part.len();
            }
            let own = self.mode;
            self.mode = own.for_views();
            let outcome = self.run(&expanded, &all);
            self.mode = own;
            return outcome;
        }
        let (given, mode, padding_limit) =
            ((&statement.parameters[..], parameters), self.mode, self.padding_limit);
        let context = || Context::new(given.0, given.1);
        let (count, rows) = match (&checked, &statement.action) {
            (Checked::Draw(plan, shown), Action::Draw { calls, .. }) => {
                let (context, mut verdict) = (&context()?, Verdict::default());
                let rows = self.query(plan, context)?;
                verdict.note_faults(context);
                let Self { catalog, storage, drawn, .. } = self;
                let caller =
                    Sequences { catalog, space: storage.space, drawn, verdict: &mut verdict };
                let rows = caller.call(rows, plan.types(), calls, *shown)?;
                verdict.finish()?;
                (Secret::new(0), Some(rows))
            }
            (Checked::Query(plan) | Checked::Draw(plan, _), _) => {
                let context = &context()?;
                let rows = self.query(plan, context)?;
                context.finish()?;
                (Secret::new(0), Some(rows))
            }
            (Checked::Insert(insert), _) => {
                let (plans, Self { catalog, storage, drawn, .. }) =
                    (insert.plans().unwrap_or_default(), self);
                Writer::of(insert.table(), (mode, plans), catalog, storage, drawn)?.insert(
                    insert,
                    given,
                    rest,
                    padding_limit,
                )?
            }
            (Checked::Change(change), _) => {
                let (plans, Self { catalog, storage, drawn, .. }) =
                    (std::slice::from_ref(change.rows()), self);
                Writer::of(change.table(), (mode, plans), catalog, storage, drawn)?
                    .change(change, given)?
            }
            (Checked::Definition, Action::Several(steps)) => {
                self.storage.guard(self.catalog);
                let mut count = 0;
                for step in steps {
                    let cells = rest.split_off(..step.parameter_bytes()).unwrap_or_default();
                    count = if let Outcome::Changed(count) = self.run(step, cells)? {
                        count
                    } else {
                        0
                    };
                }
                return Ok(Outcome::Changed(count));
            }
            (Checked::Definition, action) => {
                let Self { catalog, storage, drawn, .. } = self;
                Definer { catalog, storage, drawn }.define(action, given, rest, padding_limit)?;
                (Secret::new(0), None)
            }
        };
        let Some(rows) = rows else { return Ok(Outcome::Changed(for_the_user(count))) };
        // The columns have no names, which stay at the client.
        let columns = checked.result().iter().map(|&ty| Column::new("", ty)).collect();
        Ok(Outcome::Rows { columns, rows })
    }

    fn query(&mut self, plan: &CheckedPlan, context: &Context) -> Result<Rows<S>, Halt> {
        let mut query =
            Query { catalog: self.catalog, context, mode: self.mode, storage: self.storage };
        query.result(plan).map_err(|error| context.halt(error))
    }
}
