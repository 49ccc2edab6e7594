//! The list of tables, and the changes to it. Every change has been checked beforehand.

use oubliette_operators::Stream;
use oubliette_primitives::state::Record;
use oubliette_primitives::{Error, MemoryId, Persistent, Result, SecretBytes, as_secret};
use oubliette_protocol::{self as protocol, Failure, SqlState, TableSchema};
use serde::{Deserialize, Serialize};

use crate::flat::Flat;
use crate::index::{Index, check_fits};
use crate::table::{Storage, Table};

const KIND: &[u8; 8] = b"tables01";
/// The catalog is held in trusted memory, so it must have a bound.
const MAX_TABLES: usize = 4096;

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

    /// The position of the table that has the index of this name, and its position there.
    pub(crate) fn find_index(&self, name: &str) -> Option<(usize, usize)> {
        self.schemas.iter().enumerate().find_map(|(table, schema)| {
            Some((table, schema.indexes.iter().position(|index| index.name == name)?))
        })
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
        schema.indexes.iter().try_for_each(|index| check_fits(schema, index.column, rows + added))
    }

    /// Adds an empty table, as yet without the schema's indexes, and gives its position.
    pub(crate) fn create_table<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        space: &S,
    ) -> Result<usize> {
        self.changed = true;
        let flat = Flat::create(space, schema.columns.len())?;
        self.tables.push(Table { flat, indexes: Vec::new() });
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

    /// Builds those of `indexes` whose columns have none.
    pub(crate) fn create_indexes<S: Persistent>(
        &mut self,
        table: usize,
        indexes: &[protocol::Index],
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let (schema, table) = (&mut self.schemas[table], &mut self.tables[table]);
        for index in indexes {
            if schema.index_on(index.column).is_none() {
                self.changed = true;
                self.indexes_made += 1;
                schema.indexes.push(index.clone());
                table.indexes.push(Index::new(self.indexes_made));
                table.build_index(schema, table.indexes.len() - 1, storage)?;
            }
        }
        Ok(())
    }

    pub(crate) fn drop_index<S: Persistent>(
        &mut self,
        (table, index): (usize, usize),
        storage: &mut Storage<S>,
    ) -> Result<()> {
        self.changed = true;
        self.schemas[table].indexes.remove(index);
        storage.forest.destroy(&mut self.tables[table].indexes.remove(index), storage.custody)
    }

    pub(crate) fn append<S: Persistent>(
        &mut self,
        table: usize,
        added: &mut dyn Stream,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        if added.rows() == 0 {
            return Ok(());
        }
        self.changed = true;
        self.tables[table].append(&self.schemas[table], added, storage)
    }
}
