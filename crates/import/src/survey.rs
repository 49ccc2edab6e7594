//! The first pass, which sees every value and keeps none.

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use oubliette_protocol::limits::MAX_TEXT_WIDTH;
use oubliette_protocol::{Failure, Result, SqlState};

use crate::fields::Field;
use crate::notes::counted;
use crate::records::{Header, Records};
use crate::spelling::{Missing, Spelling, Spellings, trim};
use crate::tally::{Example, Tally};
use crate::window::{Beyond, evident_encoding, is_mostly_utf8};
use crate::writer::needs_quotes;
use crate::{Format, Source};

const ROWS_PER_REPORT: u64 = 4096;
const TOTALS: [&str; 7] = ["total", "totals", "grand total", "sum", "summe", "gesamt", "totaal"];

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
    spellings: Spellings,
}

pub(crate) fn survey(
    source: &Source,
    format: &Format,
    progress: &mut dyn FnMut(u64),
) -> Result<Survey> {
    let evident = evident_encoding(source)?;
    let known = format.named_encoding().or(evident);
    let mut attempt = |encoding| {
        let mut last = Beyond::More;
        (Survey::take(source, encoding, format, &mut last, progress), last)
    };
    match attempt(known.unwrap_or(UTF_8)) {
        (Err(_), Beyond::Undecodable) if known.is_none() && !is_mostly_utf8(source)? => {
            let mut survey = attempt(WINDOWS_1252).0?;
            survey.header.notes.on_file(
                "the file is not UTF-8, and is read as Windows-1252; --encoding names another",
            );
            Ok(survey)
        }
        (survey, _) => survey,
    }
}

impl Survey {
    /// Sets `last` to what lay beyond the text where the reading stopped.
    fn take(
        source: &Source,
        encoding: &'static Encoding,
        format: &Format,
        last: &mut Beyond,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Self> {
        let mut pass = |work: &mut dyn FnMut(&mut Records<'_>) -> Result<()>| {
            let mut records = Records::open(source, encoding, format)?;
            let done = records.read_header(format).and_then(|()| work(&mut records));
            *last = records.window.beyond;
            done.map(|()| (records.window.encoding(), records.header))
        };
        let mut most = u64::MAX;
        if format.skip_last > 0 {
            let mut rows = 0_u64;
            pass(&mut |records| {
                while records.advance()? {
                    rows += 1;
                }
                Ok(())
            })?;
            most = rows.saturating_sub(format.skip_last);
        }
        let mut survey = Self {
            name: source.name.clone(),
            format: format.clone(),
            encoding,
            header: Header::default(),
            missing: Missing::new(format),
            tallies: Vec::new(),
            rows: 0,
            quotes_by_habit: false,
            quotes_all: false,
            spellings: Spellings::new(format),
        };
        let (encoding, header) = pass(&mut |records| survey.read(records, most, progress))?;
        progress(source.size);
        survey.tallies.resize_with(header.names.len(), Tally::default);
        Ok(Self { encoding, header, ..survey })
    }

    fn read(
        &mut self,
        records: &mut Records<'_>,
        most: u64,
        progress: &mut dyn FnMut(u64),
    ) -> Result<()> {
        // Only what `Writer` could have written, and JSON, can mean something by its quotes.
        self.quotes_by_habit =
            self.format.ignore_quotes || records.header.delimiter.is_some_and(|it| it != b',');
        self.quotes_all = records.header.is_all_quoted;
        let (mut totals, mut last_total) = (0, 0);
        while self.rows < most && records.advance()? {
            records.check_length()?;
            self.tallies.resize_with(records.header.names.len(), Tally::default);
            for field in 0..self.tallies.len() {
                self.admit(records, field)?;
            }
            self.rows += 1;
            let label = records.field(0).text.trim_end_matches(':');
            if TOTALS.iter().any(|total| label.eq_ignore_ascii_case(total)) {
                (totals, last_total) = (totals + 1_u64, self.rows);
            }
            if self.rows.is_multiple_of(ROWS_PER_REPORT) {
                progress(records.window.bytes_read);
            }
        }
        self.quotes_all &= self.quotes_by_habit;

        let ([kept, dropped], notes) = (records.empty_rows, &mut records.header.notes);
        if totals == 1 && last_total == self.rows && self.rows > 1 {
            notes.on_file(
                "the last row looks like a total, and is kept; --skip-last 1 leaves it out",
            );
        }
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
        let looks_like_value = if let Some(word) = self.missing.find(value) {
            tally.missing[usize::from(is_quoted)] |= word;
            !is_json
        } else if tally.is_surely_text() && !is_telling {
            tally.measure(value.len());
            false
        } else {
            tally.measure(value.len());
            let spelling = self.spellings.read(value);
            let is_value = !matches!(spelling, Spelling::Other);
            // JSON has no other way to write a date than as a string.
            let could_be_bare = is_value && !(is_json && matches!(spelling, Spelling::Time(_)));
            tally.has_bare_value |= is_value && !is_quoted;
            tally.admit(value, spelling, &|| {
                Example::new(value, records.line(field), self.rows == 0)
            });
            could_be_bare
        };
        if is_telling {
            tally.has_quoted_value |= looks_like_value && (is_json || !text.contains(','));
            let header = &records.header;
            let quotes_everything =
                header.is_all_quoted && header.quoted.binary_search(&field).is_ok();
            self.quotes_by_habit =
                !is_json && (quotes_everything || !looks_like_value) && !needs_quotes(text);
        }
        Ok(())
    }
}
