//! The pages of a store in a directory or a bucket, with their key and pin.

#[cfg_attr(not(feature = "s3"), path = "directory/no_bucket.rs")]
mod bucket;
mod read_only;
mod site;
mod upkeep;

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use oubliette_device::{self as device, Device, Shared, Traced};
use oubliette_engine::{Identity as FirstIdentity, check_pin};
use oubliette_pager::{Key, Pager, Position, StoreId, opens};
use oubliette_primitives::Random;
use oubliette_protocol::{Failure, Result, SqlState};
use site::Site;

use crate::remote::check_left;
use crate::trust::{Home, Keys, Pin};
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
        let site = Site::of(path, &home)?;
        let device = site.create(false, &options)?;

        let steps = || {
            let machine = options.machine.clone();
            let mut random = machine.random()?;
            let identity = FirstIdentity::generate(&mut random);
            let (id, key) = (identity.fingerprint(), Key::generate(&mut random));
            let fingerprint = Fingerprint(id.0);
            let (budget, wait, threads) = (budget(&options), options.wait, options.threads);
            let device = Shared::new(traced(device, &mut options));
            let reopen = opener(device.clone(), key.clone(), &options);
            // The key first: there must never be a store without one.
            let keys = home.adopt_new(fingerprint, &key, wait)?;
            let pager = Pager::create(device, id, &key, budget, &mut random)?;
            pager.set_threads(threads)?;
            machine.opened(&pager);
            let filled = fill(&pager, &identity, &mut random)?;
            let mut pin = home.pin(fingerprint, wait)?;
            pin.adopt(pager.position())?;
            home.remember_use(&site.place, fingerprint)?;
            let identity = Identity::under(&key);
            Ok((Self { pager, pin, fingerprint, identity, key_file: keys.file(), reopen }, filled))
        };
        steps().inspect_err(|_| site.abandon(u64::MAX))
    }

    pub fn open(path: &Path, mut options: Options, random: &mut Random) -> Result<Self> {
        let home = Home::find(options.home.take())?;
        let site = Site::of(path, &home)?;
        let (budget, named) = (budget(&options), options.fingerprint);
        let (threads, machine) = (options.threads, options.machine.clone());
        let Some(device) = site.open(&options)? else { return Err(site.missing(&home)?) };
        let mut device = traced(device, &mut options);

        let StoreId(id) = oubliette_pager::identify(&mut *device).map_err(|error| {
            let is_empty = path.join(FILE).metadata().is_ok_and(|file| file.len() == 0);
            if is_empty { site.maybe_unfinished(error.into()) } else { error.into() }
        })?;
        let fingerprint = Fingerprint(id);
        home.check_place(&site.place, fingerprint, named)?;
        // A write to this copy would move the pin, and the served store would then be refused.
        check_left(None, &options.policy, &home, fingerprint).map_err(|failure| {
            failure.with_help("use that address, or stop its runner and copy again")
        })?;
        let mut keys = home.keys(fingerprint)?;
        let key = fitting_key(&keys, &mut *device, StoreId(id), options.accept_unpinned);
        let key = key.map_err(|failure| match home.pinned(fingerprint) {
            Ok(Some(pinned)) if pinned == Position::NONE => site.maybe_unfinished(failure),
            _ => failure,
        })?;
        keys.check_identity(&key, options.identity)?;
        // A bucket has no lock. This one keeps a home's commands from taking it from each other.
        let mut pin = home.required_pin(fingerprint, &options)?;
        let device = Shared::new(device);
        let reopen = opener(device.clone(), key.clone(), &options);
        let pager = Pager::open(device, &key, budget, random)?;
        pager.set_threads(threads)?;
        machine.opened(&pager);
        if let Some(pinned) = pin.position()
            && pinned != pager.position()
        {
            check_pin(&pager, &pinned.to_bytes().into())
                .map_err(|failure| home.explain_pin(fingerprint, failure))?;
        }
        if pager.root().is_none() {
            let message = format!("the store at {} was never finished", path.display());
            return Err(site.maybe_unfinished(Failure::new(SqlState::UNDEFINED_OBJECT, message)));
        }
        keys.confirm(&key)?;
        pin.adopt(pager.position())?;
        home.remember_use(&site.place, fingerprint)?;
        let (identity, key_file) = (Identity::under(&key), keys.file());
        Ok(Self { pager, pin, fingerprint, identity, key_file, reopen })
    }

    /// The store that the file at `path` is labelled as. It takes no lock.
    pub fn label(path: &Path) -> Option<Fingerprint> {
        let start = file_start::<128>(path)?;
        let mut label = device::MemoryDevice::default();
        label.write(&[(0, &start)]).ok()?;
        oubliette_pager::identify(&mut label).ok().map(|StoreId(id)| Fingerprint(id))
    }

    /// The store at `path`, if some process may have it open, and not just a copy of it.
    pub fn in_use(path: &Path, home: &Home) -> Result<Option<Fingerprint>> {
        if is_bucket(path) {
            let place = Site::of(path, home)?.place;
            let Some(store) = home.store_at(&place)? else { return Ok(None) };
            return Ok((home.last_place(store)? == Some(place)).then_some(store));
        }
        let locked = fs::File::open(path.join(FILE)).map(|file| file.try_lock_shared());
        Ok(Self::label(path).filter(|_| matches!(locked, Ok(Err(fs::TryLockError::WouldBlock)))))
    }

    /// Fails unless `store` is the one that is expected at `path`.
    pub fn check_place(path: &Path, store: Fingerprint, home: &Home, with: &Options) -> Result<()> {
        home.check_place(&Site::of(path, home)?.place, store, with.fingerprint)
    }
}

pub(crate) fn is_bucket(location: &Path) -> bool {
    location.to_str().is_some_and(|text| text.starts_with("s3://"))
}

/// The newest key that opens the store, and is not retired.
fn fitting_key(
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

/// Whether `folder` is the directory of a store.
pub(crate) fn holds_store(folder: &Path) -> bool {
    file_start::<32>(folder).is_some_and(|start| oubliette_pager::is_store(&start))
}

/// The first bytes of the store's file in `folder`, if that is a plain file and has so many.
fn file_start<const N: usize>(folder: &Path) -> Option<[u8; N]> {
    let file = Some(folder.join(FILE)).filter(|file| file.is_file())?;
    let mut start = [0; N];
    fs::File::open(file).ok()?.read_exact(&mut start).ok().map(|()| start)
}

fn budget(options: &Options) -> usize {
    usize::try_from(options.memory).unwrap_or(usize::MAX)
}

fn traced(device: Box<dyn Device>, options: &mut Options) -> Box<dyn Device> {
    match options.observer.take() {
        None => device,
        Some(mut observer) => Box::new(Traced::new(device, move |operation| {
            HostAccess::of(operation).into_iter().for_each(&mut observer);
        })),
    }
}
