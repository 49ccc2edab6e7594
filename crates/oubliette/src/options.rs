use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use oubliette_device::Operation;
use oubliette_pager::MAX_THREADS;

use crate::error::bad_argument;
use crate::local::Local;
use crate::machine::{Machine, Real};
use crate::remote::{Address, Policy, Remote};
use crate::users::Login;
use crate::{Fingerprint, Identity, Measurement, PlatformFlaw, Result, Store};

/// How to open or create a [`Store`].
pub struct Options {
    pub(crate) home: Option<PathBuf>,
    pub(crate) memory: u64,
    pub(crate) max_spill: Option<u64>,
    pub(crate) cache: Option<PathBuf>,
    pub(crate) cache_size: Option<u64>,
    pub(crate) instance_credentials: bool,
    pub(crate) threads: usize,
    pub(crate) wait: Duration,
    pub(crate) observer: Option<Box<dyn FnMut(HostAccess) + Send>>,
    pub(crate) user: Option<Login>,
    pub(crate) fingerprint: Option<Fingerprint>,
    pub(crate) identity: Option<Identity>,
    pub(crate) accept_unpinned: bool,
    pub(crate) replace: bool,
    pub(crate) enclave: Option<Measurement>,
    pub(crate) policy: Policy,
    pub(crate) machine: Arc<dyn Machine>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            home: None,
            memory: oubliette_pager::DEFAULT_BUDGET as u64,
            threads: available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS)),
            max_spill: None,
            cache: None,
            cache_size: None,
            instance_credentials: false,
            wait: Duration::from_secs(5),
            observer: None,
            user: None,
            fingerprint: None,
            identity: None,
            accept_unpinned: false,
            replace: false,
            enclave: None,
            policy: Policy::default(),
            machine: Arc::new(Real),
        }
    }
}

impl fmt::Debug for Options {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Options")
            .field("home", &self.home)
            .field("memory", &self.memory)
            .field("threads", &self.threads)
            .field("wait", &self.wait)
            .field("user", &self.user.as_ref().map(|login| &login.name))
            .field("fingerprint", &self.fingerprint)
            .field("identity", &self.identity)
            .field("accept_unpinned", &self.accept_unpinned)
            .field("replace", &self.replace)
            .field("enclave", &self.enclave)
            .field("policy", &self.policy)
            .finish_non_exhaustive()
    }
}

impl Options {
    /// The defaults, which each method states.
    pub fn new() -> Self {
        Self::default()
    }

    /// The trusted folder for keys and pins. By default it is `$OUBLIETTE_HOME`, or else
    /// `oubliette` in the user's configuration folder.
    #[must_use]
    pub fn home(self, folder: impl Into<PathBuf>) -> Self {
        Self { home: Some(folder.into()), ..self }
    }

    /// The budget of trusted memory for a directory store, in bytes. By default it is 1 GiB.
    #[must_use]
    pub fn memory(self, bytes: u64) -> Self {
        Self { memory: bytes, ..self }
    }

    /// The most room on the disk, in bytes, that one statement on a directory store may take for
    /// work that outgrows the budget. By default it is 16 GiB, or 16 times the tables if that is more.
    #[must_use]
    pub fn max_spill(self, bytes: u64) -> Self {
        Self { max_spill: Some(bytes), ..self }
    }

    /// The folder in which a store in a bucket keeps its cache. By default it is `oubliette/buckets`
    /// in the user's cache folder.
    #[must_use]
    pub fn cache(self, folder: impl Into<PathBuf>) -> Self {
        Self { cache: Some(folder.into()), ..self }
    }

    /// The most bytes in the cache of a store in a bucket. By default it is 4 GiB.
    #[must_use]
    pub fn cache_size(self, bytes: u64) -> Self {
        Self { cache_size: Some(bytes), ..self }
    }

    /// Whether to ask the cloud's metadata service for a bucket's credentials, if the environment has
    /// none. By default that is refused.
    #[must_use]
    pub fn instance_credentials(self, allow: bool) -> Self {
        Self { instance_credentials: allow, ..self }
    }

    /// How many threads, from 1 to 64, share the work of a directory store. By default there is one
    /// for each of the machine's cores. They sleep while the store is idle.
    #[must_use]
    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// How long to wait for a directory store that another process is using. By default it is
    /// five seconds.
    #[must_use]
    pub fn wait(self, wait: Duration) -> Self {
        Self { wait, ..self }
    }

    /// Calls `observer` with each access that the host of a directory store sees.
    #[must_use]
    pub fn trace(self, observer: impl FnMut(HostAccess) + Send + 'static) -> Self {
        Self { observer: Some(Box::new(observer)), ..self }
    }

    /// Signs in as this user, and not as the owner. A wrong name or password is
    /// [`Denied`](crate::ErrorKind::Denied). A directory store needs its key all the same.
    #[must_use]
    pub fn user(self, name: impl Into<String>, password: impl Into<String>) -> Self {
        Self { user: Some(Login { name: name.into(), password: password.into().into() }), ..self }
    }

    /// The store to expect. Anyone who lacks its key needs this on first contact with an enclave's
    /// address, and it is pinned from then on.
    #[must_use]
    pub fn fingerprint(self, store: Fingerprint) -> Self {
        Self { fingerprint: Some(store), ..self }
    }

    /// An identity that the store must have, or have had. It shuts out whoever has only a key from
    /// before it, and can stand in for the [fingerprint](Self::fingerprint) on first contact.
    ///
    /// A client follows the store to each later identity by itself, and then refuses the earlier
    /// ones. Only with [`unlock`](Self::unlock) does this replace the one that it has followed to.
    #[must_use]
    pub fn identity(self, identity: Identity) -> Self {
        Self { identity: Some(identity), ..self }
    }

    /// Whether to trust the store as it is found, if the home folder has lost or never had its pin,
    /// or the note of which key is in use. By default that is refused, since the host could hand
    /// over an older copy. A pin that is there is checked all the same.
    #[must_use]
    pub fn accept_unpinned(self, accept: bool) -> Self {
        Self { accept_unpinned: accept, ..self }
    }

    /// Whether [`restore`](Self::restore) may give up changes that the backup lacks, and whether it
    /// or [`unlock`](Self::unlock) may give up a copy of the store that is in use elsewhere. By
    /// default they refuse.
    #[must_use]
    pub fn replace(self, replace: bool) -> Self {
        Self { replace, ..self }
    }

    /// The enclave's code to expect. It is needed on first contact, and pinned from then on: only
    /// [`unlock`](Self::unlock) moves the pin.
    #[must_use]
    pub fn enclave(self, code: Measurement) -> Self {
        Self { enclave: Some(code), ..self }
    }

    /// Whether to accept a simulated enclave, which protects nothing. By default it is refused.
    #[must_use]
    pub fn allow_simulated(mut self, allow: bool) -> Self {
        self.policy.simulated = allow;
        self
    }

    /// Whether to accept an enclave in debug mode, whose host can read its memory. By default it is
    /// refused.
    #[must_use]
    pub fn allow_debug(mut self, allow: bool) -> Self {
        self.policy.debug = allow;
        self
    }

    /// Also accepts an SGX platform with this flaw. By default it must be up to date.
    #[must_use]
    pub fn allow_platform(mut self, flaw: PlatformFlaw) -> Self {
        self.policy.flaws.push(flaw);
        self
    }

    /// The file of Intel's signed collateral for the enclave's platform, in the JSON of the
    /// `dcap-qvl` crate. By default it is what the enclave's runner sends with the quote.
    #[must_use]
    pub fn collateral(mut self, file: impl Into<PathBuf>) -> Self {
        self.policy.collateral = Some(file.into());
        self
    }

    /// The least TCB evaluation number of the collateral, which tells how recent Intel's findings
    /// in it are. By default it is the newest that was known to this release.
    #[must_use]
    pub fn min_tcb_evaluation(mut self, number: u32) -> Self {
        self.policy.min_tcb_evaluation = Some(number);
        self
    }

    /// Like [`Store::create`], with these options.
    pub fn create(self, location: impl AsRef<Path>) -> Result<Store> {
        if self.user.is_some() || self.fingerprint.is_some() || self.identity.is_some() {
            return Err(
                bad_argument("a new store has no users, fingerprint or identity yet").into()
            );
        }
        Store::over(match self.address(location.as_ref())? {
            Some(address) => Box::new(Remote::create(&address, self)?),
            None => Box::new(Local::create(location.as_ref(), self)?),
        })
    }

    /// Like [`Store::open`], with these options.
    pub fn open(self, location: impl AsRef<Path>) -> Result<Store> {
        Store::over(match self.address(location.as_ref())? {
            Some(address) => Box::new(Remote::open(&address, self)?),
            None => crate::local::open(location.as_ref(), self)?,
        })
    }

    /// Like [`open`](Self::open), but first hands the owner's key to an enclave that lacks it, as a
    /// new image or one on another machine does.
    ///
    /// A measurement [in the options](Self::enclave) replaces the pinned one. Users other than the
    /// owner call this to follow an upgrade, once the owner has.
    ///
    /// A copy is refused while the store is still served at the address where this client last
    /// used it, since changes made there would be lost.
    pub fn unlock(self, location: impl AsRef<Path>) -> Result<Store> {
        match self.address(location.as_ref())? {
            Some(address) => Store::over(Box::new(Remote::unlock(&address, self)?)),
            None => self.open(location),
        }
    }

    /// The enclave's address, or `None` for a directory. Fails if an option cannot be honoured there.
    pub(crate) fn address(&self, location: &Path) -> Result<Option<Address>> {
        match Address::of(location)? {
            Some(_) if self.observer.is_some() => {
                Err(bad_argument("only a directory store can be traced").into())
            }
            None if self.enclave.is_some() => {
                Err(bad_argument("a directory store runs in no enclave").into())
            }
            address => Ok(address),
        }
    }
}

/// One thing that the host is asked to do. It displays as a line of a trace file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HostAccess {
    /// Read bytes of the store.
    Read {
        /// Where they start.
        offset: u64,
        /// How many there are.
        len: u64,
    },
    /// Write bytes of the store.
    Write {
        /// Where they start.
        offset: u64,
        /// How many there are.
        len: u64,
    },
    /// Make the earlier writes durable.
    Sync,
}

impl HostAccess {
    /// A truncation is left out: it only hands back space that the writes show to be free.
    pub(crate) fn of(operation: Operation) -> Option<Self> {
        match operation {
            Operation::Read { offset, len } => Some(Self::Read { offset, len }),
            Operation::Write { offset, len } => Some(Self::Write { offset, len }),
            Operation::Sync => Some(Self::Sync),
            Operation::Truncate { .. } => None,
        }
    }
}

impl fmt::Display for HostAccess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Read { offset, len } => Operation::Read { offset, len },
            Self::Write { offset, len } => Operation::Write { offset, len },
            Self::Sync => Operation::Sync,
        }
        .fmt(f)
    }
}
