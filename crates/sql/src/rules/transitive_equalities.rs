//! Transitive equalities: from `a = b` and a comparison of `a` with literals, the same comparison
//! of `b`.
//!
//! The other side of a join can then use its index too. The host sees a look-up there, in place of
//! a scan, and that the two use one literal, which the equality had already told it.

use oubliette_protocol::{Expr, Result};

use crate::logical::{ColumnSet, JoinKind, Node, deeper, equated, reads_only};
use crate::planner::Planner;

/// The longest list of values that is copied.
const MOST_RANGES: usize = 1024;

/// Conditions that every row of `node` meets, which are equalities or comparisons with literals.
pub(super) fn facts(node: &Node) -> Vec<&Expr> {
    let mut found = deeper(|| match node {
        Node::Union { .. } => Vec::new(),
        Node::Join { left, right, kind: JoinKind::Inner, .. } => {
            [facts(left), facts(right)].concat()
        }
        _ => node.inputs().first().map_or(Vec::new(), |input| facts(input)),
    });
    match node {
        Node::Filter { conditions, .. } | Node::Join { conditions, kind: JoinKind::Inner, .. } => {
            found.extend(conditions.iter().filter(|condition| is_fact(condition)));
        }
        Node::Aggregate { keys, .. } => {
            let keys = keys.iter().map(|(id, _)| *id).collect();
            found.retain(|fact| reads_only(fact, &keys));
        }
        _ => {}
    }
    found
}

fn is_fact(condition: &Expr) -> bool {
    match condition {
        Expr::Within { ranges, .. } => ranges.len() <= MOST_RANGES,
        _ => equated(condition).is_some(),
    }
}

impl Planner<'_> {
    pub(super) fn derive_from_equalities(&mut self, mut node: Node) -> Result<Node> {
        if let Node::Join { left, right, kind, conditions } = &mut node {
            let on = conditions.iter().filter(|condition| is_fact(condition));
            let known = facts(left).into_iter().chain(facts(right)).chain(on);
            let derived = self.consequences(known.collect())?;
            // The left rows of any other join stay, with a partner or without.
            let left = (*kind == JoinKind::Inner).then_some(left);
            for side in left.into_iter().chain([right]) {
                let columns: ColumnSet = side.outputs();
                let own =
                    Vec::from_iter(derived.iter().filter(|it| reads_only(it, &columns)).cloned());
                if !own.is_empty() {
                    **side = self.push_down(std::mem::take(side), own)?;
                }
            }
        }
        node.map_inputs(|input| self.derive_from_equalities(input))
    }

    /// The comparisons with literals that follow from the `known` facts, and are not among them.
    fn consequences(&mut self, known: Vec<&Expr>) -> Result<Vec<Expr>> {
        let pairs = Vec::from_iter(known.iter().filter_map(|fact| equated(fact)));
        let ranged = known.iter().filter(|fact| matches!(fact, Expr::Within { .. }));
        let mut all = Vec::from_iter(ranged.map(|&fact| fact.clone()));
        let (given, mut next) = (all.len(), 0);
        while let Some(Expr::Within { value, ranges }) = all.get(next).cloned() {
            self.spend(pairs.len() + all.len())?;
            let ty = Some(self.parameters.types[ranges[0].low]);
            for [a, b] in pairs.iter().flat_map(|&[a, b]| [[a, b], [b, a]]) {
                if *a == *value && b.reads_a_column() && self.type_of(b) == ty {
                    let same = Expr::Within { value: b.clone().into(), ranges: ranges.clone() };
                    if !all.contains(&same) {
                        all.push(same);
                    }
                }
            }
            next += 1;
        }
        Ok(all.split_off(given))
    }
}
