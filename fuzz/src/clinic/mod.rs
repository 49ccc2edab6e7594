//! A small store with tables, documents, a volume and users, and the engine that runs it.

pub mod requests;

use std::sync::LazyLock;

use oubliette_engine::{Engine, Identity, NoPin, Session, SessionId};
use oubliette_pager::{Key, Pager};
use oubliette_primitives::{Custody, Random, Stop};
use oubliette_protocol::documents::{self, NAME_ROW};
use oubliette_protocol::message::{Catalog, Cells, Credentials, Opaque, Reply, Request};
use oubliette_protocol::{
    ABSENT_ROW, Action, FailureKind, Kind, Result, SqlState, TableSchema, volume,
};
use serde::{Deserialize, Serialize};

use crate::disk::Disk;

/// Sound statements of every kind.
pub const STATEMENTS: &str = include_str!("statements.sql");
/// A value in a table, a document and a block, which no seed holds.
pub const SECRET: &str = "Qz7#wX";
/// The name of the user who has no rights.
pub const STRANGER: &str = "Jy4&vK";
/// The bytes of a row of names that an input spells out. The rest are zeros.
pub const SHORT_NAME_ROW: usize = documents::NAME_AT + 2;
/// The same for a row of lines.
pub const SHORT_LINE_ROW: usize = 1 + documents::TOKEN;

pub const BUDGET: usize = 2 << 20;

static BARE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let (disk, random) = (Disk::default(), &mut Random::from_seed([0; 32]));
    let identity = Identity::generate(random);
    let pager = Pager::create(disk.clone(), identity.fingerprint(), &key(), BUDGET, random);
    drop(Engine::create(pager.unwrap(), &identity, random).unwrap());
    let mut clinic = Clinic::of(&disk.image(), 1);
    clinic.run_script(include_str!("tables.sql"));
    clinic.image()
});

static FURNISHED: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut clinic = Clinic::of(&BARE, 2);
    clinic.run_script(include_str!("indexes.sql"));
    clinic.run_script(&format!("CREATE TABLE z (s CHAR(6)); INSERT INTO z VALUES ('{SECRET}')"));
    for request in requests::furnishing() {
        clinic.ask(Actor::Owner, clinic.fit(request)).unwrap();
    }
    clinic.image()
});

/// The tables as [`Clinic::open`] has them.
pub static TABLES: LazyLock<Vec<TableSchema>> = LazyLock::new(|| Clinic::open().catalog.tables);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Actor {
    Owner,
    /// May create tables, and use some of each kind of object.
    Clerk,
    Stranger,
}

pub struct Clinic {
    /// The last that was fetched.
    pub catalog: Catalog,
    /// What is said of each ORAM's last use.
    pub stop: Stop,
    engine: Engine,
    disk: Disk,
    sessions: [Option<Session>; 3],
}

struct Pin(Stop);

impl Custody for Pin {
    fn check_out(&mut self, _: u64) -> oubliette_primitives::Result<Stop> {
        Ok(self.0)
    }
}

impl Clinic {
    pub fn open() -> Self {
        Self::of(&FURNISHED, 3)
    }

    /// The same rows, with no index that a key does not need, and no other object or user.
    pub fn bare() -> Self {
        Self::of(&BARE, 3)
    }

    fn of(image: &[u8], opening: u8) -> Self {
        let (disk, random) = (Disk::holding(image), &mut Random::from_seed([opening; 32]));
        let pager = Pager::open(disk.clone(), &key(), BUDGET, random).unwrap();
        let (engine, sessions) =
            (Engine::open(pager, &mut NoPin, random).unwrap(), Default::default());
        let mut clinic =
            Self { catalog: Catalog::default(), stop: Stop::Clean, engine, disk, sessions };
        clinic.refresh(Actor::Owner);
        clinic
    }

    /// Opens what was last committed, as after a crash.
    pub fn reopen(self) -> Self {
        Self::of(&self.disk.image(), 4)
    }

    pub fn image(mut self) -> Vec<u8> {
        self.engine.commit().unwrap();
        self.disk.image()
    }

    /// Makes a request. Only a full disk may stop the engine, and nothing may look like its own fault.
    pub fn ask(&mut self, actor: Actor, request: Request) -> Result<Reply> {
        let session = match &mut self.sessions[actor as usize] {
            Some(session) => session,
            none if actor == Actor::Owner => none.insert(Session::owner()),
            none => {
                none.insert(self.engine.sign_in(SessionId::fresh(), &credentials(actor), None)?)
            }
        };
        let finishes = matches!(request, Request::Volume(volume::Request::Finish));
        let mut reply = self.engine.handle(session, request, &mut Pin(self.stop));
        while finishes && matches!(reply, Ok(Reply::Volume(volume::Reply::Working { .. }))) {
            let again = Request::Volume(volume::Request::Finish);
            reply = self.engine.handle(session, again, &mut Pin(self.stop));
        }
        if !self.disk.was_full() {
            assert!(!self.engine.is_broken(), "{actor:?} stopped the engine: {reply:?}");
            if let Err(failure) = &reply {
                assert_ne!(failure.state, SqlState::INTERNAL_ERROR, "{failure}");
                assert_ne!(failure.kind, FailureKind::Untrusted, "{failure}");
            }
        }
        reply
    }

    pub fn was_full(&self) -> bool {
        self.disk.was_full()
    }

    /// Ends an actor's session, and with it any transaction.
    pub fn sign_out(&mut self, actor: Actor) {
        if let Some(session) = self.sessions[actor as usize].take() {
            let outcome = self.engine.sign_out(session, &mut Pin(self.stop));
            assert!(outcome.is_ok() || self.was_full(), "{outcome:?}");
        }
    }

    /// Fetches the catalog, unless the actor may not.
    pub fn refresh(&mut self, actor: Actor) {
        if let Ok(Reply::Catalog(catalog)) = self.ask(actor, Request::Catalog) {
            self.catalog = catalog;
        }
    }

    /// Gives a request the catalog's version, and the lengths that its other fields call for.
    pub fn fit(&self, mut request: Request) -> Request {
        use documents::Request::{Grant, Run, Upload};
        match &mut request {
            Request::Execute { catalog, statement, parameters } => {
                *catalog = self.catalog.version;
                *parameters = resized(parameters, statement.parameter_bytes().min(1 << 20));
            }
            Request::Explain { catalog, .. } => *catalog = self.catalog.version,
            Request::Documents(Upload(rows) | Run { rows, .. } | Grant { rows, .. }) => {
                for (rows, short, whole) in [
                    (&mut rows.names, SHORT_NAME_ROW, NAME_ROW),
                    (&mut rows.lines, SHORT_LINE_ROW, documents::LINE_ROW),
                ] {
                    let each = rows.chunks(short).map(|row| resized(row, whole));
                    *rows = Vec::from_iter(each.flat_map(|row| row.to_vec())).into();
                }
            }
            _ => {}
        }
        request
    }

    /// Runs a statement as the owner, and gives the rows of its result without their padding.
    pub fn execute(&mut self, request: Request) -> Result<(Reply, Vec<Vec<u8>>)> {
        let reply = self.ask(Actor::Owner, self.fit(request))?;
        let mut rows = Vec::new();
        if let Reply::Rows { columns, count, first } = &reply {
            let width: usize = columns.iter().map(|column| column.ty.cell_width()).sum();
            let mut cells = first.to_vec();
            while cells.len() < *count as usize * width {
                let Reply::Chunk(chunk) = self.ask(Actor::Owner, Request::Fetch)? else { panic!() };
                cells.extend_from_slice(&chunk);
            }
            rows.extend(cells.chunks(width).filter(|row| row[0] != ABSENT_ROW).map(Vec::from));
        }
        self.refresh(Actor::Owner);
        Ok((reply, rows))
    }

    pub fn run_script(&mut self, script: &str) {
        for text in oubliette_sql::split(script) {
            self.execute(requests::statement(text.as_str(), &self.catalog.tables)).unwrap();
        }
    }

    /// Each table with its rows, sorted.
    pub fn dump(&mut self) -> Result<Vec<(TableSchema, Vec<Vec<u8>>)>> {
        let tables = self.catalog.tables.clone();
        let dump = |table: TableSchema| {
            let (_, mut rows) = self.execute(requests::scan(&table))?;
            rows.sort();
            Ok((table, rows))
        };
        let is_stored = |table: &TableSchema| !matches!(table.kind, Kind::View(_));
        tables.into_iter().filter(is_stored).map(dump).collect()
    }
}

/// False of a request that is within its rights to take long. One past a limit must be refused at once.
pub fn is_cheap(request: &Request) -> bool {
    let is_cheap = |size: Option<u64>| size.is_none_or(|size| !(65..=1 << 32).contains(&size));
    match request {
        Request::Execute { statement, .. } => match &statement.action {
            Action::Create(schema) => is_cheap(schema.pad),
            Action::Several(steps) => {
                steps.iter().all(|step| is_cheap(step.action.schema().and_then(|it| it.pad)))
                    && is_cheap(statement.settings.pad)
            }
            _ => is_cheap(statement.settings.pad),
        },
        Request::BeginLoad(into) => is_cheap(into.schema.pad),
        Request::Volume(volume::Request::Create(shape)) => is_cheap(Some(shape.blocks)),
        _ => true,
    }
}

pub fn credentials(actor: Actor) -> Credentials {
    let name = if actor == Actor::Stranger { STRANGER } else { "clerk" };
    Credentials { name: Opaque::padded(name).unwrap(), proof: [1; 32].into() }
}

pub fn key() -> Key {
    Key::from_bytes(&[9; 32])
}

fn resized(bytes: &[u8], len: usize) -> Cells {
    let mut bytes = bytes.to_vec();
    bytes.resize(len, 0);
    bytes.into()
}
