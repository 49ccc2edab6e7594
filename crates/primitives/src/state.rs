//! The record in which a stored structure keeps its state.
//!
//! A record is an eight-byte kind, then the public numbers, then the secret bytes. The last
//! byte of the kind is its version.

use crate::{Buffer, Byte, Error, Memory, MemoryId, Persistent, Result, SecretBytes, as_secret};

const WRONG_KIND: Error = Error::Invalid("that memory holds another kind of structure");
const OTHER_VERSION: &str =
    "the store holds a structure of another version; open it with a newer Oubliette";

/// The place of one structure's record. It takes no room until it is first saved.
#[derive(Default)]
pub struct Record(Option<MemoryId>);

impl Record {
    /// Writes the record, and gives its name.
    pub fn save<S: Persistent>(
        &mut self,
        space: &S,
        kind: &[u8; 8],
        public: &[u64],
        secret: &[&[Byte]],
    ) -> Result<MemoryId> {
        let mut memory = match self.0 {
            Some(id) => space.open(id)?,
            None => space.create(0, 0)?,
        };
        let id = *self.0.insert(space.id(&memory));
        let numbers = public.iter().flat_map(|number| number.to_le_bytes());
        let head: alloc::vec::Vec<u8> = kind.iter().copied().chain(numbers).collect();
        let parts = || core::iter::once(as_secret(&head)).chain(secret.iter().copied());
        memory.resize(parts().map(|part| part.len() as u64).sum())?;
        let mut start = 0;
        for part in parts() {
            memory.write(start, part)?;
            start += part.len() as u64;
        }
        Ok(id)
    }

    /// Reads a record of the given kind: its place, its public numbers and its secret bytes.
    pub fn open<S: Persistent, const N: usize>(
        space: &S,
        id: MemoryId,
        kind: &[u8; 8],
    ) -> Result<(Self, [u64; N], Buffer)> {
        let mut memory = space.open(id)?;
        let mut head = Buffer::zeroed(8 + 8 * N)?;
        // Another version may have fewer numbers.
        let present = memory.len().min(head.len() as u64) as usize;
        memory.read(0, &mut head[..present])?;
        // Under a wrong name these bytes may be anything, so only the verdicts are made public.
        let differs = |len: usize| {
            !head[..len].equals(as_secret(&kind[..len])).declassify("whether a request failed")
        };
        if differs(7) {
            return Err(WRONG_KIND);
        }
        if differs(8) {
            return Err(Error::Storage(OTHER_VERSION.into()));
        }
        let rest = memory.len().checked_sub(head.len() as u64).ok_or(WRONG_KIND)?;
        let mut secret = Buffer::zeroed(usize::try_from(rest).map_err(|_| Error::OutOfMemory)?)?;
        memory.read(head.len() as u64, &mut secret)?;
        let public = core::array::from_fn(|i| public_word(&head[8 + 8 * i..]));
        Ok((Self(Some(id)), public, secret))
    }

    /// The kind of the record of that name, which must be a record: its first bytes are made public.
    pub fn kind<S: Persistent>(space: &S, id: MemoryId) -> Result<[u8; 8]> {
        let mut kind = [Byte::new(0); 8];
        match space.open(id)?.read(0, &mut kind) {
            Err(Error::OutOfRange) => Err(WRONG_KIND),
            read => read.map(|()| public_word(&kind).to_le_bytes()),
        }
    }

    /// Frees the record, if it was ever saved.
    pub fn destroy<S: Persistent>(self, space: &S) -> Result<()> {
        self.0.map_or(Ok(()), |id| space.free(space.open(id)?))
    }
}

fn public_word(bytes: &[Byte]) -> u64 {
    bytes
        .load::<u64>(0)
        .declassify("sizes, counters and names of memories, which the host has seen")
}
