//! `generate_series`. The number of its rows follows from values, so only its size class shows.

use oubliette_protocol::{Comparison, Failure, Function, Result, Type};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr};

use super::{Relation, Slot};
use crate::expr::{Binder, Literal, Meeting, Term, Typed, common_kind, no_function};
use crate::logical::{ColumnSet, Node, column};
use crate::names::{fold, function_name, unsupported};
use crate::planner::Planner;

const NAME: &str = "generate_series";

impl Planner<'_> {
    /// A function in `FROM`. Its one column takes the name of the `alias`, if there is one.
    pub(super) fn function_rows(
        &mut self,
        (name, arguments): (&ast::ObjectName, &[FunctionArg]),
        alias: Option<&ast::TableAlias>,
        with_ordinality: bool,
    ) -> Result<Relation<'static>> {
        if function_name(name)? != NAME {
            return Err(unsupported("in FROM, the function", name));
        }
        self.charge_step()?;
        let terms = self.laterally(|planner| {
            let mut binder = Binder::new(planner, &[], "a function in FROM");
            let terms = arguments.iter().map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => binder.bind(expr),
                other => Err(unsupported("the argument", other)),
            });
            terms.collect::<Result<Vec<_>>>()
        })?;
        let (node, value, index) = self.series(Node::OneRow, terms)?;
        let name = alias.map(|alias| fold(&alias.name)).transpose()?;
        let mut values = vec![(name.map_or(NAME.into(), String::from), value)];
        if with_ordinality {
            let number = Typed::call(Function::Add, vec![index, self.constant(1, Type::BigInt)?])?;
            values.push(("ordinality".into(), number));
        }
        let mut computed = Vec::new();
        let slots = values.into_iter().map(|(name, value)| {
            let (ty, detail) = (value.ty, value.detail);
            let id = self.name(value, &ColumnSet::new(), &mut computed);
            Slot { table: Some(NAME.into()), ..Slot::new(name.into(), ty, detail, id) }
        });
        let slots = slots.collect();
        Ok(Relation { node: node.map(computed), slots })
    }

    /// Each row of `input` once for each value of a series, that value, and its index from zero.
    fn series(&mut self, input: Node, mut terms: Vec<Term>) -> Result<(Node, Typed, Typed)> {
        use Function::{Add, Divide, Multiply, Remainder, Subtract};
        let failure = no_function(NAME, &terms);
        let kind = common_kind(&terms, Meeting::Operands);
        let Some(kind) = kind.filter(|kind| kind.is_integer() || kind.is_numeric()) else {
            return Err(Failure::unsupported("generate_series of anything but exact numbers"));
        };
        if terms.len() == 2 {
            terms.push(Literal::Integer("1".into()).into());
        }
        let wide = if kind.is_integer() { Type::BigInt } else { Type::AnyNumeric };
        let values = terms.into_iter().map(|term| self.convert(term, wide));
        let values = values.collect::<Result<Vec<_>>>()?;
        let input = self.join_subqueries(input, values.iter().map(|value| &value.expr));
        let [start, stop, step] = <[Typed; 3]>::try_from(values).map_err(|_| failure)?;
        let call =
            |function, a: &Typed, b: &Typed| Typed::call(function, vec![a.clone(), b.clone()]);
        let mut span = call(Add, &call(Subtract, &stop, &start)?, &step)?;
        if kind.is_numeric() {
            span = call(Subtract, &span, &call(Remainder, &span, &step)?)?;
        }
        let times = self.convert(call(Divide, &span, &step)?.into(), Type::BigInt)?;
        let (node, index) = self.repeat(input, times);
        let count = self.convert(index.clone().into(), wide)?;
        let value = call(Add, &start, &call(Multiply, &count, &step)?)?;
        let value = if kind.is_numeric() {
            // The first value keeps its own scale.
            let is_first = call(
                Function::Compare(Comparison::Equal),
                &index,
                &self.constant(0, Type::BigInt)?,
            )?;
            Typed::call(Function::Case, vec![is_first, start, value])?
        } else {
            self.convert(value.into(), if kind == Type::BigInt { kind } else { Type::Int })?
        };
        Ok((node, value, index))
    }

    /// Each row of `input` so many `times`, and the index of each copy.
    fn repeat(&mut self, input: Node, times: Typed) -> (Node, Typed) {
        let index = self.columns.add(Type::BigInt);
        let node = Node::Repeat { input: input.into(), times: times.expr, index };
        (node, Typed::new(column(index), Type::BigInt))
    }
}
