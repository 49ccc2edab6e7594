//! The users of a store. Every operation scans them all.
//!
//! # Leakage
//! The number of users, the kind of operation and whether it failed. Not the name or the password,
//! nor which of the two was wrong.

use oubliette_primitives::{
    Buffer, Byte, Choice, Secret, SecretBytes, as_secret, as_secret_mut, memcheck,
};
use oubliette_protocol::message::{Cells, Credentials, Proof, UserName};
use oubliette_protocol::{Failure, Result, SqlState, require};
use sha2::{Digest, Sha256};

use crate::session::release;

/// The most users of a store, beside its owner.
const MAX_USERS: usize = 65_536;

// The last serial number that was given out comes first, and then a slot for each user.
const HEAD: usize = 8;
// The fields of a slot.
const VERIFIER: usize = 64;
const ID: usize = VERIFIER + 32;
const STAMP: usize = ID + 8;
const SLOT: usize = STAMP + 8;

/// Who has signed in. Both numbers are serial numbers, which are never given out twice, and both
/// are zero for the owner.
#[derive(Clone, Copy, Default)]
pub(crate) struct Badge {
    /// Drawn when the user was added.
    pub id: Secret<u64>,
    /// Drawn when the password was set.
    stamp: Secret<u64>,
}

pub(crate) struct Users(Buffer);

impl Users {
    /// The users that gave these [`bytes`](Self::bytes), or none if there are no bytes.
    pub fn from_bytes(bytes: &[Byte]) -> Result<Self> {
        let mut buffer = Buffer::copy_of(bytes)?;
        buffer.resize(bytes.len().max(HEAD))?;
        Ok(Self(buffer))
    }

    pub fn bytes(&self) -> &[Byte] {
        &self.0
    }

    /// Looks `credentials` up. The owner's have no name, and the proof `owner`.
    pub fn sign_in(&self, credentials: &Credentials, owner: Option<&Proof>) -> Result<Badge> {
        let given = slot(credentials)?;
        let mut found = match owner {
            Some(proof) => {
                let name = UserName::default();
                given.equals(&slot(&Credentials { name, proof: proof.clone() })?)
            }
            None => Choice::FALSE,
        };
        let mut badge = Badge::default();
        for slot in self.slots() {
            let hit = slot[..ID].equals(&given[..ID]);
            hit.assign(&mut badge.id, slot.load(ID));
            hit.assign(&mut badge.stamp, slot.load(STAMP));
            found |= hit;
        }
        require(found, || Failure::denied("wrong user name or password"))?;
        Ok(badge)
    }

    /// Fails unless `badge` still holds.
    pub fn permit(&self, badge: Badge) -> Result<()> {
        let owner = badge.id.is_zero();
        let stamps = self.slots().map(|slot| slot.load::<u64>(STAMP));
        require(stamps.fold(owner, |found, stamp| found | stamp.equals(badge.stamp)), || {
            Failure::denied("signed out: the user was removed, or the password was changed")
        })
    }

    /// The numbers of the present users.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = Secret<u64>> {
        self.slots().map(|slot| slot.load(ID))
    }

    /// A bound on the numbers of users.
    pub fn serials(&self) -> u64 {
        self.0.load::<u64>(0).declassify("how often a user was added or given a password")
    }

    /// The number of the user of this name. Fails if there is none.
    pub fn id_of(&self, name: &UserName) -> Result<Secret<u64>> {
        let id = self.find(name)?;
        require(id.is_nonzero(), no_such_user).map(|()| id)
    }

    /// The number of the user of this name, or zero if there is none.
    pub fn find(&self, name: &UserName) -> Result<Secret<u64>> {
        let (name, mut id) = (Buffer::classify(&*name.0)?, Secret::<u64>::default());
        for slot in self.slots() {
            slot[..VERIFIER].equals(&name).assign(&mut id, slot.load(ID));
        }
        Ok(id)
    }

    pub fn add(&mut self, credentials: &Credentials) -> Result<()> {
        if self.slots().len() >= MAX_USERS {
            let message = format!("a store has at most {MAX_USERS} users");
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message));
        }
        let mut new = slot(credentials)?;
        let name = &new[..VERIFIER];
        let taken = self.has(name) | name.equals(as_secret(&[0; VERIFIER]));
        require(!taken, || Failure::new(SqlState::DUPLICATE_OBJECT, "that user already exists"))?;
        let end = self.0.len();
        self.0.resize(end + SLOT)?;
        let serial = self.next_serial();
        new.store(ID, serial);
        new.store(STAMP, serial);
        self.0[end..].copy_from_slice(&new);
        Ok(())
    }

    pub fn set_password(&mut self, credentials: &Credentials) -> Result<()> {
        let mut new = slot(credentials)?;
        require(self.has(&new[..VERIFIER]), no_such_user)?;
        new.store(STAMP, self.next_serial());
        for slot in self.0[HEAD..].chunks_exact_mut(SLOT) {
            new.store(ID, slot.load::<u64>(ID));
            slot.assign_if(slot[..VERIFIER].equals(&new[..VERIFIER]), &new);
        }
        Ok(())
    }

    pub fn remove(&mut self, name: &UserName) -> Result<()> {
        let name = Buffer::classify(&*name.0)?;
        require(self.has(&name), no_such_user)?;
        // The user's slot sinks to the end, and the others keep their order.
        let last = self.0.len() - SLOT;
        for start in (HEAD..last).step_by(SLOT) {
            let (slot, next) = self.0[start..][..2 * SLOT].split_at_mut(SLOT);
            slot.swap_if(slot[..VERIFIER].equals(&name), next);
        }
        Ok(self.0.resize(last)?)
    }

    pub fn names(&self) -> Vec<UserName> {
        self.slots().map(release_name).collect()
    }

    /// The name of each user, and their number.
    pub fn numbered_names(&self) -> Vec<(UserName, Cells)> {
        self.slots().map(|slot| (release_name(slot), release(&slot[ID..STAMP]))).collect()
    }

    /// The name of the user of this number, which is empty if there is none.
    pub fn name_of(&self, id: Secret<u64>) -> UserName {
        let mut name = [Byte::new(0); VERIFIER];
        for slot in self.slots() {
            name.assign_if(id.equals(slot.load::<u64>(ID)), &slot[..VERIFIER]);
        }
        release_name(&name)
    }

    fn slots(&self) -> impl ExactSizeIterator<Item = &[Byte]> {
        self.0[HEAD..].chunks_exact(SLOT)
    }

    fn has(&self, name: &[Byte]) -> Choice {
        self.slots().fold(Choice::FALSE, |found, slot| found | slot[..VERIFIER].equals(name))
    }

    fn next_serial(&mut self) -> Secret<u64> {
        let serial = self.0.load::<u64>(0) + 1;
        self.0.store(0, serial);
        serial
    }
}

fn release_name(slot: &[Byte]) -> UserName {
    let bytes = release(&slot[..VERIFIER]);
    std::array::from_fn(|i| bytes[i]).into()
}

/// A slot with no numbers yet. It holds the hash of the proof, so that it signs nobody in.
fn slot(Credentials { name, proof }: &Credentials) -> Result<Buffer> {
    let mut proof = proof.clone();
    memcheck::classify(&mut *proof.0);
    let mut verifier =
        Sha256::new_with_prefix("oubliette verifier").chain_update(&proof.0).finalize();
    let mut slot = Buffer::classify(&*name.0)?;
    slot.resize(SLOT)?;
    slot[VERIFIER..ID].swap_with_slice(as_secret_mut(&mut verifier));
    Ok(slot)
}

/// Fails unless `user` is the owner.
pub(crate) fn require_owner(user: Secret<u64>) -> Result<()> {
    require(user.is_zero(), owner_only)
}

pub(crate) fn owner_only() -> Failure {
    Failure::denied("permission denied: only the store's owner may do this")
}

pub(crate) fn no_such_user() -> Failure {
    Failure::new(SqlState::UNDEFINED_OBJECT, "there is no such user")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_outlasts_a_new_password_and_is_never_given_out_again() -> Result<()> {
        let user = |name, proof| Credentials { name: [name; 64].into(), proof: [proof; 32].into() };
        let id =
            |users: &Users, user| users.sign_in(&user, None).map(|b| b.id.declassify("a test"));
        let mut users = Users::from_bytes(&[])?;
        (1..=3).try_for_each(|name| users.add(&user(name, 1)))?;
        users.set_password(&user(2, 2))?;
        users.remove(&user(3, 1).name)?;
        users.remove(&user(1, 1).name)?;

        let mut users = Users::from_bytes(users.bytes())?;
        users.add(&user(3, 1))?;
        assert_eq!(id(&users, user(2, 2))?, 2);
        assert!(id(&users, user(3, 1))? > 3);
        assert!(users.add(&user(0, 1)).is_err(), "the owner's name is taken");
        Ok(())
    }
}
