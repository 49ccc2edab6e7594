//! Small questions about plans and expressions, and small changes to them.

use oubliette_protocol::{Expr, Function, JoinKind, Plan};

use crate::expr::size;

/// The number of parts in `plan`, which is what a copy of it costs.
pub(super) fn parts(plan: &Plan) -> usize {
    let own = match plan {
        Plan::OneRow | Plan::Limit { .. } | Plan::GroupLimit { .. } => 0,
        Plan::Scan { columns, .. } => columns.len(),
        Plan::Sort { keys, .. } => keys.len(),
        Plan::Filter { condition, .. } => size(condition),
        Plan::Project { columns, .. } => columns.iter().map(size).sum(),
        Plan::Aggregate { keys, aggregates, .. } => {
            let arguments = aggregates.iter().filter_map(|each| each.argument.as_ref());
            keys.iter().chain(arguments).map(size).sum()
        }
        Plan::Join { left, right, keys, kind } => {
            let condition = if let JoinKind::Left(on) = kind { on.as_ref() } else { None };
            let exprs: usize = keys.iter().flatten().chain(condition).map(size).sum();
            exprs + parts(left) + parts(right)
        }
        Plan::Union(plans) => plans.iter().map(parts).sum(),
        Plan::Member { value, set, .. } => size(value) + parts(set),
        Plan::Let { value, .. } => parts(value),
    };
    1 + own + plan.input().map_or(0, parts)
}

/// The columns of `input` at these positions.
pub(super) fn pick(input: Plan, columns: impl IntoIterator<Item = usize>) -> Plan {
    let columns = columns.into_iter().map(Expr::Column).collect();
    Plan::Project { input: Box::new(input), columns }
}

/// The conditions that must all hold for `condition` to, from left to right.
pub(super) fn conjuncts(condition: Expr) -> Vec<Expr> {
    match condition {
        Expr::Call(Function::And, operands) => operands.into_iter().flat_map(conjuncts).collect(),
        other => vec![other],
    }
}

/// Shows `visit` the position of each column that `expr` reads, and lets it change that.
pub(super) fn each_column(expr: &mut Expr, visit: &mut dyn FnMut(&mut usize)) {
    match expr {
        Expr::Column(at) => visit(at),
        Expr::Parameter(_) => {}
        Expr::Within { value, .. } => each_column(value, visit),
        Expr::Call(_, operands) => {
            operands.iter_mut().for_each(|operand| each_column(operand, visit))
        }
    }
}

/// `expr` over columns that have moved.
pub(super) fn renumbered(mut expr: Expr, new: impl Fn(usize) -> usize) -> Expr {
    each_column(&mut expr, &mut |at| *at = new(*at));
    expr
}

/// Whether `expr` reads no column but those that are `allowed`.
pub(super) fn reads_only(expr: &Expr, allowed: &dyn Fn(usize) -> bool) -> bool {
    match expr {
        Expr::Column(at) => allowed(*at),
        Expr::Parameter(_) => true,
        Expr::Within { value, .. } => reads_only(value, allowed),
        Expr::Call(_, operands) => operands.iter().all(|operand| reads_only(operand, allowed)),
    }
}
