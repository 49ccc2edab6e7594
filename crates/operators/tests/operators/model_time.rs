//! What the functions of times and intervals should give. `None` is a failed statement.

use oubliette_protocol::Value::{Double, Integer, Interval as Length};
use oubliette_protocol::{Date, Decimal, Field, Function, Interval, Temporal, Time, Timestamp};
use oubliette_protocol::{Type, Value, ValueExt};

const DAY: i64 = 86_400_000_000;

/// The microseconds by which a time or an interval is ordered.
pub fn micros(value: &Value) -> Option<i128> {
    Some(match value {
        Value::Time(time) => time.micros().into(),
        Value::Timestamp(time) => time.micros().into(),
        Value::Timestamptz(time) => time.utc().micros().into(),
        Length(it) => {
            (i128::from(it.months) * 30 + i128::from(it.days)) * i128::from(DAY)
                + i128::from(it.micros)
        }
        _ => return None,
    })
}

pub fn call(function: Function, operands: &[Value]) -> Option<Value> {
    use Function::{Add, Divide, Extract, Multiply, Negate, Subtract};
    Some(match (function, operands) {
        (Add, [Length(a), Length(b)]) => a.checked_add(*b)?.into(),
        (Subtract, [Length(a), Length(b)]) => {
            let (months, days) = (a.months.checked_sub(b.months)?, a.days.checked_sub(b.days)?);
            Interval::new(months, days, a.micros.checked_sub(b.micros)?).into()
        }
        (Negate, [Length(a)]) => a.checked_mul(-1)?.into(),
        (Multiply, [Length(a), Double(by)]) => a.scaled(|part| part * by)?.into(),
        (Divide, [Length(a), Double(by)]) => a.scaled(|part| part / by)?.into(),
        (Add, [Value::Timestamp(time), Length(by)]) => time.checked_add(*by)?.into(),
        (Add, [Value::Time(time), Length(by)]) => {
            Time::from_micros((time.micros() + by.micros % DAY).rem_euclid(DAY)).into()
        }
        (Add, [Value::Date(date), Value::Time(time)]) => {
            Timestamp::from_micros(Timestamp::from(*date).micros() + time.micros())?.into()
        }
        (Subtract, [Value::Time(a), Value::Time(b)]) => {
            Interval::new(0, 0, a.micros() - b.micros()).into()
        }
        (Subtract, [a, b]) => {
            let apart = (micros(a)? - micros(b)?) as i64;
            Interval::new(0, (apart / DAY) as i32, apart % DAY).into()
        }
        (Extract(field), [Length(it)]) => Integer(part(field, *it)),
        (Extract(_), [time]) => call(function, &[time.cast(Type::Interval).ok()?])?,
        (Function::Temporal(Temporal::Epoch), [value]) => {
            let years = if let Length(it) = value { it.months / 12 } else { 0 };
            Decimal::new(micros(value)? + i128::from(years) * i128::from(DAY) * 21 / 4, 6).into()
        }
        (Function::Temporal(Temporal::Age), [Value::Timestamp(a), Value::Timestamp(b)]) => {
            age(*a.max(b), *a.min(b)).checked_mul(if a < b { -1 } else { 1 }).into()
        }
        _ => panic!("there is no model of {function:?}{operands:?}"),
    })
}

fn part(field: Field, Interval { months, days, micros }: Interval) -> i64 {
    let months = i64::from(months);
    match field {
        Field::Millennium => months / 12_000,
        Field::Century => months / 1200,
        Field::Decade => months / 120,
        Field::Year => months / 12,
        Field::Quarter => months % 12 / 3 + 1,
        Field::Month => months % 12,
        Field::Day => days.into(),
        Field::Hour => micros / 3_600_000_000,
        Field::Minute => micros / 60_000_000 % 60,
        _ => micros % 60_000_000,
    }
}

fn age(late: Timestamp, early: Timestamp) -> Interval {
    let [(y, m, d), (year, month, day)] = [late, early].map(|time| time.date().parts());
    let micros = late.time().micros() - early.time().micros();
    let (mut months, mut days) = ((y * 12 + m - year * 12 - month) as i32, d as i32 - day as i32);
    days -= i32::from(micros < 0);
    if days < 0 {
        days += (28..=31).rfind(|&last| Date::new(year, month, last).is_some()).unwrap() as i32;
        months -= 1;
    }
    Interval::new(months, days, micros.rem_euclid(DAY))
}
