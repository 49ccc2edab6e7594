//! The rows of a file, as fields of text under named columns.

use encoding_rs::Encoding;
use oubliette_protocol::limits::MAX_COLUMNS;
use oubliette_protocol::{Failure, Result, Type};

use crate::delimited::{Dialect, QUOTING};
use crate::fields::{Field, Fields, Stop};
use crate::json::{Objects, starts_like_json};
use crate::layout::Layout;
use crate::names::Names;
use crate::notes::{Notes, counted};
use crate::window::{MAX_RECORD, Window, overlong};
use crate::writer::{escaped_formula, is_escaped, name_needs_quotes};
use crate::{Format, Source, malformed};

/// The rows of a file, one at a time.
pub(crate) struct Records<'a> {
    pub(crate) window: Window<'a>,
    syntax: Syntax,
    pub(crate) header: Header,
    /// The current record in the window, with its line end.
    start: usize,
    end: usize,
    fields: Fields,
    /// Its number, which stands in for its line in a sheet.
    row: u64,
    format: &'a Format,
    /// Whether the rows so far end as `Writer` ends them: in LF alone, unless they are marked.
    has_marks: bool,
    /// Whether some field so far started and ended with a quote.
    has_enclosed: bool,
    /// The rows without values that were kept, and those that had delimiters but were left out.
    pub(crate) empty_rows: [u64; 2],
}

enum Syntax {
    Delimited(Dialect),
    Json(Objects),
}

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
    named: usize,
    /// Whether all names are in quotes, and some need none.
    pub(crate) is_all_quoted: bool,
    pub(crate) notes: Notes,
}

impl<'a> Records<'a> {
    /// Reads up to the first row of data.
    pub(crate) fn open(
        source: &'a Source,
        encoding: &'static Encoding,
        format: &'a Format,
    ) -> Result<Self> {
        let mut records = Self {
            window: Window::open(source, encoding)?,
            syntax: Syntax::Delimited(Dialect::default()),
            header: Header::default(),
            start: 0,
            end: 0,
            row: 0,
            fields: Fields::default(),
            format,
            has_marks: false,
            has_enclosed: false,
            empty_rows: [0; 2],
        };
        records.read_header().map(|()| records)
    }

    fn read_header(&mut self) -> Result<()> {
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
            if !self.cut()? {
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
            if !self.cut()? || rows == 1 && self.is_empty() {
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

    /// Moves to the next row, if there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        self.row += 1;
        while self.cut()? {
            if self.header.delimiter.is_none() || !self.is_empty() {
                self.has_marks &= !self.is_marked() || self.text().contains('"');
                return Ok(true);
            }
            let columns = self.header.names.len();
            let is_whole = self.fields.len() >= self.header.named;
            if is_whole && self.format.keep_empty_rows.unwrap_or(columns == 1 || self.is_marked()) {
                self.empty_rows[0] += u64::from(!self.field(0).is_quoted);
                return Ok(true);
            }
            self.empty_rows[1] += u64::from(self.fields.len() > 1);
            self.row += 1;
        }
        Ok(false)
    }

    /// Whether `Writer` says that the current row is no empty one, and that its quotes mean text.
    pub(crate) fn is_marked(&self) -> bool {
        self.has_marks && self.text().ends_with("\r\n")
    }

    fn is_empty(&self) -> bool {
        (0..self.fields.len()).map(|at| self.field(at)).all(|field| match field.is_quoted {
            true => self.header.is_all_quoted && field.text.is_empty(),
            false => field.text.trim_ascii().is_empty(),
        })
    }

    /// Moves to the next record, be it empty or not.
    fn cut(&mut self) -> Result<bool> {
        loop {
            self.start = self.end;
            let (rest, is_all) = (&self.window.text[self.start..], self.window.is_all);
            let fields = &mut self.fields;
            let cut = match &mut self.syntax {
                Syntax::Delimited(_) if rest.is_empty() && is_all => Ok(None),
                Syntax::Delimited(dialect) => dialect.cut(rest, is_all, fields).map(Some),
                Syntax::Json(objects) => objects.cut(rest, is_all, fields, &mut self.header.names),
            };
            match cut {
                Ok(Some(comment)) if self.fields.len() == 0 && self.header.delimiter.is_some() => {
                    self.end += comment;
                }
                Ok(length) => {
                    self.end += length.unwrap_or(0);
                    return Ok(length.is_some());
                }
                Err(_) if self.window.can_slide() && rest.len() < MAX_RECORD => {
                    self.slide(self.start)?;
                }
                // Much that writes tabs knows no quoting, and a row such as `"No," she said` shows it.
                Err(_)
                    if let Syntax::Delimited(
                        it @ Dialect { delimiter: b'\t', quotes: true, .. },
                    ) = &mut self.syntax
                        && self.format.quotes.is_none() =>
                {
                    it.quotes = false;
                }
                Err(Stop { offset, field, failure, is_unfinished }) => {
                    return Err(match self.window.obstacle.clone().filter(|_| is_unfinished) {
                        Some(obstacle) => self.at(rest.len(), field, obstacle),
                        None if is_unfinished && !is_all => {
                            self.at(offset, field, overlong(*failure))
                        }
                        None => self.at(offset, field, *failure),
                    });
                }
            }
        }
    }

    fn slide(&mut self, done: usize) -> Result<()> {
        (self.start, self.end) = (0, 0);
        self.window.slide(done)
    }

    /// Fails unless the current row has a field for each name, and no value beyond them.
    pub(crate) fn check_length(&self) -> Result<()> {
        let (found, wanted) = (self.fields.len(), self.header.names.len());
        let is_unused = |at| self.field(at).text.trim_ascii().is_empty();
        if (found >= self.header.named || self.format.short_rows) && (wanted..found).all(is_unused)
        {
            return Ok(());
        }
        let help = match found < wanted {
            true => "--short-rows fills it with NULLs, and --skip-last leaves out a footer",
            false => {
                "quote a field that holds the delimiter, or see --delimiter, --escape and --skip"
            }
        };
        let fields = counted(found as u64, "field");
        let failure = malformed(format!("the row has {fields}, but the header has {wanted}"));
        Err(self.at(0, found.min(wanted), failure.with_help(help)))
    }

    /// Fails if a quote of the current row could be a stray one that swallows other rows, or if
    /// the file both encloses fields in quotes and breaks the rules of quoting.
    pub(crate) fn check_quotes(&mut self) -> Result<()> {
        let Syntax::Delimited(dialect) = self.syntax else { return Ok(()) };
        if self.format.quotes.is_some() || !self.text().contains('"') {
            return Ok(());
        }
        let is_enclosed = |it: &str| it.len() > 1 && it.starts_with('"') && it.ends_with('"');
        self.has_enclosed = self.has_enclosed
            || (0..self.fields.len())
                .map(|at| self.field(at))
                .any(|it| it.is_quoted || is_enclosed(it.text));
        if self.has_enclosed && !dialect.quotes {
            let failure = malformed("some quotes up to here enclose a field, and others do not");
            return Err(self.at(0, Stop::NO_FIELD, failure.with_help(QUOTING)));
        }
        let mut quoted = (0..self.fields.len()).filter(|&at| self.field(at).is_quoted);
        let columns = self.header.names.len();
        if self.header.is_all_quoted
            || !quoted.any(|at| dialect.could_be_rows(self.field(at).text.as_bytes(), at, columns))
        {
            return Ok(());
        }
        let failure = malformed("a quote encloses lines that could each be a row").with_help(
            "pass --quote none if they are rows, or --quote double if they are one value",
        );
        Err(self.at(0, Stop::NO_FIELD, failure))
    }

    fn text(&self) -> &str {
        &self.window.text[self.start..self.end]
    }

    /// A field of the current row. One that it lacks is empty.
    #[inline]
    pub(crate) fn field(&self, field: usize) -> Field<'_> {
        self.fields.get(self.text(), field)
    }

    /// The same for a column of `ty`. One of JSON takes a JSON file's strings with their quotes.
    #[inline]
    pub(crate) fn field_as(&self, field: usize, ty: Type) -> Field<'_> {
        match (ty, &self.syntax) {
            (Type::Json(_) | Type::Jsonb(_), Syntax::Json(_)) => {
                Field { text: &self.text()[self.fields.written(field)], is_quoted: true }
            }
            _ => self.field(field),
        }
    }

    /// The line on which a field of the current row starts. This counts lines, so it is slow.
    pub(crate) fn line(&self, field: usize) -> u64 {
        self.line_at(self.fields.written(field).start)
    }

    fn line_at(&self, offset: usize) -> u64 {
        if self.window.source.types.is_some() {
            self.row
        } else {
            self.window.line(self.start + offset)
        }
    }

    /// Places `failure` at a field of the current row.
    pub(crate) fn at_field(&self, field: usize, failure: Failure) -> Failure {
        self.at(self.fields.written(field).start, field, failure)
    }

    fn at(&self, offset: usize, field: usize, failure: Failure) -> Failure {
        self.header.place(&self.window.source.name, self.line_at(offset), field, failure)
    }
}

impl Header {
    pub(crate) fn place(&self, file: &str, line: u64, field: usize, failure: Failure) -> Failure {
        let unit = if self.is_typed && self.delimiter.is_some() { "row" } else { "line" };
        let line = if line == 0 { String::new() } else { format!(", {unit} {line}") };
        failure.at(match self.names.folded.get(field) {
            Some(name) => format!("{file}{line}, column {name:?}"),
            None if field == Stop::NO_FIELD => format!("{file}{line}"),
            None => format!("{file}{line}, column {}", field + 1),
        })
    }
}
