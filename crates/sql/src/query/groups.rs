//! Expressions over groups.

use oubliette_protocol::{Expr, Failure, Result, SqlState};

use super::Slot;
use crate::logical::{ColumnId, column, columns_of, substitute};
use crate::parameters::Parameters;

/// The keys of a grouping of rows that have these `slots`.
pub(super) struct Groups<'g> {
    pub(super) slots: &'g [Slot<'g>],
    pub(super) keys: Vec<(ColumnId, Expr)>,
    pub(super) parameters: &'g Parameters,
}

impl Groups<'_> {
    /// Makes an expression over the input rows and aggregates into one over the groups.
    pub(super) fn rewrite(&mut self, expr: &mut Expr) -> Result<()> {
        substitute(expr, &mut |part| {
            let mut keys = self.keys.iter().filter(|_| !matches!(part, Expr::Parameter(_)));
            let key = keys.clone().find(|(_, key)| key == part);
            key.or_else(|| keys.find(|(_, key)| self.parameters.same(key, part)))
                .map(|key| column(key.0))
        });
        for id in columns_of(expr) {
            let Some(slot) = self.slots.iter().find(|slot| slot.id == id) else { continue };
            if !self.has(id) {
                self.add_dependent(slot)?;
            }
        }
        Ok(())
    }

    fn has(&self, id: ColumnId) -> bool {
        self.keys.iter().any(|(key, _)| *key == id)
    }

    /// Adds a column to the keys, if its table has its whole primary key among them. That splits no
    /// group, and lets the column be read.
    fn add_dependent(&mut self, slot: &Slot<'_>) -> Result<()> {
        let key = self.slots.iter().filter(|other| other.is_key && other.table == slot.table);
        if key.clone().count() == 0 || !key.clone().all(|other| self.has(other.id)) {
            let message =
                format!("column {:?} must be in GROUP BY, or inside an aggregate", slot.name);
            return Err(Failure::new(SqlState::GROUPING_ERROR, message));
        }
        self.keys.push((slot.id, column(slot.id)));
        Ok(())
    }
}
