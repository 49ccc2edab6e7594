//! The mathematical functions. As in PostgreSQL, each computes in `NUMERIC` if it is given one and no
//! float, and otherwise in `DOUBLE PRECISION`.

use oubliette_protocol::{Comparison, Function, Math, Result, Type};
use sqlparser::ast;

use super::functions::{is_count, no_function, take};
use super::{Binder, Literal, Term, Typed};
use crate::names::refuse;
use crate::types::Declared;

#[rustfmt::skip]
pub(super) const FUNCTIONS: [&str; 14] = [
    "degrees", "div", "exp", "ln", "log", "log10", "pi", "pow", "power", "radians", "sign", "sqrt",
    "trunc", "width_bucket",
];

fn computed_in(terms: &[Term]) -> Type {
    let has = |test: fn(Type) -> bool| terms.iter().filter_map(Term::kind).any(test);
    if has(Type::is_numeric) && !has(Type::is_float) { Type::AnyNumeric } else { Type::Double }
}

fn integer(text: &str) -> Term {
    Literal::Integer(text.into()).into()
}

impl Binder<'_, '_> {
    /// One of [`FUNCTIONS`].
    pub(super) fn math(&mut self, name: &str, mut terms: Vec<Term>) -> Result<Term> {
        let (failure, mut ty) = (no_function(name, &terms), computed_in(&terms));
        if !terms.iter().all(|term| term.kind().is_none_or(Type::is_number)) {
            return Err(failure);
        }
        let is_exact = !terms.iter().filter_map(Term::kind).any(Type::is_float);
        let double = |number: f64| Term::from(Literal::Constant(number.into(), Type::Double));
        let function = match (name, &mut terms[..]) {
            ("pi", []) => return Ok(double(std::f64::consts::PI)),
            ("degrees" | "radians", [angle]) => {
                let function =
                    if name == "degrees" { Function::Divide } else { Function::Multiply };
                let operands = vec![take(angle), double(1_f64.to_radians())];
                return Typed::call(function, self.planner.convert_all(operands, Type::Double)?)
                    .map(Term::from);
            }
            ("sign", [value]) => return self.sign(take(value), ty),
            ("div", [a, b]) if is_exact => {
                let (a_again, b_again) = (self.planner.copy(a)?, self.planner.copy(b)?);
                let rest = self.planner.convert_all(vec![a_again, b_again], Type::AnyNumeric)?;
                let [a, b] = [a, b].map(|term| self.planner.convert(take(term), Type::AnyNumeric));
                let multiple = Typed::call(
                    Function::Subtract,
                    vec![a?, Typed::call(Function::Remainder, rest)?],
                )?;
                return self.math(
                    "trunc",
                    vec![Typed::call(Function::Divide, vec![multiple, b?])?.into()],
                );
            }
            ("trunc", [value]) if ty.is_numeric() => {
                return self.round(take(value), integer("0"), true).map(Term::from);
            }
            ("trunc", [value, digits]) if is_exact && is_count(digits) => {
                return self.round(take(value), take(digits), true).map(Term::from);
            }
            ("width_bucket", [_, _, _, count]) if is_count(count) => {
                let count = self.planner.convert(take(count), Type::Int)?;
                terms.pop();
                let operands = [self.planner.convert_all(terms, ty)?, vec![count]].concat();
                return Typed::call(Function::Math(Math::WidthBucket), operands).map(Term::from);
            }
            ("trunc", [_]) => Math::Trunc,
            ("sqrt", [_]) => Math::Sqrt,
            ("exp", [_]) => Math::Exp,
            ("ln", [_]) => Math::Ln,
            ("pow" | "power", [_, _]) => Math::Power,
            ("log" | "log10", [_]) => {
                terms.splice(..0, ty.is_numeric().then(|| integer("10")));
                Math::Log
            }
            ("log", [_, _]) if is_exact => {
                ty = Type::AnyNumeric;
                Math::Log
            }
            _ => return Err(failure),
        };
        Typed::call(Function::Math(function), self.planner.convert_all(terms, ty)?).map(Term::from)
    }

    /// `base ^ exponent`.
    pub(super) fn power(&mut self, base: Term, exponent: &ast::Expr) -> Result<Term> {
        let mut unsigned = exponent;
        while let ast::Expr::UnaryOp { expr, .. } = unsigned {
            unsigned = expr;
        }
        // The parser has read `a ^ -b ^ c` from the right.
        let is_chain = matches!(unsigned, ast::Expr::BinaryOp { .. });
        refuse(&[(is_chain, "a sign inside a run of ^, without parentheses,")])?;
        let exponent = self.bind(exponent)?;
        self.math("power", vec![base, exponent])
    }

    fn sign(&mut self, value: Term, ty: Type) -> Result<Term> {
        let value = match value.kind() {
            Some(_) => value,
            None => self.planner.cast(value, Declared::Exactly(ty))?,
        };
        let mut holds = |comparison, bound: Term| {
            let value = self.planner.copy(&value)?;
            let test = self.planner.compare(value, comparison, bound)?;
            self.planner.convert(test.into(), Type::Int)
        };
        let sides =
            vec![holds(Comparison::Greater, integer("0"))?, holds(Comparison::Less, integer("0"))?];
        let mut sign = Typed::call(Function::Subtract, sides)?;
        // NaN is greater than zero, and yet has no sign.
        if value.kind().is_some_and(Type::is_float) {
            let is_nan =
                holds(Comparison::Equal, Literal::Constant(f64::NAN.into(), Type::Double).into())?;
            sign = Typed::call(Function::Subtract, vec![sign, is_nan])?;
        }
        let declared = if ty.is_numeric() { Declared::AnyNumeric } else { Declared::Exactly(ty) };
        self.planner.cast(sign.into(), declared)
    }
}
