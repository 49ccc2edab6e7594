use crate::cipher::{NONCE_LEN, Tag};

const LEN_BITS: u32 = 20;
/// One past the last offset that a link can hold.
pub const MAX_OFFSET: u64 = 1 << (64 - LEN_BITS);

/// Where a record lies in the log, and the tag that it must have. The default is a hole: all zeros.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Link {
    place: u64,
    pub tag: Tag,
}

impl Link {
    pub const LEN: usize = 24;

    pub fn new(offset: u64, len: usize, tag: Tag) -> Self {
        Self { place: offset << LEN_BITS | len as u64, tag }
    }

    pub fn is_hole(&self) -> bool {
        self.place == 0
    }

    pub fn offset(&self) -> u64 {
        self.place >> LEN_BITS
    }

    pub fn len(&self) -> usize {
        (self.place % (1 << LEN_BITS)) as usize
    }

    pub fn plain_len(&self) -> usize {
        self.len().saturating_sub(NONCE_LEN)
    }

    pub fn encode(&self, out: &mut Vec<u8>) {
        out.extend(self.place.to_le_bytes());
        out.extend(self.tag);
    }

    pub fn decode(fields: &mut Fields) -> Self {
        Self { place: fields.u64(), tag: fields.bytes() }
    }
}

/// Reads little-endian fields in turn. Those past the end are zero, as in a trimmed record.
pub struct Fields<'a>(pub &'a [u8]);

impl Fields<'_> {
    pub fn bytes<const N: usize>(&mut self) -> [u8; N] {
        let (field, rest) = self.0.split_first_chunk().unwrap_or((&[0; N], &[]));
        self.0 = rest;
        *field
    }

    pub fn u32(&mut self) -> u32 {
        u32::from_le_bytes(self.bytes())
    }

    pub fn u64(&mut self) -> u64 {
        u64::from_le_bytes(self.bytes())
    }
}
