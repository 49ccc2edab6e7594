//! Oblivious RAMs, structures and algorithms, in one place.
//!
//! ```
//! use oubliette_toolkit::{AutoOram, Heap, Oram, Random, Scheme, Secret, SecretBytes};
//!
//! # let mut rng = Random::from_seed([7; 32]);
//! let mut counters = AutoOram::new(&Heap, 100_000, 8, &mut rng)?;
//! let index = Secret::classify(4242);
//! counters.access(index, |block| block.store(0, block.load::<u64>(0) + 1))?;
//! let count = counters.access(index, |block| block.load::<u64>(0))?;
//! assert_eq!(count.declassify("an example"), 1);
//! # Ok::<(), oubliette_toolkit::Error>(())
//! ```
//!
//! Everything is written over a [`Space`]: the [`Heap`], or the encrypted pages of a vault from the
//! `oubliette` crate. Each operation states what it leaks to a host that sees every branch and every
//! address. Constructors take any cryptographic generator, and seed their own from it.

#![no_std]

mod auto;

pub use auto::AutoOram;
pub use oubliette_btree::BTree;
pub use oubliette_ods::{Cursor, List, Lists, Map, Piece, Queue};
pub use oubliette_primitives::linear::Linear;
pub use oubliette_primitives::{
    Buffer, Byte, Choice, Error, Heap, MAX_BLOCK_SIZE, Memory, MemoryId, Oram, Persistent, Random,
    Result, Rows, Scheme, Secret, SecretBytes, Select, Space, Stop, Stored, Word, arithmetic,
    as_secret, as_secret_mut, rand_core, vector_path, waksman,
};
pub use oubliette_sqrt_oram::SqrtOram;
pub use oubliette_tree_oram::{
    Circuit, CircuitOram, Eviction, MAX_CAPACITY, Path, PathOram, Pointer, TaggedOram, TreeOram,
};
