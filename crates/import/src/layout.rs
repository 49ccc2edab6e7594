//! Where the table starts in a file, and what separates its fields, from its first rows.

use std::cmp::Reverse;
use std::collections::HashSet;

use crate::Format;
use crate::delimited::Dialect;
use crate::fields::Fields;
use crate::notes::{Notes, counted};
use crate::spelling::{Spelling, Spellings, is_truth_letter};

/// The delimiters that are looked for. Of two that fit equally well, the later is taken, since it
/// is the rarer in text.
pub(crate) const DELIMITERS: [u8; 4] = *b",|;\t";
const SAMPLED_ROWS: usize = 200;
const MOST_TITLE_ROWS: usize = 40;

pub(crate) struct Layout {
    pub(crate) dialect: Dialect,
    /// The offset of the header, and the number of rows above it that are not empty.
    pub(crate) start: usize,
    titles: usize,
    /// Another delimiter that fits every row that was looked at.
    rival: Option<u8>,
}

/// The outline of a record.
#[derive(Clone, Copy)]
struct Row {
    start: usize,
    fields: usize,
    /// The fields that are not empty, and the fields up to the last of those.
    filled: usize,
    extent: usize,
    /// The fields that are a number, a date or a truth value.
    typed: usize,
    /// Those of them that are a year or a date, which may well name a column.
    periods: usize,
    starts_typed: bool,
    is_distinct: bool,
    /// Whether it starts with `#`.
    is_comment: bool,
    /// Whether a space follows each delimiter.
    is_spaced: bool,
    /// Whether a field without quotes has one, as when a quoted field is cut in the wrong places.
    has_stray_quote: bool,
}

/// The first rows, as one delimiter cuts them.
struct Sample {
    delimiter: u8,
    rows: Vec<Row>,
    header: usize,
    is_malformed: bool,
}

impl Layout {
    pub(crate) fn find(text: &str, is_all: bool, delimiter: Option<u8>, format: &Format) -> Self {
        let finds_header = format.skip.is_none() && format.header_rows != Some(0);
        let take = |delimiter| Sample::take(text, is_all, delimiter, finds_header);
        let mut samples: Vec<_> = match delimiter {
            Some(delimiter) => vec![take(delimiter)],
            None => DELIMITERS.map(take).into_iter().filter(|it| it.width() > 1).collect(),
        };
        samples.sort_by_key(Sample::merit);
        let best = samples.pop().unwrap_or_else(|| take(lone_column_delimiter(text)));
        let header = best.rows.get(best.header);
        let rival =
            samples.pop().filter(|it| it.is_regular() && it.is_tidy() && it.header == best.header);
        Self {
            dialect: Dialect {
                delimiter: best.delimiter,
                trim: format.trim || header.is_some_and(|row| row.is_spaced),
            },
            start: header.filter(|_| format.header_rows != Some(0)).map_or(0, |row| row.start),
            titles: best.rows[..best.header].iter().filter(|row| row.filled > 0).count(),
            rival: rival.map(|sample| sample.delimiter),
        }
    }

    /// Notes what could have been otherwise. The header is on `line`.
    pub(crate) fn explain(&self, line: u64, notes: &mut Notes) {
        if self.titles > 0 {
            let titles = counted(self.titles as u64, "row");
            notes.on_file(format!(
                "line {line} is read as the header, and {titles} above it left out; \
                 --skip sets the number of lines above the header"
            ));
        }
        if let Some(rival) = self.rival {
            let [ours, rival] = [self.dialect.delimiter, rival].map(delimiter_name);
            notes.on_file(format!(
                "fields are read as separated by {ours}, though {rival} fit too; \
                 --delimiter settles it"
            ));
        }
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

/// A comma, unless the one column holds numbers that have commas of their own.
fn lone_column_delimiter(text: &str) -> u8 {
    let mut spellings = Spellings::default();
    let lines = text.split(['\r', '\n']).skip(1).take(SAMPLED_ROWS);
    let mut with_commas = lines.filter(|line| line.contains(',')).peekable();
    let is_number = |line: &str| matches!(spellings.read(line), Spelling::Number(_));
    if with_commas.peek().is_some() && with_commas.all(is_number) { b';' } else { b',' }
}

impl Sample {
    fn take(text: &str, is_all: bool, delimiter: u8, finds_header: bool) -> Self {
        let mut sample = Self { delimiter, rows: Vec::new(), header: 0, is_malformed: false };
        let (mut start, mut fields) = (0, Fields::default());
        while start < text.len() && sample.rows.len() < SAMPLED_ROWS {
            let cut = |trim, fields: &mut Fields| {
                Dialect { delimiter, trim }.cut(&text[start..], is_all, fields)
            };
            match cut(true, &mut fields).or_else(|_| cut(false, &mut fields)) {
                Ok(length) => {
                    sample.rows.push(Row::new(&text[start..][..length], start, delimiter, &fields));
                    start += length;
                }
                Err(stop) => {
                    sample.is_malformed = is_all || !stop.is_unfinished;
                    break;
                }
            }
        }
        let first = sample.rows.iter().position(|row| row.filled > 0).unwrap_or(0);
        let titles = header_below_titles(&sample.rows[first..]).filter(|_| finds_header);
        sample.header = first + titles.unwrap_or(0);
        sample
    }

    fn width(&self) -> usize {
        self.rows.get(self.header).map_or(0, |row| row.fields)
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

/// The position of the header, if the first rows are titles or remarks above it.
fn header_below_titles(rows: &[Row]) -> Option<usize> {
    let fullest = rows.iter().max_by_key(|row| (!row.is_comment, row.filled))?;
    // A column may well be called `#`, or `# of beds`, so a row that fits the table is no comment.
    let is_comment =
        |row: &Row| row.is_comment && (row.filled == 1 || row.fields != fullest.fields);
    let is_sparse = |row: &Row| is_comment(row) || row.filled <= (fullest.filled / 2).max(1);
    // Remarks such as `Exported,2024-01-31` may be as full as a narrow table, but end in a gap.
    let after_gap = (1..rows.len().min(MOST_TITLE_ROWS)).find(|&at| {
        let is_remark = |row: &Row| is_sparse(row) || row.fields < rows[at].filled;
        rows[at - 1].filled == 0 && !is_sparse(&rows[at]) && rows[..at].iter().all(is_remark)
    });
    let at =
        after_gap.or_else(|| rows.iter().take(MOST_TITLE_ROWS).position(|it| !is_sparse(it)))?;
    let (titles, header, below) = (&rows[..at], rows[at], &rows[at + 1..]);

    let has_gap = titles.last()?.filled == 0;
    let all_lone = titles.iter().all(|row| row.filled <= 1 || is_comment(row));
    let all_comments = titles.iter().all(|row| row.filled == 0 || is_comment(row));
    let only_names = header.typed == 0 && header.is_distinct && header.filled == header.extent;
    let could_be_names = header.typed == header.periods || titles[0].fields < header.fields;
    let values_below = below.iter().any(|row| row.typed > 0);
    // Dropping a header, and naming the columns after a row of data, would lose that row.
    let is_sure = !header.starts_typed
        && (all_comments
            || all_lone
                && could_be_names
                && (has_gap || header.filled > 2 && titles[0].extent == 1)
            || only_names && (has_gap || values_below));
    is_sure.then_some(at)
}

impl Row {
    fn new(text: &str, start: usize, delimiter: u8, fields: &Fields) -> Self {
        let mut spellings = Spellings::default();
        let values = (0..fields.len()).map(|at| (at, fields.get(text, at).text.trim()));
        let filled: Vec<_> = values.filter(|(_, value)| !value.is_empty()).collect();
        let looks: Vec<_> =
            filled.iter().map(|(_, value)| (*value, spellings.read(value))).collect();
        let is_typed = |(value, look): &(&str, Spelling)| {
            !matches!(look, Spelling::Other) && !is_truth_letter(value)
        };
        let is_period = |(value, look): &&(&str, Spelling)| {
            matches!(look, Spelling::Time(_)) || matches!(value.parse(), Ok(1800..2200_u16))
        };
        let spaces_before = |at| text[..fields.offset(at)].trim_end_matches('"').ends_with(' ');
        Self {
            start,
            fields: fields.len(),
            filled: filled.len(),
            extent: filled.last().map_or(0, |(at, _)| at + 1),
            typed: looks.iter().filter(|look| is_typed(look)).count(),
            periods: looks.iter().filter(is_period).count(),
            starts_typed: looks.first().is_some_and(is_typed),
            is_distinct: filled.iter().map(|it| it.1).collect::<HashSet<_>>().len() == filled.len(),
            is_comment: text.starts_with('#'),
            has_stray_quote: (0..fields.len())
                .map(|at| fields.get(text, at))
                .any(|field| !field.is_quoted && field.text.contains('"')),
            is_spaced: delimiter != b' '
                && fields.len() > 1
                && (1..fields.len()).all(spaces_before),
        }
    }
}
