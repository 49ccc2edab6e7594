//! Guesses at how many rows a node gives, from keys, public statistics and the form of conditions.

use oubliette_protocol::{Expr, Function};

use crate::logical::{ColumnId, JoinKind, Node, StoredColumn, deeper};
use crate::planner::Planner;

/// The rows of a table whose size is not known.
const SOME_ROWS: f64 = 1024.0;
/// The share of rows that have one value of a column of which nothing is known, or match a pattern.
const EQUAL_SHARE: f64 = 0.05;
/// The share of rows that meet any other condition.
const OTHER_SHARE: f64 = 1.0 / 3.0;

impl Planner<'_> {
    pub(crate) fn rows(&self, node: &Node) -> f64 {
        let inputs = deeper(|| Vec::from_iter(node.inputs().into_iter().map(|it| self.rows(it))));
        let rows = match node {
            Node::OneRow => 1.0,
            Node::Scan { table, .. } => self.table_rows(*table),
            Node::Filter { conditions, .. } => inputs[0] * self.share_of_all(conditions),
            Node::Aggregate { keys, .. } => {
                let values = keys.iter().map(|(id, _)| self.most_values(*id).unwrap_or(f64::MAX));
                values.product::<f64>().min(inputs[0])
            }
            Node::Limit { run, .. } => {
                run.count.map_or(inputs[0], |count| inputs[0].min(count as f64))
            }
            Node::Join { kind: JoinKind::Inner, .. } => inputs[0].max(inputs[1]),
            Node::Shared { query, .. } => self.subqueries.steps.rows(*query),
            Node::Union { .. } => inputs.iter().sum(),
            _ => inputs[0],
        };
        rows.max(1.0)
    }

    /// The share of rows that meet all of `conditions`. It does not depend on their order.
    pub(super) fn share_of_all<'e>(&self, conditions: impl IntoIterator<Item = &'e Expr>) -> f64 {
        let mut shares = Vec::from_iter(conditions.into_iter().map(|each| self.share(each)));
        shares.sort_by(f64::total_cmp);
        shares.into_iter().product()
    }

    fn share(&self, condition: &Expr) -> f64 {
        match condition {
            Expr::Within { value, ranges } if ranges.iter().all(|range| range.single) => {
                let values = if let Expr::Column(id) = **value { self.distinct(id) } else { None };
                (ranges.len() as f64 * values.map_or(EQUAL_SHARE, f64::recip)).min(1.0)
            }
            Expr::Call(Function::Like, _) => EQUAL_SHARE,
            Expr::Call(Function::And, parts) => self.share_of_all(parts),
            Expr::Call(Function::Or, arms) => {
                arms.iter().map(|arm| self.share(arm)).sum::<f64>().min(1.0)
            }
            Expr::Call(Function::Not, parts) => (1.0 - self.share(&parts[0])).max(EQUAL_SHARE),
            _ => OTHER_SHARE,
        }
    }

    fn table_rows(&self, table: usize) -> f64 {
        self.statistics.get(table).map_or(SOME_ROWS, |known| known.rows.max(1) as f64)
    }

    /// The rows of the table that a column is stored in.
    pub(super) fn stored_rows(&self, id: ColumnId) -> Option<f64> {
        self.columns.origin(id).map(|origin| self.table_rows(origin.table))
    }

    /// The number of distinct values in a stored column, if a key, an index or a foreign key tells it.
    fn distinct(&self, id: ColumnId) -> Option<f64> {
        let StoredColumn { table, column } = self.columns.origin(id)?;
        let (schema, rows) = (&self.tables[table], self.table_rows(table));
        let referred =
            schema.constraints.iter().filter(|each| each.columns == [column]).find_map(|each| {
                self.tables
                    .iter()
                    .position(|other| Some(&other.name) == each.reference().map(|to| &to.table))
            });
        let unique = schema.key_on(&[column]).map(|_| rows);
        let measured = self.statistics.get(table);
        let measured = measured.and_then(|known| known.distinct.iter().find(|it| it.0 == column));
        unique
            .or(measured.map(|(_, values)| *values as f64))
            .or(referred.map(|other| self.table_rows(other)))
            .map(|values| values.clamp(1.0, rows))
    }

    /// At most how many distinct values a stored column has.
    pub(super) fn most_values(&self, id: ColumnId) -> Option<f64> {
        self.distinct(id).or(self.stored_rows(id))
    }
}
