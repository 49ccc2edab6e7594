//! `UPDATE` and `DELETE`.

use oubliette_protocol::{
    Action, Clauses, Expr, Failure, Plan, Result, SqlState, TableSchema, Type,
};
use sqlparser::ast::{
    self, AssignmentTarget, FromTable, SelectItem, TableFactor, UpdateTableFromKind,
};

use crate::assign::check_writable;
use crate::expr::{Binder, Typed};
use crate::insert::borrowed_sequences;
use crate::logical::{ColumnId, JoinKind, Node, columns_of};
use crate::names::{self, refuse, unqualified};
use crate::planner::Planner;
use crate::query::{Relation, Slot};

/// The table of a change, joined with those after `FROM` or `USING`.
struct Changed<'a, 'q> {
    table: &'a TableSchema,
    rows: Relation<'q>,
    /// The table's stored columns, and the position of their slot.
    first: Vec<ColumnId>,
}

impl<'a> Planner<'a> {
    pub(crate) fn update(&mut self, update: &ast::Update) -> Result<()> {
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
            (matches!(from, Some(UpdateTableFromKind::BeforeSet(_))), "FROM before SET"),
            (output.is_some(), "OUTPUT"),
            (or.is_some(), "UPDATE OR"),
            (!order_by.is_empty() || limit.is_some(), "ORDER BY or LIMIT in UPDATE"),
            (on_cluster.is_some() || settings.is_some(), "an option on UPDATE"),
        ])?;
        let others =
            if let Some(UpdateTableFromKind::AfterSet(others)) = from { &others[..] } else { &[] };
        let changed = self.changed_table(std::slice::from_ref(target), others)?;
        let (table, mut draws) = (changed.table, Vec::new());
        let assignments = self.assignments(table, &changed.rows.slots, given, &mut draws)?;
        let (rows, assignments, returning) =
            self.changed_rows(changed, selection.as_ref(), assignments, returning.as_deref())?;
        let clauses =
            Clauses { draws: borrowed_sequences(draws, table), conflict: None, returning };
        self.add_action(Action::Update { table: table.name.clone(), rows, assignments, clauses });
        Ok(())
    }

    /// The position of each column of `table` that is `given` a value, and that value over `slots`.
    pub(crate) fn assignments(
        &mut self,
        table: &TableSchema,
        slots: &[Slot<'_>],
        given: &[ast::Assignment],
        draws: &mut Vec<(usize, String)>,
    ) -> Result<Vec<(usize, Typed)>> {
        let mut assignments: Vec<(usize, Typed)> = Vec::new();
        for assignment in given {
            for (name, value) in pairs(assignment)? {
                let at = names::column(table, unqualified(name)?)?;
                let column = &table.columns[at];
                if assignments.iter().any(|(earlier, _)| *earlier == at) {
                    let message = format!("column {:?} is assigned more than once", column.name);
                    return Err(Failure::new(SqlState::SYNTAX_ERROR, message));
                }
                let value = Binder::new(self, slots, "UPDATE").given(value)?;
                check_writable(column, &value)?;
                let value = self.resolved(value, (at, column), "UPDATE", draws)?;
                assignments
                    .push((at, self.store(value, &mut column.clone(), table.has_fixed_widths())?));
            }
        }
        Ok(assignments)
    }

    pub(crate) fn delete(&mut self, delete: &ast::Delete) -> Result<()> {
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
            (output.is_some(), "OUTPUT"),
            (!order_by.is_empty() || limit.is_some(), "ORDER BY or LIMIT in DELETE"),
            (on_cluster.is_some() || settings.is_some(), "an option on DELETE"),
        ])?;
        let FromTable::WithFromKeyword(target) = from else {
            return Err(Failure::unsupported("DELETE without FROM"));
        };
        let changed = self.changed_table(target, using.as_deref().unwrap_or_default())?;
        let table = changed.table.name.clone();
        let (rows, _, returning) =
            self.changed_rows(changed, selection.as_ref(), Vec::new(), returning.as_deref())?;
        self.add_action(Action::Delete {
            table,
            rows,
            clauses: Clauses { returning, ..Clauses::default() },
        });
        Ok(())
    }

    fn changed_table<'q>(
        &mut self,
        target: &'q [ast::TableWithJoins],
        others: &'q [ast::TableWithJoins],
    ) -> Result<Changed<'a, 'q>>
    where
        'a: 'q,
    {
        let table = match target {
            [ast::TableWithJoins { relation: TableFactor::Table { name, .. }, joins }]
                if joins.is_empty() =>
            {
                self.relation(name)?.expect("table")?
            }
            _ => return Err(Failure::unsupported("changing anything but one table")),
        };
        let (mut rows, mut first) = (self.from(target)?, Vec::new());
        rows.node.for_each(|node| {
            if let Node::Scan { columns, .. } = node {
                columns.push(self.columns.add(Type::BigInt));
                first.clone_from(columns);
            }
        });
        if !others.is_empty() {
            let Relation { node, slots } = self.from(others)?;
            if slots.iter().any(|slot| slot.table == rows.slots[0].table) {
                let message = "the table that is changed has its name again in FROM or USING";
                return Err(
                    Failure::new(SqlState::DUPLICATE_ALIAS, message).with_help("give one an alias")
                );
            }
            rows.node = rows.node.join(JoinKind::Inner, node, Vec::new());
            rows.slots.extend(slots);
        }
        Ok(Changed { table, rows, first })
    }

    /// The plan of the rows to change, which begin with all the table's columns and the position of
    /// their slot; the `assignments` over them; and what is returned once those are made.
    fn changed_rows(
        &mut self,
        Changed { table, rows: Relation { mut node, slots }, first }: Changed<'_, '_>,
        selection: Option<&ast::Expr>,
        assignments: Vec<(usize, Typed)>,
        items: Option<&[SelectItem]>,
    ) -> Result<ChangedRows> {
        if let Some(selection) = selection {
            let conditions = Binder::new(self, &slots, "WHERE").filter(selection, "WHERE")?;
            node = self.filter(node, conditions);
        }
        let (mut draft, others) = (table.types(), &slots[table.columns.len()..]);
        assignments.iter().for_each(|(at, value)| draft[*at] = value.ty);
        let mut row =
            self.row_scope(table, &draft, slots[0].table.as_deref().unwrap_or_default(), 0)?;
        row.slots.extend(others.iter().map(Slot::to_static));
        let returning = self.returning(&row.slots, items)?;
        let is_read = |id: &ColumnId| returning.iter().flat_map(columns_of).any(|read| read == *id);
        let others = Vec::from_iter(others.iter().map(|slot| slot.id).filter(is_read));

        let (columns, mut values): (Vec<_>, Vec<_>) =
            assignments.into_iter().map(|(at, it)| (at, it.expr)).unzip();
        values.extend(others.iter().copied().map(Expr::Column));
        let node = self.join_subqueries(node, &values);
        let (plan, mut values) = self.plan_under(node, values, &first)?;
        row.values.extend(others.into_iter().zip(values.split_off(columns.len())));
        let returning =
            returning.into_iter().map(|value| self.by_position(&row, value, "RETURNING"));
        Ok((plan, columns.into_iter().zip(values).collect(), returning.collect::<Result<_>>()?))
    }
}

/// A plan, assignments over its rows, and the values to return.
type ChangedRows = (Plan, Vec<(usize, Expr)>, Vec<Expr>);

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
