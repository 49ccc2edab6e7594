//! Takes the parser's trees apart, field by field, so that no clause is silently ignored.

use oubliette_protocol::{Failure, Result};
use sqlparser::ast::{self, Distinct, GroupByExpr, LimitClause, OrderByKind, OrderBySort};

use crate::names::refuse;

pub(super) struct Query<'q> {
    pub(super) with: &'q [ast::Cte],
    pub(super) body: &'q ast::SetExpr,
    pub(super) order: &'q [ast::OrderByExpr],
    pub(super) limit: Limit<'q>,
    pub(super) offset: Option<&'q ast::Expr>,
}

pub(super) enum Limit<'q> {
    All,
    /// `FETCH FIRST ROW ONLY`.
    One,
    Rows(&'q ast::Expr),
}

impl<'q> Query<'q> {
    pub(super) fn read(query: &'q ast::Query) -> Result<Self> {
        let ast::Query {
            with,
            body,
            order_by,
            limit_clause,
            fetch,
            locks: _,
            for_clause,
            settings,
            format_clause,
            pipe_operators,
        } = query;
        refuse(&[
            (with.as_ref().is_some_and(|with| with.recursive), "WITH RECURSIVE"),
            (for_clause.is_some(), "FOR XML, FOR JSON or FOR BROWSE"),
            (settings.is_some(), "SETTINGS"),
            (format_clause.is_some(), "FORMAT"),
            (!pipe_operators.is_empty(), "the pipe operator"),
        ])?;
        let order = match order_by {
            None => &[][..],
            Some(ast::OrderBy { kind: OrderByKind::Expressions(keys), interpolate: None }) => keys,
            Some(_) => return Err(Failure::unsupported("ORDER BY ALL or INTERPOLATE")),
        };
        let (limit, offset) = match limit_clause {
            None => (None, None),
            Some(LimitClause::LimitOffset { limit, offset, limit_by }) => {
                refuse(&[(!limit_by.is_empty(), "LIMIT BY")])?;
                (limit.as_ref(), offset.as_ref().map(|ast::Offset { value, rows: _ }| value))
            }
            Some(LimitClause::OffsetCommaLimit { .. }) => {
                return Err(Failure::unsupported("LIMIT with a comma").with_help("use OFFSET"));
            }
        };
        let limit = match fetch {
            None => limit.map_or(Limit::All, Limit::Rows),
            Some(ast::Fetch { with_ties, percent, quantity }) => {
                refuse(&[
                    (*with_ties, "WITH TIES"),
                    (*percent, "PERCENT"),
                    (limit.is_some(), "LIMIT beside FETCH"),
                ])?;
                quantity.as_ref().map_or(Limit::One, Limit::Rows)
            }
        };
        // PostgreSQL applies these before any LIMIT inside the parentheses.
        let is_parenthesised = matches!(**body, ast::SetExpr::Query(_));
        refuse(&[
            (is_parenthesised && !order.is_empty(), "ORDER BY after a query in parentheses"),
            (is_parenthesised && offset.is_some(), "OFFSET after a query in parentheses"),
        ])?;
        let with = with.as_ref().map_or(&[][..], |with| &with.cte_tables);
        Ok(Self { with, body, order, limit, offset })
    }
}

pub(super) struct Select<'q> {
    pub(super) distinct: bool,
    /// What follows `DISTINCT ON`.
    pub(super) distinct_on: &'q [ast::Expr],
    pub(super) windows: &'q [ast::NamedWindowDefinition],
    pub(super) items: &'q [ast::SelectItem],
    pub(super) from: &'q [ast::TableWithJoins],
    pub(super) filter: Option<&'q ast::Expr>,
    pub(super) group: &'q [ast::Expr],
    pub(super) having: Option<&'q ast::Expr>,
}

impl<'q> Select<'q> {
    pub(super) fn read(select: &'q ast::Select) -> Result<Self> {
        let ast::Select {
            select_token: _,
            optimizer_hints: _,
            distinct,
            select_modifiers,
            top,
            top_before_distinct: _,
            projection,
            exclude,
            into,
            from,
            lateral_views,
            prewhere,
            selection,
            connect_by,
            group_by,
            cluster_by,
            distribute_by,
            sort_by,
            having,
            named_window,
            qualify,
            window_before_qualify: _,
            value_table_mode,
            flavor,
        } = select;
        refuse(&[
            (projection.is_empty(), "SELECT without columns"),
            (into.is_some(), "SELECT INTO"),
            (select_modifiers.is_some(), "a modifier on SELECT"),
            (top.is_some(), "TOP"),
            (exclude.is_some(), "EXCLUDE"),
            (!lateral_views.is_empty(), "LATERAL VIEW"),
            (prewhere.is_some(), "PREWHERE"),
            (!connect_by.is_empty(), "CONNECT BY"),
            (!cluster_by.is_empty(), "CLUSTER BY"),
            (!distribute_by.is_empty(), "DISTRIBUTE BY"),
            (!sort_by.is_empty(), "SORT BY"),
            (qualify.is_some(), "QUALIFY"),
            (value_table_mode.is_some(), "SELECT AS"),
            (*flavor != ast::SelectFlavor::Standard, "FROM before SELECT"),
        ])?;
        let group = match group_by {
            GroupByExpr::Expressions(keys, modifiers) if modifiers.is_empty() => keys,
            GroupByExpr::Expressions(..) => return Err(Failure::unsupported("GROUP BY ... WITH")),
            GroupByExpr::All(_) => return Err(Failure::unsupported("GROUP BY ALL")),
        };
        let distinct_on = if let Some(Distinct::On(keys)) = distinct { &keys[..] } else { &[] };
        let distinct = matches!(distinct, Some(Distinct::Distinct));
        Ok(Self {
            distinct,
            distinct_on,
            windows: named_window,
            items: projection,
            from,
            filter: selection.as_ref(),
            group,
            having: having.as_ref(),
        })
    }
}

/// The expression of a sort key, whether it descends, and whether NULLs come first.
pub(crate) fn sort_key(key: &ast::OrderByExpr) -> Result<(&ast::Expr, bool, bool)> {
    let ast::OrderByExpr { expr, options: ast::OrderByOptions { sort, nulls_first }, with_fill } =
        key;
    refuse(&[(with_fill.is_some(), "WITH FILL")])?;
    let descending = match sort {
        None | Some(OrderBySort::Asc) => false,
        Some(OrderBySort::Desc) => true,
        Some(OrderBySort::Using(_)) => return Err(Failure::unsupported("ORDER BY ... USING")),
    };
    Ok((expr, descending, nulls_first.unwrap_or(descending)))
}

pub(super) fn check_wildcard(options: &ast::WildcardAdditionalOptions) -> Result<()> {
    let ast::WildcardAdditionalOptions {
        wildcard_token: _,
        opt_ilike,
        opt_exclude,
        opt_except,
        opt_replace,
        opt_rename,
        opt_alias,
    } = options;
    refuse(&[
        (opt_ilike.is_some(), "* ILIKE"),
        (opt_exclude.is_some(), "* EXCLUDE"),
        (opt_except.is_some(), "* EXCEPT"),
        (opt_replace.is_some(), "* REPLACE"),
        (opt_rename.is_some(), "* RENAME"),
        (opt_alias.is_some(), "an alias for *"),
    ])
}

pub(crate) fn without_parentheses(mut expr: &ast::Expr) -> &ast::Expr {
    while let ast::Expr::Nested(inner) = expr {
        expr = inner;
    }
    expr
}
