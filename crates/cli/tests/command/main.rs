//! The command, driven as a user drives it.

#![allow(clippy::unwrap_used)]

mod everyday;
mod harness;
mod mistakes;
mod secrecy;
mod tampering;
