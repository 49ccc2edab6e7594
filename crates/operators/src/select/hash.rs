//! The Hash select: each row, live or dead, rewrites two buckets of five slots, and a live one
//! stays in the emptier.
//!
//! The buckets are drawn afresh for each row, so no input can be made to overflow them. With a
//! bucket for each live row and two choices, the share of buckets that hold `k` rows falls doubly
//! exponentially in `k` (Azar, Broder, Karlin and Upfal). In the limit of many buckets, about
//! 10^-57 of them would need a sixth slot. If a row does find both full, the statement fails, as at
//! the overflow of a stash: to fall back on another select would show the host more than that.

use oubliette_primitives::{
    Buffer, Byte, Choice, Random, Result, Rows, Secret, SecretBytes, Space,
};
use oubliette_protocol::{Failure, SqlState};

use crate::stream::runs;
use crate::{Context, Layout, Stream};

const SLOTS: usize = 5;
/// The fewest buckets for each choice. Among fewer, many rows could well draw the same two.
const LEAST_BUCKETS: u64 = 256;
/// Before the row in a slot: zero if it is free, or else the complement of the row's number.
const HEAD: usize = size_of::<u64>();

pub(super) fn select<S: Space>(
    space: &S,
    random: &mut Random,
    context: &Context,
    stream: &mut dyn Stream,
    layout: &Layout,
    kept: u64,
) -> Result<Rows<S>> {
    let buckets = kept.div_ceil(2).max(LEAST_BUCKETS);
    select_among(space, random, context, stream, layout, kept, buckets)
}

fn select_among<S: Space>(
    space: &S,
    random: &mut Random,
    context: &Context,
    stream: &mut dyn Stream,
    layout: &Layout,
    kept: u64,
    buckets: u64,
) -> Result<Rows<S>> {
    let (width, slot_len) = (layout.width(), HEAD + layout.width());
    let mut table = Rows::scratch(space, SLOTS * slot_len, 2 * buckets)?;
    let (mut pair, mut entry) = (Buffer::zeroed(2 * table.width())?, Buffer::zeroed(slot_len)?);
    let (mut rank, mut overflowed) = (Secret::new(0_u64), Choice::FALSE);
    layout.each_packed(space, stream, &mut |first, rows| {
        (first..).zip(rows.chunks_exact(width)).try_for_each(|(number, row)| {
            let wanted = Layout::is_live(row) & rank.less(kept);
            rank += wanted.to_word::<u64>();
            entry.store(0, Secret::new(!number));
            entry[HEAD..].copy_from_slice(row);
            let [a, b] = [0, buckets].map(|base| {
                base + random.below(buckets).declassify("uniformly random, and shown only once")
            });
            let (one, other) = pair.split_at_mut(table.width());
            table.read(a, one)?;
            table.read(b, other)?;
            overflowed |= place(&entry, wanted, one, other);
            table.write(a, one)?;
            table.write(b, other)
        })
    })?;
    let message = "the random buckets of the hash select overflowed: run the statement again";
    context.fail_if(overflowed, Failure::new(SqlState::INSUFFICIENT_RESOURCES, message));
    in_order(Rows::over(space, table.into_memory(), slot_len)?, kept)
}

/// Puts `entry`, if it is `wanted`, in the emptier bucket, and tells whether both were full.
fn place(entry: &[Byte], wanted: Choice, one: &mut [Byte], other: &mut [Byte]) -> Choice {
    let mut homeless = wanted;
    // Buckets fill from their first slot, so the earliest free slot is in the emptier.
    for (a, b) in one.chunks_exact_mut(entry.len()).zip(other.chunks_exact_mut(entry.len())) {
        for slot in [a, b] {
            let taken = homeless & !is_used(slot);
            slot.assign_if(taken, entry);
            homeless &= !taken;
        }
    }
    homeless
}

fn is_used(slot: &[Byte]) -> Choice {
    slot.load::<u64>(0).is_nonzero()
}

/// The rows in `slots`, which are at most `kept`, in the order of their numbers.
fn in_order<S: Space>(mut slots: Rows<S>, kept: u64) -> Result<Rows<S>> {
    slots.compact(is_used)?;
    slots.resize(kept)?;
    slots.update(|_, slot| {
        let used = is_used(slot);
        slot.store(0, (!slot.load::<u64>(0)).swap_bytes());
        Layout::mark(&mut slot[HEAD..], used);
        Ok(())
    })?;
    slots.sort_by_bytes(HEAD)?;
    let (slot_len, width) = (slots.width(), slots.width() - HEAD);
    let (mut rows, mut run) = (Rows::scratch(slots.space(), width, kept)?, Buffer::default());
    for (first, len) in runs(slots.space(), kept, slot_len) {
        run.resize(len * slot_len)?;
        slots.read(first, &mut run)?;
        (0..len)
            .for_each(|at| run.copy_within(at * slot_len + HEAD..(at + 1) * slot_len, at * width));
        rows.write(first, &run[..len * width])?;
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use oubliette_primitives::{Heap, as_secret};
    use oubliette_protocol::Type;
    use oubliette_testkit::{TEST, random};

    use super::*;
    use crate::Needed;

    #[test]
    fn buckets_that_overflow_fail_the_statement_and_drop_no_row_unnoticed() {
        let layout = || Layout::plain(&[Type::SmallInt], &Needed::all(1));
        for len in [10, 11, 200] {
            let cells = Vec::from_iter((0..len).flat_map(|value| [1, value, 0]));
            let mut rows = layout().stream(Rows::copy_of(&Heap, 3, as_secret(&cells)).unwrap());
            let context = Context::new(&[], &[]).unwrap();
            let kept =
                select_among(&Heap, &mut random(1), &context, &mut rows, &layout(), len.into(), 1);
            let is_whole = kept.unwrap().to_buffer().unwrap().declassify(TEST) == cells;
            assert_eq!((is_whole, context.finish().is_ok()), (len == 10, len == 10));
        }
    }
}
