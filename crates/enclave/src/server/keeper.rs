//! The store's key, and opening the store with it.

mod keys;
mod upkeep;

use oubliette_channel::Standing;
use oubliette_device::Device;
use oubliette_engine::{Engine, Identity, NoPin, check_pin};
use oubliette_pager::{Key, Pager, opens};
use oubliette_primitives::Random;
use oubliette_protocol::message::Commit;
use oubliette_protocol::upkeep::{Predecessors, StoreKey};
use oubliette_protocol::{Failure, Result, SqlState};
use zeroize::Zeroizing;

pub(super) use upkeep::Upheaval;

use crate::platform::Platform;
use keys::Keys;
use upkeep::Restoring;

/// Once it has served a store, it serves no other, and no older copy of that one unless the holder
/// of its key restores one.
pub(super) struct Keeper {
    platform: Platform,
    budget: usize,
    random: Random,
    state: State,
}

enum State {
    /// No store has been open yet.
    Waiting,
    Open(Box<OpenStore>),
    /// The store stopped after this commit, and must be opened again.
    Closed(Keys, Commit),
    Restoring(Box<Restoring>),
}

pub(super) struct OpenStore {
    pub engine: Engine,
    pub pager: Pager,
    pub key: StoreKey,
    keys: Keys,
}

impl OpenStore {
    /// The one that names the store, and then those under its keys, the present one last.
    pub fn identities(&self) -> Vec<Identity> {
        std::iter::once(self.engine.identity()).chain(self.keys.identities()).collect()
    }

    pub fn last_commit(&self) -> Commit {
        self.pager.position().to_bytes().into()
    }
}

impl Keeper {
    pub fn new(platform: Platform, budget: usize) -> Result<Self> {
        let mut seed = Zeroizing::new([0; 32]);
        getrandom::fill(&mut *seed).map_err(host_failure)?;
        Ok(Self { platform, budget, random: Random::from_seed(*seed), state: State::Waiting })
    }

    /// Opens the store if it can, and tells how things stand.
    pub fn standing(&mut self) -> Standing {
        match self.state {
            State::Waiting => self.look(),
            _ => self.open().map(|_| Standing::Serving),
        }
        .unwrap_or_else(Standing::Failed)
    }

    pub fn if_open(&self) -> Option<&OpenStore> {
        if let State::Open(store) = &self.state { Some(store) } else { None }
    }

    /// The store, which is opened again if it had stopped.
    pub fn open(&mut self) -> Result<&mut OpenStore> {
        if let State::Closed(keys, last) = &self.state {
            let (keys, last) = (keys.clone(), last.clone());
            let store = self.load(self.device()?, &keys)?;
            // Clients stay signed in, on the strength of pins that were checked before.
            check_pin(&store.pager, &last)?;
            self.serve(store, &keys);
        }
        match &mut self.state {
            State::Open(store) => Ok(store),
            State::Restoring(_) => {
                Err(Failure::new(SqlState::OBJECT_IN_USE, "the store is being restored")
                    .with_help("try again when its owner has finished"))
            }
            _ => Err(Failure::new(SqlState::UNDEFINED_OBJECT, "the enclave has no open store")),
        }
    }

    /// Drops all that was not committed. A long query that still has the pager fails.
    pub fn close(&mut self) {
        if let State::Open(store) = &self.state {
            store.pager.close();
            self.state = State::Closed(store.keys.clone(), store.last_commit());
        }
    }

    /// Makes a store, unless there is one.
    pub fn claim(&mut self, key: StoreKey, identity: &Identity) -> Result<()> {
        if !matches!(self.standing(), Standing::Unowned) {
            return Err(Failure::denied("the enclave already holds a store"));
        }
        let (id, pages) = (identity.fingerprint(), page_key(&key));
        let keys = Keys::new(id, &pages, Vec::new());
        let mut steps = || {
            let pager = Pager::create(self.device()?, id, &pages, self.budget, &mut self.random)?;
            pager.set_threads(self.platform.cores())?;
            let engine = Engine::create(pager.clone(), identity, &mut self.random)?;
            self.seal(&keys)?;
            Ok((engine, pager))
        };
        let (engine, pager) = steps().inspect_err(|_: &Failure| self.disown())?;
        self.state = State::Open(Box::new(OpenStore { engine, pager, key, keys }));
        Ok(())
    }

    /// Seals `key` if it opens a store that is locked.
    pub fn unlock(&mut self, key: StoreKey, predecessors: Predecessors) -> Result<()> {
        if let State::Waiting = self.state {
            let mut device = self.device()?;
            let id = oubliette_pager::identify(&mut *device)?;
            let store = self.load(device, &Keys::new(id, &page_key(&key), predecessors))?;
            self.seal(&store.keys)?;
            self.state = State::Open(store);
        }
        Ok(())
    }

    /// Takes back an unfinished first store, and its key. Either would keep others from claiming
    /// the enclave, and a seal that was reported to have failed may have been kept.
    fn disown(&self) {
        if self.device().is_ok_and(|mut device| device.truncate(0).is_ok()) {
            // If the key stays sealed, its holder can still restore.
            let _ = self.platform.seal(&[]);
        }
    }

    /// Finds out what the host has, and opens the store if its key is sealed there.
    fn look(&mut self) -> Result<Standing> {
        let sealed = self.unseal()?;
        let mut device = self.device()?;
        if device.size().map_err(host_failure)? == 0 {
            return match sealed {
                None => Ok(Standing::Unowned),
                Some(_) => Err(Failure::untrusted("the store is gone, and its sealed key is not")
                    .with_help(
                        "bring the store back, or restore a backup; or, to start anew, delete the \
                         file `sealed`",
                    )),
            };
        }
        let id = oubliette_pager::identify(&mut *device)?;
        let Some(keys) = sealed.filter(|keys| keys.id == id) else {
            return Ok(Standing::Locked(id.0));
        };
        let store = self.load(device, &keys)?;
        self.serve(store, &keys);
        Ok(Standing::Serving)
    }

    /// Opens the store with the newest key that fits.
    fn load(&mut self, mut device: Box<dyn Device>, keys: &Keys) -> Result<Box<OpenStore>> {
        for key in &keys.all {
            if opens(&mut *device, keys.id, key)? {
                let pager = Pager::open(device, key, self.budget, &mut self.random)?;
                return self.start(pager, keys, key);
            }
        }
        Err(Failure::untrusted("the key is not this store's, or the store has been changed")
            .with_help(
                "restore a backup; or, if the store got a new key elsewhere, delete the file \
                 `sealed` and run `oubliette unlock`",
            ))
    }

    fn start(&mut self, pager: Pager, keys: &Keys, key: &Key) -> Result<Box<OpenStore>> {
        pager.set_threads(self.platform.cores())?;
        let engine = Engine::open(pager.clone(), &mut NoPin, &mut self.random)?;
        Ok(Box::new(OpenStore {
            engine,
            pager,
            key: (*key.as_bytes()).into(),
            keys: keys.only(key),
        }))
    }

    /// Serves a store that one of the `sealed` keys has opened, and forgets the others.
    fn serve(&mut self, store: Box<OpenStore>, sealed: &Keys) {
        if sealed.all.len() > 1 {
            // The host can keep the old blob anyway, and the next start tries again.
            let _ = self.seal(&store.keys);
        }
        self.state = State::Open(store);
    }

    fn seal(&self, keys: &Keys) -> Result<()> {
        self.platform.seal(&keys.to_bytes()).map_err(host_failure)
    }

    fn unseal(&self) -> Result<Option<Keys>> {
        let secret = self.platform.unseal().map_err(host_failure)?;
        Ok(secret.and_then(|secret| Keys::from_bytes(&secret)))
    }

    fn device(&self) -> Result<Box<dyn Device>> {
        self.platform.device().map_err(host_failure)
    }
}

fn page_key(key: &StoreKey) -> Key {
    Key::from_bytes(&key.0)
}

fn host_failure(cause: impl std::fmt::Display) -> Failure {
    Failure::new(SqlState::IO_ERROR, format!("the enclave's host failed: {cause}"))
}
