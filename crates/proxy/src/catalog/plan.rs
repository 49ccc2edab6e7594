//! A query of the catalog, with its names and types resolved.
//!
//! Each item of each `FROM` is a *source*, whose number is unique in the statement. While a query
//! runs, every source has a current row, so a subquery reads outer columns as it does its own.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::rc::Rc;

use super::datum::Datum;
use super::functions::Function;
use super::relations::Relation;
use super::types::Ty;

pub type Sources = BTreeSet<usize>;

pub struct Query {
    pub body: Body,
    /// The body may give more, by which it is sorted.
    pub columns: Vec<(String, Ty)>,
    pub order: Vec<(usize, Direction)>,
    pub offset: Option<Expr>,
    pub limit: Option<Expr>,
    /// The sources of enclosing queries that it reads.
    pub outer: Sources,
}

#[derive(Clone, Copy)]
pub struct Direction {
    pub descending: bool,
    pub nulls_first: bool,
}

pub enum Body {
    Select(Box<Select>),
    /// Each query is combined with the result of those before it.
    Set(Vec<(Combine, Query)>),
    /// The step is repeated on the newest rows, which it reads as the source `working`.
    Recursive {
        start: Box<Query>,
        step: Box<Query>,
        working: usize,
        distinct: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Combine {
    UnionAll,
    Union,
    Intersect,
    Except,
}

pub struct Select {
    pub from: Join,
    /// What it is grouped by, if it is grouped at all.
    pub groups: Option<Vec<Expr>>,
    pub having: Option<Expr>,
    pub computed: Computed,
    pub targets: Vec<Expr>,
    /// The targets in which no two rows may agree.
    pub distinct: Option<Vec<usize>>,
}

/// The calls that are computed apart from the expressions around them. Those read their results as
/// the columns of three sources, from `source` on.
#[derive(Default)]
pub struct Computed {
    pub source: usize,
    pub aggregates: Vec<Aggregate>,
    pub numberings: Vec<Numbering>,
    pub series: Vec<Expr>,
}

pub struct Aggregate {
    pub name: String,
    pub arguments: Vec<Expr>,
    pub distinct: bool,
    pub order: Vec<(Expr, Direction)>,
    pub filter: Option<Expr>,
}

/// `row_number()`.
pub struct Numbering {
    pub partition: Vec<Expr>,
    pub order: Vec<(Expr, Direction)>,
}

/// Nested loops.
pub struct Join {
    /// The conditions that read none of its sources.
    pub conditions: Vec<Expr>,
    /// Each loop, and the conditions that can be tested once it has a row.
    pub loops: Vec<(Loop, Vec<Expr>)>,
    pub sources: Sources,
}

pub enum Loop {
    /// Over the rows whose columns equal these keys.
    Scan(Scan, Vec<(usize, Expr)>),
    /// Over the far side of an outer join, or else once over NULLs.
    Optional(Join),
}

pub struct Scan {
    pub source: usize,
    pub origin: Origin,
    /// The sources on which its rows depend.
    pub needs: Sources,
}

pub enum Origin {
    Relation(&'static Relation),
    Query(Rc<Query>),
    Working(usize),
    /// Calls that give arrays of rows, which are put side by side, and then their ordinals.
    Series(Vec<Expr>),
}

#[derive(Clone, PartialEq)]
pub struct Expr {
    pub op: Op,
    pub arguments: Vec<Expr>,
    pub ty: Ty,
}

#[derive(Clone, PartialEq)]
pub enum Op {
    Constant(Datum),
    Parameter(usize),
    /// A source, and a position in its row.
    Column(usize, usize),
    /// Of an argument that reads no row, and so is kept.
    Once(Slot),
    Cast,
    And,
    Or,
    Not,
    /// `IS NOT DISTINCT FROM`.
    Same,
    Compare(Comparison),
    /// With any element of an array.
    Any(Comparison),
    /// Conditions and results in turn, and the result for all else.
    Case,
    Coalesce,
    Array,
    Call(&'static Function),
    /// The first column of its one row, or of all rows as an array; or whether it has a row.
    Scalar(Subquery),
    Rows(Subquery),
    Exists(Subquery),
}

/// Where a value is kept, which does not make two expressions differ.
#[derive(Clone, Copy)]
pub struct Slot(pub usize);

impl PartialEq for Slot {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone)]
pub struct Subquery(pub Rc<Query>);

impl PartialEq for Subquery {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}

/// Whether it holds of a lesser, an equal and a greater left side.
#[derive(Clone, Copy, PartialEq)]
pub struct Comparison(pub [bool; 3]);

impl Comparison {
    pub const EQUAL: Self = Self([false, true, false]);

    pub fn holds(self, order: Ordering) -> bool {
        self.0[(order as i8 + 1) as usize]
    }

    pub fn negated(self) -> Self {
        Self(self.0.map(|it| !it))
    }
}

impl Expr {
    pub fn new(op: Op, arguments: impl Into<Vec<Self>>, ty: Ty) -> Self {
        Self { op, arguments: arguments.into(), ty }
    }

    pub fn constant(value: impl Into<Datum>, ty: Ty) -> Self {
        Self::new(Op::Constant(value.into()), [], ty)
    }

    pub fn column(source: usize, at: usize, ty: Ty) -> Self {
        Self::new(Op::Column(source, at), [], ty)
    }

    /// The sources that it reads.
    pub fn sources(&self) -> Sources {
        match &self.op {
            Op::Column(source, _) => [*source].into(),
            Op::Scalar(query) | Op::Rows(query) | Op::Exists(query) => query.0.outer.clone(),
            _ => self.arguments.iter().flat_map(Self::sources).collect(),
        }
    }

    /// The number of its nodes.
    pub fn size(&self) -> usize {
        1 + self.arguments.iter().map(Self::size).sum::<usize>()
    }
}
