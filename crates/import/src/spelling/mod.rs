//! The ways in which people write values.

mod missing;
mod number;
mod time;

pub(crate) use missing::{Missing, Words};
pub(crate) use number::{NumberShape, pattern, respell};
pub(crate) use time::{TimeHints, WrittenDate, now};

use crate::{DateOrder, DecimalMark, Format};

/// The two ways to read a number, and the two to read a date, in the order of [`Interpretations`].
pub(crate) const MARKS: [DecimalMark; 2] = [DecimalMark::Point, DecimalMark::Comma];
pub(crate) const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

#[rustfmt::skip]
const TOTALS: &[&str] = &[
    "total", "totals", "grand total", "subtotal", "sub-total", "sum", "average", "summe", "zwischensumme",
    "gesamt", "insgesamt", "gesamtsumme", "totaal", "totale", "totalt", "sous-total", "total général",
    "razem", "celkem", "toplam", "összesen", "yhteensä", "итого", "всего", "σύνολο", "المجموع",
    "合计", "总计", "合計", "總計", "합계",
];

/// What a text looks like.
pub(crate) enum Spelling {
    Boolean,
    Number(Interpretations<NumberShape>),
    Time(Interpretations<TimeHints>),
    Other,
}

/// What each of two conventions makes of a text. At least one can read it.
pub(crate) struct Interpretations<T> {
    pub(crate) by: [Option<T>; 2],
    /// Whether both read it, and as different values.
    pub(crate) differ: bool,
}

impl Spelling {
    /// What `text` looks like without the spaces around it, by each convention that is left open.
    pub(crate) fn of(text: &str, format: &Format) -> Self {
        let text = trim(text);
        if let Some(shape) = NumberShape::of_short_integer(text) {
            Self::Number(Interpretations { by: [Some(shape); 2], differ: false })
        } else if let Some(readings) = as_number(text, format) {
            Self::Number(readings)
        } else if let Some(readings) = as_time(text, format) {
            Self::Time(readings)
        } else if is_truth_letter(text)
            || ["true", "false"].iter().any(|word| text.eq_ignore_ascii_case(word))
        {
            Self::Boolean
        } else {
            Self::Other
        }
    }
}

/// About how much a number is, before its decimal mark is settled.
pub(crate) fn amount(text: &str, format: &Format) -> f64 {
    MARKS.into_iter().find_map(|mark| amount_by(text, format, mark)).unwrap_or(0.0)
}

pub(crate) fn amount_by(text: &str, format: &Format, mark: DecimalMark) -> Option<f64> {
    respell(text, format.decimal.unwrap_or(mark))?.parse().ok()
}

fn as_number(text: &str, format: &Format) -> Option<Interpretations<NumberShape>> {
    let read = |mark| NumberShape::of(text, mark);
    let by = format.decimal.map_or_else(|| MARKS.map(read), |mark| [read(mark); 2]);
    let differ = matches!(by, [Some(point), Some(comma)] if point.scale != comma.scale);
    by.iter().any(Option::is_some).then_some(Interpretations { by, differ })
}

fn as_time(text: &str, format: &Format) -> Option<Interpretations<TimeHints>> {
    let written = WrittenDate::read(text)?;
    let read = |order| written.time(order, format.first_year);
    let times = match format.date_order {
        None if written.hints.has_open_order => ORDERS.map(read),
        order => [read(order.unwrap_or(DateOrder::DayFirst)); 2],
    };
    let differ = matches!(times, [Some(one), Some(other)] if one != other);
    let has_year_last = written.hints.has_open_order && !written.may_start_with_year();
    let by = times.map(|time| time.map(|_| TimeHints { has_year_last, ..written.hints }));
    by.iter().any(Option::is_some).then_some(Interpretations { by, differ })
}

/// Whether `text` is a truth value that is as likely to be the name of a column.
pub(crate) fn is_truth_letter(text: &str) -> bool {
    matches!(text, "t" | "f")
}

pub(crate) fn is_year(text: &str) -> bool {
    matches!(text.parse(), Ok(1800..2200_u16))
}

/// Whether `text` is what a row of totals starts with.
pub(crate) fn is_total(text: &str) -> bool {
    let small = trim(text).trim_end_matches(':').chars().flat_map(char::to_lowercase);
    let first = small.clone().next();
    TOTALS.iter().any(|it| it.chars().next() == first && small.clone().eq(it.chars()))
}

/// `text` without white space around it. Few values have any, so that is checked first.
#[inline]
pub(crate) fn trim(text: &str) -> &str {
    match text.as_bytes() {
        [b'!'..=b'~'] | [b'!'..=b'~', .., b'!'..=b'~'] => text,
        _ => text.trim(),
    }
}
