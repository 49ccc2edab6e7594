use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use oubliette_engine::behind_pin;
use oubliette_pager::{Key, Position};
use oubliette_protocol::{Failure, Result};
use sha2::{Digest, Sha256};

use super::{Fingerprint, Identity, Keys, Measurement, Pin, files};
use crate::Options;
use crate::error::{bad_argument, file_failure};

/// The client's trusted folder.
///
/// | File | Holds |
/// |---|---|
/// | `stores/FINGERPRINT/key`, `key.2` and so on | The store's [`Keys`], in hexadecimal |
/// | `stores/FINGERPRINT/in-use` | A hash of the key that the store was last seen to have |
/// | `stores/FINGERPRINT/pin` | What was last seen of the store |
/// | `stores/FINGERPRINT/enclave` | The measurement of the enclave that serves it |
/// | `stores/FINGERPRINT/identity` | The latest identity that it is known to have had |
/// | `stores/FINGERPRINT/last-place` | The location at which it was last used |
/// | `places/HASH` | The fingerprint of the store at the location with that hash |
/// | `run/PREFIX` | The socket of a proxy in front of a directory, while it runs |
///
/// All are of the first version of their format. [`files::check_version`] knows a later one.
#[derive(Clone)]
pub(crate) struct Home(PathBuf);

impl Home {
    /// The chosen folder, or else the default one. It need not exist yet.
    pub fn find(chosen: Option<PathBuf>) -> Result<Self> {
        let named = || std::env::var_os("OUBLIETTE_HOME").filter(|name| !name.is_empty());
        let folder = chosen
            .or_else(|| named().map(PathBuf::from))
            .or_else(|| Some(dirs::config_dir()?.join("oubliette")))
            .ok_or_else(|| {
                bad_argument("there is no folder to keep keys in").with_help("set OUBLIETTE_HOME")
            })?;
        std::path::absolute(&folder).map(Self).map_err(|error| file_failure(&folder, error))
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn keys(&self, store: Fingerprint) -> Result<Keys> {
        Keys::read(&self.folder_of(store))
    }

    /// Whether this home has the key of any store but that one. A failed `init` leaves none that counts.
    pub fn owns_other_than(&self, store: Fingerprint) -> Result<bool> {
        let folder = self.0.join("stores");
        let failed = |error| file_failure(&folder, error);
        for entry in folder.read_dir().map_err(failed)? {
            let other = entry.map_err(failed)?.file_name().to_string_lossy().parse().ok();
            if let Some(other) = other.filter(|other| *other != store)
                && !self.keys(other)?.is_empty()
                && self.pinned(other)? != Some(Position::NONE)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Adds the way out of a restore to the failure of a store that does not descend from its pin.
    pub fn explain_pin(&self, store: Fingerprint, failure: Failure) -> Failure {
        if failure != behind_pin() {
            return failure;
        }
        let (help, pin) =
            (failure.help.clone().unwrap_or_default(), Pin::file(&self.folder_of(store)));
        failure.with_help(format!(
            "{help}; only if its owner has restored a backup on purpose, pass --accept-unpinned \
             once, after you delete {}",
            pin.display()
        ))
    }

    /// The store's pin, for this process alone until it is dropped.
    pub fn pin(&self, store: Fingerprint, patience: Duration) -> Result<Pin> {
        Pin::lock(&self.folder_of(store), patience)
    }

    /// Like [`pin`](Self::pin), for a store that is about to be used. Only a user who meets it for
    /// the first time has no pin by rights: anyone else would not notice a rollback.
    pub fn required_pin(&self, store: Fingerprint, options: &Options) -> Result<Pin> {
        let pin = self.pin(store, options.wait)?;
        if pin.position().is_some()
            || options.accept_unpinned
            || self.keys(store)?.is_empty() && self.identity(store)?.is_none()
        {
            return Ok(pin);
        }
        let file = Pin::file(&self.folder_of(store));
        Err(Failure::untrusted(format!(
            "there is no pin at {}, so a rollback of the store would go unnoticed",
            file.display()
        ))
        .with_help(
            "copy the pin from the home folder that last used the store; or, to trust the store as \
             it is found, pass --accept-unpinned once",
        ))
    }

    /// Keeps the key of a store that is about to be made. The pin comes first, so that no crash
    /// leaves a key without one.
    pub fn adopt_new(&self, store: Fingerprint, key: &Key, patience: Duration) -> Result<Keys> {
        self.pin(store, patience)?.adopt(Position::NONE)?;
        let mut keys = self.keys(store)?;
        keys.add(key).map(|()| keys)
    }

    /// The file that is locked by whoever has the store's pin.
    pub fn lock_file(&self, store: Fingerprint) -> PathBuf {
        self.folder_of(store).join("lock")
    }

    /// The store's pinned commit, which another process may move on at any time.
    pub fn pinned(&self, store: Fingerprint) -> Result<Option<Position>> {
        Pin::peek(&self.folder_of(store))
    }

    /// The store that was last seen at `place`.
    pub fn store_at(&self, place: &[u8]) -> Result<Option<Fingerprint>> {
        read_hash(&self.place_file(place))
    }

    /// Refuses `store` if it is not the `named` one or, with none named, if another was last seen
    /// at `place`.
    pub fn check_place(
        &self,
        place: &[u8],
        store: Fingerprint,
        named: Option<Fingerprint>,
    ) -> Result<()> {
        if let Some(named) = named {
            let other = || Failure::untrusted(format!("this is not store {named}"));
            return (named == store).then_some(()).ok_or_else(other);
        }
        match self.store_at(place)? {
            Some(known) if known != store => {
                let message = format!("this is not store {known}, which was here before");
                let file = self.place_file(place);
                Err(Failure::untrusted(message)
                    .with_help(format!("if you replaced it yourself, delete {}", file.display())))
            }
            _ => Ok(()),
        }
    }

    /// Notes that `store` is at `place`.
    pub fn remember_place(&self, place: &[u8], store: Fingerprint) -> Result<()> {
        write_hash(&self.place_file(place), store)
    }

    /// Where `store` was last used.
    pub fn last_place(&self, store: Fingerprint) -> Result<Option<Vec<u8>>> {
        Ok(files::read(&self.folder_of(store).join("last-place"))?.map(|place| place.to_vec()))
    }

    /// Notes that the copy of `store` at `place` has passed every check, and is the one in use.
    pub fn remember_use(&self, place: &[u8], store: Fingerprint) -> Result<()> {
        if self.last_place(store)?.as_deref() != Some(place) {
            files::replace(&self.folder_of(store).join("last-place"), place)?;
        }
        self.remember_place(place, store)
    }

    /// The latest identity that `store` is known to have had.
    pub fn identity(&self, store: Fingerprint) -> Result<Option<Identity>> {
        read_hash(&self.folder_of(store).join("identity"))
    }

    /// Notes that `store` has this identity. The pin must be held, and saved.
    pub fn remember_identity(&self, store: Fingerprint, identity: Identity) -> Result<()> {
        write_hash(&self.folder_of(store).join("identity"), identity)
    }

    /// The enclave that last served `store`.
    pub fn measurement(&self, store: Fingerprint) -> Result<Option<Measurement>> {
        read_hash(&self.folder_of(store).join("enclave"))
    }

    /// Notes that `enclave` serves `store`.
    pub fn remember_measurement(&self, store: Fingerprint, enclave: Measurement) -> Result<()> {
        write_hash(&self.folder_of(store).join("enclave"), enclave)
    }

    /// Where a process that serves `store` from a directory listens. A socket's path must be short.
    pub fn socket(&self, store: Fingerprint) -> PathBuf {
        self.0.join("run").join(&store.to_string()[..16])
    }

    fn folder_of(&self, store: Fingerprint) -> PathBuf {
        self.0.join("stores").join(store.to_string())
    }

    fn place_file(&self, place: &[u8]) -> PathBuf {
        self.0.join("places").join(hex::encode(Sha256::digest(place)))
    }
}

fn read_hash<T: FromStr>(file: &Path) -> Result<Option<T>> {
    let parse = |bytes: &[u8]| str::from_utf8(bytes).ok()?.parse().ok();
    files::read(file)?.map(|bytes| parse(&bytes).ok_or_else(|| damaged(file))).transpose()
}

fn write_hash<T: FromStr + ToString + PartialEq>(file: &Path, hash: T) -> Result<()> {
    if read_hash(file).ok().flatten().is_some_and(|known: T| known == hash) {
        return Ok(());
    }
    files::replace(file, hash.to_string())
}

pub(super) fn damaged(file: &Path) -> Failure {
    Failure::untrusted(format!("{} is damaged", file.display()))
        .with_help("restore it from a backup of the home folder")
}
