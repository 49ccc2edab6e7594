//! Bytes to text, a stretch at a time.

use std::io::Read;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_16BE, UTF_16LE};
use oubliette_protocol::{Failure, Result, SqlState};
use zeroize::Zeroizing;

use crate::{Source, malformed, unreadable};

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
                "remove it, or name the file's encoding with --encoding",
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

/// The encoding that the first bytes show, if they do. Fails for well-known files that are no text.
pub(crate) fn evident_encoding(source: &Source) -> Result<Option<&'static Encoding>> {
    let mut start = Zeroizing::new(Vec::with_capacity(256));
    let read = source.reader()?.take(256).read_to_end(&mut start);
    read.map_err(|error| unreadable(&source.name, error))?;
    let refuse = |what, help: &str| {
        Err(malformed(format!("the file is {what}")).with_help(help).at(&source.name))
    };
    match start[..] {
        [b'P', b'K', 3, 4, ..] | [0xD0, 0xCF, 0x11, 0xE0, ..] => {
            refuse("a workbook or an archive", "save the sheet as CSV, or unpack the archive")
        }
        [0x1F, 0x8B, ..] | [0x28, 0xB5, 0x2F, 0xFD, ..] | [0xFD, b'7', b'z', ..] => {
            refuse("compressed", "unpack it into a pipe, and give - as the file")
        }
        _ => {
            // Delimiters, digits and line ends have a zero byte in UTF-16, whatever the language.
            let zeros = |first| start.iter().skip(first).step_by(2).filter(|b| **b == 0).count();
            let leads =
                |side: usize| zeros(side) > (2 * zeros(1 - side)).max(start.len() / 16).max(1);
            let unmarked = [UTF_16BE, UTF_16LE].into_iter().zip(0..).find(|(_, at)| leads(*at));
            Ok(Encoding::for_bom(&start).map(|(marked, _)| marked).or(unmarked.map(|(it, _)| it)))
        }
    }
}

/// Whether most of what is not ASCII is UTF-8, so that no other encoding would read it rightly.
pub(crate) fn is_mostly_utf8(source: &Source) -> Result<bool> {
    let (mut input, mut block) = (source.reader()?, Zeroizing::new(Vec::with_capacity(BLOCK)));
    let (mut valid, mut invalid) = (0, 0);
    loop {
        block.clear();
        let read = input.by_ref().take(BLOCK as u64).read_to_end(&mut block);
        if read.map_err(|error| unreadable(&source.name, error))? == 0 {
            return Ok(valid >= invalid);
        }
        for chunk in block.utf8_chunks() {
            valid += chunk.valid().chars().filter(|character| !character.is_ascii()).count();
            invalid += usize::from(!chunk.invalid().is_empty());
        }
    }
}

/// Counts LF, CR LF and CR alike.
fn count_lines(bytes: &[u8]) -> u64 {
    let lone_returns =
        memchr::memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr::memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}
