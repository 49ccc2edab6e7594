use oubliette_pager::{Snapshot, Step};
use oubliette_protocol::upkeep::{Reply, Request};
use oubliette_protocol::{Failure, Result, SqlState};

use crate::caller::Handled;
use crate::{Engine, Session};

/// What a session keeps between two requests of upkeep. Any other request drops it.
pub(crate) type Transfer = Box<Snapshot>;

impl Engine {
    /// For the owner alone, and never while a transaction is open.
    pub(crate) fn upkeep(
        &mut self,
        request: Request,
        transfer: Option<Transfer>,
    ) -> Result<Handled<Reply, Transfer>> {
        let mut snapshot = match request {
            Request::Verify => Box::new(self.pager.begin_verify()?),
            Request::Backup => Box::new(self.pager.begin_backup()?),
            Request::Continue => transfer.ok_or_else(|| {
                Failure::new(SqlState::PROTOCOL_VIOLATION, "no backup or check is under way")
                    .with_help("the store was opened again meanwhile; start over")
            })?,
        };
        let Step { bytes, done, total, finished, .. } = snapshot.advance()?;
        let reply = Reply::Step { bytes: bytes.into(), done, total, finished };
        Ok(Handled { reply, transfer: (!finished).then_some(snapshot), commit: false })
    }
}

impl Session {
    /// Takes its rights over other sessions from one that is about to be dropped.
    pub fn expire(&self) {
        self.seat.disown();
    }

    /// Signs the session out if it is the owner's, whose proof a new key has made worthless.
    ///
    /// # Leakage
    /// Nothing.
    pub fn expire_if_owner(&mut self) {
        // No user ever gets this number, and none has the owner's stamp.
        self.badge.id.is_zero().assign(&mut self.badge.id, u64::MAX.into());
        self.seat.disown();
    }
}
