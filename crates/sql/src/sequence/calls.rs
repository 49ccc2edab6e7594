//! `nextval`, `currval`, `setval` and `pg_get_serial_sequence`.

use std::borrow::Cow;

use oubliette_protocol::{Failure, Result, SequenceCall, SequenceFunction, TableSchema};
use sqlparser::ast::{self, CastKind, DataType, FunctionArg, FunctionArgExpr, FunctionArguments};
use sqlparser::ast::{LimitClause::LimitOffset, SelectItem, SetExpr};

use crate::expr::Binder;
use crate::names::{function_name, refuse, unknown_column};
use crate::planner::Planner;
use crate::query::{label, without_parentheses};
use crate::reader::Reader;
use crate::words::bare_or_quoted;

impl Planner<'_> {
    /// The sequence of `expr`, if that is a call of `nextval`.
    pub(crate) fn next_of(&mut self, expr: &ast::Expr) -> Result<Option<String>> {
        match call(expr)? {
            Some((name, arguments)) if name == "nextval" && arguments.len() == 1 => {
                self.sequence_of(arguments[0])
            }
            _ => Ok(None),
        }
    }

    /// The sequence that an argument names, unless it is NULL.
    fn sequence_of(&mut self, mut argument: &ast::Expr) -> Result<Option<String>> {
        while let ast::Expr::Cast { expr: inner, .. } | ast::Expr::Nested(inner) = argument {
            argument = inner;
        }
        if let Some((name, arguments)) = call(argument)?
            && let ("pg_get_serial_sequence", &[table, column]) = (&*name, &arguments[..])
        {
            let (Some(table), Some(column)) = (self.named(table)?, self.string(column)?) else {
                return Ok(None);
            };
            let known = table.columns.iter().map(|it| &*it.name);
            let at = table.position(&column).ok_or_else(|| unknown_column(&column, known))?;
            return Ok(table.columns[at].owns.clone());
        }
        self.named(argument)?.map(|it| Ok(it.expect("sequence")?.name.clone())).transpose()
    }

    /// The relation that a string names.
    fn named(&mut self, argument: &ast::Expr) -> Result<Option<TableSchema>> {
        let Some(text) = self.string(argument)? else { return Ok(None) };
        let name = Reader::over(text.as_str().into(), |reader| {
            reader.name().and_then(|it| reader.finish().map(|()| it))
        })?;
        self.relation(&name).cloned().map(Some)
    }

    fn string(&mut self, argument: &ast::Expr) -> Result<Option<String>> {
        let literal =
            Binder::new(self, &[], "the name of a sequence").bind(argument)?.into_literal();
        literal.ok_or_else(|| Failure::unsupported("computing the name of a sequence"))?.to_text()
    }

    /// `query` without the calls on sequences that are whole items of its select list, and those
    /// calls. The flag of each `setval` becomes one more item.
    pub(crate) fn without_sequences<'q>(
        &mut self,
        query: &'q ast::Query,
    ) -> Result<(Cow<'q, ast::Query>, Vec<SequenceCall>)> {
        const NAMES: [&str; 4] = ["nextval", "currval", "setval", "pg_get_serial_sequence"];
        let (mut query, mut calls) = (Cow::Borrowed(query), Vec::new());
        let SetExpr::Select(select) = &*query.body else { return Ok((query, calls)) };
        let is_call = |item: &SelectItem| {
            expr_of(item).is_some_and(
                |it| matches!(call(it), Ok(Some((name, _))) if NAMES.contains(&&*name)),
            )
        };
        if !select.projection.iter().any(is_call) {
            return Ok((query, calls));
        }
        let is_plain =
            select.distinct.is_none() && select.projection.iter().all(|it| expr_of(it).is_some());
        let skips = matches!(query.limit_clause, Some(LimitOffset { offset: Some(_), .. }));
        refuse(&[(!is_plain || skips, "a call on a sequence beside *, DISTINCT or OFFSET")])?;
        let mut items = select.projection.clone();
        for (column, item) in select.projection.iter().enumerate().filter(|it| is_call(it.1)) {
            let Some((expr, (name, arguments))) =
                expr_of(item).and_then(|it| Some((it, call(it).ok()??)))
            else {
                continue;
            };
            let (null, flag) =
                (ast::Expr::value(ast::Value::Null), SequenceFunction::Set(items.len()));
            let (function, mut value) = match (&*name, &arguments[..]) {
                ("nextval", [_]) => {
                    (Some(SequenceFunction::Next), cast(&null, DataType::BigInt(None)))
                }
                ("currval", [_]) => {
                    (Some(SequenceFunction::Current), cast(&null, DataType::BigInt(None)))
                }
                ("setval", [_, value] | [_, value, _]) => {
                    (Some(flag), cast(value, DataType::BigInt(None)))
                }
                ("pg_get_serial_sequence", [_, _]) => {
                    let name = self.sequence_of(expr)?.map(|name| self.spelt(&name));
                    (
                        None,
                        cast(
                            &name.map_or(null.clone(), |it| {
                                ast::Expr::value(ast::Value::SingleQuotedString(it))
                            }),
                            DataType::Text,
                        ),
                    )
                }
                _ => continue,
            };
            let alias = match item {
                SelectItem::ExprWithAlias { alias, .. } => alias.clone(),
                _ => ast::Ident::with_quote('"', label(expr)),
            };
            if let Some(function) = function {
                match self.sequence_of(arguments[0])? {
                    Some(sequence) => calls.push(SequenceCall { sequence, column, function }),
                    None => value = cast(&null, DataType::BigInt(None)),
                }
            }
            if calls.last().is_some_and(|it| (it.column, it.function) == (column, flag)) {
                let is_called = arguments
                    .get(2)
                    .map_or(ast::Expr::value(ast::Value::Boolean(true)), |it| (*it).clone());
                items.push(SelectItem::UnnamedExpr(cast(&is_called, DataType::Boolean)));
            }
            items[column] = SelectItem::ExprWithAlias { expr: value, alias };
        }
        if let SetExpr::Select(select) = &mut *query.to_mut().body {
            select.projection = items;
        }
        Ok((query, calls))
    }

    /// The name of a relation as SQL spells it, with its schema.
    fn spelt(&self, name: &str) -> String {
        let table = self.tables.iter().find(|table| table.name == name);
        let parts = table.map_or(["", name], |table| [table.namespace(), table.bare_name()]);
        parts.map(bare_or_quoted).join(".")
    }
}

fn expr_of(item: &SelectItem) -> Option<&ast::Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}

fn cast(expr: &ast::Expr, data_type: DataType) -> ast::Expr {
    ast::Expr::Cast { kind: CastKind::Cast, expr: expr.clone().into(), data_type, format: None }
}

/// The name and the arguments of `expr`, if it is a plain call.
fn call(expr: &ast::Expr) -> Result<Option<(Cow<'_, str>, Vec<&ast::Expr>)>> {
    let ast::Expr::Function(ast::Function {
        name,
        args: FunctionArguments::List(list),
        over: None,
        filter: None,
        ..
    }) = without_parentheses(expr)
    else {
        return Ok(None);
    };
    let arguments = list.args.iter().map(|argument| match argument {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
        _ => None,
    });
    let arguments = Option::<Vec<_>>::from_iter(arguments)
        .filter(|_| list.duplicate_treatment.is_none() && list.clauses.is_empty());
    Ok(function_name(name).ok().zip(arguments))
}
