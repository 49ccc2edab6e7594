//! A tree ORAM whose caller remembers where each block is.

mod bulk;
mod stored;

use core::marker::PhantomData;

use oubliette_primitives::path::Label;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::{
    Byte, Choice, Error, Random, Result, Secret, SecretBytes, Space, Wiped, check_block,
    check_block_size,
};

use crate::epoch::Epoch;
use crate::shape::Shape;
use crate::tree::{Tree, Visit};
use crate::{Circuit, Eviction, Pointer};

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
use example_oram;

/// A tree ORAM without a position map, for structures that keep a [`Pointer`] to each block.
///
/// The caller has two duties, which cannot be checked without a leak. A tag serves for one
/// look-up, after which the block needs a [fresh](Self::fresh_tag) one: a tag that is used again
/// shows the same path again. And no more blocks may be live than the capacity.
///
/// ```
/// # use oubliette_primitives::{Choice, Heap, Random, Secret, SecretBytes, as_secret};
/// # use oubliette_tree_oram::{Pointer, TaggedOram};
/// # let mut rng = Random::from_seed([7; 32]);
/// let mut oram: TaggedOram<_> = TaggedOram::new(&Heap, 1000, 4, &mut rng)?;
/// let mut at = Pointer::new(Secret::new(7), oram.fresh_tag());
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
/// an access, every call gives that error again: reopen what was last saved, with
/// [`Stop::Unclean`](oubliette_primitives::Stop::Unclean).
pub struct TaggedOram<S: Space, E: Eviction = Circuit> {
    tree: Wiped<Tree<S>>,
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
        Ok(Self::assemble(tree, epoch, random))
    }

    fn assemble(tree: Tree<S>, epoch: Epoch, random: Random) -> Self {
        Self { tree: Wiped::new(tree), epoch, random, eviction: PhantomData }
    }

    fn shape(capacity: u64, block_size: usize) -> Result<Shape> {
        check_block_size(block_size)?;
        Shape::new(E::RULES, capacity, block_size + TAG).map(Shape::filled_out)
    }

    /// The most blocks that may be live, which may be more than was asked for.
    ///
    /// # Leakage
    /// None.
    pub fn capacity(&self) -> u64 {
        self.tree.shape().capacity
    }

    /// The bytes in each block.
    ///
    /// # Leakage
    /// None.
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
        Ok(self.work_on_hand(present, Pointer::new(at.id, new_tag), work))
    }

    /// As [`access`](Self::access), for a pointer that may be stale: if `present`, there must be a
    /// block with that very id and tag.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let (at, tag) = (Pointer::new(Secret::new(0), oram.fresh_tag()), oram.fresh_tag());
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
    #[doc(hidden)]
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
            self.hold(tag.is_nonzero(), Pointer::new(at.id, tag));
            return Err(Error::Invalid("the handle is stale: use only its latest copy"));
        }
        Ok(self.work_on_hand(present, Pointer::new(at.id, new_tag), work))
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
        check_block(into, self.block_size())?;
        self.visit(Visit::Take, present, at)?;
        into.copy_from_slice(self.block());
        Ok(())
    }

    /// If `keep`, adds `from` as the block at `at`, whose tag must be fresh.
    ///
    /// ```
    #[doc = example_oram!()]
    /// let at = Pointer::new(Secret::new(0), oram.fresh_tag());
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
        check_block(from, self.block_size())?;
        self.tree.visit(Visit::Put, Label::default(), self.random.word().cast())?;
        self.block().copy_from_slice(from);
        self.hold(keep, at);
        Ok(())
    }

    /// Frees all that the ORAM holds in its space, its saved state included.
    ///
    /// ```
    #[doc = example_oram!()]
    /// oram.put(Choice::TRUE, Pointer::new(Secret::new(0), rng.word()), as_secret(b"x"))?;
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
        Wiped::into_inner(self.tree).free()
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
}
