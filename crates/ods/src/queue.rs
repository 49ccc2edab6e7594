use oubliette_primitives::rand_core::CryptoRng;
use oubliette_primitives::state::Record;
use oubliette_primitives::{
    Buffer, Byte, Choice, Error, MemoryId, Persistent, Result, Secret, SecretBytes, Space, Stop,
    Stored, check_block, require,
};
use oubliette_tree_oram::{Pointer, TaggedOram};

use crate::{DAMAGED, check_linked_size, refuse_if};

/// Each block starts with the position tag of the one behind it, chosen before that one comes.
const TAG: usize = size_of::<u64>();
const KIND: &[u8; 8] = b"queue 01";
const STATE: usize = 2 * Pointer::SIZE + size_of::<u64>();

/// Gives the examples a queue of one block, with room for two.
macro_rules! example_queue {
    () => {
        "# use oubliette_primitives::*;
# let mut rng = Random::from_seed([7; 32]);
# use oubliette_ods::Queue;
let mut queue = Queue::new(&Heap, 2, 3, &mut rng)?;
queue.push(Choice::TRUE, as_secret(b\"one\"))?;"
    };
}

/// A first-in, first-out queue of equal blocks, at one ORAM access an operation.
///
/// ```
/// # use oubliette_ods::Queue;
/// # use oubliette_primitives::{Buffer, Choice, Heap, Random, SecretBytes, as_secret};
/// # let mut rng = Random::from_seed([7; 32]);
/// let mut queue = Queue::new(&Heap, 2, 3, &mut rng)?;
/// queue.push(Choice::TRUE, as_secret(b"one"))?;
/// queue.push(Choice::FALSE, as_secret(b"not"))?;
/// queue.grow(100)?;
///
/// let mut block = Buffer::zeroed(3)?;
/// assert!(queue.pop(Choice::TRUE, &mut block)?.declassify("an example"));
/// assert_eq!(block.declassify("an example"), b"one");
/// assert!(queue.is_empty().declassify("an example"));
/// # Ok::<(), oubliette_primitives::Error>(())
/// ```
///
/// # Leakage
/// The capacity, the block size, the number of operations, and whether one failed. A push and a
/// pop make the same accesses, whether or not they take effect. But they are different code, so a
/// host that sees branches can tell them apart. To hide which is meant, call both, and let `when`
/// decide.
///
/// # Errors
/// [`Error::Invalid`] for a buffer that is not one block long, and [`Error::Full`]; neither changes
/// anything. After any other error, reopen the queue with [`Stop::Unclean`].
pub struct Queue<S: Space> {
    space: S,
    oram: TaggedOram<S>,
    capacity: u64,
    front: Pointer,
    /// Where the next block will go.
    back: Pointer,
    len: Secret<u64>,
    block: Buffer,
    record: Record,
}

impl<S: Space> Queue<S> {
    /// An empty queue. `rng` seeds its own generator.
    ///
    /// ```
    #[doc = example_queue!()]
    /// assert_eq!((queue.capacity(), queue.block_size()), (2, 3));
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
        let block = Buffer::zeroed(TAG + block_size)?;
        let mut oram = TaggedOram::new(space, capacity, block.len(), rng)?;
        let front = Pointer::new(Secret::new(0), oram.fresh_tag());
        let (space, len, record) = (space.clone(), Secret::new(0), Record::default());
        Ok(Self { space, oram, capacity, front, back: front, len, block, record })
    }

    /// The most blocks that fit.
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
        self.block.len() - TAG
    }

    /// The number of blocks that wait.
    ///
    /// # Leakage
    /// None.
    pub fn len(&self) -> Secret<u64> {
        self.len
    }

    /// Whether no block waits.
    ///
    /// # Leakage
    /// None.
    pub fn is_empty(&self) -> Choice {
        self.len.is_zero()
    }

    /// Adds `block` at the back if `when` is true, or gives [`Error::Full`].
    ///
    /// ```
    #[doc = example_queue!()]
    /// queue.push(Choice::FALSE, as_secret(b"not"))?;
    /// assert_eq!(queue.len().declassify("an example"), 1);
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// Whether it failed.
    pub fn push(&mut self, when: Choice, block: &[Byte]) -> Result<()> {
        check_block(block, self.block_size())?;
        refuse_if(when & self.len.at_least(self.capacity), Error::Full)?;
        self.oram.take(Choice::FALSE, self.front, &mut self.block)?;
        let tag = self.oram.fresh_tag();
        self.block.store(0, tag);
        self.block[TAG..].copy_from_slice(block);
        self.oram.put(when, self.back, &self.block)?;
        advance(when, &mut self.back, tag);
        self.len += when.to_word::<u64>();
        Ok(())
    }

    /// Moves the front block into `into` if `when` is true and there is one, and tells whether it
    /// did. Otherwise `into` becomes zeros.
    ///
    /// ```
    #[doc = example_queue!()]
    /// let mut block = Buffer::zeroed(3)?;
    /// queue.pop(Choice::TRUE, &mut block)?;
    /// assert_eq!(block.declassify("an example"), b"one");
    /// # Ok::<(), Error>(())
    /// ```
    ///
    /// # Leakage
    /// None.
    pub fn pop(&mut self, when: Choice, into: &mut [Byte]) -> Result<Choice> {
        check_block(into, self.block_size())?;
        let pops = when & !self.is_empty();
        self.oram.take(pops, self.front, &mut self.block)?;
        self.oram.put(Choice::FALSE, self.back, &self.block)?;
        into.copy_from_slice(&self.block[TAG..]);
        advance(pops, &mut self.front, self.block.load(0));
        self.len -= pops.to_word::<u64>();
        Ok(pops)
    }

    /// Raises the capacity to at least `capacity`.
    ///
    /// ```
    #[doc = example_queue!()]
    /// queue.grow(100)?;
    /// assert_eq!(queue.capacity(), 100);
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
}

fn advance(when: Choice, end: &mut Pointer, tag: Secret<u64>) {
    // Ids wrap, but only after more blocks than can wait at once.
    let id = (end.id + 1) & (u32::MAX >> 1);
    when.assign(end, Pointer::new(id, tag));
}

impl<S: Persistent> Stored<S> for Queue<S> {
    fn save(&mut self) -> Result<MemoryId> {
        let numbers = [self.oram.save()?.0, self.capacity];
        let mut state = [Byte::new(0); STATE];
        self.front.store(&mut state);
        self.back.store(&mut state[Pointer::SIZE..]);
        state.store(2 * Pointer::SIZE, self.len);
        self.record.save(&self.space, KIND, &numbers, &[&state])
    }

    fn open(space: &S, id: MemoryId, stop: Stop, rng: &mut impl CryptoRng) -> Result<Self> {
        let (record, [oram, capacity], state) = Record::open(space, id, KIND)?;
        require(state.len() == STATE, DAMAGED)?;
        let oram = TaggedOram::open(space, MemoryId(oram), stop, rng)?;
        let (front, back) = (Pointer::load(&state), Pointer::load(&state[Pointer::SIZE..]));
        let (len, block) = (state.load(2 * Pointer::SIZE), Buffer::zeroed(oram.block_size())?);
        Ok(Self { space: space.clone(), oram, capacity, front, back, len, block, record })
    }

    fn destroy(self) -> Result<()> {
        self.oram.destroy()?;
        self.record.destroy(&self.space)
    }
}
