//! What the client keeps where the host cannot reach: keys, pins, and which store is where.

mod files;
mod home;
mod pin;

use std::fmt;
use std::str::FromStr;

pub(crate) use files::{create_folder, wait_for};
pub(crate) use home::Home;
pub(crate) use pin::Pin;

use crate::Error;
use crate::error::bad_argument;

/// The identity of a store. It displays as, and parses from, 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Fingerprint(pub(crate) [u8; 32]);

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl fmt::Debug for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl FromStr for Fingerprint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let bytes = hex::FromHex::from_hex(text.trim());
        Ok(Self(bytes.map_err(|_| bad_argument("a fingerprint is 64 hexadecimal digits"))?))
    }
}
