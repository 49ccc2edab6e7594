//! Stopping work from outside. Every access to a memory is a point at which it can stop, so those
//! points depend on public counts alone.

use std::sync::atomic::{AtomicU8, AtomicU64, Ordering::Relaxed};

use oubliette_primitives::{Error, Result};

/// The work is in a part that may be cut short.
const STOPPABLE: u8 = 1;
const INTERRUPTED: u8 = 2;
/// The work has an allowance, which counts once it is hurried.
const METERED: u8 = 4;
const HURRIED: u8 = 8;
const GAVE_WAY: u8 = 16;
const OVERSPILT: u8 = 32;

/// An access counts as at least so many bytes.
const LEAST_ACCESS: u64 = 256;

/// What the work that is done through one handle of a pager may take.
#[derive(Default)]
pub struct Watch {
    state: AtomicU8,
    /// The bytes that are yet to be accessed before the work gives way.
    allowance: AtomicU64,
    /// The bytes of scratch that did not fit the budget, and the most that there may be.
    spill: AtomicU64,
    most_spill: AtomicU64,
}

/// Why a [`Watch`] stopped work that nobody had interrupted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overrun {
    /// It was hurried, and had used up its allowance.
    Allowance,
    /// It wanted more room on the device for its scratch than it may have.
    Spill,
}

impl Watch {
    /// Starts on new work, which may spill so many bytes. If it has an `allowance` of bytes to access,
    /// it stops once it has used that up and has been [hurried](Self::hurry).
    pub fn start(&self, allowance: Option<u64>, spill: u64) {
        self.allowance.store(allowance.unwrap_or(0), Relaxed);
        self.most_spill.store(self.spill.load(Relaxed).saturating_add(spill), Relaxed);
        self.state.store(if allowance.is_some() { METERED } else { 0 }, Relaxed);
    }

    /// Ends the work, and tells whether it overran.
    pub fn finish(&self) -> Option<Overrun> {
        self.most_spill.store(0, Relaxed);
        let state = self.state.swap(0, Relaxed);
        let causes = [(OVERSPILT, Overrun::Spill), (GAVE_WAY, Overrun::Allowance)];
        causes.into_iter().find(|(bit, _)| state & bit != 0).map(|(_, cause)| cause)
    }

    /// Stops the work at its next access, if that is in a part that may be cut short.
    pub fn interrupt(&self) {
        self.state.fetch_or(INTERRUPTED, Relaxed);
    }

    /// Tells the work that others wait for it.
    pub fn hurry(&self) {
        self.state.fetch_or(HURRIED, Relaxed);
    }

    pub(crate) fn set_stoppable(&self, stoppable: bool) -> bool {
        let before = match stoppable {
            true => self.state.fetch_or(STOPPABLE, Relaxed),
            false => self.state.fetch_and(!STOPPABLE, Relaxed),
        };
        before & STOPPABLE != 0
    }

    /// Comes before an access to so many bytes.
    #[inline]
    pub(crate) fn pass(&self, bytes: usize) -> Result<()> {
        let state = self.state.load(Relaxed);
        if state & STOPPABLE == 0 || state & (INTERRUPTED | METERED) == 0 {
            return Ok(());
        }
        let left = self.allowance.load(Relaxed);
        // Threads that share the work may lose each other's counts, which only delays the stop.
        if left > 0 {
            self.allowance.store(left.saturating_sub(LEAST_ACCESS.max(bytes as u64)), Relaxed);
        }
        if state & INTERRUPTED != 0 {
            Err(Error::Stopped)
        } else if left == 0 && state & HURRIED != 0 {
            self.stop(GAVE_WAY)
        } else {
            Ok(())
        }
    }

    /// Counts a spilled memory as `after` bytes long, and no longer as `before`.
    pub(crate) fn respill(&self, before: u64, after: u64) -> Result<()> {
        let Some(more) = after.checked_sub(before) else {
            self.spill.fetch_sub(before - after, Relaxed);
            return Ok(());
        };
        let most = self.most_spill.load(Relaxed);
        let is_bound = more > 0 && most > 0 && self.state.load(Relaxed) & STOPPABLE != 0;
        if is_bound && self.spill.load(Relaxed).saturating_add(more) > most {
            return self.stop(OVERSPILT);
        }
        self.spill.fetch_add(more, Relaxed);
        Ok(())
    }

    #[cold]
    fn stop(&self, cause: u8) -> Result<()> {
        self.state.fetch_or(cause, Relaxed);
        Err(Error::Stopped)
    }
}
