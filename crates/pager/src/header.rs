//! The three sectors before the log: a label that never changes, and two headers used in turn.

use oubliette_device::Device;
use oubliette_primitives::{Error, MemoryId, Result};
use sha2::{Digest, Sha256};

use crate::Position;
use crate::cipher::{Cipher, Key, NONCE_LEN, Salt, Subkeys, Tag};
use crate::failure::{from_device, truncated, untrusted};
use crate::link::{Fields, Link};
use crate::page::Page;
use crate::tree::Descriptor;

/// The format that this build writes. A label names the format in which its file was made, and the
/// pages of every format so far are laid out alike.
pub const FORMAT_VERSION: u32 = 2;

pub const SECTOR: usize = 4096;
pub const LOG_START: u64 = 3 * SECTOR as u64;

const MAGIC: &[u8; 16] = b"oubliette store\n";
pub const LABEL_LEN: usize = 84;
const HEADER_LEN: usize = 168;
/// The length and the associated data of a checkpoint's header, and of a small commit's.
const FORMS: [(usize, &[u8]); 2] = [(HEADER_LEN, b"header 1"), (LONGEST_HEADER, b"header 2")];
const LONGEST_HEADER: usize = HEADER_LEN + Link::LEN;

/// The public name of a store. Every subkey depends on it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StoreId(pub [u8; 32]);

/// The name of the store on `device`, read without its key. Only opening the store proves it.
///
/// # Leakage
/// Nothing: the name is stored in the clear.
///
/// # Errors
/// [`Error::Untrusted`] if there is no intact label, and [`Error::Storage`] for a store of a later
/// format version or a failing device.
pub fn identify(device: &mut dyn Device) -> Result<StoreId> {
    let mut found = [0; LABEL_LEN];
    device.read(&mut [(0, &mut found)]).map_err(from_device)?;
    read_label(MAGIC, &found).unwrap_or_else(|| {
        Err(untrusted("this is not an Oubliette store, or its label has been changed"))
    })
}

/// Whether a file with this `start` is a store, of any format version.
///
/// # Leakage
/// Nothing: the label is stored in the clear.
pub fn is_store(start: &[u8]) -> bool {
    start.starts_with(MAGIC)
}

/// Whether `key` opens a header of store `id` on `device`, whatever the label says.
///
/// # Leakage
/// The answer.
pub fn opens(device: &mut dyn Device, id: StoreId, key: &Key) -> Result<bool> {
    Ok(latest(device, id, [key])?.is_some())
}

/// The last commit of store `id` on `device`, which a restore would replace. It is
/// [`Position::NONE`] if nothing there is known for that store, and `None` if the label names the
/// store and none of `keys` opens it.
///
/// # Leakage
/// Which keys open a header.
pub fn last_commit(device: &mut dyn Device, id: StoreId, keys: &[Key]) -> Result<Option<Position>> {
    match (latest(device, id, keys)?, identify(device)) {
        (Some(run), _) => Ok(Some(run.end())),
        (None, Ok(named)) if named == id => Ok(None),
        (None, Ok(_) | Err(Error::Untrusted(_))) => Ok(Some(Position::NONE)),
        (None, Err(error)) => Err(error),
    }
}

/// The run of the latest header that any of `keys` opens.
pub fn latest<'a>(
    device: &mut dyn Device,
    id: StoreId,
    keys: impl IntoIterator<Item = &'a Key>,
) -> Result<Option<Run>> {
    let mut runs = Vec::new();
    for key in keys {
        match Header::read(device, &mut Subkeys::new(key, id)) {
            Ok(header) => runs.push(header.run),
            Err(Error::Untrusted(_)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(runs.into_iter().max_by_key(|run| run.last))
}

/// The name in the label that `found` starts with, or `None` if there is no intact one.
pub fn read_label(magic: &[u8; 16], found: &[u8]) -> Option<Result<StoreId>> {
    let mut fields = Fields(found.strip_prefix(magic)?);
    let (version, id) = (fields.u32(), StoreId(fields.bytes()));
    found.starts_with(&label_of_version(magic, version, id)).then(|| match version {
        1..=FORMAT_VERSION => Ok(id),
        _ => Err(Error::Storage(format!(
            "the file has format version {version}, and this program reads only up to version \
             {FORMAT_VERSION}; open it with a newer Oubliette"
        ))),
    })
}

pub fn label(magic: &[u8; 16], id: StoreId) -> Vec<u8> {
    label_of_version(magic, FORMAT_VERSION, id)
}

/// The checksum tells a later format from a damaged version number.
fn label_of_version(magic: &[u8; 16], version: u32, id: StoreId) -> Vec<u8> {
    let mut label = [&magic[..], &version.to_le_bytes(), &id.0].concat();
    label.extend(Sha256::digest(&label));
    label
}

/// Also makes room for the headers, if the device is too short to have any.
pub fn write_label(device: &mut dyn Device, id: StoreId) -> Result<()> {
    let (mut sectors, size) = (label(MAGIC, id), device.size().map_err(from_device)?);
    sectors.resize(if size < LOG_START { LOG_START as usize } else { SECTOR }, 0);
    device.write(&[(0, &sectors)]).map_err(from_device)
}

/// The commits that one opening of the store made.
#[derive(Clone, Copy, Default)]
pub struct Run {
    pub writer: Salt,
    pub first: u64,
    pub last: u64,
}

impl Run {
    pub const LEN: usize = 32;

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.writer);
        out.extend(self.first.to_le_bytes());
        out.extend(self.last.to_le_bytes());
    }

    pub fn decode(fields: &mut Fields) -> Self {
        Self { writer: fields.bytes(), first: fields.u64(), last: fields.u64() }
    }
}

/// The state of the log at a commit.
#[derive(Clone, Copy, Default)]
pub struct Extent {
    pub table: Link,
    pub cursor: u64,
    pub len: u64,
}

/// The root of one commit.
#[derive(Clone, Copy, Default)]
pub struct Header {
    pub run: Run,
    pub directory: Descriptor,
    pub lineage: Descriptor,
    pub extent: Extent,
    pub root: Option<MemoryId>,
    pub first_vacancy: u32,
    /// The last redo record since the checkpoint that the rest describes, if there is one.
    pub redo: Link,
}

impl Header {
    /// The later of the two headers, or the only one that is intact.
    pub fn read(device: &mut dyn Device, subkeys: &mut Subkeys) -> Result<Self> {
        let [mut even, mut odd] = [[0; NONCE_LEN + LONGEST_HEADER + size_of::<Tag>()]; 2];
        device.read(&mut [(place(0), &mut even), (place(1), &mut odd)]).map_err(from_device)?;
        let mut intact = Vec::from_iter([even, odd].into_iter().filter_map(|sealed| {
            FORMS.into_iter().find_map(|(len, context)| {
                let (record, tag) = sealed.split_at(NONCE_LEN + len);
                let plain = &mut [0; LONGEST_HEADER][..len];
                subkeys.open(context, record, Fields(tag).bytes(), plain).ok()?;
                Some(Self::decode(&mut Fields(plain)))
            })
        }));
        intact.sort_by_key(|header| header.run.last);
        while let Some(header) = intact.pop() {
            // Only the later one can have been cut short by a crash.
            if intact.is_empty() || header.is_whole(device, subkeys)? {
                return Ok(header);
            }
        }
        Err(untrusted("the key is not this store's, or the store has been changed"))
    }

    /// Whether the redo record that was synced together with the header is there.
    fn is_whole(&self, device: &mut dyn Device, subkeys: &mut Subkeys) -> Result<bool> {
        if self.redo.is_hole() {
            return Ok(true);
        }
        let (mut record, mut plain) =
            (vec![0; self.redo.len()], Page::zeroed(self.redo.plain_len()));
        match device.read(&mut [(LOG_START + self.redo.offset(), &mut record)]) {
            Ok(()) => Ok(subkeys.open(&[], &record, self.redo.tag, &mut plain).is_ok()),
            Err(oubliette_device::Error::PastEnd) => Ok(false),
            Err(error) => Err(from_device(error)),
        }
    }

    /// Writes the header and makes it durable.
    pub fn write(&self, device: &mut dyn Device, cipher: &mut Cipher) -> Result<()> {
        let (mut sector, (len, context)) = ([0; SECTOR], FORMS[usize::from(!self.redo.is_hole())]);
        let tag = cipher.seal(context, &self.encode()[..len], &mut sector[..NONCE_LEN + len])?;
        sector[NONCE_LEN + len..][..tag.len()].copy_from_slice(&tag);
        let place = place(self.run.last);
        device.write(&[(place, &sector)]).and_then(|()| device.sync()).map_err(|error| {
            // After a failed sync, Linux goes on showing a sector that it will never write. The next
            // opener must not build on that.
            let _ = device.write(&[(place, &[0; SECTOR])]);
            from_device(error)
        })
    }

    /// Fails if the device is shorter than it was at this commit.
    pub fn check_size(&self, device: &mut dyn Device) -> Result<()> {
        let size = device.size().map_err(from_device)?;
        if size < LOG_START + self.extent.len { Err(truncated()) } else { Ok(()) }
    }

    /// Zeroes the other header.
    pub fn erase_other(&self, device: &mut dyn Device) -> Result<()> {
        device.write(&[(place(self.run.last + 1), &[0; SECTOR])]).map_err(from_device)
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(LONGEST_HEADER);
        self.run.encode(&mut out);
        self.directory.encode(&mut out);
        self.lineage.encode(&mut out);
        self.extent.table.encode(&mut out);
        out.extend(self.extent.cursor.to_le_bytes());
        out.extend(self.extent.len.to_le_bytes());
        out.extend(self.root.map_or(0, |root| root.0).to_le_bytes());
        out.extend(u64::from(self.first_vacancy).to_le_bytes());
        self.redo.encode(&mut out);
        out
    }

    fn decode(fields: &mut Fields) -> Self {
        Self {
            run: Run::decode(fields),
            directory: Descriptor::decode(fields),
            lineage: Descriptor::decode(fields),
            extent: Extent { table: Link::decode(fields), cursor: fields.u64(), len: fields.u64() },
            root: Some(MemoryId(fields.u64())).filter(|root| root.0 != 0),
            first_vacancy: fields.u64() as u32,
            redo: Link::decode(fields),
        }
    }
}

fn place(generation: u64) -> u64 {
    (1 + generation % 2) * SECTOR as u64
}
