//! Variances, covariances and regressions, by PostgreSQL's formulas.

use oubliette_protocol::AggregateFunction::{Count, Max, Sum};
use oubliette_protocol::Function::{And, Case, Divide, IsNull, Multiply, Subtract};
use oubliette_protocol::{Comparison, Function, Math, Result, Type, WindowFunction};

use super::ordered::in_groups;
use super::{CallSyntax, Taken, call};
use crate::expr::functions::no_function;
use crate::expr::{Binder, Term, Typed};
use crate::query::Window;

pub(super) const OF_ONE: &str = "variance var_samp var_pop stddev stddev_samp stddev_pop";
pub(super) const OF_TWO: &str = "corr covar_samp covar_pop regr_count regr_avgx regr_avgy \
    regr_sxx regr_syy regr_sxy regr_slope regr_intercept regr_r2";

impl Binder<'_, '_> {
    /// One of those that are [`OF_ONE`] value.
    pub(super) fn variance(&mut self, syntax: &CallSyntax<'_>, taken: Taken<'_>) -> Result<Typed> {
        let (Taken { terms, filter, over, .. }, name) = (taken, &*syntax.name);
        let value = match &terms[..] {
            [value] if value.kind().is_some_and(Type::is_number) => {
                self.planner.settle(value.clone())?
            }
            _ => return Err(no_function(name, &terms)),
        };
        let mut value = self.only_where(filter.as_ref(), value)?;
        if syntax.distinct {
            value = self.once_each(&in_groups(vec![(value.clone(), false, false)]), value)?;
        }
        let count = self.aggregate_column(over, Count, Some(&value), false)?;
        let is_sample = !name.ends_with("_pop");
        let variance = if value.ty.is_float() {
            let value = self.double(&value)?;
            let squares = self.comoment(over, [&value, &value])?;
            self.per_row(&squares, &count, is_sample)?
        } else {
            self.exact_variance(over, &value, &count, is_sample)?
        };
        if name.starts_with("stddev") { root(&variance) } else { Ok(variance) }
    }

    fn exact_variance(
        &mut self,
        over: Option<&Window>,
        value: &Typed,
        count: &Typed,
        is_sample: bool,
    ) -> Result<Typed> {
        // The sum of squares of a wide type could outgrow the 38 digits of fixed point.
        let ty = match value.ty.digits() {
            Some((whole, scale)) if whole + scale <= 14 => Type::numeric(whole, scale),
            _ => Type::AnyNumeric,
        };
        let wide = self.planner.convert(value.clone().into(), ty)?;
        let squares =
            self.aggregate_column(over, Sum, Some(&call(Multiply, [&wide, &wide])?), false)?;
        let sum = self.aggregate_column(over, Sum, Some(value), false)?;
        let one = self.planner.constant(i32::from(is_sample), Type::BigInt)?;
        let pairs = call(Multiply, [count, &call(Subtract, [count, &one])?])?;
        let terms = [squares, sum, count.clone(), self.unless_zero(&pairs)?].map(Term::from);
        let all = self.planner.convert_all(terms.into(), Type::AnyNumeric)?;
        let [squares, sum, count, pairs] = [0, 1, 2, 3].map(|at| &all[at]);
        let spread =
            call(Subtract, [&call(Multiply, [count, squares])?, &call(Multiply, [sum, sum])?])?;
        // A spread of zero gives a zero that has no digits after the point.
        let is_flat = self.compare_with(&spread, Comparison::Equal, 0)?;
        let is_flat = call(And, [&is_flat, &call(IsNull, [pairs])?.negated_if(true)?])?;
        let zero = self.planner.constant(0, Type::AnyNumeric)?;
        call(Case, [&is_flat, &zero, &call(Divide, [&spread, pairs])?])
    }

    /// One of those that are [`OF_TWO`] values.
    pub(super) fn regression(&mut self, name: &str, taken: Taken<'_>) -> Result<Typed> {
        let Taken { terms, filter, over, .. } = taken;
        if terms.len() != 2 || !terms.iter().all(|term| term.kind().is_none_or(Type::is_number)) {
            return Err(no_function(name, &terms));
        }
        let both = self.planner.convert_all(terms, Type::Double)?;
        let lacks_one =
            call(Function::Or, [&call(IsNull, [&both[0]])?, &call(IsNull, [&both[1]])?])?;
        let counts =
            Typed::call(And, filter.into_iter().chain([lacks_one.negated_if(true)?]).collect())?;
        let y = self.only_where(Some(&counts), both[0].clone())?;
        let x = self.only_where(Some(&counts), both[1].clone())?;
        // The columns that no formula reads are pruned.
        let count = self.aggregate_column(over, Count, Some(&x), false)?;
        let (sum_x, sum_y) = (
            self.aggregate_column(over, Sum, Some(&x), false)?,
            self.aggregate_column(over, Sum, Some(&y), false)?,
        );
        let (xx, yy) = (self.comoment(over, [&x, &x])?, self.comoment(over, [&y, &y])?);
        let (xy, spread) = (self.comoment(over, [&x, &y])?, self.unless_zero(&xx)?);
        match name {
            "regr_count" => Ok(count),
            "regr_sxx" => Ok(xx),
            "regr_syy" => Ok(yy),
            "regr_sxy" => Ok(xy),
            "regr_avgx" => self.per_row(&sum_x, &count, false),
            "regr_avgy" => self.per_row(&sum_y, &count, false),
            "covar_pop" | "covar_samp" => self.per_row(&xy, &count, name == "covar_samp"),
            "regr_slope" => call(Divide, [&xy, &spread]),
            "regr_intercept" => {
                let explained = call(Divide, [&call(Multiply, [&sum_x, &xy])?, &spread])?;
                self.per_row(&call(Subtract, [&sum_y, &explained])?, &count, false)
            }
            "regr_r2" => {
                let (is_flat, one) = (
                    self.compare_with(&yy, Comparison::Equal, 0)?,
                    self.planner.constant(1, Type::Double)?,
                );
                let share =
                    call(Divide, [&call(Multiply, [&xy, &xy])?, &call(Multiply, [&spread, &yy])?])?;
                let varies = self.compare_with(&xx, Comparison::NotEqual, 0)?;
                self.only_where(Some(&varies), call(Case, [&is_flat, &one, &share])?)
            }
            _ => {
                let both = call(Multiply, [&spread, &self.unless_zero(&yy)?])?;
                call(Divide, [&xy, &root(&both)?])
            }
        }
    }

    fn comoment(&mut self, over: Option<&Window>, pair: [&Typed; 2]) -> Result<Typed> {
        match over {
            Some(window) => self.over_window(window, WindowFunction::Comoment, &pair),
            None => {
                let each =
                    self.over_window(&in_groups(Vec::new()), WindowFunction::Comoment, &pair)?;
                self.aggregate_column(None, Max, Some(&each), false)
            }
        }
    }

    /// A `total` over the `count` of its rows, or over one less for a sample. That may be NULL.
    fn per_row(&mut self, total: &Typed, count: &Typed, is_sample: bool) -> Result<Typed> {
        let rows = if is_sample { self.less_one(count) } else { self.double(count) }?;
        call(Divide, [total, &self.unless_zero(&rows)?])
    }
}

/// The square root. That of an exact number has the same scale, which `SQRT` would not give it.
fn root(value: &Typed) -> Result<Typed> {
    call(Function::Math(if value.ty.is_float() { Math::Sqrt } else { Math::SqrtAtScale }), [value])
}
