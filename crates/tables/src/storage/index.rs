//! Indexes: oblivious B+ trees of whole rows.
//!
//! An entry's key is that of the indexed columns and then the position of the row's slot, so that
//! every entry is distinct and equal values keep the table's order.
//!
//! A tree shows its number of entries whenever it is built. So a free slot has an entry too, under
//! a key that sorts after every value's, and that number is always the table's public size.

pub(crate) mod shared;

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Included, Unbounded};

use oubliette_btree::{BTree, MAX_ENTRIES, MAX_KEY_LEN, MAX_VALUE_LEN};
use oubliette_operators::{KeyRange, LEAST_CLASS, Layout, Needed, Stream, size_class};
use oubliette_primitives::{
    Buffer, Byte, Custody, MemoryId, Persistent, Random, Result, Rows, Secret, SecretBytes, Stop,
    Stored,
};
use oubliette_protocol::{self as protocol, Failure, SortKey, SqlState, TableSchema, Type};

use crate::catalog::DAMAGED;
use crate::storage::images::{Images, position};
use crate::storage::statistics::Values;

/// The bytes of a row's number in a key.
const NUMBER_LEN: usize = 4;
/// The first byte of a free slot's key.
const FREE_MARKER: u8 = 0x80;
/// The first byte of a key that no entry has.
pub(crate) const VOID_MARKER: u8 = 0xff;
/// About how many rows a scan covers in the time that an index takes to fetch one of a range.
const SCANNED_PER_FETCHED: u64 = 64;
/// About how many rows are joined or filtered in the time that an index takes to reach its first row.
const SCANNED_PER_DESCENT: u64 = 64;
/// A range of so few rows is always fetched.
const FEW_ROWS: u64 = 16;

/// An open tree keeps some dozens of entries in trusted memory. Once one entry of each takes more
/// than this, the trees are closed.
const OPEN_ENTRY_BYTES: usize = 256 << 10;
/// Narrower entries count as this wide, since they are kept in whole nodes.
const LEAST_ENTRY_BYTES: usize = 1 << 10;

/// What the catalog keeps of an index.
#[derive(Clone)]
pub(crate) struct Index {
    /// Its number for [`Custody`].
    pub oram: u64,
    /// The name of the tree as it was last saved, if it ever was.
    pub saved: Option<u64>,
    pub capacity: u64,
    /// Its statistics, unless it is unique or its table is padded.
    pub values: Option<Values>,
}

impl Index {
    pub(crate) fn new(oram: u64) -> Self {
        Self { oram, saved: None, capacity: 0, values: None }
    }
}

/// The entries of an `index` of a table with these types.
pub(crate) fn entry_layout(types: &[Type], index: &protocol::Index) -> Layout {
    partial_layout(types, index, &Needed::all(types.len()))
}

fn partial_layout(types: &[Type], index: &protocol::Index, kept: &Needed) -> Layout {
    let keys = Vec::from_iter(index.columns().into_iter().map(key_order));
    Layout::keyed(types, kept, &keys, NUMBER_LEN)
}

/// The order that a column has in an index: ascending, with NULLs first.
pub(crate) fn key_order(column: usize) -> SortKey {
    SortKey { column, descending: false, nulls_first: true }
}

/// The position of the first index that begins with this `column`.
pub(crate) fn index_on(schema: &TableSchema, column: usize) -> Option<usize> {
    schema.indexes.iter().position(|index| index.column == column)
}

fn set_number(key: &mut [Byte], position: Secret<u64>) {
    key.store(key.len() - NUMBER_LEN, position.cast::<u32>().swap_bytes());
}

/// Makes `key` that of the free slot at `position`.
pub(crate) fn set_free_key(key: &mut [Byte], position: Secret<u64>) {
    key.clear();
    key[0] = Byte::new(FREE_MARKER);
    set_number(key, position);
}

/// Makes a packed row the entry of the slot at `position`, which is free if the row is dead.
/// `blank` is as long as an entry, and holds zeros past the key.
fn place(entry: &mut [Byte], key_len: usize, position: Secret<u64>, blank: &mut [Byte]) {
    set_number(&mut entry[..key_len], position);
    set_free_key(&mut blank[..key_len], position);
    entry.assign_if(entry[0].at_least(FREE_MARKER), blank);
}

/// The entry of each of `images`. That of a void one matches none in the tree.
pub(crate) fn entries<S: Persistent>(layout: &Layout, images: &mut Images<S>) -> Result<Rows<S>> {
    let space = images.rows.space().clone();
    let mut entries = layout.pack(&space, images)?;
    let mut image = Buffer::zeroed(images.rows.width())?;
    let mut blank = Buffer::zeroed(layout.width())?;
    entries.update(|at, entry| {
        images.rows.read(at, &mut image)?;
        let (real, position) = position(&image);
        place(entry, layout.key_len(), position, &mut blank);
        (!real).assign(&mut entry[0], Byte::new(VOID_MARKER));
        Ok(())
    })?;
    Ok(entries)
}

/// The position of each entry's slot, in eight bytes.
pub(crate) fn positions<S: Persistent>(entries: &mut Rows<S>, key_len: usize) -> Result<Rows<S>> {
    let mut positions = Rows::scratch(entries.space(), size_of::<u64>(), entries.len())?;
    let mut word = [Byte::new(0); size_of::<u64>()];
    entries.scan(|at, entry| {
        word.store(0, entry.load::<u32>(key_len - NUMBER_LEN).swap_bytes().cast::<u64>());
        positions.write(at, &word)
    })?;
    Ok(positions)
}

/// The longest range that is fetched from an index of so many `rows`, rather than scanned for.
pub(crate) fn most_fetched(rows: u64) -> u64 {
    FEW_ROWS.max(rows / SCANNED_PER_FETCHED)
}

/// Whether the least size class, among `most` rows, is fetched rather than found by a scan of `rows`.
pub(crate) fn fetches_a_class(most: u64, rows: u64) -> bool {
    most.min(LEAST_CLASS) <= most_fetched(rows)
}

/// Whether looking up so many `values`, for so many rows each, beats a pass over `scanned` rows.
pub(crate) fn looks_up_each(values: u64, per_value: u64, scanned: u64) -> bool {
    per_value <= LEAST_CLASS
        && values.saturating_mul(SCANNED_PER_DESCENT + SCANNED_PER_FETCHED * per_value) <= scanned
}

/// Fails unless `index` can hold `rows` rows of the table.
pub(crate) fn check_fits(
    schema: &TableSchema,
    index: &protocol::Index,
    rows: u64,
) -> Result<(), Failure> {
    let layout = entry_layout(&schema.types(), index);
    let (key, rest) = (layout.key_len(), layout.width() - layout.key_len());
    let widths =
        Vec::from_iter(index.columns().iter().map(|&at| schema.columns[at].ty.payload_width()));
    let has_doubled = |width: &usize| *width >= MAX_KEY_LEN && width.is_power_of_two();
    let (fault, help) = if !schema.has_fixed_widths() && widths.iter().any(has_doubled) {
        let most = MAX_KEY_LEN / 2;
        let fault =
            format!("indexed text has at most {most} bytes, since it widens by powers of two");
        (fault, "use shorter values, or do without the index")
    } else if key > MAX_KEY_LEN {
        let (bytes, most) = (widths.iter().sum::<usize>(), MAX_KEY_LEN - NUMBER_LEN - widths.len());
        (format!("its key takes {bytes} bytes, and at most {most} fit"), "use narrower columns")
    } else if rest > MAX_VALUE_LEN {
        let fault =
            format!("the rest of the row takes {rest} bytes, and at most {MAX_VALUE_LEN} fit");
        (fault, "use fewer or narrower columns")
    } else if rows > MAX_ENTRIES {
        (format!("an index holds at most {MAX_ENTRIES} rows"), "do without the index")
    } else {
        return Ok(());
    };
    let place =
        format!("the index on column {:?} of {:?}", schema.columns[index.column].name, schema.name);
    Err(Failure::new(SqlState::LIMIT_EXCEEDED, fault).at(place).with_help(help))
}

/// The trees that this process has checked out, by their numbers. Each is opened when first used.
pub(crate) struct Forest<S: Persistent> {
    space: S,
    random: Random,
    open: BTreeMap<u64, Open<S>>,
    /// Those that it has since saved and closed, and so can vouch for itself.
    closed: BTreeSet<u64>,
    /// In a snapshot, which has no trees: the way to those of the store.
    live: Option<shared::Live<S>>,
    pub deferral: shared::Deferral<S>,
}

struct Open<S: Persistent> {
    tree: BTree<S>,
    /// Whether it has been used since it was saved. Reads change it too.
    dirty: bool,
}

impl<S: Persistent> Forest<S> {
    pub(crate) fn new(space: &S, random: Random) -> Self {
        let (open, closed) = Default::default();
        let deferral = shared::Deferral { main: None, wanted: None };
        Self { space: space.derived(), random, open, closed, live: None, deferral }
    }

    pub(crate) fn random(&mut self) -> &mut Random {
        &mut self.random
    }

    pub(crate) fn tree(
        &mut self,
        index: &Index,
        custody: &mut dyn Custody,
    ) -> Result<&mut BTree<S>> {
        self.require_trees()?;
        let open = match self.open.entry(index.oram) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let stop = match self.closed.remove(&index.oram) {
                    true => Stop::Clean,
                    false => custody.check_out(index.oram)?,
                };
                self.deferral.check(index, stop)?;
                let id = index.saved.ok_or(DAMAGED)?;
                let tree = BTree::open(&self.space, MemoryId(id), stop, &mut self.random)?;
                place.insert(Open { tree, dirty: true })
            }
        };
        open.dirty = true;
        Ok(&mut open.tree)
    }

    /// The entries whose column has the one value that `keys` holds.
    pub(crate) fn find(
        &mut self,
        index: &Index,
        keys: &KeyRange,
        custody: &mut dyn Custody,
    ) -> Result<Rows<S>> {
        self.read(index, custody, |tree| tree.find(keys.low()))
    }

    /// For each of `keys`, `most` entries: all that have it, and then ones that are marked as dead.
    pub(crate) fn find_each(
        &mut self,
        index: &Index,
        keys: &mut Rows<S>,
        most: u64,
        custody: &mut dyn Custody,
    ) -> Result<Rows<S>> {
        if self.live.is_some() {
            return self.find_each_live(index, keys, most);
        }
        let space = keys.space().clone();
        let tree = self.tree(index, custody)?;
        let mut entry = Buffer::zeroed(tree.key_len() + tree.value_len())?;
        let mut entries = Rows::scratch(&space, entry.len(), keys.len() * most)?;
        keys.scan(|at, key| {
            if most == 1 {
                let found = tree.first(key, &mut entry)?;
                Layout::mark(&mut entry, found);
                return entries.write(at, &entry);
            }
            let (mut found, count) = tree.find_padded(key, most)?;
            found.update(|place, entry| {
                Layout::mark(entry, count.greater(place));
                entries.write(at * most + place, entry)
            })
        })?;
        Ok(entries)
    }

    /// The entries within `keys`, unless a scan of the table's `rows` would be quicker.
    pub(crate) fn range(
        &mut self,
        index: &Index,
        keys: &KeyRange,
        rows: u64,
        custody: &mut dyn Custody,
    ) -> Result<Option<Rows<S>>> {
        let (low, high) = (Included(keys.low()), Included(keys.high()));
        self.read(index, custody, |tree| {
            let count = tree.count(low, high)?.declassify("the row count of a result");
            (count <= most_fetched(rows)).then(|| tree.range(low, high)).transpose()
        })
    }

    /// The entries from `low` to `high`, which are at most `most`, made up to their size class, and
    /// their number. `None` if a scan of so many `rows` would be quicker.
    pub(crate) fn range_class(
        &mut self,
        index: &Index,
        [low, high]: [&[Byte]; 2],
        [most, rows]: [u64; 2],
        custody: &mut dyn Custody,
    ) -> Result<Option<(Rows<S>, Secret<u64>)>> {
        let (low, high) = (Included(low), Included(high));
        self.read(index, custody, |tree| {
            let class =
                if most <= LEAST_CLASS { most } else { size_class(tree.count(low, high)?, most) };
            (class <= most_fetched(rows)).then(|| tree.range_padded(low, high, class)).transpose()
        })
    }

    /// The positions of the first `len` free slots. Any past the last free slot mean nothing.
    pub(crate) fn free_slots(
        &mut self,
        index: &Index,
        len: u64,
        custody: &mut dyn Custody,
    ) -> Result<Rows<S>> {
        let tree = self.tree(index, custody)?;
        let (mut free, _) =
            tree.range_padded(Included(&[Byte::new(FREE_MARKER)]), Unbounded, len)?;
        positions(&mut free, tree.key_len())
    }

    /// Every entry of an index in order, with only the columns that are `read`, and their layout.
    pub(crate) fn scan(
        &mut self,
        index: &Index,
        types: &[Type],
        declared: &protocol::Index,
        read: &Needed,
    ) -> Result<(Layout, Rows<S>)> {
        if let Some(live) = &mut self.live {
            return live.visit(index, |forest, index, _| forest.scan(index, types, declared, read));
        }
        let (mut parts, mut offset) = (Vec::new(), 0);
        // An indexed column is read back from its key, unless that forgets how equal values differ.
        let is_apart =
            |(at, ty): &(usize, &Type)| !declared.columns().contains(at) || !ty.is_canonical();
        for (at, ty) in types.iter().enumerate().filter(is_apart) {
            parts.extend(read.contains(at).then_some(offset..offset + ty.cell_width()));
            offset += ty.cell_width();
        }
        let entries = match self.open.get_mut(&index.oram) {
            Some(open) => open.tree.scan(&parts)?,
            None => self.peek(index.saved.ok_or(DAMAGED)?)?.scan(&parts)?,
        };
        Ok((partial_layout(types, declared, read), entries))
    }

    /// A tree that is only to be scanned or freed. That shows no path, so however its last use
    /// ended, it needs no fresh positions and is not checked out.
    fn peek(&mut self, saved: u64) -> Result<BTree<S>> {
        BTree::open(&self.space, MemoryId(saved), Stop::Clean, &mut self.random)
    }

    /// Builds the tree from every slot of the table, in place of any that there was.
    pub(crate) fn build(
        &mut self,
        index: &mut Index,
        layout: &Layout,
        table: &mut dyn Stream,
        custody: &mut dyn Custody,
    ) -> Result<()> {
        if !self.open.contains_key(&index.oram) && !self.closed.contains(&index.oram) {
            custody.check_out(index.oram)?;
        }
        self.destroy(index)?;
        let mut entries = layout.pack(&self.space, table)?;
        if table.is_sparse() {
            let mut blank = Buffer::zeroed(layout.width())?;
            entries.update(|at, entry| {
                place(entry, layout.key_len(), Secret::new(at), &mut blank);
                Ok(())
            })?;
        }
        let tree = BTree::build(entries, layout.key_len(), &mut self.random)?;
        index.capacity = tree.capacity();
        self.open.insert(index.oram, Open { tree, dirty: true });
        Ok(())
    }

    /// Frees the tree, if there is one.
    pub(crate) fn destroy(&mut self, index: &mut Index) -> Result<()> {
        self.closed.remove(&index.oram);
        match (self.open.remove(&index.oram), index.saved.take()) {
            (Some(open), _) => open.tree.destroy(),
            (None, Some(saved)) => self.peek(saved)?.destroy(),
            (None, None) => Ok(()),
        }
    }

    /// Saves the tree if it has been used, and tells whether that changed its name.
    pub(crate) fn save(&mut self, index: &mut Index) -> Result<bool> {
        let Some(open) = self.open.get_mut(&index.oram).filter(|open| open.dirty) else {
            return Ok(false);
        };
        let id = open.tree.save()?.0;
        open.dirty = false;
        Ok(index.saved.replace(id) != Some(id))
    }

    /// Whether the open trees take too much trusted memory.
    pub(crate) fn is_crowded(&self) -> bool {
        let entries = self.open.values().map(|open| open.tree.key_len() + open.tree.value_len());
        entries.map(|len| len.max(LEAST_ENTRY_BYTES)).sum::<usize>() > OPEN_ENTRY_BYTES
    }

    /// As [`save`](Self::save), and then gives up the tree's trusted memory until its next use.
    pub(crate) fn close(&mut self, index: &mut Index) -> Result<bool> {
        let renamed = self.save(index)?;
        if self.open.remove(&index.oram).is_some() {
            self.closed.insert(index.oram);
        }
        Ok(renamed)
    }
}
