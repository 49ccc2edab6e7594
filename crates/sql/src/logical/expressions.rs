//! Small questions about expressions and small changes to them, over one walk of each kind.

use oubliette_protocol::{Comparison, Expr, Function};

use super::{ColumnId, ColumnSet, Renaming};

const EQUAL: Function = Function::Compare(Comparison::Equal);

pub(crate) fn column(id: ColumnId) -> Expr {
    Expr::Column(id)
}

pub(crate) fn equal(a: Expr, b: Expr) -> Expr {
    Expr::Call(EQUAL, vec![a, b])
}

/// The two sides of `condition`, if it is an equality.
pub(crate) fn equated(condition: &Expr) -> Option<[&Expr; 2]> {
    let Expr::Call(EQUAL, operands) = condition else { return None };
    operands.as_array().map(|sides| sides.each_ref())
}

/// `expr` and all its parts.
pub(crate) fn parts_of(expr: &Expr) -> impl Iterator<Item = &Expr> {
    let mut pending = vec![expr];
    std::iter::from_fn(move || {
        let part = pending.pop()?;
        match part {
            Expr::Column(_) | Expr::Parameter(_) => {}
            Expr::Within { value, .. } => pending.push(value),
            Expr::Call(_, operands) => pending.extend(operands.iter().rev()),
        }
        Some(part)
    })
}

/// Replaces each outermost part of `expr` for which `new` gives another.
pub(crate) fn substitute(expr: &mut Expr, new: &mut impl FnMut(&Expr) -> Option<Expr>) {
    match (new(expr), expr) {
        (Some(other), expr) => *expr = other,
        (None, Expr::Column(_) | Expr::Parameter(_)) => {}
        (None, Expr::Within { value, .. }) => substitute(value, new),
        (None, Expr::Call(_, operands)) => {
            operands.iter_mut().for_each(|each| substitute(each, new))
        }
    }
}

pub(crate) fn rename(expr: &mut Expr, ids: &Renaming) {
    substitute(expr, &mut |part| match part {
        Expr::Column(id) => ids.get(id).copied().map(column),
        _ => None,
    });
}

pub(crate) fn columns_of(expr: &Expr) -> impl Iterator<Item = ColumnId> {
    parts_of(expr).filter_map(|part| if let Expr::Column(id) = part { Some(*id) } else { None })
}

pub(crate) fn reads_any(expr: &Expr, columns: &ColumnSet) -> bool {
    columns_of(expr).any(|id| columns.contains(&id))
}

/// Whether `expr` reads one of `columns` or more, and no other.
pub(crate) fn reads_only(expr: &Expr, columns: &ColumnSet) -> bool {
    expr.reads_a_column() && columns_of(expr).all(|id| columns.contains(&id))
}

/// Whether `expr` computes a random value.
pub(crate) fn draws(expr: &Expr) -> bool {
    parts_of(expr)
        .any(|part| matches!(part, Expr::Call(Function::Random | Function::RandomUuid, _)))
}

/// The number of parts in `expr`, as the limit on a plan counts them.
pub(crate) fn size(expr: &Expr) -> usize {
    let own = |part: &Expr| if let Expr::Within { ranges, .. } = part { ranges.len() } else { 1 };
    parts_of(expr).map(own).sum()
}

/// The conditions that must all hold for `condition` to, from left to right.
pub(crate) fn conjuncts(condition: Expr) -> Vec<Expr> {
    match condition {
        Expr::Call(Function::And, operands) => operands.into_iter().flat_map(conjuncts).collect(),
        other => vec![other],
    }
}
