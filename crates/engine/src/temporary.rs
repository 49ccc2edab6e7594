//! Temporary tables, which go when the session that made them does.
//!
//! # Leakage
//! Which tables are temporary, and when they are dropped.

use std::collections::BTreeMap;

use oubliette_primitives::{Custody, Secret};
use oubliette_protocol::{Action, Result, Statement, TableSchema};

use crate::{Engine, SessionId};

/// The session of each temporary relation by its id, unless that has ended.
pub(crate) struct Temporary(BTreeMap<u64, Option<SessionId>>);

impl Temporary {
    /// For a store that has just been opened, and so has no sessions.
    pub fn left_in(tables: &[TableSchema]) -> Self {
        Self(tables.iter().filter(|table| table.temporary).map(|table| (table.id, None)).collect())
    }

    /// Gives those of `tables` that are new to `session`.
    pub fn claim(&mut self, tables: &[TableSchema], session: SessionId) {
        for table in tables.iter().filter(|table| table.temporary) {
            self.0.entry(table.id).or_insert(Some(session));
        }
    }

    pub fn abandon(&mut self, session: SessionId) {
        self.0.values_mut().for_each(|owner| _ = owner.take_if(|owner| *owner == session));
    }
}

impl Engine {
    /// Drops those whose sessions have ended, unless a transaction holds the store. The next commit
    /// makes that durable, and without one they are dropped again.
    pub(crate) fn drop_abandoned(&mut self, custody: &mut dyn Custody) -> Result<()> {
        if self.hold.is_some() || self.temporary.0.values().all(Option::is_some) {
            return Ok(());
        }
        let abandoned =
            self.schemas.iter().filter(|it| self.temporary.0.get(&it.id) == Some(&None));
        let names = abandoned.map(|table| table.name.clone()).collect();
        self.temporary.0.retain(|_, owner| owner.is_some());
        self.tables.execute(
            &Statement::new(Action::Drop { names, cascade: true }),
            &[],
            custody,
        )?;
        self.follow_catalog(Secret::default())
    }
}
