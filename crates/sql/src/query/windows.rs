//! From calls over windows to the nodes that compute them, with as few sorts as will do.

use oubliette_protocol::{AggregateFunction, Bound, Expr, Result, SortKey, WindowCall};
use oubliette_protocol::{Failure, SqlState, Type, WindowFunction};

use crate::expr::Typed;
use crate::logical::{ColumnId, ColumnSet, Node, column, columns_of, equal, reads_any, substitute};
use crate::planner::Planner;

/// A value to sort by, whether it descends, and whether NULLs come first.
pub(crate) type OrderKey = (Typed, bool, bool);

/// What `OVER` says.
#[derive(Clone)]
pub(crate) struct Window {
    pub(crate) partition: Vec<Typed>,
    pub(crate) order: Vec<OrderKey>,
    pub(crate) frame: [Bound; 2],
    /// Whether it lies within each group of the rows, and is computed before they are grouped.
    pub(crate) is_in_groups: bool,
}

/// A call over a window whose input is yet to be bound, and the column that stands for it.
#[derive(Clone)]
pub(crate) struct PendingCall {
    pub(crate) id: ColumnId,
    pub(crate) window: Window,
    pub(crate) function: WindowFunction,
    pub(crate) arguments: Vec<Expr>,
}

impl Window {
    pub(crate) fn framed(&self, start: Bound, end: Bound) -> Self {
        Self { frame: [start, end], ..self.clone() }
    }
}

impl PendingCall {
    /// All that it computes from the rows.
    pub(crate) fn exprs(&mut self) -> Vec<&mut Expr> {
        let Window { partition, order, frame, .. } = &mut self.window;
        let keys = partition.iter_mut().chain(order.iter_mut().map(|key| &mut key.0));
        let bounds = frame.iter_mut().flat_map(Bound::exprs_mut);
        keys.map(|key| &mut key.expr).chain(&mut self.arguments).chain(bounds).collect()
    }
}

/// The calls that share one sort.
type Sorted = (Vec<SortKey>, Vec<(ColumnId, WindowCall)>);

impl Planner<'_> {
    /// The rows of `node`, with a column for each of the `calls`. No partition of theirs mixes rows
    /// that differ in the `groups`. A call may read those before it.
    pub(super) fn windows(
        &mut self,
        mut node: Node,
        mut calls: Vec<PendingCall>,
        groups: &[ColumnId],
    ) -> Result<Node> {
        let mut named = Vec::new();
        while !calls.is_empty() {
            let unknown = calls.iter().map(|call| call.id).collect();
            let is_ready =
                |call: &mut PendingCall| !call.exprs().iter().any(|it| reads_any(it, &unknown));
            let mut ready = Vec::from_iter(calls.extract_if(.., is_ready));
            ready.sort_by_key(|call| !(call.window.partition.len() + call.window.order.len()));
            let (own, known, mut sorts) = (node.outputs(), named.len(), Vec::new());
            for call in ready {
                self.spend(own.len() + named.len() + sorts.len())?;
                self.add_to_sort(call, groups, (&own, &mut named), &mut sorts);
            }
            node = node.map(named[known..].to_vec());
            for (keys, calls) in sorts {
                self.charge_step()?;
                node = Node::Window { input: node.into(), keys, calls };
            }
        }
        Ok(node)
    }

    /// Adds `call` to the first of the `sorts` that serves it, or to a new one. What it needs beside
    /// the `own` columns of the rows is added to those that are `named`.
    fn add_to_sort(
        &mut self,
        PendingCall { id, window, function, arguments }: PendingCall,
        groups: &[ColumnId],
        (own, named): (&ColumnSet, &mut Vec<(ColumnId, Expr)>),
        sorts: &mut Vec<Sorted>,
    ) {
        let mut name = |value: Typed| match named.iter().find(|(_, old)| *old == value.expr) {
            Some((id, _)) => *id,
            None => self.name(value, own, named),
        };
        let mut keys = Vec::<SortKey>::new();
        for column in groups.iter().copied().chain(window.partition.into_iter().map(&mut name)) {
            if keys.iter().all(|key| key.column != column) {
                keys.push(SortKey { column, descending: false, nulls_first: false });
            }
        }
        let partition = keys.len();
        keys.extend(window.order.into_iter().map(|(value, descending, nulls_first)| SortKey {
            column: name(value),
            descending,
            nulls_first,
        }));
        let (peers, frame) = (keys.len(), window.frame);
        let mut call = WindowCall { function, arguments, partition, peers, frame };
        for expr in call.exprs_mut().filter(|expr| expr.reads_a_column()) {
            let known = |part: &Expr| named.iter().find(|(_, old)| old == part);
            substitute(expr, &mut |part| known(part).map(|(id, _)| column(*id)));
        }
        // What the sort carries is the argument or the columns that it reads, whichever is narrower.
        for argument in &mut call.arguments {
            let read = columns_of(argument).filter(|id| keys.iter().all(|key| key.column != *id));
            let read = ColumnSet::from_iter(read);
            let carried = read.iter().map(|&id| self.columns.ty(id).cell_width()).sum();
            let ty = self.type_of(argument).filter(|ty| ty.cell_width() < carried);
            if let Some(ty) = ty.filter(|_| read.is_subset(own)) {
                *argument = column(self.name(Typed::new(argument.clone(), ty), own, named));
            }
        }

        let columns = |keys: &[SortKey]| ColumnSet::from_iter(keys.iter().map(|key| key.column));
        let serves = |(other, _): &&mut Sorted| {
            other.get(partition..peers) == Some(&keys[partition..])
                && columns(&other[..partition]) == columns(&keys[..partition])
        };
        match sorts.iter_mut().find(serves) {
            Some((_, calls)) => calls.push((id, call)),
            None => sorts.push((keys, vec![(id, call)])),
        }
    }

    /// `DISTINCT ON`: of the rows of `input` that are equal in the columns `on`, the first in `order`.
    pub(super) fn first_of_each(
        &mut self,
        input: Node,
        mut on: ColumnSet,
        order: &[SortKey],
    ) -> Result<Node> {
        let (mut keys, all) = (order.to_vec(), on.clone());
        let leading = order.iter().take_while(|key| all.contains(&key.column)).count();
        order[..leading].iter().for_each(|key| _ = on.remove(&key.column));
        if leading < order.len() && !on.is_empty() {
            let message = "ORDER BY must start with the values of DISTINCT ON";
            return Err(Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        keys.extend(on.iter().map(|&column| SortKey {
            column,
            descending: false,
            nulls_first: false,
        }));
        let number =
            self.count_over(Vec::new(), leading + on.len(), [Bound::Partition, Bound::Row]);
        let is_first = equal(column(number.0), self.constant(1, Type::BigInt)?.expr);
        Ok(Node::Window { input: input.into(), keys, calls: vec![number] }.filter(vec![is_first]))
    }

    /// A new column, for the count of `arguments` or of all rows, in a `frame` of the rows that are
    /// equal in the first so many sort keys.
    pub(super) fn count_over(
        &mut self,
        arguments: Vec<Expr>,
        partition: usize,
        frame: [Bound; 2],
    ) -> (ColumnId, WindowCall) {
        let function = WindowFunction::Aggregate(AggregateFunction::Count);
        let call = WindowCall { function, arguments, partition, peers: partition, frame };
        (self.columns.add(Type::BigInt), call)
    }
}
