//! `UNION`, `INTERSECT`, `EXCEPT` and `VALUES`, all of which put rows one after another.

use oubliette_protocol::{Aggregate, AggregateFunction, Expr, Failure, Function, Plan, Result};
use oubliette_protocol::{SqlState, Type};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::select::push_column;
use super::walk::pick;
use super::{Relation, Slot};
use crate::expr::{Binder, Detail, Term, Typed};
use crate::names::refuse;
use crate::planner::Planner;

impl<'a> Planner<'a> {
    pub(super) fn set_operation<'q>(&mut self, body: &'q SetExpr) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        use SetOperator::{Except, Intersect};
        let SetExpr::SetOperation { left, op: op @ (Intersect | Except), set_quantifier, right } =
            body
        else {
            return self.union(body);
        };
        if !matches!(set_quantifier, SetQuantifier::None | SetQuantifier::Distinct) {
            return Err(Failure::unsupported(format!("{op} {set_quantifier}")));
        }
        self.enter()?;
        let parts = vec![self.body(left, &[], &[])?, self.body(right, &[], &[])?];
        self.leave();
        let (plans, slots) = self.align(parts, &op.to_string())?;
        Ok(Relation { plan: self.compare_sets(plans, *op == Intersect)?, slots })
    }

    /// The distinct rows of the first plan that are in the second, or that are not if not `shared`.
    fn compare_sets(&mut self, plans: Vec<Plan>, shared: bool) -> Result<Plan> {
        let width = plans[0].width();
        let mut marked = Vec::new();
        for (plan, is_second) in plans.into_iter().zip([false, true]) {
            let mark = self.constant(is_second, Type::Boolean)?.expr;
            let columns = (0..width).map(Expr::Column).chain([mark]).collect();
            marked.push(Plan::Project { input: Box::new(plan), columns });
        }
        let marks = [AggregateFunction::Min, AggregateFunction::Max].map(|function| Aggregate {
            function,
            argument: Some(Expr::Column(width)),
            distinct: false,
        });
        let (input, keys) = (Box::new(Plan::Union(marked)), (0..width).map(Expr::Column).collect());
        let input = Box::new(Plan::Aggregate { input, keys, aggregates: marks.into() });
        let not = |at| Expr::Call(Function::Not, vec![Expr::Column(at)]);
        let condition = match shared {
            true => Expr::Call(Function::And, vec![not(width), Expr::Column(width + 1)]),
            false => not(width + 1),
        };
        Ok(pick(Plan::Filter { input, condition }, 0..width))
    }

    /// A run of unions, as one step, so that its length does not count as depth.
    fn union<'q>(&mut self, body: &'q SetExpr) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        let (bodies, distinct) = flatten(body)?;
        let mut parts = Vec::new();
        for body in bodies {
            self.charge(1)?;
            parts.push(self.body(body, &[], &[])?);
        }
        let (mut plans, slots) = self.align(parts, "UNION")?;
        if distinct > 0 {
            let input = Box::new(Plan::Union(plans.drain(..distinct).collect()));
            let keys = (0..slots.len()).map(Expr::Column).collect();
            plans.insert(0, Plan::Aggregate { input, keys, aggregates: Vec::new() });
        }
        let plan = <[Plan; 1]>::try_from(plans).map_or_else(Plan::Union, |[only]| only);
        Ok(Relation { plan, slots })
    }

    pub(super) fn values_query(&mut self, values: &ast::Values) -> Result<Relation<'static>> {
        let ast::Values { explicit_row, value_keyword, rows } = values;
        refuse(&[(*explicit_row || *value_keyword, "this spelling of VALUES")])?;
        let mut parts = Vec::new();
        for row in rows {
            let (mut columns, mut slots) = (Vec::new(), Vec::new());
            for (number, expr) in (1..).zip(&row.content) {
                let term = Binder::new(self, &[], "VALUES").bind(expr)?;
                let untyped = term.untyped();
                let Typed { expr, ty, detail } = self.settle(term)?;
                push_column(&mut columns, expr)?;
                let name = format!("column{number}").into();
                slots.push(Slot { untyped, ..Slot::new(name, ty, detail) });
            }
            let input = Box::new(self.test_members(Plan::OneRow, &mut columns)?);
            parts.push(Relation { plan: Plan::Project { input, columns }, slots });
        }
        let (plans, slots) = self.align(parts, "VALUES")?;
        Ok(Relation { plan: Plan::Union(plans), slots })
    }

    /// Converts one or more parts to common types, under the names of the first.
    fn align<'q>(
        &mut self,
        parts: Vec<Relation<'q>>,
        construct: &str,
    ) -> Result<(Vec<Plan>, Vec<Slot<'q>>)> {
        let count = parts[0].slots.len();
        if let Some(other) = parts.iter().find(|part| part.slots.len() != count) {
            let message = format!("{construct} has {count} columns and then {}", other.slots.len());
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        }

        let (mut rows, mut slots) = (vec![Vec::new(); parts.len()], Vec::new());
        for at in 0..count {
            let terms = parts.iter().map(|part| term(at, &part.slots[at])).collect();
            let column = Binder::new(self, &[], "UNION").alternatives(terms, construct)?;
            let detail = Detail::of_any(column.iter().map(|typed| typed.detail));
            slots.push(Slot::new(parts[0].slots[at].name.clone(), column[0].ty, detail));
            rows.iter_mut().zip(column).for_each(|(row, typed)| row.push(typed.expr));
        }
        let convert =
            |(part, columns): (Relation, _)| Plan::Project { input: Box::new(part.plan), columns };
        Ok((parts.into_iter().zip(rows).map(convert).collect(), slots))
    }
}

fn term(at: usize, slot: &Slot<'_>) -> Term {
    slot.untyped.clone().map_or_else(|| Typed::column(at, slot).into(), Term::Literal)
}

/// The operands of a run of unions, and how many of the first lose their duplicates: all those up
/// to the last `UNION` without `ALL`.
fn flatten(mut body: &SetExpr) -> Result<(Vec<&SetExpr>, usize)> {
    let (mut bodies, mut after_distinct) = (Vec::new(), None);
    while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
        match (op, set_quantifier) {
            (SetOperator::Union, SetQuantifier::All) => {}
            (SetOperator::Union, SetQuantifier::None | SetQuantifier::Distinct) => {
                after_distinct.get_or_insert(bodies.len());
            }
            (SetOperator::Union, _) => return Err(Failure::unsupported("UNION BY NAME")),
            (SetOperator::Intersect | SetOperator::Except, _) => break,
            _ => return Err(Failure::unsupported(op)),
        }
        bodies.push(&**right);
        body = left;
    }
    bodies.push(body);
    bodies.reverse();
    let distinct = after_distinct.map_or(0, |after| bodies.len() - after);
    Ok((bodies, distinct))
}
