//! Calls of functions and aggregates.

use oubliette_protocol::limits::{MAX_COLUMNS, MAX_PRECISION};
use oubliette_protocol::{Aggregate, AggregateFunction, Comparison, Decimal, Expr, Failure, Field};
use oubliette_protocol::{Function, Result, SqlState, Type, Value};
use sqlparser::ast::{self, DateTimeField, DuplicateTreatment, FunctionArg, FunctionArgExpr};

use super::{Binder, Literal, Term, Typed};
use crate::names::{object_name, refuse, unsupported};
use crate::types::Declared;

/// What stands between the parentheses of a call.
struct Arguments<'e> {
    distinct: bool,
    /// `None` for `*`.
    exprs: Option<Vec<&'e ast::Expr>>,
}

impl Binder<'_, '_> {
    pub(super) fn function(&mut self, call: &ast::Function) -> Result<Typed> {
        let name = object_name(&call.name)?;
        let arguments = arguments(call)?;
        let aggregate = match &*name {
            "count" => AggregateFunction::Count,
            "sum" => AggregateFunction::Sum,
            "min" => AggregateFunction::Min,
            "max" => AggregateFunction::Max,
            "avg" => AggregateFunction::Avg,
            _ => return self.scalar(&name, arguments),
        };
        self.aggregate(aggregate, &name, arguments)
    }

    fn scalar(&mut self, name: &str, arguments: Arguments<'_>) -> Result<Typed> {
        let function = match name {
            "abs" => Function::Abs,
            "round" => Function::Round,
            "length" | "char_length" | "character_length" => Function::Length,
            "lower" => Function::Lower,
            "upper" => Function::Upper,
            "coalesce" => Function::Coalesce,
            "nullif" => Function::Case,
            _ => return Err(unsupported("the function", &name)),
        };
        let Arguments { distinct: false, exprs: Some(exprs) } = arguments else {
            let message = format!("{name} is not an aggregate, so it takes neither * nor DISTINCT");
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        };
        let mut terms = self.bind_all(&exprs)?;
        let failure = no_function(name, &terms);
        let is_number = |term: &Term| term.kind().is_some_and(Type::is_number);
        match (function, &mut terms[..]) {
            (Function::Coalesce, [_, ..]) => {
                Typed::call(function, self.alternatives(terms, "COALESCE")?)
            }
            (Function::Case, [value, unwanted]) => self.null_if(take(value), take(unwanted)),
            (Function::Round, [value]) if !matches!(value.kind(), Some(Type::Numeric { .. })) => {
                let value = self.planner.convert(take(value), Type::Double).map_err(|_| failure)?;
                Typed::call(function, vec![value])
            }
            (Function::Round, [value]) => {
                self.round(take(value), Literal::Integer("0".into()).into())
            }
            (Function::Round, [value, digits]) if is_number(value) && is_integer(digits) => {
                self.round(take(value), take(digits))
            }
            (_, [value]) => {
                Typed::call(function, vec![self.planner.settle(take(value))?]).map_err(|_| failure)
            }
            _ => Err(failure),
        }
    }

    fn null_if(&mut self, value: Term, unwanted: Term) -> Result<Typed> {
        let again = self.planner.copy(&value)?;
        let equal = self.planner.compare(again, Comparison::Equal, unwanted)?;
        let value = self.planner.settle(value)?;
        let null = self.planner.convert(Literal::Null.into(), value.ty)?;
        Typed::call(Function::Case, vec![equal, null, value])
    }

    /// `ROUND(value, digits)`, where the digits travel as a secret power of ten.
    fn round(&mut self, value: Term, digits: Term) -> Result<Typed> {
        let digits = digits
            .into_literal()
            .ok_or_else(|| {
                Failure::unsupported("ROUND to a count of digits that is not a literal")
            })?
            .cast(Type::SmallInt)?
            .as_i64();
        let value = self.planner.cast(value, Declared::AnyNumeric)?;
        let value = self.planner.settle(value)?;
        let (_, scale) = value.ty.digits().unwrap_or_default();
        let unit = digits.map(|digits| {
            let units = 10_i128.checked_pow((i64::from(scale) - digits).max(0) as u32);
            units.and_then(|units| Decimal::new(units, scale)).ok_or_else(|| {
                let message = format!("ROUND to {digits} digits is out of range");
                Failure::new(SqlState::NUMBER_OUT_OF_RANGE, message)
            })
        });
        let ty = Type::numeric(MAX_PRECISION, scale);
        let unit = self.planner.settle(Literal::Constant(unit.transpose()?.into(), ty).into())?;
        let shown = digits.unwrap_or(0).clamp(0, MAX_PRECISION.into()) as u8;
        Ok(Typed { shown, ..Typed::call(Function::Round, vec![value, unit])? })
    }

    pub(super) fn substring(
        &mut self,
        text: &ast::Expr,
        start: Option<&ast::Expr>,
        count: Option<&ast::Expr>,
    ) -> Result<Typed> {
        let given: Vec<_> = [Some(text), start, count].into_iter().flatten().collect();
        let mut terms = self.bind_all(&given)?;
        let is_text = matches!(terms[0].class()?, Type::Varchar(_));
        if !is_text || terms.len() == 1 || !terms[1..].iter().all(is_integer) {
            return Err(no_function("substring", &terms));
        }
        if start.is_none() {
            terms.insert(1, Literal::Integer("1".into()).into());
        }
        let mut operands = vec![self.planner.settle(terms.remove(0))?];
        for term in terms {
            operands.push(self.planner.convert(term, Type::BigInt)?);
        }
        Typed::call(Function::Substring, operands)
    }

    /// `EXTRACT`, which gives a `NUMERIC`, as in PostgreSQL.
    pub(super) fn extract(&mut self, written: &DateTimeField, from: &ast::Expr) -> Result<Typed> {
        use DateTimeField as F;
        let field = match written {
            F::Year | F::Years => Field::Year,
            F::Quarter => Field::Quarter,
            F::Month | F::Months => Field::Month,
            F::Day | F::Days => Field::Day,
            F::Dow => Field::DayOfWeek,
            F::Doy => Field::DayOfYear,
            F::Hour | F::Hours => Field::Hour,
            F::Minute | F::Minutes => Field::Minute,
            F::Second | F::Seconds | F::Microsecond | F::Microseconds => Field::Microseconds,
            other => return Err(Failure::unsupported(format!("EXTRACT of {other:.40}"))),
        };
        let from = self.bind(from)?;
        let message = format!("{written} cannot be extracted from {}", from.family());
        let part = Typed::call(Function::Extract(field), vec![self.planner.settle(from)?])
            .map_err(|failure| Failure::new(failure.state, message))?;
        let part = self.planner.convert(part.into(), Type::numeric(10, 0))?;
        if !matches!(written, F::Second | F::Seconds) {
            return Ok(part);
        }
        let millionth = Literal::Constant(Decimal::new(1, 6).into(), Type::numeric(0, 6));
        Typed::call(Function::Multiply, vec![part, self.planner.settle(millionth.into())?])
    }

    fn aggregate(
        &mut self,
        function: AggregateFunction,
        name: &str,
        arguments: Arguments<'_>,
    ) -> Result<Typed> {
        use AggregateFunction::{Avg, Count, Max, Min};
        if let Some(clause) = self.no_aggregates_in {
            let message = format!("the aggregate {name} is not allowed in {clause}");
            return Err(Failure::new(SqlState::GROUPING_ERROR, message));
        }
        self.no_aggregates_in = Some("another aggregate");
        let terms = arguments.exprs.map(|exprs| self.bind_all(&exprs)).transpose()?;
        self.no_aggregates_in = None;
        let distinct = arguments.distinct && !matches!(function, Min | Max);
        let (argument, ty, shown) = match terms {
            None if function == Count && !distinct => (None, Type::BigInt, 0),
            None => {
                return Err(Failure::new(
                    SqlState::SYNTAX_ERROR,
                    format!("{name} cannot take * here"),
                ));
            }
            Some(terms) => {
                let failure = no_function(name, &terms);
                let Ok([term]) = <[Term; 1]>::try_from(terms) else { return Err(failure) };
                let Typed { expr, ty, shown } = self.planner.settle(term)?;
                (Some(expr), function.result(ty).map_err(|_| failure)?, shown)
            }
        };
        let shown = match (function, ty) {
            (Avg, Type::Numeric { scale, .. }) => scale,
            (_, Type::Numeric { .. }) => shown,
            _ => 0,
        };
        let at = self.share(Aggregate { function, argument, distinct })?;
        Ok(Typed { expr: Expr::Column(self.slots.len() + at), ty, shown })
    }

    /// The position of `new` among the aggregates, which it joins unless it is there already.
    fn share(&mut self, new: Aggregate) -> Result<usize> {
        let found = self.aggregates.iter().position(|old| match (&old.argument, &new.argument) {
            _ if (old.function, old.distinct) != (new.function, new.distinct) => false,
            (Some(a), Some(b)) => self.same(a, b),
            (a, b) => a == b,
        });
        if found.is_none() && self.aggregates.len() == MAX_COLUMNS {
            return Err(Failure::too_complex());
        }
        Ok(found.unwrap_or_else(|| {
            self.aggregates.push(new);
            self.aggregates.len() - 1
        }))
    }

    /// Whether two expressions count as one. Each literal has a parameter of its own, so `==`
    /// never finds two literals equal.
    pub(crate) fn same(&self, a: &Expr, b: &Expr) -> bool {
        if self.match_literals { self.planner.parameters.same(a, b) } else { a == b }
    }
}

fn arguments(call: &ast::Function) -> Result<Arguments<'_>> {
    let ast::Function {
        name,
        uses_odbc_syntax,
        parameters,
        args,
        within_group,
        filter,
        null_treatment,
        over,
    } = call;
    refuse(&[
        (over.is_some(), "a window function (OVER)"),
        (filter.is_some(), "FILTER"),
        (!within_group.is_empty(), "WITHIN GROUP"),
        (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
        (*uses_odbc_syntax, "an ODBC escape"),
        (!matches!(parameters, ast::FunctionArguments::None), "a second list of arguments"),
    ])?;
    let ast::FunctionArguments::List(list) = args else {
        return Err(unsupported("the function", name));
    };
    let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = list;
    if let Some(clause) = clauses.first() {
        return Err(unsupported("in a call, the clause", clause));
    }
    let plain = args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
        other => Err(unsupported("the argument", other)),
    });
    let exprs = match args[..] {
        [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] => None,
        _ => Some(plain.collect::<Result<_>>()?),
    };
    Ok(Arguments { distinct: *duplicate_treatment == Some(DuplicateTreatment::Distinct), exprs })
}

fn take(term: &mut Term) -> Term {
    std::mem::replace(term, Literal::Null.into())
}

/// Whether `term` can be a count. A string cannot, since `SUBSTRING` would take it as a pattern.
fn is_integer(term: &Term) -> bool {
    matches!(term, Term::Literal(Literal::Null | Literal::Constant(Value::Null, _)))
        || term.kind().is_some_and(Type::is_integer)
}

fn no_function(name: &str, arguments: &[Term]) -> Failure {
    let types: Vec<_> = arguments.iter().take(8).map(Term::family).collect();
    let message = format!("there is no function {name}({})", types.join(", "));
    Failure::new(SqlState::UNDEFINED_FUNCTION, message)
}
