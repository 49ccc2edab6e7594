use oubliette::ErrorKind::{Denied, Failed};
use oubliette::{Import, Store};

use crate::harness::{Host, Person, assert_count, assert_refused};

#[track_caller]
pub fn run(store: &mut Store, script: &str) {
    oubliette::statements(script).for_each(|statement| _ = store.query(statement, &[]).unwrap());
}

/// The owner of `t (n, word)` and of `hidden (n)`, and the users ada and bob.
fn three(host: &Host, owner: &Person) -> [Store; 3] {
    let mut store = owner.create(host);
    run(&mut store, "CREATE TABLE hidden (n BIGINT PRIMARY KEY); INSERT INTO t VALUES (1, 'a')");
    let [ada, bob] = ["ada", "bob"].map(|name| {
        store.add_user(name, "a long secret").unwrap();
        store.sign_in(name, "a long secret").unwrap()
    });
    [store, ada, bob]
}

#[test]
fn each_privilege_allows_its_statement_and_no_other() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, mut bob] = three(&host, &owner);
    let statements = [
        ("SELECT", "SELECT word FROM t WHERE n = 1"),
        ("INSERT", "INSERT INTO t VALUES (2, 'b')"),
        ("UPDATE", "UPDATE t SET word = 'c'"),
        ("DELETE", "DELETE FROM t"),
    ];
    for (granted, _) in statements {
        run(&mut store, &format!("GRANT {granted} ON t TO ada"));
        for (needed, statement) in statements {
            assert_eq!(
                ada.query(statement, &[]).is_ok(),
                needed == granted,
                "{granted}: {statement}"
            );
            assert_refused(bob.query(statement, &[]), Denied, needed);
        }
        for reads in ["UPDATE t SET n = n + 1", "DELETE FROM t WHERE n = 1"] {
            assert_refused(ada.query(reads, &[]), Denied, "SELECT");
        }
        run(&mut store, &format!("REVOKE {granted} ON TABLE public.t FROM ada"));
    }
}

#[test]
fn no_statement_reaches_a_table_that_is_not_granted() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, _] = three(&host, &owner);
    run(&mut store, "GRANT ALL ON t TO ada; GRANT CREATE ON SCHEMA public TO ada");
    for statement in [
        "SELECT COUNT(*) FROM hidden",
        "SELECT * FROM t LEFT JOIN hidden USING (n)",
        "SELECT n FROM t UNION SELECT n FROM hidden",
        "SELECT n FROM t WHERE n IN (SELECT n FROM hidden)",
        "SELECT (SELECT MAX(n) FROM hidden)",
        "WITH h AS (SELECT n FROM hidden) SELECT * FROM h",
        "INSERT INTO t SELECT n, 'x' FROM hidden",
        "INSERT INTO t VALUES ((SELECT MAX(n) FROM hidden), 'x')",
        "EXPLAIN SELECT * FROM hidden",
        "CREATE TABLE probe (n BIGINT REFERENCES hidden)",
        "GRANT SELECT ON hidden TO ada",
        "GRANT SELECT ON t TO bob",
        "GRANT CREATE ON SCHEMA public TO bob",
        "DROP TABLE t",
        "CREATE INDEX ON t (word)",
        "DROP INDEX t_n_idx",
        "ALTER TABLE t ADD UNIQUE (n)",
    ] {
        assert_refused(ada.query(statement, &[]), Denied, "permission denied");
    }
    std::fs::write(owner.path("t.csv"), "n,word\n5,e\n").unwrap();
    let file = || Import::new(owner.path("t.csv"));
    assert_refused(ada.import(file().index("word")), Denied, "ownership");
    ada.import(file()).unwrap();
    assert_count(&mut ada, 2);
}

#[test]
fn a_creator_owns_a_table_and_may_share_it() {
    let (host, owner) = (Host::new(), Person::new());
    let [mut store, mut ada, mut bob] = three(&host, &owner);
    run(&mut store, "GRANT CREATE ON SCHEMA public TO ada, bob");
    run(&mut ada, "CREATE TABLE own (n INT); INSERT INTO own VALUES (1); CREATE INDEX ON own (n)");
    run(&mut bob, "CREATE TABLE IF NOT EXISTS own (n INT)");
    assert_refused(bob.query("SELECT * FROM own", &[]), Denied, "SELECT");
    assert_refused(ada.query("GRANT SELECT ON own, t TO bob", &[]), Denied, "permission denied");
    run(&mut ada, "GRANT SELECT ON own TO bob");
    run(&mut bob, "SELECT * FROM own");
    run(&mut ada, "DROP TABLE own; CREATE TABLE own (n INT)");
    assert_refused(bob.query("SELECT * FROM own", &[]), Denied, "SELECT");
}

#[test]
fn grants_last_and_never_pass_to_a_new_user() {
    let owner = Person::new();
    let mut store = owner.wary().create(owner.path("store")).unwrap();
    run(&mut store, "CREATE TABLE gone (n INT); CREATE TABLE t (n INT); CREATE TABLE u (n INT)");
    ["ada", "bob"].iter().for_each(|name| store.add_user(name, "a long secret").unwrap());
    run(&mut store, "GRANT SELECT ON ALL TABLES IN SCHEMA public TO ada, bob");
    run(&mut store, "REVOKE ALL ON u FROM ada; DROP TABLE gone");
    store.remove_user("bob").unwrap();
    store.add_user("bob", "a long secret").unwrap();
    assert_refused(store.query("GRANT ALL ON u TO ada, eve", &[]), Failed, "no such user");
    store.close().unwrap();

    let mut ada = owner.wary().user("ada", "a long secret").open(owner.path("store")).unwrap();
    assert_count(&mut ada, 0);
    assert_refused(ada.query("SELECT * FROM u", &[]), Denied, "SELECT");
    let mut bob = ada.sign_in("bob", "a long secret").unwrap();
    assert_refused(bob.query("SELECT * FROM t", &[]), Denied, "SELECT");
}

#[test]
fn what_a_grant_or_an_explain_cannot_do_is_refused_by_name() {
    let mut store = Store::in_memory().unwrap();
    run(&mut store, "CREATE TABLE t (n INT)");
    for (statement, words) in [
        ("GRANT SELECT ON t TO PUBLIC", "PUBLIC is not supported"),
        ("GRANT SELECT (n) ON t TO ada", "on columns is not supported"),
        ("GRANT SELECT ON t TO ada WITH GRANT OPTION", "GRANT OPTION is not supported"),
        ("GRANT TRUNCATE ON t TO ada", "TRUNCATE is not supported"),
        ("GRANT CREATE ON t TO ada", "no privilege on a table"),
        ("GRANT SELECT ON nowhere TO ada", "does not exist"),
        ("EXPLAIN (analyze) SELECT 1", "EXPLAIN ANALYZE is not supported"),
        ("EXPLAIN BEGIN", "EXPLAIN BEGIN is not supported"),
        ("GRANT SELECT ON t FROM ada", "expected TO"),
    ] {
        assert_refused(store.query(statement, &[]), Failed, words);
    }
}
