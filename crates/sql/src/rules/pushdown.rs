//! Predicate pushdown: each condition moves down to the first node that can test it.
//!
//! A condition that reaches a table can use its index or its key, and the steps above then see
//! fewer rows. So the host sees the sizes of filtered tables, in place of those of larger joins.
//! On the way, a left join becomes an inner one if a condition drops the rows without a partner.

use oubliette_protocol::{Expr, Function, Result};

use crate::logical::{ColumnId, ColumnSet, JoinKind, Node, columns_of, conjuncts, deeper};
use crate::logical::{reads_any, rename, size};
use crate::planner::Planner;

/// The most parts that the copies of conditions in the parts of a union may have.
const MOST_COPIED: usize = 4096;

/// Removes and gives the conditions that read none of `columns`.
fn take_apart_from(conditions: &mut Vec<Expr>, columns: &ColumnSet) -> Vec<Expr> {
    conditions.extract_if(.., |condition| !reads_any(condition, columns)).collect()
}

/// Whether `value` is NULL wherever all the `columns` are.
fn is_strict(value: &Expr, columns: &ColumnSet) -> bool {
    use Function::{Cast, Compare, Like, Not};
    match value {
        Expr::Column(id) => columns.contains(id),
        Expr::Within { value, .. } => is_strict(value, columns),
        Expr::Call(Cast(_) | Compare(_) | Like | Not, operands) => {
            operands.iter().any(|operand| is_strict(operand, columns))
        }
        _ => false,
    }
}

/// An `OR` of tests of one value against literals as one such test, which an index can serve.
fn as_one_test(condition: Expr) -> Expr {
    let Expr::Call(Function::Or, arms) = &condition else { return condition };
    let Some(Expr::Within { value: first, .. }) = arms.first() else { return condition };
    let ranges = arms.iter().map(|arm| match arm {
        Expr::Within { value, ranges } if value == first => Some(&ranges[..]),
        _ => None,
    });
    match ranges.collect::<Option<Vec<_>>>() {
        Some(ranges) => Expr::Within { value: first.clone(), ranges: ranges.concat() },
        None => condition,
    }
}

impl Planner<'_> {
    /// The rows of `node` that meet the `conditions`. Those that were already there are tested first.
    pub(super) fn push_down(&mut self, node: Node, conditions: Vec<Expr>) -> Result<Node> {
        self.spend(1 + conditions.iter().map(size).sum::<usize>())?;
        deeper(|| self.push_into(node, conditions))
    }

    fn push_into(&mut self, mut node: Node, mut conditions: Vec<Expr>) -> Result<Node> {
        // The columns whose conditions must stay above the node, unless all must.
        let own: Option<ColumnSet> = match &node {
            Node::Map { columns, .. } => Some(columns.iter().map(|(id, _)| *id).collect()),
            Node::Aggregate { keys, aggregates, .. } if !keys.is_empty() => {
                let computed = keys.iter().filter(|(id, key)| *key != Expr::Column(*id));
                Some(computed.map(|key| key.0).chain(aggregates.iter().map(|it| it.0)).collect())
            }
            Node::Sort { .. } => Some(ColumnSet::new()),
            Node::GroupLimit { input, groups, .. } => {
                Some(input.outputs().into_iter().filter(|id| !groups.contains(id)).collect())
            }
            Node::Window { keys, calls, .. } => {
                let shared =
                    &keys[..calls.iter().map(|(_, call)| call.partition).min().unwrap_or(0)];
                // A condition may tell apart values that are equal, as 1.0 and 1.00 are.
                let parts = |id| {
                    self.columns.ty(id).is_canonical() && shared.iter().any(|key| key.column == id)
                };
                Some(node.outputs().into_iter().filter(|id| !parts(*id)).collect())
            }
            Node::Repeat { index, .. } => Some([*index].into()),
            _ => None,
        };
        match node {
            Node::Filter { input, conditions: first } => {
                let all = first.into_iter().flat_map(conjuncts).map(as_one_test).chain(conditions);
                return self.push_down(*input, all.collect());
            }
            Node::Join { left, right, kind, conditions: on } => {
                let on = on.into_iter().flat_map(conjuncts).map(as_one_test).collect();
                return self.push_into_join([*left, *right], kind, on, conditions);
            }
            Node::Member { input, value, set, member, mark } => {
                let passed = take_apart_from(&mut conditions, &[mark].into());
                let (input, set) =
                    (self.push_down(*input, passed)?, self.push_down(*set, Vec::new())?);
                let read = columns_of(&value).collect();
                let test = |input: Node| Node::Member {
                    input: input.into(),
                    value,
                    set: set.into(),
                    member,
                    mark,
                };
                return self.sink(input, &read, test, conditions);
            }
            Node::Union { columns, parts } => {
                return self.push_into_union(columns, parts, conditions);
            }
            _ => {}
        }
        let mut passed = own.map_or(Vec::new(), |own| take_apart_from(&mut conditions, &own));
        node = node.map_inputs(|input| self.push_down(input, std::mem::take(&mut passed)))?;
        Ok(node.filter(conditions))
    }

    fn push_into_join(
        &mut self,
        [left, right]: [Node; 2],
        mut kind: JoinKind,
        mut on: Vec<Expr>,
        mut above: Vec<Expr>,
    ) -> Result<Node> {
        let (of_left, of_right) = (left.outputs(), right.outputs());
        self.spend(of_left.len() + of_right.len())?;
        if kind == JoinKind::Left
            && above.iter().any(|condition| is_strict(condition, &of_right))
            && !right.reads_any(&of_left)
        {
            kind = JoinKind::Inner;
        }
        // In any other join, ON drops no left row, and WHERE sees what is added for a missing partner.
        let to_left = match kind {
            JoinKind::Inner => {
                on.append(&mut above);
                take_apart_from(&mut on, &of_right)
            }
            JoinKind::Left | JoinKind::Scalar => take_apart_from(&mut above, &of_right),
            JoinKind::Mark(mark) => take_apart_from(&mut above, &[mark].into()),
        };
        let to_right = take_apart_from(&mut on, &of_left);
        let (left, right) = (self.push_down(left, to_left)?, self.push_down(right, to_right)?);
        if !matches!(kind, JoinKind::Mark(_)) {
            return Ok(left.join(kind, right, on).filter(above));
        }
        let read = on.iter().flat_map(columns_of).chain(right.outer_references()).collect();
        self.sink(left, &read, |left| left.join(kind, right, on), above)
    }

    /// Puts a `test`, which makes a mark from the columns that it has `read`, and the `conditions` on that mark,
    /// over the least part of an inner join that has all that they read.
    fn sink(
        &mut self,
        input: Node,
        read: &ColumnSet,
        test: impl FnOnce(Node) -> Node,
        conditions: Vec<Expr>,
    ) -> Result<Node> {
        let read: ColumnSet =
            conditions.iter().flat_map(columns_of).chain(read.iter().copied()).collect();
        let mut root = input;
        let mut part = &mut root;
        while let Node::Join { left, right, kind: JoinKind::Inner, .. } = &*part
            && !conditions.is_empty()
            && let Some(side) =
                [right, left].iter().position(|other| other.outputs().is_disjoint(&read))
        {
            self.spend(read.len())?;
            part = part.inputs_mut().swap_remove(side);
        }
        *part = test(std::mem::take(part)).filter(conditions);
        Ok(root)
    }

    fn push_into_union(
        &mut self,
        columns: Vec<ColumnId>,
        parts: Vec<(Node, Vec<ColumnId>)>,
        mut conditions: Vec<Expr>,
    ) -> Result<Node> {
        let is_scan = |node: &Node| matches!(node, Node::Scan { .. });
        let is_useful = parts.iter().any(|(part, _)| part.nodes().any(is_scan))
            && conditions.iter().map(size).sum::<usize>() * parts.len() <= MOST_COPIED;
        let passed = if is_useful { std::mem::take(&mut conditions) } else { Vec::new() };
        let parts = parts.into_iter().map(|(part, given)| {
            let (ids, mut passed) =
                (columns.iter().copied().zip(given.iter().copied()).collect(), passed.clone());
            passed.iter_mut().for_each(|condition| rename(condition, &ids));
            Ok((self.push_down(part, passed)?, given))
        });
        let parts = parts.collect::<Result<_>>()?;
        Ok(Node::Union { columns, parts }.filter(conditions))
    }
}
