//! Values to cells, and back.

use super::convert::{filled, stored_text, unfilled};
use super::{Date, Decimal, Timestamp, Value, ValueExt};
use crate::{Failure, Result, SqlState, Type};

impl Value {
    /// Appends a value that is known to be of `ty`.
    pub(super) fn put(&self, ty: Type, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.resize(out.len() + ty.cell_width(), 0),
            Self::Boolean(value) => put(&[u8::from(*value)], ty, out),
            Self::Integer(value) => put(&value.to_le_bytes(), ty, out),
            Self::Numeric(value) => put(&value.units().to_le_bytes(), ty, out),
            Self::Real(value) => put(&value.to_le_bytes(), ty, out),
            Self::Double(value) => put(&value.to_le_bytes(), ty, out),
            Self::Date(value) => put(&value.days().to_le_bytes(), ty, out),
            Self::Timestamp(value) => put(&value.micros().to_le_bytes(), ty, out),
            Self::Text(value) => put(unfilled(value, ty).as_bytes(), ty, out),
        }
    }

    pub(super) fn from_payload(ty: Type, payload: &[u8]) -> Option<Self> {
        macro_rules! read {
            ($number:ty) => {
                <$number>::from_le_bytes(payload.try_into().ok()?)
            };
        }
        Some(match ty {
            Type::Boolean => (read!(u8) != 0).into(),
            Type::SmallInt => read!(i16).into(),
            Type::Int => read!(i32).into(),
            Type::BigInt => read!(i64).into(),
            Type::Numeric { scale, .. } => Decimal::new(read!(i128), scale)?.into(),
            Type::Real => read!(f32).into(),
            Type::Double => read!(f64).into(),
            Type::Date => Date::from_days(read!(i32))?.into(),
            Type::Timestamp => Timestamp::from_micros(read!(i64))?.into(),
            Type::Varchar(_) | Type::Char(_) => {
                filled(std::str::from_utf8(payload.split(|&b| b == 0).next()?).ok()?, ty)
            }
        })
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
