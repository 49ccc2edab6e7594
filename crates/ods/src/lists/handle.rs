use oubliette_primitives::{Byte, Choice, Secret, SecretBytes, Select};
use oubliette_tree_oram::Pointer;

/// The secret handle to one list of a [`Lists`](super::Lists). The default, all zeros, is empty.
///
/// Every operation that is given a handle changes it. Keep only the latest: an older copy shows
/// the host a path that it has seen before. Once its first block has been popped, cleared or
/// visited, such a copy is refused and changes nothing.
///
/// A push does not touch the old first block, so a copy from before one still names the tail of the
/// list, and cannot be told from a handle. Using it cuts that tail off and spoils the count of
/// blocks, and later pushes may fail. It never reads or changes a block of another list.
///
/// ```
/// # use oubliette_ods::List;
/// # use oubliette_primitives::Byte;
/// let mut bytes = [Byte::new(0); List::SIZE];
/// List::default().store(&mut bytes);
/// assert!(List::load(&bytes).is_empty().declassify("an example"));
/// ```
///
/// # Leakage
/// None.
#[derive(Clone, Copy, Default)]
pub struct List {
    pub(super) head: Pointer,
    pub(super) len: Secret<u32>,
}

impl List {
    /// The bytes that a stored handle takes.
    pub const SIZE: usize = Pointer::SIZE + size_of::<u32>();

    /// The handle at the start of `bytes`.
    ///
    /// # Leakage
    /// None.
    ///
    /// # Panics
    /// If `bytes` is shorter than [`SIZE`](Self::SIZE).
    pub fn load(bytes: &[Byte]) -> Self {
        Self { head: Pointer::load(&bytes[..Pointer::SIZE]), len: bytes.load(Pointer::SIZE) }
    }

    /// Writes the handle at the start of `bytes`.
    ///
    /// # Leakage
    /// None.
    ///
    /// # Panics
    /// If `bytes` is shorter than [`SIZE`](Self::SIZE).
    pub fn store(self, bytes: &mut [Byte]) {
        self.head.store(&mut bytes[..Pointer::SIZE]);
        bytes.store(Pointer::SIZE, self.len);
    }

    /// The number of blocks.
    ///
    /// # Leakage
    /// None.
    pub fn len(self) -> Secret<u32> {
        self.len
    }

    /// Whether there are no blocks.
    ///
    /// # Leakage
    /// None.
    pub fn is_empty(self) -> Choice {
        self.len.is_zero()
    }
}

impl Select for List {
    fn select(choice: Choice, yes: Self, no: Self) -> Self {
        Self { head: choice.select(yes.head, no.head), len: choice.select(yes.len, no.len) }
    }
}

/// A walk along a list, from [`Lists::start`](super::Lists::start). The default is done.
///
/// A [`Choice`] can pick among cursors, so that one loop of a public length can serve several
/// lists and hide each one's share.
///
/// # Leakage
/// None.
#[derive(Clone, Copy, Default)]
#[must_use = "the list is cut until the walk is done"]
pub struct Cursor {
    /// The blocks still to be visited.
    pub(super) rest: List,
    /// The tag by which the first of them is already known.
    pub(super) promised: Secret<u64>,
}

impl Cursor {
    /// The bytes that a stored cursor takes.
    pub const SIZE: usize = List::SIZE + size_of::<u64>();

    /// The cursor at the start of `bytes`.
    ///
    /// # Leakage
    /// None.
    ///
    /// # Panics
    /// If `bytes` is shorter than [`SIZE`](Self::SIZE).
    pub fn load(bytes: &[Byte]) -> Self {
        Self { rest: List::load(bytes), promised: bytes.load(List::SIZE) }
    }

    /// Writes the cursor at the start of `bytes`, so that many can wait in rows for their turn.
    ///
    /// # Leakage
    /// None.
    ///
    /// # Panics
    /// If `bytes` is shorter than [`SIZE`](Self::SIZE).
    pub fn store(self, bytes: &mut [Byte]) {
        self.rest.store(bytes);
        bytes.store(List::SIZE, self.promised);
    }

    /// Whether no block is left to visit.
    ///
    /// # Leakage
    /// None.
    pub fn is_done(self) -> Choice {
        self.rest.is_empty()
    }
}

impl Select for Cursor {
    fn select(choice: Choice, yes: Self, no: Self) -> Self {
        let promised = choice.select(yes.promised, no.promised);
        Self { rest: choice.select(yes.rest, no.rest), promised }
    }
}
