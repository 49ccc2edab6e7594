//! The block protocol: a device on the other side of the enclave boundary.
//!
//! The enclave asks and the host answers, one message each way over a stream. A [`RemoteDevice`]
//! holds the store for as long as its stream lasts. [`Connection`] reaches the host's other
//! services, and a [`Server`] answers both.
//!
//! A host in the enclave's own process may also share memory: a read-only mapping of the store, so
//! that reads need no message, and a staging area that carries the bytes of a whole batch of
//! writes. The host makes the writes itself, because a write to a mapping cannot report a full disk.
//!
//! Neither side believes the other: every length is bounded before it is used.

mod client;
mod extents;
mod server;
#[cfg(test)]
mod tests;
mod wire;

pub use client::{Connection, RemoteDevice, Window};
pub use server::{Server, Services, Sharing};

/// The most bytes of the store that one message moves, and the least size of a staging area.
pub const MAX_TRANSFER: usize = 2 << 20;

/// The largest sealed blob, report or quote.
pub const MAX_BLOB: usize = 64 << 10;

/// What a simulator puts in a report in place of the processor's security version.
pub const SIMULATED_CPUSVN: [u8; 16] = *b"simulated SGX\0\0\0";

/// A range of addresses that the host says it shares.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Region {
    /// The first address.
    pub address: u64,
    /// The number of bytes.
    pub len: u64,
}
