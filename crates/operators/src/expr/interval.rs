//! Intervals, and the arithmetic of times.

use oubliette_primitives::{Byte, Choice, Result, Secret, SecretBytes, Select};
use oubliette_protocol::{Field, Function, Type};

use super::arithmetic::Addend;
use super::calendar::{Civil, DAY, HOUR, MINUTE, Number, OUTSIDE, SECOND};
use super::calendar::{cut_div_rem, div_rem, first_day, is_outside};
use super::floats::{Double, truncated};
use super::{Kernel, zone};
use crate::context::Fault;
use crate::scalar::{Scalar, put};
use crate::{UNCHECKED, Vector};

const MONTH_DAYS: i64 = 30;

/// The months and the days each fit an `i32`, once they are stored.
#[derive(Clone, Copy, Default)]
pub(crate) struct Interval {
    pub(super) months: Number,
    pub(super) days: Number,
    pub(super) micros: Number,
}

impl Select for Interval {
    fn select(choice: Choice, yes: Self, no: Self) -> Self {
        let parts = |it: Self| [it.months, it.days, it.micros];
        let [months, days, micros] = choice.select(parts(yes), parts(no));
        Self { months, days, micros }
    }
}

impl Scalar for Interval {
    fn load(payload: &[Byte]) -> Self {
        let [days, months] = [8, 12].map(|at| payload.load::<i32>(at).cast());
        Self { months, days, micros: payload.load(0) }
    }

    fn store(self, payload: &mut [Byte]) {
        payload.store(0, self.micros);
        payload.store(8, self.days.cast::<i32>());
        payload.store(12, self.months.cast::<i32>());
    }

    fn less(self, other: Self) -> Choice {
        self.total().less(other.total())
    }
}

impl Addend for Interval {
    fn plus(self, other: Self) -> (Self, Choice) {
        let (micros, wrapped) = self.micros.overflowing_add(other.micros);
        Self { months: self.months + other.months, days: self.days + other.days, micros }
            .or(wrapped)
    }
}

/// Each operation that can fail also tells whether it did.
impl Interval {
    pub(super) fn of_micros(micros: Number) -> Self {
        Self { micros, ..Self::default() }
    }

    /// The microseconds by which intervals are ordered.
    pub(crate) fn total(self) -> Secret<i128> {
        (self.months * MONTH_DAYS + self.days).cast::<i128>() * i128::from(DAY) + self.micros.cast()
    }

    /// An interval with this [`total`](Self::total).
    pub(crate) fn of_total(total: Secret<i128>) -> Self {
        let days = total.div_rem(Secret::new(DAY.into())).0.cast::<i64>();
        let narrowed = |count: Number| count.max(i64::from(i32::MIN)).min(i64::from(i32::MAX));
        let months = narrowed(cut_div_rem::<{ MONTH_DAYS as u64 }>(days).0);
        let whole = Self { months, days: narrowed(days - months * MONTH_DAYS), ..Self::default() };
        Self { micros: (total - whole.total()).cast(), ..whole }
    }

    /// This, and whether a part is too large or it has `failed` already.
    pub(super) fn or(self, failed: Choice) -> (Self, Choice) {
        let [months, days] = [self.months, self.days].map(|it| it.overflowing_cast::<i32>().1);
        (self, failed | months | days)
    }

    fn minus(self, other: Self) -> (Self, Choice) {
        let (micros, wrapped) = self.micros.overflowing_sub(other.micros);
        Self { months: self.months - other.months, days: self.days - other.days, micros }
            .or(wrapped)
    }

    /// Each part as `scale` makes it. What is left of a month or a day spills into smaller units,
    /// with PostgreSQL's roundings.
    fn scaled(self, scale: impl Fn(Double) -> Double) -> (Self, Choice) {
        let (day, million) = (Secret::new(86_400.0), Secret::new(SECOND as f64));
        let rounded = |number: Double| (number * million).round_ties_even() / million;
        let [months, days, micros] =
            [self.months, self.days, self.micros].map(|part| scale(Double::from_integer(part)));
        let spilt = rounded((months - truncated(months)) * Secret::new(MONTH_DAYS as f64));
        let seconds = rounded((days - truncated(days) + spilt - truncated(spilt)) * day);
        let carried = truncated(seconds / day);
        let days = truncated(days) + carried + truncated(spilt);
        let micros = micros + (seconds - carried * day) * million;
        let [months, days, micros] = [truncated(months), days, micros].map(Double::to_integer);
        Self { months: months.0, days: days.0, micros: micros.0 }.or(months.1 | days.1 | micros.1)
    }

    fn extract(self, field: Field) -> Number {
        let (years, months) = cut_div_rem::<12>(self.months);
        match field {
            Field::Millennium => cut_div_rem::<1000>(years).0,
            Field::Century => cut_div_rem::<100>(years).0,
            Field::Decade => cut_div_rem::<10>(years).0,
            Field::Year => years,
            Field::Quarter => cut_div_rem::<3>(months).0 + 1,
            Field::Month => months,
            Field::Day => self.days,
            Field::Hour => cut_div_rem::<HOUR>(self.micros).0,
            Field::Minute => cut_div_rem::<MINUTE>(cut_div_rem::<HOUR>(self.micros).1).0,
            _ => cut_div_rem::<MINUTE>(self.micros).1,
        }
    }

    /// The time that this leads to from `time`. `by_clock` applies a step of months or days.
    fn after(
        self,
        mut time: Number,
        by_clock: impl Fn(Number, &dyn Fn(Number) -> Number) -> Number,
    ) -> (Number, Choice) {
        // Anything longer leaves the calendar, and nothing this short overflows.
        let clamped = |count: Number, most: i64| count.max(-most).min(most);
        let by_months = |timestamp| {
            let (day, time) = div_rem::<DAY>(timestamp);
            let Civil { year, month, day, .. } = Civil::new(day);
            let month = year * 12 + month - 3 + clamped(self.months, 1 << 17);
            ((first_day(month) + day).min(first_day(month + 1)) - 1) * DAY as i64 + time
        };
        let by_days = |timestamp| timestamp + clamped(self.days, 1 << 22) * DAY as i64;
        let mut outside = Choice::FALSE;
        for (count, step) in [(self.months, &by_months as &dyn Fn(_) -> _), (self.days, &by_days)] {
            time = count.is_zero().select(time, by_clock(time, step));
            outside |= is_outside(time);
        }
        time += clamped(self.micros, 1 << 60);
        (time, outside | is_outside(time))
    }
}

impl Kernel<'_> {
    pub(super) fn time_arithmetic(
        self,
        function: Function,
        operands: [&Vector; 2],
        ty: Type,
    ) -> Result<Vector> {
        let exact = |value| (value, Choice::FALSE);
        match (function, operands.map(Vector::ty)) {
            (_, [Type::Date, Type::Time]) => {
                self.try_zip(operands, ty, OUTSIDE, |day: Secret<i32>, time: Number| {
                    let sum = day.cast::<i64>() * DAY as i64 + time;
                    (sum, is_outside(sum))
                })
            }
            (_, [Type::Date, _]) => self.date_arithmetic(function, operands[0], operands[1]),
            (Function::Add, [Type::Interval, _]) => {
                self.try_zip(operands, ty, OUTSIDE, Interval::plus)
            }
            (Function::Add, [Type::Time, _]) => {
                self.try_zip(operands, ty, None, |time: Number, by: Interval| {
                    (div_rem::<DAY>(time + by.micros).1, Choice::FALSE)
                })
            }
            (Function::Add, _) => self.try_zip(operands, ty, OUTSIDE, |time, by: Interval| {
                by.after(time, |time, step| step(time))
            }),
            (Function::Subtract, [Type::Interval, _]) => {
                self.try_zip(operands, ty, OUTSIDE, Interval::minus)
            }
            (Function::Subtract, [Type::Time, _]) => {
                self.try_zip(operands, ty, None, |a: Number, b: Number| {
                    exact(Interval::of_micros(a - b))
                })
            }
            (Function::Subtract, _) => self.try_zip(operands, ty, None, |a: Number, b: Number| {
                let (days, micros) = cut_div_rem::<DAY>(a - b);
                exact(Interval { days, ..Interval::of_micros(micros) })
            }),
            (Function::Multiply, _) => {
                self.try_zip(operands, ty, OUTSIDE, |a: Interval, by: Double| {
                    a.scaled(|part| part * by)
                })
            }
            (Function::Divide, _) => {
                let by_zero = |_: Interval, by: Double| (Byte::new(0), by.is_zero());
                self.try_zip(operands, Type::Boolean, Some(Fault::DivisionByZero), by_zero)?;
                self.try_zip(operands, ty, OUTSIDE, |a: Interval, by: Double| {
                    a.scaled(|part| part / by)
                })
            }
            _ => Err(UNCHECKED),
        }
    }

    pub(super) fn negate_interval(self, a: &Vector) -> Result<Vector> {
        self.try_map(a, Type::Interval, OUTSIDE, |a| Interval::default().minus(a))
    }

    pub(super) fn add_in_zone(self, operands: [&Vector; 3]) -> Result<Vector> {
        self.strict(operands, Type::Timestamptz, OUTSIDE, |[time, by, rules], present, cell| {
            let by_clock =
                |time, step: &dyn Fn(_) -> _| zone::utc(rules, step(zone::local(rules, time)));
            let (sum, outside) = Interval::load(by).after(time.load(0), by_clock);
            put(cell, present, sum);
            outside
        })
    }

    pub(super) fn extract_from_interval(self, field: Field, value: &Vector) -> Result<Vector> {
        self.map(value, Type::BigInt, |value: Interval| value.extract(field))
    }

    pub(super) fn epoch(self, value: &Vector, ty: Type) -> Result<Vector> {
        if value.ty() != Type::Interval {
            return self.map(value, ty, Number::cast::<i128>);
        }
        self.map(value, ty, |value: Interval| {
            // Here a year has 365.25 days.
            let extra_quarter_days = cut_div_rem::<12>(value.months).0 * 21;
            value.total() + extra_quarter_days.cast::<i128>() * i128::from(DAY / 4)
        })
    }

    pub(super) fn round_time(self, operands: [&Vector; 2]) -> Result<Vector> {
        let rounded = |micros: Number, unit: Number| {
            let (away, wrapped) =
                micros.overflowing_add((unit >> 1).negate_if(micros.is_negative()));
            (away - away.div_rem(unit).1, wrapped)
        };
        match operands[0].ty() {
            ty @ Type::Interval => self.try_zip(operands, ty, OUTSIDE, |value: Interval, unit| {
                let (micros, wrapped) = rounded(value.micros, unit);
                (Interval { micros, ..value }, wrapped)
            }),
            ty @ Type::Time => self.try_zip(operands, ty, None, rounded),
            ty => self.try_zip(operands, ty, OUTSIDE, |time: Number, unit| {
                // PostgreSQL rounds halves away from the start of 2000.
                const ORIGIN: i64 = 10_957 * DAY as i64;
                let time = rounded(time - ORIGIN, unit).0 + ORIGIN;
                (time, is_outside(time))
            }),
        }
    }

    pub(super) fn age(self, operands: [&Vector; 2]) -> Result<Vector> {
        self.try_zip(operands, Type::Interval, None, |a: Number, b: Number| {
            let [(late, late_time), (early, early_time)] = [a.max(b), a.min(b)].map(div_rem::<DAY>);
            let [late, early] = [late, early].map(Civil::new);
            let (borrowed, micros) = div_rem::<DAY>(late_time - early_time);
            let (days, month) =
                (late.day - early.day + borrowed, early.year * 12 + early.month - 3);
            let months = late.year * 12 + late.month - 3 - month - days.is_negative().to_word();
            let days = days + (first_day(month + 1) - first_day(month)).only_if(days.is_negative());
            let [months, days, micros] = [months, days, micros].map(|it| it.negate_if(a.less(b)));
            (Interval { months, days, micros }, Choice::FALSE)
        })
    }
}
