//! The logical plan: what a statement computes, before any choice of how.
//!
//! Its expressions name columns by [ids](ColumnId) and not by position, so a [rule](crate::rules)
//! can move them from node to node unchanged. A column that a node reads and no node under it
//! gives is an *outer reference*, to the left side of a join further up.

mod columns;
mod expressions;
mod lower;
mod steps;

use std::collections::{BTreeMap, BTreeSet};

use oubliette_protocol::{Aggregate, Expr, SortKey, WindowCall};

pub(crate) use columns::{ColumnId, Columns, StoredColumn};
pub(crate) use expressions::{
    column, columns_of, conjuncts, draws, equal, equated, parts_of, reads_any, reads_only, rename,
    size, substitute,
};

pub(crate) use steps::Steps;

pub(crate) type ColumnSet = BTreeSet<ColumnId>;
/// A new id for each of some columns.
pub(crate) type Renaming = BTreeMap<ColumnId, ColumnId>;

/// The stack that one node may take, with its expressions.
const NODE_STACK: usize = 128 << 10;

#[derive(Clone, Default)]
pub(crate) enum Node {
    /// One row of no columns.
    #[default]
    OneRow,
    /// Every column of the table at this position in the catalog. For the target of a change, one
    /// more holds the position of each row's slot.
    Scan {
        table: usize,
        columns: Vec<ColumnId>,
    },
    /// The rows that meet each condition, tested from left to right.
    Filter {
        input: Box<Node>,
        conditions: Vec<Expr>,
    },
    /// The input's columns, and more that are computed from them.
    Map {
        input: Box<Node>,
        columns: Vec<(ColumnId, Expr)>,
    },
    /// A key that is a bare column keeps its id. Without keys there is exactly one row.
    Aggregate {
        input: Box<Node>,
        keys: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, Aggregate)>,
    },
    Sort {
        input: Box<Node>,
        keys: Vec<SortKey>,
    },
    Limit {
        input: Box<Node>,
        run: Run,
    },
    /// A run of each group's rows, in the `order`.
    GroupLimit {
        input: Box<Node>,
        groups: Vec<ColumnId>,
        order: Vec<SortKey>,
        run: Run,
    },
    /// If the right side has outer references to the left, this is a *dependent* join: the right
    /// side is computed anew for each left row.
    Join {
        left: Box<Node>,
        right: Box<Node>,
        kind: JoinKind,
        conditions: Vec<Expr>,
    },
    /// The rows of all the parts, each of which lists the columns that it gives.
    Union {
        columns: Vec<ColumnId>,
        parts: Vec<(Node, Vec<ColumnId>)>,
    },
    /// The input's columns, and as `mark` whether `value` is among the `member`s of the `set`, or
    /// NULL as `IN` gives it. The set has no outer reference.
    Member {
        input: Box<Node>,
        value: Expr,
        set: Box<Node>,
        member: ColumnId,
        mark: ColumnId,
    },
    /// The input's columns, and one for each call over its rows in the order of the `keys`.
    Window {
        input: Box<Node>,
        keys: Vec<SortKey>,
        calls: Vec<(ColumnId, WindowCall)>,
    },
    /// Each row so many `times`, with the `index` of each copy from zero.
    Repeat {
        input: Box<Node>,
        times: Expr,
        index: ColumnId,
    },
    /// The rows of a query that has been [shared](crate::planner::Planner::shared).
    Shared {
        query: usize,
        columns: Vec<ColumnId>,
    },
}

#[derive(Clone, Copy)]
pub(crate) struct Run {
    pub(crate) offset: u64,
    pub(crate) count: Option<u64>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum JoinKind {
    Inner,
    Left,
    /// The left columns, and this one: whether the row has a partner. A filter on it makes a
    /// semi-join or an anti-join.
    Mark(ColumnId),
    /// An inner join whose right side is an aggregate without keys, and which has no conditions.
    Scalar,
}

/// Defines a method that lists some parts of a node, and its twin that lends them for changing.
macro_rules! parts {
    ($(#[$doc:meta])* $name:ident, $name_mut:ident: $part:ty = $list:ident) => {
        $(#[$doc])*
        pub(crate) fn $name(&self) -> Vec<&$part> {
            $list!(self, iter)
        }

        pub(crate) fn $name_mut(&mut self) -> Vec<&mut $part> {
            $list!(self, iter_mut, mut)
        }
    };
}

macro_rules! inputs {
    ($node:expr, $iter:ident $(, $mut:tt)?) => {
        match $node {
            Node::OneRow | Node::Scan { .. } | Node::Shared { .. } => Vec::new(),
            Node::Filter { input, .. }
            | Node::Map { input, .. }
            | Node::Aggregate { input, .. }
            | Node::Sort { input, .. }
            | Node::Limit { input, .. }
            | Node::Window { input, .. }
            | Node::Repeat { input, .. }
            | Node::GroupLimit { input, .. } => vec![&$($mut)? **input],
            Node::Join { left: first, right: second, .. }
            | Node::Member { input: first, set: second, .. } => {
                vec![&$($mut)? **first, &$($mut)? **second]
            }
            Node::Union { parts, .. } => parts.$iter().map(|(part, _)| part).collect(),
        }
    };
}

macro_rules! call_exprs {
    ($call:expr) => {
        $call.exprs()
    };
    ($call:expr, mut) => {
        $call.exprs_mut()
    };
}

macro_rules! exprs {
    ($node:expr, $iter:ident $(, $mut:tt)?) => {
        match $node {
            Node::Filter { conditions, .. } | Node::Join { conditions, .. } => {
                conditions.$iter().collect()
            }
            Node::Map { columns, .. } => columns.$iter().map(|(_, expr)| expr).collect(),
            Node::Aggregate { keys, aggregates, .. } => {
                let arguments = aggregates.$iter().flat_map(|(_, each)| each.argument.$iter());
                keys.$iter().map(|(_, key)| key).chain(arguments).collect()
            }
            Node::Member { value, .. } | Node::Repeat { times: value, .. } => vec![value],
            Node::Window { calls, .. } => {
                calls.$iter().flat_map(|(_, call)| call_exprs!(call $(, $mut)?)).collect()
            }
            _ => Vec::new(),
        }
    };
}

impl Node {
    parts!(inputs, inputs_mut: Node = inputs);
    parts!(
        /// The node's own expressions, and not those of its inputs.
        exprs, exprs_mut: Expr = exprs
    );

    /// The rows that meet every one of `conditions`.
    pub(crate) fn filter(self, conditions: Vec<Expr>) -> Self {
        if conditions.is_empty() { self } else { Self::Filter { input: self.into(), conditions } }
    }

    /// The same rows, with more columns.
    pub(crate) fn map(self, columns: Vec<(ColumnId, Expr)>) -> Self {
        if columns.is_empty() { self } else { Self::Map { input: self.into(), columns } }
    }

    pub(crate) fn sort(self, keys: Vec<SortKey>) -> Self {
        if keys.is_empty() { self } else { Self::Sort { input: self.into(), keys } }
    }

    pub(crate) fn join(self, kind: JoinKind, right: Self, conditions: Vec<Expr>) -> Self {
        Self::Join { left: self.into(), right: right.into(), kind, conditions }
    }

    pub(crate) fn aggregate(
        self,
        keys: Vec<(ColumnId, Expr)>,
        aggregates: Vec<(ColumnId, Aggregate)>,
    ) -> Self {
        Self::Aggregate { input: self.into(), keys, aggregates }
    }

    /// Whether it is an aggregate without keys, and so has exactly one row.
    pub(crate) fn is_total(&self) -> bool {
        matches!(self, Self::Aggregate { keys, .. } if keys.is_empty())
    }

    /// One row for each value of these columns.
    pub(crate) fn distinct(self, columns: &[ColumnId]) -> Self {
        self.aggregate(columns.iter().map(|&id| (id, column(id))).collect(), Vec::new())
    }

    /// The node, with each input replaced by what `change` makes of it.
    pub(crate) fn map_inputs<E>(
        mut self,
        mut change: impl FnMut(Self) -> Result<Self, E>,
    ) -> Result<Self, E> {
        for input in self.inputs_mut() {
            *input = deeper(|| change(std::mem::take(input)))?;
        }
        Ok(self)
    }

    /// This node and all that are under it.
    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Self> {
        let mut pending = vec![self];
        std::iter::from_fn(move || {
            let node = pending.pop()?;
            pending.extend(node.inputs().into_iter().rev());
            Some(node)
        })
    }

    /// Lets `change` at this node and at all that are under it.
    pub(crate) fn for_each(&mut self, mut change: impl FnMut(&mut Self)) {
        let mut pending = vec![self];
        while let Some(node) = pending.pop() {
            change(node);
            pending.extend(node.inputs_mut());
        }
    }

    /// The columns that the node itself makes.
    fn defined(&self) -> Vec<ColumnId> {
        match self {
            Self::Scan { columns, .. }
            | Self::Union { columns, .. }
            | Self::Shared { columns, .. } => columns.clone(),
            Self::Window { calls, .. } => calls.iter().map(|(id, _)| *id).collect(),
            Self::Repeat { index, .. } => vec![*index],
            Self::Map { columns, .. } => columns.iter().map(|(id, _)| *id).collect(),
            Self::Aggregate { keys, aggregates, .. } => {
                keys.iter().map(|(id, _)| *id).chain(aggregates.iter().map(|(id, _)| *id)).collect()
            }
            Self::Join { kind: JoinKind::Mark(mark), .. } | Self::Member { mark, .. } => {
                vec![*mark]
            }
            _ => Vec::new(),
        }
    }

    /// The columns of its rows.
    pub(crate) fn outputs(&self) -> ColumnSet {
        let (mut pending, mut outputs) = (vec![self], Vec::new());
        while let Some(node) = pending.pop() {
            outputs.extend(node.defined());
            match node {
                Self::Aggregate { .. } | Self::Union { .. } => {}
                Self::Join { left: input, kind: JoinKind::Mark(_), .. }
                | Self::Member { input, .. } => pending.push(input),
                _ => pending.extend(node.inputs()),
            }
        }
        outputs.into_iter().collect()
    }

    /// Every column that is made here or further down.
    fn all_defined(&self) -> ColumnSet {
        self.nodes().flat_map(Self::defined).collect()
    }

    pub(crate) fn outer_references(&self) -> ColumnSet {
        let defined = self.all_defined();
        let read = self.nodes().flat_map(Self::exprs).flat_map(columns_of);
        read.filter(|id| !defined.contains(id)).collect()
    }

    /// Whether any expression here or further down reads one of `columns`.
    pub(crate) fn reads_any(&self, columns: &ColumnSet) -> bool {
        self.nodes().flat_map(Self::exprs).any(|expr| reads_any(expr, columns))
    }

    /// The number of its parts, which is what a copy of it costs.
    pub(crate) fn size(&self) -> usize {
        let own =
            |node: &Self| node.defined().len() + node.exprs().into_iter().map(size).sum::<usize>();
        self.nodes().map(|node| 1 + own(node)).sum()
    }

    /// A copy whose columns are all new, and the id there of each old one.
    pub(crate) fn copy(&self, columns: &mut Columns) -> (Self, Renaming) {
        self.copy_with(Renaming::new(), columns)
    }

    /// As [`copy`](Self::copy), where some of the new `ids` are given.
    fn copy_with(&self, mut ids: Renaming, columns: &mut Columns) -> (Self, Renaming) {
        for id in self.all_defined() {
            ids.entry(id).or_insert_with(|| columns.add_like(id));
        }
        let mut copy = deeper(|| self.clone());
        copy.for_each(|node| node.rename(&ids));
        (copy, ids)
    }

    fn rename(&mut self, ids: &Renaming) {
        self.exprs_mut().into_iter().for_each(|expr| rename(expr, ids));
        let own: Vec<&mut ColumnId> = match self {
            Self::Scan { columns, .. } | Self::Shared { columns, .. } => {
                columns.iter_mut().collect()
            }
            Self::Window { keys, calls, .. } => {
                let keys = keys.iter_mut().map(|key| &mut key.column);
                keys.chain(calls.iter_mut().map(|(id, _)| id)).collect()
            }
            Self::Repeat { index, .. } => vec![index],
            Self::Map { columns, .. } => columns.iter_mut().map(|(id, _)| id).collect(),
            Self::Aggregate { keys, aggregates, .. } => {
                let keys = keys.iter_mut().map(|(id, _)| id);
                keys.chain(aggregates.iter_mut().map(|(id, _)| id)).collect()
            }
            Self::Sort { keys, .. } => keys.iter_mut().map(|key| &mut key.column).collect(),
            Self::GroupLimit { groups, order, .. } => {
                groups.iter_mut().chain(order.iter_mut().map(|key| &mut key.column)).collect()
            }
            Self::Join { kind: JoinKind::Mark(mark), .. } => vec![mark],
            Self::Union { columns, parts } => {
                columns.iter_mut().chain(parts.iter_mut().flat_map(|(_, given)| given)).collect()
            }
            Self::Member { member, mark, .. } => vec![member, mark],
            Self::OneRow | Self::Filter { .. } | Self::Limit { .. } | Self::Join { .. } => {
                Vec::new()
            }
        };
        own.into_iter().for_each(|id| *id = ids[id]);
    }
}

/// Does `work` one level down a plan, on a stack that has room for it.
pub(crate) fn deeper<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(NODE_STACK, 8 * NODE_STACK, work)
}
