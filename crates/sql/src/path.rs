//! Schemas, and the order in which a name without one is looked for.

use oubliette_protocol::{
    Failure, Kind, PUBLIC, Result, SqlState, TableSchema, find_table, no_such_table,
};
use sqlparser::ast::{Ident, ObjectName, ObjectNamePart};

use crate::names::{fold, located, suggest};
use crate::planner::Planner;
use crate::words::{Words, bare_or_quoted};

/// What a session calls the schema of its own temporary tables.
const TEMPORARY: &str = "pg_temp";

/// A session's `search_path`.
#[derive(Clone, Debug)]
pub struct SearchPath {
    schemas: Vec<String>,
    /// The schema of its temporary tables, which is searched first.
    temporary: String,
}

impl Default for SearchPath {
    fn default() -> Self {
        Self::new(0)
    }
}

impl SearchPath {
    /// That of a new session, whose `number` no other has.
    pub fn new(number: u64) -> Self {
        let schemas = vec!["$user".into(), PUBLIC.into()];
        Self { schemas, temporary: format!("{TEMPORARY}_{number:016x}") }
    }

    /// The same session's, with the schemas of a `list` such as `SET` takes.
    pub fn with(&self, list: &str) -> Result<Self> {
        let mut words = Words::new(list)?;
        let schemas = if words.peek().is_some() { words.list(Words::label)? } else { Vec::new() };
        words.finish().map(|()| Self { schemas, temporary: self.temporary.clone() })
    }

    /// The schema of the session's temporary tables, and those of the list.
    pub fn schemas(&self) -> (&str, &[String]) {
        (&self.temporary, &self.schemas)
    }

    /// The relation that `name` stands for, if it is given without a schema or with one and a dot.
    pub fn find<'a>(&self, tables: &'a [TableSchema], name: &str) -> Option<&'a TableSchema> {
        let in_schema = |schema, name: &str| {
            self.searched(schema).find_map(|prefix| find_table(tables, &(prefix + name)).ok())
        };
        let qualified =
            name.split_once('.').and_then(|(schema, name)| in_schema(Some(schema), name));
        qualified.or_else(|| in_schema(None, name))
    }

    /// The start of the names in `schema`, or in each that is searched.
    fn searched<'s>(&'s self, schema: Option<&'s str>) -> impl Iterator<Item = String> {
        let schemas = match schema {
            Some(schema) => vec![schema],
            None => [TEMPORARY].into_iter().chain(self.schemas.iter().map(|it| &**it)).collect(),
        };
        schemas.into_iter().map(|schema| match schema {
            PUBLIC => String::new(),
            TEMPORARY => format!("{}.", self.temporary),
            other => format!("{other}."),
        })
    }
}

impl std::fmt::Display for SearchPath {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let names = self.schemas.iter().map(|it| bare_or_quoted(it));
        let list = Vec::from_iter(names).join(", ");
        f.write_str(if list.is_empty() { "\"\"" } else { &list })
    }
}

/// The schema in a name, if it has one, and its last part.
pub(crate) fn parts(name: &ObjectName) -> Result<(Option<String>, &Ident)> {
    use ObjectNamePart::Identifier;
    match &name.0[..] {
        [Identifier(ident)] => Ok((None, ident)),
        [Identifier(schema), Identifier(ident)] => Ok((Some(fold(schema)?.into()), ident)),
        _ => Err(crate::names::unsupported("the qualified name", name)),
    }
}

impl<'a> Planner<'a> {
    /// The table, view or sequence of this name, if there is one.
    pub(crate) fn lookup(&self, name: &ObjectName) -> Result<Option<&'a TableSchema>> {
        let (schema, ident) = parts(name)?;
        let (name, tables) = (fold(ident)?, self.tables);
        let found = self.path.searched(schema.as_deref()).find_map(|prefix| {
            let is_it = |table: &TableSchema| table.prefix() == prefix && table.bare_name() == name;
            tables.iter().find(|table| is_it(table) && table.kind != Kind::Namespace)
        });
        Ok(found)
    }

    /// As [`lookup`](Self::lookup), but fails if there is none.
    pub(crate) fn relation(&self, name: &ObjectName) -> Result<&'a TableSchema> {
        if let Some(table) = self.lookup(name)? {
            return Ok(table);
        }
        let (schema, ident) = parts(name)?;
        let name = match schema.filter(|it| it != PUBLIC) {
            Some(schema) => format!("{schema}.{}", fold(ident)?),
            None => fold(ident)?.into_owned(),
        };
        let known = self.tables.iter().map(|table| table.name.as_str());
        Err(located(suggest(no_such_table(&name), &name, known), ident.span.start))
    }

    /// As [`lookup`](Self::lookup), but fails if there is none and the statement does not say `IF EXISTS`.
    pub(crate) fn existing(
        &self,
        name: &ObjectName,
        if_exists: bool,
    ) -> Result<Option<&'a TableSchema>> {
        if if_exists { self.lookup(name) } else { self.relation(name).map(Some) }
    }

    /// The table that has the index or the key of this name, and that name without its schema.
    pub(crate) fn index(&self, name: &ObjectName) -> Result<(Option<&'a TableSchema>, String)> {
        let (schema, ident) = parts(name)?;
        let (name, tables) = (fold(ident)?, self.tables);
        let table = self.path.searched(schema.as_deref()).find_map(|prefix| {
            tables.iter().find(|it| it.prefix() == prefix && it.index_names().any(|it| it == name))
        });
        Ok((table, name.into()))
    }

    /// A relation of this name that is to be made, as yet without columns.
    pub(crate) fn new_relation(&self, name: &ObjectName, temporary: bool) -> Result<TableSchema> {
        let (schema, ident) = parts(name)?;
        let temporary = temporary || schema.as_deref() == Some(TEMPORARY);
        let schema = match schema.as_deref() {
            None if temporary => Some(TEMPORARY),
            Some(schema) if temporary && schema != TEMPORARY => {
                let message = "a temporary relation cannot be made in another schema";
                return Err(Failure::new(SqlState::INVALID_TABLE_DEFINITION, message));
            }
            other => other,
        };
        let exists =
            |prefix: &String| prefix.is_empty() || self.tables.iter().any(|it| it.name == *prefix);
        let prefix = self.path.searched(schema).find(|prefix| schema.is_some() || exists(prefix));
        let prefix = prefix.ok_or_else(|| {
            Failure::new(SqlState::UNDEFINED_SCHEMA, "no schema has been selected to create in")
        })?;
        let table = TableSchema::new(format!("{prefix}{}", fold(ident)?), Vec::new());
        Ok(TableSchema {
            prefix_len: prefix.len().try_into().unwrap_or(u8::MAX),
            temporary,
            ..table
        })
    }

    /// Whether `IF NOT EXISTS` leaves nothing to do for a relation that is to be made.
    pub(crate) fn is_made(&self, table: &TableSchema, if_not_exists: bool) -> bool {
        if_not_exists && self.tables.iter().any(|old| old.name == table.name)
    }
}
