//! `OVER`, and the functions that only a window has.

use oubliette_protocol::{AggregateFunction, Bound, Comparison, Expr, Failure, Function, Result};
use oubliette_protocol::{SqlState, Type, WindowFunction, quote};
use sqlparser::ast;

use super::{CallSyntax, call};
use crate::expr::functions::{is_count, no_function};
use crate::expr::{Binder, Detail, Literal, Term, Typed};
use crate::logical::{ColumnId, Node, column};
use crate::names::{fold, refuse};
use crate::query::{self, OrderKey, Window, sort_key};

pub(super) const WINDOWING_ERROR: SqlState = SqlState(*b"42P20");
pub(super) const FUNCTIONS: &str = "row_number rank dense_rank percent_rank cume_dist ntile lag \
    lead first_value last_value nth_value";

/// What one `SELECT` asks of its windows and its grouping sets.
#[derive(Default)]
pub(crate) struct Windows {
    /// Whether the clause being bound may have calls with `OVER`.
    pub(crate) are_allowed: bool,
    /// Those of `WINDOW`, each with whether it states its frame.
    named: Vec<(String, Window, bool)>,
    pub(crate) calls: Vec<query::PendingCall>,
    /// The rows of a series in the select list, into which each row of the result is multiplied.
    pub(crate) series: Option<Node>,
    /// The arguments of each `GROUPING`, with the column that stands for it.
    pub(crate) groupings: Vec<(ColumnId, Vec<Expr>)>,
}

impl Binder<'_, '_> {
    /// Brings the windows of a `WINDOW` clause into scope.
    pub(crate) fn name_windows(&mut self, windows: &[ast::NamedWindowDefinition]) -> Result<()> {
        for ast::NamedWindowDefinition(name, definition) in windows {
            let ast::NamedWindowExpr::WindowSpec(definition) = definition else {
                return Err(Failure::unsupported("a WINDOW without parentheses"));
            };
            self.planner.spend(self.windows.named.len())?;
            if self.named_window(name).is_ok() {
                let message = format!("the name {} stands twice in WINDOW", quote(&name.value));
                return Err(Failure::new(WINDOWING_ERROR, message));
            }
            let (name, window) = (fold(name)?.into_owned(), self.window(definition)?);
            self.windows.named.push((name, window, definition.window_frame.is_some()));
        }
        Ok(())
    }

    fn named_window(&self, name: &ast::Ident) -> Result<(Window, bool)> {
        let name = fold(name)?;
        let found = self.windows.named.iter().find(|(known, ..)| *known == name);
        found.map(|(_, window, has_frame)| (window.clone(), *has_frame)).ok_or_else(|| {
            let message = format!("window {} does not exist", quote(&name));
            Failure::new(SqlState::UNDEFINED_OBJECT, message)
        })
    }

    pub(super) fn over(&mut self, over: &ast::WindowType) -> Result<Window> {
        match over {
            ast::WindowType::NamedWindow(name) => Ok(self.named_window(name)?.0),
            ast::WindowType::WindowSpec(definition) => self.window(definition),
        }
    }

    fn window(&mut self, definition: &ast::WindowSpec) -> Result<Window> {
        let ast::WindowSpec { window_name, partition_by, order_by, window_frame } = definition;
        let partition = partition_by.iter().map(|key| self.settled(key)).collect::<Result<_>>()?;
        let (order, frame) = (self.order(order_by)?, [Bound::Partition, Bound::Peers]);
        let mut window = Window { partition, order, frame, is_in_groups: false };
        if let Some(name) = window_name {
            let (base, has_frame) = self.named_window(name)?;
            let orders_twice = !base.order.is_empty() && !window.order.is_empty();
            if has_frame || orders_twice || !window.partition.is_empty() {
                let message = format!("window {} cannot be extended so", quote(&name.value));
                let help =
                    "only a window without a frame can be, by a frame or by an order that it lacks";
                return Err(Failure::new(WINDOWING_ERROR, message).with_help(help));
            }
            window.partition = base.partition;
            window.order.extend(base.order);
        }
        if let Some(frame) = window_frame {
            window.frame = self.frame(frame, &window.order)?;
        }
        Ok(window)
    }

    pub(super) fn order(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<OrderKey>> {
        let keys = keys.iter().map(|key| {
            let (expr, descending, nulls_first) = sort_key(key)?;
            let value = self.settled(expr)?;
            refuse(&[(!value.ty.is_ordered(), "the order of JSON")])?;
            Ok((value, descending, nulls_first))
        });
        keys.collect()
    }

    /// The column that stands for `function` over `window`.
    pub(super) fn over_window(
        &mut self,
        window: &Window,
        function: WindowFunction,
        arguments: &[&Typed],
    ) -> Result<Typed> {
        let types = Vec::from_iter(arguments.iter().map(|value| value.ty));
        let ty = function
            .result(&types)
            .ok_or_else(|| Failure::unsupported("a window over this type"))?;
        let arguments = arguments.iter().map(|value| value.expr.clone()).collect();
        let id = self.planner.columns.add(ty);
        let mut new = query::PendingCall { id, window: window.clone(), function, arguments };
        self.planner.charge(new.exprs().iter().map(|it| crate::logical::size(it)).sum())?;
        self.planner.spend(self.windows.calls.len())?;
        let old = self.windows.calls.iter().find(|old| self.same_call(old, &new)).map(|old| old.id);
        if old.is_none() {
            self.windows.calls.push(new);
        }
        Ok(Typed::new(column(old.unwrap_or(id)), ty))
    }

    fn same_call(&self, old: &query::PendingCall, new: &query::PendingCall) -> bool {
        let form = |call: &query::PendingCall| {
            let Window { partition, order, frame, is_in_groups } = &call.window;
            let order = Vec::from_iter(order.iter().map(|key| (key.1, key.2)));
            let frame = frame.each_ref().map(std::mem::discriminant);
            (call.function, call.arguments.len(), partition.len(), order, frame, *is_in_groups)
        };
        form(old) == form(new)
            && std::iter::zip(old.clone().exprs(), new.clone().exprs())
                .all(|(a, b)| self.same(a, b))
    }

    /// The number of rows from one bound to another.
    pub(super) fn rows_between(
        &mut self,
        window: &Window,
        start: Bound,
        end: Bound,
    ) -> Result<Typed> {
        let count = WindowFunction::Aggregate(AggregateFunction::Count);
        self.over_window(&window.framed(start, end), count, &[])
    }

    /// One of the [`FUNCTIONS`].
    pub(super) fn window_function(
        &mut self,
        syntax: &CallSyntax<'_>,
        window: &Window,
    ) -> Result<Typed> {
        use Bound::{Partition, Peers, Row};
        use WindowFunction::{DenseRank, First, Last, Nth, Rank};
        let name = &*syntax.name;
        refuse(&[(syntax.filter.is_some(), "FILTER on a window function that is no aggregate")])?;
        let terms = self.bind_all(syntax.exprs.as_deref().unwrap_or_default())?;
        let failure = no_function(name, &terms);
        let whole = window.framed(Partition, Partition);
        match (name, &terms[..]) {
            ("row_number", []) => self.rows_between(window, Partition, Row),
            ("rank", []) => self.over_window(&whole, Rank, &[]),
            ("dense_rank", []) => self.over_window(&whole, DenseRank, &[]),
            ("cume_dist", []) => {
                let part = self.rows_between(window, Partition, Peers)?;
                let all = self.rows_between(window, Partition, Partition)?;
                call(Function::Divide, [&self.double(&part)?, &self.double(&all)?])
            }
            ("percent_rank", []) => {
                let rank = self.over_window(&whole, Rank, &[])?;
                let all = self.rows_between(window, Partition, Partition)?;
                let (before, others) = (self.less_one(&rank)?, self.less_one(&all)?);
                let share = call(Function::Divide, [&before, &self.unless_zero(&others)?])?;
                call(Function::Coalesce, [&share, &self.planner.constant(0, Type::Double)?])
            }
            ("ntile", [count]) if is_count(count) => self.ntile(count, window),
            ("first_value", [value]) => self.value_at(window, First, value, None),
            ("last_value", [value]) => self.value_at(window, Last, value, None),
            ("nth_value", [value, number]) if is_count(number) => {
                let number = self.positive(number, name, SqlState(*b"22016"))?;
                self.value_at(window, Nth, value, Some(&number))
            }
            ("lag" | "lead", [value, rest @ ..])
                if rest.len() <= 2 && rest.first().is_none_or(is_count) =>
            {
                self.neighbour(window, name == "lag", value, rest)
            }
            _ => Err(failure),
        }
    }

    fn value_at(
        &mut self,
        window: &Window,
        function: WindowFunction,
        value: &Term,
        number: Option<&Typed>,
    ) -> Result<Typed> {
        let value = self.planner.settle(value.clone())?;
        let arguments = Vec::from_iter([&value].into_iter().chain(number));
        Ok(Typed { detail: value.detail, ..self.over_window(window, function, &arguments)? })
    }

    /// `LAG` if it `looks_back`, or else `LEAD`. The `rest` are any offset and any default.
    fn neighbour(
        &mut self,
        window: &Window,
        looks_back: bool,
        value: &Term,
        rest: &[Term],
    ) -> Result<Typed> {
        let Some(offset) = rest.first() else {
            let bound = if looks_back { Bound::Previous } else { Bound::Next };
            let window = window.framed(bound.clone(), bound);
            return self.value_at(&window, WindowFunction::First, value, None);
        };
        let offset = self.planner.convert(offset.clone(), Type::BigInt)?;
        refuse(&[(offset.expr.reads_a_column(), "an offset of LAG or LEAD that reads a column")])?;
        let signed = if looks_back { call(Function::Negate, [&offset])? } else { offset.clone() };
        let bound = Bound::Rows(signed.expr);
        let framed = window.framed(bound.clone(), bound.clone());
        let mut found = self.value_at(&framed, WindowFunction::First, value, None)?;
        if let Some(default) = rest.get(1) {
            let rows = self.rows_between(window, bound.clone(), bound)?;
            let is_outside = self.compare_with(&rows, Comparison::Equal, 0)?;
            let both = self.alternatives(vec![found.into(), default.clone()], "LAG or LEAD")?;
            let detail = Detail::of_any(both.iter().map(|each| each.detail));
            found = Typed { detail, ..call(Function::Case, [&is_outside, &both[1], &both[0]])? };
        }
        let is_known = call(Function::IsNull, [&offset])?.negated_if(true)?;
        self.only_where(Some(&is_known), found)
    }

    /// The first buckets each take one row more than the others.
    fn ntile(&mut self, count: &Term, window: &Window) -> Result<Typed> {
        use Function::{Add, Case, Compare, Divide, Multiply, Remainder, Subtract};
        let buckets = self.positive(count, "ntile", SqlState(*b"22014"))?;
        let one = self.planner.constant(1, Type::BigInt)?;
        let all = self.rows_between(window, Bound::Partition, Bound::Partition)?;
        let number = self.rows_between(window, Bound::Partition, Bound::Row)?;
        let (least, large) = (call(Divide, [&all, &buckets])?, call(Remainder, [&all, &buckets])?);
        let (most, before) = (call(Add, [&least, &one])?, call(Subtract, [&number, &one])?);
        let is_early =
            call(Compare(Comparison::Less), [&before, &call(Multiply, [&large, &most])?])?;
        let late = call(Divide, [&call(Subtract, [&before, &large])?, &least])?;
        let bucket = call(Case, [&is_early, &call(Divide, [&before, &most])?, &late])?;
        self.planner.convert(call(Add, [&bucket, &one])?.into(), Type::Int)
    }

    /// A literal that the function of this `name` counts by, as a `BIGINT`.
    fn positive(&mut self, term: &Term, name: &str, state: SqlState) -> Result<Typed> {
        let literal = term.clone().into_literal();
        let literal: Literal =
            literal.ok_or_else(|| Failure::unsupported(format!("a computed number in {name}")))?;
        if literal.cast(Type::BigInt)?.as_i64().is_some_and(|number| number < 1) {
            return Err(Failure::new(state, format!("the number in {name} must be at least 1")));
        }
        self.planner.convert(literal.into(), Type::BigInt)
    }
}
