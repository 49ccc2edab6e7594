//! A bound on the rate at which strangers can try passwords.
//!
//! It covers all connections together, since names are secret and addresses are the host's word.
//! The wait comes before the attempt: one after it could be skipped by hanging up. It does not bind
//! the host, who keeps the clock and can start more enclaves.

use std::sync::{Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

pub(super) struct Guesses {
    interval: Duration,
    /// The debt that costs no wait.
    allowance: Duration,
    /// An interval for each guess, less the time that has passed, and when that was reckoned.
    debt: Mutex<(Duration, Instant)>,
}

impl Guesses {
    pub fn new(free: u32, interval: Duration) -> Self {
        let debt = Mutex::new((Duration::ZERO, Instant::now()));
        Self { interval, allowance: interval.saturating_mul(free), debt }
    }

    /// Counts an attempt as a guess, and waits until it may be made.
    pub fn await_attempt(&self) {
        let wait = self.charge(Instant::now());
        // In an enclave even an empty sleep is a call to the host.
        if !wait.is_zero() {
            thread::sleep(wait);
        }
    }

    fn charge(&self, now: Instant) -> Duration {
        let (debt, since) = &mut *self.debt.lock().unwrap_or_else(PoisonError::into_inner);
        let passed = now.saturating_duration_since(*since);
        *since = now.max(*since);
        *debt = debt.saturating_sub(passed).saturating_add(self.interval);
        debt.saturating_sub(self.allowance)
    }

    /// Takes back the charge for an attempt that succeeded.
    pub fn refund(&self) {
        let (debt, _) = &mut *self.debt.lock().unwrap_or_else(PoisonError::into_inner);
        *debt = debt.saturating_sub(self.interval);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_failures_add_up_and_time_pays_them_off() {
        let (guesses, start) = (Guesses::new(2, Duration::from_secs(1)), Instant::now());
        let wait_at = |second| guesses.charge(start + Duration::from_secs(second)).as_secs();
        for _ in 0..10 {
            assert_eq!(wait_at(0), 0);
            guesses.refund();
        }
        assert_eq!([0, 0, 0, 0, 1, 60, 60, 60].map(wait_at), [0, 0, 1, 2, 2, 0, 0, 1]);
    }
}
