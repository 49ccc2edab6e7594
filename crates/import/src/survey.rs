//! The first pass, which sees every value and keeps none.

use encoding_rs::{Encoding, UTF_8};
use oubliette_protocol::limits::MAX_TEXT_WIDTH;
use oubliette_protocol::{Failure, Result, SqlState};

use crate::encoding::encoding_of_file;
use crate::fields::Field;
use crate::notes::counted;
use crate::records::{Header, Records};
use crate::spelling::{Missing, Spelling, Spellings, is_total, trim};
use crate::tally::{Example, Tally};
use crate::writer::{escaped_formula, is_escaped, needs_quotes};
use crate::{Format, Source, malformed};

const ROWS_PER_REPORT: u64 = 4096;

/// What a whole file holds.
pub(crate) struct Survey {
    pub(crate) name: String,
    pub(crate) format: Format,
    pub(crate) encoding: &'static Encoding,
    pub(crate) header: Header,
    pub(crate) missing: Missing,
    pub(crate) tallies: Vec<Tally>,
    pub(crate) rows: u64,
    /// Whether quotes say nothing, because the file has them where they could mean nothing.
    pub(crate) quotes_by_habit: bool,
    /// Whether every field is in quotes, so that the file has no other way to write NULL.
    pub(crate) quotes_all: bool,
    /// Whether all names and words are in quotes, so that `NA` without them is no text.
    pub(crate) quotes_text: bool,
    spellings: Spellings,
}

impl Survey {
    pub(crate) fn take(
        source: &Source,
        format: &Format,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Self> {
        let encoding = format.named_encoding().unwrap_or(encoding_of_file(source)?);
        let mut most = u64::MAX;
        if format.skip_last > 0 {
            let (mut records, mut rows) = (Records::open(source, encoding, format)?, 0_u64);
            while records.advance()? {
                rows += 1;
            }
            most = rows.saturating_sub(format.skip_last);
        }
        let mut records = Records::open(source, encoding, format)?;
        let Header { delimiter, is_all_quoted, .. } = records.header;
        let mut survey = Self {
            name: source.name.clone(),
            format: format.clone(),
            encoding: records.window.encoding(),
            header: Header::default(),
            missing: Missing::new(format),
            tallies: Vec::new(),
            rows: 0,
            // Only what `Writer` could have written, and JSON, can mean something by its quotes.
            quotes_by_habit: format.ignore_quotes || delimiter.is_some_and(|it| it != b','),
            quotes_all: is_all_quoted,
            quotes_text: is_all_quoted,
            spellings: Spellings::new(format),
        };
        survey.read(&mut records, most, progress)?;
        progress(source.size);
        survey.tallies.resize_with(records.header.names.len(), Tally::default);
        if format.encoding.is_none() && encoding.output_encoding() != UTF_8 {
            let note = format!("the file is read as {}; --encoding names another", encoding.name());
            records.header.notes.on_file(note);
        }
        Ok(Self { header: records.header, ..survey })
    }

    fn read(
        &mut self,
        records: &mut Records<'_>,
        most: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<()> {
        let (mut total, mut swallower) = (None, None);
        let mut doubts_quotes = self.format.quotes.is_none() && !self.quotes_all;
        while self.rows < most && records.advance()? {
            records.check_length()?;
            self.tallies.resize_with(records.header.names.len(), Tally::default);
            for field in 0..self.tallies.len() {
                self.admit(records, field)?;
            }
            self.rows += 1;
            if self.rows.is_multiple_of(ROWS_PER_REPORT) {
                progress(records.window.bytes_read);
            }
            let Some(delimiter) = records.header.delimiter else { continue };
            let mut fields = (0..self.tallies.len()).map(|at| records.field(at));
            if let Some(label) = fields.clone().find(|field| !field.text.is_empty())
                && is_total(label.text)
                && (self.quotes_by_habit || !label.is_quoted)
            {
                total.get_or_insert_with(|| (self.rows, records.line(0)));
            }
            // Quotes are real once a row needs them to fit the header.
            if doubts_quotes && fields.any(|field| field.is_quoted) {
                let mut lines = records.text().split(['\r', '\n']).filter(|it| !it.is_empty());
                let fits =
                    |line: &str| line.split(char::from(delimiter)).count() == self.tallies.len();
                doubts_quotes = self.tallies.len() > 1 && lines.clone().all(fits);
                swallower = swallower.or_else(|| lines.nth(1).map(|_| records.line(0)));
            }
        }
        self.quotes_all &= self.quotes_by_habit;
        let doubt = |line, message, help: &str| {
            Err(malformed(message).with_help(help).at(format_args!("{}, line {line}", self.name)))
        };
        if let Some(line) = swallower.filter(|_| doubts_quotes) {
            let help =
                "pass --quote none if they are rows, or --quote double if they are one value";
            return doubt(line, "a quote encloses lines that could each be a row", help);
        }
        if let Some((row @ 2.., line)) = total
            && (row, self.format.skip_last, self.format.keep_total) == (self.rows, 0, false)
            && self.tallies.iter().any(|tally| tally.numbers.count > 0)
        {
            let help = "pass --skip-last 1 to leave it out, or --skip-last 0 to keep it";
            return doubt(line, "the last row could be a total", help);
        }
        let ([kept, dropped], notes) = (records.empty_rows, &mut records.header.notes);
        for (count, fate, other) in [(kept, "read as NULLs", "skip"), (dropped, "left out", "keep")]
        {
            if count > 0 && self.format.keep_empty_rows.is_none() {
                let rows = counted(count, "empty row");
                notes.on_file(format!("{rows} {fate}; --empty-rows {other} does otherwise"));
            }
        }
        Ok(())
    }

    #[inline]
    fn admit(&mut self, records: &Records<'_>, field: usize) -> Result<()> {
        let (Field { text, is_quoted }, tally) = (records.field(field), &mut self.tallies[field]);
        if text.len() > tally.longest {
            if text.len() > MAX_TEXT_WIDTH.into() {
                let message =
                    format!("{} bytes are over the limit of {MAX_TEXT_WIDTH} for text", text.len());
                return Err(
                    records.at_field(field, Failure::new(SqlState::STRING_TOO_LONG, message))
                );
            }
            tally.longest = text.len();
        }
        self.quotes_all &= is_quoted || text.is_empty() && records.header.names.is_blank(field);
        let value = trim(text);
        tally.has_padding |= !is_quoted && value.len() < text.len();
        if value.is_empty() {
            tally.has_empty[usize::from(is_quoted)] = true;
            return Ok(());
        }

        let is_json = records.header.delimiter.is_none();
        let is_telling = is_quoted && !self.quotes_by_habit;
        tally.repeats_name |= text == records.header.names.written[field];
        if is_escaped(text)
            && self.format.drop_apostrophes.is_none()
            && records.header.delimiter == Some(b',')
            && (!is_telling || needs_quotes(text))
        {
            return Err(records.at_field(field, escaped_formula(text)));
        }
        let looks_like_value = if let Some(word) = self.missing.find(value) {
            tally.missing[usize::from(is_quoted)] |= word;
            !is_json
        } else if tally.is_surely_text() && !is_telling {
            false
        } else {
            let spelling = self.spellings.read(value);
            let is_value = !matches!(spelling, Spelling::Other);
            // JSON has no other way to write a date than as a string.
            let could_be_bare = is_value && !(is_json && matches!(spelling, Spelling::Time(_)));
            tally.has_bare_value |= is_value && !is_quoted;
            tally.admit(value, spelling, &|| Example::new(value, records.line(field)));
            could_be_bare
        };
        self.quotes_text &= is_quoted || looks_like_value;
        if is_telling {
            let is_marked = looks_like_value || is_total(text) || is_escaped(text);
            tally.has_quoted_value |= looks_like_value && (is_json || !text.contains(','));
            let header = &records.header;
            let quotes_everything =
                header.is_all_quoted && header.quoted.binary_search(&field).is_ok();
            self.quotes_by_habit =
                !is_json && (quotes_everything || !is_marked) && !needs_quotes(text);
        }
        Ok(())
    }
}
