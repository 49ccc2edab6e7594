//! Statistics of a column: its largest group, and its number of distinct values.
//!
//! An index keeps both up to date in secret. The host is shown them rounded, and only on a public
//! schedule: if one write renewed them, their change would tell which rows it had met. A
//! [`Drift`] holds other columns to that schedule.

use std::ops::Bound::Included;

use oubliette_btree::{BTree, MAX_ENTRIES};
use oubliette_operators::{Layout, Needed, Stream};
use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Secret, SecretBytes};
use oubliette_protocol::TableSchema;

use crate::catalog::{Catalog, News};
use crate::storage::drift::Drift;
use crate::storage::index::{index_on, key_order};
use crate::storage::scan::Projection;
use crate::storage::table::{Storage, Table};
use crate::write::undo_log::UndoLog;

/// All numbers up to this look alike.
const LEAST_SHOWN: u64 = 16;
/// A table's statistics are renewed after so many writes.
pub(crate) const WRITES_PER_RENEWAL: u64 = 16;
/// Planners are told of a renewal that follows more rows than this, and than half the table.
const FEW_ADDED: u64 = 256;

/// Bounds on the values in an index that is not unique. NULL is none of them.
#[derive(Clone, Copy, Default)]
pub(crate) struct Values {
    /// The most rows that shared one value at the last renewal, rounded up.
    pub largest_group: u64,
    /// The number of values then, rounded up.
    pub distinct: u64,
    /// The rows that may have taken a value since.
    pub added: u64,
    /// The first two as they are now. Only a build of the index lowers them.
    pub secret: [Secret<u64>; 2],
}

impl Values {
    /// A public bound on the rows that share one value.
    pub(crate) fn most_rows(self) -> u64 {
        self.largest_group.saturating_add(self.added)
    }

    /// Takes note of an entry that has just joined `tree`, whose key begins with `value`.
    pub(crate) fn note<S: Persistent>(
        &mut self,
        tree: &mut BTree<S>,
        value: &[Byte],
    ) -> Result<()> {
        self.count(tree.count(Included(value), Included(value))?.only_if(is_value(value)));
        Ok(())
    }

    /// Takes note of a row with which its group has grown to `size`, or of none for zero.
    fn count(&mut self, size: Secret<u64>) {
        let [largest, distinct] = self.secret;
        self.secret = [largest.max(size), distinct + size.equals(1).to_word::<u64>()];
    }

    /// # Leakage
    /// Both numbers, rounded up to a power of two.
    pub(crate) fn renew(&mut self) {
        [self.largest_group, self.distinct] = self.secret.map(|number| {
            let mut rounded = Secret::new(LEAST_SHOWN);
            for _ in LEAST_SHOWN.ilog2()..MAX_ENTRIES.ilog2() {
                rounded += rounded.only_if(rounded.less(number));
            }
            rounded.declassify("a statistic of a whole column, rounded up to a power of two")
        });
        self.added = 0;
    }
}

/// Whether `key` is that of a live row, and not of NULL.
fn is_value(key: &[Byte]) -> Choice {
    key[0].equals(1)
}

impl Catalog {
    /// Ends a write or a transaction, by renewing the statistics that are due. Inside a transaction
    /// they wait, or a user could try out rows against the rounding and then take them back.
    pub(crate) fn renew_statistics<S: Persistent>(&mut self, log: &UndoLog<S>) {
        for at in 0..self.tables.len() {
            if self.tables[at].writes >= WRITES_PER_RENEWAL && log.lasting == 0 {
                let table = &mut self.tables[at];
                let (many, mut news) = (FEW_ADDED.max(table.rows() / 2), News::Rows);
                for values in table.indexes.iter_mut().flat_map(|index| &mut index.values) {
                    if values.added > many {
                        news = News::Statistics;
                    }
                    values.renew();
                }
                table.writes = 0;
                table.drift = Drift::default();
                self.announce(at, news);
            } else if self.tables[at].drift.is_due && !log.may_restore(&self.schemas[at]) {
                self.change(at).1.drift = Drift::default();
            }
        }
    }
}

/// The largest group and the number of values in the one column of `rows`, by a sort of it.
fn measure<S: Persistent>(space: &S, rows: &mut dyn Stream) -> Result<[Secret<u64>; 2]> {
    let layout = Layout::keyed(rows.types(), &Needed::default(), &[key_order(0)], 0);
    let mut keys = layout.pack(space, rows)?;
    keys.sort_by_bytes(layout.key_len())?;

    let mut last = Buffer::zeroed(layout.key_len())?;
    let (mut values, mut group) = (Values::default(), Secret::new(0_u64));
    keys.scan(|_, key| {
        group = (group.only_if(key.equals(&last)) + 1).only_if(is_value(key));
        values.count(group);
        last.copy_from_slice(key);
        Ok(())
    })?;
    Ok(values.secret)
}

impl Table {
    /// Measures and shows the statistics of each index that lacks them. A padded table has none, and
    /// a unique key needs none.
    pub(crate) fn complete_statistics<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        for (at, index) in schema.indexes.iter().enumerate() {
            if schema.pad.is_some() || schema.key_on(&[index.column]).is_some() {
                self.indexes[at].values = None;
            } else if self.indexes[at].values.is_none() {
                let secret = self.measure(schema, index.column, storage)?;
                self.indexes[at].values.insert(Values { secret, ..Values::default() }).renew();
            }
        }
        Ok(())
    }

    /// The largest group and the number of values in a column, by a sort of it.
    pub(crate) fn measure<S: Persistent>(
        &self,
        schema: &TableSchema,
        column: usize,
        storage: &mut Storage<S>,
    ) -> Result<[Secret<u64>; 2]> {
        let alone = Projection { columns: &[column], has_slot: false };
        measure(storage.space, &mut *self.scan(schema, alone, &Needed::all(1), storage)?)
    }

    /// A public bound on the rows that share one value of any column.
    ///
    /// # Leakage
    /// The bound. Without an index it is measured, on the rows of the last renewal.
    pub(crate) fn largest_group<S: Persistent>(
        &self,
        schema: &TableSchema,
        column: usize,
        storage: &mut Storage<S>,
    ) -> Result<u64> {
        if let Some(index) = index_on(schema, column) {
            return Ok(self.per_value(schema, index));
        }
        if self.rows() <= LEAST_SHOWN || !self.has_settled([column]) {
            return Ok(self.rows());
        }
        let alone = Projection { columns: &[column], has_slot: false };
        let mut settled = self.scan_settled(schema, alone, &Needed::all(1), storage)?;
        let mut values =
            Values { secret: measure(storage.space, &mut *settled)?, ..Values::default() };
        values.renew();
        Ok(values.largest_group.saturating_add(self.drift.appended).min(self.rows()))
    }

    /// Allows for so many `rows` that may have taken new values in these `columns`.
    pub(crate) fn widen_groups(&mut self, schema: &TableSchema, columns: &Needed, rows: u64) {
        for (index, declared) in self.indexes.iter_mut().zip(&schema.indexes) {
            if let Some(values) =
                index.values.as_mut().filter(|_| columns.contains(declared.column))
            {
                values.added = values.added.saturating_add(rows);
            }
        }
    }

    /// A public bound on the rows that share one value in this index, which is at least one.
    pub(crate) fn per_value(&self, schema: &TableSchema, index: usize) -> u64 {
        let of_key = schema.key_on(&[schema.indexes[index].column]).map(|_| 1);
        let most = of_key.or(self.indexes[index].values.map(Values::most_rows));
        most.unwrap_or(u64::MAX).min(self.rows()).max(1)
    }
}
