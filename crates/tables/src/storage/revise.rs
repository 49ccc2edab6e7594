//! Changing slots at secret positions, in a table and in its indexes.

use oubliette_btree::BTree;
use oubliette_operators::{Layout, Needed};
use oubliette_primitives::{Buffer, Persistent, Result};
use oubliette_protocol::{Index, TableSchema};

use crate::storage::images::{Images, Order};
use crate::storage::index::entries;
use crate::storage::size::Size;
use crate::storage::statistics::Values;
use crate::storage::table::{Storage, Table};

/// Slots as they are, and beside each what it is to become.
pub(crate) struct Edit<S: Persistent> {
    pub old: Images<S>,
    pub new: Images<S>,
    /// The columns that can differ between the two. One past the table's is the mark of a free slot.
    pub columns: Needed,
    pub order: Order,
}

/// The [`Edit::columns`] of a change that only frees slots.
pub(crate) fn mark_alone(schema: &TableSchema) -> Needed {
    Needed::default().and_columns([schema.columns.len()])
}

/// The [`Edit::columns`] of a change that fills slots.
pub(crate) fn whole_slot(schema: &TableSchema) -> Needed {
    Needed::all(schema.columns.len() + 1)
}

impl<S: Persistent> Edit<S> {
    /// Whether the entries of `index` can move.
    fn rekeys(&self, schema: &TableSchema, index: &Index) -> bool {
        index.columns().into_iter().any(|at| self.columns.contains(at))
            || self.columns.contains(schema.columns.len())
    }

    /// Turns the entry of each old image into that of the new. Unless they `move`, the two have
    /// the same key. So many bytes of each new key are noted in `values`.
    pub(crate) fn reindex(
        &mut self,
        layout: &Layout,
        tree: &mut BTree<S>,
        moves: bool,
        mut values: Option<(&mut Values, usize)>,
    ) -> Result<()> {
        let (mut old, mut new) = (entries(layout, &mut self.old)?, entries(layout, &mut self.new)?);
        let mut was = Buffer::zeroed(layout.width())?;
        new.scan(|at, entry| {
            let (key, value) = entry.split_at(layout.key_len());
            if !moves {
                return tree.replace(key, value).map(drop);
            }
            old.read(at, &mut was)?;
            tree.rekey(&was[..key.len()], key, value)?;
            values.as_mut().map_or(Ok(()), |(values, len)| values.note(tree, &key[..*len]))
        })
    }
}

impl Table {
    /// Makes the edit, after which the table has this `size`.
    pub(crate) fn revise<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        edit: &mut Edit<S>,
        size: Size,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        if let Some(journal) = storage.journal(self, schema)? {
            journal.record(&mut edit.old, &mut edit.new, &edit.columns)?;
        }
        let moves = schema.indexes.iter().any(|index| edit.rekeys(schema, index));
        let rebuilds = self.is_quicker_to_build(edit.new.len(), if moves { 2 } else { 1 });
        if rebuilds {
            self.unpack(schema, storage)?;
        }
        if let Some(flat) = &mut self.flat {
            flat.write(storage.space, &mut edit.new, &edit.columns, edit.order)?;
        }
        self.size = size;
        self.drift.note_edit(schema, &edit.columns);
        self.widen_groups(schema, &edit.columns, edit.new.len());
        if rebuilds {
            return self.rebuild(schema, storage);
        }
        self.change_trees(schema, storage, &mut |index, layout, tree, values| {
            let len = schema.columns[index.column].ty.cell_width();
            let values = values.filter(|_| edit.columns.contains(index.column)).zip(Some(len));
            edit.reindex(layout, tree, edit.rekeys(schema, index), values)
        })
    }
}
