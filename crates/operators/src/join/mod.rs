//! Joins, by sorting and expansion (Krastnikov, Kerschbaum and Stebila).
//!
//! Both sides are sorted together by key or, if each is in order already, merged ([`merge`]). Each
//! row is then copied once for each of its partners, and the right copies are sorted to stand
//! beside the left ones ([`align`]). Without keys, which rows pair up is public, and the pairs are
//! formed only as they are read ([`pairs`]). Where each row takes at most one [`partner`], a scan takes
//! the place of the copying ([`carry`]), or a small side is searched and the other never sorted
//! ([`search`]). A few rows can also fetch their partners from an index ([`look_up`]).

mod align;
mod carry;
mod look_up;
mod merge;
mod pairs;
mod partner;
mod search;
mod selected;

use oubliette_primitives::{Choice, Result, Secret, Space};
use oubliette_protocol::limits::MAX_JOIN_ROWS;
use oubliette_protocol::{JoinKind, JoinMethod};

use crate::class::size_class_within;
use crate::stream::batches;
use crate::{BoxStream, Context, Count, LEAST_CLASS, Needed, Want};
use align::{Copies, LEFT_HEAD, RIGHT_HEAD};
pub use look_up::{join_fetched, sought_keys};
pub use merge::Side;
use merge::{Input, Merged};
use pairs::Pairs;
use partner::Outcome;
pub use partner::{carried_rows, is_searched, member};
pub use selected::join_selected;

/// About how many pairs of a product are read in the time that it takes to align one.
const READ_PER_ALIGNED: u64 = 32;

/// How to [`join`] on keys.
#[derive(Clone, Copy, Debug)]
pub struct Joining {
    /// For [`JoinMethod::Merge`], the live rows of each side must ascend by key, NULLs first.
    pub method: JoinMethod,
    /// What shows of the number of pairs. Padding is raised to [`padded_pairs`].
    pub count: Count,
    /// For each side, whether no two of its rows have the same keys. A join under
    /// [`Count::Class`] then shows no count: it [carries](Self::carries), or has [`most_pairs`].
    pub unique: [bool; 2],
}

impl Joining {
    /// Whether this is a foreign-key join, which gives [`carried_rows`].
    pub fn carries(self, kind: &JoinKind) -> bool {
        let has_parent = self.unique[1] || (self.unique[0] && *kind == JoinKind::Inner);
        has_parent && matches!(self.count, Count::Class(_))
    }

    /// The rows that it gives for two sides of so many, as does a mark join with no condition.
    pub fn carried_rows(self, kind: &JoinKind, rows: [u64; 2]) -> u64 {
        let parent = self.parent(kind, rows);
        carried_rows([rows[1 - parent], rows[parent]], self.method)
    }

    /// Which of two sides of so many `rows` is the parent in such a join, or in a mark join.
    pub fn parent(self, kind: &JoinKind, [left, right]: [u64; 2]) -> usize {
        usize::from(
            *kind != JoinKind::Inner || !self.unique[0] || (self.unique[1] && right <= left),
        )
    }
}

/// The most pairs that so many left and right rows can form, if the keys of some sides are `unique`.
pub fn most_pairs([left, right]: [u64; 2], kind: &JoinKind, unique: [bool; 2]) -> u64 {
    let outer = *kind != JoinKind::Inner;
    let by_left = unique[0].then(|| right.saturating_add(if outer { left } else { 0 }));
    let all = left.saturating_mul(right.max(outer.into()));
    by_left.into_iter().chain(unique[1].then_some(left)).fold(all, u64::min)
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
/// A mark join with keys and no condition forms no pairs: it gives [`carried_rows`],
/// some of them dead, and shows no count. One without keys gives the left side's rows. Any
/// other keeps one of each left row's pairs alive.
///
/// A join over its padding fails the `context`. One over a limit is refused before any pair is made.
///
/// # Leakage
/// The number of rows on each side, dead ones included, and what the [`Count`] shows of the
/// number of pairs. In a left join, a row whose key meets no other counts as a pair, and
/// which rows those are stays secret.
// Inlined, its locals would take stack at each level of a deep plan.
#[inline(never)]
pub fn join<'a, S: Space + 'a>(
    space: &S,
    context: &'a Context,
    mut sides: [Side<'a>; 2],
    kind: &'a JoinKind,
    joining: Joining,
) -> Result<BoxStream<'a>> {
    if (*kind == JoinKind::Mark(None) || joining.carries(kind)) && !sides[0].keys.is_empty() {
        let mut outcome = Outcome::Joined(kind);
        if joining.parent(kind, sides.each_ref().map(|side| side.rows.rows())) == 0 {
            sides.reverse();
            outcome = Outcome::Swapped;
        }
        return partner::join(space, context, sides, outcome, joining.method);
    }
    let [mut left, mut right] = sides.map(Input::new);
    let mut lacks_nulls = false;
    let mut pairs = if left.keys.is_empty()
        && !is_mostly_dead(space, context, [&mut left, &mut right], kind, joining.count)?
    {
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

/// Whether a product is better made as a join in which all keys are equal, and dead rows have no
/// pairs. Otherwise the classes of its sides would multiply.
///
/// # Leakage
/// The size class of its number of pairs.
#[inline(never)]
fn is_mostly_dead(
    space: &impl Space,
    context: &Context,
    sides: [&mut Input; 2],
    kind: &JoinKind,
    count: Count,
) -> Result<bool> {
    let rows = sides.each_ref().map(|side| side.rows.rows());
    let all = most_pairs(rows, kind, [false; 2]);
    let is_small = all <= LEAST_CLASS * READ_PER_ALIGNED || rows.contains(&1) || rows.contains(&0);
    if !matches!(count, Count::Class(_)) || is_small || !sides.iter().any(|it| it.rows.is_sparse())
    {
        return Ok(false);
    }
    let mut live = [Secret::new(0_u64); 2];
    for (side, live) in sides.into_iter().zip(&mut live) {
        for (first, len) in batches(space, &*side.rows) {
            *live += side.rows.read(first, len, Want::Only(&Needed::default()))?.count();
        }
    }
    let alone = Choice::new(*kind != JoinKind::Inner) & live[1].is_zero();
    let pairs = live[0] * (live[1] + alone.to_word::<u64>());
    Ok(all > MAX_JOIN_ROWS
        || size_class_within(pairs, context.least_class()..=all, all) < all / READ_PER_ALIGNED)
}

fn on_keys<S: Space>(
    space: &S,
    context: &Context,
    sides: [Input; 2],
    kind: &JoinKind,
    Joining { method, count, unique }: Joining,
) -> Result<Pairs<S>> {
    let (outer, rows) = (*kind != JoinKind::Inner, sides.each_ref().map(|side| side.rows.rows()));
    let cells = sides.each_ref().map(|side| side.cells.clone());
    let widths = cells.each_ref().map(|cells| cells.width);
    let width = LEFT_HEAD + widths[0] + RIGHT_HEAD + widths[1];
    let limit = MAX_JOIN_ROWS.min(context.most_admitted(width));
    let most = most_pairs(rows, kind, unique);
    let padded = match count {
        Count::Padded(padding) => Some(padded_pairs(rows, kind, padding)),
        Count::Class(bound) if unique.contains(&true) => {
            Some(most.min(bound)).filter(|pairs| *pairs <= limit)
        }
        Count::Class(_) | Count::Shown => None,
    };
    let admit = |pairs| {
        // A class may be over both limits where its count is over only the lower.
        if matches!(count, Count::Class(_)) && limit < MAX_JOIN_ROWS {
            context.admit("a join", pairs, width)?;
        }
        admit_pairs(context, pairs)?;
        context.admit("a join", pairs, width)
    };
    padded.map_or(Ok(()), admit)?;
    let merged = Merged::new(space, context, sides, method)?;
    let copies = Copies::count(merged, widths, outer, padded.unwrap_or(u64::MAX))?;
    let len = padded.unwrap_or_else(|| match count {
        Count::Class(bound) => {
            size_class_within(copies.total, context.least_class()..=most.min(bound), limit)
        }
        _ => copies.total.declassify("the row count of a result"),
    });
    match count {
        Count::Padded(_) => context.check_padding(copies.total.greater(len), "a join", len),
        _ => admit(len)?,
    }
    Ok(Pairs::aligned(copies.align(len)?, cells, outer, count != Count::Shown))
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
