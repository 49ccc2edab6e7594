//! The store's key, and opening the store with it.

use oubliette_device::Device;
use oubliette_engine::{Engine, Identity, check_pin};
use oubliette_pager::{Key, Pager, StoreId};
use oubliette_primitives::Random;
use oubliette_protocol::channel::{Standing, StoreKey};
use oubliette_protocol::message::Commit;
use oubliette_protocol::{Failure, Result, SqlState};
use zeroize::Zeroizing;

use crate::platform::Platform;

/// Once it has served a store, it serves no other and no older copy of that one.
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
    Closed(StoreKey, Commit),
}

pub(super) struct OpenStore {
    pub engine: Engine,
    pub pager: Pager,
    pub key: StoreKey,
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
        if let State::Closed(key, last) = &self.state {
            let (key, last) = (key.clone(), last.clone());
            let store = self.load(self.device()?, key)?;
            // Clients stay signed in, on the strength of pins that were checked before.
            check_pin(&store.pager, &last)?;
            self.state = State::Open(store);
        }
        match &mut self.state {
            State::Open(store) => Ok(store),
            _ => Err(Failure::new(SqlState::UNDEFINED_OBJECT, "the enclave has no open store")),
        }
    }

    /// Drops all that was not committed. Nothing else may hold the pager.
    pub fn close(&mut self) {
        if let State::Open(store) = &self.state {
            self.state = State::Closed(store.key.clone(), store.pager.position().to_bytes().into());
        }
    }

    /// Makes a store, unless there is one.
    pub fn claim(&mut self, key: StoreKey, identity: &Identity) -> Result<()> {
        if !matches!(self.standing(), Standing::Unowned) {
            return Err(Failure::denied("the enclave already holds a store"));
        }
        let (id, pages) = (identity.fingerprint(), Key::from_bytes(&key.0));
        let mut steps = || {
            let pager = Pager::create(self.device()?, id, &pages, self.budget, &mut self.random)?;
            let engine = Engine::create(pager.clone(), identity, &mut self.random)?;
            self.seal(id, &key)?;
            Ok((engine, pager))
        };
        let (engine, pager) = steps().inspect_err(|_: &Failure| {
            // Half a store could be neither opened nor claimed.
            let _ = self.device().map(|mut device| device.truncate(0));
        })?;
        self.state = State::Open(Box::new(OpenStore { engine, pager, key }));
        Ok(())
    }

    /// Seals `key` if it opens a store that is locked.
    pub fn unlock(&mut self, key: StoreKey) -> Result<()> {
        if let State::Waiting = self.state {
            let store = self.load(self.device()?, key)?;
            self.seal(store.engine.identity().fingerprint(), &store.key)?;
            self.state = State::Open(store);
        }
        Ok(())
    }

    /// Finds out what the host has, and opens the store if its key is sealed there.
    fn look(&mut self) -> Result<Standing> {
        let sealed = self.platform.unseal().map_err(host_failure)?;
        let mut device = self.device()?;
        if device.size().map_err(host_failure)? == 0 {
            return match sealed {
                None => Ok(Standing::Unowned),
                Some(_) => Err(Failure::untrusted("the store is gone, and its sealed key is not")
                    .with_help(
                        "bring the store back; or, to start anew, delete the file `sealed`",
                    )),
            };
        }
        let StoreId(label) = oubliette_pager::identify(&mut *device)?;
        let key = sealed.as_ref().and_then(|sealed| sealed.strip_prefix(&label)?.first_chunk());
        let Some(key) = key else { return Ok(Standing::Locked(label)) };
        self.state = State::Open(self.load(device, (*key).into())?);
        Ok(Standing::Serving)
    }

    fn load(&mut self, device: Box<dyn Device>, key: StoreKey) -> Result<Box<OpenStore>> {
        let pager = Pager::open(device, &Key::from_bytes(&key.0), self.budget, &mut self.random)?;
        let engine = Engine::open(pager.clone(), &mut self.random)?;
        Ok(Box::new(OpenStore { engine, pager, key }))
    }

    /// The fingerprint goes with the key, to tell another store from a damaged one.
    fn seal(&self, id: StoreId, key: &StoreKey) -> Result<()> {
        self.platform.seal(&Zeroizing::new([&id.0[..], &key.0[..]].concat())).map_err(host_failure)
    }

    fn device(&self) -> Result<Box<dyn Device>> {
        self.platform.device().map_err(host_failure)
    }
}

fn host_failure(cause: impl std::fmt::Display) -> Failure {
    Failure::new(SqlState::IO_ERROR, format!("the enclave's host failed: {cause}"))
}
