//! All that is public about a tree's shape. It follows from counts, never from keys.

use alloc::vec;
use alloc::vec::Vec;

use oubliette_primitives::{Error, Result};

use crate::node::Format;

/// The longest key, in bytes.
pub const MAX_KEY_LEN: usize = 4 << 10;
/// The longest value, in bytes.
pub const MAX_VALUE_LEN: usize = 56 << 10;
/// The most entries in one tree.
pub const MAX_ENTRIES: u64 = oubliette_tree_oram::MAX_CAPACITY / 2;

/// Enough levels for twice [`MAX_ENTRIES`] in the narrowest nodes.
pub(crate) const MAX_HEIGHT: usize = 16;

const LEAF_BYTES: usize = 576;
/// An access costs in proportion to its block, so several narrow levels beat a few wide ones.
const INNER_BYTES: usize = 384;
const ROOT_BYTES: usize = 8 << 10;
const NARROWEST_INNER: usize = 7;
const WIDEST: usize = 63;
/// The fewest changes between two builds.
const SHORTEST_LIFE: u64 = 64;

/// The formats of a tree's levels, and the counts that bound how many nodes they hold.
pub(crate) struct Plan {
    /// From the leaves up, without the root.
    pub formats: Vec<Format>,
    /// The entries at the last build.
    pub built: u64,
    /// The insertions since, real or not.
    pub inserts: u64,
    /// The removals since, real or not.
    pub removes: u64,
}

impl Plan {
    pub fn new(key_len: usize, value_len: usize, built: u64) -> Result<Self> {
        check_lengths(key_len, value_len)?;
        if built > MAX_ENTRIES {
            return Err(Error::Invalid("a tree holds at most 268,435,456 entries"));
        }
        let (leaf, inner) = (leaf(key_len, value_len, built), inner(key_len));
        let widest_root = (ROOT_BYTES / inner.slot_len).max(NARROWEST_INNER) as u64;

        let mut formats = vec![leaf];
        let mut nodes = (built + life(built)) / leaf.least() as u64;
        while nodes > widest_root {
            formats.push(inner);
            nodes /= inner.least() as u64;
        }
        Ok(Self { formats, built, inserts: 0, removes: 0 })
    }

    /// Whether the tree has had all the changes that it was planned for.
    pub fn is_spent(&self) -> bool {
        self.changes() >= life(self.built)
    }

    pub fn capacity(&self) -> u64 {
        (self.built + life(self.built) - self.removes).min(MAX_ENTRIES)
    }

    /// The most entries that the tree can now hold.
    pub fn most_entries(&self) -> u64 {
        self.built + self.inserts
    }

    /// The nodes that the last build made on `level`.
    pub fn built_nodes(&self, level: usize) -> u64 {
        let widths = self.formats[..=level].iter().map(|format| format.width as u64);
        widths.fold(self.built.max(1), u64::div_ceil)
    }

    /// The most nodes that `level` can now hold.
    pub fn most_nodes(&self, level: usize) -> u64 {
        let below = level.checked_sub(1).map_or(self.most_entries(), |low| self.most_nodes(low));
        let all_thin = (below / self.formats[level].least() as u64).max(1);
        all_thin.min(self.built_nodes(level) + self.inserts)
    }

    /// The most nodes of `level` that a run of `entries` can touch.
    pub fn most_touched(&self, level: usize, entries: u64) -> u64 {
        // Each of the two ends may lie alone in its node. The nodes between lie wholly in the run.
        let Some(between) = entries.checked_sub(2) else { return entries };
        let thinnest: u64 = self.formats[..=level].iter().map(|of| of.least() as u64).product();
        // A change alters at most two nodes of a level, and the rest are as they were built.
        let as_built = between / self.built_thinnest(level) + 2 * self.changes();
        (2 + as_built.min(between / thinnest)).min(self.most_nodes(level))
    }

    /// The format of the root, which has room for every node that the top level can hold.
    pub fn root(&self) -> Format {
        let width = self.most_nodes(self.formats.len() - 1) as usize;
        Format::inner(self.formats[0].key_len).with_width(width)
    }

    /// A name that no node has had since the last build, for a split in the latest insertion.
    pub fn unused_id(&self) -> u32 {
        (self.built_nodes(0) + self.inserts - 1) as u32
    }

    fn changes(&self) -> u64 {
        self.inserts + self.removes
    }

    /// The fewest entries that the last build put under a node of `level`.
    fn built_thinnest(&self, level: usize) -> u64 {
        let (mut below, mut entries) = (self.built.max(1), 1);
        for nodes in (0..=level).map(|level| self.built_nodes(level)) {
            (below, entries) = (nodes, entries * (below / nodes));
        }
        entries
    }
}

pub(crate) fn check_lengths(key_len: usize, value_len: usize) -> Result<()> {
    if !(1..=MAX_KEY_LEN).contains(&key_len) {
        return Err(Error::Invalid("a key must be 1 to 4,096 bytes long"));
    }
    if value_len > MAX_VALUE_LEN {
        return Err(Error::Invalid("a value must be at most 57,344 bytes long"));
    }
    Ok(())
}

fn life(built: u64) -> u64 {
    built.max(SHORTEST_LIFE)
}

/// An ORAM has room for a power of two of blocks. Among widths within a factor of two, one nearly
/// fills it, and the leaves are most of the tree.
fn leaf(key_len: usize, value_len: usize, entries: u64) -> Format {
    let format = Format::leaf(key_len, value_len);
    let widest = (LEAF_BYTES / format.slot_len).clamp(1, WIDEST);
    let footprint = |format: &Format| {
        let nodes = entries.div_ceil(format.width as u64);
        (nodes + nodes / 32).next_power_of_two() * format.block_size() as u64
    };
    let formats = (widest / 2 + 1..=widest).map(|width| format.with_width(width));
    formats.min_by_key(footprint).unwrap_or(format)
}

/// An odd width keeps a node more than half full.
fn inner(key_len: usize) -> Format {
    let format = Format::inner(key_len);
    let fitting = (INNER_BYTES / format.slot_len).clamp(NARROWEST_INNER, WIDEST);
    format.with_width((fitting - 1) | 1)
}

#[cfg(test)]
mod tests {
    use oubliette_primitives::MAX_BLOCK_SIZE;

    use super::*;

    #[test]
    fn the_largest_tree_fits_its_blocks_and_its_record() {
        let mut plan = Plan::new(MAX_KEY_LEN, MAX_VALUE_LEN, MAX_ENTRIES).unwrap();
        assert!(plan.formats.len() <= MAX_HEIGHT);
        assert!(plan.formats.iter().all(|format| format.block_size() <= MAX_BLOCK_SIZE));
        plan.inserts = MAX_ENTRIES;
        assert!((MAX_ENTRIES as u32..u32::MAX).contains(&plan.unused_id()));
    }
}
