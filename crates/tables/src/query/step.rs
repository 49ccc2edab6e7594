//! The physical plan: a plan with its operators chosen.

use oubliette_operators::{Count, Grouping, Joining, Needed, Selection, Shared, Windows};
use oubliette_protocol::{Aggregate, Expr, JoinKind, Plan, SortKey, TableSchema, Type};

use super::bounds::Bounds;
use super::probe::Probe;
use crate::catalog::Catalog;
use crate::storage::scan::Projection;
use crate::storage::table::Table;

pub(super) struct Step<'a> {
    /// A plan that has the same columns.
    pub plan: &'a Plan,
    /// Those of them that are read.
    pub needed: Needed,
    pub operator: Operator<'a>,
    /// In the order in which they run.
    pub inputs: Vec<Step<'a>>,
    /// The number of rows, dead ones included, unless that waits for a count.
    pub rows: Option<u64>,
    /// Whether some rows may be dead, and no select has counted them.
    pub is_sparse: bool,
    pub bounds: Box<Bounds>,
}

pub(super) enum Operator<'a> {
    OneRow,
    Scan(Source<'a>),
    /// A linear scan of the index at this position.
    InKeyOrder(Source<'a>, usize),
    LookUp(Source<'a>, Box<Probe<'a>>, Fetch),
    Filter(Vec<&'a Expr>),
    Project(&'a [Expr]),
    Select(Selection),
    Aggregate(&'a [Expr], &'a [Aggregate], Grouping),
    /// The second input, an aggregate. The first scans the keys of all the rows that it may read, and
    /// if those have few groups, it needs no select and no sort.
    FewGroups,
    /// By these keys, of which only so many of the first rows are read.
    Sort(&'a [SortKey], u64),
    /// The one row that a unique key allows, which may be dead.
    Only,
    Limit(u64, Option<u64>),
    /// By these keys, of which so many make a group, with an offset and a count.
    GroupLimit(&'a [SortKey], usize, u64, Option<u64>),
    Join(&'a [[Expr; 2]], &'a JoinKind, Joining),
    /// The one input is the outer side.
    IndexJoin(Box<IndexJoin<'a>>),
    /// One of the rows that have each value of this column, which holds the position of a slot.
    OncePerSlot(usize),
    Union,
    /// Whether this value of the first input is in the second.
    Member(&'a Expr),
    /// The second input, once the first has given this parameter a value.
    Let(usize),
    Window(Windows<'a>),
    /// Each row as often as its last column says.
    Repeat(Count),
    /// The last input, once all the others have been held.
    With,
    /// Keeps the input's rows, under this name and in this place, and gives none.
    Hold(usize, Shared<'a>),
    /// These columns of the rows that are held under this name, in this place.
    Shared(usize, Shared<'a>, &'a [(usize, Type)]),
}

/// A table, by its position, and what is read of it.
#[derive(Clone, Copy)]
pub(super) struct Source<'a> {
    pub table: usize,
    pub projection: Projection<'a>,
}

impl Source<'_> {
    pub(super) fn of(self, catalog: &Catalog) -> (&TableSchema, &Table) {
        (&catalog.schemas[self.table], &catalog.tables[self.table])
    }
}

/// A join that looks up each row of one side in an index of the other, the *inner* side.
pub(super) struct IndexJoin<'a> {
    pub keys: &'a [[Expr; 2]],
    pub kind: &'a JoinKind,
    /// 0 for the left side, or 1 for the right.
    pub inner: usize,
    /// Which of the keys is looked up.
    pub key: usize,
    pub source: Source<'a>,
    pub index: usize,
    /// The rows that each look-up fetches.
    pub per_value: u64,
    /// What the inner rows must meet.
    pub conditions: Vec<&'a Expr>,
}

/// How the rows of a [`Probe`] are taken from its index.
#[derive(Clone, Copy)]
pub(super) enum Fetch {
    /// So many for each of its values, which is the most that one can have. Any may be dead.
    Each(u64),
    /// All that have one value.
    Equal,
    /// All in the range, unless they are too many beside a scan that costs as much as one of so
    /// many flat rows.
    RangeOrScan(u64),
    /// As `RangeOrScan`, but made up to their size class with dead ones.
    ClassOrScan(u64),
    /// So many, of which some may be dead.
    Padded(u64),
}

impl<'a> Step<'a> {
    /// Whether the rows are those of a table's slots, in order, less any that a select has dropped.
    pub(super) fn keeps_slot_order(&self, catalog: &Catalog) -> bool {
        use Operator::{Filter, Let, Only, Project, Select, With};
        match (&self.operator, self.inputs.last()) {
            (Operator::Scan(source), _) => source.of(catalog).1.flat.is_some(),
            (Filter(_) | Project(_) | Select(_) | Only | Let(_) | With, Some(input)) => {
                input.keeps_slot_order(catalog)
            }
            _ => false,
        }
    }

    /// This step, or its input if it is a select.
    pub(super) fn unselected(&self) -> &Self {
        if let Operator::Select(_) = self.operator { &self.inputs[0] } else { self }
    }

    /// A step with as many rows as `input`, and the same dead ones.
    pub(super) fn over(
        input: Self,
        plan: &'a Plan,
        needed: Needed,
        operator: Operator<'a>,
    ) -> Self {
        let (rows, is_sparse) = (input.rows, input.is_sparse);
        let bounds = input.bounds.clone();
        Self { plan, needed, operator, inputs: vec![input], rows, is_sparse, bounds }
    }
}

/// The columns that each side of a join passes on, to those that are `needed` or to its condition.
pub(super) fn passed(needed: &Needed, kind: &JoinKind, left_width: usize) -> [Needed; 2] {
    let needed = match kind {
        JoinKind::Mark(_) => needed.clone().split(left_width)[0].clone(),
        _ => needed.clone(),
    };
    needed.and_inputs(kind.condition()).split(left_width)
}
