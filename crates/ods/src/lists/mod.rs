mod bulk;
mod handle;
mod stored;

use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{Byte, Choice, Error, Result, Secret, SecretBytes, Space, check_block};
use oubliette_tree_oram::{Circuit, Eviction, Pointer, TaggedOram};

pub use self::bulk::Piece;
pub use self::handle::{Cursor, List};
use crate::{check_linked_size, check_whole, refuse_if};

/// Each block starts with a pointer to the next.
const LINK: usize = Pointer::SIZE;

/// Gives the examples a list of two blocks.
macro_rules! example_lists {
    () => {
        "# use oubliette_primitives::*;
# use oubliette_ods::{List, Lists};
# let mut lists: Lists<_> = Lists::new(&Heap, 10, 3, &mut Random::from_seed([7; 32]))?;
let mut list = List::default();
lists.push(Choice::TRUE, &mut list, as_secret(b\"old\"))?;
lists.push(Choice::TRUE, &mut list, as_secret(b\"new\"))?;"
    };
}

/// Many singly linked lists of equal blocks in one ORAM, as in POSUP.
///
/// Each block holds the position of the next, and the caller keeps a [`List`] with that of the
/// first, so there is no position map. Freed blocks stay in the ORAM until they are used again.
/// `E` chooses between [`Circuit`] and [`Path`](oubliette_tree_oram::Path) ORAM.
///
/// # Leakage
/// The capacity, the block size, the number of operations, and whether one failed. A push, a pop, a
/// clear and a step each make the same one access, whether or not they take effect. So the host
/// learns neither which list is used nor how long it is. But they are different code, so a host
/// that sees branches can tell them apart, unless each is called and `when` decides.
///
/// # Errors
/// [`Error::Invalid`] for a buffer that is not one block long or a stale [`List`], and
/// [`Error::Full`]; neither changes anything. After a panic in a visit, every access and save
/// fails. Then, and after any other error, reopen the lists with
/// [`Stop::Unclean`](oubliette_primitives::Stop::Unclean), beside the handles saved with them.
pub struct Lists<S: Space, E: Eviction = Circuit> {
    space: S,
    oram: TaggedOram<S, E>,
    capacity: u64,
    block_size: usize,
    pool: Pool,
    record: Record,
    /// Set while a caller's closure runs, since a panic would leave its list cut.
    interrupted: bool,
}

/// Which blocks are free.
#[derive(Clone, Copy, Default)]
struct Pool {
    /// The freed list that is being used up.
    open: List,
    /// The list freed last. Its first block holds the handle to the one freed before it.
    pile: List,
    /// Blocks from this id on have never been used.
    untouched: Secret<u32>,
    /// The blocks that are in lists.
    used: Secret<u32>,
}

/// The bytes in the ORAM for each block. A freed one must have room for a handle.
fn linked_size(block_size: usize) -> usize {
    LINK + block_size.max(List::SIZE)
}

impl<S: Space, E: Eviction> Lists<S, E> {
    /// Room for `capacity` blocks among all lists. `rng` seeds the generator.
    ///
    /// ```
    /// # use oubliette_primitives::*;
    /// # let mut rng = Random::from_seed([7; 32]);
    /// # use oubliette_ods::Lists;
    /// let mut lists = Lists::<_>::new(&Heap, 10, 512, &mut rng)?;
    /// lists.grow(1000)?;
    /// assert_eq!((lists.capacity(), lists.used().declassify("an example")), (1000, 0));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// The capacity and the block size.
    ///
    /// # Errors
    /// [`Error::Invalid`] past [`MAX_CAPACITY`](oubliette_tree_oram::MAX_CAPACITY), or unless a block is 1 byte
    /// to 63 KiB long.
    pub fn new(
        space: &S,
        capacity: u64,
        block_size: usize,
        rng: &mut impl CryptoRng,
    ) -> Result<Self> {
        check_linked_size(block_size)?;
        let oram = TaggedOram::new(space, capacity, linked_size(block_size), rng)?;
        let (space, pool, record) = (space.clone(), Pool::default(), Record::default());
        Ok(Self { space, oram, capacity, block_size, pool, record, interrupted: false })
    }

    /// The most blocks in all lists together.
    ///
    /// # Leakage
    /// None.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The bytes in each block.
    ///
    /// # Leakage
    /// None.
    pub fn block_size(&self) -> usize {
        self.block_size
    }

    /// The blocks in all lists together.
    ///
    /// # Leakage
    /// None.
    pub fn used(&self) -> Secret<u64> {
        self.pool.used.cast()
    }

    /// Raises the capacity to at least `capacity`. Handles stay valid.
    ///
    /// ```
    #[doc = example_lists!()]
    /// lists.grow(1000)?;
    /// assert_eq!(lists.capacity(), 1000);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// That capacity.
    ///
    /// # Errors
    /// [`Error::Invalid`] past [`MAX_CAPACITY`](oubliette_tree_oram::MAX_CAPACITY).
    pub fn grow(&mut self, capacity: u64) -> Result<()> {
        self.oram.grow(capacity).map(|()| self.capacity = self.capacity.max(capacity))
    }

    /// Puts `block` at the front of `list` if `when` is true, or gives [`Error::Full`].
    ///
    /// ```
    #[doc = example_lists!()]
    /// assert_eq!(list.len().declassify("an example"), 2);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Whether it failed.
    pub fn push(&mut self, when: Choice, list: &mut List, block: &[Byte]) -> Result<()> {
        check_whole(self.interrupted)?;
        check_block(block, self.block_size)?;
        refuse_if(when & self.used().at_least(self.capacity), Error::Full)?;
        let Self { oram, pool, .. } = self;
        let from_pile = pool.open.is_empty();
        let source = from_pile.select(pool.pile, pool.open);
        let reuses = when & !source.is_empty();
        let id = reuses.select(source.head.id, pool.untouched);
        let head = Pointer::new(id, oram.fresh_tag());

        oram.access_checked(reuses, Pointer::new(id, source.head.tag), head.tag, |linked| {
            let (link, data) = linked.split_at_mut(LINK);
            reuses.assign(&mut pool.open, List { head: Pointer::load(link), len: source.len - 1 });
            (reuses & from_pile).assign(&mut pool.pile, List::load(data));
            list.head.store(link);
            data[..block.len()].copy_from_slice(block);
            (when, ())
        })?;
        pool.untouched += (when & !reuses).to_word::<u32>();
        pool.used += when.to_word::<u32>();
        when.assign(list, List { head, len: list.len + 1 });
        Ok(())
    }

    /// Moves the first block of `list` into `into` if `when` is true and there is one, and tells
    /// whether it did. Otherwise `into` becomes zeros.
    ///
    /// ```
    #[doc = example_lists!()]
    /// let mut block = Buffer::zeroed(3)?;
    /// lists.pop(Choice::TRUE, &mut list, &mut block)?;
    /// assert_eq!(block.declassify("an example"), b"new");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Whether it failed.
    pub fn pop(&mut self, when: Choice, list: &mut List, into: &mut [Byte]) -> Result<Choice> {
        check_block(into, self.block_size)?;
        let pops = when & !list.is_empty();
        let next = self.free(List { head: list.head, len: pops.to_word() }, into)?;
        pops.assign(list, List { head: next, len: list.len - 1 });
        Ok(pops)
    }

    /// Frees all of `list` if `when` is true, in one access however long it is. That erases only
    /// its first block: the others keep their bytes, out of any handle's reach, until they are used
    /// again. To erase them all, [`pop`](Self::pop) each.
    ///
    /// ```
    #[doc = example_lists!()]
    /// lists.clear(Choice::TRUE, &mut list)?;
    /// assert_eq!(lists.used().declassify("an example"), 0);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Whether it failed.
    pub fn clear(&mut self, when: Choice, list: &mut List) -> Result<()> {
        self.free(List { head: list.head, len: list.len.only_if(when) }, &mut [])?;
        when.assign(list, List::default());
        Ok(())
    }

    /// Lets `visit` change the first `steps` blocks of `list`, from the front. It is called `steps`
    /// times: with true and a block, and once the list has ended, with false and zeros.
    ///
    /// ```
    #[doc = example_lists!()]
    /// let mut seen = Vec::new();
    /// lists.for_each(&mut list, 3, |_real, block| seen.extend_from_slice(block))?;
    /// assert_eq!(seen.declassify("an example"), b"newold\0\0\0");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// `steps`, whether it failed, and whatever `visit` leaks.
    pub fn for_each(
        &mut self,
        list: &mut List,
        steps: u32,
        mut visit: impl FnMut(Choice, &mut [Byte]),
    ) -> Result<()> {
        let mut cursor = self.start(list, Secret::new(steps));
        (0..steps).try_for_each(|_| self.step(&mut cursor, &mut visit))
    }

    /// Begins a walk over the first `blocks` blocks of `list`, or all if it has fewer, without an
    /// access. Step the cursor until it is done before that list is used again or the lists are
    /// saved: until then the blocks ahead are not where their predecessors say.
    ///
    /// ```
    #[doc = example_lists!()]
    /// let mut cursor = lists.start(&mut list, Secret::classify(1));
    /// lists.step(&mut cursor, |_real, block| block[0] = Byte::new(b'f'))?;
    /// assert!(cursor.is_done().declassify("an example"));
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// None.
    pub fn start(&mut self, list: &mut List, blocks: Secret<u32>) -> Cursor {
        let rest = List { head: list.head, len: list.len.min(blocks) };
        let promised = self.oram.fresh_tag();
        (!rest.is_empty()).assign(&mut list.head.tag, promised);
        Cursor { rest, promised }
    }

    /// Calls `work` once: with true and the cursor's next block, or if it is done, with false and
    /// zeros. See [`start`](Self::start).
    ///
    /// ```
    #[doc = example_lists!()]
    /// let mut cursor = lists.start(&mut list, Secret::classify(1));
    /// let front = lists.step(&mut cursor, |_real, block| block.to_vec())?;
    /// assert_eq!(front.declassify("an example"), b"new");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Whether it failed, and whatever `work` leaks.
    pub fn step<R>(
        &mut self,
        cursor: &mut Cursor,
        work: impl FnOnce(Choice, &mut [Byte]) -> R,
    ) -> Result<R> {
        check_whole(self.interrupted)?;
        let (real, promised) = (!cursor.is_done(), self.oram.fresh_tag());
        self.interrupted = true;
        let outcome = self.oram.access_checked(real, cursor.rest.head, cursor.promised, |linked| {
            let (link, data) = linked.split_at_mut(LINK);
            let rest = List { head: Pointer::load(link), len: (cursor.rest.len - 1).only_if(real) };
            let tag = rest.is_empty().select(rest.head.tag, promised);
            rest.head.with_tag(tag).store(link);
            *cursor = Cursor { rest, promised };
            (real, work(real, &mut data[..self.block_size]))
        });
        self.interrupted = false;
        outcome
    }

    /// Adds `freed` to the pile. Copies out the start of its first block, and gives that one's link.
    fn free(&mut self, freed: List, into: &mut [Byte]) -> Result<Pointer> {
        check_whole(self.interrupted)?;
        let Self { oram, pool, .. } = self;
        // A length that cannot be right goes the way of a stale tag, so that one flag covers both.
        let tag = freed.len.greater(pool.used).select(oram.fresh_tag(), freed.head.tag);
        let head = freed.head.with_tag(tag);
        let (real, tag) = (!freed.is_empty(), oram.fresh_tag());
        let next = oram.access_checked(real, head, tag, |linked| {
            let (link, data) = linked.split_at_mut(LINK);
            into.copy_from_slice(&data[..into.len()]);
            data.clear();
            pool.pile.store(data);
            (real, Pointer::load(link))
        })?;
        real.assign(&mut pool.pile, List { head: freed.head.with_tag(tag), ..freed });
        pool.used -= freed.len;
        Ok(next)
    }
}
