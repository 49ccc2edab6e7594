//! What is shared while one statement is planned.

use std::borrow::Cow;
use std::collections::BTreeMap;

use oubliette_protocol::limits::{MAX_DEPTH, MAX_NODES};
use oubliette_protocol::{
    Action, Expr, Failure, Result, SequenceFunction, Statistics, TableSchema, Type,
};
use sqlparser::ast;

use crate::actions::Actions;
use crate::arguments::Arguments;
use crate::expr::Typed;
use crate::limits::MAX_STEPS;
use crate::logical::{ColumnId, ColumnSet, Columns, Node, Renaming};
use crate::names::unsupported;
use crate::parameters::Parameters;
use crate::query::{NamedQuery, Reads, Relation, Slot, Subqueries, write_under};
use crate::reader::Reader;
use crate::{Planned, SearchPath, Text, command, parse};

/// The most names that may be compared, or bytes copied, beyond what the text's length accounts for.
const MAX_EFFORT: usize = 1 << 26;
/// The effort of bringing a column into scope.
const SLOT_EFFORT: usize = 64;

pub(crate) struct Planner<'a> {
    pub(crate) tables: &'a [TableSchema],
    /// Those of each table in turn, as far as they are known.
    pub(crate) statistics: &'a [Statistics],
    pub(crate) parameters: Parameters,
    pub(crate) columns: Columns,
    /// The queries that `WITH` has named, the innermost last.
    pub(crate) named: Vec<NamedQuery>,
    pub(crate) subqueries: Subqueries,
    pub(crate) arguments: &'a mut Arguments,
    pub(crate) path: &'a SearchPath,
    pub(crate) reads: Reads<'a>,
    pub(crate) actions: Actions,
    /// The columns of the result.
    pub(crate) returned: Vec<Slot<'static>>,
    /// For some columns that stand for a table's, its declared length and whether it is `TEXT`.
    pub(crate) declared: BTreeMap<ColumnId, (Option<u16>, bool)>,
    /// Whether the statement asks for a lock.
    pub(crate) locks: bool,
    /// The joins and other steps that lie in the query being bound, or in those around it.
    pub(crate) joins: usize,
    pub(crate) session: crate::Session,
    pub(crate) planned_at: crate::Now,
    depth: usize,
    nodes: usize,
    effort: usize,
}

pub(crate) fn plan(
    text: Text<'_>,
    tables: &[TableSchema],
    statistics: &[Statistics],
    arguments: &mut Arguments,
) -> Result<Planned> {
    let path = &text.path.map_or_else(|| Cow::Owned(SearchPath::default()), Cow::Borrowed);
    let session = text.session.cloned().unwrap_or_default();
    let mut planner = Planner { statistics, ..Planner::new(tables, arguments, path, session) };
    let planned = match command::command(text)? {
        Some((opening, command)) => Reader::over(text, |reader| {
            reader.take(opening);
            command(&mut planner, reader).and_then(|()| reader.finish())?;
            planner.finish()
        }),
        None => parse::with_statement(text, |statement| {
            planner.statement(statement).and_then(|()| planner.finish())
        }),
    };
    planned.map_err(|failure| match text.line() == 1 || failure.message.starts_with("line ") {
        true => failure,
        false => failure.at(format_args!("line {}", text.line())),
    })
}

pub(crate) fn takes_arguments(statement: &ast::Statement) -> bool {
    use ast::Statement::{Delete, Insert, Query, Update};
    matches!(statement, Query(_) | Insert(_) | Update(_) | Delete(_))
}

impl<'a> Planner<'a> {
    pub(crate) fn new(
        tables: &'a [TableSchema],
        arguments: &'a mut Arguments,
        path: &'a SearchPath,
        session: crate::Session,
    ) -> Self {
        Planner {
            tables,
            statistics: &[],
            parameters: Parameters::default(),
            columns: Columns::default(),
            named: Vec::new(),
            subqueries: Subqueries::default(),
            arguments,
            path,
            reads: Reads::default(),
            actions: Actions::default(),
            returned: Vec::new(),
            declared: BTreeMap::new(),
            locks: false,
            joins: 0,
            session,
            planned_at: crate::Now::default(),
            depth: 0,
            nodes: 0,
            effort: 0,
        }
    }

    fn statement(&mut self, statement: &ast::Statement) -> Result<()> {
        match statement {
            ast::Statement::Query(query) if let Some((queries, write)) = write_under(query)? => {
                self.write_with(queries, write)
            }
            ast::Statement::Query(query) if self.select_into(query)? => Ok(()),
            ast::Statement::Query(query) => self.result(query),
            other => self.write(other),
        }
    }

    /// Plans any statement that the parser reads but a query.
    pub(crate) fn write(&mut self, statement: &ast::Statement) -> Result<()> {
        match statement {
            ast::Statement::Insert(insert) => self.insert(insert),
            ast::Statement::Update(update) => self.update(update),
            ast::Statement::Delete(delete) => self.delete(delete),
            ast::Statement::CreateTable(create) => self.create_table(create),
            ast::Statement::CreateIndex(create) => self.create_index(create),
            other => Err(unsupported("the statement", other)),
        }
    }

    /// Plans a query whose rows go to the client.
    fn result(&mut self, query: &ast::Query) -> Result<()> {
        let (query, calls) = self.without_sequences(query)?;
        let Relation { node, slots } = self.query(&query, &[])?;
        let plan = self.plan_of(node, slots.iter().map(|slot| Expr::Column(slot.id)).collect())?;
        let flags = calls.iter().filter(|call| matches!(call.function, SequenceFunction::Set(_)));
        let shown = slots.len() - flags.count();
        self.returned = slots[..shown].iter().map(Slot::to_static).collect();
        self.add_action(if calls.is_empty() {
            Action::Query { plan }
        } else {
            Action::Draw { plan, calls, shown }
        });
        Ok(())
    }

    fn finish(&mut self) -> Result<Planned> {
        self.arguments.check_all_used()?;
        let (statement, parameters) = std::mem::take(&mut self.actions).finish();
        let types = statement.check(self.tables)?.result().to_vec();
        let mut columns = Vec::from_iter(self.returned.iter().map(|slot| self.result_column(slot)));
        columns.iter_mut().zip(&types).for_each(|(column, ty)| column.ty = *ty);
        let shown_scales = self.returned.iter().map(|slot| slot.detail.shown).collect();
        Ok(Planned {
            statement,
            parameters,
            columns,
            locks: self.locks,
            types,
            shown_scales,
            zone: self.session.zone.clone(),
        })
    }

    /// The column that holds `value`: itself if it is one of the `own` columns, and otherwise a new
    /// one, which is added to those to be `computed`.
    pub(crate) fn name(
        &mut self,
        value: Typed,
        own: &ColumnSet,
        computed: &mut Vec<(ColumnId, Expr)>,
    ) -> ColumnId {
        match value.expr {
            Expr::Column(id) if own.contains(&id) => id,
            expr => {
                let id = self.columns.add(value.ty);
                computed.push((id, expr));
                id
            }
        }
    }

    /// A copy of `node` whose columns are new, and the id there of each old one.
    pub(crate) fn copy_node(&mut self, node: &Node) -> Result<(Node, Renaming)> {
        self.charge(node.size())?;
        Ok(node.copy(&mut self.columns))
    }

    pub(crate) fn type_of(&self, expr: &Expr) -> Option<Type> {
        self.columns.type_of(expr, &self.parameters.types)
    }

    /// Goes one level down the syntax tree. A failure ends the planning, so only success needs
    /// a matching [`leave`](Self::leave).
    pub(crate) fn enter(&mut self) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH { Err(Failure::too_complex()) } else { Ok(()) }
    }

    pub(crate) fn leave(&mut self) {
        self.depth -= 1;
    }

    /// Counts a step that makes the plan deeper though the text does not nest. There can be only
    /// a few hundred, so that a plan is never too deep to walk before it is checked.
    pub(crate) fn charge_step(&mut self) -> Result<()> {
        self.joins += 1;
        self.charge(if self.joins > MAX_STEPS { MAX_NODES + 1 } else { 16 })
    }

    /// Counts nodes that the text does not spell out, and that could otherwise grow without bound.
    pub(crate) fn charge(&mut self, nodes: usize) -> Result<()> {
        self.nodes += nodes;
        if self.nodes > MAX_NODES { Err(Failure::too_complex()) } else { Ok(()) }
    }

    /// Counts work that grows faster than the text, though it may leave nothing in the plan.
    pub(crate) fn spend(&mut self, effort: usize) -> Result<()> {
        self.effort = self.effort.saturating_add(effort);
        if self.effort > MAX_EFFORT {
            let help = "its tables and select lists may give about a million columns in all";
            return Err(Failure::too_complex().with_help(help));
        }
        Ok(())
    }

    /// Counts the making of so many slots.
    pub(crate) fn spend_on_slots(&mut self, slots: usize) -> Result<()> {
        self.spend(slots * SLOT_EFFORT)
    }
}
