//! A strict reader of CSV records.
//!
//! The `csv` crate will not do here: it reads `""` and an empty field alike, where one is a string
//! and the other NULL, and it takes a quote that is never closed as a field.

use std::borrow::Cow;
use std::io::Read;
use std::path::{Path, PathBuf};

use oubliette_protocol::{Failure, Result, SqlState};

use crate::{header, malformed, unreadable};

/// The bytes read at a time.
const BLOCK: usize = 256 << 10;
/// Longer than the text of any row that fits a table.
const MAX_RECORD: usize = 1 << 20;

/// The records of a file, one at a time.
pub(crate) struct Records {
    input: Box<dyn Read + Send>,
    path: PathBuf,
    /// The names of the columns, once the header is read. Every later record has as many fields.
    pub(crate) names: Vec<String>,
    /// A stretch of the file, in which the current record is `start..end`, with its line end.
    window: Vec<u8>,
    start: usize,
    end: usize,
    fields: Vec<Span>,
    /// The bytes and the lines before the window.
    bytes_before: u64,
    lines_before: u64,
    at_end: bool,
}

/// A field's place in its record, without its quotes.
#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    quoted: bool,
}

/// The fields of one record.
pub(crate) struct Record<'a> {
    text: &'a str,
    fields: &'a [Span],
}

/// Why a record could not be cut into fields.
enum Stop {
    /// The window ends inside the record, and the file may go on.
    NeedsMore,
    /// The quote at this offset is not closed within the window.
    OpenQuote(usize),
    /// The byte at this offset follows a closing quote.
    AfterQuote(usize),
}

impl Records {
    pub(crate) fn new(input: Box<dyn Read + Send>, path: &Path) -> Result<Self> {
        let mut records = Self {
            input,
            path: path.to_owned(),
            names: Vec::new(),
            window: Vec::new(),
            start: 0,
            end: 0,
            fields: Vec::new(),
            bytes_before: 0,
            lines_before: 0,
            at_end: false,
        };
        records.refill()?;
        match records.window[..] {
            [0xEF, 0xBB, 0xBF, ..] => records.end = 3,
            [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => {
                let failure = malformed("the file is in UTF-16").with_help("save it as UTF-8");
                return Err(records.in_file(failure));
            }
            _ => {}
        }
        Ok(records)
    }

    /// The bytes of the file up to the end of the current record.
    pub(crate) fn position(&self) -> u64 {
        self.bytes_before + self.end as u64
    }

    /// Moves to the next record, if there is one. A blank line is a record only in a file of one
    /// column, where it stands for NULL.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        loop {
            self.start = self.end;
            let rest = &self.window[self.start..];
            if rest.is_empty() && self.at_end {
                return Ok(false);
            }
            match cut(rest, self.at_end, &mut self.fields) {
                Ok(length) => {
                    self.end += length;
                    if !matches!(rest[0], b'\n' | b'\r') || self.names.len() == 1 {
                        return Ok(true);
                    }
                }
                Err(Stop::NeedsMore | Stop::OpenQuote(_))
                    if !self.at_end && rest.len() < MAX_RECORD =>
                {
                    self.refill()?;
                }
                Err(stop) => return Err(self.explain(stop)),
            }
        }
    }

    /// The current record. Fails unless it is UTF-8 without NUL, and as long as the header.
    pub(crate) fn record(&self) -> Result<Record<'_>> {
        let bytes = &self.window[self.start..self.end];
        let at_byte = |at: usize, message: &str| {
            let failure = Failure::new(SqlState::INVALID_CHARACTER, message);
            let field = self.fields.partition_point(|field| field.end <= at);
            self.at(at, field, failure.with_help("save the file as CSV, in UTF-8"))
        };
        let text = str::from_utf8(bytes)
            .map_err(|error| at_byte(error.valid_up_to(), "the text is not valid UTF-8"))?;
        if let Some(at) = text.find('\0') {
            return Err(at_byte(at, "the text holds a NUL byte"));
        }
        let (found, wanted) = (self.fields.len(), self.names.len());
        if wanted > 0 && found != wanted {
            let plural = if found == 1 { "" } else { "s" };
            let failure = malformed(format!(
                "the row has {found} field{plural}, but the header has {wanted}"
            ))
            .with_help("give each row a field for each column, and quote any that holds a comma");
            return Err(self.at(0, found.min(wanted), failure));
        }
        Ok(Record { text, fields: &self.fields })
    }

    /// Places `failure` at a field of the current record.
    pub(crate) fn at_field(&self, field: usize, failure: Failure) -> Failure {
        self.at(self.fields.get(field).map_or(0, |field| field.start), field, failure)
    }

    /// Places `failure` in the file as a whole.
    pub(crate) fn in_file(&self, failure: Failure) -> Failure {
        failure.at(self.path.display())
    }

    fn at(&self, offset: usize, field: usize, failure: Failure) -> Failure {
        let line = 1 + self.lines_before + count_lines(&self.window[..self.start + offset]);
        let column = self
            .names
            .get(field)
            .map_or_else(|| (field + 1).to_string(), |name| format!("{name:?}"));
        failure.at(format_args!("{}, line {line}, column {column}", self.path.display()))
    }

    fn explain(&self, stop: Stop) -> Failure {
        const QUOTING: &str = "inside a quoted field, write each quote twice";
        let (offset, failure) = match stop {
            Stop::NeedsMore => {
                (0, malformed(format!("the row is longer than {} MiB", MAX_RECORD >> 20)))
            }
            Stop::OpenQuote(at) => (at, malformed("a quote is never closed").with_help(QUOTING)),
            Stop::AfterQuote(at) => {
                let delimiter = header::other_delimiter(&self.window[self.start + at..][..1]);
                (
                    at,
                    delimiter.unwrap_or_else(|| {
                        malformed("text follows a closing quote").with_help(QUOTING)
                    }),
                )
            }
        };
        self.at(offset, self.fields.len(), failure)
    }

    /// Drops the records that are done from the window, and reads on.
    fn refill(&mut self) -> Result<()> {
        self.bytes_before += self.start as u64;
        self.lines_before += count_lines(&self.window[..self.start]);
        self.window.drain(..self.start);
        (self.start, self.end) = (0, 0);
        self.window.reserve(BLOCK);
        let read = self.input.by_ref().take(BLOCK as u64).read_to_end(&mut self.window);
        self.at_end = read.map_err(|error| unreadable(&self.path, error))? < BLOCK;
        Ok(())
    }
}

impl<'a> Record<'a> {
    pub(crate) fn len(&self) -> usize {
        self.fields.len()
    }

    /// The text of a field, or `None` if it is empty and has no quotes.
    pub(crate) fn get(&self, field: usize) -> Option<Cow<'a, str>> {
        let Span { start, end, quoted } = self.fields[field];
        match &self.text[start..end] {
            "" if !quoted => None,
            text if quoted && text.contains('"') => Some(text.replace("\"\"", "\"").into()),
            text => Some(text.into()),
        }
    }

    pub(crate) fn is_quoted(&self, field: usize) -> bool {
        self.fields[field].quoted
    }
}

/// Finds the fields of the record that `bytes` starts with, and gives its length.
fn cut(bytes: &[u8], at_end: bool, fields: &mut Vec<Span>) -> Result<usize, Stop> {
    fields.clear();
    let mut at = 0;
    loop {
        let quoted = bytes.get(at) == Some(&b'"');
        let start = at + usize::from(quoted);
        let end = match quoted {
            true => closing_quote(bytes, start).ok_or(Stop::OpenQuote(at))?,
            false => {
                at + bytes[at..]
                    .iter()
                    .take_while(|byte| !matches!(byte, b',' | b'\n' | b'\r'))
                    .count()
            }
        };
        at = end + usize::from(quoted);
        let line_end = match bytes[at..] {
            [b',', ..] => None,
            [] | [b'\r'] if !at_end => return Err(Stop::NeedsMore),
            [] => Some(0),
            [b'\r', b'\n', ..] => Some(2),
            [b'\r' | b'\n', ..] => Some(1),
            _ => return Err(Stop::AfterQuote(at)),
        };
        fields.push(Span { start, end, quoted });
        match line_end {
            Some(length) => return Ok(at + length),
            None => at += 1,
        }
    }
}

fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += bytes[at..].iter().position(|&byte| byte == b'"')?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// Counts LF, CR LF and CR alike.
fn count_lines(bytes: &[u8]) -> u64 {
    let ends =
        |before: u8, byte: u8| u32::from((byte == b'\r') | ((byte == b'\n') & (before != b'\r')));
    let Some((&first, rest)) = bytes.split_first() else { return 0 };
    let later: u32 = bytes.iter().zip(rest).map(|(&before, &byte)| ends(before, byte)).sum();
    (ends(0, first) + later).into()
}
