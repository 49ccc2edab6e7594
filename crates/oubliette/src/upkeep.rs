//! Verifying, backing up, restoring and rekeying.

mod backup;
mod file;

use std::path::{Path, PathBuf};

use oubliette_protocol::message::{Reply, Request};
use oubliette_protocol::{Failure, upkeep};

pub(crate) use backup::Backup;

use crate::directory::Directory;
use crate::link::unexpected_reply;
use crate::remote::Remote;
use crate::trust::{Home, Keys};
use crate::{Fingerprint, Identity, Options, Result, Store};
use file::{Checker, Draft};

/// Where a store's key is, after a restore or a change of key.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KeyFile {
    /// The store.
    pub fingerprint: Fingerprint,
    /// The one file that must be kept. It opens the store, and every backup made so far.
    pub path: PathBuf,
    /// The store's identity under its newest key.
    pub identity: Identity,
}

impl KeyFile {
    fn of(fingerprint: Fingerprint, keys: &Keys) -> Result<Self> {
        Ok(Self { fingerprint, path: keys.file(), identity: Identity::under(keys.newest()?) })
    }
}

/// A backup that [`Options::verify_backup`] has found whole.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CheckedBackup {
    /// The store that it is of.
    pub fingerprint: Fingerprint,
    /// Its size.
    pub bytes: u64,
    /// Whether this client has seen changes that it lacks.
    pub is_behind: bool,
}

impl Store {
    /// The store's identity under its present key, for its users to [expect](Options::identity).
    pub fn identity(&self) -> Identity {
        self.link.identity()
    }

    /// Reads every page of the last commit from the disk, checks it, and gives the number of bytes.
    /// An enclave serves others meanwhile.
    ///
    /// Fails as [`Untrusted`](crate::ErrorKind::Untrusted) at any damage, and as
    /// [`Denied`](crate::ErrorKind::Denied) for anyone but the owner.
    ///
    /// # Leakage
    /// That the store was checked.
    pub fn verify(&mut self) -> Result<u64> {
        Ok(self.read_every_page(upkeep::Request::Verify, |_| Ok(()))?)
    }

    /// Writes an encrypted, authenticated copy of the last commit to `file`, and gives its size. An
    /// enclave serves others meanwhile, and none of their later changes is in it.
    ///
    /// `file` appears only once it is whole, checked and durable. It may replace an earlier backup
    /// of this store, and no other file that has anything in it. This fails as
    /// [`verify`](Self::verify) does.
    ///
    /// # Leakage
    /// That a backup was made. The file shows the fingerprint, and the number and sizes of pages.
    pub fn backup(&mut self, file: impl AsRef<Path>) -> Result<u64> {
        let mut draft = Draft::new(file.as_ref(), self.fingerprint(), self.backup_keys()?)?;
        self.read_every_page(upkeep::Request::Backup, |bytes| draft.push(bytes))?;
        Ok(draft.finish()?)
    }

    /// As [`backup`](Self::backup), to a stream such as a pipe. It is checked as it is written, and
    /// after a failure it lacks its end, so that no restore accepts it.
    pub fn backup_to(&mut self, mut out: impl std::io::Write) -> Result<u64> {
        let (mut checker, mut size) = (Checker::new(self.fingerprint(), self.backup_keys()?), 0);
        let failed = |error| crate::error::file_failure(Path::new("the backup"), error);
        self.read_every_page(upkeep::Request::Backup, |bytes| {
            size += bytes.len() as u64;
            checker.check(bytes).and_then(|()| out.write_all(bytes).map_err(failed))
        })?;
        checker.finish()?;
        Ok(out.flush().map(|()| size).map_err(failed)?)
    }

    fn backup_keys(&self) -> Result<Keys, Failure> {
        let key_file = self.key_file().ok_or_else(|| {
            owner_only().with_help("a backup needs the store's key file in the home folder")
        })?;
        Keys::read(key_file.parent().unwrap_or(&key_file))
    }

    fn read_every_page(
        &mut self,
        mut request: upkeep::Request,
        mut receive: impl FnMut(&[u8]) -> Result<(), Failure>,
    ) -> Result<u64, Failure> {
        loop {
            let Reply::Upkeep(upkeep::Reply::Step { bytes, done, finished, .. }) =
                self.link.call(Request::Upkeep(request))?
            else {
                return Err(unexpected_reply());
            };
            // The engine would else keep that commit's room until the next request.
            receive(&bytes).inspect_err(|_| _ = self.link.call(Request::Cancel))?;
            if finished {
                return Ok(done);
            }
            request = upkeep::Request::Continue;
        }
    }
}

impl Options {
    /// Reads and checks all of `backup`, as [`restore`](Self::restore) does first, and with the same
    /// keys. It needs no store, and changes nothing, not even in the home folder.
    ///
    /// # Leakage
    /// That the file was read.
    pub fn verify_backup(
        mut self,
        backup: impl AsRef<Path>,
        key_file: Option<&Path>,
    ) -> Result<CheckedBackup> {
        let home = self.owners_home()?;
        let backup = self.checked(backup.as_ref(), &home, key_file)?;
        let is_behind = backup.is_behind(&home)?;
        Ok(CheckedBackup { fingerprint: backup.fingerprint, bytes: backup.size, is_behind })
    }

    /// Makes the store that `backup` holds: in a new or empty directory, in an unowned enclave, or
    /// in place of that same store, sound or damaged. Its key comes from the home folder or from
    /// `key_file`, which is then copied there. A file that has no key of this store is refused.
    ///
    /// The pin moves to the restored store, so this home refuses every other copy from then on.
    /// Without [`replace`](Self::replace) it therefore fails, with code `55000`, if this home last
    /// used the store elsewhere or no longer finds it there, or if the backup lacks changes of the
    /// pin or of the store that is there. Every ORAM gets fresh positions before its next use.
    ///
    /// The whole backup is checked before anything is touched. One that is damaged or cut short, or
    /// that no key opens, is [`Untrusted`](crate::ErrorKind::Untrusted). A crash leaves the old
    /// store or the new one, and the restore can then be run again.
    ///
    /// # Leakage
    /// That a restore was made, and what the backup shows.
    pub fn restore(
        mut self,
        location: impl AsRef<Path>,
        backup: impl AsRef<Path>,
        key_file: Option<&Path>,
    ) -> Result<KeyFile> {
        let (address, home) = (self.address(location.as_ref())?, self.owners_home()?);
        let mut backup = self.checked(backup.as_ref(), &home, key_file)?;
        backup.keys.check_newest_is_here()?;
        match address {
            Some(address) => Remote::restore(&address, self, &home, &mut backup)?,
            None => Directory::restore(location.as_ref(), self, &home, &mut backup)?,
        }
        KeyFile::of(backup.fingerprint, &backup.keys)
    }

    /// Encrypts the whole store again under a new key, and erases what the old one opened. The store
    /// gets a new [identity](Self::identity), to which clients follow it at their next connection.
    /// The fingerprint, the users and their pins stay, and every ORAM gets fresh positions before
    /// its next use. The store needs room for a second copy of itself, and serves nobody meanwhile.
    ///
    /// It fails as [`open`](Self::open) does. After a failure or a crash at any point, the store
    /// opens with all its data, under one key or the other.
    ///
    /// # Leakage
    /// That the key was changed.
    pub fn rekey(mut self, location: impl AsRef<Path>) -> Result<KeyFile> {
        let (address, home) = (self.address(location.as_ref())?, self.owners_home()?);
        let options = self.home(home.path());
        let fingerprint = match address {
            Some(address) => Remote::rekey(&address, options)?,
            None => Directory::rekey(location.as_ref(), options, &home)?,
        };
        KeyFile::of(fingerprint, &home.keys(fingerprint)?)
    }

    fn checked(&self, file: &Path, home: &Home, key: Option<&Path>) -> Result<Backup, Failure> {
        let backup = Backup::check(file, home, key)?;
        if let Some(named) = self.fingerprint.filter(|named| *named != backup.fingerprint) {
            return Err(Failure::untrusted(format!("this is no backup of store {named}")));
        }
        backup.keys.check_identity(backup.keys.newest()?, self.identity).map(|()| backup)
    }

    fn owners_home(&mut self) -> Result<Home, Failure> {
        if self.user.is_some() { Err(owner_only()) } else { Home::find(self.home.take()) }
    }
}

fn owner_only() -> Failure {
    Failure::denied("permission denied: only the store's owner may do this")
}
