//! Joins, by sorting and expansion (Krastnikov, Kerschbaum and Stebila).
//!
//! Both sides are sorted together by key or, if each is in order already, merged ([`merge`]). Each
//! row is then copied once for each of its partners, and the right copies are sorted to stand
//! beside the left ones ([`align`]). Without keys, which rows pair up is public, and the pairs are
//! formed only as they are read ([`pairs`]).

mod align;
mod member;
mod merge;
mod pairs;

use oubliette_primitives::{Result, Space};
use oubliette_protocol::limits::{MAX_JOIN_BYTES, MAX_JOIN_ROWS};
use oubliette_protocol::{Failure, JoinKind, JoinMethod, SqlState};

use crate::{BoxStream, Context, Count};
use align::Copies;
pub use member::member;
pub use merge::Side;
use merge::{Input, Merged};
use pairs::Pairs;

/// How to [`join`] on keys.
#[derive(Clone, Copy, Debug)]
pub struct Joining {
    /// For [`JoinMethod::Merge`], the live rows of each side must ascend by key, NULLs first.
    pub method: JoinMethod,
    /// What shows of the number of pairs. Padding is raised to [`padded_pairs`].
    pub count: Count,
}

/// The pairs, dead ones included, of a padded join between so many left and right rows. That is
/// enough for any join in which the keys of one side are unique, however small the `padding`.
pub fn padded_pairs([left, right]: [u64; 2], kind: &JoinKind, padding: u64) -> u64 {
    match kind {
        JoinKind::Inner => padding.max(left).max(right).min(left.saturating_mul(right)),
        JoinKind::Left(_) => {
            padding.max(left.saturating_add(right)).min(left.saturating_mul(right.max(1)))
        }
    }
}

/// Each pair of live rows whose keys are equal and not NULL: the left columns, then the right. The
/// columns that the condition of a left join reads must be among those needed.
///
/// A join over its padding, [`MAX_JOIN_ROWS`] or [`MAX_JOIN_BYTES`] fails the `context`.
///
/// # Leakage
/// The number of rows on each side, dead ones included, and the number of pairs if it is
/// [shown](Count::Shown). In a left join, a row whose key meets no other counts as a pair, and
/// which rows those are stays secret.
// Inlined, its locals would take stack at each level of a deep plan.
#[inline(never)]
pub fn join<'a, S: Space + 'a>(
    space: &S,
    context: &'a Context,
    sides: [Side<'a>; 2],
    kind: &JoinKind,
    joining: Joining,
) -> Result<BoxStream<'a>> {
    let [mut left, mut right] = sides.map(Input::new);
    let mut lacks_nulls = false;
    let mut pairs = if left.keys.is_empty() {
        lacks_nulls = right.rows.is_sparse();
        let mut pairs = Pairs::product(space, [&mut left, &mut right], *kind != JoinKind::Inner)?;
        if !admit(context, pairs.len, 0) {
            pairs.len = 0;
        }
        pairs
    } else {
        on_keys(space, context, [left, right], kind, joining)?
    };
    if let JoinKind::Left(condition) = kind
        && (condition.is_some() || lacks_nulls)
    {
        pairs.test(space, context, condition.as_ref())?;
    }
    Ok(Box::new(pairs))
}

fn on_keys<S: Space>(
    space: &S,
    context: &Context,
    sides: [Input; 2],
    kind: &JoinKind,
    Joining { method, count }: Joining,
) -> Result<Pairs<S>> {
    let (outer, rows) = (*kind != JoinKind::Inner, sides.each_ref().map(|side| side.rows.rows()));
    let cells = sides.each_ref().map(|side| side.cells.clone());
    let padded = match count {
        Count::Shown => None,
        Count::Padded(padding) => Some(padded_pairs(rows, kind, padding)),
    };
    let merged = Merged::new(space, context, sides, method)?;
    let widths = cells.each_ref().map(|cells| cells.width);
    let mut copies = Copies::count(merged, widths, outer, padded.unwrap_or(u64::MAX))?;
    let mut len = padded.unwrap_or_else(|| copies.total.declassify("the row count of a result"));
    if padded.is_some() {
        context.check_padding(copies.total.greater(len), "a join", len);
    }
    if !admit(context, len, copies.pair_width()) {
        copies.discard()?;
        len = 0;
    }
    Ok(Pairs::aligned(copies.align(len)?, cells, outer, padded.is_some()))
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
