//! The enclave around the engine. Internal: no stability is promised.

pub mod platform;
pub mod server;
