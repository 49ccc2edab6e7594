//! Subqueries in expressions.
//!
//! One that has no outer reference and gives one value becomes a parameter, which is computed once.
//! Any other stands in its expression as a column, and waits until the rows that it is asked of are
//! known. [`Planner::join_subqueries`] then joins it to them.

use std::collections::BTreeMap;

use oubliette_protocol::{Aggregate, AggregateFunction, Comparison, Expr, Failure, Function};
use oubliette_protocol::{Result, SqlState, Type};
use sqlparser::ast;

use super::{Relation, Slot};
use crate::expr::{Binder, Literal, Resolution, Typed, common_kind, no_operator, row_fields};
use crate::logical::{ColumnId, ColumnSet, JoinKind, Node, Steps, column, columns_of, substitute};
use crate::planner::Planner;
use crate::rules::extremes;

#[derive(Default)]
pub(crate) struct Subqueries {
    /// The rows and the column that each parameter for a subquery stands for.
    pub(crate) values: BTreeMap<usize, (Node, ColumnId)>,
    /// Joins and tests of membership whose first input is yet to come, each with what it adds.
    pub(crate) waiting: Vec<(ColumnSet, Node)>,
    /// The columns of each query around the one being bound, the innermost last.
    pub(crate) outer: Vec<Vec<Slot<'static>>>,
    /// Those of the earlier items in the `FROM` that is being bound.
    pub(super) lateral: Vec<Slot<'static>>,
    pub(crate) steps: Steps,
}

impl Subqueries {
    /// Whether `expr` and its subqueries read columns, and only those of queries further out.
    pub(crate) fn reads_only_outer(&self, expr: &Expr) -> bool {
        let mut read: ColumnSet = columns_of(expr).collect();
        for (added, node) in self.waiting.iter().rev() {
            if !read.is_disjoint(added) {
                read = &(&read - added) | &node.outer_references();
            }
        }
        let is_outer = |id: &ColumnId| self.outer.iter().flatten().any(|slot| slot.id == *id);
        !read.is_empty() && read.iter().all(is_outer)
    }
}

impl Binder<'_, '_> {
    /// `(query)`, as a value.
    pub(crate) fn scalar_query(&mut self, query: &ast::Query) -> Result<Typed> {
        let (node, id, value) = self.one_column(query)?;
        if node.outer_references().is_empty() {
            return Ok(Typed { expr: self.planner.value_of(node, id)?, ..value });
        }
        let (total, expr) = match node {
            node if node.is_total() => (node, value.expr),
            Node::Map { input, columns } if input.is_total() => {
                let mut expr = value.expr;
                let computed = |part: &Expr| columns.iter().find(|(id, _)| *part == column(*id));
                substitute(&mut expr, &mut |part| computed(part).map(|(_, expr)| expr.clone()));
                (*input, expr)
            }
            rows => {
                let least = self.planner.new_aggregate(AggregateFunction::Min, Some(&value))?;
                let count = self.planner.new_aggregate(AggregateFunction::Count, None)?;
                let expr = Expr::Call(Function::Single, vec![column(least.0), column(count.0)]);
                (rows.aggregate(Vec::new(), vec![least, count]), expr)
            }
        };
        self.planner.wait(total.outputs(), JoinKind::Scalar, total);
        Ok(Typed { expr, ..value })
    }

    /// `EXISTS (query)`.
    pub(crate) fn exists(&mut self, query: &ast::Query) -> Result<Typed> {
        let node = self.subquery(query)?.node;
        if !node.outer_references().is_empty() {
            return Ok(self.planner.mark(node));
        }
        let count = self.planner.new_aggregate(AggregateFunction::Count, None)?;
        let (id, total) = (count.0, node.aggregate(Vec::new(), vec![count]));
        let count = Typed::new(self.planner.value_of(total, id)?, Type::BigInt);
        self.planner.compare(count.into(), Comparison::Greater, Literal::number("0")?.into())
    }

    /// `value COMPARISON ANY (query)`, of which `IN` is a case. In a `filter`, it may be false in
    /// place of NULL.
    pub(crate) fn any(
        &mut self,
        value: &ast::Expr,
        comparison: Comparison,
        query: &ast::Query,
        filter: bool,
    ) -> Result<Typed> {
        if let Some(fields) = row_fields(value) {
            return self.any_row(&fields, comparison, query, filter);
        }
        let value = self.bind(value)?;
        let (node, _, member) = self.one_column(query)?;
        let terms = vec![value, member.into()];
        let kind =
            common_kind(&terms, Resolution::Operands).ok_or_else(|| no_operator("=", &terms))?;
        let operands = self.planner.unify(terms, kind, Resolution::Operands)?;
        if comparison != Comparison::Equal {
            return self.any_unequal(comparison, operands, node);
        }
        if node.outer_references().is_empty() {
            let (mut computed, mark) = (Vec::new(), self.planner.columns.add(Type::Boolean));
            let member = self.planner.name(operands[1].clone(), &node.outputs(), &mut computed);
            let (value, set) = (operands[0].expr.clone(), node.map(computed).into());
            let test = Node::Member { input: Box::default(), value, set, member, mark };
            self.planner.subqueries.waiting.push(([mark].into(), test));
            return Ok(Typed::new(column(mark), Type::Boolean));
        }
        let equal = Typed::call(Function::Compare(comparison), operands)?.expr;
        let unknown = node.clone().filter(vec![Expr::Call(Function::IsNull, vec![equal.clone()])]);
        let found = self.planner.mark(node.filter(vec![equal]));
        if filter {
            return Ok(found);
        }
        let unknown = self.planner.copy_node(&unknown)?.0;
        let unknown = self.planner.mark(unknown);
        self.true_or_unknown(vec![found], unknown)
    }

    /// Some member compares so with the value if the greatest or the least does.
    fn any_unequal(
        &mut self,
        comparison: Comparison,
        operands: Vec<Typed>,
        rows: Node,
    ) -> Result<Typed> {
        let (value, member) = (&operands[0], &operands[1]);
        let is_null = Typed::call(Function::IsNull, vec![member.clone()])?;
        let mut aggregates =
            vec![self.planner.new_aggregate(AggregateFunction::Max, Some(&is_null))?];
        let has_null = Typed::new(column(aggregates[0].0), Type::Boolean);
        let mut tests = Vec::new();
        for &extreme in extremes(comparison.mirrored()) {
            let aggregate = self.planner.new_aggregate(extreme, Some(member))?;
            let pair = vec![self.again(value)?, Typed::new(column(aggregate.0), member.ty)];
            tests.push(Typed::call(Function::Compare(comparison), pair)?);
            aggregates.push(aggregate);
        }
        let total = rows.aggregate(Vec::new(), aggregates);
        self.planner.wait(total.outputs(), JoinKind::Scalar, total);
        let has_rows = Typed::call(Function::IsNull, vec![has_null.clone()])?.negated_if(true)?;
        Typed::call(Function::And, vec![has_rows, self.true_or_unknown(tests, has_null)?])
    }

    /// The OR of the `tests`, with NULL for false where it is `unknown`.
    pub(super) fn true_or_unknown(
        &mut self,
        mut tests: Vec<Typed>,
        unknown: Typed,
    ) -> Result<Typed> {
        let null = self.planner.null(Type::Boolean)?;
        tests.push(Typed::call(Function::And, vec![unknown, null])?);
        Typed::call(Function::Or, tests)
    }

    fn one_column(&mut self, query: &ast::Query) -> Result<(Node, ColumnId, Typed)> {
        let Relation { node, slots } = self.subquery(query)?;
        let [slot] = &slots[..] else {
            let message = format!("the subquery must give one column, not {}", slots.len());
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        };
        Ok((node, slot.id, Typed::column(slot)))
    }

    pub(super) fn subquery(&mut self, query: &ast::Query) -> Result<Relation<'static>> {
        self.planner.charge_step()?;
        self.planner.spend(self.slots.len())?;
        self.planner.subqueries.outer.push(self.slots.iter().map(Slot::to_static).collect());
        let Relation { node, slots } = self.planner.query(query, &[])?;
        self.planner.subqueries.outer.pop();
        self.planner.spend(node.size())?;
        super::random::check_draws(&node)?;
        Ok(Relation { node, slots: slots.iter().map(Slot::to_static).collect() })
    }
}

impl Planner<'_> {
    fn value_of(&mut self, node: Node, id: ColumnId) -> Result<Expr> {
        let at = self.parameters.push_computed(self.columns.ty(id))?;
        self.subqueries.values.insert(at, (node, id));
        Ok(Expr::Parameter(at))
    }

    /// Whether `rows` has any.
    pub(super) fn mark(&mut self, rows: Node) -> Typed {
        let mark = self.columns.add(Type::Boolean);
        self.wait([mark].into(), JoinKind::Mark(mark), rows);
        Typed::new(column(mark), Type::Boolean)
    }

    fn wait(&mut self, added: ColumnSet, kind: JoinKind, right: Node) {
        self.subqueries.waiting.push((added, Node::OneRow.join(kind, right, Vec::new())));
    }

    /// An aggregate, with a new column for it.
    pub(crate) fn new_aggregate(
        &mut self,
        function: AggregateFunction,
        argument: Option<&Typed>,
    ) -> Result<(ColumnId, Aggregate)> {
        let ty = function.result(argument.map_or(Type::Boolean, |value| value.ty))?;
        let argument = argument.map(|value| value.expr.clone());
        Ok((self.columns.add(ty), Aggregate { function, argument, distinct: false }))
    }

    /// The rows of `node`, with the columns of those waiting subqueries that `exprs` read.
    pub(crate) fn join_subqueries<'e>(
        &mut self,
        mut node: Node,
        exprs: impl IntoIterator<Item = &'e Expr>,
    ) -> Node {
        if self.subqueries.waiting.is_empty() {
            return node;
        }
        let mut read: ColumnSet = exprs.into_iter().flat_map(columns_of).collect();
        // A subquery may read those that were bound before it.
        let mut due = Vec::new();
        for at in (0..self.subqueries.waiting.len()).rev() {
            if !self.subqueries.waiting[at].0.is_disjoint(&read) {
                let step = self.subqueries.waiting.remove(at).1;
                read.extend(step.outer_references());
                due.push(step);
            }
        }
        for mut step in due.into_iter().rev() {
            *step.inputs_mut()[0] = node;
            node = step;
        }
        node
    }

    /// The rows of `node` that meet `conditions`, which may read waiting subqueries.
    pub(crate) fn filter(&mut self, node: Node, conditions: Vec<Expr>) -> Node {
        conditions.into_iter().fold(node, |node, condition| {
            match self.join_subqueries(node, [&condition]) {
                Node::Filter { input, mut conditions } => {
                    conditions.push(condition);
                    input.filter(conditions)
                }
                node => node.filter(vec![condition]),
            }
        })
    }
}
