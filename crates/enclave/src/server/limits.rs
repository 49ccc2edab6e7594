//! How the enclave's threads and memory are shared out.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use oubliette_channel::MAX_MESSAGE_BYTES;
use oubliette_engine::Patience;
use oubliette_protocol::message::CHUNK_BYTES;

use crate::platform::{HEAP_BYTES, MAX_CORES, THREADS, added_budget};

/// The longest call before signing in, which is a key with all its predecessors.
pub(super) const ANONYMOUS_CALL_BYTES: usize = 5 << 10;
/// The longest call or reply that always has room: any chunk of an import is shorter.
const SHORT_CALL_BYTES: usize = CHUNK_BYTES + (65 << 10);
/// The longest call that is decoded before its turn.
pub(super) const TINY_CALL_BYTES: usize = 64;
/// The longest query that gives way to others, and how many times its size it may take decoded.
pub(super) const YIELDING_CALL_BYTES: usize = 64 << 10;
pub(super) const DECODED_PER_ENCODED: usize = 20;
/// What the one call that is running may take once it is decoded: its plan, copies of its values,
/// and its reply until that is sealed.
const DECODED_CALL_BYTES: usize = 100 << 20;
/// What the engine keeps outside its budget, at most: the users, three copies of the grants on
/// tables, and the state of each volume.
const RESIDENT_BYTES: usize = 64 << 20;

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
    /// The memory that all long replies share until their clients have read them.
    pub long_reply_bytes: usize,
    /// How long a transaction may sit idle while others wait for it, by the host's clock.
    pub idle_transaction: Duration,
    /// How long a transaction may keep others waiting in all, busy or not.
    pub longest_transaction: Duration,
    /// The most room on the device for one statement's scratch, if not the engine's default.
    pub spill_bytes: Option<u64>,
    /// How many attempts to sign in may fail in a row before later ones have to wait.
    pub free_guesses: u32,
    /// The time between two attempts from then on, by the host's clock.
    pub guess_interval: Duration,
}

const IMAGE: Limits = Limits {
    // For 256 clients, and some to spare, so that the owner can still come in and revoke.
    connections: 264,
    engine_bytes: 96 << 20,
    long_call_bytes: 2 * MAX_MESSAGE_BYTES,
    long_reply_bytes: MAX_MESSAGE_BYTES,
    idle_transaction: Patience::DEFAULT.idle,
    longest_transaction: Patience::DEFAULT.total,
    spill_bytes: None,
    // An attempt counts as a guess until it has succeeded, and all clients may come at once.
    free_guesses: 300,
    guess_interval: Duration::from_millis(100),
};

const _: () = {
    assert!(IMAGE.connections + MAX_CORES < THREADS);
    assert!(IMAGE.connections < IMAGE.free_guesses as usize);
    // A connection holds a short call or a chunk of a result, and a record of the channel.
    let connections = IMAGE.connections * (SHORT_CALL_BYTES + (80 << 10));
    let long = IMAGE.long_call_bytes + IMAGE.long_reply_bytes;
    let engine = IMAGE.engine_bytes + RESIDENT_BYTES + DECODED_CALL_BYTES;
    assert!(engine + long + connections < HEAP_BYTES);
};

impl Default for Limits {
    /// The limits that fit the image.
    fn default() -> Self {
        Self { engine_bytes: IMAGE.engine_bytes + added_budget(), ..IMAGE }
    }
}

/// The share of a pool that a message of this size needs.
pub(super) fn share_for(bytes: usize) -> usize {
    if bytes > SHORT_CALL_BYTES { bytes.min(MAX_MESSAGE_BYTES) } else { 0 }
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
