//! Aggregates that take their rows in an order. Each is a window within the groups, of whose values
//! an ordinary aggregate then picks one.

use oubliette_protocol::AggregateFunction::{self, Count, Max, Min};
use oubliette_protocol::{Bound, Comparison, Failure, Function, Result, SqlState};
use oubliette_protocol::{Type, WindowFunction};

use super::{CallSyntax, Taken, call};
use crate::expr::functions::no_function;
use crate::expr::text::is_text;
use crate::expr::{Binder, Detail, Term, Typed};
use crate::names::refuse;
use crate::query::{OrderKey, Window};

/// The most bytes that `STRING_AGG` gives. Each row takes as many while it is computed.
const CONCATENATED_WIDTH: u16 = 4096;

/// Each whole group, in this order.
pub(super) fn in_groups(order: Vec<OrderKey>) -> Window {
    let frame = [Bound::Partition, Bound::Partition];
    Window { partition: Vec::new(), order, frame, is_in_groups: true }
}

impl Binder<'_, '_> {
    /// `PERCENTILE_CONT`, `PERCENTILE_DISC` or `MODE`.
    pub(super) fn within_group(&mut self, name: &str, taken: Taken<'_>) -> Result<Typed> {
        let Taken { mut terms, filter, order, .. } = taken;
        let fraction = terms.clone();
        terms.extend(order.iter().map(|key| Term::from(key.0.clone())));
        let failure = no_function(name, &terms);
        let Ok([(value, descending, _)]) = <[_; 1]>::try_from(order) else { return Err(failure) };
        let value = self.only_where(filter.as_ref(), value)?;
        let window = in_groups(vec![(value.clone(), descending, false)]);
        let [first, last] = if descending { [Max, Min] } else { [Min, Max] };
        let count = WindowFunction::Aggregate(Count);
        let fraction = match (name, &fraction[..]) {
            ("mode", []) => {
                let times =
                    self.over_window(&window.framed(Bound::Peers, Bound::Peers), count, &[&value])?;
                let most = self.over_window(&window, WindowFunction::Aggregate(Max), &[&times])?;
                return self.pick(first, &value, [&times, &most], Comparison::Equal);
            }
            ("percentile_disc", [fraction]) => self.fraction(fraction)?,
            ("percentile_cont", [fraction]) if value.ty.is_number() => self.fraction(fraction)?,
            ("percentile_cont", [_]) if value.ty == Type::Interval => {
                return Err(Failure::unsupported("PERCENTILE_CONT of an INTERVAL"));
            }
            _ => return Err(failure),
        };
        let number = self.rows_between(&window, Bound::Partition, Bound::Row)?;
        let all = self.over_window(&window, count, &[&value])?;
        if name == "percentile_disc" {
            let wanted = call(Function::Multiply, [&fraction, &self.double(&all)?])?;
            let number = self.double(&number)?;
            return self.pick(first, &value, [&number, &wanted], Comparison::GreaterOrEqual);
        }

        let wanted = call(Function::Multiply, [&fraction, &self.less_one(&all)?])?;
        let places = [&self.less_one(&number)?, &wanted];
        let low = self.pick(last, &value, places, Comparison::LessOrEqual)?;
        let high = self.pick(first, &value, places, Comparison::GreaterOrEqual)?;
        let below = self.pick(Count, &value, places, Comparison::LessOrEqual)?;
        let all = self.aggregate_column(None, Count, Some(&value), false)?;
        let wanted = call(Function::Multiply, [&fraction, &self.less_one(&all)?])?;
        let share = call(Function::Subtract, [&wanted, &self.less_one(&below)?])?;
        let (low, high) = (self.double(&low)?, self.double(&high)?);
        let rise = call(Function::Multiply, [&share, &call(Function::Subtract, [&high, &low])?])?;
        let is_exact = self.compare_with(&share, Comparison::Equal, 0)?;
        call(Function::Case, [&is_exact, &low, &call(Function::Add, [&low, &rise])?])
    }

    /// An aggregate of `value`, over the rows in which a `pair` compares so.
    fn pick(
        &mut self,
        function: AggregateFunction,
        value: &Typed,
        pair: [&Typed; 2],
        comparison: Comparison,
    ) -> Result<Typed> {
        let test = call(Function::Compare(comparison), pair)?;
        let value = self.only_where(Some(&test), value.clone())?;
        self.aggregate_column(None, function, Some(&value), false)
    }

    fn fraction(&mut self, term: &Term) -> Result<Typed> {
        let literal = term.clone().into_literal();
        let literal = literal.ok_or_else(|| Failure::unsupported("a computed percentile"))?;
        if literal
            .assign(Type::Double, &self.planner.session.zone)?
            .as_f64()
            .is_some_and(|it| !(0.0..=1.0).contains(&it))
        {
            let message = "a percentile must lie between 0 and 1";
            return Err(Failure::new(SqlState::NUMBER_OUT_OF_RANGE, message));
        }
        self.planner.convert(literal.into(), Type::Double)
    }

    pub(super) fn string_agg(
        &mut self,
        syntax: &CallSyntax<'_>,
        taken: Taken<'_>,
    ) -> Result<Typed> {
        let Taken { terms, filter, mut order, over } = taken;
        let (failure, are_texts) = (no_function("string_agg", &terms), terms.iter().all(is_text));
        let Some([value, separator]) = <[Term; 2]>::try_from(terms).ok().filter(|_| are_texts)
        else {
            return Err(failure);
        };
        let (value, separator) = (self.planner.text(value)?, self.planner.text(separator)?);
        let mut kept = self.only_where(filter.as_ref(), value.clone())?;
        if syntax.distinct {
            refuse(&[(
                separator.expr.reads_a_column(),
                "DISTINCT with a separator that reads a column",
            )])?;
            if !order.iter().all(|key| self.planner.parameters.same(&key.0.expr, &value.expr)) {
                let message = "with DISTINCT, an aggregate can be ordered only by its argument";
                return Err(Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message));
            }
            order = vec![(kept.clone(), order.first().is_some_and(|key| key.1), false)];
            kept = self.once_each(&in_groups(order.clone()), kept)?;
        }
        let nothing = self.planner.constant("", separator.ty)?;
        let later =
            call(Function::Concat, [&call(Function::Coalesce, [&separator, &nothing])?, &kept])?;
        let running = in_groups(order).framed(Bound::Partition, Bound::Row);
        let window = over.unwrap_or(&running);
        refuse(&[(
            window.frame[0] != Bound::Partition,
            "STRING_AGG over a frame whose start moves",
        )])?;
        let text =
            self.over_window(window, WindowFunction::Concat(CONCATENATED_WIDTH), &[&kept, &later])?;
        match over {
            Some(_) => Ok(Typed { detail: Detail::TEXT, ..text }),
            // Each text is the start of the next, so the last is the greatest.
            None => self.aggregate_column(None, Max, Some(&text), false),
        }
    }

    /// `value` in the first of each group of peers in `window`, and in the others NULL.
    pub(super) fn once_each(&mut self, window: &Window, value: Typed) -> Result<Typed> {
        let number = self.rows_between(window, Bound::Peers, Bound::Row)?;
        let is_first = self.compare_with(&number, Comparison::Equal, 1)?;
        self.only_where(Some(&is_first), value)
    }
}
