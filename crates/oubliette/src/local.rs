//! The link to an engine in this process.

mod pinning;
#[cfg(unix)]
mod relay;
mod shared;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Weak};

use oubliette_device::MemoryDevice;
use oubliette_engine::{
    Engine, Host, NoPin, Pace, Queue, Seat, Session, SessionId, Submitted, is_housekeeping,
};
use oubliette_pager::{Key, Pager};
use oubliette_protocol::message::{Credentials, Reply, Request};
use oubliette_protocol::{Action, Failure, Result, SqlState, volume};

use crate::directory::Directory;
use crate::link::{Interrupter, Link, unexpected_reply};
use crate::toolkit::system_random;
use crate::trust::Home;
use crate::users::Login;
use crate::{Fingerprint, Identity, Options, Protection};
use pinning::Pinning;
use shared::Shared;

/// The budget of a store in memory.
const SMALL_BUDGET: usize = 64 << 20;

/// One session.
pub(crate) struct Local {
    store: Opened,
    /// `None` once it is closed.
    session: Option<Session>,
    /// How many calls it has made.
    calls: u64,
    #[cfg(unix)]
    relay: Option<relay::Listener>,
}

/// An open store, on which sessions can be started.
#[derive(Clone)]
struct Opened {
    queue: Arc<Queue<Shared>>,
    /// The pin is locked for as long as the queue lasts, and no longer.
    pinning: Weak<Pinning>,
    /// Counts its sessions. The last to leave makes the clean stop.
    sessions: Arc<AtomicUsize>,
    fingerprint: Fingerprint,
    identity: Identity,
    key_file: Option<PathBuf>,
    home: Option<Home>,
    is_read_only: bool,
}

/// Looks after a store in this process, for a thread that has no session.
pub struct Steward {
    queue: Weak<Queue<Shared>>,
    seat: Arc<Seat>,
    is_down: Arc<AtomicBool>,
}

impl std::fmt::Debug for Steward {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Steward").finish_non_exhaustive()
    }
}

impl Steward {
    /// Fails if the store has stopped, and does not open again.
    pub fn check(&self) -> crate::Result<()> {
        let check = |shared: &mut Shared| shared.with_engine(|engine, _| engine.check_usable());
        match self.queue.upgrade().filter(|queue| !queue.is_busy()) {
            Some(idle) => Ok(idle.patiently(check)?),
            None if self.is_down.load(SeqCst) => {
                Err(Failure::new(SqlState::IO_ERROR, "the store is being opened again").into())
            }
            None => Ok(()),
        }
    }

    /// Ends the store's one session with a clean stop, whatever that session's thread is doing.
    pub fn halt(&self) -> crate::Result<()> {
        self.seat.end();
        Ok(self.queue.upgrade().map_or(Ok(()), |queue| queue.aside(Shared::halt))?)
    }
}

/// Opens the store in a directory, or reaches it through the proxy that has it open.
pub(crate) fn open(path: &Path, options: Options) -> Result<Box<dyn Link>> {
    #[cfg(unix)]
    if let Some(link) = relay::Relayed::reach(path, &options)? {
        return Ok(Box::new(link));
    }
    let open = if Directory::is_read_only(path, &options) { Local::read } else { Local::open };
    Ok(Box::new(open(path, options)?))
}

impl Local {
    pub fn create(path: &Path, options: Options) -> Result<Self> {
        let (home, spill) = (Home::find(options.home.clone())?, options.max_spill);
        let (directory, engine) = Directory::create(path, options, |pager, identity, random| {
            Engine::create(pager.clone(), identity, random)
        })?;
        Ok(Opened::of(directory, engine, home, spill).start(Session::owner()))
    }

    fn open(path: &Path, mut options: Options) -> Result<Self> {
        let (home, spill) = (Home::find(options.home.clone())?, options.max_spill);
        let (mut random, user) = (options.machine.random()?, options.user.take());
        let mut directory = Directory::open(path, options, &mut random)?;
        let engine = Engine::open(directory.pager.clone(), &mut directory.pin, &mut random)?;
        // Opening commits if it migrates the store.
        directory.pin.release(directory.pager.position())?;
        let session = first_session(&engine, user, directory.fingerprint)?;
        Ok(Opened::of(directory, engine, home, spill).start(session))
    }

    /// Opens a store that cannot be written, or whose pin cannot. Each ORAM gets fresh positions
    /// before its use, so the pin stays true.
    fn read(path: &Path, mut options: Options) -> Result<Self> {
        let (mut random, user) = (options.machine.random()?, options.user.take());
        let spill = options.max_spill;
        let (pager, fingerprint, identity, key_file) = Directory::read(path, options, &mut random)?;
        let engine = Engine::open(pager.clone(), &mut NoPin, &mut random)?;
        let session = first_session(&engine, user, fingerprint)?;
        let store = Opened::unpinned(engine, pager, fingerprint, identity, spill);
        Ok(Opened { key_file: Some(key_file), is_read_only: true, ..store }.start(session))
    }

    pub fn in_memory() -> Result<Self> {
        let random = &mut system_random()?;
        let (identity, key) = (oubliette_engine::Identity::generate(random), Key::generate(random));
        let (device, id) = (Box::new(MemoryDevice::default()), identity.fingerprint());
        let pager = Pager::create(device, id, &key, SMALL_BUDGET, random)?;
        let engine = Engine::create(pager.clone(), &identity, random)?;
        let store = Opened::unpinned(engine, pager, Fingerprint(id.0), Identity::under(&key), None);
        Ok(store.start(Session::owner()))
    }
}

fn first_session(engine: &Engine, user: Option<Login>, store: Fingerprint) -> Result<Session> {
    let Some(login) = user else { return Ok(Session::owner()) };
    engine.sign_in(SessionId::fresh(), &login.credentials(store)?, None)
}

/// Whether a request leaves nothing that must last.
fn only_reads(request: &Request) -> bool {
    match request {
        Request::Execute { statement, .. } => matches!(statement.action, Action::Query { .. }),
        Request::Volume(it) => matches!(it, volume::Request::Export(_) | volume::Request::Fetch),
        Request::Begin { .. }
        | Request::Catalog
        | Request::CatalogSince(_)
        | Request::Explain { .. }
        | Request::Fetch
        | Request::ListUsers
        | Request::MaxPad
        | Request::Owners
        | Request::Privileges
        | Request::Status
        | Request::Upkeep(_) => true,
        other => is_housekeeping(other),
    }
}

impl Opened {
    fn of(directory: Directory, engine: Engine, home: Home, spill: Option<u64>) -> Self {
        let Directory { pager, pin, fingerprint, identity, key_file, reopen } = directory;
        let pinning = Arc::new(Pinning::new(pin, pager.position()));
        Self {
            pinning: Arc::downgrade(&pinning),
            queue: Shared::queue(engine, pager, Some((pinning, reopen)), spill),
            sessions: Arc::default(),
            fingerprint,
            identity,
            key_file: Some(key_file),
            home: Some(home),
            is_read_only: false,
        }
    }

    /// A store that has no pin to move, and is not opened again after a failure.
    fn unpinned(
        engine: Engine,
        pager: Pager,
        fingerprint: Fingerprint,
        identity: Identity,
        spill: Option<u64>,
    ) -> Self {
        Self {
            queue: Shared::queue(engine, pager, None, spill),
            pinning: Weak::new(),
            sessions: Arc::default(),
            fingerprint,
            identity,
            key_file: None,
            home: None,
            is_read_only: false,
        }
    }

    /// Gives the `outcome` of some turns, once all that they saw is pinned.
    fn pinned<T>(&self, outcome: Result<T>) -> Result<T> {
        let pinned = self.pinning.upgrade().map_or(Ok(()), |pinning| pinning.catch_up());
        outcome.and_then(|outcome| pinned.map(|()| outcome))
    }

    fn start(&self, session: Session) -> Local {
        self.sessions.fetch_add(1, SeqCst);
        self.queue.enrol(session.seat());
        Local {
            store: self.clone(),
            session: Some(session),
            calls: 0,
            #[cfg(unix)]
            relay: None,
        }
    }

    fn sign_in(&self, credentials: &Credentials) -> Result<Local> {
        let session = self.queue.aside(|shared| {
            shared.serve();
            shared.with_engine(|engine, _| engine.sign_in(SessionId::fresh(), credentials, None))
        });
        Ok(self.start(self.pinned(session)?))
    }
}

impl Local {
    fn take_turns(&mut self, request: Request) -> Result<Reply> {
        let (queue, session) = (&self.store.queue, self.session.as_mut());
        let session = session.ok_or_else(unexpected_reply)?;
        let (id, seat, passes) = (session.id(), session.seat().clone(), is_housekeeping(&request));
        let _underway = seat.begin(self.calls, !passes);
        self.calls += 1;
        if let Some(reply) = queue.on_sessions(&seat, &request) {
            return reply;
        } else if self.store.is_read_only && !only_reads(&request) {
            let message = "the store or its home folder cannot be written";
            return Err(Failure::new(SqlState::READ_ONLY_TRANSACTION, message)
                .with_help("only queries, `status`, `export`, `verify` and `backup` work there"));
        }
        let mut submit = |shared: &mut Shared, request, pace: Pace<'_>| {
            shared.with_engine(|engine, custody| engine.submit(session, request, pace, custody))
        };
        let first = |shared: &mut Shared| {
            let pace = if shared.is_serving() { Pace::Yielding } else { Pace::Whole };
            submit(shared, request, pace)
        };
        let passes = passes && !seat.is_ended();
        let reply = match if passes { queue.aside(first) } else { queue.in_turn(&seat, first)? }? {
            Submitted::Reply(reply) => Some(reply),
            Submitted::Parked => None,
            Submitted::Deferred(deferred) => {
                let finished = queue.see_through(&seat, deferred, &mut submit)?;
                session.answer(finished)?
            }
        };
        let collect =
            |it: &mut Shared| it.with_engine(|engine, custody| engine.collect(id, custody));
        reply.map_or_else(|| queue.aside(collect), Ok)
    }
}

impl Link for Local {
    fn call(&mut self, request: Request) -> Result<Reply> {
        let reply = self.take_turns(request);
        self.store.pinned(reply)
    }

    fn interrupter(&self) -> Option<Interrupter> {
        let (seat, call) = (self.session.as_ref()?.seat().clone(), self.calls);
        Some(Box::new(move || seat.cancel(call)))
    }

    fn sign_in(&self, login: Login) -> Result<Box<dyn Link>> {
        Ok(Box::new(self.store.sign_in(&login.credentials(self.store.fingerprint)?)?))
    }

    #[cfg(unix)]
    fn serve_owner(&mut self) -> Result<()> {
        if let Some(home) = &self.store.home {
            self.store.queue.aside(Shared::serve);
            let socket = home.socket(self.store.fingerprint);
            self.relay = Some(relay::Listener::start(socket, self.store.clone())?);
        }
        Ok(())
    }

    fn steward(&self) -> Option<Steward> {
        let (queue, seat) = (&self.store.queue, self.session.as_ref()?.seat().clone());
        let is_down = queue.aside(|shared| shared.is_down());
        Some(Steward { queue: Arc::downgrade(queue), seat, is_down })
    }

    fn close(&mut self) -> Result<()> {
        #[cfg(unix)]
        drop(self.relay.take());
        let session = self.session.take().ok_or_else(unexpected_reply)?;
        self.store.queue.patiently(|shared| {
            shared.sign_out(session, self.store.sessions.fetch_sub(1, SeqCst) == 1)
        })
    }

    fn fingerprint(&self) -> Fingerprint {
        self.store.fingerprint
    }

    fn identity(&self) -> Identity {
        self.store.identity
    }

    fn protection(&self) -> Protection {
        Protection::Directory
    }

    fn key_file(&self) -> Option<PathBuf> {
        self.store.key_file.clone()
    }
}
