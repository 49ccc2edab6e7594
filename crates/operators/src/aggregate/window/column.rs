//! One value for each of the sorted rows, and the passes that make such columns from others.

use std::cell::RefCell;
use std::rc::Rc;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, SecretBytes, Space};

use super::frames::Edge;
use crate::Context;
use crate::scalar::clear_unless;
use crate::stream::runs;

/// A count of rows from the first of all. It is stored so that its bytes compare as it does.
pub(super) type Position = Secret<u32>;
pub(super) const POSITION: usize = size_of::<u32>();

/// Writes the values of a batch, given its first row and a `T` that tells of it.
pub(super) type Fill<'a, T> = &'a mut dyn FnMut(u64, T, &mut [Byte]) -> Result<()>;

/// Refuses more rows than there are positions.
pub(super) fn admit(context: &Context, rows: u64) -> Result<()> {
    if rows < u32::MAX.into() {
        return Ok(());
    }
    let message = format!("a window of {rows} rows is over the limit of {}", u32::MAX - 1);
    Err(context.refuse(message, "filter first"))
}

#[inline(always)]
pub(super) fn position(bytes: &[Byte]) -> Position {
    bytes.load_ordered(0)
}

/// Values of one width. A clone shares them.
pub(super) struct Column<S: Space>(Rc<RefCell<Rows<S>>>);

impl<S: Space> Clone for Column<S> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<S: Space> Column<S> {
    pub(super) fn new(rows: Rows<S>) -> Self {
        Self(Rc::new(rows.into()))
    }

    pub(super) fn space(&self) -> S {
        self.0.borrow().space().clone()
    }

    pub(super) fn len(&self) -> u64 {
        self.0.borrow().len()
    }

    pub(super) fn width(&self) -> usize {
        self.0.borrow().width()
    }

    pub(super) fn read(&self, first: u64, len: usize) -> Result<Buffer> {
        let mut values = Buffer::zeroed(len * self.width())?;
        self.0.borrow_mut().read(first, &mut values)?;
        Ok(values)
    }

    /// Of a column that marks the first row of each run: whether each of these rows is at that
    /// `edge` of its run.
    pub(super) fn marks(&self, first: u64, len: usize, edge: Edge) -> Result<Vec<Choice>> {
        let first = first + edge as u64;
        let stored = self.read(first, len.min((self.len() - first) as usize))?;
        let mut marks = Vec::from_iter(stored.iter().map(|mark| mark.is_nonzero()));
        marks.resize(len, Choice::TRUE);
        Ok(marks)
    }

    /// As many values of `width` bytes, which `write` fills a batch at a time, going away `from`
    /// one end. It is told the first row and their number, and takes `footprint` bytes for each.
    pub(super) fn beside(
        &self,
        (width, footprint): (usize, usize),
        from: Edge,
        write: Fill<'_, usize>,
    ) -> Result<Self> {
        let mut rows = Rows::scratch(&self.space(), width, self.len())?;
        let mut batches = Vec::from_iter(runs(rows.space(), rows.len(), width + footprint));
        if from == Edge::End {
            batches.reverse();
        }
        for (first, len) in batches {
            let mut values = Buffer::zeroed(len * width)?;
            write(first, len, &mut values)?;
            rows.write(first, &values)?;
        }
        Ok(Self::new(rows))
    }

    /// A value of `width` bytes for each row in turn, which starts as zeros. `write` gets the
    /// row's position and its values in one or more `columns`.
    pub(super) fn zip<const N: usize>(
        columns: [&Self; N],
        width: usize,
        mut write: impl FnMut(u32, [&[Byte]; N], &mut [Byte]),
    ) -> Result<Self> {
        let widths = columns.map(Self::width);
        columns[0].beside((width, widths.iter().sum()), Edge::Start, &mut |first, len, values| {
            let read = columns.iter().map(|column| column.read(first, len));
            let read = read.collect::<Result<Vec<_>>>()?;
            let read: [&[Byte]; N] = std::array::from_fn(|at| &read[at][..]);
            for (row, value) in values.chunks_exact_mut(width).enumerate() {
                let given = std::array::from_fn(|at| &read[at][row * widths[at]..][..widths[at]]);
                write(first as u32 + row as u32, given, value);
            }
            Ok(())
        })
    }

    /// A position for each row, from its own and from those that it has in `columns`.
    pub(super) fn positions<const N: usize>(
        columns: [&Self; N],
        mut place: impl FnMut(u32, [Position; N]) -> Position,
    ) -> Result<Self> {
        Self::zip(columns, POSITION, |row, given, value| {
            value.store_ordered(0, place(row, given.map(position)));
        })
    }

    /// For each row, the position of its own `edge`.
    pub(super) fn own_positions(&self, edge: Edge) -> Result<Self> {
        self.beside((POSITION, 0), Edge::Start, &mut |first, _, values| {
            for (row, value) in (first + edge as u64..).zip(values.chunks_exact_mut(POSITION)) {
                value.store_ordered(0, Position::new(row as u32));
            }
            Ok(())
        })
    }

    /// For each row, the value at one `edge` of its run. `starts` marks the first row of each.
    pub(super) fn spread(&self, starts: &Self, edge: Edge) -> Result<Self> {
        let width = self.width();
        let mut carried = Buffer::zeroed(width)?;
        self.beside((width, size_of::<Choice>()), edge, &mut |first, len, values| {
            self.0.borrow_mut().read(first, values)?;
            let rows = values.chunks_exact_mut(width).zip(starts.marks(first, len, edge)?);
            let mut last = &carried[..];
            let carry = |(value, is_edge): (_, Choice)| last = carry_over(last, value, is_edge);
            match edge {
                Edge::Start => rows.for_each(carry),
                Edge::End => rows.rev().for_each(carry),
            }
            carried = Buffer::copy_of(last)?;
            Ok(())
        })
    }

    /// For each row, the value of its neighbour towards one `edge` of its run, or else zeros.
    pub(super) fn shifted(&self, starts: &Self, edge: Edge) -> Result<Self> {
        let width = self.width();
        self.beside((width, size_of::<Choice>()), Edge::Start, &mut |first, len, values| {
            let (from, to) = match edge {
                Edge::Start if first == 0 => (0, width..len * width),
                Edge::Start => (first - 1, 0..len * width),
                Edge::End => (first + 1, 0..len.min((self.len() - first - 1) as usize) * width),
            };
            self.0.borrow_mut().read(from, &mut values[to])?;
            let rows = values.chunks_exact_mut(width).zip(starts.marks(first, len, edge)?);
            rows.for_each(|(value, is_edge)| clear_unless(value, !is_edge));
            Ok(())
        })
    }
}

/// Gives `value`, after making it the `last` one unless it is to be `kept`.
#[inline(always)]
fn carry_over<'v>(last: &[Byte], value: &'v mut [Byte], kept: Choice) -> &'v [Byte] {
    value.assign_if(!kept, last);
    value
}
