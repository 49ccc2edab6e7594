//! Decorrelation: a dependent join becomes an ordinary one, so that no subquery runs once a row.
//!
//! Most subqueries meet the outer row only in their conditions. Those are pulled up into the join,
//! and an aggregate or a limit on the way is taken for each value of the columns that they equate.
//! Any other subquery is computed for each distinct value of its outer references, its *domain*,
//! and joined back on those (Neumann and Kemper). The host sees joins and groupings, as if the
//! query had been written with them.

use oubliette_protocol::{
    Aggregate, AggregateFunction, Expr, Function, Result, SortKey, Type, WindowCall,
};

use crate::logical::{ColumnId, ColumnSet, JoinKind, Node, Renaming, Run};
use crate::logical::{column, deeper, equal, equated, reads_any, reads_only, rename};
use crate::planner::Planner;

/// A node without outer references, and the conditions that make its rows those of one outer row.
type Pulled = (Node, Vec<Expr>);

/// The left side of a dependent join, and those of its columns that the right side reads.
struct Domain<'d> {
    source: &'d Node,
    columns: ColumnSet,
}

impl Planner<'_> {
    pub(super) fn decorrelate(&mut self, node: Node) -> Result<Node> {
        let node = node.map_inputs(|input| self.decorrelate(input))?;
        let Node::Join { left, right, kind, conditions: mut on } = node else { return Ok(node) };
        self.spend(right.size())?;
        let columns = &right.outer_references() & &left.outputs();
        let ordinary = if kind == JoinKind::Scalar { JoinKind::Inner } else { kind };
        if columns.is_empty() {
            return Ok(left.join(ordinary, *right, on));
        }
        crate::query::random::check_draws(&right)?;
        let (mut left, is_scalar) = (*left, kind == JoinKind::Scalar);
        let (right, more) = match self.pull_up((*right).clone(), &columns, is_scalar) {
            Some(pulled) => pulled,
            None => {
                let forms = self.forms_of(&columns)?;
                let columns = columns.into_iter().chain(forms.iter().map(|(id, _)| *id)).collect();
                left = left.map(forms);
                let domain = Domain { source: &left, columns };
                let (right, ids) = self.for_each_value(*right, &domain, is_scalar)?;
                (right, self.same_values(&ids)?)
            }
        };
        on.extend(more);
        if is_scalar { self.join_groups(left, right, on) } else { Ok(left.join(kind, right, on)) }
    }

    /// New columns that tell apart those values of `columns` that are equal and yet not the same,
    /// as 1.0 and 1.00 are. A subquery may answer differently for each.
    fn forms_of(&mut self, columns: &ColumnSet) -> Result<Vec<(ColumnId, Expr)>> {
        let mut forms = Vec::new();
        for &id in columns {
            let ty = self.columns.ty(id);
            if !ty.is_canonical() {
                let function = if ty.is_float() { Function::SignBit } else { Function::Format };
                let form = Expr::Call(function, vec![column(id)]);
                forms.push((self.columns.add(function.result(&[ty])?), form));
            }
        }
        Ok(forms)
    }

    /// Takes out of `node` the conditions that read the `outer` columns, if nothing else does and
    /// they can get to the top. An aggregate without keys there is grouped if it `is_scalar`, and
    /// then lacks the groups that have no rows.
    fn pull_up(&mut self, node: Node, outer: &ColumnSet, is_scalar: bool) -> Option<Pulled> {
        if !node.reads_any(outer) {
            return Some((node, Vec::new()));
        }
        let is_tied = node.exprs().into_iter().any(|expr| reads_any(expr, outer));
        let mut pull = |input: Box<Node>| deeper(|| self.pull_up(*input, outer, false));
        let split = |mut conditions: Vec<Expr>, pulled: &mut Vec<Expr>| {
            pulled.extend(conditions.extract_if(.., |condition| reads_any(condition, outer)));
            conditions
        };
        Some(match node {
            Node::Filter { input, conditions } => {
                let (input, mut pulled) = pull(input)?;
                (input.filter(split(conditions, &mut pulled)), pulled)
            }
            Node::Join { left, right, kind: JoinKind::Inner, conditions } => {
                let ((left, mut pulled), (right, more)) = (pull(left)?, pull(right)?);
                pulled.extend(more);
                (left.join(JoinKind::Inner, right, split(conditions, &mut pulled)), pulled)
            }
            _ if is_tied => return None,
            Node::Sort { input, .. } => pull(input)?,
            Node::Map { input, columns } => {
                pull(input).map(|(input, pulled)| (input.map(columns), pulled))?
            }
            Node::Join { left, right, kind, conditions } if !right.reads_any(outer) => {
                pull(left).map(|(left, pulled)| (left.join(kind, *right, conditions), pulled))?
            }
            Node::Member { input, value, set, member, mark } => {
                let (input, pulled) = pull(input)?;
                (Node::Member { input: input.into(), value, set, member, mark }, pulled)
            }
            Node::Aggregate { input, mut keys, aggregates } if is_scalar || !keys.is_empty() => {
                let (input, mut pulled) = pull(input)?;
                for key in self.equated_values(&input, &mut pulled)? {
                    if !keys.contains(&key) {
                        keys.push(key);
                    }
                }
                (input.aggregate(keys, aggregates), pulled)
            }
            Node::Window { input, mut keys, mut calls } => {
                let (input, mut pulled) = pull(input)?;
                let mut values = self.equated_values(&input, &mut pulled)?;
                partition(&mut keys, &mut calls, &Vec::from_iter(values.iter().map(|(id, _)| *id)));
                values.retain(|(id, value)| *value != column(*id));
                (Node::Window { input: input.map(values).into(), keys, calls }, pulled)
            }
            Node::Limit { input, run } => {
                let order = order_of(&input);
                let (input, mut pulled) = pull(input)?;
                let mut values = self.equated_values(&input, &mut pulled)?;
                let groups = values.iter().map(|(id, _)| *id).collect();
                values.retain(|(id, value)| *value != column(*id));
                (limit_groups(input.map(values), groups, order, run), pulled)
            }
            _ => return None,
        })
    }

    /// The values of `input` that the `pulled` conditions equate with outer ones, each with an id
    /// that those conditions then read. `None` if a condition reads `input` in any other way.
    pub(super) fn equated_values(
        &mut self,
        input: &Node,
        pulled: &mut [Expr],
    ) -> Option<Vec<(ColumnId, Expr)>> {
        let (inner, mut values) = (input.outputs(), Vec::new());
        for condition in pulled.iter_mut().filter(|condition| reads_any(condition, &inner)) {
            let [a, b] = equated(condition)?;
            let [value, other] = [[a, b], [b, a]]
                .into_iter()
                .find(|[a, b]| reads_only(a, &inner) && !reads_any(b, &inner))?;
            let id = match value {
                Expr::Column(id) => *id,
                _ => self.columns.add(self.type_of(value)?),
            };
            let key = (id, value.clone());
            *condition = equal(column(id), other.clone());
            if !values.contains(&key) {
                values.push(key);
            }
        }
        Some(values)
    }

    /// The rows of `node` for every value of the `domain`, and the columns that hold that value.
    /// `is_scalar` is as for [`pull_up`](Self::pull_up).
    fn for_each_value(
        &mut self,
        node: Node,
        domain: &Domain,
        is_scalar: bool,
    ) -> Result<(Node, Renaming)> {
        self.spend(node.size())?;
        if !node.reads_any(&domain.columns) {
            let (values, ids) = self.values_of_domain(domain)?;
            return Ok((values.join(JoinKind::Inner, node, Vec::new()), ids));
        }
        let mut each = |input: Node| deeper(|| self.for_each_value(input, domain, false));
        let (mut node, ids) = match node {
            Node::Join { left, right, kind, mut conditions } => {
                let (mut left, mut right) = (*left, *right);
                if kind == JoinKind::Inner && !left.reads_any(&domain.columns) {
                    std::mem::swap(&mut left, &mut right);
                }
                let (left, ids) = each(left)?;
                if right.reads_any(&domain.columns) {
                    let others;
                    (right, others) = each(right)?;
                    let pairs = ids.iter().map(|(outer, id)| (*id, others[outer]));
                    conditions.extend(self.same_values(&pairs.collect())?);
                }
                (left.join(kind, right, conditions), ids)
            }
            Node::Union { mut columns, parts } => {
                let parts = parts.into_iter().map(|(part, given)| {
                    let (part, ids) = each(part)?;
                    Ok((part, given.into_iter().chain(ids.into_values()).collect()))
                });
                let parts = parts.collect::<Result<_>>()?;
                let new = |&outer: &ColumnId| (outer, self.columns.add(self.columns.ty(outer)));
                let ids = Renaming::from_iter(domain.columns.iter().map(new));
                columns.extend(ids.values());
                (Node::Union { columns, parts }, ids)
            }
            Node::Limit { input, run } => {
                let order = order_of(&input);
                let (input, ids) = each(*input)?;
                (limit_groups(input, ids.values().copied().collect(), order, run), ids)
            }
            Node::Sort { input, .. } => return each(*input),
            mut node => {
                let input = node.inputs_mut().swap_remove(0);
                let ids;
                (*input, ids) = each(std::mem::take(input))?;
                (node, ids)
            }
        };
        node.exprs_mut().into_iter().for_each(|expr| rename(expr, &ids));
        match &mut node {
            Node::GroupLimit { groups, .. } => {
                let new = Vec::from_iter(ids.values().filter(|id| !groups.contains(id)));
                groups.extend(new);
            }
            Node::Window { keys, calls, .. } => {
                partition(keys, calls, &Vec::from_iter(ids.values().copied()));
            }
            Node::Aggregate { keys, .. } => {
                let lacks_rows = keys.is_empty() && !is_scalar;
                keys.extend(ids.values().map(|&id| (id, column(id))));
                if lacks_rows {
                    let (values, own) = self.values_of_domain(domain)?;
                    let on = self
                        .same_values(&own.iter().map(|(outer, id)| (*id, ids[outer])).collect())?;
                    return Ok((self.join_groups(values, node, on)?, own));
                }
            }
            _ => {}
        }
        Ok((node, ids))
    }

    /// The distinct values of the `domain`, in new columns.
    fn values_of_domain(&mut self, domain: &Domain) -> Result<(Node, Renaming)> {
        self.charge_step()?;
        let (source, mut ids) = self.copy_node(domain.source)?;
        ids.retain(|id, _| domain.columns.contains(id));
        Ok((source.distinct(&Vec::from_iter(ids.values().copied())), ids))
    }

    /// Equalities that hold where each of the pairs of columns is equal, or NULL in both.
    fn same_values(&mut self, pairs: &Renaming) -> Result<Vec<Expr>> {
        let mut conditions = Vec::new();
        for (&a, &b) in pairs {
            let zero = Expr::Parameter(self.parameters.push_payload(&[], self.columns.ty(a))?);
            let is_null = |id| Expr::Call(Function::IsNull, vec![column(id)]);
            let or_zero = |id| Expr::Call(Function::Coalesce, vec![column(id), zero.clone()]);
            conditions.extend([equal(is_null(a), is_null(b)), equal(or_zero(a), or_zero(b))]);
        }
        Ok(conditions)
    }

    /// Each `left` row with the aggregates of its one partner among the `groups`, or with those of
    /// no rows: zero for a count, and otherwise NULL.
    fn join_groups(&mut self, left: Node, mut groups: Node, on: Vec<Expr>) -> Result<Node> {
        let mut counts = Vec::new();
        if let Node::Aggregate { aggregates, .. } = &mut groups {
            let is_count =
                |(_, each): &&mut (_, Aggregate)| each.function == AggregateFunction::Count;
            for (id, _) in aggregates.iter_mut().filter(is_count) {
                let zero = Expr::Parameter(self.parameters.push_payload(&[], Type::BigInt)?);
                let count = std::mem::replace(id, self.columns.add(Type::BigInt));
                counts.push((count, Expr::Call(Function::Coalesce, vec![column(*id), zero])));
            }
        }
        Ok(left.join(JoinKind::Left, groups, on).map(counts))
    }
}

/// The keys by which the rows of `node` are sorted, if they are.
fn order_of(mut node: &Node) -> Vec<SortKey> {
    loop {
        node = match node {
            Node::Sort { keys, .. } => return keys.clone(),
            Node::Filter { input, .. } | Node::Map { input, .. } | Node::Limit { input, .. } => {
                input
            }
            _ => return Vec::new(),
        };
    }
}

/// Cuts the partitions of a window further, by these `columns`.
fn partition(keys: &mut Vec<SortKey>, calls: &mut [(ColumnId, WindowCall)], columns: &[ColumnId]) {
    let key = |&column| SortKey { column, descending: false, nulls_first: false };
    keys.splice(..0, columns.iter().map(key));
    for (_, call) in calls {
        call.partition += columns.len();
        call.peers += columns.len();
    }
}

fn limit_groups(input: Node, groups: Vec<ColumnId>, order: Vec<SortKey>, run: Run) -> Node {
    match groups.is_empty() {
        true => Node::Limit { input: input.sort(order).into(), run },
        false => Node::GroupLimit { input: input.into(), groups, order, run },
    }
}
