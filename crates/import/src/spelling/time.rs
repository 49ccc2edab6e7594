//! Dates and times, in the usual orders and with English names of months.

use std::time::UNIX_EPOCH;

use oubliette_protocol::{Date, Timestamp, Type, WrittenTime};

use crate::DateOrder;

const SECOND: i64 = 1_000_000;
const DEFAULT_FIRST_YEAR: u16 = 1969;
const MONTHS: &str =
    "january february march april may june july august september october november december";

/// The time on the clock that is furthest ahead.
pub(crate) fn now() -> Timestamp {
    let micros = UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as i64;
    Timestamp::from_micros(micros + 14 * 3600 * SECOND).unwrap_or(Timestamp::MAX)
}

/// A date whose parts are not yet told apart, and the time of day.
pub(crate) struct WrittenDate {
    parts: [Part; 3],
    /// Since midnight.
    micros: i64,
    /// The seconds by which the zone is ahead of UTC.
    pub(crate) offset: i32,
    pub(crate) hints: TimeHints,
}

/// How a date is written, or any in a column.
#[derive(Clone, Copy, Default)]
pub(crate) struct TimeHints {
    pub(crate) has_clock: bool,
    pub(crate) has_zone: bool,
    pub(crate) lacks_zone: bool,
    pub(crate) has_short_year: bool,
    /// Whether the time is finer than a microsecond.
    pub(crate) is_too_fine: bool,
    /// Whether day and month are both numbers, before the year.
    pub(crate) has_open_order: bool,
    /// Whether they are so, and the year cannot be the first part.
    pub(crate) has_year_last: bool,
}

/// A value and the digits that it is written in, which are none for the name of a month.
type Part = (u32, usize);

impl WrittenDate {
    pub(crate) fn read(text: &str) -> Option<Self> {
        let (date, clock) = match text.find(':') {
            Some(colon) => text.split_at(text[..colon].rfind([' ', 'T'])?),
            None => (text, ""),
        };
        let (parts, gaps) = parts(date.strip_suffix(',').unwrap_or(date))?;
        let mut hints =
            TimeHints { has_clock: !clock.is_empty(), lacks_zone: true, ..TimeHints::default() };
        match parts.map(|(_, digits)| digits) {
            [a @ 1..=4, b @ 1..=2, c] if gaps[0] == gaps[1] => {
                // Versions and codes look much the same, but are seldom padded.
                let is_date = match (gaps[0], a, c) {
                    (b"/", 4, 1..=2) | (b"/", 1..=2, 2) | (b"/" | b"-" | b".", 1..=2, 4) => true,
                    (b"-", 4, 1..=2) => true,
                    (b"-" | b".", 2 | 4, 2) => b == 2,
                    _ => false,
                };
                is_date.then_some(())?;
                (hints.has_open_order, hints.has_short_year) = (a < 4, a < 4 && c < 4);
            }
            [4, 0, 1..=2] | [1..=2, 0, 4] | [0, 1..=2, 4] => {}
            [1..=2, 0, 2] | [0, 1..=2, 2] => hints.has_short_year = true,
            _ => return None,
        }
        let (micros, offset) =
            if hints.has_clock { time_of_day(&clock[1..], &mut hints)? } else { (0, 0) };
        Some(Self { parts, micros, offset, hints })
    }

    /// The same day and time of day, as if they were in UTC.
    pub(crate) fn without_offset(&self) -> Self {
        Self { offset: 0, ..*self }
    }

    /// Whether it is also a date if its year comes first, as `24/01/15` is.
    pub(crate) fn may_start_with_year(&self) -> bool {
        matches!(self.parts, [(_, 2), _, (_, 2)]) && self.time(DateOrder::YearFirst, None).is_some()
    }

    /// The time, in UTC if it has a zone, or `None` if that order gives no day.
    pub(crate) fn time(&self, order: DateOrder, first_year: Option<u16>) -> Option<Timestamp> {
        let [a, b, c] = self.parts.map(|(value, _)| value);
        let (mut year, month, day) = match (self.parts.map(|(_, digits)| digits), order) {
            ([4, ..], _) => (a, b, c),
            ([0, ..], _) | ([_, 1..=2, _], DateOrder::MonthFirst) => (c, a, b),
            ([.., 2], DateOrder::YearFirst) => (a, b, c),
            ([_, 1..=2, _], DateOrder::YearFirst) => return None,
            _ => (c, b, a),
        };
        if self.hints.has_short_year {
            let first = u32::from(first_year.unwrap_or(DEFAULT_FIRST_YEAR));
            year = first + (year + 100 - first % 100) % 100;
        }
        let midnight = Timestamp::from(Date::new(year, month, day)?).micros();
        Timestamp::from_micros(midnight + self.micros - i64::from(self.offset) * SECOND)
    }
}

impl TimeHints {
    pub(crate) fn join(self, other: Self) -> Self {
        Self {
            has_clock: self.has_clock | other.has_clock,
            has_zone: self.has_zone | other.has_zone,
            lacks_zone: self.lacks_zone | other.lacks_zone,
            has_short_year: self.has_short_year | other.has_short_year,
            is_too_fine: self.is_too_fine | other.is_too_fine,
            has_open_order: self.has_open_order | other.has_open_order,
            has_year_last: self.has_year_last | other.has_year_last,
        }
    }
}

/// The three parts of a date, and the marks between them.
#[inline]
fn parts(date: &str) -> Option<([Part; 3], [&[u8]; 2])> {
    let (mut parts, mut gaps, mut count) = ([(0, 0); 3], [&b""[..]; 2], 0_usize);
    let kind = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_alphabetic());
    for run in date.as_bytes().chunk_by(|one, next| kind(one) == kind(next)) {
        *parts.get_mut(count)? = match run {
            b"st" | b"nd" | b"rd" | b"th" if count > 0 => continue,
            b"-" | b"/" | b"." | b"," | b" " | b", " | b". " | b"  " => {
                *gaps.get_mut(count.checked_sub(1)?)? = run;
                continue;
            }
            [b'0'..=b'9', ..] => (str::from_utf8(run).ok()?.parse().ok()?, run.len()),
            _ => {
                let mut starts = MONTHS.split(' ').map(|it| it.as_bytes().get(..run.len().max(3)));
                let month = starts.position(|it| it.is_some_and(|it| it.eq_ignore_ascii_case(run)));
                (month? as u32 + 1, 0)
            }
        };
        count += 1;
    }
    (count == 3).then_some((parts, gaps))
}

/// Reads a time of day and any zone as SQL does: microseconds since midnight, and the offset.
fn time_of_day(text: &str, hints: &mut TimeHints) -> Option<(i64, i32)> {
    let text = ["1970-01-01 ", text].concat();
    let is_plain = text.is_ascii() && !text.contains(',');
    let text = if is_plain { text } else { text.replace(',', ".").replace('\u{202F}', " ") };
    let written = WrittenTime::read(&text, Type::Timestamp).ok()?;
    let fraction =
        text.split_once('.').map_or("", |it| it.1).bytes().take_while(u8::is_ascii_digit);
    hints.is_too_fine = fraction.skip(6).any(|digit| digit != b'0');
    (hints.has_zone, hints.lacks_zone) = (!written.zone.is_empty(), written.zone.is_empty());
    Some((written.time.micros(), written.offset().ok()?.unwrap_or(0)))
}
