//! High-cardinality grouping: a sort, running values that start afresh with each group, and a
//! compaction that keeps the last row of each. ObliDB's hash table would show each row's group.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, SecretBytes, Space};
use oubliette_protocol::row_width;

use super::fold::{Fold, Marks, Running};
use super::pass::Keyed;
use crate::stream::{in_rounds, round_len, share};
use crate::target::{Run, Target};
use crate::{Batch, Context, Count, Deferred, Layout, Needed, RowStream, Vector};

/// A row for each group.
pub(super) fn group<S: Space>(mut input: Keyed<S>, count: Count) -> Result<RowStream<S>> {
    let layout = Layout::tight(&input.types, &Needed::all(input.types.len()), &[], 0);
    input.context.admit("a grouping", input.rows.len(), layout.width())?;
    let mut groups = Rows::scratch(input.rows.space(), layout.width(), input.rows.len())?;
    let (space, mut waiting) = (groups.space().clone(), Vec::new());
    let (round, mut left) = (round_len(&space, footprint(&input)).div_ceil(2), groups.len());
    let mut target = Target::new(&mut groups, 0)?;
    sweep(&mut input, &mut |first, batch| {
        left -= batch.live.len() as u64;
        let (layout, mut run) = (&layout, target.take(batch.live.len() * layout.width())?);
        let pack = move || layout.pack_into(&batch, first, run.bytes()?).map(|()| run);
        waiting.push((first, Box::new(pack) as Deferred<Run>));
        if waiting.len() < round && left > 0 {
            return Ok(());
        }
        share(&space, std::mem::take(&mut waiting), &mut |_, run| target.put(run))
    })?;
    drop(waiting);
    let context = input.context;
    drop(input);
    let live = groups.compact(Layout::is_live)?;
    groups.resize(count.settle(context, live, groups.len(), layout.width()))?;
    Ok(layout.stream(groups))
}

/// The folds over all the rows, which have no keys but a distinct value.
pub(super) fn total<S: Space>(mut input: Keyed<S>) -> Result<Vec<Running>> {
    sweep(&mut input, &mut |_, _| Ok(()))
}

fn footprint<S: Space>(input: &Keyed<S>) -> usize {
    2 * (input.rows.width() + row_width(&input.types)) + 4 * size_of::<Choice>()
}

/// Sorts the rows, and shows `visit` their keys with the running value of each fold. Only the last
/// row of each group is live.
fn sweep<S: Space>(
    input: &mut Keyed<S>,
    visit: &mut dyn FnMut(u64, Batch) -> Result<()>,
) -> Result<Vec<Running>> {
    let footprint = footprint(input);
    let Keyed { context, rows, layout, keys, prefixes, folds, is_sorted, is_sparse, .. } = input;
    if !*is_sorted {
        rows.sort_by_bytes(layout.key_len())?;
    } else if *is_sparse {
        rows.compact(Layout::is_live)?;
    }
    let (space, total) = (rows.space().clone(), rows.len());
    let (sorted, mut running) =
        (Sorted { context, layout, prefixes: *prefixes, folds }, Running::of(folds)?);
    let mut fetch = |first: u64, len: usize| {
        // The rows on either side tell where groups start and end.
        let (behind, ahead) = (usize::from(first > 0), usize::from(first + (len as u64) < total));
        let before = rows.fetch(first - behind as u64, behind)?;
        let packed = rows.fetch(first, len + ahead)?;
        Ok(Box::new(move || sorted.stretch(&before, packed, len)) as Deferred<_>)
    };
    in_rounds(&space, (total, footprint), &mut fetch, &mut |first, stretch| {
        let Stretch { batch: Batch { mut columns, mut live }, starts, fresh, inputs } = stretch;
        columns.truncate(*keys);
        for (running, values) in running.iter_mut().zip(inputs) {
            let marks = Marks {
                counted: if running.fold.distinct { &fresh } else { &live },
                starts: &starts,
            };
            columns.push(Some(running.scan(context, values.as_ref(), marks)?));
        }
        live.iter_mut().zip(&starts[1..]).for_each(|(live, ends)| *live &= *ends);
        visit(first, Batch { columns, live })
    })?;
    Ok(running)
}

/// What it takes to read the sorted rows.
#[derive(Clone, Copy)]
struct Sorted<'a> {
    context: &'a Context,
    layout: &'a Layout,
    prefixes: [usize; 2],
    folds: &'a [Fold],
}

/// A batch of sorted rows, ready for the folds.
struct Stretch {
    batch: Batch,
    /// For each row and the one after them, whether it starts a group.
    starts: Vec<Choice>,
    /// For each row, whether it is live and starts a distinct value, if any fold asks.
    fresh: Vec<Choice>,
    inputs: Vec<Option<Vector>>,
}

impl Sorted<'_> {
    /// The first `len` of the `packed` rows. Any row `before` or after them comes too.
    fn stretch(self, before: &[Byte], packed: Buffer, len: usize) -> Result<Stretch> {
        let (width, packed) = (self.layout.width(), Arc::new(packed));
        let rows = packed.chunks_exact(width);
        let changes = |prefix: usize| {
            let mut changes = Vec::with_capacity(len + 1);
            changes.push(if before.is_empty() {
                Choice::TRUE
            } else {
                !before[..prefix].equals(&packed[..prefix])
            });
            let pairs = rows.clone().zip(rows.clone().skip(1));
            if let (1..=8, 8..) = (prefix, width) {
                let mask = u64::MAX >> (64 - 8 * prefix);
                let word = |row: &[Byte]| row.load::<u64>(0) & mask;
                changes.extend(pairs.map(|(row, next)| word(row).differs(word(next))));
            } else {
                changes.extend(pairs.map(|(row, next)| !row[..prefix].equals(&next[..prefix])));
            }
            changes.resize(len + 1, Choice::TRUE);
            changes
        };
        // Dead rows come last, and their first byte parts them from the last group.
        let live = Vec::from_iter(rows.clone().take(len).map(Layout::is_live));
        let (starts, mut fresh) = (changes(self.prefixes[0]), Vec::new());
        if self.folds.iter().any(|fold| fold.distinct) {
            let values = changes(self.prefixes[1]).into_iter();
            fresh.extend(values.zip(&live).map(|(fresh, live)| fresh & *live));
        }
        let batch = Batch { live, ..self.layout.unpack(&packed, width, len)? };
        let input = |fold: &Fold| {
            fold.input(self.context, &batch, if fold.distinct { &fresh } else { &batch.live })
        };
        let inputs = self.folds.iter().map(input).collect::<Result<_>>()?;
        Ok(Stretch { batch, starts, fresh, inputs })
    }
}
