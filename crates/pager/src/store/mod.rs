//! Everything behind the pager's lock.

mod access;
mod commit;
mod directory;
mod frozen;
mod lineage;
mod load;
mod redo;
mod replace;
mod resize;
mod sweep;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use oubliette_device::Device;
use oubliette_primitives::{Error, MemoryId, Random, Result};

pub use access::Loan;
pub use directory::{ENTRY_LEN, Entry};
pub use lineage::Position;
pub use replace::Replacement;

use crate::budget::Budget;
use crate::cache::Cache;
use crate::cipher::{Cipher, Salt};
use crate::crew::Crew;
use crate::failure::from_device;
use crate::header::{self, Header, Run};
use crate::log::Log;
use crate::segments::Lifetime;
use crate::tree::{Descriptor, Tree};
use crate::{Key, StoreId, Usage};

const DIRECTORY: TreeId = TreeId(0);
const LINEAGE: TreeId = TreeId(1);
const ON_LOAN: Error = Error::Invalid("that memory is lent out through another handle");

pub struct Store {
    log: Log,
    cache: Cache,
    budget: Arc<Budget>,
    trees: Trees,
    /// The lasting memories that have been opened, each as the directory describes it.
    opened: BTreeMap<MemoryId, (TreeId, Descriptor)>,
    /// The last commit, but for the root and the first vacancy, which are current.
    header: Header,
    committed: Header,
    writer: Salt,
    /// A restored store skips the generations of the one that it replaces.
    least_generation: u64,
    changed: bool,
    pub written: redo::Written,
    /// The memories that redo records had changed at the opening.
    pub replayed: BTreeSet<MemoryId>,
    views: frozen::Views,
    /// Whether scratch has been freed since the device was last trimmed.
    untrimmed: bool,
    failure: Option<Error>,
}

impl Store {
    pub fn create(
        mut device: Box<dyn Device>,
        id: StoreId,
        key: &Key,
        budget: Arc<Budget>,
        random: Random,
    ) -> Result<Self> {
        if device.size().map_err(from_device)? != 0 {
            return Err(Error::Invalid("a store can be created only on an empty device"));
        }
        header::write_label(&mut *device, id)?;
        let mut store = Self::new(device, Cipher::new(key, id, random), None, budget)?;
        store.log.write_header(&store.header)?;
        Ok(store)
    }

    pub fn open(
        mut device: Box<dyn Device>,
        key: &Key,
        budget: Arc<Budget>,
        random: Random,
    ) -> Result<Self> {
        let id = header::identify(&mut *device)?;
        let mut cipher = Cipher::new(key, id, random);
        // In a bucket, the sync takes the store over from a writer who may commit until then. So the
        // header is read after it, and also before it, to see that the key fits.
        Header::read(&mut *device, &mut cipher.subkeys)?;
        // The last writer may have died before its header was durable. Nobody may pin that commit,
        // or reuse what it freed, while a power cut could still undo it.
        device.sync().map_err(from_device)?;
        let header = Header::read(&mut *device, &mut cipher.subkeys)?;
        header.check_size(&mut *device)?;
        let mut store = Self::new(device, cipher, Some(header), budget)?;
        store.replay().map(|()| store)
    }

    /// The store that `header` leads to, or else an empty one.
    fn new(
        device: Box<dyn Device>,
        mut cipher: Cipher,
        header: Option<Header>,
        budget: Arc<Budget>,
    ) -> Result<Self> {
        let writer = cipher.draw_salt();
        let header = header.unwrap_or(Header {
            run: Run { writer, first: 0, last: 0 },
            directory: Descriptor::new(0, ENTRY_LEN)?,
            lineage: Descriptor::new(0, Run::LEN)?,
            ..Header::default()
        });
        let mut trees = Trees::default();
        for descriptor in [header.directory, header.lineage] {
            trees.insert(Tree::new(descriptor, Lifetime::Lasting, false));
        }
        Ok(Self {
            log: Log::new(device, cipher, header.extent, budget.batch()),
            cache: Cache::new(budget.batch()),
            budget,
            trees,
            opened: BTreeMap::new(),
            header,
            committed: header,
            writer,
            least_generation: 0,
            changed: false,
            written: redo::Written::default(),
            replayed: BTreeSet::new(),
            views: BTreeMap::new(),
            untrimmed: false,
            failure: None,
        })
    }

    pub fn set_crew(&mut self, crew: Arc<Crew>) {
        self.log.crew = crew;
    }

    /// Runs one public operation. One that fails halfway leaves a state that must not be used.
    #[inline]
    pub fn guard<R>(&mut self, operation: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        self.check()?;
        let result = operation(self).and_then(|result| {
            if self.log.is_due_for_cleaning() {
                self.clean(false)?;
            }
            Ok(result)
        });
        if let Err(failure @ (Error::Untrusted(_) | Error::Storage(_))) = &result {
            self.failure = Some(failure.clone());
        }
        result
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    pub fn create_scratch(&mut self, len: u64) -> Result<Handle> {
        let tree = self.trees.insert(Tree::new(Descriptor::new(len, 0)?, Lifetime::Scratch, true));
        Ok(self.handle(tree))
    }

    /// The tree of a handle, unless it has been freed through another.
    #[inline]
    pub fn resolve(&mut self, handle: &Handle) -> Result<TreeId> {
        match self.trees.get(handle.tree) {
            Some(tree) if Arc::ptr_eq(&tree.shared_len, &handle.len) => Ok(handle.tree),
            _ => Err(Error::Invalid("that memory has been freed")),
        }
    }

    fn handle(&self, tree: TreeId) -> Handle {
        Handle { tree, len: self.trees[tree].shared_len.clone() }
    }

    pub fn usage(&mut self) -> Result<Usage> {
        Ok(Usage {
            file_bytes: self.log.device_size()?,
            live_bytes: self.log.segments()?.lasting_bytes(),
        })
    }

    pub fn trim(&mut self) -> Result<()> {
        if std::mem::take(&mut self.untrimmed) { self.log.trim() } else { Ok(()) }
    }

    /// Closes, and lets go of the device and of the cache.
    pub fn shut(&mut self) {
        // A file that stays too long is sound, and the next commit shortens it.
        let _ = self.close();
        self.log.let_go_of_device();
        self.failure = Some(Error::Storage("the store was opened again meanwhile".into()));
        self.trees.all().filter(|tree| !tree.lent).for_each(|tree| tree.root.frame = None);
    }

    pub fn close(&mut self) -> Result<()> {
        match &self.failure {
            Some(Error::Untrusted(_)) if !self.log.is_replacing() => Ok(()),
            failure => self.log.close(failure.is_some()),
        }
    }
}

/// A claim on a tree, which may outlive it.
pub struct Handle {
    tree: TreeId,
    pub len: Arc<AtomicU64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TreeId(pub u32);

#[derive(Default)]
struct Trees {
    places: Vec<Option<Tree>>,
    vacant: Vec<TreeId>,
}

impl Trees {
    fn insert(&mut self, tree: Tree) -> TreeId {
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.places.push(None);
            TreeId(self.places.len() as u32 - 1)
        });
        self.places[id.0 as usize] = Some(tree);
        id
    }

    fn remove(&mut self, id: TreeId) {
        self.places[id.0 as usize] = None;
        self.vacant.push(id);
    }

    #[inline]
    fn get(&mut self, id: TreeId) -> Option<&mut Tree> {
        self.places.get_mut(id.0 as usize)?.as_mut()
    }

    fn all(&mut self) -> impl Iterator<Item = &mut Tree> {
        self.places.iter_mut().flatten()
    }
}

impl Index<TreeId> for Trees {
    type Output = Tree;
    #[inline]
    fn index(&self, id: TreeId) -> &Tree {
        self.places[id.0 as usize].as_ref().expect("a handle is resolved before use")
    }
}

impl IndexMut<TreeId> for Trees {
    #[inline]
    fn index_mut(&mut self, id: TreeId) -> &mut Tree {
        self.get(id).expect("a handle is resolved before use")
    }
}
