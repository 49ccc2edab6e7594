//! Expressions, evaluated a column of a batch at a time.

mod arithmetic;
mod big_decimal;
mod bit_slices;
mod calendar;
mod case;
mod cast;
mod decimal;
mod floats;
mod kernel;
mod logic;
mod parse;
mod pattern;
mod print;
mod text;
mod truth;

use oubliette_primitives::Result;
use oubliette_protocol::{Expr, Function, Type};

use crate::{Batch, Context, UNCHECKED, Vector};

pub(crate) use arithmetic::Addend;
pub(crate) use big_decimal::BigDecimal;
pub(crate) use kernel::Kernel;

impl Kernel<'_> {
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
            (Function::Length, [text]) => self.length(text),
            (Function::Lower, [text]) => self.change_case(text, &case::LOWER, ty),
            (Function::Upper, [text]) => self.change_case(text, &case::UPPER, ty),
            (Function::Substring, [text, start]) => self.substring(text, start, None),
            (Function::Substring, [text, start, count]) => self.substring(text, start, Some(count)),
            (Function::Concat, [a, b]) => self.concat(a, b, ty),
            (Function::TrimStart, [text]) => self.trim_start(text),
            (Function::TrimEnd, [text]) => self.trim_end(text),
            (Function::Format, [value]) => self.print(value, ty),
            (Function::Extract(field), [a]) => self.extract(field, a),
            (Function::Truncate(field), [a]) => self.truncate(field, a),
            (Function::AddInterval, [time, months, micros]) => {
                self.add_interval([time, months, micros])
            }
            (_, [a, b]) if a.ty() == Type::Date => self.date_arithmetic(function, a, b),
            (_, [a, b]) => self.binary_arithmetic(function, a, b, ty),
            (_, [a]) => self.unary_arithmetic(function, a),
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
            (ty, bytes.into_iter().sum::<usize>() + letters)
        }
    };
    Ok((ty, operand_bytes + ty.cell_width() + SPARE))
}
