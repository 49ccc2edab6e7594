//! Group commit: accesses to volumes that arrive together are carried out in order, and share one
//! commit.
//!
//! # Leakage
//! Where a batch ends, which follows from when requests arrive and from nothing in them.

use std::collections::BTreeMap;

use oubliette_primitives::{Custody, Secret};
use oubliette_protocol::message::Reply;
use oubliette_protocol::volume::{Access, Answer};
use oubliette_protocol::{Failure, Result, SqlState};

use crate::{Engine, Session, SessionId};

/// A session has at most one access here, so its size is bounded by their number.
#[derive(Default)]
pub(crate) struct Batch {
    sessions: Vec<SessionId>,
    accesses: Vec<(Secret<u64>, Access)>,
    /// The outcomes that are durable, and yet to be collected.
    answers: BTreeMap<SessionId, Result<Answer>>,
}

impl Batch {
    pub fn join(&mut self, session: &Session, access: Access) {
        self.sessions.push(session.id);
        self.accesses.push((session.user(), access));
    }

    pub fn forget(&mut self, session: SessionId) {
        self.answers.remove(&session);
    }
}

impl Engine {
    /// The reply to the access that `session` has [submitted](Self::submit). The first of a batch
    /// to ask has all of it carried out and committed.
    pub fn collect(&mut self, session: SessionId, custody: &mut dyn Custody) -> Result<Reply> {
        if !self.batch.answers.contains_key(&session) {
            self.settle(custody)?;
        }
        let lost = || {
            Err(Failure::new(SqlState::IO_ERROR, "the store stopped at an error")
                .with_help("the request may or may not have been carried out"))
        };
        self.batch.answers.remove(&session).unwrap_or_else(lost).map(Reply::Answer)
    }

    /// Carries out and commits the accesses that wait. Every other request does this first, so
    /// that all are served in their order of arrival.
    pub(crate) fn settle(&mut self, custody: &mut dyn Custody) -> Result<()> {
        let (sessions, accesses) = (&mut self.batch.sessions, &mut self.batch.accesses);
        let (sessions, accesses) = (std::mem::take(sessions), std::mem::take(accesses));
        if !sessions.is_empty() {
            let answers = self.guarded(|engine| engine.volumes.serve(accesses, custody))?;
            self.commit()?;
            self.batch.answers.extend(sessions.into_iter().zip(answers));
        }
        Ok(())
    }
}
