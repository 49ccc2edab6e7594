//! Keys and foreign keys, in `CREATE TABLE` and `ALTER TABLE`.

use oubliette_protocol::{
    Action, Constraint, Failure, Reference, Result, Rule, SqlState, TableSchema,
};
use sqlparser::ast::{self, AlterTableOperation, ReferentialAction, TableConstraint};

use crate::define::key_columns;
use crate::names::{self, fold, object_name, refuse, unsupported};

pub(crate) fn alter_table(alter: &ast::AlterTable, tables: &[TableSchema]) -> Result<Action> {
    let ast::AlterTable {
        name,
        if_exists,
        only: _,
        operations,
        location,
        on_cluster,
        table_type,
        end_token: _,
    } = alter;
    refuse(&[
        (*if_exists, "ALTER TABLE IF EXISTS"),
        (location.is_some() || on_cluster.is_some(), "an option on ALTER TABLE"),
        (table_type.is_some(), "ALTER of that kind of table"),
    ])?;
    let [operation] = &operations[..] else {
        return Err(Failure::unsupported("several changes in one ALTER TABLE"));
    };
    let schema = names::table(tables, name)?;
    let table = schema.name.clone();
    match operation {
        AlterTableOperation::AddConstraint { constraint, not_valid } => {
            refuse(&[(*not_valid, "NOT VALID")])?;
            let constraint = read(constraint, schema, tables)?;
            Ok(Action::AddConstraint { table, constraint, if_not_exists: false })
        }
        AlterTableOperation::DropConstraint { if_exists, name, drop_behavior } => {
            refuse(&[(*drop_behavior == Some(ast::DropBehavior::Cascade), "CASCADE")])?;
            Ok(Action::DropConstraint { table, name: fold(name)?.into(), if_exists: *if_exists })
        }
        other => Err(unsupported("ALTER TABLE", other)),
    }
}

/// A column's option as the table constraint that it is short for, if it is one.
pub(crate) fn of_column(
    column: &ast::Ident,
    ast::ColumnOptionDef { name, option }: &ast::ColumnOptionDef,
) -> Option<TableConstraint> {
    let (name, columns) = (name.clone(), vec![column.clone().into()]);
    Some(match option {
        ast::ColumnOption::PrimaryKey(key) => {
            TableConstraint::PrimaryKey(ast::PrimaryKeyConstraint { name, columns, ..key.clone() })
        }
        ast::ColumnOption::Unique(key) => {
            TableConstraint::Unique(ast::UniqueConstraint { name, columns, ..key.clone() })
        }
        ast::ColumnOption::ForeignKey(key) => {
            let columns = vec![column.clone()];
            TableConstraint::ForeignKey(ast::ForeignKeyConstraint { name, columns, ..key.clone() })
        }
        _ => return None,
    })
}

/// A constraint for `table`, named as PostgreSQL would name it unless it has a name.
pub(crate) fn read(
    constraint: &TableConstraint,
    table: &TableSchema,
    tables: &[TableSchema],
) -> Result<Constraint> {
    let (name, columns, rule, characteristics) = match constraint {
        TableConstraint::PrimaryKey(ast::PrimaryKeyConstraint {
            name,
            index_name: None,
            index_type: None,
            columns,
            include,
            index_options,
            characteristics,
        }) if include.is_empty() && index_options.is_empty() => {
            (name, key_columns(table, columns)?, Rule::PrimaryKey, characteristics)
        }
        TableConstraint::Unique(ast::UniqueConstraint {
            name,
            index_name: None,
            index_type_display: ast::KeyOrIndexDisplay::None,
            index_type: None,
            columns,
            include,
            index_options,
            characteristics,
            nulls_distinct: ast::NullsDistinctOption::None | ast::NullsDistinctOption::Distinct,
        }) if include.is_empty() && index_options.is_empty() => {
            (name, key_columns(table, columns)?, Rule::Unique, characteristics)
        }
        TableConstraint::ForeignKey(key) if key.index_name.is_none() => {
            let rule = Rule::References(reference(key, table, tables)?);
            (&key.name, positions(table, &key.columns)?, rule, &key.characteristics)
        }
        other => return Err(unsupported("the constraint", other)),
    };
    if let Some(ast::ConstraintCharacteristics { deferrable, initially, enforced }) =
        characteristics
    {
        refuse(&[
            (*deferrable == Some(true), "DEFERRABLE"),
            (*initially == Some(ast::DeferrableInitial::Deferred), "INITIALLY DEFERRED"),
            (*enforced == Some(false), "NOT ENFORCED"),
        ])?;
    }
    let name = match (name, &rule) {
        (Some(name), _) => fold(name)?.into_owned(),
        (None, Rule::PrimaryKey) => table.constraint_name(&[], "pkey", tables),
        (None, Rule::References(_)) => table.constraint_name(&columns, "fkey", tables),
        (None, _) => table.constraint_name(&columns, "key", tables),
    };
    Ok(Constraint { name, columns, rule })
}

fn reference(
    key: &ast::ForeignKeyConstraint,
    table: &TableSchema,
    tables: &[TableSchema],
) -> Result<Reference> {
    for (event, action) in [("DELETE", key.on_delete), ("UPDATE", key.on_update)] {
        match action {
            None | Some(ReferentialAction::NoAction | ReferentialAction::Restrict) => {}
            Some(other) => return Err(Failure::unsupported(format!("ON {event} {other}"))),
        }
    }
    let simple = matches!(key.match_kind, None | Some(ast::ConstraintReferenceMatchKind::Simple));
    refuse(&[(!simple, "MATCH FULL or PARTIAL")])?;
    let parent = match object_name(&key.foreign_table)? == table.name {
        true => table,
        false => names::table(tables, &key.foreign_table)?,
    };
    let columns = match (&key.referred_columns[..], parent.primary_key()) {
        ([], Some(primary)) => primary.columns.clone(),
        ([], None) => {
            let message = format!("table {:?} has no primary key to refer to", parent.name);
            return Err(Failure::new(SqlState::UNDEFINED_OBJECT, message));
        }
        (listed, _) => positions(parent, listed)?,
    };
    let restricts_update = key.on_update == Some(ReferentialAction::Restrict);
    Ok(Reference { table: parent.name.clone(), columns, restricts_update })
}

fn positions(table: &TableSchema, columns: &[ast::Ident]) -> Result<Vec<usize>> {
    columns.iter().map(|ident| names::column(table, ident)).collect()
}
