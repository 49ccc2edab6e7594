//! Choosing operators, from the plan, the settings and the public sizes of tables.
//!
//! Filters only mark rows as dead. Where it pays to drop those, before a sort or a reply, the
//! optimizer puts a select, and that shows the size class of the live ones, or with
//! `counts = exact` their number. In padding mode only the result is cut down to the padding, and
//! every other step to as many rows as it could give at most.

mod few_groups;
mod joins;
mod shared;
mod windows;

use std::cell::{Cell, RefCell};

use oubliette_operators::{
    Count, Grouping, LEAST_CLASS, Needed, Reader, Selection, Strategy, carried_rows,
};
use oubliette_primitives::{Error, Result};
use oubliette_protocol::{
    Aggregate, CheckedChange, CheckedPlan, Expr, JoinMethod, Plan, Settings, SortKey, StorageMethod,
};

use super::picked::Trails;
use super::probe::{Probe, conjuncts, filtered_scan};
use super::step::{Fetch, Operator, Source, Step};
use crate::catalog::Catalog;
use crate::mode::Mode;
use crate::query::bounds::Bounds;
use crate::storage::index::{fetches_a_class, most_fetched};

/// As many rows as there are.
pub(super) const ALL: u64 = u64::MAX;
/// A sort of which no more rows than this are read sifts them out, and needs no select.
const FEW_WANTED: u64 = 1024;

pub(super) struct Optimizer<'c, 'a> {
    catalog: &'c Catalog,
    plan: &'a Plan,
    settings: Settings,
    /// In padding mode, the least pairs that a join has room for.
    pairs: Option<u64>,
    /// Whether scans must note their [`Trails`], which only a join under size classes follows.
    needs_trails: Cell<bool>,
    /// The steps of the `With` that is being worked on.
    named: RefCell<shared::Named<'a>>,
}

/// What is asked of a step.
#[derive(Clone)]
struct Demand {
    needed: Needed,
    /// How many of the first rows are read.
    wanted: u64,
    /// Whether each live row becomes one of the result, so that the padding must hold them all.
    is_result: bool,
}

impl Demand {
    /// Every row, for a step that may give more or fewer.
    fn all(needed: Needed) -> Self {
        Self { needed, wanted: ALL, is_result: false }
    }
}

impl<'c, 'a> Optimizer<'c, 'a> {
    pub(super) fn new(catalog: &'c Catalog, mode: Mode, checked: &CheckedPlan<'a>) -> Self {
        let plan = checked.plan();
        let settings = mode.settings;
        Self {
            catalog,
            plan,
            settings,
            pairs: settings
                .pad
                .or_else(|| widest_padding(catalog, plan).map(|rows| mode.padding(rows))),
            needs_trails: Cell::new(false),
            named: RefCell::default(),
        }
    }

    pub(super) fn is_padded(&self) -> bool {
        self.pairs.is_some()
    }

    /// Whether counts show as size classes: neither exact nor padded.
    fn shows_classes(&self) -> bool {
        !self.is_padded() && !self.settings.exact_counts
    }

    /// The steps that give the plan's rows to `reader`.
    pub(super) fn result(&self, reader: Reader) -> Result<Step<'a>> {
        let demand =
            Demand { needed: Needed::all(self.plan.width()), wanted: ALL, is_result: true };
        Ok(self.gathered(self.step(self.plan, demand)?, reader, true))
    }

    /// The steps that give each row of a `change` once. No select is forced on them, so
    /// [their order](Step::keeps_slot_order) follows from their number.
    pub(super) fn changed(
        catalog: &'c Catalog,
        mode: Mode,
        change: &CheckedChange<'a>,
    ) -> Result<Step<'a>> {
        let settings = Settings { select: None, ..mode.settings };
        let optimizer = Self::new(catalog, Mode { settings, ..mode }, change.rows());
        let rows = optimizer.result(Reader::Product)?;
        let slot = catalog.schemas[change.table()].columns.len();
        if rows.bounds.is_key(slot) {
            return Ok(rows);
        }
        let needed = rows.needed.clone();
        let once = Step::over(rows, optimizer.plan, needed, Operator::OncePerSlot(slot));
        Ok(Step { is_sparse: true, ..once })
    }

    /// What shows of the number of a step's rows, which are at most `most`. Without the setting, a
    /// plan that reads a padded table has room for all that it could give.
    fn count(&self, is_result: bool, most: u64) -> Count {
        match self.pairs {
            Some(_) => Count::Padded(self.settings.pad.filter(|_| is_result).unwrap_or(ALL)),
            None if self.settings.exact_counts => Count::Shown,
            None => Count::Class(most),
        }
    }

    /// `step`, under a select if one would leave fewer rows or has a padding to check.
    fn gathered(&self, step: Step<'a>, reader: Reader, is_result: bool) -> Step<'a> {
        let (most, bound) = (step.bounds.most, step.rows.unwrap_or(ALL));
        let count = match self.count(is_result, most) {
            Count::Padded(padding) => Count::Padded(padding.min(most)),
            count => count,
        };
        let is_useful = match count {
            // So a look-up by a unique key never shows whether it found its row.
            Count::Shown => step.is_sparse && bound > 1,
            Count::Class(most) => step.is_sparse && bound > most.min(LEAST_CLASS),
            Count::Padded(padding) => padding < bound,
        };
        if !is_useful {
            return step;
        }
        let selection = Selection { method: self.settings.select, count, reader };
        let (plan, needed) = (step.plan, step.needed.clone());
        let rows = selection.rows(step.rows);
        let is_sparse = count != Count::Shown && (rows.is_some() || self.is_padded());
        Step { rows, is_sparse, ..Step::over(step, plan, needed, Operator::Select(selection)) }
    }

    fn step(&self, plan: &'a Plan, demand: Demand) -> Result<Step<'a>> {
        // Each arm is a call of its own, to keep the frames of a deep plan small.
        match plan {
            Plan::OneRow => Ok(leaf(plan, demand.needed, Operator::OneRow, Some(1), false)),
            Plan::Scan { .. } | Plan::Target { .. } | Plan::Filter { .. } => {
                self.filter(plan, demand)
            }
            Plan::Project { input, columns } => self.project(plan, input, columns, demand),
            Plan::Aggregate { input, keys, aggregates } => {
                self.aggregate(plan, input, keys, aggregates, demand)
            }
            Plan::Sort { input, keys } => self.sort(plan, input, keys, demand),
            Plan::Limit { input, offset, count } => {
                self.limit(plan, input, *offset, *count, demand)
            }
            Plan::GroupLimit { input, keys, groups, offset, count } => {
                let operator = Operator::GroupLimit(keys, *groups, *offset, *count);
                self.group_limit(plan, input, keys, operator, demand)
            }
            Plan::Join { left, right, keys, kind } => {
                self.join(plan, [left, right], keys, kind, demand)
            }
            Plan::Union(plans) => self.union(plan, plans, demand),
            Plan::Member { input, value, set } => self.member(plan, input, value, set, demand),
            Plan::Let { input, parameter, value } => {
                self.assignment(plan, input, *parameter, value, demand)
            }
            Plan::Window { input, keys, calls } => self.window(plan, input, (keys, calls), demand),
            Plan::Repeat { input } => self.repeat(plan, input, demand),
            Plan::With { steps, input } => self.with(plan, steps, input, demand),
            Plan::Shared { step, columns } => self.shared(plan, *step, columns, demand),
        }
    }

    /// Every row of `plan`, for a step that will sort them.
    fn input(&self, plan: &'a Plan, needed: Needed) -> Result<Step<'a>> {
        Ok(self.gathered(self.step(plan, Demand::all(needed))?, Reader::Sort, false))
    }

    #[inline(never)]
    fn filter(&self, plan: &'a Plan, demand: Demand) -> Result<Step<'a>> {
        let Plan::Filter { input, condition } = plan else { return self.table(plan, demand) };
        if let Plan::Scan { .. } | Plan::Target { .. } = **input {
            return self.table(plan, demand);
        }
        let input = self.step(input, Demand::all(demand.needed.clone().and_inputs([condition])))?;
        Ok(filtered(input, conjuncts(condition), demand.needed))
    }

    /// The rows of one table, through an index if one serves.
    #[inline(never)]
    fn table(&self, plan: &'a Plan, demand: Demand) -> Result<Step<'a>> {
        let (source, conditions) = self.source(plan).ok_or(Error::Invalid("no such table"))?;
        let (schema, table) = source.of(self.catalog);
        let read = demand.needed.clone().and_inputs(conditions.iter().copied());
        let is_one = self.table_bounds(source).fixes_key(&conditions);
        let bounds = Box::new(self.table_bounds(source).filtered(&conditions));
        // An index on a part of the key would show how many rows share that part.
        if let Some((probe, fetch)) = self.look_up(source, &conditions, demand.is_result)
            && (probe.is_unique || !is_one)
        {
            let (rows, is_sparse) = match fetch {
                Fetch::Each(rows) => (Some(rows * probe.ranges.len() as u64), true),
                Fetch::Padded(rows) => (Some(rows), true),
                Fetch::Equal => (None, false),
                Fetch::ClassOrScan(_) if table.rows() <= LEAST_CLASS => (Some(table.rows()), true),
                Fetch::RangeOrScan(_) | Fetch::ClassOrScan(_) => (None, true),
            };
            let (rest, operator) =
                (probe.rest.clone(), Operator::LookUp(source, probe.into(), fetch));
            let found = Step { bounds, ..leaf(plan, read, operator, rows, is_sparse) };
            return Ok(filtered(found, rest, demand.needed));
        }
        let is_flat = schema.storage() != StorageMethod::Indexed;
        let rows = if is_flat { table.slots() } else { table.rows() };
        let scan = leaf(plan, read, Operator::Scan(source), Some(rows), table.is_sparse());
        let scan = Step { bounds: self.table_bounds(source), ..scan };
        let found = filtered(scan, conditions, demand.needed.clone());
        if !is_one {
            return Ok(found);
        }
        Ok(Step {
            rows: Some(rows.min(1)),
            ..Step::over(found, plan, demand.needed, Operator::Only)
        })
    }

    fn table_bounds(&self, source: Source) -> Box<Bounds> {
        let mut bounds = Box::new(Bounds::of_table(source.of(self.catalog), source.projection));

        if self.needs_trails.get() {
            bounds.trails = Trails::of_table(source);
        }
        bounds
    }

    fn source(&self, plan: &'a Plan) -> Option<(Source<'a>, Vec<&'a Expr>)> {
        let (table, projection, conditions) = filtered_scan(plan)?;
        Some((Source { table: self.catalog.position(table)?, projection }, conditions))
    }

    fn look_up(
        &self,
        source: Source,
        conditions: &[&'a Expr],
        is_result: bool,
    ) -> Option<(Probe<'a>, Fetch)> {
        let of @ (schema, table) = source.of(self.catalog);
        let probe = Probe::find(of, source.projection.columns, conditions)?;
        let (most, scanned) = (probe.most_found(of), table.scan_cost(schema));
        let fetch = match self.count(is_result && probe.rest.is_empty(), most) {
            _ if probe.is_unique || (probe.is_list() && probe.ranges.len() > 1) => {
                Fetch::Each(most)
            }
            Count::Shown if probe.is_list() => Fetch::Equal,
            Count::Shown => Fetch::RangeOrScan(scanned),
            Count::Padded(rows) if rows <= most_fetched(scanned) => Fetch::Padded(rows),
            Count::Padded(_) => return None,
            Count::Class(_) if !fetches_a_class(most, scanned) => return None,
            Count::Class(_) if probe.is_list() && most <= LEAST_CLASS => Fetch::Each(most),
            Count::Class(_) => Fetch::ClassOrScan(scanned),
        };
        Some((probe, fetch))
    }

    #[inline(never)]
    fn project(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        columns: &'a [Expr],
        demand: Demand,
    ) -> Result<Step<'a>> {
        let needed = Needed::default().and_inputs(demand.needed.among(columns));
        let input = self.step(input, Demand { needed, ..demand })?;
        let bounds = input.bounds.projected(columns).into();
        Ok(Step { bounds, ..Step::over(input, plan, demand.needed, Operator::Project(columns)) })
    }

    #[inline(never)]
    fn aggregate(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        keys: &'a [Expr],
        aggregates: &'a [Aggregate],
        demand: Demand,
    ) -> Result<Step<'a>> {
        let arguments = aggregates.iter().filter_map(|each| each.argument.as_ref());
        let mut input = self
            .step(input, Demand::all(Needed::default().and_inputs(keys).and_inputs(arguments)))?;
        // A table with room for as many groups as rows would take quadratic time.
        let method = self.settings.grouping;
        let is_low = Grouping { method, count: Count::Shown, is_sorted: false }.forced(aggregates)
            == Some(Strategy::Low);
        let count = match self.count(demand.is_result || is_low, input.bounds.most) {
            // The groups of one row would show whether it is there.
            Count::Shown if input.rows.is_some_and(|rows| rows <= 1) => Count::Padded(1),
            count => count,
        };
        let (rows, is_sparse) = match count {
            _ if keys.is_empty() => (Some(1), false),
            Count::Padded(padding) => (input.rows.map(|rows| rows.min(padding)), true),
            Count::Shown => {
                input = self.gathered(input, Reader::Sort, false);
                (None, false)
            }
            Count::Class(most) => {
                input = self.gathered(input, Reader::Sort, false);
                let rows = input.rows.map(|rows| rows.min(most)).filter(|it| *it <= LEAST_CLASS);
                (rows, rows.is_some())
            }
        };
        let is_sorted = windows::is_grouped(&input, keys);
        let operator = Operator::Aggregate(keys, aggregates, Grouping { method, count, is_sorted });
        let mut bounds = Box::new(input.bounds.grouped(keys.len()));
        bounds.trails = input.bounds.trails.projected(keys);
        let step = Step::over(input, plan, demand.needed, operator);
        Ok(few_groups::consider(self.catalog, Step { rows, is_sparse, bounds, ..step }))
    }

    #[inline(never)]
    fn sort(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        keys: &'a [SortKey],
        Demand { needed, wanted, is_result }: Demand,
    ) -> Result<Step<'a>> {
        let read = needed.clone().and_columns(keys.iter().map(|key| key.column));
        let mut input = self.step(input, Demand { needed: read, wanted: ALL, is_result })?;
        if windows::is_sorted(&input, keys) {
            return Ok(Step { needed, ..input });
        } else if wanted > FEW_WANTED {
            input = self.gathered(input, Reader::Sort, is_result);
        }
        let rows = input.rows.map(|rows| rows.min(wanted));
        Ok(Step { rows, ..Step::over(input, plan, needed, Operator::Sort(keys, wanted)) })
    }

    #[inline(never)]
    fn limit(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        offset: u64,
        count: Option<u64>,
        Demand { needed, .. }: Demand,
    ) -> Result<Step<'a>> {
        let wanted = offset.saturating_add(count.unwrap_or(ALL));
        let input = self.step(input, Demand { wanted, ..Demand::all(needed.clone()) })?;
        let rows = input.rows.map(|rows| rows.min(wanted).saturating_sub(offset));
        let mut step =
            Step { rows, ..Step::over(input, plan, needed, Operator::Limit(offset, count)) };
        step.bounds.most = step.bounds.most.min(wanted).saturating_sub(offset);
        Ok(step)
    }

    #[inline(never)]
    fn group_limit(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        keys: &[SortKey],
        operator: Operator<'a>,
        Demand { needed, .. }: Demand,
    ) -> Result<Step<'a>> {
        let input =
            self.input(input, needed.clone().and_columns(keys.iter().map(|key| key.column)))?;
        Ok(Step { is_sparse: true, ..Step::over(input, plan, needed, operator) })
    }

    #[inline(never)]
    fn union(&self, plan: &'a Plan, parts: &'a [Plan], demand: Demand) -> Result<Step<'a>> {
        let mut union = leaf(plan, demand.needed, Operator::Union, Some(0), false);
        for part in parts {
            let part = self.input(part, union.needed.clone())?;
            union.rows = union.rows.zip(part.rows).map(|(a, b)| a.saturating_add(b));
            // Each part has a class of its own, and all together may have a smaller one.
            let has_class = part.rows.is_none() && self.shows_classes();
            union.is_sparse |= part.is_sparse || has_class;
            union.bounds.most = union.bounds.most.saturating_add(part.bounds.most);
            union.inputs.push(part);
        }
        Ok(union)
    }

    #[inline(never)]
    fn member(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        value: &'a Expr,
        set: &'a Plan,
        Demand { needed, .. }: Demand,
    ) -> Result<Step<'a>> {
        let [passed, _] = needed.clone().split(input.width());
        let inputs =
            vec![self.input(input, passed.and_inputs([value]))?, self.input(set, Needed::all(1))?];
        let sizes = inputs[0].rows.zip(inputs[1].rows);
        let rows = sizes.map(|sizes| carried_rows(sizes.into(), JoinMethod::Flat));
        let bounds = inputs[0].bounds.clone();
        Ok(Step { inputs, bounds, ..leaf(plan, needed, Operator::Member(value), rows, true) })
    }

    #[inline(never)]
    fn assignment(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        parameter: usize,
        value: &'a Plan,
        demand: Demand,
    ) -> Result<Step<'a>> {
        let (needed, operator) = (demand.needed.clone(), Operator::Let(parameter));
        let mut step = Step::over(self.step(input, demand)?, plan, needed, operator);
        step.inputs.insert(0, self.step(value, Demand::all(Needed::all(1)))?);
        Ok(step)
    }
}

fn leaf<'a>(
    plan: &'a Plan,
    needed: Needed,
    operator: Operator<'a>,
    rows: Option<u64>,
    is_sparse: bool,
) -> Step<'a> {
    let bounds = Bounds::at_most(rows.unwrap_or(ALL)).into();
    Step { plan, needed, operator, inputs: Vec::new(), rows, is_sparse, bounds }
}

fn filtered<'a>(input: Step<'a>, conditions: Vec<&'a Expr>, needed: Needed) -> Step<'a> {
    if conditions.is_empty() {
        return Step { needed, ..input };
    }
    let plan = input.plan;
    let bounds = input.bounds.clone().filtered(&conditions).into();
    Step {
        is_sparse: true,
        bounds,
        ..Step::over(input, plan, needed, Operator::Filter(conditions))
    }
}

/// Whether `plan` runs in padding mode: it does if the settings say so, or if it reads a padded table.
pub(crate) fn is_padded(catalog: &Catalog, mode: Mode, plan: &CheckedPlan) -> bool {
    Optimizer::new(catalog, mode, plan).is_padded()
}

/// The greatest padding among the tables that `plan` reads.
fn widest_padding(catalog: &Catalog, plan: &Plan) -> Option<u64> {
    let of = |plan: &Plan| widest_padding(catalog, plan);
    match plan {
        Plan::Scan { table, .. } | Plan::Target { table, .. } => {
            catalog.schemas[catalog.position(table)?].pad
        }
        Plan::Join { left: a, right: b, .. }
        | Plan::Member { input: a, set: b, .. }
        | Plan::Let { input: a, value: b, .. } => of(a).max(of(b)),
        Plan::Union(parts) => parts.iter().filter_map(of).max(),
        Plan::With { steps, input } => steps.iter().map(|it| of(&it.1)).fold(of(input), Ord::max),
        _ => plan.input().and_then(of),
    }
}
