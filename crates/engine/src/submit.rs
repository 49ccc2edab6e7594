//! A request's turn: what must come before it, and what is left for later turns.

use oubliette_primitives::Custody;
use oubliette_protocol::message::{Reply, Request};
use oubliette_protocol::{Result, documents, upkeep};

use crate::deferred::Cause;
use crate::long::{ALLOWANCE, LongQuery};
use crate::session::Transfer;
use crate::supervision::supervise;
use crate::transaction::Stage;
use crate::users::require_owner;
use crate::{Deferred, Detour, Engine, Session, is_housekeeping};

/// What has become of a request in its turn.
pub enum Submitted {
    /// It has been carried out.
    Reply(Reply),
    /// Its reply is to be [collected](Engine::collect) in a later turn, once those that wait behind
    /// it have had the chance to share its commit.
    Parked,
    /// It is yet to be [seen through](crate::Queue::see_through), outside its turn.
    Deferred(Deferred),
}

/// How a request shares the engine.
#[derive(Clone, Copy)]
pub enum Pace<'a> {
    /// It keeps its turn to its end.
    Whole,
    /// It may take a part of the engine on loan, but is too large to be copied and run again.
    Bulky,
    /// It also gives way, if it is a long query and others wait.
    Yielding,
    /// It is a query that has given way, and now takes a snapshot.
    Apart(&'a Detour),
}

impl Engine {
    /// Carries out one request. `custody` hears of each ORAM before it is first used.
    ///
    /// A request that fails changes nothing. After a failure of storage the engine refuses all
    /// work, and the store must be opened again.
    pub fn handle(
        &mut self,
        session: &mut Session,
        request: Request,
        custody: &mut dyn Custody,
    ) -> Result<Reply> {
        match self.submit(session, request, Pace::Whole, custody)? {
            Submitted::Reply(reply) => Ok(reply),
            _ => self.collect(session.id, custody),
        }
    }

    /// As [`handle`](Self::handle), for a session that takes turns with others.
    pub fn submit(
        &mut self,
        session: &mut Session,
        request: Request,
        pace: Pace<'_>,
        custody: &mut dyn Custody,
    ) -> Result<Submitted> {
        let is_current = std::mem::replace(&mut session.opening, self.opening) == self.opening;
        let transfer = session.transfer.take().filter(|_| is_current);
        self.check_usable()?;
        self.root.users().permit(session.badge)?;
        self.check_transaction(session, &request)?;
        if self.must_wait(&request) {
            session.transfer = transfer;
            return Ok(Cause::Loaned(request).into());
        } else if let Request::Access(access) = request {
            self.batch.join(session, access)?;
            return Ok(Submitted::Parked);
        }
        self.prepare(session, &request, custody)?;
        if matches!(pace, Pace::Whole) || !self.may_lend() {
            self.renew(Some(&request), custody)?;
        } else if let Request::Documents(request @ documents::Request::Run { .. }) = request {
            let kept =
                if let Some(Transfer::Documents(kept)) = transfer { Some(kept) } else { None };
            return Ok(Cause::Loan(self.lend_documents(session.user(), (request, kept))?).into());
        } else if let Some(index) = self.renewal_for(Some(&request), custody)? {
            session.transfer = transfer;
            return Ok(Cause::Loan(self.lend_index(index, request)?).into());
        }
        self.run(session, request, transfer, pace, custody)
    }

    /// Makes durable what `request` must not see otherwise.
    fn prepare(
        &mut self,
        session: &Session,
        request: &Request,
        custody: &mut dyn Custody,
    ) -> Result<()> {
        let joins = writes_rows(request) && session.stage == Stage::Outside;
        let waits = self.batch.has_accesses() || self.tables.needs_renewal();
        if !is_housekeeping(request) && (!joins || waits) {
            self.settle(custody)?;
        }
        if self.absent.is_none() {
            self.guarded(|engine| engine.drop_abandoned(custody))?;
        }
        if let Request::Upkeep(pass @ (upkeep::Request::Backup | upkeep::Request::Verify)) = request
        {
            require_owner(session.user())?;
            if matches!(pass, upkeep::Request::Backup) {
                self.purge(custody)?;
            }
            if self.pager.has_redo() {
                self.commit()?;
            }
        }
        Ok(())
    }

    fn run(
        &mut self,
        session: &mut Session,
        request: Request,
        transfer: Option<Transfer>,
        pace: Pace<'_>,
        custody: &mut dyn Custody,
    ) -> Result<Submitted> {
        let (writes, pager, seat) =
            (writes_rows(&request), self.pager.clone(), session.seat.clone());
        self.changes += u64::from(writes);
        if let Request::Execute { .. } = request {
            seat.note_statement();
        }
        // A write in a transaction takes the store, and so cannot leave its turn.
        let may_leave = self.hold.is_none() && (!writes || session.stage == Stage::Outside);
        let allowance = match pace {
            Pace::Yielding if may_leave => Some(ALLOWANCE),
            Pace::Apart(_) if may_leave => Some(0).inspect(|_| seat.hurry()),
            _ => None,
        };
        let copy = allowance.and_then(|_| LongQuery::of(&request));
        self.tables.defer_renewals(copy.is_some() && self.may_lend() && !self.batch.has_parked());
        let bounds = (allowance.filter(|_| copy.is_some() && !writes), self.most_spill());
        let route = || self.guarded(|engine| engine.route(session, request, transfer, custody));
        let (outcome, gave_way) = supervise(&pager, &seat, bounds, route);
        self.tables.defer_renewals(false);
        if let Some(mut long) = copy {
            // It has been checked out, so it must be renewed even if the request was cancelled.
            if let Some(index) = self.deferred_renewal(custody)? {
                return Ok(Cause::Loan(self.lend_index(index, long.into_request())?).into());
            } else if gave_way {
                if let Pace::Apart(detour) = pace {
                    self.freeze(&mut long, &seat, detour)?;
                }
                return Ok(Cause::Long(long.into()).into());
            }
        }
        if !self.is_broken() {
            self.pager.trim()?;
        }
        let commits = self.hold.is_none() && matches!(outcome, Ok((_, true)));
        let outcome = outcome.map(|(reply, _)| reply);
        // Even a refusal may rest on a write that is not yet durable.
        let follows = self.batch.has_parked() && session.stage == Stage::Outside;
        if writes && (commits || follows) && !self.is_broken() {
            self.batch.park(session.id, outcome);
            return Ok(Submitted::Parked);
        } else if commits {
            self.commit()?;
        }
        outcome.map(Submitted::Reply)
    }
}

/// Whether a request may change tables, and share its commit.
fn writes_rows(request: &Request) -> bool {
    match request {
        Request::Execute { statement, .. } => statement.action.writes(),
        request => matches!(request, Request::Commit | Request::FinishLoad),
    }
}
