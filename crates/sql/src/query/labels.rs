//! The names of output columns.

use std::borrow::Cow;

use sqlparser::ast::{self, SelectItem};

use super::syntax::without_parentheses;
use crate::expr::trim_name;
use crate::names::{fold, function_name};
use crate::types::Declared;

/// The name that PostgreSQL gives an output column without an alias.
pub(crate) fn label(expr: &ast::Expr) -> Cow<'_, str> {
    own_name(expr).unwrap_or_else(|| match without_parentheses(expr) {
        ast::Expr::Case { .. } => "case".into(),
        ast::Expr::Interval(_) => "interval".into(),
        ast::Expr::Cast { data_type, .. }
        | ast::Expr::TypedString(ast::TypedString { data_type, .. }) => {
            Declared::read(data_type).map_or("?column?", Declared::label).into()
        }
        ast::Expr::Value(ast::ValueWithSpan {
            value: ast::Value::NationalStringLiteral(_),
            ..
        }) => Declared::AnyChar.label().into(),
        _ => "?column?".into(),
    })
}

/// The name of the column or function in `expr`, which a cast or an `ELSE` passes on.
fn own_name(expr: &ast::Expr) -> Option<Cow<'_, str>> {
    match without_parentheses(expr) {
        ast::Expr::Identifier(ident) => fold(ident).ok(),
        ast::Expr::CompoundIdentifier(idents) => fold(idents.last()?).ok(),
        ast::Expr::Function(call) => function_name(&call.name).ok(),
        ast::Expr::Exists { negated: false, .. } => Some("exists".into()),
        ast::Expr::Subquery(query) => first_label(&query.body),
        ast::Expr::Extract { .. } => Some("extract".into()),
        ast::Expr::Trim { trim_where, .. } => Some(trim_name(*trim_where).into()),
        ast::Expr::AtTimeZone { .. } => Some("timezone".into()),
        ast::Expr::Position { .. } => Some("position".into()),
        ast::Expr::Floor { .. } => Some("floor".into()),
        ast::Expr::Ceil { .. } => Some("ceil".into()),
        ast::Expr::Substring { shorthand, .. } => {
            Some(if *shorthand { "substr" } else { "substring" }.into())
        }
        ast::Expr::Cast { expr, .. } => own_name(expr),
        ast::Expr::Case { else_result, .. } => own_name(else_result.as_ref()?),
        _ => None,
    }
}

fn first_label(mut body: &ast::SetExpr) -> Option<Cow<'_, str>> {
    loop {
        body = match body {
            ast::SetExpr::Query(query) => &query.body,
            ast::SetExpr::SetOperation { left, .. } => left,
            _ => break,
        };
    }
    match body.as_select()?.projection.first()? {
        SelectItem::UnnamedExpr(expr) => Some(label(expr)),
        SelectItem::ExprWithAlias { alias, .. } => fold(alias).ok(),
        _ => None,
    }
}
