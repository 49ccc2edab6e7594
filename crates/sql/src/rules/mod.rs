//! The rules that turn a [logical plan](crate::logical) into a better one with the same answer.
//!
//! A rule sees the positions of parameters, the tables' keys and their public statistics, and never
//! a value. So no literal can change a plan. Each rule says what it changes in the host's view.

mod decorrelation;
mod disjunctions;
mod eager_aggregation;
mod estimates;
mod extremes;
mod join_costs;
mod join_ordering;
mod pushdown;
mod semi_join_reduction;
mod semi_joins;
mod transitive_equalities;

use oubliette_protocol::Result;

use crate::logical::Node;
use crate::planner::Planner;
pub(crate) use extremes::extremes;

impl Planner<'_> {
    /// Applies every rule. Columns are pruned afterwards, as the plan is lowered.
    pub(crate) fn optimize(&mut self, node: Node) -> Result<Node> {
        let mut node = self.push_down(node, Vec::new())?;
        if node.nodes().any(|node| matches!(node, Node::Join { .. } | Node::Member { .. })) {
            node = self.factor_disjunctions(node)?;
            node = self.push_down(node, Vec::new())?;
            node = self.decorrelate(node)?;
            node = self.push_down(node, Vec::new())?;
            node = self.compare_with_extremes(node)?;
            node = self.reduce_groupings(node)?;
            node = self.reverse_semi_joins(node)?;
            node = self.push_down(node, Vec::new())?;
            node = self.derive_from_equalities(node)?;
            node = self.order_joins(node)?;
            node = self.aggregate_eagerly(node)?;
        }
        Ok(node)
    }
}
