//! `INSERT`.

use oubliette_protocol::limits::MAX_PARAMETER_BYTES;
use oubliette_protocol::message::Cells;
use oubliette_protocol::{
    Action, Clauses, Column, DEFAULT_CELL, Expr, Failure, Plan, Result, Source, SqlState,
    TableSchema, Type, ValueExt, row_width,
};
use sqlparser::ast::{self, InsertOverriding};

use crate::assign::{Given, check_writable};
use crate::expr::{Binder, Term, Typed};
use crate::logical::Node;
use crate::names::{self, fold, refuse, unqualified};
use crate::planner::Planner;
use crate::query::{self, Relation};

/// A table, and which of its columns an `INSERT` gives values for.
struct Target<'a> {
    table: &'a TableSchema,
    /// Its columns, as wide as the literals so far need them.
    widened: Vec<Column>,
    columns: Vec<usize>,
    /// Whether the statement lists the columns. If not, it may leave out the last ones.
    listed: bool,
    overriding: Option<&'a InsertOverriding>,
    draws: Vec<(usize, String)>,
}

impl Planner<'_> {
    pub(crate) fn insert(&mut self, insert: &ast::Insert) -> Result<()> {
        let (name, columns, source) = parts(insert)?;
        let table = self.relation(name)?.expect("table")?;
        let mut target = Target::new(table, columns, insert.overriding.as_ref())?;
        let mut cells = Cells::default();
        let (source, proposed) =
            match source.map(|it| query::plain_values(it).map(|rows| (it, rows))).transpose()? {
                None => self.insert_rows(&mut target, vec![Vec::new()], &mut cells)?,
                Some((_, Some(rows))) => {
                    let rows = self.values(rows)?;
                    self.insert_rows(&mut target, rows, &mut cells)?
                }
                Some((query, None)) => self.insert_query(&mut target, query)?,
            };
        let alias = insert.table_alias.as_ref().map(|it| fold(&it.alias)).transpose()?;
        let alias = alias.as_deref().unwrap_or(table.bare_name());
        let mut draft = proposed;
        let conflict = insert.on.as_ref().map(|on| self.conflict((table, alias), on, &mut draft));
        let conflict = conflict.transpose()?.map(Box::new);
        let mut clauses = Clauses {
            draws: borrowed_sequences(target.draws, table),
            conflict,
            returning: Vec::new(),
        };
        if insert.returning.is_some() {
            let row = self.row_scope(table, &draft, alias, 0)?;
            for value in self.returning(&row.slots, insert.returning.as_deref())? {
                clauses.returning.push(self.by_position(&row, value, "RETURNING")?);
            }
        }
        self.add_action(Action::Insert { table: table.name.clone(), source, clauses });
        self.actions.extend(&cells);
        Ok(())
    }

    fn values(&mut self, rows: &[ast::Parens<Vec<ast::Expr>>]) -> Result<Vec<Vec<Given>>> {
        if rows.iter().any(|row| row.content.len() != rows[0].content.len()) {
            let message = "the rows of VALUES must all have the same length";
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        }
        let mut binder = Binder::new(self, &[], "VALUES");
        let mut bind = |expr: &ast::Expr| binder.given(expr);
        rows.iter().map(|row| row.content.iter().map(&mut bind).collect()).collect()
    }

    /// The source of listed `rows`, and their types. If all are literals, they go into `cells`.
    fn insert_rows(
        &mut self,
        target: &mut Target<'_>,
        rows: Vec<Vec<Given>>,
        cells: &mut Cells,
    ) -> Result<(Source, Vec<Type>)> {
        let (count, is_fixed) = (rows.len(), target.table.has_fixed_widths());
        let in_row = |at: usize| {
            move |failure: Failure| {
                if count == 1 { failure } else { failure.at(format_args!("row {}", at + 1)) }
            }
        };
        let check_size = |types: &[Type]| match count.saturating_mul(row_width(types)) {
            bytes @ ..=MAX_PARAMETER_BYTES => Ok(bytes),
            _ => Err(Failure::too_many_values()),
        };
        check_size(&target.table.types())?;
        let rows = rows.into_iter().map(|row| self.with_defaults(target, row, "VALUES"));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        // First all the widths, so that nothing shows which row has the longest value.
        let mut values = Vec::new();
        for (at, row) in rows.iter().enumerate() {
            for (given, column) in row.iter().zip(&mut target.widened) {
                values.push(match given {
                    Given::Value(Term::Literal(literal)) => {
                        Some(self.admitted(literal, column, is_fixed).map_err(in_row(at))?)
                    }
                    _ => None,
                });
            }
        }
        let mut types = Vec::from_iter(target.widened.iter().map(|column| column.ty));
        let bytes = check_size(&types)?;
        if !rows.iter().flatten().any(|given| matches!(given, Given::Value(Term::Computed(_)))) {
            let out = cells.with_room(bytes);
            for (value, &ty) in values.iter().zip(types.iter().cycle()) {
                match value {
                    Some(value) => value.encode(ty, out)?,
                    None => out.extend(
                        [DEFAULT_CELL]
                            .into_iter()
                            .chain(std::iter::repeat_n(0, ty.payload_width())),
                    ),
                }
            }
            return Ok((Source::Rows(count, types.clone()), types));
        }
        let rows = rows
            .into_iter()
            .enumerate()
            .map(|(at, row)| self.store_all(target, row).map_err(in_row(at)));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        for row in &rows {
            types.iter_mut().zip(row).for_each(|(ty, value)| *ty = ty.at_least(value.ty));
        }
        let plans = rows.into_iter().map(|row| {
            let values =
                row.into_iter().zip(&types).map(|(value, &ty)| self.convert(value.into(), ty));
            let values = values.collect::<Result<_>>()?;
            self.project(Node::OneRow, values)
        });
        Ok((Source::Plans(plans.collect::<Result<_>>()?), types))
    }

    fn insert_query(
        &mut self,
        target: &mut Target<'_>,
        query: &ast::Query,
    ) -> Result<(Source, Vec<Type>)> {
        let types: Vec<_> = target.columns.iter().map(|&at| target.table.columns[at].ty).collect();
        let (query, calls) = self.without_sequences(query)?;
        let Relation { node, slots } = self.query(&query, &types)?;
        let mut row =
            Vec::from_iter(slots.iter().map(|slot| Given::Value(Typed::column(slot).into())));
        for call in calls {
            refuse(&[(
                call.function != oubliette_protocol::SequenceFunction::Next,
                "currval or setval in INSERT",
            )])?;
            row[call.column] = Given::Next(call.sequence);
        }
        let row = self.with_defaults(target, row, "DEFAULT")?;
        let values = self.store_all(target, row)?;
        let types = values.iter().map(|value| value.ty).collect();
        Ok((Source::Plans(vec![self.project(node, values)?]), types))
    }

    fn store_all(&mut self, target: &mut Target<'_>, row: Vec<Given>) -> Result<Vec<Typed>> {
        let (pairs, is_fixed) =
            (row.into_iter().zip(&mut target.widened), target.table.has_fixed_widths());
        pairs.map(|(given, column)| self.store(given, column, is_fixed)).collect()
    }

    /// The projection is the last step, since it tells which values are drawn from sequences.
    pub(crate) fn project(&mut self, input: Node, values: Vec<Typed>) -> Result<Plan> {
        self.charge(values.len())?;
        let values: Vec<Expr> = values.into_iter().map(|value| value.expr).collect();
        let input = self.join_subqueries(input, &values);
        let (input, columns) = self.plan_under(input, values, &[])?;
        Ok(Plan::Project { input: input.into(), columns })
    }

    /// What each of the table's columns takes, from `given` or by its default as bound in `clause`.
    fn with_defaults(
        &mut self,
        target: &mut Target<'_>,
        given: Vec<Given>,
        clause: &'static str,
    ) -> Result<Vec<Given>> {
        let (values, columns) = (given.len(), target.columns.len());
        if values > columns || (values < columns && target.listed) {
            let more = if values > columns { "more" } else { "fewer" };
            let message = format!("INSERT has {more} values ({values}) than columns ({columns})");
            return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
        }
        let mut row = Vec::from_iter(target.table.columns.iter().map(|_| Given::Default));
        for (given, &at) in given.into_iter().zip(&target.columns) {
            let column = &target.table.columns[at];
            let is_identity =
                matches!(column.default, Some(oubliette_protocol::ColumnDefault::Identity { .. }));
            match target.overriding {
                Some(InsertOverriding::User) if is_identity => continue,
                Some(_) => {}
                None => check_writable(column, &given)?,
            }
            row[at] = given;
        }
        let pairs = row.into_iter().zip(target.table.columns.iter().enumerate());
        pairs
            .map(|(given, column)| self.resolved(given, column, clause, &mut target.draws))
            .collect()
    }
}

/// Those of the `draws` that are from another sequence than their column's default.
pub(crate) fn borrowed_sequences(
    mut draws: Vec<(usize, String)>,
    table: &TableSchema,
) -> Vec<(usize, String)> {
    draws.retain(|(at, sequence)| table.columns[*at].sequence() != Some(sequence));
    draws
}

impl<'a> Target<'a> {
    fn new(
        table: &'a TableSchema,
        listed: &[ast::ObjectName],
        overriding: Option<&'a InsertOverriding>,
    ) -> Result<Self> {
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
        let (widened, listed) = (table.columns.clone(), !listed.is_empty());
        Ok(Self { table, widened, columns, listed, overriding, draws: Vec::new() })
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
        overriding: _,
        has_table_keyword,
        on: _,
        returning: _,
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
