//! `ON CONFLICT`.

use oubliette_protocol::{
    Conflict, Constraint, Failure, Result, SqlState, TableSchema, Type, quote,
};
use sqlparser::ast::{self, ConflictTarget, OnConflictAction, OnInsert};

use crate::expr::Binder;
use crate::names::{self, fold, refuse, unqualified};
use crate::planner::Planner;

impl Planner<'_> {
    /// For an insert into `table`, under this `alias`. The types of the `draft` are those of the
    /// proposed rows, and grow to hold the changed ones too.
    pub(crate) fn conflict(
        &mut self,
        (table, alias): (&TableSchema, &str),
        on: &OnInsert,
        draft: &mut [Type],
    ) -> Result<Conflict> {
        let OnInsert::OnConflict(ast::OnConflict { conflict_target, action }) = on else {
            return Err(Failure::unsupported("ON DUPLICATE KEY"));
        };
        let keys = match conflict_target {
            Some(target) => vec![arbiter(table, target)?],
            None => {
                (0..table.constraints.len()).filter(|&at| table.constraints[at].is_key()).collect()
            }
        };
        let OnConflictAction::DoUpdate(ast::DoUpdate { assignments, selection }) = action else {
            return Ok(Conflict { keys, assignments: Vec::new(), condition: None });
        };
        if conflict_target.is_none() {
            let message = "ON CONFLICT DO UPDATE needs the columns or the name of a key";
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        }
        let mut changed = table.types();
        let mut row = self.row_scope(table, &changed, alias, 0)?;
        row.join(self.row_scope(table, draft, "excluded", changed.len() + 1)?);
        let (mut draws, mut placed) = (Vec::new(), Vec::new());
        for (at, value) in self.assignments(table, &row.slots, assignments, &mut draws)? {
            changed[at] = value.ty;
            placed.push((at, self.by_position(&row, value.expr, "ON CONFLICT")?));
        }
        refuse(&[(!draws.is_empty(), "a sequence in DO UPDATE")])?;
        draft.iter_mut().zip(changed).for_each(|(ty, changed)| *ty = ty.at_least(changed));
        let condition = selection.as_ref().map(|selection| {
            let condition = Binder::new(self, &row.slots, "WHERE").condition(selection, "WHERE")?;
            self.by_position(&row, condition.expr, "ON CONFLICT")
        });
        Ok(Conflict { keys, assignments: placed, condition: condition.transpose()? })
    }
}

/// The position among the table's constraints of the key that `target` names.
fn arbiter(table: &TableSchema, target: &ConflictTarget) -> Result<usize> {
    let position =
        |key: Option<&Constraint>| table.constraints.iter().position(|each| Some(each) == key);
    match target {
        // No index is partial, so each meets any predicate.
        ConflictTarget::Columns { columns, predicate: _ } => {
            let mut columns =
                columns.iter().map(|it| names::column(table, it)).collect::<Result<Vec<_>>>()?;
            columns.sort_unstable();
            columns.dedup();
            position(table.key_on(&columns)).ok_or_else(|| {
                let message =
                    format!("the columns after ON CONFLICT are no key of {:?}", table.name);
                Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message)
            })
        }
        ConflictTarget::OnConstraint(name) => {
            let name = fold(unqualified(name)?)?;
            position(table.constraint(&name).filter(|it| it.is_key())).ok_or_else(|| {
                let message = format!("table {:?} has no key {}", table.name, quote(&name));
                Failure::new(SqlState::UNDEFINED_OBJECT, message)
            })
        }
    }
}
