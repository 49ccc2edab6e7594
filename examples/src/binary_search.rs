use oubliette_toolkit::rand_core::CryptoRng;
use oubliette_toolkit::{Choice, Heap, Result, Scheme};

use crate::{Number, load, read};

/// Pairs of a key and a value, searched by halving.
///
/// # Leakage
/// The number of pairs, and of searches.
pub struct SortedArray<O>(O);

impl<O: Scheme<Heap>> SortedArray<O> {
    /// Loads pairs that are in order of their keys.
    pub fn new(pairs: &[[Number; 2]], rng: &mut impl CryptoRng) -> Result<Self> {
        load(pairs, rng).map(Self)
    }

    /// Whether a pair has this key, and if so its value.
    pub fn search(&mut self, wanted: Number) -> Result<(Choice, Number)> {
        let (mut found, mut result) = (Choice::FALSE, Number::new(0));
        // The range's start is secret. Its length is not, since both halves are given the same.
        let (mut start, mut len) = (Number::new(0), self.0.capacity());
        while len > 0 {
            let half = len / 2;
            let [key, value] = self.0.access(start + half, read)?;
            found |= key.equals(wanted);
            key.equals(wanted).assign(&mut result, value);
            start += Number::new(len - half).only_if(key.less(wanted));
            len = half;
        }
        Ok((found, result))
    }
}
