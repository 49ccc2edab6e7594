//! Oblivious data structures: many linked [`Lists`] in one ORAM, a [`Queue`] and a hash [`Map`].
//!
//! Internal: any version may change it. Depend on `oubliette-toolkit`, which has the stable part.
//!
//! ```
//! use oubliette_ods::Map;
//! use oubliette_primitives::{Buffer, Heap, Random, SecretBytes, as_secret};
//!
//! # let mut rng = Random::from_seed([7; 32]);
//! let mut ages = Map::new(&Heap, 1000, 3, 1, &mut rng)?;
//! ages.upsert(as_secret(b"ada"), as_secret(&[36]))?;
//! let mut age = Buffer::zeroed(1)?;
//! ages.get(as_secret(b"ada"), &mut age)?;
//! assert_eq!(age.declassify("an example"), [36]);
//! # Ok::<(), oubliette_primitives::Error>(())
//! ```
//!
//! Each works in plain memory or in a store, where it is
//! [`Stored`](oubliette_primitives::Stored). Each has a public capacity and a secret fill, and all
//! operations on one structure make accesses that look alike.
//!
//! Different methods are different code, though, so a host that sees branches can tell them apart.
//! To hide the kind of an operation from it, use the conditional forms: call each method that might
//! be meant with a secret [`Choice`] of whether it takes effect, or decide inside [`Map::access`].

#![no_std]

extern crate alloc;

mod lists;
mod map;
mod queue;

pub use lists::{Cursor, List, Lists, Piece};
pub use map::Map;
use oubliette_primitives::{Choice, Error, Result, require};
pub use queue::Queue;

const DAMAGED: &str = "the record of the structure is damaged";

/// Refuses a structure in which a caller's closure has panicked.
fn check_whole(interrupted: bool) -> Result<()> {
    require(
        !interrupted,
        "a panic stopped an earlier operation halfway: reopen what was last saved",
    )
}

fn refuse_if(fails: Choice, error: Error) -> Result<()> {
    if fails.declassify("whether a request failed") { Err(error) } else { Ok(()) }
}

/// Leaves room in an ORAM's block for a link.
fn check_linked_size(block_size: usize) -> Result<()> {
    require((1..=63 << 10).contains(&block_size), "a block must be 1 to 64,512 bytes long")
}
