//! Values that are known at the client, before they have a width.

use oubliette_protocol::limits::{DEFAULT_TEXT_WIDTH, MAX_PRECISION, MAX_TEXT_WIDTH};
use oubliette_protocol::{
    Decimal, Failure, Numeral, Result, SqlState, Type, Value, ValueExt, quote,
};

use super::Detail;
use crate::arguments::Inferred;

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
    /// A quoted string, which takes the type of what it meets.
    String(String),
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
        if text.contains('\0') {
            return Err(Failure::new(SqlState::INVALID_CHARACTER, "text cannot hold a NUL byte"));
        }
        Ok(Self::String(text.to_owned()))
    }

    /// `N'text'`, which is a `CHAR` of no stated length.
    pub(crate) fn national(text: &str) -> Result<Self> {
        let ty = Type::Bpchar(text_class(text.len())?.payload_width() as u16);
        Ok(Self::Constant(Value::parse(text, ty)?, ty))
    }

    pub(crate) fn argument(value: &Value) -> Result<Self> {
        let ty = match value {
            Value::Null => return Ok(Self::Null),
            Value::Numeric(number) => return Ok(Self::Decimal(number.to_string())),
            Value::Text(text) => return Self::string(text),
            Value::Boolean(_) => Type::Boolean,
            Value::Integer(_) => Type::BigInt,
            Value::Real(_) => Type::Real,
            Value::Double(_) => Type::Double,
            Value::Date(_) => Type::Date,
            Value::Timestamp(_) => Type::Timestamp,
            _ => return Err(Failure::unsupported("a parameter of this type")),
        };
        Ok(Self::Constant(value.clone(), ty))
    }

    /// The argument for a parameter of `ty`. Text stays a string, to take the type of what it meets.
    pub(crate) fn typed_argument(value: &Value, ty: Type) -> Result<Self> {
        let converted = match (value, ty) {
            (Value::Null, _) => return Ok(Self::null_argument(ty)),
            (Value::Text(text), _) if ty.is_text() => return Self::string(text),
            _ if ty.is_numeric() => return Self::String(value.to_string()).into_decimal(),
            _ if ty.is_text() => return Self::argument(&value.cast(text_class(0)?)?),
            _ => value.cast(ty)?,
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
        Ok(Self::Constant(converted, ty))
    }

    /// NULL for a parameter of `ty`, in the class that most of its values have.
    pub(crate) fn null_argument(ty: Type) -> Self {
        match ty {
            _ if ty.is_text() => Self::Open(Inferred::default()),
            _ if ty.is_numeric() => Self::Constant(Value::Null, DECIMAL_CLASS),
            _ => Self::Constant(Value::Null, ty),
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
            Self::Integer(text) | Self::Decimal(text) | Self::String(text) => text.len(),
            Self::Text(text) => text.as_ref().map_or(0, String::len),
            Self::Constant(value, _) => value.as_str().map_or(0, str::len),
            Self::Null | Self::Open(_) => 0,
        }
    }

    /// The characters of a string or of any text, without the last spaces of a `CHAR`.
    pub(crate) fn as_str(&self) -> Option<&str> {
        match self {
            Self::Constant(Value::Text(text), ty) if ty.is_char() => {
                Some(text.trim_end_matches(' '))
            }
            Self::String(text) | Self::Text(Some(text)) | Self::Constant(Value::Text(text), _) => {
                Some(text)
            }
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
            Self::Null | Self::Open(_) | Self::String(_) => None,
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
            Self::Null | Self::Open(_) | Self::String(_) | Self::Text(_) => {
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
            Self::Constant(_, ty) => Detail::of(*ty),
            Self::Null | Self::Open(_) | Self::String(_) | Self::Text(_) => Detail::TEXT,
        }
    }

    /// Reads a string as a number with a class of its own, for use beside a `NUMERIC`.
    pub(crate) fn into_decimal(self) -> Result<Self> {
        match self {
            Self::String(text) => {
                Ok(Self::Decimal(text.trim_ascii().parse::<Decimal>()?.to_string()))
            }
            other => Ok(other),
        }
    }

    /// The value as `ty`, by the rules of `CAST`.
    pub(crate) fn cast(&self, ty: Type) -> Result<Value> {
        match self {
            Self::Null | Self::Text(None) => Ok(Value::Null),
            Self::Open(inferred) => {
                inferred.meet(ty);
                Ok(Value::Null)
            }
            Self::String(text) | Self::Text(Some(text)) => Value::parse(text, ty),
            Self::Constant(..)
                if let Some(text) = self.as_str().filter(|_| !matches!(ty, Type::Bpchar(_))) =>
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
    pub(crate) fn assign(&self, ty: Type) -> Result<Value> {
        match self.kind() {
            Some(kind) if !ty.is_text() => check_assignment(kind, ty)?,
            _ => {}
        }
        self.cast(ty)
    }
}

/// Whether values of these types convert to each other without a `CAST`.
pub(crate) fn related(a: Type, b: Type) -> bool {
    use Type::{Boolean, Date, Timestamp};
    (a.is_number() && b.is_number())
        || (a.is_text() && b.is_text())
        || matches!((a, b), (Boolean, Boolean) | (Date | Timestamp, Date | Timestamp))
}

pub(crate) fn check_assignment(from: Type, to: Type) -> Result<()> {
    if related(from, to) || to.is_text() {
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
