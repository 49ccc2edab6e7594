//! Expressions, evaluated a column of a batch at a time.

mod arithmetic;
mod big_decimal;
mod big_elementary;
mod bit_slices;
mod bytes;
mod calendar;
mod case;
mod cast;
mod decimal;
mod elementary;
mod float_text;
mod floats;
mod gaps;
mod interval;
mod kernel;
mod logic;
mod math;
mod parse;
mod pattern;
mod print;
mod random;
mod regex;
mod search;
mod template;
mod text;
mod truth;
mod zone;

use oubliette_primitives::{Byte, Choice, Result};
use oubliette_protocol::{Expr, Function, Temporal, Type};

use crate::scalar::Scalar;
use crate::{Batch, Context, UNCHECKED, Vector};

pub(crate) use arithmetic::Addend;
pub(crate) use big_decimal::BigDecimal;
pub(crate) use interval::Interval;
pub(crate) use kernel::Kernel;

/// Whether the payload of a `NUMERIC` of no stated precision, which may be any bytes, can be stored.
///
/// # Leakage
/// None.
pub fn is_storable_numeric(payload: &[Byte]) -> Choice {
    BigDecimal::load(payload).is_storable()
}

impl Kernel<'_> {
    /// As [`evaluate`](Self::evaluate), for a batch whose first row has this number.
    pub(crate) fn evaluate_from(self, first: u64, expr: &Expr, batch: &Batch) -> Result<Vector> {
        match expr {
            Expr::Call(function @ (Function::Random | Function::RandomUuid), operands) => {
                let seed = self.evaluate(operands.first().ok_or(UNCHECKED)?, batch)?;
                self.random(&seed, first, function.result(&[seed.ty()]).map_err(|_| UNCHECKED)?)
            }
            _ => self.evaluate(expr, batch),
        }
    }

    /// The value of `expr` in each row of `batch`.
    pub(crate) fn evaluate(self, expr: &Expr, batch: &Batch) -> Result<Vector> {
        match expr {
            Expr::Column(at) => batch.column(*at).cloned(),
            Expr::Parameter(at) => self.context.parameter(*at).cloned(),
            Expr::Within { value, ranges } => self.within(&self.evaluate(value, batch)?, ranges),
            Expr::Call(Function::And, operands) => self.connect(false, operands, batch),
            Expr::Call(Function::Or, operands) => self.connect(true, operands, batch),
            Expr::Call(Function::Case, operands) => self.case(operands, batch),
            Expr::Call(Function::Coalesce, operands) => self.coalesce(operands, batch),
            Expr::Call(function, operands) => {
                let operands = operands.iter().map(|operand| self.evaluate(operand, batch));
                self.call(*function, &operands.collect::<Result<Vec<_>>>()?)
            }
        }
    }

    #[inline(never)]
    fn call(self, function: Function, operands: &[Vector]) -> Result<Vector> {
        let types: Vec<Type> = operands.iter().map(Vector::ty).collect();
        let ty = function.result(&types).map_err(|_| UNCHECKED)?;
        match (function, operands) {
            (Function::Cast(_), [a]) => self.cast(a, ty),
            (Function::Compare(comparison), [a, b]) => self.compare(comparison, a, b),
            (Function::Not, [a]) => self.not(a),
            (Function::IsNull, [a]) => self.is_null(a),
            (Function::SignBit, [a]) => self.sign_bit(a),
            (Function::Single, [value, rows]) => self.single(value, rows),
            (Function::Like, [text, pattern]) => self.like(text, pattern),
            (Function::Length, [a]) if !a.ty().is_text() => self.count_bytes(a),
            (Function::Length, [text]) => self.length(text),
            (Function::Lower, [text]) => self.change_case(text, &case::LOWER, ty),
            (Function::Upper, [text]) => self.change_case(text, &case::UPPER, ty),
            (Function::Substring, [text, start]) => self.substring(text, start, None),
            (Function::Substring, [text, start, count]) => self.substring(text, start, Some(count)),
            (Function::Concat, [a, b]) => self.concat(a, b, ty),
            (Function::TrimStart, [text]) => self.trim_start(text),
            (Function::TrimEnd, [text]) => self.trim_end(text),
            (Function::Format, [value]) => self.print(value, ty),
            (Function::Extract(field), [a]) if a.ty() == Type::Interval => {
                self.extract_from_interval(field, a)
            }
            (Function::Extract(field), [a]) => self.extract(field, a),
            (Function::Truncate(field), [a]) => self.truncate(field, a),
            (Function::Math(function), _) => self.math(function, operands, ty),
            (Function::Search(function), _) => self.search(function, operands, ty),
            (Function::Temporal(function), _) => self.temporal(function, operands, ty),
            (Function::Random | Function::RandomUuid, [seed]) => self.random(seed, 0, ty),
            (_, [a]) if ty == Type::Interval => self.negate_interval(a),
            (_, [a, b]) if !a.ty().is_number() => self.time_arithmetic(function, [a, b], ty),
            (_, [a, b]) => self.binary_arithmetic(function, a, b, ty),
            (_, [a]) => self.unary_arithmetic(function, a),
            _ => Err(UNCHECKED),
        }
    }

    fn temporal(self, function: Temporal, operands: &[Vector], ty: Type) -> Result<Vector> {
        match (function, operands) {
            (Temporal::Rezone, [a, b]) => self.rezone([a, b], ty),
            (Temporal::AddInZone, [a, b, c]) => self.add_in_zone([a, b, c]),
            (Temporal::TruncateInZone(field), [a, b]) => self.truncate_in_zone(field, [a, b]),
            (Temporal::FormatInZone, [a, b]) => self.print_in_zone([a, b], ty),
            (Temporal::Round, [a, b]) => self.round_time([a, b]),
            (Temporal::Write, [a, b]) if a.ty().is_numeric() => self.write_number([a, b], ty),
            (Temporal::Write, [a, b]) => self.write_time([a, b], ty),
            (Temporal::Read, [a, b]) => self.read_time([a, b]),
            (Temporal::Epoch, [a]) => self.epoch(a, ty),
            (Temporal::Age, [a, b]) => self.age([a, b]),
            (Temporal::MakeDate, [a, b, c]) => self.make_date([a, b, c]),
            (Temporal::MakeTime, [a, b, c]) => self.make_time([a, b, c]),
            _ => Err(UNCHECKED),
        }
    }
}

/// The type of `expr` over `columns`, and a bound on the bytes that it takes to compute one row.
pub(crate) fn measure(context: &Context, columns: &[Type], expr: &Expr) -> Result<(Type, usize)> {
    /// Room for a function's masks, and for the numbers that it converts on the way.
    const SPARE: usize = 16;
    let (ty, operand_bytes) = match expr {
        Expr::Column(at) => return Ok((*columns.get(*at).ok_or(UNCHECKED)?, 0)),
        Expr::Parameter(at) => return Ok((context.parameter(*at)?.ty(), 0)),
        Expr::Within { value, .. } => (Type::Boolean, measure(context, columns, value)?.1),
        Expr::Call(function, operands) => {
            let measures = operands.iter().map(|operand| measure(context, columns, operand));
            let (types, bytes): (Vec<_>, Vec<_>) = measures.collect::<Result<_>>()?;
            let ty = function.result(&types).map_err(|_| UNCHECKED)?;
            let changes_case = matches!(function, Function::Lower | Function::Upper);
            let letters = if changes_case { 2 * ty.cell_width() } else { 0 };
            (ty, bytes.into_iter().sum::<usize>() + letters + effort(*function, &types))
        }
    };
    Ok((ty, operand_bytes + ty.cell_width() + SPARE))
}

/// What a slow function counts as for each row, beyond its bytes. A statement can stop only between
/// batches, and this keeps each to some milliseconds.
fn effort(function: Function, types: &[Type]) -> usize {
    let width = |ty: &Type| ty.payload_width();
    match (function, types) {
        (Function::Search(_), [text, others @ ..]) => {
            width(text) * others.iter().map(width).sum::<usize>() / 128
        }
        (Function::Math(_), [Type::AnyNumeric, ..]) => 4 << 10,
        _ => 0,
    }
}
