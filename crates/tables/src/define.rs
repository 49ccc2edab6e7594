//! Creating, altering and dropping. Each change is made first and checked after, and is undone if
//! the rows then break a rule.
//!
//! # Leakage
//! The definitions but for their literals, the tables' sizes and widths, and whether it failed.

use oubliette_operators::{Context, Needed, project};
use oubliette_primitives::{Buffer, Byte, Persistent, Result};
use oubliette_protocol::{
    Action, Alteration, ColumnDefault, Effects, Expr, Halt, TableSchema, find_table, require,
    row_width,
};

use crate::catalog::{Catalog, DAMAGED};
use crate::checks::cells::{Validator, invalid_cell};
use crate::checks::constraints::Checker;
use crate::checks::deferred::set_constraints;
use crate::checks::verdict::Verdict;
use crate::sequence::{Drawn, Sequences};
use crate::storage::padding::PaddingLimit;
use crate::storage::table::{Storage, Table};
use crate::write::draft::Draft;
use crate::write::{Given, sequences_of};

pub(crate) struct Definer<'a, 's, S: Persistent> {
    pub catalog: &'a mut Catalog,
    pub storage: &'a mut Storage<'s, S>,
    pub drawn: &'a mut Drawn,
}

impl<S: Persistent> Definer<'_, '_, S> {
    /// Carries out an action that has been checked, and has these `secrets`.
    pub(crate) fn define(
        &mut self,
        action: &Action,
        given: Given,
        secrets: &[Byte],
        padding_limit: PaddingLimit,
    ) -> Result<(), Halt> {
        self.storage.guard(self.catalog);
        if let Some(schema) = action.schema() {
            let defaults = schema.columns.iter().filter_map(|column| match column.default {
                Some(ColumnDefault::Constant(ty)) => Some(ty),
                _ => None,
            });
            let defaults = Vec::from_iter(defaults);
            require(
                Validator::new(&defaults).accepts(&secrets[..row_width(&defaults)]),
                invalid_cell,
            )?;
        }
        let tables = &self.catalog.schemas;
        match action {
            Action::Create(schema) => {
                let schema =
                    TableSchema { id: self.catalog.next_id(), ..public(schema.created(tables)?) };
                self.catalog.check_room(&schema, 0)?;
                padding_limit.check(schema.pad.unwrap_or(0))?;
                let at =
                    self.catalog.add_table(&schema, Table::create(self.storage.space, &schema)?);
                self.catalog.set_secrets(at, Buffer::copy_of(secrets)?.into(), self.storage)?;
                self.catalog.reshape(at, schema, self.storage)?;
                self.catalog.start_sequence(at, self.storage.space)?;
            }
            Action::Alter(alteration) => self.alter(alteration, given, secrets)?,
            Action::Rename { table, name } => {
                let changed = find_table(tables, table)?.renamed(name, tables)?;
                self.apply(Effects { dropped: Vec::new(), changed })?;
            }
            Action::Drop { names, cascade } => {
                self.apply(Effects::of_drop(names, *cascade, tables)?)?
            }
            Action::Truncate(names) => {
                for name in names {
                    let at = self.catalog.existing(name)?;
                    self.catalog.truncate(at, self.storage)?;
                    self.catalog.start_sequence(at, self.storage.space)?;
                }
            }
            Action::SetConstraints { names, deferred } => {
                set_constraints(self.catalog, names, *deferred, self.storage)?
            }
            _ => {}
        }
        Ok(())
    }

    fn alter(
        &mut self,
        alteration: &Alteration,
        given: Given,
        secrets: &[Byte],
    ) -> Result<(), Halt> {
        let (schema, effects) = alteration.outcome(&self.catalog.schemas)?;
        let (at, mut schema) = (self.catalog.existing(&schema.name)?, public(schema));
        let old = self.catalog.schemas[at].clone();
        self.catalog.check_room(&schema, 0)?;
        if alteration.rewrites(&old) {
            self.rewrite(at, alteration, &mut schema, given)?;
        }
        self.catalog.set_secrets(at, Buffer::copy_of(secrets)?.into(), self.storage)?;
        self.catalog.reshape(at, schema, self.storage)?;
        self.apply(effects)?;

        let (at, tables, mut verdict) =
            (self.catalog.existing(&old.name)?, &self.catalog.schemas, Verdict::default());
        let mut checker = Checker::new(self.catalog, self.storage, &mut verdict);
        checker.check_stored_columns(at, alteration.unproven_columns(&old))?;
        for (table, schema) in tables.iter().enumerate() {
            for (number, constraint) in schema.constraints.iter().enumerate() {
                let is_unproven = match constraint.reference() {
                    _ if table == at => alteration.is_unproven(constraint, &old),
                    Some(to) if to.table == old.name => {
                        to.columns.iter().any(|&at| alteration.kept(at).is_none())
                    }
                    _ => false,
                };
                if is_unproven {
                    checker.check_stored(table, number)?;
                }
            }
        }
        Ok(verdict.finish()?)
    }

    /// Stores the table anew, and widens the columns of `schema` for its new values.
    fn rewrite(
        &mut self,
        at: usize,
        alteration: &Alteration,
        schema: &mut TableSchema,
        given: Given,
    ) -> Result<(), Halt> {
        let (space, origins) = (self.storage.space, &alteration.origins);
        let values = origins.iter().map(|it| it.value.clone().or(it.column.map(Expr::Column)));
        let values = Option::<Vec<_>>::from_iter(values).ok_or(DAMAGED)?;
        let (all, context) = (Needed::all(values.len()), &Context::new(given.0, given.1)?);
        let rows = self.catalog.slots(at, self.storage)?;
        let mut draft = Draft::of(space, &mut *project(context, rows, &values, &all)?)?;
        self.catalog.tables[at].shed(&self.catalog.schemas[at], space)?;

        let computed = Needed::default()
            .and_columns((0..values.len()).filter(|&at| origins[at].value.is_some()));
        let (sequences, mut verdict) = (sequences_of(schema, &[], &computed), Verdict::default());
        verdict.note_faults(context);
        draft.ask_for_defaults(&sequences, |column| values.get(column), given)?;
        let caller =
            Sequences { catalog: self.catalog, space, drawn: self.drawn, verdict: &mut verdict };
        caller.fill(&mut draft.rows, &draft.types, &sequences)?;
        draft.validate(&computed, &mut verdict)?;
        draft.shorten(schema, &all, &mut verdict)?;
        let widths = draft.widths(schema, &all, &mut verdict)?;
        verdict.finish()?;
        schema.columns.iter_mut().zip(widths.show()).for_each(|(column, ty)| column.ty = ty);
        self.catalog.check_widths(schema)?;
        Ok(self.catalog.rewrite(at, schema, draft.into_stream(), self.storage)?)
    }

    fn apply(&mut self, Effects { dropped, changed }: Effects) -> Result<()> {
        for schema in changed {
            let at = self.catalog.position_of_id(schema.id).ok_or(DAMAGED)?;
            self.catalog.reshape(at, schema, self.storage)?;
        }
        dropped.iter().try_for_each(|name| {
            self.catalog.drop_table(self.catalog.existing(name)?, self.storage)
        })
    }
}

/// A client in this process may have left literals in its schema, which others would then be sent.
fn public(mut schema: TableSchema) -> TableSchema {
    schema.reveal(&[]);
    schema
}
