//! From a checked plan to its rows.
//!
//! The [`optimizer`] turns a plan into a tree of [`Step`]s, from the catalog and the settings alone.
//! [`run`] makes that tree into a chain of operators, and [`mod@explain`] makes it into text.

mod bounds;
mod explain;
mod look_up;
mod optimizer;
mod picked;
mod probe;
mod run;
mod step;

use oubliette_operators::{BoxStream, Context, Layout, Reader, Selected, select};
use oubliette_primitives::{Persistent, Result, Rows};
use oubliette_protocol::{CheckedChange, CheckedPlan, Type};

use crate::catalog::Catalog;
use crate::mode::Mode;
use crate::storage::stoppable::Stoppable;
use crate::storage::table::Storage;
pub(crate) use explain::explain;
use optimizer::Optimizer;
pub(crate) use optimizer::is_padded;
use step::{Operator, Step};

pub(crate) struct Query<'a, 'c, 's, S: Persistent> {
    pub catalog: &'c Catalog,
    pub context: &'a Context,
    pub mode: Mode,
    pub storage: &'c mut Storage<'s, S>,
}

/// Where dead rows may lie among the live ones.
#[derive(Clone, Copy, PartialEq)]
enum Dead {
    Anywhere,
    Last,
}

impl<'a, S: Persistent + 'a> Query<'a, '_, '_, S> {
    /// The rows of `plan`, to be stored, and whether some may be
    /// [absent](oubliette_protocol::ABSENT_ROW). Those come last, since whoever reads the table
    /// sees its free slots, and may have no grant on the rows that they would stand for.
    pub(crate) fn rows(&mut self, plan: &CheckedPlan<'a>) -> Result<(Rows<S>, bool)> {
        let _stoppable = Stoppable::allow(self.storage.space);
        let optimizer = Optimizer::new(self.catalog, self.mode, plan);
        let rows = self.hold(&optimizer.result(Reader::Product)?, plan.types(), Dead::Last)?;
        let is_sparse =
            optimizer.is_padded() || (rows.is_sparse && !self.mode.settings.exact_counts);
        Ok((if is_sparse { rows.into_blanked() } else { rows.into_dense() }?, is_sparse))
    }

    /// The rows of `plan` for the client. Any may be [absent](oubliette_protocol::ABSENT_ROW).
    /// For the reader of a view those come last, or the gaps would tell of the rows that it hides.
    pub(crate) fn result(&mut self, plan: &CheckedPlan<'a>) -> Result<Rows<S>> {
        let _stoppable = Stoppable::allow(self.storage.space);
        let optimizer = Optimizer::new(self.catalog, self.mode, plan);
        let dead = if self.mode.reads_a_view { Dead::Last } else { Dead::Anywhere };
        let held = self.hold(&optimizer.result(Reader::Client)?, plan.types(), dead)?;
        let mut rows = held.into_blanked()?;
        self.context.check_result(plan.types(), &mut rows).map(|()| rows)
    }

    /// Each row of a `change` once, and whether they [keep the order](Step::keeps_slot_order) of
    /// their slots.
    pub(crate) fn changed(&mut self, change: &CheckedChange<'a>) -> Result<(BoxStream<'a>, bool)> {
        let step = Optimizer::changed(self.catalog, self.mode, change)?;
        Ok((self.stream(&step)?, step.keeps_slot_order(self.catalog)))
    }

    fn hold(&mut self, step: &Step<'a>, types: &[Type], dead: Dead) -> Result<Selected<S>> {
        let (space, layout) = (self.storage.space, Layout::plain(types, &step.needed));
        let input = &mut *self.stream(step.unselected())?;
        let mut held = match step.operator {
            Operator::Select(selection) => {
                select(space, self.storage.forest.random(), self.context, input, &layout, selection)
            }
            _ => Selected::all(space, self.context, input, &layout),
        }?;
        // A select that has dropped any rows has put the live ones first.
        if dead == Dead::Last && held.is_sparse && held.rows.len() == input.rows() {
            held.rows.compact(Layout::is_live)?;
        }
        Ok(held)
    }
}
