//! Values that are known at the client, before they have a width.

use oubliette_protocol::limits::{DEFAULT_TEXT_WIDTH, MAX_PRECISION, MAX_TEXT_WIDTH};
use oubliette_protocol::{
    Decimal, Element, Failure, Numeral, Result, SqlState, Type, Value, ValueExt, array_elements,
    quote,
};
use sqlparser::tokenizer::Span;

use super::Detail;
use crate::arguments::Inferred;
use crate::session::Zone;

/// The widths of strings that meet no column. The plan shows which is the first to fit.
const TEXT_CLASSES: [u16; 3] = [DEFAULT_TEXT_WIDTH, 4096, MAX_TEXT_WIDTH];
/// The type of most decimals. The plan shows that one does not fit it.
const DECIMAL_CLASS: Type = Type::Numeric { precision: 28, scale: 9 };

#[derive(Clone)]
pub(crate) enum Literal {
    Null,
    /// A parameter that has no value, and learns its type from what it meets. It plans like NULL.
    Open(Inferred),
    /// A number written without a point or an exponent.
    Integer(String),
    /// Any other number.
    Decimal(String),
    /// A quoted string, which takes the type of what it meets, and where it was written.
    String(String, Option<Span>),
    /// A value of type `TEXT`.
    Text(Option<String>),
    /// A value of any other stated type.
    Constant(Value, Type),
}

impl Literal {
    pub(crate) fn number(written: &str) -> Result<Self> {
        let text = written.replace('_', "");
        if Numeral::parse(&text).is_none() {
            return Err(Failure::unsupported(format!("the number {}", quote(written))));
        }
        Ok(if text.contains(['.', 'e', 'E']) { Self::Decimal(text) } else { Self::Integer(text) })
    }

    pub(crate) fn string(text: &str) -> Result<Self> {
        Self::string_at(text, None)
    }

    pub(crate) fn string_at(text: &str, span: Option<Span>) -> Result<Self> {
        if text.contains('\0') {
            return Err(Failure::new(SqlState::INVALID_CHARACTER, "text cannot hold a NUL byte"));
        }
        Ok(Self::String(text.to_owned(), span))
    }

    /// `N'text'`, which is a `CHAR` of no stated length.
    pub(crate) fn national(text: &str) -> Result<Self> {
        let ty = Type::Bpchar(text_class(text.len())?.payload_width() as u16);
        Ok(Self::Constant(Value::parse(text, ty)?, ty))
    }

    /// A value of `ty`, at the width of its class if that type has a width.
    pub(crate) fn constant(value: Value, ty: Type) -> Result<Self> {
        Self::class_of(std::slice::from_ref(&value), ty).map(|ty| Self::Constant(value, ty))
    }

    /// `ty`, in the first class that holds all of `values`.
    pub(crate) fn class_of(values: &[Value], ty: Type) -> Result<Type> {
        let longest = values.iter().map(|value| value.stored_len(ty)).max().unwrap_or(0);
        Ok(ty.with_width(text_class(longest)?.payload_width() as u16))
    }

    pub(crate) fn argument(value: &Value, zone: &Zone) -> Result<Self> {
        match value {
            Value::Null => Ok(Self::Null),
            // It may be meant for either of the two types.
            Value::Json(text) => Self::string(text),
            _ => Self::typed_argument(value, own_type(value)?, zone),
        }
    }

    /// The argument for a parameter of `ty`. Text that is no `CHAR` stays a string, to take the type
    /// of what it meets.
    pub(crate) fn typed_argument(value: &Value, ty: Type, zone: &Zone) -> Result<Self> {
        let ty = ty.with_width(MAX_TEXT_WIDTH);
        let converted = match (value, ty) {
            (Value::Null, _) => return Ok(Self::null_argument(ty)),
            (Value::Text(text), _) if ty.is_char() => return Self::national(text),
            (Value::Text(text), _) if ty.is_text() => return Self::string(text),
            _ if ty.is_numeric() => return Self::String(value.to_string(), None).into_decimal(),
            _ if ty.is_text() => {
                let text = zone.cast(value, Type::Varchar(MAX_TEXT_WIDTH))?;
                return Self::typed_argument(&text, ty, zone);
            }
            (Value::Text(text), Type::Array(_)) => {
                let elements = array_elements(text)?.into_iter().map(Value::from);
                return Self::typed_argument(&Value::Array(elements.collect()), ty, zone);
            }
            (Value::Array(elements), Type::Array(of)) => {
                let exact = |element| Self::typed_argument(element, of.ty(), zone)?.cast(of.ty());
                Value::Array(elements.iter().map(exact).collect::<Result<_>>()?)
            }
            _ => zone.cast(value, ty)?,
        };
        let is_rounded = match (value, &converted) {
            (Value::Numeric(number), Value::Integer(_)) => number.trim(0).scale() > 0,
            (Value::Real(_) | Value::Double(_), Value::Integer(_)) => {
                value.as_f64() != converted.as_f64()
            }
            (Value::Timestamp(time), Value::Date(_)) => !time.is_midnight(),
            _ => false,
        };
        if is_rounded {
            let failure = Failure::new(SqlState::TYPE_MISMATCH, format!("{value} is no {ty}"));
            return Err(failure.with_help("cast the parameter to a type that holds it"));
        }
        Self::constant(converted, ty)
    }

    /// NULL for a parameter of `ty`, in the class that most of its values have.
    pub(crate) fn null_argument(ty: Type) -> Self {
        match ty {
            _ if ty.is_char() => Self::Constant(Value::Null, Type::Bpchar(DEFAULT_TEXT_WIDTH)),
            _ if ty.is_text() => Self::Open(Inferred::default()),
            _ if ty.is_numeric() => Self::Constant(Value::Null, DECIMAL_CLASS),
            _ => Self::Constant(Value::Null, ty.with_width(DEFAULT_TEXT_WIDTH)),
        }
    }

    /// A value of type `TEXT`.
    pub(crate) fn text(text: Option<String>) -> Result<Self> {
        let literal = Self::Text(text);
        literal.class().map(|_| literal)
    }

    /// The bytes of text that a copy of the literal takes.
    pub(crate) fn bytes(&self) -> usize {
        match self {
            Self::Integer(text) | Self::Decimal(text) | Self::String(text, _) => text.len(),
            Self::Text(text) => text.as_ref().map_or(0, String::len),
            Self::Constant(Value::Array(elements), Type::Array(of)) => {
                elements.iter().map(|element| 1 + element.stored_len(of.ty())).sum()
            }
            Self::Constant(Value::Text(text) | Value::Json(text), _) => text.len(),
            Self::Constant(value, ty) => value.stored_len(*ty),
            Self::Null | Self::Open(_) => 0,
        }
    }

    /// The characters of a string or of any text, without the last spaces of a `CHAR`.
    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Constant(Value::Text(text), ty) if ty.is_char() => {
                Some(text.trim_end_matches(' '))
            }
            Self::String(text, _)
            | Self::Text(Some(text))
            | Self::Constant(Value::Text(text), _) => Some(text),
            _ => None,
        }
    }

    /// What a cast to `TEXT` gives.
    pub(crate) fn to_text(&self) -> Result<Option<String>> {
        Ok(self.cast(Type::Varchar(MAX_TEXT_WIDTH))?.as_str().map(str::to_owned))
    }

    /// The type that the literal brings to an operator, apart from its size. NULL and strings
    /// bring none.
    pub(crate) fn kind(&self) -> Option<Type> {
        match self {
            Self::Null | Self::Open(_) | Self::String(..) => None,
            Self::Integer(text) if text.parse::<i32>().is_ok() => Some(Type::Int),
            Self::Integer(text) if text.parse::<i64>().is_ok() => Some(Type::BigInt),
            Self::Integer(_) | Self::Decimal(_) => Some(Type::numeric(MAX_PRECISION, 0)),
            Self::Text(_) => Some(Type::Varchar(MAX_TEXT_WIDTH)),
            Self::Constant(_, ty) => Some(*ty),
        }
    }

    /// The type of the literal where no column gives it one.
    pub(crate) fn class(&self) -> Result<Type> {
        match self {
            Self::Null | Self::Open(_) | Self::String(..) | Self::Text(_) => {
                text_class(self.bytes())
            }
            Self::Integer(text) if text.parse::<i32>().is_ok() => Ok(Type::Int),
            Self::Integer(text) if text.parse::<i64>().is_ok() => Ok(Type::BigInt),
            Self::Integer(text) | Self::Decimal(text) => decimal_class(text),
            Self::Constant(_, ty) => Ok(*ty),
        }
    }

    pub(crate) fn detail(&self) -> Detail {
        match self {
            Self::Decimal(text) => {
                let scale = Numeral::parse(text).map_or(0, Numeral::scale);
                Detail::written(scale.try_into().unwrap_or(u8::MAX))
            }
            // A NULL that was passed for a decimal must plan like one.
            Self::Constant(value, DECIMAL_CLASS) => match value {
                Value::Numeric(number) => Detail::written(number.scale()),
                _ => Detail::written(0),
            },
            Self::Integer(_) if self.kind().is_some_and(Type::is_numeric) => Detail::written(0),
            Self::Integer(_) => Detail::default(),
            // A cast to plain `NUMERIC` gives an integer no decimals, and leaves it undeclared.
            Self::Constant(_, ty) => {
                Detail { is_declared: ty.digits().is_some_and(|it| it.1 > 0), ..Detail::of(*ty) }
            }
            Self::Null | Self::Open(_) | Self::String(..) | Self::Text(_) => Detail::TEXT,
        }
    }

    /// Reads a string as a number with a class of its own, for use beside a `NUMERIC`.
    pub(crate) fn into_decimal(self) -> Result<Self> {
        match self {
            Self::String(text, _) => {
                Ok(Self::Decimal(text.trim_ascii().parse::<Decimal>()?.to_string()))
            }
            other => Ok(other),
        }
    }

    /// The value as `ty`, by the rules of `CAST` in a session that is in `zone`.
    pub(crate) fn cast_in(&self, ty: Type, zone: &Zone) -> Result<Value> {
        match (self, ty) {
            (Self::String(text, Some(span)), Type::Timestamptz) => zone.parse_at(text, *span),
            (_, Type::Timestamptz) if let Some(text) = self.as_str() => zone.parse(text, ty),
            (Self::Constant(value, _), Type::Timestamptz) => zone.cast(value, ty),
            _ => self.cast(ty),
        }
    }

    /// As [`cast_in`](Self::cast_in), where nothing becomes a `TIMESTAMPTZ` that is not one.
    pub(crate) fn cast(&self, ty: Type) -> Result<Value> {
        match self {
            Self::Null | Self::Text(None) => Ok(Value::Null),
            Self::Open(inferred) => {
                inferred.meet(ty);
                Ok(Value::Null)
            }
            Self::String(text, _) | Self::Text(Some(text)) => Value::parse(text, ty),
            Self::Constant(..)
                if let Some(text) =
                    self.as_str().filter(|_| !matches!(ty, Type::Bpchar(_) | Type::Bytea(_))) =>
            {
                Value::parse(text, ty)
            }
            Self::Constant(value, _) => value.cast(ty),
            Self::Integer(text) | Self::Decimal(text) if ty.is_number() && !ty.is_integer() => {
                Value::parse(text, ty)
            }
            Self::Integer(text) if ty.is_integer() => Value::parse(text, ty),
            Self::Integer(text) if ty == Type::Boolean => Value::parse(text, Type::Int)?.cast(ty),
            Self::Integer(text) | Self::Decimal(text) => Value::Numeric(text.parse()?).cast(ty),
        }
    }

    /// The value as it is stored in a column of `ty`.
    pub(crate) fn assign(&self, ty: Type, zone: &Zone) -> Result<Value> {
        match self.kind() {
            Some(kind) if !ty.is_text() => check_assignment(kind, ty)?,
            _ => {}
        }
        self.cast_in(ty, zone)
    }
}

/// The type of an argument for a statement that was not prepared.
fn own_type(value: &Value) -> Result<Type> {
    Ok(match value {
        Value::Null | Value::Text(_) => Type::Varchar(1),
        Value::Numeric(_) => Type::AnyNumeric,
        Value::Boolean(_) => Type::Boolean,
        Value::Integer(_) => Type::BigInt,
        Value::Real(_) => Type::Real,
        Value::Double(_) => Type::Double,
        Value::Date(_) => Type::Date,
        Value::Timestamp(_) => Type::Timestamp,
        Value::Timestamptz(_) => Type::Timestamptz,
        Value::Time(_) => Type::Time,
        Value::Interval(_) => Type::Interval,
        Value::Uuid(_) => Type::Uuid,
        Value::Bytes(_) => Type::Bytea(1),
        Value::Json(_) => Type::Json(1),
        Value::Array(elements) if !elements.iter().any(|it| matches!(it, Value::Array(_))) => {
            let first = elements.iter().find(|element| !element.is_null());
            Type::Array(Element::of(own_type(first.unwrap_or(&Value::Null))?))
        }
        _ => return Err(Failure::unsupported("a parameter of this type")),
    })
}

/// Whether values of these types convert to each other without a `CAST`.
pub(crate) fn related(a: Type, b: Type) -> bool {
    use Type::{Date, Timestamp, Timestamptz};
    (a.is_number() && b.is_number())
        || (a.is_text() && b.is_text())
        || a.is_like(b)
        || matches!((a, b), (Date | Timestamp | Timestamptz, Date | Timestamp | Timestamptz))
}

pub(crate) fn check_assignment(from: Type, to: Type) -> Result<()> {
    use Type::{Interval, Json, Jsonb, Time, Timestamp, Timestamptz};
    if related(from, to)
        || to.is_text()
        || matches!((from, to), (Timestamp | Timestamptz | Interval, Time) | (Time, Interval))
        || matches!((from, to), (Json(_), Jsonb(_)) | (Jsonb(_), Json(_)))
    {
        return Ok(());
    }
    let message = format!("expected {to}, found {}", family(from));
    Err(Failure::new(SqlState::TYPE_MISMATCH, message))
}

/// The name of a type without its size, which for a literal is not the user's choice.
pub(crate) fn family(ty: Type) -> String {
    match ty {
        Type::Numeric { .. } => "NUMERIC".to_owned(),
        Type::Varchar(_) => "VARCHAR".to_owned(),
        Type::Char(_) | Type::Bpchar(_) => "CHAR".to_owned(),
        _ => ty.to_string(),
    }
}

pub(crate) fn text_class(length: usize) -> Result<Type> {
    let width = TEXT_CLASSES.into_iter().find(|&width| length <= width.into());
    width.map(Type::Varchar).ok_or_else(|| {
        let message = format!("a string of {length} bytes is over the limit of {MAX_TEXT_WIDTH}");
        Failure::new(SqlState::STRING_TOO_LONG, message)
    })
}

fn decimal_class(text: &str) -> Result<Type> {
    let (whole, scale) = DECIMAL_CLASS.digits().unwrap_or_default();
    let units = Numeral::parse(text).map(|numeral| numeral.at_scale(scale));
    let end = 10_u128.pow((whole + scale).into());
    if units.is_some_and(|units| units.floor == units.ceiling && units.floor.unsigned_abs() < end) {
        return Ok(DECIMAL_CLASS);
    }
    let too_long = |error| Failure::from(error).with_help("cast it to DOUBLE PRECISION");
    text.parse::<Decimal>().map(|_| Type::AnyNumeric).map_err(too_long)
}
