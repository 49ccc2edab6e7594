//! Comparisons of rows, as in `(a, b) < (1, 2)`.

use oubliette_protocol::{Comparison, Failure, Function, Result, SqlState};
use sqlparser::ast;

use super::{Binder, Typed, plain_arguments};
use crate::logical::size;
use crate::names::function_name;
use crate::query::without_parentheses;

/// The fields of `(a, b)` or `ROW(a, b)`.
pub(crate) fn fields(value: &ast::Expr) -> Option<Vec<&ast::Expr>> {
    match without_parentheses(value) {
        ast::Expr::Tuple(fields) => Some(fields.iter().collect()),
        ast::Expr::Function(call) if function_name(&call.name).is_ok_and(|name| name == "row") => {
            plain_arguments(call).ok()
        }
        _ => None,
    }
}

/// The fields of two rows, side by side.
pub(super) fn pairs<'e>(
    left: &'e ast::Expr,
    right: &'e ast::Expr,
) -> Result<Vec<(&'e ast::Expr, &'e ast::Expr)>> {
    match fields(left).zip(fields(right)) {
        Some((left, right)) if left.len() == right.len() && !left.is_empty() => {
            Ok(left.into_iter().zip(right).collect())
        }
        Some(_) => {
            Err(Failure::new(SqlState::SYNTAX_ERROR, "the rows have unequal numbers of fields"))
        }
        None => Err(Failure::unsupported("a comparison of a row with anything but a row")),
    }
}

impl Binder<'_, '_> {
    /// The first pair of fields that is unequal, or has a NULL, decides an order.
    pub(super) fn compare_rows(
        &mut self,
        left: &ast::Expr,
        comparison: Comparison,
        right: &ast::Expr,
    ) -> Result<Typed> {
        use Comparison::{Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual};
        let pairs = pairs(left, right)?.into_iter();
        if matches!(comparison, Equal | NotEqual) {
            let equal = |(a, b)| {
                let (a, b) = (self.bind(a)?, self.bind(b)?);
                // A row before IN is bound again for each item of the list.
                let test = self.planner.compare(a, Equal, b)?;
                self.planner.charge(size(&test.expr)).map(|()| test)
            };
            let tests = pairs.map(equal).collect::<Result<_>>()?;
            return Typed::call(Function::And, tests)?.negated_if(comparison == NotEqual);
        }
        let mut later: Option<Typed> = None;
        for (a, b) in pairs.rev() {
            self.planner.charge_step()?;
            let (a, b) = (self.bind(a)?, self.bind(b)?);
            let mut test = |comparison| {
                let (a, b) = (self.planner.copy(&a)?, self.planner.copy(&b)?);
                self.planner.compare(a, comparison, b)
            };
            later = Some(match later {
                None => test(comparison)?,
                Some(later) => {
                    let is_below = matches!(comparison, Less | LessOrEqual);
                    let [strict, loose] =
                        if is_below { [Less, LessOrEqual] } else { [Greater, GreaterOrEqual] };
                    let order =
                        Typed::call(Function::Case, vec![test(Equal)?, later, test(strict)?])?;
                    // The first test stands alone so that an index can serve it.
                    Typed::call(Function::And, vec![test(loose)?, order])?
                }
            });
        }
        later.ok_or_else(Failure::too_complex)
    }
}
