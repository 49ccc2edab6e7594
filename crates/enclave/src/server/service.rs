//! Calls in, answers out: all that happens in a connection's turn.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use oubliette_engine::{Custody, Identity, Session, check_pin};
use oubliette_primitives::Stop;
use oubliette_protocol::channel::{Answer, Call, Channel, Encoded, Standing};
use oubliette_protocol::message::Reply;
use oubliette_protocol::{Failure, Result, SqlState};

use super::keeper::Keeper;
use crate::platform::{Platform, log};

/// The store, and the session of each connection that has signed in.
pub(super) struct Service {
    keeper: Keeper,
    sessions: BTreeMap<u64, Session>,
}

/// The connection on which a call came.
#[derive(Clone, Copy)]
pub(super) struct Caller<'a> {
    pub number: u64,
    pub channel: &'a Channel,
}

/// An enclave can keep no record out of the host's reach, so it vouches for no ORAM.
struct NoPin;

impl Custody for NoPin {
    fn check_out(&mut self, _oram: u64) -> oubliette_primitives::Result<Stop> {
        Ok(Stop::Unclean)
    }
}

impl Service {
    pub fn new(platform: Platform, budget: usize) -> Result<Self> {
        Ok(Self { keeper: Keeper::new(platform, budget)?, sessions: BTreeMap::new() })
    }

    /// The state of the store, and its identity if it is open.
    pub fn standing(&mut self) -> (Standing, Option<Identity>) {
        let standing = self.keeper.standing();
        (standing, self.keeper.if_open().map(|store| store.engine.identity()))
    }

    pub fn is_signed_in(&self, number: u64) -> bool {
        self.sessions.contains_key(&number)
    }

    /// Fails if the connection may make no request at all.
    pub fn permit(&mut self, number: u64) -> Result<()> {
        self.keeper.open()?.engine.permit(self.sessions.get(&number).ok_or_else(out_of_turn)?)
    }

    pub fn sign_out(&mut self, number: u64) {
        self.sessions.remove(&number);
    }

    /// The call is decoded here, so that only one at a time takes the memory for that.
    pub fn answer(&mut self, caller: Caller<'_>, call: Encoded) -> Answer {
        let outcome = catch_unwind(AssertUnwindSafe(|| self.carry_out(caller, call.decode()?)));
        let panicked = outcome.is_err();
        let reply = outcome.unwrap_or_else(|_| {
            Err(Failure::new(SqlState::INTERNAL_ERROR, "the engine met an internal error"))
        });
        if let Err(failure) = &reply
            && self.keeper.if_open().is_some_and(|store| panicked || store.engine.is_broken())
        {
            log(format_args!("the store stopped, and opens again at the next call: {failure}"));
            self.sessions.values_mut().for_each(Session::abandon_transfer);
            self.keeper.close();
        }
        let store = self.keeper.if_open().filter(|_| self.is_signed_in(caller.number));
        Answer { reply, newest: store.map(|store| store.pager.position().to_bytes().into()) }
    }

    fn carry_out(&mut self, caller: Caller<'_>, call: Call) -> Result<Reply> {
        match (call, self.sessions.get_mut(&caller.number)) {
            (Call::Claim { key, identity }, None) => {
                self.keeper.claim(key, &Identity(identity.0))?
            }
            (Call::Unlock(key), None) => self.keeper.unlock(key)?,
            (Call::SignIn { credentials, pin }, None) => {
                let store = self.keeper.open()?;
                // The pin first: in an older copy, a true password may well be wrong.
                check_pin(&store.pager, &pin)?;
                let owner = caller.channel.owner_proof(&store.key);
                let session = store.engine.sign_in(&credentials, Some(&owner))?;
                self.sessions.insert(caller.number, session);
            }
            (Call::CheckPin(pin), Some(_)) => check_pin(&self.keeper.open()?.pager, &pin)?,
            (Call::Request(request), Some(session)) => {
                return self.keeper.open()?.engine.handle(session, request, &mut NoPin);
            }
            _ => return Err(out_of_turn()),
        }
        Ok(Reply::Done)
    }
}

fn out_of_turn() -> Failure {
    Failure::new(SqlState::PROTOCOL_VIOLATION, "a call came out of turn")
}
