//! Insertion and removal. Each does its worst-case work on every level.

use core::ops::Bound::Included;

use arrayvec::ArrayVec;
use oubliette_primitives::{
    Buffer, Byte, Choice, Error, Result, Secret, SecretBytes, Space, require,
};
use oubliette_tree_oram::Pointer;

use crate::node::{Count, Format, Node};
use crate::plan::MAX_HEIGHT;
use crate::walk::{Goal, Walk};
use crate::{BTree, MAX_ENTRIES, example_tree};

impl<S: Space> BTree<S> {
    /// Adds an entry, after any with the same key.
    ///
    /// ```
    #[doc = example_tree!()]
    /// ages.insert(as_secret(b"zoe"), as_secret(&[19]))?;
    /// assert_eq!(ages.len(), 5);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The tree's public size. Not the key, nor whether a node split.
    pub fn insert(&mut self, key: &[Byte], value: &[Byte]) -> Result<()> {
        self.insert_if(Choice::TRUE, key, value)
    }

    /// Adds an entry if `when` is true.
    ///
    /// ```
    #[doc = example_tree!()]
    /// let known = ages.get(as_secret(b"ada"), &mut Buffer::zeroed(1)?)?;
    /// ages.insert_if(!known, as_secret(b"ada"), as_secret(&[19]))?;
    /// assert_eq!(ages.len(), 4);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// As [`insert`](Self::insert). Not `when`.
    pub fn insert_if(&mut self, when: Choice, key: &[Byte], value: &[Byte]) -> Result<()> {
        self.check_entry(key, value)?;
        if (when & self.len.at_least(MAX_ENTRIES as u32)).declassify("whether a request failed") {
            return Err(Error::Full);
        }
        self.guarded(|tree| {
            tree.renew()?;
            tree.make_room()?;
            tree.add(when, key, value)
        })
    }

    /// Removes the first entry that matches `key`, and tells whether there was one.
    ///
    /// ```
    #[doc = example_tree!()]
    /// assert!(ages.remove(as_secret(b"eve"))?.declassify("an example"));
    /// assert_eq!(ages.find(as_secret(b"eve"))?.len(), 1);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The tree's public size. Not the key, whether it existed, or whether nodes merged.
    pub fn remove(&mut self, key: &[Byte]) -> Result<Choice> {
        self.remove_if(Choice::TRUE, key)
    }

    /// Removes the first entry that matches `key` if `when` is true, and tells whether it did.
    ///
    /// ```
    #[doc = example_tree!()]
    /// assert!(!ages.remove_if(Choice::FALSE, as_secret(b"eve"))?.declassify("an example"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// As [`remove`](Self::remove). Not `when`.
    pub fn remove_if(&mut self, when: Choice, key: &[Byte]) -> Result<Choice> {
        self.check_prefix(key)?;
        self.guarded(|tree| tree.delete(when, Goal::Before(key)))
    }

    /// Removes one entry that matches `key` and holds `value`, and tells whether there was one.
    ///
    /// ```
    #[doc = example_tree!()]
    /// assert!(ages.remove_entry(as_secret(b"eve"), as_secret(&[74]))?.declassify("an example"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The tree's public size, and how many entries match `key`, since all of them are read. Keys
    /// that end in a serial number avoid both that leak and its cost.
    pub fn remove_entry(&mut self, key: &[Byte], value: &[Byte]) -> Result<Choice> {
        self.check_value(value)?;
        let (start, end) = self.ranks(Included(key), Included(key))?;
        let (key_len, mut rank, mut found) = (self.key_len(), start, Choice::FALSE);
        self.between(start, end)?.scan(|_, entry| {
            found |= entry[key_len..].equals(value);
            rank += (!found).to_word::<u32>();
            Ok(())
        })?;
        self.guarded(|tree| tree.delete(found, Goal::Rank(rank)))
    }

    /// Replaces the first entry that matches `old` by one of `key` and `value`, and tells whether
    /// there was one. If not, nothing is added.
    ///
    /// ```
    #[doc = example_tree!()]
    /// ages.rekey(as_secret(b"max"), as_secret(b"bob"), as_secret(&[52]))?;
    /// assert_eq!((ages.len(), ages.find(as_secret(b"bob"))?.len()), (4, 1));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// As a removal and an insertion. The tree never rebuilds itself between the two, so that
    /// cannot show whether there was an entry.
    #[doc(hidden)]
    pub fn rekey(&mut self, old: &[Byte], key: &[Byte], value: &[Byte]) -> Result<Choice> {
        self.check_prefix(old)?;
        self.check_entry(key, value)?;
        self.guarded(|tree| {
            let found = tree.delete(Choice::TRUE, Goal::Before(old))?;
            tree.make_room()?;
            tree.add(found, key, value).map(|()| found)
        })
    }

    fn check_entry(&self, key: &[Byte], value: &[Byte]) -> Result<()> {
        require(key.len() == self.key_len(), "the key is not as long as the tree's keys")?;
        self.check_value(value)
    }

    /// Counts an insertion, and widens whatever it could overfill.
    fn make_room(&mut self) -> Result<()> {
        self.plan.inserts += 1;
        for (level, oram) in self.levels.iter_mut().enumerate() {
            let nodes = self.plan.most_nodes(level);
            if nodes > oram.capacity() {
                oram.grow(nodes.next_power_of_two())?;
            }
        }
        self.root.resize(self.plan.root().block_size())
    }

    fn add(&mut self, when: Choice, key: &[Byte], value: &[Byte]) -> Result<()> {
        let (mut path, walk) = self.take_path(Goal::After(key))?;
        let mut carry = Buffer::zeroed(self.leaf().slot_len)?;
        carry[..key.len()].copy_from_slice(key);
        carry[key.len()..].copy_from_slice(value);
        let mut summary = Buffer::zeroed(self.plan.root().slot_len)?;

        let (mut grows, mut place) = (when, walk.place);
        for oram in &mut self.levels {
            let mut step = path.steps.pop().expect("a step for each level");
            let (home, own_place) = (step.home, step.place);
            let [mut node, mut right] = step.nodes();
            node.insert(grows, place, &mut carry);
            grows = node.split(&mut right);
            let id = Secret::new(self.plan.unused_id());
            let right_home = Pointer::new(id, self.random.word());
            oram.put(Choice::TRUE, home, node.block())?;
            oram.put(grows, right_home, right.block())?;

            node.summarise(home, &mut summary);
            path.last(&mut self.root).write(Choice::TRUE, own_place, &summary);
            carry.resize(summary.len())?;
            right.summarise(right_home, &mut carry);
            place = own_place + 1;
        }
        path.last(&mut self.root).insert(grows, place, &mut carry);
        self.len += when.to_word::<u32>();
        Ok(())
    }

    fn delete(&mut self, when: Choice, goal: Goal) -> Result<Choice> {
        self.renew()?;
        self.plan.removes += 1;
        let (mut path, walk) = self.take_path(goal)?;
        let mut carry = Buffer::zeroed(self.leaf().slot_len)?;
        let mut summary = Buffer::zeroed(self.plan.root().slot_len)?;

        let removed = when & walk.found;
        let (mut shrinks, mut place) = (removed, walk.place);
        for oram in &mut self.levels {
            let mut step = path.steps.pop().expect("a step for each level");
            let (mut home, own_place) = (step.home, step.place);
            let [mut node, mut other] = step.nodes();
            let mut parent = path.last(&mut self.root);
            node.remove(shrinks, place, &mut carry);

            let short = node.count().less(node.format.least() as u32) & parent.count().greater(1);
            let looks_left = short & own_place.is_nonzero();
            let neighbour = parent.pointer(looks_left.select(own_place - 1, own_place + 1));
            oram.take(short, neighbour, other.block())?;
            let mut other_home = neighbour.with_tag(self.random.word());

            // From here on `node` is the left one of the two.
            node.swap_if(looks_left, &mut other);
            looks_left.swap(&mut home, &mut other_home);
            place = own_place + (!looks_left).to_word::<u32>();
            shrinks = node.refill(short, &mut other, &mut carry);
            oram.put(Choice::TRUE, home, node.block())?;
            oram.put(short & !shrinks, other_home, other.block())?;

            node.summarise(home, &mut summary);
            parent.write(Choice::TRUE, place - 1, &summary);
            other.summarise(other_home, &mut summary);
            parent.write(short, place, &summary);
            carry.resize(summary.len())?;
        }
        path.last(&mut self.root).remove(shrinks, place, &mut carry);
        self.len -= removed.to_word::<u32>();
        Ok(removed)
    }

    /// Takes the nodes on the way to `goal` out of their ORAMs.
    fn take_path<'a>(&mut self, goal: Goal<'a>) -> Result<(Path, Walk<'a>)> {
        let mut path = Path { root: self.plan.root(), steps: ArrayVec::new() };
        let mut walk = Walk::new(goal);
        for (oram, &format) in self.levels.iter_mut().zip(&self.plan.formats).rev() {
            let tag = self.random.word();
            let at = walk.follow(&mut path.last(&mut self.root), tag);
            let bytes = Buffer::zeroed(2 * (format.block_size() + format.slot_len))?;
            path.steps.push(Step { format, bytes, home: at.with_tag(tag), place: walk.place });
            oram.take(Choice::TRUE, at, path.last(&mut self.root).block())?;
        }
        walk.arrive(&mut path.last(&mut self.root), |_, _| ());
        Ok((path, walk))
    }
}

/// The nodes that a change holds in trusted memory, from the top down.
struct Path {
    root: Format,
    /// Not on the heap, where freed memory would still tell the way to the key.
    steps: ArrayVec<Step, MAX_HEIGHT>,
}

impl Path {
    /// The lowest node that is held.
    fn last<'a>(&'a mut self, root: &'a mut [Byte]) -> Node<'a> {
        match self.steps.last_mut().map(Step::nodes) {
            Some([node, _]) => node,
            None => Node::new(self.root, root),
        }
    }
}

struct Step {
    format: Format,
    bytes: Buffer,
    /// Where the node goes back.
    home: Pointer,
    /// The node's place in its parent.
    place: Count,
}

impl Step {
    /// The node and room for a neighbour, each with a spare slot.
    fn nodes(&mut self) -> [Node<'_>; 2] {
        let half = self.bytes.len() / 2;
        <[_; 2]>::from(self.bytes.split_at_mut(half)).map(|bytes| Node::new(self.format, bytes))
    }
}
