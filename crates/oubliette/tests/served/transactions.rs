use std::thread;
use std::time::Duration;

use oubliette::ErrorKind::{Denied, Failed};
use oubliette::{Import, Store, TransactionState};
use oubliette_enclave::server::Limits;

use crate::grants::run;
use crate::harness::{Host, Person, assert_count, assert_refused, insert};

/// Runs `test` with the owner's session and another, behind a server and then in a directory.
fn on_both(test: impl Fn(Store, Store)) {
    let (host, owner) = (Host::new(), Person::new());
    let mut local = owner.wary().create(owner.path("store")).unwrap();
    run(&mut local, "CREATE TABLE t (n BIGINT, word VARCHAR(16)); CREATE INDEX ON t (n)");
    for mut store in [owner.create(&host), local] {
        store.add_user("ada", "a long secret").unwrap();
        run(&mut store, "GRANT ALL ON t TO ada");
        let ada = store.sign_in("ada", "a long secret").unwrap();
        test(store, ada);
    }
}

#[test]
fn a_rollback_undoes_rows_tables_grants_and_settings() {
    on_both(|mut store, mut ada| {
        insert(&mut store, 1).unwrap();
        run(&mut store, "BEGIN; INSERT INTO t VALUES (2, 'b'); REVOKE ALL ON t FROM ada");
        assert_count(&mut store, 2);
        run(&mut store, "DROP TABLE t; CREATE TABLE u (n INT); SET select = 'hash'; ROLLBACK");
        assert_count(&mut ada, 1);
        assert_refused(store.query("SELECT * FROM u", &[]), Failed, "does not exist");
        assert_eq!(store.query("SHOW select", &[]).unwrap(), [["auto".into()]]);
    });
}

#[test]
fn a_rollback_never_shows_the_host_more() {
    on_both(|mut store, _| {
        for (statements, name, expected) in [
            ("BEGIN; SET pad = 9; ROLLBACK", "pad", "9"),
            ("BEGIN; SET pad = off; ROLLBACK", "pad", "9"),
            ("BEGIN; SET LOCAL pad = 16; ROLLBACK", "pad", "9"),
            ("BEGIN; SAVEPOINT a; SET pad = 12; ROLLBACK TO a; COMMIT", "pad", "12"),
            ("SET counts = exact; BEGIN; RESET counts; ROLLBACK", "counts", "classes"),
        ] {
            run(&mut store, statements);
            let shown = store.query(&format!("SHOW {name}"), &[]).unwrap();
            assert_eq!(shown, [[expected.into()]], "{statements}");
        }
    });
}

#[test]
fn a_reset_keeps_the_padding_that_a_session_started_with() {
    let mut store = Store::in_memory().unwrap();
    store.pad_results(Some(5)).unwrap();
    for reset in ["RESET ALL", "RESET pad", "SET pad TO DEFAULT"] {
        run(&mut store, &format!("SET pad = 9; SET select = 'hash'; RESET select; {reset}"));
        assert_eq!(store.query("SHOW pad", &[]).unwrap(), [["5".into()]]);
        assert_eq!(store.query("SHOW select", &[]).unwrap(), [["auto".into()]]);
    }
}

#[test]
fn others_wait_from_the_first_write_and_see_all_or_nothing() {
    on_both(|mut store, mut ada| {
        run(&mut store, "BEGIN; SELECT * FROM t");
        insert(&mut ada, 1).unwrap();
        insert(&mut store, 2).unwrap();
        let mut late = store.sign_in("ada", "a long secret").unwrap();
        thread::scope(|scope| {
            scope.spawn(|| assert_count(&mut late, 3));
            thread::sleep(Duration::from_millis(30));
            insert(&mut store, 3).unwrap();
            run(&mut store, "COMMIT");
        });
    });
}

#[test]
fn a_session_that_leaves_is_rolled_back() {
    on_both(|mut store, mut ada| {
        run(&mut ada, "START TRANSACTION; INSERT INTO t VALUES (1, 'a')");
        drop(ada);
        assert_count(&mut store, 0);
    });
}

#[test]
fn a_failed_statement_fails_its_transaction_and_frees_the_store() {
    on_both(|mut store, mut ada| {
        for mistake in ["SELEKT", "SELECT n / 0 FROM t"] {
            run(&mut store, "BEGIN; INSERT INTO t VALUES (1, 'a')");
            store.query(mistake, &[]).unwrap_err();
            assert_eq!(store.transaction_state(), TransactionState::Failed);
            assert_count(&mut ada, 0);
            assert_eq!(insert(&mut store, 2).unwrap_err().code(), "25P02");
            assert_refused(store.query("COMMIT", &[]), Failed, "rolled back");
            assert_count(&mut store, 0);
        }
        run(&mut store, "BEGIN; BEGIN READ ONLY");
        assert_eq!(insert(&mut store, 2).unwrap_err().code(), "25006");
        run(&mut store, "ROLLBACK; BEGIN");
        assert_refused(store.add_user("bob", "a long secret"), Failed, "only tables");
        run(&mut ada, "BEGIN");
        assert_refused(ada.query("DROP TABLE t", &[]), Denied, "ownership");
    });
}

#[test]
fn an_idle_transaction_is_aborted_for_one_who_waits() {
    let mut limits = Limits::default();
    limits.idle_transaction = Duration::from_millis(20);
    let (host, owner) = (Host::with(Vec::new(), limits), Person::new());
    let (mut idle, mut other) = (owner.create(&host), owner.open(&host));
    for (begin, next) in [
        ("BEGIN; INSERT INTO t VALUES (1, 'a')", "COMMIT"),
        ("BEGIN; BEGIN ISOLATION LEVEL SERIALIZABLE", "INSERT INTO t VALUES (2, 'b')"),
    ] {
        run(&mut idle, begin);
        assert_count(&mut other, 0);
        assert_refused(idle.query(next, &[]), Failed, "kept others waiting");
        run(&mut idle, "ROLLBACK");
        assert_count(&mut idle, 0);
    }
}

#[test]
fn only_a_committed_transaction_reaches_the_disk() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    run(&mut store, "BEGIN; INSERT INTO t VALUES (1, 'a'); INSERT INTO t VALUES (2, 'b'); END");
    run(&mut store, "BEGIN; INSERT INTO t VALUES (3, 'c'); CREATE TABLE u (n INT)");
    let mut image = Vec::new();
    host.disk.tamper(|bytes| image.clone_from(bytes));
    let moved = Host::over(image);
    let mut found = owner.options().replace(true).unlock(&moved.url).unwrap();
    assert_count(&mut found, 2);
    assert_eq!(found.status().unwrap().tables.len(), 1);
}

#[test]
fn a_savepoint_undoes_what_followed_it() {
    on_both(|mut store, mut ada| {
        assert_eq!(store.query("SAVEPOINT a", &[]).unwrap_err().code(), "25P01");
        run(&mut store, "BEGIN; SET pad = 8; SAVEPOINT a; SET pad = 7; INSERT INTO t VALUES (1)");
        store.query("SELECT absent", &[]).unwrap_err();
        run(&mut store, "ROLLBACK TO a");
        assert_eq!(store.query("SHOW pad", &[]).unwrap(), [["8".into()]]);
        run(&mut store, "RESET pad; INSERT INTO t VALUES (2); SAVEPOINT b; ROLLBACK TO b; COMMIT");
        assert_eq!(ada.query("SELECT n FROM t", &[]).unwrap(), [[2.into()]]);

        let writes: [fn(&mut Store); 4] = [
            |store| run(store, "INSERT INTO t VALUES (4)"),
            |store| run(store, "REVOKE ALL ON t FROM ada"),
            |store| _ = store.import(Import::from_stream("t", &b"n\n4"[..]).unwrap()).unwrap(),
            |store| _ = store.query("SELECT absent", &[]).unwrap_err(),
        ];
        for write in writes {
            run(&mut store, "BEGIN; INSERT INTO t VALUES (3); SAVEPOINT c");
            write(&mut store);
            run(&mut store, "ROLLBACK TO c; DELETE FROM t WHERE n = 3; COMMIT");
            assert_count(&mut ada, 1);
        }
    });
}
