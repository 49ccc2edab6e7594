//! The list of tables, and the changes to it. Every change has been checked beforehand.

use std::collections::BTreeMap;

use oubliette_primitives::state::Record;
use oubliette_primitives::{Byte, Error, MemoryId, Persistent, Result, SecretBytes, as_secret};
use oubliette_protocol::{Failure, SqlState, TableSchema};
use serde::{Deserialize, Serialize};

use crate::defaults::Defaults;
use crate::flat::Flat;
use crate::index::{Index, check_fits};
use crate::table::{Storage, Table};

const KIND: &[u8; 8] = b"tables02";
/// The catalog is held in trusted memory, so it must have a bound.
const MAX_TABLES: usize = 4096;
/// With these, and an index on every column, the catalog still fits in one message.
const MAX_STORE_COLUMNS: usize = 65_536;
const MAX_STORE_CONSTRAINTS: usize = 8_192;

pub(crate) const DAMAGED: Error = Error::Invalid("the catalog of tables is damaged");

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Catalog {
    pub schemas: Vec<TableSchema>,
    /// One for each schema, in order.
    pub tables: Vec<Table>,
    /// How many indexes have ever been made.
    indexes_made: u64,
    /// Whether anything differs from what was last saved.
    #[serde(skip)]
    pub changed: bool,
}

impl Catalog {
    pub(crate) fn open<S: Persistent>(space: &S, id: MemoryId) -> Result<(Self, Record)> {
        let (record, [], bytes) = Record::open(space, id, KIND)?;
        let bytes = bytes.declassify("the schemas and sizes of tables, which plans show");
        let decoded = bincode::serde::decode_from_slice(&bytes, bincode::config::standard());
        Ok((decoded.map_err(|_| DAMAGED)?.0, record))
    }

    pub(crate) fn save<S: Persistent>(&mut self, space: &S, to: &mut Record) -> Result<MemoryId> {
        let bytes = bincode::serde::encode_to_vec(&*self, bincode::config::standard());
        let id = to.save(space, KIND, &[], &[as_secret(&bytes.map_err(|_| DAMAGED)?)])?;
        self.changed = false;
        Ok(id)
    }

    pub(crate) fn position(&self, table: &str) -> Option<usize> {
        self.schemas.iter().position(|schema| schema.name == table)
    }

    pub(crate) fn defaults<S: Persistent>(&self, table: usize, space: &S) -> Result<Defaults> {
        Defaults::open(space, &self.schemas[table], self.tables[table].defaults)
    }

    /// A table whose rows are about to change.
    pub(crate) fn change(&mut self, table: usize) -> (&TableSchema, &mut Table) {
        self.changed = true;
        (&self.schemas[table], &mut self.tables[table])
    }

    /// Fails unless the table of `schema`, which need not exist yet, can take `added` more rows
    /// with the indexes that `schema` lists.
    pub(crate) fn check_room(&self, schema: &TableSchema, added: u64) -> Result<(), Failure> {
        let rows = match self.position(&schema.name) {
            Some(at) => self.tables[at].flat.rows(),
            None if self.tables.len() < MAX_TABLES => 0,
            None => {
                let message = format!("a store holds at most {MAX_TABLES} tables");
                return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("drop one"));
            }
        };
        self.check_total(schema, "columns", MAX_STORE_COLUMNS, |table| table.columns.len())?;
        self.check_total(schema, "constraints", MAX_STORE_CONSTRAINTS, |t| t.constraints.len())?;
        schema.indexes.iter().try_for_each(|index| check_fits(schema, index.column, rows + added))
    }

    /// Fails if `schema` adds to the store's `things`, and takes them past `most`.
    fn check_total(
        &self,
        schema: &TableSchema,
        things: &str,
        most: usize,
        count: fn(&TableSchema) -> usize,
    ) -> Result<(), Failure> {
        let before = self.position(&schema.name).map_or(0, |at| count(&self.schemas[at]));
        let more = count(schema).saturating_sub(before);
        if more > 0 && self.schemas.iter().map(count).sum::<usize>() + more > most {
            let message = format!("a store holds at most {most} {things} in all its tables");
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("drop a table"));
        }
        Ok(())
    }

    /// Adds an empty table, as yet without the schema's indexes and keys, and gives its position.
    pub(crate) fn create_table<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        defaults: &[Byte],
        space: &S,
    ) -> Result<usize> {
        self.changed = true;
        let flat = Flat::create(space, schema.columns.len())?;
        self.tables.push(Table {
            flat,
            indexes: Vec::new(),
            defaults: Defaults::store(space, defaults)?,
        });
        self.schemas.push(TableSchema::new(&schema.name, schema.columns.clone()));
        Ok(self.tables.len() - 1)
    }

    pub(crate) fn drop_table<S: Persistent>(
        &mut self,
        table: usize,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        self.changed = true;
        self.schemas.remove(table);
        self.tables.remove(table).destroy(storage)
    }

    /// Gives a table the schema `wanted`, and frees and builds indexes to match.
    pub(crate) fn reshape<S: Persistent>(
        &mut self,
        table: usize,
        wanted: TableSchema,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        self.changed |= self.schemas[table] != wanted;
        let old = std::mem::replace(&mut self.schemas[table], wanted);
        let (schema, table) = (&self.schemas[table], &mut self.tables[table]);
        let columns = old.indexes.iter().map(|index| index.column);
        let mut spare = BTreeMap::from_iter(columns.zip(std::mem::take(&mut table.indexes)));
        for (at, index) in schema.indexes.iter().enumerate() {
            if let Some(kept) = spare.remove(&index.column) {
                table.indexes.push(kept);
            } else {
                self.indexes_made += 1;
                table.indexes.push(Index::new(self.indexes_made));
                table.build_index(schema, at, storage)?;
            }
        }
        spare.values_mut().try_for_each(|index| storage.forest.destroy(index, storage.custody))
    }
}
