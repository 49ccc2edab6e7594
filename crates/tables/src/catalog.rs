//! The list of tables, and the changes to it. Every change has been checked beforehand.

mod declarations;
mod record;
mod shelves;
pub mod stored;
mod views;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use oubliette_primitives::{Buffer, Error, Persistent, Result};
use oubliette_protocol::limits::{
    MAX_INDEXES, MAX_STORE_COLUMNS, MAX_STORE_CONSTRAINTS, MAX_STORE_SECRETS, MAX_TABLES,
};
use oubliette_protocol::{Failure, SqlState, TableSchema};

use crate::storage::index::{Forest, Index, check_fits};
use crate::storage::table::{Storage, Table};

pub(crate) use shelves::Records;

pub(crate) const DAMAGED: Error = Error::Invalid("the catalog of tables is damaged");

#[derive(Clone, Default)]
pub(crate) struct Catalog {
    /// In the order of their ids.
    pub schemas: Vec<TableSchema>,
    /// One for each schema, in order.
    pub tables: Vec<Table>,
    /// How many tables have ever been made.
    pub tables_made: u64,
    /// How many indexes have ever been made.
    indexes_made: u64,
    /// The owner's bound on stored padding, if one was set.
    pub max_pad: Option<u64>,
    /// The ids of the tables that differ from what was last saved, or have gone since.
    pub unsaved: BTreeSet<u64>,
    /// Those that have changed since the engine last asked.
    pub news: BTreeMap<u64, News>,
}

/// The most that may have changed of a table. It never depends on the values in its rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum News {
    /// Some of its rows.
    #[default]
    Rows,
    /// So many that its former statistics would mislead a planner.
    Statistics,
    /// Its schema or its secrets, or whether it exists.
    Definition,
}

impl Catalog {
    pub(crate) fn position(&self, table: &str) -> Option<usize> {
        self.schemas.iter().position(|schema| schema.name == table)
    }

    /// The position of a table that a checked statement or a constraint names.
    pub(crate) fn existing(&self, table: &str) -> Result<usize> {
        self.position(table).ok_or(DAMAGED)
    }

    pub(crate) fn position_of_id(&self, id: u64) -> Option<usize> {
        self.schemas.binary_search_by_key(&id, |schema| schema.id).ok()
    }

    /// The bytes in a table's slots.
    pub(crate) fn bytes(&self, table: usize) -> u64 {
        self.tables[table].slots().saturating_mul(self.schemas[table].row_width() as u64)
    }

    /// Closes every index, if too many are open.
    pub(crate) fn close_crowded_indexes<S: Persistent>(
        &mut self,
        forest: &mut Forest<S>,
    ) -> Result<()> {
        if forest.is_crowded() {
            self.each_index(|index| forest.close(index))?;
        }
        Ok(())
    }

    /// Lets `work` at every index. It tells whether it has changed what is stored of that.
    pub(crate) fn each_index(
        &mut self,
        mut work: impl FnMut(&mut Index) -> Result<bool>,
    ) -> Result<()> {
        for (schema, table) in self.schemas.iter().zip(&mut self.tables) {
            for index in &mut table.indexes {
                self.unsaved.extend(work(index)?.then_some(schema.id));
            }
        }
        Ok(())
    }

    /// Notes that what is stored of a table may have changed.
    pub(crate) fn touch(&mut self, table: usize) {
        self.announce(table, News::Rows);
    }

    /// A table whose rows are about to change.
    pub(crate) fn change(&mut self, table: usize) -> (&TableSchema, &mut Table) {
        self.touch(table);
        (&self.schemas[table], &mut self.tables[table])
    }

    /// Lowers the public bound on a table's rows, [if that is due](crate::storage::size::Size::tightened).
    pub(crate) fn tighten<S: Persistent>(
        &mut self,
        at: usize,
        exact_counts: bool,
        storage: &Storage<S>,
    ) {
        let table = &mut self.tables[at];
        if storage.may_move_rows(table) && !storage.log.has_any_on_trial(&self.schemas[at]) {
            let size = table.size.tightened(exact_counts);
            if size.is_tighter_than(std::mem::replace(&mut table.size, size)) {
                self.touch(at);
            }
        }
    }

    /// Gives back a table's free slots, if they are many.
    pub(crate) fn tidy<S: Persistent>(
        &mut self,
        at: usize,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        if self.tables[at].tidy(&self.schemas[at], storage)? {
            self.touch(at);
        }
        Ok(())
    }

    /// Fails unless the table of `schema`, which need not exist yet, can take `added` more rows
    /// with the indexes that `schema` lists.
    pub(crate) fn check_room(&self, schema: &TableSchema, added: u64) -> Result<(), Failure> {
        let rows = match self.position(&schema.name) {
            Some(at) => self.tables[at].slots(),
            None if self.tables.len() < MAX_TABLES => 0,
            None => {
                let message = format!("a store holds at most {MAX_TABLES} tables");
                return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("drop one"));
            }
        };
        self.check_total(schema, "columns", MAX_STORE_COLUMNS, |table| table.columns.len())?;
        self.check_total(schema, "constraints", MAX_STORE_CONSTRAINTS, |t| t.constraints.len())?;
        self.check_total(
            schema,
            "bytes of defaults, checks and views",
            MAX_STORE_SECRETS,
            TableSchema::secrets_len,
        )?;
        if schema.indexes.len() > MAX_INDEXES {
            let message = format!("a table has at most {MAX_INDEXES} indexes");
            let help = "drop one; each key has an index, unless the storage is 'flat'";
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help(help));
        }
        let slots = schema.pad.unwrap_or(rows + added);
        schema.indexes.iter().try_for_each(|index| check_fits(schema, index, slots))
    }

    /// Fails unless a table whose columns have grown can have the widths of `schema`.
    pub(crate) fn check_widths(&self, schema: &TableSchema) -> Result<(), Failure> {
        let place = format!("widening table {:?}", schema.name);
        schema
            .check()
            .and_then(|()| self.check_room(schema, 0))
            .map_err(|failure| failure.at(place))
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

    /// The id for the next table that is made.
    pub(crate) fn next_id(&self) -> u64 {
        self.tables_made
    }

    pub(crate) fn new_index(&mut self) -> Index {
        self.indexes_made += 1;
        Index::new(self.indexes_made)
    }

    /// Adds a new table, as yet without the schema's indexes, and gives its position.
    pub(crate) fn add_table(&mut self, schema: &TableSchema, table: Table) -> usize {
        let schema = TableSchema { indexes: Vec::new(), ..schema.clone() };
        self.tables_made += 1;
        self.place(schema, Table { serial: self.tables_made - 1, ..table })
    }

    pub(crate) fn set_secrets<S: Persistent>(
        &mut self,
        at: usize,
        bytes: Arc<Buffer>,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let (schema, table) = (&self.schemas[at], &mut self.tables[at]);
        if !Arc::ptr_eq(&table.secrets.bytes, &bytes) {
            storage.journal(table, schema)?;
            (table.secrets.bytes, table.secrets.is_unsaved) = (bytes, true);
            self.revise(at);
        }
        Ok(())
    }

    fn revise(&mut self, table: usize) {
        self.announce(table, News::Definition);
    }

    /// As [`touch`](Self::touch), with these `news`.
    pub(crate) fn announce(&mut self, table: usize, news: News) {
        self.unsaved.insert(self.schemas[table].id);
        let known = self.news.entry(self.schemas[table].id).or_default();
        *known = news.max(*known);
    }

    pub(crate) fn drop_table<S: Persistent>(
        &mut self,
        table: usize,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        self.revise(table);
        storage.discard(self.schemas.remove(table), self.tables.remove(table))
    }

    /// Puts a table in the place that its id gives it, and tells which that is.
    pub(crate) fn place(&mut self, schema: TableSchema, table: Table) -> usize {
        let at = self.schemas.partition_point(|older| older.id < schema.id);
        self.schemas.insert(at, schema);
        self.tables.insert(at, table);
        self.revise(at);
        at
    }

    /// Gives a table the schema `wanted`, and frees and builds indexes to match.
    pub(crate) fn reshape<S: Persistent>(
        &mut self,
        table: usize,
        wanted: TableSchema,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        if self.schemas[table] == wanted {
            return Ok(());
        }
        self.revise(table);
        let (schema, table) = (&mut self.schemas[table], &mut self.tables[table]);
        storage.journal(table, schema)?;
        if wanted.indexes.iter().any(|index| schema.index_of(&index.columns()).is_none()) {
            table.unpack(schema, storage)?;
        }
        let old = std::mem::replace(schema, wanted);
        let columns = old.indexes.iter().map(|index| index.columns());
        let mut spare = BTreeMap::from_iter(columns.zip(std::mem::take(&mut table.indexes)));
        for (at, index) in schema.indexes.iter().enumerate() {
            if let Some(kept) = spare.remove(&index.columns()) {
                table.indexes.push(kept);
            } else {
                self.indexes_made += 1;
                table.indexes.push(Index::new(self.indexes_made));
                table.build_index(schema, at, storage)?;
            }
        }
        spare.values_mut().try_for_each(|index| storage.forest.destroy(index))?;
        table.complete_statistics(schema, storage)?;
        table.shed(schema, storage.space)
    }
}
