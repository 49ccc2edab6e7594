use oubliette_pager::StoreId;
use oubliette_primitives::rand_core::CryptoRng;
use oubliette_protocol::channel;
use x25519_dalek::{PublicKey, StaticSecret};
use zeroize::Zeroizing;

/// The private X25519 key that names a store for life. It is kept inside the store, so only
/// someone who can open the store can prove its fingerprint.
pub struct Identity(pub Zeroizing<[u8; 32]>);

impl Identity {
    /// An identity for a new store.
    pub fn generate(rng: &mut impl CryptoRng) -> Self {
        let mut secret = Zeroizing::new([0; 32]);
        rng.fill_bytes(&mut *secret);
        Self(secret)
    }

    /// The hash of the public key.
    pub fn fingerprint(&self) -> StoreId {
        let public = PublicKey::from(&StaticSecret::from(*self.0));
        StoreId(channel::fingerprint(public.as_bytes()))
    }
}
