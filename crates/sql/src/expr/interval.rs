//! A date or timestamp plus or minus an `INTERVAL` literal.

use oubliette_protocol::{
    Date, Failure, Function, Result, SqlState, Timestamp, Type, Value, quote,
};
use sqlparser::ast::{self, BinaryOperator};

use super::{Literal, Term, Typed};
use crate::names::refuse;
use crate::planner::Planner;

/// Microseconds.
const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

/// Each unit, in months and microseconds. Without time zones, every day is as long as any other.
const UNITS: [(&str, i64, i64); 10] = [
    ("year", 12, 0),
    ("month", 1, 0),
    ("mon", 1, 0),
    ("week", 0, 7 * DAY),
    ("day", 0, DAY),
    ("hour", 0, 3600 * SECOND),
    ("minute", 0, 60 * SECOND),
    ("second", 0, SECOND),
    ("millisecond", 0, 1000),
    ("microsecond", 0, 1),
];

#[derive(Clone, Copy, Default)]
struct Interval {
    months: i64,
    micros: i64,
}

/// The moment and the interval, if this adds an interval to something or subtracts one.
pub(super) fn operands<'e>(
    left: &'e ast::Expr,
    operator: &BinaryOperator,
    right: &'e ast::Expr,
) -> Option<(&'e ast::Expr, &'e ast::Interval)> {
    match (left, operator, right) {
        (moment, BinaryOperator::Plus | BinaryOperator::Minus, ast::Expr::Interval(interval))
        | (ast::Expr::Interval(interval), BinaryOperator::Plus, moment) => Some((moment, interval)),
        _ => None,
    }
}

impl Planner<'_> {
    /// A literal stays one, so that an index can serve a comparison with it. Otherwise both parts
    /// of the interval become parameters, so that the plan does not show its unit.
    pub(super) fn add_interval(
        &mut self,
        moment: Term,
        interval: &ast::Interval,
        subtract: bool,
    ) -> Result<Term> {
        if !matches!(moment.kind(), Some(Type::Date | Type::Timestamp)) {
            let symbol = if subtract { '-' } else { '+' };
            let message = format!("there is no operator {} {symbol} INTERVAL", moment.family());
            let failure = Failure::new(SqlState::UNDEFINED_FUNCTION, message);
            return Err(failure.with_help("cast the other side to DATE or TIMESTAMP"));
        }
        let interval = Interval::read(interval, if subtract { -1 } else { 1 })?;
        if let Term::Literal(literal) = &moment {
            let value = match literal.cast(Type::Timestamp)? {
                Value::Timestamp(time) => interval.after(time).ok_or_else(out_of_range)?.into(),
                null => null,
            };
            return Ok(Literal::Constant(value, Type::Timestamp).into());
        }
        let mut operands = vec![self.convert(moment, Type::Timestamp)?];
        for part in [interval.months, interval.micros] {
            operands.push(self.constant(part, Type::BigInt)?);
        }
        Typed::call(Function::AddInterval, operands).map(Term::from)
    }
}

impl Interval {
    /// Reads `'1 year 2 days'` or `'3' MONTH`, and multiplies it by `sign`.
    fn read(syntax: &ast::Interval, sign: i64) -> Result<Self> {
        let ast::Interval {
            value,
            leading_field,
            leading_precision,
            last_field,
            fractional_seconds_precision,
        } = syntax;
        refuse(&[
            (last_field.is_some(), "TO in an INTERVAL"),
            (
                leading_precision.or(*fractional_seconds_precision).is_some(),
                "an INTERVAL's precision",
            ),
        ])?;
        let ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::SingleQuotedString(text),
            ..
        }) = &**value
        else {
            return Err(Failure::unsupported("an INTERVAL that is not a quoted string"));
        };
        let field = leading_field.as_ref().map(ToString::to_string).unwrap_or_default();
        let text = format!("{text} {field}").trim().to_ascii_lowercase();
        let unreadable = || {
            Failure::unsupported(format!("the INTERVAL {}", quote(&text)))
                .with_help("write whole numbers, each with its own unit, as in '1 year 2 days'")
        };
        let words: Vec<_> = text.split_ascii_whitespace().collect();
        let (pairs @ [_, ..], []) = words.as_chunks() else { return Err(unreadable()) };
        let (mut total, mut seen) = (Self::default(), Vec::new());
        for [count, unit] in pairs {
            let unit = unit.strip_suffix('s').unwrap_or(unit);
            let &(_, months, micros) =
                UNITS.iter().find(|(name, ..)| *name == unit).ok_or_else(unreadable)?;
            if seen.contains(&(months, micros)) {
                return Err(unreadable());
            }
            seen.push((months, micros));
            let count: i64 = count.parse().map_err(|_| unreadable())?;
            let add = |sum: i64, size: i64| {
                let more = count.checked_mul(sign * size);
                more.and_then(|more| sum.checked_add(more)).ok_or_else(out_of_range)
            };
            total = Self { months: add(total.months, months)?, micros: add(total.micros, micros)? };
        }
        Ok(total)
    }

    /// What [`Function::AddInterval`] gives.
    fn after(self, time: Timestamp) -> Option<Timestamp> {
        let (year, month, day) = time.date().parts();
        let months = self.months.checked_add((year * 12 + month - 1).into())?;
        let months = u32::try_from(months).ok()?;
        let date = (1..=day).rev().find_map(|day| Date::new(months / 12, months % 12 + 1, day))?;
        let micros = Timestamp::from(date).micros() + time.micros().rem_euclid(DAY);
        Timestamp::from_micros(micros.checked_add(self.micros)?)
    }
}

fn out_of_range() -> Failure {
    Failure::new(SqlState::DATETIME_OUT_OF_RANGE, "a date is out of range")
}
