//! Subqueries in expressions. None may refer to the query around it, so each is computed once.
//!
//! A subquery that gives one value becomes a parameter, which a [`Plan::Let`] around its query
//! sets. `value IN (subquery)` is bound as `value = parameter`, with the parameter standing for the
//! set, and so can be grouped and moved like any expression. Once its step is known,
//! [`Planner::test_members`] replaces it with the column that a [`Plan::Member`] adds.

use std::collections::BTreeMap;

use oubliette_protocol::{
    Action, Result, Source, SqlState, Subqueries as OfChange, Type, find_table,
};
use oubliette_protocol::{Aggregate, AggregateFunction, Comparison, Expr, Failure, Function, Plan};
use sqlparser::ast;

use super::walk::{conjuncts, parts};
use super::{Relation, Slot, prune, resolve};
use crate::expr::{Binder, Literal, Meeting, Typed, common_kind, no_operator};
use crate::names::place;
use crate::planner::Planner;

/// Parameters, each with the plan of its value.
type Values = Vec<(usize, Plan)>;

#[derive(Default)]
pub(crate) struct Subqueries {
    /// Those of the query or the statement being planned.
    values: Values,
    /// The set that each parameter stands for.
    sets: BTreeMap<usize, Plan>,
    /// The columns of each query around the one being planned.
    outer: Vec<Vec<Slot<'static>>>,
}

impl Subqueries {
    /// Starts a query, and gives what to [`close`](Self::close) it with.
    pub(super) fn open(&mut self) -> Values {
        std::mem::take(&mut self.values)
    }

    /// Makes `plan` compute the values of its subqueries first, in the order in which they were met.
    pub(super) fn close(&mut self, outer: Values, plan: Plan) -> Plan {
        let values = std::mem::replace(&mut self.values, outer);
        values.into_iter().rfold(plan, |input, (parameter, value)| Plan::Let {
            input: Box::new(input),
            parameter,
            value: Box::new(value),
        })
    }

    /// Whether `IN (subquery)` stands anywhere in `expr`.
    pub(super) fn tests_members(&self, expr: &Expr) -> bool {
        match expr {
            Expr::Column(_) => false,
            Expr::Parameter(at) => self.sets.contains_key(at),
            Expr::Within { value, .. } => self.tests_members(value),
            Expr::Call(_, operands) => operands.iter().any(|each| self.tests_members(each)),
        }
    }

    /// The failure to find the column `names`, or a refusal if a query further out has it.
    pub(crate) fn explain(&self, failure: Failure, names: &[ast::Ident]) -> Failure {
        let unknown = match names {
            [_] => SqlState::UNDEFINED_COLUMN,
            _ => SqlState::UNDEFINED_TABLE,
        };
        let is_outer = self.outer.iter().any(|slots| resolve(slots, names).is_ok());
        match names.first() {
            Some(first) if failure.state == unknown && is_outer => {
                let refusal = Failure::unsupported("a correlated subquery");
                place(refusal.with_help("write it as a join"), first.span.start)
            }
            _ => failure,
        }
    }
}

impl Binder<'_, '_> {
    /// `(query)`, as a value.
    pub(crate) fn scalar_query(&mut self, query: &ast::Query) -> Result<Typed> {
        let (plan, column) = self.one_column(query)?;
        Ok(Typed { expr: self.planner.value_of(plan, column.ty)?, ..column })
    }

    /// `EXISTS (query)`.
    pub(crate) fn exists(&mut self, query: &ast::Query) -> Result<Typed> {
        let input = Box::new(self.subquery(query)?.0);
        let count =
            Aggregate { function: AggregateFunction::Count, argument: None, distinct: false };
        let plan = Plan::Aggregate { input, keys: Vec::new(), aggregates: vec![count] };
        let ty = Type::BigInt;
        let count = Typed::new(self.planner.value_of(plan, ty)?, ty);
        self.planner.compare(count.into(), Comparison::Greater, Literal::number("0")?.into())
    }

    /// `value IN (query)`.
    pub(crate) fn is_member(&mut self, value: &ast::Expr, query: &ast::Query) -> Result<Typed> {
        let value = self.bind(value)?;
        let (plan, member) = self.one_column(query)?;
        let terms = vec![value, member.into()];
        let kind =
            common_kind(&terms, Meeting::Operands).ok_or_else(|| no_operator("=", &terms))?;
        let mut operands = self.planner.unify(terms, kind, Meeting::Operands)?;
        let at = self.planner.parameters.push_computed(operands[1].ty)?;
        let columns = vec![std::mem::replace(&mut operands[1].expr, Expr::Parameter(at))];
        self.planner.subqueries.sets.insert(at, Plan::Project { input: Box::new(plan), columns });
        Typed::call(Function::Compare(Comparison::Equal), operands)
    }

    fn one_column(&mut self, query: &ast::Query) -> Result<(Plan, Typed)> {
        let (plan, columns) = self.subquery(query)?;
        let [column] = <[Typed; 1]>::try_from(columns).map_err(|columns| {
            let message = format!("the subquery must give one column, not {}", columns.len());
            Failure::new(SqlState::SYNTAX_ERROR, message)
        })?;
        Ok((plan, column))
    }

    fn subquery(&mut self, query: &ast::Query) -> Result<(Plan, Vec<Typed>)> {
        self.planner.charge_step()?;
        self.planner.spend(self.slots.len())?;
        self.planner.subqueries.outer.push(self.slots.iter().map(Slot::to_static).collect());
        let Relation { plan, slots } = self.planner.query(query, &[])?;
        self.planner.subqueries.outer.pop();
        Ok((plan, slots.iter().enumerate().map(|(at, slot)| Typed::column(at, slot)).collect()))
    }
}

impl Planner<'_> {
    /// Plans any statement but a query, and makes it compute the subqueries that it has met.
    pub(crate) fn write_with_subqueries(&mut self, statement: &ast::Statement) -> Result<Action> {
        let mut action = self.write(statement)?;
        if self.subqueries.values.is_empty() && self.subqueries.sets.is_empty() {
            return Ok(action);
        }
        match &mut action {
            Action::Insert { source: Source::Plans(plans), .. } => {
                for plan in plans {
                    // The last step stays last, since it tells which values are defaults.
                    let Plan::Project { input, columns } = plan else { continue };
                    if **input == Plan::OneRow {
                        let row = self.test_members(Plan::OneRow, columns.iter_mut())?;
                        let row = self.subqueries.close(Vec::new(), row);
                        let width = row.width();
                        **input = prune(row, width);
                    }
                }
            }
            Action::Update { assignments, .. }
                if assignments.iter().any(|(_, value)| self.subqueries.tests_members(value)) =>
            {
                return Err(Failure::unsupported("IN (subquery) in SET"));
            }
            Action::Update { table, condition, subqueries, .. }
            | Action::Delete { table, condition, subqueries } => {
                *subqueries = self.subqueries_of_change(table, condition)?;
            }
            _ => return Err(Failure::unsupported("a subquery in this statement")),
        }
        Ok(action)
    }

    /// Takes out of `condition` the parts that test members.
    fn subqueries_of_change(
        &mut self,
        table: &str,
        condition: &mut Option<Expr>,
    ) -> Result<OfChange> {
        let parts = condition.take().into_iter().flat_map(conjuncts);
        let (mut conditions, early): (Vec<_>, Vec<_>) =
            parts.partition(|each| self.subqueries.tests_members(each));
        if !early.is_empty() {
            *condition = Some(self.simplify_filter(Expr::Call(Function::And, early)));
        }
        let columns = (0..find_table(self.tables, table)?.columns.len()).collect();
        let scan = Plan::Scan { table: table.into(), columns };
        let (mut plan, mut members) = (self.test_members(scan, &mut conditions)?, Vec::new());
        while let Plan::Member { input, value, set } = plan {
            members.insert(0, (value, prune(*set, 1)));
            plan = *input;
        }
        let first = self.subqueries.values.first().map(|(at, _)| Expr::Parameter(*at));
        let values = first.map(|first| {
            let input = Box::new(self.subqueries.close(Vec::new(), Plan::OneRow));
            prune(Plan::Project { input, columns: vec![first] }, 1)
        });
        Ok(OfChange { values, members, conditions })
    }

    fn value_of(&mut self, plan: Plan, ty: Type) -> Result<Expr> {
        let at = self.parameters.push_computed(ty)?;
        self.subqueries.values.push((at, plan));
        Ok(Expr::Parameter(at))
    }

    /// Adds to `plan` a column for each `IN (subquery)` in `exprs`, and makes them read that.
    pub(super) fn test_members<'e>(
        &mut self,
        plan: Plan,
        exprs: impl IntoIterator<Item = &'e mut Expr>,
    ) -> Result<Plan> {
        exprs.into_iter().try_fold(plan, |plan, expr| self.test_members_in(plan, expr))
    }

    fn test_members_in(&mut self, plan: Plan, expr: &mut Expr) -> Result<Plan> {
        let operands = match expr {
            Expr::Column(_) | Expr::Parameter(_) => return Ok(plan),
            Expr::Within { value, .. } => return self.test_members_in(plan, value),
            Expr::Call(_, operands) => operands,
        };
        let plan = self.test_members(plan, operands.iter_mut())?;
        let [value, Expr::Parameter(at)] = &operands[..] else { return Ok(plan) };
        let Some(set) = self.subqueries.sets.get(at) else { return Ok(plan) };
        let (value, set) = (value.clone(), Box::new(set.clone()));
        self.charge_step()?;
        self.charge(parts(&set))?;
        *expr = Expr::Column(plan.width());
        Ok(Plan::Member { input: Box::new(plan), value, set })
    }
}
