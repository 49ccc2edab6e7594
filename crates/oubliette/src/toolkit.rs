//! Oblivious algorithms and structures, for use without SQL.
//!
//! Each is written over a [`Space`]: the [`Heap`], or the encrypted pages of a [`Vault`].

pub use oubliette_btree::BTree;
pub use oubliette_primitives::linear::Linear;
pub use oubliette_primitives::{
    Buffer, Byte, Choice, Error, Heap, Memory, MemoryId, Oram, Persistent, Random, Result, Rows,
    Scheme, Secret, SecretBytes, Select, Space, Stop, Stored, as_secret, rand_core,
};
pub use oubliette_sqrt_oram::SqrtOram;
pub use oubliette_tree_oram::{CircuitOram, PathOram, Pointer, TaggedOram};

pub use crate::vault::{Pages, Vault};

/// A generator seeded by the operating system, or [`Error::Storage`] if it has no randomness.
///
/// ```
/// let mut random = oubliette::toolkit::system_random()?;
/// assert!(random.below(6).declassify("an example") < 6);
/// # Ok::<(), oubliette::toolkit::Error>(())
/// ```
///
/// # Leakage
/// None.
pub fn system_random() -> Result<Random> {
    let mut seed = zeroize::Zeroizing::new([0; 32]);
    getrandom::fill(&mut *seed)
        .map_err(|error| Error::Storage(format!("the system gives no randomness: {error}")))?;
    Ok(Random::from_seed(*seed))
}
