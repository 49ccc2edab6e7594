//! The random choices of a shuffle: which rows of a block go to its second half.
//!
//! Each row is picked with the chance that the places still to be filled have among the rows still
//! to come. Several such rolls are read off one long random fraction, as its digits in a mixed
//! base. They leave 64 of its bits unused, so together they are within 2^-64 of uniform.

use super::lanes::{Cell, Job, Lanes};
use crate::{Random, Secret, as_secret_mut};

/// Tags the rows of one block after another.
pub(super) struct Dealer<'a> {
    random: &'a mut Random,
    fraction: [Secret<u64>; 2],
    rolls_left: u32,
    rolls_per_fraction: u32,
    len: u64,
    half: u64,
    place: u64,
    block_end: u64,
    /// Where the next row that is picked goes.
    destination: Secret<u64>,
}

impl<'a> Dealer<'a> {
    /// For `len` rows in blocks of `2^depth`; the last may be shorter.
    #[inline(always)]
    pub fn new(random: &'a mut Random, len: u64, depth: u32) -> Self {
        Self {
            random,
            fraction: Default::default(),
            rolls_left: 0,
            rolls_per_fraction: 64 / depth,
            len,
            half: 1 << (depth - 1),
            place: 0,
            block_end: 0,
            destination: Secret::new(0),
        }
    }

    #[inline(always)]
    pub fn next_tag(&mut self) -> Secret<u64> {
        if self.place == self.block_end {
            self.block_end = self.len.min(self.place + 2 * self.half);
            self.destination = Secret::new(self.place + self.half);
        }
        let drawn = self.roll(self.block_end - self.place) + self.place;
        let picked = drawn.at_least(self.destination);
        let tag = (self.destination ^ self.place).only_if(picked);
        self.destination += picked.to_word::<u64>();
        self.place += 1;
        tag
    }

    #[inline(always)]
    fn roll(&mut self, sides: u64) -> Secret<u64> {
        if self.rolls_left == 0 {
            self.fraction = [self.random.word(), self.random.word()];
            self.rolls_left = self.rolls_per_fraction;
        }
        self.rolls_left -= 1;
        let low = self.fraction[0].cast::<u128>() * u128::from(sides);
        let high = self.fraction[1].cast::<u128>() * u128::from(sides) + (low >> 64);
        self.fraction = [low.cast(), high.cast()];
        (high >> 64).cast()
    }
}

/// The 32-bit digits in the fraction of a lane.
const DIGITS: usize = 6;

/// Does the work of a [`Dealer`] in each lane apart, for whole blocks of `2^depth` groups.
pub(super) struct LaneDealer<'a> {
    pub random: &'a mut Random,
    pub cells: &'a mut [Cell],
    /// The cells in a group.
    pub words: usize,
    /// Below 32.
    pub depth: u32,
}

impl Job for LaneDealer<'_> {
    #[inline(always)]
    fn run<V: Lanes>(self) {
        let (size, one) = (1 << self.depth, V::splat(1));
        let rolls_per_fraction = (32 * DIGITS as u32 - 64) / self.depth;
        let (mut fraction, mut rolls_left) = ([V::zero(); DIGITS], 0);
        let (mut place, mut destination) = (0, V::zero());
        for group in self.cells.chunks_exact_mut(self.words) {
            if rolls_left == 0 {
                let mut fresh = [[0; 32]; DIGITS / 2];
                self.random.fill(as_secret_mut(fresh.as_flattened_mut()));
                for (digits, cell) in fraction.chunks_exact_mut(2).zip(&fresh) {
                    (digits[0], digits[1]) = (V::load(cell), V::load(cell).high_half());
                }
                rolls_left = rolls_per_fraction;
            }
            rolls_left -= 1;
            if place == 0 {
                destination = V::splat(size / 2);
            }
            let (sides, mut roll) = (V::splat(size - place), V::zero());
            for digit in &mut fraction {
                *digit = digit.multiply_low_halves(sides).add(roll);
                roll = digit.high_half();
            }
            let stays = destination.greater(roll.add(V::splat(place)));
            // A tag counts slots, and a group has four.
            let tag = destination.xor(V::splat(place)).shift_left(2);
            stays.select(V::zero(), tag).store(&mut group[0]);
            destination = stays.select(destination, destination.add(one));
            place = (place + 1) & (size - 1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::lanes::Processor;
    use super::*;

    #[test]
    fn lanes_are_dealt_as_on_the_portable_path() {
        for depth in 1..=9 {
            let [fast, portable] = [Processor::best(), Processor::Any].map(|processor| {
                let (random, mut cells) = (&mut Random::from_seed([1; 32]), [[0; 32]; 1024]);
                processor.run(LaneDealer { random, cells: &mut cells, words: 2, depth });
                cells
            });
            assert!(fast == portable);
        }
    }
}
