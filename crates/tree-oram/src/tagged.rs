//! A tree ORAM whose caller remembers where each block is.

use core::marker::PhantomData;

use oubliette_primitives::path::Label;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{
    Byte, Choice, Error, MemoryId, Persistent, Random, Result, Rows, Secret, SecretBytes, Space,
    Stop, Stored,
};

use crate::pointer::Epoch;
use crate::shape::{Shape, check_block_size};
use crate::tree::{Cargo, Tree, Visit};
use crate::{Circuit, Eviction, Pointer};

const KIND: &[u8; 8] = b"tagtree1";
/// Each block is followed by its tag, from which a new epoch derives its new leaf.
const TAG: usize = size_of::<u64>();

/// Gives the examples an empty ORAM of one-byte blocks.
macro_rules! example_oram {
    () => {
        "# use oubliette_primitives::*;
# use oubliette_tree_oram::{Pointer, TaggedOram};
# let mut rng = Random::from_seed([7; 32]);
# let mut oram: TaggedOram<_> = TaggedOram::new(&Heap, 100, 1, &mut rng)?;"
    };
}

/// A tree ORAM without a position map, for structures that keep a [`Pointer`] to each block.
///
/// The caller has two duties, which cannot be checked without a leak. A tag serves for one
/// look-up, after which the block needs a [fresh](Self::fresh_tag) one: a tag that is used again
/// shows the same path again. And no more blocks may be live than the capacity.
///
/// A removed block cannot be read again, but its bytes stay in an empty slot until that is reused.
///
/// ```
/// use oubliette_primitives::{Choice, Heap, Random, Secret, SecretBytes, as_secret};
/// use oubliette_tree_oram::{Pointer, TaggedOram};
///
/// # let mut rng = Random::from_seed([7; 32]);
/// let mut oram: TaggedOram<_> = TaggedOram::new(&Heap, 1000, 4, &mut rng)?;
/// let mut at = Pointer { id: Secret::new(7), tag: oram.fresh_tag() };
/// oram.put(Choice::TRUE, at, as_secret(b"node"))?;
///
/// let tag = oram.fresh_tag();
/// let seen = oram.access(Choice::TRUE, at, tag, |block| (Choice::TRUE, block.to_vec()))?;
/// at.tag = tag;
/// assert_eq!(seen.declassify("an example"), b"node");
///
/// oram.grow(5000)?;
/// let mut block = [Secret::new(0); 4];
/// oram.take(Choice::TRUE, at, &mut block)?;
/// assert_eq!(block.declassify("an example"), b"node");
/// # Ok::<(), oubliette_primitives::Error>(())
/// ```
///
/// # Leakage
/// The capacity, the block size, and which methods are called. Never a pointer, a block, a
/// [`Choice`], or the number of live blocks.
///
/// # Errors
/// [`Error::Invalid`] changes nothing. After [`Error::Overflow`], or a failure of the space during
/// an access, every call gives that error again: reopen what was last saved, with [`Stop::Unclean`].
pub struct TaggedOram<S: Space, E: Eviction = Circuit> {
    tree: Tree<S>,
    epoch: Epoch,
    random: Random,
    eviction: PhantomData<E>,
}

impl<S: Space, E: Eviction> TaggedOram<S, E> {
    /// An empty ORAM with room for at least `capacity` blocks. `rng` seeds its own generator.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// # use oubliette_tree_oram::{Pointer, TaggedOram};
    /// # let mut rng = Random::from_seed([7; 32]);
    /// let oram: TaggedOram<_> = TaggedOram::new(&Heap, 1000, 504, &mut rng)?;
    /// assert_eq!((oram.capacity(), oram.block_size()), (1024, 504));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The capacity and the block size.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a block size of zero or above 64 KiB, or a capacity above
    /// [`MAX_CAPACITY`](crate::MAX_CAPACITY).
    pub fn new(
        space: &S,
        capacity: u64,
        block_size: usize,
        rng: &mut impl CryptoRng,
    ) -> Result<Self> {
        let mut random = Random::new(rng);
        let epoch = Epoch::draw(&mut random)?;
        let tree = Tree::new(space, Self::shape(capacity, block_size)?)?;
        Ok(Self { tree, epoch, random, eviction: PhantomData })
    }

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
    /// oram.take(Choice::TRUE, Pointer { id: Secret::new(0), tag }, &mut block)?;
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
                Ok(epoch.label(Pointer { id: Secret::new(id as u32), tag: row.load(0) }))
            })?;
            Ok((shape, epoch, cargo))
        })?;
        Ok(Self { tree: Tree::load(shape, cargo)?, epoch, random, eviction: PhantomData })
    }

    fn shape(capacity: u64, block_size: usize) -> Result<Shape> {
        check_block_size(block_size)?;
        Shape::new(E::RULES, capacity, block_size + TAG).map(Shape::filled_out)
    }

    /// The most blocks that may be live, which may be more than was asked for.
    pub fn capacity(&self) -> u64 {
        self.tree.shape().capacity
    }

    /// The bytes in each block.
    pub fn block_size(&self) -> usize {
        self.tree.shape().block_size - TAG
    }

    /// A uniform tag.
    ///
    /// ```
    #[doc = example_oram!()]
    /// assert!(oram.fresh_tag().differs(oram.fresh_tag()).declassify("an example"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// None.
    #[inline]
    pub fn fresh_tag(&mut self) -> Secret<u64> {
        self.random.word()
    }

    /// Reads, writes, inserts or removes a block, or does nothing.
    ///
    /// If `present`, the block at `at` is taken out and given to `work`. Otherwise, or if there is
    /// no such block, `work` gets zeros. It says whether to keep what it leaves there, under
    /// `at.id` and `new_tag`.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let (mut at, mut present) = (Pointer::default(), Choice::FALSE);
    /// for expected in 1..=3 {
    ///     let tag = oram.fresh_tag();
    ///     let count = oram.access(present, at, tag, |block| {
    ///         block[0] += 1;
    ///         (Choice::TRUE, block[0])
    ///     })?;
    ///     (at.tag, present) = (tag, Choice::TRUE);
    ///     assert_eq!(count.declassify("an example"), expected);
    /// }
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That there was an access, and whatever `work` leaks.
    ///
    /// # Errors
    /// Those of the [type](Self#errors). `work` is not called then.
    pub fn access<R>(
        &mut self,
        present: Choice,
        at: Pointer,
        new_tag: Secret<u64>,
        work: impl FnOnce(&mut [Byte]) -> (Choice, R),
    ) -> Result<R> {
        self.visit(Visit::Access, present, at)?;
        Ok(self.work_on_hand(present, Pointer { id: at.id, tag: new_tag }, work))
    }

    /// As [`access`](Self::access), for a pointer that may be stale: if `present`, there must be a
    /// block with that very id and tag.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let (at, tag) = (Pointer { id: Secret::new(0), tag: oram.fresh_tag() }, oram.fresh_tag());
    /// oram.put(Choice::TRUE, at, as_secret(b"x"))?;
    /// oram.access_checked(Choice::TRUE, at, tag, |_| (Choice::TRUE, ()))?;
    /// assert!(oram.access_checked(Choice::TRUE, at, rng.word(), |_| (Choice::TRUE, ())).is_err());
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// As `access`, and whether it failed. A stale tag shows a path again, and a block that is met
    /// there under another tag stays on that path.
    ///
    /// # Errors
    /// [`Error::Invalid`] if there is no such block, and those of the [type](Self#errors). `work`
    /// is not called then.
    pub fn access_checked<R>(
        &mut self,
        present: Choice,
        at: Pointer,
        new_tag: Secret<u64>,
        work: impl FnOnce(&mut [Byte]) -> (Choice, R),
    ) -> Result<R> {
        self.visit(Visit::Access, present, at)?;
        let size = self.block_size();
        // An empty hand is all zeros, which a uniform tag is only once in 2^64.
        let tag = self.tree.hand().load::<u64>(size);
        let stale = present & (tag.is_zero() | tag.differs(at.tag));
        if stale.declassify("whether a request failed") {
            // Tags share leaves, so an old one can bring up a block that is now another's.
            self.hold(tag.is_nonzero(), Pointer { id: at.id, tag });
            return Err(Error::Invalid("the handle is stale: use only its latest copy"));
        }
        Ok(self.work_on_hand(present, Pointer { id: at.id, tag: new_tag }, work))
    }

    /// If `present`, moves the block at `at` out of the ORAM and into `into`. Otherwise, or if
    /// there is no such block, gives zeros.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let mut block = [Secret::new(9)];
    /// oram.take(Choice::FALSE, Pointer::default(), &mut block)?;
    /// assert_eq!(block.declassify("an example"), [0]);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless `into` is one block long, and those of the [type](Self#errors).
    pub fn take(&mut self, present: Choice, at: Pointer, into: &mut [Byte]) -> Result<()> {
        self.check_length(into)?;
        self.visit(Visit::Take, present, at)?;
        into.copy_from_slice(self.block());
        Ok(())
    }

    /// If `keep`, adds `from` as the block at `at`, whose tag must be fresh.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let at = Pointer { id: Secret::new(0), tag: oram.fresh_tag() };
    /// oram.put(Choice::TRUE, at, as_secret(b"x"))?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called.
    ///
    /// # Errors
    /// [`Error::Invalid`] unless `from` is one block long, and those of the [type](Self#errors).
    pub fn put(&mut self, keep: Choice, at: Pointer, from: &[Byte]) -> Result<()> {
        self.check_length(from)?;
        self.tree.visit(Visit::Put, Label::default(), self.random.word().cast())?;
        self.block().copy_from_slice(from);
        self.hold(keep, at);
        Ok(())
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

    /// Gives every block a fresh position, as opening with [`Stop::Unclean`] does. Every pointer
    /// stays valid. A stored ORAM must be saved before the next commit.
    ///
    /// ```
    #[doc = example_oram!()]
    /// oram.refresh()?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called.
    ///
    /// # Errors
    /// Those of the [type](Self#errors).
    pub fn refresh(&mut self) -> Result<()> {
        self.rebuild(*self.tree.shape())
    }

    /// A row of `width` bytes for each slot, which `copy` fills in from whether the slot is in use
    /// and from its block, which is stale if not. No block moves. The order of the rows tells where
    /// the blocks lie, so sort them before anyone sees it.
    ///
    /// ```
    #[doc = example_oram!()]
    /// oram.put(Choice::TRUE, Pointer { id: Secret::new(0), tag: rng.word() }, as_secret(b"x"))?;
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
    /// oram.put(Choice::TRUE, Pointer { id: Secret::new(0), tag: rng.word() }, as_secret(b"x"))?;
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
            let pointer = Pointer { id: label.id(), tag: block.load(size) };
            row.clear();
            row[0] = live.to_word();
            live.select(pointer, Pointer::default()).store(&mut row[1..]);
            row[1 + Pointer::SIZE..].assign_if(live, &block[..size]);
        })?;
        self.free().and(Ok(rows))
    }

    /// Frees all that the ORAM holds in its space, its saved state included.
    ///
    /// ```
    #[doc = example_oram!()]
    /// oram.put(Choice::TRUE, Pointer { id: Secret::new(0), tag: rng.word() }, as_secret(b"x"))?;
    /// oram.free()?;
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That it was called.
    ///
    /// # Errors
    /// Only those of the space.
    pub fn free(self) -> Result<()> {
        self.tree.free()
    }

    fn visit(&mut self, visit: Visit, present: Choice, at: Pointer) -> Result<()> {
        let wanted = present.select(self.epoch.label(at), Label::default());
        self.tree.visit(visit, wanted, self.random.word().cast())
    }

    #[inline]
    fn work_on_hand<R>(
        &mut self,
        present: Choice,
        home: Pointer,
        work: impl FnOnce(&mut [Byte]) -> (Choice, R),
    ) -> R {
        // Held first, so that a panic in `work` loses no block.
        let label = self.hold(present, home);
        let (keep, result) = work(self.block());
        self.tree.hold(keep.select(label, Label::default()));
        result
    }

    fn block(&mut self) -> &mut [Byte] {
        let size = self.block_size();
        &mut self.tree.hand()[..size]
    }

    fn hold(&mut self, keep: Choice, at: Pointer) -> Label {
        let (label, size) = (self.epoch.label(at), self.block_size());
        self.tree.hand().store(size, at.tag);
        self.tree.hold(keep.select(label, Label::default()));
        label
    }

    fn check_length(&self, block: &[Byte]) -> Result<()> {
        if block.len() == self.block_size() {
            Ok(())
        } else {
            Err(Error::Invalid("the buffer is not one block long"))
        }
    }

    /// Moves every block into a new tree, under a new key.
    fn rebuild(&mut self, shape: Shape) -> Result<()> {
        let (epoch, size) = (Epoch::draw(&mut self.random)?, self.block_size());
        let mut cargo = self.tree.unload()?;
        cargo.relabel(|old, block| {
            Ok(epoch.label(Pointer { id: old.id(), tag: block.load(size) }))
        })?;
        let successor = Tree::load(shape, cargo)?;
        self.epoch = epoch;
        self.tree.replace(successor)
    }
}

/// The name that [`save`](Stored::save) gives stays the same, through growth and recovery too.
impl<S: Persistent, E: Eviction> Stored<S> for TaggedOram<S, E> {
    fn save(&mut self) -> Result<MemoryId> {
        self.tree.save(KIND, MemoryId(0), self.epoch.key())
    }

    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self> {
        let (tree, _, key) = Tree::open(space, id, KIND, E::RULES)?;
        check_block_size(tree.shape().block_size.saturating_sub(TAG))?;
        let (epoch, random) = (Epoch::with_key(key)?, Random::new(rng));
        let mut oram = Self { tree, epoch, random, eviction: PhantomData };
        if stop == Stop::Unclean {
            oram.refresh()?;
            // Otherwise the record would name buckets that have been freed.
            oram.save()?;
        }
        Ok(oram)
    }

    fn destroy(self) -> Result<()> {
        self.free()
    }
}
