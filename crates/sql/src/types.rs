//! The names of types.

use oubliette_protocol::limits::{DEFAULT_TEXT_WIDTH, MAX_PRECISION, MAX_TEXT_WIDTH};
use oubliette_protocol::{Column, Failure, Result, SqlState, Type};
use sqlparser::ast::{CharacterLength, DataType, ExactNumberInfo, TimezoneInfo};

use crate::names::unsupported;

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
            D::Timestamp(None | Some(6), TimezoneInfo::None | TimezoneInfo::WithoutTimeZone) => {
                Type::Timestamp
            }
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

    /// A column that is declared so.
    pub(crate) fn column(self, name: &str) -> Result<Column> {
        let ty = match self {
            Self::Exactly(ty) => ty,
            Self::Text | Self::AnyVarchar => Type::Varchar(DEFAULT_TEXT_WIDTH),
            Self::AnyChar => Type::Bpchar(DEFAULT_TEXT_WIDTH),
            Self::AnyNumeric => {
                return Err(Failure::unsupported("a NUMERIC column without a precision")
                    .with_help("give its digits in all and after the point, as in NUMERIC(12,2)"));
            }
        };
        let mut column = Column::new(name, ty);
        column.is_text = matches!(self, Self::Text);
        Ok(column)
    }

    /// The name that PostgreSQL gives a result column that is only a cast to this type.
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::AnyNumeric | Self::Exactly(Type::Numeric { .. } | Type::AnyNumeric) => "numeric",
            Self::Exactly(Type::Boolean) => "bool",
            Self::Exactly(Type::SmallInt) => "int2",
            Self::Exactly(Type::Int) => "int4",
            Self::Exactly(Type::BigInt) => "int8",
            Self::Exactly(Type::Real) => "float4",
            Self::Exactly(Type::Double) => "float8",
            Self::Exactly(Type::Date) => "date",
            Self::Exactly(Type::Timestamp) => "timestamp",
            Self::AnyVarchar | Self::Exactly(Type::Varchar(_)) => "varchar",
            Self::AnyChar | Self::Exactly(Type::Char(_) | Type::Bpchar(_)) => "bpchar",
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
