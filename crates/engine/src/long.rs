//! Long queries give way. One that has used up its allowance while others wait is stopped, and runs
//! again on a snapshot, on its own thread and outside the queue.
//!
//! It still takes short turns to read indexes. If such a table has changed since the snapshot, the
//! query starts over on a new one, and scans that table.
//!
//! # Leakage
//! That a query gave way, which follows from its public accesses and from when others came. If it
//! starts over, also what the plan without those indexes shows.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};

use oubliette_pager::{Pager, View};
use oubliette_primitives::{Buffer, Choice, MemoryId};
use oubliette_protocol::message::{Activity, Cells, Request};
use oubliette_protocol::{Result, SqlState, Statement, TableSchema};
use oubliette_tables::{Outcome, Tables};

use crate::deferred::Submit;
use crate::needs::Needs;
use crate::queue::lock;
use crate::supervision::supervise;
use crate::{Engine, Host, NoPin, Pace, Queue, Seat, Submitted};

/// The bytes that a query may access before it gives way to others.
pub(crate) const ALLOWANCE: u64 = 4 << 20;
/// The most long queries that run at once.
const LANES: usize = 4;

/// How a query is to run on a snapshot.
pub struct Detour {
    is_alone: bool,
    /// The tables whose indexes it does without.
    unindexed: Vec<String>,
}

/// A copy of a statement, with which it can start over.
pub(crate) struct LongQuery {
    catalog: u64,
    statement: Statement,
    parameters: Cells,
    snapshot: Option<Snapshot>,
}

struct Snapshot {
    tables: Tables<Pager>,
    basis: Arc<Basis>,
    is_owner: Choice,
    spill: u64,
}

/// What tells whether the store's indexes still fit a snapshot.
struct Basis {
    view: View,
    /// Each table of the query, and the memories of its flat storage.
    tables: BTreeMap<String, (TableSchema, Vec<MemoryId>)>,
    opening: u64,
    changes: u64,
    /// The table that was found to have changed, or the failure of the store's turn at an index.
    obstacle: Mutex<Option<Result<String>>>,
}

impl LongQuery {
    pub fn of(request: &Request) -> Option<Self> {
        let Request::Execute { catalog, statement, parameters } = request else { return None };
        let (statement, parameters) = (statement.clone(), parameters.clone());
        Some(Self { catalog: *catalog, statement, parameters, snapshot: None })
    }

    /// The request, to be made again.
    pub fn into_request(self) -> Request {
        let Self { catalog, statement, parameters, .. } = self;
        Request::Execute { catalog, statement, parameters }
    }
}

impl Engine {
    /// Takes the snapshot for a query that has just been allowed, and has given way.
    pub(crate) fn freeze(
        &mut self,
        long: &mut LongQuery,
        seat: &Seat,
        detour: &Detour,
    ) -> Result<()> {
        let needs = Needs::of_action(&long.statement.action, &self.schemas);
        let tables = BTreeMap::from_iter(needs.scanned().filter_map(|name| {
            let (schema, memories) = self.tables.find(name)?;
            Some((name.to_owned(), (schema.clone(), memories)))
        }));
        let memories = Vec::from_iter(tables.values().flat_map(|(_, memories)| memories).copied());
        let view = self.pager.freeze(&memories, detour.is_alone)?;
        let copy = self.tables.snapshot(view.pager(), &detour.unindexed);
        let (opening, changes, obstacle) = (self.opening, self.changes, Mutex::default());
        let basis = Arc::new(Basis { view, tables, opening, changes, obstacle });
        let (is_owner, spill) = (seat.is_owner(), self.most_spill());
        long.snapshot = Some(Snapshot { tables: copy, basis, is_owner, spill });
        Ok(())
    }
}

impl Basis {
    fn still_holds(&self, engine: &Engine, table: &str) -> bool {
        let Some((schema, memories)) = self.tables.get(table) else { return false };
        let rows_are_same = match memories.is_empty() {
            true => engine.changes == self.changes,
            false => !self.view.is_outdated(memories),
        };
        let found = engine.tables.find(table).filter(|_| !engine.has_lent_index_of(table));
        engine.opening == self.opening && rows_are_same && found.is_some_and(|it| it.0 == schema)
    }
}

impl<T: Host> Queue<T> {
    /// Runs a query that has given way on a snapshot, or tells what else has become of it.
    pub(crate) fn run_apart(
        self: &Arc<Self>,
        seat: &Arc<Seat>,
        mut long: LongQuery,
        submit: &mut Submit<'_, T>,
    ) -> Result<Result<Outcome<Pager>, Submitted>> {
        let lane = self.lanes.enter(seat)?;
        let mut detour = Some(Detour { is_alone: lane.is_alone, unindexed: Vec::new() });
        loop {
            let (request, pace) = (long.into_request(), detour.as_ref());
            let pace = pace.map_or(Pace::Whole, Pace::Apart);
            long = match self.in_turn(seat, |host| submit(host, request, pace))??.into_long() {
                ControlFlow::Continue(long) => long,
                ControlFlow::Break(other) => return Ok(Err(other)),
            };
            let Some(snapshot) = long.snapshot.take() else { continue };
            let basis = snapshot.basis.clone();
            match self.read(seat, &long, snapshot) {
                Err(failure) if failure.state == SqlState::QUERY_CANCELED => seat.check()?,
                outcome => return outcome.map(Ok),
            }
            let changed = lock(&basis.obstacle).take().transpose()?;
            // A table with no flat storage, or a forced join, cannot do without an index.
            let can_scan = |table: &String| {
                basis.tables.get(table).is_some_and(|(_, memories)| !memories.is_empty())
                    && long.statement.settings.join.is_none()
            };
            detour = detour.zip(changed.filter(can_scan)).map(|(mut detour, table)| {
                detour.unindexed.push(table);
                detour
            });
        }
    }

    fn read(
        self: &Arc<Self>,
        seat: &Seat,
        long: &LongQuery,
        at: Snapshot,
    ) -> Result<Outcome<Pager>> {
        let Snapshot { mut tables, basis, is_owner, spill } = at;
        let (queue, shared) = (self.clone(), basis.clone());
        tables.reach_through(Box::new(move |table, visit| {
            let visited = queue.aside(|host| {
                host.with_engine(|engine, custody| match shared.still_holds(engine, table) {
                    true => engine.guarded(|it| visit(&mut it.tables, custody)).map(|()| true),
                    false => Ok(false),
                })
            });
            *lock(&shared.obstacle) = match visited {
                Ok(true) => None,
                Ok(false) => Some(Ok(table.into())),
                Err(failure) => Some(Err(failure)),
            };
        }));
        let parameters = Buffer::classify(&long.parameters)?;
        let run = || {
            tables.execute_as(
                (is_owner, &mut Default::default()),
                &long.statement,
                &parameters,
                &mut NoPin,
            )
        };
        supervise(basis.view.pager(), seat, (None, spill), run).0
    }
}

/// The long queries in order of arrival, of which the first few run.
#[derive(Default)]
pub(crate) struct Lanes(Mutex<VecDeque<Thread>>);

struct Lane<'a> {
    lanes: &'a Lanes,
    is_alone: bool,
}

impl Lanes {
    fn enter(&self, seat: &Seat) -> Result<Lane<'_>> {
        let me = thread::current();
        lock(&self.0).push_back(me.clone());
        let mut lane = Lane { lanes: self, is_alone: false };
        seat.set_activity(Activity::Waiting);
        loop {
            seat.check()?;
            let all = lock(&self.0);
            if all.iter().take(LANES).any(|thread| thread.id() == me.id()) {
                lane.is_alone = all.len() == 1;
                return Ok(lane);
            }
            drop(all);
            thread::park();
        }
    }
}

impl Drop for Lane<'_> {
    fn drop(&mut self) {
        let (mut all, me) = (lock(&self.lanes.0), thread::current().id());
        all.retain(|thread| thread.id() != me);
        all.get(LANES - 1).inspect(|thread| thread.unpark());
    }
}
