//! Finding the way from the root to one place among the entries.

use oubliette_primitives::{Byte, Choice, Secret, SecretBytes};
use oubliette_tree_oram::Pointer;

use crate::node::{Count, Node};

/// Where a walk is headed. The variant is public, and so is the length of a prefix.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'a> {
    /// Before all entries that begin with this prefix.
    Before(&'a [Byte]),
    /// After them all.
    After(&'a [Byte]),
    /// Before the entry that has so many ahead of it.
    Rank(Count),
}

/// A descent, so far.
pub(crate) struct Walk<'a> {
    goal: Goal<'a>,
    /// The entries passed.
    pub rank: Count,
    /// The slots passed in the latest node.
    pub place: Count,
    /// Whether the entry at the goal matches it. Known once the walk has arrived.
    pub found: Choice,
    /// Whether the entry after that matches too.
    pub repeats: Choice,
}

impl<'a> Walk<'a> {
    pub fn new(goal: Goal<'a>) -> Self {
        let zero = Count::new(0);
        Self { goal, rank: zero, place: zero, found: Choice::FALSE, repeats: Choice::FALSE }
    }

    /// Picks a child of `node`, gives it `tag`, and returns where it has been until now.
    pub fn follow(&mut self, node: &mut Node, tag: Secret<u64>) -> Pointer {
        let (format, count) = (node.format, node.count());
        let mut child = format.pointer(node.run(0, 1));
        let (mut seeking, mut just_chosen) = (Choice::TRUE, Choice::FALSE);
        self.place = Count::new(0);
        for (i, slot) in (0..).zip(node.slots()) {
            self.repeats |= just_chosen & count.greater(i) & self.matches(format.first_key(slot));
            let may_pass = seeking & count.greater(i + 1);
            let passed = self.pass(may_pass, format.last_key(slot), format.entries(slot));
            (just_chosen, seeking) = (seeking & !passed, passed);

            let pointer = format.pointer(slot);
            just_chosen.assign(&mut child, pointer);
            let tag = just_chosen.select(tag, pointer.tag);
            format.set_pointer(slot, pointer.with_tag(tag));
        }
        child
    }

    /// Finds the goal's place in `leaf`, and shows `visit` each entry with whether it is the match.
    pub fn arrive(&mut self, leaf: &mut Node, mut visit: impl FnMut(Choice, &mut [Byte])) {
        let (key_len, count) = (leaf.format.key_len, leaf.count());
        self.place = Count::new(0);
        for (i, slot) in (0..).zip(leaf.slots()) {
            let key = &slot[..key_len];
            let used = count.greater(i);
            let matches = used & self.matches(key) & !self.pass(used, key, Count::new(1));
            visit(matches & !self.found, slot);
            self.repeats |= matches & self.found;
            self.found |= matches;
        }
    }

    /// Passes a slot if that is `allowed` and the goal lies beyond it, and tells whether it did.
    #[inline(always)]
    fn pass(&mut self, allowed: Choice, last_key: &[Byte], entries: Count) -> Choice {
        let passed = allowed
            & match self.goal {
                Goal::Before(prefix) => last_key[..prefix.len()].less(prefix),
                Goal::After(prefix) => !prefix.less(&last_key[..prefix.len()]),
                Goal::Rank(rank) => rank.at_least(self.rank + entries),
            };
        self.rank += entries.only_if(passed);
        self.place += passed.to_word::<u32>();
        passed
    }

    #[inline(always)]
    fn matches(&self, key: &[Byte]) -> Choice {
        match self.goal {
            Goal::Before(prefix) => key[..prefix.len()].equals(prefix),
            Goal::After(_) => Choice::FALSE,
            Goal::Rank(_) => Choice::TRUE,
        }
    }
}
