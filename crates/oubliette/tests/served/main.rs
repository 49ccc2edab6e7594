//! Stores behind the enclave's server, which runs here natively over a stand-in for the processor.

#![allow(clippy::unwrap_used)]

mod bare;
mod channel;
mod harness;
mod limits;
mod ownership;
mod pins;
mod relay;
mod users;
