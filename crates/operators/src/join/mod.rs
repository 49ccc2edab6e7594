//! Joins, by sorting and expansion (Krastnikov, Kerschbaum and Stebila).
//!
//! Both sides are sorted together by key ([`merge`]). Each row is then copied once for each of its
//! partners, and the right copies are sorted to stand beside the left ones ([`align`]). Without
//! keys, which rows pair up is public, and the pairs are formed only as they are read ([`pairs`]).

mod align;
mod member;
mod merge;
mod pairs;

use oubliette_primitives::{Result, Space};
use oubliette_protocol::limits::{MAX_JOIN_BYTES, MAX_JOIN_ROWS};
use oubliette_protocol::{Failure, JoinKind, SqlState};

use crate::{BoxStream, Context};
use align::Copies;
pub use member::member;
pub use merge::Side;
use merge::{Input, Merged};
use pairs::Pairs;

/// Each pair of live rows whose keys are equal and not NULL: the left columns, then the right. The
/// columns that the condition of a left join reads must be among those needed.
///
/// A join over [`MAX_JOIN_ROWS`] or [`MAX_JOIN_BYTES`] gives no rows, and fails the `context`.
///
/// # Leakage
/// The number of rows on each side, how many of them are live, and the number of pairs. In a left
/// join, a row whose key meets no other counts as a pair, and which rows those are stays secret.
pub fn join<'a, S: Space + 'a>(
    space: &S,
    context: &'a Context,
    [left, right]: [Side<'a>; 2],
    kind: &JoinKind,
) -> Result<BoxStream<'a>> {
    let outer = *kind != JoinKind::Inner;
    let (mut left, mut right) = (Input::new(space, left)?, Input::new(space, right)?);
    let cells = [left.cells.clone(), right.cells.clone()];
    let mut pairs = if left.keys.is_empty() {
        let mut pairs = Pairs::product(space, [&mut left, &mut right], outer)?;
        if !admit(context, pairs.len, 0) {
            pairs.len = 0;
        }
        pairs
    } else {
        let merged = Merged::new(space, context, [left, right])?;
        let mut copies = Copies::count(merged, cells.each_ref().map(|cells| cells.width), outer)?;
        if !admit(context, copies.total, copies.pair_width()) {
            copies.discard()?;
        }
        Pairs::aligned(copies.align()?, cells)
    };
    if let JoinKind::Left(Some(condition)) = kind {
        pairs.test(space, context, condition)?;
    }
    Ok(Box::new(pairs))
}

/// Whether so many pairs, each held in `width` bytes, are within the limits. If not, the statement
/// is refused.
fn admit(context: &Context, pairs: u64, width: usize) -> bool {
    let excess = if pairs > MAX_JOIN_ROWS {
        format!("{pairs} rows is over the limit of {MAX_JOIN_ROWS}")
    } else if pairs * width as u64 > MAX_JOIN_BYTES {
        format!("{pairs} rows of {width} bytes is over the limit of {} GiB", MAX_JOIN_BYTES >> 30)
    } else {
        return true;
    };
    let failure = Failure::new(SqlState::LIMIT_EXCEEDED, format!("a join of {excess}"));
    context.refuse(failure.with_help("join on an equality that fewer rows share, or filter first"));
    false
}
