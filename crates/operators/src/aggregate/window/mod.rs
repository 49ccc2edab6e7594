//! Window functions: a sort, and then running scans, forwards and backwards.
//!
//! Each call makes a [column] beside the [sorted] rows, from others that hold running [folds] and
//! the edges of [frames]. Only a frame whose edge lies at a secret distance needs more than scans:
//! a [search], which is a merge and a compaction.

mod column;
mod folds;
mod frames;
mod search;
mod sorted;

use oubliette_primitives::{Result, Space};
use oubliette_protocol::{SortKey, Type, WindowCall, WindowFunction};

use crate::expr::measure;
use crate::{Batch, BoxStream, Context, Layout, Needed, RowStream, Shape, Stream, UNCHECKED};
use crate::{Vector, Want};
use column::Column;
use frames::Edge;
use sorted::Sorted;

/// What to compute over the rows of a stream.
#[derive(Clone, Copy)]
pub struct Windows<'a> {
    /// The order of the rows. Ties keep theirs.
    pub keys: &'a [SortKey],
    /// Whether the live rows have that order already.
    pub is_sorted: bool,
    /// What each further column holds.
    pub calls: &'a [WindowCall],
}

impl Windows<'_> {
    /// The columns of an input of this `width` that are held, if the result's `needed` ones are read.
    pub fn held(self, width: usize, needed: &Needed) -> Needed {
        let [passed, called] = needed.clone().split(width);
        passed.and_inputs(called.among(self.calls).flat_map(WindowCall::exprs))
    }
}

/// The rows of `input` in order, with dead ones last, and with one more column for each call.
///
/// # Leakage
/// The number of rows, dead ones included. Nothing of the partitions, the peers or the frames.
#[inline(never)]
pub fn window<'a, S: Space + 'a>(
    space: &S,
    context: &Context,
    mut input: BoxStream<'_>,
    windows: Windows,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    let Windows { keys, is_sorted, calls } = windows;
    let (mut types, is_sparse) = (input.types().to_vec(), input.is_sparse());
    let (width, sorts) = (types.len(), !is_sorted && !keys.is_empty());
    let number_len = if sorts { Layout::number_len(input.rows()) } else { 0 };
    let layout = Layout::tight(&types, &windows.held(width, needed), keys, number_len);
    let (mut bytes, mut spare) = (layout.width(), 0);
    for call in calls {
        let measures = call.exprs().map(|expr| measure(context, &types[..width], expr));
        let (operands, room): (Vec<_>, Vec<_>) = measures.collect::<Result<_>>()?;
        let ty = call.function.result(&operands[..call.arguments.len()]).ok_or(UNCHECKED)?;
        types.push(ty);
        bytes += ty.cell_width();
        spare = spare.max(room.into_iter().sum());
    }
    context.admit("a window", input.rows(), bytes)?;
    column::admit(context, input.rows())?;

    let mut rows = layout.pack(space, &mut *input)?;
    drop(input);
    if sorts {
        rows.sort_by_bytes(layout.key_len())?;
    } else if is_sparse {
        rows.compact(Layout::is_live)?;
    }
    let sorted = Sorted::new(context, rows, (layout, &types), windows, (is_sparse, spare))?;
    let results = calls.iter().zip(width..).map(|(call, at)| {
        needed.contains(at).then(|| compute(&sorted, call, types[at])).transpose()
    });
    let results = results.collect::<Result<_>>()?;
    Ok(Box::new(Results { rows: sorted.into_stream(), types, results }))
}

/// The cells of `call`, which are of type `ty`.
fn compute<S: Space>(sorted: &Sorted<S>, call: &WindowCall, ty: Type) -> Result<Column<S>> {
    let values = || sorted.evaluate(call.arguments.first().ok_or(UNCHECKED)?, ty);
    match call.function {
        WindowFunction::Rank => {
            let numbers = sorted.numbers(call.partition, None)?;
            numbers.spread(sorted.starts(call.peers)?, Edge::Start)
        }
        WindowFunction::DenseRank => sorted.numbers(call.partition, Some(call.peers)),
        WindowFunction::First => sorted.at_edge(values()?, call, Edge::Start),
        WindowFunction::Last => sorted.at_edge(values()?, call, Edge::End),
        WindowFunction::Nth => sorted.at_number(&values()?, call),
        WindowFunction::Aggregate(_) | WindowFunction::Comoment | WindowFunction::Concat(_) => {
            sorted.fold_frames(call, ty)
        }
    }
}

/// The sorted rows, beside the columns of the calls.
struct Results<S: Space> {
    rows: RowStream<S>,
    types: Vec<Type>,
    results: Vec<Option<Column<S>>>,
}

impl<S: Space> Stream for Results<S> {
    fn shape(&self) -> Shape<'_> {
        let rows = self.rows.shape();
        let added: usize = self.results.iter().flatten().map(Column::width).sum();
        Shape { types: &self.types, footprint: rows.footprint + added, ..rows }
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        let mut batch = self.rows.read(first, len, want)?;
        for result in &self.results {
            let at = batch.columns.len();
            let cells = result.as_ref().filter(|_| want.includes(at));
            let cells = cells.map(|cells| cells.read(first, len)).transpose()?;
            batch.columns.push(cells.map(|cells| Vector::new(self.types[at], cells)));
        }
        Ok(batch)
    }
}
