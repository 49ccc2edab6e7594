//! Choosing between the flat join, the merge join and the index join, and sizing each.

use oubliette_operators::{
    Count, Joining, LEAST_CLASS, Needed, Reader, costs, most_pairs, padded_pairs,
};
use oubliette_primitives::Result;
use oubliette_protocol::limits::MAX_JOIN_ROWS;
use oubliette_protocol::{Expr, JoinKind, JoinMethod, Plan, StorageMethod};

use super::{ALL, Demand, Optimizer, filtered, leaf};
use crate::query::bounds::Bounds;
use crate::query::probe::{extends_cells, index_by, keeps_order};
use crate::query::step::{Fetch, IndexJoin, Operator, Step, passed};
use crate::storage::index::looks_up_each;

impl<'a> Optimizer<'_, 'a> {
    #[inline(never)]
    pub(super) fn join(
        &self,
        plan: &'a Plan,
        sides: [&'a Plan; 2],
        keys: &'a [[Expr; 2]],
        kind: &'a JoinKind,
        Demand { needed, .. }: Demand,
    ) -> Result<Step<'a>> {
        self.needs_trails.set(self.shows_classes());
        let [left, right] = passed(&needed, kind, sides[0].width());
        let read =
            [(0, left), (1, right)].map(|(at, it)| it.and_inputs(keys.iter().map(|k| &k[at])));
        let (mut method, mut inputs) = (JoinMethod::Merge, self.in_key_order(sides, keys, &read));
        if inputs.is_empty() {
            method = JoinMethod::Flat;
            for (side, read) in sides.into_iter().zip(read) {
                inputs.push(self.step(side, Demand::all(read))?);
            }
        }
        Ok(self.chosen((plan, needed), (sides, inputs), keys, kind, method))
    }

    /// Apart from [`join`](Self::join), whose frame stays on the stack while its sides are planned.
    #[inline(never)]
    fn chosen(
        &self,
        (plan, needed): (&'a Plan, Needed),
        (sides, mut inputs): ([&'a Plan; 2], Vec<Step<'a>>),
        keys: &'a [[Expr; 2]],
        kind: &'a JoinKind,
        method: JoinMethod,
    ) -> Step<'a> {
        let of_sides = [&*inputs[0].bounds, &*inputs[1].bounds];
        let partners = Bounds::partners(of_sides, keys);
        let most = Bounds::pairs(of_sides, kind, partners);
        let bounds = Bounds::joined(of_sides, (sides[0].width(), keys), kind, partners).into();
        if method == JoinMethod::Flat
            && let Some(by_index) = self.by_index(&inputs, sides, keys, kind)
        {
            let outer = self.gathered(inputs.remove(1 - by_index.inner), Reader::Sort, false);
            let each = if matches!(kind, JoinKind::Mark(_)) { 1 } else { by_index.per_value };
            let rows = outer.rows.map(|rows| rows.saturating_mul(each));
            let operator = Operator::IndexJoin(by_index.into());
            return Step {
                inputs: vec![outer],
                bounds,
                ..leaf(plan, needed, operator, rows, true)
            };
        }
        let count = self.pairs.map_or(self.count(false, most), Count::Padded);
        let joining = Joining { method, count, unique: partners.map(|most| most <= 1) };
        let operator = Operator::Join(keys, kind, joining);
        let is_sparse = kind.condition().is_some() || matches!(kind, JoinKind::Mark(_));
        let join = Step { inputs, bounds, ..leaf(plan, needed, operator, None, is_sparse) };
        self.paired(join, keys.is_empty(), kind)
    }

    /// The index join that fetches the fewest rows, if one is forced or is the cheapest way.
    fn by_index(
        &self,
        inputs: &[Step],
        sides: [&'a Plan; 2],
        keys: &'a [[Expr; 2]],
        kind: &'a JoinKind,
    ) -> Option<IndexJoin<'a>> {
        let is_forced = self.settings.join == Some(JoinMethod::Index);
        let inners = if *kind == JoinKind::Inner { &[1, 0][..] } else { &[1] };
        let ways = inners.iter().flat_map(|&inner| (0..keys.len()).map(move |key| (inner, key)));
        let ways = ways.filter_map(|(inner, key)| {
            let (source, conditions) = self.source(sides[inner])?;
            let (schema, table) = source.of(self.catalog);
            let index =
                index_by(schema, source.projection.columns, &keys[key][inner], extends_cells)?;
            let (per_value, outer) =
                (table.per_value(schema, index), self.gathered_rows(&inputs[1 - inner]));
            let fetched = outer.saturating_mul(per_value);
            let is_cheapest = looks_up_each(outer, per_value, table.scan_cost(schema))
                && match self.look_up(source, &conditions, false) {
                    Some((probe, Fetch::Each(rows))) => fetched <= rows * probe.ranges.len() as u64,
                    _ => true,
                };
            let is_chosen = (is_forced && per_value <= LEAST_CLASS)
                || (is_cheapest && self.settings.join.is_none());
            let join = IndexJoin { keys, kind, inner, key, source, index, per_value, conditions };
            is_chosen.then_some((fetched, join))
        });
        ways.min_by_key(|(fetched, _)| *fetched).map(|(_, join)| join)
    }

    /// The most rows, dead ones included, that `step` gives to a join.
    fn gathered_rows(&self, step: &Step) -> u64 {
        let rows = step.rows.unwrap_or(ALL);
        match self.count(false, step.bounds.most) {
            Count::Class(most) if self.settings.select.is_none() => rows.min(most),
            _ => rows,
        }
    }

    /// A join with its selects, and its number of pairs.
    #[inline(never)]
    fn paired(&self, mut join: Step<'a>, is_product: bool, kind: &JoinKind) -> Step<'a> {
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
        let marks = matches!(kind, JoinKind::Mark(_));
        let whole = if marks { join.inputs[0].rows } else { product(&join.inputs) };
        if let Operator::Join(.., joining @ Joining { count: Count::Class(most), unique, .. }) =
            join.operator
            && (is_product || *kind != JoinKind::Mark(None))
        {
            let rows = sizes(&join.inputs);
            if is_product {
                // Dead rows may be left out of a larger product, which then has a class.
                let is_dense = rows.is_some() && join.inputs.iter().all(|side| !side.is_sparse);
                let is_whole = is_dense || rows.is_some_and(|rows| rows.contains(&1));
                let is_small = product(&join.inputs).is_some_and(|all| all <= LEAST_CLASS);
                join.rows = whole.filter(|_| is_whole || is_small);
                join.is_sparse |= !is_dense;
            } else if joining.carries(kind) {
                let both = rows.map(|rows| joining.carried_rows(kind, rows));
                join.rows = both.filter(|rows| *rows <= MAX_JOIN_ROWS);
                join.is_sparse = true;
            } else {
                let has_no_class = |pairs: &u64| unique.contains(&true) || *pairs <= LEAST_CLASS;
                let pairs = rows.map(|rows| most_pairs(rows, kind, unique).min(most));
                join.rows = pairs.filter(|pairs| has_no_class(pairs) && *pairs <= MAX_JOIN_ROWS);
                join.is_sparse |= join.rows.is_some() || unique.contains(&true);
            }
        } else if is_product {
            join.rows = whole;
            join.is_sparse |= join.inputs.iter().any(|side| side.is_sparse);
        } else if let (JoinKind::Mark(None), Operator::Join(.., joining)) = (kind, &join.operator) {
            join.rows = sizes(&join.inputs).map(|rows| joining.carried_rows(kind, rows));
        } else if let Some(padding) = self.pairs {
            join.rows = sizes(&join.inputs).map(|rows| padded_pairs(rows, kind, padding));
            join.is_sparse = true;
        }
        join
    }

    /// The sides of a join as scans of their indexes, if a merge is possible, and is forced or
    /// cheaper. Otherwise nothing.
    #[inline(never)]
    fn in_key_order(
        &self,
        sides: [&'a Plan; 2],
        keys: &'a [[Expr; 2]],
        read: &[Needed; 2],
    ) -> Vec<Step<'a>> {
        let ([key], false) =
            (keys, self.settings.join.is_some_and(|forced| forced != JoinMethod::Merge))
        else {
            return Vec::new();
        };
        let (mut steps, mut rows, mut widest, mut to_order) = (Vec::new(), [0; 2], 0, 0.0);
        for (at, plan) in sides.into_iter().enumerate() {
            let Some((source, conditions)) = self.source(plan) else { return Vec::new() };
            let ((schema, table), columns) = (source.of(self.catalog), source.projection.columns);
            let Some(index) = index_by(schema, columns, &key[at], keeps_order) else {
                return Vec::new();
            };
            let scanned = read[at].clone().and_inputs(conditions.iter().copied());
            let width = scanned.among(columns).map(|&at| schema.columns[at].ty.cell_width());
            let width = width.sum();
            (rows[at], widest) = (table.rows(), widest.max(width));
            if self.look_up(source, &conditions, false).is_some() {
                to_order = f64::INFINITY;
            } else if schema.storage() != StorageMethod::Indexed {
                // Without flat storage, every scan pays for this.
                to_order += costs::compaction(2 * rows[at], width) + costs::sort(rows[at], width);
                to_order += costs::copy(2 * rows[at], schema.row_width());
            }
            let operator = Operator::InKeyOrder(source, index);
            let scan = leaf(plan, scanned, operator, Some(rows[at]), !table.size.exact);
            let scan = Step { bounds: self.table_bounds(source), ..scan };
            steps.push(filtered(scan, conditions, read[at].clone()));
        }
        let (longer, shorter) = (rows[0].max(rows[1]), rows[0].min(rows[1]));
        let merging = to_order + costs::merge(longer.next_power_of_two() + shorter, widest);
        let is_cheaper = merging < costs::sort(longer + shorter, widest);
        if is_cheaper || self.settings.join.is_some() { steps } else { Vec::new() }
    }
}
