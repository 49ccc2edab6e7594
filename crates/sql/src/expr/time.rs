//! The functions of dates and times.

use oubliette_protocol::{Date, Decimal, Failure, Field, Function, Interval, Result};
use oubliette_protocol::{SqlState, Temporal, Type, Value, ValueExt, quote};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::functions::{is_count, no_function, take};
use super::{Binder, Literal, Term, Typed};
use crate::names::{fold, unsupported};
use crate::planner::Planner;
use crate::session::{Now, Zone, outside_calendar};
use crate::types::Declared;

#[rustfmt::skip]
pub(super) const FUNCTIONS: [&str; 16] = [
    "age", "clock_timestamp", "current_date", "current_timestamp", "date", "date_part",
    "date_trunc", "localtime", "localtimestamp", "make_date", "make_time", "make_timestamp", "now",
    "statement_timestamp", "timezone", "transaction_timestamp",
];

/// The arguments of `MAKE_INTERVAL`, in order.
const INTERVAL_PARTS: [&str; 7] = ["years", "months", "weeks", "days", "hours", "mins", "secs"];

fn is_moment(term: &Term) -> bool {
    matches!(term.kind(), Some(Type::Date | Type::Timestamp | Type::Timestamptz))
}

impl Planner<'_> {
    /// One of [`FUNCTIONS`].
    pub(super) fn time_function(&mut self, name: &str, mut terms: Vec<Term>) -> Result<Term> {
        let failure = no_function(name, &terms);
        let is_seconds = |term: &Term| term.kind().is_none_or(Type::is_number);
        let typed = match (name, &mut terms[..]) {
            ("now" | "transaction_timestamp", []) => return Ok(self.clock(self.session.started)),
            ("statement_timestamp", []) => return Ok(self.clock(self.session.received)),
            ("clock_timestamp", []) => return Ok(self.clock(self.planned_at)),
            ("current_date", []) => return self.now_as(Type::Date, None),
            ("current_timestamp", [] | [_]) => return self.now_as(Type::Timestamptz, terms.pop()),
            ("localtimestamp", [] | [_]) => return self.now_as(Type::Timestamp, terms.pop()),
            ("localtime", [] | [_]) => return self.now_as(Type::Time, terms.pop()),
            ("date", [value]) => return self.cast(take(value), Declared::Exactly(Type::Date)),
            ("timezone", [zone, time]) => return self.at_time_zone(take(time), take(zone)),
            ("date_part", [unit, from]) => {
                let part = self.extract(&unit_name(take(unit))?, take(from))?;
                self.convert(part.into(), Type::Double)
            }
            ("date_trunc", [unit, from]) => self.date_trunc(take(unit), take(from), None),
            ("date_trunc", [unit, from, zone]) => {
                self.date_trunc(take(unit), take(from), Some(&zone_named(take(zone))?))
            }
            ("age", [since]) if is_moment(since) => {
                let today = self.now_as(Type::Date, None)?;
                return self.time_function(name, vec![today, take(since)]);
            }
            ("age", both @ [_, _])
                if both.iter().all(|it| is_moment(it) || it.kind().is_none()) =>
            {
                let is_zoned = both.iter().any(|it| it.kind() == Some(Type::Timestamptz))
                    || both.iter().all(|it| it.kind() != Some(Type::Timestamp));
                let ty =
                    Declared::Exactly(if is_zoned { Type::Timestamptz } else { Type::Timestamp });
                let times =
                    terms.into_iter().map(|term| self.cast(term, ty)).collect::<Result<_>>()?;
                Typed::call(
                    Function::Temporal(Temporal::Age),
                    self.convert_all(times, Type::Timestamp)?,
                )
            }
            ("make_date", parts @ [_, _, _]) if parts.iter().all(is_count) => Typed::call(
                Function::Temporal(Temporal::MakeDate),
                self.convert_all(terms, Type::Int)?,
            ),
            ("make_time", [hour, minute, second])
                if is_count(hour) && is_count(minute) && is_seconds(second) =>
            {
                let mut operands = self.convert_all(vec![take(hour), take(minute)], Type::Int)?;
                operands.push(self.convert(take(second), Type::Double)?);
                Typed::call(Function::Temporal(Temporal::MakeTime), operands)
            }
            ("make_timestamp", [whole @ .., second])
                if whole.len() == 5 && whole.iter().all(is_count) && is_seconds(second) =>
            {
                let time = self.time_function("make_time", terms.split_off(3))?;
                let date = self.time_function("make_date", terms)?;
                return self.time_arithmetic(Function::Add, "+", [date, time]);
            }
            _ => Err(failure),
        };
        typed.map(Term::from)
    }

    fn clock(&self, Now(time): Now) -> Term {
        Literal::Constant(self.session.zone.shown(time.into()).into(), Type::Timestamptz).into()
    }

    /// The start of the transaction, perhaps rounded to some `digits` of a second.
    fn now_as(&mut self, ty: Type, digits: Option<Term>) -> Result<Term> {
        let declared = match digits {
            None => Declared::Exactly(ty),
            Some(Term::Literal(Literal::Integer(text))) if let Ok(digits) = text.parse() => {
                Declared::rounded(ty, Some(digits))
            }
            Some(_) => return Err(Failure::unsupported("a precision that is not a whole number")),
        };
        self.cast(self.clock(self.session.started), declared)
    }

    /// Applies a function whose last operand is the rules of `zone`, or else of the session's.
    pub(super) fn by_zone(
        &mut self,
        function: Temporal,
        mut operands: Vec<Typed>,
        zone: Option<&Zone>,
    ) -> Result<Typed> {
        let rules = zone.unwrap_or(&self.session.zone).payload()?;
        operands.push(self.bytes_parameter(Some(&rules), rules.len())?);
        Typed::call(Function::Temporal(function), operands)
    }

    pub(super) fn at_time_zone(&mut self, time: Term, zone: Term) -> Result<Term> {
        let (from, to) = match time.kind() {
            Some(Type::Timestamp) => (Type::Timestamp, Type::Timestamptz),
            None | Some(Type::Date | Type::Timestamptz) => (Type::Timestamptz, Type::Timestamp),
            _ => return Err(Failure::unsupported(format!("{} AT TIME ZONE", time.family()))),
        };
        let zone = zone_named(zone)?;
        match self.cast(time, Declared::Exactly(from))? {
            Term::Literal(time) => {
                let converted = zone.cast(&time.cast(from)?, to)?;
                Ok(Literal::Constant(self.session.zone.cast(&converted, to)?, to).into())
            }
            Term::Computed(time) => {
                self.by_zone(Temporal::Rezone, vec![time], Some(&zone)).map(Term::from)
            }
        }
    }

    /// A time or an interval, with so many `digits` of its seconds.
    pub(crate) fn round_seconds(&mut self, value: Term, digits: u8) -> Result<Term> {
        match value {
            Term::Literal(Literal::Constant(value, ty)) => {
                let rounded = value.rounded_seconds(digits).ok_or_else(outside_calendar)?;
                Ok(Literal::Constant(self.session.zone.cast(&rounded, ty)?, ty).into())
            }
            value => {
                let unit = self.constant(10_i64.pow(6 - u32::from(digits)), Type::BigInt)?;
                let operands = vec![self.settle(value)?, unit];
                Typed::call(Function::Temporal(Temporal::Round), operands).map(Term::from)
            }
        }
    }

    /// `EXTRACT`, which gives a `NUMERIC`, as in PostgreSQL.
    pub(super) fn extract(&mut self, unit: &str, from: Term) -> Result<Typed> {
        let unit = unit.trim_matches('\'').to_ascii_uppercase();
        let message = format!("{unit:.40} cannot be extracted from {}", from.family());
        let misfit = |failure: Failure| Failure::new(failure.state, message);
        let mut from = self.settle(from)?;
        if unit == "EPOCH" && from.ty == Type::Date {
            let start = self.constant(Date::from_days(0), Type::Date)?;
            let days = Typed::call(Function::Subtract, vec![from, start])?;
            let days = self.convert(days.into(), Type::numeric(10, 0))?;
            let day = self.constant(86_400, Type::numeric(5, 0))?;
            return Typed::call(Function::Multiply, vec![days, day]);
        } else if unit == "EPOCH" {
            let seconds =
                Typed::call(Function::Temporal(Temporal::Epoch), vec![from]).map_err(misfit)?;
            return Ok(Typed::new(seconds.expr, seconds.ty));
        }
        let field =
            field(&unit).ok_or_else(|| Failure::unsupported(format!("EXTRACT of {unit:.40}")))?;
        if from.ty == Type::Timestamptz {
            from = self.convert(from.into(), Type::Timestamp)?;
        }
        let part = Typed::call(Function::Extract(field), vec![from]).map_err(misfit)?;
        let part = self.convert(part.into(), Type::numeric(10, 0))?;
        let scale = match field {
            Field::Second => 6,
            Field::Milliseconds => 3,
            _ => return Ok(part),
        };
        let unit = self.constant(Decimal::new(1, scale), Type::numeric(0, scale))?;
        Typed::call(Function::Multiply, vec![part, unit])
    }

    /// As in PostgreSQL, a date is taken as a `TIMESTAMPTZ`.
    fn date_trunc(&mut self, unit: Term, from: Term, zone: Option<&Zone>) -> Result<Typed> {
        let unit = unit_name(unit)?;
        let to = field(&unit).filter(|field| field.is_period());
        let to =
            to.ok_or_else(|| Failure::unsupported(format!("DATE_TRUNC to {}", quote(&unit))))?;
        if !is_moment(&from) {
            return Err(Failure::unsupported(format!("DATE_TRUNC of {}", from.family())));
        } else if from.kind() == Some(Type::Timestamp) && zone.is_none() {
            return Typed::call(Function::Truncate(to), vec![self.settle(from)?]);
        }
        let from = self.convert(from, Type::Timestamptz)?;
        self.by_zone(Temporal::TruncateInZone(to), vec![from], zone)
    }
}

impl Binder<'_, '_> {
    /// The one function whose arguments may be named.
    pub(super) fn make_interval(&mut self, given: &[FunctionArg]) -> Result<Term> {
        let mut parts = INTERVAL_PARTS.map(|_| None);
        for (at, argument) in given.iter().enumerate() {
            let (at, expr) = match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => (Some(at), expr),
                FunctionArg::Named { name, arg: FunctionArgExpr::Expr(expr), .. }
                | FunctionArg::ExprNamed {
                    name: ast::Expr::Identifier(name),
                    arg: FunctionArgExpr::Expr(expr),
                    ..
                } => {
                    let name = fold(name)?;
                    (INTERVAL_PARTS.iter().position(|known| *known == name), expr)
                }
                other => return Err(unsupported("the argument", other)),
            };
            let (term, is_seconds) = (self.bind(expr)?, at == Some(INTERVAL_PARTS.len() - 1));
            match at.and_then(|at| parts.get_mut(at)) {
                Some(part @ None)
                    if is_count(&term)
                        || is_seconds && term.kind().is_some_and(Type::is_number) =>
                {
                    *part = Some(term)
                }
                _ => {
                    let message = format!("make_interval takes {}", INTERVAL_PARTS.join(", "));
                    return Err(Failure::new(SqlState::UNDEFINED_FUNCTION, message));
                }
            }
        }
        let units = ["year", "month", "week", "day", "hour", "minute", "second"];
        let constant =
            |length: Interval| Term::from(Literal::Constant(length.into(), Type::Interval));
        let mut total = constant(Interval::default());
        for (count, unit) in parts.into_iter().zip(units) {
            let Some(mut count) = count else { continue };
            if unit != "second" {
                count = self.planner.cast(count, Declared::Exactly(Type::Int))?;
            }
            let unit = constant(format!("1 {unit}").parse()?);
            let part = self.planner.time_arithmetic(Function::Multiply, "*", [unit, count])?;
            total = self.planner.time_arithmetic(Function::Add, "+", [total, part])?;
        }
        Ok(total)
    }
}

fn field(unit: &str) -> Option<Field> {
    Some(match unit.to_ascii_lowercase().as_str() {
        "millennium" | "millennia" => Field::Millennium,
        "century" | "centuries" => Field::Century,
        "decade" | "decades" => Field::Decade,
        "year" | "years" | "yr" | "yrs" | "y" => Field::Year,
        "isoyear" => Field::IsoYear,
        "quarter" | "qtr" => Field::Quarter,
        "month" | "months" | "mon" | "mons" => Field::Month,
        "week" | "weeks" | "w" => Field::Week,
        "day" | "days" | "d" => Field::Day,
        "isodow" => Field::IsoDayOfWeek,
        "dow" => Field::DayOfWeek,
        "doy" => Field::DayOfYear,
        "hour" | "hours" | "hr" | "hrs" | "h" => Field::Hour,
        "minute" | "minutes" | "min" | "mins" | "m" => Field::Minute,
        "second" | "seconds" | "sec" | "secs" | "s" => Field::Second,
        "millisecond" | "milliseconds" | "ms" => Field::Milliseconds,
        "microsecond" | "microseconds" | "us" => Field::Microseconds,
        _ => return None,
    })
}

fn unit_name(unit: Term) -> Result<String> {
    let name = unit.into_literal().map(|unit| unit.to_text()).transpose()?.flatten();
    name.ok_or_else(|| Failure::unsupported("a unit of time that is not a string"))
}

fn zone_named(zone: Term) -> Result<Zone> {
    match &zone.into_literal() {
        Some(Literal::Constant(Value::Interval(Interval { months: 0, days: 0, micros }), _)) => {
            (*micros / 1_000_000).try_into().ok().and_then(Zone::fixed).ok_or_else(outside_calendar)
        }
        // A statement that is being described has no zone yet.
        Some(Literal::Open(_)) => Ok(Zone::default()),
        Some(literal) if let Some(name) = literal.as_str() => Zone::written(name),
        _ => Err(Failure::unsupported("a time zone that is not a literal")),
    }
}
