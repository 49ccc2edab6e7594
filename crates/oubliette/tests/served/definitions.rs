//! Schema changes, sequences, views and locks, among several users and sessions.

use oubliette::ErrorKind::{Denied, Failed};
use oubliette::{Import, Store, Value};

use crate::grants::run;
use crate::harness::{Host, Person, assert_refused};

fn with_ada(host: &Host, owner: &Person) -> [Store; 2] {
    let mut store = owner.create(host);
    store.add_user("ada", "a long secret").unwrap();
    let ada = store.sign_in("ada", "a long secret").unwrap();
    [store, ada]
}

fn one(store: &mut Store, sql: &str) -> String {
    store.query(sql, &[]).unwrap()[0][0].to_string()
}

#[test]
fn what_tells_of_stored_rows_needs_the_privilege_to_read_them() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada] = with_ada(&host, &owner);
    run(
        &mut store,
        "CREATE TABLE s (id SERIAL PRIMARY KEY, a INT DEFAULT 7); CREATE VIEW v AS SELECT a FROM s;
         GRANT INSERT, UPDATE ON s TO ada; GRANT CREATE ON SCHEMA public TO ada",
    );
    run(&mut ada, "INSERT INTO s DEFAULT VALUES; INSERT INTO s VALUES (1) ON CONFLICT DO NOTHING");
    for (sql, words) in [
        ("INSERT INTO s DEFAULT VALUES RETURNING id", "SELECT"),
        ("UPDATE s SET a = 1 RETURNING id", "SELECT"),
        ("INSERT INTO s VALUES (1) ON CONFLICT (id) DO UPDATE SET a = 1", "SELECT"),
        ("CREATE TABLE c AS SELECT * FROM s", "SELECT"),
        ("CREATE VIEW c AS SELECT * FROM s", "SELECT"),
        ("SELECT * FROM v", "SELECT on table \"v\""),
        ("CREATE TABLE c (id SERIAL REFERENCES s)", "REFERENCES"),
        ("CREATE TABLE c (id INT DEFAULT nextval('s_id_seq'))", "UPDATE"),
        ("SELECT setval('s_id_seq', 1)", "UPDATE"),
        ("TRUNCATE s", "DELETE"),
        ("ALTER TABLE s ADD CHECK (a = 7)", "ownership"),
        ("ALTER TABLE s ADD b INT", "ownership"),
    ] {
        assert_refused(ada.query(sql, &[]), Denied, words);
    }
    // A table keeps its grants under a new name, and through a savepoint.
    run(&mut store, "DROP VIEW v; ALTER TABLE s RENAME TO r; CREATE VIEW v AS SELECT a FROM r");
    run(&mut store, "BEGIN; GRANT SELECT ON r, v TO ada; SAVEPOINT s");
    run(&mut store, "REVOKE ALL ON r FROM ada; DROP VIEW v; ROLLBACK TO s; COMMIT");
    assert_eq!(one(&mut ada, "INSERT INTO r DEFAULT VALUES RETURNING id + a"), "9");
    assert_eq!(one(&mut ada, "SELECT SUM(a) FROM v"), "14");
}

#[test]
fn a_temporary_table_is_its_sessions_alone_and_goes_with_it() {
    let (host, owner) = (Host::new(), Person::new());
    let (mut first, mut second) = (owner.create(&host), owner.open(&host));
    run(&mut first, "CREATE TEMP TABLE x AS SELECT 1 AS a");
    assert_refused(second.query("SELECT * FROM x", &[]), Failed, "does not exist");
    run(&mut second, "CREATE TEMP TABLE x AS SELECT 2 AS a");
    assert_eq!([&mut first, &mut second].map(|store| one(store, "SELECT a FROM x")), ["1", "2"]);
    first.close().unwrap();
    let mut tries = (0..500).inspect(|_| std::thread::sleep(std::time::Duration::from_millis(10)));
    assert!(tries.any(|_| second.status().unwrap().tables.len() == 2));
}

#[test]
fn transfers_that_read_for_update_lose_nothing() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    run(&mut store, "INSERT INTO t VALUES (0, 'a')");
    std::thread::scope(|threads| {
        for mut store in [(); 3].map(|()| owner.open(&host)) {
            threads.spawn(move || {
                for _ in 0..8 {
                    run(&mut store, "BEGIN");
                    let n = one(&mut store, "SELECT n + 1 FROM t FOR UPDATE");
                    run(&mut store, &format!("UPDATE t SET n = {n}; COMMIT"));
                }
            });
        }
    });
    assert_eq!(one(&mut store, "SELECT n FROM t"), "24");
}

#[test]
fn a_client_follows_changes_to_a_catalog_of_many_tables() {
    let (host, owner) = (Host::new(), Person::new());
    let (mut first, mut second) = (owner.create(&host), owner.open(&host));
    for at in 0..40 {
        run(&mut first, &format!("CREATE TABLE t{at} (a INT DEFAULT {at})"));
    }
    assert_eq!(one(&mut second, "INSERT INTO t39 DEFAULT VALUES RETURNING a"), "39");
    run(
        &mut first,
        "ALTER TABLE t39 ALTER a SET DEFAULT -1; DROP TABLE t20; ALTER TABLE t3 RENAME TO t20",
    );
    run(&mut first, "BEGIN; DROP TABLE t4; ROLLBACK");
    for (table, default) in [("t39", "-1"), ("t20", "3"), ("t4", "4")] {
        assert_eq!(
            one(&mut second, &format!("INSERT INTO {table} DEFAULT VALUES RETURNING a")),
            default
        );
    }
}

#[test]
fn an_imported_column_accepts_a_longer_name_and_a_declared_one_does_not() {
    let (host, owner) = (Host::new(), Person::new());
    let mut store = owner.create(&host);
    let mut import = |table: &str, name: &str| {
        let file = format!("id,name\n1,{name}\n");
        store.import(Import::from_stream("names.csv", file.as_bytes()).unwrap().table(table))
    };
    let long = "Wolfeschlegelsteinhausenbergerdorff";
    import("names", "Ada").and_then(|_| import("names", long)).unwrap();
    assert_eq!(store.query("SELECT MAX(name) FROM names", &[]).unwrap(), [[Value::from(long)]]);
    run(
        &mut store,
        "CREATE TABLE short (n SERIAL, name VARCHAR(3), at TIMESTAMPTZ NOT NULL DEFAULT now())",
    );
    let mut import = |name: &str| {
        let file = format!("name\n{name}\n");
        store.import(Import::from_stream("short.csv", file.as_bytes()).unwrap())
    };
    import("Zoë").unwrap();
    assert_refused(import("Zoës"), Failed, "4 characters do not fit VARCHAR(3)");
    assert_eq!(one(&mut store, "SELECT n || name FROM short"), "1Zoë");
}

#[test]
fn a_view_is_granted_without_its_tables_for_as_long_as_its_owner_may_read_them() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada] = with_ada(&host, &owner);
    store.add_user("bob", "a long secret").unwrap();
    let mut bob = store.sign_in("bob", "a long secret").unwrap();
    run(
        &mut store,
        "CREATE TABLE pay (id INT PRIMARY KEY, ward TEXT, fee NUMERIC(6,2));
         INSERT INTO pay VALUES (1, 'north', 10), (2, 'north', 30), (3, 'south', 7), (4, 'east', 99);
         GRANT SELECT ON pay TO ada; GRANT CREATE ON SCHEMA public TO ada, bob",
    );
    run(
        &mut ada,
        "CREATE VIEW open AS SELECT ward, fee FROM pay
           WHERE ward <> 'east' AND ward <> 'a ward whose name is long' AND fee < (SELECT MAX(fee) FROM pay);
         CREATE VIEW sums AS WITH s AS (SELECT ward, SUM(fee) AS fees FROM open GROUP BY ward)
           SELECT upper(a.ward) AS ward, a.fees * 1.5 AS fees FROM s a JOIN s b USING (ward);
         CREATE VIEW recent AS SELECT id FROM pay WHERE id < EXTRACT(YEAR FROM now());
         GRANT SELECT ON sums, recent TO bob",
    );
    let twice = "WITH s AS (SELECT * FROM sums WHERE ward LIKE '%TH' LIMIT 9)
        SELECT string_agg(a.ward || a.fees, ' ' ORDER BY a.ward) FROM s a JOIN s b USING (ward)";
    for user in [&mut ada, &mut bob] {
        assert_eq!(one(user, twice), "NORTH60.000 SOUTH10.500");
    }
    for sql in ["pay", "open", "sums, pay", "recent"] {
        assert_refused(bob.query(&format!("SELECT * FROM {sql}"), &[]), Denied, "SELECT on");
    }

    // The view follows wider columns, lost keys, and the views that it reads.
    run(
        &mut store,
        "ALTER TABLE pay DROP CONSTRAINT pay_pkey;
         INSERT INTO pay VALUES (1, 'a ward whose name is long', 1), (1, 'a ward that is far to the north', 2)",
    );
    run(&mut bob, "BEGIN; CREATE TABLE mine AS SELECT * FROM sums; COMMIT");
    assert_eq!(
        one(&mut bob, "SELECT MIN(ward) || COUNT(*) FROM mine"),
        "A WARD THAT IS FAR TO THE NORTH3"
    );
    run(&mut ada, "CREATE OR REPLACE VIEW open AS SELECT ward, fee FROM pay WHERE id = 3");
    assert_eq!(one(&mut bob, "SELECT ward FROM sums"), "SOUTH");
    bob.prepare("SELECT fees FROM sums WHERE ward = $1").unwrap();
    assert!(!bob.query("EXPLAIN SELECT * FROM sums", &[]).unwrap().is_empty());

    run(&mut store, "REVOKE SELECT ON pay FROM ada");
    assert_refused(bob.query("SELECT * FROM sums", &[]), Denied, "for the owner of \"open\"");
}

#[test]
fn the_reader_of_a_view_cannot_count_its_hidden_rows_by_padding() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada] = with_ada(&host, &owner);
    run(
        &mut store,
        "CREATE TABLE cases AS SELECT n AS id, n % 27 = 0 AS ill FROM generate_series(1, 1000) n;
         CREATE VIEW any_ill AS SELECT COUNT(*) > 0 AS b FROM (SELECT DISTINCT id FROM cases WHERE ill) s;
         GRANT SELECT ON any_ill TO ada",
    );
    for user in [&mut store, &mut ada] {
        run(user, "SET grouping = low; SET pad = 36");
    }
    assert_refused(store.query("SELECT * FROM any_ill", &[]), Failed, "padding");
    assert_eq!(ada.query("SELECT * FROM any_ill", &[]).unwrap(), [[true.into()]]);
}
