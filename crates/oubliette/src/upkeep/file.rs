//! Writing the file of a backup.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use oubliette_pager::{BACKUP_HEAD_LEN, BackupReader, Key, Position, StoreId, identify_backup};
use oubliette_protocol::{Failure, Result};
use tempfile::NamedTempFile;

use crate::Fingerprint;
use crate::error::{bad_argument, file_failure};
use crate::trust::{Keys, sync_folder};

/// A backup that is checked as it is written, under a name of its own until it is whole.
pub(super) struct Draft {
    path: PathBuf,
    folder: PathBuf,
    file: NamedTempFile,
    /// The commit of the backup that it is to replace.
    replaced: Position,
    checker: Checker,
}

/// Checks a backup as it comes.
pub(super) struct Checker {
    store: StoreId,
    keys: Keys,
    /// The first bytes tell which key it needs.
    reader: Option<BackupReader>,
}

impl Checker {
    pub fn new(store: Fingerprint, keys: Keys) -> Self {
        Self { store: StoreId(store.0), keys, reader: None }
    }

    pub fn check(&mut self, bytes: &[u8]) -> Result<()> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            None => {
                let key =
                    key_of(bytes, self.store, &self.keys).ok_or_else(|| self.keys.misfit())?;
                self.reader.insert(BackupReader::new(self.store, key))
            }
        };
        Ok(reader.check(bytes)?)
    }

    pub fn finish(self) -> Result<BackupReader> {
        let reader = self.reader.ok_or_else(|| self.keys.misfit())?;
        reader.finish()?;
        Ok(reader)
    }
}

impl Draft {
    pub fn new(path: &Path, store: Fingerprint, keys: Keys) -> Result<Self> {
        let failed = |error| file_failure(path, error);
        let replaced = commit_at(path, StoreId(store.0), &keys)?;
        // A link is followed, so that what it names is replaced and it stays a link.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
        let folder = path.parent().unwrap_or(&path).to_owned();
        let file =
            tempfile::Builder::new().prefix("backup-").suffix(".partial").tempfile_in(&folder);
        let file = file.map_err(|error| file_failure(&path, error))?;
        Ok(Self { path, folder, file, replaced, checker: Checker::new(store, keys) })
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        self.checker.check(bytes)?;
        self.file.as_file().write_all(bytes).map_err(|error| file_failure(&self.path, error))
    }

    /// Gives the size.
    pub fn finish(self) -> Result<u64> {
        if !self.checker.finish()?.descends_from(&self.replaced) {
            return Err(in_the_way(&self.path, "a backup with changes that this store lacks"));
        }
        let steps = || {
            self.file.as_file().sync_all()?;
            let size = self.file.persist(&self.path)?.metadata()?.len();
            sync_folder(&self.folder).map(|()| size)
        };
        steps().map_err(|error: io::Error| file_failure(&self.path, error))
    }
}

/// The commit of the backup of `store` at `path`, or none if there is no file or an empty one. It
/// fails for anything else: a slip must not cost a key, a store or the only backup of another.
fn commit_at(path: &Path, store: StoreId, keys: &Keys) -> Result<Position> {
    let head = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Ok(found) if !found.is_file() => return Err(in_the_way(path, "not a backup")),
        _ => File::open(path).and_then(|file| read_some(&file, BACKUP_HEAD_LEN)),
    };
    let head = head.map_err(|error| file_failure(path, error))?;
    match identify_backup(&head) {
        _ if head.is_empty() => Ok(Position::NONE),
        Err(_) => Err(in_the_way(path, "not a backup of this store")),
        Ok(found) if found != store => Err(in_the_way(path, "a backup of another store")),
        Ok(_) => {
            let opened = keys.all().iter().find_map(|key| {
                let mut reader = BackupReader::new(store, key);
                reader.check(&head).ok().and(reader.position())
            });
            opened.ok_or_else(|| in_the_way(path, "a backup that no key here opens"))
        }
    }
}

fn in_the_way(path: &Path, what: &str) -> Failure {
    bad_argument(format!("{} exists, and is {what}", path.display()))
        .with_help("nothing was written; choose another name")
}

/// The key that opens the backup with this start.
pub(super) fn key_of<'a>(start: &[u8], store: StoreId, keys: &'a Keys) -> Option<&'a Key> {
    let head = start.get(..BACKUP_HEAD_LEN)?;
    keys.all().iter().find(|key| BackupReader::new(store, key).check(head).is_ok())
}

pub(super) fn read_some(file: &File, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most);
    file.take(most as u64).read_to_end(&mut bytes).map(|_| bytes)
}
