//! Vector kernels for the paths of tree ORAMs.
//!
//! A *path* is a slice of buckets, from the top of the tree down. A *bucket* is [`HEADER`] bytes of
//! [`Label`]s, then its blocks, each padded to its [`stride`]. The tree has no root bucket, since
//! the stash plays that part. Bit `j` of a leaf picks the bucket on level `j`, so a counter visits
//! paths in reverse-lexicographic order. A block that leaves a bucket leaves zeros there.
//!
//! # Leakage
//! Sizes and the paths given, throughout.
//!
//! # Panics
//! Where a bucket is shorter than its blocks, or a path longer than [`MAX_LEVELS`].

#[macro_use]
mod vector;

mod buckets;
mod label;
mod stash;
mod table;
#[cfg(test)]
mod tests;

use crate::bytes::raw;
use crate::{Byte, arch};
pub use label::{Label, Leaf};
pub use stash::Stash;
pub use table::swap_leaf;

/// The bytes at the head of a bucket: room for four labels.
pub const HEADER: usize = 32;
/// The most buckets on a path.
pub const MAX_LEVELS: usize = 30;
/// Whole paths of blocks up to this size are fetched at once. The kernels fetch wider ones.
const NARROW_BYTES: usize = 256;

/// The room that a block of `size` bytes takes: whole vectors.
pub const fn stride(size: usize) -> usize {
    size.next_multiple_of(32)
}

/// Hints that the buckets of blocks of `size` bytes at `starts` will be used soon.
#[inline]
pub fn prefetch(memory: &[Byte], starts: &[u64], bucket_bytes: usize, size: usize) {
    let len = if size <= NARROW_BYTES { bucket_bytes } else { HEADER };
    for &start in starts {
        arch::prefetch(raw(&memory[start as usize..][..len]));
    }
}
