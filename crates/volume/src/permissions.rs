//! Who may do what: the matrix of users and blocks, row after row, as the keys of a trie.
//!
//! An entry's mark gives one permission to all the keys under it, or defers to its child. So a grant
//! of any range changes only the nodes on the ways to its two ends, and the matrix is never stored.

use oubliette_primitives::{Byte, Error, MemoryId, Persistent, Random, Result, Rows, Secret};

use crate::trie::{FAN_OUT, Node, TAG, Trie};

/// Any other mark is one more than a permission. On the last level, this is no permission.
const DEFERS: u8 = 0;
/// Twelve whole digits, so that the keys under an entry never wrap around.
const MAX_KEYS: u64 = 1 << 60;

/// A grant, whose range lies within its volume.
#[derive(Clone, Copy)]
pub struct Change {
    /// The number of the user.
    pub user: Secret<u64>,
    /// A public bound, which that number is below.
    pub users: u64,
    /// The first block.
    pub first: Secret<u64>,
    /// The last block.
    pub last: Secret<u64>,
    /// A [`Permission`](oubliette_protocol::volume::Permission).
    pub permission: Byte,
}

pub(crate) struct Permissions<S: Persistent> {
    trie: Trie<S>,
    blocks: u64,
    random: Random,
}

impl<S: Persistent> Permissions<S> {
    /// No permission on any of `blocks`, for anyone.
    pub fn new(space: &S, blocks: u64, random: &mut Random) -> Result<Self> {
        let trie = Trie::load(Rows::scratch(space, TAG, 0)?, blocks, random)?;
        Ok(Self { trie, blocks, random: Random::new(random) })
    }

    /// The permission of `user` on a `block` that the volume has.
    pub fn look_up(&mut self, user: Secret<u64>, block: Secret<u64>) -> Result<Byte> {
        if self.trie.most_used() == 0 {
            return Ok(Byte::new(0));
        }
        // A user who is newer than every grant has no row yet.
        let has_row = user.less(self.trie.keys() / self.blocks);
        let key = (user * self.blocks + block).only_if(has_row);
        let mut mark = Byte::new(DEFERS);
        self.trie.search(key, &mut self.random, &mut |node| {
            mark = mark.equals(DEFERS).select(own_mark(node), mark);
        })?;
        Ok((mark - 1).only_if(has_row & mark.differs(DEFERS)))
    }

    pub fn grant(&mut self, change: Change) -> Result<()> {
        let keys = change.users.checked_mul(self.blocks).filter(|keys| *keys <= MAX_KEYS);
        let keys = keys.ok_or(Error::Full)?;
        self.trie.widen(keys, &mut self.random)?;
        let [low, high] =
            [change.first, change.last].map(|block| change.user * self.blocks + block);
        for end in [low, high] {
            let mut inherited = Byte::new(DEFERS);
            self.trie.insert(end, &mut self.random, &mut |node| {
                let (span, digit) = (1_u64 << node.shift, node.digit);
                let start = ((end >> node.shift) - digit) << node.shift;
                let (overruled, from_above) = (inherited.differs(DEFERS), inherited);
                for (entry, mark) in (0..).zip(node.marks()) {
                    let first = start + span * entry;
                    let covered = first.at_least(low) & (first + (span - 1)).at_most(high);
                    *mark =
                        covered.select(change.permission + 1, overruled.select(from_above, *mark));
                    // The mark on the way passes to the child, whose entries may then differ.
                    if span > 1 {
                        digit.equals(entry).assign(&mut inherited, *mark);
                        digit.equals(entry).assign(mark, Byte::new(DEFERS));
                    }
                }
            })?;
        }
        Ok(())
    }

    pub fn refresh(&mut self) -> Result<()> {
        self.trie.refresh()
    }

    pub fn save(&mut self) -> Result<MemoryId> {
        self.trie.save()
    }

    pub fn open(space: &S, id: MemoryId, blocks: u64, random: &mut Random) -> Result<Self> {
        Ok(Self { trie: Trie::open(space, id, random)?, blocks, random: Random::new(random) })
    }

    pub fn destroy(self) -> Result<()> {
        self.trie.destroy()
    }
}

fn own_mark(node: &mut Node) -> Byte {
    let digit = node.digit;
    let marks = (0..FAN_OUT as u64).zip(node.marks());
    marks.fold(Byte::new(DEFERS), |found, (entry, mark)| digit.equals(entry).select(*mark, found))
}
