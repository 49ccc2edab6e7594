//! The functions of times and intervals, and their types.

use serde::{Deserialize, Serialize};

use super::template::{ITEM_BYTES, ITEM_TEXT, NUMBER_TEMPLATE_BYTES, PART_BYTES, TEMPLATE_DIGITS};
use crate::{Field, Function, Type};

/// The bytes in one of a zone's *rules*: the `i64` instant from which it holds, and the `i64` by
/// which clocks are then ahead of UTC, both in microseconds. A `BYTEA` parameter carries the rules
/// in order, as they are. The first holds from the beginning of time.
pub const ZONE_RULE_BYTES: usize = 16;
/// The rules cover these years, in which each kind of year occurs. A later year has the rules of
/// the first of them that is as long and starts on the same weekday.
pub const ZONE_CYCLE: std::ops::Range<u32> = 2101..2129;

/// A function of dates, times or intervals. A result outside its type fails with 22008.
///
/// Beside these, [`Function`] has PostgreSQL's arithmetic: an `INTERVAL` is negated, is added to an
/// `INTERVAL`, a `TIME` or a `TIMESTAMP`, and is multiplied or divided by a `DOUBLE PRECISION`. A
/// `TIME` is added to a `DATE`. Two times of one type subtract to an `INTERVAL`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Temporal {
    /// (`TIMESTAMPTZ`, [rules](ZONE_RULE_BYTES)) gives the `TIMESTAMP` that the zone's clocks show,
    /// and (`TIMESTAMP`, rules) the opposite. A time that is skipped has the offset before the
    /// change, and one that repeats has that after it.
    Rezone,
    /// (`TIMESTAMPTZ`, `INTERVAL`, rules) gives their sum, with months and days by the zone's clocks.
    AddInZone,
    /// (`TIMESTAMPTZ`, rules) gives the start of its year or the like, by the zone's clocks.
    TruncateInZone(Field),
    /// (`TIMESTAMPTZ`, rules) gives the `VARCHAR` that prints it.
    FormatInZone,
    /// (any time or `INTERVAL`, `BIGINT`) gives the first, rounded to so many microseconds.
    Round,
    /// Any time or `INTERVAL` gives its seconds since 1970, since midnight or in all, as a `NUMERIC`.
    Epoch,
    /// Two `TIMESTAMP`s give the first less the second, in years, months, days and time.
    Age,
    /// The `INT`s year, month and day give a `DATE`.
    MakeDate,
    /// The `INT`s hour and minute, and the `DOUBLE PRECISION` second, give a `TIME`.
    MakeTime,
    /// (`TIMESTAMP` or `NUMERIC`, [template](super::template)) gives the `VARCHAR` of `TO_CHAR`.
    Write,
    /// (`VARCHAR`, template) gives the `TIMESTAMP` that it spells, or fails with 22P02.
    Read,
}

impl Temporal {
    pub(super) fn rule(self, operands: &[Type]) -> Option<Type> {
        use Type::{BigInt, Bytea, Date, Double, Int, Interval, Time, Timestamp, Timestamptz};
        let is_rules = |width: u16| usize::from(width).is_multiple_of(ZONE_RULE_BYTES);
        let number = Type::numeric(TEMPLATE_DIGITS.0, TEMPLATE_DIGITS.1);
        Some(match (self, operands) {
            (Self::Write, &[ty, Bytea(width @ NUMBER_TEMPLATE_BYTES)]) if ty == number => {
                Type::Varchar(width)
            }
            (Self::Write, &[Timestamp, Bytea(width)]) => {
                Type::Varchar((usize::from(width) / ITEM_BYTES * (ITEM_TEXT + PART_BYTES)) as u16)
            }
            (Self::Read, [Type::Varchar(_), Bytea(_)]) => Timestamp,
            (_, &[.., Bytea(width)]) if !is_rules(width) => return None,
            (Self::Rezone, [Timestamptz, Bytea(_)]) => Timestamp,
            (Self::Rezone, [Timestamp, Bytea(_)])
            | (Self::AddInZone, [Timestamptz, Interval, Bytea(_)]) => Timestamptz,
            (Self::TruncateInZone(to), [Timestamptz, Bytea(_)]) if to.is_period() => Timestamptz,
            (Self::FormatInZone, [Timestamptz, Bytea(_)]) => {
                Type::Varchar("YYYY-MM-DD HH:MM:SS.FFFFFF+HH:MM:SS".len() as u16)
            }
            (Self::Round, &[time, BigInt]) if time.has_seconds() => time,
            (Self::Epoch, &[time]) if time.has_seconds() => Type::numeric(16, 6),
            (Self::Age, [Timestamp, Timestamp]) => Interval,
            (Self::MakeDate, [Int, Int, Int]) => Date,
            (Self::MakeTime, [Int, Int, Double]) => Time,
            _ => return None,
        })
    }
}

impl Field {
    /// Whether a time can be truncated to it.
    pub fn is_period(self) -> bool {
        !matches!(self, Self::DayOfWeek | Self::IsoDayOfWeek | Self::DayOfYear | Self::IsoYear)
    }

    /// Whether it is part of a time of day.
    pub fn is_of_clock(self) -> bool {
        use Field::{Hour, Microseconds, Milliseconds, Minute, Second};
        matches!(self, Hour | Minute | Second | Milliseconds | Microseconds)
    }
}

/// The type that an operator, `Extract` or `Truncate` gives of times and intervals.
pub(super) fn rule(function: Function, operands: &[Type]) -> Option<Type> {
    use Function::{Add, Divide, Extract, Multiply, Negate, Subtract, Truncate};
    use Type::{BigInt, Date, Double, Int, Interval, Time, Timestamp, Timestamptz};
    Some(match (function, operands) {
        (Add | Subtract, [Date, BigInt]) => Date,
        (Subtract, [Date, Date]) => Int,
        (Add, [Date, Time]) => Timestamp,
        (Add, &[first @ (Time | Timestamp | Interval), Interval]) => first,
        (Negate, [Interval]) | (Multiply | Divide, [Interval, Double]) => Interval,
        (Subtract, &[a @ (Time | Timestamp | Timestamptz | Interval), b]) if a == b => Interval,
        (Truncate(to), [Timestamp]) if to.is_period() => Timestamp,
        (Extract(_), [Timestamp]) => Int,
        (Extract(field), [Date]) if !field.is_of_clock() => Int,
        (Extract(field), [Time]) if field.is_of_clock() => Int,
        (Extract(field), [Interval]) if field.is_period() && field != Field::Week => BigInt,
        _ => return None,
    })
}
