//! The two ways to add rows: after the last slot, or into free ones.

use oubliette_operators::{Needed, Stream};
use oubliette_primitives::{Byte, Persistent, Result, SecretBytes};
use oubliette_protocol::{Failure, InsertMethod, TableSchema};

use crate::storage::images::{Images, Order, is_free, set_position};
use crate::storage::index::entries;
use crate::storage::revise::{Edit, whole_slot};
use crate::storage::size::{Size, Tally};
use crate::storage::statistics::WRITES_PER_RENEWAL;
use crate::storage::table::{Storage, Table};

/// A table of so few slots is swept in less time than a commit takes.
const FEW_SLOTS: u64 = 1024;
/// A larger one is swept for an insert that fills one in so many of its slots.
const SLOTS_PER_FILLED: u64 = 8;

impl Table {
    /// How to add so many `rows`. Where a sweep would cost too much they are appended, and the free
    /// slots are left until there are enough to [give back](Self::tidy).
    pub(crate) fn insert_method(
        &self,
        schema: &TableSchema,
        rows: u64,
        forced: Option<InsertMethod>,
    ) -> Result<InsertMethod, Failure> {
        let worth_a_sweep = self.slots() <= FEW_SLOTS.max(rows.saturating_mul(SLOTS_PER_FILLED));
        Ok(match forced {
            Some(InsertMethod::Fast) if schema.pad.is_some() => {
                let feature = format!("the fast insert into padded table {:?}", schema.name);
                let help = "it would show the host how full the table is; do not force it";
                return Err(Failure::unsupported(feature).with_help(help));
            }
            Some(forced) => forced,
            None if schema.pad.is_some() => InsertMethod::Reuse,
            None if worth_a_sweep && rows <= self.size.known_free() => InsertMethod::Reuse,
            None => InsertMethod::Fast,
        })
    }

    /// Adds the live rows of `added`, for which a padded table must have room.
    pub(crate) fn insert<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        (added, tally): (&mut dyn Stream, Tally),
        method: InsertMethod,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        if method == InsertMethod::Fast {
            return self.append(schema, added, self.size.grown(tally.bound).plus(tally), storage);
        }
        let lacking = tally.bound.saturating_sub(self.size.known_free());
        if lacking == 0 || schema.pad.is_some() {
            return self.reuse(schema, added, tally, storage);
        }
        // Counted as if in use, or a rebuild of the indexes would give the new slots back.
        let size = self.size.grown(lacking);
        let mut free = Images::void(storage.space, &schema.types(), lacking)?;
        self.append(schema, &mut free, size.with_no_known_free(), storage)?;
        self.size = size;
        self.reuse(schema, added, tally, storage)
    }

    /// Adds a slot for each row, after which the table has this `size`.
    fn append<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        added: &mut dyn Stream,
        size: Size,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let (space, rebuilds) = (storage.space, self.is_quicker_to_build(added.rows(), 1));
        let one_by_one = !rebuilds && !self.indexes.is_empty();
        let images =
            one_by_one.then(|| Images::of_rows(space, &schema.types(), added, self.slots()));
        let mut images = images.transpose()?;
        match (storage.journal(self, schema)?, &mut images) {
            (Some(journal), Some(new)) => {
                journal.record(&mut new.freed()?, new, &Needed::default())?
            }
            (Some(journal), None) => journal.lacks_appended_rows = true,
            (None, _) => {}
        }
        if rebuilds {
            self.unpack(schema, storage)?;
        }
        if let Some(flat) = &mut self.flat {
            flat.append(space, added)?;
        }
        self.size = size;
        self.drift.appended += added.rows();
        self.widen_groups(schema, &whole_slot(schema), added.rows());
        if rebuilds && !added.is_sparse() {
            self.writes = WRITES_PER_RENEWAL;
        }
        match &mut images {
            Some(images) => {
                self.change_trees(schema, storage, &mut |index, layout, tree, mut values| {
                    let len = schema.columns[index.column].ty.cell_width();
                    entries(layout, images)?.scan(|_, entry| {
                        let (key, value) = entry.split_at(layout.key_len());
                        tree.insert(key, value)?;
                        values.as_mut().map_or(Ok(()), |values| values.note(tree, &key[..len]))
                    })
                })
            }
            None if rebuilds => self.rebuild(schema, storage),
            None => Ok(()),
        }
    }

    /// Puts the live rows in the first free slots, of which there are enough.
    fn reuse<S: Persistent>(
        &mut self,
        schema: &TableSchema,
        added: &mut dyn Stream,
        tally: Tally,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let mut new = Images::of_rows(storage.space, &schema.types(), added, 0)?;
        if added.is_sparse() {
            new.keep_first(new.len().min(self.slots()))?;
        }
        let rebuilds = self.is_quicker_to_build(new.len(), 2);
        if rebuilds {
            self.unpack(schema, storage)?;
        }
        // A padded table has no other insert, so it is spared the sweep wherever an index can help.
        let sweeps = rebuilds || schema.pad.is_none() || self.indexes.is_empty();
        let (mut positions, order) = match self.flat.as_ref().filter(|_| sweeps) {
            Some(flat) => (flat.free_slots(storage.space, new.len())?, Order::Ascending),
            None => {
                let index = &self.indexes[0];
                (storage.forest.free_slots(index, new.len(), storage.custody)?, Order::Any)
            }
        };
        let mut word = [Byte::new(0); size_of::<u64>()];
        new.rows.update(|at, image| {
            positions.read(at, &mut word)?;
            set_position(image, !is_free(image), word.load(0));
            Ok(())
        })?;
        let (old, columns) = (new.freed()?, whole_slot(schema));
        let mut edit = Edit { old, new, columns, order };
        self.revise(schema, &mut edit, self.size.plus(tally), storage)
    }
}
