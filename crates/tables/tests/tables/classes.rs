//! By default the host learns only the size class of a count.

use oubliette_primitives::Stop;
use oubliette_protocol::{GroupingMethod, Settings};
use oubliette_tables::Outcome;
use oubliette_testkit::Access;

use crate::database::{Database, exact, visits};
use crate::write_traces::{KEY, STORAGES, copied, notes, without_paths};

/// The visits of each patient. The last one does not exist.
const VISITS: [u64; 4] = [1, 30, 3000, 0];

fn by_default(mut database: Database) -> Database {
    database.settings = Settings::default();
    database
}

fn clinic(rows: u64) -> Database {
    let mut database = Database::new(
        "CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (0), (1), (2), (9);
         CREATE TABLE v (patient INT, day INT)",
    );
    let known = (0..).zip(VISITS).flat_map(|(id, days)| (0..days).map(move |day| (id, day)));
    let all = known.chain((0..).map(|day| (9, day))).take(rows as usize);
    let schema = database.tables.schemas().remove(1);
    database.load(&schema, all.map(|(id, day)| format!("{id},{day}"))).unwrap();
    database.rows("CREATE INDEX ON v (patient)");
    by_default(database)
}

/// What the host sees of a statement in a fresh process, and the answer.
pub fn trace(database: &mut Database, sql: &str) -> (Vec<Access>, Vec<String>) {
    let mut process = database.restart(Stop::Clean, 2);
    process.space.take();
    let rows = process.rows(sql);
    (without_paths(process.space.take()), rows)
}

/// Whether the trace is the same for each patient. The answer must be their visits, or that number.
fn hides_the_patient(database: &mut Database, sql: &str) -> bool {
    let traces = Vec::from_iter((0..).zip(VISITS).map(|(id, visits)| {
        let (trace, rows) = trace(database, &sql.replace('?', &format!("{id}")));
        let count = if sql.starts_with('S') { rows.len() as u64 } else { rows[0].parse().unwrap() };
        assert_eq!(count, visits, "{sql}");
        trace
    }));
    traces.iter().all(|trace| *trace == traces[0])
}

/// The rows of a result, padding included.
pub fn sent(database: &mut Database, sql: &str) -> u64 {
    let planned = database.plan(sql).unwrap();
    let outcome = database.execute(&planned.statement, &planned.parameters).unwrap();
    let Outcome::Rows { rows, .. } = outcome else { panic!("{sql} is no query") };
    rows.len()
}

fn plan(database: &Database, sql: &str) -> String {
    let steps = database.tables.explain(&database.plan(sql).unwrap().statement).unwrap();
    steps.into_iter().map(|step| step.action + ": " + &step.learns + "\n").collect()
}

#[test]
fn every_patient_gives_one_trace_unless_counts_are_exact() {
    let mut database = clinic(5000);
    for sql in [
        "SELECT day FROM v WHERE patient = ?",
        "SELECT day, COUNT(*) FROM v WHERE patient = ? GROUP BY day ORDER BY 2",
        "SELECT day FROM p JOIN v ON v.patient = p.id WHERE p.id = ?",
        "SELECT day FROM v WHERE patient IN (SELECT id FROM p WHERE id = ?)",
        "SELECT day FROM v WHERE patient = ?
         AND EXISTS (SELECT 1 FROM v w WHERE w.patient = v.patient AND w.day >= v.day)",
        "SELECT day FROM v WHERE patient IN (?, 77)",
        "UPDATE v SET day = day + 1 WHERE patient = ?",
        "DELETE FROM v WHERE patient = ?",
        "INSERT INTO v SELECT * FROM v WHERE patient = ?",
    ] {
        for (settings, hides) in [(Settings::default(), true), (exact(), false)] {
            database.settings = settings;
            assert_eq!(hides_the_patient(&mut database, sql), hides, "{sql}");
        }
    }
}

#[test]
fn a_large_index_fetches_a_class_and_scans_for_a_larger_one() {
    let mut database = clinic(262_144);
    for sql in ["SELECT day FROM v WHERE patient = ?", "DELETE FROM v WHERE patient = ?"] {
        assert!(plan(&database, &sql.replace('?', "1")).contains("or scan if its class"));
        assert!(hides_the_patient(&mut database, sql), "{sql}");
    }
    assert_eq!(database.rows("SELECT COUNT(*) FROM v WHERE patient = 9"), ["259113"]);
}

#[test]
fn a_result_has_its_class_or_a_smaller_bound() {
    let mut database = by_default(notes(KEY, "", 10_000));
    for (sql, rows, padded) in [
        ("SELECT id FROM t", 10_000, 10_000),
        ("SELECT id FROM t WHERE id < 0", 0, 4096),
        ("SELECT id FROM t WHERE id < 4096", 4096, 4096),
        ("SELECT id FROM t WHERE id < 4097", 4097, 8192),
        ("SELECT id FROM t WHERE id < 9000", 9000, 10_000),
        ("SELECT id / 2 FROM t GROUP BY 1", 5000, 8192),
        ("SELECT id FROM t WHERE id < 3 LIMIT 7", 3, 7),
        ("SELECT note FROM t WHERE id IN (1, -1, 5)", 2, 3),
        ("SELECT note FROM (SELECT note, id FROM t LIMIT 20000) s WHERE id = -5", 0, 1),
        ("SELECT b.id FROM t a JOIN t b ON b.id = a.id / 2 WHERE a.id IN (2, 3)", 2, 2),
        ("SELECT a.id FROM t a JOIN t b ON a.id / 2 = b.id / 2", 20_000, 32_768),
        ("SELECT a.id FROM t a LEFT JOIN t b ON a.id = b.id / 5000", 19_998, 20_000),
    ] {
        assert_eq!((database.rows(sql).len(), sent(&mut database, sql)), (rows, padded), "{sql}");
    }
    database.settings.grouping = Some(GroupingMethod::Low);
    let sql = "SELECT note FROM t WHERE id < 4100 GROUP BY 1";
    assert_eq!((database.rows(sql).len(), sent(&mut database, sql)), (4100, 8192));
}

#[test]
fn a_join_on_a_unique_key_shows_no_count() {
    let mut database = by_default(notes(KEY, "", 9000));
    let sql = "SELECT COUNT(*) FROM t a JOIN t b ON b.id = a.id + ?";
    let [all, one] = ["0", "8999"].map(|shift| trace(&mut database, &sql.replace('?', shift)));
    assert!(all.0 == one.0 && all.1 == ["9000"] && one.1 == ["1"]);
}

#[test]
fn a_join_that_is_fused_with_its_aggregate_forms_no_pairs() {
    let mut database = by_default(visits(40_000, false));
    database.has_statistics = true;
    let sql = "SELECT COUNT(*), SUM(a.ward), MAX(b.id) FROM t a JOIN t b ON a.id % ? = b.id % 1";
    let [all, few] = ["1", "4000"].map(|keys| trace(&mut database, &sql.replace('?', keys)));
    assert_eq!([all.1, few.1], [["1600000000,7200000000,39999"], ["400000,0,39999"]]);
    assert!(all.0 == few.0);
}

#[test]
fn the_classes_of_a_products_sides_do_not_multiply() {
    let mut database = by_default(visits(30_000, false));
    for (sql, count) in [
        ("t a, t b, t c WHERE a.id < 2 AND b.id < 3 AND c.id < 4", "24"),
        ("t a, t b WHERE b.id < 2", "60000"),
        ("t a LEFT JOIN t b ON b.id < 0", "30000"),
        ("t a LEFT JOIN t b ON b.id < 3 AND a.id < b.id", "30001"),
    ] {
        assert_eq!(database.rows(&format!("SELECT COUNT(*) FROM {sql}")), [count], "{sql}");
    }
}

#[test]
fn a_delete_by_key_hides_whether_it_exists_and_a_point_query_costs_no_more() {
    for storage in STORAGES {
        let mut database = notes(KEY, storage, 5000);
        let point = "SELECT note FROM t WHERE id = 7";
        let before = copied(&trace(&mut database, point).0);
        let mut database = by_default(database);
        assert_eq!(copied(&trace(&mut database, point).0), before, "{storage}");
        let [hit, miss] =
            [7, -1].map(|id| trace(&mut database, &format!("DELETE FROM t WHERE id = {id}")));
        assert!(hit.0 == miss.0 && hit.1 == ["1"] && miss.1 == ["0"], "{storage}");
    }
}

#[test]
fn a_table_stays_bounded_under_churn_and_shrinks_after_a_large_delete() {
    let mut database = by_default(visits(40_000, false));
    let scanned = |database: &mut Database| {
        let steps = plan(database, "SELECT COUNT(*) FROM t");
        steps.rsplit_once('[').unwrap().1.split(' ').next().unwrap().parse::<u64>().unwrap()
    };
    database.rows("DELETE FROM t WHERE id >= 100");
    assert_eq!(scanned(&mut database), 4096);
    for _ in 0..20 {
        assert_eq!(database.rows("INSERT INTO t (id) SELECT -1 FROM t WHERE id < 10"), ["10"]);
        assert_eq!(database.rows("DELETE FROM t WHERE id < 0"), ["10"]);
        assert!(scanned(&mut database) <= 4 * 4096);
    }
    assert_eq!(database.rows("DELETE FROM t"), ["100"]);
    assert_eq!(scanned(&mut database), 0);
}

#[test]
fn a_table_that_a_transaction_has_widened_shows_no_count_of_its_rows() {
    let mut database = by_default(notes("INT", "", 5000));
    database.tables.begin();
    database.rows("INSERT INTO t VALUES (1, 'seventeen letters')");
    for _ in 0..4 {
        database.rows("INSERT INTO t SELECT * FROM t WHERE id < 0");
    }
    assert!(plan(&database, "SELECT id FROM t").contains(&format!("[{} rows]", 5001 + 4 * 4096)));
}

#[test]
fn an_indexs_largest_group_bounds_its_look_ups_and_is_never_too_low() {
    for storage in STORAGES {
        let mut database = notes("INT", storage, 5000);
        database.rows("UPDATE t SET id = id / 8");
        database.rows("CREATE INDEX by_note ON t (note)");
        database.rows("CREATE INDEX by_id ON t (id)");
        let mut database = by_default(database).restart(Stop::Clean, 1);
        let sql = "SELECT note FROM t WHERE id = 7";
        assert!(plan(&database, sql).contains("Look up one value in index by_id on t [16 rows]"));
        assert_eq!(sent(&mut database, sql), 16);
        let [hit, miss] = [sql, &sql.replace('7', "-1")].map(|sql| trace(&mut database, sql));
        assert!(hit.0 == miss.0 && hit.1.len() == 8 && miss.1.is_empty(), "{storage}");

        for rows in 9..20 {
            database.rows("INSERT INTO t VALUES (7, 'more')");
            assert_eq!(database.rows(sql).len(), rows, "{storage}");
        }
        database.rows("UPDATE t SET id = 7 WHERE id < 7");
        assert_eq!(database.rows(sql).len(), 75, "{storage}");
        database.tables.begin();
        for sql in
            ["DELETE FROM t WHERE id = 7", "DROP INDEX by_id", "CREATE INDEX by_id ON t (id)"]
        {
            database.rows(sql);
        }
        assert_eq!(sent(&mut database, sql), 16);
        database.tables.rollback(&mut database.ledger).unwrap();
        assert_eq!(database.rows(sql).len(), 75, "{storage}");
    }
}

#[test]
fn statistics_are_renewed_at_every_sixteenth_write_and_never_inside_a_transaction() {
    for storage in STORAGES {
        let mut database = by_default(notes("INT", storage, 20_000));
        database.rows("CREATE INDEX by_id ON t (id)");
        let sql = "SELECT note FROM t WHERE id = 7";
        for write in 1..=64 {
            database.rows(&format!("INSERT INTO t VALUES ({}, 'x'), (NULL, 'x')", 100 + write));
            assert!(sent(&mut database, sql) < 16 + 2 * 16, "{storage}");
        }
        let mut database = database.restart(Stop::Clean, 1);
        let bounds = Vec::from_iter((2..50).map(|rows| {
            database.rows("INSERT INTO t VALUES (7, 'more')");
            assert_eq!(database.rows(sql).len(), rows, "{storage}");
            sent(&mut database, sql)
        }));
        let renewals = bounds.windows(2).filter(|pair| pair[1] != pair[0] + 1).count();
        assert!(renewals <= 3 && bounds.iter().all(|bound| *bound < 80), "{bounds:?}");

        let before = sent(&mut database, sql);
        database.tables.begin();
        for added in 1..=100 {
            database.rows("INSERT INTO t VALUES (7, 'trial')");
            assert_eq!(sent(&mut database, sql), before + added, "{storage}");
        }
        database.tables.rollback(&mut database.ledger).unwrap();
        database.rows("INSERT INTO t VALUES (8, 'after')");
        assert_eq!(sent(&mut database, sql), 64, "{storage}");
        assert_eq!(database.tables.statistics()[0].distinct, [(0, 32_768)], "{storage}");
    }
}
