use std::io;

use super::{MAX_TRANSFER, wire};

pub const MAX_EXTENTS: usize = 4096;

/// The most bytes in an encoded list.
pub const MAX_LIST: usize = MAX_EXTENTS * 16;

/// The ranges of the store that one message moves. Their bytes lie in order in one buffer, each
/// from a multiple of 8, since an enclave must touch the host's memory in aligned words.
#[derive(Default)]
pub struct Extents {
    list: Vec<(u64, usize)>,
    bytes: usize,
}

impl Extents {
    /// The size of the buffer.
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn is_empty(&self) -> bool {
        self.list.is_empty()
    }

    pub fn has_room(&self, len: usize) -> bool {
        self.list.len() < MAX_EXTENTS && len <= MAX_TRANSFER - self.bytes
    }

    /// Adds a range that there is room for, and gives its place in the buffer.
    pub fn push(&mut self, offset: u64, len: usize) -> usize {
        match self.list.last_mut() {
            Some((start, run))
                if run.is_multiple_of(8) && start.checked_add(*run as u64) == Some(offset) =>
            {
                *run += len;
            }
            _ => self.list.push((offset, len)),
        }
        let place = self.bytes;
        self.bytes += len.next_multiple_of(8);
        place
    }

    pub fn encode(&self) -> Vec<u8> {
        wire::encode_pairs(self.list.iter().map(|&(offset, len)| (offset, len as u64)))
    }

    pub fn decode(bytes: &[u8]) -> io::Result<Self> {
        let mut extents = Self::default();
        for (offset, len) in wire::decode_pairs(bytes)? {
            let len = usize::try_from(len).ok().filter(|&len| extents.has_room(len));
            extents.push(offset, len.ok_or_else(wire::malformed)?);
        }
        Ok(extents)
    }

    /// Each range's offset, with its part of `buffer`.
    pub fn split<'a>(&self, mut buffer: &'a mut [u8]) -> io::Result<Vec<(u64, &'a mut [u8])>> {
        if buffer.len() != self.bytes {
            return Err(wire::malformed());
        }
        let mut batch = Vec::with_capacity(self.list.len());
        for &(offset, len) in &self.list {
            let (part, rest) = buffer.split_at_mut(len.next_multiple_of(8));
            batch.push((offset, &mut part[..len]));
            buffer = rest;
        }
        Ok(batch)
    }
}
