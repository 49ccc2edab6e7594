//! Oblivious relational operators. Internal to Oubliette: depend on `oubliette` instead.
//!
//! Rows flow through a [`Stream`], a [`Batch`] of columns at a time. A [`filter()`] only marks rows
//! as dead, and a [`project()`] only adds columns, so a chain of them is one pass. An operator that
//! must hold all its rows packs them by a [`Layout`] into scratch memory, dead ones too: only a
//! [`select()`] drops those. What goes wrong is noted in secret in the statement's [`Context`].
//!
//! A dead row is what the literature calls a dummy row: it takes the room and the work of any other.
//!
//! Operators take plans that have passed the protocol's type checker, and any bytes as values.
//!
//! # Leakage
//! The plan, the types, the number of rows in each input, dead ones included, and what each [`Count`]
//! shows. No branch and no address depends on anything else.
//!
//! # Errors
//! Those of memory, and a refusal to pair up or hold too many rows, which [`Context::halt`] tells
//! apart. All else waits for [`Context::finish`].

mod aggregate;
mod class;
mod context;
pub mod costs;
mod expr;
mod field;
mod filter;
mod join;
mod key;
mod layout;
mod order;
mod plane;
mod project;
mod repeat;
mod scalar;
mod select;
mod shared;
mod sieve;
mod stream;
mod subquery;
mod target;
mod union;
mod vector;
mod words;

pub use aggregate::{FEW_GROUPS, FewGroups, Grouping, Strategy, Windows, aggregate, window};
pub use class::{LEAST_CLASS, size_class};
pub use context::Context;
pub use expr::is_storable_numeric;
pub use filter::{filter, first_live};
pub use join::{
    Joining, Side, admit_pairs, carried_rows, is_searched, join, join_fetched, join_selected,
    member, most_pairs, padded_pairs, sought_keys,
};
pub use key::KeyRange;
pub use layout::{Layout, RowStream};
pub use order::{group_limit, limit, slice, sort};
pub use project::project;
pub use repeat::repeat;
pub use select::{Count, Reader, Selected, Selection, collect, select};
pub use shared::Shared;
pub use stream::{
    Batch, BoxStream, Deferred, Needed, Shape, Stream, Want, for_each_batch, one_row,
};
pub use subquery::assign;
pub use union::union;
pub use vector::{Vector, normalise, stored_width};

use oubliette_primitives::Error;

const UNCHECKED: Error = Error::Invalid("an operator was given a plan that was not checked");
