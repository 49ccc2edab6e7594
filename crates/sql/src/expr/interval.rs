//! `INTERVAL` literals, and the arithmetic of times. What is done to literals alone is done here and
//! now, so that an index can serve a comparison with the result.

use oubliette_protocol::{Date, Failure, Function, Interval, Result, Temporal, Type, Value};
use sqlparser::ast;

use super::operators::no_operator;
use super::unify::{Resolution, common_kind};
use super::{Binder, Literal, Term, Typed};
use crate::planner::Planner;
use crate::session::{Zone, outside_calendar};
use crate::types::Declared;

/// Whether `term` is a date, a time or an interval.
pub(super) fn is_temporal(term: &Term) -> bool {
    term.kind().is_some_and(|kind| kind == Type::Date || kind.has_seconds())
}

impl Binder<'_, '_> {
    /// `INTERVAL '1 day'`, or `INTERVAL '1' DAY`.
    pub(super) fn interval(&mut self, written: &ast::Interval) -> Result<Term> {
        let ast::Interval {
            value,
            leading_field,
            leading_precision: None,
            last_field: None,
            fractional_seconds_precision: None,
        } = written
        else {
            return Err(Failure::unsupported("TO or a precision in an INTERVAL"));
        };
        let ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::SingleQuotedString(text),
            ..
        }) = &**value
        else {
            return Err(Failure::unsupported("an INTERVAL that is not a quoted string")
                .with_help("multiply one that is, as in $1 * INTERVAL '1 day'"));
        };
        let text = match leading_field {
            None => text.clone(),
            Some(ast::DateTimeField::Second) => format!("{text} second"),
            Some(unit) if text.trim_ascii().parse::<i64>().is_ok() => format!("{text} {unit}"),
            Some(_) => {
                return Err(Failure::unsupported("a unit after anything but a whole number"));
            }
        };
        self.planner.cast(Literal::string(&text)?.into(), Declared::Exactly(Type::Interval))
    }
}

impl Planner<'_> {
    /// `+`, `-`, `*` or `/`, where either side [is temporal](is_temporal).
    pub(super) fn time_arithmetic(
        &mut self,
        function: Function,
        symbol: &str,
        mut terms: [Term; 2],
    ) -> Result<Term> {
        use Function::{Add, Divide, Multiply, Subtract};
        use Type::{BigInt, Date, Double, Interval, Time, Timestamp, Timestamptz};
        let failure = no_operator(symbol, &terms);
        let rank = |term: &Term| match term.kind() {
            Some(Date | Timestamp | Timestamptz) => 3,
            Some(Time) => 2,
            Some(Interval) => 1,
            _ => 0,
        };
        if matches!(function, Add | Multiply) && rank(&terms[0]) < rank(&terms[1]) {
            terms.reverse();
        }
        let types = match (function, terms[0].kind(), terms[1].kind()) {
            (Add | Subtract, Some(Date), Some(days)) if days.is_integer() => [Date, BigInt],
            (Add, Some(Date), Some(Time)) => [Date, Time],
            (Add | Subtract, Some(Date), Some(Interval)) => [Timestamp, Interval],
            (Add, Some(first @ (Timestamp | Timestamptz | Interval)), None)
            | (Add | Subtract, Some(first @ (Timestamp | Timestamptz | Interval)), Some(Time))
            | (Add | Subtract, Some(first), Some(Interval))
                if first.has_seconds() =>
            {
                [first, Interval]
            }
            (Multiply | Divide, Some(Interval), by) if by.is_none_or(Type::is_number) => {
                [Interval, Double]
            }
            (Subtract, ..) => [common_kind(&terms, Resolution::Operands).ok_or(failure)?; 2],
            _ => return Err(failure),
        };
        let [left, right] = terms;
        let cast = |planner: &mut Self, term, ty| planner.cast(term, Declared::Exactly(ty));
        let (left, right) = (cast(self, left, types[0])?, cast(self, right, types[1])?);
        if function == Subtract && types[1] == Interval && types[0] != Interval {
            let back = self.negate_interval(right)?;
            return self.time_arithmetic(Add, symbol, [left, back]);
        } else if let (Term::Literal(a), Term::Literal(b)) = (&left, &right)
            && let Some(folded) = fold_constants(function, [a, b], types, &self.session.zone)?
        {
            return Ok(Literal::Constant(folded, types[0]).into());
        }
        let operands = vec![self.settle(left)?, self.settle(right)?];
        match types {
            [Timestamptz, Interval] => self.by_zone(Temporal::AddInZone, operands, None),
            _ => Typed::call(function, operands),
        }
        .map(Term::from)
    }

    pub(super) fn negate_interval(&mut self, interval: Term) -> Result<Term> {
        match interval {
            Term::Literal(Literal::Constant(Value::Interval(length), ty)) => {
                let opposite = length.checked_mul(-1).ok_or_else(outside_calendar)?;
                Ok(Literal::Constant(opposite.into(), ty).into())
            }
            Term::Literal(null) => Ok(null.into()),
            Term::Computed(value) => Typed::call(Function::Negate, vec![value]).map(Term::from),
        }
    }
}

/// What `function` gives of two constants, if it is one of those that move a date or a time.
fn fold_constants(
    function: Function,
    [a, b]: [&Literal; 2],
    types: [Type; 2],
    zone: &Zone,
) -> Result<Option<Value>> {
    let sign = if function == Function::Subtract { -1 } else { 1 };
    let is_folded =
        matches!(types[1], Type::BigInt | Type::Interval) || function == Function::Multiply;
    let value = match (a.cast(types[0])?, b.cast(types[1])?) {
        _ if !is_folded || types[0] == Type::Time => return Ok(None),
        (Value::Date(date), Value::Integer(days)) => {
            let day = days.saturating_mul(sign).saturating_add(date.days().into());
            day.try_into().ok().and_then(Date::from_days).map(Value::from)
        }
        (Value::Timestamp(time), Value::Interval(by)) => time.checked_add(by).map(Value::from),
        (Value::Timestamptz(mut time), Value::Interval(by)) => {
            let steps = [Interval::new(by.months, 0, 0), Interval::new(0, by.days, 0)];
            for step in steps.into_iter().filter(|step| *step != Interval::default()) {
                time =
                    zone.instant(time.local().checked_add(step).ok_or_else(outside_calendar)?)?;
            }
            let utc = time.utc().checked_add(Interval::new(0, 0, by.micros));
            utc.map(|utc| zone.shown(utc.into()).into())
        }
        (Value::Interval(a), Value::Interval(b)) => {
            b.checked_mul(sign).and_then(|b| a.checked_add(b)).map(Value::from)
        }
        (Value::Interval(a), Value::Double(by)) => a.scaled(|part| part * by).map(Value::from),
        _ => Some(Value::Null),
    };
    value.map(Some).ok_or_else(outside_calendar)
}
