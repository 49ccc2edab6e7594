//! Counting, in secret, the rows that have each value of a key.

use std::ops::Bound::Included;

use oubliette_operators::{Needed, Stream};
use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};

use crate::catalog::Catalog;
use crate::checks::keys::{FEW_KEYS, Keys, TAIL_LEN, looks_up};
use crate::storage::images;
use crate::storage::table::Storage;

/// Where each weight lies, in the tail of a record.
#[derive(Clone, Copy)]
pub(crate) enum Weight {
    Asked = 0,
    Held = 4,
}

/// Records of a key and two weights, which add up over equal keys: whether the key is *asked*
/// about, and how many rows *hold* it. A key with a NULL in it weighs nothing, nor that of a dead row.
pub(crate) struct Census<S: Persistent> {
    records: Rows<S>,
    keys: Keys,
}

impl<S: Persistent> Census<S> {
    /// An empty census of such `keys`.
    pub(crate) fn new(space: &S, keys: Keys) -> Result<Self> {
        Ok(Self { records: Rows::scratch(space, keys.len + TAIL_LEN, 0)?, keys })
    }

    /// Adds `weight` to how often the key of each row is asked about.
    pub(crate) fn ask(
        &mut self,
        rows: &mut dyn Stream,
        columns: &[usize],
        weight: i32,
    ) -> Result<()> {
        self.add(rows, columns, Weight::Asked, &mut |_, _| Ok(Secret::new(weight)))
    }

    /// Asks about the key of each of the `old` rows that the same row of `new` does not have.
    pub(crate) fn ask_changed(
        &mut self,
        old: &mut dyn Stream,
        new: &mut dyn Stream,
        columns: &[usize],
    ) -> Result<()> {
        let mut new = self.keys.records(self.records.space(), new, columns)?;
        let mut other = Buffer::zeroed(new.width())?;
        self.add(old, columns, Weight::Asked, &mut |at, key| {
            new.read(at, &mut other)?;
            Ok((!key.equals(&other[..key.len()])).to_word())
        })
    }

    /// Adds `weight` to how many rows hold the key of each row.
    pub(crate) fn hold(
        &mut self,
        rows: &mut dyn Stream,
        columns: &[usize],
        weight: i32,
    ) -> Result<()> {
        self.add(rows, columns, Weight::Held, &mut |_, _| Ok(Secret::new(weight)))
    }

    /// Goes over to the `narrow` keys of the stored rows, so that those need not be sorted at the
    /// width of a computed text. Only stored rows may be counted after this.
    pub(crate) fn narrow(&mut self, narrow: Keys) -> Result<()> {
        // A shorter key has no room for a number, and its column cannot grow wide.
        if narrow.len < self.keys.len && narrow.len > size_of::<u64>() {
            self.records = self.keys.narrowed(&mut self.records, &narrow)?;
            self.keys = narrow;
        }
        Ok(())
    }

    /// Adds to a `weight` of each key so far the stored rows of a table that have it in some
    /// `columns`, by the way that the two sizes make quickest.
    pub(crate) fn count_stored(
        &mut self,
        weight: Weight,
        catalog: &Catalog,
        (at, columns): (usize, &[usize]),
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let (schema, table) = (&catalog.schemas[at], &catalog.tables[at]);
        let (keys, rows, key_len) = (self.records.len(), table.rows(), self.keys.len);
        if keys == 0 || rows == 0 {
            return Ok(());
        }
        if let Some(index) = self.keys.index(schema, columns).filter(|_| looks_up(keys, rows)) {
            self.records.sort_by_bytes(key_len)?;
            let mut sought = self.keys.sought(&mut self.records, schema, columns)?;
            let tree = storage.forest.tree(&table.indexes[index], storage.custody)?;
            let (mut key, mut value) =
                (Buffer::zeroed(sought.width())?, Buffer::zeroed(tree.value_len())?);
            let unique = schema.key_on(columns).is_some();
            return self.count_each(weight, &mut |at, _| {
                sought.read(at, &mut key)?;
                match unique {
                    true => Ok(tree.get(&key, &mut value)?.to_word()),
                    false => tree.count(Included(&key), Included(&key)),
                }
            });
        }
        let needed = Needed::default().and_columns(columns.iter().copied());
        let mut stored = catalog.scan_in_place(at, &needed, storage)?;
        if keys > FEW_KEYS {
            return self.add(&mut *stored, columns, weight, &mut |_, _| Ok(Secret::new(1)));
        }
        let mut stored = self.keys.records(storage.space, &mut *stored, columns)?;
        self.records.sort_by_bytes(key_len)?;
        self.count_each(weight, &mut |_, key| {
            let mut count = Secret::new(0);
            stored.scan(|_, record| {
                count += record[..key_len].equals(key).to_word::<u64>();
                Ok(())
            })?;
            Ok(count)
        })
    }

    /// Whether `faulty` is true of any key's total weights: asked, then held.
    pub(crate) fn any(mut self, faulty: fn(Secret<i64>, Secret<i64>) -> Choice) -> Result<Choice> {
        let (key_len, mut found) = (self.keys.len, Choice::FALSE);
        let (mut asked, mut held) = (Secret::new(0), Secret::new(0));
        let mut last = Buffer::zeroed(key_len)?;
        self.records.sort_by_bytes(key_len)?;
        self.records.scan(|_, record| {
            let (key, weights) = record.split_at(key_len);
            let same = key.equals(&last);
            found |= !same & faulty(asked, held);
            asked = asked.only_if(same) + weights.load::<i32>(Weight::Asked as usize).cast::<i64>();
            held = held.only_if(same) + weights.load::<i32>(Weight::Held as usize).cast::<i64>();
            last.copy_from_slice(key);
            Ok(())
        })?;
        Ok(found | faulty(asked, held))
    }

    fn add(
        &mut self,
        rows: &mut dyn Stream,
        columns: &[usize],
        field: Weight,
        weight: &mut Weigh<i32>,
    ) -> Result<()> {
        let mut new = self.keys.records(self.records.space(), rows, columns)?;
        new.update(|at, record| {
            let (key, weights) = record.split_at_mut(self.keys.len);
            weights.clear();
            weights.store(field as usize, weight(at, key)?.only_if(self.keys.is_whole(key)));
            Ok(())
        })?;
        if new.len() > self.records.len() {
            std::mem::swap(&mut new, &mut self.records);
        }
        images::append(&mut self.records, &mut new)
    }

    /// Adds `count` of each key to one of its weights. Every record is counted, but of equal ones,
    /// which lie together, only the first takes the result.
    fn count_each(&mut self, field: Weight, count: &mut Weigh<u64>) -> Result<()> {
        let (mut last, field) = (Buffer::zeroed(self.keys.len)?, field as usize);
        self.records.update(|at, record| {
            let (key, weights) = record.split_at_mut(self.keys.len);
            let counts = !key.equals(&last) & self.keys.is_whole(key);
            let count = count(at, key)?.min(i32::MAX as u64 - 1).cast::<i32>().only_if(counts);
            weights.store(field, weights.load::<i32>(field) + count);
            last.copy_from_slice(key);
            Ok(())
        })
    }
}

/// The weight of a row, from its number and its key.
type Weigh<'a, T> = dyn FnMut(u64, &[Byte]) -> Result<Secret<T>> + 'a;
