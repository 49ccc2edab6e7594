//! The pairs of a join, as a stream.

use std::rc::Rc;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::{Expr, Type};

use super::align::{END, LEFT_HEAD, RIGHT_HEAD, STRIDE};
use super::merge::{Cells, Input};
use crate::expr::{Kernel, measure};
use crate::scalar::{clear_unless, is_true};
use crate::stream::runs;
use crate::{Batch, Context, Stream, Want};

/// The bits of a verdict: whether the pair is a row of the result, and has its right cells there.
const LIVE: u32 = 0;
const MATCHED: u32 = 1;

pub(super) struct Pairs<S: Space> {
    left: Rows<S>,
    right: Rows<S>,
    /// Whether each left row pairs with every right row, and not only with the one beside it.
    is_product: bool,
    pub len: u64,
    cells: [Cells; 2],
    types: Vec<Type>,
    /// A byte for each pair, once the condition of a left join has been tested.
    verdicts: Option<Rows<S>>,
}

impl<S: Space> Pairs<S> {
    pub(super) fn aligned([left, right]: [Rows<S>; 2], cells: [Cells; 2]) -> Self {
        let (len, types) = (left.len(), [&cells[0].types[..], &cells[1].types].concat());
        Self { left, right, is_product: false, len, cells, types, verdicts: None }
    }

    /// Every left row with every right row or, if `outer` and there is none, with a row of NULLs.
    pub(super) fn product(space: &S, [left, right]: [&mut Input; 2], outer: bool) -> Result<Self> {
        let partners = right.rows.rows().max(outer.into());
        let mut end = 0_u32;
        let lefts = hold(space, left, LEFT_HEAD, &mut |row| {
            end = end.wrapping_add(partners as u32);
            row.store(END, Secret::new(end));
        })?;
        let mut rights = hold(space, right, RIGHT_HEAD, &mut |row| row[STRIDE] = Byte::new(1))?;
        rights.resize(partners)?;
        let len = lefts.len().saturating_mul(partners);
        let cells = [left.cells.clone(), right.cells.clone()];
        Ok(Self { is_product: true, len, ..Self::aligned([lefts, rights], cells) })
    }

    /// Leaves alive the pairs that meet `condition`, and for each left row that is in none of
    /// those, its last pair with NULLs on the right.
    pub(super) fn test(&mut self, space: &S, context: &Context, condition: &Expr) -> Result<()> {
        let mut verdicts = Rows::scratch(space, 1, self.len)?;
        let footprint = self.footprint() + measure(context, &self.types, condition)?.1;
        let mut any_matched = Choice::FALSE;
        for (first, len) in runs(space, self.len, footprint) {
            let [left, right] = self.fetch(first, len)?.map(Rc::new);
            let rights = right.chunks_exact(self.right.width());
            let real = rights.map(|row| row.load::<u32>(STRIDE).is_nonzero()).collect();
            let batch = self.batch(&left, &right, real);
            let holds = Kernel::new(context, &batch.live).evaluate(condition, &batch)?;
            let run = left.chunks_exact(self.left.width()).enumerate().map(|(at, row)| {
                let matched = batch.live[at] & is_true(holds.cells().at(at));
                let is_last = row.load::<u32>(END).cast::<u64>().equals(first + at as u64 + 1);
                let live = matched | (is_last & !any_matched);
                any_matched = (any_matched | matched) & !is_last;
                live.to_word::<u8>() << LIVE | matched.to_word::<u8>() << MATCHED
            });
            verdicts.write(first, &Vec::from_iter(run))?;
        }
        self.verdicts = Some(verdicts);
        Ok(())
    }

    /// The left rows and the right rows of `len` pairs.
    fn fetch(&mut self, first: u64, len: usize) -> Result<[Buffer; 2]> {
        let (left_width, right_width) = (self.left.width(), self.right.width());
        let (mut left, mut right) =
            (Buffer::zeroed(len * left_width)?, Buffer::zeroed(len * right_width)?);
        if !self.is_product {
            self.left.read(first, &mut left)?;
            self.right.read(first, &mut right)?;
            return Ok([left, right]);
        }
        let (partners, mut done) = (self.right.len(), 0);
        while done < len {
            let pair = first + done as u64;
            let run = (partners - pair % partners).min((len - done) as u64) as usize;
            self.right
                .read(pair % partners, &mut right[done * right_width..][..run * right_width])?;
            let (row, copies) =
                left[done * left_width..][..run * left_width].split_at_mut(left_width);
            self.left.read(pair / partners, row)?;
            copies.chunks_exact_mut(left_width).for_each(|copy| copy.copy_from_slice(row));
            done += run;
        }
        Ok([left, right])
    }

    fn batch(&self, left: &Rc<Buffer>, right: &Rc<Buffer>, live: Vec<Choice>) -> Batch {
        let mut columns = self.cells[0].columns(left, LEFT_HEAD, self.left.width());
        columns.extend(self.cells[1].columns(right, RIGHT_HEAD, self.right.width()));
        Batch { columns, live }
    }
}

/// The cells of each row of `input`, after a head of `head` bytes that `write` fills.
fn hold<S: Space>(
    space: &S,
    input: &mut Input,
    head: usize,
    write: &mut dyn FnMut(&mut [Byte]),
) -> Result<Rows<S>> {
    let width = head + input.cells.width;
    let mut rows = Rows::scratch(space, width, 0)?;
    input.append(&mut rows, (head, 0), &mut |_, packed| {
        packed.chunks_exact_mut(width).for_each(&mut *write);
        Ok(())
    })?;
    Ok(rows)
}

impl<S: Space> Stream for Pairs<S> {
    fn types(&self) -> &[Type] {
        &self.types
    }

    fn rows(&self) -> u64 {
        self.len
    }

    fn is_sparse(&self) -> bool {
        self.verdicts.is_some()
    }

    fn footprint(&self) -> usize {
        self.left.width() + self.right.width()
    }

    fn read(&mut self, first: u64, len: usize, _: Want) -> Result<Batch> {
        let [left, mut right] = self.fetch(first, len)?;
        let mut live = vec![Choice::TRUE; len];
        if let Some(verdicts) = &mut self.verdicts {
            let mut run = Buffer::zeroed(len)?;
            verdicts.read(first, &mut run)?;
            let rows = right.chunks_exact_mut(self.right.width());
            for ((verdict, live), row) in run.iter().zip(&mut live).zip(rows) {
                *live = verdict.bit(LIVE);
                clear_unless(&mut row[RIGHT_HEAD..], verdict.bit(MATCHED));
            }
        }
        Ok(self.batch(&Rc::new(left), &Rc::new(right), live))
    }
}
