//! The secret function from tags to leaves.

use aes::Aes256;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use oubliette_primitives::path::{Label, Leaf};
use oubliette_primitives::{
    Buffer, Byte, Error, Random, Result, SecretBytes, Wiped, as_secret, as_secret_mut,
};
use zeroize::Zeroizing;

use crate::Pointer;

const KEY_BYTES: usize = 32;

/// The key under which tags name leaves. A new one moves every block, and leaves every tag valid.
pub(crate) struct Epoch {
    key: Buffer,
    cipher: Wiped<Aes256>,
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
        Ok(Self { cipher: Wiped::new(Aes256::new((&*plain).into())), key })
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
