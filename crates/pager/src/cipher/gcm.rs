//! AES-256-GCM by the quickest code that the processor can run. All give the same ciphertext.

use aes_gcm::{AeadInOut, Aes256Gcm, KeyInit};
use oubliette_primitives::Wiped;

use super::Tag;

pub type Iv = [u8; 12];

/// An expanded key.
pub enum Gcm {
    #[cfg(target_arch = "x86_64")]
    Graviola(Wiped<graviola::aead::AesGcm>),
    Portable(Wiped<Aes256Gcm>),
}

impl Gcm {
    pub fn new(key: &[u8; 32]) -> Self {
        #[cfg(target_arch = "x86_64")]
        if graviola::util::is_cpu_supported() {
            return Self::Graviola(Wiped::new(graviola::aead::AesGcm::new(key)));
        }
        Self::portable(key)
    }

    fn portable(key: &[u8; 32]) -> Self {
        Self::Portable(Wiped::new(Aes256Gcm::new(key.into())))
    }

    /// Encrypts `text` in place, unless it is too long.
    pub fn encrypt(&self, iv: &Iv, context: &[u8], text: &mut [u8]) -> Option<Tag> {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Graviola(key) => {
                let mut tag = Tag::default();
                key.encrypt(iv, context, text, &mut tag);
                Some(tag)
            }
            Self::Portable(key) => {
                key.encrypt_inout_detached(iv.into(), context, text.into()).ok().map(Tag::from)
            }
        }
    }

    /// Decrypts `text` in place, and tells whether `tag` is right. If not, no plaintext is left.
    #[must_use]
    pub fn decrypt(&self, iv: &Iv, context: &[u8], text: &mut [u8], tag: &Tag) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Graviola(key) => key.decrypt(iv, context, text, tag).is_ok(),
            Self::Portable(key) => {
                key.decrypt_inout_detached(iv.into(), context, text.into(), tag.into()).is_ok()
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(oubliette_testkit::seeded(64))]

        #[test]
        fn a_page_is_the_same_on_every_processor(
            key: [u8; 32],
            iv: Iv,
            context in prop::collection::vec(any::<u8>(), 0..40),
            plain in prop::collection::vec(any::<u8>(), 1..1200),
        ) {
            let ciphers = [Gcm::new(&key), Gcm::portable(&key)];
            let [best, portable] = ciphers.each_ref().map(|cipher| {
                let mut text = plain.clone();
                (cipher.encrypt(&iv, &context, &mut text).unwrap(), text)
            });
            prop_assert_eq!(&best, &portable);
            for cipher in ciphers {
                let (tag, mut text) = best.clone();
                prop_assert!(cipher.decrypt(&iv, &context, &mut text, &tag) && text == plain);
                let mut changed = best.1.clone();
                changed[plain.len() / 2] ^= 1;
                prop_assert!(!cipher.decrypt(&iv, &context, &mut changed, &tag));
            }
        }
    }
}
