//! Whether a change may go ahead, with the reason kept secret if it may not.

use oubliette_operators::Context;
use oubliette_primitives::{Choice, Secret};
use oubliette_protocol::{Failure, SqlState};

/// The checks so far, and the first that failed.
#[derive(Default)]
pub(crate) struct Verdict {
    causes: Vec<(SqlState, String)>,
    failed: Choice,
    first: Secret<u32>,
}

impl Verdict {
    /// Starts from the faults of the values that `context` has computed.
    pub(crate) fn after(context: &Context) -> Self {
        let mut verdict = Self::default();
        for (failed, Failure { state, message, .. }) in context.causes() {
            verdict.note(failed, state, message);
        }
        verdict
    }

    pub(crate) fn note(&mut self, failed: Choice, state: SqlState, message: String) {
        (failed & !self.failed).assign(&mut self.first, Secret::new(self.causes.len() as u32));
        self.failed |= failed;
        self.causes.push((state, message));
    }

    /// Shows whether a check failed. The failure lists every check, so that its size is public, and
    /// leaves it to the client to pick the one.
    pub(crate) fn finish(self) -> Result<(), Failure> {
        if !self.failed.declassify("whether a request failed") {
            return Ok(());
        }
        if let [(state, message)] = &self.causes[..] {
            return Err(Failure::new(*state, message));
        }
        let first = self.first.declassify("a result, on its way to the user who asked");
        let message = "a value is invalid, or a row breaks a constraint";
        Err(Failure::new(SqlState::INTEGRITY_VIOLATION, message)
            .caused_by_one_of(self.causes, first.to_le_bytes()))
    }
}
