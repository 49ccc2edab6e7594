//! Group commit: accesses to volumes that arrive together are carried out in order, and share one
//! commit. So do writes to tables, whose replies wait here until they are durable.
//!
//! # Leakage
//! Where a batch ends, which follows from when requests arrive and from nothing in them.

use std::collections::BTreeMap;

use oubliette_primitives::{Custody, Secret};
use oubliette_protocol::message::Reply;
use oubliette_protocol::volume::{Access, batch_len};
use oubliette_protocol::{Failure, Result, SqlState};

use crate::{Engine, Session, SessionId};

/// The accesses that are carried out at a time, so that they are freed as their answers grow.
const AT_A_TIME: usize = 64;

/// A session has at most one request here, so its size is bounded by their number.
#[derive(Default)]
pub(crate) struct Batch {
    /// Each session, and how many of the accesses are its own.
    sessions: Vec<(SessionId, usize)>,
    accesses: Vec<(Secret<u64>, Access)>,
    /// The outcomes of requests that were carried out before those, and are not yet durable.
    parked: Vec<(SessionId, Result<Reply>)>,
    /// The outcomes that are durable, and yet to be collected.
    answers: BTreeMap<SessionId, Result<Reply>>,
}

impl Batch {
    /// Refuses none, too many, and accesses to different volumes.
    pub fn join(&mut self, session: &Session, accesses: Vec<Access>) -> Result<()> {
        let fits = |first: &Access| {
            accesses.len() <= batch_len(first.data.len())
                && accesses.iter().all(|it| it.is_like(first))
        };
        if !accesses.first().is_some_and(fits) {
            let message = "these accesses are not one batch for one volume";
            return Err(Failure::new(SqlState::PROTOCOL_VIOLATION, message));
        }
        self.sessions.push((session.id, accesses.len()));
        self.accesses.extend(accesses.into_iter().map(|access| (session.user(), access)));
        Ok(())
    }

    pub fn park(&mut self, session: SessionId, outcome: Result<Reply>) {
        self.parked.push((session, outcome));
    }

    /// Whether any reply waits for a commit.
    pub fn has_parked(&self) -> bool {
        !self.parked.is_empty()
    }

    pub fn has_accesses(&self) -> bool {
        !self.sessions.is_empty()
    }

    pub fn forget(&mut self, session: SessionId) {
        self.answers.remove(&session);
    }
}

impl Engine {
    /// The reply to the request that `session` has [submitted](Self::submit). The first of a batch
    /// to ask has all of it carried out and committed.
    pub fn collect(&mut self, session: SessionId, custody: &mut dyn Custody) -> Result<Reply> {
        if !self.batch.answers.contains_key(&session) {
            self.settle(custody)?;
        }
        let lost = || {
            Err(Failure::new(SqlState::IO_ERROR, "the store stopped at an error")
                .with_help("the request may or may not have been carried out"))
        };
        self.batch.answers.remove(&session).unwrap_or_else(lost)
    }

    /// Carries out and commits the accesses that wait. Every other request does this first, so
    /// that all are served in their order of arrival.
    pub(crate) fn settle(&mut self, custody: &mut dyn Custody) -> Result<()> {
        let (sessions, accesses) = (&mut self.batch.sessions, &mut self.batch.accesses);
        let (sessions, accesses) = (std::mem::take(sessions), std::mem::take(accesses));
        let parked = std::mem::take(&mut self.batch.parked);
        if sessions.is_empty() {
            if !parked.is_empty() {
                self.commit_rows()?;
                self.batch.answers.extend(parked);
            }
            return Ok(());
        }
        let (mut accesses, mut answers) = (accesses.into_iter(), Vec::new());
        while accesses.len() > 0 {
            let some = accesses.by_ref().take(AT_A_TIME).collect();
            answers.extend(self.guarded(|engine| engine.volumes.serve(some, custody))?);
        }
        self.commit()?;
        self.batch.answers.extend(parked);
        let mut answers = answers.into_iter();
        for (session, count) in sessions {
            let own = Vec::from_iter(answers.by_ref().take(count));
            self.batch
                .answers
                .insert(session, own.into_iter().collect::<Result<_>>().map(Reply::Answer));
        }
        Ok(())
    }
}
