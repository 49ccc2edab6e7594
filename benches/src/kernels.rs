//! The smallest steps: selecting a word, swapping two blocks, and scanning for one.

use std::hint::black_box;

use oubliette_primitives::{Buffer, Choice, Heap, Rows, Secret, SecretBytes};

use crate::array::{Array, Size, blocks, ends, set_ends};
use crate::{GENERATED, Result, Workload, check, timed};

/// A library's conditional moves, with two blocks to swap.
pub trait Pair: Sized + 'static {
    /// Blocks of `size` bytes. The first starts and ends with the word 0, the second with 1.
    fn new(size: usize) -> Result<Self>;

    /// `yes` or `no`.
    fn select(choice: bool, yes: u64, no: u64) -> u64;

    /// Swaps the blocks, or does not.
    fn swap_if(&mut self, choice: bool);

    /// The first and last words of the first block.
    fn first(&self) -> [u64; 2];
}

impl Pair for [Buffer; 2] {
    fn new(size: usize) -> Result<Self> {
        let mut blocks = [Buffer::zeroed(size)?, Buffer::zeroed(size)?];
        set_ends(&mut blocks[1], 1);
        Ok(blocks)
    }

    #[inline]
    fn select(choice: bool, yes: u64, no: u64) -> u64 {
        Choice::new(choice).select(Secret::new(yes), Secret::new(no)).declassify(GENERATED)
    }

    #[inline]
    fn swap_if(&mut self, choice: bool) {
        let [a, b] = self;
        a.swap_if(Choice::new(choice), b);
    }

    fn first(&self) -> [u64; 2] {
        ends(&self[0])
    }
}

/// One selection of a word, which waits for the one before.
pub fn select<P: Pair>() -> Workload {
    Workload::new(|count| {
        let step = |odd, i: u64| P::select(black_box(i % 2 == 1), odd + 1, odd);
        let (odd, time) = timed(|| Ok((0..count).fold(0, step)))?;
        check(odd == count / 2, "a selection")?;
        Ok(time)
    })
}

/// One conditional swap of blocks of `size` bytes.
pub fn swap<P: Pair>(size: usize) -> Workload {
    Workload::new(move |count| {
        let mut pair = P::new(size)?;
        let ((), time) = timed(|| {
            (0..count).for_each(|i| black_box(&mut pair).swap_if(black_box(i % 2 == 1)));
            Ok(())
        })?;
        check(pair.first() == [count / 2 % 2; 2], "a swap")?;
        Ok(time)
    })
}

/// Blocks that are read by one sweep over them all. Unlike an ORAM, this shows that it is a read.
pub struct Scan {
    rows: Rows<Heap>,
    block: Buffer,
}

impl Array for Scan {
    fn load(size: Size) -> Result<Self> {
        Ok(Self { rows: blocks(size)?, block: Buffer::zeroed(size.block)? })
    }

    fn read(&mut self, index: u64) -> Result<[u64; 2]> {
        self.rows.select(Secret::new(index), &mut self.block)?;
        Ok(ends(&self.block))
    }
}
