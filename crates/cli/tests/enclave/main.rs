//! The command against the enclave's real image, in simulation. `.ci/enclave` runs these.
//!
//! `OUBLIETTE_IMAGE` names the image, `OUBLIETTE_RUNNER` the runner, and `OUBLIETTE_TEST_DATA` the
//! folder that holds `clinic`.

#![allow(clippy::unwrap_used)]

mod clinic;
mod documents;
mod host;
mod load;
mod stack;
mod trust;
mod upkeep;
mod volume;
