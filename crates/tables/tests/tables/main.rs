//! Statements give the right rows, change all or nothing, and show the host only counts.

#![allow(clippy::unwrap_used)]

mod altering;
mod answers;
mod cells;
mod changes;
mod chinook;
mod classes;
mod constraints;
mod database;
mod inserts;
mod joins;
mod keeping;
mod limits;
mod look_ups;
mod model;
mod padding;
mod purge;
mod refusals;
mod statistics;
mod storage;
mod traces;
mod transactions;
mod upserts;
mod views;
mod write_traces;
