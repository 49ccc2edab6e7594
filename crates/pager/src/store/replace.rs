//! Writing a whole store anew, past the end of the old one: under another key, or from a backup.

use std::sync::Arc;

use oubliette_device::Device;
use oubliette_primitives::{Error, Random, Result, as_secret};

use super::{LINEAGE, Store, TreeId};
use crate::backup::{Item, damaged};
use crate::budget::Budget;
use crate::cipher::Cipher;
use crate::failure::from_device;
use crate::header::{self, Header, LOG_START};
use crate::segments::Segments;
use crate::{Key, RestoreKeys, StoreId};

/// How far a restore has come.
pub struct Replacement {
    /// The generation of the commit that it replaces, or zero if none opens.
    replaced: u64,
    /// The memory that pages now belong to.
    memory: Option<TreeId>,
}

impl Store {
    pub fn rekey(&mut self, key: &Key) -> Result<()> {
        if self.trees.all().any(|tree| tree.lent) || self.log.segments()?.is_held() {
            return Err(Error::Invalid("cannot change the key during a loan or a snapshot"));
        }
        self.require_checkpoint()?;
        self.open_all()?;
        self.log.leave_behind()?;
        self.log.change_key(key);
        self.evacuate()?;
        self.log.forget_former_key();
        self.supersede()
    }

    /// An empty store that no header leads to yet.
    pub fn replace(
        mut device: Box<dyn Device>,
        id: StoreId,
        keys: &RestoreKeys,
        budget: Arc<Budget>,
        random: Random,
    ) -> Result<(Self, Replacement)> {
        let size = device.size().map_err(from_device)?;
        let fitting = keys.former.iter().chain([keys.new]).filter(|_| size >= LOG_START);
        let replaced = header::latest(&mut *device, id, fitting)?.map_or(0, |run| run.last);
        let mut store = Self::new(device, Cipher::new(keys.new, id, random), None, budget)?;
        store.log.leave_behind()?;
        if header::identify(store.log.device()).ok() != Some(id) {
            header::write_label(store.log.device(), id)?;
        }
        Ok((store, Replacement { replaced, memory: None }))
    }

    pub fn rebuild(&mut self, state: &mut Replacement, item: Item) -> Result<()> {
        self.add(state, item).map_err(|error| match error {
            Error::Invalid(_) | Error::OutOfRange => damaged(),
            other => other,
        })
    }

    fn add(&mut self, state: &mut Replacement, item: Item) -> Result<()> {
        match item {
            Item::Commit { run, root, first_vacancy, lineage_len } => {
                let latest = run.last.max(state.replaced);
                if latest > u64::MAX / 2 {
                    return Err(damaged());
                }
                // The new header must outrank the replaced one, and lie in the other sector.
                self.least_generation = latest + 1 + (latest - state.replaced) % 2;
                self.header = Header { run, root, first_vacancy, ..self.header };
                state.memory = Some(LINEAGE);
                self.resize(LINEAGE, lineage_len)
            }
            Item::Entry(entry) => self.append_entry(entry).map(|memory| state.memory = memory),
            Item::Page(index, bytes) => {
                let memory = state.memory.ok_or_else(damaged)?;
                let start = index.checked_mul(self.trees[memory].shape.page_size);
                self.write(memory, start.ok_or_else(damaged)?, as_secret(bytes))
            }
            Item::End => Ok(()),
        }
    }

    /// Commits what was written past the old store, erases that, and moves into its room.
    pub fn supersede(&mut self) -> Result<()> {
        self.changed = true;
        self.commit()?;
        self.log.erase_all_but(&self.header)?;
        if self.log.condemn(Segments::condemn_outliers)? {
            self.evacuate()?;
            self.changed = true;
            self.commit()?;
        }
        Ok(())
    }
}
