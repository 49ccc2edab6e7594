//! Dates and times, in the Gregorian calendar.

use oubliette_primitives::arithmetic::Divisor;
use oubliette_primitives::{Choice, Result, Secret};
use oubliette_protocol::{Field, Function, Type};

use super::Kernel;
use crate::Vector;
use crate::context::Fault;
use crate::scalar::{Scalar, put};

pub(super) type Number = Secret<i64>;

/// 0001-01-01 and 9999-12-31.
const FIRST_DAY: i64 = -719_162;
const LAST_DAY: i64 = 2_932_896;
/// 0000-03-01, from which leap days come last in each year, four years and century.
const CYCLE_START: i64 = -719_468;
const DAYS_IN_400_YEARS: u64 = 146_097;

/// Microseconds.
pub(super) const SECOND: u64 = 1_000_000;
pub(super) const MINUTE: u64 = 60 * SECOND;
pub(super) const HOUR: u64 = 60 * MINUTE;
pub(super) const DAY: u64 = 24 * HOUR;

#[inline(always)]
pub(super) fn div_rem<const BY: u64>(number: Number) -> (Number, Number) {
    const { Divisor::new(BY as u128).unwrap() }.div_rem_euclid(number)
}

#[inline(always)]
fn div<const BY: u64>(number: Number) -> Number {
    div_rem::<BY>(number).0
}

impl Kernel<'_> {
    pub(super) fn midnight(self, date: &Vector) -> Result<Vector> {
        self.map(date, Type::Timestamp, |day: Secret<i32>| day.cast::<i64>() * DAY as i64)
    }

    pub(super) fn day(self, timestamp: &Vector) -> Result<Vector> {
        self.map(timestamp, Type::Date, |time| div::<DAY>(time).cast::<i32>())
    }

    pub(super) fn date_arithmetic(
        self,
        function: Function,
        a: &Vector,
        b: &Vector,
    ) -> Result<Vector> {
        if b.ty() == Type::Date {
            let between = |a: Secret<i32>, b: Secret<i32>| (a - b, Choice::FALSE);
            return self.try_zip([a, b], Type::Int, None, between);
        }
        let back = Choice::new(function == Function::Subtract);
        self.try_zip(
            [a, b],
            Type::Date,
            Some(Fault::DateOutOfRange),
            |day: Secret<i32>, by: Number| {
                // A sum that wraps is still far out of range.
                let day = day.cast::<i64>() + by.negate_if(back);
                (day.cast::<i32>(), day.less(FIRST_DAY) | day.greater(LAST_DAY))
            },
        )
    }

    pub(super) fn add_interval(self, operands: [&Vector; 3]) -> Result<Vector> {
        // Anything longer leaves the calendar, and nothing this short overflows.
        const MONTHS: i64 = 12 * 10_000;
        const MICROS: i64 = 1 << 60;
        let outside = |day: Number| day.less(FIRST_DAY) | day.greater(LAST_DAY);
        let fault = Some(Fault::DateOutOfRange);
        self.strict(operands, Type::Timestamp, fault, |payloads, present, cell| {
            let [timestamp, months, micros] = payloads.map(<Number as Scalar>::load);
            let (day, time) = div_rem::<DAY>(timestamp);
            let Civil { year, month, day, .. } = Civil::new(day);
            let month = year * 12 + month - 3 + months.max(-MONTHS).min(MONTHS);
            let day = (first_day(month) + day).min(first_day(month + 1)) - 1;
            let result = day * DAY as i64 + time + micros.max(-MICROS).min(MICROS);
            put(cell, present, result);
            outside(day) | outside(div::<DAY>(result))
        })
    }

    pub(super) fn truncate(self, field: Field, timestamp: &Vector) -> Result<Vector> {
        self.map(timestamp, Type::Timestamp, |timestamp: Number| {
            let Civil { year, month, .. } = Civil::new(div::<DAY>(timestamp));
            let start = |month: Number| first_day(year * 12 + month - 3) * DAY as i64;
            match field {
                Field::Year => start(Secret::new(1)),
                Field::Quarter => start(month - div_rem::<3>(month - 1).1),
                Field::Month => start(month),
                Field::Week => monday(div::<DAY>(timestamp)) * DAY as i64,
                Field::Hour => timestamp - div_rem::<HOUR>(timestamp).1,
                Field::Minute => timestamp - div_rem::<MINUTE>(timestamp).1,
                _ => timestamp - div_rem::<DAY>(timestamp).1,
            }
        })
    }

    pub(super) fn extract(self, field: Field, value: &Vector) -> Result<Vector> {
        self.map(&self.cast(value, Type::Timestamp)?, Type::Int, |timestamp| {
            let (day, time) = div_rem::<DAY>(timestamp);
            let part = match field {
                Field::Year => Civil::new(day).year,
                Field::Quarter => div::<3>(Civil::new(day).month + 2),
                Field::Month => Civil::new(day).month,
                Field::Day => Civil::new(day).day,
                Field::DayOfYear => Civil::new(day).day_of_year,
                // 1970-01-01 was a Thursday.
                Field::DayOfWeek => div_rem::<7>(day + 4).1,
                Field::IsoDayOfWeek => day - monday(day) + 1,
                Field::Week => div::<7>(Civil::new(monday(day) + 3).day_of_year + 6),
                Field::Hour => div::<HOUR>(time),
                Field::Minute => div::<MINUTE>(div_rem::<HOUR>(time).1),
                Field::Microseconds => div_rem::<MINUTE>(time).1,
            };
            part.cast::<i32>()
        })
    }
}

/// The Monday on or before `day`.
#[inline]
fn monday(day: Number) -> Number {
    day - div_rem::<7>(day + 3).1
}

/// The first day of a month, which is counted from March of the year 0.
#[inline]
pub(super) fn first_day(month: Number) -> Number {
    let (year, month) = div_rem::<12>(month);
    let leap_days = (year >> 2) - div::<100>(year) + div::<400>(year);
    year * 365 + leap_days + div::<5>(month * 153 + 2) + CYCLE_START
}

pub(super) struct Civil {
    pub year: Number,
    pub month: Number,
    pub day: Number,
    day_of_year: Number,
}

impl Civil {
    /// Counts in years that begin in March, whose months come in runs of five with 153 days.
    #[inline]
    pub(super) fn new(day: Number) -> Self {
        let (century, rest) = div_rem::<DAYS_IN_400_YEARS>((day - CYCLE_START) * 4 + 3);
        let (year, rest) = div_rem::<1461>(rest | 3);
        let since_march = rest >> 2;
        let (month, rest) = div_rem::<153>(since_march * 5 + 2);
        let next_year = month.at_least(10);
        let leap = (year.is_zero().select(century, year) & 3).is_zero();
        Self {
            year: century * 100 + year + next_year.to_word(),
            month: next_year.select(month - 9, month + 3),
            day: div::<5>(rest) + 1,
            day_of_year: next_year.select(since_march - 305, since_march + 60 + leap.to_word()),
        }
    }
}
