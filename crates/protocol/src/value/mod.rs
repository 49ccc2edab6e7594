//! Plain values, as the client reads, writes and prints them.

macro_rules! debug_as_display {
    ($($ty:ty),*) => {$(
        impl std::fmt::Debug for $ty {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(self, f)
            }
        }
    )*};
}

pub mod any_numeric;
mod array;
mod bytes;
mod case;
mod cell;
mod convert;
mod decimal;
mod interval;
mod json;
mod time;
mod usual;
mod written_time;

use std::fmt;
use std::str::FromStr;

pub use array::{array_elements, quote_element};
pub use bytes::{BYTEA_ESCAPE, Uuid};
pub use case::{simple_lower, simple_upper};
pub use cell::{decode_row, encode_text};
pub use convert::{ValueExt, quote};
pub use decimal::{Decimal, Numeral, Rounded};
pub use interval::{INTERVAL_UNITS, Interval};
pub use json::JSONB_MARK;
pub use time::{DAY_MICROS, Date, SECOND_MICROS, Time, Timestamp, Timestamptz};
pub use written_time::WrittenTime;

use crate::Failure;

/// Why a text is not a [`Date`], a [`Decimal`] or the like.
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
    /// A `TIMESTAMPTZ`.
    Timestamptz(Timestamptz),
    /// A `TIME`.
    Time(Time),
    /// An `INTERVAL`.
    Interval(Interval),
    /// A `UUID`.
    Uuid(Uuid),
    /// A `BYTEA`.
    Bytes(Vec<u8>),
    /// The text of a `JSON` or a `JSONB`.
    Json(String),
    /// An array, as a parameter for `ANY`, `ALL` or `UNNEST`.
    Array(Vec<Value>),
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
    Timestamptz => Timestamptz,
    Time => Time,
    Interval => Interval,
    Uuid => Uuid,
    Vec<u8> => Bytes,
    &[u8] => Bytes,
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
            Self::Text(value) | Self::Json(value) => f.pad(value),
            Self::Timestamptz(value) => value.fmt(f),
            Self::Time(value) => value.fmt(f),
            Self::Interval(value) => value.fmt(f),
            Self::Uuid(value) => value.fmt(f),
            Self::Bytes(value) => f.pad(&format!("\\x{}", hex::encode(value))),
            Self::Array(elements) => f.pad(&array::array_text(elements)),
        }
    }
}

/// The fewest digits that lie nearer to `value` than to any other float, with an exponent where
/// PostgreSQL uses one.
fn float_text<F>(value: F, digits: u32) -> String
where
    F: fmt::Display + fmt::LowerExp + FromStr + Into<f64> + Copy + PartialEq,
{
    let (size, plain_below) = (value.into().abs(), 9_f64.powi(digits as i32));
    // Only then can Rust's digits end a tie, which it rounds up, or lie halfway to the next float.
    let is_short_in_binary = (size * f64::from(1 << 26)).fract() == 0.0;
    let is_plain = size == 0.0 || (9e-4..plain_below).contains(&size);
    if is_plain && (!is_short_in_binary || size.fract() == 0.0) {
        return value.to_string();
    }
    let shortest = format!("{value:e}");
    let count =
        shortest.bytes().take_while(|byte| *byte != b'e').filter(u8::is_ascii_digit).count();
    let tried = if is_short_in_binary { count - 1..17 } else { 0..0 };
    let mut longer = tried.map(|places| format!("{value:.places$e}"));
    let exact = longer
        .next()
        .into_iter()
        .chain([shortest.clone()])
        .chain(longer)
        .find(|it| is_inside(it, value));
    let scientific = exact.unwrap_or(shortest);
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return scientific.replace("inf", "Infinity");
    };
    match (exponent.parse::<i32>(), Numeral::parse(&scientific)) {
        (Ok(exponent), _) if exponent < -4 || exponent >= digits as i32 => {
            format!("{mantissa}e{exponent:+03}")
        }
        (_, Some(numeral)) => numeral.written_out(u64::MAX).unwrap_or_default(),
        _ => value.to_string(),
    }
}

/// Whether the numbers on both sides of `scientific` read back as `value`.
fn is_inside<F: FromStr + PartialEq>(scientific: &str, value: F) -> bool {
    const FINER: u32 = 20;
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
    let places = mantissa.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
    let units = mantissa.replace('.', "").parse::<i128>().unwrap_or(0) * 10_i128.pow(FINER);
    let exponent = exponent.parse().unwrap_or(0) - places - FINER as i32;
    [-1, 1]
        .iter()
        .all(|side| format!("{}e{exponent}", units + side).parse().is_ok_and(|it: F| it == value))
}
