//! `WITH`. A named query is bound once, and [shared](Planner::shared) by the places that use it.

use oubliette_protocol::{Failure, Result, SqlState, quote};
use sqlparser::ast;

use super::from::rename;
use super::syntax::{Limit, Query};
use super::{Relation, Slot};
use crate::logical::Node;
use crate::names::{fold, refuse, unqualified};
use crate::planner::Planner;

pub(crate) struct NamedQuery {
    name: String,
    relation: Relation<'static>,
    /// Whether a use has taken its columns, so that the next needs new ones.
    is_used: bool,
}

/// The queries and the write of `WITH ... INSERT`, `UPDATE` or `DELETE`, if `query` is such.
pub(crate) fn write_under(query: &ast::Query) -> Result<Option<(&[ast::Cte], &ast::Statement)>> {
    use ast::SetExpr::{Delete, Insert, Update};
    Ok(match Query::read(query)? {
        Query {
            with,
            body: Insert(write) | Update(write) | Delete(write),
            order: [],
            limit: Limit::All,
            offset: None,
        } => Some((with, write)),
        _ => None,
    })
}

impl Planner<'_> {
    pub(crate) fn write_with(
        &mut self,
        queries: &[ast::Cte],
        write: &ast::Statement,
    ) -> Result<()> {
        self.name_queries(queries)?;
        // The table that is changed would have to stay in sight behind it.
        let hides = |named: &NamedQuery| self.tables.iter().any(|table| table.name == named.name);
        refuse(&[(
            self.named.iter().any(hides),
            "before a write, a query in WITH with a table's name",
        )])?;
        self.write(write)
    }

    /// Brings each of `queries` into scope in turn.
    pub(super) fn name_queries(&mut self, queries: &[ast::Cte]) -> Result<()> {
        let outer = self.named.len();
        for ast::Cte { alias, query, from, materialized, closing_paren_token: _ } in queries {
            refuse(&[(from.is_some(), "FROM after a query in WITH")])?;
            let steps = self.joins;
            self.charge_step()?;
            let name = fold(&alias.name)?.into_owned();
            if self.named[outer..].iter().any(|named| named.name == name) {
                let message = format!("the name {} stands twice in WITH", quote(&name));
                return Err(Failure::new(SqlState::DUPLICATE_ALIAS, message));
            }
            let Relation { mut node, mut slots } = self.query(query, &[])?;
            if *materialized != Some(ast::CteAsMaterialized::NotMaterialized) {
                node = self.shared(node, slots.iter().map(|slot| slot.id))?;
            }
            // Its joins then add nothing to the depth of the queries that use it.
            if node.is_quick() || matches!(node, Node::Shared { .. }) {
                self.joins = steps;
            }
            rename(&mut slots, alias)?;
            let relation = Relation { node, slots: slots.iter().map(Slot::to_static).collect() };
            self.named.push(NamedQuery { name, relation, is_used: false });
        }
        Ok(())
    }

    /// The innermost query of this name, if there is one.
    pub(super) fn named_query(
        &mut self,
        name: &ast::ObjectName,
    ) -> Result<Option<Relation<'static>>> {
        let Ok(name) = unqualified(name) else { return Ok(None) };
        let name = fold(name)?;
        let Some(at) = self.named.iter().rposition(|named| named.name == name) else {
            return Ok(None);
        };
        let Relation { node, mut slots } = self.named[at].relation.clone();
        if !std::mem::replace(&mut self.named[at].is_used, true) {
            return Ok(Some(Relation { node, slots }));
        }
        let (node, ids) = self.copy_node(&node)?;
        slots.iter_mut().for_each(|slot| slot.id = ids[&slot.id]);
        Ok(Some(Relation { node, slots }))
    }
}
