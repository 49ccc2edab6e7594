//! Memory that is encrypted, authenticated and crash-atomic. Internal: no stability is promised.
//!
//! A [`Pager`] hands out memories that live on an untrusted device, behind a cache of bounded size.
//! `docs/storage-format.md` gives the layout, and says why no crash can harm it.
//!
//! ```
//! use oubliette_device::MemoryDevice;
//! use oubliette_pager::{DEFAULT_BUDGET, Key, Pager, StoreId};
//! use oubliette_primitives::{Memory, Persistent, Random, Space, as_secret};
//!
//! # let mut rng = Random::from_seed([1; 32]);
//! let (device, key) = (MemoryDevice::new(), Key::generate(&mut rng));
//! let pager = Pager::create(device.clone(), StoreId([7; 32]), &key, DEFAULT_BUDGET, &mut rng)?;
//! let mut memory = pager.create_memory(1 << 40, 0)?;
//! memory.write(1 << 39, as_secret(b"far away"))?;
//! pager.set_root(pager.id(&memory))?;
//! pager.commit()?;
//! let pin = pager.position();
//! drop((memory, pager));
//!
//! let pager = Pager::open(device, &key, DEFAULT_BUDGET, &mut rng)?;
//! assert!(pager.descends_from(&pin)?.declassify("an example"));
//! assert_eq!(pager.open_memory(pager.root().unwrap())?.len(), 1 << 40);
//! # Ok::<(), oubliette_primitives::Error>(())
//! ```
//!
//! # Leakage
//! The pager hides contents, and not addresses: what the device sees is a function of the calls
//! made, their public arguments and the budget.
//!
//! # Errors
//! `Untrusted` for a wrong key and for anything changed, replayed or missing, and `Storage` when
//! the device fails. After either, every call fails until the store is opened again.

mod backup;
mod budget;
mod cache;
mod cipher;
mod crew;
mod failure;
mod header;
mod link;
mod log;
mod memory;
mod page;
mod paged;
mod pager;
mod restore;
mod segments;
mod snapshot;
mod store;
mod tree;
mod view;
mod watch;

pub use backup::{BACKUP_HEAD_LEN, BackupReader, identify_backup};
pub use budget::{DEFAULT_BUDGET, MIN_BUDGET};
pub use cipher::Key;
pub use crew::MAX_THREADS;
pub use header::{FORMAT_VERSION, StoreId, identify, is_store, last_commit, opens};
pub use memory::PagerMemory;
pub use pager::{Pager, Usage};
pub use restore::{Restore, RestoreKeys};
pub use snapshot::{Snapshot, Step};
pub use store::Position;
pub use view::View;
pub use watch::{Overrun, Watch};
