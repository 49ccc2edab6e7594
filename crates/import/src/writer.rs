//! Rows as CSV that reads back as the same values.
//!
//! CSV has no types, so the writer says what it must in ways that no other reader minds: by quotes
//! around text that looks like something else, and by the line end of a row in which quotes
//! cannot say it.

use std::borrow::Cow;
use std::io::{self, Write};

use oubliette_protocol::{Column, Failure, Value};
use zeroize::Zeroizing;

use crate::layout::DELIMITERS;
use crate::spelling::{Missing, Spelling, is_total, trim};
use crate::{Format, ambiguous};

/// The most bytes of rows that wait to be written.
const MOST_HELD: usize = 256 << 10;

/// Writes a header and rows. NULL is an empty field, and the empty string is `""`.
pub struct Writer<'a> {
    out: &'a mut dyn Write,
    guards_formulas: bool,
    held: Zeroizing<Vec<u8>>,
    missing: Missing,
    escaped: u64,
}

impl<'a> Writer<'a> {
    /// If `guards_formulas`, an apostrophe goes before each text that a spreadsheet would run.
    pub fn new(out: &'a mut dyn Write, columns: &[Column], guards_formulas: bool) -> Self {
        // With room for one more row, it never grows and leaves a copy.
        let held = Vec::with_capacity(2 * MOST_HELD).into();
        let missing = Missing::new(&Format::default());
        let mut writer = Self { out, guards_formulas, held, missing, escaped: 0 };
        for (at, column) in columns.iter().enumerate() {
            let name = writer.guarded(&column.name);
            writer.held.extend((at > 0).then_some(b','));
            put(&mut writer.held, &name, name_needs_quotes(&name));
        }
        writer.held.push(b'\n');
        writer
    }

    /// Writes a row that has a value for each column. Fails as the output does.
    pub fn row(&mut self, row: &[Value]) -> io::Result<()> {
        // A row of bare commas is otherwise just what a spreadsheet writes for an empty row.
        let mut is_marked =
            row.len() > 1 && row.iter().all(|it| it.is_null() || it.as_str() == Some(""));
        for (at, value) in row.iter().enumerate() {
            self.held.extend((at > 0).then_some(b','));
            let (Value::Text(text) | Value::Json(text)) = value else {
                write!(self.held, "{value}")?;
                continue;
            };
            // JSON is no formula, and would be no JSON with an apostrophe.
            let text =
                if matches!(value, Value::Text(_)) { self.guarded(text) } else { text.into() };
            let misleads = self.misleads(&text);
            let is_odd = misleads || is_total(&text) || is_escaped(&text) && !self.guards_formulas;
            put(&mut self.held, &text, is_odd || needs_quotes(&text));
            // The quotes around `1,234` say nothing, since they are needed anyway.
            is_marked |= misleads && text.contains(',');
        }
        self.held.extend_from_slice(if is_marked { b"\r\n" } else { b"\n" });
        if self.held.len() >= MOST_HELD {
            self.out.write_all(&self.held)?;
            self.held.clear();
        }
        Ok(())
    }

    /// Writes what is still held, flushes the output, and gives the number of texts and names that
    /// got an apostrophe. Fails as the output does.
    pub fn finish(self) -> io::Result<u64> {
        self.out.write_all(&self.held)?;
        self.out.flush().map(|()| self.escaped)
    }

    fn guarded<'t>(&mut self, text: &'t str) -> Cow<'t, str> {
        let is_guarded = self.guards_formulas && is_formula(text);
        self.escaped += u64::from(is_guarded);
        if is_guarded { format!("'{text}").into() } else { text.into() }
    }

    /// Whether `text` could be read as something other than text.
    fn misleads(&self, text: &str) -> bool {
        match Spelling::of(text, &Format::default()) {
            Spelling::Other => self.missing.find(trim(text)).is_some(),
            Spelling::Number(read) => !read.by.iter().flatten().all(|shape| shape.is_code),
            Spelling::Boolean | Spelling::Time(_) => true,
        }
    }
}

/// Whether a spreadsheet would run `text`, but for any apostrophes before it. Those texts get one
/// more, so that dropping one gives each text back.
pub fn is_formula(text: &str) -> bool {
    const SIGNS: [char; 8] = ['=', '+', '-', '@', '\u{FF1D}', '\u{FF0B}', '\u{FF0D}', '\u{FF20}'];
    let text = text.trim_start_matches('\'');
    text.starts_with(['\t', '\r', '\n']) || text.trim_start().starts_with(SIGNS)
}

pub(crate) fn is_escaped(text: &str) -> bool {
    text.starts_with('\'') && is_formula(text)
}

pub(crate) fn escaped_formula(text: &str) -> Failure {
    let help =
        "pass --apostrophes drop if `export` wrote the file without --raw, or --apostrophes keep";
    ambiguous(text, "as written, or escaped for a spreadsheet", help)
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
