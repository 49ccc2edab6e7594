//! Dates and times of day.

use std::fmt;
use std::str::FromStr;

use jiff::{SignedDuration, civil};

use super::written_time::{WrittenTime, read_clock};
use super::{Interval, ParseValueError, quote};
use crate::{Failure, Result, SqlState, Type};

/// The microseconds in a second.
pub const SECOND_MICROS: i64 = 1_000_000;
/// The microseconds in a day.
pub const DAY_MICROS: i64 = 86_400 * SECOND_MICROS;

const EPOCH: civil::Date = civil::Date::constant(1970, 1, 1);

/// A day of the Gregorian calendar, in the years 1 to 9999.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Date(i32);

/// A time of day, from 00:00 to 24:00, to the microsecond.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

/// A [`Date`] and a time of day, to the microsecond, with no time zone.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(i64);

/// An instant, and the offset from UTC at which it is shown. Only the instant is stored: in a
/// result, the offset is that of the session's time zone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Timestamptz {
    utc: Timestamp,
    offset: i32,
}

impl Date {
    /// 0001-01-01.
    pub const MIN: Self = Self(-719_162);
    /// 9999-12-31.
    pub const MAX: Self = Self(2_932_896);

    /// The date, or `None` if there is no such day.
    pub fn new(year: u32, month: u32, day: u32) -> Option<Self> {
        let date =
            civil::Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?);
        Self::from_days((date.ok()?.duration_since(EPOCH).as_hours() / 24) as i32)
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
        let date = EPOCH.saturating_add(SignedDuration::from_hours(i64::from(self.0) * 24));
        (date.year() as u32, date.month() as u32, date.day() as u32)
    }
}

impl Time {
    /// The time this many microseconds after midnight, or `None` if it is out of range.
    pub fn from_micros(micros: i64) -> Option<Self> {
        (0..=DAY_MICROS).contains(&micros).then_some(Self(micros))
    }

    /// The microseconds since midnight.
    pub fn micros(self) -> i64 {
        self.0
    }
}

impl Timestamp {
    /// The start of [`Date::MIN`].
    pub const MIN: Self = Self(Date::MIN.0 as i64 * DAY_MICROS);
    /// The last microsecond of [`Date::MAX`].
    pub const MAX: Self = Self((Date::MAX.0 as i64 + 1) * DAY_MICROS - 1);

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
        Date(self.0.div_euclid(DAY_MICROS) as i32)
    }

    /// The time of day.
    pub fn time(self) -> Time {
        Time(self.0.rem_euclid(DAY_MICROS))
    }

    /// Whether the time of day is 00:00 exactly.
    pub fn is_midnight(self) -> bool {
        self.0 % DAY_MICROS == 0
    }

    /// The time that `interval` leads to, or `None` if it is out of range. Its months come first,
    /// and stop at the last day of a month that is too short.
    pub fn checked_add(self, interval: Interval) -> Option<Self> {
        let (year, month, day) = self.date().parts();
        let months = (year * 12 + month - 1).checked_add_signed(interval.months)?;
        let date = (1..=day).rev().find_map(|day| Date::new(months / 12, months % 12 + 1, day))?;
        let date = Date::from_days(date.0.checked_add(interval.days)?)?;
        Self::from_micros((Self::from(date).0 + self.time().0).checked_add(interval.micros)?)
    }
}

impl Timestamptz {
    /// The instant at which a clock that is `offset` seconds ahead of UTC shows `local`, or `None`
    /// if it is out of range.
    pub fn new(local: Timestamp, offset: i32) -> Option<Self> {
        let utc = Timestamp::from_micros(local.0 - i64::from(offset) * SECOND_MICROS)?;
        Some(Self { utc, offset })
    }

    /// The same instant, shown `offset` seconds ahead of UTC. It is shown in UTC if that would leave
    /// the years 1 to 9999.
    #[must_use]
    pub fn at_offset(self, offset: i32) -> Self {
        let local = Timestamp::from_micros(self.utc.0 + i64::from(offset) * SECOND_MICROS);
        Self { offset: local.map_or(0, |_| offset), ..self }
    }

    /// The time in UTC.
    pub fn utc(self) -> Timestamp {
        self.utc
    }

    /// The time that is shown.
    pub fn local(self) -> Timestamp {
        Timestamp(self.utc.0 + i64::from(self.offset) * SECOND_MICROS)
    }

    /// The seconds by which that is ahead of UTC.
    pub fn offset(self) -> i32 {
        self.offset
    }
}

impl From<Date> for Timestamp {
    fn from(date: Date) -> Self {
        Self(i64::from(date.0) * DAY_MICROS)
    }
}

/// Takes the time as one in UTC.
impl From<Timestamp> for Timestamptz {
    fn from(utc: Timestamp) -> Self {
        Self { utc, offset: 0 }
    }
}

/// Why `text` is no value of `ty`, which is a date or a time.
pub(super) fn invalid_time(state: SqlState, text: &str, ty: Type) -> Failure {
    let help = match ty {
        Type::Date => "write a date as YYYY-MM-DD",
        Type::Time => "write a time as HH:MM:SS",
        Type::Timestamp => "write a timestamp as YYYY-MM-DD HH:MM:SS",
        _ => "write it as YYYY-MM-DD HH:MM:SS, and then Z or an offset such as +05:30",
    };
    Failure::new(state, format!("{} is not a valid {ty}", quote(text))).with_help(help)
}

/// Reads a time that has no zone. Unlike SQL, `parse` drops nothing.
fn whole_timestamp(text: &str, ty: Type) -> Result<Timestamp> {
    let written = WrittenTime::read(text, ty)?;
    let time = written.timestamp()?;
    match written.zone.is_empty() && (ty != Type::Date || time.is_midnight()) {
        true => Ok(time),
        false => Err(invalid_time(SqlState::INVALID_DATETIME, text, ty)),
    }
}

impl FromStr for Date {
    type Err = ParseValueError;

    fn from_str(text: &str) -> Result<Self, ParseValueError> {
        whole_timestamp(text, Type::Date).map(Timestamp::date).map_err(ParseValueError)
    }
}

impl FromStr for Timestamp {
    type Err = ParseValueError;

    fn from_str(text: &str) -> Result<Self, ParseValueError> {
        whole_timestamp(text, Type::Timestamp).map_err(ParseValueError)
    }
}

impl FromStr for Time {
    type Err = ParseValueError;

    fn from_str(text: &str) -> Result<Self, ParseValueError> {
        let state = match read_clock(text) {
            Ok((time, "")) => return Ok(time),
            Ok(_) => SqlState::INVALID_DATETIME,
            Err(state) => state,
        };
        Err(ParseValueError(invalid_time(state, text, Type::Time)))
    }
}

/// A time without an offset is one in UTC.
impl FromStr for Timestamptz {
    type Err = ParseValueError;

    fn from_str(text: &str) -> Result<Self, ParseValueError> {
        let read = || {
            let written = WrittenTime::read(text, Type::Timestamptz)?;
            written.at_offset(written.offset()?.unwrap_or(0))
        };
        read().map_err(ParseValueError)
    }
}

/// `HH:MM:SS`, and the digits of any fraction.
pub(super) fn clock_text(micros: u64) -> String {
    let (seconds, micros) = (micros / SECOND_MICROS as u64, micros % SECOND_MICROS as u64);
    let (hour, minute, second) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    let text = format!("{hour:02}:{minute:02}:{second:02}.{micros:06}");
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}

impl fmt::Display for Date {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (year, month, day) = self.parts();
        f.pad(&format!("{year:04}-{month:02}-{day:02}"))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&clock_text(self.0 as u64))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{} {}", self.date(), self.time()))
    }
}

impl fmt::Display for Timestamptz {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sign = if self.offset < 0 { '-' } else { '+' };
        let offset = clock_text(u64::from(self.offset.unsigned_abs()) * SECOND_MICROS as u64);
        f.pad(&format!("{}{sign}{}", self.local(), offset.trim_end_matches(":00")))
    }
}

debug_as_display!(Date, Time, Timestamp, Timestamptz);
