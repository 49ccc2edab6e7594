//! How a snapshot reads an index. An ORAM never goes backwards, so there is no copy of one: the
//! snapshot takes a turn at the store's own, which serves while its table has not changed.

use std::collections::BTreeMap;

use oubliette_btree::BTree;
use oubliette_primitives::{Buffer, Custody, Error, Persistent, Result, Rows, Stop};

use super::{Forest, Index};
use crate::storage::images;
use crate::tables::Reach;

/// About how many entries are fetched in one turn.
const FETCHED_PER_TURN: u64 = 64;

/// An index of fewer entries gets its fresh positions in a few milliseconds.
const QUICKLY_RENEWED: u64 = 8192;

/// Stops a statement before it gives a large index fresh positions.
pub(crate) struct Deferral<S> {
    /// The statement's space, if it is to be stopped.
    pub main: Option<S>,
    /// The number of the index that it was stopped for.
    pub wanted: Option<u64>,
}

impl<S: Persistent> Deferral<S> {
    pub(super) fn check(&mut self, index: &Index, stop: Stop) -> Result<()> {
        let is_long = stop == Stop::Unclean && index.capacity > QUICKLY_RENEWED;
        let Some(main) = self.main.as_ref().filter(|_| is_long) else { return Ok(()) };
        let is_stoppable = main.set_stoppable(false);
        main.set_stoppable(is_stoppable);
        self.wanted = self.wanted.or(is_stoppable.then_some(index.oram));
        if is_stoppable { Err(Error::Stopped) } else { Ok(()) }
    }
}

/// The way from a snapshot to the store's trees.
pub(crate) struct Live<S: Persistent> {
    /// The table of each index, by the index's number.
    pub tables: BTreeMap<u64, String>,
    pub reach: Reach<S>,
}

impl<S: Persistent> Live<S> {
    /// Runs `work` on the store's forest and on its own record of `index`.
    pub(super) fn visit<R>(
        &mut self,
        index: &Index,
        work: impl FnOnce(&mut Forest<S>, &Index, &mut dyn Custody) -> Result<R>,
    ) -> Result<R> {
        let (mut work, mut result) = (Some(work), None);
        let table = self.tables.get(&index.oram).ok_or(Error::Stopped)?;
        (self.reach)(table, &mut |tables, custody| {
            let Some(work) = work.take() else { return Ok(()) };
            tables.on_index(table, index.oram, custody, work).map(|done| result = done)
        });
        result.ok_or(Error::Stopped)
    }
}

impl<S: Persistent> Forest<S> {
    pub(crate) fn reach_through(&mut self, live: Live<S>) {
        self.live = Some(live);
    }

    /// Takes over the open trees of another forest.
    pub(crate) fn absorb(&mut self, mut other: Self) {
        self.open.append(&mut other.open);
    }

    /// Stops a snapshot that would use a tree of its own. Its query then runs on the store.
    pub(super) fn require_trees(&self) -> Result<()> {
        if self.live.is_some() { Err(Error::Stopped) } else { Ok(()) }
    }

    /// Runs `work`, which changes no entry, on the tree.
    pub(crate) fn read<R>(
        &mut self,
        index: &Index,
        custody: &mut dyn Custody,
        work: impl FnOnce(&mut BTree<S>) -> Result<R>,
    ) -> Result<R> {
        match &mut self.live {
            Some(live) => live.visit(index, |all, index, custody| work(all.tree(index, custody)?)),
            None => work(self.tree(index, custody)?),
        }
    }

    /// [`find_each`](Self::find_each) for a snapshot, a few keys in each turn.
    pub(super) fn find_each_live(
        &mut self,
        index: &Index,
        keys: &mut Rows<S>,
        most: u64,
    ) -> Result<Rows<S>> {
        let live = self.live.as_mut().ok_or(Error::Stopped)?;
        let step = (FETCHED_PER_TURN / most.max(1)).max(1);
        let mut slice = |first: u64| {
            let mut bytes = Buffer::zeroed(step.min(keys.len() - first) as usize * keys.width())?;
            keys.read(first, &mut bytes)?;
            let mut some = Rows::copy_of(keys.space(), keys.width(), &bytes)?;
            let found = live
                .visit(index, |all, index, custody| all.find_each(index, &mut some, most, custody));
            found.map(|found| (found, keys.len()))
        };
        let (mut entries, count) = slice(0)?;
        for first in (step..count).step_by(step as usize) {
            images::append(&mut entries, &mut slice(first)?.0)?;
        }
        Ok(entries)
    }

    /// Whether the tree may hold anything that the last full commit lacks.
    pub(crate) fn may_be_ahead(&self, index: &Index) -> bool {
        self.closed.contains(&index.oram) || self.open.get(&index.oram).is_some_and(|it| it.dirty)
    }
}
