//! Both sides of a join in one array, in the order of their keys.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, SecretBytes, Space};
use oubliette_protocol::{Expr, JoinMethod, Type};

use crate::expr::{Kernel, measure};
use crate::key::Key;
use crate::stream::runs;
use crate::{Batch, BoxStream, Context, Needed, Vector, Want};

/// The bits of the byte that follows the keys. The side is the higher, so that it orders the rows.
const LEFT: u8 = 2;
const LIVE: u8 = 1;

/// One input of a join.
pub struct Side<'a> {
    /// The rows, with the needed columns and those that the keys read.
    pub rows: BoxStream<'a>,
    /// What must equal the keys of the other side, whose payloads must be as wide.
    pub keys: Vec<&'a Expr>,
    /// The columns to pass on.
    pub needed: Needed,
}

/// Where the needed columns of one side lie, back to back. All zeros is a row of NULLs.
#[derive(Clone)]
pub(super) struct Cells {
    pub types: Vec<Type>,
    offsets: Vec<Option<usize>>,
    pub width: usize,
}

impl Cells {
    fn new(types: &[Type], needed: &Needed) -> Self {
        let mut width = 0;
        let offsets = types.iter().enumerate().map(|(column, ty)| {
            needed.contains(column).then(|| {
                width += ty.cell_width();
                width - ty.cell_width()
            })
        });
        Self { types: types.to_vec(), offsets: offsets.collect(), width }
    }

    /// The columns of `rows`, which are `width` bytes wide and have the cells at `start`.
    pub(super) fn columns(
        &self,
        rows: &Arc<Buffer>,
        start: usize,
        width: usize,
    ) -> Vec<Option<Vector>> {
        let column = |ty, offset| Vector::spaced(ty, rows.clone(), start + offset, width);
        self.types.iter().zip(&self.offsets).map(|(&ty, at)| at.map(|at| column(ty, at))).collect()
    }
}

/// A [`Side`], with the places of its cells.
pub(super) struct Input<'a> {
    pub rows: BoxStream<'a>,
    pub keys: Vec<&'a Expr>,
    pub cells: Cells,
}

impl<'a> Input<'a> {
    pub(super) fn new(Side { rows, keys, needed }: Side<'a>) -> Self {
        Self { cells: Cells::new(rows.types(), &needed), rows, keys }
    }

    /// Writes each row into `into` from row `base` on, with its cells at `start`. `finish` writes
    /// the rest of a batch of rows, and may take `spare` bytes for each.
    pub(super) fn write<S: Space>(
        &mut self,
        (into, base): (&mut Rows<S>, u64),
        (start, spare): (usize, usize),
        finish: &mut dyn FnMut(&Batch, &mut [Byte]) -> Result<()>,
    ) -> Result<()> {
        let (width, mut packed) = (into.width(), Buffer::default());
        let footprint = self.rows.shape().footprint + width + spare;
        for (first, len) in runs(into.space(), self.rows.rows(), footprint) {
            let batch = self.rows.read(first, len, Want::All)?;
            packed.resize(len * width)?;
            for (column, offset) in self.cells.offsets.iter().enumerate() {
                if let Some(offset) = offset {
                    batch.column(column)?.scatter(&mut packed, width, start + offset);
                }
            }
            finish(&batch, &mut packed)?;
            into.write(base + first, &packed)?;
        }
        Ok(())
    }
}

/// Rows of the keys, a byte that tells the side and whether the row is live, and the cells of that
/// side. NULL keys come first, and among equal keys the right rows do.
pub(super) struct Merged<S: Space> {
    pub rows: Rows<S>,
    pub groups: Groups,
    /// Whether any right row is live.
    pub any_right: Choice,
}

impl<S: Space> Merged<S> {
    /// For [`JoinMethod::Merge`], the live rows of each side must already be in order.
    pub(super) fn new(
        space: &S,
        context: &Context,
        [left, right]: [Input; 2],
        method: JoinMethod,
    ) -> Result<Self> {
        let (mut keys, mut key_len) = (Vec::new(), 0);
        for expr in &left.keys {
            let ty = measure(context, left.rows.types(), expr)?.0;
            keys.push(Key { ty, offset: key_len, descending: false, nulls_first: true });
            key_len += ty.cell_width();
        }
        let width = key_len + 1 + left.cells.width.max(right.cells.width);
        let mut sides = [(left, LEFT), (right, 0)];
        sides.sort_by_key(|(side, _)| std::cmp::Reverse(side.rows.rows()));
        let [longer, shorter] = sides.each_ref().map(|(side, _)| side.rows.rows());
        // A merge wants a first run whose length is a power of two. Rows of zeros are dead and least.
        let filler =
            if method == JoinMethod::Merge { longer.next_power_of_two() - longer } else { 0 };
        context.admit("a join", longer + shorter, width)?;
        let mut rows = Rows::scratch(space, width, filler + longer + shorter)?;
        let mut any_right = Choice::FALSE;
        for ((mut side, role), base) in sides.into_iter().zip([filler, filler + longer]) {
            let exprs = std::mem::take(&mut side.keys);
            let sizes = exprs.iter().map(|expr| Ok(measure(context, side.rows.types(), expr)?.1));
            let spare = sizes.sum::<Result<usize>>()?;
            let needs_order = method == JoinMethod::Merge && side.rows.is_sparse();
            let mut latest = Buffer::zeroed(key_len)?;
            side.write((&mut rows, base), (key_len + 1, spare), &mut |batch, packed| {
                for (key, expr) in keys.iter().zip(&exprs) {
                    let values = Kernel::new(context, &batch.live).evaluate(expr, batch)?;
                    key.encode(&values, packed, width);
                }
                for (row, &live) in packed.chunks_exact_mut(width).zip(&batch.live) {
                    row[key_len] = Byte::new(LIVE).only_if(live) | role;
                    any_right |= live & Choice::new(role != LEFT);
                    // A dead row may hold anything, so it takes the key before it.
                    if needs_order {
                        latest.assign_if(live, &row[..key_len]);
                        row[..key_len].copy_from_slice(&latest);
                    }
                }
                Ok(())
            })?;
        }
        match method {
            JoinMethod::Flat | JoinMethod::Index => rows.sort_by_bytes(key_len + 1)?,
            JoinMethod::Merge if shorter == 0 => {}
            JoinMethod::Merge => rows.merge(key_len + 1)?,
        }
        // A right row with a NULL key may go in place of a filler, but it has no partner either.
        drop_first(&mut rows, filler)?;
        let markers = keys.iter().map(|key| key.offset).collect();
        Ok(Self { rows, groups: Groups { markers, previous: Buffer::zeroed(key_len)? }, any_right })
    }
}

fn drop_first<S: Space>(rows: &mut Rows<S>, count: u64) -> Result<()> {
    let (left, mut run) = (rows.len() - count, Buffer::default());
    for (first, len) in runs(rows.space(), if count > 0 { left } else { 0 }, rows.width()) {
        run.resize(len * rows.width())?;
        rows.read(count + first, &mut run)?;
        rows.write(first, &run)?;
    }
    rows.resize(left)
}

/// Whether the byte after a row's keys is that of a live row on the left.
pub(super) fn is_live_left(role: Byte) -> Choice {
    role.equals(LEFT | LIVE)
}

/// Follows the runs of equal keys in a sweep over [`Merged`] rows.
pub(super) struct Groups {
    markers: Vec<usize>,
    previous: Buffer,
}

/// Where a row stands in a sweep.
pub(super) struct Step {
    /// Whether it is a live row of that side. A dead row is of neither.
    pub is_left: Choice,
    pub is_right: Choice,
    /// Whether no key is NULL.
    pub known: Choice,
    /// Whether its keys are known, and equal to those of the row before.
    pub continues: Choice,
}

impl Groups {
    /// Where the cells start in a row.
    pub(super) fn cells_start(&self) -> usize {
        self.previous.len() + 1
    }

    /// Forgets the last row, for a new sweep.
    pub(super) fn restart(&mut self) {
        self.previous.clear();
    }

    #[inline]
    pub(super) fn step(&mut self, row: &[Byte]) -> Step {
        let (key, rest) = row.split_at(self.previous.len());
        let known = self.markers.iter().fold(Choice::TRUE, |all, &at| all & key[at].is_nonzero());
        let continues = known & key.equals(&self.previous);
        self.previous.copy_from_slice(key);
        Step { is_left: is_live_left(rest[0]), is_right: rest[0].equals(LIVE), known, continues }
    }
}
