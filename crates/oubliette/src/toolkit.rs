//! Oblivious algorithms and structures, for use without SQL.
//!
//! Each is written over a [`Space`]: the [`Heap`], or the encrypted pages of a [`Vault`].

pub use oubliette_toolkit::*;

pub use crate::pages::{Pages, PagesMemory};
pub use crate::vault::Vault;

/// The same as [`Random::from_system`].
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
    Random::from_system()
}
