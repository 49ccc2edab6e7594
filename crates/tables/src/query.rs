//! From a checked plan to a chain of operators.

mod explain;

pub(crate) use explain::explain;

use oubliette_operators::{
    BoxStream, Context, Count, Grouping, Joining, KeyRange, Layout, Needed, Side, aggregate,
    assign, collect, filter, join, limit, member, one_row, project, sort, union,
};
use oubliette_primitives::{Error, Persistent, Result, Rows};
use oubliette_protocol::{Expr, Function, JoinKind, JoinMethod, Plan, Range, Type};

use crate::catalog::Catalog;
use crate::index::entry_layout;
use crate::point;
use crate::table::Storage;

/// As many rows as there are.
const ALL: u64 = u64::MAX;

pub(crate) struct Query<'a, 's, S: Persistent> {
    pub catalog: &'a Catalog,
    pub context: &'a Context,
    pub storage: &'a mut Storage<'s, S>,
}

/// Conditions that an index can serve.
struct Probe {
    conditions: std::ops::Range<usize>,
    index: usize,
    range: Range,
    /// Further ranges that a row must lie in.
    more: Vec<Range>,
}

impl<'a, S: Persistent> Query<'a, '_, S> {
    /// The rows of `plan`, which has columns of these types.
    pub(crate) fn rows(&mut self, plan: &'a Plan, types: &[Type]) -> Result<Rows<S>> {
        let needed = Needed::all(types.len());
        let layout = Layout::plain(types, &needed);
        collect(self.storage.space, &mut *self.stream(plan, &needed, ALL)?, &layout)
    }

    /// Whether [`rows`](Self::rows) may give filler.
    pub(crate) fn is_padded(&self, _plan: &Plan) -> bool {
        false
    }

    /// As [`rows`](Self::rows), but where there can be only one, whether there is stays secret.
    pub(crate) fn result(&mut self, plan: &'a Plan, types: &[Type]) -> Result<Rows<S>> {
        let needed = Needed::all(types.len());
        let mut stream = self.stream(plan, &needed, ALL)?;
        if stream.rows() == 1 && stream.is_sparse() {
            return point::reply(self.storage.space, &mut *stream);
        }
        collect(self.storage.space, &mut *stream, &Layout::plain(types, &needed))
    }

    /// The rows of `plan`, of which no more than the first `wanted` will be read.
    fn stream(&mut self, plan: &'a Plan, needed: &Needed, wanted: u64) -> Result<BoxStream<'a>> {
        let (space, context) = (self.storage.space, self.context);
        match plan {
            Plan::OneRow => Ok(one_row()),
            Plan::Scan { table, columns } => self.select(table, columns, Vec::new(), needed),
            Plan::Filter { input, condition } => {
                let conditions = match condition {
                    Expr::Call(Function::And, operands) => operands.iter().collect(),
                    _ => vec![condition],
                };
                if let Plan::Scan { table, columns } = &**input {
                    return self.select(table, columns, conditions, needed);
                }
                let used = needed.clone().and_inputs([condition]);
                filter(context, self.stream(input, &used, ALL)?, conditions)
            }
            Plan::Project { input, columns } => {
                let used = Needed::default().and_inputs(needed.among(columns));
                project(context, self.stream(input, &used, wanted)?, columns, needed)
            }
            Plan::Aggregate { input, keys, aggregates } => {
                let arguments = aggregates.iter().filter_map(|each| each.argument.as_ref());
                let used = Needed::default().and_inputs(keys).and_inputs(arguments);
                let grouping = Grouping { method: None, count: Count::Shown };
                let input = self.stream(input, &used, ALL)?;
                aggregate(space, context, input, keys, aggregates, grouping)
            }
            Plan::Sort { input, keys } => {
                let used = needed.clone().and_columns(keys.iter().map(|key| key.column));
                sort(space, self.stream(input, &used, ALL)?, keys, wanted, needed)
            }
            Plan::Limit { input, offset, count } => {
                let end = offset.saturating_add(count.unwrap_or(ALL));
                limit(space, self.stream(input, needed, end)?, *offset, *count, needed)
            }
            Plan::Join { left, right, keys, kind } => self.join([left, right], keys, kind, needed),
            Plan::Union(plans) => {
                union(space, &mut plans.iter().map(|plan| self.stream(plan, needed, ALL)), needed)
            }
            Plan::Member { input, value, set } => {
                let [needed, _] = needed.clone().split(input.width());
                let input = self.side(input, vec![value], needed)?;
                member(space, context, input, self.stream(set, &Needed::all(1), ALL)?)
            }
            Plan::Let { input, parameter, value } => {
                assign(
                    space,
                    context,
                    *parameter,
                    &mut *self.stream(value, &Needed::all(1), ALL)?,
                )?;
                self.stream(input, needed, wanted)
            }
        }
    }

    #[inline(never)]
    fn join(
        &mut self,
        [left, right]: [&'a Plan; 2],
        keys: &'a [[Expr; 2]],
        kind: &JoinKind,
        needed: &Needed,
    ) -> Result<BoxStream<'a>> {
        let condition = if let JoinKind::Left(on) = kind { on.as_ref() } else { None };
        let [of_left, of_right] = needed.clone().and_inputs(condition).split(left.width());
        let (left_keys, right_keys) = keys.iter().map(|[left, right]| (left, right)).unzip();
        let sides = [self.side(left, left_keys, of_left)?, self.side(right, right_keys, of_right)?];
        let joining = Joining { method: JoinMethod::Flat, count: Count::Shown };
        join(self.storage.space, self.context, sides, kind, joining)
    }

    fn side(&mut self, plan: &'a Plan, keys: Vec<&'a Expr>, needed: Needed) -> Result<Side<'a>> {
        let used = needed.clone().and_inputs(keys.iter().copied());
        Ok(Side { rows: self.stream(plan, &used, ALL)?, keys, needed })
    }

    /// The `columns` of those rows of a table that meet every condition.
    fn select(
        &mut self,
        table: &str,
        columns: &[usize],
        mut conditions: Vec<&'a Expr>,
        needed: &Needed,
    ) -> Result<BoxStream<'a>> {
        let at = self.catalog.position(table).ok_or(Error::Invalid("no table has that name"))?;
        if let Some(probe) = self.probe(at, columns, &conditions)
            && let Some(found) = self.look_up(at, columns, &probe)?
        {
            conditions.drain(probe.conditions);
            return filter(self.context, found, conditions);
        }
        let needed = needed.clone().and_inputs(conditions.iter().copied());
        filter(self.context, self.catalog.scan(at, columns, &needed, self.storage)?, conditions)
    }

    /// The first equality that an index can serve, a unique key first, or else a filter that is
    /// nothing but bounds on one indexed column. Beside other conditions, the count of a range
    /// would show where its bounds fall among the rows. A list of values is left to a scan too,
    /// since looking up each would show how many rows each has.
    fn probe(&self, table: usize, columns: &[usize], conditions: &[&Expr]) -> Option<Probe> {
        let schema = &self.catalog.schemas[table];
        let probes = conditions.iter().enumerate().filter_map(|(condition, expr)| {
            let Expr::Within { value, ranges } = expr else { return None };
            let (Expr::Column(column), &[range]) = (&**value, &ranges[..]) else { return None };
            let index = schema.indexes.iter().position(|index| index.column == columns[*column])?;
            Some(Probe { conditions: condition..condition + 1, index, range, more: Vec::new() })
        });
        let (equalities, bounds): (Vec<_>, Vec<_>) = probes.partition(|probe| probe.range.single);
        let key = |probe: &Probe| schema.key_on(&[schema.indexes[probe.index].column]);
        equalities.into_iter().min_by_key(|probe| key(probe).is_none()).or_else(|| {
            let (&Probe { index, range, .. }, rest) = bounds.split_first()?;
            let more: Vec<_> = rest.iter().filter(|p| p.index == index).map(|p| p.range).collect();
            let whole = 1 + more.len() == conditions.len();
            whole.then_some(Probe { conditions: 0..conditions.len(), index, range, more })
        })
    }

    /// The rows that meet the probe's condition, unless they are too many to be worth fetching.
    fn look_up(
        &mut self,
        table: usize,
        columns: &[usize],
        probe: &Probe,
    ) -> Result<Option<BoxStream<'a>>> {
        let (schema, table) = (&self.catalog.schemas[table], &self.catalog.tables[table]);
        let (index, mut keys) =
            (&table.indexes[probe.index], KeyRange::new(self.context, probe.range)?);
        for range in &probe.more {
            keys.narrow(&KeyRange::new(self.context, *range)?);
        }
        let column = schema.indexes[probe.index].column;
        let layout = entry_layout(&schema.types(), column);
        if probe.range.single && schema.key_on(&[column]).is_some() {
            return point::look_up(index, &layout, &keys, columns, self.storage).map(Some);
        }
        let Storage { forest, custody, .. } = self.storage;
        let entries = if probe.range.single {
            Some(forest.find(index, &keys, *custody)?)
        } else {
            forest.range(index, &keys, table.rows(), *custody)?
        };
        Ok(entries.map(|entries| Box::new(layout.stream_of(entries, columns)) as BoxStream))
    }
}
