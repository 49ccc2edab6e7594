//! Where a store that this process opens lies: in a local directory, or in a bucket.

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};

use oubliette_device::{self as device, Device, FileDevice};
use oubliette_protocol::{Failure, Result, SqlState};

use super::{FILE, bucket, is_bucket};
use crate::Options;
use crate::error::{bad_argument, file_failure};
use crate::trust::{Home, create_folder, wait_for};

/// Where a runner keeps an enclave's sealed key.
pub(super) const SEALED: &str = "sealed";

pub(super) struct Site<'a> {
    /// As it was given.
    pub path: &'a Path,
    /// Its absolute form, unless it is a bucket.
    folder: Option<PathBuf>,
    /// The name by which the home folder knows it.
    pub place: Vec<u8>,
}

impl<'a> Site<'a> {
    /// Fails if the home folder lies inside it.
    pub fn of(path: &'a Path, home: &Home) -> Result<Self> {
        if is_bucket(path) {
            return Ok(Self { path, folder: None, place: bucket::name(path)?.into_bytes() });
        }
        let folder = std::path::absolute(path).map_err(|error| file_failure(path, error))?;
        if resolved(home.path()).starts_with(resolved(&folder)) {
            let message = format!("the home folder {} is inside the store", home.path().display());
            return Err(bad_argument(message).with_help(
                "keys must stay out of the host's reach; set OUBLIETTE_HOME elsewhere",
            ));
        }
        Ok(Self { path, place: place(&folder), folder: Some(folder) })
    }

    /// An empty device. Unless `may_share`, a directory must hold nothing else either.
    pub fn create(&self, may_share: bool, options: &Options) -> Result<Box<dyn Device>> {
        let Some(folder) = &self.folder else {
            let (device, size) = bucket::open(self.path, options)?;
            return if size == 0 { Ok(device) } else { Err(self.occupied()) };
        };
        let (file, failed) = (folder.join(FILE), |error| file_failure(self.path, error));
        create_folder(folder).map_err(failed)?;
        if file.exists() {
            return Err(self.occupied());
        } else if !may_share && fs::read_dir(folder).map_err(failed)?.next().is_some() {
            return Err(bad_argument(format!("{} is not empty", self.path.display()))
                .with_help("nothing was changed; choose a new or empty directory"));
        }
        let device = FileDevice::create(&file).map_err(|error| file_failure(&file, error))?;
        Ok(options.machine.disk(device))
    }

    fn occupied(&self) -> Failure {
        bad_argument(format!("{} already holds a store", self.path.display())).with_help(
            "nothing was changed; choose a new or empty directory, or if an earlier `init` was cut \
             short, see `oubliette status`",
        )
    }

    /// Gives the way out of a `failure` that a creation may have left, if it was killed.
    pub fn maybe_unfinished(&self, failure: Failure) -> Failure {
        failure.with_help(format!(
            "if `oubliette init` was cut short, it kept no data: empty {} and run it again; \
             otherwise restore a backup",
            self.path.display()
        ))
    }

    /// The store's device, if there is one. For a file, it waits until no other process has it.
    pub fn open(&self, options: &Options) -> Result<Option<Box<dyn Device>>> {
        let Some(folder) = &self.folder else {
            let (device, size) = bucket::open(self.path, options)?;
            return Ok((size > 0).then_some(device));
        };
        wait_for(options.wait, || match FileDevice::open(folder.join(FILE)) {
            Ok(device) => Ok(Some(Some(options.machine.disk(device)))),
            Err(device::Error::InUse) => Ok(None),
            Err(device::Error::Io(error)) if error.kind() == ErrorKind::NotFound => Ok(Some(None)),
            Err(error) => Err(file_failure(self.path, error)),
        })
    }

    /// Why there is no store.
    pub fn missing(&self, home: &Home) -> Result<Failure> {
        let path = self.path.display();
        if self.folder.as_deref().is_none_or(Path::is_dir) && home.store_at(&self.place)?.is_some()
        {
            return Ok(Failure::untrusted(format!("the store's file is gone from {path}")));
        }
        Ok(Failure::new(SqlState::UNDEFINED_OBJECT, format!("there is no store at {path}"))
            .with_help("create one with `oubliette init`"))
    }

    /// Removes the file of a store that could not be made, if it has at most `size` bytes.
    pub fn abandon(&self, size: u64) {
        let file = self.folder.as_ref().map(|folder| folder.join(FILE));
        _ = file.filter(|it| it.metadata().is_ok_and(|it| it.len() <= size)).map(fs::remove_file);
    }

    /// With a key that no longer fits, an enclave would take the store for damaged. Without one it asks
    /// to be unlocked.
    pub fn remove_sealed_key(&self, options: &Options) {
        match &self.folder {
            Some(folder) => _ = fs::remove_file(folder.join(SEALED)),
            None => _ = bucket::delete(self.path, SEALED, options),
        }
    }
}

/// It follows no link, since the host could swap any folder on the way for a link to another store's.
fn place(absolute: &Path) -> Vec<u8> {
    let mut name = PathBuf::new();
    for part in absolute.components() {
        match part {
            Component::ParentDir => _ = name.pop(),
            part => name.push(part),
        }
    }
    name.into_os_string().into_encoded_bytes()
}

/// An absolute path without links, as far as it exists.
fn resolved(path: &Path) -> PathBuf {
    let resolve = |known: &Path| {
        let rest = path.strip_prefix(known).ok()?;
        Some(known.canonicalize().ok()?.components().chain(rest.components()).collect())
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.to_owned())
}
