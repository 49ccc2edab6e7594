//! Small commits, which hold the changes to flat storage and leave out those to the trees. After a
//! crash, the trees of the tables that they changed are built anew. Every tree that was in use needs
//! fresh positions then anyway.
//!
//! # Leakage
//! Nothing beyond the accesses that the statements made.

use std::collections::BTreeSet;

use oubliette_primitives::{MemoryId, Persistent, Result};

use super::Tables;

impl<S: Persistent> Tables<S> {
    /// As [`save`](Self::save) without the trees, unless some rows may be in a tree alone.
    ///
    /// # Errors
    /// Those of storage, after which nothing may be committed.
    pub fn save_rows(&mut self) -> Result<Option<MemoryId>> {
        let unflat = self.catalog.tables.iter().filter(|table| table.flat.is_none());
        let needs_trees = unflat.flat_map(|it| &it.indexes).any(|it| self.forest.may_be_ahead(it));
        if needs_trees || self.log.lasting > 0 || self.is_broken() {
            return Ok(None);
        }
        if !self.catalog.unsaved.is_empty() {
            self.saved = Some(self.catalog.save(&self.space, &mut self.record)?);
        }
        Ok(self.saved)
    }

    /// Frees the trees that lack what small commits wrote to the `replayed` memories. They must
    /// be [renewed](Self::renewal) before their tables are used.
    ///
    /// # Errors
    /// Those of storage, after which nothing may be committed.
    pub fn drop_stale_trees(&mut self, replayed: &BTreeSet<MemoryId>) -> Result<()> {
        for (schema, table) in self.catalog.schemas.iter().zip(&mut self.catalog.tables) {
            if table.memories().any(|memory| replayed.contains(&memory)) {
                table.indexes.iter_mut().try_for_each(|index| self.forest.destroy(index))?;
                self.catalog.unsaved.insert(schema.id);
            }
            let treeless = table.indexes.iter().filter(|index| index.saved.is_none());
            self.treeless.extend(treeless.map(|index| index.oram));
        }
        Ok(())
    }
}
