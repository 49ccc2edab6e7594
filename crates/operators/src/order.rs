//! `ORDER BY`, `LIMIT` and `OFFSET`.

use std::ops::Range;

use oubliette_primitives::{Buffer, Result, Rows, Secret, SecretBytes, Space};
use oubliette_protocol::SortKey;

use crate::select::{admit, first};
use crate::sieve::{Mesh, Sieve};
use crate::{Batch, BoxStream, Context, Layout, Needed, Shape, Stream, Want};

/// The fewest rows that a sieve sorts at a time.
const LEAST_SIEVE: u64 = 256;

/// The first `wanted` rows of `input` in the order of `keys`. Ties keep their order, and dead rows
/// come last.
///
/// # Leakage
/// The number of rows, dead ones included, and `wanted`.
#[inline(never)]
pub fn sort<'a, S: Space + 'a>(
    space: &S,
    context: &Context,
    mut input: BoxStream<'_>,
    keys: &[SortKey],
    wanted: u64,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    let layout = Layout::tight(input.types(), needed, keys, Layout::number_len(input.rows()));
    let (width, is_sparse) = (layout.width(), input.is_sparse());
    let mesh = Mesh::new(wanted, LEAST_SIEVE, width, space.working_bytes());
    let mut rows;
    if mesh.kept == wanted && mesh.capacity <= input.rows() / 2 {
        let sort = |rows: &mut Rows<S>| rows.sort_by_bytes(layout.key_len());
        let mut sieve = Sieve::new(space, mesh, width, &sort)?;
        layout.each_packed(space, &mut *input, &mut |_, rows| sieve.pour(rows))?;
        rows = sieve.finish()?;
    } else {
        context.admit("a sort", input.rows(), width)?;
        rows = layout.pack(space, &mut *input)?;
        drop(input);
        rows.sort_by_bytes(layout.key_len())?;
        rows.resize(wanted.min(rows.len()))?;
    }
    Ok(Box::new(layout.stream(rows).sparse_if(is_sparse)))
}

/// At most `count` live rows of `input`, after the first `offset`.
///
/// # Leakage
/// Both numbers, and the number of rows, dead ones included.
#[inline(never)]
pub fn limit<'a, S: Space + 'a>(
    space: &S,
    context: &Context,
    mut input: BoxStream<'a>,
    offset: u64,
    count: Option<u64>,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    let end = offset.saturating_add(count.unwrap_or(u64::MAX)).min(input.rows());
    if input.is_sparse() && (offset > 0 || end < input.rows()) {
        let layout = Layout::tight(input.types(), needed, &[], 0);
        let rows =
            first(space, &mut *input, &layout, end, |method, sizes| admit(context, method, sizes))?;
        input = Box::new(layout.stream(rows).sparse());
    }
    Ok(slice(input, offset..end))
}

/// The rows of `input`, sorted by `keys`. Of each group of live rows whose first `groups` keys are
/// equal, only those stay live whose places in it are among the `kept`.
///
/// # Leakage
/// The number of rows, dead ones included, and the places.
#[inline(never)]
pub fn group_limit<'a, S: Space + 'a>(
    space: &S,
    context: &Context,
    mut input: BoxStream<'_>,
    (keys, groups): (&[SortKey], usize),
    kept: Range<u64>,
    needed: &Needed,
) -> Result<BoxStream<'a>> {
    let layout = Layout::tight(input.types(), needed, keys, Layout::number_len(input.rows()));
    let prefix = keys[..groups].iter().map(|key| input.types()[key.column].cell_width()).sum();
    context.admit("a sort", input.rows(), layout.width())?;
    let mut rows = layout.pack(space, &mut *input)?;
    drop(input);
    rows.sort_by_bytes(layout.key_len())?;
    let (mut group, mut place) = (Buffer::zeroed(prefix)?, Secret::new(0_u64));
    rows.update(|_, row| {
        place = place.only_if(row[..prefix].equals(&group));
        group.copy_from_slice(&row[..prefix]);
        Layout::mark(row, Layout::is_live(row) & place.at_least(kept.start) & place.less(kept.end));
        place += 1;
        Ok(())
    })?;
    Ok(Box::new(layout.stream(rows).sparse()))
}

/// The rows of `input` at these `positions`, dead ones included.
///
/// # Leakage
/// The positions.
pub fn slice(input: BoxStream<'_>, positions: Range<u64>) -> BoxStream<'_> {
    let rows = positions.end.saturating_sub(positions.start);
    Box::new(Slice { input, offset: positions.start, rows })
}

struct Slice<'a> {
    input: BoxStream<'a>,
    offset: u64,
    rows: u64,
}

impl Stream for Slice<'_> {
    fn shape(&self) -> Shape<'_> {
        Shape { rows: self.rows, ..self.input.shape() }
    }

    fn read(&mut self, first: u64, len: usize, want: Want) -> Result<Batch> {
        self.input.read(self.offset + first, len, want)
    }
}
