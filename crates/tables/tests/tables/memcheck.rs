//! No branch or address in a whole statement depends on a value.

#![allow(clippy::unwrap_used)]

mod database;

use std::hint::black_box;

use database::{Database, visits};
use oubliette_primitives::Stop;
use oubliette_protocol::{Failure, InsertMethod, Settings};
use oubliette_tables::Outcome;
use oubliette_testkit::Recorder;
use oubliette_testkit::leaks::{assert_leaks, assert_oblivious, smuggle};

/// Checks the execution alone: planning happens at the user, who may branch on anything.
fn run(database: &mut Database, sql: &str) -> Result<Outcome<Recorder>, Failure> {
    let planned = database.plan(sql).unwrap();
    assert_oblivious(|| database.execute(&planned.statement, &planned.parameters))
}

#[test]
#[ignore = "needs Valgrind"]
fn whole_statements_are_oblivious() {
    let mut database = assert_oblivious(|| visits(2000, true).restart(Stop::Unclean, 2));
    for sql in [
        "SELECT note FROM t WHERE id = 42",
        "SELECT note FROM t WHERE id = 5000000000",
        "SELECT * FROM t WHERE id BETWEEN 10 AND 20 AND ward <> 3",
        "SELECT ward, COUNT(*), AVG(cost) FROM t WHERE id >= 15 GROUP BY ward ORDER BY ward",
        "SELECT COUNT(DISTINCT cost), SUM(id) FROM t WHERE note LIKE '%7' OR ward IN (1, 2)",
        "SELECT *, note FROM t WHERE ward = 3 AND cost < 1",
        "SELECT UPPER(note) FROM t ORDER BY cost DESC LIMIT 5 OFFSET 2",
        "INSERT INTO t VALUES (42, NULL, 1.5, 'again')",
        "INSERT INTO t SELECT id + 1, ward, cost * 2, note FROM t WHERE ward = 1",
        "CREATE INDEX ON t (note)",
        "SELECT id FROM t WHERE note = 'n11'",
    ] {
        assert!(run(&mut database, sql).is_ok(), "{sql}");
    }
    assert!(run(&mut database, "SELECT 1 / ward FROM t").is_err());
    assert!(run(&mut database, "DROP TABLE t").is_ok());
}

#[test]
#[ignore = "needs Valgrind"]
fn changes_and_their_checks_are_oblivious() {
    let mut database = visits(700, false).restart(Stop::Clean, 2);
    for (sql, succeeds) in [
        ("ALTER TABLE t ADD UNIQUE (ward)", false),
        ("ALTER TABLE t ADD PRIMARY KEY (id)", true),
        ("ALTER TABLE t ADD UNIQUE (ward, note)", true),
        ("SELECT note FROM t WHERE id = 42 AND ward > 1", true),
        ("SELECT note FROM t WHERE id = -1", true),
        ("CREATE TABLE u (a INT NOT NULL DEFAULT 7, id INT REFERENCES t ON UPDATE RESTRICT)", true),
        ("INSERT INTO u (id) VALUES (1), (NULL)", true),
        ("INSERT INTO u (id) SELECT id FROM t WHERE id < 40", true),
        ("INSERT INTO u VALUES (NULL, 1)", false),
        ("INSERT INTO u VALUES (1, -1)", false),
        ("INSERT INTO t (id) VALUES (5)", false),
        ("UPDATE u SET a = DEFAULT", true),
        ("UPDATE t SET cost = cost * 2 WHERE id = 3", true),
        ("UPDATE t SET id = -id WHERE id BETWEEN 50 AND 52", true),
        ("UPDATE t SET id = 1000 / ward WHERE id = 10", false),
        ("UPDATE t SET note = UPPER(note) WHERE ward = 2", true),
        ("DELETE FROM t WHERE id IN (100, 699)", true),
        ("DELETE FROM t WHERE id = 1", false),
        ("DELETE FROM t WHERE id IN (SELECT id + 600 FROM u WHERE id < 5)", true),
        ("DELETE FROM t WHERE ward = 3 AND id > 40", true),
    ] {
        assert_eq!(run(&mut database, sql).is_ok(), succeeds, "{sql}");
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn storage_methods_padding_and_rollbacks_are_oblivious() {
    let (reuse, padded) = (Some(InsertMethod::Reuse), Some(10));
    for options in ["storage = 'flat'", "storage = 'indexed'", "storage = 'both'", "pad = 1100"] {
        let create = format!("CREATE TABLE t (id INT PRIMARY KEY, n VARCHAR(9)) WITH ({options})");
        let mut database = Database::new(&create);
        let schema = database.tables.schemas().remove(0);
        assert_oblivious(|| database.load(&schema, (0..700).map(|id| format!("{id},n")))).unwrap();
        let mut database = database.restart(Stop::Clean, 2);
        let many = ["DELETE FROM t WHERE id > 100", "INSERT INTO t SELECT id + 200, n FROM t"];
        for more in [&[][..], &many] {
            database.tables.begin();
            for (sql, insert, pad) in [
                ("UPDATE t SET n = 'x' WHERE id = 3", None, None),
                ("DELETE FROM t WHERE id = 4", None, None),
                ("INSERT INTO t VALUES (-1, 'x')", reuse, None),
                ("DELETE FROM t WHERE id = 5", None, padded),
                ("INSERT INTO t SELECT -id, n FROM t WHERE id = 6", None, padded),
            ]
            .into_iter()
            .chain(more.iter().map(|&sql| (sql, None, None)))
            {
                database.settings = Settings { insert, pad, ..Settings::default() };
                assert!(run(&mut database, sql).is_ok(), "{sql} with {options}");
            }
            assert_oblivious(|| database.tables.rollback(&mut database.ledger)).unwrap();
        }
        database.settings.pad = padded;
        assert!(run(&mut database, "UPDATE t SET n = 'y' WHERE id < 11").is_err());
        database.settings.pad = None;
        assert!(run(&mut database, "DELETE FROM t WHERE id > 9").is_ok());
        assert!(assert_oblivious(|| database.tables.purge(&mut database.ledger)).unwrap());
        assert_oblivious(|| (database.tables.status(), database.tables.save().unwrap()));
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn validating_cells_and_bounding_padding_are_oblivious() {
    let mut database = visits(2000, false);
    for sql in [
        "CREATE TABLE v (a VARCHAR(21) DEFAULT 'é', b CHAR(3), c DATE, d TIMESTAMP, e NUMERIC(9,2), f BOOL)",
        "INSERT INTO v VALUES ('naïve 世界', 'a', '2024-01-01', '2024-01-01 12:00', 1.5, true)",
        "INSERT INTO v SELECT * FROM v",
        "UPDATE v SET a = a, b = b, c = c, d = d, e = e, f = f",
    ] {
        assert!(run(&mut database, sql).is_ok(), "{sql}");
    }
    let mut planned = database.plan("INSERT INTO v (a) VALUES ('x')").unwrap();
    planned.parameters[1] = 0xff;
    assert!(
        assert_oblivious(|| database.execute(&planned.statement, &planned.parameters)).is_err()
    );

    database.settings.pad = Some(2000);
    assert!(run(&mut database, "INSERT INTO v (a) SELECT note FROM t WHERE id < 5").is_ok());
    assert_oblivious(|| database.tables.set_max_pad(1, &mut database.ledger)).unwrap();
}

#[test]
#[ignore = "needs Valgrind"]
fn size_classes_are_oblivious() {
    let mut database = visits(4500, false);
    database.settings = Settings::default();
    for sql in [
        "SELECT note FROM t WHERE ward = 3",
        "SELECT ward, COUNT(*) FROM t WHERE id > 9 GROUP BY ward",
        "SELECT a.id FROM t a JOIN t b ON a.id = b.ward WHERE b.id < 9",
        "SELECT a.id FROM t a LEFT JOIN t b ON b.id < 2 WHERE a.id < 3",
        "UPDATE t SET note = 'x' WHERE ward = 3",
        "ALTER TABLE t ADD PRIMARY KEY (id)",
        "SELECT a.note FROM t a JOIN t b ON a.id = b.ward WHERE b.id IN (1, -1)",
        "SELECT MAX(b.note) FROM t a LEFT JOIN t b ON b.id = a.ward AND b.cost < a.cost",
        "CREATE INDEX ON t (cost)",
        "CREATE INDEX ON t (note)",
        "SELECT id FROM t WHERE note = 'n7'",
        "SELECT id FROM t WHERE note IN ('n7', 'n7', 'none')",
        "SELECT b.note FROM t a JOIN t b ON b.id = a.ward WHERE a.id = 17",
        "SELECT b.id FROM t a LEFT JOIN t b ON b.note = a.note AND b.cost > 1 WHERE a.id IN (3, -3)",
        "SELECT EXISTS (SELECT 1 FROM t b WHERE b.id = a.ward) FROM t a WHERE a.id = 5",
        "UPDATE t SET note = (SELECT MAX(b.note) FROM t b WHERE b.id < t.id) WHERE id = 9",
        "DELETE FROM t WHERE id = -1",
        "INSERT INTO t (id) SELECT -1 - id FROM t WHERE id < 5",
        "DELETE FROM t WHERE id > 20",
        "DELETE FROM t",
        "CREATE TABLE few (a INT)",
        "INSERT INTO few VALUES (1), (1), (2)",
        "CREATE INDEX ON few (a)",
        "SELECT a, COUNT(*) FROM few WHERE a = 1 GROUP BY a",
        "DELETE FROM few WHERE a = 1",
    ] {
        assert!(run(&mut database, sql).is_ok(), "{sql}");
    }
}

#[test]
#[ignore = "needs Valgrind"]
fn alterations_conflicts_sequences_and_cascades_are_oblivious() {
    let mut database = visits(300, false);
    database.settings = Settings::default();
    database.tables.begin();
    for (sql, succeeds) in [
        (
            "ALTER TABLE t ADD PRIMARY KEY (id), ADD n SERIAL, ALTER note TYPE VARCHAR(40), ADD CHECK (note <> 'x')",
            true,
        ),
        ("ALTER TABLE t ALTER cost TYPE INT USING cost * 2, ADD UNIQUE (n, note)", true),
        ("ALTER TABLE t ALTER note TYPE VARCHAR(2)", false),
        ("UPDATE t SET note = note || ' and a good deal more' WHERE id = 3 RETURNING n", true),
        ("UPDATE t SET note = 'x' WHERE id = 3", false),
        ("SELECT id FROM t WHERE n = 5 AND note = 'n4'", true),
        ("INSERT INTO t (id) VALUES (1), (-1), (-1) ON CONFLICT DO NOTHING RETURNING *", true),
        (
            "INSERT INTO t (id) SELECT id * 2 FROM t ON CONFLICT (id) DO UPDATE SET ward = t.ward + 1 WHERE t.id > 9",
            true,
        ),
        ("SELECT nextval('t_n_seq'), setval('t_n_seq', 9000), currval('t_n_seq')", true),
        ("CREATE TABLE c AS SELECT id, id AS up, ward AS other FROM t WHERE id < 50", true),
        (
            "ALTER TABLE c ADD UNIQUE (id), ADD FOREIGN KEY (id) REFERENCES t ON DELETE CASCADE",
            true,
        ),
        ("ALTER TABLE c ADD FOREIGN KEY (up) REFERENCES c (id) ON DELETE CASCADE", true),
        (
            "ALTER TABLE c ADD FOREIGN KEY (other) REFERENCES t ON DELETE SET NULL INITIALLY DEFERRED",
            true,
        ),
        ("DELETE FROM t USING c WHERE t.id = c.id AND c.id < 3 RETURNING c.up", true),
        ("UPDATE c SET other = -5 WHERE id = 9", true),
        ("SET CONSTRAINTS ALL IMMEDIATE", false),
        ("TRUNCATE c", true),
    ] {
        assert_eq!(run(&mut database, sql).is_ok(), succeeds, "{sql}");
    }
    assert_oblivious(|| database.tables.commit(&mut database.ledger)).unwrap();
}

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

#[test]
#[ignore = "needs Valgrind"]
fn control_a_branch_on_a_result_is_caught() {
    let outcome = run(&mut visits(100, true), "SELECT ward FROM t WHERE id = 42");
    let Ok(Outcome::Rows { mut rows, .. }) = outcome else { panic!("the query failed") };
    let ward = smuggle(&rows.to_buffer().unwrap())[1];
    assert_leaks(|| (0..ward).for_each(|step| _ = black_box(step)));
}
