//! Flat storage: one memory for each column, with its cells back to back.

use oubliette_operators::{Batch, Needed, Stream, Vector, Want, for_each_batch};
use oubliette_primitives::{Buffer, MemoryId, Persistent, Result, Rows, SecretBytes};
use oubliette_protocol::Type;
use serde::{Deserialize, Serialize};

use crate::streams::{POSITION_LEN, cells_of, position_in};

/// Up to so many rows are each put in place by a sweep, and more are routed there together.
const FEW_ROWS: u64 = 16;
/// The most bytes of rows that are blended into the columns at a time.
const BLEND_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub(crate) struct Flat {
    rows: u64,
    /// The name of each column's memory.
    memories: Vec<u64>,
}

impl Flat {
    pub(crate) fn create<S: Persistent>(space: &S, columns: usize) -> Result<Self> {
        let memories = (0..columns).map(|_| Ok(space.id(&space.create(0, 0)?).0));
        Ok(Self { rows: 0, memories: memories.collect::<Result<_>>()? })
    }

    pub(crate) fn rows(&self) -> u64 {
        self.rows
    }

    fn column<S: Persistent>(&self, space: &S, at: usize, ty: Type) -> Result<Rows<S>> {
        Rows::over(space, space.open(MemoryId(self.memories[at]))?, ty.cell_width())
    }

    /// The needed ones of `columns`, each a position in the table and its type.
    pub(crate) fn scan<S: Persistent>(
        &self,
        space: &S,
        columns: impl Iterator<Item = (usize, Type)>,
        needed: &Needed,
    ) -> Result<Scan<S>> {
        let mut scan = Scan { rows: self.rows, types: Vec::new(), columns: Vec::new() };
        for (output, (at, ty)) in columns.enumerate() {
            scan.types.push(ty);
            scan.columns
                .push(needed.contains(output).then(|| self.column(space, at, ty)).transpose()?);
        }
        Ok(scan)
    }

    /// Adds the rows of `added`, all of which are live, at the end.
    pub(crate) fn append<S: Persistent>(
        &mut self,
        space: &S,
        added: &mut dyn Stream,
    ) -> Result<()> {
        let rows = self.rows + added.rows();
        let mut columns = Vec::new();
        for (at, &ty) in added.types().iter().enumerate() {
            columns.push(self.column(space, at, ty)?);
            columns[at].resize(rows)?;
        }
        let mut buffer = Buffer::default();
        for_each_batch(space, added, &mut |first, batch| {
            columns.iter_mut().enumerate().try_for_each(|(at, column)| {
                let len = batch.live.len() * column.width();
                buffer.resize(buffer.len().max(len))?;
                batch.column(at)?.scatter(&mut buffer[..len], column.width(), 0);
                column.write(self.rows + first, &buffer[..len])
            })
        })?;
        self.rows = rows;
        Ok(())
    }

    /// Copies some of the table's `columns` from each of `rows` to the row that its later column
    /// `position` names. The positions ascend. Every cell of those columns is rewritten.
    pub(crate) fn overwrite<S: Persistent>(
        &mut self,
        space: &S,
        rows: &mut dyn Stream,
        columns: &Needed,
        position: usize,
    ) -> Result<()> {
        let chosen = (0..self.memories.len()).filter(|&at| columns.contains(at));
        let targets = chosen.clone().map(|at| self.column(space, at, rows.types()[at]));
        let mut targets = targets.collect::<Result<Vec<_>>>()?;
        let mut new = cells_of(space, rows, chosen.chain([position]))?;
        let place = new.width() - POSITION_LEN;
        if new.len() <= FEW_ROWS {
            return new.scan(|_, row| {
                let (mut cells, to) = (row, position_in(&row[place..]));
                targets.iter_mut().try_for_each(|column| {
                    let cell;
                    (cell, cells) = cells.split_at(column.width());
                    column.assign(to, cell)
                })
            });
        }
        if new.len() < self.rows {
            new.resize(self.rows)?;
            new.expand(|row| (row[place].is_nonzero(), position_in(&row[place..])))?;
        }
        blend(&mut new, &mut targets)
    }

    /// Keeps the first `rows` rows.
    pub(crate) fn truncate<S: Persistent>(
        &mut self,
        space: &S,
        types: &[Type],
        rows: u64,
    ) -> Result<()> {
        self.rows = rows;
        types.iter().enumerate().try_for_each(|(at, &ty)| self.column(space, at, ty)?.resize(rows))
    }

    pub(crate) fn destroy<S: Persistent>(self, space: &S) -> Result<()> {
        self.memories.into_iter().try_for_each(|id| space.free(space.open(MemoryId(id))?))
    }
}

/// Copies to `columns` the cells of those rows of `new` whose last cell, a position, is not NULL.
fn blend<S: Persistent>(new: &mut Rows<S>, columns: &mut [Rows<S>]) -> Result<()> {
    let width = new.width();
    let step = (BLEND_BYTES.min(new.space().working_bytes() / 4) / width).max(1);
    let (mut rows, mut cells) = (Buffer::zeroed(step * width)?, Buffer::zeroed(step * width)?);
    for first in (0..new.len()).step_by(step) {
        let len = (new.len() - first).min(step as u64) as usize;
        new.read(first, &mut rows[..len * width])?;
        let mut offset = 0;
        for column in &mut *columns {
            let cells = &mut cells[..len * column.width()];
            column.read(first, cells)?;
            for (cell, row) in cells.chunks_exact_mut(column.width()).zip(rows.chunks(width)) {
                let real = row[width - POSITION_LEN].is_nonzero();
                cell.assign_if(real, &row[offset..][..column.width()]);
            }
            column.write(first, cells)?;
            offset += column.width();
        }
    }
    Ok(())
}

/// Some columns of a flat table, as a [`Stream`].
pub(crate) struct Scan<S: Persistent> {
    rows: u64,
    types: Vec<Type>,
    columns: Vec<Option<Rows<S>>>,
}

impl<S: Persistent> Stream for Scan<S> {
    fn types(&self) -> &[Type] {
        &self.types
    }

    fn rows(&self) -> u64 {
        self.rows
    }

    fn footprint(&self) -> usize {
        self.columns.iter().flatten().map(Rows::width).sum()
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        let mut vectors = vec![None; self.types.len()];
        for (at, column) in self.columns.iter_mut().enumerate() {
            if let Some(column) = column.as_mut().filter(|_| want.includes(at)) {
                let mut cells = Buffer::zeroed(len * column.width())?;
                column.read(first, &mut cells)?;
                vectors[at] = Some(Vector::new(self.types[at], cells));
            }
        }
        Ok(Batch::new(vectors, len))
    }
}
