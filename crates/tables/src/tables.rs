//! The tables of a store, as the engine sees them.

use oubliette_operators::{Context, RowStream, Stream, normalise};
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{Buffer, Byte, Error, MemoryId, Persistent, Random, Result, Rows};
use oubliette_protocol::{
    Action, Column, Failure, Source, Statement, TableSchema, Type, row_width,
};

use crate::catalog::{Catalog, DAMAGED};
use crate::index::Forest;
use crate::load::{self, stream_of_cells};
use crate::query::Query;
use crate::table::Storage;
use crate::{Custody, IndexStatus, Load, TableStatus};

/// Every table of a store.
pub struct Tables<S: Persistent> {
    space: S,
    catalog: Catalog,
    forest: Forest<S>,
    record: Record,
    saved: Option<MemoryId>,
    /// The error that left things half done.
    broken: Option<Error>,
}

/// What a statement gives.
pub enum Outcome<S: Persistent> {
    /// The result of a query.
    Rows {
        /// The names and types of the columns.
        columns: Vec<Column>,
        /// The cells of each row, in scratch memory.
        rows: Rows<S>,
    },
    /// The number of rows that any other statement changed.
    Changed(u64),
}

/// Why work stopped.
enum Halt {
    /// The request is at fault, and nothing has been changed.
    Refused(Failure),
    /// Storage, memory or an ORAM failed, at any point.
    Broken(Error),
}

impl From<Failure> for Halt {
    fn from(failure: Failure) -> Self {
        Self::Refused(failure)
    }
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Broken(error)
    }
}

impl<S: Persistent> Tables<S> {
    /// No tables. Nothing is written before [`save`](Self::save). `rng` seeds the ORAMs.
    pub fn new(space: &S, rng: &mut impl CryptoRng) -> Self {
        Self {
            space: space.clone(),
            catalog: Catalog::default(),
            forest: Forest::new(space, Random::new(rng)),
            record: Record::default(),
            saved: None,
            broken: None,
        }
    }

    /// The tables that were saved under `id`. No index is opened before it is used.
    ///
    /// # Leakage
    /// The schemas and sizes of the tables.
    ///
    /// # Errors
    /// Those of storage, and [`Error::Invalid`] if `id` names something else.
    pub fn open(space: &S, id: MemoryId, rng: &mut impl CryptoRng) -> Result<Self> {
        let (catalog, record) = Catalog::open(space, id)?;
        Ok(Self { catalog, record, saved: Some(id), ..Self::new(space, rng) })
    }

    /// Saves the catalog and the indexes that have been used, and gives the name to open them by.
    /// Writes nothing if nothing has changed.
    ///
    /// # Leakage
    /// Which indexes have been used, and whether the catalog has changed.
    ///
    /// # Errors
    /// Those of storage, which leave the tables [broken](Self::is_broken).
    pub fn save(&mut self) -> Result<MemoryId> {
        self.broken.clone().map_or(Ok(()), Err)?;
        self.write_state().inspect_err(|error| self.broken = Some(error.clone()))
    }

    fn write_state(&mut self) -> Result<MemoryId> {
        for index in self.catalog.tables.iter_mut().flat_map(|table| &mut table.indexes) {
            self.catalog.changed |= self.forest.save(index)?;
        }
        match self.saved {
            Some(id) if !self.catalog.changed => Ok(id),
            _ => Ok(*self.saved.insert(self.catalog.save(&self.space, &mut self.record)?)),
        }
    }

    /// Whether storage, memory or an ORAM has failed, and may have left things half done. All work
    /// is then refused, and what is in the space must not be committed. After any other failure
    /// nothing has changed but the positions of blocks.
    pub fn is_broken(&self) -> bool {
        self.broken.is_some()
    }

    /// The schema of each table, oldest first.
    pub fn schemas(&self) -> Vec<TableSchema> {
        self.catalog.schemas.clone()
    }

    /// The sizes of each table, oldest first.
    pub fn status(&self) -> Vec<TableStatus> {
        let tables = self.catalog.schemas.iter().zip(&self.catalog.tables);
        let tables = tables.map(|(schema, table)| {
            let rows = table.flat.rows();
            let indexes = schema.indexes.iter().zip(&table.indexes);
            let indexes = indexes.map(|(index, stored)| IndexStatus {
                name: index.name.clone(),
                column: schema.columns[index.column].name.clone(),
                entries: rows,
                capacity: stored.capacity,
            });
            let (name, row_width) = (schema.name.clone(), schema.row_width() as u64);
            TableStatus { name, rows, row_width, indexes: indexes.collect() }
        });
        tables.collect()
    }

    /// Runs a statement from any client, with the secret bytes that go with it.
    ///
    /// # Leakage
    /// The statement, the row count of each input and intermediate result, and whether it failed.
    ///
    /// # Errors
    /// If the statement does not suit the catalog, a value fails it, or the tables are or become
    /// [broken](Self::is_broken).
    pub fn execute(
        &mut self,
        statement: &Statement,
        parameters: &[Byte],
        custody: &mut dyn Custody,
    ) -> Result<Outcome<S>, Failure> {
        self.guarded(custody, |catalog, storage| {
            let columns = statement.check(&catalog.schemas)?;
            if parameters.len() != statement.parameter_bytes() {
                return Err(load::wrong_length().into());
            }
            match &statement.action {
                Action::Query { plan, .. } => {
                    let context = &Context::new(&statement.parameters, parameters)?;
                    let types: Vec<_> = columns.iter().map(|column| column.ty).collect();
                    let rows = Query { catalog, context, storage }.rows(plan, &types)?;
                    context.finish()?;
                    Ok(Outcome::Rows { columns, rows })
                }
                Action::Insert { table, source } => {
                    let at = catalog.position(table).ok_or(DAMAGED)?;
                    let given = (&statement.parameters[..], parameters);
                    let mut added = new_rows(catalog, at, source, given, storage)?;
                    catalog.check_room(&catalog.schemas[at], added.rows())?;
                    catalog.append(at, &mut added, storage)?;
                    Ok(Outcome::Changed(added.rows()))
                }
                action => define(catalog, action, storage).map(|()| Outcome::Changed(0)),
            }
        })
    }

    /// Starts an import into the table of `schema`, which need not exist. Changes nothing.
    ///
    /// # Leakage
    /// The schema.
    ///
    /// # Errors
    /// If the schema is invalid, an index cannot be built, or the table has other columns.
    pub fn begin_load(&mut self, schema: &TableSchema) -> Result<Load<S>, Failure> {
        self.broken.clone().map_or(Ok(()), Err)?;
        load::check(&self.catalog, schema, 0)?;
        Ok(Load::new(&self.space, schema)?)
    }

    /// Creates the table if need be, appends the rows, and builds those indexes of the load's
    /// schema whose columns have none. Gives the number of rows added.
    ///
    /// # Leakage
    /// The schema, and the number of rows.
    ///
    /// # Errors
    /// As [`begin_load`](Self::begin_load), since the catalog may have changed; if a push lost
    /// rows; or if the tables are or become [broken](Self::is_broken).
    pub fn finish_load(
        &mut self,
        load: Load<S>,
        custody: &mut dyn Custody,
    ) -> Result<u64, Failure> {
        let schema = load.schema.clone();
        let mut added = load.into_stream()?;
        self.guarded(custody, |catalog, storage| {
            load::check(catalog, &schema, added.rows())?;
            let at = match catalog.position(&schema.name) {
                Some(at) => at,
                None => catalog.create_table(&schema, storage.space)?,
            };
            let count = added.rows();
            catalog.append(at, &mut added, storage)?;
            drop(added);
            catalog.create_indexes(at, &schema.indexes, storage)?;
            Ok(count)
        })
    }

    fn guarded<T>(
        &mut self,
        custody: &mut dyn Custody,
        work: impl FnOnce(&mut Catalog, &mut Storage<S>) -> Result<T, Halt>,
    ) -> Result<T, Failure> {
        self.broken.clone().map_or(Ok(()), Err)?;
        let mut storage = Storage { space: &self.space, forest: &mut self.forest, custody };
        work(&mut self.catalog, &mut storage).map_err(|halt| match halt {
            Halt::Refused(failure) => failure,
            Halt::Broken(error) => self.broken.insert(error).clone().into(),
        })
    }
}

/// The rows that an `INSERT` adds to a table.
fn new_rows<S: Persistent>(
    catalog: &Catalog,
    table: usize,
    source: &Source,
    (parameter_types, parameters): (&[Type], &[Byte]),
    storage: &mut Storage<S>,
) -> Result<RowStream<S>, Halt> {
    let types = catalog.schemas[table].types();
    let mut added = Rows::scratch(storage.space, row_width(&types), 0)?;
    match source {
        Source::Rows(_) => {
            let mut rows = Buffer::copy_of(parameters)?;
            normalise(&types, &mut rows);
            added.push(&rows)?;
        }
        Source::Plans(plans) => {
            let context = &Context::new(parameter_types, parameters)?;
            for plan in plans {
                let mut rows = Query { catalog, context, storage }.rows(plan, &types)?;
                if added.is_empty() {
                    added = rows;
                } else {
                    rows.scan(|_, row| added.push(row))?;
                }
            }
            context.finish()?;
        }
    }
    Ok(stream_of_cells(&types, added))
}

/// Creates or drops a table or an index. The checker has left only what `IF [NOT] EXISTS` excuses.
fn define<S: Persistent>(
    catalog: &mut Catalog,
    action: &Action,
    storage: &mut Storage<S>,
) -> Result<(), Halt> {
    match action {
        Action::CreateTable { schema, .. } if catalog.position(&schema.name).is_none() => {
            catalog.check_room(schema, 0)?;
            let at = catalog.create_table(schema, storage.space)?;
            catalog.create_indexes(at, &schema.indexes, storage)?;
        }
        Action::CreateIndex { table, index, .. } if catalog.find_index(&index.name).is_none() => {
            let at = catalog.position(table).ok_or(DAMAGED)?;
            let mut wanted = catalog.schemas[at].clone();
            wanted.indexes = vec![index.clone()];
            catalog.check_room(&wanted, 0)?;
            catalog.create_indexes(at, &wanted.indexes, storage)?;
        }
        Action::DropTable { name, .. } if let Some(at) = catalog.position(name) => {
            catalog.drop_table(at, storage)?;
        }
        Action::DropIndex { name, .. } if let Some(at) = catalog.find_index(name) => {
            catalog.drop_index(at, storage)?;
        }
        _ => {}
    }
    Ok(())
}
