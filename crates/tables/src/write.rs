//! `INSERT`, `UPDATE` and `DELETE`. Each computes its rows, checks them, and only then stores them.

use oubliette_operators::{
    Context, Layout, Needed, RowStream, Stream, collect, filter, normalise, project,
};
use oubliette_primitives::{Buffer, Byte, Persistent, Result, Rows};
use oubliette_protocol::{Expr, Plan, Source, Type, row_width};

use crate::catalog::{Catalog, DAMAGED};
use crate::constraints::{Change, Checker};
use crate::load::stream_of_cells;
use crate::query::Query;
use crate::streams::{Lent, Numbered};
use crate::table::Storage;
use crate::verdict::Verdict;
use oubliette_protocol::Halt;

/// The types of a statement's parameters, and their cells.
pub(crate) type Given<'a> = (&'a [Type], &'a [Byte]);

/// Changes the rows of one table. Each operation gives the number of rows that it changed.
pub(crate) struct Writer<'a, 's, S: Persistent> {
    pub catalog: &'a mut Catalog,
    pub storage: &'a mut Storage<'s, S>,
    pub table: usize,
}

impl<'a, 's, S: Persistent> Writer<'a, 's, S> {
    pub(crate) fn of(
        name: &str,
        catalog: &'a mut Catalog,
        storage: &'a mut Storage<'s, S>,
    ) -> Result<Self> {
        Ok(Self { table: catalog.position(name).ok_or(DAMAGED)?, catalog, storage })
    }

    pub(crate) fn insert(&mut self, source: &Source, given: Given) -> Result<u64, Halt> {
        let types = self.catalog.schemas[self.table].types();
        let defaults = self.catalog.defaults(self.table, self.storage.space)?;
        let mut added = Rows::scratch(self.storage.space, row_width(&types), 0)?;
        let verdict = match source {
            Source::Rows(_) => {
                let mut rows = Buffer::copy_of(given.1)?;
                defaults.fill_rows(&mut rows);
                normalise(&types, &mut rows);
                added.push(&rows)?;
                Verdict::default()
            }
            Source::Plans(plans) => {
                let values = plans.iter().flat_map(|plan| match plan {
                    Plan::Project { columns, .. } => columns.iter().enumerate(),
                    _ => [].iter().enumerate(),
                });
                let context = &Context::new(given.0, &defaults.fill_parameters(given, values)?)?;
                for plan in plans {
                    let (catalog, storage) = (&*self.catalog, &mut *self.storage);
                    let mut rows = Query { catalog, context, storage }.rows(plan, &types)?;
                    if added.is_empty() {
                        added = rows;
                    } else {
                        rows.scan(|_, row| added.push(row))?;
                    }
                }
                Verdict::after(context)
            }
        };
        self.append(&mut stream_of_cells(&types, added), verdict)
    }

    /// Adds the rows, unless they or `verdict` fail.
    pub(crate) fn append(&mut self, added: &mut dyn Stream, verdict: Verdict) -> Result<u64, Halt> {
        let count = added.rows();
        self.catalog.check_room(&self.catalog.schemas[self.table], count)?;
        let columns = &Needed::all(added.types().len());
        self.check(
            verdict,
            Change { table: self.table, removed: None, added: Some(added), columns },
        )?;
        if count > 0 {
            let (schema, table) = self.catalog.change(self.table);
            table.append(schema, added, self.storage)?;
        }
        Ok(count)
    }

    pub(crate) fn update(
        &mut self,
        assignments: &[(usize, Expr)],
        condition: Option<&Expr>,
        given: Given,
    ) -> Result<u64, Halt> {
        let space = self.storage.space;
        let values = assignments.iter().map(|(column, value)| (*column, value));
        let parameters =
            self.catalog.defaults(self.table, space)?.fill_parameters(given, values)?;
        let context = &Context::new(given.0, &parameters)?;
        let mut old = hold(space, &mut self.matching(context, condition)?)?;

        let width = old.types().len();
        let mut values = Vec::from_iter((0..width).map(Expr::Column));
        assignments.iter().for_each(|(column, value)| values[*column] = value.clone());
        let mut new = hold(
            space,
            &mut *project(context, Box::new(Lent(&mut old)), &values, &Needed::all(width))?,
        )?;

        let columns = &Needed::default().and_columns(assignments.iter().map(|(at, _)| *at));
        let (removed, added) = (Some(&mut old as _), Some(&mut new as _));
        self.check(Verdict::after(context), Change { table: self.table, removed, added, columns })?;
        if old.rows() > 0 {
            let (schema, table) = self.catalog.change(self.table);
            table.update(schema, &mut old, &mut new, columns, self.storage)?;
        }
        Ok(old.rows())
    }

    pub(crate) fn delete(&mut self, condition: Option<&Expr>, given: Given) -> Result<u64, Halt> {
        let context = &Context::new(given.0, given.1)?;
        let mut marked = self.matching(context, condition)?;
        let mut old = hold(self.storage.space, &mut marked)?;
        let columns = &Needed::all(old.types().len());
        let change = Change { table: self.table, removed: Some(&mut old), added: None, columns };
        self.check(Verdict::after(context), change)?;
        if old.rows() > 0 {
            let (schema, table) = self.catalog.change(self.table);
            table.delete(schema, marked, &mut old, self.storage)?;
        }
        Ok(old.rows())
    }

    /// Every row of the table with its position, live if it meets the condition.
    fn matching<'c>(
        &self,
        context: &'c Context,
        condition: Option<&'c Expr>,
    ) -> Result<Numbered<'c>>
    where
        S: 'c,
    {
        let types = self.catalog.schemas[self.table].types();
        let (flat, needed) = (&self.catalog.tables[self.table].flat, Needed::all(types.len()));
        let rows = flat.scan(self.storage.space, types.into_iter().enumerate(), &needed)?;
        Ok(Numbered::new(filter(context, Box::new(rows), Vec::from_iter(condition))?))
    }

    fn check(&mut self, mut verdict: Verdict, mut change: Change) -> Result<(), Halt> {
        Checker { catalog: self.catalog, storage: self.storage, verdict: &mut verdict }
            .check(&mut change)?;
        Ok(verdict.finish()?)
    }
}

/// A copy of the live rows.
fn hold<S: Persistent>(space: &S, rows: &mut dyn Stream) -> Result<RowStream<S>> {
    let layout = Layout::plain(rows.types(), &Needed::all(rows.types().len()));
    let held = collect(space, rows, &layout)?;
    Ok(layout.stream(held))
}
