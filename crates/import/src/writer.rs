//! Rows as CSV that reads back as the same values.
//!
//! CSV has no types, so the writer says what it must in ways that no other reader minds: by quotes
//! around text that looks like something else, and by the line end of a row of NULLs.

use std::borrow::Cow;
use std::io::{self, Write};

use oubliette_protocol::{Column, Value};
use zeroize::Zeroizing;

use crate::Format;
use crate::layout::DELIMITERS;
use crate::spelling::{Missing, Spelling, Spellings, trim};

/// The most bytes of rows that wait for the header to be decided.
const MOST_HELD: usize = 256 << 10;

/// Writes a header and rows. NULL is an empty field, and the empty string is `""`.
pub struct Writer<'a> {
    out: &'a mut dyn Write,
    guards_formulas: bool,
    /// Each column's name, and what its values have shown, until the header is written.
    header: Option<Vec<(String, Shown)>>,
    held: Zeroizing<Vec<u8>>,
    looks: Looks,
}

/// Whether a reader can tell from a column's values that it is text.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Shown {
    Nothing,
    /// Only values such as `1,234`, whose quotes say nothing since they are needed anyway.
    Doubt,
    /// It can, or the column is not text.
    Enough,
}

struct Looks {
    spellings: Spellings,
    missing: Missing,
}

impl<'a> Writer<'a> {
    /// If `guards_formulas`, an apostrophe goes before each text that a spreadsheet would run.
    pub fn new(out: &'a mut dyn Write, columns: &[Column], guards_formulas: bool) -> Self {
        let start = |column: &Column| {
            (column.name.clone(), if column.ty.is_text() { Shown::Nothing } else { Shown::Enough })
        };
        let header = Some(columns.iter().map(start).collect());
        // With room for one more row, it never grows and leaves a copy.
        let held = Vec::with_capacity(2 * MOST_HELD).into();
        Self { out, guards_formulas, header, held, looks: Looks::new() }
    }

    /// Writes a row that has a value for each column. Fails as the output does.
    pub fn row(&mut self, row: &[Value]) -> io::Result<()> {
        for (at, value) in row.iter().enumerate() {
            self.held.extend((at > 0).then_some(b','));
            let Value::Text(text) = value else {
                write!(self.held, "{value}")?;
                continue;
            };
            let text = self.guarded(text);
            let misleads = self.looks.mislead(&text);
            put(&mut self.held, &text, misleads || needs_quotes(&text));
            if let Some((_, shown)) = self.header.as_mut().and_then(|header| header.get_mut(at)) {
                *shown = (*shown).max(match trim(&text) {
                    "" => Shown::Nothing,
                    text if misleads && text.contains(',') => Shown::Doubt,
                    _ => Shown::Enough,
                });
            }
        }
        // A row of bare commas is otherwise just what a spreadsheet writes for an empty row.
        let is_all_null = row.len() > 1 && row.iter().all(Value::is_null);
        self.held.extend_from_slice(if is_all_null { b"\r\n" } else { b"\n" });
        if self.held.len() >= MOST_HELD { self.release(Shown::Nothing) } else { Ok(()) }
    }

    /// Writes what is still held, and flushes the output. Fails as that does.
    pub fn finish(mut self) -> io::Result<()> {
        self.release(Shown::Doubt)?;
        self.out.flush()
    }

    /// Writes the rows so far. In the header, quotes go around the name of each text column that
    /// has shown `least` or more, and yet not enough.
    fn release(&mut self, least: Shown) -> io::Result<()> {
        if let Some(header) = self.header.take() {
            let mut line = Vec::new();
            for (at, (name, shown)) in header.iter().enumerate() {
                let name = self.guarded(name);
                line.extend((at > 0).then_some(b','));
                put(
                    &mut line,
                    &name,
                    name_needs_quotes(&name) || (least..Shown::Enough).contains(shown),
                );
            }
            line.push(b'\n');
            self.out.write_all(&line)?;
        }
        self.out.write_all(&self.held)?;
        self.held.clear();
        Ok(())
    }

    fn guarded<'t>(&self, text: &'t str) -> Cow<'t, str> {
        const OPERATORS: [char; 8] =
            ['=', '+', '-', '@', '\u{FF1D}', '\u{FF0B}', '\u{FF0D}', '\u{FF20}'];
        let runs =
            || text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(OPERATORS);
        if self.guards_formulas && runs() { format!("'{text}").into() } else { text.into() }
    }
}

impl Looks {
    fn new() -> Self {
        Self { spellings: Spellings::default(), missing: Missing::new(&Format::default()) }
    }

    /// Whether `text` could be read as something other than text.
    fn mislead(&mut self, text: &str) -> bool {
        match self.spellings.read(text) {
            Spelling::Other => self.missing.find(trim(text)).is_some(),
            Spelling::Number(read) => !read.by.iter().flatten().all(|shape| shape.is_code),
            Spelling::Boolean | Spelling::Time(_) => true,
        }
    }
}

/// Whether `text` would not even be one field, and all of it, without quotes.
pub(crate) fn needs_quotes(text: &str) -> bool {
    let is_special = |byte| DELIMITERS.contains(&byte) || matches!(byte, b'"' | b'\r' | b'\n');
    text.is_empty() || text.bytes().any(is_special) || trim(text).len() < text.len()
}

/// Likewise for a name, which may also be the start of the file.
pub(crate) fn name_needs_quotes(name: &str) -> bool {
    needs_quotes(name) || name.starts_with(['{', '[', '#', '\u{FEFF}']) || name.starts_with("sep=")
}

fn put(out: &mut Vec<u8>, text: &str, in_quotes: bool) {
    if in_quotes {
        out.push(b'"');
        out.extend_from_slice(text.replace('"', "\"\"").as_bytes());
        out.push(b'"');
    } else {
        out.extend_from_slice(text.as_bytes());
    }
}
