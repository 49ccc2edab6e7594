//! What the client keeps where the host cannot reach: keys, pins, and which store is where.

mod files;
mod home;
mod keys;
mod pin;
mod pin_file;

use std::fmt;
use std::str::FromStr;

pub(crate) use files::{create_folder, read_small, sync_folder, wait_for};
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
    /// The identity of a store.
    Fingerprint "a fingerprint",
    /// The identity of an enclave's code: its MRENCLAVE.
    Measurement "a measurement",
}
