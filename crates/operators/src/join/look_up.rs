//! The index nested-loop join: each outer row fetches as many rows as could be its partners.

use oubliette_primitives::{Buffer, Byte, Result, Rows, SecretBytes, Space};
use oubliette_protocol::{Expr, JoinKind, Type};

use super::merge::{Input, Side};
use super::pairs::Pairs;
use crate::expr::{Kernel, measure};
use crate::key::{BEYOND, Key};
use crate::stream::runs;
use crate::{BoxStream, Context, Stream, Want};

/// For each of `rows`, the key under which an index on a column of type `ty` has its `value`. That
/// of a dead row or of NULL is one that no cell has.
///
/// A wider integer or `VARCHAR` is cut down to `ty`, so the key may find rows that do not equal it.
///
/// # Leakage
/// The number of rows, dead ones included.
pub fn sought_keys<S: Space>(
    space: &S,
    context: &Context,
    rows: &mut dyn Stream,
    value: &Expr,
    ty: Type,
) -> Result<Rows<S>> {
    keys_of(space, context, rows, &[value], Some(ty))
}

/// As [`join`](super::join), where each `outer` row has the same number of the `fetched` rows, at
/// least one, and all its partners are among those. If it `is_swapped`, which only an inner join
/// may be, the fetched columns come first.
///
/// It gives as many rows as were fetched, or for a mark join as are outer.
///
/// # Leakage
/// The number of rows on each side, dead ones included.
#[inline(never)]
pub fn join_fetched<'a, S: Space + 'a>(
    space: &S,
    context: &Context,
    [outer, fetched]: [Side<'a>; 2],
    kind: &JoinKind,
    is_swapped: bool,
) -> Result<BoxStream<'a>> {
    let [mut left, mut right] = [outer, fetched].map(Input::new);
    let mut wanted = keys_of(space, context, &mut *left.rows, &left.keys, None)?;
    let mut found = keys_of(space, context, &mut *right.rows, &right.keys, None)?;
    let mut keys = Buffer::zeroed(2 * wanted.width())?;
    let mut is_partner = |[left, right]: [u64; 2]| {
        let (own, other) = keys.split_at_mut(wanted.width());
        wanted.read(left, own)?;
        found.read(right, other)?;
        Ok(own.equals(other) & own[0].differs(BEYOND))
    };
    let is_outer = *kind != JoinKind::Inner;
    let mut pairs =
        Pairs::fetched(space, context, [&mut left, &mut right], is_outer, &mut is_partner)?;
    if is_outer {
        pairs.test(space, context, kind.condition(), matches!(kind, JoinKind::Mark(_)))?;
    }
    Ok(Box::new(if is_swapped { pairs.swapped() } else { pairs }))
}

/// The keys of each row's `values`, back to back, and each of the type that it is `cut_to`.
fn keys_of<S: Space>(
    space: &S,
    context: &Context,
    rows: &mut dyn Stream,
    values: &[&Expr],
    cut_to: Option<Type>,
) -> Result<Rows<S>> {
    let (mut keys, mut width, mut footprint) = (Vec::new(), 0, rows.shape().footprint);
    for value in values {
        let (ty, spare) = measure(context, rows.types(), value)?;
        let ty = cut_to.unwrap_or(ty);
        keys.push(Key::ascending(ty, width));
        width += ty.cell_width();
        footprint += spare + ty.cell_width();
    }
    context.admit("a join", rows.rows(), width)?;
    let (mut all, mut packed) = (Rows::scratch(space, width, rows.rows())?, Buffer::default());
    for (first, len) in runs(space, rows.rows(), footprint) {
        let batch = rows.read(first, len, Want::All)?;
        packed.resize(len * width)?;
        for (key, value) in keys.iter().zip(values) {
            let cells = Kernel::new(context, &batch.live).evaluate(value, &batch)?;
            key.encode(&cells.retyped(key.ty), &mut packed, width);
        }
        for (row, &live) in packed.chunks_exact_mut(width).zip(&batch.live) {
            let is_known = keys.iter().fold(live, |all, key| all & row[key.offset].is_nonzero());
            (!is_known).assign(&mut row[0], Byte::new(BEYOND));
        }
        all.write(first, &packed)?;
    }
    Ok(all)
}
