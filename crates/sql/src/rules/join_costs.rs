//! What joins are expected to give and to take, and the cheapest order of a few, which dynamic
//! programming over their subsets finds.

use std::collections::BTreeMap;

/// The most parts whose every order is weighed.
pub(super) const MOST_WEIGHED: usize = 8;

// About the nanoseconds for a row.
/// Sorting it with the other side of a join.
const SORTED: f64 = 100.0;
/// Searching a small side for it, for each row there.
const SEARCHED: f64 = 0.0016;
/// Reading it, and selecting it afterwards.
const SELECTED: f64 = 25.0;
/// Making it as a pair of a many-to-many join.
const PAIRED: f64 = 200.0;

/// An edge of the join graph: an equality between two parts.
#[derive(Clone, Copy)]
pub(super) struct Tie {
    /// Ties that share this are on columns that must all be equal.
    pub class: usize,
    /// How many values there can be.
    pub values: f64,
    /// On each side, the rows of the largest table that holds them.
    pub stored: [f64; 2],
}

/// For each two parts, in order, the equalities between them.
pub(super) type Ties = BTreeMap<[usize; 2], Vec<Tie>>;

/// The rows that sides of so many `rows` give under these `ties`.
pub(super) fn joined_rows([a, b]: [f64; 2], mut ties: Vec<Tie>) -> f64 {
    // Several keys have no more values together than the smaller table has rows.
    let stored = |side: usize| ties.iter().map(|tie| tie.stored[side]).fold(0.0, f64::max);
    let most = stored(0).min(stored(1));
    ties.sort_by(|a, b| a.values.total_cmp(&b.values).then(a.class.cmp(&b.class)));
    ties.dedup_by_key(|tie| tie.class);
    let values = ties.iter().map(|tie| tie.values).product::<f64>().min(most);
    (a * b / if values == f64::MAX { a.min(b) } else { values }).max(1.0)
}

fn cost([a, b]: [f64; 2], joined: f64) -> f64 {
    let (small, large) = (a.min(b), a.max(b));
    if joined > 1.01 * large {
        return SORTED * (a + b) + PAIRED * joined;
    }
    SORTED * small + large * (SELECTED + SORTED.min(SEARCHED * small))
}

/// The cheapest way to join some parts.
#[derive(Clone, Copy)]
struct Order {
    cost: f64,
    rows: f64,
    /// The two parts to start with, and their rows.
    first: Option<(f64, [usize; 2])>,
}

/// The first join in the cheapest order of all the `parts` that are tied to `part`, and its rows.
/// Each part has its rows, and there are at most [`MOST_WEIGHED`].
pub(super) fn first_join(
    parts: &BTreeMap<usize, f64>,
    ties: &Ties,
    part: usize,
) -> Option<(f64, [usize; 2])> {
    let names = Vec::from_iter(parts.keys().copied());
    let bit = |part: usize| 1_usize << names.partition_point(|name| *name < part);
    let ties = Vec::from_iter(ties.iter().map(|(pair, ties)| (*pair, pair.map(bit), ties)));
    let mut best: Vec<Option<Order>> = vec![None; 1 << parts.len()];
    for (&name, &rows) in parts {
        best[bit(name)] = Some(Order { cost: 0.0, rows, first: None });
    }
    for set in 1..best.len() {
        let subsets = std::iter::successors(Some(set), |it| Some(it.checked_sub(1)? & set));
        for (left, right) in subsets.map(|left| (left, set ^ left)).filter(|(a, b)| a < b) {
            let Some((a, b)) = best[left].zip(best[right]) else { continue };
            let (mut between, mut pair) = (Vec::new(), None);
            for (parts, [one, other], ties) in &ties {
                if one & left != 0 && other & right != 0 {
                    between.extend(*ties);
                } else if one & right != 0 && other & left != 0 {
                    let turned = |it: &Tie| Tie { stored: [it.stored[1], it.stored[0]], ..*it };
                    between.extend(ties.iter().map(turned));
                } else {
                    continue;
                }
                pair = Some(*parts);
            }
            let Some(pair) = pair else { continue };
            let rows = joined_rows([a.rows, b.rows], between);
            // Of two orders that cost the same, the one with the fewer rows on the way is taken.
            let cost = a.cost + b.cost + cost([a.rows, b.rows], rows) + rows;
            if best[set].is_none_or(|known| cost < known.cost) {
                let first = a.first.or(b.first).or(Some((rows, pair)));
                best[set] = Some(Order { cost, rows, first });
            }
        }
    }
    (0..best.len()).rev().filter(|set| set & bit(part) != 0).find_map(|set| best[set])?.first
}
