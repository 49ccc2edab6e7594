//! Lengths of time.

use std::fmt;
use std::str::FromStr;

use super::time::{DAY_MICROS, SECOND_MICROS, clock_text};
use super::{ParseValueError, quote};
use crate::{Failure, Result, SqlState};

const MINUTE: i64 = 60 * SECOND_MICROS;
const HOUR: i64 = 60 * MINUTE;

/// Each unit of an `INTERVAL`'s text: its names, and its length.
pub const INTERVAL_UNITS: [(&[&str], Interval); 12] = [
    (&["year", "years", "yr", "yrs", "y"], Interval::new(12, 0, 0)),
    (&["month", "months", "mon", "mons"], Interval::new(1, 0, 0)),
    (&["week", "weeks", "w"], Interval::new(0, 7, 0)),
    (&["day", "days", "d"], Interval::new(0, 1, 0)),
    (&["hour", "hours", "hr", "hrs", "h"], Interval::new(0, 0, HOUR)),
    (&["minute", "minutes", "min", "mins", "m"], Interval::new(0, 0, MINUTE)),
    (&["second", "seconds", "sec", "secs", "s"], Interval::new(0, 0, SECOND_MICROS)),
    (&["millisecond", "milliseconds", "msec", "msecs", "ms"], Interval::new(0, 0, 1000)),
    (&["microsecond", "microseconds", "usec", "usecs", "us"], Interval::new(0, 0, 1)),
    (&["decade", "decades"], Interval::new(120, 0, 0)),
    (&["century", "centuries"], Interval::new(1200, 0, 0)),
    (&["millennium", "millennia"], Interval::new(12_000, 0, 0)),
];

/// Months, days and microseconds, each with its own sign. They are kept apart, since months differ
/// in length, and so do days where clocks change.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Interval {
    /// The months, of which a year has 12.
    pub months: i32,
    /// The days.
    pub days: i32,
    /// The hours, minutes and seconds, in microseconds.
    pub micros: i64,
}

impl Interval {
    /// An interval of these parts.
    pub const fn new(months: i32, days: i32, micros: i64) -> Self {
        Self { months, days, micros }
    }

    /// The sum of each part, or `None` if one is out of range.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let months = self.months.checked_add(other.months)?;
        let days = self.days.checked_add(other.days)?;
        Some(Self { months, days, micros: self.micros.checked_add(other.micros)? })
    }

    /// Each part `count` times, or `None` if one is out of range.
    pub fn checked_mul(self, count: i64) -> Option<Self> {
        let times = |part: i32| i32::try_from(i64::from(part).checked_mul(count)?).ok();
        Some(Self::new(times(self.months)?, times(self.days)?, self.micros.checked_mul(count)?))
    }

    /// Each part as `scale` makes it, or `None` if one is out of range. What is left of a month or a
    /// day spills into smaller units, with PostgreSQL's roundings.
    #[doc(hidden)]
    pub fn scaled(self, scale: impl Fn(f64) -> f64) -> Option<Self> {
        let rounded = |number: f64| (number * 1e6).round_ties_even() / 1e6;
        let [months, days, micros] =
            [self.months.into(), self.days.into(), self.micros as f64].map(scale);
        let spilt = rounded(months.fract() * 30.0);
        let seconds = rounded((days.fract() + spilt - spilt.trunc()) * 86_400.0);
        let carried = (seconds / 86_400.0).trunc();
        let micros = (micros + (seconds - carried * 86_400.0) * 1e6).round_ties_even();
        let whole = |number: f64| (!number.is_nan()).then_some(number as i128);
        let (months, days) = (whole(months)?, whole(days.trunc() + carried + spilt.trunc())?);
        Some(Self::new(
            months.try_into().ok()?,
            days.try_into().ok()?,
            whole(micros)?.try_into().ok()?,
        ))
    }

    /// So many of this unit. What a fraction leaves of a month or a day spills into smaller units.
    fn counted(self, count: &str) -> Option<Self> {
        let (whole, fraction) = count.split_at(count.find('.').unwrap_or(count.len()));
        let digits = whole.strip_prefix(['+', '-']).unwrap_or(whole);
        let whole = if digits.is_empty() && fraction.len() > 1 { 0 } else { whole.parse().ok()? };
        let fraction: f64 = format!("0{fraction}").parse().ok()?;
        let fraction = if count.starts_with('-') { -fraction } else { fraction };
        let nearest = |micros: f64| {
            (if micros.fract().abs() > 0.5 { micros.round() } else { micros.trunc() }) as i64
        };
        let spilt = match self {
            Self { months: 12.., .. } => {
                let years = fraction * f64::from(self.months / 12);
                Self::new((years * 12.0).round_ties_even() as i32, 0, 0)
            }
            Self { micros: 0, .. } => {
                let days = fraction * f64::from(self.months * 30 + self.days);
                Self::new(0, days as i32, nearest(days.fract() * DAY_MICROS as f64))
            }
            _ => Self::new(0, 0, nearest(fraction * self.micros as f64)),
        };
        self.checked_mul(whole)?.checked_add(spilt)
    }

    /// Reads counts with units, `H:MM[:SS]` and `YEARS-MONTHS`, and then perhaps `ago`.
    fn read(text: &str) -> Option<Self> {
        let text = text.replace("- ", "-").replace("+ ", "+");
        let words = text.strip_prefix('@').unwrap_or(&text).split_ascii_whitespace();
        let words = words.flat_map(|word| word.as_bytes().chunk_by(is_same_word));
        let mut words: Vec<_> = words.map(str::from_utf8).collect::<Result<_, _>>().ok()?;
        let sign = words.pop_if(|last| *last == "ago").map_or(1, |_| -1);
        let (mut counts, mut rest) = (Vec::new(), &words[..]);
        while let [word, later @ ..] = rest {
            rest = later;
            let unsigned = word.strip_prefix(['+', '-']).unwrap_or(word);
            let signed = |count: &str| format!("{}{count}", &word[..word.len() - unsigned.len()]);
            let is_small =
                |count: &str| count.parse::<f64>().is_ok_and(|it| (0.0..60.0).contains(&it));
            match (&Vec::from_iter(unsigned.split(':'))[..], later.first()) {
                (&[hours, minutes, ref seconds @ ..], _) if seconds.len() < 2 => {
                    let seconds = seconds.first().copied().unwrap_or("0");
                    let is_whole = !hours.contains('.') && !minutes.contains('.');
                    (is_whole && is_small(minutes) && is_small(seconds)).then_some(())?;
                    let parts = [(hours, "h"), (minutes, "m"), (seconds, "s")];
                    counts.extend(parts.map(|(count, unit)| (signed(count), unit)));
                }
                _ if let Some((years, months)) = unsigned.split_once('-') => {
                    (years.parse::<u32>().is_ok() && months.parse::<u8>().ok()? < 12)
                        .then_some(())?;
                    counts.extend([(signed(years), "y"), (signed(months), "mon")]);
                }
                (_, Some(next)) if next.contains(':') => counts.push((signed(unsigned), "d")),
                (_, Some(unit)) => {
                    counts.push((signed(unsigned), unit));
                    rest = &later[1..];
                }
                (_, None) => counts.push((signed(unsigned), "s")),
            }
        }
        Self::total(&counts)?.checked_mul(sign)
    }

    /// Reads what follows the `P` of ISO 8601, as in `1Y2M3DT4H5M6S`.
    fn read_iso(text: &str) -> Option<Self> {
        let (date, time) = text.split_once('T').unwrap_or((text, ""));
        let mut counts = Vec::new();
        let of_date = [("Y", "y"), ("M", "mon"), ("W", "w"), ("D", "d")];
        for (text, units) in [(date, &of_date[..]), (time, &[("H", "h"), ("M", "m"), ("S", "s")])] {
            for part in text.split_inclusive(|c: char| c.is_ascii_alphabetic()) {
                let count = |&(letter, unit)| Some((part.strip_suffix(letter)?.to_owned(), unit));
                counts.push(units.iter().find_map(count)?);
            }
        }
        Self::total(&counts)
    }

    /// The sum of one or more counts, each of another unit.
    fn total(counts: &[(String, &str)]) -> Option<Self> {
        let (mut total, mut seen) = (None::<Self>, Vec::new());
        for (count, name) in counts {
            let unit = INTERVAL_UNITS.iter().find(|(names, _)| names.contains(name))?.1;
            (!seen.contains(&unit)).then(|| seen.push(unit))?;
            total = Some(total.unwrap_or_default().checked_add(unit.counted(count)?)?);
        }
        total
    }
}

fn is_same_word(a: &u8, b: &u8) -> bool {
    a.is_ascii_alphabetic() == b.is_ascii_alphabetic()
}

impl FromStr for Interval {
    type Err = ParseValueError;

    fn from_str(text: &str) -> Result<Self, ParseValueError> {
        let read = || Self::read(&text.to_ascii_lowercase());
        text.strip_prefix('P').map_or_else(read, Self::read_iso).ok_or_else(|| {
            let message = format!("{} is not a valid INTERVAL", quote(text));
            let help = "give each number its own unit, as in '1 year 2 days 03:00:00'";
            ParseValueError(Failure::new(SqlState::INVALID_DATETIME, message).with_help(help))
        })
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (mut parts, mut plus) = (Vec::new(), "");
        let counts = [(self.months / 12, "year"), (self.months % 12, "mon"), (self.days, "day")];
        for (count, unit) in counts.into_iter().filter(|(count, _)| *count != 0) {
            let (sign, plural) =
                (if count > 0 { plus } else { "" }, if count == 1 { "" } else { "s" });
            parts.push(format!("{sign}{count} {unit}{plural}"));
            plus = if count < 0 { "+" } else { "" };
        }
        if parts.is_empty() || self.micros != 0 {
            let sign = if self.micros < 0 { "-" } else { plus };
            parts.push(format!("{sign}{}", clock_text(self.micros.unsigned_abs())));
        }
        f.pad(&parts.join(" "))
    }
}

debug_as_display!(Interval);
