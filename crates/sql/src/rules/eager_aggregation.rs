//! Eager aggregation (Yan and Larson) fuses a large many-to-many join with the aggregate above it. One
//! side is grouped by the join's keys first. Each row of the other side then has at most one partner,
//! and counts for as many pairs as that group had rows.
//!
//! No pair is formed. The host sees the class of those groups in place of the class of the pairs.

use oubliette_protocol::{Aggregate, AggregateFunction, Expr, Function, Result, Type};

use crate::expr::Typed;
use crate::logical::{ColumnId, ColumnSet, JoinKind, Node, column, columns_of, draws, reads_any};
use crate::planner::Planner;

/// A join with a side of no more rows than this has few pairs, or can use an index.
const LARGE_SIDE: f64 = 4096.0;
/// A side that is over so many times as large as the other is not worth its sort.
const MOST_SKEW: f64 = 64.0;
/// No sum of numbers of so many digits overflows, so neither does a group that has no partner.
const MOST_DIGITS: u8 = 28;

type Aggregates = Vec<(ColumnId, Aggregate)>;

/// The aggregates under the join, those above it, and what gives the latter their old ids and types.
#[derive(Default)]
struct Split {
    partial: Aggregates,
    merged: Aggregates,
    results: Vec<(ColumnId, Expr)>,
}

impl Planner<'_> {
    pub(super) fn aggregate_eagerly(&mut self, mut node: Node) -> Result<Node> {
        let results = self.fuse(&mut node)?;
        Ok(node.map_inputs(|input| self.aggregate_eagerly(input))?.map(results))
    }

    /// Rewrites `node` if the rule applies to it, and gives the columns that must then be computed.
    fn fuse(&mut self, node: &mut Node) -> Result<Vec<(ColumnId, Expr)>> {
        // A random value is drawn anew for each pair.
        if node.exprs().into_iter().any(draws) {
            return Ok(Vec::new());
        }
        let Node::Aggregate { input, keys, aggregates } = node else { return Ok(Vec::new()) };
        let Node::Join { left, right, kind: kind @ (JoinKind::Inner | JoinKind::Left), conditions } =
            &mut **input
        else {
            return Ok(Vec::new());
        };
        self.spend(left.size() + right.size())?;
        let joined = ColumnSet::from_iter(conditions.iter().flat_map(columns_of));
        let rows = [self.rows(left), self.rows(right)];
        if rows.iter().any(|rows| *rows <= LARGE_SIDE)
            || [&**left, &**right].into_iter().any(|side| self.may_be_unique(side, &joined))
        {
            return Ok(Vec::new());
        }
        let sides: &[usize] = match kind {
            JoinKind::Left => &[1],
            _ if rows[0] < rows[1] => &[0, 1],
            _ => &[1, 0],
        };
        for &at in sides.iter().filter(|&&at| rows[at] <= MOST_SKEW * rows[1 - at]) {
            let (side, mut on) =
                (if at == 0 { &mut **left } else { &mut **right }, conditions.clone());
            let Some(groups) = self.equated_values(side, &mut on).filter(|it| !it.is_empty())
            else {
                continue;
            };
            // A group stands for its rows only in keys whose equal values are all the same.
            let mut lost = side.outputs();
            lost.retain(|&id| {
                !(groups.contains(&(id, column(id))) && self.columns.ty(id).is_canonical())
            });
            if keys.iter().all(|(_, key)| !reads_any(key, &lost))
                && aggregates.iter().all(|(_, each)| self.can_split(each, &lost))
            {
                let split = self.split(std::mem::take(aggregates), &lost)?;
                (*side, *conditions) = (std::mem::take(side).aggregate(groups, split.partial), on);
                *aggregates = split.merged;
                return Ok(split.results);
            }
        }
        Ok(Vec::new())
    }

    /// Whether the engine may know that no two rows of `side` agree in the `joined` columns.
    fn may_be_unique(&self, side: &Node, joined: &ColumnSet) -> bool {
        side.nodes().any(|node| match node {
            Node::Scan { table, columns } => self.tables[*table]
                .keys()
                .any(|key| key.columns.iter().all(|&at| joined.contains(&columns[at]))),
            Node::Aggregate { .. } | Node::Shared { .. } => true,
            _ => false,
        })
    }

    /// Whether `aggregate` can do without the rows of the `lost` columns. Nothing that could fail may
    /// be computed under the join, where there are rows that have no partner.
    fn can_split(&self, aggregate: &Aggregate, lost: &ColumnSet) -> bool {
        let Some(argument) = &aggregate.argument else { return true };
        let is_lost = reads_any(argument, lost);
        if aggregate.distinct {
            return !is_lost;
        }
        let digits = self.type_of(argument).and_then(Type::digits);
        let is_exact = digits.is_some_and(|(whole, scale)| whole + scale <= MOST_DIGITS);
        (!is_lost || matches!(argument, Expr::Column(_)))
            && (aggregate.function != AggregateFunction::Sum || is_exact)
    }

    fn split(&mut self, aggregates: Aggregates, lost: &ColumnSet) -> Result<Split> {
        use AggregateFunction::{Count, Max, Min, Sum};
        let size = self.new_aggregate(Count, None)?;
        // In a left join, a row with no partner is one pair.
        let one = self.constant(1, Type::BigInt)?;
        let pairs = Typed::call(Function::Coalesce, vec![self.typed_column(size.0), one])?;
        let mut split = Split { partial: vec![size], ..Split::default() };
        for (id, aggregate) in aggregates {
            let argument = aggregate.argument.clone();
            let argument = argument.and_then(|it| Some(Typed::new(it.clone(), self.type_of(&it)?)));
            let function = aggregate.function;
            let share = match (function, argument) {
                (_, None) => pairs.clone(),
                (_, Some(value)) if reads_any(&value.expr, lost) => {
                    let partial = self.new_aggregate(function, Some(&value))?;
                    let share = self.typed_column(partial.0);
                    split.partial.push(partial);
                    share
                }
                _ if aggregate.distinct || matches!(function, Min | Max) => {
                    split.merged.push((id, aggregate));
                    continue;
                }
                (Count, Some(value)) => {
                    let is_null = Typed::call(Function::IsNull, vec![value])?;
                    Typed::call(
                        Function::Case,
                        vec![is_null, self.null(Type::BigInt)?, pairs.clone()],
                    )?
                }
                (_, Some(value)) => {
                    let exact = |it: Typed| {
                        let (whole, scale) = it.ty.digits().unwrap_or_default();
                        self.convert(it.into(), Type::numeric(whole, scale))
                    };
                    let factors = [value, pairs.clone()].into_iter().map(exact);
                    Typed::call(Function::Multiply, factors.collect::<Result<_>>()?)?
                }
            };
            let merged =
                self.new_aggregate(if function == Count { Sum } else { function }, Some(&share))?;
            let mut result =
                self.convert(self.typed_column(merged.0).into(), self.columns.ty(id))?;
            if function == Count {
                result =
                    Typed::call(Function::Coalesce, vec![result, self.constant(0, Type::BigInt)?])?;
            }
            split.merged.push(merged);
            split.results.push((id, result.expr));
        }
        Ok(split)
    }

    fn typed_column(&self, id: ColumnId) -> Typed {
        Typed::new(column(id), self.columns.ty(id))
    }
}
