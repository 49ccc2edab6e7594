//! Puts joins in order, and each condition at the first step that can test it.
//!
//! The choices follow from the shape of the statement alone, and never from a literal.

use std::ops::Range;

use oubliette_protocol::{Comparison, Expr, Failure, Function, JoinKind, Plan, Result};

use super::walk::{conjuncts, pick, reads_only, renumbered};
use crate::planner::Planner;

const EQUAL: Function = Function::Compare(Comparison::Equal);
/// How many equalities of one arm of an OR are looked for in the others.
const MOST_SHARED: usize = 64;

/// Those combinations of one row from each factor that meet every condition. Columns are numbered
/// through the factors in the order in which they were written.
pub(super) struct Product {
    factors: Vec<(Range<usize>, Factor)>,
    conditions: Vec<Expr>,
}

enum Factor {
    Plan(Plan),
    LeftJoin {
        left: Product,
        right: Product,
        on: Vec<Expr>,
    },
    /// A product whose columns from `split` on were written first.
    Swapped {
        product: Product,
        split: usize,
    },
}

/// The rows that a join gives: its pairs, and perhaps those of one side that have no partner.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kept {
    Pairs,
    Left,
    Right,
}

impl Product {
    pub(super) fn of(plan: Plan) -> Self {
        Self { factors: vec![(0..plan.width(), Factor::Plan(plan))], conditions: Vec::new() }
    }

    pub(super) fn join(self, right: Self, kept: Kept, on: Vec<Expr>) -> Self {
        match kept {
            Kept::Pairs => self.inner_join(right, on),
            Kept::Left => self.left_join(right, on),
            Kept::Right => {
                let (split, width) = (right.width(), self.width() + right.width());
                let on = on.into_iter().map(|each| renumbered(each, |at| (at + split) % width));
                let product = right.left_join(self, on.collect());
                let factors = vec![(0..width, Factor::Swapped { product, split })];
                Self { factors, conditions: Vec::new() }
            }
        }
    }

    fn inner_join(mut self, right: Self, on: Vec<Expr>) -> Self {
        let split = self.width();
        let factors = right.factors.into_iter();
        self.factors.extend(factors.map(|(at, each)| (split + at.start..split + at.end, each)));
        let conditions = right.conditions.into_iter();
        self.conditions.extend(conditions.map(|each| renumbered(each, |at| split + at)));
        on.into_iter().for_each(|condition| self.require(condition));
        self
    }

    fn left_join(self, right: Self, on: Vec<Expr>) -> Self {
        let columns = 0..self.width() + right.width();
        let on = on.into_iter().flat_map(conjuncts).collect();
        let factor = Factor::LeftJoin { left: self, right, on };
        Self { factors: vec![(columns, factor)], conditions: Vec::new() }
    }

    pub(super) fn require(&mut self, condition: Expr) {
        self.conditions.extend(conjuncts(condition));
    }

    fn width(&self) -> usize {
        self.factors.last().map_or(0, |(columns, _)| columns.end)
    }
}

impl Planner<'_> {
    /// A plan for `product`. From the first factor on, it joins next the first that an equality
    /// ties to those so far, and forms a cross product only when there is none.
    pub(super) fn arrange(&mut self, product: Product) -> Result<Plan> {
        // Where each column lies in the plan so far.
        let mut places = vec![None; product.width()];
        let Product { mut factors, mut conditions } = product;
        if factors.len() > 1 {
            add_shared_equalities(&mut conditions);
        }
        let (mut plan, mut placed) = (None, 0);
        while !factors.is_empty() {
            self.spend(factors.len() * conditions.len())?;
            let is_placed = |at: usize| places[at].is_some();
            let tied = factors.iter().position(|(columns, _)| {
                let is_new = |at| columns.contains(&at);
                conditions.iter().any(|each| self.key(each, &is_placed, &is_new).is_some())
            });
            let (columns, factor) = factors.remove(tied.unwrap_or(0));
            let (is_new, own) = (|at| columns.contains(&at), |at| at - columns.start);
            let right = self.factor_plan(factor, take_over(&mut conditions, &is_new, own))?;
            let keys = self.take_keys(&mut conditions, &is_placed, &is_new);
            for at in columns.clone() {
                (places[at], placed) = (Some(placed), placed + 1);
            }
            let place = |at: usize| places[at].unwrap_or(at);
            let Some(left) = plan.take() else {
                plan = Some(right);
                continue;
            };
            let keys = keys.into_iter().map(|[a, b]| [renumbered(a, place), renumbered(b, own)]);
            let (left, right) = (Box::new(left), Box::new(right));
            let join = Plan::Join { left, right, keys: keys.collect(), kind: JoinKind::Inner };
            let ready = take_over(&mut conditions, &|at| places[at].is_some(), place);
            plan = Some(self.filter(join, ready)?);
        }
        let plan = plan.unwrap_or(Plan::OneRow);
        Ok(if places.is_sorted() { plan } else { pick(plan, places.into_iter().flatten()) })
    }

    /// The rows of `factor` that meet every condition.
    fn factor_plan(&mut self, factor: Factor, mut conditions: Vec<Expr>) -> Result<Plan> {
        let (mut left, mut right, mut on) = match factor {
            Factor::Plan(plan) => return self.filter(plan, conditions),
            Factor::LeftJoin { left, right, on } => (left, right, on),
            Factor::Swapped { mut product, split } => {
                let width = product.width();
                let place = |at| (at + split) % width;
                product.conditions.extend(take_over(&mut conditions, &|_| true, place));
                return Ok(pick(self.arrange(product)?, (0..width).map(place)));
            }
        };
        let split = left.width();
        let (is_left, is_right) = (|at| at < split, |at| at >= split);
        // Neither may go to the other side: ON drops no left row, and WHERE sees the added NULLs.
        left.conditions.extend(take_over(&mut conditions, &is_left, |at| at));
        right.conditions.extend(take_over(&mut on, &is_right, |at| at - split));
        add_shared_equalities(&mut on);
        let keys = self.take_keys(&mut on, &is_left, &is_right);
        let keys = keys.into_iter().map(|[a, b]| [a, renumbered(b, |at| at - split)]).collect();
        if on.iter().any(|condition| self.subqueries.tests_members(condition)) {
            let feature =
                "in the ON of an outer join, IN (subquery) beside a column of the kept side";
            return Err(Failure::unsupported(feature));
        }
        let kind = JoinKind::Left((!on.is_empty()).then_some(Expr::Call(Function::And, on)));
        let (left, right) = (Box::new(self.arrange(left)?), Box::new(self.arrange(right)?));
        self.filter(Plan::Join { left, right, keys, kind }, conditions)
    }

    /// The rows of `plan` that meet every condition. Those that look into a subquery come last,
    /// so that the others can use an index, and leave them fewer rows.
    pub(super) fn filter(&mut self, mut plan: Plan, conditions: Vec<Expr>) -> Result<Plan> {
        let (mut late, early): (Vec<_>, Vec<_>) =
            conditions.into_iter().partition(|each| self.subqueries.tests_members(each));
        if !early.is_empty() {
            let condition = self.simplify_filter(Expr::Call(Function::And, early));
            plan = Plan::Filter { input: Box::new(plan), condition };
        }
        if late.is_empty() {
            return Ok(plan);
        }
        let columns = 0..plan.width();
        let input = Box::new(self.test_members(plan, &mut late)?);
        Ok(pick(Plan::Filter { input, condition: Expr::Call(Function::And, late) }, columns))
    }

    /// Removes the conditions that are keys of a join, and gives their two sides.
    fn take_keys(
        &self,
        conditions: &mut Vec<Expr>,
        left: Columns,
        right: Columns,
    ) -> Vec<[Expr; 2]> {
        let mut keys = Vec::new();
        conditions.retain(|condition| {
            let key = self.key(condition, left, right);
            keys.extend(key.map(|sides| sides.map(Expr::clone)));
            key.is_none()
        });
        keys
    }

    /// The two sides of `condition`, if it equates a value of the left with one of the right.
    fn key<'e>(&self, condition: &'e Expr, left: Columns, right: Columns) -> Option<[&'e Expr; 2]> {
        let Expr::Call(EQUAL, operands) = condition else { return None };
        let [a, b] = &operands[..] else { return None };
        let is_of = |expr, side| reads_only(expr, side) && !reads_only(expr, &|_| false);
        let key = [[a, b], [b, a]].into_iter().find(|[a, b]| is_of(a, left) && is_of(b, right));
        key.filter(|_| !self.subqueries.tests_members(condition))
    }
}

/// A set of columns, by position.
type Columns<'c> = &'c dyn Fn(usize) -> bool;

/// Removes the conditions that read only `columns`, and gives them with those at `new` positions.
fn take_over(
    conditions: &mut Vec<Expr>,
    columns: Columns,
    new: impl Fn(usize) -> usize,
) -> Vec<Expr> {
    let taken = conditions.extract_if(.., |condition| reads_only(condition, columns));
    taken.map(|condition| renumbered(condition, &new)).collect()
}

/// Adds each equality that stands in every arm of an OR, where a join could not otherwise use it.
fn add_shared_equalities(conditions: &mut Vec<Expr>) {
    fn parts(arm: &Expr) -> &[Expr] {
        if let Expr::Call(Function::And, parts) = arm { parts } else { std::slice::from_ref(arm) }
    }
    let mut shared = Vec::new();
    for condition in conditions.iter() {
        let Expr::Call(Function::Or, arms) = condition else { continue };
        let equalities = arms.iter().take(1).flat_map(parts).filter(|part| is_plain_equality(part));
        let in_all = |part: &&Expr| arms.iter().all(|arm| parts(arm).contains(part));
        shared.extend(equalities.take(MOST_SHARED).filter(in_all).cloned());
    }
    conditions.extend(shared);
}

/// Whether `expr` equates two columns, and so cannot fail where its arm would not have reached it.
fn is_plain_equality(expr: &Expr) -> bool {
    let is_column = |operand: &Expr| match operand {
        Expr::Call(Function::Cast(_), inner) => matches!(inner[..], [Expr::Column(_)]),
        other => matches!(other, Expr::Column(_)),
    };
    matches!(expr, Expr::Call(EQUAL, operands) if operands.iter().all(is_column))
}
