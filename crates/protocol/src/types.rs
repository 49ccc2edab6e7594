//! The SQL types, and the layout of their cells.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_COLUMNS, MAX_PRECISION, MAX_ROW_WIDTH, MAX_TEXT_WIDTH};
use crate::{Failure, Result, SqlState, any_numeric};

/// The type of a column or expression. Every type has a fixed width, and admits NULL.
///
/// A *cell* is one presence byte (0 for NULL, else 1), then a payload that is all zeros for NULL.
/// Numbers in payloads are little-endian, in two's complement or IEEE 754. A *row* is its cells
/// back to back, with no padding.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// One byte: 0 for false, 1 for true. False sorts first.
    Boolean,
    /// An `i16`.
    SmallInt,
    /// An `i32`.
    Int,
    /// An `i64`.
    BigInt,
    /// An `i128` that holds the number times 10^`scale`, below 10^`precision` in magnitude.
    Numeric {
        /// The count of all digits, from 1 to 38.
        precision: u8,
        /// The count of digits after the point, at most `precision`.
        scale: u8,
    },
    /// An `f32`, ordered like [`Type::Double`].
    Real,
    /// An `f64`. Wherever values are compared, sorted, grouped or indexed, -0 equals 0, and every
    /// NaN equals every other and is greater than infinity.
    Double,
    /// An `i32` of days since 1970-01-01, within the years 1 to 9999.
    Date,
    /// An `i64` of microseconds since 1970-01-01 00:00, within the years 1 to 9999, with no zone.
    Timestamp,
    /// UTF-8 without NUL, padded with zeros to this many bytes. Whole payloads compare bytewise.
    Varchar(u16),
    /// A [`Type::Varchar`] that never ends in a space. It is filled with spaces to this many
    /// characters as it is decoded, so that they count in no comparison.
    Char(u16),
    /// A `NUMERIC` of no stated precision, each of whose values has its own scale. That counts in no
    /// comparison. It is [wide](any_numeric) and slow.
    AnyNumeric,
    /// A `CHAR` of no stated length: a [`Type::Varchar`] whose last spaces count in no comparison.
    /// Only expressions have it.
    Bpchar(u16),
    /// A [`Type::Timestamp`] in UTC, which is read and shown in the session's time zone.
    Timestamptz,
    /// An `i64` of microseconds since midnight, up to and including 24 hours.
    Time,
    /// An `i64` of microseconds, an `i32` of days and an `i32` of months. They compare by their
    /// total, in which a month has 30 days.
    Interval,
    /// 16 bytes, which compare bytewise.
    Uuid,
    /// Any bytes, [escaped](crate::BYTEA_ESCAPE) and padded with zeros to this width.
    Bytea(u16),
    /// JSON as it was written, in the payload of a [`Type::Varchar`].
    Json(u16),
    /// JSON in its [normal form](crate::JSONB_MARK), in the payload of a [`Type::Varchar`].
    Jsonb(u16),
    /// An array of one dimension. The client expands it, so no plan has this type.
    Array(Element),
}

/// The type of an array's elements, apart from its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Element(u8);

impl Element {
    const TYPES: [Type; 18] = [
        Type::Varchar(MAX_TEXT_WIDTH),
        Type::Bpchar(MAX_TEXT_WIDTH),
        Type::Boolean,
        Type::SmallInt,
        Type::Int,
        Type::BigInt,
        Type::AnyNumeric,
        Type::Real,
        Type::Double,
        Type::Date,
        Type::Timestamp,
        Type::Timestamptz,
        Type::Time,
        Type::Interval,
        Type::Uuid,
        Type::Bytea(MAX_TEXT_WIDTH),
        Type::Json(MAX_TEXT_WIDTH),
        Type::Jsonb(MAX_TEXT_WIDTH),
    ];

    /// That of an array of `ty`.
    pub fn of(ty: Type) -> Self {
        let ty = match ty {
            Type::Array(element) => return element,
            Type::Numeric { .. } => Type::AnyNumeric,
            Type::Char(_) => Type::Bpchar(MAX_TEXT_WIDTH),
            _ => ty.with_width(MAX_TEXT_WIDTH),
        };
        Self(Self::TYPES.iter().position(|known| *known == ty).unwrap_or_default() as u8)
    }

    /// The type, at a size that holds all its values.
    pub fn ty(self) -> Type {
        Self::TYPES[usize::from(self.0) % Self::TYPES.len()]
    }
}

impl Type {
    /// The bytes in a payload.
    pub const fn payload_width(self) -> usize {
        match self {
            Self::Boolean => 1,
            Self::SmallInt => 2,
            Self::Int | Self::Real | Self::Date => 4,
            Self::BigInt | Self::Double | Self::Timestamp => 8,
            Self::Timestamptz | Self::Time => 8,
            Self::Interval | Self::Uuid => 16,
            Self::Array(_) => 0,
            Self::Bytea(width) | Self::Json(width) | Self::Jsonb(width) => width as usize,
            Self::Numeric { .. } => 16,
            Self::AnyNumeric => any_numeric::WIDTH,
            Self::Varchar(width) | Self::Char(width) | Self::Bpchar(width) => width as usize,
        }
    }

    /// The bytes in a cell: the presence byte and the payload.
    pub const fn cell_width(self) -> usize {
        1 + self.payload_width()
    }

    /// Whether this is `SMALLINT`, `INT` or `BIGINT`.
    pub const fn is_integer(self) -> bool {
        matches!(self, Self::SmallInt | Self::Int | Self::BigInt)
    }

    /// Whether this is `REAL` or `DOUBLE PRECISION`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::Real | Self::Double)
    }

    /// Whether this is `NUMERIC`, with a precision or without.
    pub const fn is_numeric(self) -> bool {
        matches!(self, Self::Numeric { .. } | Self::AnyNumeric)
    }

    /// Whether this is an integer, a float or `NUMERIC`.
    pub const fn is_number(self) -> bool {
        self.is_integer() || self.is_float() || self.is_numeric()
    }

    /// Whether this is `CHAR`, with a length or without.
    pub const fn is_char(self) -> bool {
        matches!(self, Self::Char(_) | Self::Bpchar(_))
    }

    /// Whether this is `VARCHAR` or `CHAR`.
    pub const fn is_text(self) -> bool {
        matches!(self, Self::Varchar(_)) || self.is_char()
    }

    /// Whether this is a time or an `INTERVAL`, which may be rounded to some digits of a second.
    pub const fn has_seconds(self) -> bool {
        matches!(self, Self::Time | Self::Timestamp | Self::Timestamptz | Self::Interval)
    }

    /// Whether values sort as they do in PostgreSQL. Those of `JSONB` only group as they do there.
    pub const fn is_ordered(self) -> bool {
        !matches!(self, Self::Json(_) | Self::Jsonb(_))
    }

    /// The width of a type whose values differ in length, and are padded with zeros.
    pub const fn width(self) -> Option<u16> {
        match self {
            Self::Varchar(width) | Self::Char(width) | Self::Bpchar(width) => Some(width),
            Self::Bytea(width) | Self::Json(width) | Self::Jsonb(width) => Some(width),
            _ => None,
        }
    }

    /// The same type at another [`width`](Self::width), if it has one.
    #[must_use]
    pub const fn with_width(self, width: u16) -> Self {
        match self {
            Self::Varchar(_) => Self::Varchar(width),
            Self::Char(_) => Self::Char(width),
            Self::Bpchar(_) => Self::Bpchar(width),
            Self::Bytea(_) => Self::Bytea(width),
            Self::Json(_) => Self::Json(width),
            Self::Jsonb(_) => Self::Jsonb(width),
            _ => self,
        }
    }

    /// Whether equal values have equal payloads, as 0 and -0, or 1.0 and 1.00, do not.
    pub const fn is_canonical(self) -> bool {
        !matches!(self, Self::Real | Self::Double | Self::AnyNumeric | Self::Bpchar(_))
            && !matches!(self, Self::Interval | Self::Jsonb(_))
    }

    /// Whether the types are equal, or are `NUMERIC`s of one scale, so that payloads compare.
    pub fn agrees_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Numeric { scale: a, .. }, Self::Numeric { scale: b, .. }) => a == b,
            _ => self == other,
        }
    }

    /// The `NUMERIC` with `whole` digits before the point, or as many as fit beside `scale`.
    pub fn numeric(whole: u8, scale: u8) -> Self {
        Self::Numeric { precision: whole.saturating_add(scale).clamp(1, MAX_PRECISION), scale }
    }

    /// The digits before and after the point that an integer or `NUMERIC(p,s)` can have.
    pub fn digits(self) -> Option<(u8, u8)> {
        match self {
            Self::SmallInt => Some((5, 0)),
            Self::Int => Some((10, 0)),
            Self::BigInt => Some((19, 0)),
            Self::Numeric { precision, scale } => Some((precision.saturating_sub(scale), scale)),
            _ => None,
        }
    }

    /// Returns the type, or fails if its precision, scale or width is out of bounds.
    pub fn check(self) -> Result<Self> {
        let rule = match self {
            Self::Numeric { precision, .. } if !(1..=MAX_PRECISION).contains(&precision) => {
                format!("the precision must be between 1 and {MAX_PRECISION}")
            }
            Self::Numeric { precision, scale } if scale > precision => {
                "the scale must not exceed the precision".to_owned()
            }
            Self::Array(_) => {
                return Err(Failure::unsupported("an array outside ANY, ALL and UNNEST"));
            }
            _ if self.width().is_some_and(|width| !(1..=MAX_TEXT_WIDTH).contains(&width)) => {
                format!("the width must be between 1 and {MAX_TEXT_WIDTH}")
            }
            _ => return Ok(self),
        };
        Err(Failure::new(SqlState::INVALID_PARAMETER, rule).at(self))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Boolean => "BOOLEAN",
            Self::SmallInt => "SMALLINT",
            Self::Int => "INT",
            Self::BigInt => "BIGINT",
            Self::Numeric { precision, scale } => return write!(f, "NUMERIC({precision},{scale})"),
            Self::Real => "REAL",
            Self::Double => "DOUBLE PRECISION",
            Self::Date => "DATE",
            Self::Timestamp => "TIMESTAMP",
            Self::Varchar(width) => return write!(f, "VARCHAR({width})"),
            Self::Char(width) => return write!(f, "CHAR({width})"),
            Self::AnyNumeric => "NUMERIC",
            Self::Bpchar(_) => "BPCHAR",
            Self::Timestamptz => "TIMESTAMPTZ",
            Self::Time => "TIME",
            Self::Interval => "INTERVAL",
            Self::Uuid => "UUID",
            Self::Bytea(_) => "BYTEA",
            Self::Json(_) => "JSON",
            Self::Jsonb(_) => "JSONB",
            Self::Array(element) => {
                let element = element.ty().to_string();
                return write!(f, "{}[]", element.split('(').next().unwrap_or_default());
            }
        })
    }
}

/// The bytes in a row of these types.
pub fn row_width(types: &[Type]) -> usize {
    types.iter().map(|ty| ty.cell_width()).sum()
}

/// Fails if a row of these types has too many columns or bytes.
pub(crate) fn check_row(types: &[Type]) -> Result<()> {
    let (count, width) = (types.len(), row_width(types));
    let message = if count > MAX_COLUMNS {
        format!("a row of {count} columns is over the limit of {MAX_COLUMNS}")
    } else if width > MAX_ROW_WIDTH {
        format!("a row of {width} bytes is over the limit of {MAX_ROW_WIDTH}")
    } else {
        return Ok(());
    };
    Err(Failure::new(SqlState::LIMIT_EXCEEDED, message).with_help("use fewer or narrower columns"))
}
