//! Calls of aggregates.

use oubliette_protocol::limits::MAX_COLUMNS;
use oubliette_protocol::{Aggregate, AggregateFunction, Expr, Failure, Function, Result};
use oubliette_protocol::{SqlState, Type};

use super::functions::{Arguments, no_function};
use super::{Binder, Literal, Term, Typed};

impl Binder<'_, '_> {
    pub(super) fn aggregate(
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
        let filter = arguments.filter.map(|test| self.condition(test, "FILTER")).transpose()?;
        self.no_aggregates_in = None;
        let distinct = arguments.distinct && !matches!(function, Min | Max);
        let (argument, ty, shown) = match terms {
            None if function == Count && !distinct => {
                let truth = filter.is_some().then(|| self.planner.constant(true, Type::Boolean));
                let argument = truth.map(|truth| self.only_where(filter, truth?)).transpose()?;
                (argument.map(|argument| argument.expr), Type::BigInt, 0)
            }
            None => {
                return Err(Failure::new(
                    SqlState::SYNTAX_ERROR,
                    format!("{name} cannot take * here"),
                ));
            }
            Some(terms) => {
                let failure = no_function(name, &terms);
                let Ok([term]) = <[Term; 1]>::try_from(terms) else { return Err(failure) };
                let value = self.planner.settle(term)?;
                let Typed { expr, ty, shown } = self.only_where(filter, value)?;
                if matches!(name, "bool_and" | "bool_or" | "every") && ty != Type::Boolean {
                    return Err(failure);
                }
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

    /// `value` in the rows that pass `filter`, and in the others NULL, which aggregates leave out.
    fn only_where(&mut self, filter: Option<Typed>, value: Typed) -> Result<Typed> {
        let Some(filter) = filter else { return Ok(value) };
        let null = self.planner.convert(Literal::Null.into(), value.ty)?;
        Typed::call(Function::Case, vec![filter, value, null])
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
