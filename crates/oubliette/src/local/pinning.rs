//! Pinning the commits of a store in this process. The pin's sync comes after a turn, so that the
//! next request can run meanwhile.

use std::sync::{Mutex, MutexGuard, PoisonError};

use oubliette_engine::Custody;
use oubliette_pager::Position;
use oubliette_primitives::Stop;
use oubliette_protocol::Result;

use crate::trust::Pin;

pub(super) struct Pinning {
    pin: Mutex<Pin>,
    /// The last commit, which may be yet to be pinned.
    newest: Mutex<Position>,
}

impl Pinning {
    pub fn new(pin: Pin, newest: Position) -> Self {
        Self { pin: pin.into(), newest: newest.into() }
    }

    pub fn pin(&self) -> MutexGuard<'_, Pin> {
        lock(&self.pin)
    }

    /// Comes at the end of each turn.
    pub fn note(&self, newest: Position) {
        *lock(&self.newest) = newest;
    }

    /// Comes before each reply, so that nobody hears of a commit that is not pinned.
    pub fn catch_up(&self) -> Result<()> {
        let heard = lock(&self.newest).generation();
        let mut pin = self.pin();
        if pin.position().is_some_and(|pinned| pinned.generation() >= heard) {
            return Ok(());
        }
        let newest = *lock(&self.newest);
        pin.advance(newest).map_err(|failure| {
            failure.with_help("the change was made, but a rollback of it could go unnoticed")
        })
    }
}

impl Custody for &Pinning {
    fn check_out(&mut self, oram: u64) -> oubliette_primitives::Result<Stop> {
        self.pin().check_out(oram)
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
