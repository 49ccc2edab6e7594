//! Steps: parts of a plan that are computed first, one after another.
//!
//! A query that is used twice is a step, so that it is computed once. So is the lower part of a plan
//! that would be too deep, and each subquery that stands for a value. The host sees the size class
//! of a step's rows, as it would before a join or a sort.

use std::collections::{BTreeMap, BTreeSet};

use oubliette_protocol::{Expr, Plan, Result};

use super::{ColumnId, Node, Renaming, column, deeper, draws, parts_of};
use crate::planner::Planner;

/// The most nodes in a query that is computed again at each use.
const MOST_REPEATED: usize = 6;
/// The most nodes that lie above one another in a query that takes the place of its only use.
const MOST_INLINED: usize = 128;
/// A plan of this height becomes a step. That leaves half the depth to its expressions.
const MOST_HEIGHT: usize = 48;
/// So many values are given to parameters within a plan, unless it has steps anyway.
const MOST_NESTED: usize = 16;

/// A query that a [`Node::Shared`] can read.
struct Query {
    node: Node,
    columns: Vec<ColumnId>,
    /// The number of parameters when it was bound. It reads no later one.
    parameters: usize,
    rows: f64,
    /// Its height if it takes the place of a use, or `None` if it must not.
    height: Option<usize>,
}

#[derive(Default)]
pub(crate) struct Steps {
    queries: Vec<Query>,
    /// How often the plan that is being lowered uses each query.
    uses: BTreeMap<usize, usize>,
    /// The name of each query that is yet to be lowered, and the columns that it must give.
    asked: BTreeMap<usize, (usize, Vec<ColumnId>)>,
    /// What has been cut off the plan that is being lowered, the lowest first.
    cut: Vec<(usize, Plan)>,
    names: usize,
}

impl Steps {
    pub(crate) fn rows(&self, query: usize) -> f64 {
        self.queries[query].rows
    }

    fn new_name(&mut self) -> usize {
        self.names += 1;
        self.names
    }

    fn height(&self, node: &Node) -> usize {
        match node {
            Node::Shared { query, .. } => self.queries[*query].height.unwrap_or(1),
            _ => 1 + deeper(|| node.inputs().iter().map(|it| self.height(it)).max().unwrap_or(0)),
        }
    }
}

impl Node {
    /// Whether it only filters and computes, so that a use gains more by its own filters and indexes
    /// than by sharing. Random values must be the same at each use.
    pub(crate) fn is_quick(&self) -> bool {
        use Node::{Filter, Map, OneRow, Scan};
        self.nodes().enumerate().all(|(at, node)| {
            at < MOST_REPEATED && matches!(node, OneRow | Scan { .. } | Filter { .. } | Map { .. })
        }) && !self.draws()
    }

    /// Whether it computes a random value.
    pub(crate) fn draws(&self) -> bool {
        self.nodes().flat_map(Node::exprs).any(draws)
    }
}

impl Planner<'_> {
    /// A node that gives at least these `columns` of `node`. Its copies compute the rows only once,
    /// unless they have outer references or are quick to compute.
    pub(crate) fn shared(
        &mut self,
        node: Node,
        columns: impl IntoIterator<Item = ColumnId>,
    ) -> Result<Node> {
        self.spend(node.size())?;
        if node.is_quick() || !node.outer_references().is_empty() {
            return Ok(node);
        }
        let columns = Vec::from_iter(BTreeSet::from_iter(columns));
        let (rows, parameters) = (self.rows(&node), self.parameters.types.len());
        let steps = &mut self.subqueries.steps;
        let height = Some(steps.height(&node)).filter(|height| *height <= MOST_INLINED);
        steps.queries.push(Query { node, columns: columns.clone(), parameters, rows, height });
        Ok(Node::Shared { query: steps.queries.len() - 1, columns })
    }

    /// Counts the uses of shared queries by a plan that gives `exprs` of each row of `node`.
    pub(super) fn count_uses(&mut self, node: &Node, exprs: &[Expr]) {
        let (mut uses, mut values) = (BTreeMap::new(), BTreeSet::new());
        let mut pending = vec![(node, exprs)];
        while let Some((node, exprs)) = pending.pop() {
            for at in self.values_used(node, exprs).into_iter().filter(|at| values.insert(*at)) {
                pending.push((&self.subqueries.values[&at].0, &[]));
            }
            for node in node.nodes() {
                let Node::Shared { query, .. } = *node else { continue };
                if *uses.entry(query).and_modify(|count| *count += 1).or_insert(1) == 1 {
                    pending.push((&self.subqueries.steps.queries[query].node, &[]));
                }
            }
        }
        self.subqueries.steps.uses = uses;
    }

    /// The best form of `node`, in which each query that has no other use stands in place.
    pub(super) fn inline_and_optimize(&mut self, mut node: Node) -> Result<Node> {
        let (steps, all) = (&self.subqueries.steps, &mut self.columns);
        node.for_each(|node| {
            while let Node::Shared { query, columns } = node
                && let (known, Some(1)) = (&steps.queries[*query], steps.uses.get(query))
                && known.height.is_some()
            {
                let given = known.columns.iter().copied().zip(columns.iter().copied());
                *node = match known.columns == *columns {
                    true => deeper(|| known.node.clone()),
                    false => known.node.copy_with(Renaming::from_iter(given), all).0,
                };
            }
        });
        self.optimize(node)
    }

    /// The parameters in `node` and `exprs` that stand for subqueries.
    pub(super) fn values_used(&self, node: &Node, exprs: &[Expr]) -> BTreeSet<usize> {
        let parts = node.nodes().flat_map(Node::exprs).chain(exprs).flat_map(parts_of);
        let parameters = parts.filter_map(|part| match part {
            Expr::Parameter(at) => Some(*at),
            _ => None,
        });
        parameters.filter(|at| self.subqueries.values.contains_key(at)).collect()
    }

    /// A plan that reads the columns of a shared `query` that have these `positions` in a use of it.
    pub(super) fn read_shared(&mut self, query: usize, positions: &[usize]) -> Plan {
        let steps = &mut self.subqueries.steps;
        let known = steps.asked.remove(&query);
        let (step, mut given) = known.unwrap_or_else(|| (steps.new_name(), Vec::new()));
        let columns = positions.iter().map(|&at| {
            let id = steps.queries[query].columns[at];
            let at = given.iter().position(|other| *other == id).unwrap_or(given.len());
            given.resize(given.len().max(at + 1), id);
            (at, self.columns.ty(id))
        });
        let columns = columns.collect();
        steps.asked.insert(query, (step, given));
        Plan::Shared { step, columns }
    }

    /// `plan`, whose columns are those of the `layout`, or if it is too high one that reads its rows.
    pub(super) fn cut_if_high(&mut self, plan: Plan, layout: &[ColumnId]) -> Plan {
        if height(&plan).is_none_or(|height| height < MOST_HEIGHT) {
            return plan;
        }
        let step = self.subqueries.steps.new_name();
        self.subqueries.steps.cut.push((step, plan));
        Plan::Shared {
            step,
            columns: layout.iter().map(|&id| self.columns.ty(id)).enumerate().collect(),
        }
    }

    /// `plan`, after all the steps that it reads and the subqueries that give it `values`. Each is
    /// computed once, and after those within it, which were bound earlier.
    pub(super) fn with_steps(&mut self, mut values: BTreeSet<usize>, plan: Plan) -> Result<Plan> {
        let mut latest_first = Vec::new();
        loop {
            let steps = &mut self.subqueries.steps;
            latest_first.extend(steps.cut.drain(..).rev());
            let latest = steps.asked.last_entry();
            let latest =
                latest.filter(|it| values.last() < Some(&steps.queries[*it.key()].parameters));
            let (name, node, columns, parameter) = if let Some(latest) = latest {
                let (query, (name, columns)) = latest.remove_entry();
                (name, deeper(|| steps.queries[query].node.clone()), columns, None)
            } else if let Some(parameter) = values.pop_last() {
                let (node, value) = self.subqueries.values[&parameter].clone();
                (steps.new_name(), node, vec![value], Some(parameter))
            } else {
                return Ok(after(latest_first, plan));
            };
            let node = self.inline_and_optimize(node)?;
            values.extend(self.values_used(&node, &[]));
            let mut step = self.lower_to(node, columns.into_iter().map(column).collect())?;
            if let Some(parameter) = parameter {
                step = Plan::Let { input: Plan::OneRow.into(), parameter, value: step.into() };
            }
            latest_first.push((name, step));
        }
    }
}

/// `plan`, after some steps, of which the last comes first.
fn after(mut steps: Vec<(usize, Plan)>, plan: Plan) -> Plan {
    if steps.len() > MOST_NESTED || steps.iter().any(|(_, step)| !matches!(step, Plan::Let { .. }))
    {
        steps.reverse();
        return Plan::With { steps, input: plan.into() };
    }
    steps.into_iter().fold(plan, |plan, (_, mut step)| {
        if let Plan::Let { input, .. } = &mut step {
            **input = plan;
        }
        step
    })
}

/// The most nodes that lie above one another, or `None` if a target is among them. No step may
/// hold that.
fn height(plan: &Plan) -> Option<usize> {
    let inputs = match plan {
        Plan::Target { .. } => return None,
        Plan::Join { left: a, right: b, .. } | Plan::Member { input: a, set: b, .. } => {
            vec![&**a, &**b]
        }
        Plan::Union(parts) => parts.iter().collect(),
        _ => plan.input().into_iter().collect(),
    };
    deeper(|| inputs.into_iter().try_fold(1, |most, input| Some(most.max(1 + height(input)?))))
}
