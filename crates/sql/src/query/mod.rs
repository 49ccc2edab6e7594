//! Queries: their outer clauses here, the `SELECT` itself in [`select`].

mod from;
mod prune;
mod select;
mod syntax;

use std::borrow::Cow;

use oubliette_protocol::{Failure, Plan, Result, SqlState, Type, Value};
use sqlparser::ast::{self, SetExpr};

pub(crate) use from::resolve;
pub(crate) use prune::prune;
use syntax::Query;

use crate::expr::Binder;
use crate::names::refuse;
use crate::planner::Planner;

/// Some rows, and the names by which a query can refer to their columns.
pub(crate) struct Relation<'q> {
    pub(crate) plan: Plan,
    pub(crate) slots: Vec<Slot<'q>>,
}

/// One column of a [`Relation`].
pub(crate) struct Slot<'q> {
    /// The name or alias of the table that it comes from, if that has one.
    pub(crate) table: Option<Cow<'q, str>>,
    pub(crate) name: Cow<'q, str>,
    pub(crate) ty: Type,
    /// See [`Typed::shown`](crate::expr::Typed::shown).
    pub(crate) shown: u8,
}

impl Relation<'_> {
    /// The plan, made to read and compute only the columns that it needs.
    pub(crate) fn finish(self) -> Plan {
        prune(self.plan, self.slots.len())
    }
}

impl<'a> Planner<'a> {
    /// Plans a query. A literal that is a whole output column takes its type from `targets`, where
    /// that has one for it.
    pub(crate) fn query<'q>(
        &mut self,
        query: &'q ast::Query,
        targets: &[Type],
    ) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        let Query { body, order, limit, offset } = Query::read(query)?;
        self.enter()?;
        let Relation { mut plan, slots } = match body {
            SetExpr::Select(select) => self.select(select, order, targets)?,
            SetExpr::Query(inner) => {
                refuse(&[(!order.is_empty(), "ORDER BY after a query in parentheses")])?;
                self.query(inner, targets)?
            }
            SetExpr::SetOperation { op, .. } => return Err(Failure::unsupported(op)),
            SetExpr::Values(_) => return Err(Failure::unsupported("VALUES as a query")),
            SetExpr::Table(_) => return Err(Failure::unsupported("TABLE as a query")),
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                return Err(Failure::unsupported("a query that changes data"));
            }
        };
        self.leave();
        let count = match limit {
            syntax::Limit::All => None,
            syntax::Limit::One => Some(1),
            syntax::Limit::Rows(count) => self.row_count(count, "LIMIT")?,
        };
        let offset = offset.map(|offset| self.row_count(offset, "OFFSET")).transpose()?.flatten();
        if count.is_some() || offset.is_some() {
            plan = Plan::Limit { input: Box::new(plan), offset: offset.unwrap_or(0), count };
        }
        Ok(Relation { plan, slots })
    }

    /// The public number in `clause`, or `None` for NULL.
    fn row_count(&mut self, expr: &ast::Expr, clause: &'static str) -> Result<Option<u64>> {
        let Some(literal) = Binder::new(self, &[], clause).bind(expr)?.into_literal() else {
            return Err(Failure::unsupported(format!("an expression in {clause}")));
        };
        match literal.assign(Type::BigInt).map_err(|failure| failure.at(clause))? {
            Value::Integer(count) => u64::try_from(count).map(Some).map_err(|_| {
                Failure::new(SqlState::INVALID_PARAMETER, format!("{clause} must not be negative"))
            }),
            _ => Ok(None),
        }
    }
}

/// The rows of a query that is a `VALUES` list and nothing more.
pub(crate) fn plain_values(query: &ast::Query) -> Result<Option<&[ast::Parens<Vec<ast::Expr>>]>> {
    Ok(match Query::read(query)? {
        Query {
            body: SetExpr::Values(ast::Values { explicit_row: false, value_keyword: false, rows }),
            order: [],
            limit: syntax::Limit::All,
            offset: None,
        } => Some(rows),
        _ => None,
    })
}
