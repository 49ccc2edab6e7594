//! Constraints, in `CREATE TABLE` and `ALTER TABLE`.

use oubliette_protocol::{
    Constraint, Deferral, Failure, OnDelete, Reference, Result, Rule, SqlState, TableSchema,
};
use sqlparser::ast::{self, DeferrableInitial, ReferentialAction, TableConstraint};

use crate::index::key_columns;
use crate::names::{self, fold, refuse, unsupported};
use crate::planner::Planner;
use crate::reader::{Reader, kept};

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
        ast::ColumnOption::Check(check) => {
            TableConstraint::Check(ast::CheckConstraint { name, ..check.clone() })
        }
        _ => return None,
    })
}

impl Planner<'_> {
    /// Adds a constraint to `table`, named as PostgreSQL would name it unless it has a name.
    pub(crate) fn constrain(
        &mut self,
        table: &mut TableSchema,
        constraint: &TableConstraint,
    ) -> Result<()> {
        self.charge(table.constraints.len())?;
        let tables = self.tables;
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
                let rule = Rule::References(self.reference(key, table)?);
                (&key.name, positions(table, &key.columns)?, rule, &key.characteristics)
            }
            TableConstraint::Check(ast::CheckConstraint {
                name,
                expr,
                no_inherit: _,
                enforced: None,
            }) => {
                let (columns, rule) = self.check(table, &kept(&**expr, Reader::expr)?)?;
                (name, columns, rule, &None)
            }
            other => return Err(unsupported("the constraint", other)),
        };
        if let Some(ast::ConstraintCharacteristics { deferrable, initially, enforced }) =
            characteristics
        {
            refuse(&[
                (
                    (*deferrable == Some(true) || *initially == Some(DeferrableInitial::Deferred))
                        && !matches!(rule, Rule::References(_)),
                    "a DEFERRABLE key",
                ),
                (*enforced == Some(false), "NOT ENFORCED"),
            ])?;
        }
        let name = match (name, &rule) {
            (Some(name), _) => fold(name)?.into_owned(),
            (None, Rule::PrimaryKey) => table.constraint_name(&[], "pkey", tables),
            (None, Rule::References(_)) => table.constraint_name(&columns, "fkey", tables),
            (None, Rule::Check(_)) => table.constraint_name(
                if columns.len() == 1 { &columns } else { &[] },
                "check",
                tables,
            ),
            (None, _) => table.constraint_name(&columns, "key", tables),
        };
        table.constraints.push(Constraint { name, columns, rule });
        Ok(())
    }

    fn reference(&self, key: &ast::ForeignKeyConstraint, table: &TableSchema) -> Result<Reference> {
        use ReferentialAction::{Cascade, NoAction, Restrict, SetNull};
        let on_delete = match key.on_delete {
            None | Some(NoAction) => OnDelete::NoAction,
            Some(Restrict) => OnDelete::Restrict,
            Some(Cascade) => OnDelete::Cascade,
            Some(SetNull) => OnDelete::SetNull,
            Some(other) => return Err(Failure::unsupported(format!("ON DELETE {other}"))),
        };
        if let Some(other) = key.on_update.filter(|action| !matches!(action, NoAction | Restrict)) {
            return Err(Failure::unsupported(format!("ON UPDATE {other}")));
        }
        let deferral = match key.characteristics.map(|it| (it.deferrable, it.initially)) {
            Some((Some(false), Some(DeferrableInitial::Deferred))) => {
                return Err(Failure::new(
                    SqlState::SYNTAX_ERROR,
                    "INITIALLY DEFERRED needs DEFERRABLE",
                ));
            }
            Some((_, Some(DeferrableInitial::Deferred))) => Deferral::Deferred,
            Some((Some(true), _)) => Deferral::Immediate,
            _ => Deferral::Never,
        };
        let simple =
            matches!(key.match_kind, None | Some(ast::ConstraintReferenceMatchKind::Simple));
        refuse(&[(!simple, "MATCH FULL or PARTIAL")])?;
        let is_own =
            self.new_relation(&key.foreign_table, false).is_ok_and(|it| it.name == table.name)
                || table.temporary
                    && self
                        .new_relation(&key.foreign_table, true)
                        .is_ok_and(|it| it.name == table.name);
        let parent = if is_own { table } else { self.relation(&key.foreign_table)? };
        // The table may be on its way to another definition.
        let parent = if parent.name == table.name { table } else { parent };
        let columns = match (&key.referred_columns[..], parent.primary_key()) {
            ([], Some(primary)) => primary.columns.clone(),
            ([], None) => {
                let message = format!("table {:?} has no primary key to refer to", parent.name);
                return Err(Failure::new(SqlState::UNDEFINED_OBJECT, message));
            }
            (listed, _) => positions(parent, listed)?,
        };
        let restricts_update = key.on_update == Some(ReferentialAction::Restrict);
        Ok(Reference { table: parent.name.clone(), columns, restricts_update, on_delete, deferral })
    }
}

fn positions(table: &TableSchema, columns: &[ast::Ident]) -> Result<Vec<usize>> {
    columns.iter().map(|ident| names::column(table, ident)).collect()
}
