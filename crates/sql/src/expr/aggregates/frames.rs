//! The frame of a window. Its offsets become parameters, like any other literal.

use oubliette_protocol::{
    Bound, DAY_MICROS, Failure, Function, Interval, Result, SqlState, Type, Value, ValueExt,
};
use sqlparser::ast::{self, WindowFrameBound, WindowFrameUnits};

use super::call;
use super::windows::WINDOWING_ERROR;
use crate::expr::{Binder, Resolution, Term, Typed, common_kind};
use crate::names::refuse;
use crate::query::OrderKey;

const BAD_OFFSET: SqlState = SqlState(*b"22013");

impl Binder<'_, '_> {
    pub(super) fn frame(
        &mut self,
        frame: &ast::WindowFrame,
        order: &[OrderKey],
    ) -> Result<[Bound; 2]> {
        use WindowFrameBound::{CurrentRow, Following, Preceding};
        let ast::WindowFrame { units, start_bound: start, end_bound } = frame;
        let end = end_bound.as_ref().unwrap_or(&CurrentRow);
        if let (Following(None), _)
        | (_, Preceding(None))
        | (CurrentRow, Preceding(_))
        | (Following(_), Preceding(_) | CurrentRow) = (start, end)
        {
            return Err(Failure::new(WINDOWING_ERROR, "a frame cannot end before it starts"));
        }
        let mut bind = |bound: &WindowFrameBound| match (units, bound) {
            (WindowFrameUnits::Groups, _) if order.is_empty() => {
                Err(Failure::new(WINDOWING_ERROR, "a frame of GROUPS needs an ORDER BY"))
            }
            (_, Preceding(None) | Following(None)) => Ok(Bound::Partition),
            (WindowFrameUnits::Rows, CurrentRow) => Ok(Bound::Row),
            (_, CurrentRow) => Ok(Bound::Peers),
            (_, Preceding(Some(offset)) | Following(Some(offset))) => {
                let looks_back = matches!(bound, Preceding(_));
                match units {
                    WindowFrameUnits::Rows => self.rows_bound(offset, looks_back),
                    WindowFrameUnits::Range => self.range_bound(offset, looks_back, order),
                    WindowFrameUnits::Groups => Err(Failure::unsupported("an offset in GROUPS")),
                }
            }
        };
        Ok([bind(start)?, bind(end)?])
    }

    fn rows_bound(&mut self, offset: &ast::Expr, looks_back: bool) -> Result<Bound> {
        let offset = self.offset(offset, Type::BigInt)?;
        let offset = self.planner.convert(offset, Type::BigInt)?;
        Ok(Bound::Rows(if looks_back { call(Function::Negate, [&offset])? } else { offset }.expr))
    }

    fn range_bound(
        &mut self,
        offset: &ast::Expr,
        looks_back: bool,
        order: &[OrderKey],
    ) -> Result<Bound> {
        let [(key, descending, _)] = order else {
            let message = "a RANGE with an offset needs an ORDER BY of exactly one value";
            return Err(Failure::new(WINDOWING_ERROR, message));
        };
        let (function, symbol) = if looks_back == *descending {
            (Function::Add, "+")
        } else {
            (Function::Subtract, "-")
        };
        let limit = if key.ty.is_number() {
            // In the widest type of its kind, the bound of an extreme value still fits.
            let ty = match key.ty {
                ty if ty.is_integer() => Type::BigInt,
                ty if ty.is_float() => Type::Double,
                _ => Type::AnyNumeric,
            };
            let offset = self.offset(offset, ty)?;
            let is_whole = offset.kind().is_none_or(Type::is_integer);
            refuse(&[(ty.is_integer() && !is_whole, "a fraction as the offset of an integer")])?;
            let key = if ty.is_numeric() {
                key.clone()
            } else {
                self.planner.convert(key.clone().into(), ty)?
            };
            self.planner.arithmetic(function, symbol, key.into(), offset)?.into()
        } else {
            self.moved(key, (function, symbol), offset)?
        };
        let terms = vec![key.clone().into(), limit];
        let kind = common_kind(&terms, Resolution::Operands).unwrap_or(key.ty);
        let both = self.planner.unify(terms, kind, Resolution::Operands)?;
        Ok(Bound::Range([0, 1].map(|at| both[at].expr.clone())))
    }

    /// A moment plus or minus an interval.
    fn moved(
        &mut self,
        key: &Typed,
        (function, symbol): (Function, &str),
        offset: &ast::Expr,
    ) -> Result<Term> {
        use Type::{Date, Interval, Timestamp, Timestamptz};
        let offset = self.bind(offset)?;
        let suits = matches!(key.ty, Date | Timestamp | Timestamptz | Interval)
            && offset.kind().is_none_or(|kind| kind == Interval);
        refuse(&[(!suits, "a RANGE with these types of key and offset")])?;
        let literal = offset.into_literal().ok_or_else(computed)?;
        match literal.cast(Interval)? {
            Value::Interval(length) if is_negative(length) => return Err(negative()),
            Value::Null if !self.planner.arguments.is_open => return Err(unknown()),
            _ => {}
        }
        let offset = self.planner.convert(literal.into(), Interval)?;
        Ok(self.planner.arithmetic(function, symbol, key.clone().into(), offset.into())?.into())
    }

    /// A literal that is a finite number of type `ty`, and is not negative.
    fn offset(&mut self, offset: &ast::Expr, ty: Type) -> Result<Term> {
        let literal = self.bind(offset)?.into_literal().ok_or_else(computed)?;
        match literal.assign(ty, &self.planner.session.zone)?.cast(Type::Double)?.as_f64() {
            None if !self.planner.arguments.is_open => Err(unknown()),
            Some(size) if size < 0.0 || size.is_nan() => Err(negative()),
            Some(f64::INFINITY) => Err(Failure::unsupported("an infinite offset in a frame")),
            _ => Ok(literal.into()),
        }
    }
}

/// As in comparisons, a month counts as 30 days.
fn is_negative(Interval { months, days, micros }: Interval) -> bool {
    (30 * i128::from(months) + i128::from(days)) * i128::from(DAY_MICROS) + i128::from(micros) < 0
}

fn negative() -> Failure {
    Failure::new(BAD_OFFSET, "the offset in a frame must not be negative")
}

fn unknown() -> Failure {
    Failure::new(SqlState(*b"22004"), "the offset in a frame must not be NULL")
}

fn computed() -> Failure {
    Failure::unsupported("a computed offset in a frame")
}
