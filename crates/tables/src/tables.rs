//! The tables of a store, as the engine sees them.

mod redo;
mod renewal;
mod snapshot;

pub use renewal::Renewal;
pub use snapshot::{Reach, Visit};

use std::collections::BTreeMap;

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{
    Byte, Choice, Error, MemoryId, Persistent, Random, Result, Rows, Secret,
};
use oubliette_protocol::limits::MAX_SAVEPOINTS;
use oubliette_protocol::message::{DEFAULT_MAX_PAD, Savepoint, Step};
use oubliette_protocol::{Column, Failure, Halt, SqlState, Statement, Statistics, TableSchema};

use crate::catalog::{Catalog, News, Records};
use crate::checks::deferred::check_waiting;
use crate::execute::Executor;
use crate::mode::Mode;
use crate::query::explain;
use crate::sequence::Drawn;
use crate::storage::index::Forest;
use crate::storage::padding::PaddingLimit;
use crate::storage::table::{Storage, Table};
use crate::write::undo_log::UndoLog;
use crate::write::{Writer, load};
use crate::{Custody, IndexStatus, Load, TableStatus};

/// Every table of a store.
pub struct Tables<S: Persistent> {
    space: S,
    catalog: Catalog,
    forest: Forest<S>,
    record: Records,
    saved: Option<MemoryId>,
    log: UndoLog<S>,
    /// The error that left things half done.
    broken: Option<Error>,
    /// The indexes that a crash has left without their trees, by their numbers.
    treeless: std::collections::BTreeSet<u64>,
}

/// What a statement gives.
pub enum Outcome<S: Persistent> {
    /// The result of a query, or what a write returns.
    Rows {
        /// The names and types of the columns.
        columns: Vec<Column>,
        /// The cells of each row, in scratch memory. Any may be an
        /// [`ABSENT_ROW`](oubliette_protocol::ABSENT_ROW).
        rows: Rows<S>,
    },
    /// The number of rows that any other statement changed. Padding may hide it from the host, so
    /// it is only to be copied into a reply, at a fixed width.
    Changed(u64),
}

impl<S: Persistent> Tables<S> {
    /// No tables. Nothing is written before [`save`](Self::save). `rng` seeds the ORAMs.
    pub fn new(space: &S, rng: &mut impl CryptoRng) -> Self {
        Self {
            space: space.clone(),
            catalog: Catalog::default(),
            forest: Forest::new(space, Random::new(rng)),
            record: Records::default(),
            saved: None,
            log: UndoLog::default(),
            broken: None,
            treeless: Default::default(),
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
    /// Those of storage, which leave the tables [broken](Self::is_broken); and [`Error::Invalid`]
    /// inside a transaction.
    pub fn save(&mut self) -> Result<MemoryId> {
        if self.log.lasting > 0 {
            return Err(Error::Invalid("tables cannot be saved inside a transaction"));
        }
        self.broken.clone().map_or(Ok(()), Err)?;
        self.write_state().inspect_err(|error| self.broken = Some(error.clone()))
    }

    fn write_state(&mut self) -> Result<MemoryId> {
        self.catalog.each_index(|index| self.forest.save(index))?;
        match self.saved {
            Some(id) if self.catalog.unsaved.is_empty() => Ok(id),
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

    /// The id of each table that has changed or gone since the last call, with what has.
    pub fn take_news(&mut self) -> BTreeMap<u64, News> {
        std::mem::take(&mut self.catalog.news)
    }

    /// The schema and the public sizes of the table that has this id, if one has.
    pub fn describe(&self, id: u64) -> Option<(&TableSchema, Statistics)> {
        let at = self.catalog.position_of_id(id)?;
        let (schema, table) = (&self.catalog.schemas[at], &self.catalog.tables[at]);
        let indexes = schema.indexes.iter().zip(&table.indexes);
        let distinct =
            indexes.filter_map(|(index, kept)| Some((index.column, kept.values?.distinct)));
        Some((schema, Statistics::new(table.size.bound, distinct.collect())))
    }

    /// The [secrets](TableSchema::secrets) of the table at this position.
    pub fn secrets(&self, table: usize) -> &[Byte] {
        &self.catalog.tables[table].secrets.bytes
    }

    /// The public sizes of each table, oldest first.
    pub fn statistics(&self) -> Vec<Statistics> {
        self.catalog.schemas.iter().filter_map(|schema| Some(self.describe(schema.id)?.1)).collect()
    }

    /// Measures the indexes that were saved without statistics.
    ///
    /// # Leakage
    /// Those statistics, rounded.
    ///
    /// # Errors
    /// Those of storage, which leave the tables [broken](Self::is_broken).
    pub fn complete_statistics(&mut self, custody: &mut dyn Custody) -> Result<(), Failure> {
        self.guarded(custody, |catalog, storage| {
            Ok((0..catalog.tables.len()).try_for_each(|at| {
                let (schema, table) = catalog.change(at);
                table.complete_statistics(schema, storage)
            })?)
        })
    }

    /// The sizes of each table, oldest first. Padding may hide a number of rows from the host, so
    /// those are only to be copied into a reply, at a fixed width.
    pub fn status(&self) -> Vec<TableStatus> {
        let tables = self.catalog.schemas.iter().zip(&self.catalog.tables);
        let tables = tables.filter(|(schema, _)| schema.is_table()).map(|(schema, table)| {
            let rows = for_the_user(table.size.count);
            let indexes = schema.indexes.iter().zip(&table.indexes);
            let indexes = indexes.map(|(index, stored)| IndexStatus {
                name: index.name.clone(),
                column: Vec::from_iter(index.columns().iter().map(|&at| &*schema.columns[at].name))
                    .join(", "),
                entries: rows,
                capacity: stored.capacity,
            });
            let widths = schema.columns.iter().map(|it| oubliette_operators::stored_width(it.ty));
            let (name, row_width) = (schema.name.clone(), widths.sum::<usize>() as u64);
            TableStatus { name, rows, row_width, indexes: indexes.collect() }
        });
        tables.collect()
    }

    /// [Runs](Self::execute_as) a statement for the store's owner.
    pub fn execute(
        &mut self,
        statement: &Statement,
        parameters: &[Byte],
        custody: &mut dyn Custody,
    ) -> Result<Outcome<S>, Failure> {
        self.execute_as((Choice::TRUE, &mut Drawn::default()), statement, parameters, custody)
    }

    /// Runs a statement from any client, with the secret bytes that go with it. Unless the client
    /// `is_owner`, it may store no more padding than [`max_pad`](Self::max_pad). What its
    /// session has `drawn` from sequences is kept up to date.
    ///
    /// # Leakage
    /// The statement, the size class of each input and intermediate result (with `counts = exact`,
    /// its row count), and whether it failed.
    ///
    /// # Errors
    /// If the statement does not suit the catalog or is over a limit, a value or a constraint fails
    /// it, or the tables are or become [broken](Self::is_broken).
    pub fn execute_as(
        &mut self,
        (is_owner, drawn): (Choice, &mut Drawn),
        statement: &Statement,
        parameters: &[Byte],
        custody: &mut dyn Custody,
    ) -> Result<Outcome<S>, Failure> {
        let padding_limit = PaddingLimit { max_pad: self.max_pad(), is_owner };
        let mode = Mode::of(statement.settings);
        self.guarded(custody, |catalog, storage| {
            let outcome = Executor { catalog, storage, drawn, mode, padding_limit }
                .run(statement, parameters)?;
            if statement.action.writes() {
                catalog.renew_statistics(storage.log);
            }
            Ok(outcome)
        })
    }

    /// What each step of `statement` does, and what the host learns from it. Nothing is read.
    pub fn explain(&self, statement: &Statement) -> Result<Vec<Step>, Failure> {
        self.explain_in(statement, Mode::of(statement.settings))
    }

    fn explain_in(&self, statement: &Statement, mode: Mode) -> Result<Vec<Step>, Failure> {
        let checked = statement.check(&self.catalog.schemas)?;
        if statement.scans_a_view(&self.catalog.schemas) {
            return self.explain_in(&self.catalog.expand_views(statement)?.0, mode.for_views());
        }
        explain(&self.catalog, self.space.working_bytes(), &checked, &statement.parameters, mode)
    }

    /// The most rows of padding that one statement of a user may store.
    pub fn max_pad(&self) -> u64 {
        self.catalog.max_pad.unwrap_or(DEFAULT_MAX_PAD)
    }

    /// Sets [`max_pad`](Self::max_pad), and gives back the room that padded writes have left in the
    /// tables that have no padding of their own. No transaction may be open.
    ///
    /// # Leakage
    /// The row count of each such table, rounded up to a power of two, and to the lesser of `rows`
    /// and the greatest padding of an insert into it.
    ///
    /// # Errors
    /// Those of storage, which leave the tables [broken](Self::is_broken).
    pub fn set_max_pad(&mut self, rows: u64, custody: &mut dyn Custody) -> Result<(), Failure> {
        self.guarded(custody, |catalog, storage| Ok(catalog.bound_padding(rows, storage)?))
    }

    /// Erases every deleted row and replaced value, and tells whether any table could hold one. No
    /// transaction may be open.
    ///
    /// # Leakage
    /// The sizes of the tables that have had a delete, an update or a rollback since the last time.
    ///
    /// # Errors
    /// Those of storage, which leave the tables [broken](Self::is_broken).
    pub fn purge(&mut self, custody: &mut dyn Custody) -> Result<bool, Failure> {
        self.guarded(custody, |catalog, storage| Ok(catalog.purge(storage)?))
    }

    /// Starts a transaction, unless one is open. Nothing may be saved until it ends.
    ///
    /// # Leakage
    /// That it was called.
    pub fn begin(&mut self) {
        if self.log.lasting == 0 {
            self.log.push(&self.catalog);
            self.log.lasting = 1;
        }
    }

    /// Makes, forgets or goes back to a savepoint of the open transaction.
    ///
    /// # Leakage
    /// What is asked. The accesses of a rollback follow from the sizes that the writes have shown.
    ///
    /// # Errors
    /// If there are too many, and those of storage, which leave the tables [broken](Self::is_broken).
    pub fn savepoint(
        &mut self,
        savepoint: Savepoint,
        custody: &mut dyn Custody,
    ) -> Result<(), Failure> {
        self.guarded(custody, |catalog, storage| {
            match savepoint {
                Savepoint::Add if !(1..=MAX_SAVEPOINTS).contains(&storage.log.lasting) => {
                    let message = format!("a transaction has at most {MAX_SAVEPOINTS} savepoints with writes between them");
                    return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("RELEASE some").into());
                }
                Savepoint::Add => {
                    storage.log.push(catalog);
                    storage.log.lasting += 1;
                }
                Savepoint::Release(kept) => storage.release(kept.saturating_add(1))?,
                Savepoint::RollBack(kept) => storage.roll_back(kept.saturating_add(1), catalog)?,
            }
            Ok(())
        })
    }

    /// Keeps what the transaction did, if one is open, and frees the tables that it dropped.
    ///
    /// # Leakage
    /// That it was called.
    ///
    /// # Errors
    /// If a deferred foreign key is broken, which leaves the transaction open; and those of storage,
    /// which leave the tables [broken](Self::is_broken).
    pub fn commit(&mut self, custody: &mut dyn Custody) -> Result<(), Failure> {
        self.guarded(custody, |catalog, storage| {
            check_waiting(catalog, true, storage)?;
            storage.release(0)?;
            catalog.renew_statistics(storage.log);
            Ok(())
        })
    }

    /// Undoes what the transaction did, if one is open. No ORAM goes back to earlier positions.
    ///
    /// # Leakage
    /// That it was called. Its accesses follow from the sizes that the transaction has shown.
    ///
    /// # Errors
    /// Those of storage, which leave the tables [broken](Self::is_broken).
    pub fn rollback(&mut self, custody: &mut dyn Custody) -> Result<(), Failure> {
        self.guarded(custody, |catalog, storage| Ok(storage.roll_back(0, catalog)?))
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
        Ok(Load::new(&self.space, schema, &load::check(&self.catalog, schema, 0)?)?)
    }

    /// Creates the table if need be, appends the rows, and builds those indexes of the load's
    /// schema whose columns have none. Gives the number of rows added.
    ///
    /// # Leakage
    /// The schema, and the number of rows.
    ///
    /// # Errors
    /// As [`begin_load`](Self::begin_load), since the catalog may have changed; if a push lost
    /// rows; if a row breaks a constraint; or if the tables are or become [broken](Self::is_broken).
    pub fn finish_load(
        &mut self,
        load: Load<S>,
        custody: &mut dyn Custody,
    ) -> Result<u64, Failure> {
        self.guarded(custody, |catalog, storage| {
            let mut whole = load::check(catalog, &load.schema, load.len())?;
            let draft = load.into_draft(&whole)?;
            let table = match catalog.position(&whole.name) {
                Some(at) => at,
                None => {
                    storage.guard(catalog);
                    catalog.add_table(&whole, Table::create(storage.space, &whole)?)
                }
            };
            let drawn = &mut Drawn::default();
            let (count, _) =
                Writer::of(table, (Mode::default(), &[]), catalog, storage, drawn)?.load(draft)?;
            whole.columns.clone_from(&catalog.schemas[table].columns);
            catalog.check_widths(&whole)?;
            catalog.reshape(table, whole, storage)?;
            catalog.renew_statistics(storage.log);
            Ok(for_the_user(count))
        })
    }

    /// Runs `work`, and undoes what it has [guarded](Storage::guard) if it is refused.
    fn guarded<T>(
        &mut self,
        custody: &mut dyn Custody,
        work: impl FnOnce(&mut Catalog, &mut Storage<S>) -> Result<T, Halt>,
    ) -> Result<T, Failure> {
        self.broken.clone().map_or(Ok(()), Err)?;
        let Self { space, catalog, forest, log, .. } = self;
        let outcome = catalog.close_crowded_indexes(forest).map_err(Halt::Broken).and_then(|()| {
            let storage = &mut Storage { space, forest, custody, log };
            let outcome = work(catalog, storage);
            match outcome {
                Ok(_) => storage.release(storage.log.lasting)?,
                Err(Halt::Refused(_)) => storage.roll_back(storage.log.lasting, catalog)?,
                Err(Halt::Broken(_)) => {}
            }
            outcome
        });
        outcome.map_err(|halt| match halt {
            Halt::Refused(failure) => failure,
            Halt::Broken(error) => self.broken.insert(error).clone().into(),
        })
    }
}

pub(crate) fn for_the_user(count: Secret<u64>) -> u64 {
    count.declassify("a result, on its way to the user who asked")
}
