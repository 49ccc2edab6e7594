//! Arrays, which only literals and parameters are. The plan has their elements, repeated until their
//! number is a power of two.

use oubliette_protocol::array_elements;
use oubliette_protocol::{Comparison, Element, Failure, Function, Result, SqlState, Type, Value};
use sqlparser::ast::{self, ArrayElemTypeDef, DataType};
use sqlparser::tokenizer::Span;

use super::{Binder, Literal, Resolution, Term, Typed, common_kind};
use crate::planner::Planner;
use crate::query::without_parentheses;
use crate::types::Declared;

/// The type of the elements, if `written` is that of an array.
pub(super) fn element_type(written: &DataType) -> Option<&DataType> {
    use ArrayElemTypeDef::{Qualified, SquareBracket};
    match written {
        DataType::Array(SquareBracket(element, _) | Qualified(element, _)) => Some(element),
        _ => None,
    }
}

impl Planner<'_> {
    /// The elements of `array`, or `None` if it is NULL. A parameter learns that they are like `beside`.
    pub(crate) fn elements(
        &mut self,
        array: Term,
        beside: Option<Type>,
    ) -> Result<Option<Vec<Literal>>> {
        let family = array.family();
        let elements: Vec<_> = match array.into_literal() {
            Some(Literal::Null | Literal::Constant(Value::Null, Type::Array(_))) => {
                return Ok(None);
            }
            Some(open @ Literal::Open(_)) => {
                let ty = Type::Array(Element::of(beside.unwrap_or(Type::Varchar(1))));
                return open.cast(ty).map(|_| None);
            }
            Some(Literal::String(text, span)) => strings(&text, span)?,
            Some(Literal::Text(Some(text))) => strings(&text, None)?,
            Some(Literal::Constant(Value::Array(values), Type::Array(element))) => {
                let literal =
                    |value| Literal::typed_argument(value, element.ty(), &self.session.zone);
                values.iter().map(literal).collect::<Result<_>>()?
            }
            _ => {
                let message = format!("expected an array of literals, found {family}");
                return Err(Failure::new(SqlState::TYPE_MISMATCH, message));
            }
        };
        self.charge(elements.len())?;
        Ok(Some(elements))
    }

    /// An array whose elements are each cast as `declared`.
    pub(super) fn cast_array(&mut self, array: Term, declared: Declared) -> Result<Term> {
        let ty = declared.widest();
        let elements = self.elements(array, Some(ty))?;
        let mut cast = |element: Literal| match self.cast(element.into(), declared)? {
            Term::Literal(literal) => literal.cast(Element::of(ty).ty()),
            Term::Computed(_) => Err(computed()),
        };
        let values = elements.map(|all| all.into_iter().map(&mut cast).collect()).transpose()?;
        let array = values.map_or(Value::Null, Value::Array);
        Ok(Literal::Constant(array, Type::Array(Element::of(ty))).into())
    }
}

impl Binder<'_, '_> {
    /// `ARRAY[...]` of literals.
    pub(super) fn array(&mut self, items: &[ast::Expr]) -> Result<Term> {
        let terms = self.bind_all(&Vec::from_iter(items))?;
        let mixed = || Failure::new(SqlState::TYPE_MISMATCH, "ARRAY cannot mix these types");
        let kind = common_kind(&terms, Resolution::Results).ok_or_else(mixed)?.check()?;
        let (element, zone) = (Element::of(kind), &self.planner.session.zone);
        let value =
            |term: Term| term.into_literal().ok_or_else(computed)?.cast_in(element.ty(), zone);
        let values = terms.into_iter().map(value).collect::<Result<_>>()?;
        Ok(Literal::Constant(Value::Array(values), Type::Array(element)).into())
    }

    /// `value COMPARISON ANY (array)`.
    pub(super) fn any_element(
        &mut self,
        value: &ast::Expr,
        comparison: Comparison,
        array: &ast::Expr,
    ) -> Result<Typed> {
        let (value, mut is_typed) = (self.bind(value)?, true);
        let items = match without_parentheses(array) {
            ast::Expr::Array(array) => Some(self.bind_all(&Vec::from_iter(&array.elem))?),
            _ => {
                let array = self.bind(array)?;
                is_typed = array.kind().is_some();
                let elements = self.planner.elements(array, value.kind())?;
                elements.map(|elements| elements.into_iter().map(Term::from).collect())
            }
        };
        // An array does not tell `TEXT`, whose last spaces count here, from `VARCHAR`.
        let is_doubtful = |item: &Term| matches!(item, Term::Literal(Literal::String(text, _)) if text.ends_with(' '));
        if is_typed
            && value.kind().is_some_and(Type::is_char)
            && items.iter().flatten().any(is_doubtful)
        {
            let failure =
                Failure::unsupported("comparing a CHAR with an array of texts that end in spaces");
            return Err(failure.with_help("cast the array to bpchar[], or the CHAR to TEXT"));
        }
        // Nothing is among no elements, not even NULL.
        let has_any = items.as_ref().is_none_or(|items| !items.is_empty());
        let items = items.filter(|_| has_any).unwrap_or_else(|| vec![Literal::Null.into()]);
        let padded = items.iter().cycle().take(items.len().next_power_of_two());
        let items = padded.map(|item| self.planner.copy(item)).collect::<Result<Vec<_>>>()?;
        let test = if comparison == Comparison::Equal {
            self.planner.is_in(value, items)?
        } else {
            let test = |item| {
                let value = self.planner.copy(&value)?;
                self.planner.compare(value, comparison, item)
            };
            Typed::call(Function::Or, items.into_iter().map(test).collect::<Result<_>>()?)?
        };
        Typed::call(Function::And, vec![test, self.planner.constant(has_any, Type::Boolean)?])
    }
}

fn computed() -> Failure {
    Failure::unsupported("an array of anything but literals and parameters")
}

/// The elements of an array that is written as one string.
fn strings(array: &str, span: Option<Span>) -> Result<Vec<Literal>> {
    let literal = |text: Option<String>| text.map_or(Literal::Null, |it| Literal::String(it, span));
    Ok(array_elements(array)?.into_iter().map(literal).collect())
}
