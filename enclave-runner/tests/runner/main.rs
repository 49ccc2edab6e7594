//! The runner as a deployer uses it. The ignored tests run a real image in simulation, the `probe`
//! example of the enclave crate, which `OUBLIETTE_PROBE` names. `.ci/enclave` builds it and runs them.

#![cfg(all(target_os = "linux", target_arch = "x86_64", target_env = "gnu"))]
#![allow(clippy::unwrap_used)]

mod harness;
mod launching;
mod quotes;
mod sealing;
mod storage;
