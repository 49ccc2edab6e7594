//! The privileges that a request needs, read off the request itself and the engine's catalog.

use std::collections::{BTreeMap, BTreeSet};

use oubliette_protocol::limits::MAX_NAME_LENGTH;
use oubliette_protocol::{
    Action, Alteration, Clauses, Constraint, Expr, Failure, Kind, Plan, Privileges, Rule,
    SequenceFunction, Source, TableSchema, reads_target,
};

/// The name under which [`Privileges::CREATE`] is held. No table has it.
pub(crate) const SCHEMA: &str = "";

/// The most tables that a refusal names.
const MAX_LISTED: usize = 16;

/// The most rows that a user with no grant may make out of no table.
const MAX_UNGRANTED_ROWS: u64 = 1024;

#[derive(Default)]
pub(crate) struct Needs {
    /// What is needed on each table.
    tables: BTreeMap<String, Privileges>,
    /// What the owner of one relation needs on another. The check of a foreign key tells which values
    /// its table has, and so needs `REFERENCES`. A view that is scanned needs `SELECT` on all it reads.
    of_owners: BTreeSet<(String, String, u8)>,
    scanned: BTreeSet<String>,
    /// The most rows of any step, if each table had one.
    rows: u64,
    /// The relations that earlier steps of the statement make, and that are so the user's own.
    made: BTreeSet<String>,
}

/// The request is unchecked, so a name may fill it. One that is cut still names no table.
fn cut(name: &str) -> String {
    name.chars().take(2 * MAX_NAME_LENGTH + 2).collect()
}

impl Needs {
    /// As in PostgreSQL, a write that reads a column needs `SELECT` too.
    pub fn of_action(action: &Action, tables: &[TableSchema]) -> Self {
        let mut needs = Self::default();
        match action {
            Action::Several(steps) => {
                steps.iter().for_each(|step| needs.act(&step.action, tables, true))
            }
            _ => needs.act(action, tables, false),
        }
        needs.follow_views(tables);
        needs
    }

    fn follow_views(&mut self, tables: &[TableSchema]) {
        let mut waiting = Vec::from_iter(self.scanned.iter().cloned());
        while let Some(name) = waiting.pop() {
            for read in tables.iter().filter(|it| it.name == name).flat_map(TableSchema::reads) {
                self.of_owners.insert((name.clone(), read.into(), Privileges::SELECT.0));
                waiting.extend(self.scanned.insert(read.into()).then(|| read.into()));
            }
        }
    }

    /// The tables that it reads, through views too.
    pub fn scanned(&self) -> impl Iterator<Item = &str> {
        self.scanned.iter().map(String::as_str)
    }

    fn scan(&mut self, table: &str) {
        self.add(table, Privileges::SELECT);
        self.scanned.insert(cut(table));
    }

    /// If it `is_step`, earlier ones may have changed the `tables`.
    fn act(&mut self, action: &Action, tables: &[TableSchema], is_step: bool) {
        let find = |name: &str| tables.iter().find(|known| known.name == name);
        match action {
            Action::Query { plan } => _ = self.read(plan),
            Action::Draw { plan, calls, shown: _ } => {
                self.read(plan);
                for call in calls {
                    let reads = call.function == SequenceFunction::Current;
                    self.add(
                        &call.sequence,
                        if reads { Privileges::SELECT } else { Privileges::UPDATE },
                    );
                }
            }
            Action::Insert { table, source, clauses } => {
                self.add(table, Privileges::INSERT);
                self.look_up(find(table), |_| true);
                if let Source::Plans(plans) = source {
                    plans.iter().for_each(|plan| _ = self.read(plan));
                }
                self.attend(table, clauses);
            }
            Action::Update { table, rows, assignments, clauses } => {
                let is_assigned = |column: &usize| assignments.iter().any(|(at, _)| at == column);
                self.look_up(find(table), is_assigned);
                let values = assignments.iter().map(|(_, value)| value);
                self.revise(table, Privileges::UPDATE, rows, values);
                self.attend(table, clauses);
            }
            Action::Delete { table, rows, clauses } => {
                self.revise(table, Privileges::DELETE, rows, []);
                self.attend(table, clauses);
            }
            Action::Create(schema) => {
                self.create(schema);
                let is_new = find(&schema.name).is_none() && schema.name != SCHEMA;
                self.made.extend(is_new.then(|| schema.name.clone()));
            }
            Action::Alter(alteration) => {
                self.own(find(&alteration.schema.name));
                self.alter(alteration, find(&alteration.schema.name).filter(|_| !is_step));
            }
            Action::Rename { table, name: _ } => self.own(find(table)),
            Action::Drop { names, cascade: _ } => {
                names.iter().for_each(|name| self.own(find(name)))
            }
            Action::Truncate(names) => names.iter().for_each(|name| match find(name) {
                Some(table) if !table.is_table() => self.own(Some(table)),
                _ => self.add(name, Privileges::DELETE),
            }),
            // The checker refuses steps within a step.
            Action::SetConstraints { .. } | Action::Several(_) => {}
        }
    }

    fn attend(&mut self, table: &str, Clauses { draws, conflict, returning }: &Clauses) {
        draws.iter().for_each(|(_, sequence)| self.add(sequence, Privileges::UPDATE));
        if conflict.as_ref().is_some_and(|conflict| !conflict.assignments.is_empty()) {
            self.add(table, Privileges::UPDATE | Privileges::SELECT);
        }
        if returning.iter().any(Expr::reads_a_column) {
            self.add(table, Privileges::SELECT);
        }
    }

    /// Whether the rows keep a new rule, or have a new value, tells of those that they had. Without
    /// the `old` definition, all of it counts as new.
    fn alter(&mut self, alteration: &Alteration, old: Option<&TableSchema>) {
        let (schema, mut reads) = (&alteration.schema, old.is_none());
        for constraint in &schema.constraints {
            if old.is_none_or(|old| alteration.is_unproven(constraint, old)) {
                self.refer(&schema.name, constraint);
                reads = true;
            }
        }
        if reads
            || old.is_some_and(|old| {
                alteration.rewrites(old) || !alteration.unproven_columns(old).is_empty()
            })
        {
            self.add(&schema.name, Privileges::SELECT);
        }
        self.depend(schema, old);
    }

    /// Notes the sequences that `schema` has and the `old` one has not, and what a view reads.
    fn depend(&mut self, schema: &TableSchema, old: Option<&TableSchema>) {
        let before = || old.into_iter().flat_map(|old| &old.columns);
        for column in &schema.columns {
            if let Some(name) =
                column.sequence().filter(|it| before().all(|old| old.sequence() != Some(it)))
            {
                self.add(name, Privileges::UPDATE);
            }
            if let Some(name) =
                column.owns.as_ref().filter(|_| before().all(|old| old.owns != column.owns))
            {
                self.add(name, Privileges::OWNERSHIP);
            }
        }
        if let Kind::View(_) = schema.kind {
            schema.reads().for_each(|name| self.scan(name));
        }
    }

    /// An import may create its table, or add indexes to it.
    pub fn of_load(schema: &TableSchema, tables: &[TableSchema]) -> Self {
        let mut needs = Self::default();
        let Some(table) = tables.iter().find(|known| known.name == schema.name) else {
            needs.create(schema);
            return needs;
        };
        needs.add(&table.name, Privileges::INSERT);
        needs.look_up(Some(table), |_| true);
        if !schema.indexes.iter().all(|index| table.indexes.contains(index)) {
            needs.own(Some(table));
        }
        needs
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, Privileges)> {
        self.tables.iter().map(|(table, needed)| (table.as_str(), *needed))
    }

    /// Each relation whose owner needs something, on what, and what.
    pub fn of_owners(&self) -> impl Iterator<Item = (&str, &str, Privileges)> {
        self.of_owners.iter().map(|(from, to, needed)| (&**from, &**to, Privileges(*needed)))
    }

    pub fn creates(&self) -> bool {
        self.tables.contains_key(SCHEMA)
    }

    /// Whether it is much work that no privilege covers. Joins multiply a short list of values.
    pub fn is_heavy_and_ungoverned(&self) -> bool {
        self.tables.is_empty() && self.rows > MAX_UNGRANTED_ROWS
    }

    /// It lists all that is needed, since which part is lacking would tell users apart.
    pub fn refusal(&self) -> Failure {
        let own = self.iter().map(|(table, needed)| match table {
            SCHEMA => format!("{needed} on schema public"),
            _ => format!("{needed} on table {table:?}"),
        });
        let of_owners = self.of_owners().map(|(from, to, needed)| {
            format!("{needed} on table {to:?} for the owner of {from:?}")
        });
        let mut each = own.chain(of_owners);
        let mut list = Vec::from_iter(each.by_ref().take(MAX_LISTED));
        list.extend(each.next().map(|_| "and more".into()));
        let owns = self.iter().any(|(_, needed)| needed.0 & Privileges::OWNERSHIP.0 != 0);
        let help = if owns {
            "only the table's owner or the store's may do this"
        } else if self.creates() && self.tables.len() == 1 {
            "the store's owner can run GRANT CREATE ON SCHEMA public TO name"
        } else if self.creates() {
            "the store's owner can GRANT each of these"
        } else {
            "the table's owner or the store's can GRANT its use"
        };
        Failure::denied(format!("permission denied: this needs {}", list.join(", ")))
            .with_help(help)
    }

    /// Notes the foreign keys of `table` that have a column which `is_written`.
    fn look_up(&mut self, table: Option<&TableSchema>, is_written: impl Fn(&usize) -> bool) {
        let Some(table) = table else { return };
        let checked = table.constraints.iter().filter(|key| key.columns.iter().any(&is_written));
        let others = checked.filter_map(Constraint::reference).filter(|to| to.table != table.name);
        let needed = Privileges::REFERENCES.0;
        self.of_owners.extend(others.map(|to| (table.name.clone(), to.table.clone(), needed)));
    }

    fn add(&mut self, table: &str, more: Privileges) {
        if self.made.contains(table) {
            return;
        }
        let needed = self.tables.entry(cut(table)).or_default();
        *needed = *needed | more;
    }

    /// A statement about what does not exist fails or does nothing, whoever sends it.
    fn own(&mut self, table: Option<&TableSchema>) {
        table.inspect(|table| self.add(&table.name, Privileges::OWNERSHIP));
    }

    fn create(&mut self, schema: &TableSchema) {
        self.add(SCHEMA, Privileges::CREATE);
        self.depend(schema, None);
        schema.constraints.iter().for_each(|constraint| self.refer(&schema.name, constraint));
    }

    fn refer(&mut self, from: &str, constraint: &Constraint) {
        if let Rule::References(reference) = &constraint.rule
            && reference.table != from
        {
            self.add(&reference.table, Privileges::REFERENCES);
        }
    }

    fn revise<'a>(
        &mut self,
        table: &str,
        how: Privileges,
        rows: &Plan,
        values: impl IntoIterator<Item = &'a Expr>,
    ) {
        self.add(table, how);
        self.read(rows);
        if reads_target(rows, values) {
            self.add(table, Privileges::SELECT);
        }
    }

    /// Gives the most rows of `plan`, if each table had one. Every field is named, so that a new
    /// input to a step cannot go unchecked.
    fn read(&mut self, plan: &Plan) -> u64 {
        let rows = match plan {
            // The checker allows a target only in a change, and only of the table that it names.
            Plan::OneRow | Plan::Target { table: _, columns: _ } => 1,
            Plan::Scan { table, columns: _ } => {
                self.scan(table);
                1
            }
            Plan::Filter { input, condition: _ }
            | Plan::Project { input, columns: _ }
            | Plan::Aggregate { input, keys: _, aggregates: _ }
            | Plan::Sort { input, keys: _ }
            | Plan::Window { input, keys: _, calls: _ }
            | Plan::GroupLimit { input, keys: _, groups: _, offset: _, count: _ }
            | Plan::Limit { input, offset: _, count: _ } => self.read(input),
            Plan::Join { left, right, keys: _, kind: _ } => {
                self.read(left).saturating_mul(self.read(right))
            }
            Plan::Member { input: first, set: second, value: _ }
            | Plan::Let { input: first, value: second, parameter: _ } => {
                self.read(second);
                self.read(first)
            }
            Plan::Repeat { input } => {
                self.read(input);
                u64::MAX
            }
            Plan::With { steps, input } => {
                steps.iter().for_each(|(_, step)| _ = self.read(step));
                self.read(input)
            }
            // Its step has been read, so it has no more rows than the largest so far.
            Plan::Shared { step: _, columns: _ } => self.rows,
            Plan::Union(plans) => {
                plans.iter().map(|plan| self.read(plan)).fold(0, u64::saturating_add)
            }
        };
        self.rows = self.rows.max(rows);
        rows
    }
}
