//! The rows of a file, as fields of text under named columns.

mod header;

use encoding_rs::Encoding;
use oubliette_protocol::{Failure, Result, Type};

pub(crate) use self::header::Header;
use crate::delimited::{Dialect, QUOTING};
use crate::fields::{Field, Fields, ParseError};
use crate::json::Objects;
use crate::notes::counted;
use crate::window::{MAX_RECORD, Window, overlong};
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

    /// Moves to the next row, if there is one.
    pub(crate) fn advance(&mut self) -> Result<bool> {
        self.row += 1;
        while self.next_record()? {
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
    fn next_record(&mut self) -> Result<bool> {
        loop {
            self.start = self.end;
            let (rest, is_all) = (&self.window.text[self.start..], self.window.is_all);
            let fields = &mut self.fields;
            let parsed = match &mut self.syntax {
                Syntax::Delimited(_) if rest.is_empty() && is_all => Ok(None),
                Syntax::Delimited(dialect) => dialect.parse(rest, is_all, fields).map(Some),
                Syntax::Json(objects) => {
                    objects.parse(rest, is_all, fields, &mut self.header.names)
                }
            };
            match parsed {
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
                Err(ParseError { offset, field, failure, is_unfinished }) => {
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
            return Err(self.at(0, ParseError::NO_FIELD, failure.with_help(QUOTING)));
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
        Err(self.at(0, ParseError::NO_FIELD, failure))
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
