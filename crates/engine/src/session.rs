use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use oubliette_pager::Pager;
use oubliette_primitives::{Buffer, Byte, Result, Rows, Secret, SecretBytes};
use oubliette_protocol::message::{CHUNK_BYTES, Cells, Destination, UserName};
use oubliette_tables::{Drawn, Load};

use crate::transaction::Stage;
use crate::users::Badge;
use crate::{Seat, documents, upkeep, volume};

/// Tells a session from all others of this process. It is public, as a connection is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SessionId(u64);

impl SessionId {
    /// One that was never given out before.
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }

    /// The number by which the owner knows it.
    pub fn number(self) -> u64 {
        self.0
    }
}

/// What the engine remembers of one client between its requests.
pub struct Session {
    pub(crate) id: SessionId,
    pub(crate) badge: Badge,
    pub(crate) stage: Stage,
    pub(crate) transfer: Option<Transfer>,
    pub(crate) drawn: Drawn,
    /// The opening of the store that its last request went to.
    pub(crate) opening: u64,
    pub(crate) seat: Arc<Seat>,
}

/// Data on its way in or out.
pub(crate) enum Transfer {
    In(Box<Load<Pager>>, Destination),
    Out(Cursor),
    Documents(documents::Transfer),
    Volume(volume::Transfer),
    Upkeep(upkeep::Transfer),
}

/// A result, and how much of it has been sent.
pub(crate) struct Cursor {
    rows: Rows<Pager>,
    sent: u64,
}

impl Session {
    /// A session for a caller that holds the store's key. All others
    /// [sign in](crate::Engine::sign_in).
    pub fn owner() -> Self {
        Self::new(SessionId::fresh(), Badge::default(), UserName::default())
    }

    pub(crate) fn new(id: SessionId, badge: Badge, name: UserName) -> Self {
        let seat = Arc::new(Seat::new(id, name, badge.id.is_zero()));
        Self {
            id,
            badge,
            stage: Stage::Outside,
            transfer: None,
            drawn: Drawn::default(),
            opening: 0,
            seat,
        }
    }

    /// What other threads stop its requests by.
    pub fn seat(&self) -> &Arc<Seat> {
        &self.seat
    }

    /// What tells it from other sessions.
    pub fn id(&self) -> SessionId {
        self.id
    }

    /// The user's number, which no other user of the store ever has. The owner's is zero.
    pub fn user(&self) -> Secret<u64> {
        self.badge.id
    }

    /// Drops any result or import, and with it the session's hold on the pager. The session may
    /// then go on with the engine of a reopened store.
    pub fn abandon_transfer(&mut self) {
        self.transfer = None;
    }

    /// Gives the first chunk of `rows`, and keeps the rest for later.
    pub(crate) fn start_result(&mut self, rows: Rows<Pager>) -> Result<Cells> {
        self.continue_result(Cursor { rows, sent: 0 })
    }

    /// Gives the next chunk of a result, and keeps the rest for later.
    pub(crate) fn continue_result(&mut self, Cursor { mut rows, sent }: Cursor) -> Result<Cells> {
        let count = (rows.len() - sent).min((CHUNK_BYTES / rows.width()).max(1) as u64);
        let mut chunk = Buffer::zeroed(count as usize * rows.width())?;
        rows.read(sent, &mut chunk)?;
        if sent + count < rows.len() {
            self.transfer = Some(Transfer::Out(Cursor { rows, sent: sent + count }));
        }
        Ok(release(&chunk))
    }
}

/// Lets secret bytes into a reply. Nothing may look at them afterwards.
pub(crate) fn release(bytes: &[Byte]) -> Cells {
    bytes.declassify("a result, on its way to the user who asked").into()
}
