//! What a user may say about a file, where the file does not say it.

use encoding_rs::Encoding;
use oubliette_protocol::{Failure, Result, SqlState, quote};

use crate::spelling::Words;

/// How a file is written. Whatever is left unset is found from the file itself. Start from the
/// default, and change its fields.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Format {
    /// The sheet of a workbook, which must be named if several have values.
    pub sheet: Option<String>,
    /// The encoding, by a name that the web uses, such as `utf-16`, `latin2` or `shift_jis`.
    pub encoding: Option<String>,
    /// The ASCII character between fields.
    pub delimiter: Option<char>,
    /// Whether `"` can enclose a field. If not, it is a character like any other.
    pub quotes: Option<bool>,
    /// The ASCII character that makes text of a quote, a delimiter, a line end or itself.
    pub escape: Option<char>,
    /// The character that starts a line which is left out.
    pub comment: Option<char>,
    /// Whether a row may lack its last fields, which are then NULL.
    pub short_rows: bool,
    /// The number of lines above the header.
    pub skip: Option<u64>,
    /// The number of rows to leave out at the end, such as totals.
    pub skip_last: u64,
    /// Whether a row near the end that looks like a total is data.
    pub keep_total: bool,
    /// The number of rows that name the columns.
    pub header_rows: Option<u8>,
    /// Whether a row without values is a row of NULLs, rather than left out.
    pub keep_empty_rows: Option<bool>,
    /// Whether to drop the spaces around text that has no quotes.
    pub trim: bool,
    /// Whether a value in quotes is always read as the same value without them.
    pub ignore_quotes: bool,
    /// What stands before the fraction of a number.
    pub decimal: Option<DecimalMark>,
    /// The order of a date that is all numbers, and does not start with a year of four digits.
    pub date_order: Option<DateOrder>,
    /// The earliest year that two digits can mean.
    pub first_year: Option<u16>,
    /// Whether a `TIMESTAMP` or `DATE` column drops an offset such as `+02:00`, or takes UTC.
    pub drop_offsets: Option<bool>,
    /// The texts that stand for NULL in every column, in place of the usual ones.
    pub nulls: Option<Vec<String>>,
    /// The columns of a new table that are text, whatever they look like.
    pub text_columns: Vec<String>,
    /// The columns that are numbers, though they look like codes.
    pub number_columns: Vec<String>,
    /// Whether to drop the apostrophe that an export puts before a formula.
    pub drop_apostrophes: Option<bool>,
}

/// What stands before the fraction of a number. The other mark then separates thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DecimalMark {
    /// As in 1,234.5.
    Point,
    /// As in 1.234,5.
    Comma,
}

/// The order of the parts of a date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum DateOrder {
    /// As in 31/01/24.
    DayFirst,
    /// As in 01/31/24.
    MonthFirst,
    /// As in 24/01/31.
    YearFirst,
}

impl Format {
    pub(crate) fn check(&self) -> Result<()> {
        let separates = |c: char| c.is_ascii() && !matches!(c, '"' | '\r' | '\n' | '\0');
        let message = match self {
            Self { delimiter: Some(c), .. } if !separates(*c) => {
                format!("{c:?} cannot separate fields")
            }
            Self { escape: Some(c), .. } if !separates(*c) || self.delimiter == Some(*c) => {
                format!("{c:?} cannot be the escape character")
            }
            Self { encoding: Some(label), .. } if self.named_encoding().is_none() => {
                format!("{} is not a known encoding", quote(label))
            }
            Self { nulls: Some(nulls), .. } if nulls.len() > Words::BITS as usize => {
                format!("at most {} texts can stand for NULL", Words::BITS)
            }
            Self { first_year: Some(year), .. } if !(1..=9900).contains(year) => {
                "the first year must be between 1 and 9900".to_owned()
            }
            _ => return Ok(()),
        };
        Err(Failure::new(SqlState::INVALID_PARAMETER, message))
    }

    pub(crate) fn named_encoding(&self) -> Option<&'static Encoding> {
        Encoding::for_label_no_replacement(self.encoding.as_ref()?.as_bytes())
    }
}
