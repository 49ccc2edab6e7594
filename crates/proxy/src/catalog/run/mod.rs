//! Runs a [plan](super::plan), as nested loops with hash look-ups.

mod expr;
mod select;

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use oubliette::Store;
use oubliette_protocol::{Failure, SqlState};
use regex_lite::Regex;

use super::budget::Budget;
use super::datum::{Datum, Row, weight};
use super::model::Model;
use super::plan::{Body, Combine, Direction, Expr, Join, Loop, Op, Origin, Query, Scan};
use crate::database::Login;
use crate::fault::Result;

type Rows = Rc<[Row]>;
type Each<'e, 'a> = &'e mut dyn FnMut(&mut Runner<'a>) -> Result<()>;

pub struct Runner<'a> {
    pub store: &'a mut Store,
    pub login: &'a Login,
    pub model: &'a Model,
    pub budget: Budget,
    pub patterns: HashMap<String, Regex>,
    parameters: Vec<Datum>,
    /// The row of each source. An empty one is all NULL.
    current: Vec<Row>,
    kept: HashMap<usize, Datum>,
    relations: HashMap<u32, Rows>,
    working: HashMap<usize, Rows>,
    /// The rows of each source that depends on no other, by their keys.
    indexes: HashMap<usize, HashMap<Vec<Datum>, Rows>>,
}

impl<'a> Runner<'a> {
    pub fn new(
        store: &'a mut Store,
        login: &'a Login,
        model: &'a Model,
        parameters: Vec<Datum>,
        sources: usize,
    ) -> Self {
        let (patterns, kept, relations, working, indexes) = Default::default();
        let (budget, current) = (Budget::new(), vec![Row::default(); sources]);
        Self {
            store,
            login,
            model,
            budget,
            patterns,
            parameters,
            current,
            kept,
            relations,
            working,
            indexes,
        }
    }

    pub fn row(&mut self, values: Vec<Datum>) -> Result<Row> {
        self.budget.hold(weight(&values))?;
        Ok(values.into())
    }

    pub fn query(&mut self, query: &Query) -> Result<Vec<Row>> {
        let mut rows = match &query.body {
            Body::Select(select) => self.select(select)?,
            Body::Set(arms) => self.set(arms, query)?,
            Body::Recursive { start, step, working, distinct } => {
                let (mut all, mut seen) = (Vec::new(), HashSet::new());
                let mut new = self.arm(start, query)?;
                loop {
                    new.retain(|row| !distinct || seen.insert(row.clone()));
                    if new.is_empty() {
                        break all;
                    }
                    all.extend(new.iter().cloned());
                    self.working.insert(*working, new.into());
                    new = self.arm(step, query)?;
                }
            }
        };
        rows.sort_by(|a, b| compare(query.order.iter().map(|&(at, how)| (&a[at], &b[at], how))));
        if let Body::Select(select) = &query.body
            && let Some(keys) = &select.distinct
        {
            let mut seen = HashSet::new();
            self.budget.hold(rows.len() * (keys.len() + 1) * size_of::<Datum>())?;
            rows.retain(|row| seen.insert(keys.iter().map(|&at| row[at].clone()).collect::<Row>()));
        }
        let offset = self.count(&query.offset)?.unwrap_or(0);
        let limit = self.count(&query.limit)?.unwrap_or(usize::MAX);
        let width = query.columns.len();
        let shown = |row: Row| if row.len() > width { row[..width].into() } else { row };
        Ok(rows.into_iter().skip(offset).take(limit).map(shown).collect())
    }

    fn count(&mut self, expr: &Option<Expr>) -> Result<Option<usize>> {
        let Some(expr) = expr else { return Ok(None) };
        let negative =
            |_| Failure::new(SqlState(*b"2201W"), "LIMIT and OFFSET must not be negative");
        Ok(self.eval(expr)?.integer().map(usize::try_from).transpose().map_err(negative)?)
    }

    /// The rows of a part of a query, in the types of the whole.
    fn arm(&mut self, arm: &Query, whole: &Query) -> Result<Vec<Row>> {
        let mut rows = self.query(arm)?;
        let types = || arm.columns.iter().zip(&whole.columns).map(|(from, to)| (from.1, to.1));
        if types().any(|(from, to)| from != to) {
            for row in &mut rows {
                let cast = row
                    .iter()
                    .zip(types())
                    .map(|(it, (from, to))| it.clone().cast(from, to, self.model));
                *row = self.row(cast.collect::<Result<_, _>>()?)?;
            }
        }
        Ok(rows)
    }

    fn set(&mut self, arms: &[(Combine, Query)], whole: &Query) -> Result<Vec<Row>> {
        let mut all: Vec<Row> = Vec::new();
        for (combine, arm) in arms {
            let rows = self.arm(arm, whole)?;
            if let Combine::Intersect | Combine::Except = combine {
                let theirs: HashSet<_> = rows.into_iter().collect();
                all.retain(|row| theirs.contains(row) == (*combine == Combine::Intersect));
            } else {
                all.extend(rows);
            }
            if *combine != Combine::UnionAll {
                self.budget.work(all.len())?;
                let mut seen = HashSet::new();
                all.retain(|row| seen.insert(row.clone()));
            }
        }
        Ok(all)
    }

    fn all_hold(&mut self, conditions: &[Expr]) -> Result<bool> {
        for condition in conditions {
            if !self.eval(condition)?.is_true() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Calls `each` with every combination of rows as the current one.
    fn join(&mut self, join: &Join, each: Each<'_, 'a>) -> Result<()> {
        if self.all_hold(&join.conditions)? { self.nest(&join.loops, each) } else { Ok(()) }
    }

    fn nest(&mut self, loops: &[(Loop, Vec<Expr>)], each: Each<'_, 'a>) -> Result<()> {
        let Some(((outer, conditions), inner)) = loops.split_first() else { return each(self) };
        let mut next = |this: &mut Self| {
            this.budget.work(0)?;
            if !this.all_hold(conditions)? {
                return Ok(());
            }
            // Joins nest in subqueries, and the two depths multiply.
            stacker::maybe_grow(256 << 10, 1 << 20, || this.nest(inner, each))
        };
        match outer {
            Loop::Scan(scan, keys) => {
                for row in self.matching(scan, keys)?.iter() {
                    self.current[scan.source] = row.clone();
                    next(self)?;
                }
            }
            Loop::Optional(join) => {
                let mut is_matched = false;
                self.join(join, &mut |this| {
                    is_matched = true;
                    next(this)
                })?;
                if !is_matched {
                    join.sources.iter().for_each(|&source| self.current[source] = Row::default());
                    next(self)?;
                }
            }
        }
        Ok(())
    }

    fn matching(&mut self, scan: &Scan, keys: &[(usize, Expr)]) -> Result<Rows> {
        if !scan.needs.is_empty() {
            return self.scan(&scan.origin);
        } else if !self.indexes.contains_key(&scan.source) {
            let mut index: HashMap<_, Vec<Row>> = HashMap::new();
            for row in self.scan(&scan.origin)?.iter() {
                let key: Vec<_> = keys.iter().map(|(at, _)| row[*at].clone()).collect();
                self.budget.hold(weight(&key))?;
                if !key.contains(&Datum::Null) {
                    index.entry(key).or_default().push(row.clone());
                }
            }
            let index = index.into_iter().map(|(key, rows)| (key, rows.into())).collect();
            self.indexes.insert(scan.source, index);
        }
        let key = self.eval_all(keys.iter().map(|(_, value)| value))?;
        let found = self.indexes.get(&scan.source).and_then(|index| index.get(&key));
        Ok(found.cloned().unwrap_or_default())
    }

    fn scan(&mut self, origin: &Origin) -> Result<Rows> {
        Ok(match origin {
            Origin::Query(query) => self.query(query)?.into(),
            Origin::Working(source) => self.working.get(source).cloned().unwrap_or_default(),
            Origin::Relation(relation) if let Some(rows) = self.relations.get(&relation.oid) => {
                rows.clone()
            }
            Origin::Relation(relation) => {
                let rows: Rows = relation.rows(self)?.into();
                self.relations.insert(relation.oid, rows.clone());
                rows
            }
            Origin::Series(calls) => {
                let has_fields = matches!(calls.first(), Some(Expr { op: Op::Call(it), .. }) if !it.fields.is_empty());
                let mut rows = Vec::new();
                for (number, values) in (1_i64..).zip(self.series(calls)?) {
                    let mut row = if has_fields { values[0].elements() } else { &values }.to_vec();
                    row.push(number.into());
                    rows.push(self.row(row)?);
                }
                rows.into()
            }
        })
    }

    /// The values of the calls, side by side, until the last of them ends.
    fn series(&mut self, calls: &[Expr]) -> Result<Vec<Row>> {
        let mut sets = self.eval_all(calls)?;
        for (set, call) in sets.iter_mut().zip(calls) {
            if matches!(call.op, Op::Call(function) if !function.gives_set) {
                *set = Datum::array([set.clone()]);
            }
        }
        let longest = sets.iter().map(|set| set.elements().len()).max().unwrap_or(0);
        let row =
            |at: usize| sets.iter().map(|set| set.elements().get(at).cloned().into()).collect();
        (0..longest).map(|at| self.row(row(at))).collect()
    }
}

fn compare<'d>(keys: impl Iterator<Item = (&'d Datum, &'d Datum, Direction)>) -> Ordering {
    let mut orders = keys.map(|(a, b, Direction { descending, nulls_first })| {
        let is_reversed = if a.is_null() || b.is_null() { nulls_first } else { descending };
        if is_reversed { b.cmp(a) } else { a.cmp(b) }
    });
    orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
}
