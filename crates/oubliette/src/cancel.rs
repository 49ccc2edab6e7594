//! Cancelling a store's request, from another thread or after a time.

use std::fmt;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use oubliette_engine::{cancelled, is_housekeeping};
use oubliette_protocol::message::{Reply, Request};
use oubliette_protocol::{Failure, Result, SqlState};

use crate::Store;
use crate::link::{Interrupter, Link};

/// Cancels the requests of one [`Store`], from any thread.
#[derive(Clone, Default)]
pub struct Canceller(Arc<Shared>);

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    /// Wakes the thread that keeps the time.
    changed: Condvar,
}

#[derive(Default)]
struct State {
    asked: bool,
    is_busy: bool,
    /// What stops the request that is under way.
    underway: Option<Interrupter>,
    /// In milliseconds, or zero for none.
    timeout: u32,
    deadline: Option<Instant>,
    timed_out: bool,
    has_timer: bool,
    closed: bool,
}

impl fmt::Debug for Canceller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Canceller").finish_non_exhaustive()
    }
}

impl Canceller {
    /// Cancels the store's present request, or else its next one. That fails with code `57014`, and
    /// changes nothing. One that has begun to change the store runs to its end, as do `COMMIT` and
    /// `ROLLBACK`, and the next is then cancelled in its place.
    ///
    /// # Leakage
    /// That a request was cancelled, and when.
    pub fn cancel(&self) {
        let mut state = self.state();
        state.asked = true;
        let underway = state.underway.take();
        drop(state);
        underway.into_iter().for_each(|interrupt| interrupt());
    }

    /// Takes back a [`cancel`](Self::cancel) that has not yet reached a request, and tells whether
    /// there was one.
    pub fn withdraw(&self) -> bool {
        std::mem::take(&mut self.state().asked)
    }

    /// Whether a request is under way.
    pub(crate) fn is_busy(&self) -> bool {
        self.state().is_busy
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Stops each request that outlives its deadline, until the store is closed.
    fn keep_time(&self) {
        let mut state = self.state();
        while !state.closed {
            let left = state.deadline.map(|at| at.saturating_duration_since(Instant::now()));
            state = if left == Some(Duration::ZERO) {
                (state.deadline, state.timed_out) = (None, true);
                let underway = state.underway.take();
                drop(state);
                underway.into_iter().for_each(|interrupt| interrupt());
                self.state()
            } else {
                let waited = self.0.changed.wait_timeout(state, left.unwrap_or(Duration::MAX));
                waited.unwrap_or_else(PoisonError::into_inner).0
            };
        }
    }
}

/// A link whose calls can be cancelled.
pub(crate) struct Cancellable {
    link: Box<dyn Link>,
    canceller: Canceller,
    /// Whether the last statement was a write, which has taken place by the time its rows are fetched.
    has_written: bool,
    /// Whether the end of a transaction has failed, so that the engine may still count it as open.
    owes_rollback: bool,
    last_reply: Instant,
}

impl Cancellable {
    pub fn new(link: Box<dyn Link>, canceller: Canceller) -> Self {
        let last_reply = Instant::now();
        Self { link, canceller, has_written: false, owes_rollback: false, last_reply }
    }

    fn pass_on(&mut self, request: Request) -> Result<Reply> {
        let reply = self.link.call(request);
        self.last_reply = Instant::now();
        reply
    }

    fn start_timer(&self, state: &mut State) -> Result<()> {
        if !state.has_timer {
            let canceller = self.canceller.clone();
            std::thread::Builder::new().spawn(move || canceller.keep_time()).map_err(|error| {
                let message = format!("cannot keep the time of statement_timeout: {error}");
                Failure::new(SqlState::INSUFFICIENT_RESOURCES, message)
            })?;
        }
        let deadline = Instant::now() + Duration::from_millis(state.timeout.into());
        (state.has_timer, state.deadline) = (true, Some(deadline));
        self.canceller.0.changed.notify_one();
        Ok(())
    }
}

impl Link for Cancellable {
    fn call(&mut self, request: Request) -> Result<Reply> {
        if self.owes_rollback {
            self.pass_on(Request::Rollback)?;
            self.owes_rollback = false;
        }
        if matches!(request, Request::Commit | Request::Rollback) {
            return self.pass_on(request).inspect_err(|_| self.owes_rollback = true);
        }
        if let Request::Execute { statement, .. } = &request {
            self.has_written = statement.action.writes();
        }
        if is_housekeeping(&request) || (self.has_written && matches!(request, Request::Fetch)) {
            return self.pass_on(request);
        }
        let mut state = self.canceller.state();
        if std::mem::take(&mut state.asked) {
            return Err(cancelled());
        } else if state.timeout > 0 {
            self.start_timer(&mut state)?;
        }
        (state.underway, state.timed_out, state.is_busy) = (self.link.interrupter(), false, true);
        drop(state);
        let reply = self.pass_on(request);
        let mut state = self.canceller.state();
        (state.underway, state.deadline, state.is_busy) = (None, None, false);
        match reply {
            Err(failure) if failure.state == SqlState::QUERY_CANCELED => {
                let late = "the statement was cancelled, since it took over statement_timeout";
                state.asked = false;
                Err(if state.timed_out { Failure::new(failure.state, late) } else { failure })
            }
            reply => reply,
        }
    }

    fn last_reply(&self) -> Option<Instant> {
        Some(self.last_reply)
    }

    fn sign_in(&self, login: crate::users::Login) -> Result<Box<dyn Link>> {
        self.link.sign_in(login)
    }

    fn serve_owner(&mut self) -> Result<()> {
        self.link.serve_owner()
    }

    fn steward(&self) -> Option<crate::local::Steward> {
        self.link.steward()
    }

    fn close(&mut self) -> Result<()> {
        self.link.close()
    }

    fn fingerprint(&self) -> crate::Fingerprint {
        self.link.fingerprint()
    }

    fn identity(&self) -> crate::Identity {
        self.link.identity()
    }

    fn protection(&self) -> crate::Protection {
        self.link.protection()
    }

    fn key_file(&self) -> Option<std::path::PathBuf> {
        self.link.key_file()
    }
}

impl Drop for Cancellable {
    fn drop(&mut self) {
        self.canceller.state().closed = true;
        self.canceller.0.changed.notify_one();
    }
}

impl Store {
    /// What cancels this store's requests from another thread. `SET statement_timeout` does so after
    /// a time.
    pub fn canceller(&self) -> Canceller {
        self.canceller.clone()
    }

    /// Has the requests that follow keep to the session's `statement_timeout`.
    pub(crate) fn apply_timeout(&self) {
        self.canceller.state().timeout = self.settings.engine.statement_timeout;
    }
}
