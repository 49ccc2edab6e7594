//! An oblivious B+ tree: ordered look-ups, ranges and changes that hide their keys.
//!
//! Internal: any version may change it. Depend on `oubliette-toolkit`, which has the stable part.
//!
//! ```
//! use std::ops::Bound::{Included, Unbounded};
//!
//! use oubliette_btree::BTree;
//! use oubliette_primitives::{Heap, Random, as_secret};
//!
//! # let mut rng = Random::from_seed([7; 32]);
//! let mut ages = BTree::new(&Heap, 3, 1, &mut rng)?;
//! for (name, age) in [(b"eve", 31), (b"ada", 36), (b"max", 52)] {
//!     ages.insert(as_secret(name), as_secret(&[age]))?;
//! }
//! assert_eq!(ages.range(Included(as_secret(b"e")), Unbounded)?.len(), 2);
//! # Ok::<(), oubliette_primitives::Error>(())
//! ```
//!
//! # How it works
//! Each level of the tree is an ORAM of its own, with one node to a block. A parent holds each
//! child's position tag, so no level needs a position map, and also the child's first key, last
//! key and number of entries. The root stays in trusted memory, as wide as it could be at worst.
//!
//! A look-up makes one access on each level. A change writes back lazily: it takes its nodes out on
//! the way down, holds them in trusted memory, and puts each back once on the way up, going through
//! the motions of a split or a merge on every level. A scan makes no ORAM access at all.
//! A range finds the ranks of its two ends, then visits on each level as many nodes as that many
//! entries could be spread over.
//!
//! The height and the width of the nodes are planned when the tree is built, for twice as many
//! entries. After as many changes as it then had entries, the tree builds itself anew.

#![no_std]

extern crate alloc;

mod build;
mod change;
mod lookup;
mod node;
mod plan;
mod range;
mod scan;
mod stored;
mod tree;
mod walk;

pub use plan::{MAX_ENTRIES, MAX_KEY_LEN, MAX_VALUE_LEN};
pub use tree::BTree;

/// Gives the examples a tree of three-byte keys and one-byte values.
macro_rules! example_tree {
    () => {
        "# use oubliette_primitives::*;
# use std::ops::Bound::*;
# let mut ages = oubliette_btree::BTree::new(&Heap, 3, 1, &mut Random::from_seed([7; 32]))?;
# for (name, age) in [(b\"ada\", 36), (b\"eve\", 31), (b\"eve\", 74), (b\"max\", 52)] {
#     ages.insert(as_secret(name), as_secret(&[age]))?;
# }
// The tree holds ada 36, eve 31, eve 74 and max 52."
    };
}
use example_tree;
