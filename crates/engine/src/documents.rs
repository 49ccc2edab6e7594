use oubliette_pager::Pager;
use oubliette_primitives::MemoryId;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_protocol::Result;
use oubliette_protocol::documents::*;

use crate::caller::{Caller, Handled};

/// What a session keeps between two requests about documents. Any other request drops it.
pub(crate) enum Transfer {}

pub(crate) struct Documents;

impl Documents {
    /// Those that were saved under `id`, or none. No ORAM is opened before it is used.
    pub fn open(_pager: &Pager, _id: Option<MemoryId>, _rng: &mut impl CryptoRng) -> Result<Self> {
        Ok(Self)
    }

    /// The name to open them by. Writes nothing if nothing has changed.
    pub fn save(&mut self) -> Result<Option<MemoryId>> {
        Ok(None)
    }

    /// Whether a failure has left things half done.
    pub fn is_broken(&self) -> bool {
        false
    }

    pub fn status(&self) -> Option<Status> {
        None
    }

    pub fn handle(
        &mut self,
        request: Request,
        _transfer: Option<Transfer>,
        _caller: Caller<'_>,
    ) -> Result<Handled<Reply, Transfer>> {
        match request {}
    }
}
