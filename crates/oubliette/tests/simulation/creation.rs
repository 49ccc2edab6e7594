//! Creating a store, and what its owner does if that is cut short.

use std::fs;

use oubliette::{Result, Store};
use oubliette_device::MemoryDevice;
use oubliette_pager::identify;

use crate::owner::Owner;
use crate::scene::Access;

#[derive(Clone, Copy, PartialEq)]
pub enum Creation {
    /// Nothing is in the way.
    ToDo,
    /// It failed, and may have left a whole store or part of one.
    InDoubt,
    Done,
}

impl Owner<'_> {
    pub fn create(&mut self) -> Result<Store> {
        let created = self.options().create(self.location());
        if created.is_err() && self.host.state().failed {
            self.check_remains();
        }
        created
    }

    /// As the manual says: takes the store if it was complete, and otherwise starts again on an
    /// empty directory.
    pub fn resume_creation(&mut self) -> Result<Store> {
        match self.reach() {
            Err(_) if !self.host.state().failed => self.tally.count("half-made stores given up"),
            found => {
                return found.inspect(|_| self.tally.count("unacknowledged stores found whole"));
            }
        }
        let _ = fs::remove_dir_all(self.folder.join("store"));
        self.host.state().disk.tamper(Vec::clear);
        self.host.state().sealed.clear();
        self.creation = Creation::ToDo;
        self.create()
    }

    /// There is never a store without a key, and a process that can still tidy up leaves no store.
    fn check_remains(&mut self) {
        let (disk, file) = (self.host.state().disk.clone(), self.folder.join("store/store"));
        if let Ok(id) = identify(&mut MemoryDevice::from(disk.snapshot())) {
            let key = self.folder.join("home/stores").join(hex::encode(id.0)).join("key");
            assert!(key.exists(), "a store was begun before its key was kept");
        }
        self.tally.count("creations cut short");
        self.creation = Creation::InDoubt;
        let is_out = self.host.state().outage.is_some();
        match (self.access, disk.has_crashed()) {
            (Access::Enclave, has_crashed) if has_crashed || is_out => {}
            // A power cut may yet bring it back.
            (Access::Enclave, _) => assert!(disk.snapshot().is_empty(), "a store was left"),
            // A process that had died would not have removed the file.
            (_, true) => fs::write(file, "").unwrap(),
            (_, false) => {
                assert!(!file.exists(), "a store was left");
                disk.tamper(Vec::clear);
                self.creation = Creation::ToDo;
            }
        }
    }
}
