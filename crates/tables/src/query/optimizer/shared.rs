//! Steps that are computed once, and read by several others.

use std::collections::BTreeMap;

use oubliette_operators::{Needed, Shared};
use oubliette_primitives::{Error, Result};
use oubliette_protocol::{Expr, Plan, Type};

use super::{Demand, Optimizer, leaf};
use crate::query::bounds::Bounds;
use crate::query::step::{Operator, Step};

/// The place of each step's rows, by its name, and what is public about them.
pub(super) type Named<'a> = BTreeMap<usize, Held<'a>>;

pub(super) struct Held<'a> {
    place: Shared<'a>,
    rows: Option<u64>,
    is_sparse: bool,
    bounds: Box<Bounds>,
}

impl<'a> Optimizer<'_, 'a> {
    #[inline(never)]
    pub(super) fn with(
        &self,
        plan: &'a Plan,
        steps: &'a [(usize, Plan)],
        input: &'a Plan,
        demand: Demand,
    ) -> Result<Step<'a>> {
        let (outer, mut inputs) = (self.named.take(), Vec::new());
        for (name, plan) in steps {
            // A join may yet read the step, and will follow its columns back to their tables.
            self.needs_trails.set(self.shows_classes());
            let (step, place) = (self.input(plan, Needed::all(plan.width()))?, Shared::default());
            let (Step { rows, is_sparse, .. }, bounds) = (&step, step.bounds.clone());
            let held = Held { place: place.clone(), rows: *rows, is_sparse: *is_sparse, bounds };
            self.named.borrow_mut().insert(*name, held);
            inputs.push(Step::over(step, plan, Needed::default(), Operator::Hold(*name, place)));
        }
        let needed = demand.needed.clone();
        let mut step = Step::over(self.step(input, demand)?, plan, needed, Operator::With);
        self.named.replace(outer);
        step.inputs.splice(..0, inputs);
        Ok(step)
    }

    #[inline(never)]
    pub(super) fn shared(
        &self,
        plan: &'a Plan,
        name: usize,
        columns: &'a [(usize, Type)],
        demand: Demand,
    ) -> Result<Step<'a>> {
        let named = self.named.borrow();
        let held = named.get(&name).ok_or(Error::Invalid("no such step"))?;
        let picked = Vec::from_iter(columns.iter().map(|(at, _)| Expr::Column(*at)));
        let operator = Operator::Shared(name, held.place.clone(), columns);
        let bounds = held.bounds.projected(&picked).into();
        Ok(Step { bounds, ..leaf(plan, demand.needed, operator, held.rows, held.is_sparse) })
    }
}
