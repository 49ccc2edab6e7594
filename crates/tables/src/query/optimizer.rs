//! Choosing operators, from the plan, the settings and the public sizes of tables.
//!
//! Filters only mark rows as dead. Where it pays to drop those, before a sort or a reply, the
//! optimizer puts a select, and that shows how many are live. In padding mode it puts one only
//! where the rows are those of the result, and every other step keeps as many rows as it could
//! give at most.

use oubliette_operators::{
    Count, Grouping, Joining, Needed, Reader, Selection, Strategy, costs, padded_pairs,
};
use oubliette_primitives::{Error, Result};
use oubliette_protocol::limits::MAX_JOIN_ROWS;
use oubliette_protocol::{
    Aggregate, Expr, JoinKind, JoinMethod, Plan, Settings, SortKey, StorageMethod,
};

use super::probe::{Probe, conjuncts, filtered_scan, index_by};
use super::step::{Fetch, Operator, Source, Step};
use crate::catalog::Catalog;
use crate::index::most_fetched;

/// As many rows as there are.
pub(super) const ALL: u64 = u64::MAX;
/// A sort of which no more rows than this are read sifts them out, and needs no select.
const FEW_WANTED: u64 = 1024;
/// About how many flat rows a scan covers in the time that it takes over one row of an index.
const FLAT_PER_INDEXED: u64 = 10;

pub(super) struct Optimizer<'c> {
    catalog: &'c Catalog,
    settings: Settings,
    /// In padding mode, the least pairs that a join has room for.
    pairs: Option<u64>,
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

impl<'c> Optimizer<'c> {
    pub(super) fn new(catalog: &'c Catalog, settings: Settings, plan: &Plan) -> Self {
        Self { catalog, settings, pairs: settings.pad.or_else(|| widest_padding(catalog, plan)) }
    }

    pub(super) fn is_padded(&self) -> bool {
        self.pairs.is_some()
    }

    /// The steps that give the rows of `plan` to `reader`.
    pub(super) fn result<'a>(&self, plan: &'a Plan, reader: Reader) -> Result<Step<'a>> {
        let demand = Demand { needed: Needed::all(plan.width()), wanted: ALL, is_result: true };
        Ok(self.gathered(self.step(plan, demand)?, reader, true))
    }

    /// What shows of the number of a step's rows. Without the setting, a plan that reads a padded
    /// table has room for all that it could give.
    fn count(&self, is_result: bool) -> Count {
        match self.pairs {
            Some(_) => Count::Padded(self.settings.pad.filter(|_| is_result).unwrap_or(ALL)),
            None => Count::Shown,
        }
    }

    /// `step`, under a select if one would leave fewer rows or has a padding to check.
    fn gathered<'a>(&self, step: Step<'a>, reader: Reader, is_result: bool) -> Step<'a> {
        let (count, bound) = (self.count(is_result), step.rows.unwrap_or(ALL));
        let is_useful = match count {
            // So a look-up by a unique key never shows whether it found its row.
            Count::Shown => step.is_sparse && bound > 1,
            Count::Padded(padding) => padding < bound,
        };
        if !is_useful {
            return step;
        }
        let selection = Selection { method: self.settings.select, count, reader };
        let (plan, needed) = (step.plan, step.needed.clone());
        let (rows, is_sparse) = (selection.rows(step.rows), count != Count::Shown);
        Step { rows, is_sparse, ..Step::over(step, plan, needed, Operator::Select(selection)) }
    }

    fn step<'a>(&self, plan: &'a Plan, demand: Demand) -> Result<Step<'a>> {
        // Each arm is a call of its own, to keep the frames of a deep plan small.
        match plan {
            Plan::OneRow => Ok(leaf(plan, demand.needed, Operator::OneRow, Some(1), false)),
            Plan::Scan { .. } | Plan::Filter { .. } => self.filter(plan, demand),
            Plan::Project { input, columns } => self.project(plan, input, columns, demand),
            Plan::Aggregate { input, keys, aggregates } => {
                self.aggregate(plan, input, keys, aggregates, demand)
            }
            Plan::Sort { input, keys } => self.sort(plan, input, keys, demand),
            Plan::Limit { input, offset, count } => {
                self.limit(plan, input, *offset, *count, demand)
            }
            Plan::Join { left, right, keys, kind } => {
                self.join(plan, [left, right], keys, kind, demand)
            }
            Plan::Union(plans) => self.union(plan, plans, demand),
            Plan::Member { input, value, set } => self.member(plan, input, value, set, demand),
            Plan::Let { input, parameter, value } => {
                self.assignment(plan, input, *parameter, value, demand)
            }
        }
    }

    /// Every row of `plan`, for a step that will sort them.
    fn input<'a>(&self, plan: &'a Plan, needed: Needed) -> Result<Step<'a>> {
        Ok(self.gathered(self.step(plan, Demand::all(needed))?, Reader::Sort, false))
    }

    #[inline(never)]
    fn filter<'a>(&self, plan: &'a Plan, demand: Demand) -> Result<Step<'a>> {
        let Plan::Filter { input, condition } = plan else { return self.table(plan, demand) };
        if let Plan::Scan { .. } = **input {
            return self.table(plan, demand);
        }
        let input = self.step(input, Demand::all(demand.needed.clone().and_inputs([condition])))?;
        Ok(filtered(input, conjuncts(condition), demand.needed))
    }

    /// The rows of one table, through an index if one serves.
    #[inline(never)]
    fn table<'a>(&self, plan: &'a Plan, demand: Demand) -> Result<Step<'a>> {
        let (source, conditions) = self.source(plan).ok_or(Error::Invalid("no such table"))?;
        let (schema, table) =
            (&self.catalog.schemas[source.table], &self.catalog.tables[source.table]);
        let read = demand.needed.clone().and_inputs(conditions.iter().copied());
        if let Some((probe, fetch)) = self.look_up(source, &conditions, demand.is_result) {
            let (rows, is_sparse) = match fetch {
                Fetch::Unique => (Some(1), true),
                Fetch::Padded(rows) => (Some(rows), true),
                Fetch::Equal => (None, false),
                Fetch::RangeOrScan(_) => (None, true),
            };
            let (rest, operator) =
                (probe.rest.clone(), Operator::LookUp(source, probe.into(), fetch));
            return Ok(filtered(leaf(plan, read, operator, rows, is_sparse), rest, demand.needed));
        }
        let is_flat = schema.storage() != StorageMethod::Indexed;
        let rows = if is_flat { table.slots() } else { table.rows() };
        let scan = leaf(plan, read, Operator::Scan(source), Some(rows), table.is_sparse());
        Ok(filtered(scan, conditions, demand.needed))
    }

    fn source<'a>(&self, plan: &'a Plan) -> Option<(Source<'a>, Vec<&'a Expr>)> {
        let (table, columns, conditions) = filtered_scan(plan)?;
        Some((Source { table: self.catalog.position(table)?, columns }, conditions))
    }

    fn look_up<'a>(
        &self,
        source: Source,
        conditions: &[&'a Expr],
        is_result: bool,
    ) -> Option<(Probe<'a>, Fetch)> {
        let (schema, table) =
            (&self.catalog.schemas[source.table], &self.catalog.tables[source.table]);
        let probe = Probe::find(schema, source.columns, conditions)?;
        let scanned = match schema.storage() {
            StorageMethod::Indexed => table.rows().saturating_mul(FLAT_PER_INDEXED),
            _ => table.slots(),
        };
        let fetch = match self.count(is_result && probe.rest.is_empty()) {
            _ if probe.is_unique => Fetch::Unique,
            Count::Shown if probe.ranges[0].single => Fetch::Equal,
            Count::Shown => Fetch::RangeOrScan(scanned),
            Count::Padded(rows) if rows <= most_fetched(scanned) => Fetch::Padded(rows),
            Count::Padded(_) => return None,
        };
        Some((probe, fetch))
    }

    #[inline(never)]
    fn project<'a>(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        columns: &'a [Expr],
        demand: Demand,
    ) -> Result<Step<'a>> {
        let needed = Needed::default().and_inputs(demand.needed.among(columns));
        let input = self.step(input, Demand { needed, ..demand })?;
        Ok(Step::over(input, plan, demand.needed, Operator::Project(columns)))
    }

    #[inline(never)]
    fn aggregate<'a>(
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
        let is_low =
            Grouping { method, count: Count::Shown }.forced(aggregates) == Some(Strategy::Low);
        let count = self.count(demand.is_result || is_low);
        let (rows, is_sparse) = match count {
            _ if keys.is_empty() => (Some(1), false),
            Count::Padded(padding) => (input.rows.map(|rows| rows.min(padding)), true),
            Count::Shown => {
                input = self.gathered(input, Reader::Sort, false);
                (None, false)
            }
        };
        let operator = Operator::Aggregate(keys, aggregates, Grouping { method, count });
        Ok(Step { rows, is_sparse, ..Step::over(input, plan, demand.needed, operator) })
    }

    #[inline(never)]
    fn sort<'a>(
        &self,
        plan: &'a Plan,
        input: &'a Plan,
        keys: &'a [SortKey],
        Demand { needed, wanted, is_result }: Demand,
    ) -> Result<Step<'a>> {
        let read = needed.clone().and_columns(keys.iter().map(|key| key.column));
        let mut input = self.step(input, Demand { needed: read, wanted: ALL, is_result })?;
        if wanted > FEW_WANTED {
            input = self.gathered(input, Reader::Sort, is_result);
        }
        let rows = input.rows.map(|rows| rows.min(wanted));
        Ok(Step { rows, ..Step::over(input, plan, needed, Operator::Sort(keys, wanted)) })
    }

    #[inline(never)]
    fn limit<'a>(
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
        Ok(Step { rows, ..Step::over(input, plan, needed, Operator::Limit(offset, count)) })
    }

    #[inline(never)]
    fn join<'a>(
        &self,
        plan: &'a Plan,
        sides: [&'a Plan; 2],
        keys: &'a [[Expr; 2]],
        kind: &'a JoinKind,
        Demand { needed, .. }: Demand,
    ) -> Result<Step<'a>> {
        let condition = if let JoinKind::Left(on) = kind { on.as_ref() } else { None };
        let passed = needed.and_inputs(condition);
        let [left, right] = passed.clone().split(sides[0].width());
        let read =
            [(0, left), (1, right)].map(|(at, it)| it.and_inputs(keys.iter().map(|k| &k[at])));
        let (mut method, mut inputs) = (JoinMethod::Merge, self.in_key_order(sides, keys, &read));
        if inputs.is_empty() {
            method = JoinMethod::Flat;
            for (side, read) in sides.into_iter().zip(read) {
                inputs.push(self.step(side, Demand::all(read))?);
            }
        }
        let joining = Joining { method, count: self.pairs.map_or(Count::Shown, Count::Padded) };
        let operator = Operator::Join(keys, kind, joining);
        let step = Step { inputs, ..leaf(plan, passed, operator, None, condition.is_some()) };
        Ok(self.paired(step, keys.is_empty(), kind))
    }

    /// A join with its selects, and its number of pairs.
    #[inline(never)]
    fn paired<'a>(&self, mut join: Step<'a>, is_product: bool, kind: &JoinKind) -> Step<'a> {
        let sizes = |inputs: &[Step]| Some([inputs[0].rows?, inputs[1].rows?]);
        let product = |inputs: &[Step]| sizes(inputs).map(|rows| padded_pairs(rows, kind, ALL));
        // A product too large to form is made of sides that must fit the padding, as results do.
        let must_fit = is_product && product(&join.inputs).is_none_or(|all| all > MAX_JOIN_ROWS);
        let reader = if is_product { Reader::Product } else { Reader::Sort };
        let gathered = |side: Step<'a>| {
            let must_fit = must_fit && side.is_sparse;
            self.gathered(side, reader, must_fit)
        };
        join.inputs = join.inputs.into_iter().map(gathered).collect();
        if is_product {
            join.rows = product(&join.inputs);
            join.is_sparse |= join.inputs.iter().any(|side| side.is_sparse);
        } else if let Some(padding) = self.pairs {
            join.rows = sizes(&join.inputs).map(|rows| padded_pairs(rows, kind, padding));
            join.is_sparse = true;
        }
        join
    }

    /// The sides of a join as scans of their indexes, if a merge is possible, and is forced or
    /// cheaper. Otherwise nothing.
    #[inline(never)]
    fn in_key_order<'a>(
        &self,
        sides: [&'a Plan; 2],
        keys: &'a [[Expr; 2]],
        read: &[Needed; 2],
    ) -> Vec<Step<'a>> {
        let ([key], false) = (keys, self.settings.join == Some(JoinMethod::Flat)) else {
            return Vec::new();
        };
        let (mut steps, mut rows, mut widest, mut to_order) = (Vec::new(), [0; 2], 0, 0.0);
        for (at, plan) in sides.into_iter().enumerate() {
            let Some((source, conditions)) = self.source(plan) else { return Vec::new() };
            let (schema, table) =
                (&self.catalog.schemas[source.table], &self.catalog.tables[source.table]);
            let Some(index) = index_by(schema, source.columns, &key[at]) else { return Vec::new() };
            let scanned = read[at].clone().and_inputs(conditions.iter().copied());
            let width = scanned.among(source.columns).map(|&at| schema.columns[at].ty.cell_width());
            let width = width.sum();
            (rows[at], widest) = (table.rows(), widest.max(width));
            if self.look_up(source, &conditions, false).is_some() {
                to_order = f64::INFINITY;
            } else if schema.storage() != StorageMethod::Indexed {
                // Without flat storage, every scan pays for this.
                to_order += costs::compaction(2 * rows[at], width) + costs::sort(rows[at], width);
            }
            let operator = Operator::InKeyOrder(source, index);
            let scan = leaf(plan, scanned, operator, Some(rows[at]), !table.size.exact);
            steps.push(filtered(scan, conditions, read[at].clone()));
        }
        let (longer, shorter) = (rows[0].max(rows[1]), rows[0].min(rows[1]));
        let merging = to_order + costs::merge(longer.next_power_of_two() + shorter, widest);
        let is_cheaper = merging < costs::sort(longer + shorter, widest);
        if is_cheaper || self.settings.join.is_some() { steps } else { Vec::new() }
    }

    #[inline(never)]
    fn union<'a>(&self, plan: &'a Plan, parts: &'a [Plan], demand: Demand) -> Result<Step<'a>> {
        let mut union = leaf(plan, demand.needed, Operator::Union, Some(0), false);
        for part in parts {
            let part = self.input(part, union.needed.clone())?;
            union.rows = union.rows.zip(part.rows).map(|(a, b)| a.saturating_add(b));
            union.is_sparse |= part.is_sparse;
            union.inputs.push(part);
        }
        Ok(union)
    }

    #[inline(never)]
    fn member<'a>(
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
        let rows = inputs[0].rows.zip(inputs[1].rows).map(|(a, b)| a.saturating_add(b));
        Ok(Step { inputs, ..leaf(plan, needed, Operator::Member(value), rows, true) })
    }

    #[inline(never)]
    fn assignment<'a>(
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
    Step { plan, needed, operator, inputs: Vec::new(), rows, is_sparse }
}

fn filtered<'a>(input: Step<'a>, conditions: Vec<&'a Expr>, needed: Needed) -> Step<'a> {
    if conditions.is_empty() {
        return Step { needed, ..input };
    }
    let plan = input.plan;
    Step { is_sparse: true, ..Step::over(input, plan, needed, Operator::Filter(conditions)) }
}

/// The greatest padding among the tables that `plan` reads.
fn widest_padding(catalog: &Catalog, plan: &Plan) -> Option<u64> {
    let of = |plan: &Plan| widest_padding(catalog, plan);
    match plan {
        Plan::Scan { table, .. } => catalog.schemas[catalog.position(table)?].pad,
        Plan::Join { left: a, right: b, .. }
        | Plan::Member { input: a, set: b, .. }
        | Plan::Let { input: a, value: b, .. } => of(a).max(of(b)),
        Plan::Union(parts) => parts.iter().filter_map(of).max(),
        _ => plan.input().and_then(of),
    }
}
