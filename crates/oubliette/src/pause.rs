//! Work on secrets that has to lie between two messages. The host sees how long it takes, so the second
//! message waits for as long as the most work of that public size would take. Where the work can come
//! before the first message or after the last, do it there instead.

use std::time::{Duration, Instant};

use crate::link::Link;

/// Enough for a few system calls.
const LEAST: Duration = Duration::from_micros(50);
/// So that a person who reads for minutes does not then wait for minutes.
const LONGEST_STEP: Duration = Duration::from_secs(1);

/// Ample time to encode or decode so many cells, and to copy, seal or wipe so many bytes.
pub(crate) fn ample_time(cells: u64, bytes: u64) -> Duration {
    const NANOS_A_CELL: u64 = 500;
    const NANOS_A_BYTE: u64 = 4;
    Duration::from_nanos(cells * NANOS_A_CELL + bytes * NANOS_A_BYTE)
}

/// How much longer to wait after work that has `taken` so long. Work that takes more than is
/// `allowed` doubles that as often as need be, but by no more than `longest_step` at a time.
pub(crate) fn rest(allowed: Duration, taken: Duration, longest_step: Duration) -> Duration {
    let mut whole = allowed;
    while whole < taken {
        whole += whole.min(longest_step);
    }
    whole - taken
}

/// A stretch of time whose length is public.
#[derive(Debug)]
#[must_use = "it hides nothing unless it is ended"]
pub struct Pause {
    start: Instant,
    allowed: Duration,
}

impl Pause {
    /// One that starts now, for so much `work`.
    pub(crate) fn new(work: Duration) -> Self {
        Self::since(Instant::now(), work)
    }

    pub(crate) fn since(start: Instant, work: Duration) -> Self {
        Self { start, allowed: LEAST + work }
    }

    /// Also covers what the caller has done since the last reply, for up to half of its time.
    pub(crate) fn reaching_back(self, link: &dyn Link) -> Self {
        let earliest = self.start.checked_sub(self.allowed / 2);
        Self { start: earliest.max(link.last_reply()).unwrap_or(self.start), ..self }
    }

    /// Waits for its end.
    pub fn end(self) {
        let longest_step = self.allowed.max(LONGEST_STEP);
        std::thread::sleep(rest(self.allowed, self.start.elapsed(), longest_step));
    }
}

/// The public size of results that have been fetched, and wait to be handed out.
#[derive(Clone, Copy, Debug, Default)]
pub struct Backlog {
    rows: u64,
    work: Duration,
    memory: u64,
}

impl Backlog {
    const MOST_MEMORY: u64 = 16 << 20;
    /// What a short statement's plan may take, which is kept to decode its rows.
    const LEAST_MEMORY: u64 = 16 << 10;

    /// That of one line, which is written by itself.
    pub const LINE: Self =
        Self { rows: 0, work: Duration::from_micros(10), memory: Self::LEAST_MEMORY };
    /// That of a result that hides nothing, and may be large.
    pub const FULL: Self = Self { memory: Self::MOST_MEMORY, ..Self::LINE };

    /// That of so many `rows` and a header, from a statement of so many bytes of `text`.
    pub(crate) fn new(rows: u64, columns: usize, width: usize, text: usize) -> Self {
        let (cells, bytes) = ((rows + 1) * columns as u64, rows * width as u64);
        let plan = (64 * text.next_power_of_two() as u64).max(Self::LEAST_MEMORY);
        Self { rows, work: ample_time(cells, bytes), memory: bytes + plan }
    }

    /// That of only the first `count` rows, which keep the others in memory.
    #[must_use]
    pub fn first(self, count: u64) -> Self {
        let rows = count.min(self.rows);
        Self { rows, work: self.work.mul_f64((rows + 1) as f64 / (self.rows + 1) as f64), ..self }
    }

    /// Whether these results must be handed out before more are kept.
    pub fn is_full(self) -> bool {
        self.memory >= Self::MOST_MEMORY
    }

    /// Starts the pause in which they are handed out.
    pub fn pause(self) -> Pause {
        Pause::new(self.work)
    }
}

impl std::ops::AddAssign for Backlog {
    fn add_assign(&mut self, more: Self) {
        self.rows += more.rows;
        self.work += more.work;
        self.memory += more.memory;
    }
}
