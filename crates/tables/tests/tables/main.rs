//! Statements give the right rows, change all or nothing, and show the host only counts.

#![allow(clippy::unwrap_used)]

mod answers;
mod changes;
mod constraints;
mod database;
mod keeping;
mod model;
mod refusals;
mod traces;
mod write_traces;
