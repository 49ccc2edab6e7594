//! All the blocks in, out, or to new places, at once.

use oubliette_primitives::path::Label;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{Byte, Choice, Error, Random, Result, Rows, Secret, SecretBytes, Space};

use super::{TAG, TaggedOram, example_oram};
use crate::epoch::Epoch;
use crate::shape::Shape;
use crate::tree::{Cargo, Tree};
use crate::{Eviction, Pointer};

impl<S: Space, E: Eviction> TaggedOram<S, E> {
    /// An ORAM that holds `blocks`, which are freed. Each row is a little-endian, eight-byte tag
    /// that the caller drew uniformly, then the block. Row `i` gets the id `i`.
    ///
    /// ```
    /// # use oubliette_primitives::{Choice, Heap, Random, Rows, Secret, SecretBytes};
    /// # use oubliette_tree_oram::{Pointer, TaggedOram};
    /// # let mut rng = Random::from_seed([7; 32]);
    /// let (mut row, tag) = ([Secret::new(5); 9], rng.word());
    /// row.store(0, tag);
    /// let mut oram: TaggedOram<_> = TaggedOram::load(Rows::copy_of(&Heap, 9, &row)?, 100, &mut rng)?;
    ///
    /// let mut block = [Secret::new(0)];
    /// oram.take(Choice::TRUE, Pointer::new(Secret::new(0), tag), &mut block)?;
    /// assert_eq!(block.declassify("an example"), [5]);
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// The capacity, and the number and width of the rows.
    ///
    /// # Errors
    /// As [`new`](Self::new), and [`Error::Invalid`] if there are more rows than `capacity`.
    pub fn load(blocks: Rows<S>, capacity: u64, rng: &mut impl CryptoRng) -> Result<Self> {
        let mut random = Random::new(rng);
        let (shape, epoch, cargo) = blocks.consume(|blocks| {
            if blocks.len() > capacity {
                return Err(Error::Invalid("there are more blocks than the capacity"));
            }
            let size = blocks.width().saturating_sub(TAG);
            let shape = Self::shape(capacity, size)?;
            let epoch = Epoch::draw(&mut random)?;
            let cargo = Cargo::pack(blocks, size + TAG, |id, row, block| {
                block[..size].copy_from_slice(&row[TAG..]);
                block[size..].copy_from_slice(&row[..TAG]);
                Ok(epoch.label(Pointer::new(Secret::new(id as u32), row.load(0))))
            })?;
            Ok((shape, epoch, cargo))
        })?;
        Ok(Self::assemble(Tree::load(shape, cargo)?, epoch, random))
    }

    /// Makes room for at least `capacity` blocks. Every pointer stays valid. Circuit ORAM just
    /// adds empty levels to its tree; for Path ORAM this costs as much as loading the blocks anew.
    ///
    /// ```
    #[doc = example_oram!()]
    /// oram.grow(2 * oram.capacity())?;
    /// assert_eq!(oram.capacity(), 256);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The capacity.
    ///
    /// # Errors
    /// As [`new`](Self::new). If memory runs out, the ORAM is left as it was.
    pub fn grow(&mut self, capacity: u64) -> Result<()> {
        if capacity <= self.capacity() {
            return self.tree.check();
        }
        let shape = Self::shape(capacity, self.block_size())?;
        if self.tree.can_deepen() { self.tree.deepen(shape) } else { self.rebuild(shape) }
    }

    /// Gives every block a fresh position, as opening after an unclean stop does. Either drops the
    /// stale copies that a store of format 1 has in empty slots. Every pointer stays valid. A
    /// stored ORAM must be saved before the next commit.
    ///
    /// # Leakage
    /// That it was called.
    #[doc(hidden)]
    pub fn refresh(&mut self) -> Result<()> {
        self.rebuild(*self.tree.shape())
    }

    /// A row of `width` bytes for each slot, which `copy` fills in from whether the slot is in use
    /// and from its block, which is stale if not. No block moves. The order of the rows tells where
    /// the blocks lie, so sort them before anyone sees it.
    ///
    /// ```
    #[doc = example_oram!()]
    /// oram.put(Choice::TRUE, Pointer::new(Secret::new(0), rng.word()), as_secret(b"x"))?;
    /// let mut slots = oram.copy_slots(1, |live, block, row| row[0] = block[0].only_if(live))?;
    /// assert_eq!(slots.compact(|row| row[0].equals(b'x'))?.declassify("an example"), 1);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called, and `width`.
    ///
    /// # Errors
    /// Those of the [type](Self#errors).
    #[doc(hidden)]
    pub fn copy_slots(
        &mut self,
        width: usize,
        mut copy: impl FnMut(Choice, &[Byte], &mut [Byte]),
    ) -> Result<Rows<S>> {
        let size = self.block_size();
        let copy = |label: Label, block: &[Byte], row: &mut [Byte]| {
            copy(label.leaf().is_live(), &block[..size], row);
        };
        self.tree.copy_slots(width, copy)
    }

    /// Frees the ORAM, and gives a row for each of its slots, which number a few times its
    /// capacity: the byte 1, the [`Pointer`] and the block; or all zeros for an empty slot.
    ///
    /// ```
    /// # use oubliette_primitives::{Choice, Heap, Random, Secret, as_secret};
    /// # use oubliette_tree_oram::{Pointer, TaggedOram};
    /// # let mut rng = Random::from_seed([7; 32]);
    /// let mut oram: TaggedOram<_> = TaggedOram::new(&Heap, 100, 1, &mut rng)?;
    /// oram.put(Choice::TRUE, Pointer::new(Secret::new(0), rng.word()), as_secret(b"x"))?;
    /// let live = oram.drain()?.compact(|row| row[0].is_nonzero())?;
    /// assert_eq!(live.declassify("an example"), 1);
    /// # Ok::<(), oubliette_primitives::Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called.
    ///
    /// # Errors
    /// Those of the [type](Self#errors).
    pub fn drain(mut self) -> Result<Rows<S>> {
        let size = self.block_size();
        let rows = self.tree.copy_slots(1 + Pointer::SIZE + size, |label, block, row| {
            let live = label.leaf().is_live();
            let pointer = Pointer::new(label.id(), block.load(size));
            row.clear();
            row[0] = live.to_word();
            live.select(pointer, Pointer::default()).store(&mut row[1..]);
            row[1 + Pointer::SIZE..].assign_if(live, &block[..size]);
        })?;
        self.free().and(Ok(rows))
    }

    /// Moves every block into a new tree, under a new key.
    fn rebuild(&mut self, shape: Shape) -> Result<()> {
        let (epoch, size) = (Epoch::draw(&mut self.random)?, self.block_size());
        let mut cargo = self.tree.unload()?;
        cargo.relabel(|old, block| Ok(epoch.label(Pointer::new(old.id(), block.load(size)))))?;
        let successor = Tree::load(shape, cargo)?;
        self.epoch = epoch;
        self.tree.replace(successor)
    }
}
