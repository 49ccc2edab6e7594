//! What it takes to undo a transaction, its part since a savepoint, or one statement.
//!
//! An ORAM never goes back to earlier positions, so nothing is restored: the slots that changed are
//! changed back, by accesses like any others. Appended slots are cut off, new tables are dropped,
//! and a table that was dropped or rewritten is kept until the end.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use oubliette_operators::{Needed, Stream};
use oubliette_primitives::{Buffer, Persistent, Result, Secret};
use oubliette_protocol::TableSchema;

use crate::catalog::Catalog;
use crate::checks::deferred::{Timing, Waiting};
use crate::storage::drift::Drift;
use crate::storage::images::{self, Images, Order};
use crate::storage::index::set_free_key;
use crate::storage::revise::{Edit, whole_slot};
use crate::storage::size::Size;
use crate::storage::statistics::Values;
use crate::storage::table::{Storage, Table};

/// A level for the transaction, one for each savepoint, and one for a statement that changes
/// something before it knows that it succeeds.
pub(crate) struct UndoLog<S: Persistent> {
    levels: Vec<Level<S>>,
    /// How many of them belong to the transaction, and so outlast a statement.
    pub lasting: usize,
    is_undoing: bool,
    /// The edits of the levels that have been undone.
    undone: u64,
    /// The columns that are [on trial](Self::is_on_trial), each after the id of its table.
    on_trial: BTreeSet<(u64, usize)>,
    pub timing: Timing,
    /// The keys that are to be checked at the commit.
    pub waiting: Waiting<S>,
}

struct Level<S: Persistent> {
    /// The serial of the first table that is made in it.
    first_new: u64,
    /// One for each older table that has changed, by its serial.
    journals: BTreeMap<u64, Journal<S>>,
    dropped: Vec<(TableSchema, Table)>,
    timing: Timing,
}

/// A table as it was before a level, and the edits since.
pub(crate) struct Journal<S: Persistent> {
    schema: TableSchema,
    secrets: Arc<Buffer>,
    size: Size,
    /// The statistics of each index.
    values: Vec<Option<Values>>,
    drift: Drift,
    /// All the edits so far, oldest first, with their two sides exchanged.
    inverse: Edit<S>,
    /// Whether rows were appended but not recorded, so that indexes must be built to lose them.
    pub lacks_appended_rows: bool,
}

impl<S: Persistent> Default for UndoLog<S> {
    fn default() -> Self {
        let (timing, waiting) = Default::default();
        Self {
            levels: Vec::new(),
            lasting: 0,
            is_undoing: false,
            undone: 0,
            on_trial: BTreeSet::new(),
            timing,
            waiting,
        }
    }
}

impl<S: Persistent> UndoLog<S> {
    /// Adds a level.
    pub(crate) fn push(&mut self, catalog: &Catalog) {
        let (journals, dropped) = Default::default();
        let timing = self.timing.clone();
        self.levels.push(Level { first_new: catalog.tables_made, journals, dropped, timing });
    }

    /// Whether the table is older than an open transaction, whose rollback would bring it back.
    pub(crate) fn may_restore(&self, schema: &TableSchema) -> bool {
        self.levels[..self.lasting].first().is_some_and(|level| schema.id < level.first_new)
    }

    /// Notes that a statement has put values of its user's choice in these `columns`.
    pub(crate) fn note_values(&mut self, schema: &TableSchema, columns: &Needed) {
        if self.may_restore(schema) {
            let written = (0..schema.columns.len()).filter(|&at| columns.contains(at));
            self.on_trial.extend(written.map(|at| (schema.id, at)));
        }
    }

    /// Whether any of these `columns` may hold values that a user chose and can yet take back, among
    /// others. No count of those may be rounded and shown: by trying more and fewer rows, the user
    /// would find the exact count of the others, and leave no trace.
    pub(crate) fn is_on_trial(
        &self,
        schema: &TableSchema,
        columns: impl IntoIterator<Item = usize>,
    ) -> bool {
        columns.into_iter().any(|at| self.on_trial.contains(&(schema.id, at)))
    }

    /// Whether any column of the table is [on trial](Self::is_on_trial).
    pub(crate) fn has_any_on_trial(&self, schema: &TableSchema) -> bool {
        self.on_trial.range((schema.id, 0)..(schema.id + 1, 0)).next().is_some()
    }

    /// The level that must be able to bring `table` back.
    fn keeper(&mut self, table: &Table) -> Option<&mut Level<S>> {
        self.levels.last_mut().filter(|level| !self.is_undoing && table.serial < level.first_new)
    }

    fn forget_if_empty(&mut self) {
        if self.levels.is_empty() {
            *self = Self::default();
        }
    }
}

impl<S: Persistent> Storage<'_, S> {
    /// Has the rest of the statement undone, should it fail.
    pub(crate) fn guard(&mut self, catalog: &Catalog) {
        if self.log.levels.len() == self.log.lasting {
            self.log.push(catalog);
        }
    }

    /// Where to record changes to `table`, if they may have to be undone. Call it before the first.
    pub(crate) fn journal(
        &mut self,
        table: &Table,
        schema: &TableSchema,
    ) -> Result<Option<&mut Journal<S>>> {
        let Some(level) = self.log.keeper(table) else { return Ok(None) };
        Ok(Some(match level.journals.entry(table.serial) {
            Entry::Occupied(journal) => journal.into_mut(),
            Entry::Vacant(place) => place.insert(Journal::new(self.space, schema, table)?),
        }))
    }

    /// Whether no journal depends on the positions of the table's rows.
    pub(crate) fn may_move_rows(&self, table: &Table) -> bool {
        self.log.levels.iter().all(|level| !level.journals.contains_key(&table.serial))
    }

    /// Frees a table that has been dropped, unless it may have to come back.
    pub(crate) fn discard(&mut self, schema: TableSchema, table: Table) -> Result<()> {
        match self.log.keeper(&table) {
            Some(level) => level.dropped.push((schema, table)),
            None => table.destroy(self.space, self.forest)?,
        }
        Ok(())
    }

    /// Keeps so many levels, and what the others did.
    pub(crate) fn release(&mut self, kept: usize) -> Result<()> {
        while let Some(level) = self.pop_above(kept) {
            if let Some(outer) = self.log.levels.last_mut() {
                for (serial, journal) in level.journals {
                    match outer.journals.entry(serial) {
                        Entry::Occupied(earlier) => earlier.into_mut().extend(journal)?,
                        Entry::Vacant(place) if serial < outer.first_new => {
                            _ = place.insert(journal)
                        }
                        Entry::Vacant(_) => {}
                    }
                }
            }
            level
                .dropped
                .into_iter()
                .try_for_each(|(schema, table)| self.discard(schema, table))?;
            self.log.forget_if_empty();
        }
        Ok(())
    }

    /// Keeps so many levels, and undoes the others.
    pub(crate) fn roll_back(&mut self, kept: usize, catalog: &mut Catalog) -> Result<()> {
        while let Some(mut level) = self.pop_above(kept) {
            self.log.is_undoing = true;
            while let Some(at) = catalog.tables.iter().rposition(|it| it.serial >= level.first_new)
            {
                catalog.drop_table(at, self)?;
            }
            level.dropped.into_iter().for_each(|(schema, table)| _ = catalog.place(schema, table));
            for at in 0..catalog.tables.len() {
                if let Some(journal) = level.journals.remove(&catalog.tables[at].serial) {
                    // Undoing an insert does not bring back the cells that its free slot had, and a
                    // delete that is undone later would take those for its row's.
                    let outer = self.log.levels.iter_mut().map(|level| &mut level.journals);
                    for earlier in outer.filter_map(|it| it.get_mut(&catalog.tables[at].serial)) {
                        earlier.note_columns(&journal.inverse.columns);
                    }
                    catalog.reshape(at, journal.schema.clone(), self)?;
                    catalog.set_secrets(at, journal.secrets.clone(), self)?;
                    journal.undo(catalog.change(at).1, self)?;
                }
            }
            (self.log.is_undoing, self.log.timing) = (false, level.timing);
            self.log.forget_if_empty();
        }
        Ok(())
    }

    fn pop_above(&mut self, kept: usize) -> Option<Level<S>> {
        self.log.lasting = self.log.lasting.min(kept);
        (self.log.levels.len() > kept).then(|| self.log.levels.pop())?
    }
}

impl<S: Persistent> Journal<S> {
    fn new(space: &S, schema: &TableSchema, table: &Table) -> Result<Self> {
        let (size, values) = (table.size, table.indexes.iter().map(|index| index.values).collect());
        let none = || Images::void(space, &schema.types(), 0);
        let inverse =
            Edit { old: none()?, new: none()?, columns: Needed::default(), order: Order::Any };
        let (schema, secrets) = (schema.clone(), table.secrets.bytes.clone());
        let drift = table.drift.clone();
        Ok(Self { schema, secrets, size, values, drift, inverse, lacks_appended_rows: false })
    }

    /// Notes that the `columns` of some slots go from `old` to `new`.
    pub(crate) fn record(
        &mut self,
        old: &mut Images<S>,
        new: &mut Images<S>,
        columns: &Needed,
    ) -> Result<()> {
        self.note_columns(columns);
        images::append(&mut self.inverse.old.rows, &mut new.rows)?;
        images::append(&mut self.inverse.new.rows, &mut old.rows)
    }

    fn note_columns(&mut self, columns: &Needed) {
        let changed = (0..self.inverse.old.types().len()).filter(|&at| columns.contains(at));
        self.inverse.columns = std::mem::take(&mut self.inverse.columns).and_columns(changed);
    }

    /// Takes over the edits of a `later` journal of the table.
    fn extend(&mut self, later: Self) -> Result<()> {
        let Edit { old: mut after, new: mut before, columns, .. } = later.inverse;
        self.lacks_appended_rows |= later.lacks_appended_rows;
        self.record(&mut before, &mut after, &columns)
    }

    fn undo(self, table: &mut Table, storage: &mut Storage<S>) -> Result<()> {
        let Self {
            ref schema, size, values, drift, inverse: mut edit, lacks_appended_rows, ..
        } = self;
        table.indexes.iter_mut().zip(values).for_each(|(index, values)| index.values = values);
        table.drift = drift;
        // A free slot that an insert has taken does not get its cells back.
        if edit.columns.contains(schema.columns.len()) && edit.columns.contains(0) {
            table.drift.note_edit(schema, &edit.columns);
        }
        let (edits, appended) = (edit.new.len(), size.slots..table.slots());
        if edits == 0 && appended.is_empty() {
            return Ok(());
        }
        storage.log.undone += edits;
        table.remains.note_change();
        edit.old.reverse()?;
        edit.new.reverse()?;
        let rebuilds = table.is_quicker_to_build(edits, 2)
            || (lacks_appended_rows && !table.indexes.is_empty());
        if rebuilds && table.flat.is_none() {
            // An index keeps no cells for a free slot.
            edit.columns = whole_slot(schema);
            table.unpack(schema, storage)?;
        }
        if let Some(flat) = &mut table.flat {
            flat.write(storage.space, &mut edit.new, &edit.columns, Order::Any)?;
            // Each edit may wait in the backlog twice: as it was made, and as it was undone.
            flat.truncate(storage.space, size.slots, 2 * storage.log.undone)?;
        }
        table.size = size;
        if rebuilds {
            return table.rebuild(schema, storage);
        }
        table.change_trees(schema, storage, &mut |_, layout, tree, _| {
            edit.reindex(layout, tree, true, None)?;
            let mut key = Buffer::zeroed(layout.key_len())?;
            appended.clone().try_for_each(|position| {
                set_free_key(&mut key, Secret::new(position));
                tree.remove(&key).map(drop)
            })
        })
    }
}
