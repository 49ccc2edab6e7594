//! Calls in, answers out: all that happens in a connection's turn.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use oubliette_channel::{Answer, Call, Channel, Standing};
use oubliette_engine::{
    Custody, Deferred, Engine, Finished, Held, Host, Identity, NoPin, Pace, Seat,
};
use oubliette_engine::{Session, SessionId, Submitted, check_pin};
use oubliette_protocol::message::{Reply, Request};
use oubliette_protocol::{Failure, Result, SqlState, upkeep};

use super::Limits;
use super::keeper::{Keeper, OpenStore, Upheaval};
use crate::platform::{Platform, log};

/// The store, and the session of each connection that has signed in.
pub(super) struct Service {
    keeper: Keeper,
    sessions: BTreeMap<SessionId, Session>,
    /// Who has yet to collect a reply, and that reply if it has had to outlast its engine.
    uncollected: BTreeMap<SessionId, Option<Result<Reply>>>,
    spill_bytes: Option<u64>,
    pub identity_cache: IdentityCache,
}

/// The identities of the open store, so that a handshake needs no turn. It is empty if they are
/// yet to be looked up.
#[derive(Clone, Default)]
pub(super) struct IdentityCache(Arc<Mutex<Vec<Identity>>>);

impl IdentityCache {
    pub fn standing(&self) -> Option<(Standing, Vec<Identity>)> {
        Some((Standing::Serving, copies(&self.lock()))).filter(|(_, all)| !all.is_empty())
    }

    fn lock(&self) -> MutexGuard<'_, Vec<Identity>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn copies(identities: &[Identity]) -> Vec<Identity> {
    identities.iter().map(|identity| Identity(identity.0.clone())).collect()
}

/// What has become of a call in its turn.
pub(super) enum Progress<A> {
    Answered(A),
    /// Its answer is to be [collected](Service::collect) in a later turn.
    Parked,
    Deferred(Deferred),
}

/// The connection on which a call came.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    pub number: SessionId,
    pub channel: &'a Channel,
}

impl Service {
    pub fn new(platform: Platform, limits: &Limits) -> Result<Self> {
        let (sessions, uncollected, identity_cache) = <_>::default();
        let keeper = Keeper::new(platform, limits.engine_bytes)?;
        Ok(Self { keeper, sessions, uncollected, spill_bytes: limits.spill_bytes, identity_cache })
    }

    /// The state of the store and, if it is open, its [identities](OpenStore::identities).
    pub fn standing(&mut self) -> (Standing, Vec<Identity>) {
        let standing = self.keeper.standing();
        let identities = self.keeper.if_open().map(OpenStore::identities).unwrap_or_default();
        *self.identity_cache.lock() = copies(&identities);
        (standing, identities)
    }

    pub fn is_signed_in(&self, number: SessionId) -> bool {
        self.sessions.contains_key(&number) || self.keeper.is_restoring_for(number)
    }

    /// Fails if the connection has no use for a long call.
    pub fn permit_long(&mut self, number: SessionId) -> Result<()> {
        self.keeper.open()?.engine.permit_long(self.sessions.get(&number).ok_or_else(out_of_turn)?)
    }

    /// Ends the connection's session, and rolls back its transaction.
    pub fn sign_out(&mut self, number: SessionId) {
        self.keeper.abandon_restore(number);
        if let Some(session) = self.sessions.remove(&number)
            && self.keeper.if_open().is_some()
        {
            let _ =
                self.guarded(|service| service.keeper.open()?.engine.sign_out(session, &mut NoPin));
        }
    }

    pub fn seat(&self, number: SessionId) -> Option<Arc<Seat>> {
        self.sessions.get(&number).map(|session| session.seat().clone())
    }

    /// Carries out a call. It is decoded here, so that only one at a time takes the memory for that.
    pub fn answer(
        &mut self,
        caller: Caller<'_>,
        decode: impl FnOnce() -> Result<Call>,
        pace: Pace<'_>,
    ) -> Progress<Answer> {
        let reply = match self.guarded(|service| service.carry_out(caller, decode()?, pace)) {
            Ok(Submitted::Reply(reply)) => Ok(reply),
            Ok(Submitted::Deferred(deferred)) => return Progress::Deferred(deferred),
            Ok(Submitted::Parked) => {
                self.uncollected.insert(caller.number, None);
                return Progress::Parked;
            }
            Err(failure) => Err(failure),
        };
        Progress::Answered(self.answer_with(caller.number, reply))
    }

    /// Hands a deferred request to the engine again.
    pub fn resubmit(&mut self, caller: Caller<'_>, it: Request, pace: Pace) -> Result<Submitted> {
        let submitted = self.guarded(|service| service.carry_out(caller, Call::Request(it), pace));
        if let Ok(Submitted::Parked) = submitted {
            self.uncollected.insert(caller.number, None);
        }
        submitted
    }

    /// The answer to a request that was seen through.
    pub fn finish(&mut self, number: SessionId, finished: Result<Finished>) -> Answer {
        let reply = self.guarded(|service| {
            service.sessions.get_mut(&number).ok_or_else(out_of_turn)?.answer(finished?)
        });
        match reply.transpose() {
            Some(reply) => self.answer_with(number, reply),
            None => self.collect(number),
        }
    }

    pub fn collect(&mut self, number: SessionId) -> Answer {
        let reply = self.take_reply(number);
        self.answer_with(number, reply)
    }

    fn take_reply(&mut self, number: SessionId) -> Result<Reply> {
        self.uncollected.remove(&number).flatten().unwrap_or_else(|| {
            self.guarded(|service| service.keeper.open()?.engine.collect(number, &mut NoPin))
        })
    }

    /// Replaces the engine, once the accesses that came earlier have been served.
    fn upkeep(&mut self, caller: SessionId, call: upkeep::Call) -> Result<Reply> {
        let upheaval = self.keeper.authorise(caller, &call)?;
        for number in self.uncollected.keys().copied().collect::<Vec<_>>() {
            let reply = self.take_reply(number);
            self.uncollected.insert(number, Some(reply));
        }
        if let Some(reply) = self.keeper.in_the_way(&call)? {
            return Ok(Reply::Upkeep(reply));
        }
        if upheaval == Upheaval::Restore {
            std::mem::take(&mut self.sessions).values().for_each(Session::expire);
        }
        let others = self.sessions.iter_mut().filter(|(number, _)| **number != caller);
        others.for_each(|(_, session)| session.expire_if_owner());
        self.close();
        self.keeper.upkeep(caller, call).map(Reply::Upkeep)
    }

    fn answer_with(&self, number: SessionId, reply: Result<Reply>) -> Answer {
        let store = self.keeper.if_open().filter(|_| self.is_signed_in(number));
        Answer { reply, newest: store.map(OpenStore::last_commit) }
    }

    /// Closes the store if `work` panics or leaves it broken.
    fn guarded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let outcome = catch_unwind(AssertUnwindSafe(|| work(self)));
        let panicked = outcome.is_err();
        let outcome = outcome.unwrap_or_else(|_| Err(internal_error()));
        if let Err(failure) = &outcome
            && self.keeper.if_open().is_some_and(|store| panicked || store.engine.is_broken())
        {
            log(format_args!(
                "error: the store stopped, and opens again at the next call: {failure}"
            ));
            self.close();
        }
        outcome
    }

    /// Drops all that was not committed. Sessions stay signed in, and lose their transactions.
    fn close(&mut self) {
        self.sessions.values_mut().for_each(Session::abandon_transfer);
        self.identity_cache.lock().clear();
        self.keeper.close();
    }

    fn carry_out(&mut self, caller: Caller<'_>, call: Call, pace: Pace<'_>) -> Result<Submitted> {
        match (call, self.sessions.get_mut(&caller.number)) {
            (Call::Claim { key, identity }, None) => {
                self.keeper.claim(key, &Identity(identity.0))?
            }
            (Call::Unlock(key, predecessors), None) => self.keeper.unlock(key, predecessors)?,
            (Call::SignIn { credentials, pin }, None) => {
                let store = self.keeper.open()?;
                // The pin first: in an older copy, a true password may well be wrong.
                check_pin(&store.pager, &pin)?;
                let owner = caller.channel.owner_proof(&store.key);
                let session = store.engine.sign_in(caller.number, &credentials, Some(&owner))?;
                self.sessions.insert(caller.number, session);
            }
            (Call::CheckPin(pin), Some(_)) => check_pin(&self.keeper.open()?.pager, &pin)?,
            (Call::Request(request), Some(session)) => {
                let engine = &mut self.keeper.open()?.engine;
                engine.limit_spill(self.spill_bytes);
                return engine.submit(session, request, pace, &mut NoPin);
            }
            (Call::Upkeep(call), _) => {
                return self.upkeep(caller.number, call).map(Submitted::Reply);
            }
            _ => return Err(out_of_turn()),
        }
        Ok(Submitted::Reply(Reply::Done))
    }
}

impl Held for Service {
    fn holder(&self) -> Option<SessionId> {
        self.keeper.if_open()?.engine.holder()
    }

    fn has_lent(&self) -> bool {
        self.keeper.if_open().is_some_and(|store| store.engine.has_lent())
    }

    fn evict(&mut self) {
        let _ = self.with_engine(Engine::abort);
    }
}

impl Host for Service {
    fn with_engine<R>(
        &mut self,
        work: impl FnOnce(&mut Engine, &mut dyn Custody) -> Result<R>,
    ) -> Result<R> {
        self.guarded(|service| work(&mut service.keeper.open()?.engine, &mut NoPin))
    }
}

pub(super) fn internal_error() -> Failure {
    Failure::new(SqlState::INTERNAL_ERROR, "the engine met an internal error")
}

fn out_of_turn() -> Failure {
    Failure::new(SqlState::PROTOCOL_VIOLATION, "a call came out of turn")
}
