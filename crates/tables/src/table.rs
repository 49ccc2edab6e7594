//! One table: its flat storage, and the indexes that are kept in step with it.

use oubliette_operators::{Needed, Stream};
use oubliette_primitives::{MemoryId, Persistent, Result};
use oubliette_protocol::TableSchema;
use serde::{Deserialize, Serialize};

use crate::Custody;
use crate::flat::Flat;
use crate::index::{Forest, Index, entry_layout};

/// About how many rows a build covers in the time of one insertion.
const BUILT_PER_INSERTED: u64 = 32;

#[derive(Serialize, Deserialize)]
pub(crate) struct Table {
    pub flat: Flat,
    /// One for each index of the schema, in order.
    pub indexes: Vec<Index>,
    /// The name of the memory that holds its defaults, if it has any.
    pub defaults: Option<u64>,
}

/// What it takes to reach the rows of tables.
pub(crate) struct Storage<'a, S: Persistent> {
    pub space: &'a S,
    pub forest: &'a mut Forest<S>,
    pub custody: &'a mut dyn Custody,
}

/// Whether to build anew an index of `size` rows, rather than take `steps` for each changed row.
pub(crate) fn is_quicker_to_build(changed: u64, steps: u64, size: u64) -> bool {
    changed > 1 && changed * steps > size / BUILT_PER_INSERTED
}

impl Table {
    /// Adds the rows of `added`, all of which are live.
    pub(crate) fn append<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        added: &mut dyn Stream,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let before = self.flat.rows();
        self.flat.append(storage.space, added)?;
        for at in 0..self.indexes.len() {
            if is_quicker_to_build(added.rows(), 1, before) {
                self.build_index(schema, at, storage)?;
            } else {
                let layout = entry_layout(added.types(), schema.indexes[at].column);
                let index = &mut self.indexes[at];
                storage.forest.insert(index, &layout, added, before, storage.custody)?;
            }
        }
        Ok(())
    }

    pub(crate) fn build_index<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        at: usize,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let types = schema.types();
        let layout = entry_layout(&types, schema.indexes[at].column);
        let needed = Needed::all(types.len());
        let mut rows = self.flat.scan(storage.space, types.into_iter().enumerate(), &needed)?;
        storage.forest.build(&mut self.indexes[at], &layout, &mut rows, storage.custody)
    }

    pub(crate) fn destroy<S: Persistent>(self, storage: &mut Storage<S>) -> Result<()> {
        for mut index in self.indexes {
            storage.forest.destroy(&mut index, storage.custody)?;
        }
        if let Some(id) = self.defaults {
            storage.space.free(storage.space.open(MemoryId(id))?)?;
        }
        self.flat.destroy(storage.space)
    }
}
