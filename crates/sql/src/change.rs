//! `UPDATE` and `DELETE`.

use oubliette_protocol::{Action, Expr, Failure, Result, SqlState, TableSchema};
use sqlparser::ast::{self, AssignmentTarget, FromTable, TableFactor};

use crate::expr::Binder;
use crate::names::{self, refuse, unqualified};
use crate::planner::Planner;
use crate::query::Slot;

impl<'a> Planner<'a> {
    pub(crate) fn update(&mut self, update: &ast::Update) -> Result<Action> {
        let ast::Update {
            update_token: _,
            optimizer_hints: _,
            table: target,
            on_cluster,
            assignments: given,
            from,
            selection,
            returning,
            output,
            or,
            order_by,
            limit,
            settings,
        } = update;
        refuse(&[
            (from.is_some(), "UPDATE ... FROM"),
            (returning.is_some(), "RETURNING"),
            (output.is_some(), "OUTPUT"),
            (or.is_some(), "UPDATE OR"),
            (!order_by.is_empty() || limit.is_some(), "ORDER BY or LIMIT in UPDATE"),
            (on_cluster.is_some() || settings.is_some(), "an option on UPDATE"),
        ])?;
        let (table, slots) = self.changed_table(std::slice::from_ref(target))?;
        let mut assignments: Vec<(usize, Expr)> = Vec::new();
        for assignment in given {
            for (name, value) in pairs(assignment)? {
                let at = names::column(table, unqualified(name)?)?;
                let column = &table.columns[at];
                if assignments.iter().any(|(earlier, _)| *earlier == at) {
                    let message = format!("column {:?} is assigned more than once", column.name);
                    return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
                }
                let value = Binder::new(self, &slots, "UPDATE").bind_unless_default(value)?;
                assignments.push((at, self.store(value, column)?));
            }
        }
        let condition = self.changed_rows(&slots, selection.as_ref())?;
        let subqueries = Default::default();
        Ok(Action::Update { table: table.name.clone(), assignments, condition, subqueries })
    }

    pub(crate) fn delete(&mut self, delete: &ast::Delete) -> Result<Action> {
        let ast::Delete {
            delete_token: _,
            optimizer_hints: _,
            tables,
            from,
            on_cluster,
            using,
            selection,
            returning,
            output,
            order_by,
            limit,
            settings,
        } = delete;
        refuse(&[
            (!tables.is_empty(), "a table before FROM in DELETE"),
            (using.is_some(), "DELETE ... USING"),
            (returning.is_some(), "RETURNING"),
            (output.is_some(), "OUTPUT"),
            (!order_by.is_empty() || limit.is_some(), "ORDER BY or LIMIT in DELETE"),
            (on_cluster.is_some() || settings.is_some(), "an option on DELETE"),
        ])?;
        let FromTable::WithFromKeyword(target) = from else {
            return Err(Failure::unsupported("DELETE without FROM"));
        };
        let (table, slots) = self.changed_table(target)?;
        let condition = self.changed_rows(&slots, selection.as_ref())?;
        Ok(Action::Delete { table: table.name.clone(), condition, subqueries: Default::default() })
    }

    fn changed_table<'q>(
        &mut self,
        target: &'q [ast::TableWithJoins],
    ) -> Result<(&'a TableSchema, Vec<Slot<'q>>)>
    where
        'a: 'q,
    {
        match target {
            [ast::TableWithJoins { relation: TableFactor::Table { name, .. }, joins }]
                if joins.is_empty() =>
            {
                Ok((names::table(self.tables, name)?, self.from(target)?.slots))
            }
            _ => Err(Failure::unsupported("changing anything but one table")),
        }
    }

    fn changed_rows(
        &mut self,
        slots: &[Slot<'_>],
        selection: Option<&ast::Expr>,
    ) -> Result<Option<Expr>> {
        let Some(selection) = selection else { return Ok(None) };
        let condition = Binder::new(self, slots, "WHERE").condition(selection, "WHERE")?.expr;
        Ok(Some(self.simplify_filter(condition)))
    }
}

/// Each column of `a = 1` or `(a, b) = (1, 2)`, with its value.
fn pairs(assignment: &ast::Assignment) -> Result<Vec<(&ast::ObjectName, &ast::Expr)>> {
    match (&assignment.target, &assignment.value) {
        (AssignmentTarget::ColumnName(name), value) => Ok(vec![(name, value)]),
        (AssignmentTarget::Tuple(names), ast::Expr::Tuple(values)) => {
            if names.len() != values.len() {
                let message = "the number of columns does not match the number of values";
                return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
            }
            Ok(names.iter().zip(values).collect())
        }
        _ => Err(Failure::unsupported("assigning several columns from anything but a list")),
    }
}
