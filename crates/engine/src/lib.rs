//! The trusted core of a store: requests in, replies out. Internal to Oubliette: depend on
//! `oubliette` instead.
//!
//! The same [`Engine`] runs in the user's process for a directory store, and in the enclave for a
//! served one. It treats every request as hostile.
//!
//! # Leakage
//! The kind and size of each request and reply, and what the tables, the documents or the volumes
//! leak in running it. Of a request that only the owner may make, whether it is the owner's; of
//! any, whether its session has been signed out.

mod batch;
mod caller;
mod catalog;
mod deferred;
mod documents;
mod engine;
mod freshness;
mod grants;
mod identity;
mod loan;
mod long;
mod migration;
mod needs;
mod queue;
mod rekey;
mod root;
mod seat;
mod session;
mod statements;
mod submit;
mod supervision;
mod temporary;
mod transaction;
mod upkeep;
mod users;
mod volume;

pub use deferred::{Deferred, Finished, Host};
pub use engine::Engine;
pub use freshness::{behind_pin, check_pin};
pub use identity::Identity;
pub use long::Detour;
pub use oubliette_primitives::{Custody, NoPin};
pub use queue::{Held, Patience, Queue, is_housekeeping};
pub use rekey::purge_before_rekey;
pub use seat::{Seat, Underway, cancelled};
pub use session::{Session, SessionId};
pub use submit::{Pace, Submitted};
