mod gcm;

use std::sync::Arc;

use hmac::{Hmac, KeyInit, Mac};
use oubliette_primitives::rand_core::{CryptoRng, Rng};
use oubliette_primitives::{Error, Random, Result, memcheck};
use sha2::Sha256;
use subtle::ConstantTimeEq;
use zeroize::{Zeroize, Zeroizing};

use self::gcm::{Gcm, Iv};
use crate::StoreId;
use crate::failure::untrusted;
use crate::link::Fields;

pub type Tag = [u8; 16];
pub type Salt = [u8; 16];

/// A record starts with the salt of its subkey, and its number under that subkey.
pub const NONCE_LEN: usize = size_of::<Salt>() + size_of::<u32>();
/// Records are never empty, so this bounds their number too.
const BYTES_PER_SUBKEY: u64 = 1 << 32;
const KEPT_SUBKEYS: usize = 16;

/// The key of a store, wiped when dropped.
///
/// Its bytes must not be marked for memcheck: the cipher branches on whether a tag is right.
#[derive(Clone)]
pub struct Key(Zeroizing<[u8; 32]>);

impl Key {
    /// The key with these bytes.
    pub fn from_bytes(bytes: &[u8; 32]) -> Self {
        Self(Zeroizing::new(*bytes))
    }

    /// A fresh key.
    pub fn generate(rng: &mut impl CryptoRng) -> Self {
        let mut key = Self::from_bytes(&[0; 32]);
        rng.fill_bytes(&mut *key.0);
        key
    }

    /// Whether the two are the same, in a time that shows nothing more.
    pub fn is(&self, other: &Self) -> bool {
        self.0.ct_eq(&*other.0).into()
    }

    /// The bytes, for keeping in a key file.
    pub fn as_bytes(&self) -> &[u8; 32] {
        &self.0
    }
}

/// The subkeys of one store's key, which open any record.
pub struct Subkeys {
    key: Key,
    id: StoreId,
    kept: [Option<(Salt, Arc<Gcm>)>; KEPT_SUBKEYS],
}

impl Subkeys {
    pub fn new(key: &Key, id: StoreId) -> Self {
        Self { key: key.clone(), id, kept: <_>::default() }
    }

    pub fn id(&self) -> StoreId {
        self.id
    }

    /// Fills `plain` if `record` is the one that was sealed with `tag`.
    pub fn open(
        &mut self,
        context: &[u8],
        record: &[u8],
        tag: Tag,
        plain: &mut [u8],
    ) -> Result<()> {
        self.opener(record).open(context, record, tag, plain)
    }

    pub fn opener(&mut self, record: &[u8]) -> Opener {
        Opener(self.subkey(Fields(record).bytes()))
    }

    fn subkey(&mut self, salt: Salt) -> Arc<Gcm> {
        let kept = &mut self.kept[usize::from(salt[0]) % KEPT_SUBKEYS];
        kept.take_if(|(other, _)| *other != salt);
        kept.get_or_insert_with(|| (salt, derive(&self.key, &self.id, &salt))).1.clone()
    }
}

/// Opens one record, on any thread.
pub struct Opener(Arc<Gcm>);

impl Opener {
    pub fn open(&self, context: &[u8], record: &[u8], tag: Tag, plain: &mut [u8]) -> Result<()> {
        let mut fields = Fields(record);
        let (_, iv): (Salt, _) = (fields.bytes(), iv(fields.u32()));
        let is_right = fields.0.len() == plain.len() && {
            plain.copy_from_slice(fields.0);
            self.0.decrypt(&iv, context, plain, &tag)
        };
        is_right
            .then_some(())
            .ok_or_else(|| untrusted("a page of the store has been changed, replayed or lost"))
    }
}

/// Seals records under subkeys that nothing else ever uses.
pub struct Cipher {
    pub subkeys: Subkeys,
    random: Random,
    salt: Salt,
    records: u32,
    bytes: u64,
}

impl Cipher {
    pub fn new(key: &Key, id: StoreId, mut random: Random) -> Self {
        let salt = draw_salt(&mut random);
        Self { subkeys: Subkeys::new(key, id), random, salt, records: 0, bytes: 0 }
    }

    /// Another cipher of the same store, under `key` or else this one's.
    pub fn fork(&mut self, key: Option<&Key>) -> Self {
        Self::new(key.unwrap_or(&self.subkeys.key), self.subkeys.id, Random::new(&mut self.random))
    }

    pub fn draw_salt(&mut self) -> Salt {
        draw_salt(&mut self.random)
    }

    /// Fills `record`, which is [`NONCE_LEN`] bytes longer than `plain`.
    pub fn seal(&mut self, context: &[u8], plain: &[u8], record: &mut [u8]) -> Result<Tag> {
        self.sealer(record.len()).seal(context, plain, record)
    }

    /// A fresh nonce, for a record of `len` bytes.
    pub fn sealer(&mut self, len: usize) -> Sealer {
        if self.bytes + len as u64 > BYTES_PER_SUBKEY {
            (self.salt, self.records, self.bytes) = (self.draw_salt(), 0, 0);
        }
        let (salt, number) = (self.salt, self.records);
        self.records += 1;
        self.bytes += len as u64;
        Sealer { subkey: self.subkeys.subkey(salt), salt, number }
    }
}

/// Seals one record, on any thread.
pub struct Sealer {
    subkey: Arc<Gcm>,
    salt: Salt,
    number: u32,
}

impl Sealer {
    pub fn seal(self, context: &[u8], plain: &[u8], record: &mut [u8]) -> Result<Tag> {
        let Self { subkey, salt, number } = self;
        let (nonce, body) = record.split_at_mut(NONCE_LEN);
        nonce[..salt.len()].copy_from_slice(&salt);
        nonce[salt.len()..].copy_from_slice(&number.to_le_bytes());
        body.copy_from_slice(plain);
        let Some(mut tag) = subkey.encrypt(&iv(number), context, body) else {
            body.fill(0);
            return Err(Error::Storage("a page could not be encrypted".into()));
        };
        memcheck::declassify(body, "ciphertext and its tag");
        memcheck::declassify(&mut tag, "ciphertext and its tag");
        Ok(tag)
    }
}

fn draw_salt(random: &mut Random) -> Salt {
    let mut salt = Salt::default();
    random.fill_bytes(&mut salt);
    memcheck::declassify(&mut salt, "a random salt, which hides nothing");
    salt
}

fn derive(key: &Key, id: &StoreId, salt: &Salt) -> Arc<Gcm> {
    // HMAC pads a short key with zeros, and this constructor cannot fail.
    let mut padded = Zeroizing::new([0; 64]);
    padded[..32].copy_from_slice(key.as_bytes());
    let mac = Hmac::<Sha256>::new((&*padded).into());
    let mac = mac.chain_update(b"oubliette page key").chain_update(id.0).chain_update(salt);
    let mut subkey = mac.finalize().into_bytes();
    let cipher = Arc::new(Gcm::new(&subkey.0));
    subkey.as_mut_slice().zeroize();
    cipher
}

fn iv(number: u32) -> Iv {
    let mut iv = [0; 12];
    iv[..4].copy_from_slice(&number.to_le_bytes());
    iv
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worn_subkey_is_replaced_and_its_records_still_open() {
        let random = oubliette_testkit::random(1);
        let mut cipher = Cipher::new(&Key::from_bytes(&[1; 32]), StoreId([2; 32]), random);
        cipher.bytes = BYTES_PER_SUBKEY - 30;
        let mut records = [[0; NONCE_LEN + 4]; 2];
        let tags = records.each_mut().map(|record| cipher.seal(&[], b"page", record).unwrap());
        assert_ne!(records[0][..16], records[1][..16]);
        for (record, tag) in records.iter().zip(tags) {
            let mut plain = [0; 4];
            cipher.subkeys.open(&[], record, tag, &mut plain).unwrap();
            assert_eq!(&plain, b"page");
        }
    }
}
