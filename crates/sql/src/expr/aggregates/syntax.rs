//! Takes a call apart, so that none of its clauses is silently ignored.

use std::borrow::Cow;

use oubliette_protocol::{Failure, Result, SqlState};
use sqlparser::ast::{self, DuplicateTreatment, FunctionArg, FunctionArgExpr};

use crate::names::{function_name, refuse, unsupported};

pub(super) struct CallSyntax<'e> {
    pub(super) name: Cow<'e, str>,
    /// `None` for `*`.
    pub(super) exprs: Option<Vec<&'e ast::Expr>>,
    pub(super) distinct: bool,
    /// The `ORDER BY` after the arguments.
    pub(super) order: &'e [ast::OrderByExpr],
    pub(super) within_group: &'e [ast::OrderByExpr],
    pub(super) filter: Option<&'e ast::Expr>,
    pub(super) over: Option<&'e ast::WindowType>,
}

/// The arguments of a function that is no aggregate.
pub(crate) fn plain_arguments(call: &ast::Function) -> Result<Vec<&ast::Expr>> {
    match CallSyntax::read(call)? {
        CallSyntax {
            exprs: Some(exprs),
            distinct: false,
            order: [],
            within_group: [],
            filter: None,
            over: None,
            ..
        } => Ok(exprs),
        CallSyntax { name, .. } => {
            let message = format!(
                "{name} is no aggregate, so it takes no *, DISTINCT, ORDER BY, FILTER or OVER"
            );
            Err(Failure::new(SqlState::SYNTAX_ERROR, message))
        }
    }
}

impl<'e> CallSyntax<'e> {
    pub(super) fn read(call: &'e ast::Function) -> Result<Self> {
        let ast::Function {
            name,
            uses_odbc_syntax,
            parameters,
            args,
            within_group,
            filter,
            null_treatment,
            over,
        } = call;
        refuse(&[
            (null_treatment.is_some(), "IGNORE NULLS or RESPECT NULLS"),
            (*uses_odbc_syntax, "an ODBC escape"),
            (!matches!(parameters, ast::FunctionArguments::None), "a second list of arguments"),
        ])?;
        let ast::FunctionArguments::List(list) = args else {
            return Err(unsupported("the function", name));
        };
        let ast::FunctionArgumentList { duplicate_treatment, args, clauses } = list;
        let order = match &clauses[..] {
            [] => &[][..],
            [ast::FunctionArgumentClause::OrderBy(order)] => order,
            [.., clause] => return Err(unsupported("in a call, the clause", clause)),
        };
        let plain = args.iter().map(|argument| match argument {
            FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Ok(expr),
            other => Err(unsupported("the argument", other)),
        });
        let exprs = match args[..] {
            [FunctionArg::Unnamed(FunctionArgExpr::Wildcard)] => None,
            _ => Some(plain.collect::<Result<_>>()?),
        };
        let distinct = *duplicate_treatment == Some(DuplicateTreatment::Distinct);
        let (name, filter, over) = (function_name(name)?, filter.as_deref(), over.as_ref());
        Ok(Self { name, exprs, distinct, order, within_group, filter, over })
    }
}
