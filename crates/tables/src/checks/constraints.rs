//! Checks that the tables would keep their constraints after a change, before it is made.

use oubliette_operators::{Needed, Stream, for_each_batch};
use oubliette_primitives::{Buffer, Choice, Persistent, Result};
use oubliette_protocol::{Constraint, OnDelete, Reference, SqlState, TableSchema};

use crate::catalog::{Catalog, DAMAGED};
use crate::checks::census::{Census, Weight};
use crate::checks::deferred::Waiting;
use crate::checks::keys::Keys;
use crate::checks::verdict::Verdict;
use crate::storage::stoppable::Stoppable;
use crate::storage::table::Storage;

/// Rows that are about to leave and to join a table. Each begins with the table's columns.
pub(crate) struct Change<'a> {
    pub table: usize,
    /// With the columns whose values in them may be lost.
    pub removed: Option<(&'a mut dyn Stream, &'a Needed)>,
    /// With the columns whose values in them may be new. A row that lies beside a removed one is
    /// the new form of that. Its texts may be wider than the table's.
    pub added: Option<(&'a mut dyn Stream, &'a Needed)>,
}

pub(crate) struct Checker<'a, 's, S: Persistent> {
    pub catalog: &'a Catalog,
    pub storage: &'a mut Storage<'s, S>,
    pub verdict: &'a mut Verdict,
    /// Where keys wait for the end of the statement, if it goes on to make other changes.
    pub postponed: Option<&'a mut Waiting<S>>,
}

fn touches(changed: &Needed, columns: &[usize]) -> bool {
    columns.is_empty() || columns.iter().any(|&at| changed.contains(at))
}

impl<'a, 's, S: Persistent> Checker<'a, 's, S> {
    pub(crate) fn new(
        catalog: &'a Catalog,
        storage: &'a mut Storage<'s, S>,
        verdict: &'a mut Verdict,
    ) -> Self {
        Self { catalog, storage, verdict, postponed: None }
    }

    /// Notes each constraint that `change` could break, and in secret whether it does.
    pub(crate) fn check(&mut self, change: &mut Change) -> Result<()> {
        let _stoppable = Stoppable::allow(self.storage.space);
        let schema = &self.catalog.schemas[change.table];
        if let Some((added, changed)) = &mut change.added {
            let changed = *changed;
            self.check_rows(change.table, *added, changed)?;
            for key in schema.keys().filter(|key| touches(changed, &key.columns)) {
                self.unique(schema, key, change)?;
            }
            for constraint in schema.constraints.iter().filter(|it| touches(changed, &it.columns)) {
                if let Some(reference) = constraint.reference() {
                    self.referred_rows_exist(schema, constraint, reference, change)?;
                }
            }
        }
        if let Some((_, changed)) = change.removed {
            for referrer in schema.referrers(&self.catalog.schemas) {
                if touches(changed, &referrer.2.columns) {
                    self.lost_keys_are_unused(referrer, change)?;
                }
            }
        }
        Ok(())
    }

    /// Notes whether any of `rows` breaks a rule of `table` on its `changed` columns by itself.
    pub(crate) fn check_rows(
        &mut self,
        table: usize,
        rows: &mut dyn Stream,
        changed: &Needed,
    ) -> Result<()> {
        let schema = &self.catalog.schemas[table];
        self.not_null(schema, rows, changed)?;
        let mut constraints = schema.constraints.iter().enumerate();
        constraints.try_for_each(|(at, constraint)| match touches(changed, &constraint.columns) {
            true => self.condition_holds(table, at, rows),
            false => Ok(()),
        })
    }

    /// Notes whether the stored rows of `table` have a NULL in these `columns`.
    pub(crate) fn check_stored_columns(&mut self, table: usize, columns: Vec<usize>) -> Result<()> {
        if columns.is_empty() {
            return Ok(());
        }
        let needed = Needed::default().and_columns(columns);
        let rows = &mut *self.catalog.scan_in_place(table, &needed, self.storage)?;
        self.not_null(&self.catalog.schemas[table], rows, &needed)
    }

    /// Notes whether the stored rows of `table` break its constraint at this position.
    pub(crate) fn check_stored(&mut self, table: usize, at: usize) -> Result<()> {
        let schema = &self.catalog.schemas[table];
        let constraint @ Constraint { columns, .. } = &schema.constraints[at];
        let needed = Needed::default().and_columns(columns.iter().copied());
        let rows = &mut *self.catalog.scan_in_place(table, &needed, self.storage)?;
        if let Some(reference) = constraint.reference() {
            let mut census = self.census_of(schema, constraint)?;
            census.ask(rows, columns, 1)?;
            let parent = (self.catalog.existing(&reference.table)?, &reference.columns[..]);
            census.count_stored(Weight::Held, self.catalog, parent, self.storage)?;
            self.none_missing(census, schema, constraint)
        } else if constraint.is_key() {
            let mut census = self.census_of(schema, constraint)?;
            census.hold(rows, columns, 1)?;
            self.none_repeated(census, constraint)
        } else {
            self.condition_holds(table, at, rows)
        }
    }

    /// An empty census of the keys of a constraint of `schema`.
    fn census_of(&self, schema: &TableSchema, constraint: &Constraint) -> Result<Census<S>> {
        Census::new(self.storage.space, self.catalog.keys_of(schema, constraint)?)
    }

    /// The same, with room for the keys of the rows that `change` adds.
    fn census_for(
        &self,
        (schema, constraint): (&TableSchema, &Constraint),
        change: &Change,
    ) -> Result<Census<S>> {
        let mut keys = self.catalog.keys_of(schema, constraint)?;
        if let Some((added, _)) = &change.added {
            let referred = constraint.reference().map(|to| (&to.table, &to.columns));
            for (table, columns) in
                referred.into_iter().chain([(&schema.name, &constraint.columns)])
            {
                if *table == self.catalog.schemas[change.table].name {
                    keys = keys.and(added.types(), columns)?;
                }
            }
        }
        Census::new(self.storage.space, keys)
    }

    fn not_null(
        &mut self,
        schema: &TableSchema,
        rows: &mut dyn Stream,
        among: &Needed,
    ) -> Result<()> {
        let columns = schema.columns.iter().enumerate();
        let columns = columns.filter(|(at, column)| column.not_null && among.contains(*at));
        let mut checks = Vec::from_iter(columns.map(|(at, column)| (at, column, Choice::FALSE)));
        if checks.is_empty() {
            return Ok(());
        }
        let (mut cells, types) = (Buffer::default(), rows.types().to_vec());
        for_each_batch(self.storage.space, rows, &mut |_, batch| {
            for (at, _, found) in &mut checks {
                let width = types[*at].cell_width();
                cells.resize(cells.len().max(batch.live.len() * width))?;
                let cells = &mut cells[..batch.live.len() * width];
                batch.column(*at)?.scatter(cells, width, 0);
                for (presence, &live) in cells.iter().step_by(width).zip(&batch.live) {
                    *found |= live & presence.is_zero();
                }
            }
            Ok(())
        })?;
        for (_, column, found) in checks {
            let message = format!("column {:?} of {:?} must not be NULL", column.name, schema.name);
            self.verdict.note(found, SqlState::NOT_NULL_VIOLATION, message);
        }
        Ok(())
    }

    fn unique(
        &mut self,
        schema: &TableSchema,
        key: &Constraint,
        change: &mut Change,
    ) -> Result<()> {
        let mut census = self.census_for((schema, key), change)?;
        self.hold_after(&mut census, (schema, key), (change.table, &key.columns), change)?;
        self.none_repeated(census, key)
    }

    /// Where the keys of a foreign key wait, unless they are checked now. Only one that `may_defer`
    /// waits past the statement.
    fn waiting(&mut self, constraint: &Constraint, may_defer: bool) -> Option<&mut Waiting<S>> {
        let log = &mut *self.storage.log;
        match may_defer && log.lasting > 0 && log.timing.defers(constraint) {
            true => Some(&mut log.waiting),
            false => self.postponed.as_deref_mut(),
        }
    }

    fn referred_rows_exist(
        &mut self,
        schema: &TableSchema,
        constraint: &Constraint,
        reference: &Reference,
        change: &mut Change,
    ) -> Result<()> {
        let (space, Some((added, _))) = (self.storage.space, &mut change.added) else {
            return Ok(());
        };
        if let Some(waiting) = self.waiting(constraint, true) {
            return waiting.add(space, (schema, constraint), *added, &constraint.columns);
        }
        let mut census = self.census_for((schema, constraint), change)?;
        if let Some((added, _)) = &mut change.added {
            census.ask(*added, &constraint.columns, 1)?;
        }
        let parent = (self.catalog.existing(&reference.table)?, &reference.columns[..]);
        self.hold_after(&mut census, (schema, constraint), parent, change)?;
        self.none_missing(census, schema, constraint)
    }

    fn lost_keys_are_unused(
        &mut self,
        (child, constraint, reference): (&TableSchema, &Constraint, &Reference),
        change: &mut Change,
    ) -> Result<()> {
        let (space, Some((old, _))) = (self.storage.space, &mut change.removed) else {
            return Ok(());
        };
        let restricts = match (&change.added, reference.on_delete) {
            (Some(_), _) => reference.restricts_update,
            (None, OnDelete::Cascade | OnDelete::SetNull) => return Ok(()),
            (None, action) => action == OnDelete::Restrict,
        };
        if let Some(waiting) = self.waiting(constraint, !restricts) {
            return waiting.add(space, (child, constraint), *old, &reference.columns);
        }
        let mut census = self.census_for((child, constraint), change)?;
        let (old, _) = change.removed.as_mut().ok_or(DAMAGED)?;
        match &mut change.added {
            Some((new, _)) if restricts => census.ask_changed(*old, *new, &reference.columns)?,
            Some((new, _)) => {
                census.ask(*old, &reference.columns, 1)?;
                census.ask(*new, &reference.columns, -1)?;
            }
            None => census.ask(*old, &reference.columns, 1)?,
        }
        let referring = (self.catalog.existing(&child.name)?, &constraint.columns[..]);
        self.hold_after(&mut census, (child, constraint), referring, change)?;
        let found = census.any(|asked, held| asked.greater(0) & held.greater(0))?;
        let (name, child, parent) = (&constraint.name, &child.name, &reference.table);
        let message =
            format!("{child:?} still refers to a key of {parent:?}, by foreign key {name:?}");
        self.verdict.note(found, SqlState::FOREIGN_KEY_VIOLATION, message);
        Ok(())
    }

    /// Counts the rows that `table` would have after `change` as holders, in the census of a
    /// `constraint` of `schema`.
    fn hold_after(
        &mut self,
        census: &mut Census<S>,
        (schema, constraint): (&TableSchema, &Constraint),
        (table, columns): (usize, &[usize]),
        change: &mut Change,
    ) -> Result<()> {
        for (rows, weight) in [(&mut change.removed, -1), (&mut change.added, 1)] {
            if let Some((rows, _)) = rows.as_mut().filter(|_| table == change.table) {
                census.hold(*rows, columns, weight)?;
            }
        }
        census.narrow(self.catalog.keys_of(schema, constraint)?)?;
        census.count_stored(Weight::Held, self.catalog, (table, columns), self.storage)
    }

    fn none_repeated(&mut self, census: Census<S>, key: &Constraint) -> Result<()> {
        let found = census.any(|_, held| held.greater(1))?;
        let message = format!("two rows would have the same value of key {:?}", key.name);
        self.verdict.note(found, SqlState::UNIQUE_VIOLATION, message);
        Ok(())
    }

    pub(super) fn none_missing(
        &mut self,
        census: Census<S>,
        schema: &TableSchema,
        constraint: &Constraint,
    ) -> Result<()> {
        let found = census.any(|asked, held| asked.greater(0) & held.is_zero())?;
        let (table, name) = (&schema.name, &constraint.name);
        let message = format!("a row of {table:?} refers to no row, by foreign key {name:?}");
        self.verdict.note(found, SqlState::FOREIGN_KEY_VIOLATION, message);
        Ok(())
    }
}

impl Catalog {
    /// The form of the keys of a constraint of `schema`, and of any that it refers to.
    pub(crate) fn keys_of(&self, schema: &TableSchema, constraint: &Constraint) -> Result<Keys> {
        let own = (&schema.types()[..], &constraint.columns[..]);
        let Some(to) = constraint.reference() else { return Keys::of(&[own]) };
        let parent = &self.schemas[self.existing(&to.table)?];
        Keys::of(&[own, (&parent.types(), &to.columns)])
    }
}
