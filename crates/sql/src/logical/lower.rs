//! From a logical plan to the one that travels, whose expressions name columns by position.
//!
//! Each node is asked only for the columns that are read further up, which is column pruning. The
//! host then sees scans of those columns alone.

use std::collections::{BTreeMap, BTreeSet};

use oubliette_protocol::{
    self as wire, Aggregate, Expr, Function, Plan, Result, SortKey, WindowCall,
};

use super::{ColumnId, ColumnSet, JoinKind, Node, Renaming, Run};
use super::{columns_of, deeper, equated, reads_only, substitute};
use crate::planner::Planner;

/// A plan, and the id of the column at each position of its rows.
struct Lowered {
    plan: Plan,
    layout: Vec<ColumnId>,
}

impl Lowered {
    fn positions(&self) -> Renaming {
        positions(&self.layout)
    }

    /// The same columns, from a step that `wrap` puts over the plan.
    fn under(self, wrap: impl FnOnce(Box<Plan>) -> Plan) -> Self {
        Self { plan: wrap(self.plan.into()), ..self }
    }

    /// A plan whose columns are `exprs`.
    fn project(self, exprs: Vec<Expr>) -> Plan {
        let columns = placed(exprs, &self.positions());
        let picked = |expr: &Expr| if let Expr::Column(at) = expr { Some(*at) } else { None };
        match (columns.iter().map(picked).collect::<Option<Vec<_>>>(), self.plan) {
            (Some(picked), plan) if picked.iter().copied().eq(0..self.layout.len()) => plan,
            (Some(picked), Plan::Project { input, columns })
                if BTreeSet::from_iter(&picked).len() == picked.len() =>
            {
                Plan::Project {
                    input,
                    columns: picked.iter().map(|&at| columns[at].clone()).collect(),
                }
            }
            (_, plan) => Plan::Project { input: plan.into(), columns },
        }
    }
}

fn positions(layout: &[ColumnId]) -> Renaming {
    layout.iter().copied().zip(0..).collect()
}

/// A column that the rows lack gets a position that the checker refuses.
fn place(expr: &mut Expr, positions: &Renaming) {
    substitute(expr, &mut |part| match part {
        Expr::Column(id) => Some(Expr::Column(positions.get(id).copied().unwrap_or(usize::MAX))),
        _ => None,
    });
}

fn placed(mut exprs: Vec<Expr>, positions: &Renaming) -> Vec<Expr> {
    exprs.iter_mut().for_each(|expr| place(expr, positions));
    exprs
}

/// The `needed` columns, and those that `exprs` read.
fn and_read<'e>(needed: &ColumnSet, exprs: impl IntoIterator<Item = &'e Expr>) -> ColumnSet {
    needed.iter().copied().chain(exprs.into_iter().flat_map(columns_of)).collect()
}

impl Planner<'_> {
    /// The best plan that gives `exprs` of each row of `node`.
    pub(crate) fn plan_of(&mut self, node: Node, exprs: Vec<Expr>) -> Result<Plan> {
        self.count_uses(&node, &exprs);
        let node = self.inline_and_optimize(node)?;
        let used = self.values_used(&node, &exprs);
        let plan = self.lower_to(node, exprs)?;
        self.with_steps(used, plan)
    }

    /// The best plan that gives at least the columns that `exprs` read, after any that must come
    /// `first`, and the same expressions over its rows.
    pub(crate) fn plan_under(
        &mut self,
        node: Node,
        exprs: Vec<Expr>,
        first: &[ColumnId],
    ) -> Result<(Plan, Vec<Expr>)> {
        self.count_uses(&node, &exprs);
        let node = self.inline_and_optimize(node)?;
        let used = self.values_used(&node, &exprs);
        let needed = and_read(&first.iter().copied().collect(), &exprs);
        let mut rows = self.lower(node, &needed)?;
        if !first.is_empty() {
            let others = needed.iter().filter(|id| !first.contains(id));
            let layout = Vec::from_iter(first.iter().chain(others).copied());
            let plan = rows.project(layout.iter().copied().map(Expr::Column).collect());
            rows = Lowered { plan, layout };
        }
        let exprs = placed(exprs, &rows.positions());
        Ok((self.with_steps(used, rows.plan)?, exprs))
    }

    pub(super) fn lower_to(&mut self, node: Node, exprs: Vec<Expr>) -> Result<Plan> {
        Ok(self.lower(node, &and_read(&ColumnSet::new(), &exprs))?.project(exprs))
    }

    /// A plan that gives at least those of the `needed` columns that `node` has.
    fn lower(&mut self, node: Node, needed: &ColumnSet) -> Result<Lowered> {
        self.spend(needed.len())?;
        let Lowered { plan, layout } = deeper(|| self.lower_node(node, needed))?;
        Ok(Lowered { plan: self.cut_if_high(plan, &layout), layout })
    }

    fn lower_node(&mut self, node: Node, needed: &ColumnSet) -> Result<Lowered> {
        Ok(match node {
            Node::OneRow => Lowered { plan: Plan::OneRow, layout: Vec::new() },
            Node::Scan { table, columns } => {
                let kept = columns.into_iter().enumerate().filter(|(_, id)| needed.contains(id));
                let (mut columns, layout): (Vec<_>, _) = kept.unzip();
                let (width, table) =
                    (self.tables[table].columns.len(), self.tables[table].name.clone());
                let plan = match columns.pop_if(|last| *last == width) {
                    Some(_) => Plan::Target { table, columns },
                    None => Plan::Scan { table, columns },
                };
                Lowered { plan, layout }
            }
            Node::Filter { input, conditions } => {
                let input = self.lower(*input, &and_read(needed, &conditions))?;
                self.filtered(input, conditions)?
            }
            Node::Map { input, columns } => self.lower_map(*input, columns, needed)?,
            Node::Aggregate { input, keys, aggregates } => {
                self.lower_aggregate(*input, keys, aggregates, needed)?
            }
            Node::Sort { input, keys } => {
                let (input, keys) = self.sorted_by(*input, keys, needed)?;
                input.under(|input| Plan::Sort { input, keys })
            }
            Node::Limit { input, run: Run { offset, count } } => {
                self.lower(*input, needed)?.under(|input| Plan::Limit { input, offset, count })
            }
            Node::GroupLimit { input, groups, order, run: Run { offset, count } } => {
                let ascending = |&column| SortKey { column, descending: false, nulls_first: true };
                let keys = groups.iter().map(ascending).chain(order).collect();
                let ((input, keys), groups) = (self.sorted_by(*input, keys, needed)?, groups.len());
                input.under(|input| Plan::GroupLimit { input, keys, groups, offset, count })
            }
            Node::Join { left, right, kind, conditions } => {
                self.lower_join([*left, *right], kind, conditions, needed)?
            }
            Node::Union { columns, parts } => {
                let kept =
                    Vec::from_iter((0..columns.len()).filter(|&at| needed.contains(&columns[at])));
                let plans = parts.into_iter().map(|(part, given)| {
                    self.lower_to(part, kept.iter().map(|&at| Expr::Column(given[at])).collect())
                });
                let plan = Plan::Union(plans.collect::<Result<_>>()?);
                Lowered { plan, layout: kept.into_iter().map(|at| columns[at]).collect() }
            }
            Node::Member { input, mut value, set, member, mark } => {
                let mut rows = self.lower(*input, &and_read(needed, [&value]))?;
                place(&mut value, &rows.positions());
                rows.layout.push(mark);
                let set = self.lower_to(*set, vec![Expr::Column(member)])?.into();
                rows.under(|input| Plan::Member { input, value, set })
            }
            Node::Window { input, keys, calls } => {
                self.lower_window(*input, keys, calls, needed)?
            }
            Node::Repeat { input, times, index } => {
                let input = self.lower(*input, &and_read(needed, [&times]))?;
                let mut layout = input.layout.clone();
                layout.retain(|id| needed.contains(id));
                let exprs = layout.iter().copied().map(Expr::Column).chain([times]).collect();
                layout.push(index);
                Lowered { plan: Plan::Repeat { input: input.project(exprs).into() }, layout }
            }
            Node::Shared { query, columns } => {
                let kept = columns.into_iter().enumerate().filter(|(_, id)| needed.contains(id));
                let (positions, layout): (Vec<_>, _) = kept.unzip();
                Lowered { plan: self.read_shared(query, &positions), layout }
            }
        })
    }

    fn lower_window(
        &mut self,
        input: Node,
        mut keys: Vec<SortKey>,
        mut calls: Vec<(ColumnId, WindowCall)>,
        needed: &ColumnSet,
    ) -> Result<Lowered> {
        calls.retain(|(id, _)| needed.contains(id));
        if calls.is_empty() {
            return self.lower(input, needed);
        }
        let (ids, mut calls): (Vec<_>, Vec<_>) = calls.into_iter().unzip();
        let read = and_read(needed, calls.iter().flat_map(WindowCall::exprs));
        let mut rows;
        (rows, keys) = self.sorted_by(input, keys, &read)?;
        let positions = rows.positions();
        calls.iter_mut().flat_map(WindowCall::exprs_mut).for_each(|expr| place(expr, &positions));
        rows.layout.extend(ids);
        Ok(rows.under(|input| Plan::Window { input, keys, calls }))
    }

    fn filtered(&mut self, input: Lowered, conditions: Vec<Expr>) -> Result<Lowered> {
        let Some(condition) = self.all_of(placed(conditions, &input.positions()))? else {
            return Ok(input);
        };
        Ok(input.under(|input| Plan::Filter { input, condition }))
    }

    /// One condition for all of these, in which the single ranges on each column are merged into
    /// the first. That may turn false into NULL, which a filter treats alike.
    fn all_of(&mut self, conditions: Vec<Expr>) -> Result<Option<Expr>> {
        let (mut kept, mut ranged) = (Vec::<Expr>::new(), BTreeMap::new());
        for condition in conditions {
            if let Expr::Within { value, ranges } = &condition
                && let (Expr::Column(column), [range]) = (&**value, &ranges[..])
                && let first = *ranged.entry(*column).or_insert(kept.len())
                && let Some(Expr::Within { ranges, .. }) = kept.get_mut(first)
            {
                ranges[0] = crate::expr::intersect(ranges[0], *range, &mut self.parameters)?;
            } else {
                kept.push(condition);
            }
        }
        Ok(if kept.len() > 1 { Some(Expr::Call(Function::And, kept)) } else { kept.pop() })
    }

    fn lower_map(
        &mut self,
        input: Node,
        mut columns: Vec<(ColumnId, Expr)>,
        needed: &ColumnSet,
    ) -> Result<Lowered> {
        columns.retain(|(id, _)| needed.contains(id));
        let input = self.lower(input, &and_read(needed, columns.iter().map(|(_, expr)| expr)))?;
        if columns.is_empty() {
            return Ok(input);
        }
        let passed = input.layout.iter().filter(|id| needed.contains(id));
        let (layout, exprs) = passed.map(|&id| (id, Expr::Column(id))).chain(columns).unzip();
        let columns = placed(exprs, &input.positions());
        Ok(Lowered { plan: Plan::Project { input: input.plan.into(), columns }, layout })
    }

    fn lower_aggregate(
        &mut self,
        input: Node,
        keys: Vec<(ColumnId, Expr)>,
        mut aggregates: Vec<(ColumnId, Aggregate)>,
        needed: &ColumnSet,
    ) -> Result<Lowered> {
        aggregates.retain(|(id, _)| needed.contains(id));
        if keys.is_empty() && aggregates.is_empty() {
            return self.lower(Node::OneRow, needed);
        }
        let (mut layout, keys): (Vec<_>, Vec<_>) = keys.into_iter().unzip();
        let (ids, mut aggregates): (Vec<_>, Vec<_>) = aggregates.into_iter().unzip();
        layout.extend(ids);
        let arguments = aggregates.iter().filter_map(|each| each.argument.as_ref());
        let input =
            self.lower(input, &and_read(&ColumnSet::new(), keys.iter().chain(arguments)))?;
        let positions = input.positions();
        let arguments = aggregates.iter_mut().filter_map(|each| each.argument.as_mut());
        arguments.for_each(|argument| place(argument, &positions));
        let (input, keys) = (input.plan.into(), placed(keys, &positions));
        Ok(Lowered { plan: Plan::Aggregate { input, keys, aggregates }, layout })
    }

    fn sorted_by(
        &mut self,
        input: Node,
        mut keys: Vec<SortKey>,
        needed: &ColumnSet,
    ) -> Result<(Lowered, Vec<SortKey>)> {
        let read = needed.iter().copied().chain(keys.iter().map(|key| key.column)).collect();
        let input = self.lower(input, &read)?;
        let positions = input.positions();
        keys.iter_mut().for_each(|key| key.column = positions[&key.column]);
        Ok((input, keys))
    }

    fn lower_join(
        &mut self,
        [left, right]: [Node; 2],
        kind: JoinKind,
        mut conditions: Vec<Expr>,
        needed: &ColumnSet,
    ) -> Result<Lowered> {
        let read = and_read(needed, &conditions);
        let (left, right) = (self.lower(left, &read)?, self.lower(right, &read)?);
        let sides = [&left, &right].map(|side| ColumnSet::from_iter(side.layout.iter().copied()));
        let (positions_of, mut keys) = ([left.positions(), right.positions()], Vec::new());
        conditions.retain(|condition| {
            let pairs = equated(condition).into_iter().flat_map(|[a, b]| [[a, b], [b, a]]);
            let mut pairs =
                pairs.filter(|[a, b]| reads_only(a, &sides[0]) && reads_only(b, &sides[1]));
            let Some(mut key) = pairs.next().map(|pair| pair.map(Expr::clone)) else { return true };
            key.iter_mut().zip(&positions_of).for_each(|(expr, positions)| place(expr, positions));
            keys.push(key);
            false
        });
        let both = [&left.layout[..], &right.layout].concat();
        let mut on = || self.all_of(placed(std::mem::take(&mut conditions), &positions(&both)));
        let (kind, layout) = match kind {
            JoinKind::Inner | JoinKind::Scalar => (wire::JoinKind::Inner, both.clone()),
            JoinKind::Left => (wire::JoinKind::Left(on()?), both.clone()),
            JoinKind::Mark(mark) => {
                (wire::JoinKind::Mark(on()?), [left.layout, vec![mark]].concat())
            }
        };
        let plan = Plan::Join { left: left.plan.into(), right: right.plan.into(), keys, kind };
        self.filtered(Lowered { plan, layout }, conditions)
    }
}
