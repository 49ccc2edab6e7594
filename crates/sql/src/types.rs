//! The names of types.

use oubliette_protocol::limits::{DEFAULT_TEXT_WIDTH, MAX_PRECISION, MAX_TEXT_WIDTH};
use oubliette_protocol::{Column, Failure, Result, SqlState, Type};
use sqlparser::ast::{CharacterLength, DataType, ExactNumberInfo, TimezoneInfo};

use crate::names::{function_name, unsupported};

/// A type as written, which may leave its size open.
#[derive(Clone, Copy)]
pub(crate) enum Declared {
    Exactly(Type),
    Text,
    /// `VARCHAR` with no width.
    AnyVarchar,
    /// `CHAR` with no length, which only conversions ask for.
    AnyChar,
    /// `NUMERIC` with no precision.
    AnyNumeric,
    /// `BYTEA`, `JSON` or `JSONB`, at a width that means nothing.
    Unsized(Type),
    /// A time or an `INTERVAL`, with so many digits of its seconds, which are fewer than six.
    Rounded(Type, u8),
}

impl Declared {
    pub(crate) fn read(written: &DataType) -> Result<Self> {
        use DataType as D;
        let ty = match written {
            D::Bool | D::Boolean => Type::Boolean,
            D::SmallInt(None) | D::Int2(None) => Type::SmallInt,
            D::Int(None) | D::Integer(None) | D::Int4(None) => Type::Int,
            D::BigInt(None) | D::Int8(None) => Type::BigInt,
            D::Real | D::Float4 | D::Float(ExactNumberInfo::Precision(1..=24)) => Type::Real,
            D::DoublePrecision | D::Float8 => Type::Double,
            D::Float(ExactNumberInfo::None | ExactNumberInfo::Precision(25..=53)) => Type::Double,
            D::Date => Type::Date,
            D::Timestamp(digits, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                return Ok(Self::rounded(Type::Timestamp, *digits));
            }
            D::Timestamp(digits, _) => return Ok(Self::rounded(Type::Timestamptz, *digits)),
            D::Time(digits, TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                return Ok(Self::rounded(Type::Time, *digits));
            }
            D::Interval { fields: None, precision } => {
                return Ok(Self::rounded(Type::Interval, *precision));
            }
            // The word is no keyword where it could name a column.
            D::Custom(name, sizes)
                if sizes.is_empty() && function_name(name).is_ok_and(|it| it == "interval") =>
            {
                Type::Interval
            }
            D::Uuid => Type::Uuid,
            D::Bytea => return Ok(Self::Unsized(Type::Bytea(MAX_TEXT_WIDTH))),
            D::JSON => return Ok(Self::Unsized(Type::Json(MAX_TEXT_WIDTH))),
            D::JSONB => return Ok(Self::Unsized(Type::Jsonb(MAX_TEXT_WIDTH))),
            D::Numeric(size) | D::Decimal(size) | D::Dec(size) => match *size {
                ExactNumberInfo::None => return Ok(Self::AnyNumeric),
                ExactNumberInfo::Precision(precision) => numeric(precision, 0)?,
                ExactNumberInfo::PrecisionAndScale(precision, scale) => numeric(precision, scale)?,
            },
            D::Text => return Ok(Self::Text),
            D::Varchar(size) | D::CharacterVarying(size) | D::CharVarying(size) => match size {
                None => return Ok(Self::AnyVarchar),
                Some(size) => Type::Varchar(width(size, written)?),
            },
            D::Char(size) | D::Character(size) => {
                Type::Char(size.as_ref().map_or(Ok(1), |size| width(size, written))?)
            }
            _ => return Err(unsupported("the type", written)),
        };
        Ok(Self::Exactly(ty.check()?))
    }

    pub(crate) fn rounded(ty: Type, digits: Option<u64>) -> Self {
        match digits {
            Some(digits @ 0..6) => Self::Rounded(ty, digits as u8),
            _ => Self::Exactly(ty),
        }
    }

    /// A type that holds all its values.
    pub(crate) fn widest(self) -> Type {
        match self {
            Self::Exactly(ty) | Self::Unsized(ty) | Self::Rounded(ty, _) => ty,
            Self::Text | Self::AnyVarchar => Type::Varchar(MAX_TEXT_WIDTH),
            Self::AnyChar => Type::Bpchar(MAX_TEXT_WIDTH),
            Self::AnyNumeric => Type::AnyNumeric,
        }
    }

    /// A column that is declared so.
    pub(crate) fn column(self, name: &str) -> Column {
        let ty = if let Self::Exactly(ty) = self {
            ty
        } else {
            self.widest().with_width(DEFAULT_TEXT_WIDTH)
        };
        let mut column = Column::new(name, ty);
        column.is_text = matches!(self, Self::Text);
        if let Self::Rounded(_, digits) = self {
            column.length = Some(digits.into());
        }
        column
    }

    /// The name that PostgreSQL gives a result column that is only a cast to this type.
    pub(crate) fn label(self) -> &'static str {
        match self.widest() {
            _ if matches!(self, Self::Text) => "text",
            Type::Numeric { .. } | Type::AnyNumeric => "numeric",
            Type::Boolean => "bool",
            Type::SmallInt => "int2",
            Type::Int => "int4",
            Type::BigInt => "int8",
            Type::Real => "float4",
            Type::Double => "float8",
            Type::Date => "date",
            Type::Timestamp => "timestamp",
            Type::Timestamptz => "timestamptz",
            Type::Time => "time",
            Type::Interval => "interval",
            Type::Uuid => "uuid",
            Type::Bytea(_) => "bytea",
            Type::Json(_) => "json",
            Type::Jsonb(_) => "jsonb",
            Type::Array(_) => "array",
            Type::Varchar(_) => "varchar",
            Type::Char(_) | Type::Bpchar(_) => "bpchar",
        }
    }
}

fn numeric(precision: u64, scale: i64) -> Result<Type> {
    match (precision.try_into(), scale.try_into()) {
        (Ok(precision), Ok(scale)) => Ok(Type::Numeric { precision, scale }),
        _ => {
            let rule = format!("the precision and scale must be between 0 and {MAX_PRECISION}");
            let failure = Failure::new(SqlState::INVALID_PARAMETER, rule);
            Err(failure.at(format_args!("NUMERIC({precision},{scale})")))
        }
    }
}

fn width(size: &CharacterLength, written: &DataType) -> Result<u16> {
    let CharacterLength::IntegerLength { length, unit: None } = *size else {
        return Err(unsupported("the type", written));
    };
    length.try_into().map_err(|_| {
        let rule = format!("the width must be between 1 and {MAX_TEXT_WIDTH}");
        Failure::new(SqlState::INVALID_PARAMETER, rule).at(written)
    })
}
