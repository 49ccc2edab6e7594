use crate::{Byte, Choice, Secret, SecretBytes, Select};

const LIVE: u32 = 1 << 31;

/// Where a block is bound, or zero for no block. A tree goes by as many low bits as it has levels.
#[derive(Clone, Copy, Default)]
pub struct Leaf(pub Secret<u32>);

impl Leaf {
    /// The leaf that the uniform `bits` name.
    #[inline]
    pub fn new(bits: Secret<u32>) -> Self {
        Self(bits | LIVE)
    }

    /// Whether this is the leaf of a block.
    #[inline]
    pub fn is_live(self) -> Choice {
        self.0.at_least(LIVE)
    }

    /// The levels, as bits, on which the paths to this leaf and to `other` share a bucket.
    #[inline]
    pub fn shared_levels(self, other: Secret<u32>) -> Secret<u32> {
        let difference = self.0 ^ other;
        !difference & (difference - 1)
    }
}

/// What a slot holds: a block's number and leaf. The default, all zeros, marks an empty slot.
#[derive(Clone, Copy, Default)]
pub struct Label(pub(super) Secret<u64>);

impl Label {
    /// The bytes of a stored label.
    pub const SIZE: usize = 8;

    /// The label of block `id`.
    #[inline]
    pub fn new(id: Secret<u32>, leaf: Leaf) -> Self {
        Self(leaf.0.cast::<u64>() << 32 | id.cast::<u64>())
    }

    /// The block's number, which means nothing unless the leaf is live.
    #[inline]
    pub fn id(self) -> Secret<u32> {
        self.0.cast()
    }

    /// The block's leaf.
    #[inline]
    pub fn leaf(self) -> Leaf {
        Leaf((self.0 >> 32).cast())
    }

    /// Reads the label at the start of `bytes`.
    #[inline]
    pub fn load(bytes: &[Byte]) -> Self {
        Self(bytes.load(0))
    }

    /// Writes the label at the start of `bytes`.
    #[inline]
    pub fn store(self, bytes: &mut [Byte]) {
        bytes.store(0, self.0);
    }

    /// Turns the `block` that has this label into zeros, unless the label is live.
    #[inline]
    pub fn blank_if_empty(self, block: &mut [Byte]) {
        static ZEROS: [Byte; 1024] = [Byte::new(0); 1024];
        let empty = !self.leaf().is_live();
        for part in block.chunks_mut(ZEROS.len()) {
            part.assign_if(empty, &ZEROS[..part.len()]);
        }
    }

    /// What to compare slots with to find this block. If there is none, not even empty slots match.
    #[inline]
    pub(super) fn sought(self) -> Self {
        Self(self.leaf().is_live().select(self.0, Secret::new(1 << 32)))
    }
}

impl Select for Label {
    #[inline]
    fn select(choice: Choice, yes: Self, no: Self) -> Self {
        Self(choice.select(yes.0, no.0))
    }
}
