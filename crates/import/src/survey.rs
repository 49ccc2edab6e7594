//! The first pass, which sees every value and keeps none.

use encoding_rs::{Encoding, UTF_8};
use oubliette_protocol::limits::MAX_TEXT_WIDTH;
use oubliette_protocol::{Failure, Result, SqlState, Type, quote};

use crate::fields::Field;
use crate::notes::counted;
use crate::records::{Header, Records};
use crate::spelling::{Missing, Spelling, is_total, trim};
use crate::tally::{Example, Tally};
use crate::totals::tells_of_total;
use crate::writer::{escaped_formula, is_escaped, needs_quotes};
use crate::{Format, Source, ambiguous};

const ROWS_PER_REPORT: u64 = 4096;

/// What a whole file holds.
pub(crate) struct Survey {
    pub(crate) name: String,
    pub(crate) types: Vec<Type>,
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
    /// The other encoding that the file could be in, if it is in a legacy one that was not named.
    rival: Option<&'static Encoding>,
    /// The first word of such a file that is not ASCII, by which the user can tell if it is right.
    word: Option<String>,
}

impl Survey {
    pub(crate) fn take(
        source: &Source,
        format: &Format,
        progress: &mut dyn FnMut(u64),
    ) -> Result<Self> {
        let [encoding, rival] = source.encodings(format)?;
        let mut most = u64::MAX;
        if format.skip_last > 0 {
            let (mut records, mut rows) = (Records::open(source, encoding, format)?, 0_u64);
            while records.advance()? {
                rows += 1;
            }
            most = rows.saturating_sub(format.skip_last);
        }
        let mut records = Records::open(source, encoding, format)?;
        let Header { delimiter, is_all_quoted, is_typed, .. } = records.header;
        let encoding = records.window.decoder.encoding();
        let mut survey = Self {
            name: source.name.clone(),
            types: source.types.clone().unwrap_or_default(),
            format: format.clone(),
            encoding,
            header: Header::default(),
            missing: Missing::new(format),
            tallies: Vec::new(),
            rows: 0,
            // Only what `Writer` could have written, and typed cells, can mean something by its quotes.
            quotes_by_habit: format.ignore_quotes
                || is_all_quoted
                || !is_typed && delimiter != Some(b','),
            quotes_all: is_all_quoted,
            quotes_text: is_all_quoted,
            rival: Some(rival)
                .filter(|_| format.encoding.is_none() && encoding.output_encoding() != UTF_8),
            word: None,
        };
        survey.read(&mut records, most, progress)?;
        progress(source.size);
        survey.tallies.resize_with(records.header.names.len(), Tally::default);
        for field in 0..records.header.names.len() {
            let Header { names, line, .. } = &records.header;
            if !names.folded[field].is_ascii() {
                let checked = survey.check_encoding(&names.written[field]);
                checked.map_err(|it| records.header.place(&source.name, *line, field, it))?;
            }
        }
        if let Some(word) = &survey.word {
            let (name, word) = (encoding.name(), quote(word));
            let note = format!("the file is read as {name}, which gives {word}; see --encoding");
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
        let (mut total, mut top) = (None, None);
        let seeks_totals = records.header.delimiter.is_some() && !self.format.keep_total;
        while self.rows < most && records.advance()? {
            records.check_quotes()?;
            records.check_length()?;
            self.tallies.resize_with(records.header.names.len(), Tally::default);
            for field in 0..self.tallies.len() {
                self.admit(records, field)?;
            }
            self.rows += 1;
            if self.rows.is_multiple_of(ROWS_PER_REPORT) {
                progress(records.window.bytes_read);
            }
            if seeks_totals && total.is_none() && self.may_be_total(records) {
                total = Some((self.rows, records.line(0)));
            } else if seeks_totals && self.rows == 1 {
                let mut fields = (0..self.tallies.len()).map(|at| records.field(at).text);
                top = fields.any(tells_of_total).then(|| records.line(0));
            }
        }
        self.check_totals(&records.header, total, top)?;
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

    /// Fails if the other encoding that the file could be in would give other text.
    fn check_encoding(&mut self, text: &str) -> Result<()> {
        let Some(rival) = self.rival else { return Ok(()) };
        let words = text.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric());
        for word in words.filter(|word| !word.is_ascii()) {
            self.word.get_or_insert_with(|| word.to_owned());
            let bytes = self.encoding.encode(word).0;
            let other = rival.decode_without_bom_handling(&bytes).0;
            if rival != self.encoding && other != word {
                let [one, two] = [self.encoding, rival].map(Encoding::name);
                let help = format!("pass --encoding {one}, --encoding {two}, or another");
                let readings = format!("that in {one}, or {} in {two}", quote(&other));
                return Err(ambiguous(word, &readings, &help));
            }
        }
        Ok(())
    }

    #[inline]
    fn admit(&mut self, records: &Records<'_>, field: usize) -> Result<()> {
        let columns = self.tallies.len();
        let Field { text, is_quoted } = records.field(field);
        self.check_encoding(text).map_err(|failure| records.at_field(field, failure))?;
        let tally = &mut self.tallies[field];
        tally.last = None;
        if text.len() > tally.longest {
            // A `BYTEA` is written with two digits for each byte.
            if text.len() > MAX_TEXT_WIDTH.into() && !text.starts_with("\\x") {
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
        tally.has_other_value |= text != records.header.names.written[field];
        if is_escaped(text)
            && self.format.drop_apostrophes.is_none()
            && records.header.delimiter == Some(b',')
            && (!is_telling || needs_quotes(text))
        {
            return Err(records.at_field(field, escaped_formula(text)));
        }
        let looks_like_value = if let Some(word) = self.missing.find(value) {
            tally.missing[usize::from(is_quoted)] |= word;
            true
        } else if tally.is_surely_text() && !is_telling {
            false
        } else {
            let spelling = Spelling::of(value, &self.format);
            let is_value = !matches!(spelling, Spelling::Other);
            // JSON has no other way to write a date, nor CSV to write a comma.
            let needs_them = match is_json {
                true => matches!(spelling, Spelling::Time(_)),
                false => text.contains(',') && !records.is_marked() && !records.header.is_typed,
            };
            tally.has_bare_value |= is_value && (!is_quoted || needs_them);
            let example = || Example::new(value, records.line(field));
            if matches!(spelling, Spelling::Number(_)) && !is_json && self.types.is_empty() {
                tally.add(value, &self.format, columns, &example);
            }
            tally.admit(value, spelling, &example);
            is_value
        };
        self.quotes_text &= is_quoted || looks_like_value;
        if is_telling && !records.header.is_typed {
            self.quotes_by_habit =
                !(looks_like_value || is_total(text) || is_escaped(text) || needs_quotes(text));
        }
        Ok(())
    }
}
