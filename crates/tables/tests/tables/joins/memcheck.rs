//! Statements over several tables. This is a module of the `memcheck` test.

use oubliette_protocol::Settings;

use crate::database::visits;
use crate::run;

#[test]
#[ignore = "needs Valgrind"]
fn joins_unions_subqueries_and_intervals_are_oblivious() {
    let mut database = visits(300, false);
    for sql in [
        "SELECT * FROM t a JOIN t b USING (ward) WHERE a.id < 200",
        "SELECT a.id FROM t a, t b WHERE a.note = b.note AND a.cost = b.cost AND a.id >= b.ward",
        "SELECT a.id, b.note FROM t a LEFT JOIN t b ON a.id = b.ward AND a.cost < b.cost",
        "SELECT a.id, b.note FROM t a LEFT JOIN t b ON a.id < b.ward AND b.id < 9",
        "WITH w AS (SELECT id FROM t WHERE cost < 2) SELECT * FROM w UNION SELECT ward FROM t",
        "SELECT note FROM t WHERE id NOT IN (SELECT NULLIF(ward, 3) FROM t WHERE id < 3)",
        "SELECT (SELECT note FROM t WHERE id = 7), EXISTS (SELECT 1 FROM t WHERE id < 0)",
        "SELECT id FROM t a WHERE EXISTS (SELECT 1 FROM t b WHERE b.id = a.ward)",
        "SELECT id FROM t a WHERE id > ALL (SELECT ward FROM t b WHERE b.id < 9)",
        "SELECT a.id, b.note FROM t a FULL JOIN t b ON a.id = b.ward AND a.cost < b.cost",
        "SELECT (SELECT note FROM t b WHERE b.ward = a.id ORDER BY cost, id LIMIT 1) FROM t a",
        "SELECT DATE '2020-01-01' + id - INTERVAL '1 month 3 hours' FROM t",
    ] {
        assert!(run(&mut database, sql).is_ok(), "{sql}");
    }
    assert!(run(&mut database, "SELECT (SELECT id FROM t WHERE ward = 1)").is_err());
}

#[test]
#[ignore = "needs Valgrind"]
fn every_forced_operator_is_oblivious_with_and_without_padding() {
    let mut database = visits(200, true);
    let select = "SELECT note, cost FROM t WHERE id + 1 BETWEEN 70 AND 99";
    let group = "SELECT note < 'n5', cost, SUM(id), MIN(note) FROM t WHERE ward > 2 GROUP BY 1, 2";
    let join = "SELECT a.note, b.cost FROM t a LEFT JOIN t b USING (id) WHERE a.ward = 1";
    let forced = ["naive", "continuous", "small", "large", "hash", "compaction"]
        .map(|method| ("select", method, select))
        .into_iter()
        .chain(["low", "high"].map(|method| ("grouping", method, group)))
        .chain(["flat", "merge", "index"].map(|method| ("join", method, join)));
    for (name, method, sql) in forced {
        for pad in [None, Some(40), Some(5)] {
            database.settings = Settings { pad, ..Settings::default() };
            database.settings.set(name, Some(method)).unwrap();
            assert_eq!(run(&mut database, sql).is_ok(), pad != Some(5), "{method} {pad:?}");
        }
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn padded_statements_are_oblivious() {
    let mut database = visits(200, true);
    database.settings.pad = Some(12);
    for (sql, succeeds) in [
        ("SELECT * FROM t WHERE id BETWEEN 3 AND 9 ORDER BY cost", true),
        ("SELECT * FROM t WHERE id > 3", false),
        ("SELECT ward, COUNT(DISTINCT cost) FROM t WHERE id > 50 GROUP BY ward", true),
        ("SELECT id FROM t WHERE ward = 1 LIMIT 4 OFFSET 3", true),
        ("SELECT COUNT(*) FROM t a JOIN t b USING (ward)", false),
        ("SELECT COUNT(*) FROM t a LEFT JOIN t b ON a.id < b.ward AND b.id < 9", true),
        ("SELECT id FROM t WHERE id IN (SELECT ward FROM t WHERE cost < 1) UNION SELECT 1", true),
        ("INSERT INTO t SELECT * FROM t WHERE id < 5", true),
    ] {
        assert_eq!(run(&mut database, sql).is_ok(), succeeds, "{sql}");
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn large_joins_on_a_key_and_sums_in_one_pass_are_oblivious() {
    let mut database = visits(17_000, false);
    database.settings = Settings::default();
    for sql in [
        "SELECT MAX(a.cost), MAX(b.cost) FROM t a JOIN (SELECT id, MIN(cost) cost FROM t GROUP BY 1) b
            ON a.ward = b.id",
        "SELECT COUNT(*) FROM t a LEFT JOIN (SELECT id, MIN(note) note FROM t WHERE id < 9 GROUP BY 1) b
            ON a.ward = b.id AND a.note < b.note",
        "SELECT SUM(id), SUM(id * 1.5), COUNT(note) FROM t WHERE id NOT IN (SELECT ward FROM t)",
        "SELECT ward, SUM(id), COUNT(*) FROM t WHERE id > 7 GROUP BY ward",
    ] {
        assert!(run(&mut database, sql).is_ok(), "{sql}");
    }
}
