//! The bounds on the memory and time that queries of the catalog take.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use oubliette_protocol::{Failure, Result, SqlState};

/// For one query. All that it makes counts, even what it has freed since.
const MOST_BYTES: usize = 128 << 20;
/// For all queries together, beyond the first chunk of each.
const MOST_SHARED_BYTES: usize = 2 * MOST_BYTES;
const CHUNK: usize = 1 << 20;
const MOST_TIME: Duration = Duration::from_secs(10);
/// What an allocation and a place in a list add to the bytes of a thing.
const OVERHEAD: usize = 48;
const STEPS_PER_LOOK: usize = 256;

static SHARED: AtomicUsize = AtomicUsize::new(0);

/// What one query has spent. Its memory is given back on drop.
pub struct Budget {
    bytes: usize,
    borrowed: usize,
    steps: usize,
    deadline: Instant,
}

impl Budget {
    pub fn new() -> Self {
        Self { bytes: 0, borrowed: 0, steps: 0, deadline: Instant::now() + MOST_TIME }
    }

    /// Counts a thing of so many bytes.
    pub fn hold(&mut self, bytes: usize) -> Result<()> {
        self.bytes = self.bytes.saturating_add(bytes).saturating_add(OVERHEAD);
        if self.bytes > MOST_BYTES {
            return Err(exceeded(format!("{} MiB", MOST_BYTES >> 20)));
        } else if self.bytes > self.borrowed + CHUNK {
            let more = self.bytes - self.borrowed;
            self.borrowed += more;
            if SHARED.fetch_add(more, SeqCst) + more > MOST_SHARED_BYTES {
                let message = "queries of the catalog have taken all the memory that they may";
                return Err(Failure::new(SqlState::OUT_OF_MEMORY, message).with_help("try again"));
            }
        }
        self.work(bytes / 64)
    }

    /// Counts one step, and `more`.
    pub fn work(&mut self, more: usize) -> Result<()> {
        self.steps += 1 + more;
        if self.steps >= STEPS_PER_LOOK {
            self.steps = 0;
            if Instant::now() > self.deadline {
                return Err(exceeded(format!("{} seconds", MOST_TIME.as_secs())));
            }
        }
        Ok(())
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        SHARED.fetch_sub(self.borrowed, SeqCst);
    }
}

fn exceeded(most: String) -> Failure {
    Failure::new(SqlState::LIMIT_EXCEEDED, format!("a query of the catalog may take {most}"))
        .with_help("join its relations on their keys, or ask for fewer rows")
}
