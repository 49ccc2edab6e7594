//! The passes over the blocks of the stash and of a path. Each column of them is a task.

use alloc::vec::Vec;

use oubliette_primitives::{Buffer, Byte, SecretBytes, Task};

use super::{HAND, STASH};
use crate::tree::{Moves, Slots};

/// A column of the blocks in transit, with that of one slot, fits the first-level cache.
const COLUMN_BYTES: usize = 4096;

/// [`Space::spread`](oubliette_primitives::Space::spread), so that the passes are compiled once.
type Spread<'a> = &'a dyn Fn(&mut [Task]);

/// Puts the hand away, and takes out the block that is sought and those that are to be evicted.
/// Each is traded for the zeros that its buffer starts with.
pub(super) fn sweep(
    spread: Spread,
    moves: &Moves,
    buckets: &mut [&mut [Byte]],
    found: &mut [Byte],
    [even, odd]: &mut [Buffer; 2],
    meanwhile: Task,
) {
    let columns = columns(buckets, found.len()).into_iter();
    let picked = even.chunks_mut(COLUMN_BYTES).zip(odd.chunks_mut(COLUMN_BYTES));
    let parts = columns.zip(found.chunks_mut(COLUMN_BYTES)).zip(picked);
    let tasks = parts.map(|((mut slots, found), (even, odd))| {
        move || {
            let (front, stash) = slots.split_at_mut(STASH as usize);
            let hand = &*front[HAND as usize];
            found.assign_if(moves.in_hand, hand);
            for (slot, block) in stash.iter_mut().enumerate() {
                block.assign_if(moves.stored.has(slot), hand);
                found.swap_if(moves.found.has(slot), block);
                even.swap_if(moves.evictions[0].picked.has(slot), block);
                odd.swap_if(moves.evictions[1].picked.has(slot), block);
            }
        }
    });
    run(spread, Some(meanwhile), tasks);
}

/// Carries `block` down a path, and trades it at each slot that `trades` marks.
pub(super) fn trade(spread: Spread, trades: Slots, path: &mut [&mut [Byte]], block: &mut [Byte]) {
    let parts = columns(path, block.len()).into_iter().zip(block.chunks_mut(COLUMN_BYTES));
    let tasks = parts.map(|(mut slots, held)| {
        move || {
            for (slot, block) in slots.iter_mut().enumerate() {
                held.swap_if(trades.has(slot), block);
            }
        }
    });
    run(spread, None, tasks);
}

/// For each column, its part of every block in `buckets`.
fn columns<'a>(buckets: &'a mut [&mut [Byte]], size: usize) -> Vec<Vec<&'a mut [Byte]>> {
    let slots = buckets.iter().map(|bucket| bucket.len() / size).sum();
    let mut columns: Vec<Vec<_>> =
        (0..size.div_ceil(COLUMN_BYTES)).map(|_| Vec::with_capacity(slots)).collect();
    for block in buckets.iter_mut().flat_map(|bucket| bucket.chunks_mut(size)) {
        for (column, part) in columns.iter_mut().zip(block.chunks_mut(COLUMN_BYTES)) {
            column.push(part);
        }
    }
    columns
}

fn run(spread: Spread, first: Option<Task>, tasks: impl Iterator<Item = impl FnMut() + Send>) {
    let mut tasks: Vec<_> = tasks.collect();
    let first = first.map(|task| task as Task);
    let rest = tasks.iter_mut().map(|task| task as Task);
    spread(&mut first.into_iter().chain(rest).collect::<Vec<_>>());
}
