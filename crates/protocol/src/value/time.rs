use std::fmt;
use std::str::FromStr;

use super::{ParseValueError, quote};
use crate::{Failure, Result, SqlState};

const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

/// A day of the Gregorian calendar, in the years 1 to 9999.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(i32);

/// A [`Date`] and a time of day, to the microsecond, with no time zone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

impl Date {
    /// 0001-01-01.
    pub const MIN: Self = Self(-719_162);
    /// 9999-12-31.
    pub const MAX: Self = Self(2_932_896);

    /// The date, or `None` if there is no such day.
    pub fn new(year: u32, month: u32, day: u32) -> Option<Self> {
        if !(1..=9999).contains(&year) || !(1..=12).contains(&month) || day == 0 {
            return None;
        }
        let start = month_start(year, month);
        (day <= month_start(year, month + 1) - start)
            .then(|| Self(Self::MIN.0 + (year_start(year) + start + day - 1) as i32))
    }

    /// The date this many days after 1970-01-01, or `None` if it is out of range.
    pub fn from_days(days: i32) -> Option<Self> {
        (Self::MIN.0..=Self::MAX.0).contains(&days).then_some(Self(days))
    }

    /// The days since 1970-01-01.
    pub fn days(self) -> i32 {
        self.0
    }

    /// The year, the month and the day of the month.
    pub fn parts(self) -> (u32, u32, u32) {
        let days = self.0.abs_diff(Self::MIN.0);
        let mut year = days / 365 + 1;
        while year_start(year) > days {
            year -= 1;
        }
        let days = days - year_start(year);
        let month = (1..=12).rfind(|&month| month_start(year, month) <= days).unwrap_or(1);
        (year, month, days - month_start(year, month) + 1)
    }
}

/// The days from 0001-01-01 to the start of `year`.
fn year_start(year: u32) -> u32 {
    let past = year - 1;
    past * 365 + past / 4 - past / 100 + past / 400
}

/// The days in `year` before `month`, which runs from 1 to 13.
fn month_start(year: u32, month: u32) -> u32 {
    const STARTS: [u32; 13] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365];
    let leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
    STARTS[month as usize - 1] + u32::from(leap && month > 2)
}

impl Timestamp {
    /// The start of [`Date::MIN`].
    pub const MIN: Self = Self(Date::MIN.0 as i64 * DAY);
    /// The last microsecond of [`Date::MAX`].
    pub const MAX: Self = Self((Date::MAX.0 as i64 + 1) * DAY - 1);

    /// The time this many microseconds after 1970-01-01 00:00, or `None` if it is out of range.
    pub fn from_micros(micros: i64) -> Option<Self> {
        (Self::MIN.0..=Self::MAX.0).contains(&micros).then_some(Self(micros))
    }

    /// The microseconds since 1970-01-01 00:00.
    pub fn micros(self) -> i64 {
        self.0
    }

    /// The day that the time lies in.
    pub fn date(self) -> Date {
        Date(self.0.div_euclid(DAY) as i32)
    }

    /// Whether the time of day is 00:00 exactly.
    pub fn is_midnight(self) -> bool {
        self.0 % DAY == 0
    }

    /// Reads `YYYY-MM-DD`, or `YYYY/MM/DD`, then optionally a space or `T` and `HH:MM[:SS[.F]]`.
    fn read(text: &str) -> Result<Self, SqlState> {
        let mut rest = Cursor(text.as_bytes());
        let year = rest.number(4, 4)?;
        let separator = if rest.skip(b'/') { b'/' } else { rest.expect(b'-')? };
        let month = rest.number(1, 2)?;
        rest.expect(separator)?;
        let day = rest.number(1, 2)?;
        let time = if rest.skip(b' ') || rest.skip(b'T') { rest.time_of_day()? } else { 0 };
        if !rest.0.is_empty() {
            return Err(SqlState::INVALID_DATETIME);
        }
        Date::new(year, month, day)
            .and_then(|date| Self::from_micros(Self::from(date).0 + time))
            .ok_or(SqlState::DATETIME_OUT_OF_RANGE)
    }
}

impl From<Date> for Timestamp {
    fn from(date: Date) -> Self {
        Self(i64::from(date.0) * DAY)
    }
}

struct Cursor<'a>(&'a [u8]);

impl<'a> Cursor<'a> {
    fn skip(&mut self, byte: u8) -> bool {
        self.0.strip_prefix(&[byte]).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, byte: u8) -> Result<u8, SqlState> {
        self.skip(byte).then_some(byte).ok_or(SqlState::INVALID_DATETIME)
    }

    fn digits(&mut self) -> &'a [u8] {
        let digits;
        (digits, self.0) =
            self.0.split_at(self.0.iter().take_while(|b| b.is_ascii_digit()).count());
        digits
    }

    fn number(&mut self, least: usize, most: usize) -> Result<u32, SqlState> {
        let digits = self.digits();
        if !(least..=most).contains(&digits.len()) {
            return Err(SqlState::INVALID_DATETIME);
        }
        Ok(digits.iter().fold(0, |number, digit| number * 10 + u32::from(digit - b'0')))
    }

    fn time_of_day(&mut self) -> Result<i64, SqlState> {
        let hour = self.number(1, 2)?;
        self.expect(b':')?;
        let minute = self.number(2, 2)?;
        let (mut second, mut micros) = (0, 0);
        if self.skip(b':') {
            second = self.number(2, 2)?;
            if self.skip(b'.') {
                // PostgreSQL rounds by way of a float, which decides the halves.
                let fraction = format!("0.{}", self.digits().escape_ascii());
                let fraction: f64 = fraction.parse().map_err(|_| SqlState::INVALID_DATETIME)?;
                micros = (fraction * SECOND as f64).round_ties_even() as i64;
            }
        }
        if hour > 23 || minute > 59 || second > 59 {
            return Err(SqlState::DATETIME_OUT_OF_RANGE);
        }
        Ok(i64::from((hour * 60 + minute) * 60 + second) * SECOND + micros)
    }
}

impl FromStr for Date {
    type Err = ParseValueError;

    fn from_str(text: &str) -> Result<Self, ParseValueError> {
        let state = match Timestamp::read(text) {
            Ok(time) if time.is_midnight() => return Ok(time.date()),
            Ok(_) => SqlState::INVALID_DATETIME,
            Err(state) => state,
        };
        let failure = Failure::new(state, format!("{} is not a valid DATE", quote(text)));
        Err(ParseValueError(failure.with_help("write a date as YYYY-MM-DD")))
    }
}

impl FromStr for Timestamp {
    type Err = ParseValueError;

    fn from_str(text: &str) -> Result<Self, ParseValueError> {
        Self::read(text).map_err(|state| {
            let failure = Failure::new(state, format!("{} is not a valid TIMESTAMP", quote(text)));
            let help = "write a timestamp as YYYY-MM-DD HH:MM:SS, with no time zone";
            ParseValueError(failure.with_help(help))
        })
    }
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = self.parts();
        f.pad(&format!("{year:04}-{month:02}-{day:02}"))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (date, time) = (self.date(), self.0.rem_euclid(DAY));
        let (seconds, micros) = (time / SECOND, time % SECOND);
        let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
        let text = format!("{date} {hour:02}:{minute:02}:{second:02}.{micros:06}");
        f.pad(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

impl fmt::Debug for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
