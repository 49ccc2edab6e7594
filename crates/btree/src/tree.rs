use alloc::vec::Vec;

use oubliette_primitives::state::Record;
use oubliette_primitives::{Buffer, Byte, Error, Random, Result, Space, require};
use oubliette_tree_oram::TaggedOram;

use crate::node::{Count, Format};
use crate::plan::Plan;

/// Entries of a fixed-width key and a fixed-width value, in the order of their keys' bytes.
///
/// Keys may repeat. Wherever a key is looked for, a prefix of one will do, and matches each entry
/// that begins with it. So a key that ends in a serial number can be found by its first part, and
/// one entry among many can be removed by the whole.
///
/// # Leakage
/// The widths of keys and values, the kind of each operation, and the length of each prefix. The
/// number of entries shows when the tree is built, and when it rebuilds itself after as many
/// changes as it had entries. The tree's *public size* is that number, and the numbers of
/// insertions and removals asked for since.
///
/// # Errors
/// [`Error::Invalid`] for a key or a value of the wrong length, and [`Error::Full`] past
/// 2^28 entries; neither changes anything. If an access fails, the tree
/// refuses further work: reopen it with [`Stop::Unclean`](oubliette_primitives::Stop::Unclean).
pub struct BTree<S: Space> {
    pub(crate) space: S,
    pub(crate) plan: Plan,
    /// From the leaves up.
    pub(crate) levels: Vec<TaggedOram<S>>,
    pub(crate) root: Buffer,
    pub(crate) len: Count,
    pub(crate) random: Random,
    pub(crate) record: Record,
    /// Why an operation stopped halfway, leaving parents and children at odds.
    pub(crate) failure: Option<Error>,
}

impl<S: Space> BTree<S> {
    /// The number of entries.
    ///
    /// # Leakage
    /// That number, and so how many removals found an entry.
    pub fn len(&self) -> u64 {
        self.len.declassify("the row count of a result").into()
    }

    /// Whether there are no entries.
    ///
    /// # Leakage
    /// As [`len`](Self::len).
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The most entries that the tree can come to hold before it next rebuilds itself.
    #[doc(hidden)]
    pub fn capacity(&self) -> u64 {
        self.plan.capacity()
    }

    /// The bytes in each key.
    ///
    /// # Leakage
    /// None.
    pub fn key_len(&self) -> usize {
        self.leaf().key_len
    }

    /// The bytes in each value.
    ///
    /// # Leakage
    /// None.
    pub fn value_len(&self) -> usize {
        self.leaf().slot_len - self.key_len()
    }

    /// The ORAM accesses in one descent.
    #[doc(hidden)]
    pub fn height(&self) -> usize {
        self.levels.len()
    }

    pub(crate) fn leaf(&self) -> Format {
        self.plan.formats[0]
    }

    /// Runs `work`, which moves nodes, and remembers if it fails.
    pub(crate) fn guarded<R>(&mut self, work: impl FnOnce(&mut Self) -> Result<R>) -> Result<R> {
        match &self.failure {
            Some(failure) => Err(failure.clone()),
            None => work(self).inspect_err(|failure| self.failure = Some(failure.clone())),
        }
    }

    pub(crate) fn check_prefix(&self, prefix: &[Byte]) -> Result<()> {
        require(prefix.len() <= self.key_len(), "the key is longer than the tree's keys")
    }

    pub(crate) fn check_value(&self, value: &[Byte]) -> Result<()> {
        require(value.len() == self.value_len(), "the value is not as long as the tree's values")
    }
}
