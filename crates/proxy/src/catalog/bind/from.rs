//! `FROM`, and the names of the columns that it brings.

use std::rc::Rc;

use oubliette_protocol::{Failure, Result, SqlState, quote};
use sqlparser::ast::{self, JoinConstraint, JoinOperator as Operator, TableFactor};

use super::{Binder, With, call, fold, parts, rename};
use crate::catalog::datum::not_in_catalog;
use crate::catalog::plan::{Comparison, Expr, Op, Origin, Scan, Sources};
use crate::catalog::relations::{self, TABLE_OID};
use crate::catalog::types::{INT8, Ty};

/// A name, where its rows come from, and their columns.
type Relation = (String, Origin, Vec<(String, Ty)>);

/// The items of a `FROM` and the conditions on them, in no order yet.
#[derive(Default)]
pub struct Joined {
    pub items: Vec<Item>,
    pub conditions: Vec<Expr>,
}

pub enum Item {
    Scan(Scan),
    Optional(Joined),
}

#[derive(Clone, Default)]
pub struct Names {
    tables: Vec<(String, Vec<Column>)>,
    /// Those that need no table's name, in the order of `*`.
    columns: Vec<Column>,
}

#[derive(Clone)]
struct Column {
    name: String,
    source: usize,
    at: usize,
    ty: Ty,
    /// Whether `*` leaves it out.
    is_system: bool,
}

impl Joined {
    pub fn require(&mut self, condition: Expr) {
        match condition.op {
            Op::And => condition.arguments.into_iter().for_each(|it| self.require(it)),
            _ => self.conditions.push(condition),
        }
    }

    fn add(&mut self, other: Self) {
        self.items.extend(other.items);
        self.conditions.extend(other.conditions);
    }
}

impl Names {
    fn add(&mut self, other: Self) {
        self.tables.extend(other.tables);
        self.columns.extend(other.columns);
    }

    fn of(&self, table: Option<&str>) -> Option<&[Column]> {
        let Some(table) = table else { return Some(&self.columns) };
        self.tables.iter().find(|it| it.0 == table).map(|it| &it.1[..])
    }

    fn take(&mut self, name: &str) -> Result<Column> {
        let at = only(&self.columns, name)?.ok_or_else(|| no_column(name))?;
        Ok(self.columns.remove(at))
    }
}

fn only(columns: &[Column], name: &str) -> Result<Option<usize>> {
    let mut found = (0..columns.len()).filter(|&at| columns[at].name == name);
    let (first, None) = (found.next(), found.next()) else {
        let message = format!("column reference {} is ambiguous", quote(name));
        return Err(Failure::new(SqlState::AMBIGUOUS_COLUMN, message));
    };
    Ok(first)
}

fn no_column(name: &str) -> Failure {
    Failure::new(SqlState::UNDEFINED_COLUMN, format!("column {} does not exist", quote(name)))
}

fn no_table(name: &str) -> Failure {
    Failure::new(SqlState::UNDEFINED_TABLE, format!("there is no {} in FROM", quote(name)))
}

impl Binder {
    pub(super) fn column(&mut self, table: Option<&str>, name: &ast::Ident) -> Result<Expr> {
        let name = fold(name);
        for columns in self.scopes.iter().rev().filter_map(|names| names.of(table)) {
            match only(columns, &name)? {
                Some(at) => return Ok(self.read_column(&columns[at].clone())),
                None if table.is_some() => return Err(no_column(&name)),
                None => {}
            }
        }
        Err(table.map_or_else(|| no_column(&name), no_table))
    }

    pub(super) fn all_columns(&mut self, table: Option<String>) -> Result<Vec<(String, Expr)>> {
        let found = self.scopes.iter().rev().find_map(|names| names.of(table.as_deref()));
        let found = found.ok_or_else(|| no_table(&table.unwrap_or_default()))?.to_vec();
        self.count(found.len())?;
        let shown = found.iter().filter(|it| !it.is_system);
        Ok(shown.map(|it| (it.name.clone(), self.read_column(it))).collect())
    }

    fn read_column(&mut self, column: &Column) -> Expr {
        self.read.push(column.source);
        Expr::column(column.source, column.at, column.ty)
    }

    fn within<T>(&mut self, names: &Names, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.scopes.push(names.clone());
        let bound = bind(self);
        self.scopes.pop();
        bound
    }

    pub(super) fn from(&mut self, list: &[ast::TableWithJoins]) -> Result<(Joined, Names)> {
        let (mut joined, mut names) = (Joined::default(), Names::default());
        for each in list {
            let (more, new) = self.joins(each, &names)?;
            joined.add(more);
            names.add(new);
        }
        Ok((joined, names))
    }

    /// A lateral item may read the columns `before` it.
    fn joins(&mut self, chain: &ast::TableWithJoins, before: &Names) -> Result<(Joined, Names)> {
        let (mut joined, mut names) = self.factor(&chain.relation, before)?;
        for join in &chain.joins {
            let mut lateral = before.clone();
            lateral.add(names.clone());
            let (mut other, mut new) = self.factor(&join.relation, &lateral)?;
            let (constraint, is_outer, is_right) = match &join.join_operator {
                Operator::Join(on) | Operator::Inner(on) | Operator::CrossJoin(on) => {
                    (on, false, false)
                }
                Operator::Left(on) | Operator::LeftOuter(on) => (on, true, false),
                Operator::Right(on) | Operator::RightOuter(on) => (on, true, true),
                _ => return Err(not_in_catalog("FULL JOIN")),
            };
            if is_right {
                std::mem::swap(&mut joined, &mut other);
            }
            let shared: Vec<String> = match constraint {
                JoinConstraint::Using(list) => list.iter().flat_map(parts).collect(),
                JoinConstraint::Natural => {
                    let both = |it: &&Column| new.columns.iter().any(|new| new.name == it.name);
                    let all = names.columns.iter().filter(|it| !it.is_system).filter(both);
                    all.map(|it| it.name.clone()).collect()
                }
                JoinConstraint::UsingAlias(..) => return Err(not_in_catalog("USING with AS")),
                _ => Vec::new(),
            };
            for (at, name) in shared.iter().enumerate() {
                let (left, right) = (names.take(name)?, new.take(name)?);
                let sides = (self.read_column(&left), self.read_column(&right));
                other.require(self.compare(Comparison::EQUAL, sides.0, sides.1)?);
                names
                    .columns
                    .insert(at.min(names.columns.len()), if is_right { right } else { left });
            }
            names.add(new);
            if let JoinConstraint::On(condition) = constraint {
                other.require(self.within(&names, |this| this.condition(condition))?);
            }
            match is_outer {
                true => joined.items.push(Item::Optional(other)),
                false => joined.add(other),
            }
        }
        Ok((joined, names))
    }

    fn factor(&mut self, factor: &TableFactor, before: &Names) -> Result<(Joined, Names)> {
        self.count(64)?;
        let read = self.read.len();
        let mut call = |name: &ast::ObjectName, arguments, is_numbered, alias| {
            let name = parts(name).pop().unwrap_or_default();
            let arguments = call::positional(arguments)?;
            self.within(before, |this| this.series(&name, &arguments, is_numbered, alias))
        };
        let (alias, (name, origin, mut columns)) = match factor {
            TableFactor::NestedJoin { table_with_joins, alias: None } => {
                return self.deeper(|this| this.joins(table_with_joins, before));
            }
            TableFactor::Table { name, alias, args: None, sample: None, .. } => {
                (alias, self.relation(&parts(name))?)
            }
            TableFactor::Table { name, alias, args: Some(list), with_ordinality, .. } => {
                (alias, call(name, &list.args, *with_ordinality, alias)?)
            }
            TableFactor::Function { name, args, with_ordinality, alias, .. } => {
                (alias, call(name, args, *with_ordinality, alias)?)
            }
            TableFactor::UNNEST { alias, array_exprs, with_ordinality, .. } => {
                let arrays: Vec<_> = array_exprs.iter().collect();
                let bind =
                    |this: &mut Self| this.series("unnest", &arrays, *with_ordinality, alias);
                (alias, self.within(before, bind)?)
            }
            TableFactor::Derived { lateral, subquery, alias, sample: None } => {
                let nothing = Names::default();
                let visible = if *lateral { before } else { &nothing };
                let query = self.within(visible, |this| this.query(subquery))?;
                let columns = query.columns.clone();
                (alias, (String::new(), Origin::Query(Rc::new(query)), columns))
            }
            _ => return Err(not_in_catalog("this item of FROM")),
        };
        self.count(columns.len())?;
        alias.iter().try_for_each(|alias| rename(&mut columns, alias))?;
        let needs = match &origin {
            Origin::Relation(_) => Sources::new(),
            Origin::Query(query) => query.outer.clone(),
            Origin::Working(source) => [*source].into(),
            Origin::Series(calls) => calls.iter().flat_map(Expr::sources).collect(),
        };
        self.read.truncate(read);
        self.read.extend(&needs);

        let (source, is_stored) = (self.number(), matches!(origin, Origin::Relation(_)));
        let column = |(at, (name, ty)): (usize, (String, Ty))| Column {
            is_system: is_stored && name == TABLE_OID,
            name,
            source,
            at,
            ty: ty.resolved(),
        };
        let columns: Vec<_> = columns.into_iter().enumerate().map(column).collect();
        let name = alias.as_ref().map_or(name, |alias| fold(&alias.name));
        let items = vec![Item::Scan(Scan { source, origin, needs })];
        let names = Names { tables: vec![(name, columns.clone())], columns };
        Ok((Joined { items, conditions: Vec::new() }, names))
    }

    fn relation(&mut self, parts: &[String]) -> Result<Relation> {
        let name = parts.last().cloned().unwrap_or_default();
        match self.with.iter().rev().find(|it| parts.len() == 1 && it.0 == name).map(|it| &it.1) {
            Some(With::Query(query)) => {
                return Ok((name, Origin::Query(query.clone()), query.columns.clone()));
            }
            Some(With::Working(source, columns)) => {
                return Ok((name, Origin::Working(*source), columns.clone()));
            }
            None => {}
        }
        let schema = parts.iter().rev().nth(1).map_or("pg_catalog", String::as_str);
        if let Some(view) = relations::view(schema, &name) {
            let with = std::mem::take(&mut self.with);
            let query = self.query(view)?;
            self.with = with;
            let columns = query.columns.clone();
            return Ok((name, Origin::Query(Rc::new(query)), columns));
        }
        let relation =
            relations::named(&name).filter(|_| schema == "pg_catalog").ok_or_else(|| {
                let message = format!("the catalog has no relation {}", quote(&parts.join(".")));
                Failure::new(SqlState::UNDEFINED_TABLE, message).with_help(
                    "the proxy has part of PostgreSQL's catalog, and cannot join it to your tables",
                )
            })?;
        self.needs_model |= name != "pg_settings";
        let columns = relation.columns.iter().map(|it| (it.name.clone(), it.ty)).collect();
        Ok((name, Origin::Relation(relation), columns))
    }

    fn series(
        &mut self,
        name: &str,
        arguments: &[&ast::Expr],
        is_numbered: bool,
        alias: &Option<ast::TableAlias>,
    ) -> Result<Relation> {
        let (mut calls, mut columns) = (Vec::new(), Vec::new());
        let arguments = self.exprs(arguments.iter().copied())?;
        let lists = match name {
            "unnest" => arguments.into_iter().map(|it| vec![it]).collect(),
            _ => vec![arguments],
        };
        let label = alias.as_ref().filter(|_| lists.len() == 1).map(|it| fold(&it.name));
        for arguments in lists {
            let call = self.apply(name, arguments)?;
            self.check_plain(&call)?;
            let Op::Call(function) = call.op else { return Err(not_in_catalog(name)) };
            match function.fields {
                [] => columns.push((label.clone().unwrap_or(name.into()), call.ty)),
                fields => columns.extend(fields.iter().map(|(name, ty)| (name.to_string(), *ty))),
            }
            calls.push(call);
        }
        columns.extend(is_numbered.then(|| ("ordinality".into(), INT8)));
        Ok((name.into(), Origin::Series(calls), columns))
    }
}
