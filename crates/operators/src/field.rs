//! Columns in rows that are to be moved, where every byte costs: a value takes only the bytes that
//! it needs, and its NULL mark is a bit.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Byte, Result};
use oubliette_protocol::Type;

use crate::Vector;
use crate::plane::Plane;
use crate::vector::{View, value_width};

/// The marks in a byte. Its top bit stays free, for the mark of a dead row.
const MARKS_IN_BYTE: u32 = 7;

/// Where a column lies in a row. All zeros is NULL.
#[derive(Clone, Copy)]
pub(crate) struct Field {
    ty: Type,
    marks: usize,
    bit: u32,
    offset: usize,
}

impl Field {
    /// A field at the end of rows of `width` bytes, which grows. Its mark lies beside that of the
    /// `previous` field if there is room.
    pub(crate) fn append(ty: Type, width: &mut usize, previous: Option<Self>) -> Self {
        let shared = previous.filter(|field| field.bit + 1 < MARKS_IN_BYTE);
        let (marks, bit) = shared.map_or((*width, 0), |field| (field.marks, field.bit + 1));
        let offset = *width + usize::from(shared.is_none());
        *width = offset + value_width(ty);
        Self { ty, marks, bit, offset }
    }

    /// The same field, in rows that have so many more bytes before it.
    pub(crate) fn after(self, start: usize) -> Self {
        Self { marks: start + self.marks, offset: start + self.offset, ..self }
    }

    /// The offset just past the value.
    pub(crate) fn end(self) -> usize {
        self.offset + value_width(self.ty)
    }

    /// Writes `column` into `rows`, which are `width` bytes wide, after the fields before it.
    pub(crate) fn pack(self, column: &Vector, rows: &mut [Byte], width: usize) {
        let (weight, earlier) = (1_u8 << self.bit, (1_u8 << self.bit) - 1);
        column.marks().each_into(rows, width, self.marks, [1; 2], |mark, marks| {
            marks[0] = (marks[0] & earlier) | (mark[0] * weight);
        });
        column.values().copy(rows, width, (self.offset, value_width(self.ty)));
    }

    /// The column in the first `len` of `rows`, which lie `stride` bytes apart.
    pub(crate) fn unpack(self, rows: &Arc<Buffer>, stride: usize, len: usize) -> Result<Vector> {
        let (mut marks, bytes) = (Buffer::zeroed(len)?, rows.get(self.marks..).unwrap_or_default());
        Plane { bytes, stride, width: 1 }.each_into(&mut marks, 1, 0, [1; 2], |marks, mark| {
            mark[0] = (marks[0] >> self.bit) & 1;
        });
        let values = View { bytes: rows.clone(), start: self.offset, stride };
        Ok(Vector::apart(self.ty, len, View::dense(marks, 1), values))
    }
}
