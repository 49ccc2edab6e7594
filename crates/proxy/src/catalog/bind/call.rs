//! Calls of functions and aggregates, and operators, which are called in the same way.

use oubliette_protocol::{Failure, Result, SqlState};
use sqlparser::ast::{self, FunctionArg, FunctionArgExpr, FunctionArguments};

use super::{Binder, direction, parts, refuse};
use crate::catalog::datum::{Datum, not_in_catalog};
use crate::catalog::functions::{self, Function};
use crate::catalog::plan::{Aggregate, Comparison, Computed, Direction, Expr, Numbering, Op};
use crate::catalog::types::{ANY, ANY_ARRAY, BOOL, ELEMENT, INT4, INT8, Kind, TEXT, Ty, UNKNOWN};

const AGGREGATES: [&str; 8] =
    ["count", "sum", "min", "max", "bool_and", "bool_or", "array_agg", "string_agg"];

/// The arguments of a call. `*` is none.
pub fn positional(arguments: &[FunctionArg]) -> Result<Vec<&ast::Expr>> {
    let each = arguments.iter().filter_map(|it| match it {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(Ok(expr)),
        FunctionArg::Unnamed(FunctionArgExpr::Wildcard) => None,
        _ => Some(Err(not_in_catalog("a named argument"))),
    });
    each.collect()
}

fn no_function(name: &str, arguments: &[Expr]) -> Failure {
    let types: Vec<_> = arguments.iter().take(8).map(|it| it.ty.to_string()).collect();
    let message = format!("the catalog has no function {name:.64}({})", types.join(", "));
    Failure::new(SqlState::UNDEFINED_FUNCTION, message)
}

fn misplaced() -> Failure {
    let message = "an aggregate, a window or a set of rows is not allowed there";
    Failure::new(SqlState::GROUPING_ERROR, message)
}

impl Binder {
    /// Fails if it reads what is computed only after the join.
    pub(super) fn check_plain(&self, expr: &Expr) -> Result<()> {
        let Some(Computed { source, .. }) = self.computed.last() else { return Ok(()) };
        expr.sources().range(*source..source + 3).next().map_or(Ok(()), |_| Err(misplaced()))
    }

    /// Has `add` put a call among the computed ones of a `kind`, and reads its result.
    fn compute(
        &mut self,
        kind: usize,
        ty: Ty,
        add: impl FnOnce(&mut Computed) -> usize,
    ) -> Result<Expr> {
        let computed = self.computed.last_mut().ok_or_else(misplaced)?;
        Ok(Expr::column(computed.source + kind, add(computed) - 1, ty))
    }

    fn sort_keys(&mut self, keys: &[ast::OrderByExpr]) -> Result<Vec<(Expr, Direction)>> {
        keys.iter().map(|key| Ok((self.expr(&key.expr)?, direction(key)?))).collect()
    }

    pub(super) fn call(&mut self, call: &ast::Function) -> Result<Expr> {
        let name = parts(&call.name).pop().unwrap_or_default();
        let list = match &call.args {
            FunctionArguments::None => return self.apply(&name, Vec::new()),
            FunctionArguments::Subquery(query) if name == "array" => return self.rows(query),
            FunctionArguments::Subquery(_) => return Err(not_in_catalog("a bare subquery")),
            FunctionArguments::List(list) => list,
        };
        refuse(!call.within_group.is_empty(), "WITHIN GROUP")?;
        let arguments = self.exprs(positional(&list.args)?)?;
        match &call.over {
            Some(ast::WindowType::WindowSpec(window)) if name == "row_number" => {
                let partition = self.exprs(&window.partition_by)?;
                let order = self.sort_keys(&window.order_by)?;
                return self.compute(1, INT8, |it| {
                    it.numberings.push(Numbering { partition, order });
                    it.numberings.len()
                });
            }
            over => refuse(over.is_some(), "a window other than that of row_number()")?,
        }
        if AGGREGATES.contains(&&*name) {
            return self.aggregate(name, arguments, list, call.filter.as_deref());
        }
        match (&*name, &arguments[..]) {
            ("coalesce", _) => {
                let (arguments, ty) = self.unify(arguments)?;
                Ok(Expr::new(Op::Coalesce, arguments, ty))
            }
            ("nullif", [value, other]) => {
                let (copy, ty) = (self.copy(value)?, value.ty.resolved());
                let equal = self.compare(Comparison::EQUAL, copy, other.clone())?;
                Ok(Expr::new(Op::Case, [equal, Expr::constant(Datum::Null, ty), value.clone()], ty))
            }
            _ => match self.apply(&name, arguments)? {
                call @ Expr { op: Op::Call(Function { gives_set: true, .. }), ty, .. } => {
                    self.check_plain(&call)?;
                    self.compute(2, ty, |it| {
                        it.series.push(call);
                        it.series.len()
                    })
                }
                call => Ok(call),
            },
        }
    }

    fn aggregate(
        &mut self,
        name: String,
        arguments: Vec<Expr>,
        list: &ast::FunctionArgumentList,
        filter: Option<&ast::Expr>,
    ) -> Result<Expr> {
        let ty = match (&*name, &arguments[..]) {
            ("count", [] | [_]) => INT8,
            ("sum", [it]) if it.ty.kind() == Kind::Integer => INT8,
            ("min" | "max", [it]) => it.ty.resolved(),
            ("bool_and" | "bool_or", [it]) if it.ty == BOOL => BOOL,
            ("array_agg", [it]) => it.ty.array()?,
            ("string_agg", [_, _]) if arguments.iter().all(|it| it.ty.kind() == Kind::Text) => TEXT,
            _ => return Err(no_function(&name, &arguments)),
        };
        let order = match &list.clauses[..] {
            [] => Vec::new(),
            [ast::FunctionArgumentClause::OrderBy(keys)] => self.sort_keys(keys)?,
            _ => return Err(not_in_catalog("this clause of an aggregate")),
        };
        arguments
            .iter()
            .chain(order.iter().map(|it| &it.0))
            .try_for_each(|it| self.check_plain(it))?;
        let filter = filter.map(|it| self.condition(it)).transpose()?;
        let distinct = list.duplicate_treatment == Some(ast::DuplicateTreatment::Distinct);
        self.compute(0, ty, |it| {
            it.aggregates.push(Aggregate { name, arguments, distinct, order, filter });
            it.aggregates.len()
        })
    }

    /// Calls the first function of this name that takes such arguments.
    pub(super) fn apply(&mut self, name: &str, arguments: Vec<Expr>) -> Result<Expr> {
        let element = arguments.first().and_then(|it| it.ty.element());
        let wanted = |function: &Function, at: usize| match function.takes(at) {
            ELEMENT => element.unwrap_or(ELEMENT),
            ANY_ARRAY if at > 0 => arguments[0].ty,
            ty => ty,
        };
        let fits = |function: &&Function| {
            function.counts.contains(&arguments.len())
                && arguments.iter().enumerate().all(|(at, it)| match wanted(function, at) {
                    ANY => true,
                    ANY_ARRAY => element.is_some(),
                    ty => {
                        ty.common(it.ty).is_ok() || ty.is_reference() && it.ty.kind() == Kind::Text
                    }
                })
        };
        let function =
            functions::named(name).find(fits).ok_or_else(|| no_function(name, &arguments))?;
        let ty = match function.gives {
            ANY_ARRAY => arguments[0].ty,
            ELEMENT => element.unwrap_or(TEXT),
            ANY => arguments.iter().try_fold(UNKNOWN, |ty, it| ty.common(it.ty))?,
            ty => ty,
        };
        let ty = if ty == UNKNOWN { INT4 } else { ty };
        let types: Vec<_> = (0..arguments.len()).map(|at| wanted(function, at)).collect();
        let cast = |(it, to): (Expr, Ty)| {
            if matches!(to, ANY | ANY_ARRAY) { it } else { self.cast(it, to) }
        };
        let arguments: Vec<_> = arguments.into_iter().zip(types).map(cast).collect();
        self.needs_model |= function.needs_model;
        Ok(Expr::new(Op::Call(function), arguments, ty))
    }
}
