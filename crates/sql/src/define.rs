//! `CREATE` and `DROP`.

use oubliette_protocol::{Action, Column, Constraint, Failure, Index, Result, Rule};
use oubliette_protocol::{SqlState, StorageMethod, TableSchema};
use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use sqlparser::ast::{self, ColumnOption, IndexType, ObjectType, OrderBySort, TableConstraint};

use crate::constraint;
use crate::expr::{Binder, Term};
use crate::names::{self, fold, object_name, refuse, unsupported};
use crate::planner::Planner;
use crate::types::Declared;

impl Planner<'_> {
    /// Plans any statement but a query.
    pub(crate) fn write(&mut self, statement: &ast::Statement) -> Result<Action> {
        match statement {
            ast::Statement::Insert(insert) => self.insert(insert),
            ast::Statement::Update(update) => self.update(update),
            ast::Statement::Delete(delete) => self.delete(delete),
            ast::Statement::CreateTable(create) => self.create_table(create),
            ast::Statement::CreateIndex(create) => create_index(create, self.tables),
            ast::Statement::AlterTable(alter) => constraint::alter_table(alter, self.tables),
            ast::Statement::Drop { .. } => drop(statement, self.tables),
            other => Err(unsupported("the statement", other)),
        }
    }

    fn create_table(&mut self, create: &ast::CreateTable) -> Result<Action> {
        refuse(&[(create.query.is_some(), "CREATE TABLE AS")])?;
        let mut schema = TableSchema::new(object_name(&create.name)?, Vec::new());
        let mut constraints = Vec::new();
        for definition in &create.columns {
            let name = fold(&definition.name)?;
            let column = self.column(&name, definition, &mut constraints);
            schema
                .columns
                .push(column.map_err(|failure| failure.at(format_args!("column {name:?}")))?);
        }
        if let ast::CreateTableOptions::With(options) = &create.table_options {
            options.iter().try_for_each(|option| read_option(option, &mut schema))?;
        }
        let mut constraints = Vec::from_iter(constraints.iter().chain(&create.constraints));
        // A foreign key may refer to a key of its own table that is written after it.
        constraints.sort_by_key(|each| matches!(each, TableConstraint::ForeignKey(_)));
        for each in constraints {
            self.charge(schema.constraints.len())?;
            schema.constraints.push(constraint::read(each, &schema, self.tables)?);
        }
        refuse_table_options(create)?;
        Ok(Action::CreateTable { schema, if_not_exists: create.if_not_exists })
    }

    /// Reads a column. Its default becomes the next parameter, and its keys join `constraints`.
    fn column(
        &mut self,
        name: &str,
        definition: &ast::ColumnDef,
        constraints: &mut Vec<TableConstraint>,
    ) -> Result<Column> {
        let mut column = Declared::read(&definition.data_type)?.column(name)?;
        let (ty, mut nullable) = (column.ty, false);
        let conflict = |message| Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        for given in &definition.options {
            match &given.option {
                ColumnOption::Null => nullable = true,
                ColumnOption::NotNull => column.not_null = true,
                ColumnOption::Default(_) if column.has_default => {
                    return conflict("there is more than one DEFAULT");
                }
                ColumnOption::Default(value) => {
                    let value = Binder::new(self, &[], "DEFAULT").bind(value)?;
                    refuse(&[(!matches!(value, Term::Literal(_)), "a DEFAULT that is computed")])?;
                    self.assign(value, ty)?;
                    column.has_default = true;
                }
                _ => constraints.push(
                    constraint::of_column(&definition.name, given)
                        .ok_or_else(|| unsupported("the constraint or option", given))?,
                ),
            }
        }
        if nullable && column.not_null {
            conflict("NULL conflicts with NOT NULL")
        } else {
            Ok(column)
        }
    }
}

/// Reads one option of `WITH (...)`.
fn read_option(option: &ast::SqlOption, schema: &mut TableSchema) -> Result<()> {
    let unknown =
        || unsupported("the table option", option).with_help("use storage = ... or pad = ...");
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
    // The tree has some sixty other fields, so compare it with one that has none of them set.
    let options = match &create.table_options {
        with @ ast::CreateTableOptions::With(_) => with.clone(),
        _ => ast::CreateTableOptions::None,
    };
    let plain = CreateTableBuilder::new(create.name.clone())
        .table_options(options)
        .if_not_exists(create.if_not_exists)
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

fn create_index(create: &ast::CreateIndex, tables: &[TableSchema]) -> Result<Action> {
    let ast::CreateIndex {
        name,
        table_name,
        using,
        columns,
        unique,
        concurrently,
        r#async,
        if_not_exists,
        include,
        nulls_distinct,
        with,
        predicate,
        index_options,
        alter_options,
    } = create;
    refuse(&[
        (*concurrently || *r#async, "CREATE INDEX CONCURRENTLY"),
        (
            !matches!(using, None | Some(IndexType::BTree)),
            "an index USING a method other than btree",
        ),
        (!include.is_empty(), "INCLUDE"),
        (*nulls_distinct == Some(false), "NULLS NOT DISTINCT"),
        (predicate.is_some(), "a partial index"),
        (with.len() + index_options.len() + alter_options.len() > 0, "an index option"),
    ])?;
    let schema = names::table(tables, table_name)?;
    let columns = key_columns(schema, columns)?;
    let name = match name {
        Some(name) => object_name(name)?.into_owned(),
        None => schema.constraint_name(&columns, "idx", tables),
    };
    let (table, if_not_exists) = (schema.name.clone(), *if_not_exists);
    match columns[..] {
        _ if *unique => {
            let constraint = Constraint { name, columns, rule: Rule::UniqueIndex };
            Ok(Action::AddConstraint { table, constraint, if_not_exists })
        }
        [column] => {
            Ok(Action::CreateIndex { table, index: Index::new(name, column), if_not_exists })
        }
        _ => Err(Failure::unsupported("an index on several columns")),
    }
}

/// The positions in `table` of the columns of an index or a key.
pub(crate) fn key_columns(table: &TableSchema, keys: &[ast::IndexColumn]) -> Result<Vec<usize>> {
    keys.iter().map(|key| names::column(table, key_column(key)?)).collect()
}

fn key_column(key: &ast::IndexColumn) -> Result<&ast::Ident> {
    use ast::{Expr, IndexColumn, OrderByExpr, OrderByOptions};
    let IndexColumn { column: OrderByExpr { expr, options, with_fill }, operator_class } = key;
    let OrderByOptions { sort, nulls_first } = options;
    refuse(&[
        (operator_class.is_some(), "an operator class"),
        (!matches!(sort, None | Some(OrderBySort::Asc)), "a descending index"),
        (nulls_first.is_some() || with_fill.is_some(), "NULLS FIRST or LAST in an index"),
    ])?;
    match expr {
        Expr::Identifier(ident) => Ok(ident),
        _ => Err(Failure::unsupported("an index on an expression")),
    }
}

fn drop(statement: &ast::Statement, tables: &[TableSchema]) -> Result<Action> {
    let ast::Statement::Drop {
        object_type,
        if_exists,
        names,
        cascade,
        restrict: _,
        purge,
        temporary,
        table,
    } = statement
    else {
        return Err(unsupported("the statement", statement));
    };
    refuse(&[
        (*cascade, "CASCADE"),
        (*purge, "PURGE"),
        (*temporary, "DROP TEMPORARY"),
        (table.is_some(), "DROP INDEX ... ON"),
    ])?;
    let [object] = &names[..] else {
        return Err(Failure::unsupported("dropping several objects in one statement"));
    };
    let (name, if_exists) = (object_name(object)?.into_owned(), *if_exists);
    match object_type {
        ObjectType::Index => Ok(Action::DropIndex { name, if_exists }),
        ObjectType::Table if if_exists => Ok(Action::DropTable { name, if_exists }),
        ObjectType::Table => {
            names::table(tables, object).map(|_| Action::DropTable { name, if_exists })
        }
        other => Err(Failure::unsupported(format!("DROP {other}"))),
    }
}
