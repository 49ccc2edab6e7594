//! Plain values, as the client reads, writes and prints them.

pub mod any_numeric;
mod case;
mod cell;
mod convert;
mod decimal;
mod time;

use std::fmt;

pub use case::{simple_lower, simple_upper};
pub use cell::{decode_row, encode_text};
pub use convert::{ValueExt, quote};
pub use decimal::{Decimal, Numeral, Rounded};
pub use time::{Date, Timestamp};

use crate::Failure;

/// Why a text is not a [`Date`], a [`Timestamp`] or a [`Decimal`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseValueError(Failure);

impl fmt::Display for ParseValueError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl std::error::Error for ParseValueError {}

#[doc(hidden)]
impl From<ParseValueError> for Failure {
    fn from(error: ParseValueError) -> Self {
        error.0
    }
}

/// One SQL value, in the clear. It displays as PostgreSQL prints it, and NULL as nothing.
///
/// `==` compares representations, not as SQL does: `1.0` differs from `1.00`, and NULL equals NULL.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// NULL, of any type.
    Null,
    /// A `BOOLEAN`.
    Boolean(bool),
    /// A `SMALLINT`, `INT` or `BIGINT`.
    Integer(i64),
    /// A `NUMERIC`.
    Numeric(Decimal),
    /// A `REAL`.
    Real(f32),
    /// A `DOUBLE PRECISION`.
    Double(f64),
    /// A `DATE`.
    Date(Date),
    /// A `TIMESTAMP`.
    Timestamp(Timestamp),
    /// A `VARCHAR` or `TEXT`, or a `CHAR` with the spaces that fill it.
    Text(String),
}

impl Value {
    /// Whether this is NULL.
    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// The value of a `BOOLEAN`.
    pub fn as_bool(&self) -> Option<bool> {
        if let Self::Boolean(value) = self { Some(*value) } else { None }
    }

    /// The value of an integer, or of a `NUMERIC` of scale 0 that fits, such as a sum.
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Integer(value) => Some(*value),
            Self::Numeric(value) if value.scale() == 0 => value.units().try_into().ok(),
            _ => None,
        }
    }

    /// The nearest `f64` to any number.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Integer(value) => Some(*value as f64),
            Self::Numeric(value) => value.to_string().parse().ok(),
            Self::Real(value) => Some(f64::from(*value)),
            Self::Double(value) => Some(*value),
            _ => None,
        }
    }

    /// The value of a `VARCHAR`, `TEXT` or `CHAR`.
    pub fn as_str(&self) -> Option<&str> {
        if let Self::Text(value) = self { Some(value) } else { None }
    }
}

macro_rules! conversions {
    ($($from:ty => $variant:ident,)*) => {
        $(impl From<$from> for Value {
            fn from(value: $from) -> Self {
                Self::$variant(value.into())
            }
        })*
    };
}

conversions! {
    bool => Boolean,
    i16 => Integer,
    i32 => Integer,
    u32 => Integer,
    i64 => Integer,
    Decimal => Numeric,
    f32 => Real,
    f64 => Double,
    Date => Date,
    Timestamp => Timestamp,
    String => Text,
    &str => Text,
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Null => f.pad(""),
            Self::Boolean(value) => f.pad(if *value { "t" } else { "f" }),
            Self::Integer(value) => value.fmt(f),
            Self::Numeric(value) => value.fmt(f),
            Self::Real(value) => f.pad(&float_text(*value, f32::DIGITS)),
            Self::Double(value) => f.pad(&float_text(*value, f64::DIGITS)),
            Self::Date(value) => value.fmt(f),
            Self::Timestamp(value) => value.fmt(f),
            Self::Text(value) => f.pad(value),
        }
    }
}

/// The fewest digits that read back as `value`, with an exponent where PostgreSQL uses one.
fn float_text(value: impl fmt::Display + fmt::LowerExp + Into<f64> + Copy, digits: u32) -> String {
    let (plain_from, plain_below) = (9e-4, 9_f64.powi(digits as i32));
    if (plain_from..plain_below).contains(&value.into().abs()) {
        return value.to_string();
    }
    let scientific = format!("{value:e}");
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return scientific.replace("inf", "Infinity");
    };
    match exponent.parse::<i32>() {
        Ok(exponent) if exponent < -4 || exponent >= digits as i32 => {
            format!("{mantissa}e{exponent:+03}")
        }
        _ => value.to_string(),
    }
}
