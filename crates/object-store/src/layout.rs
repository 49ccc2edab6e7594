//! Which packs hold a device's bytes, and the manifests that record it.

use std::collections::BTreeMap;
use std::ops::Range;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::extents::{Extents, Place};
use crate::pack::{CAPACITY, PackId, WriterId};

const MARK: &[u8; 20] = b"oubliette manifest 1";

/// The changes since the manifest before. In a *whole* one, those since the device was empty.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Manifest {
    pub is_whole: bool,
    writer: WriterId,
    /// Absent from the one by which a writer takes over, which changes nothing.
    changes: Option<Changes>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Changes {
    size: u64,
    /// In order, the start and end of each range, and its new place. One without a place is zeros.
    ranges: Vec<(u64, u64, Option<Place>)>,
    /// The number, writer and length of each pack that was closed.
    closed: Vec<(u64, WriterId, u64)>,
    /// The pack that is being filled. The bytes that it has gained follow the manifest's fields.
    open: u64,
}

impl Manifest {
    pub fn fence(writer: WriterId) -> Bytes {
        Self { writer, ..Self::default() }.encode(&[])
    }

    fn encode(&self, gained: &[u8]) -> Bytes {
        // Numbers and lists always encode into a vector.
        let fields = cbor4ii::serde::to_vec(Vec::new(), self).unwrap_or_default();
        let mut bytes = [MARK, &(fields.len() as u64).to_le_bytes()[..], &fields, gained].concat();
        bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
        bytes.into()
    }

    /// The manifest, and the bytes that its open pack has gained.
    pub fn decode(bytes: &Bytes) -> Option<(Self, Bytes)> {
        let (body, checksum) = bytes.split_last_chunk()?;
        (crc32fast::hash(body).to_le_bytes() == *checksum).then_some(())?;
        let (len, rest) = body.strip_prefix(MARK)?.split_first_chunk()?;
        let (fields, gained) = rest.split_at_checked(u64::from_le_bytes(*len).try_into().ok()?)?;
        Some((cbor4ii::serde::from_slice(fields).ok()?, bytes.slice_ref(gained)))
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Pack {
    pub writer: WriterId,
    pub len: u64,
    /// How many of its bytes are in use.
    pub live: u64,
}

#[derive(Default)]
pub(crate) struct Layout {
    pub size: u64,
    pub extents: Extents,
    /// By their numbers, with the open one.
    pub packs: BTreeMap<u64, Pack>,
    pub open: u64,
    pub open_bytes: Vec<u8>,
    /// The bytes in all packs, and those of them that are in use.
    pub stored: u64,
    pub live: u64,
    /// What no manifest has yet, unless that is better told by a whole one.
    unsaved: Option<Changes>,
    /// How many of the open pack's bytes are in manifests.
    saved_len: usize,
}

impl Layout {
    pub fn id(&self, number: u64) -> Option<PackId> {
        let closed = self.packs.get(&number).filter(|_| number != self.open);
        closed.map(|pack| PackId { number, writer: pack.writer })
    }

    /// Gives `range` a new place, or none. Says whether it had one.
    pub fn set(&mut self, range: Range<u64>, place: Option<Place>) -> bool {
        let former = self.extents.remove(range.clone());
        for (part, place) in &former {
            self.packs.entry(place.pack).or_default().live -= part.end - part.start;
            self.live -= part.end - part.start;
        }
        if let Some(place) = place {
            self.extents.insert(range.clone(), place);
            self.packs.entry(place.pack).or_default().live += range.end - range.start;
            self.live += range.end - range.start;
        }
        if let Some(unsaved) = &mut self.unsaved
            && (place.is_some() || !former.is_empty())
        {
            unsaved.ranges.push((range.start, range.end, place));
            if unsaved.ranges.len() > self.extents.len() + 1024 {
                self.unsaved = None;
            }
        }
        !former.is_empty()
    }

    /// Takes in as many of the `bytes` at `start` as the open pack has room for, and says how many.
    pub fn append(&mut self, start: u64, bytes: &[u8]) -> usize {
        let len = bytes.len().min(CAPACITY - self.open_bytes.len());
        let place = Place { pack: self.open, offset: self.open_bytes.len() as u64 };
        self.set(start..start + len as u64, Some(place));
        self.gain(&bytes[..len]);
        len
    }

    fn gain(&mut self, bytes: &[u8]) {
        self.open_bytes.extend_from_slice(bytes);
        self.set_len(self.open, self.open_bytes.len() as u64);
    }

    fn set_len(&mut self, number: u64, len: u64) {
        let pack = self.packs.entry(number).or_default();
        self.stored = self.stored - std::mem::replace(&mut pack.len, len) + len;
    }

    /// Starts a new pack, and gives the object for the last.
    pub fn close(&mut self, writer: WriterId) -> (PackId, Bytes) {
        let (id, len) = (PackId { number: self.open, writer }, self.open_bytes.len() as u64);
        let object = id.frame(&self.open_bytes);
        self.packs.entry(id.number).or_default().writer = writer;
        self.unsaved.iter_mut().for_each(|it| it.closed.push((id.number, writer, len)));
        self.open_bytes.clear();
        (self.open, self.saved_len) = (self.open + 1, 0);
        (id, object)
    }

    pub fn needs_whole(&self) -> bool {
        self.unsaved.is_none()
    }

    pub fn is_saved(&self) -> bool {
        self.unsaved.as_ref().is_some_and(|it| it.size == self.size && it.ranges.is_empty())
    }

    /// The next manifest. A whole one forgets the packs that are not in use.
    pub fn save(&mut self, writer: WriterId, is_whole: bool) -> Bytes {
        let changes = self.unsaved.take().filter(|_| !is_whole).unwrap_or_else(|| {
            self.packs.retain(|number, pack| pack.live > 0 || *number == self.open);
            (self.stored, self.saved_len) = (self.packs.values().map(|it| it.len).sum(), 0);
            let extents = self.extents.within(0..u64::MAX);
            Changes {
                ranges: extents.map(|(range, at)| (range.start, range.end, Some(at))).collect(),
                closed: self
                    .packs
                    .range(..self.open)
                    .map(|(n, it)| (*n, it.writer, it.len))
                    .collect(),
                ..Changes::default()
            }
        });
        let changes = Some(Changes { size: self.size, open: self.open, ..changes });
        let manifest = Manifest { is_whole, writer, changes };
        let bytes = manifest.encode(&self.open_bytes[self.saved_len..]);
        self.mark_saved();
        bytes
    }

    fn mark_saved(&mut self) {
        self.unsaved = Some(Changes { size: self.size, ..Changes::default() });
        self.saved_len = self.open_bytes.len();
    }

    /// Makes the changes of the next manifest, unless no writer could have made them.
    pub fn replay(&mut self, manifest: Manifest, gained: &[u8]) -> Option<()> {
        let Some(Changes { size, ranges, closed, open }) = manifest.changes else {
            return Some(());
        };
        let fits = |start: u64, len: u64| start.saturating_add(len) <= CAPACITY as u64;
        if manifest.is_whole {
            *self = Self::default();
        } else if self.needs_whole() || open < self.open {
            return None;
        }
        for (number, writer, len) in closed {
            (number < open && fits(0, len)).then(|| self.set_len(number, len))?;
            self.packs.entry(number).or_default().writer = writer;
        }
        if std::mem::replace(&mut self.open, open) != open {
            self.open_bytes.clear();
        }
        (open < 1 << 50 && fits(self.open_bytes.len() as u64, gained.len() as u64))
            .then(|| self.gain(gained))?;
        for (start, end, place) in ranges {
            let len = end.checked_sub(start).filter(|len| *len > 0)?;
            let exists = place.is_none_or(|it| it.pack <= open && fits(it.offset, len));
            exists.then(|| self.set(start..end, place))?;
        }
        self.size = size;
        self.mark_saved();
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_names_no_pack_that_has_yet_to_be_opened() {
        let replays = |closed: u64, pack: u64, open: u64| {
            let mut layout = Layout { open: 2, ..Layout::default() };
            layout.mark_saved();
            let ranges = vec![(0, 1, Some(Place { pack, offset: 0 }))];
            let closed = vec![(closed, WriterId::default(), 1)];
            let changes = Some(Changes { size: 1, ranges, closed, open });
            layout.replay(Manifest { changes, ..Manifest::default() }, &[]).is_some()
        };
        assert!(replays(2, 3, 3));
        assert!(!replays(3, 3, 3) && !replays(2, u64::MAX, 3) && !replays(0, 0, 1));
    }
}
