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
