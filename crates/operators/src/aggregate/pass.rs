//! One pass over the input: all the folds that can share an order of the rows.

use oubliette_primitives::{Choice, Result, SecretBytes, Space};
use oubliette_protocol::{SortKey, Type, row_width};

use super::fold::{Fold, Marks, Rule, Running};
use crate::collect::compact;
use crate::stream::{OneRow, batches};
use crate::{
    Batch, BoxStream, Context, Layout, Needed, RowStream, Stream, Vector, Want, collect,
    for_each_batch,
};

pub(super) struct Pass {
    /// The column whose equal values must lie together within each group.
    pub distinct: Option<usize>,
    pub folds: Vec<Fold>,
}

impl Pass {
    /// Whether the result depends on the order of the rows, as a sum of floats does.
    pub(super) fn is_order_sensitive(&self) -> bool {
        self.folds.iter().any(|fold| fold.rule == Rule::Sum && fold.ty.is_float())
    }

    /// A row for each group of `input` by its first `keys` columns, in their order: those columns,
    /// then the folds.
    pub(super) fn run<'a, S: Space + 'a>(
        &self,
        space: &S,
        context: &Context,
        input: &mut dyn Stream,
        keys: usize,
    ) -> Result<BoxStream<'a>> {
        let mut folds = self.folds.iter().copied().map(Running::new).collect::<Result<Vec<_>>>()?;
        if keys == 0 && self.distinct.is_none() {
            for_each_batch(space, input, &mut |_, batch| {
                let marks =
                    Marks { counted: &batch.live, starts: &vec![Choice::FALSE; batch.live.len()] };
                folds.iter_mut().try_for_each(|fold| fold.scan(context, &batch, marks).map(drop))
            })?;
            return Ok(totals(folds));
        }

        let mut groups = self.sort(space, context, input, keys, folds)?;
        if keys == 0 {
            batches(space, &groups)
                .try_for_each(|(first, len)| groups.read(first, len, Want::All).map(drop))?;
            return Ok(totals(groups.folds));
        }
        let layout = Layout::plain(&groups.types, &Needed::all(groups.types.len()));
        let rows = compact(space, &mut groups, &layout)?;
        Ok(Box::new(layout.stream(rows)))
    }

    fn sort<'a, S: Space>(
        &self,
        space: &S,
        context: &'a Context,
        input: &mut dyn Stream,
        keys: usize,
        folds: Vec<Running>,
    ) -> Result<Groups<'a, S>> {
        let types = input.types();
        let order = (0..keys).chain(self.distinct);
        let order: Vec<_> =
            order.map(|column| SortKey { column, descending: false, nulls_first: false }).collect();
        let needed =
            Needed::all(keys).and_columns(self.folds.iter().filter_map(|fold| fold.column));
        let in_input_order = self.distinct.is_none() && self.is_order_sensitive();
        let number_len = if in_input_order { Layout::number_len(input.rows()) } else { 0 };
        let layout = Layout::keyed(types, &needed, &order, number_len);
        let prefixes = [row_width(&types[..keys]), layout.key_len() - number_len];
        let types = types[..keys].iter().copied().chain(self.folds.iter().map(|fold| fold.ty));
        let types = types.collect();

        // Without groups no count need show: dead rows stay, and their first byte gives them away.
        let mut rows =
            if keys == 0 { layout.pack(space, input, 0)? } else { collect(space, input, &layout)? };
        rows.sort(layout.key_len())?;
        let sorted = layout.stream(rows);
        Ok(Groups { context, sorted, keys, prefixes, types, folds, upcoming: [Choice::TRUE; 2] })
    }
}

fn totals(folds: Vec<Running>) -> BoxStream<'static> {
    Box::new(OneRow::new(folds.into_iter().map(Running::finish).collect()))
}

/// Sorted rows with the running value of each fold. Only the last row of a group is live. Unlike
/// other streams, it must be read once, and in order.
struct Groups<'a, S: Space> {
    context: &'a Context,
    sorted: RowStream<S>,
    keys: usize,
    /// The bytes that the rows of a group share, and those of a distinct value within it.
    prefixes: [usize; 2],
    types: Vec<Type>,
    folds: Vec<Running>,
    /// Whether the next row starts a group, and whether it starts a value.
    upcoming: [Choice; 2],
}

impl<S: Space> Stream for Groups<'_, S> {
    fn types(&self) -> &[Type] {
        &self.types
    }

    fn rows(&self) -> u64 {
        self.sorted.rows()
    }

    fn is_sparse(&self) -> bool {
        true
    }

    fn footprint(&self) -> usize {
        self.sorted.footprint() + 2 * row_width(&self.types) + 2 * size_of::<Choice>()
    }

    fn read(&mut self, first: u64, len: usize, _: Want) -> Result<Batch> {
        // One row more tells whether the last ends its group.
        let ahead = usize::from(first + (len as u64) < self.rows());
        let packed = self.sorted.read_packed(first, len + ahead)?;
        let batch = self.sorted.unpack(&packed, len)?;
        let rows = packed.chunks_exact(self.sorted.width());
        let mut changes = |level: usize| {
            let prefix = self.prefixes[level];
            let mut changes = Vec::with_capacity(len + 1);
            changes.push(self.upcoming[level]);
            let pairs = rows.clone().zip(rows.clone().skip(1));
            changes.extend(pairs.map(|(row, next)| !row[..prefix].equals(&next[..prefix])));
            changes.resize(len + 1, Choice::TRUE);
            self.upcoming[level] = changes[len];
            changes
        };
        let starts = changes(0);
        let mut fresh = Vec::new();
        if self.folds.iter().any(|running| running.fold.distinct) {
            fresh = changes(1);
            fresh.truncate(len);
            fresh.iter_mut().zip(rows).for_each(|(fresh, row)| *fresh &= Layout::is_live(row));
        }

        let mut columns: Vec<Option<Vector>> = batch.columns[..self.keys].to_vec();
        for running in &mut self.folds {
            let counted = if running.fold.distinct { &fresh } else { &batch.live };
            let marks = Marks { counted, starts: &starts };
            columns.push(Some(running.scan(self.context, &batch, marks)?));
        }
        Ok(Batch { columns, live: starts[1..].to_vec() })
    }
}
