//! ORShuffle (Sasy, Johnson and Goldberg): mark a uniform choice of rows, compact them to the back,
//! and shuffle both parts. The front part is always a power of two long.

use core::ops::Range;

use super::Rows;
use super::dealer::Dealer;
use super::network::{AnyMemory, BATCH, Network, Plan, Span, halves};
use super::pass::Order;
use super::threads::Threads;
use super::tile::{GROUP_LAYERS, Layers, Lead, TAG, Tile, blocks, depth};
use crate::{Byte, Random, Result, SecretBytes, Space};

impl<S: Space> Rows<S> {
    /// Puts the rows in a uniformly random order, but for a bias of less than 2^-58 for each row.
    ///
    /// ```
    /// # use oubliette_primitives::{Heap, Random, Rows, SecretBytes, as_secret};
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
        let mut network = Network::new(plan, &mut self.memory, Threads::of(&self.space))?;
        if plan.tile as u64 == self.len {
            return shuffle_tile(&mut network, 0..self.len, random);
        }
        let mut tags = self.space.scratch(super::size(TAG, self.len)?)?;
        shuffle_tiles(&mut network, &mut tags, 0..self.len, plan.tile as u64, random)
    }
}

fn shuffle_tiles(
    network: &mut Network,
    tags: &mut dyn AnyMemory,
    rows: Range<u64>,
    tile: u64,
    random: &mut Random,
) -> Result<()> {
    let len = rows.end - rows.start;
    if len <= tile {
        return shuffle_tile(network, rows, random);
    }
    let mut dealer = Dealer::new(random, len, depth(len));
    let mut batch = [Byte::new(0); BATCH * TAG];
    for first in rows.clone().step_by(BATCH) {
        let batch = &mut batch[..(rows.end - first).min(BATCH as u64) as usize * TAG];
        batch.chunks_exact_mut(TAG).for_each(|tag| tag.store(0, dealer.next_tag()));
        tags.write(first * TAG as u64, batch)?;
    }
    network.route(Span::forwards(rows.clone()), tags, Order::Widening)?;
    halves(rows).into_iter().try_for_each(|half| shuffle_tiles(network, tags, half, tile, random))
}

fn shuffle_tile(network: &mut Network, rows: Range<u64>, random: &mut Random) -> Result<()> {
    network.each_tile(Span::forwards(rows), |tile| shuffle_block(tile, 0..tile.len(), random))
}

fn shuffle_block(tile: &mut Tile, slots: Range<usize>, random: &mut Random) {
    let depth = depth(slots.len() as u64);
    if slots.len() < 16 {
        (1..=depth).rev().for_each(|depth| split(tile, slots.clone(), depth, random));
        return;
    }
    split(tile, slots.clone(), depth, random);
    if slots.len().is_power_of_two() {
        // Which places a quarter ends up in does not matter, and four lanes are shuffled at once.
        split(tile, slots.clone(), depth - 1, random);
        tile.quarters_to_lanes(slots.clone());
        shuffle_lanes(tile, slots, random);
    } else {
        blocks(slots, 1 << (depth - 1)).for_each(|part| shuffle_block(tile, part, random));
    }
}

/// Sends a uniform choice of rows to the second half of each block of `2^depth` slots.
fn split(tile: &mut Tile, slots: Range<usize>, depth: u32, random: &mut Random) {
    let mut dealer = Dealer::new(random, slots.len() as u64, depth);
    tile.set_tags(slots.clone(), || dealer.next_tag());
    tile.run(slots, Layers::new(0..depth, Order::Widening), Threads::ONE);
}

/// Shuffles each lane by itself, in a power of two of slots.
fn shuffle_lanes(tile: &mut Tile, slots: Range<usize>, random: &mut Random) {
    let (depth, cached) = (slots.len().ilog2(), slots.len() <= tile.near_rows(Threads::ONE));
    for depth in (if cached { GROUP_LAYERS + 1 } else { depth }..=depth).rev() {
        tile.deal_lanes(slots.clone(), depth - GROUP_LAYERS, random);
        tile.run(slots.clone(), Layers::new(GROUP_LAYERS..depth, Order::Widening), Threads::ONE);
    }
    if !cached {
        blocks(slots, 1 << (depth - 1)).for_each(|half| shuffle_lanes(tile, half, random));
    }
}
