//! Running the steps that take rows from an index.

use std::ops::Bound::Included;

use oubliette_operators::{
    BoxStream, Layout, Side, admit_pairs, filter, first_live, join_fetched, sought_keys,
};
use oubliette_primitives::{Persistent, Result, Rows};

use super::Query;
use super::probe::Probe;
use super::step::{Fetch, IndexJoin, Source, Step, passed};
use crate::storage::index::entry_layout;
use crate::storage::table::Storage;

impl<'a, S: Persistent + 'a> Query<'a, '_, '_, S> {
    #[inline(never)]
    pub(super) fn look_up(
        &mut self,
        step: &Step<'a>,
        source: Source,
        probe: &Probe<'a>,
        fetch: Fetch,
    ) -> Result<BoxStream<'a>> {
        let (context, layout) = (self.context, self.entry_layout(source, probe.index));
        let table = &self.catalog.tables[source.table];
        let (index, Storage { space, forest, custody, .. }) =
            (&table.indexes[probe.index], &mut *self.storage);
        let keys = || probe.keys(context);
        let found = match fetch {
            Fetch::Each(most) => {
                let keys = probe.sought(*space, context)?;
                return self.find_each(source, probe.index, keys, most);
            }
            Fetch::Equal => Some((forest.find(index, &keys()?, *custody)?, None)),
            Fetch::RangeOrScan(scanned) => {
                forest.range(index, &keys()?, scanned, *custody)?.map(|entries| (entries, None))
            }
            Fetch::ClassOrScan(scanned) => {
                let sizes = [probe.most_found(source.of(self.catalog)), scanned];
                let found = forest.range_class(index, probe.ends(&keys()?), sizes, *custody)?;
                found.map(|(entries, count)| (entries, Some(count)))
            }
            Fetch::Padded(rows) => {
                let keys = keys()?;
                let [low, high] = probe.ends(&keys).map(Included);
                let (entries, count) =
                    forest.read(index, *custody, |tree| tree.range_padded(low, high, rows))?;
                context.check_padding(count.greater(rows), "a result", rows);
                Some((entries, Some(count)))
            }
        };
        let Some((entries, live)) = found else {
            let read = step.needed.clone().and_inputs(probe.conditions.iter().copied());
            return filter(context, self.scan(source, &read)?, probe.conditions.clone());
        };
        let rows = source.projection.of_entries(&layout, entries, false)?;
        Ok(match live {
            Some(count) => first_live(rows, count),
            None => rows,
        })
    }

    #[inline(never)]
    pub(super) fn index_join(
        &mut self,
        step: &Step<'a>,
        join: &IndexJoin<'a>,
    ) -> Result<BoxStream<'a>> {
        let outer = self.stream(&step.inputs[0])?;
        self.hide_pairs(&step.bounds)?;
        self.join_outer(outer, step, join)
    }

    /// Apart from [`index_join`](Self::index_join), whose frame stays on the stack while its input runs.
    #[inline(never)]
    fn join_outer(
        &mut self,
        mut outer: BoxStream<'a>,
        step: &Step<'a>,
        join: &IndexJoin<'a>,
    ) -> Result<BoxStream<'a>> {
        let &IndexJoin { keys, kind, inner, key, source, index, per_value, .. } = join;
        let (space, context) = (self.storage.space, self.context);
        admit_pairs(context, outer.rows().saturating_mul(per_value))?;
        let schema = &self.catalog.schemas[source.table];
        let ty = schema.columns[schema.indexes[index].column].ty;
        let sought = sought_keys(space, context, &mut *outer, &keys[key][1 - inner], ty)?;
        let fetched = self.find_each(source, index, sought, per_value)?;
        let fetched = filter(context, fetched, join.conditions.clone())?;

        let left = if inner == 0 { &fetched } else { &outer };
        let needed = passed(&step.needed, kind, left.types().len());
        let side = |rows, at: usize| Side {
            rows,
            keys: keys.iter().map(|key| &key[at]).collect(),
            needed: needed[at].clone(),
        };
        join_fetched(
            space,
            context,
            [side(outer, 1 - inner), side(fetched, inner)],
            kind,
            inner == 0,
        )
    }

    /// For each of `keys`, `most` rows: those that have it in the index at this position, and then
    /// dead ones.
    fn find_each(
        &mut self,
        source: Source,
        index: usize,
        mut keys: Rows<S>,
        most: u64,
    ) -> Result<BoxStream<'a>> {
        let layout = self.entry_layout(source, index);
        self.context.admit("a look-up", keys.len().saturating_mul(most), layout.width())?;
        let index = &self.catalog.tables[source.table].indexes[index];
        let entries =
            self.storage.forest.find_each(index, &mut keys, most, self.storage.custody)?;
        source.projection.of_entries(&layout, entries, true)
    }

    /// The layout of an index that is about to be read.
    fn entry_layout(&self, source: Source, index: usize) -> Layout {
        self.allow_for(source.table);
        let schema = &self.catalog.schemas[source.table];
        entry_layout(&schema.types(), &schema.indexes[index])
    }
}
