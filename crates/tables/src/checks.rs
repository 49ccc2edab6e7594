//! What a change must pass before it is made.

pub(crate) mod cells;
pub(crate) mod census;
mod condition;
pub(crate) mod constraints;
pub(crate) mod deferred;
pub(crate) mod keys;
pub(crate) mod verdict;
