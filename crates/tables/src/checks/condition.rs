//! `CHECK` constraints.
//!
//! # Leakage
//! The form of the condition, and the number of rows.

use oubliette_operators::{Context, Stream, filter, for_each_batch};
use oubliette_primitives::{Buffer, Choice, Persistent, Result};
use oubliette_protocol::{Expr, Function, SqlState, row_width};

use crate::catalog::DAMAGED;
use crate::checks::constraints::Checker;
use crate::storage::convert::Conversion;

impl<S: Persistent> Checker<'_, '_, S> {
    /// Notes whether any of `rows`, which are for `table`, makes the constraint at this position
    /// false, if that is a check.
    pub(crate) fn condition_holds(
        &mut self,
        table: usize,
        at: usize,
        rows: &mut dyn Stream,
    ) -> Result<()> {
        let schema = &self.catalog.schemas[table];
        let constraint = &schema.constraints[at];
        let Some(planned) = constraint.check() else { return Ok(()) };
        let (name, table_name) = (&constraint.name, &schema.name);
        let types = Vec::from_iter(constraint.columns.iter().map(|&at| rows.types()[at]));
        let check = match planned.fitted(&types) {
            Ok(check) => check,
            Err(failure) => {
                self.verdict.note(
                    Choice::TRUE,
                    failure.state,
                    format!("check {name:?}: {failure}"),
                );
                return Ok(());
            }
        };

        let secrets = &self.catalog.tables[table].secrets.bytes;
        let mut stored = secrets.get(schema.parameters_start(at)..).ok_or(DAMAGED)?;
        let (mut cells, mut start) = (Buffer::zeroed(row_width(&check.parameters))?, 0);
        for (then, now) in planned.parameters.iter().zip(&check.parameters) {
            let cell = stored.split_off(..then.cell_width()).ok_or(DAMAGED)?;
            cells[start..][..cell.len()].copy_from_slice(cell);
            start += now.cell_width();
        }
        let context = &Context::new(&check.parameters, &cells)?;
        let conversion = Conversion::of(constraint.columns.iter().copied().zip(check.columns))?;
        let is_false = Expr::Call(Function::Not, vec![check.condition]);
        let mut found = Choice::FALSE;
        let mut faulty = filter(context, conversion.apply(rows)?, vec![&is_false])?;
        for_each_batch(self.storage.space, &mut *faulty, &mut |_, batch| {
            batch.live.iter().for_each(|live| found |= *live);
            Ok(())
        })?;
        self.verdict.note_faults(context);
        let message = format!("a row of {table_name:?} breaks check {name:?}");
        self.verdict.note(found, SqlState::CHECK_VIOLATION, message);
        Ok(())
    }
}
