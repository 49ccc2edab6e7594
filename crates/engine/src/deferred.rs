//! Requests that are seen through outside their first turn.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;

use oubliette_pager::Pager;
use oubliette_primitives::{Custody, Error, Stop};
use oubliette_protocol::message::{Reply, Request};
use oubliette_protocol::{Failure, Result, SqlState, documents};
use oubliette_tables::Outcome;

use crate::caller::Handled;
use crate::loan::{Loan, Returned};
use crate::long::LongQuery;
use crate::session::Transfer;
use crate::{Engine, Held, Pace, Queue, Seat, Session, Submitted};

/// What keeps an engine behind a [`Queue`].
pub trait Host: Held + Send + 'static {
    /// Runs `work` on the engine.
    fn with_engine<R>(
        &mut self,
        work: impl FnOnce(&mut Engine, &mut dyn Custody) -> Result<R>,
    ) -> Result<R>;
}

/// A request that must be [seen through](Queue::see_through): others may wait for it.
pub struct Deferred(Box<Cause>);

pub(crate) enum Cause {
    /// It is a query that has given way.
    Long(Box<LongQuery>),
    /// It has a part of the engine on loan.
    Loan(Loan),
    /// It needs a part that another has on loan.
    Loaned(Request),
}

impl From<Cause> for Submitted {
    fn from(cause: Cause) -> Self {
        Self::Deferred(Deferred(Box::new(cause)))
    }
}

impl Deferred {
    /// Whether it may be dropped, as one that has no loan may.
    pub fn may_be_refused(&self) -> bool {
        !matches!(*self.0, Cause::Loan(_))
    }
}

/// What such a request gave, for its session to [answer](Session::answer) with.
pub struct Finished(pub(crate) Ending);

pub(crate) enum Ending {
    Reply(Reply),
    Parked,
    Outcome(Outcome<Pager>),
    Documents(Handled<documents::Reply, crate::documents::Transfer>),
}

/// Hands a request to the engine again.
pub(crate) type Submit<'a, T> = dyn FnMut(&mut T, Request, Pace<'_>) -> Result<Submitted> + 'a;

/// The engine's custody, for work outside its turn.
struct QueuedCustody<'a, T>(&'a Queue<T>, u64);

impl<T: Host> Custody for QueuedCustody<'_, T> {
    fn check_out(&mut self, oram: u64) -> oubliette_primitives::Result<Stop> {
        let check_out = |engine: &mut Engine, custody: &mut dyn Custody| {
            engine.check_opening(self.1).and_then(|()| Ok(custody.check_out(oram)?))
        };
        let stop = self.0.aside(|host| host.with_engine(check_out));
        stop.map_err(|failure| Error::Storage(failure.message))
    }
}

impl<T: Host> Queue<T> {
    /// Takes a request to its end. `submit` hands it to the engine again.
    pub fn see_through(
        self: &Arc<Self>,
        seat: &Arc<Seat>,
        mut deferred: Deferred,
        submit: &mut dyn FnMut(&mut T, Request, Pace<'_>) -> Result<Submitted>,
    ) -> Result<Finished> {
        loop {
            let mut again =
                |request| self.after_loan(seat, |it| submit(it, request, Pace::Yielding));
            let submitted = match *deferred.0 {
                Cause::Loaned(request) => again(request)??,
                Cause::Loan(mut loan) => {
                    loan.run(&mut QueuedCustody(self, loan.opening));
                    match self.aside(|host| host.with_engine(|engine, _| engine.take_back(loan)))? {
                        Returned::Documents(done) => return Ok(Finished(Ending::Documents(done))),
                        Returned::Again(request) => again(request)??,
                    }
                }
                Cause::Long(long) => match self.run_apart(seat, *long, submit)? {
                    Ok(outcome) => return Ok(Finished(Ending::Outcome(outcome))),
                    Err(submitted) => submitted,
                },
            };
            deferred = match submitted {
                Submitted::Reply(reply) => return Ok(Finished(Ending::Reply(reply))),
                Submitted::Parked => return Ok(Finished(Ending::Parked)),
                Submitted::Deferred(deferred) => deferred,
            };
        }
    }
}

impl Submitted {
    /// The query that has given way, if that is what this is.
    pub(crate) fn into_long(self) -> ControlFlow<Self, LongQuery> {
        let Self::Deferred(Deferred(cause)) = self else { return Break(self) };
        if let Cause::Long(long) = *cause { Continue(*long) } else { Break((*cause).into()) }
    }
}

impl Session {
    /// The reply to a request that was seen through, unless it is yet to be
    /// [collected](Engine::collect).
    pub fn answer(&mut self, Finished(ending): Finished) -> Result<Option<Reply>> {
        Ok(Some(match ending {
            Ending::Reply(reply) => reply,
            Ending::Parked => return Ok(None),
            Ending::Documents(done) => done.finish(self, Reply::Documents, Transfer::Documents).0,
            Ending::Outcome(Outcome::Rows { columns, rows }) => {
                Reply::Rows { columns, count: rows.len(), first: self.start_result(rows)? }
            }
            Ending::Outcome(_) => {
                return Err(Failure::new(SqlState::INTERNAL_ERROR, "a query gave no rows"));
            }
        }))
    }
}
