//! PostgreSQL's types, and their text and binary formats.

use std::fmt::Write;

use bytes::{Buf, BufMut, BytesMut};
use oubliette::internal::type_of;
use oubliette::{Date, Decimal, Interval, Time, Timestamp, Timestamptz, Uuid, Value};
use oubliette_protocol::limits::{MAX_NAME_LENGTH, MAX_TEXT_WIDTH};
use oubliette_protocol::{DAY_MICROS, Element, Failure, Result, SqlState, Type, ValueExt};

use super::fault::INVALID_BINARY;

/// From 1970, where the store counts from, to 2000, where PostgreSQL does.
const EPOCH_DAYS: i32 = 10_957;
const EPOCH_MICROS: i64 = EPOCH_DAYS as i64 * DAY_MICROS;
/// The sign of a negative `NUMERIC`. Other signs than this and 0 are NaN and the infinities.
const NEGATIVE: u16 = 0x4000;
/// The byte before the text of a binary `JSONB`.
const JSONB_VERSION: u8 = 1;

pub const ANY_TEXT: Type = Type::Varchar(MAX_TEXT_WIDTH);

#[derive(Clone, Copy, PartialEq)]
pub enum Format {
    Text = 0,
    Binary = 1,
}

/// PostgreSQL's number for a type.
#[derive(Clone, Copy, PartialEq)]
pub struct Oid(pub u32);

/// One of PostgreSQL's types that the proxy reads, and the store's type for it.
struct PgType {
    oid: Oid,
    /// That of its arrays.
    array: Oid,
    ty: Type,
}

const fn pg_type(oids: [u32; 2], ty: Type) -> PgType {
    PgType { oid: Oid(oids[0]), array: Oid(oids[1]), ty }
}

/// The first for each of the store's types is the one that results have.
const TYPES: &[PgType] = &[
    pg_type([1043, 1015], ANY_TEXT),                     // varchar
    pg_type([16, 1000], Type::Boolean),                  // bool
    pg_type([21, 1005], Type::SmallInt),                 // int2
    pg_type([23, 1007], Type::Int),                      // int4
    pg_type([20, 1016], Type::BigInt),                   // int8
    pg_type([1700, 1231], Type::AnyNumeric),             // numeric
    pg_type([700, 1021], Type::Real),                    // float4
    pg_type([701, 1022], Type::Double),                  // float8
    pg_type([1082, 1182], Type::Date),                   // date
    pg_type([1114, 1115], Type::Timestamp),              // timestamp
    pg_type([1184, 1185], Type::Timestamptz),            // timestamptz
    pg_type([1083, 1183], Type::Time),                   // time
    pg_type([1186, 1187], Type::Interval),               // interval
    pg_type([2950, 2951], Type::Uuid),                   // uuid
    pg_type([17, 1001], Type::Bytea(MAX_TEXT_WIDTH)),    // bytea
    pg_type([114, 199], Type::Json(MAX_TEXT_WIDTH)),     // json
    pg_type([3802, 3807], Type::Jsonb(MAX_TEXT_WIDTH)),  // jsonb
    pg_type([25, 1009], ANY_TEXT),                       // text
    pg_type([1042, 1014], Type::Bpchar(MAX_TEXT_WIDTH)), // bpchar
    pg_type([Oid::NAME.0, 1003], ANY_TEXT),              // name
];

impl PgType {
    fn of(ty: Type) -> &'static Self {
        TYPES.iter().find(|known| type_of(known.ty) == type_of(ty)).unwrap_or(&TYPES[0])
    }
}

impl Oid {
    pub const UNSPECIFIED: Self = Self(0);
    const UNKNOWN: Self = Self(705);
    const NAME: Self = Self(19);
    pub const TEXT: Self = Self(25);

    pub fn of(ty: Type) -> Self {
        PgType::of(ty).oid
    }

    /// Whether the client leaves the type to the statement.
    pub fn is_open(self) -> bool {
        self == Self::UNSPECIFIED || self == Self::UNKNOWN
    }

    /// The type of a parameter that is declared with this OID, unless the store is to infer it.
    pub fn parameter_type(self) -> Option<oubliette::Type> {
        self.ty().map(type_of)
    }

    pub fn of_parameter(ty: oubliette::Type) -> Self {
        let find = |ty| TYPES.iter().find(|known| ty == type_of(known.ty)).unwrap_or(&TYPES[0]);
        if let oubliette::Type::Array(element) = ty { find(*element).array } else { find(ty).oid }
    }

    pub fn ty(self) -> Option<Type> {
        let known = TYPES.iter().find(|known| known.oid == self || known.array == self)?;
        Some(if known.oid == self { known.ty } else { Type::Array(Element::of(known.ty)) })
    }
}

/// The type that the store spells as `sql_type`.
pub fn named(sql_type: &str) -> Type {
    let mut sizes = sql_type.split(['(', ',', ')']).filter_map(|size| size.parse::<u16>().ok());
    match (sizes.next(), sizes.next()) {
        (Some(precision), Some(scale)) => {
            Type::Numeric { precision: precision as u8, scale: scale as u8 }
        }
        (Some(width), None) if sql_type.starts_with("CHAR") => Type::Char(width),
        (Some(width), None) if sql_type.starts_with("VARCHAR") => Type::Varchar(width),
        (Some(_), None) => named(sql_type.split('(').next().unwrap_or_default()),
        _ => TYPES.iter().map(|it| it.ty).find(|ty| ty.to_string() == sql_type).unwrap_or(ANY_TEXT),
    }
}

/// The bytes in a value, or -1 if that varies.
pub fn size(ty: Type) -> i16 {
    if ty.width().is_some() || ty.is_numeric() { -1 } else { ty.payload_width() as i16 }
}

/// The width, or the precision and scale, as PostgreSQL packs them.
pub fn modifier(ty: Type) -> i32 {
    match ty {
        Type::Char(width) | Type::Varchar(width) => i32::from(width) + 4,
        Type::Numeric { precision, scale } => (i32::from(precision) << 16 | i32::from(scale)) + 4,
        _ => -1,
    }
}

/// Reads a parameter.
pub fn parameter(bytes: &[u8], format: Format, oid: Oid) -> Result<Value> {
    match (format, oid.ty()) {
        _ if oid == Oid::NAME && bytes.len() > MAX_NAME_LENGTH => {
            let message = format!("a name has at most {MAX_NAME_LENGTH} bytes");
            Err(Failure::new(SqlState::STRING_TOO_LONG, message))
        }
        (Format::Text, Some(Type::AnyNumeric)) => {
            Ok(Value::Numeric(text(bytes)?.trim_ascii().parse()?))
        }
        (Format::Text, Some(ty)) if ty.is_text() => Ok(text(bytes)?.into()),
        (Format::Text, Some(ty)) => parse(text(bytes)?, ty),
        (Format::Text, None) if oid.is_open() => Ok(text(bytes)?.into()),
        (Format::Binary, Some(ty)) => binary(bytes, ty),
        (_, None) => Err(Failure::unsupported(format_args!("the type with OID {}", oid.0))
            .with_help("send it as text")),
    }
}

/// Reads the text format of `ty`. What needs the session's time zone is left for the store to read.
pub fn parse(text: &str, ty: Type) -> Result<Value> {
    match ty {
        Type::Timestamptz | Type::Array(_) => Ok(text.into()),
        _ => Value::parse(text, ty),
    }
}

pub fn text(bytes: &[u8]) -> Result<&str> {
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    text.ok_or_else(|| Failure::new(SqlState::INVALID_CHARACTER, "text is UTF-8, without NUL"))
}

fn outside_calendar() -> Failure {
    Failure::new(SqlState::DATETIME_OUT_OF_RANGE, "a date must lie in the years 1 to 9999")
}

/// Reads the binary format of `ty`. Widths, precisions and scales are not enforced.
pub fn binary(bytes: &[u8], ty: Type) -> Result<Value> {
    fn exactly<const N: usize>(bytes: &[u8], ty: Type) -> Result<[u8; N]> {
        bytes.try_into().map_err(|_| {
            Failure::new(
                INVALID_BINARY,
                format!("a binary {ty} has {N} bytes, not {}", bytes.len()),
            )
        })
    }
    Ok(match ty {
        Type::Boolean => (exactly(bytes, ty)? != [0]).into(),
        Type::SmallInt => i16::from_be_bytes(exactly(bytes, ty)?).into(),
        Type::Int => i32::from_be_bytes(exactly(bytes, ty)?).into(),
        Type::BigInt => i64::from_be_bytes(exactly(bytes, ty)?).into(),
        Type::Real => f32::from_be_bytes(exactly(bytes, ty)?).into(),
        Type::Double => f64::from_be_bytes(exactly(bytes, ty)?).into(),
        Type::Numeric { .. } | Type::AnyNumeric => read_numeric(bytes)?.into(),
        Type::Date => {
            let days = i32::from_be_bytes(exactly(bytes, ty)?).saturating_add(EPOCH_DAYS);
            Date::from_days(days).ok_or_else(outside_calendar)?.into()
        }
        Type::Timestamp => {
            let micros = i64::from_be_bytes(exactly(bytes, ty)?).saturating_add(EPOCH_MICROS);
            Timestamp::from_micros(micros).ok_or_else(outside_calendar)?.into()
        }
        Type::Timestamptz => match binary(bytes, Type::Timestamp)? {
            Value::Timestamp(utc) => Timestamptz::from(utc).into(),
            other => other,
        },
        Type::Time => {
            let time = Time::from_micros(i64::from_be_bytes(exactly(bytes, ty)?));
            let message = "a time must lie between 00:00 and 24:00";
            time.ok_or_else(|| Failure::new(SqlState::DATETIME_OUT_OF_RANGE, message))?.into()
        }
        Type::Interval => {
            let parts = i128::from_be_bytes(exactly(bytes, ty)?);
            Interval::new(parts as i32, (parts >> 32) as i32, (parts >> 64) as i64).into()
        }
        Type::Uuid => Uuid(exactly(bytes, ty)?).into(),
        Type::Bytea(_) => bytes.into(),
        Type::Json(_) => Value::Json(text(bytes)?.into()),
        Type::Jsonb(_) => {
            let unknown = || Failure::new(INVALID_BINARY, "a binary JSONB has another version");
            Value::Json(text(bytes.strip_prefix(&[JSONB_VERSION]).ok_or_else(unknown)?)?.into())
        }
        Type::Array(element) => Value::Array(read_array(bytes, element.ty())?),
        Type::Char(_) | Type::Bpchar(_) | Type::Varchar(_) => text(bytes)?.into(),
    })
}

/// Appends a value of `ty` other than NULL.
pub fn write(value: &Value, ty: Type, format: Format, out: &mut BytesMut) -> Result<()> {
    let misfit = || Failure::new(SqlState::INTERNAL_ERROR, format!("a value is not of type {ty}"));
    match (value, ty) {
        (Value::Text(text), _) => out.put_slice(text.as_bytes()),
        _ if format == Format::Text => write!(out, "{value}").map_err(|_| misfit())?,
        (Value::Boolean(truth), Type::Boolean) => out.put_u8((*truth).into()),
        (Value::Integer(number), _) if ty.is_integer() => out.put_int(*number, ty.payload_width()),
        (Value::Numeric(number), _) if ty.is_numeric() => write_numeric(*number, out),
        (Value::Real(number), Type::Real) => out.put_f32(*number),
        (Value::Double(number), Type::Double) => out.put_f64(*number),
        (Value::Date(date), Type::Date) => out.put_i32(date.days() - EPOCH_DAYS),
        (Value::Timestamp(time), Type::Timestamp) => out.put_i64(time.micros() - EPOCH_MICROS),
        (Value::Timestamptz(time), Type::Timestamptz) => {
            out.put_i64(time.utc().micros() - EPOCH_MICROS)
        }
        (Value::Time(time), Type::Time) => out.put_i64(time.micros()),
        (Value::Interval(length), Type::Interval) => {
            out.put_i64(length.micros);
            out.put_i32(length.days);
            out.put_i32(length.months);
        }
        (Value::Uuid(id), Type::Uuid) => out.put_slice(&id.0),
        (Value::Bytes(bytes), Type::Bytea(_)) => out.put_slice(bytes),
        (Value::Json(text), Type::Json(_)) => out.put_slice(text.as_bytes()),
        (Value::Json(text), Type::Jsonb(_)) => {
            out.put_u8(JSONB_VERSION);
            out.put_slice(text.as_bytes());
        }
        _ => return Err(misfit()),
    }
    Ok(())
}

/// A binary array is 32-bit words: its dimensions, a flag, the type of its elements, and the length
/// and start of each dimension. Then each element follows its length, which is -1 for NULL.
fn read_array(mut bytes: &[u8], ty: Type) -> Result<Vec<Value>> {
    let malformed = || Failure::new(INVALID_BINARY, "a binary array is malformed");
    let word = |bytes: &mut &[u8]| bytes.try_get_i32().map_err(|_| malformed());
    let (dimensions, _, oid) = (word(&mut bytes)?, word(&mut bytes)?, word(&mut bytes)?);
    let count = match dimensions {
        _ if Oid(oid.cast_unsigned()).ty() != Some(ty) => return Err(malformed()),
        0 => 0,
        1 => (word(&mut bytes)?, word(&mut bytes)?).0,
        _ => return Err(Failure::unsupported("an array of several dimensions")),
    };
    let element = |_| match usize::try_from(word(&mut bytes)?) {
        Ok(length) => binary(bytes.split_off(..length).ok_or_else(malformed)?, ty),
        Err(_) => Ok(Value::Null),
    };
    let elements = (0..count).map(element).collect::<Result<_>>()?;
    if bytes.is_empty() { Ok(elements) } else { Err(malformed()) }
}

/// A binary `NUMERIC` is 16-bit words: the count of its digits in base 10,000, the power of the
/// first, the sign, the decimal places to show, and the digits.
fn read_numeric(bytes: &[u8]) -> Result<Decimal> {
    let malformed = || Failure::new(INVALID_BINARY, "a binary NUMERIC is malformed");
    let (words, []) = bytes.as_chunks() else { return Err(malformed()) };
    let words: Vec<u16> = words.iter().map(|word| u16::from_be_bytes(*word)).collect();
    let [count, weight, sign, scale, ref digits @ ..] = words[..] else { return Err(malformed()) };
    if digits.len() != usize::from(count) || digits.iter().any(|digit| *digit > 9999) {
        return Err(malformed());
    } else if sign != 0 && sign != NEGATIVE {
        return Err(Failure::unsupported("a NUMERIC that is not a finite number"));
    }
    let mut numeral: String = digits.iter().map(|digit| format!("{digit:04}")).collect();
    let whole_digits = 4 * (i32::from(weight.cast_signed()) + 1);
    let kept = usize::try_from(whole_digits + i32::from(scale)).unwrap_or(0);
    numeral.truncate(kept);
    numeral.push_str(&"0".repeat(kept - numeral.len()));
    Ok(format!("{}0{numeral}e-{scale}", if sign == NEGATIVE { "-" } else { "" }).parse()?)
}

fn write_numeric(number: Decimal, out: &mut BytesMut) {
    let (scale, mut rest) = (u32::from(number.scale()), number.units().unsigned_abs());
    let (mut digits, mut weight) = (Vec::new(), -1 - scale.div_ceil(4) as i16);
    // The last digit is padded on its right, unless the scale is a multiple of four.
    let mut padding = 10_u128.pow(scale.next_multiple_of(4) - scale);
    while rest > 0 {
        let base = 10_000 / padding;
        if !digits.is_empty() || rest % base != 0 {
            digits.push((rest % base * padding) as u16);
        }
        (rest, weight, padding) = (rest / base, weight + 1, 1);
    }
    out.put_u16(digits.len() as u16);
    out.put_i16(if digits.is_empty() { 0 } else { weight });
    out.put_u16(if number.units() < 0 { NEGATIVE } else { 0 });
    out.put_u16(scale as u16);
    digits.into_iter().rev().for_each(|digit| out.put_u16(digit));
}
