//! One column of a batch.

use std::sync::{Arc, OnceLock};

use oubliette_primitives::{Buffer, Byte, Result};
use oubliette_protocol::{Type, row_width};

use crate::plane::{NARROW, Plane};
use crate::scalar::{clear_unless, is_present};

/// The most digits of a `NUMERIC` that fit an `i64`.
const NARROW_DIGITS: u8 = 18;

/// The bytes that a value of this type needs, which may be fewer than its payload has.
pub(crate) fn value_width(ty: Type) -> usize {
    match ty {
        Type::Numeric { precision: ..=NARROW_DIGITS, .. } => NARROW,
        _ => ty.payload_width(),
    }
}

/// The bytes at the start of a cell that a stored column keeps.
pub fn stored_width(ty: Type) -> usize {
    1 + value_width(ty)
}

/// A view of values of one type, and of their NULL marks. It does not know its length.
#[derive(Clone)]
pub struct Vector {
    ty: Type,
    form: Form,
}

#[derive(Clone)]
enum Form {
    Cells(View),
    Apart(Arc<Apart>),
}

/// Evenly spaced places in a shared buffer.
#[derive(Clone)]
pub(crate) struct View {
    pub bytes: Arc<Buffer>,
    pub start: usize,
    pub stride: usize,
}

impl View {
    pub(crate) fn dense(bytes: Buffer, stride: usize) -> Self {
        Self { bytes: bytes.into(), start: 0, stride }
    }

    #[inline]
    fn plane(&self, skipped: usize, width: usize) -> Plane<'_> {
        let bytes = self.bytes.get(self.start + skipped..).unwrap_or_default();
        Plane { bytes, stride: self.stride, width }
    }
}

/// Marks and values that are not whole cells.
struct Apart {
    len: usize,
    marks: View,
    values: View,
    /// The bytes in a value.
    width: usize,
    /// Made when a kernel first asks for whole cells.
    cells: OnceLock<View>,
}

impl Vector {
    /// The cells that lie back to back in `bytes`, which must be [normal](normalise).
    pub fn new(ty: Type, bytes: impl Into<Arc<Buffer>>) -> Self {
        Self::spaced(ty, bytes.into(), 0, ty.cell_width())
    }

    /// As [`new`](Self::new), of cells that are cut to their [`stored_width`].
    pub fn stored(ty: Type, bytes: Buffer) -> Self {
        let stride = stored_width(ty);
        if stride == ty.cell_width() {
            return Self::new(ty, bytes);
        }
        let (len, marks) = (bytes.len() / stride, View::dense(bytes, stride));
        Self::apart(ty, len, marks.clone(), View { start: 1, ..marks })
    }

    /// Cells `stride` bytes apart. With a stride of zero, one cell stands for every row.
    pub(crate) fn spaced(ty: Type, bytes: Arc<Buffer>, start: usize, stride: usize) -> Self {
        Self { ty, form: Form::Cells(View { bytes, start, stride }) }
    }

    /// `len` marks, and as many values of their [`value_width`].
    pub(crate) fn apart(ty: Type, len: usize, marks: View, values: View) -> Self {
        let apart = Apart { len, marks, values, width: value_width(ty), cells: OnceLock::new() };
        Self { ty, form: Form::Apart(apart.into()) }
    }

    /// The first `len` of these marks, with other `values`, which are [`NARROW`] and lie back to back.
    pub(crate) fn with_values(&self, ty: Type, len: usize, values: Buffer) -> Self {
        let marks = match &self.form {
            Form::Cells(cells) => cells.clone(),
            Form::Apart(apart) => apart.marks.clone(),
        };
        let (values, cells) = (View::dense(values, NARROW), OnceLock::new());
        Self { ty, form: Form::Apart(Apart { len, marks, values, width: NARROW, cells }.into()) }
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
        Self { form: Form::Cells(View { stride: 0, ..self.whole().clone() }), ..self }
    }

    /// The same bytes, as a type with the same payloads. One with shorter payloads gets their starts.
    pub(crate) fn retyped(&self, ty: Type) -> Self {
        match ty.payload_width() == self.ty.payload_width() {
            true => Self { ty, ..self.clone() },
            false => Self { ty, form: Form::Cells(self.whole().clone()) },
        }
    }

    /// The type of the cells.
    pub fn ty(&self) -> Type {
        self.ty
    }

    pub(crate) fn is_repeated(&self) -> bool {
        matches!(self.form, Form::Cells(View { stride: 0, .. }))
    }

    fn whole(&self) -> &View {
        match &self.form {
            Form::Cells(cells) => cells,
            Form::Apart(apart) => apart.cells.get_or_init(|| {
                let width = self.ty.cell_width();
                let mut cells = Buffer::zeroed(apart.len * width).expect("a batch is small");
                self.scatter(&mut cells, width, 0);
                View::dense(cells, width)
            }),
        }
    }

    /// Each row's mark and whole payload, side by side.
    #[inline]
    pub(crate) fn cells(&self) -> Plane<'_> {
        self.whole().plane(0, self.ty.cell_width())
    }

    /// A byte for each row: zero for NULL, and otherwise one.
    #[inline]
    pub(crate) fn marks(&self) -> Plane<'_> {
        match &self.form {
            Form::Cells(cells) => cells.plane(0, 1),
            Form::Apart(apart) => apart.marks.plane(0, 1),
        }
    }

    /// Each row's payload, or for a `NUMERIC` perhaps only its [`NARROW`] start.
    #[inline]
    pub(crate) fn values(&self) -> Plane<'_> {
        match &self.form {
            Form::Cells(cells) => cells.plane(1, self.ty.payload_width()),
            Form::Apart(apart) => apart.values.plane(0, apart.width),
        }
    }

    /// Each row's whole payload.
    #[inline]
    pub(crate) fn payloads(&self) -> Plane<'_> {
        let (values, width) = (self.values(), self.ty.payload_width());
        if values.width == width { values } else { self.whole().plane(1, width) }
    }

    /// Copies a cell to `offset` in each row of `rows`, which are `width` bytes wide. The cell is cut
    /// short where the row ends, as that of a stored column may.
    pub fn scatter(&self, rows: &mut [Byte], width: usize, offset: usize) {
        let len = self.ty.cell_width().min(width - offset);
        if let Form::Cells(_) = self.form {
            return self.cells().copy(rows, width, (offset, len));
        }
        self.marks().copy(rows, width, (offset, 1));
        self.values().copy(rows, width, (offset + 1, len - 1));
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
