use oubliette_primitives::{Byte, Choice, Secret, SecretBytes, Select};

/// The name and the place of a block in a [`TaggedOram`](crate::TaggedOram).
///
/// ```
/// # use oubliette_primitives::{Byte, Secret};
/// # use oubliette_tree_oram::Pointer;
/// let mut node = [Byte::new(0); Pointer::SIZE];
/// Pointer::new(Secret::new(3), Secret::new(99)).store(&mut node);
/// assert_eq!(Pointer::load(&node).id.declassify("an example"), 3);
/// ```
///
/// # Leakage
/// None.
#[derive(Clone, Copy, Default)]
#[non_exhaustive]
pub struct Pointer {
    /// The caller's name for the block, which no other live block may have.
    pub id: Secret<u32>,
    /// A uniform number that decides where the block lies. It is good for one look-up.
    pub tag: Secret<u64>,
}

impl Pointer {
    /// The bytes of a stored pointer: the id, then the tag, both little-endian.
    pub const SIZE: usize = 12;

    /// The pointer to block `id` under `tag`.
    ///
    /// # Leakage
    /// None.
    #[inline]
    pub const fn new(id: Secret<u32>, tag: Secret<u64>) -> Self {
        Self { id, tag }
    }

    /// The pointer to the same block under another tag.
    ///
    /// # Leakage
    /// None.
    #[inline]
    #[must_use]
    pub const fn with_tag(self, tag: Secret<u64>) -> Self {
        Self { tag, ..self }
    }

    /// Reads the pointer at the start of `bytes`.
    ///
    /// # Leakage
    /// None.
    ///
    /// # Panics
    /// If `bytes` is shorter than [`SIZE`](Self::SIZE).
    #[inline]
    pub fn load(bytes: &[Byte]) -> Self {
        Self { id: bytes.load(0), tag: bytes.load(4) }
    }

    /// Writes the pointer at the start of `bytes`.
    ///
    /// # Leakage
    /// None.
    ///
    /// # Panics
    /// If `bytes` is shorter than [`SIZE`](Self::SIZE).
    #[inline]
    pub fn store(self, bytes: &mut [Byte]) {
        bytes.store(0, self.id);
        bytes.store(4, self.tag);
    }
}

impl Select for Pointer {
    #[inline]
    fn select(choice: Choice, yes: Self, no: Self) -> Self {
        Self { id: choice.select(yes.id, no.id), tag: choice.select(yes.tag, no.tag) }
    }
}
