//! ORShuffle (Sasy, Johnson and Goldberg): mark a uniform choice of rows, compact them to the back,
//! and shuffle both parts. The front part is always a power of two long.

use core::ops::Range;

use super::Rows;
use super::network::{AnyMemory, Network, Plan, Span};
use super::pass::Order;
use super::tile::{Lead, TAG, Tile, blocks, depth};
use crate::{Byte, Random, Result, Secret, SecretBytes, Space};

/// How many tags are written at a time.
const BATCH: usize = 256;

impl<S: Space> Rows<S> {
    /// Puts the rows in a uniformly random order.
    ///
    /// ```
    /// use oubliette_primitives::{Heap, Random, Rows, SecretBytes, as_secret};
    ///
    /// let mut rows = Rows::copy_of(&Heap, 1, as_secret(b"abcdefgh"))?;
    /// rows.shuffle(&mut Random::from_seed([7; 32]))?;
    /// let mut letters = rows.to_buffer()?.declassify("an example");
    /// assert_ne!(letters, b"abcdefgh");
    /// letters.sort();
    /// assert_eq!(letters, b"abcdefgh");
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number and width of the rows.
    ///
    /// # Errors
    /// Only those of the memory.
    pub fn shuffle(&mut self, random: &mut Random) -> Result<()> {
        if self.len < 2 {
            return Ok(());
        }
        let plan = Plan::new(Lead::Tag, self.width, self.len, self.space.working_bytes());
        let mut network = Network::new(plan, &mut self.memory)?;
        if plan.tile as u64 != self.len {
            let mut tags = self.space.scratch(super::size(TAG, self.len)?)?;
            deal(&mut network, &mut tags, 0..self.len, plan.tile as u64, random)?;
        }
        let all = Span::forwards(0..self.len);
        network.each_tile(all, |tile| shuffle_block(tile, 0..tile.len(), random))
    }
}

/// Gives each tile of `rows` a uniform choice of them.
fn deal(
    network: &mut Network,
    tags: &mut dyn AnyMemory,
    rows: Range<u64>,
    tile: u64,
    random: &mut Random,
) -> Result<()> {
    let len = rows.end - rows.start;
    if len <= tile {
        return Ok(());
    }
    let mut dealer = Dealer::new(random, len, depth(len));
    let mut batch = [Byte::new(0); BATCH * TAG];
    for first in rows.clone().step_by(BATCH) {
        let batch = &mut batch[..(rows.end - first).min(BATCH as u64) as usize * TAG];
        batch.chunks_exact_mut(TAG).for_each(|tag| tag.store(0, dealer.next_tag()));
        tags.write(first * TAG as u64, batch)?;
    }
    network.route(Span::forwards(rows.clone()), tags, Order::Widening)?;
    let front = 1 << (depth(len) - 1);
    deal(network, tags, rows.start..rows.start + front, tile, random)?;
    deal(network, tags, rows.start + front..rows.end, tile, random)
}

fn shuffle_block(tile: &mut Tile, slots: Range<usize>, random: &mut Random) {
    let depth = depth(slots.len() as u64);
    if slots.len() <= tile.cached_rows() {
        (1..=depth).rev().for_each(|depth| split_blocks(tile, slots.clone(), depth, random));
    } else {
        split_blocks(tile, slots.clone(), depth, random);
        blocks(slots, 1 << (depth - 1)).for_each(|part| shuffle_block(tile, part, random));
    }
}

/// Sends a uniform choice of rows to the second half of each block of `2^depth` slots.
fn split_blocks(tile: &mut Tile, slots: Range<usize>, depth: u32, random: &mut Random) {
    let mut dealer = Dealer::new(random, slots.len() as u64, depth);
    tile.set_tags(
        slots.clone(),
        #[inline(always)]
        || dealer.next_tag(),
    );
    tile.run(slots, 0..depth, Order::Widening, 0);
}

/// Picks, row by row and block by block, those that go to the second half of their block.
struct Dealer<'a> {
    dice: Dice<'a>,
    len: u64,
    half: u64,
    place: u64,
    block_end: u64,
    /// Where the next row that is picked goes.
    destination: Secret<u64>,
}

impl<'a> Dealer<'a> {
    /// For `len` rows in blocks of `2^depth`.
    #[inline(always)]
    fn new(random: &'a mut Random, len: u64, depth: u32) -> Self {
        let (dice, half) = (Dice::new(random, depth), 1 << (depth - 1));
        Self { dice, len, half, place: 0, block_end: 0, destination: Secret::new(0) }
    }

    #[inline(always)]
    fn next_tag(&mut self) -> Secret<u64> {
        if self.place == self.block_end {
            self.block_end = self.len.min(self.place + 2 * self.half);
            self.destination = Secret::new(self.place + self.half);
        }
        // Of the places from this row's on, those from the destination on are still to be filled.
        let drawn = self.dice.roll(self.block_end - self.place) + self.place;
        let stays = drawn.less(self.destination);
        let tag = stays.select(Secret::new(0), self.destination ^ self.place);
        self.destination += (!stays).to_word::<u64>();
        self.place += 1;
        tag
    }
}

/// Reads several rolls off one random fraction of 128 bits, as its digits in a mixed base. They
/// use up no more than 64 bits, so together they are within 2^-64 of uniform.
struct Dice<'a> {
    random: &'a mut Random,
    fraction: [Secret<u64>; 2],
    rolls_left: u32,
    rolls_per_fraction: u32,
}

impl<'a> Dice<'a> {
    /// Dice of at most `2^bits` sides.
    fn new(random: &'a mut Random, bits: u32) -> Self {
        Self { random, fraction: Default::default(), rolls_left: 0, rolls_per_fraction: 64 / bits }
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
