//! What the engine gives to each kind of object with a request, and what it gets back.

use oubliette_primitives::{Custody, Secret};
use oubliette_protocol::message::Reply;

use crate::Session;
use crate::engine::Routed;
use crate::session::Transfer;
use crate::users::Users;

/// Someone who is signed in. What they may do is for the object to decide.
pub(crate) struct Caller<'a> {
    /// Zero for the owner.
    pub user: Secret<u64>,
    pub users: &'a Users,
    pub custody: &'a mut dyn Custody,
}

/// The outcome of a request that did not fail.
pub(crate) struct Handled<R, T> {
    pub reply: R,
    /// What the session keeps for its next request.
    pub transfer: Option<T>,
    /// Whether the store must commit before the reply is sent.
    pub commit: bool,
}

impl<R, T> Handled<R, T> {
    pub fn finish(
        self,
        session: &mut Session,
        reply: fn(R) -> Reply,
        kept: fn(T) -> Transfer,
    ) -> Routed {
        session.transfer = self.transfer.map(kept);
        (reply(self.reply), self.commit)
    }
}
