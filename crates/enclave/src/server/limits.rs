use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use oubliette_protocol::channel::MAX_MESSAGE_BYTES;
use oubliette_protocol::message::CHUNK_BYTES;

use crate::platform::{HEAP_BYTES, THREADS};

/// The longest call before signing in.
pub(super) const ANONYMOUS_CALL_BYTES: usize = 256;
/// The longest call that always has room: any chunk of an import is shorter.
pub(super) const SHORT_CALL_BYTES: usize = CHUNK_BYTES + (65 << 10);
/// What the one call that is running may take once it is decoded: its plan and copies of its values.
const DECODED_CALL_BYTES: usize = 100 << 20;

/// How a server divides the enclave's threads and memory. Neither can grow.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Limits {
    /// The most connections at once.
    pub connections: usize,
    /// The engine's budget. Every session's results and staged imports count against it, and
    /// spill to the store's device beyond it.
    pub engine_bytes: usize,
    /// The memory that all long calls share while they arrive and wait for their turn.
    pub long_call_bytes: usize,
}

const IMAGE: Limits =
    Limits { connections: 256, engine_bytes: 96 << 20, long_call_bytes: 2 * MAX_MESSAGE_BYTES };

const _: () = {
    assert!(IMAGE.connections < THREADS);
    // A connection holds a short call or a chunk of a result, and a record of the channel.
    let connections = IMAGE.connections * (SHORT_CALL_BYTES + (80 << 10));
    assert!(
        IMAGE.engine_bytes + IMAGE.long_call_bytes + connections + DECODED_CALL_BYTES < HEAP_BYTES
    );
};

impl Default for Limits {
    /// The limits that fit the image.
    fn default() -> Self {
        IMAGE
    }
}

/// An amount that threads take shares of.
pub(super) struct Pool(AtomicUsize);

/// Goes back to its pool when dropped.
pub(super) struct Share<'a>(&'a Pool, usize);

impl Pool {
    pub fn new(amount: usize) -> Self {
        Self(AtomicUsize::new(amount))
    }

    /// A share of `amount`, if that much is left.
    pub fn take(&self, amount: usize) -> Option<Share<'_>> {
        self.0.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(amount)).ok()?;
        Some(Share(self, amount))
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.0.0.fetch_add(self.1, Relaxed);
    }
}
