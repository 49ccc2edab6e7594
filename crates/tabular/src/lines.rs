//! Typed cells as delimited text, in which quotes mean text and nothing else.

use std::fmt::Display;
use std::io::{self, Read};

use oubliette_import::{DecimalMark, Format, Source};
use oubliette_protocol::message::Cells;
use oubliette_protocol::{Failure, Result, SqlState, Type};

use crate::refused;

/// More bytes than the text of any row that fits a table.
const MOST_LINE: usize = 1 << 20;

/// Some text on its way to a [`Source`].
pub(crate) struct Line {
    pub(crate) bytes: Cells,
    /// Whether the user has said that the file's text has decimal commas. Its numbers then get them too.
    has_commas: bool,
}

impl Line {
    pub(crate) fn new(format: &Format) -> Self {
        Self { bytes: Cells::default(), has_commas: format.decimal == Some(DecimalMark::Comma) }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) -> Result<()> {
        if self.bytes.len() + bytes.len() > MOST_LINE {
            let message = format!("a row is over the limit of {} MiB", MOST_LINE >> 20);
            return Err(Failure::new(SqlState::LIMIT_EXCEEDED, message));
        }
        self.bytes.with_room(bytes.len()).extend_from_slice(bytes);
        Ok(())
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.with_room(0).clear();
    }

    pub(crate) fn delimit(&mut self) -> Result<()> {
        self.push(if self.has_commas { b";" } else { b"," })
    }

    pub(crate) fn text(&mut self, text: &[u8]) -> Result<()> {
        text.split(|&byte| byte == b'"')
            .try_for_each(|part| [b"\"", part, b"\""].into_iter().try_for_each(|it| self.push(it)))
    }

    pub(crate) fn bare(&mut self, value: impl Display) -> Result<()> {
        self.push(value.to_string().as_bytes())
    }

    pub(crate) fn number(&mut self, value: impl Display) -> Result<()> {
        match self.has_commas {
            true => self.bare(value.to_string().replace('.', ",")),
            false => self.bare(value),
        }
    }
}

/// The flags that read such text. Fails if the user has set one that only delimited text has.
pub(crate) fn format(given: &Format) -> Result<Format> {
    let flags = [
        (given.encoding.is_some(), "--encoding"),
        (given.delimiter.is_some(), "--delimiter"),
        (given.quotes.is_some(), "--quote"),
        (given.escape.is_some(), "--escape"),
        (given.comment.is_some(), "--comment"),
    ];
    if let Some((_, flag)) = flags.iter().find(|(is_set, _)| *is_set) {
        return Err(refused(format!("{flag} is only for delimited text"), "leave it out"));
    }
    let mut format = given.clone();
    format.encoding = Some("utf-8".into());
    format.delimiter = Some(if Line::new(given).has_commas { ';' } else { ',' });
    format.quotes = Some(true);
    format.drop_apostrophes.get_or_insert(false);
    Ok(format)
}

/// Spools what `next` writes, a line at each call, until it writes nothing.
pub(crate) fn spool(
    name: &str,
    format: &Format,
    types: Vec<Type>,
    next: impl FnMut(&mut Line) -> Result<()>,
) -> Result<Source> {
    let mut lines = Lines { next, line: Line::new(format), read: 0, failure: None };
    let mut source = Source::spool(name, &mut lines).map_err(|it| lines.failure.unwrap_or(it))?;
    source.types = Some(types);
    Ok(source)
}

struct Lines<F> {
    next: F,
    line: Line,
    read: usize,
    failure: Option<Failure>,
}

impl<F: FnMut(&mut Line) -> Result<()>> Read for Lines<F> {
    fn read(&mut self, into: &mut [u8]) -> io::Result<usize> {
        if self.read == self.line.bytes.len() {
            self.line.clear();
            self.read = 0;
            self.failure = (self.next)(&mut self.line).err();
        }
        match self.failure {
            Some(_) => Err(io::ErrorKind::Other.into()),
            None => (&self.line.bytes[self.read..]).read(into).inspect(|read| self.read += read),
        }
    }
}
