//! Windows and series.

use oubliette_operators::{Count, Needed, Reader, Windows};
use oubliette_primitives::Result;
use oubliette_protocol::{Expr, Plan, SortKey, WindowCall};

use super::{ALL, Demand, Optimizer, leaf};
use crate::query::step::{Operator, Step};

impl<'a> Optimizer<'_, 'a> {
    #[inline(never)]
    pub(super) fn window(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        (keys, calls): (&'a [SortKey], &'a [WindowCall]),
        Demand { needed, is_result, .. }: Demand,
    ) -> Result<Step<'a>> {
        let windows = Windows { keys, is_sorted: false, calls };
        let read =
            windows.held(input.width(), &needed).and_columns(keys.iter().map(|key| key.column));
        let input = self.step(input, Demand { needed: read, wanted: ALL, is_result })?;
        let is_sorted = is_sorted(&input, keys);
        let input = self.gathered(input, Reader::Sort, is_result);
        Ok(Step::over(input, plan, needed, Operator::Window(Windows { is_sorted, ..windows })))
    }

    #[inline(never)]
    pub(super) fn repeat(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        demand: Demand,
    ) -> Result<Step<'a>> {
        let last = input.width().saturating_sub(1);
        let input = self.input(input, Needed::and_columns(demand.needed.clone(), [last]))?;
        let (count, rows) = match self.pairs {
            Some(padding) => {
                let rows = padding.max(input.rows.unwrap_or(0));
                (Count::Padded(rows), Some(rows))
            }
            None => (self.count(false, ALL), None),
        };
        let step = leaf(plan, demand.needed, Operator::Repeat(count), rows, rows.is_some());
        Ok(Step { inputs: vec![input], ..step })
    }
}

/// Whether the live rows of `step` are known to be in the order of `keys`.
pub(super) fn is_sorted(step: &Step, keys: &[SortKey]) -> bool {
    order_of(step).is_some_and(|order| order.starts_with(keys))
}

/// Whether the live rows of `step` that are equal in `keys` are known to lie together.
pub(super) fn is_grouped(step: &Step, keys: &[Expr]) -> bool {
    let order = order_of(step).unwrap_or_default();
    let Some(first @ [_, ..]) = order.get(..keys.len()) else { return false };
    let first = Vec::from_iter(first.iter().map(|key| Expr::Column(key.column)));
    keys.iter().all(|key| first.contains(key)) && first.iter().all(|key| keys.contains(key))
}

fn order_of(step: &Step) -> Option<Vec<SortKey>> {
    match step.operator {
        Operator::Window(Windows { keys, is_sorted: false, .. }) | Operator::Sort(keys, _) => {
            Some(keys.to_vec())
        }
        Operator::Window(_) | Operator::Filter(_) | Operator::Select(_) => {
            order_of(&step.inputs[0])
        }
        Operator::Project(columns) => {
            let moved = |key: SortKey| {
                let column = columns.iter().position(|value| *value == Expr::Column(key.column))?;
                Some(SortKey { column, ..key })
            };
            Some(order_of(&step.inputs[0])?.into_iter().map_while(moved).collect())
        }
        _ => None,
    }
}
