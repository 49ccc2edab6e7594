//! Oblivious relational operators. Internal to Oubliette: depend on `oubliette` instead.
//!
//! Rows flow through a [`Stream`], a [`Batch`] of columns at a time. A [`filter`] only marks rows
//! as dead, and a [`project`] only adds columns, so a chain of them is one pass. An operator that
//! must hold all its rows packs them by a [`Layout`] into scratch memory, where dead rows are
//! compacted away. What goes wrong with a value is noted in secret in the statement's [`Context`].
//!
//! Operators take plans that have passed the protocol's type checker, and any bytes as values.
//!
//! # Leakage
//! The plan, the types, and the row count of each input and of whatever is held. No branch and no
//! address depends on anything else.
//!
//! # Errors
//! Only those of memory, until [`Context::finish`].

mod aggregate;
mod collect;
mod context;
mod expr;
mod join;
mod key;
mod layout;
mod order;
mod scalar;
mod select;
mod sieve;
mod stream;
mod subquery;
mod union;
mod vector;

pub use aggregate::aggregate;
pub use collect::collect;
pub use context::Context;
pub use join::{Side, join, member};
pub use key::KeyRange;
pub use layout::{Layout, RowStream};
pub use order::{limit, sort};
pub use select::{filter, project};
pub use stream::{Batch, BoxStream, Needed, Stream, Want, for_each_batch, one_row};
pub use subquery::assign;
pub use union::union;
pub use vector::{Vector, normalise};

use oubliette_primitives::Error;

const UNCHECKED: Error = Error::Invalid("an operator was given a plan that was not checked");
