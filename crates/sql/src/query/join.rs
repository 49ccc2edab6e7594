//! Joins in `FROM`, and the names that they bring into scope.

use oubliette_protocol::{Comparison, Expr, Failure, Function, Result, SqlState, Type, quote};
use sqlparser::ast::{self, JoinConstraint, JoinOperator};

use super::from::resolve;
use super::lateral::pair_up;
use super::{Relation, Slot};
use crate::expr::{Binder, Typed};
use crate::logical::{ColumnId, ColumnSet, JoinKind, Node, column, reads_any, rename};
use crate::names::{self, fold};
use crate::planner::Planner;

/// A join as it is written.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum WrittenJoin {
    Inner,
    Left,
    Right,
    Full,
}

impl Planner<'_> {
    pub(super) fn join<'q>(
        &mut self,
        left: Relation<'q>,
        right: Relation<'q>,
        kind: WrittenJoin,
        constraint: &JoinConstraint,
    ) -> Result<Relation<'q>> {
        self.charge_step()?;
        let split = left.slots.len();
        self.spend(split + right.slots.len())?;
        let (mut slots, mut merged) = (side_by_side(left.slots, right.slots)?, Vec::new());
        let on = match constraint {
            JoinConstraint::None => Vec::new(),
            JoinConstraint::On(on) => Binder::new(self, &slots, "ON").filter(on, "ON")?,
            JoinConstraint::Using(names) => {
                let names = names.iter().map(|name| names::unqualified(name).cloned());
                let names = names.collect::<Result<Vec<_>>>()?;
                self.using((&mut slots, split), &names, kind, &mut merged)?
            }
            JoinConstraint::UsingAlias(..) => return Err(Failure::unsupported("USING ... AS")),
            JoinConstraint::Natural => {
                self.spend(split * (slots.len() - split))?;
                let names = shared_names(&slots[..split], &slots[split..]);
                self.using((&mut slots, split), &names, kind, &mut merged)?
            }
        };
        let (left, right) = (left.node, right.node);
        let node = match kind {
            WrittenJoin::Inner => self.filter(pair_up(left, right), on),
            WrittenJoin::Left => self.left_join(left, right, on),
            WrittenJoin::Right => self.left_join(right, left, on),
            WrittenJoin::Full => self.full_join(left, right, on)?,
        };
        Ok(Relation { node: node.map(merged), slots })
    }

    fn left_join(&mut self, left: Node, right: Node, on: Vec<Expr>) -> Node {
        // A subquery that reads the left row too makes the join a dependent one.
        let right = self.join_subqueries(right, &on);
        left.join(JoinKind::Left, right, on)
    }

    /// The rows of a left join from the larger side, and then the other's rows that have no partner.
    fn full_join(&mut self, mut left: Node, mut right: Node, on: Vec<Expr>) -> Result<Node> {
        if self.rank(&left, &on) < self.rank(&right, &on) {
            std::mem::swap(&mut left, &mut right);
        }
        let (of_left, of_right) = (left.outputs(), right.outputs());
        let waiting = self.subqueries.waiting.iter().flat_map(|(added, _)| added);
        let waiting: ColumnSet = waiting.copied().collect();
        if on.iter().any(|condition| reads_any(condition, &waiting)) {
            return Err(Failure::unsupported(
                "in the ON of a FULL JOIN, a subquery that reads a column",
            ));
        }
        self.charge_step()?;
        // Each side is used twice, which in a chain of full joins would double the plan each time.
        for (side, columns) in [(&mut left, &of_left), (&mut right, &of_right)] {
            if side.nodes().any(|node| matches!(node, Node::Union { .. })) {
                *side = self.shared(std::mem::take(side), columns.iter().copied())?;
            }
        }
        let ((other_left, mut ids), (other_right, more)) =
            (self.copy_node(&left)?, self.copy_node(&right)?);
        ids.extend(more);
        let (mut other_on, mark) = (on.clone(), self.columns.add(Type::Boolean));
        other_on.iter_mut().for_each(|condition| rename(condition, &ids));
        let mut nulls = Vec::new();
        for &id in &of_left {
            let null = self.null(self.columns.ty(id))?;
            nulls.push((self.columns.add(null.ty), null.expr));
        }
        let given =
            nulls.iter().map(|(id, _)| *id).chain(of_right.iter().map(|id| ids[id])).collect();
        let alone = other_right.join(JoinKind::Mark(mark), other_left, other_on);
        let alone = alone.filter(vec![Expr::Call(Function::Not, vec![column(mark)])]).map(nulls);
        let columns = Vec::from_iter(of_left.into_iter().chain(of_right));
        let parts = vec![(left.join(JoinKind::Left, right, on), columns.clone()), (alone, given)];
        Ok(Node::Union { columns, parts })
    }

    /// The equalities of `USING`, between the slots before `split` and the others. One column then
    /// stands for each pair, at the front of `*`. Those that must be computed are added to `merged`.
    fn using(
        &mut self,
        (slots, split): (&mut Vec<Slot<'_>>, usize),
        names: &[ast::Ident],
        kind: WrittenJoin,
        merged: &mut Vec<(ColumnId, Expr)>,
    ) -> Result<Vec<Expr>> {
        self.spend(names.len() * slots.len())?;
        slots.iter_mut().for_each(|slot| slot.rank = slot.rank.map(|rank| rank + names.len()));
        let mut conditions = Vec::new();
        for (rank, name) in names.iter().enumerate() {
            if names[..rank].iter().any(|earlier| fold(earlier) == fold(name)) {
                let message = format!("USING names {} twice", quote(&fold(name)?));
                return Err(Failure::new(SqlState::DUPLICATE_COLUMN, message));
            }
            let name = std::slice::from_ref(name);
            let pair = [resolve(&slots[..split], name)?, split + resolve(&slots[split..], name)?];
            let [a, b] = pair.map(|at| Typed::column(&slots[at]));
            conditions
                .push(self.compare(a.clone().into(), Comparison::Equal, b.clone().into())?.expr);
            let value = self.merge([a, b], kind)?;
            let own = pair.map(|at| slots[at].id).into();
            let name = slots[pair[0]].name.clone();
            let slot = Slot::new(name, value.ty, value.detail, self.name(value, &own, merged));
            pair.into_iter().for_each(|at| slots[at].rank = None);
            slots.push(Slot { rank: Some(rank), ..slot });
        }
        Ok(conditions)
    }

    /// The value of two columns that `USING` merges, in their common type.
    fn merge(&mut self, pair: [Typed; 2], kind: WrittenJoin) -> Result<Typed> {
        let both = Binder::new(self, &[], "USING")
            .alternatives(pair.clone().map(Into::into).into(), "USING")?;
        // A column that differs only in its size needs no conversion, and so keeps its index.
        let is_alike = |at: usize| {
            let (own, common) = (pair[at].ty, both[at].ty);
            own == common
                || (own.is_numeric() && common.is_numeric())
                || (own.is_text() && own.is_char() == common.is_char())
        };
        let side = match kind {
            WrittenJoin::Full => return Typed::call(Function::Coalesce, both),
            WrittenJoin::Inner => usize::from(!is_alike(0) && is_alike(1)),
            WrittenJoin::Left => 0,
            WrittenJoin::Right => 1,
        };
        Ok(if is_alike(side) { &pair[side] } else { &both[side] }.clone())
    }
}

/// What `NATURAL` joins on.
fn shared_names(left: &[Slot<'_>], right: &[Slot<'_>]) -> Vec<ast::Ident> {
    let is_shared = |slot: &&Slot<'_>| {
        slot.rank.is_some() && right.iter().any(|its| its.rank.is_some() && its.name == slot.name)
    };
    let mut shared: Vec<_> = left.iter().filter(is_shared).collect();
    shared.sort_by_key(|slot| slot.rank);
    shared.into_iter().map(|slot| ast::Ident::with_quote('"', &*slot.name)).collect()
}

pub(super) fn read_join(operator: &JoinOperator) -> Result<(WrittenJoin, &JoinConstraint)> {
    use JoinOperator as J;
    let (kind, constraint) = match operator {
        J::CrossJoin(constraint @ JoinConstraint::None) => {
            return Ok((WrittenJoin::Inner, constraint));
        }
        J::Join(constraint) | J::Inner(constraint) => (WrittenJoin::Inner, constraint),
        J::Left(constraint) | J::LeftOuter(constraint) => (WrittenJoin::Left, constraint),
        J::Right(constraint) | J::RightOuter(constraint) => (WrittenJoin::Right, constraint),
        J::FullOuter(constraint) => (WrittenJoin::Full, constraint),
        _ => return Err(Failure::unsupported("this kind of JOIN")),
    };
    if matches!(constraint, JoinConstraint::None) {
        let failure = Failure::new(SqlState::SYNTAX_ERROR, "syntax error: JOIN needs ON or USING");
        return Err(failure.with_help("to pair every row with every other, use CROSS JOIN"));
    }
    Ok((kind, constraint))
}

fn side_by_side<'q>(mut left: Vec<Slot<'q>>, right: Vec<Slot<'q>>) -> Result<Vec<Slot<'q>>> {
    let mut tables: Vec<_> = right.iter().filter_map(|slot| slot.table.as_ref()).collect();
    tables.dedup();
    let mut taken = left.iter().filter_map(|slot| slot.table.as_ref());
    if let Some(table) = taken.find(|table| tables.contains(table)) {
        let message = format!("the name {} stands twice in FROM", quote(table));
        return Err(Failure::new(SqlState::DUPLICATE_ALIAS, message).with_help("give one an alias"));
    }
    let last = left.iter().filter_map(|slot| slot.rank).max().unwrap_or(0);
    let later = |slot: Slot<'q>| Slot { rank: slot.rank.map(|rank| rank + last), ..slot };
    left.extend(right.into_iter().map(later));
    Ok(left)
}
