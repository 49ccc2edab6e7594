//! Storing a table anew: with other columns, with wider ones, or empty.
//!
//! The new table takes the place of the old, which is kept for as long as it may have to come back.
//! Each row stays in its slot.
//!
//! # Leakage
//! The two schemas, and the size of the table.

use oubliette_operators::{BoxStream, Needed, Stream};
use oubliette_primitives::{Persistent, Result};
use oubliette_protocol::{Halt, TableSchema, Type};

use crate::catalog::Catalog;
use crate::storage::convert::Conversion;
use crate::storage::drift::Drift;
use crate::storage::flat::Flat;
use crate::storage::index::Index;
use crate::storage::purge::Remains;
use crate::storage::table::{Storage, Table};

impl Catalog {
    /// A row for each slot of a table, in order, whatever its storage. Only a rewrite may follow.
    pub(crate) fn slots<'a, S: Persistent + 'a>(
        &mut self,
        at: usize,
        storage: &mut Storage<S>,
    ) -> Result<BoxStream<'a>> {
        let (schema, table) = self.change(at);
        table.unpack(schema, storage)?;
        self.scan_in_place(at, &Needed::all(self.schemas[at].columns.len()), storage)
    }

    /// Puts a table of this `schema` in place of the one at `at`, with a row of `rows` in each slot.
    /// It has no indexes until it is [reshaped](Self::reshape).
    pub(crate) fn rewrite<S: Persistent>(
        &mut self,
        at: usize,
        schema: &TableSchema,
        mut rows: BoxStream,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let (types, old) = (schema.types(), &self.tables[at]);
        let mut flat = Flat::create(storage.space, &types)?;
        flat.append(
            storage.space,
            &mut *Conversion::to(&types)?.apply(&mut *rows as &mut dyn Stream)?,
        )?;
        drop(rows);
        let remains = if old.size.is_sparse() { Remains::InColumns } else { Remains::Nowhere };
        let drift = Drift::anew(&self.schemas[at], old.slots(), storage.log);
        let table =
            Table { size: old.size, remains, writes: old.writes, drift, ..Table::over(flat) };
        self.replace(at, schema, table, storage)
    }

    /// Leaves a table without rows.
    pub(crate) fn truncate<S: Persistent>(
        &mut self,
        at: usize,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        let schema = self.schemas[at].clone();
        self.replace(at, &schema, Table::create(storage.space, &schema)?, storage)?;
        self.reshape(at, schema, storage)
    }

    /// Gives the columns of a table these `types`, none of which is narrower. Its statistics stay as
    /// they were shown.
    pub(crate) fn widen<S: Persistent>(
        &mut self,
        at: usize,
        types: &[Type],
        storage: &mut Storage<S>,
    ) -> Result<(), Halt> {
        if self.schemas[at].types() == types {
            return Ok(());
        }
        let mut schema = self.schemas[at].clone();
        schema.columns.iter_mut().zip(types).for_each(|(column, ty)| column.ty = *ty);
        self.check_widths(&schema)?;
        storage.guard(self);
        let statistics = Vec::from_iter(self.tables[at].indexes.iter().map(|index| index.values));
        let drift = self.tables[at].drift.clone();
        let rows = self.slots(at, storage)?;
        self.rewrite(at, &schema, rows, storage)?;
        self.tables[at].drift = drift;
        for (number, values) in statistics.into_iter().enumerate() {
            let index = Index { values, ..self.new_index() };
            self.tables[at].indexes.push(index);
            self.tables[at].build_index(&schema, number, storage)?;
        }
        self.tables[at].shed(&schema, storage.space)?;
        self.schemas[at] = schema;
        Ok(())
    }

    fn replace<S: Persistent>(
        &mut self,
        at: usize,
        schema: &TableSchema,
        table: Table,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        self.tables[at].shed(&self.schemas[at], storage.space)?;
        let secrets = self.tables[at].secrets.bytes.clone();
        self.drop_table(at, storage)?;
        self.add_table(schema, table);
        self.set_secrets(at, secrets, storage)
    }
}
