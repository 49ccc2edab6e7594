//! A quicker AES-GCM for Noise, where the processor can run it. With Noise's own, which gives the
//! same bytes, encrypting a gate's table takes longer than garbling it.

use graviola::aead::AesGcm;
use snow::params::{CipherChoice, DHChoice, HashChoice};
use snow::resolvers::{CryptoResolver, DefaultResolver};
use snow::types::{Cipher, Dh, Hash, Random};

use super::link::TAG;

pub struct Resolver;

impl CryptoResolver for Resolver {
    fn resolve_rng(&self) -> Option<Box<dyn Random>> {
        DefaultResolver.resolve_rng()
    }

    fn resolve_dh(&self, choice: &DHChoice) -> Option<Box<dyn Dh>> {
        DefaultResolver.resolve_dh(choice)
    }

    fn resolve_hash(&self, choice: &HashChoice) -> Option<Box<dyn Hash>> {
        DefaultResolver.resolve_hash(choice)
    }

    fn resolve_cipher(&self, choice: &CipherChoice) -> Option<Box<dyn Cipher>> {
        // `graviola` panics without any of these.
        let able = is_x86_feature_detected!("aes")
            && is_x86_feature_detected!("pclmulqdq")
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("adx");
        if able && *choice == CipherChoice::AESGCM {
            return Some(Box::new(Quick(AesGcm::new(&[0; 32]))));
        }
        DefaultResolver.resolve_cipher(choice)
    }
}

struct Quick(AesGcm);

fn nonce(counter: u64) -> [u8; 12] {
    let mut nonce = [0; 12];
    nonce[4..].copy_from_slice(&counter.to_be_bytes());
    nonce
}

impl Cipher for Quick {
    fn name(&self) -> &'static str {
        "AESGCM"
    }

    fn set(&mut self, key: &[u8; 32]) {
        self.0 = AesGcm::new(key);
    }

    fn encrypt(&self, counter: u64, associated: &[u8], plain: &[u8], out: &mut [u8]) -> usize {
        let (body, mut tag) = (&mut out[..plain.len()], [0; TAG]);
        body.copy_from_slice(plain);
        self.0.encrypt(&nonce(counter), associated, body, &mut tag);
        out[plain.len()..][..TAG].copy_from_slice(&tag);
        plain.len() + TAG
    }

    fn decrypt(
        &self,
        counter: u64,
        associated: &[u8],
        sealed: &[u8],
        out: &mut [u8],
    ) -> Result<usize, snow::Error> {
        let (body, tag) = sealed.split_last_chunk::<TAG>().ok_or(snow::Error::Decrypt)?;
        let out = &mut out[..body.len()];
        out.copy_from_slice(body);
        self.0.decrypt(&nonce(counter), associated, out, tag).map_err(|_| snow::Error::Decrypt)?;
        Ok(body.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_are_those_of_a_party_without_the_quick_cipher() {
        let seal = |resolver: &dyn CryptoResolver| {
            let (mut cipher, mut sealed) =
                (resolver.resolve_cipher(&CipherChoice::AESGCM).unwrap(), [0; 1000 + TAG]);
            cipher.set(&[3; 32]);
            cipher.encrypt(258, b"associated", &[7; 1000], &mut sealed);
            sealed
        };
        assert_eq!(seal(&Resolver), seal(&DefaultResolver));
    }
}
