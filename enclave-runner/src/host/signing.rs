//! The RSA signature without which the processor starts no enclave.
//!
//! Clients and the sealing key go by MRENCLAVE alone, so it does not matter who signs. The default
//! is the key that Fortanix's runner publishes. It is no secret, so plain arithmetic is safe.

use std::io;

use num_bigint::BigUint;
use sgx_isa::Sigstruct;
use sgxs::crypto::{SgxHashOps, SgxRsaOps};
use sha2::{Digest, Sha256};

const MODULUS_BYTES: usize = 384;
const EXPONENT: u8 = 3;

/// What precedes a SHA-256 digest in a PKCS #1 v1.5 signature.
const DIGEST_INFO: &[u8] =
    b"\x30\x31\x30\x0d\x06\x09\x60\x86\x48\x01\x65\x03\x04\x02\x01\x05\x00\x04\x20";

pub struct Hasher(Sha256);

impl SgxHashOps for Hasher {
    fn new() -> Self {
        Self(Sha256::new())
    }

    fn update(&mut self, data: &[u8]) {
        self.0.update(data);
    }

    fn finish(self) -> [u8; 32] {
        self.0.finalize().into()
    }
}

pub struct PublishedKey {
    modulus: BigUint,
    private_exponent: BigUint,
}

impl PublishedKey {
    pub fn from_der(der: &[u8]) -> Box<Self> {
        let key = pkcs1::RsaPrivateKey::try_from(der).expect("the built-in key is in PKCS #1 form");
        Box::new(Self {
            modulus: BigUint::from_bytes_be(key.modulus.as_bytes()),
            private_exponent: BigUint::from_bytes_be(key.private_exponent.as_bytes()),
        })
    }
}

impl SgxRsaOps for PublishedKey {
    type Error = io::Error;

    fn len(&self) -> usize {
        self.modulus.bits() as usize
    }

    fn sign_sha256_pkcs1v1_5_with_q1_q2<H: AsRef<[u8]>>(
        &self,
        hash: H,
    ) -> io::Result<(Vec<u8>, Vec<u8>, Vec<u8>)> {
        let signature = padded(hash.as_ref()).modpow(&self.private_exponent, &self.modulus);
        let [q1, q2] = quotients(&signature, &self.modulus);
        Ok((signature.to_bytes_le(), q1.to_bytes_le(), q2.to_bytes_le()))
    }

    fn verify_sha256_pkcs1v1_5<S: AsRef<[u8]>, H: AsRef<[u8]>>(
        &self,
        signature: S,
        hash: H,
    ) -> io::Result<()> {
        let valid =
            signs(&BigUint::from_bytes_le(signature.as_ref()), hash.as_ref(), &self.modulus);
        valid.then_some(()).ok_or_else(|| io::Error::other("the signature is wrong"))
    }

    fn e(&self) -> Vec<u8> {
        vec![EXPONENT]
    }

    fn n(&self) -> Vec<u8> {
        self.modulus.to_bytes_le()
    }
}

/// Whether the processor would accept the signature in `signed`.
pub fn is_valid(signed: &Sigstruct) -> bool {
    let [modulus, signature, q1, q2] = [&signed.modulus, &signed.signature, &signed.q1, &signed.q2]
        .map(|bytes| BigUint::from_bytes_le(bytes));
    let (header, body) = signed.signature_data();
    signs(&signature, &Sha256::new().chain_update(header).chain_update(body).finalize(), &modulus)
        && quotients(&signature, &modulus) == [q1, q2]
}

fn signs(signature: &BigUint, hash: &[u8], modulus: &BigUint) -> bool {
    signature < modulus && signature.pow(EXPONENT.into()) % modulus == padded(hash)
}

fn padded(hash: &[u8]) -> BigUint {
    let filler = vec![0xff; MODULUS_BYTES - 3 - DIGEST_INFO.len() - hash.len()];
    BigUint::from_bytes_be(&[&[0, 1], &filler[..], &[0], DIGEST_INFO, hash].concat())
}

/// The two quotients with which the processor cubes a signature without dividing.
fn quotients(signature: &BigUint, modulus: &BigUint) -> [BigUint; 2] {
    let square = signature * signature;
    [&square / modulus, square % modulus * signature / modulus]
}
