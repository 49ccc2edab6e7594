//! Oblivious algorithms and structures, for use without SQL.
//!
//! Each is written over a [`Space`]: the [`Heap`], or the encrypted pages of a [`Vault`].

pub use oubliette_toolkit::*;

pub use crate::pages::{Pages, PagesMemory};
pub use crate::vault::Vault;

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
