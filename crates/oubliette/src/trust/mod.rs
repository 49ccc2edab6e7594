//! What the client keeps where the host cannot reach: keys, pins, and which store is where.

mod files;
mod home;
mod keys;
mod pin;
mod pin_file;

use std::fmt;
use std::str::FromStr;

use oubliette_pager::Key;
use oubliette_protocol::Failure;

pub(crate) use files::{create_folder, read_small, replace, sync_folder, wait_for};
pub(crate) use home::Home;
pub(crate) use keys::Keys;
pub(crate) use pin::Pin;

use crate::Error;
use crate::error::bad_argument;

macro_rules! hashes {
    ($($(#[$doc:meta])* $name:ident $noun:literal,)*) => {$(
        $(#[$doc])*
        /// It displays as, and parses from, 64 hexadecimal digits.
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(pub(crate) [u8; 32]);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&hex::encode(self.0))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl FromStr for $name {
            type Err = Error;

            fn from_str(text: &str) -> Result<Self, Error> {
                let malformed = |_| bad_argument(concat!($noun, " is 64 hexadecimal digits"));
                Ok(Self(hex::FromHex::from_hex(text.trim()).map_err(malformed)?))
            }
        }
    )*};
}

hashes! {
    /// The name that a store has for life.
    Fingerprint "a fingerprint",
    /// The identity that a store has under one of its keys. Nobody who has only earlier keys and
    /// copies of the store can prove it.
    Identity "an identity",
    /// The name of an enclave's code: its MRENCLAVE.
    Measurement "a measurement",
}

impl Identity {
    pub(crate) fn under(key: &Key) -> Self {
        Self(oubliette_engine::Identity::under(key).fingerprint().0)
    }

    /// Fails unless this is one of the `identities` that a store has had.
    pub(crate) fn check_among(self, identities: &[Self]) -> Result<(), Failure> {
        identities.contains(&self).then_some(()).ok_or_else(|| {
            Failure::untrusted(format!("the store cannot prove identity {self}")).with_help(
                "it may be a copy from before its key was changed; ask its owner for its present \
                 identity, and pass that to `oubliette unlock` with --identity",
            )
        })
    }
}
