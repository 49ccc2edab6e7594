//! Joins in which each row of one side, the *child*, takes at most one row of the other, the
//! *parent*: those on a unique key, and the mark joins that serve for semi-joins and anti-joins.
//! They form no pairs, and show no count.

use std::sync::Arc;

use oubliette_primitives::vectors::retain;
use oubliette_primitives::{Buffer, Byte, Choice, Result, Space};
use oubliette_protocol::{Expr, JoinKind, JoinMethod, Type};

use super::merge::{Cells, Census, Input, Side};
use super::{admit_pairs, carry, search};
use crate::expr::{Kernel, measure};
use crate::scalar::{clear_unless, put};
use crate::select::{admit, first};
use crate::{Batch, BoxStream, Context, Layout, Needed, Vector, Want};

/// The most rows of a parent that each child searches. With more, a sort of both is quicker.
const MOST_SEARCHED: u64 = 16_384;

/// Whether a join on a unique key takes one pass over its child, if its parent has so many rows.
pub fn is_searched(parents: u64, method: JoinMethod) -> bool {
    parents <= MOST_SEARCHED && method != JoinMethod::Merge
}

/// The rows, dead ones included, that such a join gives for so many of its child and its parent.
pub fn carried_rows([children, parents]: [u64; 2], method: JoinMethod) -> u64 {
    if is_searched(parents, method) { children } else { children.saturating_add(parents) }
}

/// The live rows of `input`, in some order, each with one more column: whether its one key is
/// among the live rows of `set`, which has one column. That is NULL if the key is, or if it is not
/// found and the set holds a NULL; but it is always false for an empty set.
///
/// # Leakage
/// The number of rows of each, dead ones included.
#[inline(never)]
pub fn member<'a, S: Space + 'a>(
    space: &S,
    context: &'a Context,
    input: Side<'a>,
    set: BoxStream<'a>,
) -> Result<BoxStream<'a>> {
    static MEMBER: Expr = Expr::Column(0);
    let set = Side { rows: set, keys: vec![&MEMBER], needed: Needed::default() };
    join(space, context, [input, set], Outcome::Member, JoinMethod::Flat)
}

/// What a child becomes.
#[derive(Clone, Copy)]
pub(super) enum Outcome<'a> {
    /// A row of a join of this kind, whose left side the child is.
    Joined(&'a JoinKind),
    /// A row of an inner join, whose right side it is.
    Swapped,
    /// A row of [`member`].
    Member,
}

pub(super) fn join<'a, S: Space + 'a>(
    space: &S,
    context: &'a Context,
    mut sides: [Side<'a>; 2],
    outcome: Outcome<'a>,
    method: JoinMethod,
) -> Result<BoxStream<'a>> {
    let [children, parents] = sides.each_ref().map(|side| side.rows.rows());
    admit_pairs(context, children.max(parents))?;
    let is_inner = matches!(outcome, Outcome::Swapped | Outcome::Joined(JoinKind::Inner));
    let all = sides.each_ref().map(|side| side.needed.clone());
    // A column that is a key need not be moved twice.
    let mut keyed = [Vec::new(), Vec::new()];
    for key in 0..sides[0].keys.len() {
        let ty = measure(context, sides[0].rows.types(), sides[0].keys[key])?.0;
        for (side, keyed) in sides.iter_mut().zip(&mut keyed).take(1 + usize::from(is_inner)) {
            if let Expr::Column(at) = *side.keys[key]
                && side.needed.contains(at)
                && side.rows.types()[at] == ty
                && ty.is_canonical()
            {
                side.needed.remove(at);
                keyed.push((at, key));
            }
        }
    }
    let sides = sides.map(Input::new);
    let cells = sides.each_ref().map(|side| side.cells.clone());
    let joiner = Joiner::new(context, outcome, cells, keyed)?;
    if !is_searched(parents, method) {
        return carry::join(space, sides, joiner, method);
    }
    if search::suits(space, context, &sides[1])? {
        return search::join(space, sides, &all[0], joiner);
    }
    let held = joiner.held(&all);
    let mut rows = carry::join(space, sides, joiner, method)?;
    let layout = Layout::tight(rows.types(), &held, &[], 0);
    let rows = first(space, &mut *rows, &layout, children, |how, it| admit(context, how, it))?;
    Ok(Box::new(layout.stream(rows).sparse()))
}

/// What was found for a batch of children.
pub(super) struct Found {
    /// The children's columns.
    pub batch: Batch,
    /// Each of their keys, where it is [wanted](Joiner::wants_key).
    pub keys: Vec<Option<Vector>>,
    /// For each child, one if it has a partner, and otherwise zero.
    pub matched: Buffer,
    /// Rows that have the cells of each partner, with their start and the rows' width.
    pub partners: Option<(Buffer, (usize, usize))>,
}

/// Makes the rows of the join out of what was [`Found`].
pub(super) struct Joiner<'a> {
    pub context: &'a Context,
    outcome: Outcome<'a>,
    /// Of the child, and of the parent.
    pub cells: [Cells; 2],
    /// For each side, the columns that are not among its cells, with the keys that they equal.
    keyed: [Vec<(usize, usize)>; 2],
    pub types: Vec<Type>,
    /// The bytes that it takes for each row.
    pub footprint: usize,
    pub census: Census,
}

impl<'a> Joiner<'a> {
    fn new(
        context: &'a Context,
        outcome: Outcome<'a>,
        cells: [Cells; 2],
        keyed: [Vec<(usize, usize)>; 2],
    ) -> Result<Self> {
        let [child, parent] = cells.each_ref().map(|cells| &cells.types[..]);
        let types = match outcome {
            Outcome::Swapped => [parent, child].concat(),
            Outcome::Member | Outcome::Joined(JoinKind::Mark(_)) => {
                [child, &[Type::Boolean]].concat()
            }
            Outcome::Joined(_) => [child, parent].concat(),
        };
        let (both, census) = ([child, parent].concat(), Census::default());
        let mut joiner = Self { context, outcome, cells, keyed, types, footprint: 0, census };
        let spare = joiner.condition().map(|it| measure(context, &both, it)).transpose()?;
        joiner.footprint = 2 * joiner.cells[1].width + spare.map_or(0, |it| it.1) + 16;
        Ok(joiner)
    }

    fn condition(&self) -> Option<&'a Expr> {
        if let Outcome::Joined(kind) = self.outcome { kind.condition() } else { None }
    }

    fn marks(&self) -> bool {
        matches!(self.outcome, Outcome::Member | Outcome::Joined(JoinKind::Mark(_)))
    }

    pub(super) fn is_inner(&self) -> bool {
        matches!(self.outcome, Outcome::Swapped | Outcome::Joined(JoinKind::Inner))
    }

    /// The columns of the result that there are, if the sides pass on those that are `needed`.
    fn held(&self, needed: &[Needed; 2]) -> Needed {
        let [child, parent] = [0, 1].map(|side| {
            (0..self.cells[side].types.len()).filter(move |at| needed[side].contains(*at))
        });
        let held = Needed::default().and_columns(child.map(|at| self.position(0, at)));
        match self.marks() {
            true => held.and_columns([self.types.len() - 1]),
            false => held.and_columns(parent.map(|at| self.position(1, at))),
        }
    }

    /// Where a column of a side stands among those of both.
    fn position(&self, side: usize, at: usize) -> usize {
        let is_second = (side == 1) != matches!(self.outcome, Outcome::Swapped);
        at + if is_second { self.cells[1 - side].types.len() } else { 0 }
    }

    /// The columns of the child and of the parent that it takes to give what is wanted.
    pub(super) fn wanted(&self, want: Want) -> [Needed; 2] {
        let read = Needed::default().and_inputs(self.condition());
        [0, 1].map(|side| {
            let is_given = |at: usize| (side == 0 || !self.marks()) && want.includes(at);
            let columns = (0..self.cells[side].types.len()).filter(|&at| {
                is_given(self.position(side, at)) || read.contains(self.position(side, at))
            });
            Needed::default().and_columns(columns)
        })
    }

    /// Whether it takes the key at this position to give the `wanted` columns.
    pub(super) fn wants_key(&self, wanted: &[Needed; 2], key: usize) -> bool {
        let mut sides = self.keyed.iter().zip(wanted);
        matches!(self.outcome, Outcome::Member)
            || sides.any(|(keyed, it)| keyed.iter().any(|of| of.1 == key && it.contains(of.0)))
    }

    pub(super) fn finish(&self, found: Found, wanted: &[Needed; 2]) -> Result<Batch> {
        let Found { batch: Batch { mut columns, mut live }, keys, mut matched, partners } = found;
        let (len, children) = (live.len(), self.cells[0].types.len());
        let of_parent = |partners: Option<(Buffer, (usize, usize))>| match partners {
            Some((rows, place)) => {
                self.cells[1].columns(&Arc::new(rows), place, |at| wanted[1].contains(at))
            }
            None => Ok(vec![None; self.cells[1].types.len()]),
        };
        self.keyed[0].iter().for_each(|&(at, key)| columns[at] = keys[key].clone());
        if self.is_inner() {
            retain(&mut live, &matched);
            columns.extend(of_parent(partners)?);
            self.keyed[1].iter().for_each(|&(at, key)| columns[children + at] = keys[key].clone());
            columns.rotate_left(if self.position(0, 0) > 0 { children } else { 0 });
            return Ok(Batch { columns, live });
        }
        if let Some(condition) = self.condition() {
            let copy = partners.as_ref().map(|(rows, place)| Ok((Buffer::copy_of(rows)?, *place)));
            let mut pairs = Batch { columns: columns.clone(), live: live.clone() };
            pairs.columns.extend(of_parent(copy.transpose()?)?);
            retain(&mut pairs.live, &matched);
            let holds = Kernel::new(self.context, &pairs.live).evaluate(condition, &pairs)?;
            let holds = holds.values().dense(len)?;
            matched.iter_mut().zip(&*holds).for_each(|(matched, holds)| *matched &= *holds);
        }
        if self.marks() {
            columns.push(Some(self.verdicts(&matched, keys.first().and_then(Option::as_ref))?));
        } else {
            columns.extend(of_parent(partners.map(|(mut rows, place)| {
                for (row, matched) in rows.chunks_exact_mut(place.1).zip(&*matched) {
                    clear_unless(row, matched.is_nonzero());
                }
                (rows, place)
            }))?);
        }
        Ok(Batch { columns, live })
    }

    fn verdicts(&self, matched: &[Byte], key: Option<&Vector>) -> Result<Vector> {
        let marks = key.filter(|_| matches!(self.outcome, Outcome::Member)).map(Vector::marks);
        let Census { any, any_null } = self.census;
        Vector::build(Type::Boolean, matched.len(), |row, cell| {
            let is_settled = marks.map_or(Choice::TRUE, |marks| {
                !any | matched[row].is_nonzero() | (marks.at(row)[0].is_nonzero() & !any_null)
            });
            put(cell, is_settled, matched[row]);
        })
    }
}
