//! The file of a store in a directory, with its key and pin.

mod read_only;
mod upkeep;

use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use oubliette_device::{self as device, Device, FileDevice, Shared, Traced};
use oubliette_engine::{Identity as FirstIdentity, check_pin};
use oubliette_pager::{Key, Pager, StoreId, opens};
use oubliette_primitives::Random;
use oubliette_protocol::{Failure, Result, SqlState};

use crate::error::{bad_argument, file_failure};
use crate::remote::check_left;
use crate::trust::{Home, Keys, Pin, create_folder, wait_for};
use crate::{Fingerprint, HostAccess, Identity, Options};

/// The one file in a store's directory.
const FILE: &str = "store";

/// The pages in a directory, unlocked with their key and checked against their pin.
pub(crate) struct Directory {
    pub pager: Pager,
    pub pin: Pin,
    pub fingerprint: Fingerprint,
    pub identity: Identity,
    pub key_file: PathBuf,
    pub reopen: Reopen,
}

/// Opens the pages again, once those that failed have been closed.
pub(crate) type Reopen = Box<dyn FnMut() -> Result<(Pager, Random)> + Send>;

fn opener(device: Shared<Box<dyn Device>>, key: Key, options: &Options) -> Reopen {
    let (budget, threads, machine) = (budget(options), options.threads, options.machine.clone());
    Box::new(move || {
        let mut random = machine.random()?;
        let pager = Pager::open(device.clone(), &key, budget, &mut random)?;
        pager.set_threads(threads)?;
        machine.opened(&pager);
        Ok((pager, random))
    })
}

impl Directory {
    /// Makes a key and empty pages, on which `fill` makes the first commit. If anything fails, no
    /// store is left behind.
    pub fn create<T>(
        path: &Path,
        mut options: Options,
        fill: impl FnOnce(&Pager, &FirstIdentity, &mut Random) -> Result<T>,
    ) -> Result<(Self, T)> {
        let home = Home::find(options.home.take())?;
        let folder = locate(path, &home)?;
        create_folder(&folder).map_err(|error| file_failure(path, error))?;
        check_empty(path)?;
        let file = folder.join(FILE);
        let device = FileDevice::create(&file).map_err(|error| file_failure(&file, error))?;

        let steps = || {
            let machine = options.machine.clone();
            let mut random = machine.random()?;
            let identity = FirstIdentity::generate(&mut random);
            let (id, key) = (identity.fingerprint(), Key::generate(&mut random));
            let fingerprint = Fingerprint(id.0);
            let (budget, wait, threads) = (budget(&options), options.wait, options.threads);
            let device = Shared::new(observed(device, &mut options));
            let reopen = opener(device.clone(), key.clone(), &options);
            // The key first: there must never be a store without one.
            let keys = home.adopt_new(fingerprint, &key, wait)?;
            let pager = Pager::create(device, id, &key, budget, &mut random)?;
            pager.set_threads(threads)?;
            machine.opened(&pager);
            let filled = fill(&pager, &identity, &mut random)?;
            let mut pin = home.pin(fingerprint, wait)?;
            pin.adopt(pager.position())?;
            home.remember_use(&place(&folder), fingerprint)?;
            let identity = Identity::under(&key);
            Ok((Self { pager, pin, fingerprint, identity, key_file: keys.file(), reopen }, filled))
        };
        steps().inspect_err(|_| _ = fs::remove_file(&file))
    }

    pub fn open(path: &Path, mut options: Options, random: &mut Random) -> Result<Self> {
        let home = Home::find(options.home.take())?;
        let folder = locate(path, &home)?;
        let (budget, wait, named) = (budget(&options), options.wait, options.fingerprint);
        let (threads, machine) = (options.threads, options.machine.clone());
        let mut device = observed(lock(path, &folder, &home, wait)?, &mut options);

        let StoreId(id) = oubliette_pager::identify(&mut *device)?;
        let fingerprint = Fingerprint(id);
        home.check_place(&place(&folder), fingerprint, named)?;
        // A write to this copy would move the pin, and the served store would then be refused.
        check_left(None, &options.policy, &home, fingerprint).map_err(|failure| {
            failure.with_help("use that address, or stop its runner and copy again")
        })?;
        let mut keys = home.keys(fingerprint)?;
        let key = fitting(&keys, &mut *device, StoreId(id), options.accept_unpinned)?;
        keys.check_identity(&key, options.identity)?;
        let device = Shared::new(device);
        let reopen = opener(device.clone(), key.clone(), &options);
        let pager = Pager::open(device, &key, budget, random)?;
        pager.set_threads(threads)?;
        machine.opened(&pager);
        let mut pin = home.required_pin(fingerprint, &options)?;
        if let Some(pinned) = pin.position()
            && pinned != pager.position()
        {
            check_pin(&pager, &pinned.to_bytes().into())
                .map_err(|failure| home.explain_pin(fingerprint, failure))?;
        }
        keys.confirm(&key)?;
        pin.adopt(pager.position())?;
        home.remember_use(&place(&folder), fingerprint)?;
        let (identity, key_file) = (Identity::under(&key), keys.file());
        Ok(Self { pager, pin, fingerprint, identity, key_file, reopen })
    }

    /// The store that the file at `path` is labelled as. It takes no lock.
    pub fn label(path: &Path) -> Option<Fingerprint> {
        let (mut start, mut label) = ([0; 128], device::MemoryDevice::default());
        let file = Some(path.join(FILE)).filter(|file| file.is_file())?;
        std::io::Read::read_exact(&mut fs::File::open(file).ok()?, &mut start).ok()?;
        label.write(&[(0, &start)]).ok()?;
        oubliette_pager::identify(&mut label).ok().map(|StoreId(id)| Fingerprint(id))
    }

    /// Whether some process has the file at `path` open, and not just a copy of it.
    pub fn is_in_use(path: &Path) -> bool {
        let locked = fs::File::open(path.join(FILE)).map(|file| file.try_lock_shared());
        matches!(locked, Ok(Err(fs::TryLockError::WouldBlock)))
    }

    /// Fails unless `store` is the one that is expected at `path`.
    pub fn check_place(path: &Path, store: Fingerprint, home: &Home, with: &Options) -> Result<()> {
        home.check_place(&place(&locate(path, home)?), store, with.fingerprint)
    }
}

/// The store's file, once no other process has it.
fn lock(path: &Path, folder: &Path, home: &Home, wait: Duration) -> Result<FileDevice> {
    wait_for(wait, || match FileDevice::open(folder.join(FILE)) {
        Ok(device) => Ok(Some(device)),
        Err(device::Error::InUse) => Ok(None),
        Err(device::Error::Io(error)) if error.kind() == ErrorKind::NotFound => {
            Err(missing(path, path.is_dir() && home.store_at(&place(folder))?.is_some()))
        }
        Err(error) => Err(file_failure(path, error)),
    })
}

/// The newest key that opens the store, and is not retired.
fn fitting(
    keys: &Keys,
    device: &mut dyn Device,
    id: StoreId,
    accept_unpinned: bool,
) -> Result<Key> {
    for key in keys.current(accept_unpinned)? {
        if opens(device, id, key)? {
            return Ok(key.clone());
        }
    }
    Err(keys.misfit())
}

/// The absolute form of `path`, unless the home folder lies inside it.
fn locate(path: &Path, home: &Home) -> Result<PathBuf> {
    let absolute = std::path::absolute(path).map_err(|error| file_failure(path, error))?;
    if resolved(home.path()).starts_with(resolved(&absolute)) {
        let message = format!("the home folder {} is inside the store", home.path().display());
        return Err(bad_argument(message)
            .with_help("keys must stay out of the host's reach; set OUBLIETTE_HOME elsewhere"));
    }
    Ok(absolute)
}

/// Whether `folder` is the directory of a store.
pub(crate) fn holds_store(folder: &Path) -> bool {
    let (file, mut start) = (folder.join(FILE), [0; 32]);
    let read = |mut file: std::fs::File| std::io::Read::read_exact(&mut file, &mut start);
    file.is_file()
        && std::fs::File::open(file).and_then(read).is_ok()
        && oubliette_pager::is_store(&start)
}

/// The name by which the home folder knows a location. It follows no link, since the host could
/// swap any folder on the way for a link to another store's.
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

fn check_empty(path: &Path) -> Result<()> {
    let mut entries = fs::read_dir(path).map_err(|error| file_failure(path, error))?;
    let fault = match entries.next() {
        None => return Ok(()),
        Some(_) if path.join(FILE).exists() => "already holds a store",
        Some(_) => "is not empty",
    };
    Err(bad_argument(format!("{} {fault}", path.display()))
        .with_help("nothing was changed; choose a new or empty directory"))
}

fn missing(path: &Path, was_here: bool) -> Failure {
    if was_here {
        return Failure::untrusted(format!("the store's file is gone from {}", path.display()));
    }
    Failure::new(SqlState::UNDEFINED_OBJECT, format!("there is no store at {}", path.display()))
        .with_help("create one with `oubliette init`")
}

fn budget(options: &Options) -> usize {
    usize::try_from(options.memory).unwrap_or(usize::MAX)
}

fn observed(file: FileDevice, options: &mut Options) -> Box<dyn Device> {
    traced(options.machine.disk(file), options)
}

fn traced(device: Box<dyn Device>, options: &mut Options) -> Box<dyn Device> {
    match options.observer.take() {
        None => device,
        Some(mut observer) => Box::new(Traced::new(device, move |operation| {
            HostAccess::of(operation).into_iter().for_each(&mut observer);
        })),
    }
}
