//! Changes to bytes that the fuzzer could never make from nothing, since they are signed or sealed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Each starts with its place, which wraps round at the end of the bytes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Edit {
    Flip(u32, u8),
    Write(u32, Vec<u8>),
    Insert(u32, Vec<u8>),
    Zero(u32, u16),
    Remove(u32, u16),
    Truncate(u32),
    /// So many bytes from another place.
    Copy(u32, u16, u32),
    /// So many bytes from the same place in another version.
    Replay(u32, u32),
}

impl Edit {
    /// An edit of each kind that leaves the bytes as they are, and is one mutation from doing harm.
    pub fn harmless(at: u32) -> Vec<Self> {
        let (write, insert) = (Self::Write(at, Vec::new()), Self::Insert(at, Vec::new()));
        let (copy, replay) = (Self::Copy(at, 100, at), Self::Replay(at, 0));
        vec![Self::Flip(at, 0), write, insert, Self::Zero(at, 0), Self::Remove(at, 0), copy, replay]
    }

    pub fn apply(&self, bytes: &mut Vec<u8>, other: &[u8]) {
        let size = bytes.len();
        let span = |at: u32, len: usize| -> Range<usize> {
            let start = at as usize % (size + 1);
            start..size.min(start + len)
        };
        match *self {
            Self::Flip(at, mask) => bytes[span(at, 1)].iter_mut().for_each(|byte| *byte ^= mask),
            Self::Write(at, ref new) => drop(bytes.splice(span(at, new.len()), new.clone())),
            Self::Insert(at, ref new) => drop(bytes.splice(span(at, 0), new.clone())),
            Self::Zero(at, len) => bytes[span(at, len.into())].fill(0),
            Self::Remove(at, len) => drop(bytes.drain(span(at, len.into()))),
            Self::Truncate(at) => bytes.truncate(span(at, 0).start),
            Self::Copy(at, len, from) => {
                let copy = bytes[span(from, len.into())].to_vec();
                Self::Write(at, copy).apply(bytes, other);
            }
            Self::Replay(at, len) => {
                let old = other.get(span(at, 0).start..).unwrap_or_default();
                Self::Write(at, old[..old.len().min(len as usize)].to_vec()).apply(bytes, other);
            }
        }
    }
}

/// `bytes` after `edits`, which may replay parts of `other`.
pub fn edited(bytes: &[u8], edits: &[Edit], other: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    edits.iter().take(16).for_each(|edit| edit.apply(&mut bytes, other));
    bytes
}

/// A number that is one mutation from the edge of any width.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Number {
    /// How many of its low bits are set before `more` is added.
    ones: u8,
    more: i64,
}

impl Number {
    pub fn value(self) -> u64 {
        (((1_u128 << (self.ones % 65)) - 1) as u64).wrapping_add_signed(self.more)
    }
}

impl From<u64> for Number {
    fn from(number: u64) -> Self {
        Self { ones: 0, more: number.cast_signed() }
    }
}

/// Each whole number in some CBOR, and its place.
pub fn cbor_numbers(cbor: &[u8]) -> Vec<(Number, Range<usize>)> {
    let (mut numbers, mut at) = (Vec::new(), 0);
    while let Some(head) = cbor.get(at) {
        let (major, small) = (head >> 5, head & 31);
        let end = at + 1 + if (24..28).contains(&small) { 1 << (small - 24) } else { 0 };
        let Some(digits) = cbor.get(at + 1..end) else { break };
        let start = if small < 24 { small.into() } else { 0 };
        let number = digits.iter().fold(start, |number, byte| number << 8 | u64::from(*byte));
        numbers.extend((major == 0).then_some((number.into(), at..end)));
        // The number of a string is its length.
        at = end.saturating_add(if matches!(major, 2 | 3) { number as usize } else { 0 });
    }
    numbers
}

/// Replaces one of the [`cbor_numbers`].
pub fn set_cbor_number(cbor: &mut Vec<u8>, which: usize, number: Number) {
    let numbers = cbor_numbers(cbor);
    let Some((_, place)) = numbers.get(which % numbers.len().max(1)) else { return };
    // A narrow field takes only the short forms.
    let number = number.value();
    let size = (0..3).find(|size| number >> (8 << size) == 0).unwrap_or(3);
    let digits = &number.to_be_bytes()[8 - (1 << size)..];
    cbor.splice(place.clone(), [&[24 + size], digits].concat());
}
