//! The tweakable circular correlation-robust hash of Guo, Katz, Wang and Yu, "Efficient and Secure
//! Multiparty Computation from Fixed-Key Block Ciphers" (2020): `π(π(x) ^ tweak) ^ π(x)`.

use aes::Aes128;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

use super::Label;
#[cfg(target_arch = "x86_64")]
use super::vector::Keys;

/// AES-128.
pub enum Cipher {
    #[cfg(target_arch = "x86_64")]
    Vector(Box<Keys>),
    Portable(Box<Aes128>),
}

impl Cipher {
    pub fn new(key: u128) -> Self {
        #[cfg(target_arch = "x86_64")]
        if let Some(keys) = Keys::new(key) {
            return Self::Vector(Box::new(keys));
        }
        Self::portable(key)
    }

    fn portable(key: u128) -> Self {
        Self::Portable(Box::new(Aes128::new(&key.to_le_bytes().into())))
    }

    pub fn encrypt(&self, blocks: &mut [u128]) {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Vector(keys) => keys.encrypt(blocks),
            Self::Portable(aes) => {
                aes.encrypt_blocks(Array::cast_slice_from_core_mut(bytemuck::cast_slice_mut(
                    blocks,
                )));
            }
        }
    }
}

/// Counts the tweaks, so that none serves two purposes. Both parties count alike.
pub struct Hash {
    cipher: Cipher,
    tweak: u64,
    outer: Vec<Label>,
}

impl Hash {
    pub fn new(cipher: Cipher) -> Self {
        Self { cipher, tweak: 0, outer: Vec::new() }
    }

    /// Replaces each label by its hash. Each run of `SHARING` labels has one tweak: two for the
    /// party that has both labels of a wire, and one for the other.
    #[inline(always)]
    pub fn apply<const SHARING: usize>(&mut self, labels: &mut [Label]) {
        let first = self.tweak;
        self.tweak += (labels.len() / SHARING) as u64;
        #[cfg(target_arch = "x86_64")]
        if let Cipher::Vector(keys) = &self.cipher {
            return keys.hash::<SHARING>(labels, first);
        }
        self.cipher.encrypt(labels);
        let tweaked = |(at, inner)| inner ^ u128::from(first + (at / SHARING) as u64);
        self.outer.clear();
        self.outer.extend(labels.iter().enumerate().map(tweaked));
        self.cipher.encrypt(&mut self.outer);
        labels.iter_mut().zip(&self.outer).for_each(|(inner, outer)| *inner ^= outer);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_either_path_each_label_is_hashed_by_the_formula_under_its_own_tweak() {
        const KEY: u128 = 0x3c4f_cf09_8815_f7ab_a6d2_ae28_1615_7e2b;
        let permute = |block| {
            let mut blocks = [block];
            Cipher::portable(KEY).encrypt(&mut blocks);
            blocks[0]
        };
        let hashed = |label, tweak| permute(permute(label) ^ tweak) ^ permute(label);
        for cipher in [Cipher::new(KEY), Cipher::portable(KEY)] {
            let mut blocks = Vec::from_iter(0..37);
            cipher.encrypt(&mut blocks);
            assert!((0..37).map(permute).eq(blocks));

            let (mut hash, mut labels) = (Hash::new(cipher), Vec::from_iter(0..200));
            labels[..100].chunks_mut(37).for_each(|labels| hash.apply::<1>(labels));
            labels[100..].chunks_mut(38).for_each(|labels| hash.apply::<2>(labels));
            assert!((0..200).map(|at| hashed(at, at.min(50 + at / 2))).eq(labels));
        }
    }
}
