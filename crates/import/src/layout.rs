//! Where the table starts in a file, and what separates its fields, from its first rows.

use std::cmp::Reverse;
use std::collections::HashSet;

use oubliette_protocol::Result;

use crate::delimited::Dialect;
use crate::fields::Fields;
use crate::spelling::{Spelling, is_truth_letter, is_year};
use crate::{Format, malformed};

/// The delimiters that are looked for.
pub(crate) const DELIMITERS: [u8; 4] = *b",|;\t";
const SAMPLED_ROWS: usize = 200;
const MOST_TITLE_ROWS: usize = 40;

/// The first rows, as one delimiter cuts them.
pub(crate) struct Layout {
    pub(crate) dialect: Dialect,
    rows: Vec<Row>,
    header: usize,
    /// Whether the first row could be the header just as well.
    pub(crate) is_in_doubt: bool,
    /// Whether each row starts with a name that the header has no field for, as R writes them.
    pub(crate) has_row_names: bool,
    is_malformed: bool,
}

/// The outline of a record.
struct Row {
    start: usize,
    fields: usize,
    /// The fields that are not empty.
    filled: usize,
    /// Whether some field is a number, a date or a truth value.
    has_values: bool,
    /// Whether the fields are distinct words, or a word and then years or dates.
    is_names: bool,
    is_remark: bool,
    starts_quoted: bool,
    /// Whether a space follows each delimiter.
    is_spaced: bool,
    /// Whether a field without quotes has one, as when a quoted field is cut in the wrong places.
    has_stray_quote: bool,
}

impl Layout {
    /// Fails if two delimiters fit every row that is looked at.
    pub(crate) fn find(
        text: &str,
        is_all: bool,
        given: Option<u8>,
        format: &Format,
    ) -> Result<Self> {
        let take = |delimiter| Self::take(text, is_all, delimiter, format);
        let mut layouts: Vec<_> = match given {
            Some(delimiter) => vec![take(delimiter)],
            None => DELIMITERS.map(take).into_iter().filter(|it| it.width() > 1).collect(),
        };
        layouts.sort_by_key(Self::merit);
        let best = layouts.pop().unwrap_or_else(|| take(b','));
        let is_rival = |it: &Self| it.is_regular() && it.is_tidy() && it.header == best.header;
        let Some(rival) = layouts.pop().filter(is_rival) else { return Ok(best) };
        let [one, other] = [best, rival].map(|it| delimiter_name(it.dialect.delimiter));
        Err(malformed(format!("the fields could be separated by {one} or by {other}"))
            .with_help("name the one that does with --delimiter"))
    }

    fn take(text: &str, is_all: bool, delimiter: u8, format: &Format) -> Self {
        let (quotes, escape) = (format.quotes != Some(false), format.escape.map(|it| it as u8));
        let mut dialect =
            Dialect { delimiter, trim: true, quotes, escape, comment: format.comment };
        let (mut rows, mut is_malformed) = (Vec::new(), false);
        let (mut start, mut fields) = (0, Fields::default());
        while start < text.len() && rows.len() < SAMPLED_ROWS {
            let mut parse = |dialect: Dialect| dialect.parse(&text[start..], is_all, &mut fields);
            let length = parse(dialect).or_else(|_| parse(Dialect { trim: false, ..dialect }));
            is_malformed |= length.as_ref().is_err_and(|error| is_all || !error.is_unfinished);
            let unquoted = Dialect { quotes: quotes && !is_malformed, ..dialect };
            let Ok(length) = length.or_else(|_| parse(unquoted)) else { break };
            let row = Row::new(&text[start..][..length], start, delimiter, &fields);
            rows.extend((row.filled > 0 || !rows.is_empty() && row.fields > 0).then_some(row));
            start += length;
        }
        let has_row_names = format.header_rows != Some(0)
            && rows.iter().all(|row| row.starts_quoted)
            && rows.iter().skip(1).all(|row| row.fields == rows[0].fields + 1)
            && rows.iter().skip(1).any(|row| row.filled == row.fields);
        let seeks = format.skip.is_none() && format.header_rows != Some(0) && !has_row_names;
        let found = seeks.then(|| find_header(text, &rows, format));
        let (header, is_in_doubt) = found.flatten().unwrap_or((0, false));
        dialect.trim = format.trim || rows.get(header).is_some_and(|row| row.is_spaced);
        // A file of tabs may turn out to have no quoting.
        is_malformed &= format.quotes.unwrap_or(delimiter != b'\t');
        Self { dialect, rows, header, is_in_doubt, has_row_names, is_malformed }
    }

    /// The offsets of the first row that is not empty, and of the header.
    pub(crate) fn starts(&self) -> [usize; 2] {
        [0, self.header].map(|at| self.rows.get(at).map_or(0, |row| row.start))
    }

    fn width(&self) -> usize {
        self.rows.get(self.header).map_or(0, |row| row.fields + usize::from(self.has_row_names))
    }

    /// Whether each row below the header has as many fields.
    fn fits(&self) -> impl Iterator<Item = bool> {
        let below = self.rows.iter().skip(self.header + 1).filter(|row| row.filled > 0);
        below.map(|row| row.fields == self.width())
    }

    fn is_regular(&self) -> bool {
        !self.is_malformed && self.fits().all(|fits| fits)
    }

    fn is_tidy(&self) -> bool {
        !self.rows.iter().any(|row| row.has_stray_quote)
    }

    fn merit(&self) -> impl Ord + use<> {
        let regular = self.is_regular().then_some(Reverse(self.header));
        let fitting = self.fits().filter(|fits| *fits).count();
        (regular, self.fits().next(), self.is_tidy(), fitting, Reverse(self.header), self.width())
    }
}

pub(crate) fn delimiter_name(delimiter: u8) -> String {
    match delimiter {
        b',' => "commas".to_owned(),
        b';' => "semicolons".to_owned(),
        b'\t' => "tabs".to_owned(),
        other => format!("{:?}", char::from(other)),
    }
}

/// A later row than the first that looks like the header, and whether that is in doubt.
fn find_header(text: &str, rows: &[Row], format: &Format) -> Option<(usize, bool)> {
    let fullest = rows.iter().max_by_key(|row| (!row.is_remark, row.filled))?;
    // A column may well be called `#`, or `# of beds`, so a row that fits the table is no title.
    let is_title = |row: &Row| {
        row.filled <= (fullest.filled / 2).max(1) || row.is_remark && row.fields != fullest.fields
    };
    let ends_in_crlf = |at: usize| text[..rows[at + 1].start].ends_with("\r\n");
    let mut later = (1..rows.len().min(MOST_TITLE_ROWS)).filter(|&at| !is_title(&rows[at]));
    later.find_map(|at| {
        let (above, row, below) = (&rows[..at], &rows[at], &rows[at + 1..]);
        let next = below.iter().find(|it| it.filled > 0).filter(|it| it.fields == row.fields);
        let is_over_values = next.is_some() && below.iter().any(|it| it.has_values);
        let is_after_gap = above[at - 1].filled == 0;
        let is_narrow = |it: &Row| it.fields < row.filled;
        let is_names = row.is_names || !row.has_values && above.iter().all(is_narrow);
        let is_set_off = is_after_gap && above.iter().all(|it| is_title(it) || is_narrow(it));
        let is_in_doubt = if row.is_remark && next.is_none_or(|it| !it.has_values || it.is_remark) {
            return None;
        } else if is_names && is_set_off {
            false
        } else if is_names && above.iter().all(is_title) {
            // A header of two rows may start with the names of groups.
            (format.header_rows < Some(2) || above.iter().all(is_narrow)).then_some(())?;
            let is_sure = is_over_values || above.iter().all(|it| it.is_remark);
            (is_sure || next.is_some()).then_some(!is_sure)?
        } else {
            let is_below_remarks = above.iter().all(|it| it.is_remark || is_title(it))
                && above.iter().any(|it| it.is_remark);
            // An export marks a row of NULLs by its line end, and quotes the empty string.
            let is_below_block = is_after_gap
                && ends_in_crlf(at - 1) == ends_in_crlf(0)
                && !above[at - 1].starts_quoted
                && row.filled == fullest.filled
                && is_over_values;
            (!row.has_values && (is_below_remarks || is_below_block)).then_some(true)?
        };
        Some((at, is_in_doubt))
    })
}

impl Row {
    fn new(text: &str, start: usize, delimiter: u8, fields: &Fields) -> Self {
        let all = || (0..fields.len()).map(|at| fields.get(text, at));
        let filled: Vec<_> = all().map(|it| it.text.trim()).filter(|it| !it.is_empty()).collect();
        let mut has_values = false;
        let mut is_names = filled.iter().collect::<HashSet<_>>().len() == filled.len();
        for (at, value) in filled.iter().enumerate().filter(|(_, it)| !is_truth_letter(it)) {
            let look = Spelling::of(value, &Format::default());
            let is_period = at > 0 && (matches!(look, Spelling::Time(_)) || is_year(value));
            has_values |= !matches!(look, Spelling::Other);
            is_names &= is_period || matches!(look, Spelling::Other);
        }
        let spaces_before =
            |at| text[..fields.written(at).start].trim_end_matches('"').ends_with(' ');
        Self {
            start,
            fields: fields.len(),
            filled: filled.len(),
            has_values,
            is_names,
            is_remark: text.starts_with('#'),
            starts_quoted: text.trim_start_matches(char::from(delimiter)).starts_with('"'),
            has_stray_quote: all().any(|field| !field.is_quoted && field.text.contains('"')),
            is_spaced: delimiter != b' '
                && fields.len() > 1
                && (1..fields.len()).all(spaces_before),
        }
    }
}
