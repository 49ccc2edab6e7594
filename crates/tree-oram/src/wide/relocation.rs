//! Moving many wide blocks to fresh positions at once, in short steps.
//!
//! Leaves are drawn first, and the labels alone find each block's slot. The blocks are then cut into
//! strips, each strip goes through a compaction, a sort and an expansion, and the strips are joined.

use core::ops::Range;

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{
    Buffer, Byte, Choice, Error, MemoryId, Persistent, Random, Result, Rows, Secret, SecretBytes,
    Space, Wiped, check_block_size,
};

use super::strips::Strips;
use super::{HAND, STASH, TAG, WideOram, block_slots, create_blocks, label_shape};
use crate::Pointer;
use crate::epoch::Epoch;
use crate::shape::Shape;
use crate::tree::{Cargo, NOWHERE, Tree, check_overflow};

/// A row of a strip is its big-endian slot, then a word that is zero for padding, then its bytes.
const KEY: usize = 8;
const LIVE: usize = 4;
/// About how many bytes of a strip are copied at a time.
const BATCH_BYTES: usize = 64 << 10;

/// A bulk load, or a move of all the blocks of a [`WideOram`], that is under way.
///
/// # Leakage
/// The block size, the numbers of slots, and the public bound on the number of blocks.
pub struct Relocation<S: Space> {
    shape: Shape,
    block_size: usize,
    epoch: Epoch,
    labels: Cargo<S>,
    /// For each block or empty slot of the source, its number and then its new slot.
    slots: Rows<S>,
    /// A public bound on how many of those hold a block.
    most_live: u64,
    strips: Strips<S>,
    /// The strip that is being routed. It is kept, since fresh memory is slow.
    routed: Option<Rows<S>>,
    /// The new blocks, which are a lasting memory.
    target: Option<S::Memory>,
    steps_done: u64,
}

impl<S: Space> Relocation<S> {
    /// Starts a bulk load of a block for each row of `tags`, which are uniform, eight-byte and
    /// little-endian. Row `i` gets the id `i`.
    pub fn start_load(tags: &mut Rows<S>, block_size: usize, random: &mut Random) -> Result<Self> {
        check_block_size(block_size)?;
        let (shape, epoch) = (label_shape(tags.len())?, Epoch::draw(random)?);
        let labels = Cargo::pack(tags, TAG, |id, tag, block| {
            block.copy_from_slice(tag);
            Ok(epoch.label(Pointer::new(Secret::new(id as u32), tag.load(0))))
        })?;
        Self::new(shape, block_size, epoch, labels, tags.len())
    }

    /// Takes the next step of a bulk load of `blocks`, and gives how many have been taken and how
    /// many there are, or `None` if all have. These steps use scratch memory only, so the load may be
    /// dropped after any of them.
    pub fn continue_load(&mut self, blocks: &mut S::Memory) -> Result<Option<(u64, u64)>> {
        let [cuts, routes, _] = self.phases();
        let stepped = self.steps_done < cuts + routes && self.step(blocks, 0)?;
        Ok(stepped.then_some((self.steps_done, cuts + routes)))
    }

    /// Takes all the steps that are left of a bulk load of `blocks`.
    pub fn finish_load(
        mut self,
        blocks: &mut S::Memory,
        rng: &mut impl CryptoRng,
    ) -> Result<WideOram<S>> {
        while self.step(blocks, 0)? {}
        let block_size = self.block_size;
        let (labels, blocks, epoch) = self.finish()?;
        Ok(WideOram {
            labels: Wiped::new(labels),
            blocks,
            block_size,
            epoch,
            random: Random::new(rng),
        })
    }

    /// The steps that have been taken, and how many there are in all.
    pub fn progress(&self) -> (u64, u64) {
        (self.steps_done, self.phases().iter().sum())
    }

    /// The name of a lasting memory that nothing else leads to yet. Whoever commits or drops an
    /// unfinished relocation must see that it is freed.
    pub fn unfinished(&self) -> Option<MemoryId>
    where
        S: Persistent,
    {
        self.target.as_ref().map(|target| self.slots.space().id(target))
    }

    fn new(
        shape: Shape,
        block_size: usize,
        epoch: Epoch,
        mut labels: Cargo<S>,
        most_live: u64,
    ) -> Result<Self> {
        let slots = labels.slots(&shape)?;
        let strips = Strips::new(slots.space(), block_size, block_slots(&shape))?;
        let (routed, target, steps_done) = (None, None, 0);
        Ok(Self {
            shape,
            block_size,
            epoch,
            labels,
            slots,
            most_live,
            strips,
            routed,
            target,
            steps_done,
        })
    }

    /// The steps that cut, that route and that join.
    fn phases(&self) -> [u64; 3] {
        let strips = &self.strips;
        [strips.tiles(self.slots.len()), strips.count(), strips.tiles(self.shape.slots())]
    }

    /// Takes the next step, if there is one. The blocks start at number `first` of `source`.
    fn step(&mut self, source: &mut S::Memory, first: u64) -> Result<bool> {
        let ([cuts, routes, joins], step) = (self.phases(), self.steps_done);
        if step < cuts {
            self.strips.cut(self.strips.tile(step, self.slots.len()), source, first)?;
        } else if step < cuts + routes {
            self.route(step - cuts)?;
        } else if step < cuts + routes + joins {
            self.routed = None;
            let target = match self.target.take() {
                Some(target) => target,
                None => create_blocks(self.slots.space(), &self.shape, self.block_size)?,
            };
            let rows = self.strips.tile(cuts + routes + joins - 1 - step, self.shape.slots());
            self.strips.join(rows, self.target.insert(target), STASH)?;
        } else {
            return Ok(false);
        }
        self.steps_done += 1;
        Ok(true)
    }

    /// Sends each row of a strip to its new slot.
    fn route(&mut self, strip: u64) -> Result<()> {
        let (width, sources, targets) = (self.strips.width, self.slots.len(), self.shape.slots());
        let rows = match self.routed.take() {
            Some(rows) => rows,
            None => Rows::scratch(self.slots.space(), KEY + width, sources.max(targets))?,
        };
        let rows = self.routed.insert(rows);
        let batch = (BATCH_BYTES / width).max(1);
        let mut bare = Buffer::zeroed(batch * width)?;
        let mut keyed = Buffer::zeroed(batch * (KEY + width))?;
        let mut slots = Buffer::zeroed(batch * self.slots.width())?;

        rows.resize(sources)?;
        for (first, count) in batches(0..sources, batch) {
            let keyed = &mut keyed[..count * (KEY + width)];
            self.strips.read(strip, first, &mut bare[..count * width])?;
            self.slots.read(first, &mut slots[..count * self.slots.width()])?;
            let parts = slots.chunks(self.slots.width()).zip(bare.chunks(width));
            for (row, (slot, bytes)) in keyed.chunks_mut(KEY + width).zip(parts) {
                let slot = slot.load::<u32>(4);
                row.store(0, slot.swap_bytes());
                row.store(LIVE, slot.differs(NOWHERE).to_word::<u32>());
                row[KEY..].clear();
                row[KEY..].assign_if(slot.differs(NOWHERE), bytes);
            }
            rows.write(first, keyed)?;
        }
        if sources > self.most_live {
            check_overflow(rows.compact(is_live)?.greater(self.most_live))?;
            rows.resize(self.most_live)?;
        }
        rows.sort_by_bytes(size_of::<u32>())?;
        rows.resize(targets)?;
        rows.expand(|row| (is_live(row), row.load::<u32>(0).swap_bytes().cast()))?;
        for (first, count) in batches(0..targets, batch) {
            let bare = &mut bare[..count * width];
            rows.read(first, &mut keyed[..count * (KEY + width)])?;
            for (bytes, row) in bare.chunks_mut(width).zip(keyed.chunks(KEY + width)) {
                bytes.copy_from_slice(&row[KEY..]);
            }
            self.strips.write(strip, first, bare)?;
        }
        Ok(())
    }

    /// Routing is deterministic, so each label lands in the slot that its block has gone to.
    fn finish(self) -> Result<(Tree<S>, S::Memory, Epoch)> {
        let target = self.target.ok_or(Error::Invalid("the relocation is not finished"))?;
        drop((self.strips, self.slots));
        Ok((Tree::load(self.shape, self.labels)?, target, self.epoch))
    }
}

impl<S: Space> WideOram<S> {
    /// Starts to give each block a fresh position; there are at most `most_live`. Every pointer stays
    /// valid. There must be no access until the relocation has been carried to its end, or dropped.
    pub fn start_relocation(&mut self, most_live: u64) -> Result<Relocation<S>> {
        let epoch = Epoch::draw(&mut self.random)?;
        let mut labels = self.labels.copy_all()?;
        labels.relabel(|old, tag| Ok(epoch.label(Pointer::new(old.id(), tag.load(0)))))?;
        Relocation::new(*self.labels.shape(), self.block_size, epoch, labels, most_live)
    }

    /// Takes the next step of a relocation, and gives it back unless that was the end.
    pub fn relocate(&mut self, mut relocation: Relocation<S>) -> Result<Option<Relocation<S>>> {
        if relocation.step(&mut self.blocks, HAND)? {
            return Ok(Some(relocation));
        }
        let (labels, blocks, epoch) = relocation.finish()?;
        self.epoch = epoch;
        let old = core::mem::replace(&mut self.blocks, blocks);
        self.labels.replace(labels)?;
        self.labels.space().free(old).map(|()| None)
    }
}

fn is_live(row: &[Byte]) -> Choice {
    row.load::<u32>(LIVE).is_nonzero()
}

/// The first row and the count of each batch.
fn batches(rows: Range<u64>, batch: usize) -> impl Iterator<Item = (u64, usize)> {
    rows.clone()
        .step_by(batch)
        .map(move |first| (first, (rows.end - first).min(batch as u64) as usize))
}
