//! One `SELECT`: filter, group, project, remove duplicates, sort.

use std::borrow::Cow;

use oubliette_protocol::limits::{MAX_COLUMNS, MAX_TEXT_WIDTH};
use oubliette_protocol::{Expr, Failure, PUBLIC, Result, SortKey, SqlState, Type};
use sqlparser::ast::{self, SelectItem, SelectItemQualifiedWildcardKind};

use super::from::{ambiguous, qualified};
use super::groups::{Grouping, Groups, Set, grouping_sets};
use super::labels::label;
use super::lateral::pair_up;
use super::syntax::{self, Select, without_parentheses};
use super::{PendingCall, Relation, Slot};
use crate::expr::{Binder, Literal, Term, Typed};
use crate::logical::{ColumnId, ColumnSet, Node, column, reads_any, size};
use crate::names::{fold, in_schema, refuse, unsupported};
use crate::planner::Planner;

/// The output of a `SELECT`. Sort keys that are not selected follow the named columns in `values`.
/// The slots get their ids once the output is [finished](Self::finish).
#[derive(Default)]
struct Output<'q> {
    values: Vec<Typed>,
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
        let Select { distinct, distinct_on, windows, items, from, filter, group, having } =
            Select::read(select)?;
        let Relation { mut node, slots } = self.from(from)?;
        let waiting = self.subqueries.waiting.len();
        let mut binder = Binder::new(self, &slots, "WHERE");
        if let Some(filter) = filter {
            let conditions = binder.filter(filter, "WHERE")?;
            node = binder.planner.filter(node, conditions);
        }

        let is_distinct = distinct || !distinct_on.is_empty();
        (binder.no_aggregates_in, binder.match_literals) = (None, is_distinct && !order.is_empty());
        binder.name_windows(windows)?;
        binder.windows.are_allowed = true;
        let mut output = Output::default();
        for item in items {
            output.add(&mut binder, &slots, item, targets)?;
        }
        binder.planner.spend_on_slots(output.slots.len())?;
        let order = order.iter().map(|key| output.sort_key(&mut binder, key));
        let order = order.collect::<Result<Vec<_>>>()?;
        let on = distinct_on.iter().map(|key| output.column(&mut binder, key, "DISTINCT ON"));
        let on = on.collect::<Result<Vec<_>>>()?;
        binder.windows.are_allowed = false;
        let mut having = having.map(|having| binder.filter(having, "HAVING")).transpose()?;
        binder.no_aggregates_in = Some("GROUP BY");
        let (keys, sets) = output.group_keys(&mut binder, group)?;

        let mut series = binder.windows.series;
        let (aggregates, groupings) = (binder.aggregates, binder.windows.groupings);
        let (mut in_groups, mut calls): (Vec<_>, Vec<_>) =
            binder.windows.calls.into_iter().partition(|call| call.window.is_in_groups);
        if !group.is_empty() || !aggregates.is_empty() || !groupings.is_empty() || having.is_some()
        {
            let arguments = aggregates.iter().filter_map(|(_, each)| each.argument.as_ref());
            let read = in_groups.iter_mut().flat_map(PendingCall::exprs).map(|expr| &*expr);
            let read = keys.iter().map(|key| &key.expr).chain(arguments).chain(read);
            node = self.join_subqueries(node, read);
            let keys = self.keys(keys, &node);
            let mut groups = Groups { slots: &slots, keys, sets, parameters: &self.parameters };
            let flags = groupings.iter().map(|(id, keys)| Ok((*id, groups.positions(keys)?)));
            let flags = flags.collect::<Result<_>>()?;
            let values = output.values.iter_mut().map(|value| &mut value.expr);
            let values = values.chain(calls.iter_mut().flat_map(PendingCall::exprs));
            values.chain(having.iter_mut().flatten()).try_for_each(|expr| groups.rewrite(expr))?;
            // The subqueries that still wait are asked of the groups.
            let mut rewritten = Ok(());
            let subqueries = self.subqueries.waiting[waiting..].iter_mut().map(|(_, it)| it);
            for subquery in subqueries.chain(&mut series) {
                subquery.for_each(|node| {
                    let mut exprs = node.exprs_mut().into_iter();
                    rewritten = rewritten
                        .clone()
                        .and_then(|()| exprs.try_for_each(|it| groups.rewrite(it)));
                });
            }
            let Groups { keys, sets, .. } = rewritten.map(|()| groups)?;
            node =
                self.group(node, Grouping { keys, sets, aggregates, calls: in_groups, flags })?;
        }
        node = self.filter(node, having.unwrap_or_default());
        node = self
            .join_subqueries(node, calls.iter_mut().flat_map(PendingCall::exprs).map(|it| &*it));
        node = self.windows(node, calls, &[])?;
        node = series.into_iter().fold(node, pair_up);
        node = self.join_subqueries(node, output.values.iter().map(|value| &value.expr));
        self.subqueries.waiting.truncate(waiting);
        output.finish(self, node, (distinct, &on), order)
    }

    /// The keys by which to group the rows of `input`. A bare column keeps its id.
    fn keys(&mut self, values: Vec<Typed>, input: &Node) -> Vec<(ColumnId, Expr)> {
        let own = input.outputs();
        let key = |value: Typed| (self.name(value.clone(), &own, &mut Vec::new()), value.expr);
        values.into_iter().map(key).collect()
    }

    /// Sorts the result of a `UNION` or the like, where a key can only be the name or position of a column.
    pub(super) fn sort_by_output<'q>(
        &mut self,
        Relation { node, slots }: Relation<'q>,
        order: &[ast::OrderByExpr],
    ) -> Result<Relation<'q>> {
        let output = Output { values: slots.iter().map(Typed::column).collect(), slots };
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
        output.finish(self, node, (false, &[]), keys)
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
                return self.add_all(input, Some(in_schema(PUBLIC, table)?), options);
            }
            other => return Err(unsupported("the item", other)),
        };
        let term = binder.bind(expr)?;
        let untyped = term.untyped();
        let typed = match (term, targets.get(self.slots.len())) {
            (literal @ Term::Literal(_), Some(&ty)) if ty.width().is_none() => {
                Typed::new(binder.planner.assign(literal, ty)?, ty)
            }
            (term @ Term::Literal(_), Some(&ty)) if untyped.is_some() && !ty.is_text() => {
                let ty = ty.with_width(term.class()?.width().unwrap_or(MAX_TEXT_WIDTH));
                Typed::new(binder.planner.assign(term, ty)?, ty)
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
        slots
            .into_iter()
            .try_for_each(|(_, slot)| self.push(Typed::column(slot), slot.name.clone(), None))
    }

    fn push(&mut self, value: Typed, name: Cow<'q, str>, untyped: Option<Literal>) -> Result<()> {
        self.slots.push(Slot { untyped, ..Slot::new(name, value.ty, value.detail, 0) });
        push_column(&mut self.values, value).map(drop)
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
                match found.all(|at| {
                    binder.planner.parameters.same(&self.values[at].expr, &self.values[first].expr)
                }) {
                    true => Ok(Some(first)),
                    false => Err(ambiguous(&name).at(clause)),
                }
            }
            _ => Ok(None),
        }
    }

    fn sort_key(&mut self, binder: &mut Binder<'_, '_>, key: &ast::OrderByExpr) -> Result<SortKey> {
        let (expr, descending, nulls_first) = syntax::sort_key(key)?;
        Ok(SortKey { column: self.column(binder, expr, "ORDER BY")?, descending, nulls_first })
    }

    /// The position among the values of what `expr` stands for in `clause`. It is added if need be.
    fn column(
        &mut self,
        binder: &mut Binder<'_, '_>,
        expr: &ast::Expr,
        clause: &str,
    ) -> Result<usize> {
        binder.planner.spend(self.values.len())?;
        if let Some(column) = self.reference(binder, expr, clause)? {
            return Ok(column);
        }
        let new = bind_key(binder, expr, clause)?;
        let known = self.values.iter().position(|old| binder.same(&old.expr, &new.expr));
        known.map_or_else(|| push_column(&mut self.values, new), Ok)
    }

    /// All the keys, and the sets of them. Unlike `ORDER BY`, `GROUP BY` prefers an input column to
    /// an output column of the same name.
    fn group_keys(
        &self,
        binder: &mut Binder<'_, '_>,
        group: &[ast::Expr],
    ) -> Result<(Vec<Typed>, Vec<Set>)> {
        let mut keys: Vec<Typed> = Vec::new();
        let calls = binder.windows.calls.iter().map(|call| call.id);
        let flags = binder.windows.groupings.iter().map(|(id, _)| *id);
        let flags = flags.chain(binder.windows.series.iter().flat_map(Node::outputs));
        let later: ColumnSet =
            binder.aggregates.iter().map(|(id, _)| *id).chain(calls).chain(flags).collect();
        let sets = grouping_sets(group, &mut |expr| {
            binder.planner.spend(binder.slots.len() + self.values.len() + keys.len())?;
            let is_input = matches!(without_parentheses(expr), ast::Expr::Identifier(ident)
                if fold(ident).is_ok_and(|name| binder.slots.iter().any(|slot| slot.name == name)));
            let selected = if is_input { None } else { self.reference(binder, expr, "GROUP BY")? };
            let key = match selected.map(|at| &self.values[at]) {
                None => bind_key(binder, expr, "GROUP BY")?,
                Some(value) if reads_any(&value.expr, &later) => {
                    let message =
                        "an aggregate, a window function or a series is not allowed in GROUP BY";
                    return Err(Failure::new(SqlState::GROUPING_ERROR, message));
                }
                Some(value) => binder.planner.charge(size(&value.expr)).map(|()| value.clone())?,
            };
            let known =
                keys.iter().position(|old| binder.planner.parameters.same(&old.expr, &key.expr));
            known.map_or_else(|| push_column(&mut keys, key), Ok)
        })?;
        Ok((keys, sets))
    }

    /// `on` holds the positions of the values of `DISTINCT ON`.
    fn finish(
        self,
        planner: &mut Planner<'_>,
        input: Node,
        (distinct, on): (bool, &[usize]),
        mut order: Vec<SortKey>,
    ) -> Result<Relation<'q>> {
        let Self { values, mut slots } = self;
        if distinct && values.len() > slots.len() {
            let message = "with SELECT DISTINCT, what ORDER BY sorts on must be in the select list";
            return Err(Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        refuse(&[(
            order.iter().any(|key| !values[key.column].ty.is_ordered()),
            "the order of JSON",
        )])?;
        let (own, mut computed) = (input.outputs(), Vec::new());
        planner.spend(own.len())?;
        let ids =
            Vec::from_iter(values.into_iter().map(|it| planner.name(it, &own, &mut computed)));
        slots.iter_mut().zip(&ids).for_each(|(slot, id)| slot.id = *id);
        order.iter_mut().for_each(|key| key.column = ids[key.column]);
        let node = match distinct {
            true => {
                let bare = ColumnSet::from_iter(ids.into_iter().filter(|id| own.contains(id)));
                let keys = bare.into_iter().map(|id| (id, column(id))).chain(computed);
                input.aggregate(keys.collect(), Vec::new())
            }
            false if on.is_empty() => input.map(computed),
            false => planner.first_of_each(
                input.map(computed),
                on.iter().map(|&at| ids[at]).collect(),
                &order,
            )?,
        };
        Ok(Relation { node: node.sort(order), slots })
    }
}

pub(super) fn push_column(columns: &mut Vec<Typed>, value: Typed) -> Result<usize> {
    if columns.len() == MAX_COLUMNS {
        let message = format!("a query may have at most {MAX_COLUMNS} columns");
        return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message));
    }
    columns.push(value);
    Ok(columns.len() - 1)
}

/// Binds a key to sort or group by. A bare literal there is surely a mistake.
fn bind_key(binder: &mut Binder<'_, '_>, expr: &ast::Expr, clause: &str) -> Result<Typed> {
    match binder.bind(expr)? {
        Term::Literal(literal) if !matches!(literal, Literal::Constant(..)) => {
            let failure =
                Failure::new(SqlState::SYNTAX_ERROR, format!("{clause} cannot take this constant"));
            Err(failure.with_help("give a column's position, or its name without single quotes"))
        }
        term => binder.planner.settle(term),
    }
}
