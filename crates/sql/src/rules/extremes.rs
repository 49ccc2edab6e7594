//! Eager aggregation under a mark join. Some partner is greater than a value if the greatest is, so
//! where keys and one comparison are all that the join tests, its right side is grouped by those keys.
//!
//! Each left row then has at most one partner. The host sees a grouping in place of the class of the
//! pairs, which is a product of counts and so tells more than their own classes.

use oubliette_protocol::{AggregateFunction, Comparison, Expr, Function, Result};

use crate::expr::Typed;
use crate::logical::{ColumnSet, JoinKind, Node, column, equated, reads_any, reads_only};
use crate::planner::Planner;

/// A value of the right row, how it must compare, and a value of the left row.
type Test = (Expr, Comparison, Expr);

impl Planner<'_> {
    pub(super) fn compare_with_extremes(&mut self, node: Node) -> Result<Node> {
        let mut node = node.map_inputs(|input| self.compare_with_extremes(input))?;
        let Node::Join { right, kind: JoinKind::Mark(_), conditions, .. } = &mut node else {
            return Ok(node);
        };
        let inner = right.outputs();
        self.spend(inner.len() + conditions.len())?;
        let tests = conditions.iter().enumerate();
        let test = tests.filter_map(|(at, each)| Some((at, inequality(each, &inner)?))).next();
        let Some((at, (value, comparison, other))) = test else { return Ok(node) };
        let mut rest = conditions.clone();
        rest.remove(at);
        let Some((keys, ty)) = self.equated_values(right, &mut rest).zip(self.type_of(&value))
        else {
            return Ok(node);
        };
        let (mut aggregates, mut arms) = (Vec::new(), Vec::new());
        for &extreme in extremes(comparison) {
            let aggregate = self.new_aggregate(extreme, Some(&Typed::new(value.clone(), ty)))?;
            arms.push(Expr::Call(
                Function::Compare(comparison),
                vec![column(aggregate.0), other.clone()],
            ));
            aggregates.push(aggregate);
        }
        rest.push(Expr::Call(Function::Or, arms));
        (**right, *conditions) = (std::mem::take(&mut **right).aggregate(keys, aggregates), rest);
        Ok(node)
    }
}

/// The extremes of some values, of which one compares so with another value if any of them does.
pub(crate) fn extremes(comparison: Comparison) -> &'static [AggregateFunction] {
    use AggregateFunction::{Max, Min};
    match comparison {
        Comparison::Greater | Comparison::GreaterOrEqual => &[Max],
        Comparison::Less | Comparison::LessOrEqual => &[Min],
        Comparison::Equal | Comparison::NotEqual => &[Min, Max],
    }
}

/// `condition`, if it compares a value of the `inner` columns with one of others, and not for equality.
fn inequality(condition: &Expr, inner: &ColumnSet) -> Option<Test> {
    let Expr::Call(function, operands) = condition else { return None };
    let is_split = |own: &Expr, other: &Expr| reads_only(own, inner) && !reads_any(other, inner);
    match (*function, &operands[..]) {
        (Function::Compare(Comparison::Equal), _) => None,
        (Function::Compare(how), [a, b]) if is_split(a, b) => Some((a.clone(), how, b.clone())),
        (Function::Compare(how), [a, b]) if is_split(b, a) => {
            Some((b.clone(), how.mirrored(), a.clone()))
        }
        // What `NOT IN` asks: `a IS NULL OR b IS NULL`, which is `(a IS NULL) >= (b IS NOT NULL)`.
        (Function::IsNull, [test]) => {
            let [a, b] = equated(test)?;
            let [own, other] = [[a, b], [b, a]].into_iter().find(|[a, b]| is_split(a, b))?;
            let is_null = |value: &Expr| Expr::Call(Function::IsNull, vec![value.clone()]);
            let is_known = Expr::Call(Function::Not, vec![is_null(other)]);
            Some((is_null(own), Comparison::GreaterOrEqual, is_known))
        }
        _ => None,
    }
}
