//! What documents show the host, and requests that no honest client sends.
#![allow(clippy::unwrap_used)]

mod client;
mod erasure;
mod hostile;
mod room;
mod traces;
