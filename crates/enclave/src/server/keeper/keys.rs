//! What the enclave seals.

use oubliette_engine::Identity;
use oubliette_pager::{Key, StoreId};
use oubliette_protocol::upkeep::Predecessors;
use zeroize::Zeroizing;

/// The fingerprint goes with the keys, to tell another store from a damaged one.
#[derive(Clone)]
pub(super) struct Keys {
    pub id: StoreId,
    /// The newest first. There are several while a change of key may or may not have been made.
    pub all: Vec<Key>,
    /// Those of the newest.
    predecessors: Predecessors,
}

impl Keys {
    pub fn new(id: StoreId, key: &Key, predecessors: Predecessors) -> Self {
        Self { id, all: vec![key.clone()], predecessors }
    }

    /// Makes `key` the newest, and keeps the others.
    pub fn put_first(&mut self, key: &Key, predecessors: Predecessors) {
        self.all.retain(|held| !held.is(key));
        self.all.insert(0, key.clone());
        self.predecessors = predecessors;
    }

    /// What is kept for a store that `key` has opened. A thief may have forged one under an older
    /// key, so it never gets the identity of a later key.
    pub fn only(&self, key: &Key) -> Self {
        let own = Identity::under(key).fingerprint();
        let is_own = |earlier: &_| Identity(Zeroizing::new(*earlier)).fingerprint() == own;
        let count = match self.all.first() {
            Some(newest) if newest.is(key) => self.predecessors.len(),
            _ => self.predecessors.iter().position(|earlier| is_own(&*earlier.0)).unwrap_or(0),
        };
        Self::new(self.id, key, self.predecessors[..count].to_vec())
    }

    /// The newest key's identity, after its predecessors.
    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        let earlier = self.predecessors.iter().map(|earlier| Identity(earlier.0.clone()));
        earlier.chain(self.all.first().map(Identity::under))
    }

    /// The number of keys, and then the fingerprint, the keys and the predecessors.
    pub fn to_bytes(&self) -> Zeroizing<Vec<u8>> {
        let count = (self.all.len() as u64).to_le_bytes();
        let mut parts = vec![&count[..], &self.id.0];
        parts.extend(self.all.iter().map(|key| &key.as_bytes()[..]));
        parts.extend(self.predecessors.iter().map(|earlier| &earlier.0[..]));
        Zeroizing::new(parts.concat())
    }

    pub fn from_bytes(bytes: &[u8]) -> Option<Self> {
        let (count, rest) = bytes.split_first_chunk()?;
        let (id, rest) = rest.as_chunks().0.split_first()?;
        let (keys, predecessors) = rest.split_at_checked(u64::from_le_bytes(*count) as usize)?;
        Some(Self {
            id: StoreId(*id),
            all: keys.iter().map(Key::from_bytes).collect(),
            predecessors: predecessors.iter().map(|&earlier| earlier.into()).collect(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_store_under_an_older_sealed_key_proves_no_later_identity() {
        let key = |n: u8| Key::from_bytes(&[n; 32]);
        let identity = |n| *Identity::under(&key(n)).0;
        let mut keys = Keys::new(StoreId([0; 32]), &key(1), Vec::new());
        keys.put_first(&key(3), Vec::new());
        keys.put_first(&key(5), [2, 3, 4].map(|n| identity(n).into()).into());
        let sealed = Keys::from_bytes(&keys.to_bytes()).expect("it was just made");
        for (opener, proved) in [(5, &[2, 3, 4, 5][..]), (3, &[2, 3]), (1, &[1])] {
            let kept = sealed.only(&key(opener));
            let found = kept.identities().map(|identity| *identity.0);
            assert!(found.eq(proved.iter().map(|n| identity(*n))), "{opener}");
        }
    }
}
