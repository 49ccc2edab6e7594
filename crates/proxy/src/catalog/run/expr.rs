//! The values of expressions.

use oubliette_protocol::SqlState;

use super::Runner;
use crate::catalog::datum::{Datum, weight};
use crate::catalog::functions::Call;
use crate::catalog::plan::{Expr, Op, Slot};
use crate::fault::{Fault, Result};

/// A text or array that is smaller than this is too small to count.
const SMALL: usize = 256;
/// How many times larger the value of a cast or a call can be than what it is given.
const GROWTH: usize = 16;

impl Runner<'_> {
    pub(super) fn eval_all<'e>(
        &mut self,
        all: impl IntoIterator<Item = &'e Expr>,
    ) -> Result<Vec<Datum>> {
        all.into_iter().map(|it| self.eval(it)).collect()
    }

    /// Makes room for what is about to be made from `given`.
    fn allow(&mut self, given: &[Datum]) -> Result<()> {
        let bytes = weight(given);
        Ok(if bytes < SMALL { Ok(()) } else { self.budget.hold(bytes * GROWTH) }?)
    }

    pub(super) fn eval(&mut self, expr: &Expr) -> Result<Datum> {
        self.budget.work(0)?;
        let arguments = &expr.arguments[..];
        Ok(match &expr.op {
            Op::Constant(value) => value.clone(),
            Op::Parameter(at) => self.parameters.get(*at).cloned().into(),
            Op::Column(source, at) => self.current[*source].get(*at).cloned().into(),
            Op::Once(Slot(slot)) if let Some(value) = self.kept.get(slot) => value.clone(),
            Op::Once(Slot(slot)) => {
                let value = self.eval(&arguments[0])?;
                self.kept.insert(*slot, value.clone());
                value
            }
            Op::Cast => {
                let value = self.eval(&arguments[0])?;
                self.allow(std::slice::from_ref(&value))?;
                value.cast(arguments[0].ty, expr.ty, self.model)?
            }
            Op::And | Op::Or => {
                let decisive = expr.op == Op::Or;
                let mut result = Datum::from(!decisive);
                for argument in arguments {
                    match self.eval(argument)? {
                        Datum::Null => result = Datum::Null,
                        value if value.is_true() == decisive => return Ok(value),
                        _ => {}
                    }
                }
                result
            }
            Op::Not => match self.eval(&arguments[0])? {
                Datum::Null => Datum::Null,
                value => (!value.is_true()).into(),
            },
            Op::Same => (self.eval(&arguments[0])? == self.eval(&arguments[1])?).into(),
            Op::Compare(how) => {
                let (left, right) = (self.eval(&arguments[0])?, self.eval(&arguments[1])?);
                (!left.is_null() && !right.is_null()).then(|| how.holds(left.cmp(&right))).into()
            }
            Op::Any(how) => {
                let (value, array) = (self.eval(&arguments[0])?, self.eval(&arguments[1])?);
                self.budget.work(array.elements().len())?;
                let is_known = |it: &Datum| !it.is_null() && !value.is_null();
                let mut elements = array.elements().iter();
                match elements.clone().any(|it| is_known(it) && how.holds(value.cmp(it))) {
                    false if array.is_null() || !elements.all(is_known) => Datum::Null,
                    found => found.into(),
                }
            }
            Op::Case => {
                for arm in arguments.chunks(2) {
                    if arm.len() == 1 || self.eval(&arm[0])?.is_true() {
                        return self.eval(&arm[arm.len() - 1]);
                    }
                }
                Datum::Null
            }
            Op::Coalesce => {
                let mut values = arguments.iter().map(|it| self.eval(it));
                values.find(|it| !matches!(it, Ok(Datum::Null))).transpose()?.into()
            }
            Op::Array => {
                let elements = self.eval_all(arguments)?;
                Datum::Array(1, self.row(elements)?)
            }
            Op::Call(function) => {
                let values = self.eval_all(arguments)?;
                if function.is_strict && values.contains(&Datum::Null) {
                    return Ok(Datum::Null);
                }
                self.allow(&values)?;
                let value = (function.run)(&mut Call { runner: self, values: &values, expr })?;
                if value.as_str().len() >= SMALL {
                    self.budget.hold(value.weight())?;
                }
                value
            }
            Op::Exists(query) => (!self.query(&query.0)?.is_empty()).into(),
            Op::Rows(query) => Datum::array(self.query(&query.0)?.iter().map(|row| row[0].clone())),
            Op::Scalar(query) => match &self.query(&query.0)?[..] {
                [] => Datum::Null,
                [row] => row[0].clone(),
                _ => {
                    let message = "a subquery that is used as a value gave more than one row";
                    return Err(Fault::new(SqlState::CARDINALITY_VIOLATION, message));
                }
            },
        })
    }
}
