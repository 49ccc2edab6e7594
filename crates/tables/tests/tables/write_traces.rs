use oubliette_primitives::Stop;
use oubliette_testkit::{Access, Kind};

use crate::database::{Database, visits};

/// What the host sees of a statement in a fresh process, and whether it failed.
fn trace(database: &mut Database, sql: &str) -> (Vec<Access>, bool) {
    let mut process = database.restart(Stop::Clean, 2);
    process.space.take();
    let failed = process.try_rows(sql).is_err();
    let trace = process.space.take();
    assert!(trace.len() > 1, "{sql} did not run");
    (trace, failed)
}

/// Whether the traces are equal in all but which paths of an ORAM they take.
pub fn alike(database: &mut Database, sql: &str, fillings: [&str; 2]) -> bool {
    let indexed = database.tables.schemas().iter().any(|table| !table.indexes.is_empty());
    let [a, b] = fillings.map(|filling| {
        let (trace, failed) = trace(database, &sql.replace('?', filling));
        (if indexed { without_paths(trace) } else { trace }, failed)
    });
    a == b
}

pub fn is_copy(access: &Access) -> bool {
    matches!(access.kind, Kind::Read | Kind::Write)
}

/// The trace, but for which paths of an ORAM it takes.
pub fn without_paths(mut trace: Vec<Access>) -> Vec<Access> {
    trace.iter_mut().filter(|access| !is_copy(access)).for_each(|path| path.starts.fill(0));
    trace
}

/// What the host sees of `work`.
pub fn seen<T>(database: &mut Database, work: impl FnOnce(&mut Database) -> T) -> Vec<Access> {
    database.space.take();
    work(database);
    database.space.take()
}

/// The bytes that are copied to or from memories.
pub fn copied(trace: &[Access]) -> u64 {
    trace.iter().filter(|access| is_copy(access)).map(|access| access.len).sum()
}

/// A table `t` of an `id` of this type and a `note`, in which `id` counts from 0.
pub fn notes(id: &str, options: &str, rows: u64) -> Database {
    let options = if options.is_empty() { String::new() } else { format!("WITH ({options})") };
    let mut database =
        Database::new(&format!("CREATE TABLE t (id {id}, note VARCHAR(20)) {options}"));
    let schema = database.tables.schemas().remove(0);
    database.load(&schema, (0..rows).map(|id| format!("{id},n{id}"))).unwrap();
    database
}

pub const KEY: &str = "INT PRIMARY KEY";
pub const STORAGES: [&str; 3] = ["storage = 'flat'", "storage = 'indexed'", "storage = 'both'"];

#[test]
fn changes_of_equally_many_rows_give_the_same_trace() {
    for indexed in [false, true] {
        let mut database = visits(2000, indexed);
        for sql in ["DELETE FROM t", "UPDATE t SET note = 'x'", "UPDATE t SET id = -id"] {
            for ranges in [
                ["0 AND 0", "1999 AND 1999"],
                ["5 AND 9", "1993 AND 1997"],
                ["0 AND 17", "1982 AND 5000"],
                ["0 AND 599", "1300 AND 1899"],
            ] {
                let sql = format!("{sql} WHERE id BETWEEN ?");
                assert!(alike(&mut database, &sql, ranges), "{sql} {ranges:?}");
            }
        }
    }
}

#[test]
fn control_changes_of_different_counts_are_told_apart() {
    assert!(!alike(&mut visits(2000, true), "DELETE FROM t WHERE id < ?", ["2", "3"]));
}

fn constrained() -> Database {
    let mut database = visits(2000, false);
    database.rows("ALTER TABLE t ADD PRIMARY KEY (id)");
    database.rows("ALTER TABLE t ADD UNIQUE (ward, note)");
    database.rows("CREATE TABLE u (a INT NOT NULL DEFAULT 3, id INT REFERENCES t)");
    database.rows("INSERT INTO u (id) SELECT id FROM t WHERE id < 100");
    database
}

#[test]
fn checks_show_neither_the_row_nor_the_constraint_that_failed() {
    let mut database = constrained();
    for (sql, fillings) in [
        ("INSERT INTO t VALUES (?)", ["-1, 1, 0, 'new'", "9000, NULL, 0, NULL"]),
        ("INSERT INTO t VALUES (?)", ["5, 1, 0, 'new'", "NULL, 1, 0, 'new'"]),
        ("INSERT INTO t VALUES (?)", ["1999, 1, 0, 'new'", "-1, 1, 0, 'n1'"]),
        ("INSERT INTO u VALUES (?)", ["DEFAULT, 7", "1, NULL"]),
        ("INSERT INTO u VALUES (?)", ["NULL, 7", "1, -1"]),
        ("UPDATE t SET id = 9000 / ward WHERE id = ?", ["500", "1"]),
        ("UPDATE t SET id = id + ? WHERE ward = 1", ["1", "5000"]),
        ("DELETE FROM t WHERE id IN (SELECT id + ? FROM u)", ["100", "1900"]),
        ("DELETE FROM t WHERE id = ?", ["0", "99"]),
        ("DELETE FROM t WHERE id = ?", ["100", "1999"]),
    ] {
        assert!(alike(&mut database, sql, fillings), "{sql} {fillings:?}");
    }
}

#[test]
fn a_look_up_by_a_unique_key_hides_whether_it_exists() {
    let sql = "SELECT note FROM t WHERE id = ? AND ward = 7";
    let mut database = constrained();
    assert!(alike(&mut database, sql, ["7", "-1"]) && alike(&mut database, sql, ["7", "8"]));
    assert!(!alike(&mut visits(2000, true), sql, ["7", "-1"]), "a plain index shows the count");
}

#[test]
fn a_small_insert_checks_its_key_without_reading_the_table() {
    let mut database = visits(2000, false);
    database.rows("ALTER TABLE t ADD PRIMARY KEY (id)");
    database.space.take();
    assert!(database.try_rows("INSERT INTO t (id) VALUES (-1), (5)").is_err());
    let trace = database.space.take();
    let read: u64 = trace.iter().filter(|each| each.kind == Kind::Read).map(|each| each.len).sum();
    assert!(read < 2000, "{read} bytes were read");
}

#[test]
fn a_whole_key_hides_whether_it_exists_however_it_is_stored_or_computed() {
    for (id, storage) in [
        (KEY, STORAGES[0]),
        (KEY, STORAGES[1]),
        (KEY, STORAGES[2]),
        ("INT, UNIQUE (id, note)", STORAGES[0]),
        ("INT, UNIQUE (id, note)", STORAGES[2]),
    ] {
        let mut database = notes(id, storage, 300);
        for condition in [
            "id = ? AND note = 'n7'",
            "id = ? + 0 AND note = 'n7'",
            "? * 1::bigint = id AND note = LOWER('N' || (3 + 4))",
            "id = ? * 1.0 AND note = 'n7'",
            "id = (SELECT MIN(id) + ? FROM t) AND note = 'n7'",
        ] {
            for (sql, hit, miss) in
                [("SELECT id FROM t", "7", ""), ("UPDATE t SET note = 'n7'", "1", "0")]
            {
                let sql = format!("{sql} WHERE {condition}");
                assert!(alike(&mut database, &sql, ["7", "-1"]), "{id}, {storage}: {sql}");
                let answers = ["7", "-1"].map(|key| database.rows(&sql.replace('?', key)).concat());
                assert_eq!(answers, [hit, miss], "{id}, {storage}: {sql}");
            }
        }
    }
}

#[test]
fn an_equality_that_several_keys_can_meet_finds_them_all() {
    for (ty, keys, condition) in [
        ("INT", "(1), (2)", "id = id + 0"),
        ("INT", "(1), (2)", "id::boolean = (1 < 2)"),
        ("NUMERIC(3,1)", "(1.1), (1.2)", "id::int = 1"),
        ("BIGINT", "(9007199254740992), (9007199254740993)", "id = 9007199254740992::float8 + 0"),
        ("VARCHAR(3)", "('a'), ('a ')", "id = 'a'::char(3)"),
        ("TIMESTAMP", "('2020-01-01 01:00'), ('2020-01-01 02:00')", "id::date = '2020-01-01'"),
    ] {
        let mut database = Database::new(&format!(
            "CREATE TABLE t (id {ty} PRIMARY KEY); INSERT INTO t VALUES {keys}"
        ));
        let rows = database.rows(&format!("SELECT id FROM t WHERE {condition}"));
        assert_eq!(rows.len(), 2, "{condition}");
        assert_eq!(database.rows(&format!("UPDATE t SET id = id WHERE {condition}")), ["2"]);
    }
}
