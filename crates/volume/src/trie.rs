//! A radix tree over a huge range of keys, whose nodes exist only where a key has been inserted.
//!
//! All nodes but the root lie in one tagged ORAM, and each holds the pointers to its children. Every
//! walk takes one access for each level, whether or not it meets a node there.

use oubliette_primitives::state::Record;
use oubliette_primitives::{
    Buffer, Byte, Choice, Error, MemoryId, Persistent, Random, Result, Rows, Secret, SecretBytes,
    Stop, Stored,
};
use oubliette_tree_oram::{Pointer, TaggedOram};

const KIND: &[u8; 8] = b"voltrie1";

const DIGIT_BITS: u32 = 5;
pub(crate) const FAN_OUT: usize = 1 << DIGIT_BITS;
/// A node is a pointer for each digit, and then a mark for each. A tag of zero points nowhere.
const MARKS: usize = FAN_OUT * Pointer::SIZE;
const NODE: usize = MARKS + FAN_OUT;
pub(crate) const TAG: usize = size_of::<u64>();

pub(crate) struct Trie<S: Persistent> {
    space: S,
    nodes: TaggedOram<S>,
    root: Buffer,
    /// The number of nodes, which is also the id of the next.
    made: Secret<u32>,
    counts: Counts,
    record: Record,
}

/// The public counts that bound the number of nodes.
#[derive(Clone, Copy)]
struct Counts {
    /// Every key is below this.
    keys: u64,
    /// The keys below this were loaded.
    loaded: u64,
    /// The walks that may have added nodes.
    insertions: u64,
}

impl Counts {
    /// The levels below the root.
    fn height(self) -> u32 {
        (self.keys - 1).checked_ilog2().map_or(0, |bits| bits / DIGIT_BITS)
    }

    /// A power of two that the nodes do not outnumber.
    fn capacity(self) -> u64 {
        let on_level = |level: u32| {
            let span = 1 << (DIGIT_BITS * (level + 1));
            // The one more may once have been the root.
            self.keys.div_ceil(span).min(self.loaded.div_ceil(span) + self.insertions + 1)
        };
        (0..self.height()).map(on_level).sum::<u64>().next_power_of_two()
    }
}

/// A node on the way to a key.
pub(crate) struct Node<'a> {
    bytes: &'a mut [Byte],
    /// Each entry stands for two to this power of keys.
    pub shift: u32,
    /// The entry that leads to the key.
    pub digit: Secret<u64>,
}

impl Node<'_> {
    /// The pointer in the key's entry. On the last level it is the caller's to use.
    pub fn pointer(&self) -> Pointer {
        let entries = (0..).zip(self.bytes[..MARKS].chunks_exact(Pointer::SIZE));
        entries.fold(Pointer::default(), |found, (digit, entry)| {
            self.digit.equals(digit).select(Pointer::load(entry), found)
        })
    }

    pub fn set_pointer(&mut self, pointer: Pointer) {
        for (digit, entry) in (0..).zip(self.bytes[..MARKS].chunks_exact_mut(Pointer::SIZE)) {
            self.digit.equals(digit).select(pointer, Pointer::load(entry)).store(entry);
        }
    }

    /// A byte for each entry, which is the caller's to use, and zero in a new node.
    pub fn marks(&mut self) -> &mut [Byte] {
        &mut self.bytes[MARKS..]
    }
}

/// The way from a node to the next one of a walk.
#[derive(Clone, Copy, Default)]
struct Link {
    exists: Choice,
    at: Pointer,
    /// Zero if the node is not to be kept.
    new_tag: Secret<u64>,
}

/// A uniform tag that is not zero.
pub(crate) fn fresh_tag(random: &mut Random) -> Secret<u64> {
    random.word() | 1
}

impl<S: Persistent> Trie<S> {
    /// A trie of at least one key. Key `i` points to id `i`, under row `i` of `tags` if there is one.
    pub fn load(mut tags: Rows<S>, keys: u64, random: &mut Random) -> Result<Self> {
        let (space, counts) =
            (tags.space().clone(), Counts { keys, loaded: tags.len(), insertions: 0 });
        let mut nodes = Rows::scratch(&space, TAG + NODE, 0)?;
        let mut row = Buffer::zeroed(TAG + NODE)?;
        let mut first_id = 0;
        for _ in 0..counts.height() {
            let (mut parents, first_parent) = (Rows::scratch(&space, TAG, 0)?, nodes.len());
            for first in (0..tags.len()).step_by(FAN_OUT) {
                row.store(0, fresh_tag(random));
                point(&mut row[TAG..], &mut tags, first, first_id)?;
                parents.push(&row[..TAG])?;
                nodes.push(&row)?;
            }
            (tags, first_id) = (parents, first_parent);
        }
        let mut root = Buffer::zeroed(NODE)?;
        point(&mut root, &mut tags, 0, first_id)?;
        let made = Secret::new(nodes.len() as u32);
        let nodes = TaggedOram::load(nodes, counts.capacity(), random)?;
        Ok(Self { space, nodes, root, made, counts, record: Record::default() })
    }

    /// Every key is below this.
    pub fn keys(&self) -> u64 {
        self.counts.keys
    }

    /// How many keys may have been loaded or inserted.
    pub fn most_used(&self) -> u64 {
        self.counts.keys.min(self.counts.loaded + self.counts.insertions)
    }

    /// Allows for `keys` keys, by putting new roots above the old one.
    pub fn widen(&mut self, keys: u64, random: &mut Random) -> Result<()> {
        let old = self.counts;
        self.counts.keys = keys.max(old.keys);
        self.nodes.grow(self.counts.capacity())?;
        for _ in old.height()..self.counts.height() {
            let at = Pointer::new(self.made, fresh_tag(random));
            self.nodes.put(Choice::TRUE, at, &self.root)?;
            self.made += 1;
            self.root.clear();
            at.store(&mut self.root);
        }
        Ok(())
    }

    /// Shows `visit` each node on the way to `key`, from the root down, and adds those that are
    /// missing.
    pub fn insert(
        &mut self,
        key: Secret<u64>,
        random: &mut Random,
        visit: &mut dyn FnMut(&mut Node),
    ) -> Result<()> {
        self.counts.insertions += 1;
        self.nodes.grow(self.counts.capacity())?;
        self.walk(key, Choice::TRUE, random, visit)
    }

    /// Shows `visit` each node on the way to `key`, from the root down, or zeros for a missing one.
    pub fn search(
        &mut self,
        key: Secret<u64>,
        random: &mut Random,
        visit: &mut dyn FnMut(&mut Node),
    ) -> Result<()> {
        self.walk(key, Choice::FALSE, random, visit)
    }

    fn walk(
        &mut self,
        key: Secret<u64>,
        adding: Choice,
        random: &mut Random,
        visit: &mut dyn FnMut(&mut Node),
    ) -> Result<()> {
        let mut pass = |bytes: &mut [Byte], level: u32| {
            let shift = level * DIGIT_BITS;
            let mut node = Node { bytes, shift, digit: (key >> shift) & (FAN_OUT as u64 - 1) };
            visit(&mut node);
            if level == 0 {
                return Link::default();
            }
            let old = node.pointer();
            let exists = old.tag.is_nonzero();
            let at = Pointer::new(exists.select(old.id, self.made), old.tag);
            self.made += (adding & !exists).to_word::<u32>();
            let new_tag = fresh_tag(random).only_if(exists | adding);
            node.set_pointer(Pointer::new(at.id, new_tag));
            Link { exists, at, new_tag }
        };
        let height = self.counts.height();
        let mut link = pass(&mut self.root, height);
        for level in (0..height).rev() {
            let Link { exists, at, new_tag } = link;
            let work = |node: &mut [Byte]| (new_tag.is_nonzero(), pass(node, level));
            link = self.nodes.access(exists, at, new_tag, work)?;
        }
        Ok(())
    }

    /// Gives every node a fresh position.
    pub fn refresh(&mut self) -> Result<()> {
        self.nodes.refresh()
    }

    pub fn save(&mut self) -> Result<MemoryId> {
        let Counts { keys, loaded, insertions } = self.counts;
        let mut made = [Byte::new(0); size_of::<u32>()];
        made.store(0, self.made);
        let public = [self.nodes.save()?.0, keys, loaded, insertions];
        self.record.save(&self.space, KIND, &public, &[&self.root, &made])
    }

    /// After an unclean stop, the caller must [refresh](Self::refresh) the trie before it is walked.
    pub fn open(space: &S, id: MemoryId, random: &mut Random) -> Result<Self> {
        let (record, [nodes, keys, loaded, insertions], secret) = Record::open(space, id, KIND)?;
        if keys == 0 || secret.len() != NODE + size_of::<u32>() {
            return Err(Error::Invalid("the saved root of a volume's tree is damaged"));
        }
        Ok(Self {
            space: space.clone(),
            nodes: TaggedOram::open(space, MemoryId(nodes), Stop::Clean, random)?,
            root: Buffer::copy_of(&secret[..NODE])?,
            made: secret.load(NODE),
            counts: Counts { keys, loaded, insertions },
            record,
        })
    }

    pub fn destroy(self) -> Result<()> {
        self.record.destroy(&self.space)?;
        self.nodes.destroy()
    }
}

/// Makes `node` point to the children from number `first` on. Child zero has the id `first_id`.
fn point<S: Persistent>(
    node: &mut [Byte],
    tags: &mut Rows<S>,
    first: u64,
    first_id: u64,
) -> Result<()> {
    let mut room = [Byte::new(0); FAN_OUT * TAG];
    let count = (tags.len() - first).min(FAN_OUT as u64) as usize;
    tags.read(first, &mut room[..count * TAG])?;
    let entries = node.chunks_exact_mut(Pointer::SIZE).zip(room.chunks_exact(TAG));
    for (id, (entry, tag)) in (first_id + first..).zip(entries) {
        Pointer::new(Secret::new(id as u32), tag.load(0)).store(entry);
    }
    Ok(())
}
