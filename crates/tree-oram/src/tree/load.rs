//! Moving all the blocks of a tree in or out at once.
//!
//! Leaves are drawn first. Two sorts of eight-byte rows then find the slot of each block, and the
//! blocks themselves go through one sort and one expansion.

use oubliette_primitives::path::{Label, Leaf};
use oubliette_primitives::{Buffer, Byte, Memory, Result, Rows, Secret, SecretBytes, Space};

use super::{Tree, check_overflow};
use crate::appender::Appender;
use crate::occupancy::Occupancy;
use crate::shape::Shape;

/// A row on its way is a big-endian sort key, then its label here, then its block.
pub(super) const LABEL: usize = 8;
pub(super) const BLOCK: usize = LABEL + Label::SIZE;

/// The slot of a row that holds no block.
pub(crate) const NOWHERE: u32 = u32::MAX;

/// Labelled blocks outside any tree. Those whose labels are not live are only padding.
pub(crate) struct Cargo<S: Space>(Rows<S>);

impl<S: Space> Cargo<S> {
    /// A block of `size` bytes for each of `rows`, which `pack` fills in and labels.
    pub fn pack(
        rows: &mut Rows<S>,
        size: usize,
        mut pack: impl FnMut(u64, &[Byte], &mut [Byte]) -> Result<Label>,
    ) -> Result<Self> {
        let mut cargo = Appender::new(rows.space(), BLOCK + size, rows.len())?;
        rows.scan(|number, from| {
            let row = cargo.next()?;
            pack(number, from, &mut row[BLOCK..])?.store(&mut row[LABEL..]);
            Ok(())
        })?;
        cargo.finish().map(Self)
    }

    /// Gives each live block the label that `relabel` makes, and blanks the padding, for which it is
    /// called too.
    pub fn relabel(
        &mut self,
        mut relabel: impl FnMut(Label, &[Byte]) -> Result<Label>,
    ) -> Result<()> {
        self.0.update(|_, row| {
            let old = Label::load(&row[LABEL..]);
            let new = relabel(old, &row[BLOCK..])?;
            old.leaf().is_live().select(new, Label::default()).store(&mut row[LABEL..]);
            old.blank_if_empty(&mut row[BLOCK..]);
            Ok(())
        })
    }

    /// For each row in order, its big-endian number and then the slot that [`Tree::load`] gives it.
    pub fn slots(&mut self, shape: &Shape) -> Result<Rows<S>> {
        assign_slots(&mut self.0, shape)
    }

    /// One row for each slot of a tree, the stash first, with every block as deep as it can go.
    fn route(self, shape: &Shape) -> Result<Rows<S>> {
        let mut rows = self.0;
        let mut slots = assign_slots(&mut rows, shape)?;
        let mut batch = Buffer::zeroed(8 * slots.len().min(1024) as usize)?;
        rows.update(|number, row| {
            let at = number as usize * 8 % batch.len();
            if at == 0 {
                let len = (batch.len() as u64).min((slots.len() - number) * 8) as usize;
                slots.read(number, &mut batch[..len])?;
            }
            row.store(0, batch.load::<u32>(at + 4).swap_bytes());
            Ok(())
        })?;
        drop(slots);
        rows.sort_by_bytes(size_of::<u32>())?;
        rows.resize(shape.slots())?;
        rows.expand(|row| {
            (Label::load(&row[LABEL..]).leaf().is_live(), row.load::<u32>(0).swap_bytes().cast())
        })?;
        Ok(rows)
    }
}

/// For each of `rows` in order, its number and then its slot.
fn assign_slots<S: Space>(rows: &mut Rows<S>, shape: &Shape) -> Result<Rows<S>> {
    let mut keys = Appender::new(rows.space(), 8, rows.len())?;
    rows.scan(|number, row| {
        let key = keys.next()?;
        key.store(0, mirror_bytes(Label::load(&row[LABEL..]).leaf().0));
        key.store(4, Secret::new(number as u32).swap_bytes());
        Ok(())
    })?;
    let mut keys = keys.finish()?;
    keys.sort_by_bytes(size_of::<u32>())?;

    // The blocks below any one bucket now come in a row, so one path's occupancy is enough.
    let mut occupancy = Occupancy::new(shape.bucket_slots());
    let (mut previous, mut stashed) = (Secret::new(0), Secret::new(0));
    keys.update(|_, key| {
        let leaf = Leaf(mirror_bytes(key.load(0)));
        let live = leaf.is_live();
        occupancy.branch(leaf.shared_levels(previous));
        let (level, slot) = occupancy.claim(Secret::new(shape.leaf_mask()).only_if(live));
        let last = level * 2 - 1;
        let bucket = last - 1 + (leaf.0 & last);
        let in_tree = bucket * shape.bucket_slots() as u32 + slot + shape.stash_slots as u32;
        let slot = live.select(level.is_zero().select(stashed, in_tree), Secret::new(NOWHERE));
        stashed += (live & level.is_zero()).to_word::<u32>();
        previous = leaf.0;
        key.store(0, key.load::<u32>(4));
        key.store(4, slot);
        Ok(())
    })?;
    check_overflow(stashed.greater(shape.stash_slots as u32))?;
    keys.sort_by_bytes(size_of::<u32>())?;
    Ok(keys)
}

/// Reverses the bits of each byte. Stored little-endian, a leaf then sorts by its lowest bit first.
fn mirror_bytes(word: Secret<u32>) -> Secret<u32> {
    let steps = [(1, 0x5555_5555), (2, 0x3333_3333), (4, 0x0f0f_0f0f)];
    steps.into_iter().fold(word, |word, (shift, low)| (word & low) << shift | (word >> shift) & low)
}

impl<S: Space> Tree<S> {
    /// A tree that holds `cargo`, which has no more live blocks than its capacity.
    pub fn load(shape: Shape, cargo: Cargo<S>) -> Result<Self> {
        let mut rows = cargo.route(&shape)?;
        let mut tree = Self::new(rows.space(), shape)?;
        match tree.fill(&mut rows) {
            Ok(()) => Ok(tree),
            Err(error) => tree.free().and(Err(error)),
        }
    }

    fn fill(&mut self, rows: &mut Rows<S>) -> Result<()> {
        let (shape, width) = (self.shape, rows.width());
        let mut batch = Buffer::zeroed(shape.run_buckets() * shape.bucket_slots() * width)?;
        for slot in 0..shape.stash_slots {
            rows.read(slot as u64, &mut batch[..width])?;
            self.stash.write(slot, Label::load(&batch[LABEL..]), &batch[BLOCK..width]);
        }
        let mut run = Buffer::zeroed(shape.run_buckets() * shape.bucket_bytes)?;
        let mut next = shape.stash_slots as u64;
        for (start, buckets) in shape.runs() {
            let batch = &mut batch[..buckets * shape.bucket_slots() * width];
            let run = &mut run[..buckets * shape.bucket_bytes];
            rows.read(next, batch)?;
            next += (buckets * shape.bucket_slots()) as u64;
            let bucketfuls = batch.chunks_exact(shape.bucket_slots() * width);
            for (bucket, rows) in run.chunks_exact_mut(shape.bucket_bytes).zip(bucketfuls) {
                for (slot, row) in rows.chunks_exact(width).enumerate() {
                    Label::load(&row[LABEL..]).store(&mut bucket[slot * Label::SIZE..]);
                    let block = &mut bucket[shape.block_offset(slot)..][..shape.block_size];
                    block.copy_from_slice(&row[BLOCK..]);
                }
            }
            self.buckets.write(start, run)?;
        }
        Ok(())
    }

    /// A copy of the hand and of every slot, in order.
    pub fn copy_all(&mut self) -> Result<Cargo<S>> {
        let rows = self.copy_slots(BLOCK + self.shape.block_size, |label, block, row| {
            label.store(&mut row[LABEL..]);
            row[BLOCK..].copy_from_slice(block);
        });
        rows.map(Cargo)
    }

    /// A copy of every block, padded to the capacity.
    pub fn unload(&mut self) -> Result<Cargo<S>> {
        let Cargo(mut rows) = self.copy_all()?;
        let live = rows.compact(|row| Label::load(&row[LABEL..]).leaf().is_live())?;
        check_overflow(live.greater(self.shape.capacity))?;
        rows.resize(self.shape.capacity)?;
        Ok(Cargo(rows))
    }

    /// A row of `width` bytes for each slot of a [scan](Self::scan), which `copy` fills in.
    pub fn copy_slots(
        &mut self,
        width: usize,
        mut copy: impl FnMut(Label, &[Byte], &mut [Byte]),
    ) -> Result<Rows<S>> {
        self.check()?;
        let mut rows = Appender::new(&self.space, width, self.shape.slots() + 1)?;
        self.scan(|label, block| rows.next().map(|row| copy(label, block, row)))?;
        rows.finish()
    }

    /// Shows `visit` the hand and every slot, in order. The block of an empty one may be stale.
    pub fn scan(&mut self, mut visit: impl FnMut(Label, &[Byte]) -> Result<()>) -> Result<()> {
        self.check()?;
        let shape = self.shape;
        visit(self.stash.held, self.hand())?;
        let mut run = Buffer::zeroed(shape.run_buckets() * shape.bucket_bytes)?;
        for slot in 0..shape.stash_slots {
            self.stash.read(slot, &mut run[..shape.block_size]);
            visit(self.stash.label(slot), &run[..shape.block_size])?;
        }
        for (start, buckets) in shape.runs() {
            let run = &mut run[..buckets * shape.bucket_bytes];
            self.buckets.read(start, run)?;
            for bucket in run.chunks_exact(shape.bucket_bytes) {
                for slot in 0..shape.bucket_slots() {
                    let block = &bucket[shape.block_offset(slot)..][..shape.block_size];
                    visit(Label::load(&bucket[slot * Label::SIZE..]), block)?;
                }
            }
        }
        Ok(())
    }

    /// Gives way to `successor`, which will be saved under the same name. A failure to free the
    /// old buckets is the space's own, and leaves the successor in place.
    pub fn replace(&mut self, mut successor: Self) -> Result<()> {
        core::mem::swap(&mut self.saved, &mut successor.saved);
        successor.saved.current = false;
        core::mem::replace(self, successor).free()
    }
}
