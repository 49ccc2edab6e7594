//! Comparisons, arithmetic, `LIKE` and `CAST`, on bound operands.

use std::collections::BTreeMap;

use oubliette_protocol::limits::MAX_PRECISION;
use oubliette_protocol::{ANY_CHARACTER, ANY_TEXT, Comparison, Expr, Failure, Function, Result};
use oubliette_protocol::{Range, SqlState, Type, Value};

use super::bounds;
use super::literal::{Literal, family, text_class};
use super::term::{Meeting, Term, Typed, common_kind};
use crate::planner::Planner;
use crate::types::Declared;

/// The scale at which a float becomes a `NUMERIC` of no stated precision.
const FLOAT_SCALE: u8 = 18;
/// A pattern that matches nothing, since UTF-8 never holds this byte.
const NO_MATCH: [u8; 1] = [0xFD];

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

    /// `text LIKE pattern`, or `ILIKE` if `any_case`.
    pub(crate) fn like(
        &mut self,
        text: Term,
        pattern: Term,
        escape: Option<char>,
        any_case: bool,
    ) -> Result<Typed> {
        let terms = [text, pattern];
        if !matches!(common_kind(&terms, Meeting::Operands), Some(Type::Varchar(_))) {
            return Err(no_operator("LIKE", &terms));
        }
        let [text, pattern] = terms;
        let mut text = self.settle(text)?;
        let mut pattern = match pattern.into_literal() {
            Some(Literal::String(pattern) | Literal::Constant(Value::Text(pattern), _)) => {
                Some(translate_pattern(&pattern, escape)?)
            }
            Some(_) => None,
            None => return Err(Failure::unsupported("a LIKE pattern that is not a literal")),
        };
        if any_case {
            text = Typed::call(Function::Lower, vec![text])?;
            pattern.iter_mut().for_each(|pattern| pattern.make_ascii_lowercase());
        }
        // A longer pattern than this needs more bytes than the text has.
        let longest = 2 * text.ty.payload_width() + 1;
        let class = text_class(pattern.as_ref().map_or(0, Vec::len).min(longest))?;
        let ty = Type::Varchar(class.payload_width().min(longest) as u16);
        let at = match pattern {
            Some(pattern) if pattern.len() <= longest => {
                self.parameters.push_payload(&pattern, ty)?
            }
            Some(_) => self.parameters.push_payload(&NO_MATCH, ty)?,
            None => self.parameters.push(&Value::Null, ty)?,
        };
        Typed::call(Function::Like, vec![text, Typed { expr: Expr::Parameter(at), ty, shown: 0 }])
    }

    pub(crate) fn cast(&mut self, term: Term, declared: Declared) -> Result<Term> {
        let value = match term {
            Term::Literal(literal) => return cast_literal(literal, declared).map(Term::Literal),
            Term::Computed(value) => value,
        };
        let (ty, shown) = match (declared, value.ty, value.ty.digits()) {
            (Declared::Exactly(ty), ..) => (ty, ty.digits().map_or(0, |(_, scale)| scale)),
            (Declared::AnyText, Type::Varchar(_), _) => (value.ty, 0),
            (Declared::AnyText, ..) => (text_class(0)?, 0),
            (Declared::AnyNumeric, _, Some((whole, scale))) => {
                (Type::numeric(whole, scale), value.shown)
            }
            (Declared::AnyNumeric, ..) => (Type::numeric(MAX_PRECISION, FLOAT_SCALE), 0),
        };
        let from = value.ty;
        match self.convert(value.into(), ty) {
            Ok(typed) => Ok(Typed { shown, ..typed }.into()),
            Err(_) => {
                Err(Failure::unsupported(format!("a cast from {} to {}", family(from), family(ty))))
            }
        }
    }
}

fn cast_literal(literal: Literal, declared: Declared) -> Result<Literal> {
    let ty = match (declared, &literal) {
        (Declared::Exactly(ty), _) => ty,
        (Declared::AnyText, Literal::String(text) | Literal::Constant(Value::Text(text), _)) => {
            text_class(text.len())?
        }
        (Declared::AnyText, _) => text_class(0)?,
        (Declared::AnyNumeric, Literal::Integer(text) | Literal::Decimal(text)) => {
            return Ok(Literal::Decimal(text.clone()));
        }
        (Declared::AnyNumeric, Literal::String(_)) => return literal.into_decimal(),
        (Declared::AnyNumeric, Literal::Constant(_, ty)) if !ty.is_float() => {
            let (whole, scale) = ty.digits().unwrap_or((MAX_PRECISION, FLOAT_SCALE));
            Type::numeric(whole, scale)
        }
        (Declared::AnyNumeric, _) => Type::numeric(MAX_PRECISION, FLOAT_SCALE),
    };
    Ok(Literal::Constant(
        match (declared, literal.cast(ty)?) {
            (Declared::AnyNumeric, Value::Numeric(number)) => number.trim(literal.shown()).into(),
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

/// Puts a pattern into the form that [`Function::Like`] takes.
fn translate_pattern(pattern: &str, escape: Option<char>) -> Result<Vec<u8>> {
    let (mut bytes, mut characters) = (Vec::new(), pattern.chars());
    while let Some(mut character) = characters.next() {
        match character {
            _ if Some(character) == escape => {
                character = characters.next().ok_or_else(|| {
                    let message = "a LIKE pattern must not end with its escape character";
                    Failure::new(SqlState::INVALID_ESCAPE, message)
                })?;
            }
            '%' | '_' => {
                let wild = if character == '%' { ANY_TEXT } else { ANY_CHARACTER };
                if wild != ANY_TEXT || bytes.last() != Some(&ANY_TEXT) {
                    bytes.push(wild);
                }
                continue;
            }
            _ => {}
        }
        bytes.extend(character.encode_utf8(&mut [0; 4]).bytes());
    }
    Ok(bytes)
}

pub(crate) fn no_operator(symbol: &str, operands: &[Term]) -> Failure {
    let types: Vec<_> = operands.iter().map(Term::family).collect();
    let message = format!("there is no operator {}", types.join(&format!(" {symbol} ")));
    Failure::new(SqlState::UNDEFINED_FUNCTION, message)
        .with_help("quote a string or a date, or convert one side with CAST")
}
