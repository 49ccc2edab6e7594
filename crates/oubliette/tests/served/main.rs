//! Stores behind the enclave's server, which runs here natively over a stand-in for the processor.

#![allow(clippy::unwrap_used)]

mod channel;
mod classes;
mod copy;
mod creators;
mod definitions;
mod documents;
mod erasure;
mod grants;
mod harness;
mod limits;
mod migration;
mod ownership;
mod pins;
mod refusals;
mod sealing;
mod sharing;
mod statistics;
mod transactions;
mod upkeep;
mod users;
mod versions;
mod volume;
