//! Listing the sessions and ending one, which the owner may do while another request runs.
//!
//! # Leakage
//! Whether the asker is the owner, the number of sessions, and which one is ended.

use std::sync::{Arc, Weak};

use oubliette_protocol::message::{Reply, Request, SessionStatus};
use oubliette_protocol::{Failure, Result, SqlState, require};

use super::{Held, Queue, lock};
use crate::Seat;
use crate::users::owner_only;

impl<T: Held> Queue<T> {
    /// Lists a session for as long as its seat lasts.
    pub fn enrol(&self, seat: &Arc<Seat>) {
        let mut seats = lock(&self.seats);
        seats.retain(|seat| seat.strong_count() > 0);
        seats.push(Arc::downgrade(seat));
    }

    /// The reply to `request`, if it is about sessions.
    pub fn on_sessions(&self, asker: &Seat, request: &Request) -> Option<Result<Reply>> {
        let ended = match *request {
            Request::Sessions => None,
            Request::EndSession(id) => Some(id),
            _ => return None,
        };
        let allowed = asker.check().and_then(|()| require(asker.is_owner(), owner_only));
        Some(allowed.and_then(|()| ended.map_or_else(|| Ok(self.list(asker)), |id| self.end(id))))
    }

    fn present(&self) -> Vec<Arc<Seat>> {
        lock(&self.seats).iter().filter_map(Weak::upgrade).filter(|it| !it.is_ended()).collect()
    }

    fn list(&self, asker: &Seat) -> Reply {
        let holder = lock(&self.line).held.map(|held| held.holder);
        let status = |seat: &Arc<Seat>| SessionStatus {
            id: seat.id.number(),
            user: seat.name.clone(),
            activity: seat.activity(),
            holds_store: holder == Some(seat.id),
            is_asker: seat.id == asker.id,
        };
        Reply::Sessions(self.present().iter().map(status).collect())
    }

    fn end(&self, id: u64) -> Result<Reply> {
        let seat = self.present().into_iter().find(|seat| seat.id.number() == id);
        let seat = seat.ok_or_else(|| {
            Failure::new(SqlState::UNDEFINED_OBJECT, format!("there is no session {id}"))
                .with_help("`oubliette session list` gives their numbers")
        })?;
        seat.end();
        self.aside(|value| {
            if value.holder() == Some(seat.id) {
                value.evict();
            }
        });
        Ok(Reply::Done)
    }
}
