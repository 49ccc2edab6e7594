//! Erasing what deletes, updates and rollbacks leave behind.
//!
//! A free slot keeps its cells, and a column keeps old values while new ones wait in its backlog.
//! No statement can read those, but whoever has the store's key can. An index keeps nothing that
//! was removed from it.
//!
//! # Leakage
//! The sizes of the tables that have had such a change since the last purge, which the host saw.

use oubliette_primitives::{Persistent, Result};

use crate::catalog::Catalog;
use crate::storage::drift::Drift;
use crate::storage::table::Storage;

/// Where a table may hold something that was deleted, replaced or rolled back.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Remains {
    Nowhere,
    InColumns,
    /// Also in the empty slots of an index, as only a migrated table can.
    Anywhere,
}

impl Remains {
    /// Notes a change that leaves old cells in the columns.
    pub(crate) fn note_change(&mut self) {
        *self = Self::InColumns.max(*self);
    }
}

impl Catalog {
    /// Leaves nothing in any table's memories but its present rows, and tells whether any was due.
    pub(crate) fn purge<S: Persistent>(&mut self, storage: &mut Storage<S>) -> Result<bool> {
        let due = (0..self.tables.len()).filter(|&at| self.tables[at].remains != Remains::Nowhere);
        let due = Vec::from_iter(due);
        for &at in &due {
            self.close_crowded_indexes(storage.forest)?;
            let (schema, table) = self.change(at);
            if let Some(flat) = &mut table.flat {
                flat.blank(storage.space, table.size.is_sparse())?;
            }
            if table.remains == Remains::Anywhere && !table.indexes.is_empty() {
                table.unpack(schema, storage)?;
                table.rebuild(schema, storage)?;
            }
            table.remains = Remains::Nowhere;
            table.drift = Drift::default();
        }
        Ok(!due.is_empty())
    }
}
