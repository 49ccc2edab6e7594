//! A copy of the tables for one long query, which runs beside the requests of others.

use oubliette_primitives::{Custody, MemoryId, Persistent, Result};
use oubliette_protocol::{Failure, StorageMethod, TableSchema};

use super::Tables;
use crate::storage::index::shared::Live;
use crate::storage::index::{Forest, Index};
use crate::storage::table::Table;

/// Work on the store's own tables.
pub type Visit<'a, S> = dyn FnMut(&mut Tables<S>, &mut dyn Custody) -> Result<(), Failure> + 'a;

/// Runs work on the store's tables, unless the table of that name has changed since the snapshot.
pub type Reach<S> = Box<dyn FnMut(&str, &mut Visit<'_, S>) + Send>;

impl Table {
    /// The memories of its flat storage. Any change to its rows writes one of them, if it has any.
    pub(crate) fn memories(&self) -> impl Iterator<Item = MemoryId> {
        let flat = self.flat.iter();
        flat.flat_map(|flat| flat.memories.iter().chain([&flat.backlog])).map(|id| MemoryId(*id))
    }
}

impl<S: Persistent> Tables<S> {
    /// The schema of the table of this name, and the memories of its flat storage.
    pub fn find(&self, name: &str) -> Option<(&TableSchema, Vec<MemoryId>)> {
        let at = self.catalog.position(name)?;
        Some((&self.catalog.schemas[at], self.catalog.tables[at].memories().collect()))
    }

    /// The bytes in the slots of all tables.
    pub fn bytes(&self) -> u64 {
        (0..self.catalog.tables.len()).map(|at| self.catalog.bytes(at)).fold(0, u64::saturating_add)
    }

    /// The tables as they are now, for a query in `space`, where the memories that it reads are
    /// frozen. It does without the indexes of the `unindexed` tables, which have flat storage.
    pub fn snapshot(&mut self, space: &S, unindexed: &[String]) -> Self {
        let mut copy = Self::new(space, self.forest.random());
        copy.catalog = self.catalog.clone();
        for at in unindexed.iter().filter_map(|name| self.catalog.position(name)) {
            let schema = &mut copy.catalog.schemas[at];
            (schema.indexes, schema.declared_storage) = (Vec::new(), Some(StorageMethod::Flat));
            copy.catalog.tables[at].indexes.clear();
        }
        copy
    }

    /// Has a snapshot read the store's indexes by way of `reach`. Where it cannot, its query stops.
    pub fn reach_through(&mut self, reach: Reach<S>) {
        let tables = self.catalog.schemas.iter().zip(&self.catalog.tables);
        let tables = tables.flat_map(|(schema, table)| {
            table.indexes.iter().map(|index| (index.oram, schema.name.clone()))
        });
        self.forest.reach_through(Live { tables: tables.collect(), reach });
    }

    /// Runs `work` on an index of `table`, if it still has that one.
    pub(crate) fn on_index<R>(
        &mut self,
        table: &str,
        oram: u64,
        custody: &mut dyn Custody,
        work: impl FnOnce(&mut Forest<S>, &Index, &mut dyn Custody) -> Result<R>,
    ) -> Result<Option<R>, Failure> {
        self.guarded(custody, |catalog, storage| {
            let indexes = catalog.position(table).map(|at| &catalog.tables[at].indexes);
            let index = indexes.and_then(|all| all.iter().find(|index| index.oram == oram));
            Ok(index.map(|index| work(storage.forest, index, storage.custody)).transpose()?)
        })
    }
}
