//! Streams that tell where in its table each row lies.

use oubliette_operators::{Batch, BoxStream, Layout, Needed, Stream, Vector, Want};
use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::Type;

/// The type of a row's position.
pub(crate) const POSITION: Type = Type::BigInt;
pub(crate) const POSITION_LEN: usize = POSITION.cell_width();

/// The number in a cell of type [`POSITION`].
pub(crate) fn position_in(cell: &[Byte]) -> Secret<u64> {
    cell.load(1)
}

fn numbers(values: impl Iterator<Item = Secret<u64>>, len: usize) -> Result<Option<Vector>> {
    let mut cells = Buffer::zeroed(len * POSITION_LEN)?;
    for (cell, value) in cells.chunks_exact_mut(POSITION_LEN).zip(values) {
        cell[0] = Byte::new(1);
        cell.store(1, value);
    }
    Ok(Some(Vector::new(POSITION, cells)))
}

/// The cells of some columns of `stream`, back to back and in the stream's order.
pub(crate) fn cells_of<S: Space>(
    space: &S,
    stream: &mut dyn Stream,
    columns: impl IntoIterator<Item = usize>,
) -> Result<Rows<S>> {
    Layout::plain(stream.types(), &Needed::default().and_columns(columns)).pack(space, stream, 0)
}

/// The rows of a stream, each with its position as a last column.
pub(crate) struct Numbered<'a> {
    input: BoxStream<'a>,
    types: Vec<Type>,
}

impl<'a> Numbered<'a> {
    pub(crate) fn new(input: BoxStream<'a>) -> Self {
        Self { types: [input.types(), &[POSITION]].concat(), input }
    }
}

impl Stream for Numbered<'_> {
    fn types(&self) -> &[Type] {
        &self.types
    }

    fn rows(&self) -> u64 {
        self.input.rows()
    }

    fn is_sparse(&self) -> bool {
        self.input.is_sparse()
    }

    fn footprint(&self) -> usize {
        self.input.footprint() + POSITION_LEN
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        let mut batch = self.input.read(first, len, want)?;
        batch.columns.push(match want.includes(self.types.len() - 1) {
            true => numbers((first..).map(Secret::new), len)?,
            false => None,
        });
        Ok(batch)
    }
}

/// The last rows of a stream, dead ones too, with a last column that is 1 for live and 0 for dead.
pub(crate) struct Tail<'a> {
    input: &'a mut dyn Stream,
    types: Vec<Type>,
    rows: u64,
}

impl<'a> Tail<'a> {
    pub(crate) fn new(input: &'a mut dyn Stream, rows: u64) -> Self {
        Self { types: [input.types(), &[POSITION]].concat(), input, rows }
    }
}

impl Stream for Tail<'_> {
    fn types(&self) -> &[Type] {
        &self.types
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn footprint(&self) -> usize {
        self.input.footprint() + POSITION_LEN
    }

    fn read(&mut self, first: u64, len: usize, _: Want) -> Result<Batch> {
        let skipped = self.input.rows() - self.rows;
        let Batch { mut columns, live } = self.input.read(skipped + first, len, Want::All)?;
        columns.push(numbers(live.into_iter().map(Choice::to_word), len)?);
        Ok(Batch::new(columns, len))
    }
}

/// A stream that its owner gets back.
pub(crate) struct Lent<'a>(pub &'a mut dyn Stream);

impl Stream for Lent<'_> {
    fn types(&self) -> &[Type] {
        self.0.types()
    }

    fn rows(&self) -> u64 {
        self.0.rows()
    }

    fn is_sparse(&self) -> bool {
        self.0.is_sparse()
    }

    fn footprint(&self) -> usize {
        self.0.footprint()
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        self.0.read(first, len, want)
    }
}
