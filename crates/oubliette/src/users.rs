//! A store's users, and the stretching of their passwords.

use argon2::{Algorithm, Argon2, Block, Params, Version};
use oubliette_primitives::rand_core::Rng;
use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::message::{Credentials, Proof, Reply, Request, UserName};
use oubliette_protocol::{Failure, SqlState};
use sha2::{Digest, Sha256};
use zeroize::{Zeroize, Zeroizing};

use crate::error::bad_argument;
use crate::link::unexpected_reply;
use crate::toolkit::system_random;
use crate::{Fingerprint, Result, Store};

// Argon2id's costs. Every stored password depends on them.
const MEMORY_KIB: u32 = 19 << 10;
const PASSES: u32 = 2;
const LANES: u32 = 1;

/// Under 32 MiB, glibc keeps each such aligned allocation and never uses it again, so a server
/// would grow with every sign-in. The part beyond Argon2's is never touched.
const RESERVED_KIB: usize = 33 << 10;

/// The host can guess without limit, so nothing but its length guards a password.
const SHORTEST_PASSWORD: usize = 12;
/// What psql and `oubliette status` call the store's owner.
const OWNERS_NAMES: [&str; 2] = ["owner", "the store's owner"];

/// A random password of 100 bits, such as `7kq2m-x0d4r-fw9ha-3nbte`. Fails if the system gives no
/// randomness.
pub fn generate_password() -> Result<String> {
    // No two of these look alike, and their number divides 2^32.
    const SYMBOLS: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";
    let mut random = system_random()?;
    let symbol = |at: usize| match at % 6 {
        5 => '-',
        _ => SYMBOLS[random.next_u32() as usize % SYMBOLS.len()].into(),
    };
    Ok((0..23).map(symbol).collect())
}

/// Only the owner may call these, but a user may set their own password. Anyone else is
/// [`Denied`](crate::ErrorKind::Denied).
///
/// # Leakage
/// Which of them was called, whether it failed, and the number of users. No name or password.
impl Store {
    /// Adds a user, who may sign in [as that user](crate::Options::user) and may do what is then granted.
    ///
    /// Fails if the name is taken, or is not 1 to 63 bytes without control characters, or if the
    /// password has fewer than 12 characters. [`generate_password`] makes a good one.
    pub fn add_user(&mut self, name: &str, password: &str) -> Result<()> {
        if OWNERS_NAMES.contains(&name) {
            let taken = format!("the name {name:?} stands for the store's owner");
            return Err(Failure::new(SqlState::INVALID_NAME, taken).into());
        }
        let credentials = self.new_credentials(name, password)?;
        self.change_user(name, Request::AddUser(credentials))
    }

    /// Changes a user's password, which also signs out their open connections.
    ///
    /// Fails if there is no such user, or if the password has fewer than 12 characters.
    pub fn set_password(&mut self, name: &str, password: &str) -> Result<()> {
        let credentials = self.new_credentials(name, password)?;
        self.change_user(name, Request::SetPassword(credentials))
    }

    /// Removes a user, and signs out their open connections. Fails if there is no such user.
    pub fn remove_user(&mut self, name: &str) -> Result<()> {
        self.change_user(name, Request::RemoveUser(padded_name(name)?))
    }

    /// The users' names, sorted. The owner is not among them.
    pub fn users(&mut self) -> Result<Vec<String>> {
        let Reply::Users(names) = self.link.call(Request::ListUsers)? else {
            return Err(unexpected_reply().into());
        };
        let mut names: Vec<String> = names.iter().map(name_text).collect();
        names.sort();
        Ok(names)
    }

    fn new_credentials(&self, name: &str, password: &str) -> Result<Credentials, Failure> {
        if password.chars().count() < SHORTEST_PASSWORD {
            let rule = format!("a new password has at least {SHORTEST_PASSWORD} characters");
            return Err(bad_argument(rule).with_help(
                "nothing was changed; choose a longer one, or pass --generate to have one made",
            ));
        }
        stretch(self.fingerprint(), padded_name(name)?, password)
    }

    fn change_user(&mut self, name: &str, request: Request) -> Result<()> {
        // The engine leaves the name out of its failures, whose length the host sees.
        match self
            .link
            .call(request)
            .map_err(|failure| failure.at(format_args!("user {name:?}")))?
        {
            Reply::Changed(_) => Ok(()),
            _ => Err(unexpected_reply().into()),
        }
    }
}

/// A name and a password to sign in with.
pub(crate) struct Login {
    pub name: String,
    pub password: Zeroizing<String>,
}

impl Login {
    /// Takes as long as [`credentials`](Self::credentials), for the owner, whom the host could
    /// otherwise tell from a user.
    pub fn take_as_long(store: Fingerprint) -> Result<(), Failure> {
        stretch(store, UserName::default(), "").map(|unused| _ = std::hint::black_box(unused))
    }

    pub fn credentials(&self, store: Fingerprint) -> Result<Credentials, Failure> {
        let name = padded_name(&self.name).map_err(|failure| Failure::denied(failure.message))?;
        stretch(store, name, &self.password)
    }
}

pub(crate) fn padded_name(name: &str) -> Result<UserName, Failure> {
    let fits = (1..=MAX_NAME_LENGTH).contains(&name.len()) && !name.contains(char::is_control);
    UserName::padded(name).filter(|_| fits).ok_or_else(|| {
        let rule = format!("1 to {MAX_NAME_LENGTH} bytes, and no control characters");
        Failure::new(SqlState::INVALID_NAME, format!("a user's name has {rule}"))
    })
}

/// The reverse of [`padded_name`]. The store's owner has the empty name.
pub(crate) fn name_text(name: &UserName) -> String {
    String::from_utf8_lossy(&*name.0).trim_end_matches('\0').into()
}

/// The salt needs no look-up, which would show whether the user exists.
fn stretch(store: Fingerprint, name: UserName, password: &str) -> Result<Credentials, Failure> {
    let salt = Sha256::new_with_prefix("oubliette password").chain_update(store.0);
    let salt = salt.chain_update(&name.0).finalize();
    let mut proof = Proof::default();
    let mut memory = Vec::with_capacity(RESERVED_KIB);
    memory.resize(MEMORY_KIB as usize, Block::default());
    let stretched = Params::new(MEMORY_KIB, PASSES, LANES, None).and_then(|params| {
        let (argon2, password) =
            (Argon2::new(Algorithm::Argon2id, Version::V0x13, params), password.as_bytes());
        argon2.hash_password_into_with_memory(password, &salt, &mut *proof.0, &mut memory)
    });
    // The last block gives the proof, and Argon2 does not wipe its memory.
    memory.iter_mut().zeroize();
    stretched
        .map_err(|error| bad_argument(format!("the password cannot be stretched: {error}")))?;
    Ok(Credentials { name, proof })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_password_that_a_user_already_has_still_signs_in() -> Result<()> {
        let mut store = Store::in_memory()?;
        let credentials = stretch(store.fingerprint(), padded_name("ada")?, "1")?;
        store.change_user("ada", Request::AddUser(credentials))?;
        assert!(store.sign_in("ada", "2").is_err());
        store.sign_in("ada", "1").map(drop)
    }
}
