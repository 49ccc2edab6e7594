//! The bounds under which a request runs.

use oubliette_pager::{Overrun, Pager};
use oubliette_protocol::limits::{HELD_PER_STORED, MAX_HELD_BYTES};
use oubliette_protocol::{Failure, Result, SqlState};

use crate::{Engine, Seat};

/// By default a statement may spill as much as so many of its largest steps hold.
const STEPS_SPILT: u64 = 4;

impl Engine {
    /// Bounds the room on the device that the scratch of one statement may take.
    pub fn limit_spill(&mut self, bytes: Option<u64>) {
        self.spill_limit = bytes;
    }

    pub(crate) fn most_spill(&self) -> u64 {
        let held = || MAX_HELD_BYTES.max(HELD_PER_STORED.saturating_mul(self.tables.bytes()));
        self.spill_limit.unwrap_or_else(|| held().saturating_mul(STEPS_SPILT)).max(1)
    }
}

/// Runs `work`, which goes through `pager`, so that `seat` can stop it, and within an allowance and a
/// bound on its spill. Also tells whether it gave way.
pub(crate) fn supervise<T>(
    pager: &Pager,
    seat: &Seat,
    (allowance, spill): (Option<u64>, u64),
    work: impl FnOnce() -> Result<T>,
) -> (Result<T>, bool) {
    pager.supervision().start(allowance, spill);
    seat.work_through(Some(pager));
    let outcome = work();
    seat.work_through(None);
    let overrun = pager.supervision().finish();
    match outcome {
        Err(stopped) if stopped.state == SqlState::QUERY_CANCELED => {
            match (seat.check(), overrun) {
                (Err(cause), _) => (Err(cause), false),
                (_, Some(Overrun::Spill)) => (Err(overspilt(spill)), false),
                (_, overrun) => (Err(stopped), overrun.is_some()),
            }
        }
        outcome => (outcome, false),
    }
}

fn overspilt(limit: u64) -> Failure {
    let mibs = limit.div_ceil(1 << 20);
    let message = format!("the statement needs over {mibs} MiB of scratch on the disk");
    Failure::new(SqlState::TEMP_FILE_LIMIT, message)
        .with_help("nothing was changed; filter first, or use fewer or narrower columns")
}
