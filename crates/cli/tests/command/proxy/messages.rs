//! What a message runs, commits and undoes. The rules are PostgreSQL 15's.

use std::io::Write;

use pgwire::messages::simplequery::Query;

use super::client::{bind, encode, execute, parse, run, sync};
use super::{converse, ids, with_table};

#[test]
fn a_syntax_error_anywhere_in_a_message_runs_none_of_it() {
    let (_proxy, mut alice) = with_table();
    for mistake in [
        "SELEC",
        "SELECT 1 +",
        "SELECT 'open",
        "SELECT * FROM t JOIN t u",
        "SELECT `id` FROM t",
        "SELECT * FROM pg_class WHERE",
        "INSERT INTO t VALUES (",
        "INSERT t VALUES (3)",
        "DELETE FROM t LIMIT 1",
        "CREATE TABEL u (a INT)",
        "CREATE VIEW v AS SELEC",
        "select 1 < 2 < 3",
        "select true = true = true",
        "select from from",
        "SELECT id AS a FROM t AS order",
        "CREATE TABLE user (a INT)",
        "CREATE TABLE u (end INT)",
        "SAVEPOINT select",
        "GRANT SELECT ON table TO bob",
        "SELECT 1 MINUS SELECT 2",
        "SELECT TOP 1 id FROM t",
        "SELECT id FROM t LIMIT 1, 2",
        "SELECT * FROM (SELECT 1)",
        "(SELECT 1 LIMIT 1) LIMIT 1",
        "SELECT\u{a0}1",
        "BEGIN READ ONLY,",
        "EXPLAIN DROP TABLE t",
        "COPY (SELECT 1 < 2 < 3) TO STDOUT",
        "USE t",
        "\"commit\"",
        "BEGIN ISOLATION LEVEL HIGH",
        "ROLLBACK TO",
        "GRANT SELECT t",
        "SET pad",
        "SET TimeZone 'UTC'",
        "SHOW a b",
        "DISCARD ALL NOW",
        "EXPLAIN SELEC",
        "COPY t FROM",
        "COPY (SELEC) TO STDOUT",
        "COPY t TO STDOUT (FORMAT csv HEADER)",
    ] {
        let message = format!("INSERT INTO t VALUES (1); COMMIT; {mistake}");
        assert_eq!(alice.query(&message), "ERROR 42601; idle", "{mistake}");
        let message = format!("{mistake}; INSERT INTO t VALUES (1); COMMIT");
        assert_eq!(alice.query(&message), "ERROR 42601; idle", "{mistake}");
    }
    converse(
        &mut alice,
        &[
            ("BEGIN; INSERT INTO t VALUES (1)", "BEGIN; INSERT 0 1; transaction"),
            ("COMMIT; SELEC", "ERROR 42601; error"),
            ("ROLLBACK; SELEC", "ERROR 42601; error"),
            ("COMMIT", "ROLLBACK; idle"),
        ],
    );
    let unfinished = [run("INSERT INTO t VALUES (1)", &[]), parse("", "CREATE TABEL u", &[])];
    assert_eq!(alice.batch(&unfinished), "INSERT 0 1; ERROR 42601; idle");
    assert_eq!(ids(&mut alice), "");
}

#[test]
fn a_message_with_a_statement_that_is_not_supported_runs_none_of_it() {
    let (_proxy, mut alice) = with_table();
    for (statement, state) in [
        ("cluster foo bar baz", "0A000"),
        ("CREATE MATERIALIZED VIEW v AS SELECT 1", "0A000"),
        ("CREATE PUBLICATION p FOR TABLE t", "0A000"),
        ("EXPLAIN ANALYZE SELEC", "0A000"),
        ("GRANT doctors TO bob", "0A000"),
        ("SET ROLE bob bob", "0A000"),
        ("SET app.user = 1", "0A000"),
        ("COMMIT PREPARED 'x'", "0A000"),
        ("COPY t TO STDOUT (FORMAT csv, FORCE_QUOTE *)", "0A000"),
        ("DISCARD PLANS", "0A000"),
        ("SELECT id FROM t TABLESAMPLE SYSTEM (1)", "42601"),
    ] {
        let heard = alice.query(&format!("INSERT INTO t VALUES (1); COMMIT; {statement}"));
        assert_eq!(heard, format!("ERROR {state}; idle"), "{statement}");
    }
    assert_eq!(alice.query("SELECT SUM(DISTINCT id) OVER () FROM t"), "ERROR 0A000; idle");
    assert_eq!(ids(&mut alice), "");
}

#[test]
fn a_statement_that_is_well_formed_fails_only_at_its_turn() {
    let (_proxy, mut alice) = with_table();
    for (statement, state) in [
        ("SELECT * FROM absent", "42P01"),
        ("INSERT INTO t VALUES (1, 2, 3)", "42601"),
        ("SELECT acosh(id) FROM t", "0A000"),
        ("SELECT (1 < 2) < 3", "42883"),
        ("SET absent = 1", "42704"),
        ("RELEASE \"select\"", "25P01"),
    ] {
        let heard = alice.query(&format!("BEGIN; INSERT INTO t VALUES (1); COMMIT; {statement}"));
        assert_eq!(heard, format!("BEGIN; INSERT 0 1; COMMIT; ERROR {state}; idle"), "{statement}");
        assert_eq!(alice.query("DELETE FROM t"), "DELETE 1; idle");
    }
    let later = "CREATE TABLE u (a INT); SELECT t.id AS join FROM u NATURAL JOIN t";
    assert_eq!(alice.query(later), "CREATE TABLE; [join:23]; SELECT 0; idle");
    assert_eq!(alice.query("SET select = hash; RESET join"), "SET; RESET; idle");
}

#[test]
fn a_rollback_undoes_every_setting() {
    let (_proxy, mut alice) = with_table();
    for (name, before, value) in [("TimeZone", "UTC", "Asia/Tokyo"), ("select", "auto", "hash")] {
        let set = format!("SET {name} = '{value}'");
        for (message, kept) in [
            (format!("{set}; SELECT absent"), before),
            (format!("{set}; BEGIN; ROLLBACK"), before),
            (format!("BEGIN; SAVEPOINT a; {set}; ROLLBACK TO a; COMMIT"), before),
            (format!("BEGIN; {set}; SAVEPOINT a; ROLLBACK TO a; COMMIT"), value),
            (format!("{set}; COMMIT; RESET ALL; SELECT absent"), value),
        ] {
            alice.query("RESET ALL");
            alice.query(&message);
            let expected = format!("[{name}:1043]; {kept}; SHOW; idle");
            assert_eq!(alice.query(&format!("SHOW {name}")), expected, "{message}");
        }
    }
    alice.query("BEGIN; SET TimeZone = 'Asia/Tokyo'");
    assert_eq!(alice.settings["TimeZone"], "Asia/Tokyo");
    alice.query("ROLLBACK");
    assert_eq!(alice.settings["TimeZone"], "UTC");
}

#[test]
fn what_must_come_first_in_a_transaction_is_refused_later() {
    let (_proxy, mut alice) = with_table();
    converse(
        &mut alice,
        &[
            ("INSERT INTO t VALUES (1); DISCARD ALL", "INSERT 0 1; ERROR 25001; idle"),
            (
                "SELECT id FROM t; BEGIN ISOLATION LEVEL SERIALIZABLE",
                "[id:23]; SELECT 0; ERROR 25001; idle",
            ),
            ("BEGIN ISOLATION LEVEL SERIALIZABLE; COMMIT", "BEGIN; COMMIT; idle"),
            ("SET TRANSACTION READ ONLY", "WARNING 25P01; SET; idle"),
            ("SET TRANSACTION READ ONLY; DELETE FROM t", "SET; ERROR 25006; idle"),
            (
                "BEGIN; SAVEPOINT a; SET TRANSACTION READ ONLY; ROLLBACK TO a; \
                 DELETE FROM t WHERE false; ROLLBACK",
                "BEGIN; SAVEPOINT; SET; ROLLBACK; DELETE 0; ROLLBACK; idle",
            ),
            (
                "BEGIN; SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; SHOW TRANSACTION ISOLATION LEVEL",
                "BEGIN; SET; [transaction_isolation:1043]; serializable; SHOW; transaction",
            ),
        ],
    );
}

#[test]
fn a_portal_ends_with_what_it_was_bound_in() {
    let (_proxy, mut alice) = with_table();
    let insert = |portal| [parse("", "INSERT INTO t VALUES (1)", &[]), bind(portal, "", 0, &[])];
    for (portal, between) in [("p", "ROLLBACK; BEGIN"), ("p", "ROLLBACK TO a"), ("", "SELECT 1")] {
        alice.query("BEGIN; SAVEPOINT a");
        alice.batch(&insert(portal));
        alice.query(between);
        assert_eq!(alice.batch(&[execute(portal, 0)]), "ERROR 34000; error", "{between}");
        alice.query("ROLLBACK");
    }
    alice.query("BEGIN");
    alice.batch(&insert("p"));
    alice.query("SAVEPOINT a; ROLLBACK TO a");
    assert_eq!(alice.batch(&[execute("p", 0)]), "INSERT 0 1; transaction");
}

#[test]
fn a_portal_sees_no_write_that_came_after_it_was_bound() {
    let (_proxy, mut alice) = with_table();
    alice.query("BEGIN; INSERT INTO t VALUES (1)");
    alice.batch(&[parse("", "SELECT id FROM t", &[]), bind("p", "", 0, &[])]);
    alice.query("INSERT INTO t VALUES (2)");
    assert_eq!(alice.batch(&[execute("p", 0)]), "1; SELECT 1; transaction");
}

#[test]
fn a_message_is_run_and_committed_before_any_of_its_rows_is_sent() {
    let (proxy, mut alice) = with_table();
    // More than the sockets hold, so sending it takes until it is read.
    let large = format!("SELECT '{}' FROM generate_series(1, 400)", "x".repeat(32_000));
    let insert = |id| format!("INSERT INTO t VALUES ({id})");
    let simple = |text: String| encode(Query::new(text));
    let mut other = proxy.alice();
    for (messages, expected) in [
        (simple(format!("{large}; {}", insert(1))), "1"),
        (simple(format!("COPY ({large}) TO STDOUT; {}", insert(2))), "1 2"),
        ([run(&large, &[]), run(&insert(3), &[]), sync()].concat(), "1 2 3"),
    ] {
        alice.stream.write_all(&messages).unwrap();
        alice.reply().unwrap();
        assert_eq!(ids(&mut other), expected);
        assert!(alice.say(&[]).ends_with(" 400; INSERT 0 1; idle"));
    }
}
