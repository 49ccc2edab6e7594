//! `ALTER TABLE`. All the changes of one statement become one new definition, and at most one rewrite.

use oubliette_protocol::{
    Action, Alteration, Column, ColumnDefault, Constraint, Failure, Index, Origin, Result, Rule,
    SqlState, TableSchema, quote,
};
use sqlparser::ast::{self, Ident};
use sqlparser::keywords::Keyword;
use sqlparser::parser::Parser;

use crate::assign::Given;
use crate::define::read_option;
use crate::expr::{Binder, Typed};
use crate::index::rename_index;
use crate::names::{self, fold, refuse};
use crate::planner::Planner;
use crate::reader::Reader;
use crate::row::RowScope;
use crate::sequence::SequenceOptions;
use crate::types::Declared;

/// A statement under way.
struct Altering<'a> {
    old: &'a TableSchema,
    new: Alteration,
    /// The sequences that go with a column or an identity.
    unowned: Vec<String>,
}

impl<'a> Planner<'a> {
    pub(crate) fn alter_table(&mut self, reader: &mut Reader) -> Result<()> {
        let if_exists = reader.take("IF EXISTS");
        reader.take("ONLY");
        let Some(old) = self.existing(&reader.name()?, if_exists)? else { return reader.skip() };
        if reader.take("RENAME TO") {
            return self.rename(old, reader);
        }
        let mut table =
            Altering { old: old.expect("table")?, new: Alteration::of(old), unowned: Vec::new() };
        reader.list(|reader| {
            self.charge(old.columns.len()).and_then(|()| self.change(&mut table, reader))
        })?;
        self.add_action(Action::Alter(table.new.into()));
        if !table.unowned.is_empty() {
            self.add_action(Action::Drop { names: table.unowned, cascade: false });
        }
        Ok(())
    }

    /// What follows `RENAME TO`.
    pub(crate) fn rename(&mut self, table: &TableSchema, reader: &mut Reader) -> Result<()> {
        self.add_action(Action::Rename {
            table: table.name.clone(),
            name: fold(&reader.ident()?)?.into(),
        });
        Ok(())
    }

    fn change(&mut self, table: &mut Altering<'a>, reader: &mut Reader) -> Result<()> {
        let schema = &mut table.new.schema;
        if reader.take("ADD") {
            match reader.read(Parser::parse_optional_table_constraint)? {
                Some(constraint) => {
                    refuse(&[(reader.sees("NOT VALID"), "NOT VALID")])?;
                    self.constrain(schema, &constraint)
                }
                None => self.add_column(table, reader),
            }
        } else if reader.take("DROP CONSTRAINT") {
            let (if_exists, name) = (reader.take("IF EXISTS"), reader.ident()?);
            table.new.cascade |= reader.cascades();
            match constraint_named(&table.new.schema, &name) {
                Ok(name) => remove_named(&mut table.new, &name, false),
                Err(failure) => {
                    if if_exists {
                        Ok(())
                    } else {
                        Err(failure)
                    }
                }
            }
        } else if reader.take("DROP") {
            reader.take("COLUMN");
            let (if_exists, name) = (reader.take("IF EXISTS"), reader.ident()?);
            table.new.cascade |= reader.cascades();
            match names::column(&table.new.schema, &name) {
                Ok(at) => table.drop_column(at),
                Err(failure) => {
                    if if_exists {
                        Ok(())
                    } else {
                        Err(failure)
                    }
                }
            }
        } else if reader.take("ALTER") {
            refuse(&[(reader.sees("CONSTRAINT"), "ALTER CONSTRAINT")])?;
            reader.take("COLUMN");
            let at = names::column(schema, &reader.ident()?)?;
            self.alter_column(table, at, reader)
        } else if reader.take("RENAME CONSTRAINT") {
            let old = constraint_named(schema, &reader.ident()?)?;
            let new = reader.expect("TO").and_then(|()| reader.ident())?;
            let new = fold(&new)?;
            if schema.constraint(&old).is_some_and(Constraint::is_key) {
                rename_index(schema, &old, &new);
            }
            schema
                .constraints
                .iter_mut()
                .filter(|it| it.name == old)
                .for_each(|it| it.name = new.to_string());
            Ok(())
        } else if reader.take("RENAME") {
            reader.take("COLUMN");
            let at = names::column(schema, &reader.ident()?)?;
            let new = reader.expect("TO").and_then(|()| reader.ident())?;
            crate::check::rename_column(schema, at, &fold(&new)?)
        } else if reader.take("VALIDATE CONSTRAINT") {
            constraint_named(schema, &reader.ident()?).map(drop)
        } else if reader.sees("SET (") {
            set_options(schema, &reader.read(|parser| parser.parse_options(Keyword::SET))?)
        } else {
            Err(reader.unsupported("ALTER TABLE"))
        }
    }

    fn add_column(&mut self, table: &mut Altering<'a>, reader: &mut Reader) -> Result<()> {
        reader.take("COLUMN");
        let (if_not_exists, schema) = (reader.take("IF NOT EXISTS"), &mut table.new.schema);
        let (definition, mut constraints) = (reader.read(Parser::parse_column_def)?, Vec::new());
        if if_not_exists && names::column(schema, &definition.name).is_ok() {
            return Ok(());
        }
        let mut column = self.column(schema, &definition, &mut constraints)?;
        let default = self.default_of(&column, "DEFAULT")?;
        let value = self.store(default, &mut column, schema.has_fixed_widths())?.expr;
        let value = self.stored_anew(&RowScope::default(), value, "the default of a new column")?;
        schema.columns.push(column);
        table.new.origins.push(Origin { column: None, value: Some(value) });
        constraints.iter().try_for_each(|constraint| self.constrain(schema, constraint))
    }

    fn alter_column(
        &mut self,
        table: &mut Altering<'a>,
        at: usize,
        reader: &mut Reader,
    ) -> Result<()> {
        let schema = &mut table.new.schema;
        let mut column = schema.columns[at].clone();
        let is_identity = matches!(column.default, Some(ColumnDefault::Identity { .. }));
        let fault = |state, what: &str| {
            Err(Failure::new(state, format!("column {:?} {what}", schema.columns[at].name)))
        };
        let is_in_key = schema.primary_key().is_some_and(|key| key.columns.contains(&at));
        if is_identity
            && ["SET DEFAULT", "DROP DEFAULT", "DROP NOT NULL"].iter().any(|it| reader.sees(it))
        {
            return fault(SqlState::SYNTAX_ERROR, "is an identity");
        } else if reader.take("TYPE") || reader.take("SET DATA TYPE") {
            return self.change_type(table, at, reader);
        } else if reader.take("SET NOT NULL") {
            column.not_null = true;
        } else if reader.take("DROP NOT NULL") {
            if is_in_key {
                return fault(SqlState::INVALID_TABLE_DEFINITION, "is in a primary key");
            }
            column.not_null = false;
        } else if reader.take("SET DEFAULT") {
            self.set_default(&mut column, &reader.expr()?, schema.has_fixed_widths())?;
        } else if reader.take("DROP DEFAULT") {
            column.default = None;
        } else if reader.take("ADD GENERATED") {
            let always = generated_always(reader)?;
            reader.expect("AS IDENTITY")?;
            let mut options = SequenceOptions::default();
            if reader.take("(") {
                options = SequenceOptions::read(reader)?;
                reader.expect(")")?;
            }
            if !column.not_null || column.default.is_some() {
                return fault(
                    SqlState::NOT_IN_PREREQUISITE_STATE,
                    "must be NOT NULL, and have no default",
                );
            }
            let sequence = self.own_sequence(schema, &mut column, options)?;
            column.default = Some(ColumnDefault::Identity { sequence, always });
        } else if reader.take("DROP IDENTITY") {
            if !reader.take("IF EXISTS") && !is_identity {
                return fault(SqlState::NOT_IN_PREREQUISITE_STATE, "is no identity");
            } else if is_identity {
                column.default = None;
                table.unowned.extend(column.owns.take());
            }
        } else if let Some(ColumnDefault::Identity { sequence, always }) = &mut column.default {
            if reader.take("SET GENERATED") {
                *always = generated_always(reader)?;
            } else {
                reader.take("SET");
                self.change_sequence(
                    oubliette_protocol::find_table(self.tables, sequence)?,
                    &SequenceOptions::read(reader)?,
                )?;
            }
        } else {
            return Err(reader.unsupported("ALTER COLUMN"));
        }
        schema.columns[at] = column;
        Ok(())
    }

    fn change_type(
        &mut self,
        table: &mut Altering<'a>,
        at: usize,
        reader: &mut Reader,
    ) -> Result<()> {
        let declared = Declared::read(&reader.read(Parser::parse_data_type)?)?;
        refuse(&[(reader.sees("COLLATE"), "COLLATE")])?;
        let using = reader.take("USING").then(|| reader.expr()).transpose()?;
        let Some(from) = table.new.kept(at) else {
            return Err(Failure::unsupported(
                "changing the type of a column that is new or has been changed",
            ));
        };
        let schema = &mut table.new.schema;
        let (before, is_fixed) = (schema.columns[at].clone(), schema.has_fixed_widths());
        let mut column = crate::define::declared_column(schema, &before.name, declared);
        (column.not_null, column.owns) = (before.not_null, before.owns.clone());
        let most = |column: &Column| column.most_characters().unwrap_or(u16::MAX);
        let is_same = column.ty.is_like(before.ty) && !column.ty.is_char() && column.ty.is_text();
        if using.is_none()
            && (is_same && most(&column) >= most(&before) || column.declared() == before.declared())
        {
            column.ty = column.ty.at_least(before.ty);
        } else {
            let row = self.row_scope(table.old, &table.old.types(), table.old.bare_name(), 0)?;
            let value = match &using {
                Some(using) => Binder::new(self, &row.slots, "USING").bind(using)?,
                None => Typed::column(&row.slots[from]).into(),
            };
            let value =
                self.store(Given::Value(value), &mut column, is_fixed).map_err(|failure| {
                    if using.is_none() {
                        failure.with_help("say how to convert it, with USING")
                    } else {
                        failure
                    }
                })?;
            table.new.origins[at].value = Some(self.stored_anew(&row, value.expr, "USING")?);
        }
        match before.constant() {
            Some(value) => self.convert_default(&mut column, (&before, value), is_fixed)?,
            None => {
                (column.default, column.hidden) = (before.default.clone(), before.hidden.clone())
            }
        }
        if let Some(ColumnDefault::Identity { sequence, .. }) = &before.default {
            let options = SequenceOptions { ty: Some(column.ty), ..SequenceOptions::default() };
            self.change_sequence(oubliette_protocol::find_table(self.tables, sequence)?, &options)?;
        }
        schema.columns[at] = column;
        self.plan_checks_again(schema, at)
    }
}

impl Altering<'_> {
    /// Drops the column at `at`, and each index and constraint that has it.
    fn drop_column(&mut self, at: usize) -> Result<()> {
        let schema = &mut self.new.schema;
        self.unowned.extend(schema.columns.remove(at).owns);
        self.new.origins.remove(at);
        schema.constraints.retain(|each| !each.columns.contains(&at));
        let shift = |column: &mut usize| *column -= usize::from(*column > at);
        for indexes in [&mut schema.indexes, &mut schema.aliases] {
            indexes.retain(|index| !index.columns().contains(&at));
            let columns =
                indexes.iter_mut().flat_map(|it| it.rest.iter_mut().chain([&mut it.column]));
            columns.for_each(shift);
        }
        drop_dependents(&mut self.new)?;
        let schema = &mut self.new.schema;
        for Constraint { columns, rule, .. } in &mut schema.constraints {
            columns.iter_mut().for_each(shift);
            if let Rule::References(to) = rule
                && to.table == schema.name
            {
                to.columns.iter_mut().for_each(shift);
            }
        }
        Ok(())
    }
}

/// Drops the constraint, or else the `index`, of this name, and the index or key that shares it.
pub(crate) fn remove_named(table: &mut Alteration, name: &str, index: bool) -> Result<()> {
    let schema = &mut table.schema;
    if index || schema.constraint(name).is_some_and(Constraint::is_key) {
        let is_other = |index: &Index| index.name != name;
        schema.indexes.retain(is_other);
        schema.aliases.retain(is_other);
    }
    schema.constraints.retain(|each| each.name != name || index && !each.is_key());
    drop_dependents(table)
}

/// Drops the table's foreign keys to a key of its own that has gone, or fails without `CASCADE`.
fn drop_dependents(table: &mut Alteration) -> Result<()> {
    let schema = &mut table.schema;
    let has_no_key = |each: &Constraint| {
        each.reference()
            .is_some_and(|to| to.table == schema.name && schema.key_on(&to.columns).is_none())
    };
    let lost = Vec::from_iter(schema.constraints.iter().filter(|it| has_no_key(it)).cloned());
    if let (Some(Constraint { name, .. }), false) = (lost.first(), table.cascade) {
        let message = format!("foreign key {name:?} of table {:?} depends on that", schema.name);
        return Err(Failure::new(SqlState::HAS_DEPENDENTS, message).with_help("use CASCADE"));
    }
    schema.constraints.retain(|each| !lost.contains(each));
    Ok(())
}

fn constraint_named(table: &TableSchema, ident: &Ident) -> Result<String> {
    let name = fold(ident)?;
    table.constraint(&name).map(|constraint| constraint.name.clone()).ok_or_else(|| {
        let message = format!("table {:?} has no constraint {}", table.name, quote(&name));
        Failure::new(SqlState::UNDEFINED_OBJECT, message)
    })
}

fn generated_always(reader: &mut Reader) -> Result<bool> {
    if reader.take("ALWAYS") { Ok(true) } else { reader.expect("BY DEFAULT").map(|()| false) }
}

/// `SET (...)`, of which only `text_width` changes anything. No column grows narrower by it.
fn set_options(table: &mut TableSchema, options: &[ast::SqlOption]) -> Result<()> {
    let mut given = TableSchema::new("", Vec::new());
    options.iter().try_for_each(|option| read_option(option, &mut given))?;
    refuse(&[(
        (given.pad, given.declared_storage) != (None, None),
        "changing the storage or the pad",
    )])?;
    if given.text_width.is_some() {
        table.text_width = given.text_width;
        for column in &mut table.columns {
            let before = column.ty;
            column.reset_width(given.text_width, false);
            column.ty = column.ty.at_least(before);
        }
    }
    Ok(())
}
