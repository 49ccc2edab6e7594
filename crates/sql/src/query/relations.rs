//! What a name in `FROM` stands for: a stored table, or a view, whose query takes its place.

use std::borrow::Cow;

use oubliette_protocol::{Failure, Kind, Result, SqlState, TableSchema, View, find_table};
use sqlparser::ast::ObjectName;
use sqlparser::parser::Parser;

use super::{Relation, Slot};
use crate::expr::Typed;
use crate::names::fold;
use crate::path::parts;
use crate::planner::Planner;
use crate::reader::Reader;

/// The relations that the query being bound names.
#[derive(Default)]
pub(crate) struct Reads<'a> {
    /// Those so far, with their numbers of columns. One whose schema was not given comes first.
    pub(crate) named: Vec<(String, usize)>,
    /// The view whose query it is, and which may name no others than it did when it was made.
    view: Option<&'a View>,
}

impl<'a> Planner<'a> {
    pub(super) fn named_relation(&mut self, name: &ObjectName) -> Result<Relation<'a>> {
        let (schema, width) = match self.reads.view {
            Some(view) => self.read_by(view, name)?,
            None => self.relation(name).map(|schema| (schema, schema.columns.len()))?,
        };
        let read = (schema.name.clone(), width);
        if parts(name)?.0.is_none() {
            self.reads.named.retain(|other| *other != read);
            self.reads.named.insert(0, read);
        } else if !self.reads.named.contains(&read) {
            self.reads.named.push(read);
        }
        let Relation { node, mut slots } = match &schema.kind {
            Kind::View(view) => self.view(schema, view)?,
            _ => self.stored(schema)?,
        };
        slots.truncate(width);
        slots.iter_mut().for_each(|slot| slot.table = Some(Cow::Borrowed(schema.bare_name())));
        Ok(Relation { node, slots })
    }

    fn stored(&mut self, schema: &'a TableSchema) -> Result<Relation<'a>> {
        let (Relation { node, mut slots }, mut computed) = (self.scan(schema), Vec::new());
        for (slot, column) in slots.iter_mut().zip(&schema.columns) {
            if let Some(value) = self.filled(column, &Typed::column(slot))? {
                (slot.ty, slot.detail, slot.id) =
                    (value.ty, value.detail, self.columns.add(value.ty));
                self.declared.insert(slot.id, (column.length, false));
                computed.push((slot.id, value.expr));
            }
        }
        Ok(Relation { node: node.map(computed), slots })
    }

    /// The relation of this name among those that `view` reads, and the columns that it then had.
    fn read_by(&self, view: &View, name: &ObjectName) -> Result<(&'a TableSchema, usize)> {
        let (schema, ident) = parts(name)?;
        let name = fold(ident)?;
        for (read, width) in &view.reads {
            let table = find_table(self.tables, read)?;
            let is_in = |schema: &str| {
                table.namespace() == schema || table.temporary && schema == "pg_temp"
            };
            if table.bare_name() == name && schema.as_deref().is_none_or(is_in) {
                return Ok((table, *width));
            }
        }
        Err(Failure::new(
            SqlState::UNDEFINED_TABLE,
            "a view names a table that it was not made with",
        ))
    }

    fn view(&mut self, schema: &'a TableSchema, view: &'a View) -> Result<Relation<'a>> {
        if view.hidden.text.is_empty() {
            return Err(Failure::denied(format!(
                "permission denied: this needs SELECT on view {:?}",
                schema.name
            )));
        }
        self.charge_step()?;
        self.spend(view.hidden.text.len())?;
        let reads =
            std::mem::replace(&mut self.reads, Reads { named: Vec::new(), view: Some(view) });
        let (named, outer) =
            (std::mem::take(&mut self.named), std::mem::take(&mut self.subqueries.outer));
        let relation = Reader::over(view.hidden.text.as_str().into(), |reader| {
            reader.check_kept("a view", true)?;
            let query = reader.read(Parser::parse_query)?;
            let Relation { node, slots } = self.query(&query, &[])?;
            let named = slots.iter().zip(&schema.columns).map(|(slot, column)| {
                Slot::new(Cow::Borrowed(&*column.name), slot.ty, slot.detail, slot.id)
            });
            Ok(Relation { node, slots: named.collect() })
        });
        (self.reads, self.named, self.subqueries.outer) = (reads, named, outer);
        relation.map_err(|failure| failure.at(format_args!("view {:?}", schema.name)))
    }
}
