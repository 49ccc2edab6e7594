//! The plan of a query, as it travels to the engine.
//!
//! A compiled [view](crate::View) stores its plan in CBOR. So the names of the variants and fields
//! of a plan, and of all the types within it, are part of the stored format.

mod check;

use serde::{Deserialize, Serialize};

use crate::bounded::{nested, nested_list};
use crate::limits::MAX_PRECISION;
use crate::{Expr, Failure, Result, SqlState, Type, WindowCall};

/// A tree of steps that says which rows to compute, and leaves how to the engine.
///
/// Rows may have no columns, as under `COUNT(*)`. They have an order only after a `Sort`, which
/// `Filter`, `Project` and `Limit` keep.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Plan {
    /// One row of no columns: the input of a `SELECT` without `FROM`.
    OneRow,
    /// Every row of a table.
    Scan {
        /// The table's name.
        table: String,
        /// The table's columns that make up the output, by position, in any order.
        columns: Vec<usize>,
    },
    /// As a `Scan`, of the table that an `UPDATE` or a `DELETE` changes. One more column, a `BIGINT`,
    /// holds the position of each row's slot.
    Target {
        /// The table's name.
        table: String,
        /// The table's columns that come first in the output, by position.
        columns: Vec<usize>,
    },
    /// The rows for which a condition is true, and not false or NULL.
    Filter {
        /// The rows to test.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
        /// A `BOOLEAN`. See [`Expr::Within`] for the form that an index can serve.
        condition: Expr,
    },
    /// One new row for each input row.
    Project {
        /// The rows to compute from.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
        /// The output columns.
        columns: Vec<Expr>,
    },
    /// One row for each group of rows with equal keys, where NULL equals NULL: the keys, then the
    /// aggregates. Without keys there is exactly one row, even for no input. Without aggregates
    /// this is `DISTINCT`.
    Aggregate {
        /// The rows to group.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
        /// What to group by.
        keys: Vec<Expr>,
        /// What to compute for each group.
        aggregates: Vec<Aggregate>,
    },
    /// The same rows, in order. Ties come in any order.
    Sort {
        /// The rows to sort.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
        /// At least one key, the most significant first.
        keys: Vec<SortKey>,
    },
    /// A run of the input's rows. Both numbers are public.
    Limit {
        /// The rows to take from.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
        /// The count of rows to skip.
        offset: u64,
        /// The most rows to give, or `None` for all the rest.
        count: Option<u64>,
    },
    /// A run of the rows of each group, as a `Sort` and a `Limit` of that group alone would give.
    GroupLimit {
        /// The rows to take from.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
        /// At least one key, the most significant first.
        keys: Vec<SortKey>,
        /// How many of the first keys are equal within a group, where NULL equals NULL.
        groups: usize,
        /// The count of rows to skip in each group.
        offset: u64,
        /// The most rows to give of each, or `None` for all the rest.
        count: Option<u64>,
    },
    /// Each pair of rows whose keys are equal and not NULL: the left columns, then the right.
    Join {
        /// The rows on the left.
        #[serde(deserialize_with = "nested")]
        left: Box<Plan>,
        /// The rows on the right.
        #[serde(deserialize_with = "nested")]
        right: Box<Plan>,
        /// Pairs of a value of the left row and one of the right row, whose types
        /// [agree](Type::agrees_with). Without any, every row pairs with every other.
        keys: Vec<[Expr; 2]>,
        /// What becomes of a left row with no partner.
        kind: JoinKind,
    },
    /// The rows of one or more plans that have the same types. Duplicates stay.
    Union(#[serde(deserialize_with = "nested_list")] Vec<Plan>),
    /// The input's rows, each with one more column: the `BOOLEAN` `value IN (set)`. That is the
    /// three-valued OR of comparing the value with each member, and so false for an empty set.
    /// It is a null-aware mark join.
    Member {
        /// The rows to test.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
        /// What to look for.
        value: Expr,
        /// Rows of one column, whose type [agrees](Type::agrees_with) with the value's.
        #[serde(deserialize_with = "nested")]
        set: Box<Plan>,
    },
    /// The input's rows, in their order, computed once a parameter has been given a new value.
    /// A parameter keeps the first value that it is given so. This is how an uncorrelated scalar
    /// subquery runs, like an `InitPlan` in PostgreSQL.
    Let {
        /// The rows to compute.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
        /// The position of the parameter.
        parameter: usize,
        /// One column of the parameter's type. No row gives NULL, and two fail with 21000.
        #[serde(deserialize_with = "nested")]
        value: Box<Plan>,
    },
    /// The input's rows in order, each with one more column for each call. Ties keep their order.
    Window {
        /// The rows to sort.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
        /// Any number of keys, the most significant first.
        keys: Vec<SortKey>,
        /// What to compute for each row.
        calls: Vec<WindowCall>,
    },
    /// Each row as many times as its last column, a `BIGINT`, says, and not at all if that is NULL or
    /// negative. In the copies of a row, that column counts up from zero.
    Repeat {
        /// The rows to repeat.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
    },
    /// The input's rows, in their order, once each of the steps has been computed in turn. Steps do
    /// not nest, so any number of them keep a plan shallow.
    With {
        /// Each has a name of its own, by which the input and later steps can read it. They can read
        /// no step of a `With` further out.
        #[serde(deserialize_with = "nested_list")]
        steps: Vec<(usize, Plan)>,
        /// The rows to compute.
        #[serde(deserialize_with = "nested")]
        input: Box<Plan>,
    },
    /// The rows of a step of the nearest `With`, in their order.
    Shared {
        /// The step's name.
        step: usize,
        /// The step's columns that make up the output, each by its position and with its type.
        columns: Vec<(usize, Type)>,
    },
}

/// What a [`Plan::Join`] does with a left row that has no partner.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum JoinKind {
    /// Drops it.
    Inner,
    /// Gives it once, with NULL in the right columns. If there is a condition, a `BOOLEAN` over
    /// the columns of both sides, rows are partners only where it is true.
    Left(Option<Expr>),
    /// Gives every left row once, with a `BOOLEAN` in place of the right columns: whether it has a
    /// partner, in the sense of a left join. A filter on that makes a semi-join or an anti-join.
    Mark(Option<Expr>),
}

impl JoinKind {
    /// What partners must meet beside their keys.
    pub fn condition(&self) -> Option<&Expr> {
        match self {
            Self::Inner => None,
            Self::Left(condition) | Self::Mark(condition) => condition.as_ref(),
        }
    }
}

/// One key of a [`Plan::Sort`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortKey {
    /// The position of an input column.
    pub column: usize,
    /// Whether greater values come first.
    pub descending: bool,
    /// Whether NULLs come before all values, whatever the direction.
    pub nulls_first: bool,
}

/// One value computed from a group's rows. Rows where the argument is NULL are left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Aggregate {
    /// What to compute.
    pub function: AggregateFunction,
    /// What to compute it of. `None` is `COUNT(*)`, which counts every row and is never distinct.
    pub argument: Option<Expr>,
    /// Whether equal values count once. Never set for `Min` and `Max`.
    pub distinct: bool,
}

/// The function of an [`Aggregate`]. Of no values, `Count` gives 0 and the others give NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum AggregateFunction {
    /// Any type gives a `BIGINT`.
    Count,
    /// `SMALLINT` and `INT` give a `BIGINT`, `BIGINT` a `NUMERIC(38,0)`, `NUMERIC(p,s)` a
    /// `NUMERIC(38,s)`, and any other number its own type. A sum that does not fit fails with 22003.
    Sum,
    /// Any type gives its own.
    Min,
    /// Any type gives its own.
    Max,
}

impl AggregateFunction {
    /// The type of the result, or a failure if the function does not take this argument.
    pub fn result(self, argument: Type) -> Result<Type> {
        match (self, argument, argument.digits()) {
            (Self::Count, ..) | (Self::Sum, Type::SmallInt | Type::Int, _) => Ok(Type::BigInt),
            (Self::Min | Self::Max, ..)
            | (Self::Sum, Type::AnyNumeric | Type::Real | Type::Double | Type::Interval, _) => {
                Ok(argument)
            }
            (Self::Sum, _, Some((_, scale))) => Ok(Type::numeric(MAX_PRECISION, scale)),
            (Self::Sum, _, None) => {
                let message = format!("{self:?} does not apply to {argument}");
                Err(Failure::new(SqlState::UNDEFINED_FUNCTION, message))
            }
        }
    }
}

impl Plan {
    /// The number of columns in the output.
    pub fn width(&self) -> usize {
        match self {
            Self::OneRow => 0,
            Self::Scan { columns, .. } => columns.len(),
            Self::Target { columns, .. } => columns.len() + 1,
            Self::Project { columns, .. } => columns.len(),
            Self::Aggregate { keys, aggregates, .. } => keys.len() + aggregates.len(),
            Self::Join { left, kind: JoinKind::Mark(_), .. } => left.width() + 1,
            Self::Join { left, right, .. } => left.width() + right.width(),
            Self::Union(plans) => plans.first().map_or(0, Self::width),
            Self::Member { input, .. } => input.width() + 1,
            Self::Window { input, calls, .. } => input.width() + calls.len(),
            Self::Shared { columns, .. } => columns.len(),
            Self::Filter { input, .. }
            | Self::Sort { input, .. }
            | Self::Limit { input, .. }
            | Self::GroupLimit { input, .. }
            | Self::Repeat { input }
            | Self::With { input, .. }
            | Self::Let { input, .. } => input.width(),
        }
    }

    /// The step whose rows this one works through. A join and a union have no single such step.
    pub fn input(&self) -> Option<&Self> {
        match self {
            Self::OneRow
            | Self::Scan { .. }
            | Self::Target { .. }
            | Self::Shared { .. }
            | Self::Join { .. }
            | Self::Union(_) => None,
            Self::Filter { input, .. }
            | Self::Project { input, .. }
            | Self::Aggregate { input, .. }
            | Self::Sort { input, .. }
            | Self::Member { input, .. }
            | Self::Let { input, .. }
            | Self::GroupLimit { input, .. }
            | Self::Window { input, .. }
            | Self::Repeat { input }
            | Self::With { input, .. }
            | Self::Limit { input, .. } => Some(input),
        }
    }
}
