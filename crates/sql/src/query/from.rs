//! `FROM`, and the names that it brings into scope.

use std::borrow::Cow;

use oubliette_protocol::{Failure, Plan, Result, SqlState, TableSchema, quote};
use sqlparser::ast::{self, TableFactor};

use super::{Relation, Slot};
use crate::names::{self, fold, place, refuse, unknown_column, unsupported};
use crate::planner::Planner;

impl<'a> Planner<'a> {
    pub(super) fn from<'q>(&mut self, from: &'q [ast::TableWithJoins]) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        match from {
            [] => Ok(Relation { plan: Plan::OneRow, slots: Vec::new() }),
            [ast::TableWithJoins { relation, joins }] if joins.is_empty() => self.factor(relation),
            [_] => Err(Failure::unsupported("JOIN")),
            _ => Err(Failure::unsupported("a JOIN of several tables in FROM")),
        }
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
                    (args.is_some(), "a function in FROM"),
                    (sample.is_some(), "TABLESAMPLE"),
                    (*with_ordinality, "WITH ORDINALITY"),
                    (inheritance.is_some(), "ONLY or * on a table"),
                    (!with_hints.is_empty() || !index_directives.is_empty(), "a table hint"),
                    (version.is_some(), "a table version"),
                    (!partitions.is_empty(), "PARTITION"),
                    (json_path.is_some(), "a path after a table"),
                ])?;
                (scan(names::table(self.tables, name)?), alias)
            }
            TableFactor::Derived { lateral, subquery, alias, sample } => {
                refuse(&[(*lateral, "LATERAL"), (sample.is_some(), "TABLESAMPLE")])?;
                (self.query(subquery, &[])?, alias)
            }
            TableFactor::NestedJoin { .. } => return Err(Failure::unsupported("JOIN")),
            other => return Err(unsupported("in FROM,", other)),
        };
        if let Some(alias) = alias {
            rename(&mut relation.slots, alias)?;
        }
        Ok(relation)
    }
}

fn scan(table: &TableSchema) -> Relation<'_> {
    let slots = table.columns.iter().map(|column| Slot {
        table: Some(Cow::Borrowed(&table.name)),
        name: Cow::Borrowed(&column.name),
        ty: column.ty,
        shown: column.ty.digits().map_or(0, |(_, scale)| scale),
    });
    let plan =
        Plan::Scan { table: table.name.clone(), columns: (0..table.columns.len()).collect() };
    Relation { plan, slots: slots.collect() }
}

fn rename<'q>(slots: &mut [Slot<'q>], alias: &'q ast::TableAlias) -> Result<()> {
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

/// The slots of the table that `qualifier` names, or all of them, each with its position.
pub(super) fn qualified<'s, 'q>(
    slots: &'s [Slot<'q>],
    qualifier: Option<&'s ast::Ident>,
) -> Result<impl Iterator<Item = (usize, &'s Slot<'q>)> + Clone> {
    let table = qualifier.map(fold).transpose()?;
    if let (Some(ident), Some(name)) = (qualifier, &table)
        && !slots.iter().any(|slot| slot.table == table)
    {
        let message = format!("there is no table {} in FROM", quote(name));
        return Err(place(Failure::new(SqlState::UNDEFINED_TABLE, message), ident.span.start));
    }
    Ok(slots.iter().enumerate().filter(move |(_, slot)| table.is_none() || slot.table == table))
}

/// The position of the one slot that `column` or `table.column` names.
pub(crate) fn resolve(slots: &[Slot<'_>], names: &[ast::Ident]) -> Result<usize> {
    let (qualifier, ident) = match names {
        [column] => (None, column),
        [table, column] => (Some(table), column),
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
    Err(place(failure, ident.span.start))
}

pub(super) fn ambiguous(name: &str) -> Failure {
    Failure::new(SqlState::AMBIGUOUS_COLUMN, format!("the name {} is ambiguous", quote(name)))
}
