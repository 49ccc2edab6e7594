//! Expressions over groups.

use oubliette_protocol::{Expr, Failure, Result, SqlState};

use super::Slot;
use super::walk::each_column;
use crate::parameters::Parameters;

/// Adds to `keys` each column in `expr` whose table has its whole primary key among them. That
/// splits no group, and lets the column be read.
pub(super) fn add_dependents(keys: &mut Vec<Expr>, slots: &[Slot<'_>], expr: &mut Expr) {
    each_column(expr, &mut |&mut at| {
        let Some(Slot { table, .. }) = slots.get(at) else { return };
        let key = (0..).zip(slots).filter(|(_, slot)| slot.is_key && slot.table == *table);
        let key: Vec<_> = key.map(|(at, _)| Expr::Column(at)).collect();
        let depends = !key.is_empty() && key.iter().all(|column| keys.contains(column));
        if depends && !keys.contains(&Expr::Column(at)) {
            keys.push(Expr::Column(at));
        }
    });
}

/// The output of a [`Plan::Aggregate`](oubliette_protocol::Plan::Aggregate) over `slots`.
pub(super) struct Groups<'g> {
    pub(super) slots: &'g [Slot<'g>],
    pub(super) keys: &'g [Expr],
    pub(super) parameters: &'g Parameters,
}

impl Groups<'_> {
    /// Makes an expression over the input rows and aggregates into one over the groups.
    pub(super) fn rewrite(&self, expr: &mut Expr) -> Result<()> {
        if !matches!(expr, Expr::Parameter(_))
            && let Some(key) = (self.keys.iter().position(|key| key == expr))
                .or_else(|| self.keys.iter().position(|key| self.parameters.same(key, expr)))
        {
            *expr = Expr::Column(key);
            return Ok(());
        }
        match expr {
            Expr::Parameter(_) => Ok(()),
            Expr::Within { value, .. } => self.rewrite(value),
            Expr::Call(_, operands) => {
                operands.iter_mut().try_for_each(|operand| self.rewrite(operand))
            }
            Expr::Column(at) => match self.slots.get(*at) {
                Some(Slot { name, .. }) => {
                    let message =
                        format!("column {name:?} must be in GROUP BY, or inside an aggregate");
                    Err(Failure::new(SqlState::GROUPING_ERROR, message))
                }
                None => {
                    *at = *at - self.slots.len() + self.keys.len();
                    Ok(())
                }
            },
        }
    }
}
