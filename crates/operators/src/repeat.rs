//! Each row a secret number of times, which is what makes a series.

use oubliette_primitives::{Buffer, Byte, Result, Secret, SecretBytes, Space};
use oubliette_protocol::Type;
use oubliette_protocol::limits::MAX_JOIN_ROWS;

use crate::{BoxStream, Context, Count, Layout, Needed, UNCHECKED};

/// Each live row of `input` as many times as its last column, a `BIGINT`, says. In its copies that
/// column counts up from zero. More rows than the padding fail the `context`.
///
/// # Leakage
/// The number of rows, dead ones included, and what `count` shows of that of their copies.
#[inline(never)]
pub fn repeat<'a, S: Space + 'a>(
    space: &S,
    context: &Context,
    mut input: BoxStream<'_>,
    count: Count,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    let last = input.types().len().checked_sub(1).ok_or(UNCHECKED)?;
    let layout = Layout::plain(input.types(), &needed.clone().and_columns([last]));
    let (width, mut total) = (layout.width(), Secret::new(0_u64));
    // Until the end, the last cell says whether the row has copies, and where the first one goes.
    let (flag, number) = (width - Type::BigInt.cell_width(), width - size_of::<u64>());
    context.admit("a series", input.rows(), width)?;
    let mut rows = layout.pack(space, &mut *input)?;
    drop(input);
    rows.update(|_, row| {
        let times = row.load::<i64>(number).max(0).cast::<u64>().min(MAX_JOIN_ROWS + 1);
        let times = times.only_if(Layout::is_live(row));
        row[flag] = times.is_nonzero().to_word();
        row.store(number, total);
        total += times;
        Ok(())
    })?;
    let len = count.settle(context, total, MAX_JOIN_ROWS + 1, width);
    if len > MAX_JOIN_ROWS {
        let message = format!("a series may be over the limit of {MAX_JOIN_ROWS} rows");
        return Err(context.refuse(message, "use nearer bounds or a longer step"));
    }
    context.admit("a series", len, width)?;

    let is_placed = |row: &[Byte]| row[flag].is_nonzero() & row.load::<u64>(number).less(len);
    rows.compact(is_placed)?;
    rows.resize(len)?;
    rows.expand(|row| (is_placed(row), row.load(number)))?;
    let mut carried = Buffer::zeroed(width)?;
    rows.update(|at, row| {
        carried.assign_if(is_placed(row), row);
        row.copy_from_slice(&carried);
        row[flag] = Byte::new(1);
        row.store(number, Secret::new(at) - carried.load::<u64>(number));
        Layout::mark(row, total.greater(at));
        Ok(())
    })?;
    Ok(Box::new(layout.stream(rows).sparse_if(count != Count::Shown)))
}
