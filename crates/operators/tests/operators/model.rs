//! What each function and aggregate should give, in plain Rust. `None` is a failed statement.

use std::cmp::Ordering;

use num_bigint::{BigInt, Sign};
use oubliette_primitives::{Buffer, SecretBytes};
use oubliette_protocol::Value::{Boolean, Double, Integer, Null, Numeric, Real, Text};
use oubliette_protocol::{
    AggregateFunction, Comparison, Date, Decimal, Field, Function, Timestamp, Type, Value,
    ValueExt, decode_row, row_width, simple_lower, simple_upper,
};
use oubliette_testkit::TEST;

use crate::model_time;

pub fn decode(types: &[Type], cells: &Buffer) -> Vec<Vec<Value>> {
    let bytes = cells.declassify(TEST);
    bytes.chunks(row_width(types)).map(|row| decode_row(types, row).unwrap()).collect()
}

/// With NULL last.
pub fn order(a: &Value, b: &Value) -> Ordering {
    match (a, b) {
        (Null, _) | (_, Null) => a.is_null().cmp(&b.is_null()),
        (Boolean(a), Boolean(b)) => a.cmp(b),
        (Integer(a), Integer(b)) => a.cmp(b),
        (Numeric(a), Numeric(b)) => {
            let widened = |a: &Decimal, b: &Decimal| a.units() * power(b.scale().into());
            widened(a, b).cmp(&widened(b, a))
        }
        (Value::Date(a), Value::Date(b)) => a.cmp(b),
        _ if model_time::micros(a).is_some() => model_time::micros(a).cmp(&model_time::micros(b)),
        (Value::Uuid(a), Value::Uuid(b)) => a.cmp(b),
        (Value::Bytes(a), Value::Bytes(b)) => a.cmp(b),
        (Value::Json(a), Value::Json(b)) => {
            let shortest = |text: &str| text.replace(".0", "").replace(".50", ".5");
            shortest(a).cmp(&shortest(b))
        }
        (Text(a), Text(b)) => a.cmp(b),
        _ => {
            let (a, b) = (a.as_f64().unwrap(), b.as_f64().unwrap());
            a.partial_cmp(&b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
        }
    }
}

pub fn same_rows(a: &[Value], b: &[Value]) -> bool {
    a.len() == b.len() && a.iter().zip(b).all(|(a, b)| order(a, b).is_eq())
}

pub fn call(function: Function, operands: &[Value], ty: Type) -> Option<Value> {
    let connect = |settler| match operands {
        _ if operands.contains(&Boolean(settler)) => Boolean(settler),
        _ if operands.contains(&Null) => Null,
        _ => Boolean(!settler),
    };
    Some(match (function, operands) {
        (Function::And, _) => connect(false),
        (Function::Or, _) => connect(true),
        (Function::IsNull, [a]) => Boolean(a.is_null()),
        (Function::Coalesce, _) => operands.iter().find(|a| !a.is_null()).unwrap_or(&Null).clone(),
        (Function::Case, _) => {
            let taken = operands.chunks(2).find(|arm| arm.len() == 1 || arm[0] == Boolean(true));
            taken?.last()?.clone()
        }
        _ if operands.contains(&Null) => Null,
        (Function::Cast(_), [a]) => a.cast(ty).ok()?,
        (Function::Not, [Boolean(a)]) => Boolean(!a),
        (Function::Compare(comparison), [a, b]) => Boolean(holds(comparison, order(a, b))),
        (Function::Length, [Text(a)]) => Integer(a.chars().count() as i64),
        (Function::Length, [Value::Bytes(a)]) => Integer(a.len() as i64),
        (Function::Lower, [Text(a)]) => Text(a.chars().map(simple_lower).collect()),
        (Function::Upper, [Text(a)]) => Text(a.chars().map(simple_upper).collect()),
        (Function::Substring, [Text(a), Integer(start), count @ ..]) => {
            let end = match count {
                [Integer(count)] => i128::from(*start) + i128::from(u64::try_from(*count).ok()?),
                _ => i128::MAX,
            };
            let kept =
                (1..).zip(a.chars()).filter(|(at, _)| (i128::from(*start)..end).contains(at));
            Text(kept.map(|(_, character)| character).collect())
        }
        (Function::Concat, [Text(a), Text(b)]) => Text(format!("{a}{b}")),
        (Function::TrimStart, [Text(a)]) => a.trim_start_matches(' ').into(),
        (Function::TrimEnd, [Text(a)]) => a.trim_end_matches(' ').into(),
        (Function::Format, [a]) => Text(a.to_string()),
        (Function::Truncate(field), [Value::Timestamp(a)]) => truncate(field, *a)?.into(),
        (Function::Extract(field), [a @ (Value::Date(_) | Value::Timestamp(_))]) => {
            Integer(extract(field, a))
        }
        _ if operands.iter().any(|it| model_time::micros(it).is_some()) => {
            model_time::call(function, operands)?
        }
        (_, [Value::Date(a), Value::Date(b)]) => Integer((a.days() - b.days()).into()),
        (_, [Value::Date(a), Integer(b)]) => {
            let by = i128::from(*b) * if function == Function::Add { 1 } else { -1 };
            Value::Date(Date::from_days((i128::from(a.days()) + by).try_into().ok()?)?)
        }
        (_, [Real(_) | Double(_), ..]) => float(function, operands, ty)?,
        _ if ty == Type::AnyNumeric => any_numeric(function, operands)?,
        _ => exact(function, operands, ty)?,
    })
}

fn holds(comparison: Comparison, order: Ordering) -> bool {
    match comparison {
        Comparison::Equal => order.is_eq(),
        Comparison::NotEqual => order.is_ne(),
        Comparison::Less => order.is_lt(),
        Comparison::LessOrEqual => order.is_le(),
        Comparison::Greater => order.is_gt(),
        Comparison::GreaterOrEqual => order.is_ge(),
    }
}

fn extract(field: Field, value: &Value) -> i64 {
    let Ok(Value::Timestamp(time)) = value.cast(Type::Timestamp) else { panic!("{value:?}") };
    let (date, micros) = (time.date(), time.micros().rem_euclid(86_400_000_000));
    let since =
        |year, month, day| i64::from(date.days() - Date::new(year, month, day).unwrap().days());
    let (year, month, day) = date.parts();
    match field {
        Field::Year => year.into(),
        Field::Quarter => month.div_ceil(3).into(),
        Field::Month => month.into(),
        Field::Day => day.into(),
        Field::DayOfWeek => since(2023, 1, 1).rem_euclid(7),
        Field::IsoDayOfWeek => since(2024, 1, 1).rem_euclid(7) + 1,
        Field::Week => {
            let thursday = date.days() + 4 - extract(Field::IsoDayOfWeek, value) as i32;
            (extract(Field::DayOfYear, &Date::from_days(thursday).into()) - 1) / 7 + 1
        }
        Field::DayOfYear => since(year, 1, 1) + 1,
        Field::Hour => micros / 3_600_000_000,
        Field::Minute => micros / 60_000_000 % 60,
        Field::Second | Field::Milliseconds | Field::Microseconds => micros % 60_000_000,
        Field::IsoYear => {
            let thursday = date.days() + 4 - extract(Field::IsoDayOfWeek, value) as i32;
            Date::from_days(thursday).unwrap().parts().0.into()
        }
        Field::Decade => (year / 10).into(),
        Field::Century => year.div_ceil(100).into(),
        Field::Millennium => year.div_ceil(1000).into(),
    }
}

fn truncate(field: Field, time: Timestamp) -> Option<Timestamp> {
    let (year, month, _) = time.date().parts();
    let down_to = |unit| Timestamp::from_micros(time.micros() - time.micros().rem_euclid(unit));
    match field {
        Field::Year => Date::new(year, 1, 1).map(Timestamp::from),
        Field::Quarter => Date::new(year, month - (month - 1) % 3, 1).map(Timestamp::from),
        Field::Month => Date::new(year, month, 1).map(Timestamp::from),
        Field::Week => {
            let weekday = extract(Field::IsoDayOfWeek, &time.into()) as i32;
            Date::from_days(time.date().days() + 1 - weekday).map(Timestamp::from)
        }
        Field::Day => Some(time.date().into()),
        Field::Hour => down_to(3_600_000_000),
        Field::Decade => Date::new(year / 10 * 10, 1, 1).map(Timestamp::from),
        Field::Century => Date::new(year.next_multiple_of(100) - 99, 1, 1).map(Timestamp::from),
        Field::Millennium => {
            Date::new(year.next_multiple_of(1000) - 999, 1, 1).map(Timestamp::from)
        }
        Field::Minute => down_to(60_000_000),
        Field::Second => down_to(1_000_000),
        _ => Some(time),
    }
}

fn float(function: Function, operands: &[Value], ty: Type) -> Option<Value> {
    let (a, b) = (operands[0].as_f64()?, operands.last()?.as_f64()?);
    let (result, may_vanish) = match function {
        Function::Add => (a + b, true),
        Function::Subtract => (a - b, true),
        Function::Multiply => (a * b, a == 0.0 || b == 0.0),
        Function::Divide if b == 0.0 && !a.is_nan() => return None,
        Function::Divide => (a / b, a == 0.0 || b.is_infinite()),
        Function::Negate => (-a, true),
        Function::Abs => (a.abs(), true),
        _ => (a.round_ties_even(), true),
    };
    let value = if ty == Type::Real { Real(result as f32) } else { Double(result) };
    let result = value.as_f64()?;
    let overflows = result.is_infinite() && !a.is_infinite() && !b.is_infinite();
    (!overflows && (may_vanish || result != 0.0)).then_some(value)
}

fn units(value: &Value) -> (BigInt, u32) {
    match value {
        Numeric(number) => (number.units().into(), number.scale().into()),
        other => (other.as_i64().unwrap().into(), 0),
    }
}

fn nearest(dividend: BigInt, divisor: &BigInt) -> BigInt {
    let size = (dividend.magnitude() * 2_u8 + divisor.magnitude()) / (divisor.magnitude() * 2_u8);
    BigInt::from_biguint(dividend.sign() * divisor.sign(), size)
}

fn exact(function: Function, operands: &[Value], ty: Type) -> Option<Value> {
    let (a, b) = (units(&operands[0]).0, units(operands.last()?).0);
    let scale = ty.digits()?.1;
    let result = match function {
        Function::Add => a + b,
        Function::Subtract => a - b,
        Function::Multiply => a * b,
        Function::Negate => -a,
        Function::Abs => a.magnitude().clone().into(),
        _ if b.sign() == Sign::NoSign => return None,
        Function::Remainder => a % b,
        Function::Round => nearest(a, &b) * b,
        _ => a / b,
    };
    Numeric(Decimal::new(result.try_into().ok()?, scale)?).cast(ty).ok()
}

fn power(exponent: u32) -> BigInt {
    BigInt::from(10).pow(exponent)
}

/// The power of 10,000 at which a number's first digit in that base stands, and that digit.
fn leading(units: &BigInt, scale: u32) -> (i32, BigInt) {
    let size = BigInt::from(units.magnitude().clone()) * power(40 - scale);
    let groups = (size.to_string().len() as u32 - 1) / 4;
    (if size == BigInt::ZERO { 0 } else { groups as i32 - 10 }, size / power(4 * groups))
}

fn any_numeric(function: Function, operands: &[Value]) -> Option<Value> {
    let ((a, s), (b, t)) = (units(&operands[0]), units(operands.last()?));
    let (x, y) = (&a * power(s.max(t) - s), &b * power(s.max(t) - t));
    let (result, scale) = match function {
        Function::Add => (x + y, s.max(t)),
        Function::Subtract => (x - y, s.max(t)),
        Function::Multiply => (a * b, s + t),
        Function::Negate => (-a, s),
        Function::Abs => (a.magnitude().clone().into(), s),
        Function::Round => {
            let places = i32::try_from(b).ok().filter(|places| *places <= 80)?.max(-50);
            let (after, before) = (places.max(0) as u32, (-places).max(0) as u32);
            (nearest(a * power(after), &power(s + before)) * power(before), after)
        }
        _ if b.sign() == Sign::NoSign => return None,
        Function::Remainder => (x % y, s.max(t)),
        _ => {
            let ((v, first), (w, second)) = (leading(&a, s), leading(&b, t));
            let least = 16 - 4 * (v - w - i32::from(first <= second));
            let scale = (least.max(0) as u32).max(s).max(t);
            (nearest(x * power(scale), &y), scale)
        }
    };
    // A result holds 38 digits, and these operands leave only zeros beyond them.
    let cut = |by: u32| Decimal::new((&result / power(by)).try_into().ok()?, (scale - by) as u8);
    (0..=scale).find_map(cut).map(Numeric)
}

/// An aggregate of values of type `of`, none of which is NULL.
pub fn aggregate(function: AggregateFunction, values: &[Value], of: Type) -> Option<Value> {
    let (ty, count) = (function.result(of).unwrap(), Integer(values.len() as i64));
    let sum = |ty| {
        let add = |sum, value: &Value| call(Function::Add, &[sum, value.cast(ty).unwrap()], ty);
        values[1..].iter().try_fold(values[0].cast(ty).unwrap(), add)
    };
    match function {
        AggregateFunction::Count => Some(count),
        _ if values.is_empty() => Some(Null),
        AggregateFunction::Min => values.iter().cloned().min_by(order),
        AggregateFunction::Max => values.iter().cloned().max_by(order),
        AggregateFunction::Sum => sum(ty),
    }
}
