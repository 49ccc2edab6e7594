//! `UNION` and `UNION ALL`.

use oubliette_protocol::{Expr, Failure, Plan, Result, SqlState};
use sqlparser::ast::{SetExpr, SetOperator, SetQuantifier};

use super::{Relation, Slot};
use crate::expr::{Binder, Term, Typed};
use crate::planner::Planner;

impl<'a> Planner<'a> {
    /// A run of unions, as one step, so that its length does not count as depth.
    pub(super) fn union<'q>(&mut self, body: &'q SetExpr) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        let (bodies, distinct) = flatten(body)?;
        let mut parts = Vec::new();
        for body in bodies {
            self.charge(1)?;
            parts.push(self.body(body, &[], &[])?);
        }
        let count = parts[0].slots.len();
        if let Some(other) = parts.iter().find(|part| part.slots.len() != count) {
            let message = format!("UNION has {count} columns and then {}", other.slots.len());
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        }

        let (mut rows, mut slots) = (vec![Vec::new(); parts.len()], Vec::new());
        for at in 0..count {
            let terms = parts.iter().map(|part| term(at, &part.slots[at])).collect();
            let column = Binder::new(self, &[], "UNION").alternatives(terms, "UNION")?;
            let shown = column.iter().map(|typed| typed.shown).max().unwrap_or(0);
            slots.push(Slot::new(parts[0].slots[at].name.clone(), column[0].ty, shown));
            rows.iter_mut().zip(column).for_each(|(row, typed)| row.push(typed.expr));
        }
        let convert =
            |(part, columns): (Relation, _)| Plan::Project { input: Box::new(part.plan), columns };
        let mut plans: Vec<_> = parts.into_iter().zip(rows).map(convert).collect();
        if distinct > 0 {
            let input = Box::new(Plan::Union(plans.drain(..distinct).collect()));
            let keys = (0..count).map(Expr::Column).collect();
            plans.insert(0, Plan::Aggregate { input, keys, aggregates: Vec::new() });
        }
        let plan = <[Plan; 1]>::try_from(plans).map_or_else(Plan::Union, |[only]| only);
        Ok(Relation { plan, slots })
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
