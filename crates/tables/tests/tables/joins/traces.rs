use std::collections::BTreeSet;

use oubliette_primitives::Stop;
use oubliette_protocol::JoinMethod;
use oubliette_testkit::{Access, Kind};

use crate::database::Database;

const ROWS: u64 = 3000;

/// The key of each row of `a` and of `b`, from its number.
type Keys = [fn(u64) -> Option<u64>; 2];

/// Each gives 3,000 pairs: one to one, many to many, one to many, and many to one.
const EQUALLY_MANY_PAIRS: [Keys; 4] = [
    [Some, |id| Some(ROWS - 1 - id)],
    [|id| (id < 50).then_some(7), |id| Some(if id < 60 { 7 } else { 8 })],
    [Some, |_| Some(1234)],
    [|id| Some(id % 3), Some],
];

/// What the host sees of a statement, in a fresh process.
fn trace(keys: Keys, sql: &str) -> Vec<Access> {
    trace_in(&mut tables(keys), sql)
}

fn trace_in(database: &mut Database, sql: &str) -> Vec<Access> {
    let mut process = database.restart(Stop::Clean, 2);
    process.space.take();
    process.rows(sql);
    process.space.take()
}

fn tables(keys: Keys) -> Database {
    let mut database = Database::new(
        "CREATE TABLE a (id INT, k INT, day DATE); CREATE TABLE b (id INT, k INT, day DATE)",
    );
    for (schema, key) in database.tables.schemas().iter().zip(keys) {
        let key = |id| key(id).map(|key| key.to_string()).unwrap_or_default();
        database.load(schema, (0..ROWS).map(|id| format!("{id},{},2020-01-31", key(id)))).unwrap();
    }
    database
}

fn alike(keys: &[Keys], sql: &str) -> bool {
    let first = trace(keys[0], sql);
    keys[1..].iter().all(|&keys| trace(keys, sql) == first)
}

#[test]
fn joins_with_equally_many_pairs_give_the_same_trace() {
    assert!(alike(&EQUALLY_MANY_PAIRS, "SELECT * FROM a JOIN b USING (k)"));
    assert!(alike(&EQUALLY_MANY_PAIRS, "SELECT * FROM a, b WHERE a.id < 30 AND b.id < 200"));
}

#[test]
fn a_merge_join_reads_only_the_indexes_and_shows_only_the_number_of_pairs() {
    let sql = "SELECT a.id, b.day FROM a JOIN b USING (k)";
    let traces = EQUALLY_MANY_PAIRS.map(|keys| {
        let mut database = tables(keys);
        database.rows("CREATE INDEX ON a (k)");
        database.rows("CREATE INDEX ON b (k)");
        [JoinMethod::Merge, JoinMethod::Flat].map(|method| {
            database.settings.join = Some(method);
            trace_in(&mut database, sql)
        })
    });
    assert!(traces.iter().all(|each| *each == traces[0]));

    // Scratch memory is sized before it is used, and what is stored is not.
    let [merge, flat] = traces[0].each_ref().map(|trace| {
        let of = |sized: bool| {
            let accesses = trace.iter().filter(|access| (access.kind == Kind::Resize) == sized);
            BTreeSet::from_iter(accesses.map(|access| access.memory))
        };
        &of(false) - &of(true)
    });
    assert!(!merge.is_empty() && flat.len() == 4, "{merge:?} {flat:?}");
    assert!(merge.is_disjoint(&flat), "{merge:?} {flat:?}");
}

#[test]
fn a_left_join_hides_how_many_rows_have_a_partner() {
    let keys: [Keys; 3] = [[Some, Some], [Some, |_| None], [|id| Some(id % 2 * ROWS), Some]];
    assert!(alike(&keys, "SELECT * FROM a LEFT JOIN b USING (k)"));
    assert!(alike(&keys, "SELECT * FROM a LEFT JOIN b ON a.k = b.k AND a.id > b.id"));
}

#[test]
fn control_joins_with_different_counts_of_pairs_are_told_apart() {
    let keys: [Keys; 2] = [[Some, Some], [Some, |id| Some(id + 1)]];
    assert!(!alike(&keys, "SELECT * FROM a JOIN b USING (k)"));
}

#[test]
fn unions_and_subqueries_hide_which_rows_meet() {
    for sql in [
        "SELECT k FROM a WHERE id < 99 UNION ALL SELECT k FROM b",
        "SELECT id, k IN (SELECT k FROM b) FROM a",
        "SELECT COUNT(*) FROM a WHERE k NOT IN (SELECT k FROM b)",
        "SELECT EXISTS (SELECT 1 FROM b WHERE k = 1234), (SELECT id FROM a WHERE k = 2000)",
        "SELECT id, EXISTS (SELECT 1 FROM b WHERE b.k = a.k) FROM a",
        "SELECT id, k > ALL (SELECT k FROM b WHERE id < 20) FROM a",
    ] {
        assert!(alike(&EQUALLY_MANY_PAIRS, sql), "{sql}");
    }
    let keys: [Keys; 2] = [[Some, Some], [|id| Some(id / 2), |id| Some(ROWS + id / 2)]];
    assert!(alike(&keys, "SELECT k FROM a UNION SELECT k FROM b"));
}

#[test]
fn an_interval_shows_neither_its_length_nor_its_unit() {
    let sql =
        ["1 day", "-400 years 2 seconds"].map(|by| format!("SELECT day + INTERVAL '{by}' FROM a"));
    assert!(trace([Some, Some], &sql[0]) == trace([Some, Some], &sql[1]));
    let tables = Database::new("CREATE TABLE a (day DATE)").tables.schemas();
    let [a, b] = sql.map(|sql| oubliette_sql::plan(&sql, &tables, &[]).unwrap().statement);
    assert_eq!(a, b);
}
