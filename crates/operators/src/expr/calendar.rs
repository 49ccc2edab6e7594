//! Dates and times, in the Gregorian calendar.

use oubliette_primitives::arithmetic::Divisor;
use oubliette_primitives::{Choice, Result, Secret, SecretBytes};
use oubliette_protocol::{Field, Function, Type};

use super::Kernel;
use super::floats::Double;
use crate::Vector;
use crate::context::Fault;
use crate::scalar::put;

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

/// The quotient, cut towards zero, and the remainder.
#[inline(always)]
pub(super) fn cut_div_rem<const BY: u64>(number: Number) -> (Number, Number) {
    let (quotient, rest) = div_rem::<BY>(number);
    let up = number.is_negative() & rest.is_nonzero();
    (quotient + up.to_word(), rest - Number::new(BY as i64).only_if(up))
}

pub(super) const OUTSIDE: Option<Fault> = Some(Fault::DateOutOfRange);

/// Whether a timestamp lies outside the calendar.
pub(super) fn is_outside(time: Number) -> Choice {
    time.less(FIRST_DAY * DAY as i64) | time.at_least((LAST_DAY + 1) * DAY as i64)
}

/// The number of a day, and whether there is no such day.
pub(super) fn date_of([year, month, day]: [Number; 3]) -> (Number, Choice) {
    let start = |month: Number| first_day(year * 12 + month - 3);
    let date = start(month) + day - 1;
    let no_month = year.less(1) | year.greater(9999) | month.less(1) | month.greater(12);
    (date, no_month | day.less(1) | date.at_least(start(month + 1)))
}

#[inline(always)]
fn div<const BY: u64>(number: Number) -> Number {
    div_rem::<BY>(number).0
}

impl Kernel<'_> {
    pub(super) fn midnight(self, date: &Vector) -> Result<Vector> {
        self.scale(date, Type::Timestamp, |day: Secret<i32>| day.cast::<i64>() * DAY as i64)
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

    pub(super) fn make_date(self, operands: [&Vector; 3]) -> Result<Vector> {
        self.strict(operands, Type::Date, OUTSIDE, |payloads, present, cell| {
            let (date, wrong) = date_of(payloads.map(|payload| payload.load::<i32>(0).cast()));
            put(cell, present, date.cast::<i32>());
            wrong
        })
    }

    pub(super) fn make_time(self, operands: [&Vector; 3]) -> Result<Vector> {
        self.strict(operands, Type::Time, OUTSIDE, |[hour, minute, second], present, cell| {
            let [hour, minute] = [hour, minute].map(|it| it.load::<u32>(0).cast::<i64>());
            let seconds = Double::from_bits(second.load(0));
            let (micros, wrong) = (seconds * Secret::new(SECOND as f64)).to_integer();
            let time = hour * HOUR as i64 + minute * MINUTE as i64 + micros;
            put(cell, present, time);
            let no_second = wrong | micros.is_negative() | micros.greater(MINUTE as i64);
            no_second | hour.greater(24) | minute.greater(59) | time.greater(DAY as i64)
        })
    }

    pub(super) fn truncate(self, field: Field, timestamp: &Vector) -> Result<Vector> {
        // The first decade starts in the year 0.
        let fault = OUTSIDE.filter(|_| field == Field::Decade);
        self.try_map(timestamp, Type::Timestamp, fault, |timestamp| {
            let start = start_of(field, timestamp);
            (start, is_outside(start))
        })
    }

    /// A `DATE` or a `TIMESTAMP` as the latter, or a `TIME` as one on the first day of 1970.
    pub(super) fn as_timestamp(self, value: &Vector) -> Result<Vector> {
        if value.ty() == Type::Date { self.midnight(value) } else { Ok(value.clone()) }
    }

    pub(super) fn extract(self, field: Field, value: &Vector) -> Result<Vector> {
        self.map(&self.as_timestamp(value)?, Type::Int, |timestamp| {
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
                Field::IsoYear => Civil::new(monday(day) + 3).year,
                Field::Decade => div::<10>(Civil::new(day).year),
                Field::Century => div::<100>(Civil::new(day).year + 99),
                Field::Millennium => div::<1000>(Civil::new(day).year + 999),
                Field::Hour if value.ty() == Type::Time => div::<HOUR>(timestamp),
                Field::Hour => div::<HOUR>(time),
                Field::Minute => div::<MINUTE>(div_rem::<HOUR>(time).1),
                Field::Second | Field::Milliseconds | Field::Microseconds => {
                    div_rem::<MINUTE>(time).1
                }
            };
            part.cast::<i32>()
        })
    }
}

/// The start of the year, or the like, in which `timestamp` lies.
#[inline(always)]
pub(super) fn start_of(field: Field, timestamp: Number) -> Number {
    let Civil { year, month, .. } = Civil::new(div::<DAY>(timestamp));
    let start = |year: Number, month: Number| first_day(year * 12 + month - 3) * DAY as i64;
    let january = Secret::new(1);
    match field {
        Field::Millennium => start(year - div_rem::<1000>(year - 1).1, january),
        Field::Century => start(year - div_rem::<100>(year - 1).1, january),
        Field::Decade => start(year - div_rem::<10>(year).1, january),
        Field::Year => start(year, january),
        Field::Quarter => start(year, month - div_rem::<3>(month - 1).1),
        Field::Month => start(year, month),
        Field::Week => monday(div::<DAY>(timestamp)) * DAY as i64,
        Field::Hour => timestamp - div_rem::<HOUR>(timestamp).1,
        Field::Minute => timestamp - div_rem::<MINUTE>(timestamp).1,
        Field::Second => timestamp - div_rem::<SECOND>(timestamp).1,
        Field::Milliseconds => timestamp - div_rem::<1000>(timestamp).1,
        Field::Microseconds => timestamp,
        _ => timestamp - div_rem::<DAY>(timestamp).1,
    }
}

/// The Monday on or before `day`.
#[inline]
pub(super) fn monday(day: Number) -> Number {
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
    pub day_of_year: Number,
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
