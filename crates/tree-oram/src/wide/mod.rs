//! Circuit ORAM for wide blocks in a store.
//!
//! The labels lie in a tree of their own, which settles what is to move. The blocks then follow,
//! a column at a time and on several threads. A block only ever moves by trading places, so
//! empty slots hold zeros. The stash is stored too, and so counts against the budget.

mod blend;
mod relocation;
mod strips;
mod unloading;

use alloc::vec::Vec;

use oubliette_primitives::path::Label;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{
    Buffer, Byte, Choice, Error, Memory, MemoryId, Persistent, Random, Result, Secret, SecretBytes,
    Space, Task, Wiped, check_block_size,
};

use crate::epoch::Epoch;
use crate::eviction::Sealed;
use crate::shape::Shape;
use crate::tree::{Moves, Tree};
use crate::{Circuit, Pointer};
pub use relocation::Relocation;
pub use unloading::Unloading;

const KIND: &[u8; 8] = b"widetre1";
/// In the tree of labels, a block is its tag.
const TAG: usize = size_of::<u64>();

// The slots of blocks: one unused, so that each bucket is one page; the hand; the stash; the tree.
const HAND: u64 = 1;
const STASH: u64 = 2;
const TREE: u64 = STASH + Circuit::RULES.stash as u64;
const BUCKET_SLOTS: u64 = Circuit::RULES.method.bucket_slots() as u64;

/// As a [`TaggedOram`](crate::TaggedOram), with the same duties for its caller, whose blocks are
/// never removed.
///
/// # Leakage
/// The capacity, the block size, and which methods are called.
///
/// # Errors
/// After a failure, every call gives that error again: reopen what was last saved, and
/// [relocate](Self::start_relocation) its blocks.
pub struct WideOram<S: Space> {
    labels: Wiped<Tree<S>>,
    blocks: S::Memory,
    block_size: usize,
    epoch: Epoch,
    random: Random,
}

/// Always a tree with levels, so that it can grow by adding more.
fn label_shape(capacity: u64) -> Result<Shape> {
    let least = Circuit::RULES.stash as u64 + 1;
    Shape::new(Circuit::RULES, capacity.max(least), TAG).map(Shape::filled_out)
}

fn block_slots(shape: &Shape) -> u64 {
    STASH + shape.slots()
}

fn create_blocks<S: Space>(space: &S, shape: &Shape, block_size: usize) -> Result<S::Memory> {
    space.create(block_slots(shape) * block_size as u64, BUCKET_SLOTS as usize * block_size)
}

impl<S: Space> WideOram<S> {
    /// An empty ORAM of the least capacity, which writes nothing until it is used.
    pub fn new(space: &S, block_size: usize, rng: &mut impl CryptoRng) -> Result<Self> {
        check_block_size(block_size)?;
        let (shape, mut random) = (label_shape(0)?, Random::new(rng));
        let (epoch, labels) = (Epoch::draw(&mut random)?, Tree::new(space, shape)?);
        let blocks = create_blocks(space, &shape, block_size)?;
        Ok(Self { labels: Wiped::new(labels), blocks, block_size, epoch, random })
    }

    /// Makes room for at least `capacity` blocks, by adding empty levels. No block moves.
    pub fn grow(&mut self, capacity: u64) -> Result<()> {
        if capacity <= self.labels.shape().capacity {
            return self.labels.check();
        }
        let shape = label_shape(capacity)?;
        self.blocks.resize(block_slots(&shape) * self.block_size as u64)?;
        self.labels.deepen(shape)
    }

    /// Gives `work` the block at `at`, or zeros unless `present`, and keeps what it leaves there
    /// under `at.id` and `new_tag`.
    ///
    /// `meanwhile` runs once, beside the pass over the stash, when nothing else uses the space.
    pub fn access(
        &mut self,
        present: Choice,
        at: Pointer,
        new_tag: Secret<u64>,
        meanwhile: Task,
        work: impl FnOnce(&mut [Byte]),
    ) -> Result<()> {
        let wanted = present.select(self.epoch.label(at), Label::default());
        let moves = self.labels.visit_and_tell(wanted, self.random.word().cast())?;
        self.labels.hand().store(0, new_tag);
        self.labels.hold(self.epoch.label(Pointer::new(at.id, new_tag)));
        let held = self.follow(&moves, meanwhile).and_then(|mut block| {
            work(&mut block);
            self.blocks.write(HAND * self.block_size as u64, &block)
        });
        held.inspect_err(|error| self.labels.fail(error))
    }

    /// Moves the blocks as their labels have moved, and gives the one that was sought.
    fn follow(&mut self, moves: &Moves, meanwhile: Task) -> Result<Buffer> {
        let (size, levels) = (self.block_size, self.labels.shape().levels);
        let bucket_bytes = BUCKET_SLOTS as usize * size;
        let start = |bucket: u64| bucket * bucket_bytes as u64;
        let path =
            |leaf| (0..levels).map(move |level| TREE / BUCKET_SLOTS + Shape::bucket(level, leaf));
        let [even, odd] = &moves.evictions;
        let paths = [even.trades.leaf, odd.trades.leaf, moves.search.leaf].map(path);
        let buckets = (0..TREE / BUCKET_SLOTS).chain(paths.into_iter().flatten());
        let starts: Vec<u64> = buckets.map(start).collect();
        self.blocks.prefetch(&starts, bucket_bytes)?;
        let (stash, paths) = starts.split_at(starts.len() - 3 * levels);

        let spread = &|tasks: &mut [Task]| self.labels.space().spread(tasks);
        let mut found = Buffer::zeroed(size)?;
        let mut picked = [Buffer::zeroed(size)?, Buffer::zeroed(size)?];
        self.blocks.lend(stash, bucket_bytes, |stash| {
            blend::sweep(spread, moves, stash, &mut found, &mut picked, meanwhile);
        })?;
        let carried = picked.iter_mut().chain([&mut found]);
        let passes = [&even.trades, &odd.trades, &moves.search].into_iter().zip(carried);
        for ((pass, block), path) in passes.zip(paths.chunks(levels)) {
            self.blocks.lend(path, bucket_bytes, |path| {
                blend::trade(spread, pass.slots, path, block);
            })?;
        }
        Ok(found)
    }

    /// Blanks the stale copies that a store of format 1 has in empty slots. No block moves, and no
    /// position is shown.
    pub fn blank_empty_slots(&mut self) -> Result<()> {
        let (size, mut slots) = (self.block_size, HAND..);
        self.labels.scan(|label, _| {
            let start = slots.next().unwrap_or_default() * size as u64;
            self.blocks.lend(&[start], size, |block| label.blank_if_empty(block[0]))
        })
    }
}

impl<S: Persistent> WideOram<S> {
    /// Writes down the state that is held in trusted memory, and gives the name to open it by.
    pub fn save(&mut self) -> Result<MemoryId> {
        let blocks = self.labels.space().id(&self.blocks);
        self.labels.save(KIND, blocks, self.epoch.key())
    }

    /// Opens what was saved under `id`. Unless its last stop was clean, the caller must
    /// [relocate](Self::start_relocation) its blocks before the first access.
    pub fn open(space: &S, id: MemoryId, rng: &mut impl CryptoRng) -> Result<Self> {
        let (labels, blocks, key) = Tree::open(space, id, KIND, Circuit::RULES)?;
        let (blocks, slots) = (space.open(blocks)?, block_slots(labels.shape()));
        let block_size = usize::try_from(blocks.len() / slots).unwrap_or(0);
        check_block_size(block_size)?;
        if labels.shape().levels == 0 || labels.shape().block_size != TAG {
            return Err(Error::Invalid("the saved labels do not fit their blocks"));
        }
        let (epoch, random) = (Epoch::with_key(key)?, Random::new(rng));
        Ok(Self { labels: Wiped::new(labels), blocks, block_size, epoch, random })
    }

    /// Frees all that the ORAM holds in its space.
    pub fn destroy(self) -> Result<()> {
        self.labels.space().free(self.blocks)?;
        Wiped::into_inner(self.labels).free()
    }
}
