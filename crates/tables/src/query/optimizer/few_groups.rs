//! Grouping a large table by columns that have few values in all its rows.

use oubliette_operators::{Count, Grouping, LEAST_CLASS, Needed};
use oubliette_protocol::{AggregateFunction, Expr};

use super::leaf;
use crate::catalog::Catalog;
use crate::query::step::{Operator, Step};

/// The most slots that a table may have gained since its last renewal. Each takes room for a group.
const MOST_APPENDED: u64 = 48;

/// `step`, an aggregate, behind a scan that asks whether its groups are few, if that may pay.
///
/// The scan reads all of a table's [settled](crate::storage::drift) rows and no literal, so its
/// answer is a statistic.
#[inline(never)]
pub(super) fn consider<'a>(catalog: &Catalog, step: Step<'a>) -> Step<'a> {
    use AggregateFunction::{Count as Counted, Sum};
    let Operator::Aggregate(keys @ [_, ..], aggregates, Grouping { method: None, count, .. }) =
        step.operator
    else {
        return step;
    };
    let mut scan = step.inputs[0].unselected();
    while let Operator::Filter(_) = scan.operator {
        scan = &scan.inputs[0];
    }
    let is_open = matches!(count, Count::Class(most) if most > LEAST_CLASS)
        && keys.iter().all(|key| matches!(key, Expr::Column(_)))
        && aggregates.iter().all(|it| matches!(it.function, Counted | Sum) && !it.distinct);
    let (&Operator::Scan(source), true) = (&scan.operator, is_open) else { return step };
    let read = Needed::default().and_inputs(keys);
    let (_, table) = source.of(catalog);
    let columns = read.among(source.projection.columns).copied();
    // The position of a slot is no stored column.
    let is_stored = !read.contains(source.projection.columns.len());
    if !(is_stored && table.has_settled(columns) && table.drift.appended <= MOST_APPENDED) {
        return step;
    }
    let all = leaf(scan.plan, read, Operator::Scan(source), scan.rows, scan.is_sparse);
    let (plan, needed) = (step.plan, step.needed.clone());
    let mut both = Step::over(step, plan, needed, Operator::FewGroups);
    both.inputs.insert(0, all);
    both
}
