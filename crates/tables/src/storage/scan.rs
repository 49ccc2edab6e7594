//! Reading a whole table, whatever its storage.

use oubliette_operators::{BoxStream, Layout, Needed, first_live};
use oubliette_primitives::{Persistent, Result, Rows};
use oubliette_protocol::TableSchema;

use crate::catalog::Catalog;
use crate::storage::index::positions;
use crate::storage::placed::Placed;
use crate::storage::table::{Storage, Table};

/// What is read of each row of a table.
#[derive(Clone, Copy)]
pub(crate) struct Projection<'a> {
    /// The positions of some columns.
    pub columns: &'a [usize],
    /// Whether the position of the row's slot follows them.
    pub has_slot: bool,
}

impl Projection<'_> {
    /// The rows of an index's `entries`, which have this `layout`. If they are `marked`, some are dead.
    pub(crate) fn of_entries<'a, S: Persistent + 'a>(
        self,
        layout: &Layout,
        mut entries: Rows<S>,
        marked: bool,
    ) -> Result<BoxStream<'a>> {
        let slots = self.has_slot.then(|| positions(&mut entries, layout.key_len())).transpose()?;
        let rows = layout.stream_of(entries, self.columns);
        Ok(self.placed(Box::new(if marked { rows.sparse() } else { rows }), slots))
    }

    pub(super) fn placed<'a, S: Persistent + 'a>(
        self,
        rows: BoxStream<'a>,
        slots: Option<Rows<S>>,
    ) -> BoxStream<'a> {
        if self.has_slot { Box::new(Placed::new(rows, slots)) } else { rows }
    }
}

impl Catalog {
    /// The needed columns of a table, each in its own place.
    pub(crate) fn scan_in_place<'a, S: Persistent + 'a>(
        &self,
        table: usize,
        needed: &Needed,
        storage: &mut Storage<S>,
    ) -> Result<BoxStream<'a>> {
        let schema = &self.schemas[table];
        let columns = &Vec::from_iter(0..schema.columns.len());
        self.tables[table].scan(schema, Projection { columns, has_slot: false }, needed, storage)
    }
}

impl Table {
    /// The needed columns of the `projection`. With flat storage there is a row for each slot, in
    /// order. The stream is sparse if a slot may be free.
    pub(crate) fn scan<'a, S: Persistent + 'a>(
        &self,
        schema: &TableSchema,
        projection: Projection,
        needed: &Needed,
        storage: &mut Storage<S>,
    ) -> Result<BoxStream<'a>> {
        let Some(flat) = &self.flat else {
            return self.in_key_order((schema, 0), projection, needed, storage);
        };
        let rows = flat.scan(storage.space, projection.columns, needed, self.size.is_sparse())?;
        Ok(projection.placed::<S>(Box::new(rows), None))
    }

    /// As [`scan`](Self::scan), by a linear scan of an index. The rows ascend in its column, with
    /// NULLs first and equal values in the table's order. Any dead ones come last.
    pub(crate) fn in_key_order<'a, S: Persistent + 'a>(
        &self,
        (schema, index): (&TableSchema, usize),
        projection: Projection,
        needed: &Needed,
        storage: &mut Storage<S>,
    ) -> Result<BoxStream<'a>> {
        let read = Needed::default().and_columns(needed.among(projection.columns).copied());
        let declared = &schema.indexes[index];
        let (layout, mut entries) =
            storage.forest.scan(&self.indexes[index], &schema.types(), declared, &read)?;
        entries.resize(self.rows())?;
        let rows = projection.of_entries(&layout, entries, false)?;
        Ok(if self.size.exact { rows } else { first_live(rows, self.size.count) })
    }
}
