use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use oubliette_device::Device;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{
    Choice, Error, MemoryId, Persistent, Random, Result, Secret, Space, Task,
};

use crate::budget::Budget;
use crate::crew::{Crew, MAX_THREADS};
use crate::paged::Paged;
use crate::store::Store;
use crate::view::Viewed;
use crate::{Key, PagerMemory, Position, Snapshot, StoreId, Watch};

/// An open store. A clone is another handle to it, and the device is closed when the last handle
/// and the last memory are gone. Whatever was not committed is then lost.
///
/// # Leakage
/// As the [crate] says, for every method.
#[derive(Clone)]
pub struct Pager(Arc<Inner>);

struct Inner {
    shared: Arc<Shared>,
    role: Role,
    watch: Watch,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Main,
    /// Small commits leave out what it writes.
    Derived,
    View {
        number: u64,
        working: usize,
    },
}

impl std::ops::Deref for Inner {
    type Target = Shared;

    #[inline]
    fn deref(&self) -> &Shared {
        &self.shared
    }
}

struct Shared {
    store: Mutex<Store>,
    budget: Arc<Budget>,
    crew: Mutex<Arc<Crew>>,
    witness: OnceLock<Box<Witness>>,
}

type Witness = dyn Fn(Secret<u32>, Secret<u32>) + Send + Sync;

impl Drop for Shared {
    fn drop(&mut self) {
        // A file that stays too long is sound, and the next commit shortens it.
        let _ = self.store.get_mut().map(Store::close);
    }
}

/// How much room a store takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The size of the device.
    pub file_bytes: u64,
    /// How much of it holds the pages of lasting memories, and their tags.
    pub live_bytes: u64,
}

impl Pager {
    /// Makes a durable, empty store that uses at most `budget` bytes of memory.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the device is not empty or the budget is too small.
    pub fn create(
        device: impl Device + 'static,
        id: StoreId,
        key: &Key,
        budget: usize,
        rng: &mut impl CryptoRng,
    ) -> Result<Self> {
        let budget = Arc::new(Budget::new(budget)?);
        let store = Store::create(Box::new(device), id, key, budget.clone(), Random::new(rng))?;
        Ok(Self::over(store, budget))
    }

    /// Opens the latest intact commit, and writes nothing. The host may have put an older store or
    /// a fork there: only [`descends_from`](Self::descends_from) can tell.
    ///
    /// `rng` must never repeat itself, since the secrecy of all that is written rests on it.
    ///
    /// # Errors
    /// [`Error::Untrusted`] for a wrong key or a damaged store, and [`Error::Storage`] for a store
    /// of a later format version.
    pub fn open(
        device: impl Device + 'static,
        key: &Key,
        budget: usize,
        rng: &mut impl CryptoRng,
    ) -> Result<Self> {
        let budget = Arc::new(Budget::new(budget)?);
        let store = Store::open(Box::new(device), key, budget.clone(), Random::new(rng))?;
        Ok(Self::over(store, budget))
    }

    /// [`Space::create`], whose name [`Pager::create`] hides.
    pub fn create_memory(&self, len: u64, unit: usize) -> Result<PagerMemory> {
        if let Role::View { .. } = self.0.role {
            return Err(Error::Invalid("a snapshot makes no lasting memory"));
        }
        let (name, handle) = self.with(|store| store.create_memory(len, unit))?;
        Ok(Paged::new(self.clone(), handle, Some(name)).into())
    }

    /// [`Persistent::open`], whose name [`Pager::open`] hides.
    pub fn open_memory(&self, id: MemoryId) -> Result<PagerMemory> {
        if let Role::View { number, .. } = self.0.role {
            return Viewed::open(self, (id, number)).map(PagerMemory::from);
        }
        let handle = self.with(|store| store.open_memory(id))?;
        Ok(Paged::new(self.clone(), handle, Some(id)).into())
    }

    /// Makes all changes to lasting memories durable at once. With none, it does nothing at all.
    ///
    /// # Errors
    /// After a failure, the store reopens at either this commit or the one before.
    /// [`Error::Invalid`] if a lasting memory is lent out.
    pub fn commit(&self) -> Result<()> {
        self.with(Store::commit)
    }

    /// As [`commit`](Self::commit), by one small record that leaves out all that was written through
    /// a [derived](Space::derived) handle. It says whether it could, and if not has done nothing.
    pub fn commit_small(&self) -> Result<bool> {
        self.with(Store::commit_small)
    }

    /// Whether the last commit is a small one. A check, a backup or a new key needs a full one.
    pub fn has_redo(&self) -> bool {
        self.lock().has_redo()
    }

    /// The memories that small commits had changed when the store was opened. Whatever is derived
    /// from them is as the last full commit left it.
    pub fn replayed(&self) -> BTreeSet<MemoryId> {
        self.lock().replayed.clone()
    }

    /// What stops the work that is done through this handle and its clones.
    #[inline]
    pub fn supervision(&self) -> &Watch {
        &self.0.watch
    }

    /// Another handle, whose work has a [supervision](Self::supervision) of its own.
    pub fn fork(&self) -> Self {
        self.as_role(Role::Main)
    }

    /// Gives back the end of the device, if scratch that is now gone has made it much too long.
    pub fn trim(&self) -> Result<()> {
        self.with(Store::trim)
    }

    /// Closes the device at once, however many handles there are. Each fails from then on.
    pub fn close(&self) {
        self.lock().shut();
    }

    /// The memory from which all others are found, if one was ever set.
    pub fn root(&self) -> Option<MemoryId> {
        self.lock().root()
    }

    /// Sets the root, as part of the next commit. [`Error::Invalid`] if no memory has that name.
    pub fn set_root(&self, id: MemoryId) -> Result<()> {
        self.with(|store| store.set_root(id))
    }

    /// The name of the last commit.
    pub fn position(&self) -> Position {
        self.lock().position()
    }

    /// Whether `position` is the last commit or one of its ancestors.
    ///
    /// # Leakage
    /// Nothing of `position` or of the answer.
    pub fn descends_from(&self, position: &Position) -> Result<Choice> {
        self.with(|store| store.descends_from(*position))
    }

    /// Gives the failure that has stopped the pager, if one has. It does not use the device.
    pub fn check(&self) -> Result<()> {
        self.unpoisoned()?.check()
    }

    /// How much room the store takes. Changes that are still in the cache do not count.
    pub fn usage(&self) -> Result<Usage> {
        self.with(Store::usage)
    }

    /// Reads and checks every record of the last commit.
    pub fn verify(&self) -> Result<()> {
        let mut snapshot = self.begin_verify()?;
        while !snapshot.advance()?.finished {}
        Ok(())
    }

    /// [`verify`](Self::verify) in steps, between which the store may be used.
    pub fn begin_verify(&self) -> Result<Snapshot> {
        Snapshot::take(self, false)
    }

    /// Like [`begin_verify`](Self::begin_verify), and the steps also give a backup of that commit.
    pub fn begin_backup(&self) -> Result<Snapshot> {
        Snapshot::take(self, true)
    }

    /// Encrypts everything again under `key`, commits, and erases what the old key opened. It needs
    /// room for a second copy of the live bytes.
    ///
    /// # Errors
    /// After a failure the store opens with `key` or else, unchanged, with the old one.
    /// [`Error::Invalid`] during a loan or a [`Snapshot`].
    pub fn rekey(&self, key: &Key) -> Result<()> {
        self.with(|store| store.rekey(key))
    }

    /// Spreads the work of each batch of pages, and [`Space::spread`], over so many threads, the
    /// caller's included. There is one at first, and never more than the system will start.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless there are 1 to [`MAX_THREADS`].
    pub fn set_threads(&self, threads: usize) -> Result<()> {
        if !(1..=MAX_THREADS).contains(&threads) {
            return Err(Error::Invalid("the number of threads must be between 1 and 64"));
        }
        let crew = Arc::new(Crew::new(threads));
        self.lock().set_crew(crew.clone());
        *self.0.crew.lock().unwrap_or_else(PoisonError::into_inner) = crew;
        Ok(())
    }

    /// The number of threads.
    pub fn threads(&self) -> usize {
        self.crew().threads()
    }

    /// Passes on all that [`Space::witness`] hears. Only the first listener counts.
    pub fn watch(&self, listener: impl Fn(Secret<u32>, Secret<u32>) + Send + Sync + 'static) {
        self.0.witness.get_or_init(|| Box::new(listener));
    }

    fn crew(&self) -> Arc<Crew> {
        self.0.crew.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    pub(crate) fn over(store: Store, budget: Arc<Budget>) -> Self {
        let (crew, witness) = Default::default();
        let shared = Arc::new(Shared { store: Mutex::new(store), budget, crew, witness });
        Self(Arc::new(Inner { shared, role: Role::Main, watch: Watch::default() }))
    }

    pub(crate) fn as_role(&self, role: Role) -> Self {
        Self(Arc::new(Inner { shared: self.0.shared.clone(), role, watch: Watch::default() }))
    }

    #[inline]
    pub(crate) fn is_derived(&self) -> bool {
        self.0.role == Role::Derived
    }

    pub(crate) fn budget(&self) -> &Budget {
        &self.0.budget
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0.shared, &other.0.shared)
    }

    #[inline]
    pub(crate) fn with<R>(&self, operation: impl FnOnce(&mut Store) -> Result<R>) -> Result<R> {
        self.unpoisoned()?.guard(operation)
    }

    #[inline]
    fn unpoisoned(&self) -> Result<MutexGuard<'_, Store>> {
        self.0
            .store
            .lock()
            .map_err(|_| Error::Storage("the store broke down; open it again".into()))
    }

    /// For what is safe even after a failure.
    #[inline]
    pub(crate) fn lock(&self) -> MutexGuard<'_, Store> {
        self.0.store.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Space for Pager {
    type Memory = PagerMemory;

    fn create(&self, len: u64, unit: usize) -> Result<PagerMemory> {
        self.create_memory(len, unit)
    }

    fn scratch(&self, len: u64) -> Result<PagerMemory> {
        PagerMemory::scratch(self, len)
    }

    fn free(&self, memory: PagerMemory) -> Result<()> {
        memory.paged().map_or(Ok(()), |paged| paged.free(self))
    }

    fn working_bytes(&self) -> usize {
        match self.0.role {
            Role::View { working, .. } => working,
            _ => self.budget().working(),
        }
    }

    fn set_stoppable(&self, stoppable: bool) -> bool {
        self.0.watch.set_stoppable(stoppable)
    }

    fn derived(&self) -> Self {
        self.as_role(Role::Derived)
    }

    fn spread(&self, tasks: &mut [Task]) {
        self.crew().spread(tasks);
    }

    fn spread_beside(&self, tasks: &mut [Task], own: &mut dyn FnMut()) {
        self.crew().spread_beside(tasks, own);
    }

    fn expect_work(&self, bytes: usize) -> Result<()> {
        self.supervision().pass(bytes)
    }

    #[inline]
    fn witness(&self, block: Secret<u32>, leaf: Secret<u32>) {
        if let Some(listener) = self.0.witness.get() {
            listener(block, leaf);
        }
    }
}

impl Persistent for Pager {
    /// Scratch memories all get the name zero, which opens nothing.
    fn id(&self, memory: &PagerMemory) -> MemoryId {
        memory.paged().and_then(Paged::name).unwrap_or(MemoryId(0))
    }

    fn open(&self, id: MemoryId) -> Result<PagerMemory> {
        self.open_memory(id)
    }
}
