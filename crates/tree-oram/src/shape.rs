//! The public dimensions of a tree, and where its buckets lie.
//!
//! Levels follow one another, and within one a bucket's number is the low bits of the leaves below
//! it. So successive evictions touch neighbouring buckets, which share cache lines and pages.

use oubliette_primitives::path::{HEADER, MAX_LEVELS, stride};
use oubliette_primitives::{Error, Result};

use crate::eviction::Rules;

/// The most blocks that a tree ORAM holds.
pub const MAX_CAPACITY: u64 = 1 << 29;

/// Small buckets share a page of up to this many bytes.
const PAGE_BYTES: usize = 4096;
/// How many bytes of buckets a scan handles at a time.
const RUN_BYTES: usize = 64 << 10;

#[derive(Clone, Copy)]
pub(crate) struct Shape {
    pub rules: Rules,
    pub capacity: u64,
    pub block_size: usize,
    /// The buckets on a path: none if the stash can hold every block.
    pub levels: usize,
    pub stash_slots: usize,
    pub bucket_bytes: usize,
}

impl Shape {
    pub fn new(rules: Rules, capacity: u64, block_size: usize) -> Result<Self> {
        if capacity > MAX_CAPACITY {
            return Err(Error::Invalid("the capacity must be at most 536,870,912 blocks"));
        }
        let stash_slots = rules.stash.min(capacity as usize);
        let leaves = (capacity.next_power_of_two() / 2).max(2);
        let levels = if capacity as usize == stash_slots { 0 } else { leaves.ilog2() as usize };
        let bucket_bytes = HEADER + rules.method.bucket_slots() * stride(block_size);
        Ok(Self { rules, capacity, block_size, levels, stash_slots, bucket_bytes })
    }

    /// The same tree, with all the capacity that it has room for.
    pub fn filled_out(self) -> Self {
        if self.levels == 0 { self } else { Self { capacity: 2 << self.levels, ..self } }
    }

    pub fn bucket_slots(&self) -> usize {
        self.rules.method.bucket_slots()
    }

    /// The bits of a leaf that count, which are also all the levels as bits.
    pub fn leaf_mask(&self) -> u32 {
        (1 << self.levels) - 1
    }

    /// The slots of the stash and the tree together.
    pub fn slots(&self) -> u64 {
        self.stash_slots as u64 + ((2 << self.levels) - 2) * self.bucket_slots() as u64
    }

    pub fn bytes(&self) -> u64 {
        self.bucket_start(self.levels, 0)
    }

    pub fn page_bytes(&self) -> usize {
        (PAGE_BYTES / self.bucket_bytes).max(1) * self.bucket_bytes
    }

    /// Where a slot's block starts in its bucket.
    pub fn block_offset(&self, slot: usize) -> usize {
        HEADER + slot * stride(self.block_size)
    }

    /// The number of a bucket on the way to `leaf`. It is the same in a deeper tree.
    #[inline]
    pub fn bucket(level: usize, leaf: u32) -> u64 {
        let last = (2 << level) - 1;
        last - 1 + (u64::from(leaf) & last)
    }

    #[inline]
    fn bucket_start(&self, level: usize, leaf: u32) -> u64 {
        // A spare bucket after each level keeps the buckets of a path out of the same cache sets.
        (Self::bucket(level, leaf) + level as u64) * self.bucket_bytes as u64
    }

    /// Where the buckets on the way to each leaf start: one path after another, in `room`.
    #[inline]
    pub fn paths<'a, const N: usize>(
        &self,
        leaves: [u32; N],
        room: &'a mut [[u64; MAX_LEVELS]; N],
    ) -> &'a [u64] {
        let starts = &mut room.as_flattened_mut()[..N * self.levels];
        for level in 0..self.levels {
            for (path, leaf) in leaves.into_iter().enumerate() {
                starts[path * self.levels + level] = self.bucket_start(level, leaf);
            }
        }
        starts
    }

    /// The most buckets in one of the [`runs`](Self::runs).
    pub fn run_buckets(&self) -> usize {
        (RUN_BYTES / self.bucket_bytes).clamp(1, 1 << self.levels)
    }

    /// Every bucket in order, as the start and the count of each run of neighbours.
    pub fn runs(self) -> impl Iterator<Item = (u64, usize)> {
        (0..self.levels).flat_map(move |level| {
            let (buckets, step) = (2_usize << level, self.run_buckets());
            let run = move |first: usize| {
                (self.bucket_start(level, first as u32), step.min(buckets - first))
            };
            (0..buckets).step_by(step).map(run)
        })
    }
}
