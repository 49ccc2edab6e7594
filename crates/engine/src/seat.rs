//! What other threads may see of a session, and how they stop its request.
//!
//! # Leakage
//! That a request was stopped, and after how many of its accesses, all of which are public.

use std::sync::{Mutex, MutexGuard};
use std::thread::{self, Thread};

use oubliette_pager::Pager;
use oubliette_primitives::Choice;
use oubliette_protocol::message::{Activity, UserName};
use oubliette_protocol::{Failure, Result, SqlState};

use crate::SessionId;
use crate::queue::lock;

/// A session's place among the others.
pub struct Seat {
    pub(crate) id: SessionId,
    pub(crate) name: UserName,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    is_owner: Choice,
    /// The number of the present request, and whether it may be stopped.
    request: u64,
    stoppable: bool,
    /// The last request that was cancelled, which may be yet to come.
    cancelled: Option<u64>,
    /// Whether the present request's transaction has kept others waiting for too long.
    overdue: bool,
    /// Whether that request is a statement, whose work may be out of all proportion to its size.
    is_statement: bool,
    ended: bool,
    /// Whether others wait for the present turn.
    hurried: bool,
    activity: Activity,
    /// The thread that makes the present request, and the handle that it works through.
    thread: Option<Thread>,
    working: Option<Pager>,
}

/// A request that is under way, until this is dropped.
pub struct Underway<'a>(&'a Seat);

impl Seat {
    pub(crate) fn new(id: SessionId, name: UserName, is_owner: Choice) -> Self {
        Self { id, name, state: Mutex::new(State { is_owner, ..State::default() }) }
    }

    /// Starts on the request of this number. Unless it is `stoppable`, it runs in any case.
    pub fn begin(&self, request: u64, stoppable: bool) -> Underway<'_> {
        let mut state = self.state();
        (state.request, state.stoppable, state.overdue) = (request, stoppable, false);
        (state.thread, state.is_statement) = (Some(thread::current()), false);
        state.activity = Activity::Waiting;
        Underway(self)
    }

    /// Stops the request of this number, whether it runs, waits or is yet to come.
    pub fn cancel(&self, request: u64) {
        self.stop(|state| state.cancelled = state.cancelled.max(Some(request)));
    }

    /// Stops the present request and all later ones.
    pub fn end(&self) {
        self.stop(|state| state.ended = true);
    }

    /// Whether it has been [ended](Self::end).
    pub fn is_ended(&self) -> bool {
        self.state().ended
    }

    /// Stops the present request, whose transaction is about to be rolled back.
    pub(crate) fn evict(&self) {
        self.stop(|state| state.overdue = true);
    }

    /// The same, if it is a statement.
    pub(crate) fn evict_statement(&self) {
        self.stop(|state| state.overdue |= state.is_statement);
    }

    pub(crate) fn note_statement(&self) {
        self.state().is_statement = true;
    }

    fn stop(&self, why: impl FnOnce(&mut State)) {
        let mut state = self.state();
        why(&mut state);
        if state.check().is_err() {
            state.working.iter().for_each(|pager| pager.supervision().interrupt());
            state.thread.iter().for_each(Thread::unpark);
        }
    }

    /// Fails if the present request is to stop.
    pub(crate) fn check(&self) -> Result<()> {
        self.state().check()
    }

    /// Starts a turn, for which others wait already if it is `hurried`.
    pub(crate) fn take_turn(&self, hurried: bool) {
        let mut state = self.state();
        (state.activity, state.hurried) = (Activity::Running, hurried);
    }

    pub(crate) fn hurry(&self) {
        let mut state = self.state();
        state.hurried = true;
        state.working.iter().for_each(|pager| pager.supervision().hurry());
    }

    pub(crate) fn set_activity(&self, activity: Activity) {
        self.state().activity = activity;
    }

    pub(crate) fn activity(&self) -> Activity {
        self.state().activity
    }

    /// Passes what the session is told on to the work that goes through `pager`, or to none.
    pub(crate) fn work_through(&self, pager: Option<&Pager>) {
        let mut state = self.state();
        state.working = pager.cloned();
        let Some(watch) = pager.map(Pager::supervision) else { return };
        if state.hurried {
            watch.hurry();
        }
        if state.check().is_err() {
            watch.interrupt();
        }
    }

    pub(crate) fn is_owner(&self) -> Choice {
        self.state().is_owner
    }

    pub(crate) fn disown(&self) {
        self.state().is_owner = Choice::FALSE;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl State {
    fn check(&self) -> Result<()> {
        if self.ended {
            Err(Failure::new(SqlState::SESSION_ENDED, "the session was ended by the store's owner"))
        } else if !self.stoppable {
            Ok(())
        } else if self.overdue {
            Err(crate::transaction::rolled_back())
        } else if self.cancelled == Some(self.request) {
            Err(cancelled())
        } else {
            Ok(())
        }
    }
}

impl Drop for Underway<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        (state.activity, state.stoppable) = (Activity::Idle, false);
        (state.thread, state.working) = (None, None);
    }
}

/// The failure of a request that its client has cancelled.
pub fn cancelled() -> Failure {
    Failure::new(SqlState::QUERY_CANCELED, "the statement was cancelled")
}
