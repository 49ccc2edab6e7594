//! Transactions. One holds nothing until its first write, and the whole store from then on.
//!
//! # Leakage
//! When a transaction begins and ends, whether it was rolled back, and what undoing it leaks.

use std::sync::Arc;

use oubliette_primitives::{Custody, Secret};
use oubliette_protocol::message::{Reply, Request, Savepoint};
use oubliette_protocol::{Failure, Result, SqlState};

use crate::engine::Routed;
use crate::grants::Grants;
use crate::{Engine, Session, SessionId, is_housekeeping};

/// How far a session is in a transaction.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stage {
    Outside,
    Reading,
    /// It took the store. If it has it no longer, then it was aborted.
    Holding,
}

/// The transaction that has the store.
pub(crate) struct Hold {
    pub session: SessionId,
    /// Whether it has changed a definition or a grant, which others must not yet see.
    pub has_defined: bool,
    /// The grants at its start, and then at each savepoint.
    grants: Vec<Arc<Grants>>,
    /// Whether they may have changed since the last of those.
    pub has_other_grants: bool,
}

impl Engine {
    /// The session whose transaction holds the store. All others must wait.
    pub fn holder(&self) -> Option<SessionId> {
        self.hold.as_ref().map(|hold| hold.session).filter(|_| !self.is_broken())
    }

    /// Rolls back the transaction that holds the store. Its session learns so at its next request.
    pub fn abort(&mut self, custody: &mut dyn Custody) -> Result<()> {
        self.guarded(|engine| engine.roll_back(custody))
    }

    /// Ends a session, and rolls back its transaction.
    pub fn sign_out(&mut self, session: Session, custody: &mut dyn Custody) -> Result<()> {
        self.batch.forget(session.id);
        self.temporary.abandon(session.id);
        if self.holder() == Some(session.id) { self.abort(custody) } else { Ok(()) }
    }

    /// Fails if a transaction stands in the way of `request`.
    pub(crate) fn check_transaction(&self, session: &mut Session, request: &Request) -> Result<()> {
        use Request::{
            Access, AddUser, Documents, RemoveUser, SetMaxPad, SetPassword, Upkeep, Volume,
        };
        let holds = self.holder() == Some(session.id);
        if self.holder().is_some() && !holds && !is_housekeeping(request) {
            Err(Failure::new(SqlState::OBJECT_IN_USE, "another transaction holds the store"))
        } else if session.stage == Stage::Holding && !holds && !matches!(request, Request::Rollback)
        {
            if matches!(request, Request::Commit) {
                session.stage = Stage::Outside;
            }
            Err(rolled_back())
        } else if session.stage != Stage::Outside
            && matches!(
                request,
                Access(_)
                    | Volume(_)
                    | Documents(_)
                    | Upkeep(_)
                    | AddUser(_)
                    | SetPassword(_)
                    | RemoveUser(_)
                    | SetMaxPad(_)
            )
        {
            Err(Failure::new(SqlState::IN_TRANSACTION, "a transaction covers only tables")
                .with_help("commit it or roll it back first"))
        } else {
            Ok(())
        }
    }

    pub(crate) fn begin(&mut self, session: &mut Session, exclusive: bool) -> Result<Routed> {
        if exclusive && session.stage != Stage::Holding {
            self.take_store(session)?;
        } else if session.stage == Stage::Outside {
            session.stage = Stage::Reading;
        }
        Ok((Reply::Done, false))
    }

    /// Takes the store, if `session` is in a transaction that has not yet.
    pub(crate) fn before_write(&mut self, session: &mut Session) -> Result<()> {
        if session.stage == Stage::Reading { self.take_store(session) } else { Ok(()) }
    }

    /// The one way to hold the store, which a user with no grant may not.
    fn take_store(&mut self, session: &mut Session) -> Result<()> {
        self.root.grants().check_any(session.user())?;
        let grants = vec![self.root.grants().copy()?.into()];
        self.hold =
            Some(Hold { session: session.id, has_defined: false, grants, has_other_grants: false });
        self.tables.begin();
        session.stage = Stage::Holding;
        Ok(())
    }

    pub(crate) fn savepoint(
        &mut self,
        session: &mut Session,
        savepoint: Savepoint,
        custody: &mut dyn Custody,
    ) -> Result<Routed> {
        self.before_write(session)?;
        let Some(Hold { grants, has_other_grants, .. }) = &mut self.hold else {
            return Err(Failure::new(SqlState::PROTOCOL_VIOLATION, "no transaction is open"));
        };
        self.changes += 1;
        self.tables.savepoint(savepoint, custody)?;
        match savepoint {
            Savepoint::Add if std::mem::take(has_other_grants) => {
                grants.push(self.root.grants().copy()?.into())
            }
            Savepoint::Add => grants.extend(grants.last().cloned()),
            Savepoint::Release(kept) | Savepoint::RollBack(kept) => {
                let Some(then) = grants.get(kept.saturating_add(1)).cloned() else {
                    return Ok((Reply::Done, false));
                };
                *has_other_grants |= !grants[kept..].iter().all(|it| Arc::ptr_eq(it, &then));
                grants.truncate(kept + 1);
                if let (Savepoint::RollBack(_), true) = (savepoint, *has_other_grants) {
                    self.set_grants(then.copy()?);
                }
                self.follow_catalog(Secret::default())?;
            }
        }
        Ok((Reply::Done, false))
    }

    /// Commits, unless a deferred foreign key is broken, which rolls all back.
    pub(crate) fn commit_transaction(
        &mut self,
        session: &mut Session,
        custody: &mut dyn Custody,
    ) -> Result<Routed> {
        session.stage = Stage::Outside;
        if self.hold.as_ref().is_none_or(|hold| hold.session != session.id) {
            return Ok((Reply::Changed(0), false));
        } else if let Err(failure) = self.tables.commit(custody) {
            return self.roll_back(custody).and(Err(failure));
        }
        self.hold = None;
        // The commit may have renewed statistics.
        self.follow_catalog(Secret::default())?;
        Ok((Reply::Changed(0), true))
    }

    pub(crate) fn roll_back_transaction(
        &mut self,
        session: &mut Session,
        custody: &mut dyn Custody,
    ) -> Result<Routed> {
        session.stage = Stage::Outside;
        if self.hold.as_ref().is_some_and(|hold| hold.session == session.id) {
            self.roll_back(custody)?;
        }
        Ok((Reply::Done, false))
    }

    fn roll_back(&mut self, custody: &mut dyn Custody) -> Result<()> {
        let Some(Hold { grants, has_other_grants, .. }) = self.hold.take() else { return Ok(()) };
        self.changes += 1;
        self.tables.rollback(custody)?;
        if has_other_grants || grants.len() > 1 {
            self.set_grants(grants[0].copy()?);
        }
        self.follow_catalog(Secret::default())
    }
}

/// The failure of a transaction that has lost the store.
pub(crate) fn rolled_back() -> Failure {
    let message = "the transaction was rolled back: it kept others waiting for too long, \
        or the store had to be opened again";
    Failure::new(SqlState::TRANSACTION_ROLLBACK, message).with_help("run it again")
}
