//! From the parse tree to a [plan](super::plan): queries and their clauses.

mod call;
mod expr;
mod from;
mod order;

use std::rc::Rc;

use oubliette_protocol::{Failure, Result, SqlState, quote};
use sqlparser::ast::{self, SetExpr, SetOperator, SetQuantifier};

pub use self::expr::label;
use self::from::{Joined, Names};
use super::datum::not_in_catalog;
use super::plan::{Body, Combine, Computed, Direction, Expr, Op, Query, Select, Sources};
use super::types::{BOOL, INT8, OID, Ty, UNKNOWN};

const MOST_DEPTH: usize = 128;
/// Of expressions and columns, with each copy that is made of one.
const MOST_NODES: usize = 1 << 16;

#[derive(Default)]
pub struct Binder {
    /// The type of each parameter, as declared or first inferred.
    pub parameters: Vec<Ty>,
    /// The count of sources and slots so far.
    pub numbered: usize,
    /// Whether the store's tables must be listed.
    pub needs_model: bool,
    scopes: Vec<Names>,
    with: Vec<(String, With)>,
    /// That of each enclosing `SELECT`.
    computed: Vec<Computed>,
    /// Each source that has been read so far, in order.
    read: Vec<usize>,
    depth: usize,
    nodes: usize,
}

/// What a name from `WITH` stands for.
#[derive(Clone)]
enum With {
    Query(Rc<Query>),
    Working(usize, Vec<(String, Ty)>),
}

fn fold(ident: &ast::Ident) -> String {
    if ident.quote_style.is_some() { ident.value.clone() } else { ident.value.to_ascii_lowercase() }
}

fn parts(name: &ast::ObjectName) -> Vec<String> {
    name.0.iter().filter_map(|part| part.as_ident()).map(fold).collect()
}

fn refuse(is_present: bool, what: &str) -> Result<()> {
    if is_present { Err(not_in_catalog(what)) } else { Ok(()) }
}

fn rename(columns: &mut [(String, Ty)], alias: &ast::TableAlias) -> Result<()> {
    if alias.columns.len() > columns.len() {
        let message = format!("{} has fewer columns than names", quote(&alias.name.value));
        return Err(Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message));
    }
    columns.iter_mut().zip(&alias.columns).for_each(|(column, new)| column.0 = fold(&new.name));
    Ok(())
}

/// The columns of queries whose rows are put together.
fn common_columns<'a>(mut all: impl Iterator<Item = &'a Query>) -> Result<Vec<(String, Ty)>> {
    let mut columns = all.next().map(|first| first.columns.clone()).unwrap_or_default();
    for query in all {
        if query.columns.len() != columns.len() {
            let message = "the queries or rows must have the same number of columns";
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        }
        for (column, (_, ty)) in columns.iter_mut().zip(&query.columns) {
            column.1 = column.1.common(*ty)?;
        }
    }
    Ok(columns)
}

fn plain(body: Body, columns: Vec<(String, Ty)>) -> Query {
    Query { body, columns, order: Vec::new(), offset: None, limit: None, outer: Sources::new() }
}

impl Binder {
    pub fn new(parameters: Vec<Ty>) -> Self {
        Self { parameters, ..Self::default() }
    }

    fn number(&mut self) -> usize {
        self.numbered += 1;
        self.numbered - 1
    }

    fn count(&mut self, nodes: usize) -> Result<()> {
        self.nodes += nodes;
        if self.nodes > MOST_NODES { Err(Failure::too_complex()) } else { Ok(()) }
    }

    fn deeper<T>(&mut self, bind: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.count(1)?;
        self.depth += 1;
        let bound = if self.depth > MOST_DEPTH { Err(Failure::too_complex()) } else { bind(self) };
        self.depth -= 1;
        bound
    }

    /// Binds a query, and notes which outer sources it reads.
    fn enclose(&mut self, bind: impl FnOnce(&mut Self) -> Result<Query>) -> Result<Query> {
        let (read, first, with) = (self.read.len(), self.numbered, self.with.len());
        let mut query = self.deeper(bind)?;
        query.outer = self.read.drain(read..).filter(|source| *source < first).collect();
        self.read.extend(&query.outer);
        self.with.truncate(with);
        Ok(query)
    }

    pub fn query(&mut self, query: &ast::Query) -> Result<Query> {
        self.enclose(|this| {
            refuse(!query.locks.is_empty(), "a locking clause")?;
            if let Some(with) = &query.with {
                // Running a chain of them recurses as nesting does.
                refuse(this.with.len() + with.cte_tables.len() > MOST_DEPTH / 4, "so long a WITH")?;
                for named in &with.cte_tables {
                    let mut bound = this.named_query(named, with.recursive)?;
                    rename(&mut bound.columns, &named.alias)?;
                    this.with.push((fold(&named.alias.name), With::Query(Rc::new(bound))));
                }
            }
            let order = match query.order_by.as_ref().map(|order| &order.kind) {
                Some(ast::OrderByKind::Expressions(keys)) => &keys[..],
                other => refuse(other.is_some(), "ORDER BY ALL").map(|()| &[][..])?,
            };
            let mut bound = match &*query.body {
                SetExpr::Select(select) => this.select(select, order)?,
                body => {
                    let mut set = this.set(body)?;
                    for key in order {
                        let at = output(&set.columns, &key.expr)?;
                        let at = at.ok_or_else(|| not_in_catalog("this key of ORDER BY"))?;
                        set.order.push((at, direction(key)?));
                    }
                    set
                }
            };
            let (mut limit, offset) = match &query.limit_clause {
                Some(ast::LimitClause::LimitOffset { limit, offset, .. }) => {
                    (limit.as_ref(), offset.as_ref().map(|offset| &offset.value))
                }
                other => refuse(other.is_some(), "LIMIT with a comma").map(|()| (None, None))?,
            };
            if let Some(fetch) = &query.fetch {
                refuse(fetch.with_ties || fetch.percent, "this form of FETCH")?;
                limit = fetch.quantity.as_ref();
                bound.limit = Some(Expr::constant(1, INT8));
            }
            bound.offset = offset.map(|it| this.typed(it, INT8)).transpose()?;
            bound.limit = limit.map(|it| this.typed(it, INT8)).transpose()?.or(bound.limit);
            Ok(bound)
        })
    }

    fn named_query(&mut self, named: &ast::Cte, may_recur: bool) -> Result<Query> {
        let ast::Query {
            with: None, body, order_by: None, limit_clause: None, fetch: None, ..
        } = &*named.query
        else {
            return self.query(&named.query);
        };
        let SetExpr::SetOperation { left, op: SetOperator::Union, set_quantifier, right } = &**body
        else {
            return self.query(&named.query);
        };
        self.enclose(|this| {
            let (start, working) = (this.arm(left)?, this.number());
            let mut columns = start.columns.clone();
            rename(&mut columns, &named.alias)?;
            if may_recur {
                this.with.push((fold(&named.alias.name), With::Working(working, columns)));
            }
            let step = this.arm(right)?;
            let columns = common_columns([&start, &step].into_iter())?;
            let distinct = *set_quantifier != SetQuantifier::All;
            let combine = if distinct { Combine::Union } else { Combine::UnionAll };
            let body = match step.outer.contains(&working) {
                true => {
                    Body::Recursive { start: start.into(), step: step.into(), working, distinct }
                }
                false => Body::Set(vec![(Combine::UnionAll, start), (combine, step)]),
            };
            Ok(plain(body, columns))
        })
    }

    fn arm(&mut self, body: &SetExpr) -> Result<Query> {
        match body {
            SetExpr::Query(query) => self.query(query),
            SetExpr::Select(select) => self.enclose(|this| this.select(select, &[])),
            SetExpr::Values(_) | SetExpr::SetOperation { .. } => {
                self.enclose(|this| this.set(body))
            }
            _ => Err(not_in_catalog("anything but SELECT and VALUES")),
        }
    }

    fn set(&mut self, mut body: &SetExpr) -> Result<Query> {
        let mut later = Vec::new();
        while let SetExpr::SetOperation { left, op, set_quantifier, right } = body {
            let combine = match (op, set_quantifier) {
                (SetOperator::Union, SetQuantifier::All) => Combine::UnionAll,
                (_, SetQuantifier::All) => return Err(not_in_catalog(format!("{op} ALL"))),
                (SetOperator::Union, _) => Combine::Union,
                (SetOperator::Intersect, _) => Combine::Intersect,
                _ => Combine::Except,
            };
            later.push((combine, &**right));
            body = left;
        }
        let mut arms = Vec::new();
        if let SetExpr::Values(values) = body {
            for row in &values.rows {
                arms.push((Combine::UnionAll, self.row(&row.content)?));
            }
        } else {
            arms.push((Combine::UnionAll, self.arm(body)?));
        }
        for (combine, arm) in later.into_iter().rev() {
            arms.push((combine, self.arm(arm)?));
        }
        let columns = common_columns(arms.iter().map(|(_, arm)| arm))?;
        Ok(plain(Body::Set(arms), columns))
    }

    fn row(&mut self, values: &[ast::Expr]) -> Result<Query> {
        self.open_select();
        let targets = self.exprs(values)?;
        let columns = (1..).zip(&targets).map(|(n, it)| (format!("column{n}"), it.ty)).collect();
        let (from, computed) =
            (Joined::default().ordered()?, self.computed.pop().unwrap_or_default());
        let select = Select { from, groups: None, having: None, computed, targets, distinct: None };
        Ok(plain(Body::Select(select.into()), columns))
    }

    fn open_select(&mut self) {
        self.computed.push(Computed { source: self.numbered, ..Computed::default() });
        self.numbered += 3;
    }

    fn select(&mut self, select: &ast::Select, order: &[ast::OrderByExpr]) -> Result<Query> {
        refuse(select.into.is_some(), "SELECT INTO")?;
        refuse(select.top.is_some() || select.qualify.is_some(), "another database's clause")?;
        self.open_select();
        let (mut joined, names) = self.from(&select.from)?;
        self.scopes.push(names);
        if let Some(condition) = &select.selection {
            joined.require(self.condition(condition)?);
        }
        let (mut columns, mut targets) = (Vec::new(), Vec::new());
        for item in &select.projection {
            for (name, target) in self.targets(item)? {
                columns.push((name, target.ty));
                targets.push(target);
            }
        }
        let ast::GroupByExpr::Expressions(keys, _) = &select.group_by else {
            return Err(not_in_catalog("GROUP BY ALL"));
        };
        let mut groups = Vec::new();
        for key in keys {
            let is_input =
                matches!(key, ast::Expr::Identifier(name) if self.column(None, name).is_ok());
            groups.push(match output(&columns, key)?.filter(|_| !is_input) {
                Some(at) => self.copy(&targets[at])?,
                None => self.expr(key)?,
            });
        }
        let having = select.having.as_ref().map(|it| self.typed(it, BOOL)).transpose()?;

        let mut place = |this: &mut Self, key: &ast::Expr| -> Result<usize> {
            if let Some(at) = output(&columns, key)? {
                return Ok(at);
            }
            let key = this.expr(key)?;
            Ok(targets.iter().position(|it| *it == key).unwrap_or_else(|| {
                targets.push(key);
                targets.len() - 1
            }))
        };
        let order = order.iter().map(|key| Ok((place(self, &key.expr)?, direction(key)?)));
        let order = order.collect::<Result<_>>()?;
        let distinct = match &select.distinct {
            Some(ast::Distinct::Distinct) => Some((0..columns.len()).collect()),
            Some(ast::Distinct::On(keys)) => {
                Some(keys.iter().map(|key| place(self, key)).collect::<Result<_>>()?)
            }
            _ => None,
        };
        self.scopes.pop();

        let (from, computed) = (joined.ordered()?, self.computed.pop().unwrap_or_default());
        let is_grouped = !groups.is_empty() || having.is_some() || !computed.aggregates.is_empty();
        if is_grouped
            && !targets.iter().chain(&having).all(|it| is_grouped_by(it, &groups, &from.sources))
        {
            let message = "a column must appear in GROUP BY, or be used in an aggregate";
            return Err(Failure::new(SqlState::GROUPING_ERROR, message));
        }
        let groups = is_grouped.then_some(groups);
        let select = Select { from, groups, having, computed, targets, distinct };
        Ok(Query { order, ..plain(Body::Select(select.into()), columns) })
    }

    fn targets(&mut self, item: &ast::SelectItem) -> Result<Vec<(String, Expr)>> {
        use ast::{SelectItem as Item, SelectItemQualifiedWildcardKind::ObjectName};
        Ok(match item {
            Item::UnnamedExpr(expr) => {
                let bound = self.expr(expr)?;
                vec![(label(expr).unwrap_or("?column?".into()), bound)]
            }
            Item::ExprWithAlias { expr, alias } => vec![(fold(alias), self.expr(expr)?)],
            Item::Wildcard(_) => self.all_columns(None)?,
            Item::QualifiedWildcard(ObjectName(name), _) => self.all_columns(parts(name).pop())?,
            _ => return Err(not_in_catalog(item)),
        })
    }

    fn parameter(&mut self, name: &str) -> Result<Expr> {
        let number = name.strip_prefix('$').and_then(|it| it.parse::<u16>().ok());
        let at = number.and_then(|it| usize::from(it).checked_sub(1)).ok_or_else(|| {
            Failure::new(SqlState::UNDEFINED_PARAMETER, format!("there is no parameter {name:.16}"))
        })?;
        self.parameters.resize(self.parameters.len().max(at + 1), UNKNOWN);
        Ok(self.cast(Expr::new(Op::Parameter(at), [], UNKNOWN), self.parameters[at]))
    }
}

/// The result column that a key of `ORDER BY` or `GROUP BY` names or numbers, if it does.
fn output(columns: &[(String, Ty)], key: &ast::Expr) -> Result<Option<usize>> {
    match key {
        ast::Expr::Identifier(name) => Ok(columns.iter().position(|it| it.0 == fold(name))),
        ast::Expr::Value(value) if let ast::Value::Number(digits, _) = &value.value => {
            let number = digits.parse().ok().filter(|it| (1..=columns.len()).contains(it));
            number.map(|it: usize| Some(it - 1)).ok_or_else(|| {
                let message = format!("position {digits:.16} is not in the select list");
                Failure::new(SqlState::INVALID_COLUMN_REFERENCE, message)
            })
        }
        _ => Ok(None),
    }
}

fn direction(key: &ast::OrderByExpr) -> Result<Direction> {
    refuse(matches!(key.options.sort, Some(ast::OrderBySort::Using(_))), "ORDER BY with USING")?;
    let descending = matches!(key.options.sort, Some(ast::OrderBySort::Desc));
    Ok(Direction { descending, nulls_first: key.options.nulls_first.unwrap_or(descending) })
}

/// Whether it has one value in each group. An object's OID settles the rest of its row.
fn is_grouped_by(expr: &Expr, groups: &[Expr], sources: &Sources) -> bool {
    match expr.op {
        _ if groups.contains(expr) => true,
        Op::Column(source, _) => {
            !sources.contains(&source) || groups.contains(&Expr::column(source, 0, OID))
        }
        _ => expr.arguments.iter().all(|it| is_grouped_by(it, groups, sources)),
    }
}
