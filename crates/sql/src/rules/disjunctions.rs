//! The common factors of an OR, which a join could not otherwise use.
//!
//! An equality that stands in every arm becomes a key of the join. Where every arm tests one table,
//! the OR of those tests filters that table first. The host sees a join on keys, of filtered tables,
//! in place of every pair.

use std::collections::BTreeSet;

use oubliette_protocol::{Expr, Function, Result};

use crate::logical::{ColumnId, JoinKind, Node, columns_of, conjuncts, equated, parts_of, size};
use crate::planner::Planner;

/// The most parts of an OR that is looked into.
const LARGEST: usize = 4096;

impl Planner<'_> {
    pub(super) fn factor_disjunctions(&mut self, node: Node) -> Result<Node> {
        let mut node = node.map_inputs(|input| self.factor_disjunctions(input))?;
        if let Node::Join { conditions, kind, .. } = &mut node {
            let mut implied = Vec::new();
            for condition in conditions.iter().filter(|condition| size(condition) <= LARGEST) {
                self.spend(size(condition).pow(2))?;
                implied.extend(self.implied_by(condition, *kind));
            }
            conditions.extend(implied);
        }
        Ok(node)
    }

    fn implied_by(&self, condition: &Expr, kind: JoinKind) -> Vec<Expr> {
        let Expr::Call(Function::Or, arms) = condition else { return Vec::new() };
        let tests = |arm: &Expr| conjuncts(arm.clone()).into_iter().filter(cannot_fail).collect();
        let arms: Vec<Vec<Expr>> = arms.iter().map(tests).collect();
        let is_shared =
            |test: &&Expr| equated(test).is_some() && arms.iter().all(|arm| arm.contains(test));
        let mut implied = Vec::from_iter(arms[0].iter().filter(is_shared).cloned());
        let scans: BTreeSet<_> =
            arms[0].iter().filter_map(|test| self.scan_read_by(test)).collect();
        for scan in scans.into_iter().filter(|_| kind == JoinKind::Inner) {
            let of_scan = |arm: &Vec<Expr>| {
                let tests = arm.iter().filter(|test| self.scan_read_by(test) == Some(scan));
                Some(Vec::from_iter(tests.cloned())).filter(|tests| !tests.is_empty())
            };
            let arms = arms.iter().map(|arm| Some(Expr::Call(Function::And, of_scan(arm)?)));
            implied.extend(arms.collect::<Option<_>>().map(|arms| Expr::Call(Function::Or, arms)));
        }
        implied
    }

    /// The one use of a table whose columns are all that `test` reads.
    fn scan_read_by(&self, test: &Expr) -> Option<ColumnId> {
        let mut scans = columns_of(test).map(|id| self.columns.scan_of(id));
        let first = scans.next()?;
        first.filter(|_| scans.all(|scan| scan == first))
    }
}

/// Whether `test` may be tried on rows that its arm would not have reached. A cast within a
/// comparison only widens.
fn cannot_fail(test: &Expr) -> bool {
    use Function::{And, Cast, Compare, IsNull, Like, Not, Or};
    let is_column = |operand: &Expr| match operand {
        Expr::Call(Cast(_), inner) => matches!(inner[..], [Expr::Column(_)]),
        other => matches!(other, Expr::Column(_)),
    };
    equated(test).is_some_and(|sides| sides.into_iter().all(is_column))
        || parts_of(test).all(|part| match part {
            Expr::Call(function, _) => {
                matches!(function, And | Or | Not | IsNull | Like | Compare(_))
            }
            _ => true,
        })
}
