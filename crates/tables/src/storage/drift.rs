//! What has happened to a table since its statistics were last renewed.
//!
//! Only indexes keep statistics. Those of other columns are measured by the query that needs them. If
//! that measured the present rows, two queries would tell which rows a write between them had met.
//! So it measures the *settled* rows, which are those of the last renewal, and makes room for each
//! slot that was added since. Where the settled rows can no longer be read, it does without.
//!
//! # Leakage
//! Nothing: a drift follows from the plans and the public sizes of the writes.

use std::collections::BTreeSet;
use std::ops::Range;

use oubliette_operators::{BoxStream, LEAST_CLASS, Needed, slice};
use oubliette_primitives::{Persistent, Result};
use oubliette_protocol::TableSchema;

use crate::catalog::DAMAGED;
use crate::storage::scan::Projection;
use crate::storage::statistics::WRITES_PER_RENEWAL;
use crate::storage::table::{Storage, Table};
use crate::write::undo_log::UndoLog;

#[derive(Clone, Default)]
pub(crate) struct Drift {
    /// How many of the last slots are new.
    pub appended: u64,
    /// Whether any row may have been deleted. Its cells stay in flat storage.
    pub has_freed: bool,
    /// The columns in which any cell may have been overwritten.
    pub assigned: BTreeSet<usize>,
    /// Whether it is to be forgotten without waiting for more writes.
    pub is_due: bool,
}

impl Drift {
    /// That of a table whose rows have just been stored anew in so many `slots`.
    pub(crate) fn anew<S: Persistent>(schema: &TableSchema, slots: u64, log: &UndoLog<S>) -> Self {
        match log.has_any_on_trial(schema) {
            true => Self { appended: slots, is_due: true, ..Self::default() },
            false => Self::default(),
        }
    }

    /// Notes an edit of these [columns](crate::storage::revise::Edit::columns).
    pub(crate) fn note_edit(&mut self, schema: &TableSchema, columns: &Needed) {
        self.has_freed |= columns.contains(schema.columns.len());
        self.assigned.extend((0..schema.columns.len()).filter(|&at| columns.contains(at)));
    }

    /// Notes a write of so many `rows`, which is their number if `exact`, and otherwise their class.
    /// One that has more rows than a renewal has writes hides each of them as well.
    pub(crate) fn note_size(&mut self, rows: u64, exact: bool) {
        self.is_due |= rows > if exact { WRITES_PER_RENEWAL } else { LEAST_CLASS };
    }
}

impl Table {
    /// Whether the settled rows still have these `columns` as they were.
    pub(crate) fn has_settled(&self, columns: impl IntoIterator<Item = usize>) -> bool {
        let Drift { appended, has_freed, ref assigned, .. } = self.drift;
        (self.flat.is_some() || (appended == 0 && !has_freed))
            && columns.into_iter().all(|at| !assigned.contains(&at))
    }

    /// The needed columns of the settled rows, which it must [have](Self::has_settled). After a
    /// delete every slot counts as a row, whichever it has freed.
    pub(crate) fn scan_settled<'a, S: Persistent + 'a>(
        &self,
        schema: &TableSchema,
        projection: Projection,
        needed: &Needed,
        storage: &mut Storage<S>,
    ) -> Result<BoxStream<'a>> {
        if self.drift.appended == 0 && !self.drift.has_freed {
            return self.scan(schema, projection, needed, storage);
        }
        let is_sparse = self.size.is_sparse() && !self.drift.has_freed;
        self.scan_slots(0..self.settled_slots(), is_sparse, (projection, needed), storage.space)
    }

    /// The same of the slots that were added since.
    pub(crate) fn scan_appended<'a, S: Persistent + 'a>(
        &self,
        projection: Projection,
        needed: &Needed,
        space: &S,
    ) -> Result<BoxStream<'a>> {
        let slots = self.settled_slots()..self.slots();
        self.scan_slots(slots, self.size.is_sparse(), (projection, needed), space)
    }

    pub(crate) fn settled_slots(&self) -> u64 {
        self.slots().saturating_sub(self.drift.appended)
    }

    fn scan_slots<'a, S: Persistent + 'a>(
        &self,
        slots: Range<u64>,
        is_sparse: bool,
        (projection, needed): (Projection, &Needed),
        space: &S,
    ) -> Result<BoxStream<'a>> {
        let flat = self.flat.as_ref().ok_or(DAMAGED)?;
        let rows = flat.scan(space, projection.columns, needed, is_sparse)?;
        Ok(slice(projection.placed::<S>(Box::new(rows), None), slots))
    }
}
