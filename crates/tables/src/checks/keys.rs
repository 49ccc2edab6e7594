//! The keys of rows, in a form in which those of two tables compare, and finding rows by them.
//!
//! # Leakage
//! The types, and the number of rows on each side.

use oubliette_operators::{Layout, Needed, Stream};
use oubliette_primitives::{Buffer, Byte, Choice, Persistent, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::{TableSchema, Type, row_width};

use crate::catalog::{Catalog, DAMAGED};
use crate::storage::convert::Conversion;
use crate::storage::images::{Images, position, set_free, set_position};
use crate::storage::index::{VOID_MARKER, entry_layout, key_order};
use crate::storage::scan::Projection;
use crate::storage::table::Storage;

/// So few keys are looked up in an index, or else compared with every row, whatever its size.
pub(crate) const FEW_KEYS: u64 = 16;
/// About how many keys are sorted in the time that an index takes to look up one.
const SORTED_PER_LOOKED_UP: u64 = 64;
/// The bytes that follow the key in a record. At first they hold its number, big-endian.
pub(crate) const TAIL_LEN: usize = size_of::<u64>();

/// The types of the columns of a key.
#[derive(Clone)]
pub(crate) struct Keys {
    types: Vec<Type>,
    pub len: usize,
}

impl Keys {
    /// For keys from each of the `sides`: the types of some rows, and the key's columns there.
    pub(crate) fn of(sides: &[(&[Type], &[usize])]) -> Result<Self> {
        let types = Vec::from_iter(sides[0].1.iter().map(|&at| sides[0].0[at]));
        let first = Self { len: row_width(&types), types };
        sides.iter().try_fold(first, |keys, (row, columns)| keys.and(row, columns))
    }

    /// For these keys, and those in the `columns` of a `row` of such types.
    pub(crate) fn and(self, row: &[Type], columns: &[usize]) -> Result<Self> {
        let mut types = self.types;
        for (ty, &at) in types.iter_mut().zip(columns) {
            *ty = ty.key_with(row[at]).ok_or(DAMAGED)?;
        }
        Ok(Self { len: row_width(&types), types })
    }

    /// A record for each of `rows`: its key, and a tail.
    pub(crate) fn records<S: Persistent>(
        &self,
        space: &S,
        rows: &mut dyn Stream,
        columns: &[usize],
    ) -> Result<Rows<S>> {
        let keys = Vec::from_iter((0..columns.len()).map(key_order));
        let layout = Layout::keyed(&self.types, &Needed::default(), &keys, TAIL_LEN);
        let conversion = Conversion::of(columns.iter().copied().zip(self.types.iter().copied()))?;
        layout.pack(space, &mut *conversion.apply(rows)?)
    }

    /// Whether `key` is that of a live row, and has no NULL.
    pub(crate) fn is_whole(&self, key: &[Byte]) -> Choice {
        let (mut whole, mut marker) = (Choice::TRUE, 0);
        for ty in &self.types {
            whole &= key[marker].equals(1);
            marker += ty.cell_width();
        }
        whole
    }

    /// The position of an index of `schema` in which such keys of its `columns` can be looked up.
    pub(crate) fn index(&self, schema: &TableSchema, columns: &[usize]) -> Option<usize> {
        let is_alike = |(ty, &at): (&Type, &usize)| {
            ty.is_like(schema.columns[at].ty) || ty.agrees_with(schema.columns[at].ty)
        };
        let index = schema.indexes.iter().position(|index| index.columns().starts_with(columns));
        index.filter(|_| self.types.iter().zip(columns).all(is_alike))
    }

    /// The key of each of `records` at the widths of the `columns` of `schema`. One that is not
    /// whole, or is too long for those, becomes a key that no entry has.
    pub(crate) fn sought<S: Persistent>(
        &self,
        records: &mut Rows<S>,
        schema: &TableSchema,
        columns: &[usize],
    ) -> Result<Rows<S>> {
        let widths = Vec::from_iter(columns.iter().map(|&at| schema.columns[at].ty.cell_width()));
        let mut key = Buffer::zeroed(widths.iter().sum())?;
        let mut sought = Rows::scratch(records.space(), key.len(), records.len())?;
        records.scan(|number, record| {
            let exists = self.cut(record, &widths, &mut key);
            (!exists).assign(&mut key[0], Byte::new(VOID_MARKER));
            sought.write(number, &key)
        })?;
        Ok(sought)
    }

    /// The same `records` with `narrow` keys, which must have room for a marker and a number. A key
    /// that is too long becomes one that no row has, and that only its equals share.
    pub(crate) fn narrowed<S: Persistent>(
        &self,
        records: &mut Rows<S>,
        narrow: &Self,
    ) -> Result<Rows<S>> {
        let widths = Vec::from_iter(narrow.types.iter().map(|ty| ty.cell_width()));
        let mut narrowed = Rows::scratch(records.space(), narrow.len + TAIL_LEN, records.len())?;
        let (mut last, mut new) = (Buffer::zeroed(self.len)?, Buffer::zeroed(narrowed.width())?);
        let mut stand_in = Buffer::zeroed(narrow.len)?;
        stand_in[0] = Byte::new(VOID_MARKER);
        records.sort_by_bytes(self.len)?;
        records.scan(|at, record| {
            let (key, tail) = record.split_at(self.len);
            let first = key.equals(&last).select(stand_in.load::<u64>(1), Secret::new(at));
            stand_in.store(1, first);
            last.copy_from_slice(key);
            let fits = self.cut(key, &widths, &mut new);
            new[..narrow.len].assign_if(!fits, &stand_in);
            new[narrow.len..].copy_from_slice(tail);
            narrowed.write(at, &new)
        })?;
        Ok(narrowed)
    }

    /// Copies the cells of `key` to `cut` at these `widths`, and tells whether it is whole and fits.
    fn cut(&self, key: &[Byte], widths: &[usize], cut: &mut [Byte]) -> Choice {
        let (mut fits, mut from, mut to) = (self.is_whole(key), 0, 0);
        for (ty, &width) in self.types.iter().zip(widths) {
            cut[to..][..width].copy_from_slice(&key[from..][..width]);
            if ty.cell_width() > width {
                fits &= key[from + width].is_zero();
            }
            (from, to) = (from + ty.cell_width(), to + width);
        }
        fits
    }

    /// Gives each of `found` that lies beside one of the `asked` records the row of `payloads` beside
    /// a `held` record with its key. Of the others it changes none.
    pub(crate) fn carry<S: Persistent>(
        &self,
        (asked, found): (&mut Rows<S>, &mut Rows<S>),
        (held, payloads): (&mut Rows<S>, &mut Rows<S>),
    ) -> Result<()> {
        let (len, width) = (self.len, found.width());
        let (mut other, mut payload) = (Buffer::zeroed(asked.width())?, Buffer::zeroed(width)?);
        if asked.len().min(held.len()) <= FEW_KEYS {
            return held.scan(|at, key| {
                payloads.read(at, &mut payload)?;
                let is_whole = self.is_whole(key);
                found.update(|at, row| {
                    asked.read(at, &mut other)?;
                    row.assign_if(is_whole & key[..len].equals(&other[..len]), &payload);
                    Ok(())
                })
            });
        }
        // A record here is a key, a place that is zero for a held one, and a payload.
        let (start, count) = (len + TAIL_LEN, asked.len());
        let mut all = Rows::scratch(asked.space(), start + width, count + held.len())?;
        let mut record = Buffer::zeroed(all.width())?;
        for (first, keys, rows, is_asked) in
            [(0, asked, &mut *found, true), (count, held, payloads, false)]
        {
            keys.scan(|at, key| {
                record[..len].copy_from_slice(&key[..len]);
                record.store(len, Secret::new(if is_asked { at + 1 } else { 0 }).swap_bytes());
                rows.read(at, &mut record[start..])?;
                all.write(first + at, &record)
            })?;
        }
        all.sort_by_bytes(start)?;
        other.clear();
        all.update(|_, record| {
            let place = record.load::<u64>(len).swap_bytes();
            let (key, row) = record.split_at_mut(start);
            other[..len].assign_if(place.is_zero(), &key[..len]);
            payload.assign_if(place.is_zero(), row);
            row.assign_if(self.is_whole(key) & key[..len].equals(&other[..len]), &payload);
            key.store(0, place.is_zero().select(Secret::new(u64::MAX), place).swap_bytes());
            Ok(())
        })?;
        all.sort_by_bytes(TAIL_LEN)?;
        all.resize(count)?;
        all.scan(|at, record| found.write(at, &record[start..]))
    }
}

/// Whether so many `keys` are looked up in an index of so many `rows`, and not sorted with them.
pub(crate) fn looks_up(keys: u64, rows: u64) -> bool {
    keys <= FEW_KEYS.max(rows / SORTED_PER_LOOKED_UP)
}

impl Catalog {
    /// Beside each of the `asked` records, an image of the `kept` columns of the stored row that has
    /// its key in the `columns` of a unique key. It is void if there is none.
    pub(crate) fn holders<S: Persistent>(
        &self,
        (table, columns): (usize, &[usize]),
        (keys, asked): (&Keys, &mut Rows<S>),
        kept: &[usize],
        storage: &mut Storage<S>,
    ) -> Result<Images<S>> {
        let (schema, space) = (&self.schemas[table], storage.space);
        if let Some(index) = keys.index(schema, columns)
            && looks_up(asked.len(), self.tables[table].rows())
        {
            return self.fetched(
                (table, index),
                keys.sought(asked, schema, columns)?,
                1,
                kept,
                storage,
            );
        }
        let (mut stored, mut held) = self.keyed_images((table, columns), keys, kept, storage)?;
        let types = Vec::from_iter(kept.iter().map(|&at| schema.columns[at].ty));
        let mut found = Images::void(space, &types, asked.len())?;
        keys.carry((asked, &mut found.rows), (&mut held, &mut stored.rows)).map(|()| found)
    }

    /// An image of every stored row, which is void unless one of the `held` records has the key in
    /// its `columns`.
    pub(crate) fn referring<S: Persistent>(
        &self,
        (table, columns): (usize, &[usize]),
        (keys, held): (&Keys, &mut Rows<S>),
        storage: &mut Storage<S>,
    ) -> Result<Images<S>> {
        let all = Vec::from_iter(0..self.schemas[table].columns.len());
        let (mut stored, mut asked) = self.keyed_images((table, columns), keys, &all, storage)?;
        let marks = |len, mark| {
            let mut marks = Rows::scratch(storage.space, 1, len)?;
            marks.update(|_, row| {
                row[0] = Byte::new(mark);
                Ok(())
            })?;
            Result::Ok(marks)
        };
        let (mut found, mut mark) = (marks(asked.len(), 0)?, [Byte::new(0)]);
        let mut ones = marks(held.len(), 1)?;
        keys.carry((&mut asked, &mut found), (held, &mut ones))?;
        stored.rows.update(|at, image| {
            found.read(at, &mut mark)?;
            set_free(image, mark[0].is_zero());
            set_position(image, mark[0].is_nonzero(), position(image).1);
            Ok(())
        })?;
        Ok(stored)
    }

    /// For each of the `sought` keys, `most` images of the `kept` columns: those of the rows that an
    /// index has under it, and then void ones.
    pub(crate) fn fetched<S: Persistent>(
        &self,
        (table, index): (usize, usize),
        mut sought: Rows<S>,
        most: u64,
        kept: &[usize],
        storage: &mut Storage<S>,
    ) -> Result<Images<S>> {
        let (schema, tree) = (&self.schemas[table], &self.tables[table].indexes[index]);
        let entries = storage.forest.find_each(tree, &mut sought, most, storage.custody)?;
        let layout = entry_layout(&schema.types(), &schema.indexes[index]);
        let mut rows =
            Projection { columns: kept, has_slot: true }.of_entries(&layout, entries, true)?;
        let types = rows.types()[..kept.len()].to_vec();
        Images::of_placed(storage.space, &types, &mut *rows)
    }

    /// An image of the `kept` columns of each stored row, and beside it the record of its key.
    fn keyed_images<S: Persistent>(
        &self,
        (table, columns): (usize, &[usize]),
        keys: &Keys,
        kept: &[usize],
        storage: &mut Storage<S>,
    ) -> Result<(Images<S>, Rows<S>)> {
        let (schema, space) = (&self.schemas[table], storage.space);
        let mut scan = |columns: &[usize]| {
            let projection = Projection { columns, has_slot: true };
            self.tables[table].scan(schema, projection, &Needed::all(columns.len() + 1), storage)
        };
        let types = Vec::from_iter(kept.iter().map(|&at| schema.columns[at].ty));
        let images = Images::of_placed(space, &types, &mut *scan(kept)?)?;
        Ok((images, keys.records(space, &mut *scan(columns)?, &Vec::from_iter(0..columns.len()))?))
    }
}
