//! Indexes: oblivious B+ trees of whole rows.
//!
//! An entry's key is that of the indexed column and then the row's position in the flat table, so
//! that every entry is distinct and equal values keep the table's order.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::Bound::Included;

use oubliette_btree::{BTree, MAX_ENTRIES, MAX_KEY_LEN, MAX_VALUE_LEN};
use oubliette_operators::{KeyRange, Layout, Needed, Stream};
use oubliette_primitives::{
    Byte, Custody, MemoryId, Persistent, Random, Result, Rows, Secret, SecretBytes, Stop, Stored,
};
use oubliette_protocol::{Failure, SortKey, SqlState, TableSchema, Type};
use serde::{Deserialize, Serialize};

/// The bytes of a row's number in a key.
const NUMBER_LEN: usize = 4;
/// About how many rows a scan covers in the time that an index takes to fetch one of a range.
const SCANNED_PER_FETCHED: u64 = 64;
/// A range of so few rows is always fetched.
const FEW_ROWS: u64 = 16;

/// What the catalog keeps of an index.
#[derive(Serialize, Deserialize)]
pub(crate) struct Index {
    /// Its number for [`Custody`].
    oram: u64,
    /// The name of the tree as it was last saved, if it ever was.
    saved: Option<u64>,
    pub capacity: u64,
}

impl Index {
    pub(crate) fn new(oram: u64) -> Self {
        Self { oram, saved: None, capacity: 0 }
    }
}

/// The entries of an index on `column` of a table with these types.
pub(crate) fn entry_layout(types: &[Type], column: usize) -> Layout {
    let key = SortKey { column, descending: false, nulls_first: true };
    Layout::keyed(types, &Needed::all(types.len()), &[key], NUMBER_LEN)
}

/// Ends the key of an entry in this position.
pub(crate) fn set_number(key: &mut [Byte], position: Secret<u64>) {
    key.store(key.len() - NUMBER_LEN, position.cast::<u32>().swap_bytes());
}

/// Fails unless an index on `column` can hold `rows` rows of the table.
pub(crate) fn check_fits(schema: &TableSchema, column: usize, rows: u64) -> Result<(), Failure> {
    let layout = entry_layout(&schema.types(), column);
    let (key, rest) = (layout.key_len(), layout.width() - layout.key_len());
    let (fault, help) = if key > MAX_KEY_LEN {
        let most = MAX_KEY_LEN - NUMBER_LEN - 1;
        (format!("an indexed column takes at most {most} bytes"), "use a narrower column")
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
        format!("the index on column {:?} of {:?}", schema.columns[column].name, schema.name);
    Err(Failure::new(SqlState::LIMIT_EXCEEDED, fault).at(place).with_help(help))
}

/// The trees that this process has checked out, by their numbers. Each is opened when first used.
pub(crate) struct Forest<S: Persistent> {
    space: S,
    random: Random,
    open: BTreeMap<u64, Open<S>>,
}

struct Open<S: Persistent> {
    tree: BTree<S>,
    /// Whether it has been used since it was saved. Reads change it too.
    dirty: bool,
}

impl<S: Persistent> Forest<S> {
    pub(crate) fn new(space: &S, random: Random) -> Self {
        Self { space: space.clone(), random, open: BTreeMap::new() }
    }

    pub(crate) fn tree(
        &mut self,
        index: &Index,
        custody: &mut dyn Custody,
    ) -> Result<&mut BTree<S>> {
        let open = match self.open.entry(index.oram) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let stop = custody.check_out(index.oram)?;
                let id = index.saved.ok_or(crate::catalog::DAMAGED)?;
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
        self.tree(index, custody)?.find(keys.low())
    }

    /// The entries within `keys`, unless a scan of the table's `rows` would be quicker.
    pub(crate) fn range(
        &mut self,
        index: &Index,
        keys: &KeyRange,
        rows: u64,
        custody: &mut dyn Custody,
    ) -> Result<Option<Rows<S>>> {
        let tree = self.tree(index, custody)?;
        let (low, high) = (Included(keys.low()), Included(keys.high()));
        let count = tree.count(low, high)?.declassify("the row count of a result");
        (count <= FEW_ROWS.max(rows / SCANNED_PER_FETCHED))
            .then(|| tree.range(low, high))
            .transpose()
    }

    /// Adds an entry for each row of `added`, which follow row `first` of the table.
    pub(crate) fn insert(
        &mut self,
        index: &mut Index,
        layout: &Layout,
        added: &mut dyn Stream,
        first: u64,
        custody: &mut dyn Custody,
    ) -> Result<()> {
        let mut entries = layout.pack(&self.space, added, first)?;
        let tree = self.tree(index, custody)?;
        entries.scan(|_, entry| {
            let (key, value) = entry.split_at(layout.key_len());
            tree.insert(key, value)
        })?;
        index.capacity = tree.capacity();
        Ok(())
    }

    /// Builds the tree from every row of the table, in place of any that there was.
    pub(crate) fn build(
        &mut self,
        index: &mut Index,
        layout: &Layout,
        table: &mut dyn Stream,
        custody: &mut dyn Custody,
    ) -> Result<()> {
        self.destroy(index, custody)?;
        let entries = layout.pack(&self.space, table, 0)?;
        let tree = BTree::build(entries, layout.key_len(), &mut self.random)?;
        index.capacity = tree.capacity();
        self.open.insert(index.oram, Open { tree, dirty: true });
        Ok(())
    }

    /// Frees the tree, if there is one, and leaves its number checked out.
    pub(crate) fn destroy(&mut self, index: &mut Index, custody: &mut dyn Custody) -> Result<()> {
        let saved = index.saved.take();
        if let Some(open) = self.open.remove(&index.oram) {
            return open.tree.destroy();
        }
        custody.check_out(index.oram)?;
        // However its last use ended, a tree that is only freed needs no fresh positions.
        let open = |id| BTree::open(&self.space, MemoryId(id), Stop::Clean, &mut self.random);
        saved.map(open).map_or(Ok(()), |tree| tree?.destroy())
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
}
