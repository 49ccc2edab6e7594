//! `(a, b) IN (query)`.

use oubliette_protocol::{Comparison, Expr, Failure, Function, Result, SqlState, Type};
use sqlparser::ast;

use super::{Relation, Slot};
use crate::expr::{Binder, Resolution, Typed, common_kind, no_operator};
use crate::logical::Node;
use crate::names::refuse;

impl Binder<'_, '_> {
    /// As [`any`](Self::any), for a row of these `fields`.
    pub(super) fn any_row(
        &mut self,
        fields: &[&ast::Expr],
        comparison: Comparison,
        query: &ast::Query,
        filter: bool,
    ) -> Result<Typed> {
        refuse(&[(comparison != Comparison::Equal, "this comparison of a row with a query")])?;
        let values = fields.iter().map(|field| self.bind(field)).collect::<Result<Vec<_>>>()?;
        let Relation { mut node, slots } = self.subquery(query)?;
        if slots.len() != values.len() {
            let message =
                format!("the subquery must give {} columns, not {}", values.len(), slots.len());
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        }
        let mut pairs = Vec::new();
        for (value, slot) in values.into_iter().zip(&slots) {
            let terms = vec![value, Typed::column(slot).into()];
            let kind = common_kind(&terms, Resolution::Operands)
                .ok_or_else(|| no_operator("=", &terms))?;
            pairs.push(self.planner.unify(terms, kind, Resolution::Operands)?);
        }
        let equal = |pair: &Vec<Typed>| Typed::call(Function::Compare(comparison), pair.clone());
        let tests = pairs.iter().map(|pair| Ok(equal(pair)?.expr)).collect::<Result<Vec<_>>>()?;
        if filter {
            return Ok(self.planner.mark(node.filter(tests)));
        }
        node = self.planner.shared(node, slots.iter().map(|slot: &Slot| slot.id))?;
        let found = self.has_any(&node, tests.clone())?;
        let is_null = |value: &Expr| Expr::Call(Function::IsNull, vec![value.clone()]);
        // A member leaves the answer unknown if it differs in no field. For two fields, each way in
        // which that can be is a join on a key, or on none with a single row.
        let ways = match (&pairs[..], &tests[..]) {
            ([first, _], [a, b]) => {
                let [own, other] = [0, 1].map(|side| is_null(&first[side].expr));
                let mut ways = vec![(None, vec![a.clone(), is_null(b)])];
                for last in [b.clone(), is_null(b)] {
                    ways.push((Some(own.clone()), vec![last.clone()]));
                    ways.push((None, vec![other.clone(), last]));
                }
                ways
            }
            _ => vec![(None, vec![is_null(&Expr::Call(Function::And, tests))])],
        };
        let mut unknown = Vec::new();
        for (own, conditions) in ways {
            let mark = self.has_any(&node, conditions)?.expr;
            unknown.push(Expr::Call(Function::And, own.into_iter().chain([mark]).collect()));
        }
        self.true_or_unknown(
            vec![found],
            Typed::new(Expr::Call(Function::Or, unknown), Type::Boolean),
        )
    }

    /// Whether any of the `rows` meets the `conditions`.
    fn has_any(&mut self, rows: &Node, conditions: Vec<Expr>) -> Result<Typed> {
        self.planner.charge_step()?;
        let rows = self.planner.copy_node(&rows.clone().filter(conditions))?.0;
        Ok(self.planner.mark(rows))
    }
}
