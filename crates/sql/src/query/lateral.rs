//! Items of `FROM` that read the columns of earlier ones.

use oubliette_protocol::{Failure, Result, SqlState};

use super::join::WrittenJoin;
use super::{Relation, Slot};
use crate::logical::{JoinKind, Node};
use crate::planner::Planner;

impl Planner<'_> {
    /// Binds the item of `FROM` that is joined to `left` as `kind`, by `bind`.
    pub(super) fn beside<'q>(
        &mut self,
        left: &Relation<'_>,
        kind: WrittenJoin,
        bind: impl FnOnce(&mut Self) -> Result<Relation<'q>>,
    ) -> Result<Relation<'q>> {
        self.spend(left.slots.len())?;
        let earlier = self.subqueries.lateral.len();
        self.subqueries.lateral.extend(left.slots.iter().map(Slot::to_static));
        let right = bind(self)?;
        self.subqueries.lateral.truncate(earlier);
        if matches!(kind, WrittenJoin::Right | WrittenJoin::Full)
            && right.node.reads_any(&left.node.outputs())
        {
            let message = "a LATERAL item cannot read the other side of a RIGHT or FULL JOIN";
            return Err(Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message));
        }
        Ok(right)
    }

    /// Does `bind` with the earlier items of `FROM` in sight, as if they were a query further out.
    pub(super) fn laterally<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.spend(self.subqueries.lateral.len())?;
        self.subqueries.outer.push(self.subqueries.lateral.clone());
        let bound = bind(self)?;
        self.subqueries.outer.pop();
        Ok(bound)
    }
}

/// Every row of `left` with every row that `right` gives for it. What a dependent side does to each
/// of its rows alone is done to the pairs, which often leaves nothing to decorrelate.
pub(super) fn pair_up(left: Node, mut right: Node) -> Node {
    if let Node::OneRow = left {
        return right;
    } else if right.outer_references().is_disjoint(&left.outputs()) {
        return left.join(JoinKind::Inner, right, Vec::new());
    }
    let mut core = &mut right;
    while let Node::Map { .. } | Node::Filter { .. } | Node::Repeat { .. } = core {
        core = core.inputs_mut().swap_remove(0);
    }
    *core = match std::mem::take(core) {
        Node::OneRow => left,
        total if total.is_total() => left.join(JoinKind::Scalar, total, Vec::new()),
        rows => left.join(JoinKind::Inner, rows, Vec::new()),
    };
    right
}
