//! `UUID` and `BYTEA`.

use std::fmt;
use std::str::FromStr;

use super::ParseValueError;
use super::convert::invalid;
use crate::{Result, Type};

/// In the payload of a `BYTEA`, it stands before the bytes 1 and 2, which then mean 0 and 1. So the
/// payload can be padded with zeros, and still sorts as its value does.
pub const BYTEA_ESCAPE: u8 = 1;

/// A universally unique identifier: its bytes, in the order in which they are written.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid(pub [u8; 16]);

/// Takes 32 hexadecimal digits, perhaps in braces, with an optional hyphen between groups of four.
impl FromStr for Uuid {
    type Err = ParseValueError;

    fn from_str(text: &str) -> Result<Self, ParseValueError> {
        let bare = text.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')).unwrap_or(text);
        let is_grouped = bare.split('-').all(|group| !group.is_empty() && group.len() % 4 == 0);
        let mut bytes = [0; 16];
        match is_grouped && hex::decode_to_slice(bare.replace('-', ""), &mut bytes).is_ok() {
            true => Ok(Self(bytes)),
            false => Err(ParseValueError(invalid(text, Type::Uuid))),
        }
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&[0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode(&self.0[part])).join("-"))
    }
}

debug_as_display!(Uuid);

/// Reads `\x` and pairs of hexadecimal digits, or else text with `\\` and octal escapes.
pub(super) fn parse_bytes(text: &str) -> Option<Vec<u8>> {
    if let Some(digits) = text.strip_prefix("\\x") {
        let runs = digits.split_ascii_whitespace().map(|run| hex::decode(run).ok());
        return runs.collect::<Option<Vec<_>>>().map(|runs| runs.concat());
    }
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    loop {
        let (byte, taken) = match *rest {
            [] => return Some(bytes),
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a & 7) << 6 | (b & 7) << 3 | (c & 7), 4)
            }
            [b'\\', ..] => return None,
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[taken..];
    }
}

pub(super) fn escaped(bytes: &[u8]) -> Vec<u8> {
    let mut payload = Vec::with_capacity(bytes.len());
    for &byte in bytes {
        match byte {
            0 | BYTEA_ESCAPE => payload.extend([BYTEA_ESCAPE, byte + 1]),
            _ => payload.push(byte),
        }
    }
    payload
}

pub(super) fn unescaped(payload: &[u8]) -> Option<Vec<u8>> {
    let mut rest = payload.iter().copied();
    let next = || match rest.next()? {
        BYTEA_ESCAPE => Some(rest.next().filter(|byte| matches!(byte, 1 | 2)).map(|byte| byte - 1)),
        byte => Some(Some(byte)),
    };
    std::iter::from_fn(next).collect()
}
