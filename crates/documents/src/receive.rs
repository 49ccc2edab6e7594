//! An answer about documents.

use std::io::{self, Write};

use oubliette_protocol::documents::{ENTRY_NAME_AT, ENTRY_ROW, NAME_HASH, Reply, Request, Verdict};
use oubliette_protocol::message::Cells;
use oubliette_protocol::{Failure, Result, SqlState, unexpected_reply};
use oubliette_spool::Fetched;
use sha2::{Digest, Sha256};

use crate::send::outgrown;
use crate::{Link, MAX_DOCUMENT_BYTES, no_such_document};

/// An answer that has been fetched whole.
pub struct Incoming {
    verdict: [u8; 5],
    entries: u64,
    blocks: u64,
    block_size: usize,
    rows: Fetched,
    /// Whether entries get their hashes, which takes longer than all else.
    pub(crate) hashes: bool,
}

/// A document in an answer.
pub struct Entry {
    /// Its name.
    pub name: String,
    /// The hash of the stored name, which need not be UTF-8. Zeros unless hashes were asked for.
    pub(crate) hash: [u8; NAME_HASH],
    size: u64,
    blocks: u32,
}

impl Incoming {
    /// Makes `request`, which has this `pad`.
    pub fn new(link: &mut dyn Link, request: Request, pad: Option<u32>) -> Result<Self> {
        let Reply::Answer { verdict, entries, blocks, block_size, first } = link.call(request)?
        else {
            return Err(unexpected_reply());
        };
        if pad.is_some_and(|pad| entries.max(blocks) > pad.into()) {
            return Err(unexpected_reply());
        }
        let total =
            u128::from(entries) * ENTRY_ROW as u128 + u128::from(blocks) * u128::from(block_size);
        let rows = Fetched::whole(total, first, || match link.call(Request::Fetch)? {
            Reply::Chunk(chunk) => Ok(chunk),
            _ => Err(unexpected_reply()),
        })?;
        let (verdict, block_size) = (*verdict.0, block_size as usize);
        Ok(Self { verdict, entries, blocks, block_size, rows, hashes: false })
    }

    /// Fails if the request, which had these `names`, was refused.
    pub fn accepted(self, names: &[&str]) -> Result<Self> {
        let [verdict, place @ ..] = self.verdict;
        let name = names.get(u32::from_le_bytes(place) as usize).unwrap_or(&"");
        let is = |expected: Verdict| verdict == expected as u8;
        Err(if is(Verdict::Done) {
            return Ok(self);
        } else if is(Verdict::Missing) {
            no_such_document(name).with_help("nothing was changed")
        } else if is(Verdict::Exists) {
            let message = format!("there is already a document named {name:?}");
            Failure::new(SqlState::DUPLICATE_OBJECT, message).with_help(
                "nothing was added; keep both with --into FOLDER, or choose --replace or \
                 --skip-existing",
            )
        } else if is(Verdict::Denied) {
            let message = format!("permission denied: you may change no document named {name:?}");
            Failure::denied(message).with_help(
                "nothing was changed; the owner can grant `write` on it, or on a folder around it",
            )
        } else if is(Verdict::Inherited) {
            let message = format!("a grant on a folder around {name:?} gives the user more");
            Failure::new(SqlState::NOT_IN_PREREQUISITE_STATE, message)
                .with_help("nothing was changed; lower the grant on that folder first")
        } else if is(Verdict::TooManyResults) {
            outgrown("the results")
        } else if is(Verdict::TooManyBlocks) {
            outgrown("the documents' blocks")
        } else {
            unexpected_reply()
        })
    }

    /// How many documents an addition that was accepted has skipped.
    pub fn skipped(&self) -> u64 {
        let [_, count @ ..] = self.verdict;
        u32::from_le_bytes(count).into()
    }

    /// The documents, in the order in which they must then be [copied](Self::copy).
    pub fn entries(&mut self) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for _ in 0..self.entries {
            let (head, name) = self.rows.row(ENTRY_ROW)?.split_at(ENTRY_NAME_AT);
            let head = u128::from_le_bytes(head.try_into().map_err(|_| unexpected_reply())?);
            if head as u32 != 0 {
                let hash = if self.hashes { Sha256::digest(name) } else { Default::default() };
                let hash = std::array::from_fn(|i| hash[i]);
                let name = name.split(|byte| *byte == 0).next().unwrap_or_default();
                let name = String::from_utf8_lossy(name).into();
                entries.push(Entry {
                    name,
                    hash,
                    blocks: (head >> 32) as u32,
                    size: (head >> 64) as u64,
                });
            }
        }
        let real = entries.iter().map(|entry| u64::from(entry.blocks)).sum();
        for _ in real..self.blocks {
            self.rows.row(self.block_size)?;
        }
        Ok(entries)
    }

    /// The bytes of the next document.
    pub fn bytes(&mut self, entry: &Entry) -> Result<Cells> {
        let mut bytes = Cells::default();
        let most = u64::from(entry.blocks).saturating_mul(self.block_size as u64);
        let room = bytes.with_room(entry.size.min(most).min(MAX_DOCUMENT_BYTES) as usize);
        self.copy(entry, room)?.map_err(|_| unexpected_reply())?;
        Ok(bytes)
    }

    /// Writes the next document to `out`. The inner result is that of writing.
    pub fn copy(&mut self, entry: &Entry, out: &mut dyn Write) -> Result<io::Result<()>> {
        let (mut left, mut written) = (entry.size, Ok(()));
        for _ in 0..entry.blocks {
            let block = self.rows.row(self.block_size)?;
            let bytes = &block[..left.min(block.len() as u64) as usize];
            written = written.and_then(|()| out.write_all(bytes));
            left -= bytes.len() as u64;
        }
        Ok(written.and_then(|()| out.flush()))
    }
}
