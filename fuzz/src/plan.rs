//! A hostile client's requests of every kind, run by a real engine on the enclave's small stack.
//!
//! No request stops the engine or leaves a store that cannot be read. One that fails changes no
//! table, and a user without rights neither changes a table nor sees a secret.

use std::sync::LazyLock;
use std::{env, thread};

use oubliette_channel::{Call, Encoded};
use oubliette_primitives::Stop;
use oubliette_protocol::documents::{self, Action};
use oubliette_protocol::limits::MAX_DEPTH;
use oubliette_protocol::message::{Destination, Reply, Request};
use oubliette_protocol::{
    Column, GroupingMethod, JoinMethod, Privileges, SelectMethod, Settings, TableSchema, Type,
    upkeep, volume,
};
use serde::{Deserialize, Serialize};

use crate::clinic::requests::{self, access, on_documents};
use crate::clinic::{Actor, Clinic, SECRET, STATEMENTS, STRANGER, TABLES, credentials, is_cheap};
use crate::script::{self, contains};

const ENCLAVE_STACK: usize = 256 << 10;
/// Numbers at the edges of each width and limit.
const EDGES: [u64; 12] = [
    255,
    1 << 15,
    65_535,
    1 << 16,
    (1 << 31) - 1,
    1 << 31,
    (1 << 32) + 1,
    1 << 40,
    1 << 62,
    (1 << 63) - 1,
    1 << 63,
    u64::MAX,
];

#[derive(Debug, Serialize, Deserialize)]
enum Event {
    /// A request whose lengths and version are made right.
    Fitted(Actor, Request),
    Raw(Actor, Request),
    SignOut(Actor),
    /// From now on, no pin vouches for an ORAM.
    LosePin,
}

/// Runs one input.
pub fn run(input: &[u8]) -> bool {
    // Whoever can spell these could grant the stranger rights, or have the secret echoed.
    if [SECRET, STRANGER].iter().any(|word| contains(input, word.as_bytes())) {
        return false;
    }
    let steps = script::steps(input);
    !steps.is_empty() && {
        // AddressSanitizer, for which `cargo fuzz` sets this, makes each frame much larger.
        let stack = ENCLAVE_STACK * if env::var_os("ASAN_OPTIONS").is_some() { 16 } else { 1 };
        let (clinic, small) = (Clinic::open(), thread::Builder::new().stack_size(stack));
        let thread = small.spawn(|| play(clinic, steps)).unwrap();
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

/// Sound requests of every kind.
pub fn seeds() -> Vec<Vec<u8>> {
    let steps = |scene: Scene| scene.into_iter().map(|(actor, it)| Event::Fitted(actor, it));
    let mut seeds = Vec::from_iter(scenes().into_iter().map(steps).map(script::encode));
    let reads = [sql("SELECT id FROM t WHERE k = 10"), on_documents(Action::Fetch, 1, "")];
    seeds.extend(
        reads.map(|read| script::encode([Event::LosePin, Event::Fitted(Actor::Owner, read)])),
    );
    let begin = Event::Raw(Actor::Clerk, Request::Begin { exclusive: true });
    let delete = Event::Fitted(Actor::Clerk, sql("DELETE FROM w"));
    seeds.push(script::encode([begin, delete, Event::SignOut(Actor::Clerk)]));
    seeds
}

/// Makes two changes that libFuzzer seldom does: a small number becomes a huge one, which takes more
/// bytes, or a few bytes are repeated, which nests a plan or lengthens a run of requests.
pub fn stretch(input: &[u8], dice: u32) -> Vec<u8> {
    let (kind, dice) = (dice as usize % 16, dice as usize / 16);
    let (before, after) = input.split_at(dice % input.len().max(1));
    let rest = after.get(1..).unwrap_or_default();
    match EDGES.get(kind) {
        Some(edge) => [before, &script::encode([edge]), rest].concat(),
        None => {
            let len = after.len().min(1 + (dice >> 12) % 8);
            [before, &after[..len].repeat(1 + (dice >> 16) % 100), after].concat()
        }
    }
}

fn play(mut clinic: Clinic, steps: Vec<Event>) -> bool {
    let (mut accepted, mut changed, mut tried) = (true, false, false);
    for step in steps {
        let (actor, request) = match step {
            Event::Fitted(actor, request) => (actor, clinic.fit(request)),
            Event::Raw(actor, request) => (actor, request),
            Event::SignOut(actor) => {
                clinic.sign_out(actor);
                continue;
            }
            Event::LosePin => {
                clinic.stop = Stop::Unclean;
                continue;
            }
        };
        let Some(request) = delivered(request).filter(is_cheap) else { return false };
        let reply = clinic.ask(actor, request);
        if actor == Actor::Stranger {
            assert!(!contains(&script::encode([&reply]), SECRET.as_bytes()), "a secret got out");
        }
        if matches!(reply, Ok(Reply::Changed(_))) {
            changed |= actor != Actor::Stranger;
            clinic.refresh(actor);
        }
        accepted &= reply.is_ok();
        // To read every table after each query would take most of the time.
        tried |= !matches!(reply, Ok(Reply::Rows { .. } | Reply::Steps(_)));
    }
    if tried {
        check_tables(clinic, changed);
    }
    accepted
}

/// The request as the enclave gets it, unless the decoder refuses it.
fn delivered(request: Request) -> Option<Request> {
    match Encoded::new(&Call::Request(request)).ok()?.decode().ok()? {
        Call::Request(request) => Some(request),
        other => panic!("a request arrived as {other:?}"),
    }
}

fn check_tables(mut clinic: Clinic, changed: bool) {
    type Dump = Vec<(TableSchema, Vec<Vec<u8>>)>;
    static BEFORE: LazyLock<Dump> = LazyLock::new(|| Clinic::open().dump().unwrap());
    for actor in [Actor::Owner, Actor::Clerk, Actor::Stranger] {
        clinic.sign_out(actor);
    }
    clinic.refresh(Actor::Owner);
    match clinic.dump() {
        _ if clinic.was_full() => {}
        now if changed => assert!(now.unwrap() == clinic.reopen().dump().unwrap(), "not durable"),
        now => assert!(now.unwrap() == *BEFORE, "a table changed"),
    }
}

type Scene = Vec<(Actor, Request)>;

fn sql(text: &str) -> Request {
    requests::statement(text, &TABLES)
}

/// Short runs of requests that all succeed, among which is every kind.
pub(crate) fn scenes() -> Vec<Scene> {
    let by =
        |actor| move |requests: Vec<Request>| requests.into_iter().map(|it| (actor, it)).collect();
    let owner = statements().into_iter().chain(other_requests()).map(by(Actor::Owner));
    let unprivileged = [Actor::Clerk, Actor::Stranger].into_iter().flat_map(|actor| {
        let (write, fetch) = (access(1, Some(b"new")), on_documents(Action::Fetch, 1, ""));
        let add = on_documents(Action::Add, 2, "new");
        [sql("SELECT 1 + 2"), access(0, None), write, fetch, add].map(|it| vec![(actor, it)])
    });
    let clerk =
        [vec![sql("CREATE TABLE mine (n INT)"), requests::grant(Privileges::ALL, &["mine"])]];
    // The clerk may not read `e`, so the engine decodes the plan that the view's creator gave.
    let through_view = vec![
        (Actor::Owner, sql("CREATE VIEW x AS SELECT k FROM e WHERE z > 1")),
        (Actor::Owner, requests::grant(Privileges::SELECT, &["x"])),
        (Actor::Clerk, requests::scan(&TableSchema::new("x", vec![Column::new("k", Type::Int)]))),
    ];
    owner.chain(unprivileged).chain(clerk.map(by(Actor::Clerk))).chain([through_view]).collect()
}

fn statements() -> Vec<Vec<Request>> {
    let texts = oubliette_sql::split(STATEMENTS).map(|text| sql(text.as_str()));
    let mut scenes = Vec::from_iter(texts.map(|request| vec![request]));
    let query = "SELECT t.k, count(*) FROM t JOIN u ON t.k = u.k WHERE flag GROUP BY 1";
    let Request::Execute { statement, parameters, .. } = sql(query) else { unreachable!() };
    let settings = [
        (SelectMethod::Hash, GroupingMethod::Low, JoinMethod::Flat, None),
        (SelectMethod::Small, GroupingMethod::High, JoinMethod::Merge, Some(16)),
    ];
    for (select, grouping, join, pad) in settings {
        let (mut statement, parameters) = (statement.clone(), parameters.clone());
        let (select, grouping, join) = (Some(select), Some(grouping), Some(join));
        statement.settings = Settings { select, grouping, join, pad, ..Settings::default() };
        let explain = Request::Explain { catalog: 0, statement: statement.clone() };
        scenes.push(vec![explain, Request::Execute { catalog: 0, statement, parameters }]);
    }
    for end in [Request::Commit, Request::Rollback] {
        let changes =
            ["UPDATE t SET k = 5 WHERE id = 1", "DROP TABLE e", "INSERT INTO u VALUES (1)"];
        let begin = [Request::Begin { exclusive: false }].into_iter();
        scenes.push(begin.chain(changes.map(sql)).chain([end]).collect());
    }
    scenes.push(vec![sql(&format!("SELECT id{} FROM t", " + id".repeat(MAX_DEPTH - 10)))]);
    scenes.push(vec![sql("SELECT t.s::char(30000) FROM t, u"), Request::Fetch, Request::Cancel]);
    scenes
}

fn other_requests() -> Vec<Vec<Request>> {
    let clerk = || credentials(Actor::Clerk);
    let load = |name: &str| {
        let table = TABLES.iter().find(|table| table.name == "e").unwrap();
        let schema = TableSchema::new(name, table.columns.clone());
        let row = vec![1, 7, 0, 0, 0, 0, 0, 0, 0, 0];
        let into = Destination { schema, named: false };
        vec![Request::BeginLoad(into), Request::Load(row.into()), Request::FinishLoad]
    };
    let upload = documents::Request::Upload(requests::document_rows(Action::Add, 3, "up").1);
    let mut scenes = vec![
        load("e"),
        load("new"),
        vec![Request::Catalog, Request::Status, Request::ListUsers, Request::Owners],
        vec![Request::PeekCatalog(0)],
        vec![Request::SetMaxPad(2), Request::MaxPad],
        vec![Request::SetPassword(clerk()), Request::RemoveUser(clerk().name)],
        vec![Request::RemoveUser(clerk().name), Request::AddUser(clerk())],
        vec![requests::grant(Privileges::SELECT, &["e", "z"])],
        vec![Request::Documents(documents::Request::Setup), Request::Documents(upload)],
        vec![requests::share_document(1), on_documents(Action::Add, 3, "new")],
        requests::create_volume("x", "first"),
        vec![requests::share_blocks("v"), access(4, Some(b"last")), access(4, None)],
        [volume::Request::Refresh, volume::Request::Remove]
            .map(|request| Request::Volume(request("v".into())))
            .into(),
        [upkeep::Request::Verify, upkeep::Request::Backup].map(Request::Upkeep).into(),
    ];
    for action in [Action::Search, Action::Fetch, Action::Get, Action::Add, Action::Remove] {
        scenes.push(vec![on_documents(action, 2, "again")]);
        scenes.push(vec![requests::padded_on_documents(action, 2)]);
    }
    scenes
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays the stranger's request in a store where they were given every right on `z`.
    fn play_with_rights(text: &str) {
        let mut clinic = Clinic::open();
        let Request::Grant(mut grant) = requests::grant(Privileges::ALL, &["z"]) else { panic!() };
        grant.users = vec![credentials(Actor::Stranger).name];
        clinic.ask(Actor::Owner, Request::Grant(grant)).unwrap();
        clinic.refresh(Actor::Owner);
        play(clinic, vec![Event::Fitted(Actor::Stranger, sql(text))]);
    }

    #[test]
    #[should_panic(expected = "a secret got out")]
    fn control_a_stranger_who_reads_is_caught() {
        play_with_rights("SELECT s FROM z");
    }

    #[test]
    #[should_panic(expected = "a table changed")]
    fn control_a_stranger_who_writes_is_caught() {
        play_with_rights("DELETE FROM z");
    }
}
