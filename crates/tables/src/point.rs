//! Look-ups by a unique key, which keep secret whether there is such a row.

use oubliette_operators::{Batch, BoxStream, KeyRange, Layout, RowStream, Stream, Want};
use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Rows, SecretBytes};
use oubliette_protocol::{ABSENT_ROW, Type, row_width};

use crate::index::Index;
use crate::table::Storage;

/// One row of the table's `columns`, which is dead unless the index holds the one value of `keys`.
pub(crate) fn look_up<'a, S: Persistent + 'a>(
    index: &Index,
    layout: &Layout,
    keys: &KeyRange,
    columns: &[usize],
    storage: &mut Storage<S>,
) -> Result<BoxStream<'a>> {
    let mut entry = Buffer::zeroed(layout.width())?;
    entry[..keys.low().len()].copy_from_slice(keys.low());
    let tree = storage.forest.tree(index, storage.custody)?;
    let found = tree.get(keys.low(), &mut entry[layout.key_len()..])?;
    let row = layout.stream_of(Rows::copy_of(storage.space, entry.len(), &entry)?, columns);
    Ok(Box::new(Maybe { row, found }))
}

/// The only row of `stream` as a result, which is an [`ABSENT_ROW`] if it is dead.
pub(crate) fn reply<S: Persistent>(space: &S, stream: &mut dyn Stream) -> Result<Rows<S>> {
    let width = row_width(stream.types());
    let (mut row, mut absent) = (Buffer::zeroed(width)?, Buffer::zeroed(width)?);
    absent[0] = Byte::new(ABSENT_ROW);
    let (batch, mut offset) = (stream.read(0, 1, Want::All)?, 0);
    for (at, ty) in stream.types().iter().enumerate() {
        batch.column(at)?.scatter(&mut row, width, offset);
        offset += ty.cell_width();
    }
    row.assign_if(!batch.live[0], &absent);
    Rows::copy_of(space, width, &row)
}

struct Maybe<S: Persistent> {
    row: RowStream<S>,
    found: Choice,
}

impl<S: Persistent> Stream for Maybe<S> {
    fn types(&self) -> &[Type] {
        self.row.types()
    }

    fn rows(&self) -> u64 {
        1
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        let mut batch = self.row.read(first, len, want)?;
        batch.live.fill(self.found);
        Ok(batch)
    }
}
