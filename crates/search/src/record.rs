//! The record from which the documents are opened again.

use oubliette_primitives::state::Record;
use oubliette_primitives::{Byte, MemoryId, Persistent, Result};
use oubliette_protocol::documents::DEFAULT_PAD_LIMIT;

use crate::collection::NUMBERS;
use crate::context::DAMAGED;
use crate::directory::Counts;
use crate::gauge::LEAST_CAPACITY;

const KIND: &[u8; 8] = b"docs  02";
/// The first release's record, which has no [`Ledger`].
const FIRST_KIND: &[u8; 8] = b"docs  01";
/// The record starts with the layout and the fill, which can then be told without opening an ORAM.
pub(crate) const SUMMARY: usize = 7;
const STRUCTURES: usize = SUMMARY + NUMBERS;

/// What the owner has allowed, and what requests have left to be tidied. All of it is public.
#[derive(Clone, Copy)]
pub(crate) struct Ledger {
    /// The largest padded size that others than the owner may ask for.
    pub pad_limit: u32,
    /// The size of the largest request that made room which it may not have filled.
    pub reserved: u64,
    /// Whether something may be left of a document that was removed, replaced or skipped.
    pub has_remains: bool,
}

impl Default for Ledger {
    fn default() -> Self {
        Self { pad_limit: DEFAULT_PAD_LIMIT, reserved: 0, has_remains: false }
    }
}

/// What the record holds, beside the ledger.
pub(crate) struct Snapshot {
    pub id: MemoryId,
    pub numbers: [u64; STRUCTURES],
    pub counts: Counts,
}

impl Snapshot {
    pub fn open<S: Persistent>(space: &S, id: MemoryId) -> Result<(Record, Self, Ledger)> {
        let (record, numbers, ledger, secret);
        if Record::kind(space, id)? == *FIRST_KIND {
            (record, numbers, secret) = Record::open::<_, STRUCTURES>(space, id, FIRST_KIND)?;
            let [_, _, _, blocks, capacity, ..] = numbers;
            let reserved = if capacity > LEAST_CAPACITY { capacity } else { 0 };
            ledger = Ledger { reserved, has_remains: blocks > 0, ..Ledger::default() };
        } else {
            let all;
            (record, all, secret) = Record::open::<_, { 3 + STRUCTURES }>(space, id, KIND)?;
            let [pad_limit, reserved, has_remains, rest @ ..] = all;
            ledger =
                Ledger { pad_limit: pad_limit as u32, reserved, has_remains: has_remains != 0 };
            numbers = rest;
        }
        let counts = Counts::load(secret.get(..Counts::SIZE).ok_or(DAMAGED)?);
        Ok((record, Self { id, numbers, counts }, ledger))
    }

    pub fn save<S: Persistent>(
        space: &S,
        record: &mut Record,
        (numbers, counts): (&[u64], Counts),
        Ledger { pad_limit, reserved, has_remains }: Ledger,
    ) -> Result<Self> {
        let mut secret = [Byte::new(0); Counts::SIZE];
        counts.store(&mut secret);
        let public = [&[pad_limit.into(), reserved, has_remains.into()], numbers].concat();
        let id = record.save(space, KIND, &public, &[&secret])?;
        Ok(Self { id, numbers: numbers.try_into().map_err(|_| DAMAGED)?, counts })
    }
}
