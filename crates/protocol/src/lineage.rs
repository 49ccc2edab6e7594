//! Column lineage: what the plan of a change does with the columns of its [`Plan::Target`].
//!
//! The plan need not have been checked.

use crate::{Expr, JoinKind, Plan};

/// Stands for the position of a slot, among the numbers of a table's columns.
const SLOT: usize = usize::MAX;

struct Lineage<'a> {
    table: &'a str,
    /// For each column of a step, the target's column that it is, unchanged.
    columns: Vec<Option<usize>>,
    /// Whether any step so far has looked at one of those.
    is_read: bool,
}

/// Whether each of `rows` begins with the `width` columns of one row of `table`, and its slot.
pub(crate) fn passes_target(rows: &Plan, table: &str, width: usize) -> bool {
    Lineage::of(rows).is_some_and(|lineage| {
        let first = lineage.columns.iter().copied().take(width + 1);
        lineage.table == table && first.eq((0..width).chain([SLOT]).map(Some))
    })
}

/// Whether the target's values have a say in which `rows` are changed, or in their new `values`.
pub fn reads_target<'e>(rows: &Plan, values: impl IntoIterator<Item = &'e Expr>) -> bool {
    Lineage::of(rows).is_none_or(|lineage| lineage.reading(values).is_read)
}

impl<'a> Lineage<'a> {
    /// `None` unless there is a target, and each step above it only drops or repeats its rows.
    fn of(plan: &'a Plan) -> Option<Self> {
        Some(match plan {
            Plan::Target { table, columns } => {
                let columns = columns.iter().copied().chain([SLOT]).map(Some).collect();
                Self { table, columns, is_read: false }
            }
            Plan::Filter { input, condition } => Self::of(input)?.reading([condition]),
            Plan::Let { input, .. } | Plan::With { input, .. } => Self::of(input)?,
            Plan::Member { input, value, .. } => Self::of(input)?.reading([value]).between(0, 1),
            Plan::Project { input, columns } => {
                let computed = columns.iter().filter(|value| !matches!(value, Expr::Column(_)));
                let input = Self::of(input)?.reading(computed);
                Self { columns: columns.iter().map(|value| input.origin(value)).collect(), ..input }
            }
            Plan::Join { left, right, keys, kind } => Self::of_join([left, right], keys, kind)?,
            _ => return None,
        })
    }

    fn of_join([left, right]: [&'a Plan; 2], keys: &[[Expr; 2]], kind: &JoinKind) -> Option<Self> {
        let keys_of = |side: usize| keys.iter().map(move |key| &key[side]);
        let pairs = match (Self::of(left), kind) {
            (Some(left), JoinKind::Mark(_)) => left.reading(keys_of(0)).between(0, 1),
            (Some(left), _) => left.reading(keys_of(0)).between(0, right.width()),
            (None, JoinKind::Inner) => {
                Self::of(right)?.reading(keys_of(1)).between(left.width(), 0)
            }
            (None, _) => return None,
        };
        Some(pairs.reading(kind.condition()))
    }

    /// The same columns, with so many others before and after them.
    fn between(mut self, before: usize, after: usize) -> Self {
        self.columns = [vec![None; before], self.columns, vec![None; after]].concat();
        self
    }

    fn origin(&self, value: &Expr) -> Option<usize> {
        if let Expr::Column(at) = value { *self.columns.get(*at)? } else { None }
    }

    fn reading<'e>(mut self, values: impl IntoIterator<Item = &'e Expr>) -> Self {
        self.is_read |= values.into_iter().any(|value| self.is_in(value));
        self
    }

    fn is_in(&self, value: &Expr) -> bool {
        match value {
            Expr::Column(_) | Expr::Parameter(_) => self.origin(value).is_some(),
            Expr::Within { value, .. } => self.is_in(value),
            Expr::Call(_, operands) => operands.iter().any(|operand| self.is_in(operand)),
        }
    }
}
