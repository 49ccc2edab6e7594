//! One pass over the input: all the folds that can share an order of the rows.

use oubliette_primitives::{Choice, Result, Rows, Space};
use oubliette_protocol::{SortKey, Type, row_width};

use super::fold::{Fold, Marks, Rule, Running};
use super::{Strategy, few, high, low};
use crate::stream::OneRow;
use crate::{BoxStream, Context, Count, Layout, Needed, Stream, for_each_batch};

pub(super) struct Pass {
    /// The column whose equal values must lie together within each group.
    pub distinct: Option<usize>,
    pub folds: Vec<Fold>,
}

/// The input of a pass, packed so that its keys lead.
pub(super) struct Keyed<'a, S: Space> {
    pub context: &'a Context,
    pub folds: &'a [Fold],
    pub rows: Rows<S>,
    pub layout: Layout,
    /// The number of columns to group by.
    pub keys: usize,
    /// The bytes that the rows of a group share, and those of a distinct value within it.
    pub prefixes: [usize; 2],
    /// The types of the keys, then those of the folds.
    pub types: Vec<Type>,
    /// Whether the live rows need no sort.
    pub is_sorted: bool,
    pub is_sparse: bool,
}

impl Pass {
    /// Whether the result depends on the order of the rows, as a sum of floats does.
    pub(super) fn is_order_sensitive(&self) -> bool {
        self.folds.iter().any(|fold| fold.rule == Rule::Sum && fold.ty.is_float())
    }

    /// The one row of the folds over all of `input`.
    pub(super) fn total<S: Space>(
        &self,
        space: &S,
        context: &Context,
        input: &mut dyn Stream,
    ) -> Result<BoxStream<'static>> {
        if let Some(cells) = few::total(space, context, input, &self.folds)? {
            return Ok(Box::new(OneRow::new(cells)));
        }
        let mut folds = Running::of(&self.folds)?;
        if self.distinct.is_some() {
            folds = high::total(self.pack(space, context, input, 0)?)?;
        } else {
            for_each_batch(space, input, &mut |_, batch| {
                let starts = &vec![Choice::FALSE; batch.live.len()];
                folds.iter_mut().try_for_each(|running| {
                    let values = running.fold.input(context, &batch, &batch.live)?;
                    running.absorb(context, values.as_ref(), Marks { counted: &batch.live, starts })
                })
            })?;
        }
        Ok(Box::new(OneRow::new(folds.into_iter().map(Running::finish).collect())))
    }

    pub(super) fn pack<'a, S: Space>(
        &'a self,
        space: &S,
        context: &'a Context,
        input: &mut dyn Stream,
        keys: usize,
    ) -> Result<Keyed<'a, S>> {
        let types = input.types();
        let order = ascending((0..keys).chain(self.distinct));
        let needed =
            Needed::all(keys).and_columns(self.folds.iter().filter_map(|fold| fold.column));
        let in_input_order = self.distinct.is_none() && self.is_order_sensitive();
        let number_len = if in_input_order { Layout::number_len(input.rows()) } else { 0 };
        let layout = Layout::tight(types, &needed, &order, number_len);
        let prefixes = [row_width(&types[..keys]), layout.key_len() - number_len];
        let types = types[..keys].iter().copied().chain(self.folds.iter().map(|fold| fold.ty));
        let types = types.collect();
        context.admit("a grouping", input.rows(), layout.width())?;
        let rows = layout.pack(space, input)?;
        Ok(Keyed {
            context,
            folds: &self.folds,
            rows,
            layout,
            keys,
            prefixes,
            types,
            is_sorted: false,
            is_sparse: input.is_sparse(),
        })
    }
}

impl<S: Space> Keyed<'_, S> {
    /// A row for each group, in the order of the keys and before any dead rows.
    pub(super) fn group<'a>(mut self, strategy: Strategy, count: Count) -> Result<BoxStream<'a>>
    where
        S: 'a,
    {
        let few = match strategy {
            Strategy::Low => Some(low::group(&mut self, count)?),
            Strategy::LowUpTo(most) => low::try_group(&mut self, most)?,
            Strategy::High | Strategy::Sorted => None,
        };
        self.is_sorted = strategy == Strategy::Sorted;
        let groups = few.map_or_else(|| high::group(self, count), Ok)?;
        Ok(Box::new(groups.sparse_if(count != Count::Shown)))
    }
}

pub(super) fn ascending(columns: impl Iterator<Item = usize>) -> Vec<SortKey> {
    columns.map(|column| SortKey { column, descending: false, nulls_first: false }).collect()
}
