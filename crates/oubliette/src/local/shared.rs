//! What the sessions on one store in this process share: its engine, and its pin.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use oubliette_engine::{Custody, Engine, Held, Host, NoPin, Patience, Queue};
use oubliette_engine::{Session, SessionId, check_pin};
use oubliette_pager::Pager;
use oubliette_primitives::Error;
use oubliette_protocol::Result;

use super::pinning::Pinning;
use crate::directory::Reopen;

pub(super) struct Shared {
    engine: Engine,
    pager: Pager,
    /// A store in memory has neither.
    directory: Option<(Arc<Pinning>, Reopen)>,
    /// Whether the store has failed, and has not opened again since.
    is_down: Arc<AtomicBool>,
    spill: Option<u64>,
    /// Whether it serves several sessions, and so opens the store again after a failure.
    serving: bool,
}

impl Shared {
    pub fn queue(
        mut engine: Engine,
        pager: Pager,
        directory: Option<(Arc<Pinning>, Reopen)>,
        spill: Option<u64>,
    ) -> Arc<Queue<Self>> {
        engine.limit_spill(spill);
        let is_down = Arc::default();
        let shared = Self { engine, pager, directory, is_down, spill, serving: false };
        Arc::new(Queue::new(shared, Patience::DEFAULT))
    }

    pub fn is_down(&self) -> Arc<AtomicBool> {
        self.is_down.clone()
    }

    pub fn serve(&mut self) {
        self.serving = true;
    }

    pub fn is_serving(&self) -> bool {
        self.serving
    }

    /// The last session to leave makes the clean stop.
    pub fn sign_out(&mut self, session: Session, is_last: bool) -> Result<()> {
        self.with_engine(|engine, custody| engine.sign_out(session, custody))?;
        if is_last { self.stop() } else { Ok(()) }
    }

    /// Makes the clean stop for a process that is about to exit.
    pub fn halt(&mut self) -> Result<()> {
        self.with_engine(Engine::abort)?;
        self.stop().map(|()| self.pager.close())
    }

    fn stop(&mut self) -> Result<()> {
        if let Some((pin, _)) = &mut self.directory {
            self.engine.commit()?;
            pin.pin().release(self.pager.position())?;
        }
        Ok(())
    }

    fn has_failed(&self) -> bool {
        self.serving && self.directory.is_some() && self.engine.is_broken()
    }

    /// Drops all that was not committed. Sessions stay signed in, and lose their transactions.
    fn reopen(&mut self) -> Result<()> {
        let Some((pin, reopen)) = &mut self.directory else { return Ok(()) };
        self.pager.close();
        self.is_down.store(true, Relaxed);
        pin.pin().write_off();
        let (pager, mut random) = reopen()?;
        check_pin(&pager, &self.pager.position().to_bytes().into())?;
        (self.engine, self.pager) = (Engine::open(pager.clone(), &mut &**pin, &mut random)?, pager);
        self.is_down.store(false, Relaxed);
        self.engine.limit_spill(self.spill);
        Ok(())
    }
}

impl Host for Shared {
    fn with_engine<R>(
        &mut self,
        work: impl FnOnce(&mut Engine, &mut dyn Custody) -> Result<R>,
    ) -> Result<R> {
        if self.has_failed() {
            // Work on loan may have met a forgery, of which nobody has heard yet.
            if let Err(forgery @ Error::Untrusted(_)) = self.pager.check() {
                self.pager.close();
                return Err(forgery.into());
            }
            self.reopen()?;
        }
        let Some((pin, _)) = &mut self.directory else { return work(&mut self.engine, &mut NoPin) };
        let outcome = work(&mut self.engine, &mut &**pin);
        pin.note(self.pager.position());
        if outcome.is_err() && self.serving && self.engine.is_broken() {
            // This gives back the room that the failed work took.
            self.pager.close();
        }
        outcome
    }
}

impl Held for Shared {
    fn holder(&self) -> Option<SessionId> {
        self.engine.holder()
    }

    fn has_lent(&self) -> bool {
        self.engine.has_lent()
    }

    fn evict(&mut self) {
        // A failure stops the engine, which the next request is told.
        let _ = self.with_engine(Engine::abort);
    }
}
