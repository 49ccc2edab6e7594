//! Comparisons, arithmetic and `CAST`, on bound operands.

use oubliette_protocol::limits::MAX_TEXT_WIDTH;
use oubliette_protocol::{Comparison, Expr, Failure, Function, Result};
use oubliette_protocol::{Range, SqlState, Type};

use super::interval::is_temporal;
use super::literal::{Literal, family};
use super::unify::{Resolution, common_kind, exact, filled_width, suits_fixed_point};
use super::{Detail, Term, Typed, bounds};
use crate::planner::Planner;
use crate::session::Zone;
use crate::types::Declared;

impl Planner<'_> {
    pub(crate) fn compare(
        &mut self,
        left: Term,
        comparison: Comparison,
        right: Term,
    ) -> Result<Typed> {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let symbol = match comparison {
            Equal => "=",
            NotEqual => "<>",
            Less => "<",
            LessOrEqual => "<=",
            Greater => ">",
            GreaterOrEqual => ">=",
        };
        let is_equality = matches!(comparison, Equal | NotEqual);
        for kind in [&left, &right].into_iter().filter_map(Term::kind) {
            if matches!(kind, Type::Json(_)) || (!kind.is_ordered() && !is_equality) {
                return Err(Failure::unsupported(format!("the operator {symbol} of {kind}")));
            }
        }
        let left = self.zoned_as(left, &right)?;
        let right = self.zoned_as(right, &left)?;
        let (value, comparison, literal) = match (left, right) {
            (Term::Computed(value), Term::Literal(literal))
                if bounds::applies(&value, &literal) =>
            {
                (value, comparison, literal)
            }
            (Term::Literal(literal), Term::Computed(value))
                if bounds::applies(&value, &literal) =>
            {
                (value, comparison.mirrored(), literal)
            }
            (left, right) => {
                let terms = vec![left, right];
                let kind = common_kind(&terms, Resolution::Operands)
                    .ok_or_else(|| no_operator(symbol, &terms))?;
                let operands = self.unify(terms, kind, Resolution::Operands)?;
                return Typed::call(Function::Compare(comparison), operands);
            }
        };
        let range = bounds::range(value.ty, comparison, &literal, &mut self.parameters)?;
        within(value, vec![range]).negated_if(comparison == NotEqual)
    }

    /// A literal time, with or without a zone as `other` is, wherever that changes no comparison.
    fn zoned_as(&mut self, term: Term, other: &Term) -> Result<Term> {
        use Type::{Date, Timestamp, Timestamptz};
        let ty = match (term.kind(), other.kind()) {
            _ if matches!(term, Term::Computed(_)) => return Ok(term),
            (None | Some(Date | Timestamp), Some(Timestamptz)) => Timestamptz,
            (Some(Timestamptz), Some(Date | Timestamp)) if self.session.zone.is_fixed() => {
                Timestamp
            }
            _ => return Ok(term),
        };
        self.cast(term, Declared::Exactly(ty))
    }

    /// `value IN (list)`. The literals share one test, and the rest are compared one by one.
    pub(crate) fn is_in(&mut self, value: Term, list: Vec<Term>) -> Result<Typed> {
        let (mut ranges, mut tests) = (Vec::new(), Vec::new());
        for item in self.unify_list(&value, list)? {
            match (&value, self.zoned_as(item, &value)?) {
                (Term::Computed(typed), Term::Literal(item)) if bounds::applies(typed, &item) => {
                    let parameters = &mut self.parameters;
                    ranges.push(bounds::range(typed.ty, Comparison::Equal, &item, parameters)?);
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

    /// PostgreSQL gives one type to the items of a list that read no column, if there are several.
    /// That changes the answer where it rounds them to a float, or decides about their spaces.
    fn unify_list(&mut self, value: &Term, list: Vec<Term>) -> Result<Vec<Term>> {
        let is_fixed =
            |term: &Term| !matches!(term, Term::Computed(it) if it.expr.reads_a_column());
        let fixed = list.iter().filter(|item| is_fixed(item));
        let declared =
            match common_kind([value].into_iter().chain(fixed.clone()), Resolution::Results) {
                _ if fixed.count() < 2 => return Ok(list),
                Some(kind) if kind.is_float() => Declared::Exactly(kind),
                Some(kind) if kind.is_char() => Declared::AnyChar,
                Some(kind) if kind.is_text() => Declared::Text,
                _ => return Ok(list),
            };
        let is_cast = |item: &Term| {
            is_fixed(item) && (item.kind().is_some() || matches!(declared, Declared::Exactly(_)))
        };
        let cast = |item| if is_cast(&item) { self.cast(item, declared) } else { Ok(item) };
        list.into_iter().map(cast).collect()
    }

    /// `+`, `-`, `*`, `/` or `%`, which `symbol` spells.
    pub(crate) fn arithmetic(
        &mut self,
        function: Function,
        symbol: &str,
        left: Term,
        right: Term,
    ) -> Result<Typed> {
        use Function::{Divide, Multiply, Remainder};
        if is_temporal(&left) || is_temporal(&right) {
            let result = self.time_arithmetic(function, symbol, [left, right])?;
            return self.settle(result);
        }
        let terms = vec![left, right];
        let operands = match (function, common_kind(&terms, Resolution::Operands)) {
            (Divide, Some(kind)) if kind.is_numeric() => {
                self.convert_all(terms, Type::AnyNumeric)?
            }
            (Multiply, Some(kind)) if kind.is_numeric() => self.factors(terms)?,
            (_, Some(kind)) if kind.is_number() && !(kind.is_float() && function == Remainder) => {
                self.unify(terms, kind, Resolution::Operands)?
            }
            _ => return Err(no_operator(symbol, &terms)),
        };
        Typed::call(function, operands)
    }

    /// The operands of a product of exact numbers, each at its own scale.
    fn factors(&mut self, terms: Vec<Term>) -> Result<Vec<Typed>> {
        let (terms, digits) = exact(terms)?;
        match digits.as_deref() {
            Some(&[(a, s), (b, t)]) if suits_fixed_point(a + b, s + t) => {
                let types = [Type::numeric(a, s), Type::numeric(b, t)];
                terms.into_iter().zip(types).map(|(term, ty)| self.convert(term, ty)).collect()
            }
            _ => self.convert_all(terms, Type::AnyNumeric),
        }
    }

    pub(crate) fn cast(&mut self, term: Term, declared: Declared) -> Result<Term> {
        let value = match (term, declared) {
            (term, Declared::Rounded(ty, digits)) => {
                let exact = self.cast(term, Declared::Exactly(ty))?;
                let rounded = self.round_seconds(exact, digits)?;
                let Term::Computed(mut rounded) = rounded else { return Ok(rounded) };
                rounded.detail.second_digits = Some(digits);
                return Ok(rounded.into());
            }
            (term, Declared::Exactly(ty @ (Type::Varchar(length) | Type::Char(length)))) => {
                return self.cut(term, ty, length);
            }
            (Term::Literal(literal), _) => {
                return cast_literal(literal, declared, &self.session.zone).map(Term::Literal);
            }
            (Term::Computed(value), _) => value,
        };
        let (ty, detail) = match (declared, value.ty.digits()) {
            (Declared::Exactly(ty) | Declared::Rounded(ty, _), _) => {
                (ty, Detail { is_declared: true, ..Detail::of(ty) })
            }
            (Declared::Unsized(ty), _) => {
                (ty.with_width(value.ty.payload_width() as u16), Detail::default())
            }
            (Declared::Text | Declared::AnyVarchar, _) => {
                let detail = Detail { is_text: matches!(declared, Declared::Text), ..Detail::TEXT };
                return Ok(Typed { detail, ..self.text(value.into())? }.into());
            }
            (Declared::AnyChar, _) => (Type::Bpchar(filled_width(value.ty)), Detail::default()),
            (Declared::AnyNumeric, Some((whole, scale))) => {
                (Type::numeric(whole, scale), Detail { is_declared: false, ..value.detail })
            }
            (Declared::AnyNumeric, None) => (Type::AnyNumeric, Detail::default()),
        };
        let from = value.ty;
        let value = if from.is_text() && !ty.is_text() { self.text(value.into())? } else { value };
        match self.convert(value.into(), ty) {
            Ok(typed) => Ok(Typed { detail, ..typed }.into()),
            Err(failure) if failure.state == SqlState::UNDEFINED_FUNCTION => Err(no_cast(from, ty)),
            Err(failure) => Err(failure),
        }
    }
}

fn cast_literal(literal: Literal, declared: Declared, zone: &Zone) -> Result<Literal> {
    let ty = match (declared, &literal) {
        (Declared::Exactly(ty) | Declared::Rounded(ty, _), _) => ty,
        (Declared::Unsized(ty), _) => {
            return Literal::constant(literal.cast(ty.with_width(MAX_TEXT_WIDTH))?, ty);
        }
        (Declared::Text, _) => return Literal::text(literal.to_text()?),
        (Declared::AnyVarchar, _) => Literal::text(literal.to_text()?)?.class()?,
        (Declared::AnyChar, _) => Type::Bpchar(filled_width(literal.class()?)),
        (Declared::AnyNumeric, Literal::Integer(text) | Literal::Decimal(text)) => {
            return Ok(Literal::Decimal(text.clone()));
        }
        (Declared::AnyNumeric, Literal::Constant(_, ty))
            if let Some((whole, scale)) = ty.digits() =>
        {
            match ty.is_integer() {
                true => Type::numeric(whole, scale),
                false => return Ok(literal),
            }
        }
        (Declared::AnyNumeric, _) => {
            return Literal::typed_argument(
                &literal.cast(Type::AnyNumeric)?,
                Type::AnyNumeric,
                zone,
            );
        }
    };
    Ok(Literal::Constant(literal.cast_in(ty, zone)?, ty))
}

fn within(value: Typed, ranges: Vec<Range>) -> Typed {
    Typed::new(Expr::Within { value: Box::new(value.expr), ranges }, Type::Boolean)
}

fn no_cast(from: Type, to: Type) -> Failure {
    Failure::unsupported(format!("a cast from {} to {}", family(from), family(to)))
}

pub(crate) fn no_operator(symbol: &str, operands: &[Term]) -> Failure {
    let types: Vec<_> = operands.iter().map(Term::family).collect();
    let message = format!("there is no operator {}", types.join(&format!(" {symbol} ")));
    Failure::new(SqlState::UNDEFINED_FUNCTION, message)
        .with_help("quote a string or a date, or convert one side with CAST")
}
