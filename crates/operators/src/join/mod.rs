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

use oubliette_primitives::{Choice, Result, Space};
use oubliette_protocol::limits::MAX_JOIN_ROWS;
use oubliette_protocol::{JoinKind, JoinMethod};

use crate::{BoxStream, Context, Count};
use align::{Copies, LEFT_HEAD, RIGHT_HEAD};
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
        JoinKind::Left(_) | JoinKind::Mark(_) => {
            padding.max(left.saturating_add(right)).min(left.saturating_mul(right.max(1)))
        }
    }
}

/// Each pair of live rows whose keys are equal and not NULL: the left columns, then the right. The
/// columns that the condition reads must be among those needed.
///
/// A mark join with keys and no condition forms no pairs: it gives as many rows as its two sides
/// have, some of them dead, and shows no count. One without keys gives the left side's rows. Any
/// other keeps one of each left row's pairs alive.
///
/// A join over its padding fails the `context`. One over a limit is refused before any pair is made.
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
    if *kind == JoinKind::Mark(None) && !left.keys.is_empty() {
        return member::mark(space, context, [left, right], joining.method, Choice::TRUE);
    }
    let mut lacks_nulls = false;
    let mut pairs = if left.keys.is_empty() {
        lacks_nulls = right.rows.is_sparse();
        Pairs::product(space, context, [&mut left, &mut right], *kind != JoinKind::Inner)?
    } else {
        on_keys(space, context, [left, right], kind, joining)?
    };
    let marks = matches!(kind, JoinKind::Mark(_));
    if marks || kind.condition().is_some() || (lacks_nulls && *kind != JoinKind::Inner) {
        pairs.test(space, context, kind.condition(), marks)?;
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
    let widths = cells.each_ref().map(|cells| cells.width);
    let admit = |pairs| {
        admit_pairs(context, pairs)?;
        context.admit("a join", pairs, LEFT_HEAD + widths[0] + RIGHT_HEAD + widths[1])
    };
    padded.map_or(Ok(()), admit)?;
    let merged = Merged::new(space, context, sides, method)?;
    let copies = Copies::count(merged, widths, outer, padded.unwrap_or(u64::MAX))?;
    let len = padded.unwrap_or_else(|| copies.total.declassify("the row count of a result"));
    match padded {
        Some(_) => context.check_padding(copies.total.greater(len), "a join", len),
        None => admit(len)?,
    }
    Ok(Pairs::aligned(copies.align(len)?, cells, outer, padded.is_some()))
}

/// Lets a join make so many `pairs`, a number that is public.
///
/// # Errors
/// If they are over [`MAX_JOIN_ROWS`]. [`Context::halt`] then gives the reason.
pub fn admit_pairs(context: &Context, pairs: u64) -> Result<()> {
    if pairs <= MAX_JOIN_ROWS {
        return Ok(());
    }
    let message = format!("a join of {pairs} rows is over the limit of {MAX_JOIN_ROWS}");
    Err(context
        .refuse(message, "join on an equality that fewer rows share, filter first, or pad less"))
}
