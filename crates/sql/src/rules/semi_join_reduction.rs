//! Semi-join reduction: a large grouping that is joined to a few rows of a table takes in only the
//! rows whose keys those have.
//!
//! The host sees that table read once more, and the size class of the rows that are left to group.

use oubliette_protocol::{Expr, Result, Type};

use super::transitive_equalities::facts;
use crate::logical::{ColumnId, ColumnSet, JoinKind, Node, column, equal, equated};
use crate::planner::Planner;

/// A grouping of fewer rows is not worth a second join.
const LARGE_GROUPING: f64 = 65_536.0;
/// The most rows that are expected of the table, and their greatest share of it.
const FEW_ROWS: f64 = 32_768.0;
const SMALL_SHARE: f64 = 0.125;

impl Planner<'_> {
    pub(super) fn reduce_groupings(&mut self, node: Node) -> Result<Node> {
        let mut node = node.map_inputs(|input| self.reduce_groupings(input))?;
        let Node::Join { left, right, conditions, .. } = &mut node else { return Ok(node) };
        let mut grouping = &mut **right;
        while matches!(grouping, Node::Map { .. } | Node::Filter { .. }) {
            grouping = grouping.inputs_mut().swap_remove(0);
        }
        let Node::Aggregate { input, keys, .. } = grouping else { return Ok(node) };
        self.spend(input.size())?;
        if self.rows(input) < LARGE_GROUPING {
            return Ok(node);
        }
        self.spend(left.size())?;
        let pairs =
            conditions.iter().filter_map(equated_columns).flat_map(|[a, b]| [[a, b], [b, a]]);
        let mut pairs = pairs.filter(|[key, _]| keys.contains(&(*key, column(*key))));
        let found = pairs.find_map(|[key, other]| Some((key, self.source_of(left, other)?)));
        if let Some((key, (source, id))) = found {
            let ((few, ids), mark) = (self.copy_node(source)?, self.columns.add(Type::Boolean));
            let on = vec![equal(column(key), column(ids[&id]))];
            let tested = std::mem::take(&mut **input).join(JoinKind::Mark(mark), few, on);
            **input = self.push_down(tested, vec![column(mark)])?;
        }
        Ok(node)
    }

    /// A few rows of a table under `node`, and their column that has every value of the column `id`.
    fn source_of<'n>(&self, node: &'n Node, id: ColumnId) -> Option<(&'n Node, ColumnId)> {
        let pairs = facts(node).into_iter().filter_map(equated_columns);
        let same =
            ColumnSet::from_iter(pairs.filter(|pair| pair.contains(&id)).flatten().chain([id]));
        node.nodes().find_map(|source| {
            let Node::Filter { input, conditions } = source else { return None };
            match &**input {
                Node::Scan { columns, .. }
                    if self.rows(source) <= SMALL_SHARE * self.rows(input) =>
                {
                    Some((source, *columns.iter().find(|id| same.contains(id))?))
                }
                Node::Member { value: Expr::Column(id), set, member, mark, .. } => {
                    let is_tested = same.contains(id) && conditions.contains(&column(*mark));
                    is_tested.then_some((&**set, *member))
                }
                _ => None,
            }
            .filter(|(few, _)| self.rows(few) <= FEW_ROWS)
        })
    }
}

fn equated_columns(condition: &Expr) -> Option<[ColumnId; 2]> {
    let [&Expr::Column(a), &Expr::Column(b)] = equated(condition)? else { return None };
    Some([a, b])
}
