//! Reading every entry with no ORAM access, by a pass over the memory that holds the leaves.

use core::ops::Range;

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, SecretBytes, Space, require};

use crate::node::{Format, Node};
use crate::{BTree, example_tree};

/// The byte at the start of a row that is zero if the row is in use, so that such rows sort first.
const UNUSED: usize = 1;

impl<S: Space> BTree<S> {
    /// Every entry in the order of the keys, each as its key and then these `parts` of its value.
    /// It reads each place where a leaf could lie, and sorts the leaves. No node moves, and entries
    /// with equal keys come in no particular order.
    ///
    /// ```
    #[doc = example_tree!()]
    /// let names = ages.scan(&[])?.to_buffer()?;
    /// assert_eq!(names.declassify("an example"), b"adaeveevemax");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The tree's public size, the parts, and the number of entries.
    #[doc(hidden)]
    pub fn scan(&mut self, parts: &[Range<usize>]) -> Result<Rows<S>> {
        let within = |part: &Range<usize>| part.start <= part.end && part.end <= self.value_len();
        require(parts.iter().all(within), "a part lies outside the tree's values")?;
        let key_len = self.key_len();
        let entry_len = key_len + parts.iter().map(Range::len).sum::<usize>();
        // A leaf's row is the mark, its first and last keys, and a marked row for each slot.
        let head = UNUSED + 2 * key_len;
        let (format, slot_len) = (self.leaf(), UNUSED + entry_len);

        let mut block = Buffer::zeroed(format.block_size())?;
        let mut leaves = self.guarded(|tree| {
            tree.levels[0].copy_slots(head + format.width * slot_len, |used, stored, row| {
                block.copy_from_slice(stored);
                list(Node::new(format, &mut block), used, parts, row.split_at_mut(head));
            })
        })?;
        leaves.compact(|row| row[0].is_zero())?;
        leaves.resize(self.plan.most_nodes(0).min(leaves.len()))?;
        leaves.sort_by_bytes(head)?;

        let width = format.width as u64;
        let mut slots = Rows::scratch(&self.space, slot_len, leaves.len() * width)?;
        leaves.scan(|at, row| slots.write(at * width, &row[head..]))?;
        drop(leaves);
        slots.compact(|row| row[0].is_zero())?;
        slots.resize(self.len())?;
        let mut entries = Rows::scratch(&self.space, entry_len, slots.len())?;
        slots.scan(|at, row| entries.write(at, &row[UNUSED..]))?;
        Ok(entries)
    }
}

/// Fills in the row of a leaf, or of a place that holds none unless it is `used`.
fn list(
    mut leaf: Node,
    used: Choice,
    parts: &[Range<usize>],
    (head, slots): (&mut [Byte], &mut [Byte]),
) {
    let (Format { key_len, width, .. }, count) = (leaf.format, leaf.count().only_if(used));
    head[0] = (!used).to_word();
    let (first, last) = head[UNUSED..].split_at_mut(key_len);
    first.copy_from_slice(&leaf.run(0, 1)[..key_len]);
    last.clear();
    let rows = slots.chunks_exact_mut(slots.len() / width);
    for ((i, slot), row) in (0..).zip(leaf.slots()).zip(rows) {
        let (key, value) = slot.split_at(key_len);
        last.assign_if(count.greater(i), key);
        row[0] = count.at_most(i).to_word();
        let mut end = UNUSED;
        for part in core::iter::once(key).chain(parts.iter().map(|part| &value[part.clone()])) {
            row[end..][..part.len()].copy_from_slice(part);
            end += part.len();
        }
    }
}
