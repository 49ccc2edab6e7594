//! Saving and opening the catalog. Its tables lie on *shelves* by their ids, so that a commit writes
//! only those near the ones that have changed. The first shelf is the catalog's own record.

use std::collections::{BTreeMap, BTreeSet};

use oubliette_primitives::state::Record;
use oubliette_primitives::{Buffer, Byte, MemoryId, Persistent, Result, Secret, SecretBytes};
use oubliette_record::Fields;

use super::record::{open_table, store_table};
use super::stored::{self, COUNT_LEN};
use super::{Catalog, DAMAGED};
use crate::storage::table::Table;

const IDS_PER_SHELF: u64 = 16;

/// Where the catalog is saved.
#[derive(Default)]
pub(crate) struct Records {
    first: Record,
    /// By their numbers.
    shelves: BTreeMap<u64, (Record, MemoryId)>,
}

impl Catalog {
    pub(crate) fn open<S: Persistent>(space: &S, id: MemoryId) -> Result<(Self, Records)> {
        let (first, fields, secrets) = stored::Catalog::open(space, id)?;
        let stored::Catalog { tables, shelves, tables_made, indexes_made, max_pad } = fields;
        let mut catalog = Self { tables_made, indexes_made, max_pad, ..Self::default() };
        // A migration puts every table in the first record.
        catalog
            .unsaved
            .extend(tables.iter().map(|table| table.id).filter(|id| *id >= IDS_PER_SHELF));
        catalog.take_in(space, tables, &secrets)?;
        let mut records = Records { first, shelves: BTreeMap::new() };
        for id in shelves.into_iter().map(MemoryId) {
            let (record, stored::Shelf { tables }, secrets) = Fields::open(space, id)?;
            records.shelves.insert(tables.first().ok_or(DAMAGED)?.id / IDS_PER_SHELF, (record, id));
            catalog.take_in(space, tables, &secrets)?;
        }
        Ok((catalog, records))
    }

    pub(crate) fn save<S: Persistent>(&mut self, space: &S, to: &mut Records) -> Result<MemoryId> {
        let numbers = BTreeSet::from_iter(self.unsaved.iter().map(|id| id / IDS_PER_SHELF));
        for &number in numbers.range(1..) {
            let (tables, secrets) = self.shelf(space, number)?;
            let mut record = to.shelves.remove(&number).map(|it| it.0).unwrap_or_default();
            if tables.is_empty() {
                record.destroy(space)?;
            } else {
                let id = stored::Shelf { tables }.save(space, &mut record, &[&secrets])?;
                to.shelves.insert(number, (record, id));
            }
        }
        let (tables, secrets) = self.shelf(space, 0)?;
        let Self { tables_made, indexes_made, max_pad, .. } = *self;
        let shelves = to.shelves.values().map(|(_, id)| id.0).collect();
        let fields = stored::Catalog { tables, shelves, tables_made, indexes_made, max_pad };
        fields.save(space, &mut to.first, &[&secrets]).inspect(|_| self.unsaved.clear())
    }

    fn take_in<S: Persistent>(
        &mut self,
        space: &S,
        tables: Vec<stored::Table>,
        secrets: &[Byte],
    ) -> Result<()> {
        let first = self.tables.len();
        for table in tables {
            let (schema, table) = open_table(space, table)?;
            self.schemas.push(schema);
            self.tables.push(table);
        }
        let numbers = secret_numbers(&mut self.tables[first..]);
        if secrets.len() != numbers.len() * COUNT_LEN {
            return Err(DAMAGED);
        }
        numbers
            .into_iter()
            .zip(secrets.chunks_exact(COUNT_LEN))
            .for_each(|(to, from)| *to = from.load(0));
        Ok(())
    }

    /// The tables of the shelf of this `number`, and their secret numbers.
    fn shelf<S: Persistent>(
        &mut self,
        space: &S,
        number: u64,
    ) -> Result<(Vec<stored::Table>, Buffer)> {
        let [start, end] = [number, number + 1]
            .map(|number| self.schemas.partition_point(|it| it.id / IDS_PER_SHELF < number));
        let (schemas, tables) = (&self.schemas[start..end], &mut self.tables[start..end]);
        tables.iter_mut().try_for_each(|table| table.secrets.save(space))?;
        let numbers = secret_numbers(tables);
        let mut secrets = Buffer::zeroed(numbers.len() * COUNT_LEN)?;
        numbers
            .into_iter()
            .zip(secrets.chunks_exact_mut(COUNT_LEN))
            .for_each(|(from, to)| to.store(0, *from));
        Ok((schemas.iter().zip(&*tables).map(store_table).collect::<Result<_>>()?, secrets))
    }
}

/// In the order in which they are stored.
fn secret_numbers(tables: &mut [Table]) -> Vec<&mut Secret<u64>> {
    let tables = tables.iter_mut().map(|table| (&mut table.size.count, &mut table.indexes));
    let (mut numbers, indexes): (Vec<_>, Vec<_>) = tables.unzip();
    let values = indexes.into_iter().flatten().flat_map(|index| &mut index.values);
    numbers.extend(values.flat_map(|values| &mut values.secret));
    numbers
}
