//! Making a tree from all its entries at once.

use alloc::vec::Vec;
use core::ops::Bound::Unbounded;

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{Buffer, Random, Result, Rows, Secret, SecretBytes, Space, require};
use oubliette_tree_oram::{Pointer, TaggedOram};

use crate::BTree;
use crate::node::{Count, Format, Node};
use crate::plan::{Plan, check_lengths};

const TAG: usize = size_of::<u64>();

impl<S: Space> BTree<S> {
    /// An empty tree, which grows as needed. `rng` seeds its own generator.
    ///
    /// ```
    /// # use oubliette_primitives::{Heap, Random};
    /// # let mut rng = Random::from_seed([7; 32]);
    /// # use oubliette_btree::BTree;
    /// let tree = BTree::new(&Heap, 8, 100, &mut rng)?;
    /// assert!(tree.is_empty());
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The two lengths.
    ///
    /// # Errors
    /// [`Error::Invalid`](oubliette_primitives::Error::Invalid) unless a key is 1 byte to 4 KiB
    /// long, and a value at most 56 KiB.
    pub fn new(
        space: &S,
        key_len: usize,
        value_len: usize,
        rng: &mut impl CryptoRng,
    ) -> Result<Self> {
        check_lengths(key_len, value_len)?;
        Self::build(Rows::scratch(space, key_len + value_len, 0)?, key_len, rng)
    }

    /// A tree of `entries`, each a key and then a value, in any order. The rows are freed. Far
    /// quicker than inserting each. Entries with equal keys end up in no particular order.
    ///
    /// ```
    /// # use oubliette_primitives::{Heap, Random, Rows, as_secret};
    /// # let mut rng = Random::from_seed([7; 32]);
    /// let mut entries = Rows::scratch(&Heap, 5, 0)?;
    /// entries.push(as_secret(b"eve31ada36max52"))?;
    /// # use oubliette_btree::BTree;
    /// assert_eq!(BTree::build(entries, 3, &mut rng)?.len(), 3);
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The number of entries, and the lengths of keys and values.
    ///
    /// # Errors
    /// As [`new`](Self::new), and also for a key that is longer than a row, or too many entries.
    pub fn build(mut entries: Rows<S>, key_len: usize, rng: &mut impl CryptoRng) -> Result<Self> {
        match plan_and_sort(&mut entries, key_len) {
            Ok(plan) => Self::from_sorted(entries, plan, Random::new(rng)),
            Err(error) => entries.free().and(Err(error)),
        }
    }

    /// Builds the tree anew if it has outlived its plan.
    pub(crate) fn renew(&mut self) -> Result<()> {
        if !self.plan.is_spent() {
            return Ok(());
        }
        let entries = self.range(Unbounded, Unbounded)?;
        let plan = Plan::new(self.key_len(), self.value_len(), entries.len())?;
        let mut tree = Self::from_sorted(entries, plan, Random::new(&mut self.random))?;
        tree.record = core::mem::take(&mut self.record);
        core::mem::replace(self, tree).levels.into_iter().try_for_each(TaggedOram::free)
    }

    fn from_sorted(slots: Rows<S>, plan: Plan, mut random: Random) -> Result<Self> {
        let space = slots.space().clone();
        let mut levels = Vec::new();
        let root = match stack(slots, &plan, &mut levels, &mut random) {
            Ok(root) => root,
            Err(error) => return levels.into_iter().try_for_each(TaggedOram::free).and(Err(error)),
        };
        let len = Count::new(plan.built as u32);
        Ok(Self {
            space,
            plan,
            levels,
            root,
            len,
            random,
            record: Record::default(),
            failure: None,
        })
    }
}

fn plan_and_sort<S: Space>(entries: &mut Rows<S>, key_len: usize) -> Result<Plan> {
    require(key_len <= entries.width(), "the key is longer than a whole entry")?;
    let plan = Plan::new(key_len, entries.width() - key_len, entries.len())?;
    entries.sort_by_bytes(key_len)?;
    Ok(plan)
}

/// Adds the `levels` that hold the sorted `slots`, from the leaves up, and gives the root.
fn stack<S: Space>(
    mut slots: Rows<S>,
    plan: &Plan,
    levels: &mut Vec<TaggedOram<S>>,
    random: &mut Random,
) -> Result<Buffer> {
    for (level, &format) in plan.formats.iter().enumerate() {
        let nodes = plan.built_nodes(level);
        let (blocks, summaries) = slots.consume(|slots| pack(slots, format, nodes, random))?;
        levels.push(TaggedOram::load(blocks, plan.most_nodes(level), random)?);
        slots = summaries;
    }

    let mut root = Buffer::zeroed(plan.root().block_size())?;
    let mut node = Node::new(plan.root(), &mut root);
    slots.read(0, node.run(0, slots.len() as usize))?;
    node.set_count(Count::new(slots.len() as u32));
    Ok(root)
}

/// Spreads `slots` evenly over `nodes` nodes. Gives their tagged blocks, and their summaries.
fn pack<S: Space>(
    slots: &mut Rows<S>,
    format: Format,
    nodes: u64,
    random: &mut Random,
) -> Result<(Rows<S>, Rows<S>)> {
    let mut block = Buffer::zeroed(TAG + format.block_size())?;
    let mut summary = Buffer::zeroed(Format::inner(format.key_len).slot_len)?;
    let mut blocks = Rows::scratch(slots.space(), block.len(), nodes)?;
    let mut summaries = Rows::scratch(slots.space(), summary.len(), nodes)?;
    for id in 0..nodes {
        let [first, end] = [id, id + 1].map(|id| id * slots.len() / nodes);
        let home = Pointer::new(Secret::new(id as u32), random.word());
        block.clear();
        block.store(0, home.tag);
        let mut node = Node::new(format, &mut block[TAG..]);
        slots.read(first, node.run(0, (end - first) as usize))?;
        node.set_count(Count::new((end - first) as u32));
        node.summarise(home, &mut summary);
        blocks.write(id, &block)?;
        summaries.write(id, &summary)?;
    }
    Ok((blocks, summaries))
}
