//! Rows that add up others. Kept as data, they would count twice in every sum.

use oubliette_protocol::Result;

use crate::fields::ParseError;
use crate::malformed;
use crate::records::{Header, Records};
use crate::spelling::{amount, is_total, trim};
use crate::survey::Survey;

/// The rows at the end of a file that may be a total and the remarks below it.
const FOOTER_ROWS: u64 = 6;
/// How far a total may be from the sum of its parts, which may have been rounded.
const ROUNDING: f64 = 0.025;

impl Survey {
    /// Whether the row that was just tallied is called a total, or adds up those above and has a
    /// word for a total or no label. The first of a file's subtotals adds up all above it.
    pub(crate) fn may_be_total(&self, records: &Records<'_>) -> bool {
        let used = (0..self.tallies.len()).filter(|&at| self.tallies[at].longest > 0);
        let fields = || used.clone().map(|at| records.field(at));
        let Some(label) = fields().find(|it| !it.text.is_empty()) else { return false };
        let numbers = || self.tallies.iter().filter_map(|it| Some((it.last?, it)));
        // An export quotes such a word to say that it is text.
        let has_marks = !self.quotes_by_habit && !records.header.is_typed;
        if has_marks && fields().any(|it| it.is_quoted && is_total(it.text)) {
            return false;
        } else if is_total(label.text) {
            return !trim(label.text).eq_ignore_ascii_case("average")
                || numbers().any(|(last, it)| is_near(last * it.numbers.count as f64, it.sum));
        }
        let adding = numbers().filter(|(last, it)| is_near(2.0 * last, it.sum)).count();
        let is_exact = || {
            numbers()
                .all(|(last, it)| it.numbers.count > 2 && (2.0 * last / it.sum - 1.0).abs() < 1e-9)
        };
        adding > 0
            && (self.rows > 2 && tells_of_total(label.text)
                || 2 * adding > numbers().count() && fields().any(|it| has_total(it.text))
                || is_exact()
                    && fields().next().is_some_and(|it| it.text.is_empty())
                    && !fields().any(|it| it.text.contains(char::is_alphabetic)))
    }

    /// Fails if a row and its line were `found`, or if the first row, on the line `top`, tells of a
    /// total and adds up those below.
    pub(crate) fn check_totals(
        &self,
        header: &Header,
        found: Option<(u64, u64)>,
        top: Option<u64>,
    ) -> Result<()> {
        let top = top.filter(|&line| {
            self.tallies.iter().filter(|it| it.numbers.count > 2).any(|tally| {
                let first = tally.numbers.first.as_ref().filter(|it| it.line == line);
                first.is_some_and(|it| is_near(2.0 * amount(&it.text, &self.format), tally.sum))
            })
        });
        let has_numbers = self.tallies.iter().any(|tally| tally.numbers.count > 0);
        let found = top.map(|line| (1, line)).or(found).filter(|_| has_numbers);
        let Some((row, line)) = found else { return Ok(()) };
        let skip = self.format.skip_last + self.rows - row + 1;
        let help = match (row > 1 && self.rows - row < FOOTER_ROWS, self.format.skip_last) {
            (true, 0) => format!("pass --skip-last {skip} to end above it, or --skip-last 0"),
            (true, _) => format!("pass --skip-last {skip} to end above it, or --keep-total"),
            (false, _) => "delete each row that is a total, or pass --keep-total".to_owned(),
        };
        let which = if row == self.rows { "the last row" } else { "this row" };
        let failure = malformed(format!("{which} could be a total"));
        Err(header.place(
            &self.name,
            line,
            ParseError::NO_FIELD,
            failure.with_help(help + " to keep it"),
        ))
    }
}

/// Whether a label is like `North total` or `All wards`.
pub(crate) fn tells_of_total(label: &str) -> bool {
    let first = label.split_whitespace().next().unwrap_or_default();
    has_total(label) || ["all", "overall"].iter().any(|it| first.eq_ignore_ascii_case(it))
}

fn has_total(text: &str) -> bool {
    text.split_whitespace().count() < 6 && text.split(|c: char| !c.is_alphabetic()).any(is_total)
}

fn is_near(one: f64, other: f64) -> bool {
    (one / other - 1.0).abs() < ROUNDING
}
