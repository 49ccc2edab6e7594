//! Keys and foreign keys, and the rules for adding and dropping them.

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_CONSTRAINTS, MAX_KEY_COLUMNS};
use crate::schema::{check_name, has_index};
use crate::{Failure, Index, Result, SqlState, StorageMethod, TableSchema, find_table, quote};

/// A rule over some columns of a table. A row with a NULL in any of them is exempt.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Constraint {
    /// Unique in the table. A key's name is also unique among the store's indexes.
    pub name: String,
    /// The positions of the columns.
    pub columns: Vec<usize>,
    /// What must hold of them.
    pub rule: Rule,
}

/// What a [`Constraint`] demands. All but the last are keys, whose values no two rows share.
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
}

impl Constraint {
    /// What it refers to, if it is a foreign key.
    pub fn reference(&self) -> Option<&Reference> {
        if let Rule::References(reference) = &self.rule { Some(reference) } else { None }
    }

    /// Whether no two rows may share its values.
    pub fn is_key(&self) -> bool {
        self.reference().is_none()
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

    /// A new table with all that its constraints imply. Fails as [`constrain`](Self::constrain).
    pub(crate) fn completed(&self, tables: &[Self]) -> Result<Self> {
        let mut whole = Self { constraints: Vec::new(), ..self.clone() };
        whole.indexes.retain(|index| !index.implied);
        let foreign_keys = self.constraints.iter().filter(|constraint| !constraint.is_key());
        for constraint in self.keys().chain(foreign_keys) {
            whole.constrain(constraint, tables)?;
        }
        whole.imply_index(tables);
        Ok(whole)
    }

    /// Adds a constraint. A key of one column gets an index, unless that column has one, or the
    /// storage is to be flat and the key is not itself declared as an index.
    ///
    /// Fails, and changes nothing, if its name is taken, its columns are not distinct columns of
    /// this table, it is a second primary key, or it refers to anything but a key of its types.
    pub(crate) fn constrain(&mut self, constraint: &Constraint, tables: &[Self]) -> Result<()> {
        let Constraint { name, columns, rule } = constraint;
        check_name("constraint", name)?;
        self.check_key_columns(columns)?;
        if self.constraints.len() == MAX_CONSTRAINTS {
            let message = format!("a table has at most {MAX_CONSTRAINTS} constraints");
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("drop one"));
        }
        if *rule == Rule::PrimaryKey && self.primary_key().is_some() {
            let message = format!("table {:?} cannot have two primary keys", self.name);
            return Err(Failure::new(SqlState::INVALID_TABLE_DEFINITION, message));
        }
        if let Rule::References(reference) = rule {
            self.check_reference(columns, reference, tables)?;
        } else if has_index(tables, name) || has_index(std::slice::from_ref(self), name) {
            let message = format!("index {name:?} already exists");
            return Err(Failure::new(SqlState::DUPLICATE_TABLE, message));
        }
        if self.constraints.iter().any(|old| old.name == *name) {
            let message = format!("table {:?} already has constraint {name:?}", self.name);
            return Err(Failure::new(SqlState::DUPLICATE_OBJECT, message));
        }

        if *rule == Rule::PrimaryKey {
            columns.iter().for_each(|&at| self.columns[at].not_null = true);
        }
        let stays_flat = self.declared_storage == Some(StorageMethod::Flat);
        if let [column] = columns[..]
            && (*rule == Rule::UniqueIndex || constraint.is_key() && !stays_flat)
            && self.declared_index_on(column).is_none()
        {
            self.add_index(Index::new(name, column));
        }
        self.constraints.push(constraint.clone());
        Ok(())
    }

    fn check_key_columns(&self, columns: &[usize]) -> Result<()> {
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

    fn check_reference(&self, columns: &[usize], to: &Reference, tables: &[Self]) -> Result<()> {
        let parent = if to.table == self.name { self } else { find_table(tables, &to.table)? };
        let invalid = |message| Err(Failure::new(SqlState::INVALID_FOREIGN_KEY, message));
        if columns.len() != to.columns.len() {
            return invalid("a foreign key must have as many columns as it refers to".to_owned());
        }
        if parent.key_on(&to.columns).is_none() {
            return invalid(format!("the columns referred to are not a key of {:?}", parent.name));
        }
        for (&own, &theirs) in columns.iter().zip(&to.columns) {
            let (own, theirs) = (self.columns[own].ty, parent.columns[theirs].ty);
            if !own.agrees_with(theirs) {
                let feature = format!("a foreign key from {own} to {theirs}");
                return Err(Failure::unsupported(feature).with_help("give both columns one type"));
            }
        }
        Ok(())
    }

    /// The table after `DROP INDEX`. Fails if a constraint needs what would go.
    pub(crate) fn without_index(&self, name: &str, tables: &[Self]) -> Result<Self> {
        if self.keys().any(|key| key.name == name && key.rule != Rule::UniqueIndex) {
            let message = format!("index {name:?} belongs to a constraint");
            let help = format!("use ALTER TABLE {:?} DROP CONSTRAINT {name:?}", self.name);
            return Err(Failure::new(SqlState::HAS_DEPENDENTS, message).with_help(help));
        }
        if self.indexes.iter().any(|index| index.name == name && index.implied) {
            let message = format!("the storage of table {:?} needs index {name:?}", self.name);
            let help = "create another index, which takes its place";
            return Err(Failure::new(SqlState::HAS_DEPENDENTS, message).with_help(help));
        }
        self.without_key(name, tables)
    }

    /// The constraint of this name, unless it was made as an index.
    pub fn constraint(&self, name: &str) -> Option<&Constraint> {
        self.constraints.iter().find(|each| each.name == name && each.rule != Rule::UniqueIndex)
    }

    /// The table after `DROP CONSTRAINT`. Fails if there is none, or a foreign key needs it.
    pub(crate) fn without_constraint(&self, name: &str, tables: &[Self]) -> Result<Self> {
        let constraint = self.constraint(name).ok_or_else(|| {
            let message = format!("table {:?} has no constraint {}", self.name, quote(name));
            Failure::new(SqlState::UNDEFINED_OBJECT, message)
        })?;
        if constraint.is_key() {
            return self.without_key(name, tables);
        }
        let mut rest = self.clone();
        rest.constraints.retain(|each| each.name != name);
        Ok(rest)
    }

    /// Drops the key and the index of this name. Another key on the column inherits the index.
    fn without_key(&self, name: &str, tables: &[Self]) -> Result<Self> {
        let mut rest = self.clone();
        rest.constraints.retain(|each| !each.is_key() || each.name != name);
        if let Some(at) = rest.indexes.iter().position(|index| index.name == name) {
            match rest.key_on(&[rest.indexes[at].column]) {
                Some(heir) => rest.indexes[at].name = heir.name.clone(),
                None => drop(rest.indexes.remove(at)),
            }
        }
        rest.imply_index(tables);
        match self.referrers(tables).find(|(.., to)| rest.key_on(&to.columns).is_none()) {
            Some((table, constraint, _)) => Err(depended_on(name, table, constraint)),
            None => Ok(rest),
        }
    }

    /// Fails if another table refers to this one.
    pub(crate) fn check_droppable(&self, tables: &[Self]) -> Result<()> {
        match self.referrers(tables).find(|(table, ..)| table.name != self.name) {
            Some((table, constraint, _)) => Err(depended_on(&self.name, table, constraint)),
            None => Ok(()),
        }
    }
}

fn depended_on(name: &str, table: &TableSchema, constraint: &Constraint) -> Failure {
    let (table, constraint) = (&table.name, &constraint.name);
    let message = format!("foreign key {constraint:?} of table {table:?} depends on {name:?}");
    let help = format!("first run ALTER TABLE {table:?} DROP CONSTRAINT {constraint:?}");
    Failure::new(SqlState::HAS_DEPENDENTS, message).with_help(help)
}
