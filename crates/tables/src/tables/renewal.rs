//! Making an index fit for use after a crash: fresh positions for its tree, or a new tree. That
//! takes as long as building it, so it can be done apart from the other tables.
//!
//! # Leakage
//! Which index it is, and what building it leaks.

use oubliette_primitives::{Custody, NoPin, Persistent, Random, Result};
use oubliette_protocol::{Failure, TableSchema};

use super::Tables;
use crate::catalog::DAMAGED;
use crate::storage::index::Forest;
use crate::storage::table::{Storage, Table};

/// One index on loan. Until it is back, its table must not be used, and nothing may be saved.
pub struct Renewal<S: Persistent> {
    space: S,
    schema: TableSchema,
    table: Table,
    at: usize,
    forest: Forest<S>,
    outcome: Result<()>,
}

impl<S: Persistent> Tables<S> {
    /// Has a statement stop where it would give a large index fresh positions, if it can there.
    pub fn defer_renewals(&mut self, defers: bool) {
        self.forest.deferral.main = defers.then(|| self.space.clone());
    }

    /// Whether any index may be due for a [renewal](Self::renewal).
    pub fn needs_renewal(&self) -> bool {
        self.forest.deferral.wanted.is_some() || !self.treeless.is_empty()
    }

    /// Lends the index that a statement has stopped for, or else one that has no tree and whose
    /// table `is_used`. Its work goes through `space`.
    ///
    /// # Errors
    /// Those of `custody`.
    pub fn renewal(
        &mut self,
        is_used: &dyn Fn(&str) -> bool,
        space: impl FnOnce() -> S,
        custody: &mut dyn Custody,
    ) -> Result<Option<Renewal<S>>> {
        let wanted = self.forest.deferral.wanted.take();
        if wanted.is_none() && self.treeless.is_empty() {
            return Ok(None);
        }
        for (schema, table) in self.catalog.schemas.iter().zip(&self.catalog.tables) {
            let is_due = |oram| match wanted {
                Some(wanted) => wanted == oram,
                None => self.treeless.contains(&oram) && is_used(&schema.name),
            };
            if let Some(at) = table.indexes.iter().position(|index| is_due(index.oram)) {
                if wanted.is_none() {
                    let checked_out = custody.check_out(table.indexes[at].oram);
                    checked_out.inspect_err(|error| self.broken = Some(error.clone()))?;
                }
                let (space, schema, table) = (space(), schema.clone(), table.clone());
                let forest = Forest::new(&space, Random::new(self.forest.random()));
                return Ok(Some(Renewal {
                    space,
                    schema,
                    table,
                    at,
                    forest,
                    outcome: Err(DAMAGED),
                }));
            }
        }
        if self.log.lasting == 0 {
            let indexes = self.catalog.tables.iter().flat_map(|table| &table.indexes);
            self.treeless =
                indexes.map(|it| it.oram).filter(|it| self.treeless.contains(it)).collect();
        }
        Ok(None)
    }

    /// Takes the index back.
    ///
    /// # Errors
    /// That of its renewal, which leaves the tables [broken](Self::is_broken).
    pub fn end_renewal(&mut self, renewal: Renewal<S>) -> Result<(), Failure> {
        let Renewal { schema, mut table, at, forest, outcome, .. } = renewal;
        let place = outcome.and_then(|()| self.catalog.position(&schema.name).ok_or(DAMAGED));
        let place = place.inspect_err(|error| self.broken = Some(error.clone()))?;
        let index = table.indexes.swap_remove(at);
        if self.treeless.remove(&index.oram) {
            self.catalog.touch(place);
        }
        self.catalog.tables[place].indexes[at] = index;
        self.forest.absorb(forest);
        Ok(self
            .catalog
            .close_crowded_indexes(&mut self.forest)
            .inspect_err(|it| self.broken = Some(it.clone()))?)
    }
}

impl<S: Persistent> Renewal<S> {
    /// The name of its table.
    pub fn table(&self) -> &str {
        &self.schema.name
    }

    /// Does the work, on any thread.
    pub fn run(&mut self) {
        let Self { space, schema, table, at, forest, .. } = self;
        // The index was checked out when it was lent, so no pin need hear of it again.
        self.outcome = match table.indexes[*at].saved {
            Some(_) => forest.tree(&table.indexes[*at], &mut NoPin).map(drop),
            None => {
                let storage = &mut Storage {
                    space: &*space,
                    forest,
                    custody: &mut NoPin,
                    log: &mut Default::default(),
                };
                table.build_index(schema, *at, storage)
            }
        };
    }
}
