//! High-cardinality grouping: a sort, running values that start afresh with each group, and a
//! compaction that keeps the last row of each. ObliDB's hash table would show each row's group.

use std::sync::Arc;

use oubliette_primitives::{Buffer, Choice, Result, Rows, SecretBytes, Space};
use oubliette_protocol::row_width;

use super::fold::{Marks, Running};
use super::pass::Keyed;
use crate::stream::runs;
use crate::{Batch, Count, Layout, Needed, RowStream};

/// A row for each group.
pub(super) fn group<S: Space>(mut input: Keyed<S>, count: Count) -> Result<RowStream<S>> {
    let layout = Layout::tight(&input.types, &Needed::all(input.types.len()), &[], 0);
    input.context.admit("a grouping", input.rows.len(), layout.width())?;
    let mut groups = Rows::scratch(input.rows.space(), layout.width(), input.rows.len())?;
    let mut packed = Buffer::default();
    sweep(&mut input, &mut |first, batch| {
        layout.pack_batch(batch, first, &mut packed)?;
        groups.write(first, &packed)
    })?;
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

/// Sorts the rows, and shows `visit` their keys with the running value of each fold. Only the last
/// row of each group is live.
fn sweep<S: Space>(
    input: &mut Keyed<S>,
    visit: &mut dyn FnMut(u64, &Batch) -> Result<()>,
) -> Result<Vec<Running>> {
    let Keyed { context, rows, layout, keys, prefixes, types, is_sorted, is_sparse, .. } = input;
    if !*is_sorted {
        rows.sort_by_bytes(layout.key_len())?;
    } else if *is_sparse {
        rows.compact(Layout::is_live)?;
    }
    let (width, mut folds) = (rows.width(), Running::of(input.folds)?);
    // Whether the next row starts a group, and whether it starts a value.
    let mut upcoming = [Choice::TRUE; 2];
    let footprint = 2 * (width + row_width(types)) + 4 * size_of::<Choice>();
    for (first, len) in runs(rows.space(), rows.len(), footprint) {
        // One row more tells whether the last ends its group.
        let ahead = usize::from(first + (len as u64) < rows.len());
        let mut packed = Buffer::zeroed((len + ahead) * width)?;
        rows.read(first, &mut packed)?;
        let packed = Arc::new(packed);
        let sorted = packed.chunks_exact(width);
        let mut changes = |level: usize| {
            let (prefix, mut changes) = (prefixes[level], Vec::with_capacity(len + 1));
            changes.push(upcoming[level]);
            let pairs = sorted.clone().zip(sorted.clone().skip(1));
            changes.extend(pairs.map(|(row, next)| !row[..prefix].equals(&next[..prefix])));
            changes.resize(len + 1, Choice::TRUE);
            upcoming[level] = changes[len];
            changes
        };
        // Dead rows come last, and their first byte parts them from the last group.
        let mut live = Vec::from_iter(sorted.clone().take(len).map(Layout::is_live));
        let (starts, mut fresh) = (changes(0), Vec::new());
        if folds.iter().any(|running| running.fold.distinct) {
            fresh.extend(changes(1).into_iter().zip(&live).map(|(fresh, live)| fresh & *live));
        }

        let batch = layout.unpack(&packed, width, len)?;
        let mut columns = batch.columns[..*keys].to_vec();
        for running in &mut folds {
            let counted = if running.fold.distinct { &fresh } else { &live };
            let values = running.fold.input(context, &batch, counted)?;
            let marks = Marks { counted, starts: &starts };
            columns.push(Some(running.scan(context, values.as_ref(), marks)?));
        }
        live.iter_mut().zip(&starts[1..]).for_each(|(live, ends)| *live &= *ends);
        visit(first, &Batch { columns, live })?;
    }
    Ok(folds)
}
