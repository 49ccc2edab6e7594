//! Calls of aggregates.

use oubliette_protocol::limits::MAX_COLUMNS;
use oubliette_protocol::{Aggregate, AggregateFunction, Expr, Failure, Function, Result};
use oubliette_protocol::{SqlState, Type};

use super::functions::{Arguments, no_function};
use super::{Binder, Detail, Literal, Term, Typed};
use crate::logical::ColumnId;

impl Binder<'_, '_> {
    pub(super) fn aggregate(
        &mut self,
        function: AggregateFunction,
        name: &str,
        arguments: Arguments<'_>,
    ) -> Result<Typed> {
        use AggregateFunction::{Count, Max, Min};
        if let Some(clause) = self.no_aggregates_in {
            let message = format!("the aggregate {name} is not allowed in {clause}");
            return Err(Failure::new(SqlState::GROUPING_ERROR, message));
        }
        self.no_aggregates_in = Some("another aggregate");
        let terms = arguments.exprs.map(|exprs| self.bind_all(&exprs)).transpose()?;
        let filter = arguments.filter.map(|test| self.condition(test, "FILTER")).transpose()?;
        self.no_aggregates_in = None;
        let distinct = arguments.distinct && !matches!(function, Min | Max);
        let Some(terms) = terms else {
            if function != Count || distinct {
                let message = format!("{name} cannot take * here");
                return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
            }
            let truth = filter.is_some().then(|| self.planner.constant(true, Type::Boolean));
            let argument = truth.map(|truth| self.only_where(filter, truth?)).transpose()?;
            return self.fold(Count, argument, false);
        };
        let failure = no_function(name, &terms);
        let Ok([term]) = <[Term; 1]>::try_from(terms) else { return Err(failure) };
        let value = self.planner.settle(term)?;
        let value = self.only_where(filter, value)?;
        let is_logical = matches!(name, "bool_and" | "bool_or" | "every");
        if function.result(value.ty).is_err() || (is_logical && value.ty != Type::Boolean) {
            return Err(failure);
        }
        match name {
            "avg" => self.average(value, distinct),
            _ => self.fold(function, Some(value), distinct),
        }
    }

    /// The sum over the count, which is zero only where the sum is NULL.
    fn average(&mut self, mut value: Typed, distinct: bool) -> Result<Typed> {
        let ty = if value.ty.is_float() { Type::Double } else { Type::AnyNumeric };
        if ty.is_float() {
            value = self.planner.convert(value.into(), ty)?;
        }
        let again = self.again(&value)?;
        let sum = self.fold(AggregateFunction::Sum, Some(value), distinct)?;
        let count = self.fold(AggregateFunction::Count, Some(again), distinct)?;
        Typed::call(Function::Divide, self.planner.convert_all(vec![sum.into(), count.into()], ty)?)
    }

    /// The column that stands for an aggregate which the engine computes.
    fn fold(
        &mut self,
        function: AggregateFunction,
        argument: Option<Typed>,
        distinct: bool,
    ) -> Result<Typed> {
        let ty = function.result(argument.as_ref().map_or(Type::Boolean, |value| value.ty))?;
        let detail = match (ty, &argument) {
            (Type::Numeric { .. }, Some(value)) => value.detail,
            (Type::Varchar(_), _) => Detail::TEXT,
            _ => Detail::default(),
        };
        let argument = argument.map(|value| value.expr);
        let id = self.share(Aggregate { function, argument, distinct }, ty)?;
        Ok(Typed { expr: Expr::Column(id), ty, detail })
    }

    /// `value` in the rows that pass `filter`, and in the others NULL, which aggregates leave out.
    fn only_where(&mut self, filter: Option<Typed>, value: Typed) -> Result<Typed> {
        let Some(filter) = filter else { return Ok(value) };
        let null = self.planner.convert(Literal::Null.into(), value.ty)?;
        Typed::call(Function::Case, vec![filter, value, null])
    }

    /// The column of `new` among the aggregates, which it joins unless it is there already.
    fn share(&mut self, new: Aggregate, ty: Type) -> Result<ColumnId> {
        let found = self.aggregates.iter().find(|(_, old)| match (&old.argument, &new.argument) {
            _ if (old.function, old.distinct) != (new.function, new.distinct) => false,
            (Some(a), Some(b)) => self.same(a, b),
            (a, b) => a == b,
        });
        if let Some((id, _)) = found {
            return Ok(*id);
        } else if self.aggregates.len() == MAX_COLUMNS {
            return Err(Failure::too_complex());
        }
        // Such an aggregate would be one of the query further out.
        if new.argument.as_ref().is_some_and(|it| self.planner.subqueries.reads_only_outer(it)) {
            return Err(Failure::unsupported("an aggregate of outer columns alone"));
        }
        let id = self.planner.columns.add(ty);
        self.aggregates.push((id, new));
        Ok(id)
    }

    /// Whether two expressions count as one. Each literal has a parameter of its own, so `==`
    /// never finds two literals equal.
    pub(crate) fn same(&self, a: &Expr, b: &Expr) -> bool {
        if self.match_literals { self.planner.parameters.same(a, b) } else { a == b }
    }
}
