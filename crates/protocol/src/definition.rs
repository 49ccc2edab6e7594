//! Changes to the catalog, and the schemas that each leaves. Client and engine share these rules.

use serde::{Deserialize, Serialize};

use crate::constraint::depended_on;

use crate::{ColumnDefault, Constraint, Expr, Failure, Kind, Result, Rule, SqlState};
use crate::{TableSchema, find_table};

/// A table as it is to be, and where each of its columns comes from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Alteration {
    /// The whole new definition, under the table's name.
    pub schema: TableSchema,
    /// One for each of its columns.
    pub origins: Vec<Origin>,
    /// Whether to drop the foreign keys and views that depend on what goes, and not fail.
    pub cascade: bool,
}

/// Where a column of an altered table comes from. At least one field is given.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Origin {
    /// The position that it had, unless it is new.
    pub column: Option<usize>,
    /// Its values, computed from the old row, unless it keeps those that it has.
    pub value: Option<Expr>,
}

/// What a change to the catalog does to relations other than its own.
#[derive(Default)]
pub struct Effects {
    /// The names of those that go.
    pub dropped: Vec<String>,
    /// Those that stay, with another definition.
    pub changed: Vec<TableSchema>,
}

impl Alteration {
    /// One that changes nothing yet.
    pub fn of(table: &TableSchema) -> Self {
        let origins = (0..table.columns.len()).map(|at| Origin { column: Some(at), value: None });
        Self { schema: table.clone(), origins: origins.collect(), cascade: false }
    }

    /// The position that a column had, if it keeps its values.
    pub fn kept(&self, column: usize) -> Option<usize> {
        self.origins.get(column).filter(|origin| origin.value.is_none())?.column
    }

    /// The new position of the column that was at `old`.
    pub fn moved(&self, old: usize) -> Option<usize> {
        self.origins.iter().position(|origin| origin.column == Some(old))
    }

    /// Whether the table must be stored anew: its cells move or change, or may be too long.
    pub fn rewrites(&self, old: &TableSchema) -> bool {
        let most = |column: &crate::Column| column.most_characters().unwrap_or(u16::MAX);
        let mut pairs = old.columns.iter().zip(&self.schema.columns).enumerate();
        old.columns.len() != self.schema.columns.len()
            || pairs.any(|(at, (old, new))| {
                self.kept(at) != Some(at) || old.ty != new.ty || most(new) < most(old)
            })
    }

    /// Whether the rows have yet to be shown to keep `constraint`, one of the new schema.
    pub fn is_unproven(&self, constraint: &Constraint, old: &TableSchema) -> bool {
        let kept = |columns: &[usize]| Option::from_iter(columns.iter().map(|&at| self.kept(at)));
        let mut before = constraint.clone();
        if let Rule::References(to) = &mut before.rule
            && to.table == old.name
        {
            to.columns = kept(&to.columns).unwrap_or_default();
        }
        let Some(columns) = kept(&constraint.columns) else { return true };
        !old.constraints.contains(&Constraint { columns, ..before })
    }

    /// The columns that must not be NULL, and have yet to be shown not to be.
    pub fn unproven_columns(&self, old: &TableSchema) -> Vec<usize> {
        let primary = self.schema.primary_key().map_or(&[][..], |key| &key.columns);
        let was = |at| self.kept(at).and_then(|at| old.columns.get(at)).is_some_and(|c| c.not_null);
        let is = |at: &usize| self.schema.columns[*at].not_null || primary.contains(at);
        (0..self.schema.columns.len()).filter(|at| is(at) && !was(*at)).collect()
    }

    /// The schema with all that it implies, and what becomes of those that depend on the table.
    ///
    /// Fails if it breaks a rule for schemas, changes what cannot change, or takes away what
    /// others need.
    pub fn outcome(&self, tables: &[TableSchema]) -> Result<(TableSchema, Effects)> {
        let old = find_table(tables, &self.schema.name)?;
        self.check_origins(old)?;
        let new = self.schema.completed(tables)?;
        let mut effects = Effects::default();
        let is_same = |(at, column): (usize, &crate::Column)| {
            let now = new.columns.get(at).filter(|_| self.kept(at) == Some(at));
            now.is_some_and(|now| now.name == column.name && now.ty.is_like(column.ty))
        };
        if !old.columns.iter().enumerate().all(is_same) {
            let views = tables.iter().filter(|view| view.reads().any(|name| name == old.name));
            let views = Vec::from_iter(views.map(|view| view.name.clone()));
            if let (Some(view), false) = (views.first(), self.cascade) {
                return Err(read_by(&old.name, view));
            }
            effects = Effects::of_drop(&views, true, tables)?;
        }
        let refers = |each: &Constraint| each.reference().is_some_and(|to| to.table == old.name);
        for child in tables.iter().filter(|it| it.name != old.name) {
            if child.constraints.iter().any(refers) {
                let constraints = child.constraints.iter().map(|each| match refers(each) {
                    true => self.followed(&new, child, each),
                    false => Ok(Some(each.clone())),
                });
                let constraints =
                    constraints.filter_map(Result::transpose).collect::<Result<_>>()?;
                effects.changed.push(TableSchema { constraints, ..child.clone() });
            }
        }
        Ok((new, effects))
    }

    /// A foreign key of `child` once the table that it refers to is `new`, unless it goes.
    fn followed(
        &self,
        new: &TableSchema,
        child: &TableSchema,
        constraint: &Constraint,
    ) -> Result<Option<Constraint>> {
        let mut after = constraint.clone();
        let Rule::References(to) = &mut after.rule else { return Ok(Some(after)) };
        let columns = Option::<Vec<_>>::from_iter(to.columns.iter().map(|&at| self.moved(at)));
        match columns.filter(|columns| new.key_on(columns).is_some()) {
            Some(columns) => to.columns = columns,
            None if self.cascade => return Ok(None),
            None => return Err(depended_on(&new.name, child, constraint)),
        }
        child.check_reference(&constraint.columns, to, new).map(|()| Some(after))
    }

    fn check_origins(&self, old: &TableSchema) -> Result<()> {
        let fixed = |it: &TableSchema| {
            (it.id, it.kind.noun(), it.prefix_len, it.temporary, it.pad, it.declared_storage)
        };
        let (new, mut unused) = (&self.schema, Vec::from_iter(old.columns.iter().map(Some)));
        let mut suits = |(origin, column): (&Origin, &crate::Column)| match origin.column {
            None => origin.value.is_some(),
            Some(at) => unused.get_mut(at).and_then(Option::take).is_some_and(|old| {
                origin.value.is_some() || old.ty.at_least(column.ty) == column.ty
            }),
        };
        let is_sound = fixed(old) == fixed(new)
            && self.origins.len() == new.columns.len()
            && self.origins.iter().zip(&new.columns).all(&mut suits)
            && !(matches!(old.kind, Kind::Sequence(_)) && self.rewrites(old));
        if is_sound { Ok(()) } else { Err(Failure::malformed("an alteration does not fit")) }
    }
}

impl Effects {
    /// Those of dropping the relations of these `names`, which come first among the dropped.
    ///
    /// Fails if there is none of a name, or, unless it is to `cascade`, if another depends on one.
    pub fn of_drop(names: &[String], cascade: bool, tables: &[TableSchema]) -> Result<Self> {
        let mut dropped = Vec::new();
        let mut gone = std::collections::BTreeSet::new();
        for name in names {
            let table = find_table(tables, name)?;
            dropped.extend(gone.insert(&*table.name).then_some(table));
        }
        let mut next = 0;
        while let Some(&table) = dropped.get(next) {
            next += 1;
            for other in tables {
                let is_owned = matches!(other.kind, Kind::Sequence(_))
                    && table.columns.iter().any(|it| it.owns.as_ref() == Some(&other.name));
                let depends = table.kind == Kind::Namespace && other.prefix() == table.name
                    || other.reads().any(|name| name == table.name);
                if (is_owned || depends) && gone.insert(&other.name) {
                    if depends && !cascade {
                        return Err(read_by(&table.name, &other.name));
                    }
                    dropped.push(other);
                }
            }
        }
        let mut changed = Vec::new();
        for table in tables.iter().filter(|table| !gone.contains(&*table.name)) {
            if table.names().any(|name| gone.contains(name)) {
                changed.push(table.without(&|name| gone.contains(name), cascade)?);
            }
        }
        Ok(Self { dropped: dropped.iter().map(|table| table.name.clone()).collect(), changed })
    }
}

impl TableSchema {
    /// The other relations that its columns and constraints name.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        let sequences = self.columns.iter().flat_map(|it| [it.sequence(), it.owns.as_deref()]);
        let parents = self.constraints.iter().filter_map(|each| Some(&*each.reference()?.table));
        sequences.flatten().chain(parents)
    }

    fn without(&self, is_gone: &dyn Fn(&str) -> bool, cascade: bool) -> Result<Self> {
        let mut rest = self.clone();
        for column in &mut rest.columns {
            column.owns.take_if(|name| is_gone(name));
            if let Some(name) = column.sequence().filter(|name| is_gone(name)) {
                if !cascade || matches!(column.default, Some(ColumnDefault::Identity { .. })) {
                    return Err(read_by(name, &self.name));
                }
                column.default = None;
            }
        }
        let lost = |each: &Constraint| each.reference().is_some_and(|to| is_gone(&to.table));
        if let Some(constraint) = self.constraints.iter().find(|each| !cascade && lost(each)) {
            let parent = constraint.reference().map_or("", |to| &to.table);
            return Err(depended_on(parent, self, constraint));
        }
        rest.constraints.retain(|each| !lost(each));
        Ok(rest)
    }

    /// The schemas that change if this relation takes the `name` within its schema: its own, and
    /// those of all that name it. Fails if that is taken, or a view reads it.
    pub fn renamed(&self, name: &str, tables: &[Self]) -> Result<Vec<Self>> {
        let name = format!("{}{name}", self.prefix());
        Self { name: name.clone(), ..self.clone() }.check()?;
        check_free(&name, tables)?;
        if self.kind == Kind::Namespace {
            return Err(Failure::unsupported("renaming a schema"));
        } else if let Some(view) = tables.iter().find(|it| it.reads().any(|it| it == self.name)) {
            return Err(read_by(&self.name, &view.name));
        }
        let is_touched =
            |table: &&Self| table.name == self.name || table.names().any(|it| it == self.name);
        let mut changed = Vec::from_iter(tables.iter().filter(is_touched).cloned());
        for table in &mut changed {
            let mut names = vec![&mut table.name];
            for column in &mut table.columns {
                names.extend(&mut column.owns);
                if let Some(
                    ColumnDefault::Sequence(sequence) | ColumnDefault::Identity { sequence, .. },
                ) = &mut column.default
                {
                    names.push(sequence);
                }
            }
            for constraint in &mut table.constraints {
                if let Rule::References(to) = &mut constraint.rule {
                    names.push(&mut to.table);
                }
            }
            names.into_iter().filter(|it| **it == self.name).for_each(|it| it.clone_from(&name));
        }
        Ok(changed)
    }

    /// The schema of a new relation, with all that it implies. Fails if its name is taken, or it
    /// breaks a rule for schemas.
    pub fn created(&self, tables: &[Self]) -> Result<Self> {
        self.check()?;
        check_free(&self.name, tables)?;
        let has_schema = self.prefix().is_empty()
            || self.temporary
            || tables.iter().any(|it| it.kind == Kind::Namespace && it.name == self.prefix());
        if !has_schema {
            let message = format!("schema {:?} does not exist", self.namespace());
            return Err(Failure::new(SqlState::UNDEFINED_SCHEMA, message));
        }
        self.completed(tables)
    }
}

/// Fails unless all that refer to the relations of these `names` are among them.
pub(crate) fn check_truncation(names: &[String], tables: &[TableSchema]) -> Result<()> {
    for name in names {
        let table = find_table(tables, name)?;
        if !matches!(table.kind, Kind::Sequence(_)) {
            table.expect("table")?;
        }
        if let Some((child, ..)) = table.referrers(tables).find(|it| !names.contains(&it.0.name)) {
            let feature = format!("truncating {name:?} alone, to which {:?} refers,", child.name);
            return Err(Failure::unsupported(feature).with_help("truncate both, or add CASCADE"));
        }
    }
    Ok(())
}

fn check_free(name: &str, tables: &[TableSchema]) -> Result<()> {
    let Some(old) = tables.iter().find(|table| table.name == name) else { return Ok(()) };
    let (state, name) = match old.kind {
        Kind::Namespace => (SqlState::DUPLICATE_SCHEMA, name.trim_end_matches('.')),
        _ => (SqlState::DUPLICATE_TABLE, name),
    };
    Err(Failure::new(state, format!("{} {name:?} already exists", old.kind.noun())))
}

fn read_by(name: &str, other: &str) -> Failure {
    let message = format!("{other:?} depends on {:?}", name.trim_end_matches('.'));
    Failure::new(SqlState::HAS_DEPENDENTS, message).with_help("drop that first, or use CASCADE")
}
