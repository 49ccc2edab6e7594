//! What is shared while one statement is planned.

use oubliette_protocol::limits::{MAX_DEPTH, MAX_NODES};
use oubliette_protocol::{Action, Failure, Result, SqlState, Statement, TableSchema, Value};
use sqlparser::ast;

use crate::parameters::Parameters;
use crate::query::{Named, Subqueries};
use crate::{Planned, Text, parse};

/// The most joins and subqueries in a statement.
const MAX_STEPS: usize = 256;

pub(crate) struct Planner<'a> {
    pub(crate) tables: &'a [TableSchema],
    pub(crate) parameters: Parameters,
    /// The queries that `WITH` has named, the innermost last.
    pub(crate) named: Vec<Named>,
    pub(crate) subqueries: Subqueries,
    arguments: &'a [Value],
    /// The highest `$n` that was met.
    arguments_used: usize,
    depth: usize,
    nodes: usize,
}

pub(crate) fn plan(text: Text<'_>, tables: &[TableSchema], arguments: &[Value]) -> Result<Planned> {
    let parameters = Parameters::default();
    let planner = Planner {
        tables,
        parameters,
        named: Vec::new(),
        subqueries: Subqueries::default(),
        arguments,
        arguments_used: 0,
        depth: 0,
        nodes: 0,
    };
    parse::with_statement(text, |statement| planner.statement(statement)).map_err(|failure| {
        match text.line() == 1 || failure.message.starts_with("line ") {
            true => failure,
            false => failure.at(format_args!("line {}", text.line())),
        }
    })
}

impl<'a> Planner<'a> {
    fn statement(mut self, statement: &ast::Statement) -> Result<Planned> {
        let mut shown_scales = Vec::new();
        let action = match statement {
            ast::Statement::Query(query) => {
                let relation = self.query(query, &[])?;
                shown_scales = relation.slots.iter().map(|slot| slot.shown).collect();
                let names = relation.slots.iter().map(|slot| slot.name.to_string()).collect();
                Action::Query { plan: relation.finish(), names }
            }
            other => self.write(other)?,
        };
        if self.arguments_used < self.arguments.len() {
            let (used, given) = (self.arguments_used, self.arguments.len());
            let message = format!("the statement takes {used} parameters, but was given {given}");
            return Err(Failure::new(SqlState::PROTOCOL_VIOLATION, message));
        }
        let Parameters { types, cells, .. } = self.parameters;
        let statement = Statement { action, parameters: types, settings: Default::default() };
        let columns = statement.check(self.tables)?;
        let types = columns.iter().map(|column| column.ty).collect();
        Ok(Planned { statement, parameters: cells, columns, types, shown_scales })
    }

    /// The value of a placeholder such as `$1`.
    pub(crate) fn argument(&mut self, placeholder: &str) -> Result<&'a Value> {
        let number = placeholder.strip_prefix('$').and_then(|n| n.parse().ok()).unwrap_or(0_usize);
        self.arguments_used = self.arguments_used.max(number);
        self.arguments.get(number.wrapping_sub(1)).ok_or_else(|| {
            let message = format!("there is no parameter {placeholder:.20}");
            Failure::new(SqlState::UNDEFINED_PARAMETER, message)
        })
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
        self.charge(MAX_NODES / MAX_STEPS)
    }

    /// Counts nodes that the text does not spell out, and that could otherwise grow without bound.
    pub(crate) fn charge(&mut self, nodes: usize) -> Result<()> {
        self.nodes += nodes;
        if self.nodes > MAX_NODES { Err(Failure::too_complex()) } else { Ok(()) }
    }
}
