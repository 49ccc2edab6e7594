//! A date or timestamp plus or minus an `INTERVAL` literal.

use oubliette_protocol::{
    Date, Failure, Function, Result, SqlState, Timestamp, Type, Value, quote,
};
use sqlparser::ast::{self, BinaryOperator};

use super::{Binder, Literal, Term, Typed};
use crate::names::refuse;
use crate::query::without_parentheses;

/// Microseconds.
const SECOND: i64 = 1_000_000;
const DAY: i64 = 86_400 * SECOND;

/// Each unit's names, months and microseconds. Without time zones, all days are equally long.
const UNITS: [(&[&str], i64, i64); 9] = [
    (&["year", "years", "yr", "yrs", "y"], 12, 0),
    (&["month", "months", "mon", "mons"], 1, 0),
    (&["week", "weeks", "w"], 0, 7 * DAY),
    (&["day", "days", "d"], 0, DAY),
    (&["hour", "hours", "hr", "hrs", "h"], 0, 3600 * SECOND),
    (&["minute", "minutes", "min", "mins", "m"], 0, 60 * SECOND),
    (&["second", "seconds", "sec", "secs", "s"], 0, SECOND),
    (&["millisecond", "milliseconds", "ms"], 0, 1000),
    (&["microsecond", "microseconds", "us"], 0, 1),
];

#[derive(Clone, Copy, Default)]
struct Interval {
    months: i64,
    micros: i64,
}

/// The operands of `moment + times * interval`, or of the same with a minus.
pub(super) struct Shift<'e> {
    moment: &'e ast::Expr,
    interval: &'e ast::Expr,
    times: Option<&'e ast::Expr>,
    subtract: bool,
}

impl<'e> Shift<'e> {
    /// The parts, if this adds an interval to something or subtracts one.
    pub(super) fn of(
        left: &'e ast::Expr,
        op: &BinaryOperator,
        right: &'e ast::Expr,
    ) -> Option<Self> {
        let subtract = matches!(op, BinaryOperator::Minus);
        let shift = |moment, other| {
            multiple(other).map(|(interval, times)| Self { moment, interval, times, subtract })
        };
        match op {
            BinaryOperator::Plus => shift(left, right).or_else(|| shift(right, left)),
            BinaryOperator::Minus => shift(left, right),
            _ => None,
        }
    }
}

/// The interval that `expr` is, or is a multiple of.
fn multiple(expr: &ast::Expr) -> Option<(&ast::Expr, Option<&ast::Expr>)> {
    use ast::Expr::{BinaryOp, Cast, Interval};
    let is_interval = |expr: &&ast::Expr| {
        matches!(expr, Interval(_) | Cast { data_type: ast::DataType::Interval { .. }, .. })
    };
    let plain = |expr| Some(without_parentheses(expr)).filter(is_interval);
    match without_parentheses(expr) {
        BinaryOp { left, op: BinaryOperator::Multiply, right } => [(left, right), (right, left)]
            .into_iter()
            .find_map(|(interval, times)| Some((plain(interval)?, Some(&**times)))),
        other => Some((plain(other)?, None)),
    }
}

impl Binder<'_, '_> {
    /// Literals stay one, so that an index can serve a comparison with it. Otherwise both parts
    /// of the interval become parameters, so that the plan does not show its unit.
    pub(super) fn shift(&mut self, shift: Shift<'_>) -> Result<Term> {
        let moment = self.bind(shift.moment)?;
        if !matches!(moment.kind(), Some(Type::Date | Type::Timestamp)) {
            let symbol = if shift.subtract { '-' } else { '+' };
            let message = format!("there is no operator {} {symbol} INTERVAL", moment.family());
            let failure = Failure::new(SqlState::UNDEFINED_FUNCTION, message);
            return Err(failure.with_help("cast the other side to DATE or TIMESTAMP"));
        }
        let interval = Interval::read(&spelling(shift.interval)?)?;
        let interval = interval.times(if shift.subtract { -1 } else { 1 })?;
        let times = shift.times.map(|times| self.bind(times)).transpose()?;
        let is_whole = times.as_ref().and_then(Term::kind).is_none_or(Type::is_integer);
        refuse(&[(!is_whole, "an INTERVAL times anything but an integer")])?;
        match (moment, times) {
            (Term::Literal(moment), None) => interval.fold(&moment, &Literal::number("1")?),
            (Term::Literal(moment), Some(Term::Literal(times))) => interval.fold(&moment, &times),
            (moment, times) => {
                let mut operands = vec![self.planner.convert(moment, Type::Timestamp)?];
                for part in [interval.months, interval.micros] {
                    let mut part = self.planner.constant(part, Type::BigInt)?;
                    if let Some(times) = &times {
                        let times = self.planner.copy(times)?;
                        let times = self.planner.convert(times, Type::BigInt)?;
                        part = Typed::call(Function::Multiply, vec![part, times])?;
                    }
                    operands.push(part);
                }
                Typed::call(Function::AddInterval, operands).map(Term::from)
            }
        }
    }
}

/// The counts and units of `INTERVAL '1 day'`, `INTERVAL '1' DAY` or `'1 day'::interval`.
fn spelling(interval: &ast::Expr) -> Result<String> {
    let (value, unit) = match interval {
        ast::Expr::Interval(ast::Interval {
            value,
            leading_field,
            leading_precision: None,
            last_field: None,
            fractional_seconds_precision: None,
        }) => (value, leading_field.as_ref().map(ToString::to_string).unwrap_or_default()),
        ast::Expr::Cast {
            kind: ast::CastKind::Cast | ast::CastKind::DoubleColon,
            expr,
            data_type: ast::DataType::Interval { fields: None, precision: None },
            format: None,
        } => (expr, String::new()),
        _ => return Err(Failure::unsupported("TO or a precision in an INTERVAL")),
    };
    match &**value {
        ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::SingleQuotedString(text),
            ..
        }) => Ok(format!("{text} {unit}").trim().to_ascii_lowercase()),
        _ => Err(Failure::unsupported("an INTERVAL that is not a quoted string")
            .with_help("multiply one that is, as in $1 * INTERVAL '1 day'")),
    }
}

/// The counts and units in `text`, each as a word.
fn words(text: &str) -> Vec<&str> {
    let parts = text.split_ascii_whitespace().flat_map(|word| {
        let unit = word.find(|letter: char| letter.is_ascii_alphabetic()).unwrap_or(word.len());
        <[&str; 2]>::from(word.split_at(unit))
    });
    parts.filter(|word| !word.is_empty()).collect()
}

impl Interval {
    fn read(text: &str) -> Result<Self> {
        let unreadable = || {
            Failure::unsupported(format!("the INTERVAL {}", quote(text)))
                .with_help("write whole numbers, each with its own unit, as in '1 year 2 days'")
        };
        let words = words(text);
        let (pairs @ [_, ..], []) = words.as_chunks() else { return Err(unreadable()) };
        let (mut total, mut seen) = (Self::default(), Vec::new());
        for [count, unit] in pairs {
            let &(names, months, micros) =
                UNITS.iter().find(|(names, ..)| names.contains(unit)).ok_or_else(unreadable)?;
            if seen.contains(&names) {
                return Err(unreadable());
            }
            seen.push(names);
            let more = Self { months, micros }.times(count.parse().map_err(|_| unreadable())?)?;
            total = Self::new(
                total.months.checked_add(more.months),
                total.micros.checked_add(more.micros),
            )?;
        }
        Ok(total)
    }

    fn new(months: Option<i64>, micros: Option<i64>) -> Result<Self> {
        months.zip(micros).map(|(months, micros)| Self { months, micros }).ok_or_else(out_of_range)
    }

    fn times(self, count: i64) -> Result<Self> {
        Self::new(self.months.checked_mul(count), self.micros.checked_mul(count))
    }

    /// The literal that lies so many `times` this long after `moment`.
    fn fold(self, moment: &Literal, times: &Literal) -> Result<Term> {
        let value = match (moment.cast(Type::Timestamp)?, times.cast(Type::BigInt)?) {
            (Value::Timestamp(time), Value::Integer(times)) => {
                self.times(times)?.after(time).ok_or_else(out_of_range)?.into()
            }
            _ => Value::Null,
        };
        Ok(Literal::Constant(value, Type::Timestamp).into())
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
