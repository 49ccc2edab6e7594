use aes::Aes128Enc;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use oubliette_primitives::{
    Buffer, Byte, Random, Result, Secret, SecretBytes, Wiped, as_secret_mut,
};

pub(super) const SEED: usize = 16;
const BLOCK: usize = 16;

/// Gives each key a bucket in each table. It is CBC-MAC under AES-128, which is a pseudorandom
/// function because all keys of one map are equally long.
pub(super) struct Hash {
    seed: Buffer,
    cipher: Wiped<Aes128Enc>,
    /// The buckets in each table.
    pub buckets: u64,
}

impl Hash {
    pub fn fresh(buckets: u64, random: &mut Random) -> Result<Self> {
        let mut seed = Buffer::zeroed(SEED)?;
        random.fill(&mut seed);
        Ok(Self::with_seed(buckets, seed))
    }

    pub fn with_seed(buckets: u64, seed: Buffer) -> Self {
        let mut key = zeroize::Zeroizing::new([0; SEED]);
        as_secret_mut(&mut *key).copy_from_slice(&seed);
        Self { cipher: Wiped::new(Aes128Enc::new((&*key).into())), seed, buckets }
    }

    pub fn seed(&self) -> &[Byte] {
        &self.seed
    }

    pub fn homes(&self, key: &[Byte]) -> [Secret<u64>; 2] {
        let mut state = aes::Block::default();
        for part in key.chunks(BLOCK) {
            as_secret_mut(&mut state).iter_mut().zip(part).for_each(|(to, from)| *to ^= *from);
            self.cipher.encrypt_block(&mut state);
        }
        let words = [0, BLOCK / 2].map(|at| as_secret_mut(&mut state).load::<u64>(at));
        words.map(|word| ((word.cast::<u128>() * u128::from(self.buckets)) >> 64).cast())
    }
}
