//! How one table keeps its rows: in columns, in indexes, or in both.

pub(crate) mod convert;
pub(crate) mod drift;
pub(crate) mod flat;
pub(crate) mod images;
pub(crate) mod index;
pub(crate) mod insert;
pub(crate) mod padding;
pub(crate) mod placed;
pub(crate) mod purge;
pub(crate) mod revise;
mod rewrite;
pub(crate) mod scan;
pub(crate) mod secrets;
pub(crate) mod size;
pub(crate) mod statistics;
pub(crate) mod stoppable;
pub(crate) mod sweep;
pub(crate) mod table;
