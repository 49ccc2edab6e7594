//! `CREATE` and `DROP`.

use oubliette_protocol::{Action, Column, Failure, Index, Result, TableSchema};
use sqlparser::ast::helpers::stmt_create_table::CreateTableBuilder;
use sqlparser::ast::{self, ColumnOption, IndexType, ObjectType, OrderBySort};

use crate::names::{self, fold, object_name, refuse, unsupported};
use crate::types::Declared;

pub(crate) fn create_table(create: &ast::CreateTable) -> Result<Action> {
    let name = object_name(&create.name)?;
    let columns = create.columns.iter().map(column).collect::<Result<_>>()?;
    if let Some(constraint) = create.constraints.first() {
        return Err(unsupported("the constraint", constraint));
    }
    refuse(&[(create.query.is_some(), "CREATE TABLE AS")])?;
    // The tree has some sixty other fields, so compare it with one that has none of them set.
    let plain = CreateTableBuilder::new(create.name.clone())
        .if_not_exists(create.if_not_exists)
        .columns(create.columns.clone())
        .build();
    if *create != plain {
        let (written, plain) = (create.to_string(), plain.to_string());
        let option = written.strip_prefix(&plain).unwrap_or(&written).trim();
        return Err(unsupported("the table option", &option));
    }
    let schema = TableSchema::new(name, columns);
    Ok(Action::CreateTable { schema, if_not_exists: create.if_not_exists })
}

fn column(ast::ColumnDef { name, data_type, options }: &ast::ColumnDef) -> Result<Column> {
    let name = fold(name)?;
    let ty = match options.iter().find(|given| !matches!(given.option, ColumnOption::Null)) {
        Some(option) => Err(unsupported("the constraint or option", option)),
        None => Declared::read(data_type).and_then(Declared::of_column),
    };
    let ty = ty.map_err(|failure| failure.at(format_args!("column {name:?}")))?;
    Ok(Column::new(name, ty))
}

pub(crate) fn create_index(create: &ast::CreateIndex, tables: &[TableSchema]) -> Result<Action> {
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
        (*unique, "a UNIQUE index"),
        (*concurrently || *r#async, "CREATE INDEX CONCURRENTLY"),
        (
            !matches!(using, None | Some(IndexType::BTree)),
            "an index USING a method other than btree",
        ),
        (!include.is_empty(), "INCLUDE"),
        (nulls_distinct.is_some(), "NULLS DISTINCT"),
        (predicate.is_some(), "a partial index"),
        (with.len() + index_options.len() + alter_options.len() > 0, "an index option"),
    ])?;
    let [key] = &columns[..] else {
        return Err(Failure::unsupported("an index on several columns"));
    };
    let table = names::table(tables, table_name)?;
    let column = names::column(table, key_column(key)?)?;
    let name = match name {
        Some(name) => object_name(name)?.into_owned(),
        None => table.index_name(&table.columns[column].name, tables),
    };
    let (table, index) = (table.name.clone(), Index::new(name, column));
    Ok(Action::CreateIndex { table, index, if_not_exists: *if_not_exists })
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

pub(crate) fn drop(statement: &ast::Statement, tables: &[TableSchema]) -> Result<Action> {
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
