//! The list of a store's volumes, as it is saved.

use oubliette_primitives::state::Record;
use oubliette_primitives::{Error, MemoryId, Persistent, Result, SecretBytes, as_secret};
use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::volume::Shape;

const KIND: &[u8; 8] = b"volumes2";
/// The same record, of volumes that may hold overwritten blocks in their empty slots.
const UNBLANKED: &[u8; 8] = b"volumes1";
const DAMAGED: Error = Error::Invalid("the list of volumes is damaged");

/// An entry is four little-endian numbers, and then its name, padded with zeros.
const NUMBERS: usize = 4 * size_of::<u64>();
const ENTRY: usize = NUMBERS + MAX_NAME_LENGTH;

#[derive(Default)]
pub(crate) struct Catalog {
    pub entries: Vec<Entry>,
    /// The number of volumes that were ever created.
    pub created: u64,
    /// Whether the first release made it, and its volumes have not been blanked since.
    pub unblanked: bool,
    record: Record,
}

pub(crate) struct Entry {
    pub shape: Shape,
    /// How many volumes were created before it.
    pub serial: u64,
    pub saved: MemoryId,
}

impl Catalog {
    pub fn save<S: Persistent>(&mut self, space: &S) -> Result<MemoryId> {
        let mut bytes = Vec::new();
        for Entry { shape, serial, saved } in &self.entries {
            let end = bytes.len() + ENTRY;
            let numbers = [shape.blocks, shape.block_size as u64, *serial, saved.0];
            bytes.extend(numbers.into_iter().flat_map(u64::to_le_bytes).chain(shape.name.bytes()));
            bytes.resize(end, 0);
        }
        let kind = if self.unblanked { UNBLANKED } else { KIND };
        self.record.save(space, kind, &[self.created], &[as_secret(&bytes)])
    }

    pub fn open<S: Persistent>(space: &S, id: MemoryId) -> Result<Self> {
        let unblanked = Record::kind(space, id)? == *UNBLANKED;
        let (record, [created], bytes) =
            Record::open(space, id, if unblanked { UNBLANKED } else { KIND })?;
        let bytes =
            bytes.declassify("sizes, counters and names of memories, which the host has seen");
        let entries = bytes.as_chunks().0.iter().map(decode).collect::<Result<_>>()?;
        Ok(Self { entries, created, unblanked, record })
    }
}

fn decode(bytes: &[u8; ENTRY]) -> Result<Entry> {
    let (numbers, name) = bytes.split_at(NUMBERS);
    let [blocks, block_size, serial, saved] =
        std::array::from_fn(|i| u64::from_le_bytes(numbers.as_chunks().0[i]));
    let name = str::from_utf8(name).map_err(|_| DAMAGED)?.trim_end_matches('\0').into();
    let shape = Shape { name, blocks, block_size: block_size as usize };
    shape.check().map_err(|_| DAMAGED)?;
    Ok(Entry { shape, serial, saved: MemoryId(saved) })
}
