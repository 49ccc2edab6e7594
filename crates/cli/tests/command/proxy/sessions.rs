//! Cursors, prepared statements, and what drivers and dumps say to a session.

use std::io::Write;
use std::thread::sleep;
use std::time::Duration;

use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::simplequery::Query;
use pgwire::messages::terminate::Terminate;

use super::client::{Proxy, bind, describe, encode, execute, parse};
use super::{converse, ids, with_table};

#[test]
fn a_cursor_keeps_the_rows_of_its_moment_for_as_long_as_it_was_declared() {
    let (_proxy, mut alice) = with_table();
    let all = "FOR SELECT id FROM t ORDER BY id";
    alice.query("INSERT INTO t VALUES (1), (2), (3), (4), (5)");
    converse(
        &mut alice,
        &[
            (&format!("DECLARE c CURSOR {all}"), "ERROR 25P01; idle"),
            (&format!("BEGIN; DECLARE c CURSOR {all}"), "BEGIN; DECLARE CURSOR; transaction"),
            (&format!("DECLARE h NO SCROLL CURSOR WITH HOLD {all}"), "DECLARE CURSOR; transaction"),
            ("DELETE FROM t; FETCH 2 FROM c", "DELETE 5; [id:23]; 1; 2; FETCH 2; transaction"),
            ("MOVE c; FETCH ALL c", "MOVE 1; [id:23]; 4; 5; FETCH 2; transaction"),
            ("COMMIT; FETCH c", "COMMIT; ERROR 34000; idle"),
            (
                "BEGIN; ROLLBACK; FETCH ABSOLUTE 3 IN h",
                "BEGIN; ROLLBACK; [id:23]; 3; FETCH 1; idle",
            ),
            ("FETCH FIRST FROM h", "ERROR 55000; idle"),
            ("FETCH PRIOR FROM h", "ERROR 0A000; idle"),
            ("CLOSE h; CLOSE h", "CLOSE CURSOR; ERROR 34000; idle"),
            (
                &format!("DECLARE h CURSOR WITH HOLD {all}; SELECT 1 / 0"),
                "DECLARE CURSOR; ERROR 22000; idle",
            ),
            ("FETCH h", "ERROR 34000; idle"),
        ],
    );
}

#[test]
fn a_prepared_statement_runs_with_constants_and_has_its_own_tag() {
    let (_proxy, mut alice) = with_table();
    converse(
        &mut alice,
        &[
            ("PREPARE add (int) AS INSERT INTO t VALUES ($1, $2)", "PREPARE; idle"),
            ("EXECUTE add (-1, 'it''s'); EXECUTE add ('2', NULL)", "INSERT 0 1; INSERT 0 1; idle"),
            ("EXECUTE add (1 + 2, NULL)", "ERROR 0A000; idle"),
            ("PREPARE add AS SELECT 1", "ERROR 42P05; idle"),
            (
                "PREPARE ty (pg_catalog.oid) AS SELECT typname FROM pg_type WHERE oid = $1",
                "PREPARE; idle",
            ),
            ("EXECUTE ty ('23')", "[typname:19]; int4; SELECT 1; idle"),
            ("DEALLOCATE ALL; EXECUTE add (3, NULL)", "DEALLOCATE ALL; ERROR 26000; idle"),
        ],
    );
    assert_eq!(ids(&mut alice), "-1 2");
}

#[test]
fn what_pools_and_dumps_send_is_heeded() {
    let (_proxy, mut alice) = with_table();
    converse(
        &mut alice,
        &[
            (
                "SELECT pg_advisory_unlock_all(); CLOSE ALL; UNLISTEN *; RESET ALL",
                "[pg_advisory_unlock_all:2278]; ; SELECT 1; CLOSE CURSOR ALL; UNLISTEN; RESET; idle",
            ),
            (
                "SELECT set_config('client_encoding', '''utf-8''', false) a, current_setting('x', true) b",
                "[a:25 b:25]; UTF8|NULL; SELECT 1; idle",
            ),
            (
                "SELECT set_config('pad', '64', false) a; SHOW pad",
                "[a:25]; 64; SELECT 1; [pad:1043]; 64; SHOW; idle",
            ),
            ("ALTER TABLE public.t OWNER TO alice", "ALTER TABLE; idle"),
            ("ALTER TABLE t OWNER TO postgres", "ERROR 0A000; idle"),
            (
                "SET check_function_bodies = false; ALTER TABLE t OWNER TO postgres",
                "SET; ALTER TABLE; idle",
            ),
            ("ALTER TABLE absent OWNER TO alice", "ERROR 42P01; idle"),
            (
                "SET SESSION CHARACTERISTICS AS TRANSACTION ISOLATION LEVEL SERIALIZABLE",
                "SET; idle",
            ),
            (
                "BEGIN; LOCK t IN ACCESS SHARE MODE; SHOW transaction_isolation",
                "BEGIN; LOCK TABLE; [transaction_isolation:1043]; serializable; SHOW; transaction",
            ),
        ],
    );
}

#[test]
fn a_local_setting_ends_with_its_transaction() {
    let (_proxy, mut alice) = with_table();
    let both = "SELECT current_setting('pad') || current_setting('application_name') AS a";
    for (statements, expected) in [
        ("SET pad = 8; SET application_name = 'a'", "8a"),
        ("BEGIN; SET LOCAL pad = 16; SELECT set_config('application_name', 'b', true)", "16b"),
        ("SET pad = 32; SET LOCAL pad = 64", "64b"),
        ("COMMIT", "32a"),
        ("SET LOCAL pad = 16", "32a"),
    ] {
        alice.query(statements);
        assert!(alice.query(both).starts_with(&format!("[a:25]; {expected};")), "{statements}");
    }
}

#[test]
fn a_write_that_returns_rows_is_described_and_keeps_its_tag() {
    let (_proxy, mut alice) = with_table();
    let insert = parse("", "INSERT INTO t VALUES (1), (2) RETURNING id", &[]);
    assert_eq!(
        alice.batch(&[insert, bind("", "", 0, &[]), describe(b'P', ""), execute("", 0)]),
        "[id:23]; 1; 2; INSERT 0 2; idle"
    );
    let copies = "CREATE TEMP TABLE u AS SELECT id FROM t; SELECT id INTO w FROM u; TRUNCATE u, w";
    converse(&mut alice, &[(copies, "SELECT 2; SELECT 2; TRUNCATE TABLE; idle")]);
}

#[cfg(unix)]
#[test]
fn the_unix_socket_is_its_owners_alone() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let sockets = folder.path().join("sockets");
    let mut proxy = Proxy::start_with(&["--socket", sockets.to_str().unwrap()]);
    let (mut alice, path) = proxy.connect_by_socket();
    assert_eq!(alice.sign_in(&[("user", "alice")], super::PASSWORD), "idle");
    let mode = |path: &std::path::Path| path.metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&sockets), mode(&path)), (0o700, 0o600));
    proxy.stop("TERM");
    assert!(!path.exists());
    std::fs::set_permissions(&sockets, PermissionsExt::from_mode(0o1777)).unwrap();
    proxy.desk.refuses(
        &["proxy", "store", "--socket", sockets.to_str().unwrap()],
        1,
        "yours alone",
    );
}

#[test]
fn a_result_that_cannot_be_given_fails_before_anything_is_committed() {
    let (_proxy, mut alice) = with_table();
    converse(
        &mut alice,
        &[
            ("INSERT INTO t VALUES (1) RETURNING exp(-60.0)", "ERROR 22003; idle"),
            ("INSERT INTO t VALUES (2); SELECT exp(-60.0)", "INSERT 0 1; ERROR 22003; idle"),
            ("SET IntervalStyle = iso_8601", "SET; idle"),
            ("INSERT INTO t VALUES (3) RETURNING INTERVAL '1 day'", "ERROR 0A000; idle"),
            ("SELECT id FROM t", "[id:23]; SELECT 0; idle"),
        ],
    );
}

#[test]
fn a_write_that_returns_rows_is_never_both_cancelled_and_kept() {
    let (proxy, mut alice) = with_table();
    let ((number, key), mut kept) = (alice.key.clone().unwrap(), 0);
    for id in 0..40 {
        let insert = Query::new(format!("INSERT INTO t VALUES ({id}) RETURNING id"));
        alice.stream.write_all(&encode(insert)).unwrap();
        proxy.connect().say(&[encode(CancelRequest::new(number, key.clone()))]);
        kept += u32::from(!alice.say(&[]).contains("57014"));
    }
    let counted = alice.query("SELECT COUNT(*) AS n FROM t");
    assert_eq!(counted, format!("[n:20]; {kept}; SELECT 1; idle"));
}

#[test]
fn a_write_that_waits_ends_with_its_client_and_the_others_hear_of_a_stop() {
    let (mut proxy, mut alice) = with_table();
    alice.query("BEGIN; INSERT INTO t VALUES (1)");
    let mut leaving = proxy.alice();
    for message in [encode(Query::new("DELETE FROM t".into())), encode(Terminate::new())] {
        leaving.stream.write_all(&message).unwrap();
        sleep(Duration::from_millis(200));
    }
    assert!(leaving.say(&[]).starts_with("ERROR 57014"));
    let left = alice.query("COMMIT; SELECT id FROM t");
    assert_eq!(left, "COMMIT; [id:23]; 1; SELECT 1; idle");
    proxy.stop("TERM");
    assert_eq!(alice.say(&[]), "FATAL 57P01; closed");
}
