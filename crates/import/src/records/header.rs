//! The top of a file: its syntax, and the names of its columns.

use oubliette_protocol::limits::MAX_COLUMNS;
use oubliette_protocol::{Failure, Result};

use super::{Records, Syntax};
use crate::fields::ParseError;
use crate::json::{Objects, starts_like_json};
use crate::layout::Layout;
use crate::malformed;
use crate::names::Names;
use crate::notes::Notes;
use crate::writer::{escaped_formula, is_escaped, name_needs_quotes};

/// What the top of a file says. In JSON, names are added as their keys appear.
#[derive(Default)]
pub(crate) struct Header {
    pub(crate) names: Names,
    /// `None` in JSON.
    pub(crate) delimiter: Option<u8>,
    /// Whether quotes mean text and nothing else, as in JSON.
    pub(crate) is_typed: bool,
    /// Zero in JSON and Parquet.
    pub(crate) line: u64,
    /// Whether this is JSON that is neither an array nor named as JSON Lines.
    pub(crate) may_be_wrapper: bool,
    /// The fields up to the last that has a name, which every row must have.
    pub(super) named: usize,
    /// Whether all names are in quotes, and some need none.
    pub(crate) is_all_quoted: bool,
    pub(crate) notes: Notes,
}

impl Header {
    pub(crate) fn place(&self, file: &str, line: u64, field: usize, failure: Failure) -> Failure {
        let unit = if self.is_typed && self.delimiter.is_some() { "row" } else { "line" };
        let line = if line == 0 { String::new() } else { format!(", {unit} {line}") };
        failure.at(match self.names.folded.get(field) {
            Some(name) => format!("{file}{line}, column {name:?}"),
            None if field == ParseError::NO_FIELD => format!("{file}{line}"),
            None => format!("{file}{line}, column {}", field + 1),
        })
    }
}

impl Records<'_> {
    pub(super) fn read_header(&mut self) -> Result<()> {
        let (format, file) = (self.format, &self.window.source.name);
        self.skip_lines(format.skip.unwrap_or(0))?;
        let mut delimiter = format.delimiter.map(|delimiter| delimiter as u8);
        let text = &self.window.text[self.end..];
        let is_named = |ending| file.to_lowercase().ends_with(ending);
        let is_lines = is_named(".jsonl") || is_named(".ndjson");
        if delimiter.is_none() && (starts_like_json(text) || is_lines || is_named(".json")) {
            self.header.may_be_wrapper = !is_lines && text.trim_start().starts_with('{');
            (self.syntax, self.header.is_typed) = (Syntax::Json(Objects::default()), true);
            return Ok(());
        }
        // Excel's way to name the delimiter.
        if let [b's', b'e', b'p', b'=', named @ (b'\t' | b' ' | b'#'..=b'~'), b'\r' | b'\n', ..] =
            *text.as_bytes()
        {
            delimiter = delimiter.or(Some(named));
            self.skip_lines(1)?;
        }
        let is_all = self.window.is_all;
        let layout = Layout::find(&self.window.text[self.end..], is_all, delimiter, format);
        let layout = layout.map_err(|failure| failure.at(file))?;
        let [first, line] = layout.starts().map(|start| self.window.line(self.end + start));
        let skip = format!("--skip {} leaves out the lines above line {line}", line - 1);
        if layout.is_in_doubt {
            let failure = malformed(format!("the header could be line {first} or line {line}"));
            let help = format!("{skip}, --skip 0 none, and --comment '#' those that start with #");
            return Err(failure.with_help(help).at(file));
        } else if first < line {
            let note = format!("line {line} is the header, below a title; --skip 0 keeps that");
            self.header.notes.on_file(note);
        }
        self.end += if format.header_rows == Some(0) { 0 } else { layout.starts()[1] };
        self.syntax = Syntax::Delimited(layout.dialect);
        let (types, rows) = (self.window.source.types.as_ref(), format.header_rows.unwrap_or(1));
        self.header.delimiter = Some(layout.dialect.delimiter);
        self.header.is_typed = types.is_some();
        self.header.line = if types.is_none_or(Vec::is_empty) { line } else { 0 };
        self.read_names(rows, layout.has_row_names)?;
        self.row = (self.header.line + u64::from(rows)).saturating_sub(1);
        Ok(())
    }

    fn skip_lines(&mut self, count: u64) -> Result<()> {
        for _ in 0..count {
            if !self.next_record()? {
                break;
            }
        }
        // The layout is found from what the window holds.
        if count > 0 && self.window.can_slide() { self.slide(self.end) } else { Ok(()) }
    }

    /// Reads so many rows as names. Without any, the first row tells only how many there are.
    fn read_names(&mut self, rows: u8, has_row_names: bool) -> Result<()> {
        let mut names: Vec<String> = Vec::new();
        for _ in 0..rows.max(1) {
            if !self.next_record()? || rows == 1 && self.is_empty() {
                let failure =
                    malformed("the file is empty").with_help("its first row must name the columns");
                return Err(failure.at(&self.window.source.name));
            }
            names.resize(names.len().max(self.fields.len()), String::new());
            for (at, name) in names.iter_mut().enumerate().filter(|_| rows > 0) {
                let part = self.field(at).text;
                name.extend([if name.is_empty() || part.is_empty() { "" } else { "\n" }, part]);
            }
        }
        names.splice(..0, has_row_names.then(|| "row_names".to_owned()));
        self.header.named =
            names.iter().rposition(|it| !it.trim().is_empty()).map_or(0, |at| at + 1);
        // A spreadsheet may write a delimiter for each of its thousands of columns.
        names.truncate(self.header.named.max(MAX_COLUMNS));
        for (at, name) in names.iter().enumerate() {
            let pushed = match self.format.drop_apostrophes {
                None if is_escaped(name) => Err(escaped_formula(name)),
                Some(true) if is_escaped(name) => self.header.names.push(&name[1..]),
                _ => self.header.names.push(name),
            };
            pushed.map_err(|failure| self.at_field(at, failure))?;
        }
        if rows == 0 {
            (self.end, self.header.named) = (self.start, names.len());
            return Ok(());
        }
        self.header.is_all_quoted = !self.header.is_typed
            && names.iter().any(|name| !name_needs_quotes(name))
            && (0..self.header.named).all(|at| has_row_names || self.field(at).is_quoted);
        self.has_marks = !self.text().ends_with("\r\n");
        self.check_quotes()
    }
}
