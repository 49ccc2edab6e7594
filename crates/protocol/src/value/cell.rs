//! Values to cells, and back.

use std::borrow::Cow;

use super::convert::{filled, no_value, stored_text, unfilled};
use super::{Date, Decimal, Interval, JSONB_MARK, Time, Timestamp, Timestamptz, Uuid, Value};
use super::{ValueExt, any_numeric, bytes, json};
use crate::{Failure, Result, SqlState, Type};

impl Value {
    /// Appends a value that is known to be of `ty`.
    pub(super) fn put(&self, ty: Type, out: &mut Vec<u8>) {
        match self {
            Self::Null | Self::Array(_) => out.resize(out.len() + ty.cell_width(), 0),
            Self::Boolean(value) => put(&[u8::from(*value)], ty, out),
            Self::Integer(value) => put(&value.to_le_bytes(), ty, out),
            Self::Numeric(value) if ty == Type::AnyNumeric => {
                put(&any_numeric::encode(*value), ty, out);
            }
            Self::Numeric(value) => put(&value.units().to_le_bytes(), ty, out),
            Self::Real(value) => put(&value.to_le_bytes(), ty, out),
            Self::Double(value) => put(&value.to_le_bytes(), ty, out),
            Self::Date(value) => put(&value.days().to_le_bytes(), ty, out),
            Self::Timestamp(value) => put(&value.micros().to_le_bytes(), ty, out),
            Self::Timestamptz(value) => put(&value.utc().micros().to_le_bytes(), ty, out),
            Self::Time(value) => put(&value.micros().to_le_bytes(), ty, out),
            Self::Interval(Interval { months, days, micros }) => {
                let parts = [&micros.to_le_bytes()[..], &days.to_le_bytes(), &months.to_le_bytes()];
                put(&parts.concat(), ty, out);
            }
            Self::Uuid(value) => put(&value.0, ty, out),
            Self::Text(_) | Self::Bytes(_) | Self::Json(_) => put(&self.unpadded(ty), ty, out),
        }
    }

    /// The payload, without its padding, of a value that is known to be of a type with a width.
    pub(super) fn unpadded(&self, ty: Type) -> Cow<'_, [u8]> {
        match (self, ty) {
            (Self::Bytes(value), _) => bytes::escaped(value).into(),
            (Self::Json(text), Type::Jsonb(_)) => json::payload(text).into(),
            (Self::Text(text) | Self::Json(text), _) => unfilled(text, ty).as_bytes().into(),
            _ => Cow::default(),
        }
    }

    /// Reads a payload that has the width of `ty`.
    pub(super) fn from_payload(ty: Type, payload: &[u8]) -> Result<Self> {
        macro_rules! read {
            ($number:ty) => {
                <$number>::from_le_bytes(payload.try_into().map_err(|_| no_value(ty))?)
            };
        }
        let unpadded = || payload.split(|&byte| byte == 0).next().unwrap_or_default();
        let json = |text| String::from_utf8(text).ok().map(Self::Json);
        let value = match ty {
            Type::Boolean => Some((read!(u8) != 0).into()),
            Type::SmallInt => Some(read!(i16).into()),
            Type::Int => Some(read!(i32).into()),
            Type::BigInt => Some(read!(i64).into()),
            Type::Numeric { scale, .. } => Decimal::new(read!(i128), scale).map(Self::Numeric),
            Type::AnyNumeric => Some(any_numeric::decode(payload)?.into()),
            Type::Real => Some(read!(f32).into()),
            Type::Double => Some(read!(f64).into()),
            Type::Date => Date::from_days(read!(i32)).map(Self::Date),
            Type::Timestamp => Timestamp::from_micros(read!(i64)).map(Self::Timestamp),
            Type::Varchar(_) | Type::Char(_) | Type::Bpchar(_) => {
                std::str::from_utf8(unpadded()).ok().map(|text| filled(text, ty))
            }
            Type::Timestamptz => {
                Timestamp::from_micros(read!(i64)).map(|utc| Timestamptz::from(utc).into())
            }
            Type::Time => Time::from_micros(read!(i64)).map(Self::Time),
            Type::Interval => {
                let parts = read!(i128);
                Some(Interval::new((parts >> 96) as i32, (parts >> 64) as i32, parts as i64).into())
            }
            Type::Uuid => payload.try_into().ok().map(|bytes| Uuid(bytes).into()),
            Type::Bytea(_) => bytes::unescaped(unpadded()).map(Self::Bytes),
            Type::Json(_) => json(unpadded().into()),
            Type::Jsonb(_) => unpadded()
                .splitn(2, |&byte| byte == JSONB_MARK)
                .last()
                .map(Vec::from)
                .and_then(json),
            Type::Array(_) => None,
        };
        value.ok_or_else(|| no_value(ty))
    }
}

/// Appends `text` to `out` as a cell of `ty`. Reads and fails as [`ValueExt::parse`] does.
pub fn encode_text(text: &str, ty: Type, out: &mut Vec<u8>) -> Result<()> {
    match ty.is_text() {
        true => stored_text(text, ty).map(|text| put(text.as_bytes(), ty, out)),
        false => Value::parse(text, ty).map(|value| value.put(ty, out)),
    }
}

/// Reads a row of these types. Fails as [`ValueExt::decode`] does, or if bytes are left over.
pub fn decode_row(types: &[Type], mut row: &[u8]) -> Result<Vec<Value>> {
    let mut values = Vec::with_capacity(types.len());
    for &ty in types {
        values.push(Value::decode(ty, row.split_off(..ty.cell_width()).unwrap_or_default())?);
    }
    match row {
        [] => Ok(values),
        _ => Err(Failure::new(SqlState::DATA_CORRUPTED, "a row is longer than its cells")),
    }
}

/// Appends a cell, padding text and narrowing integers to the width of `ty`.
fn put(payload: &[u8], ty: Type, out: &mut Vec<u8>) {
    let end = out.len() + ty.cell_width();
    out.push(1);
    out.extend_from_slice(payload);
    out.resize(end, 0);
}
