//! The published `rostl` crates, behind the same traits as Oubliette.
//!
//! They draw from `rand`'s thread generator, which is ChaCha12, and fix block sizes when compiled.

use std::cmp::Ordering;

use bytemuck::{Pod, Zeroable};
use oubliette_primitives::Random;
use rostl_datastructures::{array::DynamicArray, map::UnsortedMap};
use rostl_oram::linear_oram::oblivious_read_index;
use rostl_primitives::traits::{_Cmovbase, Cmov};
use rostl_primitives::{cmov_body, cxchg_body};
use rostl_sort::{bitonic, compaction, shuffle};

use crate::array::{Array, Size};
use crate::dictionary::Dictionary;
use crate::items::{Item, Items, Rearrangement};
use crate::kernels::Pair;
use crate::{Result, scramble};

/// `WORDS` words, moved by the widest instructions that the build allows.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(transparent)]
pub struct Block<const WORDS: usize>([u64; WORDS]);

impl<const WORDS: usize> Block<WORDS> {
    fn with_ends(word: u64) -> Self {
        let mut block = Self::default();
        (block.0[0], block.0[WORDS - 1]) = (word, word);
        block
    }

    fn ends(&self) -> [u64; 2] {
        [self.0[0], self.0[WORDS - 1]]
    }

    fn require_size(size: usize) -> Result<()> {
        if size == size_of::<Self>() { Ok(()) } else { Err("the block sizes differ".into()) }
    }
}

impl<const WORDS: usize> Default for Block<WORDS> {
    fn default() -> Self {
        Self([0; WORDS])
    }
}

impl<const WORDS: usize> Cmov for Block<WORDS> {
    #[inline]
    fn cmov(&mut self, other: &Self, choice: bool) {
        cmov_body!(self, other, choice);
    }

    #[inline]
    fn cxchg(&mut self, other: &mut Self, choice: bool) {
        cxchg_body!(self, other, choice);
    }
}

impl<const WORDS: usize> Pair for [Block<WORDS>; 2] {
    fn new(size: usize) -> Result<Self> {
        Block::<WORDS>::require_size(size)?;
        Ok([0, 1].map(Block::with_ends))
    }

    #[inline]
    fn select(choice: bool, yes: u64, mut no: u64) -> u64 {
        no.cmov(&yes, choice);
        no
    }

    #[inline]
    fn swap_if(&mut self, choice: bool) {
        let [a, b] = self;
        a.cxchg(b, choice);
    }

    fn first(&self) -> [u64; 2] {
        self[0].ends()
    }
}

/// A linear scan.
pub struct Scan<const WORDS: usize>(Vec<Block<WORDS>>);

impl<const WORDS: usize> Array for Scan<WORDS> {
    fn load(size: Size) -> Result<Self> {
        Block::<WORDS>::require_size(size.block)?;
        Ok(Self((0..size.capacity).map(|index| Block::with_ends(scramble(index))).collect()))
    }

    fn read(&mut self, index: u64) -> Result<[u64; 2]> {
        let mut block = Block::default();
        oblivious_read_index(&self.0, index as usize, &mut block);
        Ok(std::hint::black_box(&block).ends())
    }
}

/// Circuit ORAM under a recursive position map. It has no quicker load than a write to each block.
pub struct Circuit<const WORDS: usize> {
    array: DynamicArray<Block<WORDS>>,
    block: Block<WORDS>,
}

impl<const WORDS: usize> Array for Circuit<WORDS> {
    fn load(size: Size) -> Result<Self> {
        Block::<WORDS>::require_size(size.block)?;
        let mut array = DynamicArray::new(size.capacity as usize);
        for index in 0..size.capacity {
            array.write(index as usize, Block::with_ends(scramble(index)));
        }
        Ok(Self { array, block: Block::default() })
    }

    fn read(&mut self, index: u64) -> Result<[u64; 2]> {
        self.array.read(index as usize, &mut self.block);
        Ok(self.block.ends())
    }
}

/// A cuckoo hash map over Circuit ORAM.
pub type Map = UnsortedMap<u64, u64>;

impl Dictionary for Map {
    fn build(len: u64, capacity: u64) -> Result<Self> {
        let mut map = Self::new(capacity as usize);
        (0..len).for_each(|number| map.insert(scramble(number), number));
        Ok(map)
    }

    fn get(&mut self, key: u64) -> Result<Option<u64>> {
        let mut value = 0;
        Ok(Map::get(self, key, &mut value).then_some(value))
    }

    fn insert(&mut self, key: u64, value: u64) -> Result<()> {
        Map::insert(self, key, value);
        Ok(())
    }
}

/// An item that moves as one vector, or else as two words. Which is quicker depends on the work.
#[derive(Clone, Copy)]
pub struct Keyed<const VECTOR: bool>(Block<2>);

impl<const VECTOR: bool> Cmov for Keyed<VECTOR> {
    #[inline]
    fn cmov(&mut self, other: &Self, choice: bool) {
        if VECTOR { self.0.cmov(&other.0, choice) } else { self.0.0.cmov(&other.0.0, choice) }
    }

    #[inline]
    fn cxchg(&mut self, other: &mut Self, choice: bool) {
        self.0.cxchg(&mut other.0, choice);
    }
}

impl<const VECTOR: bool> Ord for Keyed<VECTOR> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        self.0.0[0].cmp(&other.0.0[0])
    }
}

impl<const VECTOR: bool> PartialOrd for Keyed<VECTOR> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }

    // The one comparison that the sort makes.
    #[inline]
    fn le(&self, other: &Self) -> bool {
        self.0.0[0] <= other.0.0[0]
    }
}

impl<const VECTOR: bool> PartialEq for Keyed<VECTOR> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl<const VECTOR: bool> Eq for Keyed<VECTOR> {}

impl<const VECTOR: bool> Items for Vec<Keyed<VECTOR>> {
    fn pack(items: &[Item]) -> Result<Self> {
        Ok(items.iter().map(|item| Keyed(Block(*item))).collect())
    }

    fn rearrange(&mut self, how: Rearrangement, _: &mut Random) -> Result<()> {
        match how {
            Rearrangement::Sort => bitonic::bitonic_sort(self),
            Rearrangement::Shuffle => shuffle::shuffle(self),
            Rearrangement::Compact => _ = compaction::compact(self, |item| item.0.0[1] % 2 == 0),
        }
        Ok(())
    }

    fn unpack(self) -> Result<Vec<Item>> {
        Ok(self.into_iter().map(|item| item.0.0).collect())
    }
}

/// Keys apart from their values: a layout that only the sort takes.
pub struct Columns(Vec<u64>, Vec<u64>);

impl Items for Columns {
    fn pack(items: &[Item]) -> Result<Self> {
        let (keys, values) = items.iter().map(|&[key, value]| (key, value)).unzip();
        Ok(Self(keys, values))
    }

    fn rearrange(&mut self, how: Rearrangement, _: &mut Random) -> Result<()> {
        let Rearrangement::Sort = how else { return Err("columns can only be sorted".into()) };
        bitonic::bitonic_payload_sort(&mut self.0, &mut self.1);
        Ok(())
    }

    fn unpack(self) -> Result<Vec<Item>> {
        Ok(self.0.into_iter().zip(self.1).map(Item::from).collect())
    }
}
