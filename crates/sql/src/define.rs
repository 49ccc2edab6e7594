//! `CREATE TABLE`.

use oubliette_protocol::{Action, Column, ColumnDefault, Failure, Result};
use oubliette_protocol::{SqlState, StorageMethod, TableSchema, Type};
use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use sqlparser::ast::{self, ColumnOption, DataType, GeneratedAs, TableConstraint};

use crate::constraint;
use crate::derive::NO_TYPE;
use crate::names::{self, fold, object_name, refuse, unsupported};
use crate::parse::is_among;
use crate::planner::Planner;
use crate::sequence::SequenceOptions;
use crate::types::Declared;

/// PostgreSQL's options for storage that mean nothing here, beside those that start with `autovacuum_`.
pub(crate) const HINTS: &str = "fillfactor parallel_workers toast_tuple_target \
    vacuum_index_cleanup vacuum_truncate deduplicate_items";

impl Planner<'_> {
    pub(crate) fn create_table(&mut self, create: &ast::CreateTable) -> Result<()> {
        let mut schema = self.new_relation(&create.name, create.temporary)?;
        if self.is_made(&schema, create.if_not_exists) {
            return Ok(());
        }
        if let ast::CreateTableOptions::With(options) = &create.table_options {
            options.iter().try_for_each(|option| read_option(option, &mut schema))?;
        }
        if let Some(query) = &create.query {
            let is_bare =
                |it: &ast::ColumnDef| it.data_type.to_string() == NO_TYPE && it.options.is_empty();
            let is_plain = create.columns.iter().all(is_bare) && create.constraints.is_empty();
            refuse(&[(!is_plain, "a type or a constraint in CREATE TABLE AS")])?;
            let names = Vec::from_iter(create.columns.iter().map(|it| it.name.clone()));
            self.create_as(
                schema,
                &names,
                query,
                create.with_data.as_ref().is_none_or(|it| it.data),
            )?;
            return refuse_table_options(create);
        }
        let mut constraints = Vec::new();
        for definition in &create.columns {
            let column = self.column(&schema, definition, &mut constraints)?;
            schema.columns.push(column);
        }
        let mut constraints = Vec::from_iter(constraints.iter().chain(&create.constraints));
        // A foreign key may refer to a key of its own table that is written after it.
        constraints.sort_by_key(|each| matches!(each, TableConstraint::ForeignKey(_)));
        constraints.into_iter().try_for_each(|each| self.constrain(&mut schema, each))?;
        refuse_table_options(create)?;
        self.add_action(Action::Create(schema.into()));
        Ok(())
    }

    /// Reads a column for `table`. Its constraints join `constraints`, and any sequence is made first.
    pub(crate) fn column(
        &mut self,
        table: &TableSchema,
        definition: &ast::ColumnDef,
        constraints: &mut Vec<TableConstraint>,
    ) -> Result<Column> {
        let (name, serial) = (fold(&definition.name)?, serial_type(&definition.data_type));
        let in_column = |failure: Failure| failure.at(format_args!("column {name:?}"));
        let declared = serial
            .map_or_else(|| Declared::read(&definition.data_type), |ty| Ok(Declared::Exactly(ty)));
        let mut column = declared_column(table, &name, declared.map_err(in_column)?);
        if serial.is_some() {
            column.default = Some(ColumnDefault::Sequence(self.own_sequence(
                table,
                &mut column,
                SequenceOptions::default(),
            )?));
        }
        let conflict = |message| Err(in_column(Failure::new(SqlState::SYNTAX_ERROR, message)));
        let mut nullable = false;
        for given in &definition.options {
            match &given.option {
                ColumnOption::Null => nullable = true,
                ColumnOption::NotNull => column.not_null = true,
                ColumnOption::Default(_) | ColumnOption::Generated { .. }
                    if column.default.is_some() =>
                {
                    return conflict("there is more than one DEFAULT");
                }
                ColumnOption::Default(value) => {
                    self.set_default(&mut column, value, table.has_fixed_widths())?
                }
                ColumnOption::Generated {
                    generated_as,
                    sequence_options: Some(options),
                    generation_expr: None,
                    ..
                } => {
                    let sequence =
                        self.own_sequence(table, &mut column, SequenceOptions::of(options)?)?;
                    column.default = Some(ColumnDefault::Identity {
                        sequence,
                        always: *generated_as == GeneratedAs::Always,
                    });
                }
                _ => constraints
                    .push(constraint::of_column(&definition.name, given).ok_or_else(|| {
                        in_column(unsupported("the constraint or option", given))
                    })?),
            }
        }
        if nullable && column.not_null {
            conflict("NULL conflicts with NOT NULL")
        } else {
            Ok(column)
        }
    }
}

/// A new column of `table` that is `declared` so, at the width with which it starts.
pub(crate) fn declared_column(table: &TableSchema, name: &str, declared: Declared) -> Column {
    let mut column = declared.column(name);
    if let Declared::Exactly(Type::Varchar(length)) = declared {
        column.length = Some(length);
    }
    column.reset_width(table.text_width, table.pad.is_some());
    column
}

fn serial_type(written: &DataType) -> Option<Type> {
    let DataType::Custom(name, sizes) = written else { return None };
    match &*fold(names::unqualified(name).ok().filter(|_| sizes.is_empty())?).ok()? {
        "smallserial" | "serial2" => Some(Type::SmallInt),
        "serial" | "serial4" => Some(Type::Int),
        "bigserial" | "serial8" => Some(Type::BigInt),
        _ => None,
    }
}

/// Reads one option of `WITH (...)`.
pub(crate) fn read_option(option: &ast::SqlOption, schema: &mut TableSchema) -> Result<()> {
    let unknown =
        || unsupported("the table option", option).with_help("use storage, pad or text_width");
    let ast::SqlOption::KeyValue { key, value } = option else { return Err(unknown()) };
    let name = object_name(key).map_err(|_| unknown())?;
    let invalid = |rule| {
        let message = format!("the table option {name} must be {rule}");
        Failure::new(SqlState::INVALID_PARAMETER, message)
    };
    let repeated = match &*name {
        "storage" => {
            let methods = [StorageMethod::Flat, StorageMethod::Indexed, StorageMethod::Both];
            let word = option_text(value).to_ascii_lowercase();
            let method = methods.into_iter().find(|method| method.to_string() == word);
            let method = method.ok_or_else(|| invalid("'flat', 'indexed' or 'both'"))?;
            schema.declared_storage.replace(method).is_some()
        }
        "pad" => {
            let rows = option_text(value).parse().map_err(|_| invalid("a whole number of rows"))?;
            schema.pad.replace(rows).is_some()
        }
        "text_width" => {
            let bytes = option_text(value).parse().map_err(|_| invalid("a number of bytes"))?;
            schema.text_width.replace(bytes).is_some()
        }
        hint if is_among(hint, HINTS) || hint.starts_with("autovacuum_") => false,
        _ => return Err(unknown()),
    };
    if repeated { Err(invalid("given only once")) } else { Ok(()) }
}

/// The value of an option, which as in PostgreSQL may be quoted or not.
fn option_text(value: &ast::Expr) -> String {
    match value {
        ast::Expr::Value(given) => given.value.clone().into_string(),
        ast::Expr::Identifier(word) => Some(word.value.clone()),
        _ => None,
    }
    .unwrap_or_else(|| value.to_string())
}

/// This copies the columns, constraints and options, by a recursion that nothing checks. So it
/// comes after they have been read, which shows that they are shallow.
fn refuse_table_options(create: &ast::CreateTable) -> Result<()> {
    if create.on_commit.is_some() {
        return Err(Failure::unsupported("ON COMMIT"));
    }
    // The tree has some sixty other fields, so compare it with one that has none of them set.
    let options = match &create.table_options {
        with @ ast::CreateTableOptions::With(_) => with.clone(),
        _ => ast::CreateTableOptions::None,
    };
    let plain = CreateTableBuilder::new(create.name.clone())
        .table_options(options)
        .if_not_exists(create.if_not_exists)
        .temporary(create.temporary)
        .unlogged(create.unlogged)
        .global(create.global)
        .query(create.query.clone())
        .with_data(create.with_data)
        .columns(create.columns.clone())
        .constraints(create.constraints.clone())
        .build();
    if *create != plain {
        let (written, plain) = (create.to_string(), plain.to_string());
        let option = written.strip_prefix(&plain).unwrap_or(&written).trim();
        return Err(unsupported("the table option", &option));
    }
    Ok(())
}
