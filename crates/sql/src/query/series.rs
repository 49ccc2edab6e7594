//! `generate_series`. The number of its rows follows from values, so only its size class shows.

use oubliette_protocol::Function::{Add, Case, Compare, Divide, Multiply, Remainder, Subtract};
use oubliette_protocol::{
    AggregateFunction, Bound, Comparison, DAY_MICROS, Failure, Field, Function,
};
use oubliette_protocol::{Interval, Result, SqlState, Temporal, Type, Value, WindowFunction};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::{PendingCall, Relation, Slot, Window};
use crate::expr::{Binder, Literal, Resolution, Term, Typed, call, common_kind, no_function};
use crate::logical::{ColumnSet, Node, column};
use crate::names::{fold, function_name, refuse, unsupported};
use crate::planner::Planner;
use crate::types::Declared;

pub(crate) const SERIES: &str = "generate_series";

/// A row for each value of a series. Its bounds may be outer references.
pub(crate) struct Series {
    pub(crate) rows: Node,
    pub(crate) value: Typed,
    /// From zero.
    index: Typed,
}

impl Planner<'_> {
    /// A function in `FROM`. Its one column takes the name of the `alias`, if there is one.
    pub(super) fn function_rows(
        &mut self,
        (name, arguments): (&ast::ObjectName, &[FunctionArg]),
        alias: Option<&ast::TableAlias>,
        with_ordinality: bool,
    ) -> Result<Relation<'static>> {
        if function_name(name)? != SERIES {
            return Err(unsupported("in FROM, the function", name));
        }
        let terms = self.laterally(|planner| {
            let mut binder = Binder::new(planner, &[], "a function in FROM");
            let terms = arguments.iter().map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => binder.bind(expr),
                other => Err(unsupported("the argument", other)),
            });
            terms.collect::<Result<Vec<_>>>()
        })?;
        let Series { rows, value, index } = self.series(terms)?;
        let name = alias.map(|alias| fold(&alias.name)).transpose()?;
        let mut values = vec![(name.map_or(SERIES.into(), String::from), value)];
        if with_ordinality {
            values.push((
                "ordinality".into(),
                call(Add, [&index, &self.constant(1, Type::BigInt)?])?,
            ));
        }
        let mut computed = Vec::new();
        let slots = values.into_iter().map(|(name, value)| {
            let (ty, detail) = (value.ty, value.detail);
            let id = self.name(value, &ColumnSet::new(), &mut computed);
            Slot { table: Some(SERIES.into()), ..Slot::new(name.into(), ty, detail, id) }
        });
        let slots = slots.collect();
        Ok(Relation { node: rows.map(computed), slots })
    }

    pub(crate) fn series(&mut self, mut terms: Vec<Term>) -> Result<Series> {
        self.charge_step()?;
        let failure = no_function(SERIES, &terms);
        let of_bounds = common_kind(terms.iter().take(2), Resolution::Operands);
        if terms.len() == 2 && of_bounds.is_some_and(Type::is_number) {
            terms.push(Literal::Integer("1".into()).into());
        }
        let kind = common_kind(&terms, Resolution::Operands);
        match (<[Term; 3]>::try_from(terms), of_bounds, kind) {
            (Ok(terms), Some(Type::Timestamp), _) => self.moments(terms, Type::Timestamp),
            (Ok(terms), Some(Type::Date | Type::Timestamptz), _) => {
                self.moments(terms, Type::Timestamptz)
            }
            (Ok(terms), _, Some(kind)) if kind.is_integer() || kind.is_numeric() => {
                self.numbers(terms, kind)
            }
            _ => Err(failure),
        }
    }

    fn numbers(&mut self, terms: [Term; 3], kind: Type) -> Result<Series> {
        let wide = if kind.is_integer() { Type::BigInt } else { Type::AnyNumeric };
        let [start, stop, step] = terms.map(|term| self.convert(term, wide));
        let (start, stop, step) = (start?, stop?, step?);
        let (rows, index) = self.steps_between([&start, &stop, &step])?;
        let count = self.convert(index.clone().into(), wide)?;
        let value = call(Add, [&start, &call(Multiply, [&count, &step])?])?;
        let value = if kind.is_numeric() {
            // The first value keeps its own scale.
            let is_first =
                call(Compare(Comparison::Equal), [&index, &self.constant(0, Type::BigInt)?])?;
            call(Case, [&is_first, &start, &value])?
        } else {
            self.convert(value.into(), if kind == Type::BigInt { kind } else { Type::Int })?
        };
        Ok(Series { rows, value, index })
    }

    /// A row for each step from one number that does not pass another, and its index.
    fn steps_between(&mut self, [start, stop, step]: [&Typed; 3]) -> Result<(Node, Typed)> {
        let mut span = call(Add, [&call(Subtract, [stop, start])?, step])?;
        if span.ty.is_numeric() {
            span = call(Subtract, [&span, &call(Remainder, [&span, step])?])?;
        }
        let times = self.convert(call(Divide, [&span, step])?.into(), Type::BigInt)?.expr;
        let input = self.join_subqueries(Node::OneRow, [&times]).into();
        let index = self.columns.add(Type::BigInt);
        Ok((Node::Repeat { input, times, index }, Typed::new(column(index), Type::BigInt)))
    }

    /// A series of timestamps of type `ty`. The plan shows whether its step is of months.
    fn moments(&mut self, [start, stop, step]: [Term; 3], ty: Type) -> Result<Series> {
        let [start, stop] = [start, stop].map(|bound| {
            let bound = self.cast(bound, Declared::Exactly(ty))?;
            self.settle(bound)
        });
        let (start, stop) = (start?, stop?);
        let literal = step.clone().into_literal();
        let literal =
            literal.ok_or_else(|| Failure::unsupported("a computed interval as a step"))?;
        let Interval { months, days, micros } =
            match literal.assign(Type::Interval, &self.session.zone)? {
                Value::Interval(length) => length,
                _ => Interval::new(0, 0, 1),
            };
        refuse(&[(months != 0 && (days, micros) != (0, 0), "a step of months and of less")])?;
        if ty == Type::Timestamptz && !self.session.zone.is_fixed() && (months, days) != (0, 0) {
            let failure = Failure::unsupported("a step of days in a time zone whose clocks change");
            return Err(failure.with_help("cast both bounds to TIMESTAMP"));
        }
        // No month is shorter than 28 days, so no value is missed.
        let length = (28 * i64::from(months) + i64::from(days))
            .saturating_mul(DAY_MICROS)
            .saturating_add(micros);
        if length == 0 {
            return Err(Failure::new(SqlState::INVALID_PARAMETER, "a step must not be zero"));
        }
        let step = self.convert(step, Type::Interval)?;
        let is_known = call(Function::IsNull, [&step])?.negated_if(true)?;
        let (length, null) = (self.constant(length, Type::BigInt)?, self.null(Type::BigInt)?);
        let (first, last) = (self.microseconds(&start)?, self.microseconds(&stop)?);
        let (rows, index) =
            self.steps_between([&first, &last, &call(Case, [&is_known, &length, &null])?])?;
        let value = self.moved(&start, &step, &index)?;
        if months == 0 {
            return Ok(Series { rows, value, index });
        }

        // Each value is a step after the one before, so a day that a short month has cut stays cut.
        let day = call(
            Function::Extract(Field::Day),
            [&self.convert(value.clone().into(), Type::Timestamp)?],
        )?;
        let (id, order) = (self.columns.add(Type::Int), vec![(index.clone(), false, false)]);
        let frame = [Bound::Partition, Bound::Row];
        let window = Window { partition: Vec::new(), order, frame, is_in_groups: false };
        let function = WindowFunction::Aggregate(AggregateFunction::Min);
        let rows = self.windows(
            rows,
            vec![PendingCall { id, window, function, arguments: vec![day.expr.clone()] }],
            &[],
        )?;
        let one_day = self.constant(Interval::new(0, 1, 0), Type::Interval)?;
        let value = self.moved(
            &value,
            &one_day,
            &call(Subtract, [&Typed::new(column(id), Type::Int), &day])?,
        )?;
        let [before, after] = [Comparison::LessOrEqual, Comparison::GreaterOrEqual]
            .map(|comparison| call(Compare(comparison), [&value, &stop]));
        let is_within =
            call(Case, [&self.constant(months > 0, Type::Boolean)?, &before?, &after?])?;
        Ok(Series { rows: rows.filter(vec![is_within.expr]), value, index })
    }

    fn microseconds(&mut self, moment: &Typed) -> Result<Typed> {
        let seconds = call(Function::Temporal(Temporal::Epoch), [moment])?;
        let million = self.constant(1_000_000, Type::numeric(7, 0))?;
        self.convert(call(Multiply, [&seconds, &million])?.into(), Type::BigInt)
    }

    /// `moment + times * interval`.
    fn moved(&mut self, moment: &Typed, interval: &Typed, times: &Typed) -> Result<Typed> {
        let length =
            self.arithmetic(Multiply, "*", interval.clone().into(), times.clone().into())?;
        self.arithmetic(Add, "+", moment.clone().into(), length.into())
    }
}
