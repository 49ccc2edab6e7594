//! The memory that all clients share. A long message waits until there is room for it.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;

use oubliette_protocol::SqlState;

use super::fault::{Fault, Result};

/// How long a message waits for room.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// For messages, from their first byte until the next.
pub static MESSAGES: Room = Room::new(128 << 20, 256 << 10);
/// For the text of statements, which takes some hundred times its size while it is planned.
pub static TEXTS: Room = Room::new(1 << 20, 8 << 10);
/// For what clients keep from one message to another.
static KEPT: Room = Room::new(256 << 20, 1 << 20);

/// A counting semaphore of bytes, of which clients take shares. A share that is larger than the
/// room takes all of it.
pub struct Room {
    size: usize,
    /// What each client may have without a share.
    short: usize,
    used: Mutex<usize>,
    freed: Condvar,
}

/// Goes back to its room when dropped.
pub struct Share<'a>(&'a Room, usize);

impl Room {
    const fn new(size: usize, short: usize) -> Self {
        Self { size, short, used: Mutex::new(0), freed: Condvar::new() }
    }

    /// A share of nothing yet.
    pub fn share(&self) -> Share<'_> {
        Share(self, 0)
    }
}

impl Share<'_> {
    /// Makes it a share for so many `bytes`, if there is room for that within `patience`.
    pub fn resize(&mut self, bytes: usize, patience: Duration) -> Result<()> {
        let Self(room, held) = self;
        let wanted = if bytes > room.short { bytes.min(room.size) } else { 0 };
        if wanted == *held {
            return Ok(());
        }
        let is_full = |used: &mut usize| *used - *held + wanted > room.size;
        let used = room.used.lock().unwrap_or_else(PoisonError::into_inner);
        let waited = room.freed.wait_timeout_while(used, patience, is_full);
        let (mut used, _) = waited.unwrap_or_else(PoisonError::into_inner);
        if is_full(&mut used) {
            let message = "the proxy's other clients are using the memory that this needs";
            let fault = Fault::new(SqlState::OUT_OF_MEMORY, message);
            return Err(fault.map(|it| it.with_help("try again, or send shorter statements")));
        }
        (*used, *held) = (*used - *held + wanted, wanted);
        room.freed.notify_all();
        Ok(())
    }
}

/// The share for something that a client keeps. It does not wait, since others may keep theirs.
pub struct Kept(Share<'static>);

impl Default for Kept {
    fn default() -> Self {
        Self(KEPT.share())
    }
}

impl Kept {
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        self.0.resize(bytes, Duration::ZERO)
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        // There is always room for less.
        let _ = self.resize(0, Duration::ZERO);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_texts_take_turns_and_short_ones_never_wait() {
        let room = Room::new(1 << 20, 1000);
        let (mut first, mut second) = (room.share(), room.share());
        assert!(first.resize(2 << 20, Duration::ZERO).is_ok());
        assert!(second.resize(1000, Duration::ZERO).is_ok());
        assert!(second.resize(2 << 20, Duration::ZERO).is_err());
        drop(first);
        assert!(second.resize(2 << 20, Duration::ZERO).is_ok());
    }
}
