//! Reading a backup, and what a restore of it would give up.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};

use oubliette_pager::{BACKUP_HEAD_LEN, BackupReader, Key, Position, identify_backup};
use oubliette_protocol::message::CHUNK_BYTES;
use oubliette_protocol::{Failure, Result, SqlState};

use super::file::{key_of, read_some};
use crate::error::{bad_argument, file_failure};
use crate::trust::{Home, Keys};
use crate::{Fingerprint, Options};

/// A backup that has been found whole.
pub(crate) struct Backup {
    path: PathBuf,
    file: File,
    /// It has read to the end, and so knows the backup's history.
    reader: BackupReader,
    pub size: u64,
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

        let (mut reader, mut size) = (BackupReader::new(store, &key), 0);
        stream(path, &file, |bytes| {
            size += bytes.len() as u64;
            reader.check(bytes).map_err(|error| refused(error.into()))
        })?;
        reader.finish().map_err(|error| refused(error.into()))?;
        Ok(Self { path: path.into(), file, reader, size, fingerprint, key, keys })
    }

    /// Reads it from the start. It may have changed since, so the receiver must check it again.
    pub fn stream(&self, receive: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        stream(&self.path, &self.file, receive)
    }

    /// Whether `home` has seen a change that the backup lacks.
    pub fn is_behind(&self, home: &Home) -> Result<bool> {
        Ok(home.pinned(self.fingerprint)?.is_some_and(|pin| !self.reader.descends_from(&pin)))
    }

    /// Fails if, by what `home` knows, a restore at `place` would give up more than it may. If that
    /// `is_vacant`, a store that was last used there may have been moved, and not lost.
    pub fn check_home(
        &self,
        home: &Home,
        place: &[u8],
        is_vacant: bool,
        options: &Options,
    ) -> Result<()> {
        if options.replace {
            return Ok(());
        }
        let store = self.fingerprint;
        let is_known = home.pinned(store)?.is_some();
        let is_elsewhere = match home.last_place(store)? {
            Some(last) => last != place,
            None => is_known && home.store_at(place)? != Some(store),
        };
        if is_elsewhere {
            return Err(needs_replace(
                "the store was last used at another place, and would be refused there from now on",
            ));
        }
        if is_known && is_vacant {
            return Err(needs_replace(
                "the store is gone from this place; if it was moved, it would be refused from now on",
            ));
        }
        if self.is_behind(home)? {
            return Err(needs_replace("the backup lacks changes that this client has seen"));
        }
        Ok(())
    }

    /// Fails unless the backup has all the changes of a store with this last commit.
    pub fn check_store(&self, last: Option<Position>) -> Result<()> {
        match last {
            Some(last) if self.reader.descends_from(&last) => Ok(()),
            Some(_) => Err(needs_replace("the store has changes that the backup lacks")),
            None => Err(needs_replace(
                "no key here opens the store, so it may have changes that the backup lacks",
            )),
        }
    }

    /// The failure of a restore at a `place` that holds something else.
    pub fn misplaced(&self, place: impl std::fmt::Display, holds: &str) -> Failure {
        bad_argument(format!("{place} holds {holds}, and the backup is of {}", self.fingerprint))
            .with_help("nothing was changed; restore into a new directory or an unowned enclave")
    }
}

fn stream(
    path: &Path,
    mut file: &File,
    mut receive: impl FnMut(&[u8]) -> Result<()>,
) -> Result<()> {
    let failed = |error| file_failure(path, error);
    file.rewind().map_err(failed)?;
    loop {
        match &read_some(file, CHUNK_BYTES).map_err(failed)?[..] {
            [] => return Ok(()),
            bytes => receive(bytes)?,
        }
    }
}

fn needs_replace(cause: &str) -> Failure {
    Failure::new(SqlState::NOT_IN_PREREQUISITE_STATE, cause).with_help(
        "nothing was changed; to try the backup, run `oubliette verify --backup FILE`; to go back \
         to it, with the users, passwords and grants that it has, pass --replace",
    )
}
