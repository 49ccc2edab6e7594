//! What a `SELECT` does with the rows of its join: groups, numbers and projects them.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{Runner, compare};
use crate::catalog::datum::{Datum, Row, fit};
use crate::catalog::plan::{Aggregate, Direction, Expr, Numbering, Select};
use crate::catalog::types::INT8;
use crate::fault::Result;

/// The current rows of a join's sources, and then those of the aggregates and the numberings.
type Snapshot = Vec<Row>;

impl Runner<'_> {
    pub(super) fn select(&mut self, select: &Select) -> Result<Vec<Row>> {
        let computed = &select.computed;
        let sources = select.from.sources.iter().copied();
        let sources: Vec<_> = sources.chain([computed.source, computed.source + 1]).collect();
        let mut all: Vec<Snapshot> = Vec::new();
        self.join(&select.from, &mut |this| {
            all.push(sources.iter().map(|&source| this.current[source].clone()).collect());
            Ok(this.budget.hold(sources.len() * size_of::<Row>())?)
        })?;
        if let Some(keys) = &select.groups {
            all = self.group(all, &sources, keys, select)?;
        }
        if !computed.numberings.is_empty() {
            let each = computed.numberings.iter().map(|it| self.number(&all, &sources, it));
            let numbers = each.collect::<Result<Vec<_>>>()?;
            for (at, snapshot) in all.iter_mut().enumerate() {
                snapshot[sources.len() - 1] =
                    self.row(numbers.iter().map(|it| it[at].into()).collect())?;
            }
        }
        let mut rows = Vec::new();
        for snapshot in all {
            self.restore(&sources, &snapshot);
            let once = || vec![Row::default()];
            for series in
                if computed.series.is_empty() { once() } else { self.series(&computed.series)? }
            {
                self.current[computed.source + 2] = series;
                rows.push(self.project(&select.targets)?);
            }
        }
        Ok(rows)
    }

    fn restore(&mut self, sources: &[usize], snapshot: &Snapshot) {
        sources.iter().zip(snapshot).for_each(|(&source, row)| self.current[source] = row.clone());
    }

    fn project<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Result<Row> {
        let values = self.eval_all(exprs)?;
        self.row(values)
    }

    /// One snapshot for each group, with its aggregates.
    fn group(
        &mut self,
        all: Vec<Snapshot>,
        sources: &[usize],
        keys: &[Expr],
        select: &Select,
    ) -> Result<Vec<Snapshot>> {
        let mut groups = BTreeMap::from_iter(keys.is_empty().then(|| (Row::default(), Vec::new())));
        for snapshot in all {
            self.restore(sources, &snapshot);
            groups.entry(self.project(keys)?).or_default().push(snapshot);
        }
        let mut kept = Vec::new();
        for group in groups.into_values() {
            let each =
                select.computed.aggregates.iter().map(|it| self.aggregate(&group, sources, it));
            let results = each.collect::<Result<_>>()?;
            let mut first = group.into_iter().next().unwrap_or(vec![Row::default(); sources.len()]);
            first[sources.len() - 2] = self.row(results)?;
            self.restore(sources, &first);
            if self.all_hold(select.having.as_slice())? {
                kept.push(first);
            }
        }
        Ok(kept)
    }

    /// The positions of the snapshots, in this order.
    fn sorted(
        &mut self,
        all: &[Snapshot],
        sources: &[usize],
        order: &[(Expr, Direction)],
    ) -> Result<Vec<usize>> {
        let mut keys = Vec::new();
        for snapshot in all.iter().filter(|_| !order.is_empty()) {
            self.restore(sources, snapshot);
            keys.push(self.project(order.iter().map(|key| &key.0))?);
        }
        let mut positions: Vec<_> = (0..all.len()).collect();
        positions.sort_by(|&a, &b| {
            compare(order.iter().enumerate().map(|(at, key)| (&keys[a][at], &keys[b][at], key.1)))
        });
        Ok(positions)
    }

    fn number(
        &mut self,
        all: &[Snapshot],
        sources: &[usize],
        how: &Numbering,
    ) -> Result<Vec<usize>> {
        let (mut numbers, mut counts) = (vec![0; all.len()], HashMap::new());
        for at in self.sorted(all, sources, &how.order)? {
            self.restore(sources, &all[at]);
            let count = counts.entry(self.project(&how.partition)?).or_insert(0);
            *count += 1;
            numbers[at] = *count;
        }
        Ok(numbers)
    }

    fn aggregate(
        &mut self,
        group: &[Snapshot],
        sources: &[usize],
        call: &Aggregate,
    ) -> Result<Datum> {
        let (mut rows, mut seen) = (Vec::new(), HashSet::new());
        for at in self.sorted(group, sources, &call.order)? {
            self.restore(sources, &group[at]);
            if self.all_hold(call.filter.as_slice())? {
                let row = self.project(&call.arguments)?;
                let counts = call.name == "array_agg" || !row.first().is_some_and(Datum::is_null);
                if counts && (!call.distinct || seen.insert(row.clone())) {
                    rows.push(row);
                }
            }
        }
        let mut values = rows.iter().filter_map(|row| row.first().cloned());
        Ok(match &*call.name {
            "count" => rows.len().into(),
            _ if rows.is_empty() => Datum::Null,
            "min" | "bool_and" => values.min().into(),
            "max" | "bool_or" => values.max().into(),
            "sum" => {
                fit(values.try_fold(0_i64, |sum, it| sum.checked_add(it.integer()?)), INT8)?.into()
            }
            "array_agg" => Datum::array(values),
            _ => {
                let pieces = rows.iter().flat_map(|row| [row[1].as_str(), row[0].as_str()]);
                pieces.skip(1).collect::<String>().into()
            }
        })
    }
}
