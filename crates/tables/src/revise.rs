//! Changing and removing rows at secret positions, in a table and in its indexes.
//!
//! A table has no gaps: its last rows move into the places of those that are removed.
//!
//! A tree shows its number of entries whenever it rebuilds itself, which can be at any change. So
//! no change here is conditional, and every removal finds an entry.

use oubliette_operators::{Layout, Needed, RowStream, Stream};
use oubliette_primitives::{Buffer, Byte, Persistent, Result, Rows, SecretBytes};
use oubliette_protocol::TableSchema;

use crate::index::{entry_layout, set_number};
use crate::load::stream_of_cells;
use crate::streams::{Numbered, POSITION_LEN, Tail, cells_of, position_in};
use crate::table::{Storage, Table, is_quicker_to_build};

impl Table {
    /// Gives each of the `old` rows the `columns` of the same row of `new`. Both have the table's
    /// columns, and then their ascending positions.
    pub(crate) fn update<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        old: &mut dyn Stream,
        new: &mut dyn Stream,
        columns: &Needed,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let (space, types) = (storage.space, schema.types());
        let position = types.len();
        self.flat.overwrite(space, new, columns, position)?;
        for (at, index) in schema.indexes.iter().enumerate() {
            let rekeyed = columns.contains(index.column);
            if is_quicker_to_build(old.rows(), if rekeyed { 2 } else { 1 }, self.flat.rows()) {
                self.build_index(schema, at, storage)?;
                continue;
            }
            let layout = entry_layout(&types, index.column);
            let key_len = layout.key_len();
            let tree = storage.forest.tree(&self.indexes[at], storage.custody)?;
            if rekeyed {
                entries(space, &layout, old, position)?
                    .scan(|_, entry| tree.remove(&entry[..key_len]).map(drop))?;
            }
            entries(space, &layout, new, position)?.scan(|_, entry| {
                let (key, value) = entry.split_at(key_len);
                if rekeyed { tree.insert(key, value) } else { tree.replace(key, value).map(drop) }
            })?;
            self.indexes[at].capacity = tree.capacity();
        }
        Ok(())
    }

    /// Removes the rows that are live in `marked`, of which `old` is a copy.
    pub(crate) fn delete<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        mut marked: Numbered,
        old: &mut dyn Stream,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let (space, types) = (storage.space, schema.types());
        let (from, to) = (types.len(), types.len() + 1);
        let left = self.flat.rows() - old.rows();
        let mut movers = (left > 0).then(|| movers(space, &mut marked, old)).transpose()?;
        drop(marked);
        if let Some(movers) = &mut movers {
            self.flat.overwrite(space, movers, &Needed::all(types.len()), to)?;
        }
        self.flat.truncate(space, &types, left)?;
        for (at, index) in schema.indexes.iter().enumerate() {
            let Some(movers) =
                movers.as_mut().filter(|_| !is_quicker_to_build(old.rows(), 3, left))
            else {
                self.build_index(schema, at, storage)?;
                continue;
            };
            let layout = entry_layout(&types, index.column);
            let key_len = layout.key_len();
            let tree = storage.forest.tree(&self.indexes[at], storage.custody)?;
            entries(space, &layout, old, from)?
                .scan(|_, entry| tree.remove(&entry[..key_len]).map(drop))?;
            entries(space, &layout, movers, to)?
                .scan(|_, entry| tree.insert(&entry[..key_len], &entry[key_len..]))?;
            entries(space, &layout, movers, from)?
                .scan(|_, entry| tree.remove(&entry[..key_len]).map(drop))?;
            self.indexes[at].capacity = tree.capacity();
        }
        Ok(())
    }
}

/// For each removed row, a row from the end of the table to take its place: its cells, where it
/// comes from, and where it goes. A place that is itself cut off gets a row that is removed too,
/// and that is said to come from there.
fn movers<S: Persistent>(
    space: &S,
    marked: &mut Numbered,
    old: &mut dyn Stream,
) -> Result<RowStream<S>> {
    let (left, position) = (marked.rows() - old.rows(), old.types().len() - 1);
    let mut holes = cells_of(space, old, [position])?;
    let mut tail = Tail::new(marked, old.rows());
    let mut movers = cells_of(space, &mut tail, 0..position + 2)?;
    let last = movers.width() - POSITION_LEN;
    // The holes ascend, so those that stay come first, and are as many as the rows that stay.
    movers.compact(|row| position_in(&row[last..]).is_zero())?;
    movers.update(|at, row| {
        let (from, to) = row[last - POSITION_LEN..].split_at_mut(POSITION_LEN);
        holes.read(at, to)?;
        from.assign_if(position_in(to).at_least(left), to);
        Ok(())
    })?;
    Ok(stream_of_cells(tail.types(), movers))
}

/// The index's entry for each of `rows`, at the place that its column `position` gives.
fn entries<S: Persistent>(
    space: &S,
    layout: &Layout,
    rows: &mut dyn Stream,
    position: usize,
) -> Result<Rows<S>> {
    let mut positions = cells_of(space, rows, [position])?;
    let mut cell = Buffer::zeroed(POSITION_LEN)?;
    let mut entries = layout.pack(space, rows, 0)?;
    entries.update(|at, entry: &mut [Byte]| {
        positions.read(at, &mut cell)?;
        set_number(&mut entry[..layout.key_len()], position_in(&cell));
        Ok(())
    })?;
    Ok(entries)
}
