//! Writing the file of a backup.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use oubliette_pager::{BACKUP_HEAD_LEN, BackupReader, Key, StoreId, identify_backup};
use oubliette_protocol::Result;
use tempfile::NamedTempFile;

use crate::Fingerprint;
use crate::error::{bad_argument, file_failure};
use crate::trust::{Keys, sync_folder};

/// A backup that is checked as it is written, under a name of its own until it is whole.
pub(super) struct Draft {
    path: PathBuf,
    folder: PathBuf,
    file: NamedTempFile,
    store: StoreId,
    keys: Keys,
    /// The first bytes tell which key it needs.
    reader: Option<BackupReader>,
}

impl Draft {
    pub fn new(path: &Path, store: Fingerprint, keys: Keys) -> Result<Self> {
        let failed = |error| file_failure(path, error);
        if let Some(other) = in_the_way(path, store).map_err(failed)? {
            return Err(bad_argument(format!("{} exists, and is {other}", path.display()))
                .with_help("nothing was written; choose another name"));
        }
        // A link is followed, so that what it names is replaced and it stays a link.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(failed)?;
        let folder = path.parent().unwrap_or(&path).to_owned();
        let file =
            tempfile::Builder::new().prefix("backup-").suffix(".partial").tempfile_in(&folder);
        let file = file.map_err(|error| file_failure(&path, error))?;
        Ok(Self { path, folder, file, store: StoreId(store.0), keys, reader: None })
    }

    pub fn push(&mut self, bytes: &[u8]) -> Result<()> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            None => {
                let key =
                    key_of(bytes, self.store, &self.keys).ok_or_else(|| self.keys.misfit())?;
                self.reader.insert(BackupReader::new(self.store, key))
            }
        };
        reader.check(bytes)?;
        self.file.as_file().write_all(bytes).map_err(|error| file_failure(&self.path, error))
    }

    /// Gives the size.
    pub fn finish(self) -> Result<u64> {
        self.reader.ok_or_else(|| self.keys.misfit())?.finish()?;
        let steps = || {
            self.file.as_file().sync_all()?;
            let size = self.file.persist(&self.path)?.metadata()?.len();
            sync_folder(&self.folder).map(|()| size)
        };
        steps().map_err(|error: io::Error| file_failure(&self.path, error))
    }
}

/// What is at `path`, unless that is nothing, an empty file or a backup of `store`. A slip must not
/// cost a key, a store or the only backup of another.
fn in_the_way(path: &Path, store: Fingerprint) -> io::Result<Option<&'static str>> {
    let head = match fs::metadata(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Ok(found) if !found.is_file() => return Ok(Some("not a backup")),
        _ => read_some(&File::open(path)?, BACKUP_HEAD_LEN)?,
    };
    Ok(match identify_backup(&head) {
        Ok(StoreId(found)) => (found != store.0).then_some("a backup of another store"),
        Err(_) => (!head.is_empty()).then_some("not a backup of this store"),
    })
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
