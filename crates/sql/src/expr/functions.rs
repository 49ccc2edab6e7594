//! Calls of functions.

use oubliette_protocol::limits::MAX_PRECISION;
use oubliette_protocol::{Comparison, Decimal, Failure, Function, Math, Result, SqlState, Type};
use sqlparser::ast::{self, TrimWhereField};

use super::text::is_text;
use super::{Binder, Detail, Literal, Resolution, Term, Typed, common_kind, plain_arguments};
use super::{math, search, template, time};
use crate::names::{function_name, refuse, unsupported};
use crate::types::Declared;

/// The functions that are not aggregates.
#[rustfmt::skip]
const FUNCTIONS: [&str; 21] = [
    "abs", "btrim", "ceil", "ceiling", "char_length", "character_length", "coalesce", "concat",
    "floor", "gen_random_uuid", "greatest", "least", "length", "lower", "ltrim", "mod", "nullif",
    "random", "round", "rtrim", "upper",
];

fn is_scalar(name: &str) -> bool {
    let lists = [
        &FUNCTIONS[..],
        &math::FUNCTIONS,
        &search::FUNCTIONS,
        &template::FUNCTIONS,
        &time::FUNCTIONS,
    ];
    lists.iter().any(|list| list.contains(&name))
}

impl Binder<'_, '_> {
    pub(super) fn function(&mut self, call: &ast::Function) -> Result<Term> {
        if let Some(value) = self.aggregate_or_window(call)? {
            return Ok(value.into());
        }
        let name = function_name(&call.name)?;
        match &call.args {
            ast::FunctionArguments::List(list) if name == "make_interval" => {
                self.make_interval(&list.args)
            }
            ast::FunctionArguments::None if is_scalar(&name) => self.scalar(&name, &[]),
            ast::FunctionArguments::None => Err(unsupported("the function", &call.name)),
            _ if is_scalar(&name) => self.scalar(&name, &plain_arguments(call)?),
            _ => Err(unsupported("the function", &name)),
        }
    }

    pub(super) fn scalar(&mut self, name: &str, arguments: &[&ast::Expr]) -> Result<Term> {
        use Function::{Lower, TrimEnd, TrimStart, Upper};
        let mut terms = self.bind_all(arguments)?;
        let failure = no_function(name, &terms);
        let planner = &mut *self.planner;
        let typed = match (name, &mut terms[..]) {
            _ if time::FUNCTIONS.contains(&name) => match planner.time_function(name, terms)? {
                // A default reads the clock anew for each row that takes it.
                time if self.no_aggregates_in == Some("DEFAULT") => planner.settle(time),
                time => return Ok(time),
            },
            _ if math::FUNCTIONS.contains(&name) => return self.math(name, terms),
            _ if search::FUNCTIONS.contains(&name) => planner.search(name, terms),
            _ if template::FUNCTIONS.contains(&name) => return self.by_template(name, terms),
            ("random", []) => return self.random(Function::Random),
            ("gen_random_uuid", []) => return self.random(Function::RandomUuid),
            ("length", [bytes]) if matches!(bytes.kind(), Some(Type::Bytea(_))) => {
                Typed::call(Function::Length, vec![planner.settle(take(bytes))?])
            }
            ("lower", [text]) if is_text(text) => return planner.edit(take(text), &[Lower]),
            ("upper", [text]) if is_text(text) => return planner.edit(take(text), &[Upper]),
            ("ltrim", [text]) if is_text(text) => return planner.edit(take(text), &[TrimStart]),
            ("rtrim", [text]) if is_text(text) => return planner.edit(take(text), &[TrimEnd]),
            ("btrim", [text]) if is_text(text) => {
                return planner.edit(take(text), &[TrimStart, TrimEnd]);
            }
            ("ltrim" | "rtrim" | "btrim", [_, _]) => planner.search(name, terms),
            ("length" | "char_length" | "character_length", [text]) if is_text(text) => {
                Typed::call(Function::Length, vec![planner.text(take(text))?])
            }
            ("concat", [first, rest @ ..]) => {
                let first = planner.printed(take(first))?;
                return rest.iter_mut().try_fold(first, |text, next| {
                    planner.charge_step()?;
                    let next = planner.printed(take(next))?;
                    planner.concat(text, next)
                });
            }
            ("coalesce", [_, ..]) => {
                Typed::call(Function::Coalesce, self.alternatives(terms, "COALESCE")?)
            }
            ("greatest", [_, ..]) => self.extreme(terms, "GREATEST", Comparison::Greater),
            ("least", [_, ..]) => self.extreme(terms, "LEAST", Comparison::Less),
            ("nullif", [value, unwanted]) => self.null_if(take(value), take(unwanted)),
            ("mod", [a, b]) => planner.arithmetic(Function::Remainder, "%", take(a), take(b)),
            ("abs", [value]) if is_number(value) => {
                Typed::call(Function::Abs, vec![planner.settle(take(value))?])
            }
            ("round", [value, digits]) if is_number(value) && is_count(digits) => {
                self.round(take(value), take(digits), false)
            }
            ("round", [value]) if is_number(value) => self.nearest(take(value)),
            ("floor", [value]) if is_number(value) => self.floor(take(value)),
            ("ceil" | "ceiling", [value]) if is_number(value) => self.ceiling(take(value)),
            _ => Err(failure),
        };
        typed.map(Term::from)
    }

    /// The value that no other beats, or NULL if all are NULL.
    fn extreme(&mut self, terms: Vec<Term>, name: &str, beats: Comparison) -> Result<Typed> {
        let values = self.alternatives(terms, name)?;
        refuse(&[(!values[0].ty.is_ordered(), "the order of JSON")])?;
        let mut arms = Vec::new();
        for (at, value) in values.iter().enumerate() {
            let absent = Typed::call(Function::IsNull, vec![self.again(value)?])?;
            let mut tests = vec![absent];
            for rival in &values[at + 1..] {
                let pair = vec![self.again(rival)?, self.again(value)?];
                let beaten = Typed::call(Function::Compare(beats), pair)?;
                let no = self.planner.constant(false, Type::Boolean)?;
                tests.push(Typed::call(Function::Coalesce, vec![beaten, no])?);
            }
            arms.extend([Typed::call(Function::Or, tests)?.negated_if(true)?, value.clone()]);
        }
        let null = self.planner.null(values[0].ty)?;
        arms.push(Typed { detail: values[0].detail, ..null });
        Typed::call(Function::Case, arms)
    }

    /// A copy of `value`, which counts towards the size of the plan.
    pub(crate) fn again(&mut self, value: &Typed) -> Result<Typed> {
        self.planner.charge(crate::logical::size(&value.expr)).map(|()| value.clone())
    }

    /// `ROUND(value)`, which is a `DOUBLE PRECISION` unless the value is a `NUMERIC`.
    fn nearest(&mut self, value: Term) -> Result<Typed> {
        match value.kind() {
            Some(kind) if kind.is_numeric() => {
                self.round(value, Literal::Integer("0".into()).into(), false)
            }
            _ => Typed::call(Function::Round, vec![self.planner.convert(value, Type::Double)?]),
        }
    }

    fn floor(&mut self, value: Term) -> Result<Typed> {
        let again = self.planner.copy(&value)?;
        let nearest = self.nearest(again)?;
        let copy = self.again(&nearest)?.into();
        let too_high = self.planner.compare(copy, Comparison::Greater, value)?;
        let excess = self.planner.convert(too_high.into(), Type::Int)?;
        self.planner.arithmetic(Function::Subtract, "-", nearest.into(), excess.into())
    }

    fn ceiling(&mut self, value: Term) -> Result<Typed> {
        let value = match value.kind() {
            Some(kind) if kind.is_numeric() => self.planner.settle(value)?,
            _ => self.planner.convert(value, Type::Double)?,
        };
        let opposite = Typed::call(Function::Negate, vec![value])?;
        Typed::call(Function::Negate, vec![self.floor(opposite.into())?])
    }

    /// The value has the type in which `=` takes it.
    fn null_if(&mut self, value: Term, unwanted: Term) -> Result<Typed> {
        let (own, kind) = (value.kind(), common_kind([&value, &unwanted], Resolution::Operands));
        let again = self.planner.copy(&value)?;
        let equal = self.planner.compare(again, Comparison::Equal, unwanted)?;
        let declared = match kind {
            Some(Type::Varchar(_)) => Some(Declared::Text),
            Some(kind) if kind.is_char() => Some(Declared::AnyChar).filter(|_| own != Some(kind)),
            Some(kind) if kind.is_numeric() => Some(Declared::AnyNumeric),
            // Integers, floats and times have operators for any two of their types.
            Some(kind) if own.is_some_and(|own| own.is_float() == kind.is_float()) => None,
            kind => kind.map(Declared::Exactly),
        };
        let value =
            declared.into_iter().try_fold(value, |value, to| self.planner.cast(value, to))?;
        let value = self.planner.settle(value)?;
        let null = self.planner.null(value.ty)?;
        Typed::call(Function::Case, vec![equal, null, value])
    }

    /// `ROUND(value, digits)`, or `TRUNC` if it `cuts`. In fixed point, the digits travel as a secret
    /// power of ten.
    pub(super) fn round(&mut self, value: Term, digits: Term, cuts: bool) -> Result<Typed> {
        let value = self.planner.cast(value, Declared::AnyNumeric)?;
        let value = self.planner.settle(value)?;
        let (Some((_, scale)), Term::Literal(literal)) = (value.ty.digits(), &digits) else {
            let value = self.planner.convert(value.into(), Type::AnyNumeric)?;
            let digits = self.planner.convert(digits, Type::Int)?;
            let function = if cuts { Function::Math(Math::Trunc) } else { Function::Round };
            return Typed::call(function, vec![value, digits]);
        };
        let digits = literal.cast(Type::Int)?.as_i64();
        let unit = digits.map(|digits| {
            let units = 10_i128.checked_pow((i64::from(scale) - digits).max(0) as u32);
            units.and_then(|units| Decimal::new(units, scale)).ok_or_else(|| {
                let message = format!("ROUND to {digits} digits is out of range");
                Failure::new(SqlState::NUMBER_OUT_OF_RANGE, message)
            })
        });
        let ty = Type::numeric(MAX_PRECISION, scale);
        let unit = self.planner.constant(unit.transpose()?, ty)?;
        let detail = Detail::written(digits.unwrap_or(0).clamp(0, u8::MAX.into()) as u8);
        let (function, other) = match cuts {
            true => (
                Function::Subtract,
                Typed::call(Function::Remainder, vec![self.again(&value)?, unit])?,
            ),
            false => (Function::Round, unit),
        };
        Ok(Typed { detail, ..Typed::call(function, vec![value, other])? })
    }

    /// `SUBSTR` if `short`, or else `SUBSTRING`, which would take a string as a pattern.
    pub(super) fn substring(
        &mut self,
        text: &ast::Expr,
        start: Option<&ast::Expr>,
        count: Option<&ast::Expr>,
        short: bool,
    ) -> Result<Typed> {
        let given: Vec<_> = [Some(text), start, count].into_iter().flatten().collect();
        let mut terms = self.bind_all(&given)?;
        if !is_text(&terms[0]) || terms.len() == 1 || !terms[1..].iter().all(is_count) {
            return Err(no_function("substring", &terms));
        }
        let is_string = |term: &Term| matches!(term, Term::Literal(Literal::String(..)));
        refuse(&[(!short && terms[1..].iter().all(is_string), "SUBSTRING by a pattern")])?;
        if start.is_none() {
            terms.insert(1, Literal::Integer("1".into()).into());
        }
        let mut operands = vec![self.planner.text(terms.remove(0))?];
        for term in terms {
            operands.push(self.planner.convert(term, Type::BigInt)?);
        }
        Typed::call(Function::Substring, operands)
    }
}

/// The function that a form of `TRIM` stands for.
pub(crate) fn trim_name(side: Option<TrimWhereField>) -> &'static str {
    match side {
        Some(TrimWhereField::Leading) => "ltrim",
        Some(TrimWhereField::Trailing) => "rtrim",
        Some(TrimWhereField::Both) | None => "btrim",
    }
}

pub(super) fn take(term: &mut Term) -> Term {
    std::mem::replace(term, Literal::Null.into())
}

fn is_number(term: &Term) -> bool {
    term.kind().is_some_and(Type::is_number)
}

pub(super) fn is_count(term: &Term) -> bool {
    term.kind().is_none_or(Type::is_integer)
}

pub(crate) fn no_function(name: &str, arguments: &[Term]) -> Failure {
    let types: Vec<_> = arguments.iter().take(8).map(Term::family).collect();
    let message = format!("there is no function {name}({})", types.join(", "));
    Failure::new(SqlState::UNDEFINED_FUNCTION, message)
}
