//! No client stops the others, behind an enclave or in front of a directory.

mod commits;
mod crowd;
mod loans;

use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use oubliette::{ErrorKind, Import, SessionState, SessionStatus, Store, Value, internal};
use oubliette_enclave::server::Limits;

use crate::grants::run;
use crate::harness::{Host, Person, assert_refused};

const PASSWORD: &str = "a long secret";
const ROWS: i64 = 14_000;
/// It takes far longer than any test.
const ENDLESS: &str = "FROM big a JOIN (SELECT n FROM big LIMIT 7000) b \
    ON a.n < b.n AND a.n::text || b.n::text LIKE '%7%7%'";

/// Gives a store the user `ada`, and the table `big`, in which `v` adds up to zero.
fn furnish(mut owner: Store) -> Store {
    run(&mut owner, "CREATE TABLE big (n INT PRIMARY KEY, v INT); CREATE TABLE small (n BIGINT)");
    let csv = String::from_iter((0..ROWS).map(|n| format!("{n},0\n")));
    owner.import(Import::from_stream("big", format!("n,v\n{csv}").as_bytes()).unwrap()).unwrap();
    owner.add_user("ada", PASSWORD).unwrap();
    run(&mut owner, "GRANT ALL ON big, small TO ada");
    owner
}

fn everywhere(test: impl Fn(&mut Store)) {
    let (host, person) = (Host::new(), Person::new());
    test(&mut furnish(person.wary().create(person.path("store")).unwrap()));
    test(&mut furnish(person.options().create(&host.url).unwrap()));
}

fn ada(owner: &Store) -> Store {
    owner.sign_in("ada", PASSWORD).unwrap()
}

fn number(store: &mut Store, query: &str) -> i64 {
    store.query(query, &[]).unwrap()[0][0].to_string().parse().unwrap()
}

type Answer = Result<Vec<Vec<Value>>, String>;

/// Runs a statement on another thread, which gives the store back with the code of any error.
fn start(mut store: Store, statement: &str) -> JoinHandle<(Store, Answer)> {
    let statement = statement.to_owned();
    thread::spawn(move || {
        let outcome = store.query(&statement, &[]).map_err(|error| error.code().into());
        (store, outcome)
    })
}

/// Waits until so many sessions have been in `state` for a moment.
#[track_caller]
fn await_sessions(owner: &mut Store, count: usize, state: SessionState) -> Vec<SessionStatus> {
    let (began, mut in_a_row) = (Instant::now(), 0);
    loop {
        let mut found = owner.sessions().unwrap();
        found.retain(|session| session.state == state);
        in_a_row = if found.len() == count { in_a_row + 1 } else { 0 };
        if in_a_row == 20 {
            return found;
        }
        assert!(began.elapsed() < Duration::from_secs(60), "{found:?}");
        thread::sleep(Duration::from_millis(2));
    }
}

#[test]
fn a_cancelled_statement_stops_and_changes_nothing() {
    everywhere(|owner| {
        let mut user = ada(owner);
        for statement in [
            format!("SELECT COUNT(*) {ENDLESS}"),
            format!("INSERT INTO small SELECT COUNT(*) {ENDLESS}"),
            format!("DELETE FROM big WHERE n < (SELECT COUNT(*) {ENDLESS})"),
        ] {
            let canceller = user.canceller();
            let running = start(user, &statement);
            await_sessions(owner, 1, SessionState::Running);
            canceller.cancel();
            let outcome;
            (user, outcome) = running.join().unwrap();
            assert_eq!(outcome.unwrap_err(), "57014");
            assert_eq!(number(&mut user, "SELECT COUNT(*) FROM small"), 0);
            assert_eq!(number(&mut user, "SELECT COUNT(*) FROM big"), ROWS);
        }
    });
}

#[test]
fn a_statement_that_is_cancelled_while_it_waits_never_runs() {
    everywhere(|owner| {
        let (mut holder, mut waiter) = (ada(owner), ada(owner));
        run(&mut waiter, "SELECT 1; BEGIN");
        run(&mut holder, "BEGIN; INSERT INTO small VALUES (1)");
        let canceller = waiter.canceller();
        let waiting = start(waiter, "DELETE FROM big");
        await_sessions(owner, 1, SessionState::Waiting);
        canceller.cancel();
        assert_eq!(waiting.join().unwrap().1.unwrap_err(), "57014");
        run(&mut holder, "COMMIT");
        assert_eq!(number(owner, "SELECT COUNT(*) FROM small"), 1);
        assert_eq!(number(owner, "SELECT COUNT(*) FROM big"), ROWS);
    });
}

#[test]
fn statement_timeout_stops_only_what_outlives_it() {
    everywhere(|owner| {
        run(owner, "SET statement_timeout = '50ms'");
        let late = owner.query(&format!("SELECT COUNT(*) {ENDLESS}"), &[]);
        assert_refused(late, ErrorKind::Failed, "statement_timeout");
        run(owner, "SET statement_timeout = '1min'");
        thread::sleep(Duration::from_millis(60));
        assert_eq!(number(owner, "SELECT COUNT(*) FROM big"), ROWS);
    });
}

#[test]
fn reads_and_writes_pass_long_queries_which_the_owner_can_end() {
    everywhere(|owner| {
        let users = Vec::from_iter((0..6).map(|_| ada(owner)));
        let query = format!("SELECT COUNT(*) {ENDLESS}");
        let long = Vec::from_iter(users.into_iter().map(|user| start(user, &query)));
        await_sessions(owner, 0, SessionState::Idle);
        run(owner, "UPDATE big SET v = 5 WHERE n = 7; INSERT INTO big VALUES (-1, -5)");
        assert_eq!(number(owner, "SELECT v FROM big WHERE n = 7"), 5);
        owner.add_user("bob", PASSWORD).unwrap();
        assert!(!long.iter().any(JoinHandle::is_finished));

        for session in owner.sessions().unwrap() {
            assert_eq!(session.user.as_deref(), Some("ada"));
            owner.end_session(session.id).unwrap();
        }
        for query in long {
            let (mut user, outcome) = query.join().unwrap();
            assert_eq!(outcome.unwrap_err(), "57P01");
            assert!(user.query("SELECT 1", &[]).is_err());
        }
        assert_eq!(owner.sessions().unwrap(), []);
    });
}

#[test]
fn a_long_query_sees_one_state_while_its_table_and_index_change() {
    everywhere(|owner| {
        // Each part reads `big` at another time: before the pairs, and by its index after them.
        let query = "SELECT SUM(x) FROM (SELECT SUM(v) AS x FROM big WHERE n + 0 > 0 \
            UNION ALL SELECT COUNT(*) * 0 FROM big a JOIN (SELECT n FROM big LIMIT 200) b ON a.n < b.n \
            UNION ALL SELECT v FROM big WHERE n = 0) parts";
        let mut user = ada(owner);
        for is_changed in [true, false] {
            let (reading, mut passed) = (start(user, query), 0);
            while !reading.is_finished() {
                let n = 1 + passed * 997 % (ROWS - 1);
                let moved = format!(
                    "BEGIN; UPDATE big SET v = v + 1 WHERE n = 0; \
                     UPDATE big SET v = v - 1 WHERE n = {n}; COMMIT"
                );
                run(owner, if is_changed { &moved } else { "INSERT INTO small VALUES (1)" });
                passed += 1;
            }
            let sum;
            (user, sum) = reading.join().unwrap();
            assert_eq!(sum.unwrap()[0][0].to_string(), "0", "after {passed} writes");
        }
    });
}

#[test]
fn only_the_owner_sees_or_ends_sessions_and_an_ended_transaction_is_undone() {
    everywhere(|owner| {
        let mut holder = ada(owner);
        run(&mut holder, "BEGIN; INSERT INTO small VALUES (1)");
        let [session] = &owner.sessions().unwrap()[..] else { panic!("not one session") };
        assert!(session.holds_store && session.state == SessionState::Idle);
        let mut other = ada(owner);
        assert_refused(other.sessions(), ErrorKind::Denied, "owner");
        assert_refused(other.end_session(session.id), ErrorKind::Denied, "owner");
        owner.end_session(session.id).unwrap();
        assert_refused(owner.end_session(session.id), ErrorKind::Failed, "no session");
        assert_eq!(number(owner, "SELECT COUNT(*) FROM small"), 0);
        assert!(holder.query("COMMIT", &[]).is_err());
    });
}

#[test]
fn a_busy_transaction_keeps_others_waiting_only_so_long() {
    let mut limits = Limits::default();
    limits.longest_transaction = Duration::from_millis(100);
    let (host, person) = (Host::with(Vec::new(), limits), Person::new());
    let mut owner = furnish(person.options().create(&host.url).unwrap());
    for statement in ["SELECT 1".into(), format!("SELECT COUNT(*) {ENDLESS}")] {
        let mut holder = ada(&owner);
        run(&mut holder, "BEGIN; INSERT INTO small VALUES (1)");
        let busy = thread::spawn(move || {
            std::iter::repeat_with(|| holder.query(&statement, &[])).find_map(Result::err).unwrap()
        });
        assert_eq!(number(&mut owner, "SELECT COUNT(*) FROM small"), 0);
        assert_eq!(busy.join().unwrap().code(), "40000");
    }
    let lone = start(ada(&owner), &format!("INSERT INTO small SELECT COUNT(*) {ENDLESS}"));
    await_sessions(&mut owner, 1, SessionState::Running);
    assert_eq!(number(&mut ada(&owner), "SELECT COUNT(*) FROM small"), 0);
    assert_eq!(lone.join().unwrap().1.unwrap_err(), "40000");
}

#[test]
fn a_user_changes_their_own_password_alone_and_the_owner_sees_who_may_do_what() {
    everywhere(|owner| {
        owner.add_user("bob", PASSWORD).unwrap();
        run(owner, "REVOKE ALL ON big FROM ada; GRANT SELECT, DELETE ON big TO bob");
        let grants = owner.table_grants().unwrap().into_iter();
        let lines =
            grants.map(|it| format!("{} {:?} {}", it.user, it.table, it.privileges.join(",")));
        let all = r#"ada Some("small") SELECT,INSERT,UPDATE,DELETE,REFERENCES"#;
        assert_eq!(Vec::from_iter(lines), [all, r#"bob Some("big") SELECT,DELETE"#]);

        let mut user = ada(owner);
        assert_refused(user.table_grants(), ErrorKind::Denied, "owner");
        for other in ["bob", "nobody"] {
            assert_refused(user.set_password(other, "another secret"), ErrorKind::Denied, "owner");
        }
        user.set_password("ada", "another secret").unwrap();
        assert!(owner.sign_in("ada", PASSWORD).is_err());
        owner.sign_in("ada", "another secret").unwrap();
    });
}

#[test]
fn a_statement_spills_only_so_much_and_gives_the_room_back() {
    let person = Person::new();
    let options = person.wary().memory(1 << 20).max_spill(40 << 20);
    let mut owner = furnish(options.create(person.path("store")).unwrap());
    let size = || person.path("store/store").metadata().unwrap().len();
    let (before, sorted) = (size(), |copies: u32| {
        format!(
            "SELECT COUNT(DISTINCT a.n::bigint * 100000 + b.n) FROM big a \
             CROSS JOIN (SELECT n FROM big LIMIT {copies}) b"
        )
    });
    assert_eq!(owner.query(&sorted(2000), &[]).unwrap_err().code(), "53400");
    assert_eq!(number(&mut owner, &sorted(40)), 40 * ROWS);
    assert!(size() < before + (6 << 20), "{} after {before}", size());
}

#[cfg(unix)]
#[test]
fn the_owner_reaches_a_directory_through_the_process_that_serves_it() {
    let person = Person::new();
    let mut server = furnish(person.wary().create(person.path("store")).unwrap());
    internal::serve_owner(&mut server).unwrap();
    let mut owner = person.wary().open(person.path("store")).unwrap();
    owner.add_user("bob", PASSWORD).unwrap();
    owner.backup(person.path("backup")).unwrap();
    let wrong = person.wary().user("bob", "not the password").open(person.path("store"));
    assert_refused(wrong, ErrorKind::Denied, "wrong");

    let user = person.wary().user("ada", PASSWORD).open(person.path("store")).unwrap();
    let canceller = user.canceller();
    let running = start(user, &format!("SELECT COUNT(*) {ENDLESS}"));
    await_sessions(&mut owner, 1, SessionState::Running);
    canceller.cancel();
    assert_eq!(running.join().unwrap().1.unwrap_err(), "57014");

    run(&mut owner, "BEGIN; INSERT INTO small VALUES (1)");
    server.close().unwrap();
    assert!(owner.query("COMMIT", &[]).is_err());
    let mut reopened = person.wary().open(person.path("store")).unwrap();
    assert_eq!(reopened.users().unwrap(), ["ada", "bob"]);
    assert_eq!(number(&mut reopened, "SELECT COUNT(*) FROM small"), 0);
}
