//! Bytes to text, a stretch at a time.

use std::io::Read;

use encoding_rs::{Decoder, DecoderResult, Encoding};
use oubliette_protocol::{Failure, Result, SqlState};
use zeroize::Zeroizing;

use crate::{Source, unreadable};

/// The bytes read at a time.
const BLOCK: usize = 256 << 10;
/// Longer than the text of any row that fits a table.
pub(crate) const MAX_RECORD: usize = 1 << 20;
/// The most bytes of UTF-8 that a byte of a file becomes, with some to spare for the decoder.
const GROWTH: usize = 4;

/// A stretch of a file, as text.
pub(crate) struct Window<'a> {
    pub(crate) name: &'a str,
    input: Box<dyn Read + 'a>,
    decoder: Decoder,
    /// Neither of these outgrows its first capacity, so no copy of it goes unwiped.
    block: Zeroizing<Vec<u8>>,
    pub(crate) text: Zeroizing<String>,
    pub(crate) beyond: Beyond,
    pub(crate) bytes_read: u64,
    lines_before: u64,
}

/// What follows the text of a window.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Beyond {
    More,
    End,
    Undecodable,
    Nul,
}

impl<'a> Window<'a> {
    /// The start of `source`. A byte order mark overrules `encoding`, and is dropped.
    pub(crate) fn open(source: &'a Source, encoding: &'static Encoding) -> Result<Self> {
        let room =
            |most: usize| source.size.saturating_add(GROWTH as u64).min(most as u64) as usize;
        let mut window = Self {
            name: &source.name,
            input: source.reader()?,
            decoder: encoding.new_decoder(),
            block: Vec::with_capacity(room(BLOCK)).into(),
            text: String::with_capacity(GROWTH * room(BLOCK + MAX_RECORD / GROWTH)).into(),
            beyond: Beyond::More,
            bytes_read: 0,
            lines_before: 0,
        };
        window.slide(0)?;
        Ok(window)
    }

    /// Drops the first `done` bytes of the text, and reads on.
    pub(crate) fn slide(&mut self, done: usize) -> Result<()> {
        self.lines_before += count_lines(&self.text.as_bytes()[..done]);
        self.text.drain(..done);
        self.block.clear();
        let read = self.input.by_ref().take(BLOCK as u64).read_to_end(&mut self.block);
        let read = read.map_err(|error| unreadable(self.name, error))?;
        self.bytes_read += read as u64;

        let (kept, last) = (self.text.len(), read < BLOCK);
        let room = self.decoder.max_utf8_buffer_length_without_replacement(read);
        self.text.reserve(room.unwrap_or_default());
        let (result, _) =
            self.decoder.decode_to_string_without_replacement(&self.block, &mut self.text, last);
        self.beyond = match result {
            DecoderResult::InputEmpty if last => Beyond::End,
            DecoderResult::InputEmpty => Beyond::More,
            _ => Beyond::Undecodable,
        };
        if let Some(at) = memchr::memchr(0, &self.text.as_bytes()[kept..]) {
            self.text.truncate(kept + at);
            self.beyond = Beyond::Nul;
        }
        Ok(())
    }

    pub(crate) fn encoding(&self) -> &'static Encoding {
        self.decoder.encoding()
    }

    /// The line of the file in which the byte at `offset` of the text lies.
    pub(crate) fn line(&self, offset: usize) -> u64 {
        1 + self.lines_before + count_lines(&self.text.as_bytes()[..offset])
    }

    /// Why the text cannot go on, unless it can or the file has ended.
    pub(crate) fn obstacle(&self) -> Option<Failure> {
        let (message, help) = match self.beyond {
            Beyond::More | Beyond::End => return None,
            Beyond::Undecodable => (
                format!("the text is not valid {}", self.encoding().name()),
                "correct it, or name the file's encoding with --encoding",
            ),
            Beyond::Nul => (
                "the text holds a NUL byte".to_owned(),
                "remove it, or name the file's encoding, as in --encoding utf-16",
            ),
        };
        Some(Failure::new(SqlState::INVALID_CHARACTER, message).with_help(help))
    }
}

/// Says of a row that has yet to end that no more of it is read.
pub(crate) fn overlong(mut failure: Failure) -> Failure {
    failure.message += &format!(", within the {} MiB that a row may take", MAX_RECORD >> 20);
    failure
}

/// Counts LF, CR LF and CR alike.
fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}
