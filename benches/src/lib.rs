//! The workloads behind Oubliette's benchmarks. Internal: not published.
//!
//! Each workload is written once, over a small trait that Oubliette and its peers both implement,
//! and checks the answers that it times. [`cases`] names them for criterion and for `compare`.

pub mod array;
pub mod cases;
pub mod dictionary;
pub mod items;
pub mod kernels;
pub mod process;
#[cfg(feature = "peers")]
mod rostl;
pub mod stored;

mod command;
mod report;
mod timing;

pub use command::{Filters, arguments, cargo, conclude, is_quick, only_quick, workspace};
pub use report::{mebibytes, readable, verdict};
pub use timing::{Workload, alternate, median, timed};

use oubliette_primitives::Random;

/// A benchmark reports any failure as text, and stops.
pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Why benchmarks may look at secrets.
pub const GENERATED: &str = "generated data, which a benchmark checks";

/// ChaCha12 from a fixed seed, so that runs repeat. Each use takes a `stream` of its own.
pub fn generator(stream: u8) -> Random {
    Random::from_seed([stream; 32])
}

/// A one-to-one scrambling of `number`: data that can be checked without being kept.
pub fn scramble(number: u64) -> u64 {
    (number + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
}

/// Fails unless an answer of `work` was `right`.
pub fn check(right: bool, work: &str) -> Result<()> {
    if right { Ok(()) } else { Err(format!("{work} gave a wrong answer").into()) }
}
