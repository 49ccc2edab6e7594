//! The sizes of the levels, all of which are public.

use alloc::vec::Vec;

use oubliette_primitives::{Error, Result, Rows, Space, check_block_size, waksman};

/// The bytes in an index or a position.
pub const WORD: usize = 8;
/// The positions in a block of the position map.
pub const PACK: u64 = 8;
/// The most arrays that an ORAM has: the levels stop above the square root of its capacity.
pub const MAX_ARRAYS: usize = 2 * (1 + 32 / PACK.ilog2() as usize) + 1;

pub const MISFIT: Error = Error::Invalid("the parts of that ORAM do not fit together");

#[derive(Clone, Copy)]
pub struct Layout {
    pub capacity: u64,
    pub block_size: usize,
    pub period: u64,
}

impl Layout {
    pub fn new(capacity: u64, block_size: usize) -> Result<Self> {
        check_block_size(block_size)?;
        let period = waksman::switches(capacity).saturating_sub(1).isqrt() as u64 + 1;
        Ok(Self { capacity, block_size, period })
    }

    /// The number of blocks in each level, the data first. Each level must be able to give up a new
    /// block on every access of a period.
    pub fn levels(self) -> impl Iterator<Item = u64> {
        let packed = move |len: &u64| Some(len.div_ceil(PACK)).filter(|len| *len > self.period);
        core::iter::successors(Some(self.capacity), packed)
    }

    /// The levels of the position map above its base.
    pub fn map_levels(self) -> usize {
        self.levels().count() - 1
    }

    /// The width and length of each array while `stashed` blocks are out: the shuffled blocks and
    /// the stash of each level, then the base of the position map.
    pub fn arrays(self, stashed: u64) -> impl Iterator<Item = (usize, u64)> {
        let sizes = [self.block_size].into_iter().chain(core::iter::repeat(PACK as usize * WORD));
        let levels = sizes.zip(self.levels());
        let levels =
            levels.flat_map(move |(size, len)| [len, stashed].map(|len| (WORD + size, len)));
        levels.chain(self.levels().last().map(|len| (WORD, len)))
    }

    /// Makes all the arrays, or none.
    pub fn create<S: Space>(self, space: &S) -> Result<Vec<Rows<S>>> {
        let mut arrays = Vec::new();
        for (width, len) in self.arrays(0) {
            match Rows::create(space, width, len) {
                Ok(array) => arrays.push(array),
                Err(error) => return arrays.into_iter().try_for_each(Rows::free).and(Err(error)),
            }
        }
        Ok(arrays)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_level_outlasts_a_period_and_fits_the_record() {
        for capacity in (1..5000).chain((0..52).map(|shift| u64::MAX >> shift)) {
            let layout = Layout::new(capacity, 1).unwrap();
            assert!(layout.levels().all(|len| len >= layout.period));
            assert!(layout.arrays(0).count() <= MAX_ARRAYS);
        }
    }
}
