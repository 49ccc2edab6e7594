//! Keys, foreign keys and checks, and the rules that they keep.

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_CONSTRAINTS, MAX_INDEXES, MAX_KEY_COLUMNS};
use crate::schema::check_name;
use crate::{Check, Failure, Index, Result, SqlState, StorageMethod, TableSchema, find_table};

/// A rule over some columns of a table. A row with a NULL in any of them is exempt from a key or a
/// foreign key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constraint {
    /// Unique in the table. A key's name is also unique among the store's indexes.
    pub name: String,
    /// The positions of the columns.
    pub columns: Vec<usize>,
    /// What must hold of them.
    pub rule: Rule,
}

/// What a [`Constraint`] demands. The first three are keys, whose values no two rows share.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rule {
    /// A key whose columns are also `NOT NULL`. A table has at most one.
    PrimaryKey,
    /// A key that is dropped as a constraint.
    Unique,
    /// A key that is dropped as an index.
    UniqueIndex,
    /// The values are those of a key in some row of a table.
    References(Reference),
    /// A condition is not false.
    Check(Check),
}

/// What a foreign key refers to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reference {
    /// The name of the table, which may be the referring one.
    pub table: String,
    /// The columns of one of its keys, in the order of the referring columns.
    pub columns: Vec<usize>,
    /// Whether a key that is referred to may not change, even if another row takes its value.
    pub restricts_update: bool,
    /// What becomes of the rows that refer to one that is deleted.
    pub on_delete: OnDelete,
    /// When it is checked.
    pub deferral: Deferral,
}

/// `ON DELETE`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnDelete {
    /// The delete fails.
    #[default]
    NoAction,
    /// It does so at once, even if the foreign key is deferred.
    Restrict,
    /// They are deleted too.
    Cascade,
    /// Their foreign key becomes NULL.
    SetNull,
}

/// When a foreign key is checked.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Deferral {
    /// After each statement.
    #[default]
    Never,
    /// Likewise, unless `SET CONSTRAINTS` defers it.
    Immediate,
    /// At the commit, unless `SET CONSTRAINTS` says otherwise.
    Deferred,
}

impl Constraint {
    /// What it refers to, if it is a foreign key.
    pub fn reference(&self) -> Option<&Reference> {
        if let Rule::References(reference) = &self.rule { Some(reference) } else { None }
    }

    /// Whether no two rows may share its values.
    pub fn is_key(&self) -> bool {
        matches!(self.rule, Rule::PrimaryKey | Rule::Unique | Rule::UniqueIndex)
    }

    /// Its condition, if it is a check.
    pub fn check(&self) -> Option<&Check> {
        if let Rule::Check(check) = &self.rule { Some(check) } else { None }
    }
}

impl TableSchema {
    /// The constraints that are keys.
    pub fn keys(&self) -> impl Iterator<Item = &Constraint> {
        self.constraints.iter().filter(|constraint| constraint.is_key())
    }

    /// A key of exactly these distinct columns, in any order.
    pub fn key_on(&self, columns: &[usize]) -> Option<&Constraint> {
        self.keys().find(|key| {
            key.columns.len() == columns.len() && key.columns.iter().all(|c| columns.contains(c))
        })
    }

    /// The primary key.
    pub fn primary_key(&self) -> Option<&Constraint> {
        self.keys().find(|key| key.rule == Rule::PrimaryKey)
    }

    /// Each foreign key in `tables` that refers to this table, with the table that has it.
    pub fn referrers<'a>(
        &self,
        tables: &'a [Self],
    ) -> impl Iterator<Item = (&'a Self, &'a Constraint, &'a Reference)> {
        let all = tables.iter().flat_map(|table| {
            table.constraints.iter().filter_map(move |each| Some((table, each, each.reference()?)))
        });
        all.filter(|(.., reference)| reference.table == self.name)
    }

    /// The schema with all that it implies: `NOT NULL` for the primary key, and an index for each
    /// key, unless the storage is to be flat and the key is not itself declared as an index.
    ///
    /// Fails if it breaks a rule, takes the name of another's index, or names what does not exist.
    pub(crate) fn completed(&self, tables: &[Self]) -> Result<Self> {
        self.check()?;
        if self.constraints.len() > MAX_CONSTRAINTS {
            let message = format!("a table has at most {MAX_CONSTRAINTS} constraints");
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("drop one"));
        } else if self.indexes.len().max(self.aliases.len()) > MAX_CONSTRAINTS {
            // This only bounds the work below. The engine counts the trees of the completed schema.
            let message = format!("a table has at most {MAX_INDEXES} indexes");
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("drop one"));
        }
        let mut whole = Self { indexes: Vec::new(), aliases: Vec::new(), ..self.clone() };
        for index in self.indexes.iter().chain(&self.aliases).filter(|index| !index.implied) {
            let mut earlier = whole.indexes.iter().chain(&whole.aliases);
            if earlier.any(|old| old.name == index.name)
                || self.is_index_elsewhere(&index.name, tables)
            {
                return Err(index_exists(&index.name));
            }
            whole.add_index(index.clone());
        }
        for (at, constraint) in self.constraints.iter().enumerate() {
            whole.check_constraint(constraint, &self.constraints[..at], tables)?;
            let Constraint { name, columns, rule } = constraint;
            if *rule == Rule::PrimaryKey {
                columns.iter().for_each(|&at| whole.columns[at].not_null = true);
            }
            let stays_flat = self.declared_storage == Some(StorageMethod::Flat);
            if (*rule == Rule::UniqueIndex || constraint.is_key() && !stays_flat)
                && whole.index_of(columns).is_none()
            {
                whole.add_index(Index::on(name, columns));
            }
        }
        for name in self.columns.iter().flat_map(|it| [it.sequence(), it.owns.as_deref()]).flatten()
        {
            find_table(tables, name)?.expect("sequence")?;
        }
        for name in self.names().chain(self.reads()).filter(|name| *name != self.name) {
            if find_table(tables, name)?.temporary && !self.temporary {
                let message = format!("{:?} cannot depend on a temporary table", self.name);
                return Err(Failure::new(SqlState::INVALID_TABLE_DEFINITION, message));
            }
        }
        whole.imply_index(tables);
        Ok(whole)
    }

    fn check_constraint(
        &self,
        Constraint { name, columns, rule }: &Constraint,
        earlier: &[Constraint],
        tables: &[Self],
    ) -> Result<()> {
        check_name("constraint", name)?;
        if !(columns.is_empty() && matches!(rule, Rule::Check(_))) {
            self.check_key_columns(columns)?;
        }
        let is_anothers = |index: &Index| index.name == *name && index.columns() != *columns;
        match rule {
            Rule::PrimaryKey if earlier.iter().any(|each| each.rule == *rule) => {
                let message = format!("table {:?} cannot have two primary keys", self.name);
                return Err(Failure::new(SqlState::INVALID_TABLE_DEFINITION, message));
            }
            Rule::Check(check) => {
                check.fitted(&Vec::from_iter(columns.iter().map(|&at| self.columns[at].ty)))?;
            }
            Rule::References(to) if to.table == self.name => {
                self.check_reference(columns, to, self)?
            }
            Rule::References(to) => {
                self.check_reference(columns, to, find_table(tables, &to.table)?)?
            }
            _ if self.indexes.iter().chain(&self.aliases).any(is_anothers)
                || earlier.iter().any(|old| old.is_key() && old.name == *name)
                || self.is_index_elsewhere(name, tables) =>
            {
                return Err(index_exists(name));
            }
            _ => {}
        }
        if earlier.iter().any(|old| old.name == *name) {
            let message = format!("table {:?} already has constraint {name:?}", self.name);
            return Err(Failure::new(SqlState::DUPLICATE_OBJECT, message));
        }
        Ok(())
    }

    pub(crate) fn check_key_columns(&self, columns: &[usize]) -> Result<()> {
        if columns.len() > MAX_KEY_COLUMNS {
            let message = format!("a key has at most {MAX_KEY_COLUMNS} columns");
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message));
        }
        if columns.is_empty() || columns.iter().any(|&at| at >= self.columns.len()) {
            return Err(Failure::malformed("a constraint has no such column"));
        }
        match (1..columns.len()).find(|&at| columns[..at].contains(&columns[at])) {
            Some(at) => {
                let name = &self.columns[columns[at]].name;
                let message = format!("column {name:?} appears twice in a key");
                Err(Failure::new(SqlState::DUPLICATE_COLUMN, message))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn check_reference(
        &self,
        columns: &[usize],
        to: &Reference,
        parent: &Self,
    ) -> Result<()> {
        let invalid = |message| Err(Failure::new(SqlState::INVALID_FOREIGN_KEY, message));
        if columns.len() != to.columns.len() {
            return invalid("a foreign key must have as many columns as it refers to".to_owned());
        }
        if parent.key_on(&to.columns).is_none()
            || to.columns.iter().any(|&at| at >= parent.columns.len())
        {
            return invalid(format!("the columns referred to are not a key of {:?}", parent.name));
        }
        for (&own, &theirs) in columns.iter().zip(&to.columns) {
            let (own, theirs) = (self.columns[own].ty, parent.columns[theirs].ty);
            if own.key_with(theirs).is_none() {
                let feature = format!("a foreign key from {own} to {theirs}");
                return Err(Failure::unsupported(feature).with_help("give both columns one type"));
            }
        }
        Ok(())
    }

    /// The constraint of this name, unless it was made as an index.
    pub fn constraint(&self, name: &str) -> Option<&Constraint> {
        self.constraints.iter().find(|each| each.name == name && each.rule != Rule::UniqueIndex)
    }
}

/// The failure for a name that an index has.
fn index_exists(name: &str) -> Failure {
    Failure::new(SqlState::DUPLICATE_TABLE, format!("index {name:?} already exists"))
}

pub(crate) fn depended_on(name: &str, table: &TableSchema, constraint: &Constraint) -> Failure {
    let (table, constraint) = (&table.name, &constraint.name);
    let message = format!("foreign key {constraint:?} of table {table:?} depends on {name:?}");
    let help = format!("first run ALTER TABLE {table:?} DROP CONSTRAINT {constraint:?}");
    Failure::new(SqlState::HAS_DEPENDENTS, message).with_help(help)
}
