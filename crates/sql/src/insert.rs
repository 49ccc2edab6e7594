//! `INSERT`.

use oubliette_protocol::limits::MAX_PARAMETER_BYTES;
use oubliette_protocol::message::Cells;
use oubliette_protocol::{Action, Column, Expr, Failure, Plan, Result, Source, SqlState, ValueExt};
use oubliette_protocol::{DEFAULT_CELL, TableSchema, Value};
use sqlparser::ast;

use crate::expr::{Binder, Literal, Term, Typed};
use crate::logical::Node;
use crate::names::{self, refuse, unqualified};
use crate::planner::Planner;
use crate::query::{self, Relation};

/// A value for a column, or `None` for its default.
type Given = Option<Term>;

impl Binder<'_, '_> {
    pub(crate) fn bind_unless_default(&mut self, expr: &ast::Expr) -> Result<Given> {
        match expr {
            ast::Expr::Identifier(ast::Ident { value, quote_style: None, .. })
                if value.eq_ignore_ascii_case("default") =>
            {
                Ok(None)
            }
            _ => self.bind(expr).map(Some),
        }
    }
}

/// A table, and which of its columns an `INSERT` gives values for.
struct Target<'a> {
    table: &'a TableSchema,
    columns: Vec<usize>,
    /// Whether the statement lists the columns. If not, it may leave out the last ones.
    listed: bool,
}

impl Planner<'_> {
    pub(crate) fn insert(&mut self, insert: &ast::Insert) -> Result<Action> {
        let (name, columns, source) = parts(insert)?;
        let target = Target::new(names::table(self.tables, name)?, columns)?;
        let source = match source {
            None => self.insert_rows(&target, vec![Vec::new()])?,
            Some(source) => match query::plain_values(source)? {
                Some(rows) => {
                    let rows = self.values(rows)?;
                    self.insert_rows(&target, rows)?
                }
                None => self.insert_query(&target, source)?,
            },
        };
        Ok(Action::Insert { table: target.table.name.clone(), source })
    }

    fn values(&mut self, rows: &[ast::Parens<Vec<ast::Expr>>]) -> Result<Vec<Vec<Given>>> {
        if rows.iter().any(|row| row.content.len() != rows[0].content.len()) {
            let message = "the rows of VALUES must all have the same length";
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        }
        let mut binder = Binder::new(self, &[], "VALUES");
        let mut bind = |expr: &ast::Expr| binder.bind_unless_default(expr);
        rows.iter().map(|row| row.content.iter().map(&mut bind).collect()).collect()
    }

    fn insert_rows(&mut self, target: &Target<'_>, rows: Vec<Vec<Given>>) -> Result<Source> {
        let count = rows.len();
        let bytes = count.saturating_mul(target.table.row_width());
        if bytes > MAX_PARAMETER_BYTES {
            return Err(Failure::too_many_values());
        }
        let computes = rows.iter().flatten().any(|term| matches!(term, Some(Term::Computed(_))));
        let (mut plans, mut cells) = (Vec::new(), Cells::default());
        let out = cells.with_room(if computes { 0 } else { bytes });
        for (at, row) in rows.into_iter().enumerate() {
            let row = target.arrange(row)?;
            let done = match computes {
                true => self.project(Node::OneRow, row).map(|plan| plans.push(plan)),
                false => row.into_iter().try_for_each(|(term, to)| encode(term, to, out)),
            };
            done.map_err(|failure| match count {
                1 => failure,
                _ => failure.at(format_args!("row {}", at + 1)),
            })?;
        }
        if computes {
            return Ok(Source::Plans(plans));
        }
        (self.parameters.types, self.parameters.cells) = (target.table.types(), cells);
        Ok(Source::Rows(count))
    }

    fn insert_query(&mut self, target: &Target<'_>, query: &ast::Query) -> Result<Source> {
        let types: Vec<_> = target.columns.iter().map(|&at| target.table.columns[at].ty).collect();
        let Relation { node, slots } = self.query(query, &types)?;
        let row = slots.iter().map(|slot| Some(Typed::column(slot).into()));
        Ok(Source::Plans(vec![self.project(node, target.arrange(row.collect())?)?]))
    }

    /// The projection is the last step, since it tells which values are defaults.
    fn project(&mut self, input: Node, row: Vec<(Given, &Column)>) -> Result<Plan> {
        self.charge(row.len())?;
        let values = row.into_iter().map(|(given, column)| self.store(given, column));
        let values = values.collect::<Result<Vec<Expr>>>()?;
        let input = self.join_subqueries(input, &values);
        let (input, columns) = self.plan_under(input, values, &[])?;
        Ok(Plan::Project { input: input.into(), columns })
    }

    /// The expression that stores `given` in `column`.
    pub(crate) fn store(&mut self, given: Given, column: &Column) -> Result<Expr> {
        let default = given.is_none();
        let term = given.unwrap_or(Term::Literal(Literal::Null));
        let expr = self.assign(term, column.ty).map_err(|failure| in_column(failure, column))?;
        if let (Expr::Parameter(at), true) = (&expr, default && column.has_default) {
            self.parameters.cell_mut(*at)[0] = DEFAULT_CELL;
        }
        Ok(expr)
    }
}

fn encode(given: Given, column: &Column, cells: &mut Vec<u8>) -> Result<()> {
    let Some(literal) = given.and_then(Term::into_literal) else {
        column.encode_default(cells);
        return Ok(());
    };
    let encode = |value: Value| value.encode(column.ty, cells);
    literal.assign(column.ty).and_then(encode).map_err(|failure| in_column(failure, column))
}

fn in_column(failure: Failure, column: &Column) -> Failure {
    failure.at(format_args!("column {:?}", column.name))
}

impl<'a> Target<'a> {
    fn new(table: &'a TableSchema, listed: &[ast::ObjectName]) -> Result<Self> {
        let mut columns = Vec::new();
        for name in listed {
            let at = names::column(table, unqualified(name)?)?;
            if columns.contains(&at) {
                let message =
                    format!("column {:?} is named more than once", table.columns[at].name);
                return Err(Failure::new(SqlState::DUPLICATE_COLUMN, message));
            }
            columns.push(at);
        }
        if listed.is_empty() {
            columns.extend(0..table.columns.len());
        }
        Ok(Self { table, columns, listed: !listed.is_empty() })
    }

    /// Pairs each of the table's columns with its value from `given`.
    fn arrange(&self, given: Vec<Given>) -> Result<Vec<(Given, &'a Column)>> {
        let (values, columns) = (given.len(), self.columns.len());
        if values > columns || (values < columns && self.listed) {
            let more = if values > columns { "more" } else { "fewer" };
            let message = format!("INSERT has {more} values ({values}) than columns ({columns})");
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        }
        let mut row: Vec<_> = self.table.columns.iter().map(|column| (None, column)).collect();
        for (term, &at) in given.into_iter().zip(&self.columns) {
            row[at].0 = term;
        }
        Ok(row)
    }
}

/// The table, the listed columns and the source, which `DEFAULT VALUES` lacks.
fn parts(
    insert: &ast::Insert,
) -> Result<(&ast::ObjectName, &[ast::ObjectName], Option<&ast::Query>)> {
    let ast::Insert {
        insert_token: _,
        optimizer_hints: _,
        or,
        ignore,
        into,
        table,
        table_alias: _,
        columns,
        by_name,
        overwrite,
        source,
        assignments,
        partitioned,
        after_columns,
        overriding,
        has_table_keyword,
        on,
        returning,
        output,
        replace_into,
        priority,
        insert_alias,
        settings,
        format_clause,
        multi_table_insert_type,
        multi_table_into_clauses,
        multi_table_when_clauses,
        multi_table_else_clause,
    } = insert;
    let several_tables = multi_table_insert_type.is_some()
        || multi_table_else_clause.is_some()
        || multi_table_into_clauses.len() + multi_table_when_clauses.len() > 0;
    refuse(&[
        (on.is_some(), "ON CONFLICT"),
        (returning.is_some(), "RETURNING"),
        (overriding.is_some(), "OVERRIDING"),
        (or.is_some() || *replace_into, "INSERT OR"),
        (*ignore, "INSERT IGNORE"),
        (*overwrite, "INSERT OVERWRITE"),
        (!into, "INSERT without INTO"),
        (*by_name, "BY NAME"),
        (!assignments.is_empty(), "INSERT ... SET"),
        (partitioned.is_some() || !after_columns.is_empty(), "PARTITION"),
        (*has_table_keyword, "INSERT INTO TABLE"),
        (output.is_some(), "OUTPUT"),
        (priority.is_some(), "a priority on INSERT"),
        (insert_alias.is_some(), "an alias for inserted rows"),
        (settings.is_some(), "SETTINGS"),
        (format_clause.is_some(), "FORMAT"),
        (several_tables, "INSERT into several tables"),
    ])?;
    match table {
        ast::TableObject::TableName(name) => Ok((name, columns, source.as_deref())),
        _ => Err(Failure::unsupported("INSERT into anything but a table")),
    }
}
