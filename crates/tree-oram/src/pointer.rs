//! Pointers to the blocks of a tagged ORAM, and the secret function from their tags to leaves.

use aes::Aes256;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use oubliette_primitives::path::{Label, Leaf};
use oubliette_primitives::{
    Buffer, Byte, Choice, Error, Random, Result, Secret, SecretBytes, Select, as_secret,
    as_secret_mut,
};
use zeroize::Zeroizing;

const KEY_BYTES: usize = 32;

/// The name and the place of a block in a [`TaggedOram`](crate::TaggedOram).
///
/// ```
/// use oubliette_primitives::{Byte, Secret};
/// use oubliette_tree_oram::Pointer;
///
/// let mut node = [Byte::new(0); Pointer::SIZE];
/// Pointer { id: Secret::new(3), tag: Secret::new(99) }.store(&mut node);
/// assert_eq!(Pointer::load(&node).id.declassify("an example"), 3);
/// ```
///
/// # Leakage
/// None.
#[derive(Clone, Copy, Default)]
pub struct Pointer {
    /// The caller's name for the block, which no other live block may have.
    pub id: Secret<u32>,
    /// A uniform number that decides where the block lies. It is good for one look-up.
    pub tag: Secret<u64>,
}

impl Pointer {
    /// The bytes of a stored pointer: the id, then the tag, both little-endian.
    pub const SIZE: usize = 12;

    /// Reads the pointer at the start of `bytes`. Panics if they are too few.
    #[inline]
    pub fn load(bytes: &[Byte]) -> Self {
        Self { id: bytes.load(0), tag: bytes.load(4) }
    }

    /// Writes the pointer at the start of `bytes`. Panics if they are too few.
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

/// The key under which tags name leaves. A new one moves every block, and leaves every tag valid.
pub(crate) struct Epoch {
    key: Buffer,
    cipher: Aes256,
}

impl Epoch {
    pub fn draw(random: &mut Random) -> Result<Self> {
        let mut key = Buffer::zeroed(KEY_BYTES)?;
        random.fill(&mut key);
        Self::with_key(key)
    }

    pub fn with_key(key: Buffer) -> Result<Self> {
        if key.len() != KEY_BYTES {
            return Err(Error::Invalid("the saved ORAM has no key"));
        }
        let mut plain = Zeroizing::new([0; KEY_BYTES]);
        as_secret_mut(&mut *plain).copy_from_slice(&key);
        Ok(Self { cipher: Aes256::new((&*plain).into()), key })
    }

    pub fn key(&self) -> &[Byte] {
        &self.key
    }

    /// The label of the block that `pointer` names.
    pub fn label(&self, pointer: Pointer) -> Label {
        let mut block = aes::Block::default();
        as_secret_mut(&mut block).store(0, pointer.tag);
        self.cipher.encrypt_block(&mut block);
        Label::new(pointer.id, Leaf::new(as_secret(&block).load(0)))
    }
}
