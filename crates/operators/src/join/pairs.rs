//! The pairs of a join, as a stream.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::{Expr, Type};

use super::admit_pairs;
use super::align::{END, LEFT_HEAD, RIGHT_HEAD, START, STRIDE};
use super::merge::{Cells, Input};
use crate::expr::{Kernel, measure};
use crate::scalar::{clear_unless, is_true, put};
use crate::stream::runs;
use crate::{Batch, Context, Shape, Stream, Vector, Want};

/// The bits of a verdict: whether the pair is a row of the result, and has its right cells there.
const LIVE: u32 = 0;
const MATCHED: u32 = 1;

pub(super) struct Pairs<S: Space> {
    left: Rows<S>,
    right: Rows<S>,
    /// The pairs that each left row is in. The right rows take turns, from the first again after
    /// the last.
    partners: u64,
    len: u64,
    /// Whether a pair may be padding, or hold a dead row.
    has_dead: bool,
    /// Whether a left row counts without a right one.
    outer: bool,
    cells: [Cells; 2],
    types: Vec<Type>,
    /// A byte for each pair, once the condition of a left join has been tested.
    verdicts: Option<Rows<S>>,
    /// Whether each left row is given once, with a mark in place of the right columns.
    marks: bool,
    /// Whether the right columns come first.
    is_swapped: bool,
}

impl<S: Space> Pairs<S> {
    pub(super) fn aligned(
        [left, right]: [Rows<S>; 2],
        cells: [Cells; 2],
        outer: bool,
        has_dead: bool,
    ) -> Self {
        let (len, types) = (left.len(), [&cells[0].types[..], &cells[1].types].concat());
        let (partners, verdicts, marks, is_swapped) = (1, None, false, false);
        Self {
            left,
            right,
            partners,
            len,
            has_dead,
            outer,
            cells,
            types,
            verdicts,
            marks,
            is_swapped,
        }
    }

    /// Every left row with every right row or, if `outer` and there is none, with a row of NULLs.
    /// An outer product with dead right rows must then be [tested](Self::test).
    pub(super) fn product(
        space: &S,
        context: &Context,
        [left, right]: [&mut Input; 2],
        outer: bool,
    ) -> Result<Self> {
        let partners = right.rows.rows().max(outer.into());
        Self::in_turn(space, context, [left, right], partners, outer)
    }

    /// Each left row with as many right rows of its own, of which only those stay live for which
    /// `is_partner` holds. Outer pairs must then be [tested](Self::test).
    pub(super) fn fetched(
        space: &S,
        context: &Context,
        [left, right]: [&mut Input; 2],
        outer: bool,
        is_partner: &mut dyn FnMut([u64; 2]) -> Result<Choice>,
    ) -> Result<Self> {
        let partners = right.rows.rows().checked_div(left.rows.rows()).unwrap_or(1);
        let mut pairs = Self::in_turn(space, context, [left, right], partners, outer)?;
        pairs.right.resize(pairs.len)?;
        pairs.right.update(|at, row| {
            row.store(STRIDE, is_partner([at / partners, at])?.to_word::<u32>());
            Ok(())
        })?;
        Ok(Self { has_dead: true, ..pairs })
    }

    /// The same pairs of an inner join, with the right columns first.
    pub(super) fn swapped(mut self) -> Self {
        self.types.rotate_left(self.cells[0].types.len());
        Self { is_swapped: true, ..self }
    }

    fn in_turn(
        space: &S,
        context: &Context,
        [left, right]: [&mut Input; 2],
        partners: u64,
        outer: bool,
    ) -> Result<Self> {
        let len = left.rows.rows().saturating_mul(partners);
        admit_pairs(context, len)?;
        let mut end = 0_u32;
        let lefts = hold(space, context, left, LEFT_HEAD, &mut |row, live| {
            end = end.wrapping_add(partners as u32);
            row.store(START, live.to_word::<u32>());
            row.store(END, Secret::new(end));
        })?;
        let mut rights = hold(space, context, right, RIGHT_HEAD, &mut |row, live| {
            row.store(STRIDE, live.to_word::<u32>());
        })?;
        rights.resize(partners.max(rights.len()))?;

        let cells = [left.cells.clone(), right.cells.clone()];
        let has_dead = left.rows.is_sparse() || right.rows.is_sparse();
        Ok(Self { partners, len, ..Self::aligned([lefts, rights], cells, outer, has_dead) })
    }

    /// Leaves alive the pairs that meet `condition`, and for each left row that is in none of
    /// those, its last pair with NULLs on the right. If it `marks`, only each last pair stays alive.
    /// Where those stand at public places, the others are left out.
    pub(super) fn test(
        &mut self,
        space: &S,
        context: &Context,
        condition: Option<&Expr>,
        marks: bool,
    ) -> Result<()> {
        let stride = if marks { self.partners } else { 1 };
        let mut verdicts = Rows::scratch(space, 1, self.len / stride)?;
        let spare = condition.map(|each| measure(context, &self.types, each)).transpose()?;
        let mut any_matched = Choice::FALSE;
        let footprint = self.shape().footprint + spare.map_or(0, |it| it.1);
        for (first, len) in runs(space, self.len, footprint) {
            let [left, right] = self.fetch(first, len)?.map(Arc::new);
            let mut batch = self.batch(&left, &right, self.live(&left, &right, false))?;
            if let Some(condition) = condition {
                let holds = Kernel::new(context, &batch.live).evaluate(condition, &batch)?;
                let holds = holds.cells();
                (0..).zip(&mut batch.live).for_each(|(at, live)| *live &= is_true(holds.at(at)));
            }
            let rows = (first..).zip(left.chunks_exact(self.left.width())).zip(batch.live);
            let run = rows.map(|((place, row), matched)| {
                let is_last = row.load::<u32>(END).cast::<u64>().equals(place + 1);
                any_matched |= matched;
                let ends_row = is_last & row.load::<u32>(START).is_nonzero();
                let (live, matched) = match marks {
                    true => (ends_row, any_matched),
                    false => (matched | (ends_row & !any_matched), matched),
                };
                any_matched &= !is_last;
                live.to_word::<u8>() << LIVE | matched.to_word::<u8>() << MATCHED
            });
            let kept = (first + 1..).zip(run).filter(|(end, _)| end.is_multiple_of(stride));
            verdicts.write(first / stride, &Vec::from_iter(kept.map(|(_, verdict)| verdict)))?;
        }
        (self.len, self.verdicts, self.marks) = (verdicts.len(), Some(verdicts), marks);
        if marks {
            self.types = [&self.cells[0].types[..], &[Type::Boolean]].concat();
        }
        Ok(())
    }

    /// For each pair, whether its left row is live and, unless that is `enough`, its right one too.
    fn live(&self, left: &[Byte], right: &[Byte], enough: bool) -> Vec<Choice> {
        let pairs =
            left.chunks_exact(self.left.width()).zip(right.chunks_exact(self.right.width()));
        let enough = Choice::new(enough);
        let live = pairs.map(|(left, right)| {
            left.load::<u32>(START).is_nonzero() & (enough | right.load::<u32>(STRIDE).is_nonzero())
        });
        live.collect()
    }

    /// The left rows and the right rows of `len` pairs.
    fn fetch(&mut self, first: u64, len: usize) -> Result<[Buffer; 2]> {
        let (left_width, right_width) = (self.left.width(), self.right.width());
        let (mut left, mut right) =
            (Buffer::zeroed(len * left_width)?, Buffer::zeroed(len * right_width)?);
        if self.partners == 1 && self.right.len() == self.len {
            self.left.read(first, &mut left)?;
            self.right.read(first, &mut right)?;
            return Ok([left, right]);
        }
        let (partners, mut done) = (self.partners, 0);
        while done < len {
            let pair = first + done as u64;
            let run = (partners - pair % partners).min((len - done) as u64) as usize;
            self.right.read(
                pair % self.right.len(),
                &mut right[done * right_width..][..run * right_width],
            )?;
            let (row, copies) =
                left[done * left_width..][..run * left_width].split_at_mut(left_width);
            self.left.read(pair / partners, row)?;
            copies.chunks_exact_mut(left_width).for_each(|copy| copy.copy_from_slice(row));
            done += run;
        }
        Ok([left, right])
    }

    fn batch(&self, left: &Arc<Buffer>, right: &Arc<Buffer>, live: Vec<Choice>) -> Result<Batch> {
        let mut columns = self.cells[0].columns(left, (LEFT_HEAD, self.left.width()), |_| true)?;
        columns.extend(self.cells[1].columns(right, (RIGHT_HEAD, self.right.width()), |_| true)?);
        if self.is_swapped {
            columns.rotate_left(self.cells[0].types.len());
        }
        Ok(Batch { columns, live })
    }
}

/// The cells of each row of `input`, after a head of `head` bytes that `write` fills.
fn hold<S: Space>(
    space: &S,
    context: &Context,
    input: &mut Input,
    head: usize,
    write: &mut dyn FnMut(&mut [Byte], Choice),
) -> Result<Rows<S>> {
    let width = head + input.cells.width;
    context.admit("a join", input.rows.rows(), width)?;
    let mut rows = Rows::scratch(space, width, input.rows.rows())?;
    let mut finish = |live: Vec<Choice>, packed: &mut [Byte]| {
        packed.chunks_exact_mut(width).zip(live).for_each(|(row, live)| write(row, live));
    };
    input.write((&mut rows, 0), (head, 0), &|batch, _| Ok(batch.live), &mut finish)?;
    Ok(rows)
}

impl<S: Space> Stream for Pairs<S> {
    fn shape(&self) -> Shape<'_> {
        let is_sparse = self.has_dead || self.verdicts.is_some();
        let footprint = self.left.width() + self.right.width();
        Shape { types: &self.types, rows: self.len, is_sparse, footprint }
    }

    fn read(&mut self, first: u64, len: usize, _: Want) -> Result<Batch> {
        let mut run = Buffer::zeroed(len)?;
        if let Some(verdicts) = &mut self.verdicts {
            verdicts.read(first, &mut run)?;
        }
        if self.marks {
            let mut left = Buffer::zeroed(len * self.left.width())?;
            self.left.read(first, &mut left)?;
            let mut columns =
                self.cells[0].columns(&Arc::new(left), (LEFT_HEAD, self.left.width()), |_| true)?;
            columns.push(Some(Vector::build(Type::Boolean, len, |row, cell| {
                put(cell, Choice::TRUE, run[row].bit(MATCHED).to_word::<u8>());
            })?));
            let live = run.iter().map(|verdict| verdict.bit(LIVE)).collect();
            return Ok(Batch { columns, live });
        }
        let [left, mut right] = self.fetch(first, len)?;
        let mut live = vec![Choice::TRUE; len];
        if self.verdicts.is_some() {
            let rows = right.chunks_exact_mut(self.right.width());
            for ((verdict, live), row) in run.iter().zip(&mut live).zip(rows) {
                *live = verdict.bit(LIVE);
                clear_unless(&mut row[RIGHT_HEAD..], verdict.bit(MATCHED));
            }
        } else if self.has_dead {
            live = self.live(&left, &right, self.outer);
        }
        self.batch(&Arc::new(left), &Arc::new(right), live)
    }
}
