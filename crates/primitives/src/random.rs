use core::convert::Infallible;

use chacha20::ChaCha12Rng;
use rand_core::{CryptoRng, Rng, SeedableRng, TryCryptoRng, TryRng};

use crate::bytes::raw_mut;
use crate::{Byte, Secret, Wiped, memcheck};

/// A generator of secrets, whose state is wiped when it is dropped. It also seeds other generators,
/// as a [`CryptoRng`]. It is ChaCha12 today, and what a seed gives may change between versions.
///
/// ```
/// # use oubliette_primitives::Random;
/// let mut random = Random::from_system()?;
/// assert!(random.below(6).declassify("an example") < 6);
/// # Ok::<(), oubliette_primitives::Error>(())
/// ```
///
/// # Leakage
/// How much is drawn.
pub struct Random(Wiped<ChaCha12Rng>);

impl Random {
    /// A generator seeded by the operating system, on Unix and Windows.
    ///
    /// # Leakage
    /// None.
    ///
    /// # Errors
    /// [`Error::Storage`](crate::Error::Storage) if the system has no randomness.
    #[cfg(any(unix, windows))]
    pub fn from_system() -> crate::Result<Self> {
        let seeded = ChaCha12Rng::try_from_rng(&mut getrandom::SysRng).map_err(|error| {
            crate::Error::Storage(alloc::format!("the system gives no randomness: {error}"))
        })?;
        Ok(Self(Wiped::new(seeded)))
    }

    /// A generator seeded from another.
    ///
    /// # Leakage
    /// None.
    pub fn new(rng: &mut impl CryptoRng) -> Self {
        Self(Wiped::new(ChaCha12Rng::from_rng(rng)))
    }

    /// A generator with the given seed, which must be secret and never used again.
    ///
    /// # Leakage
    /// None.
    pub fn from_seed(seed: [u8; 32]) -> Self {
        Self(Wiped::new(ChaCha12Rng::from_seed(seed)))
    }

    /// A uniform word.
    ///
    /// # Leakage
    /// None.
    #[inline]
    pub fn word(&mut self) -> Secret<u64> {
        Secret::classify(self.0.next_u64())
    }

    /// A number below `bound`, within 2^-64 of uniform; zero if `bound` is.
    ///
    /// # Leakage
    /// None.
    #[inline]
    pub fn below(&mut self, bound: impl Into<Secret<u64>>) -> Secret<u64> {
        let bound = bound.into().cast::<u128>();
        let carry = (self.word().cast::<u128>() * bound) >> 64;
        ((self.word().cast::<u128>() * bound + carry) >> 64).cast()
    }

    /// Fills `bytes` uniformly.
    ///
    /// # Leakage
    /// The length.
    #[inline]
    pub fn fill(&mut self, bytes: &mut [Byte]) {
        self.0.fill_bytes(raw_mut(bytes));
        memcheck::classify(bytes);
    }
}

impl TryRng for Random {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        self.0.try_next_u32()
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0.try_next_u64()
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        self.0.try_fill_bytes(bytes)
    }
}

impl TryCryptoRng for Random {}
