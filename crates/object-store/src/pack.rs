//! Packs: the objects that hold a device's bytes, in blocks that each end in a checksum.
//!
//! The checksums tell a damaged cache from a damaged store. They have no key, and prove nothing.

use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

pub(crate) const FOLDER: &str = "packs";

/// The most bytes of the device in one pack.
pub(crate) const CAPACITY: usize = 1024 * PAYLOAD;
/// The size of a full one.
pub(crate) const LARGEST: u64 = 1024 * BLOCK as u64;

const BLOCK: usize = 2048;
const PAYLOAD: usize = BLOCK - size_of::<u32>();

/// One opening of a store for writing.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct WriterId {
    /// The number of the manifest by which it took over.
    pub epoch: u64,
    /// Random, so that no name is used again, even by a new store in the place of a deleted one.
    pub salt: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct PackId {
    pub number: u64,
    pub writer: WriterId,
}

impl PackId {
    pub fn name(self) -> String {
        format!("{:x}-{:x}-{:016x}", self.number, self.writer.epoch, self.writer.salt)
    }

    pub fn parse(name: &str) -> Option<Self> {
        let mut parts = name.split('-').map(|part| u64::from_str_radix(part, 16).ok());
        let [number, epoch, salt] = [(); 3].map(|()| parts.next().flatten());
        let id = Self { number: number?, writer: WriterId { epoch: epoch?, salt: salt? } };
        (id.name() == name).then_some(id)
    }

    pub fn path(self) -> String {
        format!("{FOLDER}/{}", self.name())
    }

    fn checksum(self, block: usize, payload: &[u8]) -> [u8; 4] {
        let seed = self.writer.salt.wrapping_add(self.number << 10 | block as u64);
        let mut hasher = crc32fast::Hasher::new_with_initial(seed as u32);
        hasher.update(payload);
        hasher.finalize().to_le_bytes()
    }

    /// The object for these bytes.
    pub fn frame(self, bytes: &[u8]) -> Bytes {
        let mut object = Vec::with_capacity(bytes.len().div_ceil(PAYLOAD) * BLOCK);
        for (block, payload) in bytes.chunks(PAYLOAD).enumerate() {
            let start = object.len();
            object.extend_from_slice(payload);
            object.resize(start + PAYLOAD, 0);
            object.extend(self.checksum(block, &object[start..]));
        }
        object.into()
    }

    /// Fills `into` with the pack's bytes from `start`, out of the `blocks` that [`span`] names.
    /// It fails if they are damaged.
    pub fn unframe(self, blocks: &[u8], start: usize, mut into: &mut [u8]) -> Option<()> {
        let mut skipped = start % PAYLOAD;
        for (at, block) in blocks.chunks_exact(BLOCK).enumerate() {
            let (payload, checksum) = block.split_at(PAYLOAD);
            (self.checksum(start / PAYLOAD + at, payload) == checksum).then_some(())?;
            let part = into.split_off_mut(..into.len().min(PAYLOAD - skipped))?;
            part.copy_from_slice(&payload[std::mem::take(&mut skipped)..][..part.len()]);
        }
        into.is_empty().then_some(())
    }

    /// As [`unframe`](Self::unframe), out of the whole object.
    pub fn read(self, object: &[u8], start: usize, into: &mut [u8]) -> Option<()> {
        self.unframe(object.get(span(start, into.len()))?, start, into)
    }
}

/// Where an object has the blocks of these bytes.
pub(crate) fn span(start: usize, len: usize) -> Range<usize> {
    start / PAYLOAD * BLOCK..(start + len).div_ceil(PAYLOAD) * BLOCK
}
