//! Whether a change may go ahead, with the reason kept secret if it may not.

use oubliette_operators::Context;
use oubliette_primitives::Choice;
use oubliette_protocol::{Failure, SqlState, require_none};

use crate::checks::cells::invalid_cell;

/// The checks so far, and in secret whether each failed.
#[derive(Default)]
pub(crate) struct Verdict(Vec<(Choice, Failure)>);

impl Verdict {
    /// Notes the faults of the values that `context` has computed so far.
    pub(crate) fn note_faults(&mut self, context: &Context) {
        context.causes().into_iter().for_each(|(failed, failure)| self.add(failed, failure));
    }

    pub(crate) fn note(&mut self, failed: Choice, state: SqlState, message: String) {
        self.add(failed, Failure::new(state, message));
    }

    /// Notes whether a cell that is to be stored is `invalid`.
    pub(crate) fn note_cells(&mut self, invalid: Choice) {
        self.add(invalid, invalid_cell());
    }

    fn add(&mut self, failed: Choice, failure: Failure) {
        match self.0.iter_mut().find(|(_, known)| *known == failure) {
            Some((earlier, _)) => *earlier |= failed,
            None => self.0.push((failed, failure)),
        }
    }

    /// Whether any check so far has failed.
    pub(crate) fn failed(&self) -> Choice {
        self.0.iter().fold(Choice::FALSE, |any, (failed, _)| any | *failed)
    }

    /// Shows whether a check failed, and not which.
    pub(crate) fn finish(self) -> Result<(), Failure> {
        let message = "a value is invalid, or a row breaks a constraint";
        require_none(self.0, Failure::new(SqlState::INTEGRITY_VIOLATION, message))
    }
}
