//! `UNION`, `INTERSECT`, `EXCEPT` and `VALUES`, all of which put rows one after another.

use oubliette_protocol::{AggregateFunction, Expr, Failure, Function, Result, SqlState, Type};
use oubliette_protocol::{Bound, Comparison, SortKey};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

use super::select::push_column;
use super::{Relation, Slot};
use crate::expr::{Binder, Detail, Term, Typed};
use crate::logical::{ColumnId, Node, column};
use crate::names::refuse;
use crate::planner::Planner;

/// The parts of a union, each with the columns that it gives.
type Parts = Vec<(Node, Vec<ColumnId>)>;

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
        let compare = match set_quantifier {
            SetQuantifier::None | SetQuantifier::Distinct => Self::compare_sets,
            SetQuantifier::All => Self::compare_bags,
            _ => return Err(Failure::unsupported(format!("{op} {set_quantifier}"))),
        };
        self.enter()?;
        let parts = vec![self.body(left, &[], &[])?, self.body(right, &[], &[])?];
        self.leave();
        let (parts, slots) = self.align(parts, &op.to_string())?;
        Ok(Relation { node: compare(self, parts, ids(&slots), *op == Intersect)?, slots })
    }

    /// The distinct rows of the first part that are in the second, or that are not if not `shared`.
    fn compare_sets(&mut self, parts: Parts, columns: Vec<ColumnId>, shared: bool) -> Result<Node> {
        let keys = columns.iter().map(|&id| (id, column(id))).collect();
        let (both, is_second) = self.marked(parts, columns, [Some(false), Some(true)])?;
        let is_second = Typed::new(column(is_second), Type::Boolean);
        let all = self.new_aggregate(AggregateFunction::Min, Some(&is_second))?;
        let any = self.new_aggregate(AggregateFunction::Max, Some(&is_second))?;
        let not = |id| Expr::Call(Function::Not, vec![column(id)]);
        let conditions = if shared { vec![not(all.0), column(any.0)] } else { vec![not(any.0)] };
        Ok(both.aggregate(keys, vec![all, any]).filter(conditions))
    }

    /// The rows of the first part that have a partner of their own in the second, or that have none
    /// if not `shared`.
    fn compare_bags(&mut self, parts: Parts, columns: Vec<ColumnId>, shared: bool) -> Result<Node> {
        let (width, mut keys) = (columns.len(), columns.clone());
        let (both, mark) = self.marked(parts, columns, [None, Some(true)])?;
        keys.push(mark);
        let key = |column| SortKey { column, descending: false, nulls_first: true };
        let number = self.count_over(Vec::new(), width, [Bound::Partition, Bound::Row]);
        let partners =
            self.count_over(vec![column(mark)], width, [Bound::Partition, Bound::Partition]);
        let comparison = if shared { Comparison::LessOrEqual } else { Comparison::Greater };
        let conditions = vec![
            Expr::Call(Function::IsNull, vec![column(mark)]),
            Expr::Call(Function::Compare(comparison), vec![column(number.0), column(partners.0)]),
        ];
        let (keys, calls) = (keys.into_iter().map(key).collect(), vec![number, partners]);
        Ok(Node::Window { input: both.into(), keys, calls }.filter(conditions))
    }

    /// The rows of two parts, and one more column that holds the part's own of the `marks`.
    fn marked(
        &mut self,
        mut parts: Parts,
        mut columns: Vec<ColumnId>,
        marks: [Option<bool>; 2],
    ) -> Result<(Node, ColumnId)> {
        for ((part, given), mark) in parts.iter_mut().zip(marks) {
            let mark = (self.columns.add(Type::Boolean), self.constant(mark, Type::Boolean)?.expr);
            given.push(mark.0);
            *part = std::mem::take(part).map(vec![mark]);
        }
        let mark = self.columns.add(Type::Boolean);
        columns.push(mark);
        Ok((Node::Union { columns, parts }, mark))
    }

    /// A run of unions, as one step, so that its length does not count as depth.
    fn union<'q>(&mut self, body: &'q SetExpr) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        let (bodies, distinct) = flatten(body)?;
        let (mut parts, before, mut most) = (Vec::new(), self.joins, self.joins);
        for body in bodies {
            self.charge(1)?;
            parts.push(self.body(body, &[], &[])?);
            most = most.max(std::mem::replace(&mut self.joins, before));
        }
        self.joins = most;
        let (mut parts, slots) = self.align(parts, "UNION")?;
        let columns = ids(&slots);
        let union = |parts: Parts| Node::Union { columns: columns.clone(), parts };
        if distinct > 0 {
            let first = union(parts.drain(..distinct).collect()).distinct(&columns);
            parts.insert(0, (first, columns.clone()));
        }
        let node = <[_; 1]>::try_from(parts).map_or_else(union, |[(only, _)]| only);
        Ok(Relation { node, slots })
    }

    pub(super) fn values_query(&mut self, values: &ast::Values) -> Result<Relation<'static>> {
        let ast::Values { explicit_row, value_keyword, rows } = values;
        refuse(&[(*explicit_row || *value_keyword, "this spelling of VALUES")])?;
        let mut parts = Vec::new();
        for row in rows {
            let (mut values, mut slots) = (Vec::new(), Vec::new());
            for (number, expr) in (1..).zip(&row.content) {
                let term = Binder::new(self, &[], "VALUES").bind(expr)?;
                let untyped = term.untyped();
                let value = self.settle(term)?;
                let (name, id) = (format!("column{number}").into(), self.columns.add(value.ty));
                slots.push(Slot { untyped, ..Slot::new(name, value.ty, value.detail, id) });
                push_column(&mut values, value)?;
            }
            let row = self.join_subqueries(Node::OneRow, values.iter().map(|value| &value.expr));
            let columns = ids(&slots).into_iter().zip(values.into_iter().map(|value| value.expr));
            parts.push(Relation { node: row.map(columns.collect()), slots });
        }
        let (parts, slots) = self.align(parts, "VALUES")?;
        Ok(Relation { node: Node::Union { columns: ids(&slots), parts }, slots })
    }

    /// Converts one or more parts to common types, under the names of the first and new ids.
    fn align<'q>(
        &mut self,
        parts: Vec<Relation<'q>>,
        construct: &str,
    ) -> Result<(Parts, Vec<Slot<'q>>)> {
        let count = parts[0].slots.len();
        if let Some(other) = parts.iter().find(|part| part.slots.len() != count) {
            let message = format!("{construct} has {count} columns and then {}", other.slots.len());
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        }

        let (mut rows, mut slots) = (vec![Vec::new(); parts.len()], Vec::new());
        for at in 0..count {
            let terms = parts.iter().map(|part| term(&part.slots[at])).collect();
            let values = Binder::new(self, &[], "UNION").alternatives(terms, construct)?;
            let (ty, detail) = (values[0].ty, Detail::of_any(values.iter().map(|it| it.detail)));
            slots.push(Slot::new(
                parts[0].slots[at].name.clone(),
                ty,
                detail,
                self.columns.add(ty),
            ));
            rows.iter_mut().zip(values).for_each(|(row, value)| row.push(value));
        }
        let convert = |(part, values): (Relation, Vec<Typed>)| {
            let (own, mut computed) = (ids(&part.slots).into_iter().collect(), Vec::new());
            let given =
                values.into_iter().map(|value| self.name(value, &own, &mut computed)).collect();
            (part.node.map(computed), given)
        };
        Ok((parts.into_iter().zip(rows).map(convert).collect(), slots))
    }
}

fn ids(slots: &[Slot<'_>]) -> Vec<ColumnId> {
    slots.iter().map(|slot| slot.id).collect()
}

fn term(slot: &Slot<'_>) -> Term {
    slot.untyped.clone().map_or_else(|| Typed::column(slot).into(), Term::Literal)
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
