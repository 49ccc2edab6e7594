//! Operations that take one descent and leave the tree's shape alone.

use oubliette_primitives::{Buffer, Byte, Choice, Result, Rows, SecretBytes, Space, require};

use crate::node::Node;
use crate::walk::{Goal, Walk};
use crate::{BTree, example_tree};

impl<S: Space> BTree<S> {
    /// Copies out the value of the first entry that matches `key`, or zeros, and tells which.
    ///
    /// ```
    #[doc = example_tree!()]
    /// let mut age = Buffer::zeroed(1)?;
    /// assert!(ages.get(as_secret(b"max"), &mut age)?.declassify("an example"));
    /// assert_eq!(age.declassify("an example"), [52]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The tree's public size. Not the key, nor whether it exists.
    pub fn get(&mut self, key: &[Byte], value: &mut [Byte]) -> Result<Choice> {
        self.check_prefix(key)?;
        self.check_value(value)?;
        value.clear();
        let key_len = self.key_len();
        let mut copy = |hit, entry: &mut [Byte]| value.assign_if(hit, &entry[key_len..]);
        Ok(self.descend(Goal::Before(key), &mut copy)?.found)
    }

    /// As [`get`](Self::get), but copies out the whole entry: its key, and then its value.
    ///
    /// ```
    #[doc = example_tree!()]
    /// let mut entry = Buffer::zeroed(4)?;
    /// ages.first(as_secret(b"m"), &mut entry)?;
    /// assert_eq!(entry.declassify("an example"), b"max\x34");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// As `get`.
    pub fn first(&mut self, key: &[Byte], entry: &mut [Byte]) -> Result<Choice> {
        self.check_prefix(key)?;
        require(entry.len() == self.leaf().slot_len, "the buffer is not as long as an entry")?;
        entry.clear();
        Ok(self.descend(Goal::Before(key), &mut |hit, slot| entry.assign_if(hit, slot))?.found)
    }

    /// Overwrites the value of the first entry that matches `key`, and tells whether there is one.
    ///
    /// ```
    #[doc = example_tree!()]
    /// assert!(ages.replace(as_secret(b"max"), as_secret(&[53]))?.declassify("an example"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// As [`get`](Self::get), whose accesses it shares.
    pub fn replace(&mut self, key: &[Byte], value: &[Byte]) -> Result<Choice> {
        self.check_prefix(key)?;
        self.check_value(value)?;
        let key_len = self.key_len();
        let mut write = |hit, entry: &mut [Byte]| entry[key_len..].assign_if(hit, value);
        Ok(self.descend(Goal::Before(key), &mut write)?.found)
    }

    /// All entries that match `key`, in order. Takes one descent unless there are several.
    ///
    /// ```
    #[doc = example_tree!()]
    /// assert_eq!(ages.find(as_secret(b"eve"))?.len(), 2);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The tree's public size and the number of results. The tree is accessed alike for none and
    /// for one.
    pub fn find(&mut self, key: &[Byte]) -> Result<Rows<S>> {
        self.check_prefix(key)?;
        let mut first = Buffer::zeroed(self.leaf().slot_len)?;
        let walk =
            self.descend(Goal::Before(key), &mut |hit, entry| first.assign_if(hit, entry))?;
        if walk.repeats.declassify("the row count of a result") {
            let end = self.rank(Goal::After(key))?;
            return self.between(walk.rank, end);
        }
        let mut entries = Rows::scratch(&self.space, first.len(), 1)?;
        entries.write(0, &first)?;
        entries.resize(walk.found.declassify("the row count of a result").into())?;
        Ok(entries)
    }

    /// Descends to `goal`, and shows `visit` each entry of that leaf with whether it is the match.
    pub(crate) fn descend<'a>(
        &mut self,
        goal: Goal<'a>,
        visit: &mut dyn FnMut(Choice, &mut [Byte]),
    ) -> Result<Walk<'a>> {
        self.guarded(|Self { plan, levels, root, random, .. }| {
            let mut walk = Walk::new(goal);
            let mut tag = random.word();
            let mut at = walk.follow(&mut Node::new(plan.root(), root), tag);
            for (oram, &format) in levels.iter_mut().zip(&plan.formats).rev() {
                let child_tag = random.word();
                oram.access(Choice::TRUE, at, tag, |block| {
                    let mut node = Node::new(format, block);
                    if format.is_leaf {
                        walk.arrive(&mut node, &mut *visit);
                    } else {
                        at = walk.follow(&mut node, child_tag);
                    }
                    (Choice::TRUE, ())
                })?;
                tag = child_tag;
            }
            Ok(walk)
        })
    }
}
