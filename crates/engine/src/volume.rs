use oubliette_pager::Pager;
use oubliette_primitives::MemoryId;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_protocol::Result;
use oubliette_protocol::volume::*;

use crate::caller::{Caller, Handled};

/// What a session keeps between two requests about volumes. Any other request drops it.
pub(crate) enum Transfer {}

pub(crate) struct Volumes;

impl Volumes {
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

    pub fn shapes(&self) -> Vec<Shape> {
        Vec::new()
    }

    pub fn handle(
        &mut self,
        request: Request,
        _transfer: Option<Transfer>,
        _caller: Caller<'_>,
    ) -> Result<Handled<Reply, Transfer>> {
        match request {}
    }

    /// Carries out accesses in order, each for the user of that number. The engine then commits.
    pub fn serve(
        &mut self,
        batch: Vec<(oubliette_primitives::Secret<u64>, Access)>,
        _custody: &mut dyn crate::Custody,
    ) -> Result<Vec<Result<Answer>>> {
        Ok(batch
            .iter()
            .map(|_| Err(oubliette_protocol::Failure::unsupported("a volume")))
            .collect())
    }
}
