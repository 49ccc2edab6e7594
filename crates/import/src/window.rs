//! Bytes to text, a stretch at a time.

use encoding_rs::{Decoder, DecoderResult, Encoding};
use oubliette_protocol::{Failure, Result, SqlState};
use zeroize::Zeroizing;

use crate::{BLOCK, Source};

/// Longer than the text of any row that fits a table.
pub(crate) const MAX_RECORD: usize = 1 << 20;
/// The most bytes of UTF-8 that a byte of a file becomes, with some to spare for the decoder.
const GROWTH: usize = 4;

/// A stretch of a file, as text.
pub(crate) struct Window<'a> {
    pub(crate) source: &'a Source,
    pub(crate) decoder: Decoder,
    /// It never outgrows its first capacity, so no copy of it goes unwiped.
    pub(crate) text: Zeroizing<String>,
    /// Whether the file ends where the text does.
    pub(crate) is_all: bool,
    /// Why the text cannot go on, though the file does.
    pub(crate) obstacle: Option<Failure>,
    pub(crate) bytes_read: u64,
    lines_before: u64,
}

impl<'a> Window<'a> {
    /// The start of `source`. A byte order mark overrules `encoding`, and is dropped.
    pub(crate) fn open(source: &'a Source, encoding: &'static Encoding) -> Result<Self> {
        let most = source.size.min((BLOCK + MAX_RECORD / GROWTH) as u64) as usize;
        let mut window = Self {
            source,
            decoder: encoding.new_decoder(),
            text: String::with_capacity(GROWTH * (most + GROWTH)).into(),
            is_all: false,
            obstacle: None,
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
        let block = self.source.block(self.bytes_read / BLOCK as u64)?;
        let read = block.len();
        self.bytes_read += read as u64;

        let (kept, last) = (self.text.len(), read < BLOCK);
        let room = self.decoder.max_utf8_buffer_length_without_replacement(read);
        self.text.reserve(room.unwrap_or_default());
        let (result, _) =
            self.decoder.decode_to_string_without_replacement(&block, &mut self.text, last);
        let nul = memchr::memchr(0, &self.text.as_bytes()[kept..]);
        self.text.truncate(nul.map_or(usize::MAX, |at| kept + at));
        let invalid = || format!("the text is not valid {}", self.decoder.encoding().name());
        let fault = nul.map(|_| "the text holds a NUL byte".to_owned());
        self.obstacle =
            fault.or_else(|| (result != DecoderResult::InputEmpty).then(invalid)).map(|fault| {
                Failure::new(SqlState::INVALID_CHARACTER, fault)
                    .with_help("correct it, or name the file's encoding, as in --encoding utf-16")
            });
        self.is_all = last && self.obstacle.is_none();
        Ok(())
    }

    pub(crate) fn can_slide(&self) -> bool {
        !self.is_all && self.obstacle.is_none()
    }

    /// The line of the file in which the byte at `offset` of the text lies.
    pub(crate) fn line(&self, offset: usize) -> u64 {
        1 + self.lines_before + count_lines(&self.text.as_bytes()[..offset])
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
