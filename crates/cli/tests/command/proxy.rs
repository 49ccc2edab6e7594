//! The proxy, message by message. `.ci/clients` tries it with real clients.

mod catalog;
mod client;
mod copy;
#[cfg(target_os = "linux")]
mod limits;
mod messages;
mod owners;
mod padding;
mod sessions;
mod values;

use std::io::{Read, Write};
use std::net::Shutdown;

use oubliette_client_testkit::desk::Desk;
use pgwire::messages::cancel::CancelRequest;
use pgwire::messages::copy::{CopyData, CopyDone, CopyFail};
use pgwire::messages::simplequery::Query;
use pgwire::messages::startup::{SecretKey, SslRequest};

use client::{Client, PASSWORD, Proxy, bind, describe, encode, execute, parse, shown, sync};

/// Runs each query, and compares all that the proxy replies.
#[track_caller]
fn converse(client: &mut Client, script: &[(&str, &str)]) {
    for (sql, expected) in script {
        assert_eq!(client.query(sql), *expected, "{sql}");
    }
}

fn with_table() -> (Proxy, Client) {
    let proxy = Proxy::start();
    let mut alice = proxy.alice();
    let create = "CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(16))";
    converse(&mut alice, &[(create, "CREATE TABLE; idle")]);
    (proxy, alice)
}

/// The ids in `t`.
fn ids(client: &mut Client) -> String {
    let heard = client.query("SELECT id FROM t ORDER BY id");
    assert!(heard.contains("SELECT"), "{heard}");
    heard.split("; ").filter(|it| it.parse::<i32>().is_ok()).collect::<Vec<_>>().join(" ")
}

#[test]
fn it_listens_on_loopback_alone() {
    // With no such store, a wrong answer here still binds nothing.
    let desk = Desk::new();
    for address in ["0.0.0.0:0", "[::]:0", "192.0.2.1:0", "db.example:0", "127.0.0.1"] {
        desk.refuses(&["proxy", "absent", "--listen", address], 2, "loopback");
    }
}

#[test]
fn a_client_gets_only_what_its_password_and_grants_allow() {
    let (proxy, _alice) = with_table();
    for (user, password) in [("alice", "wrong"), ("alice", ""), ("nobody", PASSWORD), ("owner", "")]
    {
        assert_eq!(proxy.connect().sign_in(&[("user", user)], password), "FATAL 28P01; closed");
    }
    assert_eq!(proxy.connect().query("SELECT * FROM t"), "FATAL 08P01; closed");
    let mut bob = proxy.connect();
    bob.stream.write_all(&encode(SslRequest::new())).unwrap();
    let mut answer = [0];
    bob.stream.read_exact(&mut answer).unwrap();
    assert_eq!(&answer, b"N");
    assert_eq!(bob.sign_in(&[("user", "bob")], PASSWORD), "idle");
    for sql in ["SELECT * FROM t", "INSERT INTO t VALUES (1)", "COPY t TO STDOUT", "DROP TABLE t"] {
        assert_eq!(bob.query(sql), "ERROR 42501; idle", "{sql}");
    }
}

#[test]
fn statements_get_postgres_tags_and_codes() {
    let (_proxy, mut alice) = with_table();
    converse(
        &mut alice,
        &[
            ("INSERT INTO t VALUES (1, 'a'), (2, NULL), (3, '')", "INSERT 0 3; idle"),
            ("SELECT * FROM t ORDER BY id", "[id:23 name:1043]; 1|a; 2|NULL; 3|; SELECT 3; idle"),
            ("/* c */ update t SET name = 'b' WHERE id > 1", "UPDATE 2; idle"),
            (
                "DELETE FROM t WHERE id = 3; CREATE UNIQUE INDEX u ON t (name)",
                "DELETE 1; CREATE INDEX; idle",
            ),
            ("WITH x AS (SELECT id FROM t) SELECT MAX(id) FROM x", "[max:23]; 2; SELECT 1; idle"),
            (" ; -- nothing", "empty; idle"),
            ("INSERT INTO t VALUES (1)", "ERROR 23505; idle"),
            ("SELEKT", "ERROR 42601; idle"),
            ("SELECT * FROM absent", "ERROR 42P01; idle"),
        ],
    );
    let mut latin = encode(Query::new("INSERT INTO t VALUES (9, 'caf?')".into()));
    latin.iter_mut().filter(|byte| **byte == b'?').for_each(|byte| *byte = 0xE9);
    assert_eq!(alice.say(&[latin]), "ERROR 22021; idle");
}

#[test]
fn drivers_settings_are_kept_or_refused() {
    let proxy = Proxy::start();
    let mut alice = proxy.connect();
    let start =
        [("user", "alice"), ("database", "clinic"), ("options", "-c application_name=a\\ b")];
    assert_eq!(alice.sign_in(&start, PASSWORD), "idle");
    converse(
        &mut alice,
        &[
            (
                "SET application_name TO 'c'; SHOW application_name",
                "SET; [application_name:1043]; c; SHOW; idle",
            ),
            (
                "DISCARD ALL; SHOW application_name",
                "DISCARD ALL; [application_name:1043]; a b; SHOW; idle",
            ),
            ("SET DateStyle = ISO, MDY; SET extra_float_digits = 3", "SET; SET; idle"),
            ("SET DateStyle = German", "ERROR 0A000; idle"),
            (
                "SELECT current_user, pg_catalog.current_database()",
                "[current_user:19 current_database:19]; alice|clinic; SELECT 1; idle",
            ),
            ("DEALLOCATE ALL; DEALLOCATE absent", "DEALLOCATE ALL; ERROR 26000; idle"),
        ],
    );
    let latin = [("user", "alice"), ("client_encoding", "LATIN1")];
    assert_eq!(proxy.connect().sign_in(&latin, PASSWORD), "FATAL 0A000; closed");
}

#[test]
fn transactions_are_all_or_nothing_and_report_their_state() {
    let (_proxy, mut alice) = with_table();
    converse(
        &mut alice,
        &[
            ("BEGIN; INSERT INTO t VALUES (1)", "BEGIN; INSERT 0 1; transaction"),
            ("BEGIN", "WARNING 25001; BEGIN; transaction"),
            ("SELEKT", "ERROR 42601; error"),
            ("SELECT 1", "ERROR 25P02; error"),
            ("COMMIT", "ROLLBACK; idle"),
            ("COMMIT", "WARNING 25P01; COMMIT; idle"),
            ("INSERT INTO t VALUES (2); INSERT INTO t VALUES (2)", "INSERT 0 1; ERROR 23505; idle"),
            ("INSERT INTO t VALUES (3); BEGIN", "INSERT 0 1; BEGIN; transaction"),
            ("ROLLBACK", "ROLLBACK; idle"),
            (
                "BEGIN; INSERT INTO t VALUES (4); END; SELECT absent",
                "BEGIN; INSERT 0 1; COMMIT; ERROR 42703; idle",
            ),
            (
                "BEGIN; SAVEPOINT a; INSERT INTO t VALUES (5)",
                "BEGIN; SAVEPOINT; INSERT 0 1; transaction",
            ),
            ("INSERT INTO t VALUES (4)", "ERROR 23505; error"),
            (
                "ROLLBACK TO a; INSERT INTO t VALUES (6); COMMIT",
                "ROLLBACK; INSERT 0 1; COMMIT; idle",
            ),
            (
                "BEGIN; DELETE FROM t; SAVEPOINT b; INSERT INTO t VALUES (7)",
                "BEGIN; DELETE 2; SAVEPOINT; INSERT 0 1; transaction",
            ),
            ("ROLLBACK TO SAVEPOINT b", "ROLLBACK; transaction"),
            ("ROLLBACK", "ROLLBACK; idle"),
        ],
    );
    let insert = |id: &[u8]| [bind("", "", 0, &[id]), execute("", 0)].concat();
    let statement = parse("", "INSERT INTO t (id) VALUES ($1)", &[]);
    let heard = alice.batch(&[statement, insert(b"8"), insert(b"4"), insert(b"9")]);
    assert_eq!(heard, "INSERT 0 1; ERROR 23505; idle");
    assert_eq!(alice.batch(&[insert(b"10"), insert(b"11")]), "INSERT 0 1; INSERT 0 1; idle");
    assert_eq!(ids(&mut alice), "4 6 10 11");
}

#[test]
fn a_second_begin_adds_its_modes() {
    let (_proxy, mut alice) = with_table();
    let (insert, level) = ("INSERT INTO t VALUES (1)", "SHOW transaction_isolation");
    let warned = "BEGIN; WARNING 25001; BEGIN; transaction";
    converse(
        &mut alice,
        &[
            ("BEGIN; BEGIN READ ONLY", warned),
            ("SAVEPOINT a", "SAVEPOINT; transaction"),
            (insert, "ERROR 25006; error"),
            ("ROLLBACK TO a", "ROLLBACK; transaction"),
            (insert, "ERROR 25006; error"),
            ("ROLLBACK", "ROLLBACK; idle"),
            ("BEGIN; BEGIN ISOLATION LEVEL SERIALIZABLE", warned),
            ("BEGIN", "WARNING 25001; BEGIN; transaction"),
            (level, "[transaction_isolation:1043]; serializable; SHOW; transaction"),
            ("COMMIT; BEGIN; SAVEPOINT a", "COMMIT; BEGIN; SAVEPOINT; transaction"),
            ("BEGIN ISOLATION LEVEL SERIALIZABLE", "WARNING 25001; ERROR 25001; error"),
            ("ROLLBACK", "ROLLBACK; idle"),
            ("INSERT INTO t VALUES (2); BEGIN READ ONLY", "INSERT 0 1; BEGIN; transaction"),
            (insert, "ERROR 25006; error"),
            ("ROLLBACK", "ROLLBACK; idle"),
            (level, "[transaction_isolation:1043]; read committed; SHOW; idle"),
        ],
    );
    assert_eq!(ids(&mut alice), "");
}

#[test]
fn a_dropped_client_and_a_stopped_proxy_roll_back() {
    for signal in ["INT", "TERM"] {
        let (mut proxy, mut alice) = with_table();
        alice.query("INSERT INTO t VALUES (1)");
        assert!(proxy.alice().query("BEGIN; INSERT INTO t VALUES (2)").ends_with("transaction"));
        assert_eq!(ids(&mut alice), "1");
        assert!(alice.query("BEGIN; INSERT INTO t VALUES (3)").ends_with("transaction"));
        let _stranger = proxy.connect();
        proxy.stop(signal);
        assert_eq!(proxy.desk.csv("SELECT id FROM t"), "id\n1\n");
    }
}

#[test]
fn every_type_travels_as_text_and_as_binary() {
    let proxy = Proxy::start();
    let mut alice = proxy.alice();
    let cases: [(&str, u32, &str, &[u8]); 14] = [
        ("BOOLEAN", 16, "t", b"\x01"),
        ("SMALLINT", 21, "-2", b"\xff\xfe"),
        ("INT", 23, "258", b"\0\0\x01\x02"),
        ("BIGINT", 20, "-9223372036854775808", b"\x80\0\0\0\0\0\0\0"),
        ("NUMERIC(9,2)", 1700, "-12345.60", b"\0\x03\0\x01\x40\0\0\x02\0\x01\x09\x29\x17\x70"),
        ("NUMERIC(9,6)", 1700, "0.000070", b"\0\x01\xff\xfe\0\0\0\x06\x1b\x58"),
        ("NUMERIC(9,0)", 1700, "20000", b"\0\x01\0\x01\0\0\0\0\0\x02"),
        ("NUMERIC(9,1)", 1700, "0.0", b"\0\0\0\0\0\0\0\x01"),
        ("REAL", 700, "1.5", b"\x3f\xc0\0\0"),
        ("DOUBLE PRECISION", 701, "-Infinity", b"\xff\xf0\0\0\0\0\0\0"),
        ("DATE", 1082, "1999-12-31", b"\xff\xff\xff\xff"),
        ("TIMESTAMP", 1114, "2000-01-01 00:00:01.5", b"\0\0\0\0\0\x16\xe3\x60"),
        ("VARCHAR(8)", 1043, "naïve", "naïve".as_bytes()),
        ("CHAR(2)", 1042, "ab", b"ab"),
    ];
    for (at, (ty, oid, text, binary)) in cases.into_iter().enumerate() {
        alice.query(&format!("CREATE TABLE t{at} (v {ty})"));
        let insert = parse("", &format!("INSERT INTO t{at} VALUES ($1)"), &[]);
        let as_text = [bind("", "", 0, &[text.as_bytes()]), execute("", 0)].concat();
        let as_binary = [bind("", "", 1, &[binary]), execute("", 0)].concat();
        let heard = alice.batch(&[insert, describe(b'S', ""), as_text.clone(), as_binary.clone()]);
        assert_eq!(heard, format!("takes [{oid}]; no data; INSERT 0 1; INSERT 0 1; idle"), "{ty}");
        let select = parse("", &format!("SELECT v FROM t{at} WHERE v = $1"), &[oid]);
        let binary = shown(binary);
        let expected = format!("{text}; {text}; SELECT 2; {binary}; {binary}; SELECT 2; idle");
        assert_eq!(alice.batch(&[select, as_text, as_binary]), expected, "{ty}");
    }
    // A computed value of no stated size has its type too.
    for (value, binary) in [
        ("1e20 / 1e20::numeric(21,0)", &b"\0\x01\0\0\0\0\0\x14\0\x01"[..]),
        ("COALESCE(N'a ', 'b')", b"a "),
    ] {
        let select = parse("", &format!("SELECT {value}"), &[]);
        let heard = alice.batch(&[select, bind("", "", 1, &[]), execute("", 0)]);
        assert_eq!(heard, format!("{}; SELECT 1; idle", shown(binary)));
    }
    let mut echo = |oid, format, value: &[u8]| {
        alice.batch(&[
            parse("", "SELECT $1", &[oid]),
            bind("", "", format, &[value]),
            execute("", 0),
        ])
    };
    assert_eq!(
        echo(1184, 0, b"2024-01-01 00:30:00+01:30"),
        "2023-12-31 23:00:00+00; SELECT 1; idle"
    );
    assert_eq!(echo(23, 1, b"\0"), "ERROR 22P03; idle");
    assert_eq!(echo(1082, 1, b"\x7f\xff\xff\xff"), "ERROR 22008; idle");
    assert_eq!(echo(1700, 1, b"\0\x01\x7f\xff\0\0\xff\xff\0\x01"), "ERROR 22003; idle");
    assert_eq!(echo(25, 0, b"\xff"), "ERROR 22021; idle");
    assert_eq!(echo(600, 1, b"point"), "ERROR 0A000; idle");
}

#[test]
fn portals_stop_at_their_limits_and_go_on() {
    let (_proxy, mut alice) = with_table();
    alice.query("INSERT INTO t (id) VALUES (1), (2), (3), (4), (5); BEGIN");
    let statement = parse("s", "SELECT id FROM t WHERE id > $1 ORDER BY id", &[]);
    let open =
        [statement.clone(), bind("p", "s", 0, &[b"0"]), describe(b'P', "p"), execute("p", 2)];
    assert_eq!(alice.batch(&open), "[id:23]; 1; 2; suspended; transaction");
    assert_eq!(alice.batch(&[execute("p", 1)]), "3; suspended; transaction");
    let both = [bind("q", "s", 0, &[b"3"]), execute("q", 1), execute("p", 0), execute("q", 9)];
    assert_eq!(alice.batch(&both), "4; suspended; 4; 5; SELECT 2; 5; SELECT 1; transaction");
    alice.query("COMMIT");
    assert_eq!(alice.batch(&[execute("p", 0)]), "ERROR 34000; idle");
    assert_eq!(alice.batch(&[statement]), "ERROR 42P05; idle");
    assert_eq!(alice.batch(&[bind("", "s", 0, &[]), execute("", 0)]), "ERROR 08P01; idle");
    assert_eq!(alice.batch(&[parse("", "SELECT 1; SELECT 2", &[])]), "ERROR 42601; idle");
}

#[test]
fn reports_can_be_prepared() {
    let (_proxy, mut alice) = with_table();
    let mut run = |sql, values: &[&[u8]]| {
        alice.batch(&[
            parse("", sql, &[]),
            describe(b'S', ""),
            bind("", "", 0, values),
            execute("", 0),
        ])
    };
    assert_eq!(run("SHOW pad", &[]), "takes []; [pad:1043]; off; SHOW; idle");
    let plan = run("EXPLAIN SELECT name FROM t WHERE id = $1", &[b"1"]);
    assert!(
        plan.starts_with("takes [23]; [plan:1043 ") && plan.ends_with("; EXPLAIN; idle"),
        "{plan}"
    );
}

#[test]
fn copy_loads_all_rows_or_none_and_gives_them_back() {
    let (_proxy, mut alice) = with_table();
    let mut copy = |options: &str, data: &str| {
        assert_eq!(alice.query(&format!("COPY t FROM STDIN {options}")), "copy in");
        let bytes = data.bytes().flat_map(|byte| encode(CopyData::new(vec![byte].into())));
        alice.say(&[bytes.collect(), encode(CopyDone::new())])
    };
    assert_eq!(copy("", "1\ta\\tb\\x41\\101\r\n2\t\\N\r\n\\.\r\n"), "COPY 2; idle");
    assert_eq!(copy("CSV HEADER", "id,name\n3,\"x,\"\"\ny\"\n4,\"\""), "COPY 2; idle");
    assert_eq!(copy("(FORMAT csv, DELIMITER ';', NULL 'NA')", "5;NA\n6;\"NA\"\n"), "COPY 2; idle");
    assert_eq!(copy("", "7\tfine\nx\tbad\n8\tlate\n"), "ERROR 22P02; idle");
    assert_eq!(copy("CSV", "7,\"open\n"), "ERROR 22P04; idle");
    assert_eq!(copy("CSV", "7\n"), "ERROR 22P04; idle");
    assert_eq!(copy("BINARY", "7,text is not binary\n"), "ERROR 22P04; idle");
    assert_eq!(alice.query("COPY t (id) FROM STDIN"), "copy in");
    let given_up = [encode(CopyData::new("7\n".into())), encode(CopyFail::new("no".into()))];
    assert_eq!(alice.say(&given_up), "ERROR 57014; idle");
    converse(
        &mut alice,
        &[
            (
                "COPY (SELECT * FROM t ORDER BY id) TO STDOUT",
                "1\ta\\tbAA\n; 2\t\\N\n; 3\tx,\"\\ny\n; 4\t\n; 5\t\\N\n; 6\tNA\n; COPY 6; idle",
            ),
            (
                "COPY (SELECT name FROM t WHERE id IN (2, 3, 4) ORDER BY id) TO STDOUT (FORMAT csv, HEADER)",
                "name\n; \n; \"x,\"\"\ny\"\n; \"\"\n; COPY 3; idle",
            ),
            ("COPY t FROM 'rows.csv'", "ERROR 0A000; idle"),
        ],
    );
}

#[test]
fn information_schema_answers_real_queries() {
    let (_proxy, mut alice) = with_table();
    alice.query("CREATE TABLE v (t INT REFERENCES t, fee NUMERIC(7,2) NOT NULL)");
    let columns = "SELECT column_name, data_type, is_nullable, numeric_scale
        FROM information_schema.columns WHERE table_name = 'v' ORDER BY ordinal_position DESC";
    let keys = "SELECT c.table_name, constraint_type, column_name
        FROM information_schema.table_constraints c
        JOIN information_schema.key_column_usage USING (constraint_name) ORDER BY 1";
    let rows = |heard: String| heard.split_once("]; ").expect(&heard).1.to_owned();
    assert_eq!(rows(alice.query(columns)), "fee|numeric|NO|2; t|integer|YES|0; SELECT 2; idle");
    assert_eq!(rows(alice.query(keys)), "t|PRIMARY KEY|id; v|FOREIGN KEY|t; SELECT 2; idle");
    alice.query("DROP TABLE v");
    let exist = "SELECT to_regclass('public.T'), to_regclass('v'), EXISTS (SELECT FROM pg_tables)";
    assert_eq!(rows(alice.query(exist)), "t|NULL|t; SELECT 1; idle");
    let tables =
        parse("", "SELECT table_name FROM information_schema.tables WHERE table_schema = $1", &[]);
    assert_eq!(
        alice.batch(&[tables, bind("", "", 0, &[b"public"]), execute("", 0)]),
        "t; SELECT 1; idle"
    );
}

#[test]
fn only_the_right_key_cancels() {
    let (proxy, mut alice) = with_table();
    let (number, key) = alice.key.clone().unwrap();
    let wrong = SecretKey::I32(key.as_i32().unwrap() ^ 1);
    for (key, expected) in [(wrong, "COPY 0; idle"), (key, "ERROR 57014; idle")] {
        assert_eq!(alice.query("COPY t FROM STDIN"), "copy in");
        assert_eq!(proxy.connect().say(&[encode(CancelRequest::new(number, key))]), "closed");
        assert_eq!(alice.say(&[encode(CopyDone::new())]), expected);
    }
}

#[test]
fn damaged_messages_never_panic_it() {
    let (mut proxy, mut alice) = with_table();
    let greetings: [&[u8]; 5] = [
        b"\0\0\0\0",
        b"\xff\xff\xff\xff",
        b"\0\0\0\x04",
        b"\0\0\0\x08\0\x03\0\0",
        b"\0\0\0\x0c\x04\xd2\x16\x2e\0\0\0\x01",
    ];
    for greeting in greetings {
        assert_eq!(proxy.connect().say(&[greeting.into()]), "FATAL 08P01; closed", "{greeting:?}");
    }
    let sound = [
        parse("s", "SELECT $1", &[1700]),
        bind("p", "s", 1, &[b"\0\x01\0\0\0\0\0\0\0\x07"]),
        describe(b'P', "p"),
        execute("p", 1),
    ];
    for (which, at) in
        (0..sound.len()).flat_map(|which| (5..sound[which].len()).map(move |at| (which, at)))
    {
        let mut damaged = sound.clone();
        damaged[which][at] ^= 0xff;
        if alice.batch(&damaged).ends_with("closed") {
            alice = proxy.alice();
        }
        assert_eq!(alice.query("DEALLOCATE ALL"), "DEALLOCATE ALL; idle");
    }
    alice.stream.write_all(&sync()[..3]).unwrap();
    alice.stream.shutdown(Shutdown::Write).unwrap();
    assert!(alice.reply().is_none());
    proxy.stop("TERM");
}
