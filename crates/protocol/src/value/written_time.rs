//! Dates and times as PostgreSQL's clients write them.

use super::time::{SECOND_MICROS, invalid_time};
use super::{Date, Time, Timestamp, Timestamptz, quote};
use crate::{Failure, Result, SqlState, Type};

/// `YYYY-MM-DD`, `YYYY/MM/DD` or `YYYYMMDD`; optionally spaces or `T` and `HH:MM[:SS[.F]]`; and
/// optionally a zone.
#[derive(Clone, Copy, Debug)]
pub struct WrittenTime<'a> {
    /// The day.
    pub date: Date,
    /// The time of day, which is midnight if none is written.
    pub time: Time,
    /// All that follows those, which has not been read.
    pub zone: &'a str,
    text: &'a str,
    ty: Type,
}

impl<'a> WrittenTime<'a> {
    /// Reads `text`, which is meant as a value of `ty`.
    pub fn read(text: &'a str, ty: Type) -> Result<Self> {
        let read = || {
            let mut rest = Cursor(if text == "epoch" { "1970-01-01 +00" } else { text });
            let date = rest.date()?;
            let later = rest.0.strip_prefix(['T', 't']).unwrap_or(rest.0.trim_ascii_start());
            let (time, zone) = match later.starts_with(|c: char| c.is_ascii_digit()) {
                true => read_clock(later)?,
                // After a date, a hyphen is no sign.
                false if rest.0.starts_with('-') => return Err(SqlState::INVALID_DATETIME),
                false => (Timestamp::MIN.time(), rest.0.trim_ascii_start()),
            };
            Ok(Self { date, time, zone, text, ty })
        };
        read().map_err(|state| invalid_time(state, text, ty))
    }

    /// Reads a time of day, which may follow a date.
    pub(super) fn read_time(text: &'a str) -> Result<Self> {
        let ty = Type::Time;
        match read_clock(text) {
            Ok((time, zone)) => Ok(Self { date: Date::MIN, time, zone, text, ty }),
            Err(SqlState::INVALID_DATETIME) if text.contains(':') => Self::read(text, ty),
            Err(state) => Err(invalid_time(state, text, ty)),
        }
    }

    /// The date and the time of day together.
    pub fn timestamp(self) -> Result<Timestamp> {
        Timestamp::from_micros(Timestamp::from(self.date).micros() + self.time.micros())
            .ok_or_else(|| self.invalid(SqlState::DATETIME_OUT_OF_RANGE))
    }

    /// The instant, if the clock is `offset` seconds ahead of UTC.
    pub fn at_offset(self, offset: i32) -> Result<Timestamptz> {
        Timestamptz::new(self.timestamp()?, offset)
            .ok_or_else(|| self.invalid(SqlState::DATETIME_OUT_OF_RANGE))
    }

    /// The seconds by which the zone is ahead of UTC, if one is written. Fails unless it is `Z`,
    /// `UTC`, `GMT`, or a sign and `H`, `HH`, `HMM`, `HHMM`, `HH:MM` or `HH:MM:SS`.
    pub fn offset(self) -> Result<Option<i32>> {
        let is_utc = ["Z", "UTC", "GMT"].iter().any(|utc| self.zone.eq_ignore_ascii_case(utc));
        let (sign, digits) = match self.zone.split_at_checked(1) {
            _ if self.zone.is_empty() || is_utc => return Ok(is_utc.then_some(0)),
            Some(("+", digits)) => (1, digits),
            Some(("-", digits)) => (-1, digits),
            _ => return Err(self.invalid(SqlState::INVALID_DATETIME)),
        };
        let number = |part: &str| part.parse::<u16>().ok().filter(|_| !part.starts_with('+'));
        let parts: Option<Vec<_>> = digits.splitn(3, ':').map(number).collect();
        let [hours, minutes, seconds] = match parts.as_deref() {
            Some(&[packed]) if digits.len() > 2 => [packed / 100, packed % 100, 0],
            Some(&[hours]) => [hours, 0, 0],
            Some(&[hours, minutes]) => [hours, minutes, 0],
            Some(&[hours, minutes, seconds]) => [hours, minutes, seconds],
            _ => return Err(self.invalid(SqlState::INVALID_DATETIME)),
        };
        if hours > 15 || minutes > 59 || seconds > 59 {
            let message = format!("the offset {} from UTC is out of range", quote(self.zone));
            return Err(Failure::new(SqlState::INVALID_OFFSET, message));
        }
        Ok(Some(sign * i32::from((hours * 60 + minutes) * 60 + seconds)))
    }

    /// The same, for a type that has no use for the zone, once that is known to be one.
    pub(super) fn unzoned(self) -> Result<Self> {
        self.offset().map(|_| self)
    }

    fn invalid(self, state: SqlState) -> Failure {
        invalid_time(state, self.text, self.ty)
    }
}

/// Reads `HH:MM[:SS[.F]]` and any `AM` or `PM`, and gives what follows.
pub(super) fn read_clock(text: &str) -> Result<(Time, &str), SqlState> {
    let mut rest = Cursor(text);
    let mut hour = rest.number(1, 2)?;
    rest.expect(':')?;
    let minute = rest.number(1, 2)?;
    let (mut second, mut micros) = (0, 0);
    if rest.skip(':') {
        second = rest.number(1, 2)?;
        if rest.skip('.') {
            // PostgreSQL rounds by way of a float, which decides the halves.
            let fraction = format!("0.{}", rest.digits());
            let fraction: f64 = fraction.parse().map_err(|_| SqlState::INVALID_DATETIME)?;
            micros = (fraction * SECOND_MICROS as f64).round_ties_even() as i64;
        }
    }
    let mut rest = rest.0.trim_ascii_start();
    let (word, later) = rest.split_once(' ').unwrap_or((rest, ""));
    if let Some(half) = ["am", "pm"].iter().position(|half| word.eq_ignore_ascii_case(half))
        && hour <= 12
    {
        (hour, rest) = (hour % 12 + 12 * half as u32, later.trim_ascii_start());
    }
    let time =
        Time::from_micros(i64::from((hour * 60 + minute) * 60 + second) * SECOND_MICROS + micros);
    let time = time.filter(|_| minute < 60 && second < 60);
    Ok((time.ok_or(SqlState::DATETIME_OUT_OF_RANGE)?, rest))
}

struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn skip(&mut self, sign: char) -> bool {
        self.0.strip_prefix(sign).map(|rest| self.0 = rest).is_some()
    }

    fn expect(&mut self, sign: char) -> Result<char, SqlState> {
        self.skip(sign).then_some(sign).ok_or(SqlState::INVALID_DATETIME)
    }

    fn digits(&mut self) -> &'a str {
        let digits;
        (digits, self.0) = self.0.split_at(self.0.bytes().take_while(u8::is_ascii_digit).count());
        digits
    }

    fn number(&mut self, least: usize, most: usize) -> Result<u32, SqlState> {
        let digits = Some(self.digits()).filter(|digits| (least..=most).contains(&digits.len()));
        digits.and_then(|digits| digits.parse().ok()).ok_or(SqlState::INVALID_DATETIME)
    }

    fn date(&mut self) -> Result<Date, SqlState> {
        let (year, month, day) = if Self(self.0).digits().len() == "YYYYMMDD".len() {
            let packed = self.number(8, 8)?;
            (packed / 10_000, packed / 100 % 100, packed % 100)
        } else {
            let year = self.number(4, 4)?;
            let separator = if self.skip('/') { '/' } else { self.expect('-')? };
            let month = self.number(1, 2)?;
            self.expect(separator)?;
            (year, month, self.number(1, 2)?)
        };
        Date::new(year, month, day).ok_or(SqlState::DATETIME_OUT_OF_RANGE)
    }
}
