//! Circuit ORAM and Path ORAM, in plain memory or in a store, with no branch or address that
//! depends on a secret.
//!
//! Internal: any version may change it. Depend on `oubliette-toolkit`, which has the stable part.
//!
//! [`CircuitOram`] and [`PathOram`] are arrays of blocks. Circuit ORAM is the faster and smaller.
//!
//! ```
//! use oubliette_primitives::{Heap, Oram, Random, Scheme, Secret, SecretBytes, as_secret};
//! use oubliette_tree_oram::CircuitOram;
//!
//! # let mut rng = Random::from_seed([7; 32]);
//! let mut oram = CircuitOram::new(&Heap, 10_000, 5, &mut rng)?;
//! oram.write(Secret::new(42), as_secret(b"hello"))?;
//! let block = oram.access(Secret::new(42), |block| block.declassify("an example"))?;
//! assert_eq!(block, b"hello");
//! # Ok::<(), oubliette_primitives::Error>(())
//! ```
//!
//! [`TaggedOram`] has no position map. It is for trees and lists, whose nodes hold [`Pointer`]s to
//! one another, and saves them the map's cost.
//!
//! What is saved holds each block once, and nothing of a block that was removed or overwritten.
//!
//! # Leakage
//! The capacity, the block size, and the number and kind of calls. Each access also shows paths of
//! the tree, which are uniform and independent or follow a fixed schedule.

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(test)]
extern crate std;

mod appender;
mod epoch;
mod eviction;
mod occupancy;
#[cfg(test)]
mod overflow_tests;
mod pointer;
#[doc(hidden)]
pub mod probe;
mod recursive;
mod shape;
mod tagged;
mod tree;
pub mod wide;

pub use eviction::{Circuit, Eviction, Path};
pub use pointer::Pointer;
pub use recursive::{CircuitOram, PathOram, TreeOram};
pub use shape::MAX_CAPACITY;
pub use tagged::TaggedOram;
