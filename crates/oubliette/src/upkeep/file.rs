//! Writing and reading the file of a backup.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Read, Seek, Write};
use std::path::{Path, PathBuf};

use oubliette_pager::{BACKUP_HEAD_LEN, BackupReader, Key, StoreId, identify_backup};
use oubliette_protocol::message::CHUNK_BYTES;
use oubliette_protocol::{Failure, Result};
use tempfile::NamedTempFile;

use crate::Fingerprint;
use crate::error::{bad_argument, file_failure};
use crate::trust::{Home, Keys, sync_folder};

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
fn key_of<'a>(start: &[u8], store: StoreId, keys: &'a Keys) -> Option<&'a Key> {
    let head = start.get(..BACKUP_HEAD_LEN)?;
    keys.all().iter().find(|key| BackupReader::new(store, key).check(head).is_ok())
}

fn read_some(file: &File, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(most);
    file.take(most as u64).read_to_end(&mut bytes).map(|_| bytes)
}

/// A backup that has been found whole.
pub(crate) struct Backup {
    path: PathBuf,
    file: File,
    pub fingerprint: Fingerprint,
    /// The key that it was made under.
    pub key: Key,
    /// All the keys of its store. Some may not be saved yet.
    pub keys: Keys,
}

impl Backup {
    pub(super) fn check(path: &Path, home: &Home, key_file: Option<&Path>) -> Result<Self> {
        let failed = |error| file_failure(path, error);
        let refused = |failure: Failure| {
            failure.at(path.display()).with_help("nothing was changed; use another backup")
        };
        let file = File::open(path).map_err(failed)?;
        let head = read_some(&file, BACKUP_HEAD_LEN).map_err(failed)?;
        let store = identify_backup(&head).map_err(|error| refused(error.into()))?;
        let fingerprint = Fingerprint(store.0);
        let mut keys = home.keys(fingerprint)?;
        let offered = key_file.map(Keys::listed_in).transpose()?.unwrap_or_default();
        let is_known = offered.iter().any(|key| keys.has(key));
        keys.learn(&offered);
        keys.newest().map_err(|failure| {
            failure.with_help("pass the store's key file with --key, or copy it there")
        })?;
        let key = key_of(&head, store, &keys).cloned().ok_or_else(|| {
            Failure::untrusted("the backup is damaged, or was made under a key that is not here")
                .at(path.display())
                .with_help("nothing was changed; pass the store's newest key file with --key")
        })?;
        // The store is about to be encrypted under the last of them.
        if let Some(file) = key_file.filter(|_| !is_known && !offered.iter().any(|it| it.is(&key)))
        {
            return Err(Failure::untrusted("the file holds no key of this store")
                .at(file.display())
                .with_help("nothing was changed; leave out --key, since the key is already here"));
        }

        let mut reader = BackupReader::new(store, &key);
        let backup = Self { path: path.into(), file, fingerprint, key, keys };
        backup.stream(|bytes| reader.check(bytes).map_err(|error| refused(error.into())))?;
        reader.finish().map_err(|error| refused(error.into()))?;
        Ok(backup)
    }

    /// Reads it from the start. It may have changed since, so the receiver must check it again.
    pub fn stream(&self, mut receive: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let failed = |error| file_failure(&self.path, error);
        (&self.file).rewind().map_err(failed)?;
        loop {
            match &read_some(&self.file, CHUNK_BYTES).map_err(failed)?[..] {
                [] => return Ok(()),
                bytes => receive(bytes)?,
            }
        }
    }

    /// The failure of a restore at a `place` that holds something else.
    pub fn misplaced(&self, place: impl std::fmt::Display, holds: &str) -> Failure {
        bad_argument(format!("{place} holds {holds}, and the backup is of {}", self.fingerprint))
            .with_help("nothing was changed; restore into a new directory or an unowned enclave")
    }
}
