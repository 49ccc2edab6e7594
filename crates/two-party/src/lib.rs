//! Two parties compute on data that neither may see, with no third to trust.
//!
//! Both run the same Rust, over [`Bit`]s and [`Garbled`] integers. Each operator is a few gates of
//! Yao's garbled circuits, which stream from one party to the other as the program goes. An
//! [`Oram`] is an array that garbled numbers can index.
//!
//! ```
//! use oubliette_two_party::{Garbled, Result, Role, in_the_clear};
//!
//! /// Each party passes its own wealth, and `None` for the other's.
//! fn garbler_is_richer(garblers: Option<u64>, evaluators: Option<u64>) -> Result<bool> {
//!     let garblers = Garbled::input(Role::Garbler, garblers);
//!     garblers.greater(Garbled::input(Role::Evaluator, evaluators)).reveal()
//! }
//!
//! assert_eq!(in_the_clear(|| garbler_is_richer(Some(5), Some(3))), Ok(true));
//! ```
//!
//! [`Party::run`] runs such a program over a socket, and [`in_the_clear`] runs it in one process,
//! for tests and to count its [`cost`]. The [`applications`] are four whole programs.
//!
//! # Leakage
//! The parties must be *semi-honest*: each follows the program, though it may study all that it
//! receives. Each then learns the program's steps and sizes, and what is revealed to it. A party
//! that cheats can learn more, or make the answer wrong. Nothing is hidden from a party's own
//! machine, and its memory is not wiped.

pub mod applications;
mod backend;
mod bit;
mod checksum;
mod circuit;
mod error;
#[doc(hidden)]
pub mod files;
mod integer;
mod oram;
mod run;
mod session;
mod shares;
mod wires;

pub use bit::Bit;
pub use error::{Error, Result};
pub use integer::{Garbled, Word};
pub use oram::{Circuit, Linear, MAX_BLOCKS, Oram, Scheme, SquareRoot};
pub use run::{DEFAULT_TIMEOUT, Party, Role, agree, cost, in_the_clear, publish, require};
pub use session::Cost;
pub use wires::Wires;

/// Compiles the samples in the manual.
#[cfg(doctest)]
#[doc = include_str!("../docs/two-party.md")]
struct Manual;
