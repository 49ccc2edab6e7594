//! Queries: their outer clauses here, the `SELECT` itself in [`select`].

mod from;
mod groups;
mod join;
mod labels;
mod lateral;
pub(crate) mod random;
mod relations;
mod row_values;
mod select;
mod series;
mod sets;
mod subquery;
mod syntax;
mod unnest;
mod windows;
mod with;

use std::borrow::Cow;

use oubliette_protocol::{Failure, Result, SqlState, Type, Value};
use sqlparser::ast::{self, SetExpr};

pub(crate) use from::resolve;
pub(crate) use labels::label;
pub(crate) use relations::Reads;
pub(crate) use series::SERIES;
pub(crate) use subquery::Subqueries;
use syntax::Query;
pub(crate) use syntax::{sort_key, without_parentheses};
pub(crate) use windows::{OrderKey, PendingCall, Window};
pub(crate) use with::{NamedQuery, write_under};

use crate::expr::{Binder, Detail, Literal};
use crate::logical::{ColumnId, Node, Run};
use crate::planner::Planner;

/// Some rows, and the names by which a query can refer to their columns.
#[derive(Clone)]
pub(crate) struct Relation<'q> {
    pub(crate) node: Node,
    pub(crate) slots: Vec<Slot<'q>>,
}

/// One column of a [`Relation`].
#[derive(Clone)]
pub(crate) struct Slot<'q> {
    /// The name or alias of the table that it comes from, if that has one.
    pub(crate) table: Option<Cow<'q, str>>,
    pub(crate) name: Cow<'q, str>,
    pub(crate) ty: Type,
    pub(crate) detail: Detail,
    pub(crate) id: ColumnId,
    /// Orders the columns of `*`, before their positions do. `None` for one that `USING` has
    /// merged into another, and that only its table's name still reaches.
    rank: Option<usize>,
    /// Whether it is part of its table's primary key.
    is_key: bool,
    /// The NULL or string that the column was written as, which a `UNION` may yet give a type.
    untyped: Option<Literal>,
}

impl<'q> Slot<'q> {
    /// A column of no table.
    pub(crate) fn new(name: Cow<'q, str>, ty: Type, detail: Detail, id: ColumnId) -> Self {
        Self { table: None, name, ty, detail, id, rank: Some(0), is_key: false, untyped: None }
    }

    /// A copy that outlives the statement's syntax.
    pub(crate) fn to_static(&self) -> Slot<'static> {
        let owned = |name: &Cow<'_, str>| Cow::Owned(name.to_string());
        let slot = Slot::new(owned(&self.name), self.ty, self.detail, self.id);
        Slot { table: self.table.as_ref().map(owned), rank: self.rank, ..slot }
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
        let Query { with, body, order, limit, offset } = Query::read(query)?;
        self.enter()?;
        self.locks |= !query.locks.is_empty();
        let named = self.named.len();
        self.name_queries(with)?;
        let Relation { mut node, slots } = self.body(body, order, targets)?;
        self.named.truncate(named);
        self.leave();
        let count = match limit {
            syntax::Limit::All => None,
            syntax::Limit::One => Some(1),
            syntax::Limit::Rows(count) => self.row_count(count, "LIMIT")?,
        };
        let offset = offset.map(|offset| self.row_count(offset, "OFFSET")).transpose()?.flatten();
        if count.is_some() || offset.is_some() {
            node =
                Node::Limit { input: node.into(), run: Run { offset: offset.unwrap_or(0), count } };
        }
        Ok(Relation { node, slots })
    }

    fn body<'q>(
        &mut self,
        body: &'q SetExpr,
        order: &[ast::OrderByExpr],
        targets: &[Type],
    ) -> Result<Relation<'q>>
    where
        'a: 'q,
    {
        match body {
            SetExpr::Select(select) => self.select(select, order, targets),
            SetExpr::Query(inner) => self.query(inner, targets),
            SetExpr::SetOperation { .. } => {
                let rows = self.set_operation(body)?;
                self.sort_by_output(rows, order)
            }
            SetExpr::Values(values) => {
                let rows = self.values_query(values)?;
                self.sort_by_output(rows, order)
            }
            SetExpr::Table(_) => Err(Failure::unsupported("TABLE as a query")),
            SetExpr::Insert(_) | SetExpr::Update(_) | SetExpr::Delete(_) | SetExpr::Merge(_) => {
                Err(Failure::unsupported("a query that changes data"))
            }
        }
    }

    /// The public number in `clause`, or `None` for NULL.
    fn row_count(&mut self, expr: &ast::Expr, clause: &'static str) -> Result<Option<u64>> {
        let Some(literal) = Binder::new(self, &[], clause).bind(expr)?.into_literal() else {
            return Err(Failure::unsupported(format!("an expression in {clause}")));
        };
        match literal
            .assign(Type::BigInt, &self.session.zone)
            .map_err(|failure| failure.at(clause))?
        {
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
            with: [],
            body: SetExpr::Values(ast::Values { explicit_row: false, value_keyword: false, rows }),
            order: [],
            limit: syntax::Limit::All,
            offset: None,
        } => Some(rows),
        _ => None,
    })
}
