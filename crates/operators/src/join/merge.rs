//! Both sides of a join in one array, in the order of their keys.

use std::rc::Rc;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, SecretBytes, Space};
use oubliette_protocol::{Expr, Type};

use crate::collect::dense;
use crate::expr::{Kernel, measure};
use crate::key::Key;
use crate::stream::runs;
use crate::{Batch, BoxStream, Context, Needed, Vector, Want};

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
        rows: &Rc<Buffer>,
        start: usize,
        width: usize,
    ) -> Vec<Option<Vector>> {
        let column = |ty, offset| Vector::spaced(ty, rows.clone(), start + offset, width);
        self.types.iter().zip(&self.offsets).map(|(&ty, at)| at.map(|at| column(ty, at))).collect()
    }
}

/// A [`Side`] with no dead rows.
pub(super) struct Input<'a> {
    pub rows: BoxStream<'a>,
    pub keys: Vec<&'a Expr>,
    pub cells: Cells,
}

impl<'a> Input<'a> {
    pub(super) fn new<S: Space + 'a>(
        space: &S,
        Side { rows, keys, needed }: Side<'a>,
    ) -> Result<Self> {
        let cells = Cells::new(rows.types(), &needed);
        let rows = dense(space, rows, &needed.and_inputs(keys.iter().copied()))?;
        Ok(Self { rows, keys, cells })
    }

    /// Appends each row to `into`, with its cells at `start`. `finish` writes the rest of a batch
    /// of rows, and may take `spare` bytes for each.
    pub(super) fn append<S: Space>(
        &mut self,
        into: &mut Rows<S>,
        (start, spare): (usize, usize),
        finish: &mut dyn FnMut(&Batch, &mut [Byte]) -> Result<()>,
    ) -> Result<()> {
        let (width, base, mut packed) = (into.width(), into.len(), Buffer::default());
        into.resize(base + self.rows.rows())?;
        let footprint = self.rows.footprint() + width + spare;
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

/// Rows of the keys, a byte that is 1 for the left side, and the cells of that side. NULL keys come
/// first, and among equal keys the right rows do.
pub(super) struct Merged<S: Space> {
    pub rows: Rows<S>,
    pub groups: Groups,
}

impl<S: Space> Merged<S> {
    pub(super) fn new(space: &S, context: &Context, sides: [Input; 2]) -> Result<Self> {
        let (mut keys, mut key_len) = (Vec::new(), 0);
        for expr in &sides[0].keys {
            let ty = measure(context, sides[0].rows.types(), expr)?.0;
            keys.push(Key { ty, offset: key_len, descending: false, nulls_first: true });
            key_len += ty.cell_width();
        }
        let width = key_len + 1 + sides[0].cells.width.max(sides[1].cells.width);
        let mut rows = Rows::scratch(space, width, 0)?;
        for (mut side, is_left) in sides.into_iter().zip([1, 0]) {
            let exprs = std::mem::take(&mut side.keys);
            let sizes = exprs.iter().map(|expr| Ok(measure(context, side.rows.types(), expr)?.1));
            let spare = sizes.sum::<Result<usize>>()?;
            side.append(&mut rows, (key_len + 1, spare), &mut |batch, packed| {
                for (key, expr) in keys.iter().zip(&exprs) {
                    let values = Kernel::new(context, &batch.live).evaluate(expr, batch)?;
                    key.encode(&values, packed, width);
                }
                packed.chunks_exact_mut(width).for_each(|row| row[key_len] = Byte::new(is_left));
                Ok(())
            })?;
        }
        rows.sort(key_len + 1)?;
        let markers = keys.iter().map(|key| key.offset).collect();
        Ok(Self { rows, groups: Groups { markers, previous: Buffer::zeroed(key_len)? } })
    }
}

/// Follows the runs of equal keys in a sweep over [`Merged`] rows.
pub(super) struct Groups {
    markers: Vec<usize>,
    previous: Buffer,
}

/// Where a row stands in a sweep.
pub(super) struct Step {
    pub is_left: Choice,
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
        Step { is_left: rest[0].is_nonzero(), known, continues }
    }
}
