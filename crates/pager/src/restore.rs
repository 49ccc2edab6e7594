//! Rebuilding a store from a backup.

use std::sync::Arc;

use oubliette_device::Device;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{Random, Result};

use crate::budget::Budget;
use crate::store::{Replacement, Store};
use crate::{BackupReader, Key, Pager, StoreId};

/// The keys that a [`Restore`] needs.
pub struct RestoreKeys<'a> {
    /// The key that the backup was made under.
    pub backup: &'a Key,
    /// The key of the restored store.
    pub new: &'a Key,
    /// Every other key that a store on the device may have.
    pub former: &'a [Key],
}

/// A store that is being built past the end of whatever a device holds, sound or not. It takes the
/// place of that at one stroke, in [`finish`](Self::finish). If it is dropped before, the device is
/// as it was, but for a mended label.
///
/// # Leakage
/// The sizes of the memories, and where they have holes.
pub struct Restore {
    reader: BackupReader,
    pager: Pager,
    replacement: Replacement,
}

impl Restore {
    /// Gets ready for a backup of store `id`.
    pub fn begin(
        device: impl Device + 'static,
        id: StoreId,
        keys: RestoreKeys,
        budget: usize,
        rng: &mut impl CryptoRng,
    ) -> Result<Self> {
        let budget = Arc::new(Budget::new(budget)?);
        let (store, replacement) =
            Store::replace(Box::new(device), id, &keys, budget.clone(), Random::new(rng))?;
        let reader = BackupReader::new(id, keys.backup);
        Ok(Self { reader, pager: Pager::over(store, budget), replacement })
    }

    /// Takes the next bytes of the backup. It fails as a [`BackupReader`] does, and for good.
    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        let Self { reader, pager, replacement } = self;
        pager.with(|store| reader.read(bytes, &mut |item| store.rebuild(replacement, item)))
    }

    /// Commits, and erases what was there. The store descends from the commit that was backed up,
    /// and from none after it. After a crash the device holds either store, whole.
    pub fn finish(self) -> Result<Pager> {
        self.pager.with(|store| {
            self.reader.finish()?;
            store.supersede()
        })?;
        Ok(self.pager)
    }
}
