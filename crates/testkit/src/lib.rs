//! The checks that the other crates share in their tests. Internal, and never published.

#![allow(clippy::unwrap_used)]

pub mod faulty;
pub mod leaks;
pub mod oram;
pub mod paths;
#[cfg(unix)]
pub mod postgres;
mod recorder;
pub mod statistics;
#[cfg(unix)]
pub mod tpch;

use oubliette_primitives::Random;
use proptest::test_runner::{Config, RngSeed};

pub use recorder::{Access, Kind, Recorded, Recorder};

/// The reason with which tests look at secrets.
pub const TEST: &str = "a test";

/// A generator that gives the same values for the same seed.
pub fn random(seed: u64) -> Random {
    let mut bytes = [0; 32];
    bytes[..8].copy_from_slice(&seed.to_le_bytes());
    Random::from_seed(bytes)
}

/// Settings for a property test that runs the same `cases` each time.
pub fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
