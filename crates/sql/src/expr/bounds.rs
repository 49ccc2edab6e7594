//! Turns a comparison with a literal into a closed range of the other side's type.
//!
//! Every type is finite and ordered. So whatever a literal's size, the values that compare less
//! than it, or equal, or greater, form a range whose two ends the type can hold. The plan is then
//! the same for every literal, and an index can serve it.

use std::cmp::Ordering;

use oubliette_protocol::limits::MAX_TEXT_WIDTH;
use oubliette_protocol::{Comparison, JSONB_MARK, Numeral, Range, Result, Timestamp, Type};
use oubliette_protocol::{Value, ValueExt};

use super::Typed;
use super::literal::{Literal, related};
use crate::parameters::Parameters;

/// A place in the order of a type.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Point {
    /// Before every value. It arises as the point before the empty string.
    Bottom,
    /// A value that is not text, numbered so that neighbours differ by one.
    Ordinal(i128),
    /// A whole payload that compares bytewise.
    Bytes(Vec<u8>),
    /// After every value.
    Top,
}

/// The nearest points at or below a literal, and at or above it.
struct Around {
    floor: Point,
    ceiling: Point,
}

/// Whether `value` can be compared with `literal` by a range.
pub(crate) fn applies(value: &Typed, literal: &Literal) -> bool {
    let ty = value.ty;
    !matches!(ty, Type::AnyNumeric | Type::Bpchar(_) | Type::Interval)
        && literal.kind().is_none_or(|kind| {
            let loses_spaces = kind.is_char() && !ty.is_char() && !value.detail.is_text;
            let needs_zone = (ty == Type::Timestamptz) != (kind == Type::Timestamptz);
            related(ty, kind) && !needs_zone && (ty.is_float() || !kind.is_float()) && !loses_spaces
        })
}

/// The range of the values of `ty` for which `value COMPARISON literal` holds, given that it
/// [`applies`]. For `<>`, it is the range for which that does not hold.
pub(crate) fn range(
    ty: Type,
    comparison: Comparison,
    literal: &Literal,
    parameters: &mut Parameters,
) -> Result<Range> {
    let single = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
    let Some(Around { floor, ceiling }) = around(ty, literal)? else {
        let (low, high) = (parameters.push(&Value::Null, ty)?, parameters.push(&Value::Null, ty)?);
        return Ok(Range { low, high, single });
    };
    let (least, greatest) = domain(ty);
    let (low, high) = match comparison {
        Comparison::Equal | Comparison::NotEqual => (ceiling.max(least), floor.min(greatest)),
        Comparison::Less => (least, ceiling.previous().min(greatest)),
        Comparison::LessOrEqual => (least, floor.min(greatest)),
        Comparison::Greater => (floor.next().max(least), greatest),
        Comparison::GreaterOrEqual => (ceiling.max(least), greatest),
    };
    // The ends of an empty range may lie outside the type, but every type has a 1 and a 0.
    let (low, high) =
        if low <= high { (low, high) } else { (Point::Ordinal(1), Point::Ordinal(0)) };
    Ok(Range { low: low.push(ty, parameters)?, high: high.push(ty, parameters)?, single })
}

/// What two ranges share, between new parameters. If either has NULL bounds, it holds nothing.
pub(crate) fn intersect(a: Range, b: Range, parameters: &mut Parameters) -> Result<Range> {
    let mut tightest = |own: usize, other: usize, tighter: Ordering| {
        let point = |at: usize| Point::of_cell(parameters.types[at], parameters.cell(at));
        let is_looser = |own: Point| point(other).is_none_or(|other| other.cmp(&own) == tighter);
        parameters.push_copy(if point(own).is_some_and(is_looser) { other } else { own })
    };
    let low = tightest(a.low, b.low, Ordering::Greater)?;
    Ok(Range { low, high: tightest(a.high, b.high, Ordering::Less)?, single: a.single || b.single })
}

/// Where `literal` lies among the values of `ty`, or `None` if it is NULL.
fn around(ty: Type, literal: &Literal) -> Result<Option<Around>> {
    let value = match (literal, ty) {
        (Literal::Null | Literal::Text(None) | Literal::Constant(Value::Null, _), _) => {
            return Ok(None);
        }
        (_, Type::Varchar(width) | Type::Char(width)) if let Some(text) = literal.as_str() => {
            let keeps_spaces = !ty.is_char() || matches!(literal, Literal::Text(_));
            let text = if keeps_spaces { text } else { text.trim_end_matches(' ') };
            return Ok(Some(around_bytes(text.as_bytes(), width.into())));
        }
        (Literal::Open(_), _) => return literal.cast(ty).map(|_| None),
        (_, Type::Uuid | Type::Bytea(_) | Type::Jsonb(_)) => {
            let (widest, mut cell) = (ty.with_width(MAX_TEXT_WIDTH), Vec::new());
            let value = literal.cast(widest)?;
            let sized = Literal::class_of(std::slice::from_ref(&value), widest)?;
            value.encode(sized, &mut cell)?;
            let ends = |byte: &u8| {
                ty != Type::Uuid && (*byte == 0 || !ty.is_ordered() && *byte == JSONB_MARK)
            };
            let payload = cell[1..].split(ends).next().unwrap_or_default();
            return Ok(Some(around_bytes(payload, ty.payload_width())));
        }
        (Literal::Integer(text) | Literal::Decimal(text), _) if !ty.is_float() => {
            return Ok(around_numeral(text, ty));
        }
        (Literal::String(..), Type::Numeric { .. }) => {
            return around(ty, &literal.clone().into_decimal()?);
        }
        (Literal::String(..), _) if ty.is_integer() => literal.cast(Type::BigInt)?,
        (Literal::String(..), _) => literal.cast(ty)?,
        (Literal::Constant(value, _), _) if !ty.is_float() => value.clone(),
        _ => literal.cast(Type::Double)?,
    };
    let exactly = |ordinal: i128| Around::between(ordinal, ordinal);
    Ok(match (value, ty) {
        (Value::Boolean(value), _) => exactly(value.into()),
        (Value::Real(value), _) => exactly(real_ordinal(value)),
        (Value::Double(value), Type::Real) => {
            let (nearest, ordinal) = (f64::from(value as f32), real_ordinal(value as f32));
            Around::between(
                ordinal - i128::from(nearest > value),
                ordinal + i128::from(nearest < value),
            )
        }
        (Value::Double(value), _) => exactly(double_ordinal(value)),
        (Value::Date(date), Type::Date) => exactly(date.days().into()),
        (Value::Date(date), _) => exactly(Timestamp::from(date).micros().into()),
        (Value::Timestamp(time), Type::Date) => {
            let day = i128::from(time.date().days());
            Around::between(day, day + i128::from(!time.is_midnight()))
        }
        (Value::Timestamp(time), _) => exactly(time.micros().into()),
        (Value::Timestamptz(time), _) => exactly(time.utc().micros().into()),
        (Value::Time(time), _) => exactly(time.micros().into()),
        (number, _) => around_numeral(&number.to_string(), ty),
    })
}

impl Around {
    fn between(floor: i128, ceiling: i128) -> Option<Self> {
        Some(Self { floor: Point::Ordinal(floor), ceiling: Point::Ordinal(ceiling) })
    }
}

fn around_numeral(text: &str, ty: Type) -> Option<Around> {
    let units = Numeral::parse(text)?.at_scale(ty.digits()?.1);
    Around::between(units.floor, units.ceiling)
}

fn around_bytes(text: &[u8], width: usize) -> Around {
    let mut payload = text[..text.len().min(width)].to_vec();
    payload.resize(width, 0);
    let floor = Point::Bytes(payload);
    let ceiling = if text.len() > width { floor.clone().next() } else { floor.clone() };
    Around { floor, ceiling }
}

/// The least and greatest points of a type.
fn domain(ty: Type) -> (Point, Point) {
    let (least, greatest) = match ty {
        Type::Boolean => (0, 1),
        Type::SmallInt => (i16::MIN.into(), i16::MAX.into()),
        Type::Int => (i32::MIN.into(), i32::MAX.into()),
        Type::BigInt => (i64::MIN.into(), i64::MAX.into()),
        Type::Numeric { precision, .. } => {
            let end = 10_i128.saturating_pow(precision.into());
            (1 - end, end - 1)
        }
        Type::Real => (real_ordinal(f32::NEG_INFINITY), real_ordinal(f32::NAN)),
        Type::Double => (double_ordinal(f64::NEG_INFINITY), double_ordinal(f64::NAN)),
        Type::Date => (Timestamp::MIN.date().days().into(), Timestamp::MAX.date().days().into()),
        Type::Timestamp | Type::Timestamptz => {
            (Timestamp::MIN.micros().into(), Timestamp::MAX.micros().into())
        }
        Type::Time => (0, i64::MAX.into()),
        _ => {
            let all = |byte| Point::Bytes(vec![byte; ty.payload_width()]);
            return (all(0), all(0xFF));
        }
    };
    (Point::Ordinal(least), Point::Ordinal(greatest))
}

/// The bits of a float's magnitude count its steps from zero. NaN is the step past infinity.
fn real_ordinal(value: f32) -> i128 {
    let steps = i128::from(value.abs().to_bits().min(f32::INFINITY.to_bits() + 1));
    if value < 0.0 { -steps } else { steps }
}

fn double_ordinal(value: f64) -> i128 {
    let steps = i128::from(value.abs().to_bits().min(f64::INFINITY.to_bits() + 1));
    if value < 0.0 { -steps } else { steps }
}

impl Point {
    fn next(self) -> Self {
        match self {
            Self::Bottom | Self::Top => self,
            Self::Ordinal(ordinal) => Self::Ordinal(ordinal + 1),
            Self::Bytes(mut bytes) => {
                let Some(last) = bytes.iter().rposition(|&byte| byte != 0xFF) else {
                    return Self::Top;
                };
                bytes[last] += 1;
                bytes[last + 1..].fill(0);
                Self::Bytes(bytes)
            }
        }
    }

    fn previous(self) -> Self {
        match self {
            Self::Bottom => Self::Bottom,
            Self::Top => Self::Top,
            Self::Ordinal(ordinal) => Self::Ordinal(ordinal - 1),
            Self::Bytes(mut bytes) => {
                let Some(last) = bytes.iter().rposition(|&byte| byte != 0) else {
                    return Self::Bottom;
                };
                bytes[last] -= 1;
                bytes[last + 1..].fill(0xFF);
                Self::Bytes(bytes)
            }
        }
    }

    fn push(self, ty: Type, parameters: &mut Parameters) -> Result<usize> {
        match self {
            Self::Bottom | Self::Top => parameters.push_payload(&[], ty),
            Self::Bytes(bytes) => parameters.push_payload(&bytes, ty),
            Self::Ordinal(ordinal) if ty.is_float() && ordinal < 0 => {
                let sign = 1 << (8 * ty.payload_width() - 1);
                parameters.push_payload(&(sign | -ordinal).to_le_bytes(), ty)
            }
            Self::Ordinal(ordinal) => parameters.push_payload(&ordinal.to_le_bytes(), ty),
        }
    }

    /// The inverse of [`push`](Self::push), or `None` for NULL.
    fn of_cell(ty: Type, cell: &[u8]) -> Option<Self> {
        let [1, payload @ ..] = cell else { return None };
        Some(match ty {
            _ if ty.width().is_some() || ty == Type::Uuid => Self::Bytes(payload.to_vec()),
            Type::Real => Self::Ordinal(real_ordinal(f32::from_le_bytes(payload.try_into().ok()?))),
            Type::Double => {
                Self::Ordinal(double_ordinal(f64::from_le_bytes(payload.try_into().ok()?)))
            }
            _ => {
                let (&top, rest) = payload.split_last()?;
                let top = i128::from(top.cast_signed());
                Self::Ordinal(rest.iter().rfold(top, |high, &byte| high << 8 | i128::from(byte)))
            }
        })
    }
}
