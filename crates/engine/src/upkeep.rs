use oubliette_protocol::Result;
use oubliette_protocol::upkeep::{Reply, Request};

use crate::Engine;
use crate::caller::Handled;

/// What a session keeps between two requests of upkeep. Any other request drops it.
pub(crate) enum Transfer {}

impl Engine {
    /// For the owner alone, and never while a transaction is open.
    pub(crate) fn upkeep(
        &mut self,
        request: Request,
        _transfer: Option<Transfer>,
    ) -> Result<Handled<Reply, Transfer>> {
        match request {}
    }
}
