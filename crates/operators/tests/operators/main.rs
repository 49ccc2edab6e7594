//! The operators agree with plain Rust, and show the host only counts.

#![allow(clippy::unwrap_used)]

mod expressions;
mod functions;
mod large;
mod model;
mod model_time;
mod relations;
mod samples;
mod traces;
mod windows;
