//! Runs of bytes that are evenly spaced: the cells of a column, or its NULL marks or values alone.

use std::ops::Deref;

use oubliette_primitives::{Buffer, Byte, Result, SecretBytes};

/// The bytes in the value of a `NUMERIC` that fits an `i64`.
pub(crate) const NARROW: usize = size_of::<i64>();

/// A run of `width` bytes for each row. With a stride of zero, one run stands for every row.
#[derive(Clone, Copy)]
pub(crate) struct Plane<'a> {
    pub bytes: &'a [Byte],
    pub stride: usize,
    pub width: usize,
}

impl<'a> Plane<'a> {
    #[inline(always)]
    pub(crate) fn at(self, row: usize) -> &'a [Byte] {
        &self.bytes[row * self.stride..][..self.width]
    }

    /// The first `len` runs, back to back.
    pub(crate) fn dense(self, len: usize) -> Result<Dense<'a>> {
        if self.stride == self.width || len == 1 {
            return Ok(Dense::Borrowed(&self.bytes[..len * self.width]));
        }
        self.to_buffer(len).map(Dense::Owned)
    }

    /// A copy of the first `len` runs, back to back.
    pub(crate) fn to_buffer(self, len: usize) -> Result<Buffer> {
        if self.stride == self.width {
            return Buffer::copy_of(&self.bytes[..len * self.width]);
        }
        let mut bytes = Buffer::zeroed(len * self.width)?;
        match (self.stride, self.width) {
            (0, 1) => bytes.fill(self.bytes[0]),
            _ => self.copy(&mut bytes, self.width, (0, self.width)),
        }
        Ok(bytes)
    }

    /// Copies a run to the `len` bytes at `offset` in each of `rows`, which are `width` bytes wide.
    /// A longer run is cut, and a shorter one is a [`NARROW`] number, whose sign is extended.
    pub(crate) fn copy(self, rows: &mut [Byte], width: usize, (offset, len): (usize, usize)) {
        if len > self.width {
            return self.each_into(rows, width, offset, [NARROW, 2 * NARROW], |from, to| {
                to.store(0, from.load::<i64>(0).cast::<i128>());
            });
        }
        // A copy of a known size is a move or two, and any other is a call.
        macro_rules! sizes {
            ($($size:literal)*) => {
                match len {
                    $($size => self.each_into(rows, width, offset, [$size; 2], copy),)*
                    _ => self.each_into(rows, width, offset, [len; 2], copy),
                }
            };
        }
        sizes!(1 2 3 4 5 8 9 16 17 32 33);
    }

    /// Shows `each` so many bytes of a run, and so many at `offset` in its row of `rows`.
    #[inline(always)]
    pub(crate) fn each_into(
        self,
        rows: &mut [Byte],
        width: usize,
        offset: usize,
        [read, written]: [usize; 2],
        each: impl Fn(&[Byte], &mut [Byte]),
    ) {
        // Whole strides need no check of their bounds. The last may be cut short.
        let whole = self.bytes.len().checked_div(self.stride).unwrap_or(0).min(rows.len() / width);
        let (rows, rest) = rows.split_at_mut(whole * width);
        for (run, row) in
            self.bytes.chunks_exact(self.stride.max(1)).zip(rows.chunks_exact_mut(width))
        {
            each(&run[..read], &mut row[offset..][..written]);
        }
        for (at, row) in (whole..).zip(rest.chunks_exact_mut(width)) {
            each(&self.bytes[at * self.stride..][..read], &mut row[offset..][..written]);
        }
    }
}

#[inline(always)]
fn copy(from: &[Byte], to: &mut [Byte]) {
    to.copy_from_slice(from);
}

/// Runs that lie back to back.
pub(crate) enum Dense<'a> {
    Borrowed(&'a [Byte]),
    Owned(Buffer),
}

impl Deref for Dense<'_> {
    type Target = [Byte];

    fn deref(&self) -> &[Byte] {
        match self {
            Self::Borrowed(bytes) => bytes,
            Self::Owned(bytes) => bytes,
        }
    }
}
