//! Rows are rearranged as a plain model says, whatever their shape and the memory budget.

#![allow(clippy::unwrap_used)]

// In an enclave, thread-local storage itself allocates.
#[cfg(not(target_env = "sgx"))]
mod budget;
mod model;
mod oram;
mod record;
mod threads;
mod trace;
