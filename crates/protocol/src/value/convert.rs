//! Text to values, and values to other types.

use std::num::IntErrorKind;
use std::str::FromStr;

use super::time::DAY_MICROS;
use super::{Decimal, Interval, Numeral, Time, Timestamp, Timestamptz, Value, WrittenTime};
use super::{array_elements, bytes, encode_text, json};
use crate::{Failure, Result, SqlState, Type};

/// A [`Value`] with a [`Type`]. These are no methods of its own, since `Value` is public API, and
/// types and failures are not.
pub trait ValueExt {
    /// Reads `text` as a value of `ty`, as PostgreSQL reads a quoted literal.
    ///
    /// Spaces around anything but text are ignored, and a `NUMERIC` is rounded to its scale.
    /// A `TIMESTAMPTZ` without an offset is one in UTC.
    /// Fails if the text is not of that type, or the value does not fit it.
    fn parse(text: &str, ty: Type) -> Result<Value>;

    /// Converts the value to `ty`, as SQL's `CAST` does. Text is read by [`parse`](Self::parse).
    ///
    /// Fails if there is no such cast, or the value does not fit: text is never cut.
    fn cast(&self, ty: Type) -> Result<Value>;

    /// Appends the value to `out` as a cell of `ty`, converting it by [`cast`](Self::cast).
    ///
    /// Fails as that does, and then appends nothing.
    fn encode(&self, ty: Type, out: &mut Vec<u8>) -> Result<()>;

    /// The least [width](Type::width) that holds the value, which is of `ty` at some width.
    fn stored_len(&self, ty: Type) -> usize;

    /// A time or an interval with so many `digits` of its seconds, or `None` if that is out of range.
    fn rounded_seconds(&self, digits: u8) -> Option<Value>;

    /// Reads a cell of `ty`. Fails if it has the wrong length, or holds no value of that type.
    fn decode(ty: Type, cell: &[u8]) -> Result<Value>;
}

impl ValueExt for Value {
    fn parse(text: &str, ty: Type) -> Result<Self> {
        let word = text.trim_ascii();
        match ty {
            Type::Varchar(_) | Type::Char(_) | Type::Bpchar(_) => {
                stored_text(text, ty).map(|text| filled(text, ty))
            }
            Type::Boolean => {
                parse_boolean(word).map(Self::Boolean).ok_or_else(|| invalid(text, ty))
            }
            Type::SmallInt | Type::Int | Type::BigInt => match word.parse::<i64>() {
                Ok(value) => integer(value.into(), ty).ok_or_else(|| out_of_range(word, ty)),
                Err(error) => Err(match error.kind() {
                    IntErrorKind::PosOverflow | IntErrorKind::NegOverflow => out_of_range(word, ty),
                    _ => invalid(text, ty),
                }),
            },
            Type::Numeric { .. } => exact(word, ty),
            Type::AnyNumeric => Ok(Self::Numeric(word.parse()?)),
            Type::Real => parse_float(word, ty).map(Self::Real),
            Type::Double => parse_float(word, ty).map(Self::Double),
            Type::Date => Ok(WrittenTime::read(word, ty)?.unzoned()?.date.into()),
            Type::Timestamp => Ok(WrittenTime::read(word, ty)?.unzoned()?.timestamp()?.into()),
            Type::Time => Ok(WrittenTime::read_time(word)?.unzoned()?.time.into()),
            Type::Timestamptz => Ok(word.parse::<Timestamptz>()?.at_offset(0).into()),
            Type::Interval => Ok(Self::Interval(word.parse()?)),
            Type::Uuid => Ok(Self::Uuid(text.parse()?)),
            Type::Bytea(_) => {
                fitted(bytes::parse_bytes(text).ok_or_else(|| invalid(text, ty))?.into(), ty)
            }
            Type::Json(_) => json::check(text).and_then(|()| fitted(Self::Json(text.into()), ty)),
            Type::Jsonb(_) => fitted(Self::Json(json::normalised(text)?), ty),
            Type::Array(element) => {
                let elements = array_elements(text)?.into_iter();
                Self::Array(elements.map(Self::from).collect()).cast(Type::Array(element))
            }
        }
    }

    fn cast(&self, ty: Type) -> Result<Self> {
        let rounds = ty.digits().is_some();
        match (self, ty) {
            (Self::Text(text), _) => Self::parse(text, ty),
            (Self::Json(text), Type::Json(_) | Type::Jsonb(_)) => Self::parse(text, ty),
            (Self::Bytes(_), Type::Bytea(_)) => fitted(self.clone(), ty),
            (Self::Array(elements), Type::Array(to)) => {
                elements.iter().map(|it| it.cast(to.ty())).collect::<Result<_>>().map(Self::Array)
            }
            (Self::Null, _)
            | (Self::Timestamptz(_), Type::Timestamptz)
            | (Self::Time(_), Type::Time)
            | (Self::Interval(_), Type::Interval)
            | (Self::Uuid(_), Type::Uuid)
            | (Self::Boolean(_), Type::Boolean)
            | (Self::Numeric(_), Type::AnyNumeric)
            | (Self::Real(_), Type::Real)
            | (Self::Double(_), Type::Double)
            | (Self::Date(_), Type::Date)
            | (Self::Timestamp(_), Type::Timestamp) => Ok(self.clone()),
            (Self::Integer(value), _) if ty.is_integer() => {
                integer((*value).into(), ty).ok_or_else(|| out_of_range(&self.to_string(), ty))
            }
            (Self::Numeric(value), Type::Numeric { precision, scale })
                if value.scale() == scale && value.fits(precision) =>
            {
                Ok(self.clone())
            }
            (Self::Boolean(value), _) if ty.is_text() => Self::parse(&value.to_string(), ty),
            _ if ty.is_text() => Self::parse(&self.to_string(), ty),
            (Self::Boolean(value), Type::Int) => Ok(Self::Integer((*value).into())),
            (Self::Integer(value), Type::Boolean) => Ok(Self::Boolean(*value != 0)),
            (Self::Integer(_) | Self::Numeric(_), _) if rounds => exact(&self.to_string(), ty),
            (Self::Integer(_) | Self::Numeric(_), Type::AnyNumeric | Type::Real | Type::Double) => {
                Self::parse(&self.to_string(), ty)
            }
            (Self::Real(value), _) if ty.is_number() => float(f64::from(*value), f32::DIGITS, ty),
            (Self::Double(value), _) if ty.is_number() => float(*value, f64::DIGITS, ty),
            (Self::Date(date), Type::Timestamp) => Ok(Timestamp::from(*date).into()),
            (Self::Timestamp(time), Type::Date) => Ok(time.date().into()),
            (Self::Timestamp(time), Type::Time) => Ok(time.time().into()),
            (Self::Timestamptz(time), Type::Date | Type::Timestamp | Type::Time) => {
                Self::from(time.local()).cast(ty)
            }
            (Self::Time(time), Type::Interval) => Ok(Interval::new(0, 0, time.micros()).into()),
            (Self::Interval(length), Type::Time) => {
                Ok(Time::from_micros(length.micros.rem_euclid(DAY_MICROS)).into())
            }
            _ => {
                let message = format!("{} cannot be cast to {ty}", quote(&self.to_string()));
                Err(Failure::new(SqlState::CANNOT_CAST, message))
            }
        }
    }

    fn encode(&self, ty: Type, out: &mut Vec<u8>) -> Result<()> {
        match self {
            Self::Text(text) => encode_text(text, ty, out),
            _ => self.cast(ty).map(|value| value.put(ty, out)),
        }
    }

    fn stored_len(&self, ty: Type) -> usize {
        self.unpadded(ty).len()
    }

    fn rounded_seconds(&self, digits: u8) -> Option<Self> {
        // PostgreSQL rounds halves away from the start of 2000.
        const ORIGIN: i64 = 10_957 * DAY_MICROS;
        let unit = 10_i64.pow(6_u32.saturating_sub(digits.into()));
        let round =
            |micros: i64| Some(micros.checked_add(micros.signum() * unit / 2)? / unit * unit);
        let moment =
            |time: Timestamp| Timestamp::from_micros(round(time.micros() - ORIGIN)? + ORIGIN);
        Some(match self {
            Self::Time(time) => Time::from_micros(round(time.micros())?)?.into(),
            Self::Timestamp(time) => moment(*time)?.into(),
            Self::Timestamptz(time) => Timestamptz::from(moment(time.utc())?).into(),
            Self::Interval(length) => Interval { micros: round(length.micros)?, ..*length }.into(),
            _ => self.clone(),
        })
    }

    fn decode(ty: Type, cell: &[u8]) -> Result<Self> {
        match cell {
            _ if cell.len() != ty.cell_width() => Err(no_value(ty)),
            [0, ..] => Ok(Self::Null),
            [1, payload @ ..] => Self::from_payload(ty, payload),
            _ => Err(no_value(ty)),
        }
    }
}

pub(super) fn no_value(ty: Type) -> Failure {
    Failure::new(SqlState::DATA_CORRUPTED, format!("a cell holds no valid {ty}"))
}

fn parse_boolean(word: &str) -> Option<bool> {
    let among = |words: [&str; 6]| words.iter().any(|known| word.eq_ignore_ascii_case(known));
    let (yes, no) = (["t", "true", "y", "yes", "on", "1"], ["f", "false", "n", "no", "off", "0"]);
    if among(yes) { Some(true) } else { among(no).then_some(false) }
}

fn parse_float<F: FromStr + Into<f64> + Copy>(word: &str, ty: Type) -> Result<F> {
    let value: F = word.parse().map_err(|_| invalid(word, ty))?;
    let mut mantissa = word.bytes().take_while(|byte| !byte.eq_ignore_ascii_case(&b'e'));
    let lost = (value.into() == 0.0 || value.into().is_infinite())
        && mantissa.any(|byte| matches!(byte, b'1'..=b'9'));
    if lost { Err(out_of_range(word, ty)) } else { Ok(value) }
}

fn integer(value: i128, ty: Type) -> Option<Value> {
    let value = match ty {
        Type::SmallInt => i16::try_from(value).ok()?.into(),
        Type::Int => i32::try_from(value).ok()?.into(),
        _ => i64::try_from(value).ok()?,
    };
    Some(Value::Integer(value))
}

/// Rounds a numeral to an integer type or a `NUMERIC`.
fn exact(word: &str, ty: Type) -> Result<Value> {
    let numeral = Numeral::parse(word).ok_or_else(|| invalid(word, ty))?;
    let value = match ty {
        Type::Numeric { precision, scale } => Decimal::new(numeral.at_scale(scale).nearest, scale)
            .filter(|decimal| decimal.fits(precision))
            .map(Value::Numeric),
        _ => integer(numeral.at_scale(0).nearest, ty),
    };
    value.ok_or_else(|| out_of_range(word, ty))
}

/// Converts a float that is good to `digits` digits to any number type.
fn float(value: f64, digits: u32, ty: Type) -> Result<Value> {
    let converted = match ty {
        Type::Double => Some(Value::Double(value)),
        Type::Real => Some(value as f32)
            .filter(|real| {
                real.is_finite() == value.is_finite() && (*real == 0.0) == (value == 0.0)
            })
            .map(Value::Real),
        _ if !value.is_finite() => None,
        Type::Numeric { .. } => exact(&format!("{value:.*e}", digits as usize - 1), ty).ok(),
        Type::AnyNumeric => {
            let text = format!("{value:.*e}", digits as usize - 1);
            let (mantissa, exponent) = text.split_once('e').unwrap_or_default();
            Value::parse(&format!("{}e{exponent}", mantissa.trim_end_matches('0')), ty).ok()
        }
        _ => integer(value.round_ties_even() as i128, ty),
    };
    converted.ok_or_else(|| out_of_range(&Value::Double(value).to_string(), ty))
}

/// The text without the spaces that fill a `CHAR`.
pub(super) fn unfilled(text: &str, ty: Type) -> &str {
    if let Type::Char(_) = ty { text.trim_end_matches(' ') } else { text }
}

/// The inverse of [`unfilled`].
pub(super) fn filled(text: &str, ty: Type) -> Value {
    if let Type::Char(width) = ty { format!("{text:0$}", width.into()).into() } else { text.into() }
}

/// What a payload of `ty` holds of `text`, if that fits.
pub(super) fn stored_text(text: &str, ty: Type) -> Result<&str> {
    let text = unfilled(text, ty);
    if text.len() > ty.payload_width() {
        let message = format!("{} bytes do not fit {ty}", text.len());
        return Err(Failure::new(SqlState::STRING_TOO_LONG, message));
    }
    if text.contains('\0') {
        return Err(Failure::new(SqlState::INVALID_CHARACTER, "text cannot hold a NUL byte"));
    }
    Ok(text)
}

/// A value of a type with a width, if it fits that.
fn fitted(value: Value, ty: Type) -> Result<Value> {
    let (length, width) = (value.stored_len(ty), ty.payload_width());
    if length > width {
        let message = format!("a {ty} that takes {length} bytes does not fit in {width}");
        return Err(Failure::new(SqlState::STRING_TOO_LONG, message));
    }
    Ok(value)
}

pub(super) fn invalid(text: &str, ty: Type) -> Failure {
    Failure::new(SqlState::INVALID_TEXT, format!("{} is not a valid {ty}", quote(text)))
}

fn out_of_range(text: &str, ty: Type) -> Failure {
    Failure::new(SqlState::NUMBER_OUT_OF_RANGE, format!("{} is out of range for {ty}", quote(text)))
}

/// The start of `text`, in quotes and with control characters escaped, for a message.
pub fn quote(text: &str) -> String {
    let (start, rest) = text.split_at(text.floor_char_boundary(70));
    format!("{start:?}{}", if rest.is_empty() { "" } else { "..." })
}
