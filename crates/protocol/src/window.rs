//! The calls of a [`Plan::Window`](crate::Plan::Window).

use serde::{Deserialize, Serialize};

use crate::bounded::Budget;
use crate::{AggregateFunction, Expr, Failure, Result, Scope, Type};

/// One value for each row, computed from the rows that lie around it in a sorted order.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WindowCall {
    /// What to compute.
    pub function: WindowFunction,
    /// What to compute it of.
    pub arguments: Vec<Expr>,
    /// How many of the first sort keys are equal within a partition, where NULL equals NULL.
    pub partition: usize,
    /// How many are equal among peers. That is no fewer.
    pub peers: usize,
    /// The first and the last row of each row's frame, which never leaves its partition.
    pub frame: [Bound; 2],
}

/// The function of a [`WindowCall`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum WindowFunction {
    /// No arguments give a `BIGINT`: the number of the row's first peer in its partition, from 1.
    Rank,
    /// No arguments give a `BIGINT`: the number of the row's group of peers, from 1.
    DenseRank,
    /// The aggregate of one argument over the frame. Without one, `Count` counts its rows.
    Aggregate(AggregateFunction),
    /// Two `DOUBLE PRECISION`s give one: the sum of the products of their distances from their
    /// means, over the frame's rows that have both. It is NULL if there are none.
    Comoment,
    /// Two `VARCHAR`s give one of this width, or fail with 54000. Of the frame's rows whose first
    /// argument is not NULL, the first row gives that, and each later one appends its second. The
    /// frame starts with the partition.
    Concat(u16),
    /// Any type gives its value in the frame's first row, or NULL if the frame is empty.
    First,
    /// The same, for the last row.
    Last,
    /// (any type, `BIGINT`) gives the same, for the row of that number, from 1. The number reads no
    /// column.
    Nth,
}

/// Where a frame starts or ends.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Bound {
    /// With the partition.
    Partition,
    /// With the row's peers.
    Peers,
    /// With the row itself.
    Row,
    /// With the row before it.
    Previous,
    /// With the row after it.
    Next,
    /// With the row that comes so many later: a `BIGINT` that reads no column, and may be negative.
    Rows(Expr),
    /// With the rows whose first value equals this row's second, or where those would lie. The two
    /// [agree](Type::agrees_with), and are ordered as the one sort key that follows the partition's
    /// is. The bound never moves back from one row to the next.
    Range([Expr; 2]),
}

impl Bound {
    /// Lends its expressions for changing.
    pub fn exprs_mut(&mut self) -> &mut [Expr] {
        match self {
            Self::Rows(offset) => std::slice::from_mut(offset),
            Self::Range(values) => values,
            _ => &mut [],
        }
    }
}

impl WindowFunction {
    /// The type of the result, if the function takes these arguments.
    pub fn result(self, arguments: &[Type]) -> Option<Type> {
        use Type::{BigInt, Double, Varchar};
        match (self, arguments) {
            (Self::Rank | Self::DenseRank | Self::Aggregate(AggregateFunction::Count), []) => {
                Some(BigInt)
            }
            (Self::Aggregate(function), &[ty]) => function.result(ty).ok(),
            (Self::Comoment, [Double, Double]) => Some(Double),
            (Self::Concat(width), [Varchar(_), Varchar(_)]) => Varchar(width).check().ok(),
            (Self::First | Self::Last, &[ty]) | (Self::Nth, &[ty, BigInt]) => Some(ty),
            _ => None,
        }
    }
}

impl WindowCall {
    /// The arguments, and then the expressions in the frame.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        self.arguments.iter().chain(self.frame.iter().flat_map(|bound| match bound {
            Bound::Rows(offset) => std::slice::from_ref(offset),
            Bound::Range(values) => values,
            _ => &[],
        }))
    }

    /// Lends the [`exprs`](Self::exprs) for changing.
    pub fn exprs_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        self.arguments.iter_mut().chain(self.frame.iter_mut().flat_map(Bound::exprs_mut))
    }

    /// The type of the call, over rows of `scope` that are sorted by so many `keys`.
    pub(crate) fn check(&self, keys: usize, scope: Scope<'_>, budget: &mut Budget) -> Result<Type> {
        let mut type_of = |expr: &Expr| expr.check_within(scope, budget);
        let arguments = self.arguments.iter().map(&mut type_of).collect::<Result<Vec<_>>>()?;
        let mut is_sound = self.partition <= self.peers && self.peers <= keys;
        for bound in &self.frame {
            is_sound &= match bound {
                Bound::Rows(offset) => type_of(offset)? == Type::BigInt && !offset.reads_a_column(),
                Bound::Range([value, limit]) => {
                    type_of(value)?.agrees_with(type_of(limit)?)
                        && self.peers.checked_sub(self.partition) == Some(1)
                }
                _ => true,
            };
        }
        is_sound &= match (self.function, &self.arguments[..]) {
            (WindowFunction::Concat(_), _) => self.frame[0] == Bound::Partition,
            (WindowFunction::Nth, [_, number]) => !number.reads_a_column(),
            _ => true,
        };
        let ty = self.function.result(&arguments).filter(|_| is_sound);
        budget.descend(1, |_| ty.ok_or_else(|| Failure::malformed("a bad call over a window")))
    }
}
