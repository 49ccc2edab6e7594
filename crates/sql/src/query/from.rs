//! `FROM`, and the names that it brings into scope.

use std::borrow::Cow;

use oubliette_protocol::{Failure, Result, SqlState, TableSchema, quote};
use sqlparser::ast::{self, JoinConstraint, TableFactor};

use super::join::{WrittenJoin, read_join};
use super::{Relation, Slot};
use crate::expr::Detail;
use crate::logical::Node;
use crate::names::{fold, located, refuse, unknown_column, unsupported};
use crate::planner::Planner;

impl<'a> Planner<'a> {
    pub(crate) fn from<'q>(&mut self, from: &'q [ast::TableWithJoins]) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        let Some((first, rest)) = from.split_first() else {
            return Ok(Relation { node: Node::OneRow, slots: Vec::new() });
        };
        let around = std::mem::take(&mut self.subqueries.lateral);
        let all = rest.iter().try_fold(self.joins(first)?, |left, next| {
            let right = self.beside(&left, WrittenJoin::Inner, |planner| planner.joins(next))?;
            self.join(left, right, WrittenJoin::Inner, &JoinConstraint::None)
        });
        self.subqueries.lateral = around;
        all
    }

    fn joins<'q>(&mut self, tables: &'q ast::TableWithJoins) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        let mut left = self.factor(&tables.relation)?;
        for ast::Join { relation, global, join_operator } in &tables.joins {
            refuse(&[(*global, "GLOBAL JOIN")])?;
            let (kind, constraint) = read_join(join_operator)?;
            let right = self.beside(&left, kind, |planner| planner.factor(relation))?;
            left = self.join(left, right, kind, constraint)?;
        }
        Ok(left)
    }

    fn factor<'q>(&mut self, factor: &'q TableFactor) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        let (mut relation, alias) = match factor {
            TableFactor::Table {
                name,
                alias,
                args,
                with_hints,
                version,
                with_ordinality,
                partitions,
                json_path,
                sample,
                index_directives,
                inheritance,
            } => {
                refuse(&[
                    (args.as_ref().is_some_and(|it| it.settings.is_some()), "SETTINGS"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (*with_ordinality && args.is_none(), "WITH ORDINALITY on a table"),
                    (inheritance.is_some(), "ONLY or * on a table"),
                    (!with_hints.is_empty() || !index_directives.is_empty(), "a table hint"),
                    (version.is_some(), "a table version"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "a path after a table"),
                ])?;
                if let Some(ast::TableFunctionArgs { args, .. }) = args {
                    (self.function_rows((name, args), alias.as_ref(), *with_ordinality)?, alias)
                } else if let Some(relation) = self.named_query(name)? {
                    (relation, alias)
                } else {
                    (self.named_relation(name)?, alias)
                }
            }
            TableFactor::Function { lateral: _, name, args, with_ordinality, alias } => {
                (self.function_rows((name, args), alias.as_ref(), *with_ordinality)?, alias)
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse(&[(sample.is_some(), "TABLESAMPLE")])?;
                let bind = |planner: &mut Self| planner.query(subquery, &[]);
                (if *lateral { self.laterally(bind) } else { bind(self) }?, alias)
            }
            TableFactor::UNNEST {
                alias, array_exprs, with_ordinality, with_offset: false, ..
            } => (self.unnest(array_exprs, *with_ordinality, alias.as_ref())?, alias),
            TableFactor::NestedJoin { table_with_joins, alias } => {
                refuse(&[(alias.is_some(), "an alias for a join")])?;
                return self.joins(table_with_joins);
            }
            other => return Err(unsupported("in FROM,", other)),
        };
        self.spend_on_slots(relation.slots.len())?;
        if let Some(alias) = alias {
            rename(&mut relation.slots, alias)?;
        }
        Ok(relation)
    }

    pub(super) fn scan(&mut self, schema: &'a TableSchema) -> Relation<'a> {
        let table =
            self.tables.iter().position(|other| other.name == schema.name).unwrap_or_default();
        let columns = self.columns.add_table(table, schema.types());
        let key = schema.primary_key().map_or(&[][..], |key| &key.columns);
        let slots = schema.columns.iter().zip(&columns).enumerate().map(|(at, (column, &id))| {
            let slot =
                Slot::new(Cow::Borrowed(&column.name), column.ty, Detail::of_column(column), id);
            Slot { table: Some(Cow::Borrowed(&schema.name)), is_key: key.contains(&at), ..slot }
        });
        Relation { slots: slots.collect(), node: Node::Scan { table, columns } }
    }
}

pub(super) fn rename<'q>(slots: &mut [Slot<'q>], alias: &'q ast::TableAlias) -> Result<()> {
    let ast::TableAlias { explicit: _, name, columns, at } = alias;
    refuse(&[(at.is_some(), "AT in an alias")])?;
    let table = fold(name)?;
    if columns.len() > slots.len() {
        let (names, count) = (columns.len(), slots.len());
        let message = format!("{} names {names} columns, but has {count}", quote(&table));
        return Err(Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message));
    }
    for (slot, ast::TableAliasColumnDef { name, data_type }) in slots.iter_mut().zip(columns) {
        refuse(&[(data_type.is_some(), "a type in an alias")])?;
        slot.name = fold(name)?;
    }
    slots.iter_mut().for_each(|slot| slot.table = Some(table.clone()));
    Ok(())
}

/// The slots of the table that `qualifier` names, or all that need no such name, each with its position.
pub(super) fn qualified<'s, 'q>(
    slots: &'s [Slot<'q>],
    qualifier: Option<&'s ast::Ident>,
) -> Result<impl Iterator<Item = (usize, &'s Slot<'q>)> + Clone> {
    let table = qualifier.map(fold).transpose()?;
    if let (Some(ident), Some(name)) = (qualifier, &table)
        && !slots.iter().any(|slot| slot.table == table)
    {
        let message = format!("there is no table {} in FROM", quote(name));
        return Err(located(Failure::new(SqlState::UNDEFINED_TABLE, message), ident.span.start));
    }
    Ok(slots.iter().enumerate().filter(move |(_, slot)| match table {
        None => slot.rank.is_some(),
        Some(_) => slot.table == table,
    }))
}

/// The position of the one slot that `column` or `table.column` names.
pub(crate) fn resolve(slots: &[Slot<'_>], names: &[ast::Ident]) -> Result<usize> {
    let (qualifier, ident) = match names {
        [column] => (None, column),
        [table, column] | [_, table, column] => (Some(table), column),
        _ => return Err(Failure::unsupported("a column name with a schema")),
    };
    let name = fold(ident)?;
    let visible = qualified(slots, qualifier)?;
    let mut found = visible.clone().filter(|(_, slot)| slot.name == name);
    let failure = match (found.next(), found.next()) {
        (Some((at, _)), None) => return Ok(at),
        (Some(_), Some(_)) => ambiguous(&name),
        (None, _) => unknown_column(&name, visible.map(|(_, slot)| &*slot.name)),
    };
    Err(located(failure, ident.span.start))
}

pub(super) fn ambiguous(name: &str) -> Failure {
    Failure::new(SqlState::AMBIGUOUS_COLUMN, format!("the name {} is ambiguous", quote(name)))
}
