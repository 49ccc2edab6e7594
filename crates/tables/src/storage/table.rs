//! One table: numbered slots, held in flat storage, in indexes, or in both.

use oubliette_btree::BTree;
use oubliette_operators::{Layout, Needed};
use oubliette_primitives::{Custody, Persistent, Result};
use oubliette_protocol::{self as protocol, StorageMethod, TableSchema};

use crate::catalog::DAMAGED;

use crate::storage::drift::Drift;
use crate::storage::flat::Flat;
use crate::storage::images::{Images, Order};
use crate::storage::index::{Forest, Index, entry_layout};
use crate::storage::purge::Remains;
use crate::storage::revise::whole_slot;
use crate::storage::scan::Projection;
use crate::storage::secrets::Secrets;
use crate::storage::size::Size;
use crate::storage::statistics::Values;
use crate::write::undo_log::UndoLog;

/// About how many rows a build covers in the time of one insertion.
const BUILT_PER_INSERTED: u64 = 32;
/// About how many flat rows a scan covers in the time that it takes over one row of an index.
const FLAT_PER_INDEXED: u64 = 10;

#[derive(Clone)]
pub(crate) struct Table {
    /// Unique in the store, and greater than that of any older table. A rewrite gives it another.
    pub serial: u64,
    pub size: Size,
    /// Indexed storage has this only while its indexes are being built.
    pub flat: Option<Flat>,
    /// One for each index of the schema, in order.
    pub indexes: Vec<Index>,
    pub secrets: Secrets,
    pub remains: Remains,
    /// The writes that count towards the next renewal of its indexes' statistics.
    pub writes: u64,
    pub drift: Drift,
}

/// What it takes to reach the rows of tables.
pub(crate) struct Storage<'a, S: Persistent> {
    pub space: &'a S,
    pub forest: &'a mut Forest<S>,
    pub custody: &'a mut dyn Custody,
    pub log: &'a mut UndoLog<S>,
}

/// A change to the tree of an index, which is given the index, the layout of its entries, and
/// any statistics.
pub(crate) type TreeChange<'a, S> =
    dyn FnMut(&protocol::Index, &Layout, &mut BTree<S>, Option<&mut Values>) -> Result<()> + 'a;

impl Table {
    /// A table without rows, and as yet without indexes.
    pub(crate) fn create<S: Persistent>(space: &S, schema: &TableSchema) -> Result<Self> {
        let (size, mut flat) = (Size::empty(schema.pad), Flat::create(space, &schema.types())?);
        flat.reserve(space, size.slots)?;
        Ok(Self { size, ..Self::over(flat) })
    }

    /// A table in `flat`, which has yet to be given its size and its serial.
    pub(crate) fn over(flat: Flat) -> Self {
        Self {
            serial: 0,
            size: Size::empty(None),
            flat: Some(flat),
            indexes: Vec::new(),
            secrets: Secrets::default(),
            remains: Remains::Nowhere,
            writes: 0,
            drift: Drift::default(),
        }
    }

    /// A public bound on the number of rows, which is that number unless padding hides it.
    pub(crate) fn rows(&self) -> u64 {
        self.size.bound
    }

    /// The places for rows, in use or free.
    pub(crate) fn slots(&self) -> u64 {
        self.size.slots
    }

    /// The flat rows whose scan takes as long as one of this table.
    pub(crate) fn scan_cost(&self, schema: &TableSchema) -> u64 {
        match schema.storage() {
            StorageMethod::Indexed => self.rows().saturating_mul(FLAT_PER_INDEXED),
            _ => self.slots(),
        }
    }

    /// Whether a scan may give dead rows.
    pub(crate) fn is_sparse(&self) -> bool {
        if self.flat.is_some() { self.size.is_sparse() } else { !self.size.exact }
    }

    /// Whether to build the indexes anew, rather than take `steps` in each for each changed slot.
    pub(crate) fn is_quicker_to_build(&self, changed: u64, steps: u64) -> bool {
        let many = changed > 1 && changed.saturating_mul(steps) > self.slots() / BUILT_PER_INSERTED;
        many && !self.indexes.is_empty()
    }

    /// Gives indexed storage a flat copy, from which to build indexes.
    pub(crate) fn unpack<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        if self.flat.is_none() {
            let (space, types) = (storage.space, schema.types());
            let whole = Projection { columns: &Vec::from_iter(0..types.len()), has_slot: true };
            let mut rows = self.scan(schema, whole, &Needed::all(types.len()), storage)?;
            let mut images = Images::of_placed(space, &types, &mut *rows)?;
            drop(rows);
            let mut flat = Flat::create(space, &types)?;
            flat.reserve(space, self.slots())?;
            flat.write(space, &mut images, &whole_slot(schema), Order::Any)?;
            self.flat = Some(flat);
        }
        Ok(())
    }

    /// Frees the flat copy, if the table is not to have one.
    pub(crate) fn shed<S: Persistent>(&mut self, schema: &TableSchema, space: &S) -> Result<()> {
        let unwanted = self.flat.take_if(|_| schema.storage() == StorageMethod::Indexed);
        unwanted.map_or(Ok(()), |flat| flat.destroy(space))
    }

    /// Builds every index anew from the flat copy, which first loses its free slots if it may.
    pub(crate) fn rebuild<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        if self.size.known_free() > 0 && storage.may_move_rows(self) {
            self.size.slots = self.size.bound;
            self.flat.as_mut().ok_or(DAMAGED)?.compact(storage.space, self.size.slots)?;
            self.drift = Drift::anew(schema, self.size.slots, storage.log);
        }
        (0..self.indexes.len()).try_for_each(|at| self.build_index(schema, at, storage))?;
        self.shed(schema, storage.space)
    }

    pub(crate) fn build_index<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        at: usize,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let column = schema.indexes[at].column;
        if let Some(values) = self.indexes[at].values {
            let secret = self.measure(schema, column, storage)?;
            self.indexes[at].values = Some(Values { secret, ..values });
        }
        let layout = entry_layout(&schema.types(), &schema.indexes[at]);
        let flat = self.flat.as_ref().ok_or(DAMAGED)?;
        let mut rows = flat.scan_all(storage.space, self.size.is_sparse())?;
        storage.forest.build(&mut self.indexes[at], &layout, &mut rows, storage.custody)
    }

    pub(crate) fn change_trees<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        storage: &mut Storage<S>,
        change: &mut TreeChange<S>,
    ) -> Result<()> {
        let types = schema.types();
        for (index, declared) in self.indexes.iter_mut().zip(&schema.indexes) {
            let tree = storage.forest.tree(index, storage.custody)?;
            change(declared, &entry_layout(&types, declared), tree, index.values.as_mut())?;
            index.capacity = tree.capacity();
        }
        Ok(())
    }

    /// Gives back the free slots if the host knows of many, and tells whether it did.
    pub(crate) fn tidy<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        storage: &mut Storage<S>,
    ) -> Result<bool> {
        if !storage.may_move_rows(self) || !self.size.is_worth_compacting() {
            return Ok(false);
        }
        self.unpack(schema, storage)?;
        self.rebuild(schema, storage).map(|()| true)
    }

    pub(crate) fn destroy<S: Persistent>(
        mut self,
        space: &S,
        forest: &mut Forest<S>,
    ) -> Result<()> {
        self.indexes.into_iter().try_for_each(|mut index| forest.destroy(&mut index))?;
        self.secrets.free(space)?;
        self.flat.map_or(Ok(()), |flat| flat.destroy(space))
    }
}
