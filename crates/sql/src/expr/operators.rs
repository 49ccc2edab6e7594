//! Comparisons, arithmetic and `CAST`, on bound operands.

use std::collections::BTreeMap;

use oubliette_protocol::limits::MAX_PRECISION;
use oubliette_protocol::{Comparison, Expr, Failure, Function, Result};
use oubliette_protocol::{Range, SqlState, Type, Value};

use super::bounds;
use super::literal::{Literal, family};
use super::term::{Meeting, Term, Typed, common_kind};
use crate::planner::Planner;
use crate::types::Declared;

/// The scale at which a float becomes a `NUMERIC` of no stated precision.
const FLOAT_SCALE: u8 = 18;

impl Planner<'_> {
    pub(crate) fn compare(
        &mut self,
        left: Term,
        comparison: Comparison,
        right: Term,
    ) -> Result<Typed> {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let (symbol, mirrored) = match comparison {
            Equal => ("=", Equal),
            NotEqual => ("<>", NotEqual),
            Less => ("<", Greater),
            LessOrEqual => ("<=", GreaterOrEqual),
            Greater => (">", Less),
            GreaterOrEqual => (">=", LessOrEqual),
        };
        let (value, comparison, literal) = match (left, right) {
            (Term::Computed(value), Term::Literal(literal))
                if bounds::applies(value.ty, &literal) =>
            {
                (value, comparison, literal)
            }
            (Term::Literal(literal), Term::Computed(value))
                if bounds::applies(value.ty, &literal) =>
            {
                (value, mirrored, literal)
            }
            (left, right) => {
                let terms = vec![left, right];
                let kind = common_kind(&terms, Meeting::Operands)
                    .ok_or_else(|| no_operator(symbol, &terms))?;
                let operands = self.unify(terms, kind, Meeting::Operands)?;
                return Typed::call(Function::Compare(comparison), operands);
            }
        };
        let range = bounds::range(value.ty, comparison, &literal, &mut self.parameters)?;
        within(value, vec![range]).negated_if(comparison == NotEqual)
    }

    /// `value IN (list)`. The literals share one test, and the rest are compared one by one.
    pub(crate) fn is_in(&mut self, value: Term, list: Vec<Term>) -> Result<Typed> {
        let (mut ranges, mut tests) = (Vec::new(), Vec::new());
        let several = list.len() > 1;
        for item in list {
            match (&value, item) {
                (Term::Computed(Typed { ty, .. }), Term::Literal(mut item))
                    if bounds::applies(*ty, &item) =>
                {
                    // PostgreSQL rounds a list of numerals to REAL, though not a single one.
                    if several && *ty == Type::Real && item.kind() != Some(Type::Double) {
                        item = Literal::Constant(item.cast(Type::Real)?, Type::Real);
                    }
                    ranges.push(bounds::range(
                        *ty,
                        Comparison::Equal,
                        &item,
                        &mut self.parameters,
                    )?);
                }
                (_, item) => {
                    let value = self.copy(&value)?;
                    tests.push(self.compare(value, Comparison::Equal, item)?);
                }
            }
        }
        if let (Term::Computed(value), false) = (value, ranges.is_empty()) {
            tests.insert(0, within(value, ranges));
        }
        match <[Typed; 1]>::try_from(tests) {
            Ok([test]) => Ok(test),
            Err(tests) => Typed::call(Function::Or, tests),
        }
    }

    /// Flattens the ANDs of a filter, and merges the single ranges on each column into the first.
    /// That may turn false into NULL, which a filter treats alike.
    pub(crate) fn simplify_filter(&mut self, condition: Expr) -> Expr {
        let Expr::Call(Function::And, mut pending) = condition else { return condition };
        pending.reverse();
        let (mut kept, mut ranged) = (Vec::new(), BTreeMap::new());
        while let Some(mut part) = pending.pop() {
            if let Expr::Call(Function::And, parts) = part {
                pending.extend(parts.into_iter().rev());
                continue;
            }
            let earlier = column_range(&mut part).and_then(|(column, range)| {
                let first = *ranged.entry(column).or_insert(kept.len());
                Some((column_range(kept.get_mut(first)?)?.1, *range))
            });
            match earlier {
                Some((first, range)) => bounds::intersect(first, range, &mut self.parameters),
                None => kept.push(part),
            }
        }
        <[Expr; 1]>::try_from(kept)
            .map_or_else(|kept| Expr::Call(Function::And, kept), |[only]| only)
    }

    /// `+`, `-`, `*`, `/` or `%`, which `symbol` spells.
    pub(crate) fn arithmetic(
        &mut self,
        function: Function,
        symbol: &str,
        left: Term,
        right: Term,
    ) -> Result<Typed> {
        use Function::{Add, Divide, Multiply, Remainder, Subtract};
        let is_days = |term: &Term| term.kind().is_some_and(Type::is_integer);
        let is_date = |term: &Term| term.kind() == Some(Type::Date);
        if function == Add && is_days(&left) && is_date(&right) {
            return self.arithmetic(function, symbol, right, left);
        }
        if matches!(function, Add | Subtract) && is_date(&left) && is_days(&right) {
            let operands = vec![self.settle(left)?, self.convert(right, Type::BigInt)?];
            return Typed::call(function, operands);
        }
        let terms = vec![left, right];
        let operands = match (function, common_kind(&terms, Meeting::Operands)) {
            (Multiply | Divide, Some(Type::Numeric { .. })) => {
                let own_scale = |term: Term| {
                    let (term, (whole, scale)) = term.exact()?;
                    self.convert(term, Type::numeric(whole, scale))
                };
                terms.into_iter().map(own_scale).collect::<Result<_>>()?
            }
            (Subtract, Some(Type::Date)) => self.unify(terms, Type::Date, Meeting::Operands)?,
            (Subtract, Some(Type::Timestamp)) => {
                return Err(Failure::unsupported(
                    "subtracting timestamps, which gives an INTERVAL,",
                ));
            }
            (_, Some(kind)) if kind.is_number() && !(kind.is_float() && function == Remainder) => {
                self.unify(terms, kind, Meeting::Operands)?
            }
            _ => return Err(no_operator(symbol, &terms)),
        };
        Typed::call(function, operands)
    }

    pub(crate) fn cast(&mut self, term: Term, declared: Declared) -> Result<Term> {
        let value = match term {
            Term::Literal(literal) => return cast_literal(literal, declared).map(Term::Literal),
            Term::Computed(value) => value,
        };
        let (ty, shown) = match (declared, value.ty, value.ty.digits()) {
            (Declared::Exactly(ty), ..) => (ty, ty.digits().map_or(0, |(_, scale)| scale)),
            (Declared::AnyText, ..) => return self.text(value.into()).map(Term::from),
            (Declared::AnyNumeric, _, Some((whole, scale))) => {
                (Type::numeric(whole, scale), value.shown)
            }
            (Declared::AnyNumeric, ..) => (Type::numeric(MAX_PRECISION, FLOAT_SCALE), 0),
        };
        let from = value.ty;
        let value = if from.is_text() && !ty.is_text() { self.text(value.into())? } else { value };
        match self.convert(value.into(), ty) {
            Ok(typed) => Ok(Typed { shown, ..typed }.into()),
            Err(failure) if failure.state == SqlState::UNDEFINED_FUNCTION => Err(no_cast(from, ty)),
            Err(failure) => Err(failure),
        }
    }
}

fn cast_literal(literal: Literal, declared: Declared) -> Result<Literal> {
    let ty = match (declared, &literal) {
        (Declared::Exactly(ty), _) => ty,
        (Declared::AnyText, _) => return Literal::text(literal.to_text()?),
        (Declared::AnyNumeric, Literal::Integer(text) | Literal::Decimal(text)) => {
            return Ok(Literal::Decimal(text.clone()));
        }
        (Declared::AnyNumeric, Literal::String(text) | Literal::Constant(Value::Text(text), _)) => {
            return Literal::String(text.clone()).into_decimal();
        }
        (Declared::AnyNumeric, Literal::Constant(_, ty)) if !ty.is_float() => {
            let (whole, scale) = ty.digits().unwrap_or((MAX_PRECISION, FLOAT_SCALE));
            Type::numeric(whole, scale)
        }
        (Declared::AnyNumeric, _) => Type::numeric(MAX_PRECISION, FLOAT_SCALE),
    };
    Ok(Literal::Constant(
        match (declared, literal.cast(ty)?) {
            (Declared::AnyNumeric, Value::Numeric(number)) => number.trim(literal.shown()).into(),
            (Declared::Exactly(Type::Char(_)), Value::Text(text)) => {
                text.trim_end_matches(' ').into()
            }
            (_, value) => value,
        },
        ty,
    ))
}

fn within(value: Typed, ranges: Vec<Range>) -> Typed {
    Typed {
        expr: Expr::Within { value: Box::new(value.expr), ranges },
        ty: Type::Boolean,
        shown: 0,
    }
}

/// The column and the range of a test of one column against one range.
fn column_range(expr: &mut Expr) -> Option<(usize, &mut Range)> {
    let Expr::Within { value, ranges } = expr else { return None };
    match (&**value, &mut ranges[..]) {
        (Expr::Column(column), [range]) => Some((*column, range)),
        _ => None,
    }
}

pub(super) fn no_cast(from: Type, to: Type) -> Failure {
    let failure = Failure::unsupported(format!("a cast from {} to {}", family(from), family(to)));
    match (from.is_float() && to.is_text()) || (from.is_text() && to.is_float()) {
        true => failure.with_help("cast it to NUMERIC first"),
        false => failure,
    }
}

pub(crate) fn no_operator(symbol: &str, operands: &[Term]) -> Failure {
    let types: Vec<_> = operands.iter().map(Term::family).collect();
    let message = format!("there is no operator {}", types.join(&format!(" {symbol} ")));
    Failure::new(SqlState::UNDEFINED_FUNCTION, message)
        .with_help("quote a string or a date, or convert one side with CAST")
}
