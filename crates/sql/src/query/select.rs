//! One `SELECT`: filter, group, project, remove duplicates, sort.

use std::borrow::Cow;

use oubliette_protocol::limits::MAX_COLUMNS;
use oubliette_protocol::{Expr, Failure, Plan, Result, SortKey, SqlState, Type};
use sqlparser::ast::{self, SelectItem, SelectItemQualifiedWildcardKind};

use super::from::{Sources, ambiguous, qualified};
use super::groups::{Groups, add_dependents};
use super::labels::label;
use super::syntax::{self, Select, without_parentheses};
use super::walk::conjuncts;
use super::{Relation, Slot};
use crate::expr::{Binder, Literal, Term, Typed, size};
use crate::names::{SCHEMA, fold, in_schema, unsupported};
use crate::planner::Planner;

/// The output of a `SELECT`. Sort keys that are not selected follow the named columns in `exprs`.
#[derive(Default)]
struct Output<'q> {
    exprs: Vec<Expr>,
    slots: Vec<Slot<'q>>,
}

impl<'a> Planner<'a> {
    pub(super) fn select<'q>(
        &mut self,
        select: &'q ast::Select,
        order: &[ast::OrderByExpr],
        targets: &[Type],
    ) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        let Select { distinct, items, from, filter, group, having } = Select::read(select)?;
        let Sources { mut product, slots } = self.from(from)?;
        let mut binder = Binder::new(self, &slots, "WHERE");
        if let Some(filter) = filter {
            product.require(binder.condition(filter, "WHERE")?.expr);
        }
        let mut plan = binder.planner.arrange(product)?;

        (binder.no_aggregates_in, binder.match_literals) = (None, distinct && !order.is_empty());
        let mut output = Output::default();
        for item in items {
            output.add(&mut binder, &slots, item, targets)?;
        }
        binder.planner.spend_on_slots(output.slots.len())?;
        let mut having = having.map(|having| binder.condition(having, "HAVING")).transpose()?;
        let order = order.iter().map(|key| output.sort_key(&mut binder, key));
        let order = order.collect::<Result<Vec<_>>>()?;
        binder.no_aggregates_in = Some("GROUP BY");
        let mut keys = output.group_keys(&mut binder, group)?;

        let mut aggregates = binder.aggregates;
        if !keys.is_empty() || !aggregates.is_empty() || having.is_some() {
            let having_expr = having.as_mut().map(|having| &mut having.expr);
            let mut exprs: Vec<_> = output.exprs.iter_mut().chain(having_expr).collect();
            exprs.iter_mut().for_each(|expr| add_dependents(&mut keys, &slots, expr));
            let groups = Groups { slots: &slots, keys: &keys, parameters: &self.parameters };
            exprs.into_iter().try_for_each(|expr| groups.rewrite(expr))?;
            let arguments = aggregates.iter_mut().filter_map(|each| each.argument.as_mut());
            plan = self.test_members(plan, keys.iter_mut().chain(arguments))?;
            plan = Plan::Aggregate { input: Box::new(plan), keys, aggregates };
        }
        if let Some(having) = having {
            plan = self.filter(plan, conjuncts(having.expr))?;
        }
        plan = self.test_members(plan, &mut output.exprs)?;
        output.finish(plan, distinct, order)
    }

    /// Sorts the result of a `UNION` or the like, where a key can only be the name or position of a column.
    pub(super) fn sort_by_output<'q>(
        &mut self,
        Relation { plan, slots }: Relation<'q>,
        order: &[ast::OrderByExpr],
    ) -> Result<Relation<'q>> {
        let output = Output { exprs: (0..slots.len()).map(Expr::Column).collect(), slots };
        let mut binder = Binder::new(self, &output.slots, "ORDER BY");
        binder.planner.spend(order.len() * output.slots.len())?;
        let keys = order.iter().map(|key| {
            let (expr, descending, nulls_first) = syntax::sort_key(key)?;
            let Some(column) = output.reference(&binder, expr, "ORDER BY")? else {
                binder.bind(expr)?;
                let failure = Failure::unsupported("an expression in an ORDER BY outside a SELECT");
                return Err(failure.with_help("give a column's name or position"));
            };
            Ok(SortKey { column, descending, nulls_first })
        });
        let keys = keys.collect::<Result<_>>()?;
        output.finish(plan, false, keys)
    }
}

impl<'q> Output<'q> {
    fn add(
        &mut self,
        binder: &mut Binder<'_, '_>,
        input: &[Slot<'q>],
        item: &'q SelectItem,
        targets: &[Type],
    ) -> Result<()> {
        let (expr, name) = match item {
            SelectItem::UnnamedExpr(expr) => (expr, None),
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(fold(alias)?)),
            SelectItem::Wildcard(options) => return self.add_all(input, None, options),
            SelectItem::QualifiedWildcard(
                SelectItemQualifiedWildcardKind::ObjectName(table),
                options,
            ) => {
                return self.add_all(input, Some(in_schema(SCHEMA, table)?), options);
            }
            other => return Err(unsupported("the item", other)),
        };
        let term = binder.bind(expr)?;
        let untyped = term.untyped();
        let typed = match (term, targets.get(self.slots.len())) {
            (literal @ Term::Literal(_), Some(&ty)) => {
                Typed::new(binder.planner.assign(literal, ty)?, ty)
            }
            (term, _) => binder.planner.settle(term)?,
        };
        self.push(typed, name.unwrap_or_else(|| label(expr)), untyped)
    }

    fn add_all(
        &mut self,
        input: &[Slot<'q>],
        table: Option<&ast::Ident>,
        options: &ast::WildcardAdditionalOptions,
    ) -> Result<()> {
        syntax::check_wildcard(options)?;
        let mut slots: Vec<_> = qualified(input, table)?.collect();
        if table.is_none() {
            slots.sort_by_key(|(_, slot)| slot.rank);
        }
        if input.is_empty() {
            return Err(Failure::new(SqlState::SYNTAX_ERROR, "SELECT * needs a FROM"));
        }
        let read = if table.is_none() { Typed::merged } else { Typed::column };
        slots
            .into_iter()
            .try_for_each(|(at, slot)| self.push(read(at, slot), slot.name.clone(), None))
    }

    fn push(
        &mut self,
        Typed { expr, ty, detail }: Typed,
        name: Cow<'q, str>,
        untyped: Option<Literal>,
    ) -> Result<()> {
        self.slots.push(Slot { untyped, ..Slot::new(name, ty, detail) });
        push_column(&mut self.exprs, expr).map(drop)
    }

    /// The output column that `expr` stands for in `clause`, if it is an ordinal or a name.
    fn reference(
        &self,
        binder: &Binder<'_, '_>,
        expr: &ast::Expr,
        clause: &str,
    ) -> Result<Option<usize>> {
        match without_parentheses(expr) {
            ast::Expr::Value(ast::ValueWithSpan {
                value: ast::Value::Number(number, _), ..
            }) => match number.parse::<usize>() {
                Ok(position) if (1..=self.slots.len()).contains(&position) => {
                    Ok(Some(position - 1))
                }
                _ => {
                    let message =
                        format!("{clause} position {number:.20} is not in the select list");
                    Err(Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message))
                }
            },
            ast::Expr::Identifier(ident) => {
                let name = fold(ident)?;
                let mut found = (0..self.slots.len()).filter(|&at| self.slots[at].name == name);
                let Some(first) = found.next() else { return Ok(None) };
                match found
                    .all(|at| binder.planner.parameters.same(&self.exprs[at], &self.exprs[first]))
                {
                    true => Ok(Some(first)),
                    false => Err(ambiguous(&name).at(clause)),
                }
            }
            _ => Ok(None),
        }
    }

    fn sort_key(&mut self, binder: &mut Binder<'_, '_>, key: &ast::OrderByExpr) -> Result<SortKey> {
        binder.planner.spend(self.exprs.len())?;
        let (expr, descending, nulls_first) = syntax::sort_key(key)?;
        let column = match self.reference(binder, expr, "ORDER BY")? {
            Some(column) => column,
            None => {
                let new = bind_key(binder, expr, "ORDER BY")?;
                match self.exprs.iter().position(|old| binder.same(old, &new)) {
                    Some(column) => column,
                    None => push_column(&mut self.exprs, new)?,
                }
            }
        };
        Ok(SortKey { column, descending, nulls_first })
    }

    /// Unlike `ORDER BY`, `GROUP BY` prefers an input column to an output column of the same name.
    fn group_keys(&self, binder: &mut Binder<'_, '_>, group: &[ast::Expr]) -> Result<Vec<Expr>> {
        let mut keys = Vec::new();
        for expr in group {
            binder.planner.spend(binder.slots.len() + self.exprs.len() + keys.len())?;
            let is_input = matches!(without_parentheses(expr), ast::Expr::Identifier(ident)
                if fold(ident).is_ok_and(|name| binder.slots.iter().any(|slot| slot.name == name)));
            let selected = if is_input { None } else { self.reference(binder, expr, "GROUP BY")? };
            let key = match selected.map(|at| &self.exprs[at]) {
                None => bind_key(binder, expr, "GROUP BY")?,
                Some(expr) if has_aggregate(expr, binder.slots.len()) => {
                    let message = "an aggregate is not allowed in GROUP BY";
                    return Err(Failure::new(SqlState::GROUPING_ERROR, message));
                }
                Some(expr) => binder.planner.charge(size(expr)).map(|()| expr.clone())?,
            };
            if !keys.contains(&key) {
                push_column(&mut keys, key)?;
            }
        }
        Ok(keys)
    }

    fn finish(self, input: Plan, distinct: bool, order: Vec<SortKey>) -> Result<Relation<'q>> {
        let (Self { exprs, slots }, input) = (self, Box::new(input));
        let has_hidden_keys = exprs.len() > slots.len();
        let mut plan = match distinct {
            true if has_hidden_keys => {
                let message =
                    "with SELECT DISTINCT, what ORDER BY sorts on must be in the select list";
                return Err(Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message));
            }
            true => Plan::Aggregate { input, keys: exprs, aggregates: Vec::new() },
            false => Plan::Project { input, columns: exprs },
        };
        if !order.is_empty() {
            plan = Plan::Sort { input: Box::new(plan), keys: order };
        }
        if has_hidden_keys {
            plan = Plan::Project {
                input: Box::new(plan),
                columns: (0..slots.len()).map(Expr::Column).collect(),
            };
        }
        Ok(Relation { plan, slots })
    }
}

pub(super) fn push_column(columns: &mut Vec<Expr>, expr: Expr) -> Result<usize> {
    if columns.len() == MAX_COLUMNS {
        let message = format!("a query may have at most {MAX_COLUMNS} columns");
        return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message));
    }
    columns.push(expr);
    Ok(columns.len() - 1)
}

/// Binds a key to sort or group by. A bare literal there is surely a mistake.
fn bind_key(binder: &mut Binder<'_, '_>, expr: &ast::Expr, clause: &str) -> Result<Expr> {
    match binder.bind(expr)? {
        Term::Literal(literal) if !matches!(literal, Literal::Constant(..)) => {
            let failure =
                Failure::new(SqlState::SYNTAX_ERROR, format!("{clause} cannot take this constant"));
            Err(failure.with_help("give a column's position, or its name without single quotes"))
        }
        term => Ok(binder.planner.settle(term)?.expr),
    }
}

fn has_aggregate(expr: &Expr, slots: usize) -> bool {
    match expr {
        Expr::Column(at) => *at >= slots,
        Expr::Parameter(_) => false,
        Expr::Within { value, .. } => has_aggregate(value, slots),
        Expr::Call(_, operands) => operands.iter().any(|operand| has_aggregate(operand, slots)),
    }
}
