//! Restoring a store in a directory or a bucket, and changing its key.

use std::path::Path;

use oubliette_device::Device;
use oubliette_engine::purge_before_rekey;
use oubliette_pager::{Key, Restore, RestoreKeys, StoreId, last_commit};
use oubliette_primitives::Error;
use oubliette_protocol::Result;

use super::{Directory, Site, budget, traced};
use crate::error::file_failure;
use crate::trust::Home;
use crate::upkeep::Backup;
use crate::{Fingerprint, Identity, Options};

impl Directory {
    pub fn rekey(path: &Path, options: Options, home: &Home) -> Result<Fingerprint> {
        let mut random = options.machine.random()?;
        let access = Options::new().instance_credentials(options.instance_credentials);
        let Self { pager, mut pin, fingerprint, .. } = Self::open(path, options, &mut random)?;
        let (mut keys, key) = (home.keys(fingerprint)?, Key::generate(&mut random));
        // Whoever has the old key and a copy of the store knows where every block lies.
        pin.vouch_for_nothing()?;
        purge_before_rekey(&pager, &mut random)?;
        keys.add_successor(&key)?;
        pager.rekey(&key)?;
        if keys.confirm(&key)? {
            Site::of(path, home)?.remove_sealed_key(&access);
        }
        pin.rewrite(pager.position())?;
        home.remember_identity(fingerprint, Identity::under(&key))?;
        Ok(fingerprint)
    }

    pub fn restore(
        path: &Path,
        mut options: Options,
        home: &Home,
        backup: &mut Backup,
    ) -> Result<()> {
        let (site, store) = (Site::of(path, home)?, backup.fingerprint);
        let expected = options.fingerprint.or(home.store_at(&site.place)?) == Some(store);
        let (budget, wait) = (budget(&options), options.wait);
        let random = &mut options.machine.random()?;
        let found = site.open(&options)?;
        let is_new = found.is_none();
        let device = found.map(Ok).unwrap_or_else(|| {
            backup.check_home(home, &site.place, true, &options)?;
            site.create(expected, &options)
        })?;
        let mut device = traced(device, &mut options);
        let is_vacant = device.size().map_err(|error| file_failure(path, error))? == 0;
        if !is_vacant {
            match oubliette_pager::identify(&mut *device) {
                Ok(StoreId(found)) if found == store.0 => {}
                Ok(_) => return Err(backup.misplaced(path.display(), "another store")),
                Err(Error::Untrusted(_)) if expected => {}
                Err(Error::Untrusted(_)) => {
                    return Err(backup.misplaced(path.display(), "a file that names no store"));
                }
                Err(error) => return Err(error.into()),
            }
        }
        if !is_new && !options.replace {
            backup.check_store(last_commit(&mut *device, StoreId(store.0), backup.keys.all())?)?;
            backup.check_home(home, &site.place, is_vacant, &options)?;
        }

        let steps = || {
            let mut pin = home.pin(store, wait)?;
            // This takes a bucket over, so that the headers which are read next are the last.
            device.sync().map_err(|error| file_failure(path, error))?;
            backup.keys.save()?;
            let new = backup.keys.newest()?.clone();
            let keys = RestoreKeys { backup: &backup.key, new: &new, former: backup.keys.all() };
            let mut restore = Restore::begin(device, StoreId(store.0), keys, budget, random)?;
            backup.stream(|bytes| Ok(restore.push(bytes)?))?;
            let pager = restore.finish()?;
            if backup.keys.confirm(&new)? {
                site.remove_sealed_key(&options);
            }
            pin.rewrite(pager.position())?;
            home.remember_identity(store, Identity::under(&new))?;
            home.remember_use(&site.place, store)
        };
        steps().inspect_err(|_| {
            if is_new {
                site.abandon(0);
            }
        })
    }
}
