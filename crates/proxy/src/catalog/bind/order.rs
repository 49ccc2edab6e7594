//! The order of a join's loops, and the keys by which each finds its rows.

use oubliette_protocol::{Failure, Result, SqlState};

use super::from::{Item, Joined};
use crate::catalog::plan::{Comparison, Expr, Join, Loop, Op, Sources};

/// Running a join recurses once for each.
const MOST_LOOPS: usize = 32;

impl Item {
    /// The sources that it brings, and those that it reads.
    fn sources(&self) -> (Sources, Sources) {
        match self {
            Self::Scan(scan) => ([scan.source].into(), scan.needs.clone()),
            Self::Optional(joined) => {
                let mut own = Sources::new();
                let mut read: Sources = joined.conditions.iter().flat_map(Expr::sources).collect();
                for (brings, reads) in joined.items.iter().map(Self::sources) {
                    own.extend(brings);
                    read.extend(reads);
                }
                let outer = &read - &own;
                (own, outer)
            }
        }
    }
}

/// The column of `source` that a condition equates with something that is known, and that.
fn key<'a>(condition: &'a Expr, source: usize, waiting: &Sources) -> Option<(usize, &'a Expr)> {
    let (Op::Compare(Comparison::EQUAL), [left, right]) = (&condition.op, &condition.arguments[..])
    else {
        return None;
    };
    [(left, right), (right, left)].into_iter().find_map(|(column, value)| match column.op {
        Op::Column(of, at) if of == source && value.sources().is_disjoint(waiting) => {
            Some((at, value))
        }
        _ => None,
    })
}

impl Joined {
    /// Takes next the item that is likely to match the fewest rows.
    pub fn ordered(self) -> Result<Join> {
        let mut items: Vec<_> = self.items.into_iter().map(|it| (it.sources(), it)).collect();
        let sources: Sources = items.iter().flat_map(|((own, _), _)| own).copied().collect();
        if sources.len() > MOST_LOOPS {
            return Err(Failure::too_complex());
        }
        let (mut waiting, mut left) = (sources.clone(), self.conditions);
        let ready = |left: &mut Vec<Expr>, waiting: &Sources| -> Vec<Expr> {
            left.extract_if(.., |it| it.sources().is_disjoint(waiting)).collect()
        };
        let (conditions, mut loops) = (ready(&mut left, &waiting), Vec::new());
        loop {
            let promise = |at: &usize| {
                let Item::Scan(scan) = &items[*at].1 else { return (false, false, false) };
                let keys = || left.iter().filter_map(|it| key(it, scan.source, &waiting));
                let joins = || keys().filter(|(_, value)| !value.sources().is_empty());
                // The first column of most relations is their key.
                (keys().any(|it| it.0 == 0), joins().next().is_some(), keys().next().is_some())
            };
            let possible = (0..items.len()).rev().filter(|&at| items[at].0.1.is_disjoint(&waiting));
            let Some(best) = possible.max_by_key(promise) else { break };
            let ((own, _), item) = items.remove(best);
            let each = match item {
                Item::Optional(joined) => Loop::Optional(joined.ordered()?),
                Item::Scan(scan) => {
                    let mut keys = Vec::new();
                    left.retain(|condition| {
                        let found = key(condition, scan.source, &waiting);
                        let found = found.filter(|_| scan.needs.is_empty());
                        keys.extend(found.map(|(at, value)| (at, value.clone())));
                        found.is_none()
                    });
                    Loop::Scan(scan, keys)
                }
            };
            waiting = &waiting - &own;
            loops.push((each, ready(&mut left, &waiting)));
        }
        if !items.is_empty() {
            let message = "the items of FROM refer to each other";
            return Err(Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        Ok(Join { conditions, loops, sources })
    }
}
