//! Square-Root ORAM, after Zahur, Wang, Raykova, Gascón, Doerner, Evans and Katz, "Revisiting
//! Square-Root ORAM" (2016).
//!
//! Internal: any version may change it. Depend on `oubliette-toolkit`, which has the stable part.
//!
//! The blocks lie in a secret, uniformly random order. An access fetches one block that has not
//! been fetched since they were shuffled, and keeps it in a stash that every access scans. If the
//! wanted block is in the stash already, some other real block is fetched, so there are no dummies.
//! After a fixed period the stash goes back and all is shuffled again. The positions are kept in
//! smaller levels of the same kind, which share that period.
//!
//! Nobody knows the order here, unlike in the paper's two-party setting. So it is made by an
//! oblivious shuffle rather than by Waksman networks, and inverted by an oblivious sort.

#![no_std]

extern crate alloc;

#[doc(hidden)]
pub mod layout;
mod level;
mod map;
mod stored;

use alloc::vec::Vec;

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{
    Byte, Choice, Error, Oram, Random, Result, Rows, Scheme, Secret, SecretBytes, Space,
    check_index,
};

use layout::{Layout, WORD};
use level::{Level, Position};
use map::PositionMap;

const INTERRUPTED: Error =
    Error::Invalid("a panic stopped an earlier access halfway: reopen what was last saved");

/// An [`Oram`] that is quick to load, takes little more room than its blocks and cannot overflow.
///
/// One access in each [period](Self::period) pays for a shuffle of all the blocks.
///
/// ```
/// # use oubliette_primitives::{Heap, Oram, Random, Rows, Scheme, Secret, SecretBytes, as_secret};
/// # use oubliette_sqrt_oram::SqrtOram;
/// let words = Rows::copy_of(&Heap, 4, as_secret(b"pearplumlimekiwi"))?;
/// let mut oram = SqrtOram::load(words, &mut Random::from_seed([7; 32]))?;
/// oram.write(Secret::classify(1), as_secret(b"date"))?;
/// let word = oram.access(Secret::classify(2), |block| block.declassify("an example"))?;
/// assert_eq!(word, b"lime");
/// # Ok::<(), oubliette_primitives::Error>(())
/// ```
///
/// # Leakage
/// That of any [`Oram`]. An access shows one position in each level, uniform among those that have
/// not been shown in this period.
///
/// # Errors
/// After a failure of the space or a panic during an access, every access and save fails: reopen
/// what was last saved, with [`Stop::Unclean`](oubliette_primitives::Stop::Unclean).
pub struct SqrtOram<S: Space> {
    layout: Layout,
    blocks: Level<S>,
    map: PositionMap<S>,
    /// Where the blocks in the stash were fetched from.
    used: Vec<Position>,
    random: Random,
    record: Record,
    /// Why an access stopped halfway, leaving the blocks and their positions at odds.
    failure: Option<Error>,
}

impl<S: Space> SqrtOram<S> {
    /// The number of accesses from one shuffle to the next: the square root of the number of
    /// switches in a Waksman network for the blocks, rounded up.
    ///
    /// ```
    /// # use oubliette_primitives::{Heap, Random, Scheme};
    /// # use oubliette_sqrt_oram::SqrtOram;
    /// let oram = SqrtOram::new(&Heap, 1024, 8, &mut Random::from_seed([7; 32]))?;
    /// assert_eq!(oram.period(), 97);
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// None: it follows from the capacity.
    pub fn period(&self) -> u64 {
        self.layout.period
    }

    /// Holds the blocks that `fill` writes, in order and yet to be shuffled.
    fn unshuffled(
        space: &S,
        layout: Layout,
        rng: &mut impl CryptoRng,
        fill: impl FnOnce(&mut Rows<S>) -> Result<()>,
    ) -> Result<Self> {
        Self::assemble(layout, layout.create(space)?, Random::new(rng))?
            .prepare(|oram| fill(&mut oram.blocks.shuffled))
    }

    /// Takes a step in building the ORAM, and leaves nothing if that fails.
    fn prepare(mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<Self> {
        match step(&mut self) {
            Ok(()) => Ok(self),
            Err(error) => self.free().and(Err(error)),
        }
    }

    /// Puts together the arrays that [`Layout::arrays`] lists.
    fn assemble(layout: Layout, arrays: Vec<Rows<S>>, random: Random) -> Result<Self> {
        let mut arrays = arrays.into_iter();
        let mut next = || arrays.next().ok_or(layout::MISFIT);
        let blocks = Level::new(next()?, next()?)?;
        let levels = (0..layout.map_levels()).map(|_| Level::new(next()?, next()?));
        let map = PositionMap { levels: levels.collect::<Result<_>>()?, base: next()? };
        Ok(Self {
            layout,
            blocks,
            map,
            used: Vec::new(),
            random,
            record: Record::default(),
            failure: None,
        })
    }

    fn check(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    fn visit<R>(&mut self, index: Secret<u64>, work: impl FnOnce(&mut [Byte]) -> R) -> Result<R> {
        let position = self.map.look_up(index, self.blocks.holds(index))?;
        self.used.push(position);
        let result = self.blocks.access(position, index, Choice::FALSE, work)?;
        if self.used.len() as u64 >= self.period() {
            self.reshuffle()?;
        }
        Ok(result)
    }

    /// Ends the period. Each block carries its index, so it may go back to any emptied position.
    fn reshuffle(&mut self) -> Result<()> {
        let Level { shuffled, stash, .. } = &mut self.blocks;
        stash.scan(|slot, row| shuffled.write(self.used[slot as usize].0, row))?;
        self.used.clear();
        let positions = self.blocks.shuffle(&mut self.random)?;
        self.map.rebuild(positions, &mut self.random)
    }

    fn free(self) -> Result<()> {
        self.map.levels.into_iter().chain([self.blocks]).try_for_each(Level::free)?;
        self.map.base.free()
    }
}

impl<S: Space> Oram for SqrtOram<S> {
    fn capacity(&self) -> u64 {
        self.layout.capacity
    }

    fn block_size(&self) -> usize {
        self.layout.block_size
    }

    fn access<R>(&mut self, index: Secret<u64>, work: impl FnOnce(&mut [Byte]) -> R) -> Result<R> {
        self.check()?;
        check_index(index, self.capacity())?;
        self.failure = Some(INTERRUPTED);
        let outcome = self.visit(index, work);
        self.failure = outcome.as_ref().err().cloned();
        outcome
    }
}

impl<S: Space> Scheme<S> for SqrtOram<S> {
    fn new(space: &S, capacity: u64, block_size: usize, rng: &mut impl CryptoRng) -> Result<Self> {
        let oram = Self::unshuffled(space, Layout::new(capacity, block_size)?, rng, |rows| {
            rows.update(|index, row| {
                row.store(0, Secret::new(index));
                Ok(())
            })
        })?;
        oram.prepare(Self::reshuffle)
    }

    fn load(blocks: Rows<S>, rng: &mut impl CryptoRng) -> Result<Self> {
        let oram = blocks.consume(|blocks| {
            let layout = Layout::new(blocks.len(), blocks.width())?;
            Self::unshuffled(&blocks.space().clone(), layout, rng, |rows| {
                rows.update(|index, row| {
                    row.store(0, Secret::new(index));
                    blocks.read(index, &mut row[WORD..])
                })
            })
        })?;
        oram.prepare(Self::reshuffle)
    }
}
