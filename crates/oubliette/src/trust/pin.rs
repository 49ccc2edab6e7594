use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use oubliette_engine::Custody;
use oubliette_pager::Position;
use oubliette_primitives::{Error, Stop};
use oubliette_protocol::Result;

use super::files;
use super::pin_file::Saved;
use crate::error::file_failure;

const FILE: &str = "pin";

/// The last commit that this client saw of a store, and the ORAMs that it can vouch for.
///
/// An ORAM leaves the list on disk before its first access, and returns only with a clean stop.
/// So however a process ends, and whatever the host then drops, an ORAM on the list has never
/// shown the positions that it has at the pinned commit.
pub(crate) struct Pin {
    file: PathBuf,
    saved: Option<Saved>,
    checked_out: BTreeSet<u64>,
    /// Two copies of a store share one pin, and must not both be vouched for.
    _lock: File,
}

impl Pin {
    pub(super) fn file(folder: &Path) -> PathBuf {
        folder.join(FILE)
    }

    /// A write in progress leaves the commit before it, so reading needs no lock.
    pub(super) fn peek(folder: &Path) -> Result<Option<Position>> {
        Ok(Saved::read(&Self::file(folder))?.map(|saved| saved.position))
    }

    pub(super) fn lock(folder: &Path, patience: Duration) -> Result<Self> {
        let path = folder.join("lock");
        let lock = files::create_folder(folder)
            .and_then(|()| File::create(&path))
            .map_err(|error| file_failure(&path, error))?;
        files::wait_for(patience, || match lock.try_lock() {
            Ok(()) => Ok(Some(())),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(file_failure(&path, error)),
        })?;
        let file = Self::file(folder);
        let saved = Saved::read(&file)?;
        Ok(Self { file, saved, checked_out: BTreeSet::new(), _lock: lock })
    }

    /// The pinned commit, unless this client has never seen the store.
    pub fn position(&self) -> Option<Position> {
        self.saved.as_ref().map(|saved| saved.position)
    }

    /// Pins a commit that was found in the store. If it is not the pinned one, then someone has
    /// used the store unseen, and no ORAM can be vouched for.
    pub fn adopt(&mut self, position: Position) -> Result<()> {
        if self.position() == Some(position) {
            return Ok(());
        }
        self.save(position, BTreeSet::new())
    }

    /// Pins a commit with an empty list, and takes as long whether or not that is a change.
    pub fn rewrite(&mut self, position: Position) -> Result<()> {
        self.write(position, BTreeSet::new())
    }

    /// Empties the list, before the store is used where its ORAMs cannot be kept track of.
    pub fn vouch_for_nothing(&mut self) -> Result<()> {
        self.position().map_or(Ok(()), |position| self.save(position, BTreeSet::new()))
    }

    /// Pins a commit that this process made.
    pub fn advance(&mut self, position: Position) -> Result<()> {
        self.save(position, self.clean())
    }

    /// Pins this process's last commit, which no access may follow.
    pub fn release(&mut self, position: Position) -> Result<()> {
        let returned = std::mem::take(&mut self.checked_out);
        self.save(position, &self.clean() | &returned)
    }

    /// Gives up on the ORAMs that were in use, whose last accesses a failure has undone.
    pub fn write_off(&mut self) {
        self.checked_out.clear();
    }

    fn clean(&self) -> BTreeSet<u64> {
        self.saved.as_ref().map(|saved| saved.clean.clone()).unwrap_or_default()
    }

    fn save(&mut self, position: Position, clean: BTreeSet<u64>) -> Result<()> {
        match self.saved.as_mut().filter(|saved| saved.clean == clean) {
            Some(saved) if saved.position == position => Ok(()),
            Some(saved) if saved.position.generation() < position.generation() => {
                saved.move_on(&self.file, position)
            }
            _ => self.write(position, clean),
        }
    }

    fn write(&mut self, position: Position, clean: BTreeSet<u64>) -> Result<()> {
        self.saved = Some(Saved::write(&self.file, position, clean)?);
        Ok(())
    }
}

impl Custody for Pin {
    fn check_out(&mut self, oram: u64) -> oubliette_primitives::Result<Stop> {
        let mut clean = self.clean();
        let vouched = clean.remove(&oram);
        let unsaved = |failure: oubliette_protocol::Failure| Error::Storage(failure.message);
        if let Some(position) = self.position() {
            self.save(position, clean).map_err(unsaved)?;
        }
        self.checked_out.insert(oram);
        Ok(if vouched { Stop::Clean } else { Stop::Unclean })
    }
}
