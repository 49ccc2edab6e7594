//! One column of a batch.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Byte, Result};
use oubliette_protocol::{Type, row_width};

use crate::scalar::{clear_unless, is_present};

/// A view of cells of one type, evenly spaced in a shared buffer. It does not know its length.
#[derive(Clone)]
pub struct Vector {
    ty: Type,
    bytes: Arc<Buffer>,
    start: usize,
    stride: usize,
}

impl Vector {
    /// The cells that lie back to back in `bytes`, which must be [normal](normalise).
    pub fn new(ty: Type, bytes: impl Into<Arc<Buffer>>) -> Self {
        Self::spaced(ty, bytes.into(), 0, ty.cell_width())
    }

    /// Cells `stride` bytes apart. With a stride of zero, one cell stands for every row.
    pub(crate) fn spaced(ty: Type, bytes: Arc<Buffer>, start: usize, stride: usize) -> Self {
        Self { ty, bytes, start, stride }
    }

    /// `len` cells, each NULL until `write` fills it.
    #[inline(always)]
    pub(crate) fn build(
        ty: Type,
        len: usize,
        mut write: impl FnMut(usize, &mut [Byte]),
    ) -> Result<Self> {
        let mut bytes = Buffer::zeroed(len * ty.cell_width())?;
        for (row, cell) in bytes.chunks_exact_mut(ty.cell_width()).enumerate() {
            write(row, cell);
        }
        Ok(Self::new(ty, bytes))
    }

    /// The first cell, for every row.
    pub(crate) fn repeated(self) -> Self {
        Self { stride: 0, ..self }
    }

    /// The same bytes, as a type with the same payloads. One with shorter payloads gets their starts.
    pub(crate) fn retyped(&self, ty: Type) -> Self {
        Self { ty, ..self.clone() }
    }

    /// The type of the cells.
    pub fn ty(&self) -> Type {
        self.ty
    }

    pub(crate) fn is_repeated(&self) -> bool {
        self.stride == 0
    }

    #[inline]
    pub(crate) fn cells(&self) -> Cells<'_> {
        let bytes = self.bytes.get(self.start..).unwrap_or_default();
        Cells { bytes, stride: self.stride, width: self.ty.cell_width() }
    }

    /// Copies a cell to `offset` in each row of `rows`, which are `width` bytes wide.
    pub fn scatter(&self, rows: &mut [Byte], width: usize, offset: usize) {
        let cells = self.cells();
        let mut copy = Copier { cells, rows, width, offset };
        // A copy of a known size is a move or two, and any other is a call.
        match cells.width {
            2 => copy.run(2),
            3 => copy.run(3),
            5 => copy.run(5),
            9 => copy.run(9),
            17 => copy.run(17),
            other => copy.run(other),
        }
    }
}

struct Copier<'a> {
    cells: Cells<'a>,
    rows: &'a mut [Byte],
    width: usize,
    offset: usize,
}

impl Copier<'_> {
    #[inline(always)]
    fn run(&mut self, len: usize) {
        for (at, row) in self.rows.chunks_exact_mut(self.width).enumerate() {
            row[self.offset..][..len].copy_from_slice(&self.cells.at(at)[..len]);
        }
    }
}

/// A borrowed [`Vector`], for inner loops.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    bytes: &'a [Byte],
    stride: usize,
    width: usize,
}

impl<'a> Cells<'a> {
    #[inline(always)]
    pub(crate) fn at(self, row: usize) -> &'a [Byte] {
        &self.bytes[row * self.stride..][..self.width]
    }
}

/// Makes any bytes into whole rows of cells that operators can rely on: presence bytes and
/// `BOOLEAN`s become 0 or 1, and the payload of NULL becomes zeros.
///
/// # Leakage
/// The types and the number of rows.
pub fn normalise(types: &[Type], rows: &mut [Byte]) {
    for mut row in rows.chunks_exact_mut(row_width(types).max(1)) {
        for ty in types {
            let (cell, rest) = row.split_at_mut(ty.cell_width());
            let present = is_present(cell);
            cell[0] = present.to_word();
            if *ty == Type::Boolean {
                cell[1] = cell[1].is_nonzero().to_word();
            }
            clear_unless(&mut cell[1..], present);
            row = rest;
        }
    }
}
