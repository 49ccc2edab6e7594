//! Calls of aggregates, over groups or over windows.

mod frames;
mod ordered;
mod statistics;
mod syntax;
mod windows;

use oubliette_protocol::limits::MAX_COLUMNS;
use oubliette_protocol::{Aggregate, AggregateFunction, Comparison, Expr, Failure, Function};
use oubliette_protocol::{Result, SqlState, Type, WindowFunction};
use sqlparser::ast;

use super::functions::no_function;
use super::{Binder, Detail, Term, Typed};
use crate::logical::{ColumnId, column};
use crate::names::{function_name, refuse};
use crate::parse::is_among;
use crate::query::{OrderKey, SERIES, Window};
use syntax::CallSyntax;
pub(crate) use syntax::plain_arguments;
use windows::WINDOWING_ERROR;
pub(crate) use windows::Windows;

const PLAIN: &str = "count sum avg min max bool_and bool_or every";
const WITHIN_GROUP: &str = "percentile_cont percentile_disc mode";

/// What an aggregate takes in.
struct Taken<'w> {
    terms: Vec<Term>,
    filter: Option<Typed>,
    order: Vec<OrderKey>,
    over: Option<&'w Window>,
}

/// Applies `function` to copies of its operands.
pub(crate) fn call<const N: usize>(function: Function, operands: [&Typed; N]) -> Result<Typed> {
    Typed::call(function, operands.map(Typed::clone).into())
}

impl Binder<'_, '_> {
    /// The value of `function`, if it is an aggregate, a window function, `GROUPING` or a series.
    pub(super) fn aggregate_or_window(
        &mut self,
        function: &ast::Function,
    ) -> Result<Option<Typed>> {
        use statistics::{OF_ONE, OF_TWO};
        let name = function_name(&function.name)?;
        if name == SERIES {
            return self.series_in_list(function).map(Some);
        }
        let kinds =
            [PLAIN, WITHIN_GROUP, OF_ONE, OF_TWO, windows::FUNCTIONS, "string_agg grouping"];
        if !kinds.iter().any(|names| names.split(' ').any(|known| known == name)) {
            return Ok(None);
        }
        let syntax = CallSyntax::read(function)?;
        self.check_clauses(&syntax)?;
        // No window function can lie within any of these, and no aggregate within another.
        let outer = (std::mem::take(&mut self.windows.are_allowed), self.no_aggregates_in);
        let window = syntax.over.map(|over| self.over(over)).transpose()?;
        if window.is_none() {
            self.no_aggregates_in = Some("another aggregate");
        }
        let value = match &window {
            Some(window) if is_among(&name, windows::FUNCTIONS) => {
                self.window_function(&syntax, window)
            }
            _ => self.aggregate(&syntax, window.as_ref()),
        };
        (self.windows.are_allowed, self.no_aggregates_in) = outer;
        value.map(Some)
    }

    fn series_in_list(&mut self, function: &ast::Function) -> Result<Typed> {
        let terms = self.bind_all(&plain_arguments(function)?)?;
        refuse(&[
            (!self.windows.are_allowed, "generate_series outside FROM and the select list"),
            (self.windows.series.is_some(), "a second generate_series in a select list"),
        ])?;
        let series = self.planner.series(terms)?;
        self.windows.series = Some(series.rows);
        Ok(series.value)
    }

    /// Fails if the call lacks a clause that its function needs, or has one that it cannot take.
    fn check_clauses(&self, call: &CallSyntax<'_>) -> Result<()> {
        let (name, has_window) = (&*call.name, call.over.is_some());
        let is_ordered = !call.within_group.is_empty();
        refuse(&[
            (is_ordered && is_among(name, windows::FUNCTIONS), "a rank WITHIN GROUP"),
            (has_window && is_ordered, "OVER after WITHIN GROUP"),
            (has_window && call.distinct, "DISTINCT in a window function"),
            (
                has_window && !call.order.is_empty(),
                "ORDER BY in the arguments of a window function",
            ),
            (name != "string_agg" && !call.order.is_empty(), "ORDER BY in this aggregate"),
            (call.distinct && is_among(name, statistics::OF_TWO), "DISTINCT in this aggregate"),
        ])?;
        let (state, message) = match self.no_aggregates_in {
            _ if is_among(name, windows::FUNCTIONS) && !has_window => {
                (SqlState::WRONG_OBJECT_TYPE, format!("the window function {name} needs OVER"))
            }
            _ if is_ordered != is_among(name, WITHIN_GROUP) => {
                let need = if is_ordered { "cannot take" } else { "needs" };
                (SqlState::WRONG_OBJECT_TYPE, format!("{name} {need} WITHIN GROUP"))
            }
            _ if call.exprs.is_none() && (name != "count" || call.distinct) => {
                (SqlState::SYNTAX_ERROR, format!("{name} cannot take * here"))
            }
            _ if (is_ordered && call.distinct)
                || (name == "grouping"
                    && (has_window || call.distinct || call.filter.is_some())) =>
            {
                (SqlState::SYNTAX_ERROR, format!("syntax error: {name} cannot take this clause"))
            }
            _ if has_window && !self.windows.are_allowed => {
                let message = "a window function can stand only in the select list or in ORDER BY, \
                    and not within another or within an aggregate";
                (WINDOWING_ERROR, message.to_owned())
            }
            Some(clause) if !has_window => (
                SqlState::GROUPING_ERROR,
                format!("the aggregate {name} is not allowed in {clause}"),
            ),
            _ => return Ok(()),
        };
        Err(Failure::new(state, message))
    }

    fn aggregate(&mut self, syntax: &CallSyntax<'_>, over: Option<&Window>) -> Result<Typed> {
        let terms = self.bind_all(syntax.exprs.as_deref().unwrap_or_default())?;
        let filter = syntax.filter.map(|test| self.condition(test, "FILTER")).transpose()?;
        let order = [self.order(syntax.order)?, self.order(syntax.within_group)?].concat();
        let computed = terms.iter().filter_map(|term| match term {
            Term::Computed(value) => Some(value),
            Term::Literal(_) => None,
        });
        let read = computed.chain(&filter).chain(order.iter().map(|key| &key.0));
        let read = Expr::Call(Function::And, read.map(|value| value.expr.clone()).collect());
        // Such an aggregate would be one of the query further out.
        let is_outer = over.is_none() && self.planner.subqueries.reads_only_outer(&read);
        refuse(&[(is_outer, "an aggregate of outer columns alone")])?;
        let taken = Taken { terms, filter, order, over };
        match &*syntax.name {
            "grouping" => self.grouping(taken.terms),
            "string_agg" => self.string_agg(syntax, taken),
            name if is_among(name, WITHIN_GROUP) => self.within_group(name, taken),
            name if is_among(name, statistics::OF_ONE) => self.variance(syntax, taken),
            name if is_among(name, statistics::OF_TWO) => self.regression(name, taken),
            _ => self.plain(syntax, taken),
        }
    }

    fn plain(&mut self, syntax: &CallSyntax<'_>, taken: Taken<'_>) -> Result<Typed> {
        use AggregateFunction::{Count, Max, Min, Sum};
        let (Taken { terms, filter, over, .. }, name) = (taken, &*syntax.name);
        let function = match name {
            "count" => Count,
            "sum" | "avg" => Sum,
            "max" | "bool_or" => Max,
            _ => Min,
        };
        let distinct = syntax.distinct && !matches!(function, Min | Max);
        if syntax.exprs.is_none() {
            let truth = filter.is_some().then(|| self.planner.constant(true, Type::Boolean));
            let argument =
                truth.map(|truth| self.only_where(filter.as_ref(), truth?)).transpose()?;
            return self.aggregate_column(over, Count, argument.as_ref(), false);
        }
        let failure = no_function(name, &terms);
        let Ok([term]) = <[Term; 1]>::try_from(terms) else { return Err(failure) };
        let value = self.planner.settle(term)?;
        let value = self.only_where(filter.as_ref(), value)?;
        let is_logical = matches!(name, "bool_and" | "bool_or" | "every");
        if function.result(value.ty).is_err() || (is_logical && value.ty != Type::Boolean) {
            return Err(failure);
        }
        refuse(&[(function != Count && !value.ty.is_ordered(), "the order of JSON")])?;
        match name {
            "avg" => self.average(over, value, distinct),
            _ => self.aggregate_column(over, function, Some(&value), distinct),
        }
    }

    /// The sum over the count, which is zero only where the sum is NULL.
    fn average(
        &mut self,
        over: Option<&Window>,
        mut value: Typed,
        distinct: bool,
    ) -> Result<Typed> {
        let ty = if value.ty.is_float() { Type::Double } else { Type::AnyNumeric };
        if ty.is_float() {
            value = self.planner.convert(value.into(), ty)?;
        }
        let again = self.again(&value)?;
        let sum = self.aggregate_column(over, AggregateFunction::Sum, Some(&value), distinct)?;
        let count =
            self.aggregate_column(over, AggregateFunction::Count, Some(&again), distinct)?;
        if sum.ty == Type::Interval {
            return call(Function::Divide, [&sum, &self.double(&count)?]);
        }
        Typed::call(Function::Divide, self.planner.convert_all(vec![sum.into(), count.into()], ty)?)
    }

    /// The column that says which of these keys each grouping set lacks.
    fn grouping(&mut self, terms: Vec<Term>) -> Result<Typed> {
        if !(1..32).contains(&terms.len()) {
            return Err(no_function("grouping", &terms));
        }
        let keys = terms.into_iter().map(|term| Ok(self.planner.settle(term)?.expr));
        let keys = keys.collect::<Result<Vec<_>>>()?;
        self.planner.spend(self.windows.groupings.len())?;
        let is_same = |old: &[Expr]| {
            old.len() == keys.len() && old.iter().zip(&keys).all(|(a, b)| self.same(a, b))
        };
        let known = self.windows.groupings.iter().find(|(_, old)| is_same(old)).map(|old| old.0);
        let id = known.unwrap_or_else(|| {
            let id = self.planner.columns.add(Type::Int);
            self.windows.groupings.push((id, keys));
            id
        });
        Ok(Typed::new(column(id), Type::Int))
    }

    /// The column that stands for an aggregate which the engine computes, `over` a window or else
    /// over each group.
    fn aggregate_column(
        &mut self,
        over: Option<&Window>,
        function: AggregateFunction,
        argument: Option<&Typed>,
        distinct: bool,
    ) -> Result<Typed> {
        let ty = function.result(argument.map_or(Type::Boolean, |value| value.ty))?;
        let detail = match (ty, argument) {
            (Type::Numeric { .. }, Some(value)) => Detail { is_declared: false, ..value.detail },
            (Type::Varchar(_), _) => Detail::TEXT,
            _ => Detail::default(),
        };
        let expr = match over {
            Some(window) => {
                let function = WindowFunction::Aggregate(function);
                self.over_window(window, function, argument.as_slice())?.expr
            }
            None => {
                let argument = argument.map(|value| value.expr.clone());
                column(self.share(Aggregate { function, argument, distinct }, ty)?)
            }
        };
        Ok(Typed { expr, ty, detail })
    }

    /// `value` in the rows that pass `filter`, and in the others NULL, which aggregates leave out.
    fn only_where(&mut self, filter: Option<&Typed>, value: Typed) -> Result<Typed> {
        let Some(filter) = filter else { return Ok(value) };
        let (null, detail) = (self.planner.null(value.ty)?, value.detail);
        Ok(Typed { detail, ..Typed::call(Function::Case, vec![filter.clone(), value, null])? })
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
        let id = self.planner.columns.add(ty);
        self.aggregates.push((id, new));
        Ok(id)
    }

    /// Whether two expressions count as one. Each literal has a parameter of its own, so `==`
    /// never finds two literals equal.
    pub(crate) fn same(&self, a: &Expr, b: &Expr) -> bool {
        if self.match_literals { self.planner.parameters.same(a, b) } else { a == b }
    }

    fn settled(&mut self, expr: &ast::Expr) -> Result<Typed> {
        let term = self.bind(expr)?;
        self.planner.settle(term)
    }

    fn double(&mut self, value: &Typed) -> Result<Typed> {
        self.planner.convert(value.clone().into(), Type::Double)
    }

    /// One less than a count, as a `DOUBLE PRECISION`.
    fn less_one(&mut self, count: &Typed) -> Result<Typed> {
        call(Function::Subtract, [&self.double(count)?, &self.planner.constant(1, Type::Double)?])
    }

    fn compare_with(
        &mut self,
        value: &Typed,
        comparison: Comparison,
        number: i32,
    ) -> Result<Typed> {
        call(Function::Compare(comparison), [value, &self.planner.constant(number, value.ty)?])
    }

    /// `NULLIF(value, 0)`.
    fn unless_zero(&mut self, value: &Typed) -> Result<Typed> {
        let differs = self.compare_with(value, Comparison::NotEqual, 0)?;
        self.only_where(Some(&differs), value.clone())
    }
}
