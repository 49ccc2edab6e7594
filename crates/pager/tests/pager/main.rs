//! What the pager promises, on honest, failing and hostile devices.

#![allow(clippy::unwrap_used)]

mod crashes;
mod history;
mod memories;
mod secrecy;
mod space;
mod support;
mod tampering;
mod upkeep;
mod workload;
