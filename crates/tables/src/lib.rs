//! Tables, their indexes, and the execution of statements on them. Internal to Oubliette: depend on
//! `oubliette` instead.
//!
//! A table is numbered slots, each free or holding a row. Flat storage keeps each column in a memory
//! of its own. An index is an oblivious B+ tree from the key of some columns to the whole row.
//! [`Tables`] checks each statement against its own catalog, picks operators from the plan and from
//! public sizes, and runs them.
//!
//! An ORAM never goes backwards. So a statement is checked and computed in full before the first
//! change is made, and a transaction is undone by further changes.
//!
//! # Leakage
//! The schemas, the plan, the size class of each input and intermediate result, and whether a
//! statement failed. The rows that an index finds for its part of a condition are such a result.
//! With `counts = exact` the counts themselves show, and padding replaces each by its own.

mod catalog;
mod checks;
mod define;
mod execute;
mod mode;
mod query;
mod sequence;
mod storage;
mod tables;
mod write;

pub use catalog::{News, stored};
pub use oubliette_operators::stored_width;
pub use oubliette_primitives::Custody;
pub use oubliette_protocol::message::{IndexStatus, TableStatus};
pub use sequence::Drawn;
pub use tables::{Outcome, Reach, Renewal, Tables, Visit};
pub use write::load::Load;
