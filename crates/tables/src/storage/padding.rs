//! The bound on the padding that users may have stored, and giving back its room.

use oubliette_primitives::{Choice, Persistent, Result};
use oubliette_protocol::{Failure, require};

use crate::catalog::Catalog;
use crate::storage::table::Storage;

/// How many rows of padding one statement may store.
#[derive(Clone, Copy)]
pub(crate) struct PaddingLimit {
    pub max_pad: u64,
    /// The store's owner has no bound.
    pub is_owner: Choice,
}

impl PaddingLimit {
    /// # Leakage
    /// Over the bound, whether the statement is the owner's.
    pub(crate) fn check(self, rows: u64) -> Result<(), Failure> {
        require(self.is_owner | Choice::new(rows <= self.max_pad), || {
            let most = self.max_pad;
            Failure::denied(format!(
                "permission denied: a padding of {rows} rows is over the store's max_pad of {most}"
            ))
            .with_help("use a smaller pad, or have the store's owner run SET max_pad = ROWS")
        })
    }
}

impl Catalog {
    /// Sets the bound, and [shrinks](crate::storage::size::Size::within) each table that padding has grown.
    pub(crate) fn bound_padding<S: Persistent>(
        &mut self,
        max_pad: u64,
        storage: &mut Storage<S>,
    ) -> Result<()> {
        self.max_pad = Some(max_pad);
        // The bound is saved with the first shelf.
        self.unsaved.insert(0);
        for at in 0..self.tables.len() {
            if self.schemas[at].pad.is_none() {
                self.close_crowded_indexes(storage.forest)?;
                self.change(at).1.size = self.tables[at].size.within(max_pad);
                self.tidy(at, storage)?;
            }
        }
        Ok(())
    }
}
