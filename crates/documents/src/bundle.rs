//! Reading documents, and adding them.

use std::collections::HashSet;
use std::io::Read;

use oubliette_protocol::documents::{Action, Existing, LINE_ROW, NAME_HASH};
use oubliette_protocol::message::{CHUNK_BYTES, Cells};
use oubliette_protocol::{Failure, Result, SqlState};
use oubliette_spool::{Spool, read_up_to};
use oubliette_text::{Gap, extract, normal_name};

use crate::send::{Name, Outgoing};
use crate::tokens::Tokenizer;
use crate::{bad_argument, check_name};

/// The most bytes in a document.
pub const MAX_DOCUMENT_BYTES: u64 = 1 << 30;
/// How much of a document is read at a time.
const WINDOW: usize = 4 << 20;

/// Documents that have been read, and wait to be sent.
#[derive(Default)]
pub struct Bundle {
    documents: Vec<Document>,
    /// Their names in normal form.
    names: HashSet<String>,
    contents: Tape,
    lines: Tape,
    tokenizer: Tokenizer,
    gaps: Vec<(String, Gap)>,
    /// Whether a document failed halfway.
    void: bool,
}

struct Document {
    name: String,
    /// The hash of the name under which it is stored now, if it is being indexed anew.
    former: [u8; NAME_HASH],
    size: u64,
    length: u32,
}

impl Bundle {
    /// The number of documents.
    pub fn count(&self) -> usize {
        self.documents.len()
    }

    /// The text that could not be read, each with the name of its document.
    pub fn gaps(&self) -> &[(String, Gap)] {
        &self.gaps
    }

    /// Reads `contents` to its end, as the document `name`. After any failure but that of a bad or
    /// repeated name, the bundle is void.
    pub fn read(&mut self, name: &str, contents: &mut dyn Read) -> Result<()> {
        self.admit(name)?;
        // It goes to the tape first, so that no more memory is taken than its size, and only once
        // that is known to be within the limit.
        let (start, mut bytes) = (self.contents.len, Cells::default());
        loop {
            read_up_to(contents, WINDOW, &mut bytes).map_err(|error| {
                Failure::new(SqlState::IO_ERROR, format!("cannot read {name:?}: {error}"))
            })?;
            if self.contents.len - start + bytes.len() as u64 > MAX_DOCUMENT_BYTES {
                let most = MAX_DOCUMENT_BYTES >> 30;
                let message = format!("{name:?} is over the limit of {most} GiB for a document");
                return Err(
                    Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("nothing was added")
                );
            }
            self.contents.write(&bytes)?;
            if bytes.len() < WINDOW {
                break;
            }
        }
        let size = (self.contents.len - start) as usize;
        if size > bytes.len() {
            self.contents.replay(start).next(size, &mut bytes)?;
        }
        self.index(name, [0; NAME_HASH], &bytes)
    }

    /// Takes a document that is stored under the name whose hash is `former`.
    pub(crate) fn add_stored(
        &mut self,
        name: &str,
        former: [u8; NAME_HASH],
        bytes: &[u8],
    ) -> Result<()> {
        self.admit(name)?;
        self.contents.write(bytes)?;
        self.index(name, former, bytes)
    }

    fn admit(&mut self, name: &str) -> Result<()> {
        self.check_whole()?;
        check_name(name)?;
        let normal = normal_name(name);
        check_name(&normal)?;
        if !self.names.insert(normal.into()) {
            let help = "names that differ only in Unicode normalisation are one name; rename one";
            return Err(bad_argument(format!("two documents are named {name:?}")).with_help(help));
        }
        self.void = true;
        Ok(())
    }

    /// Takes the words of the document that was last written to the tape.
    fn index(&mut self, name: &str, former: [u8; NAME_HASH], bytes: &[u8]) -> Result<()> {
        let (normal, extracted) = (normal_name(name), extract(name, bytes));
        self.gaps.extend(extracted.gaps().iter().map(|gap| (name.into(), gap.clone())));
        let length = self.tokenizer.take(&normal, extracted.text());
        self.tokenizer.lines(|row| self.lines.write(row))?;
        self.documents.push(Document {
            name: name.into(),
            former,
            size: bytes.len() as u64,
            length,
        });
        self.void = false;
        Ok(())
    }

    /// Fails if a document failed halfway, which left the bundle void.
    pub fn check_whole(&self) -> Result<()> {
        if self.void {
            let failure = bad_argument("an earlier document of this addition failed");
            return Err(failure.with_help("nothing was added"));
        }
        Ok(())
    }

    /// Adds the documents, and gives the number of those that were skipped.
    pub fn send(self, request: Outgoing, existing: Existing) -> Result<u64> {
        self.send_as(request, Action::Add, existing)
    }

    pub(crate) fn send_as(
        mut self,
        mut request: Outgoing,
        action: Action,
        existing: Existing,
    ) -> Result<u64> {
        self.encode(&mut request)?;
        // Wiping takes as long as there are real bytes, so it must not follow the reply.
        (self.contents, self.lines, self.tokenizer) = Default::default();
        let names = Vec::from_iter(self.documents.iter().map(|document| &*document.name));
        Ok(request.run_with(action, existing)?.accepted(&names)?.skipped())
    }

    fn encode(&mut self, request: &mut Outgoing) -> Result<()> {
        self.check_whole()?;
        let (mut contents, mut bytes) = (self.contents.replay(0), Cells::default());
        for document in &self.documents {
            // An empty document takes one block.
            for start in (0..document.size.max(1)).step_by(request.block_size()) {
                let len = request.block_size().min((document.size - start) as usize);
                contents.next(len, &mut bytes)?;
                request.block(start == 0, &bytes)?;
            }
        }
        if request.is_legacy() {
            let mut contents = self.contents.replay(0);
            for document in &self.documents {
                contents.next(document.size as usize, &mut bytes)?;
                self.tokenizer.take_legacy(extract(&document.name, &bytes).text());
                self.tokenizer.lines(|row| request.line(row))?;
            }
        } else {
            let mut lines = self.lines.replay(0);
            for _ in 0..self.lines.len / LINE_ROW as u64 {
                lines.next(LINE_ROW, &mut bytes)?;
                request.line(&bytes)?;
            }
        }
        for Document { name, former, size, length } in &self.documents {
            request.name(Name { text: name, former: *former, size: *size, length: *length })?;
        }
        Ok(())
    }
}

/// Bytes that are kept for later in equal chunks, so that a temporary file shows no document's size.
#[derive(Default)]
struct Tape {
    full: Spool,
    last: Cells,
    len: u64,
}

impl Tape {
    fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        self.len += bytes.len() as u64;
        while let Some((fits, rest)) = bytes.split_at_checked(CHUNK_BYTES - self.last.len()) {
            self.last.with_room(fits.len()).extend_from_slice(fits);
            self.full.push(std::mem::take(&mut self.last))?;
            bytes = rest;
        }
        self.last.with_room(bytes.len()).extend_from_slice(bytes);
        Ok(())
    }

    fn replay(&self, start: u64) -> Replay<'_> {
        Replay { tape: self, at: start, chunk: Cells::default() }
    }
}

/// Reads a tape in turn.
struct Replay<'a> {
    tape: &'a Tape,
    at: u64,
    /// The chunk that was read last.
    chunk: Cells,
}

impl Replay<'_> {
    /// Puts the next `len` bytes, which the tape must have, in place of those in `into`.
    fn next(&mut self, len: usize, into: &mut Cells) -> Result<()> {
        into.with_room(0).clear();
        let into = into.with_room(len);
        while into.len() < len {
            let (number, offset) = (self.at / CHUNK_BYTES as u64, self.at % CHUNK_BYTES as u64);
            if offset == 0 || self.chunk.is_empty() {
                let full = self.tape.full.get(number as usize)?;
                self.chunk = full.unwrap_or_else(|| self.tape.last.clone());
            }
            let rest = &self.chunk[offset as usize..];
            let count = rest.len().min(len - into.len());
            into.extend_from_slice(&rest[..count]);
            self.at += count as u64;
        }
        Ok(())
    }
}
