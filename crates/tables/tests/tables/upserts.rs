//! Conflicts, cascades, sequences and keys of several columns agree with plain models, and hide
//! which rows they meet.

use std::collections::BTreeMap;

use oubliette_primitives::Stop;
use oubliette_primitives::rand_core::Rng;
use oubliette_protocol::Settings;
use oubliette_testkit::random;

use crate::changes::outcome_of;
use crate::database::Database;
use crate::write_traces::{KEY, STORAGES, alike, copied, notes, seen, without_paths};

fn with_classes(script: &str) -> Database {
    Database { settings: Settings::default(), ..Database::new(script) }
}

#[test]
fn conflicts_are_settled_as_if_row_by_row() {
    for (seed, storage) in (0..).zip(STORAGES) {
        let mut database = with_classes(&format!(
            "CREATE TABLE t (a INT PRIMARY KEY, b INT UNIQUE, n INT DEFAULT 0) WITH ({storage})"
        ));
        let (mut dice, mut model) = (random(seed), BTreeMap::<u64, (u64, u64)>::new());
        for round in 0..24 {
            let rows =
                (0..[1, 5, 40][round % 3]).map(|_| (dice.next_u64() % 150, dice.next_u64() % 150));
            let (mut rows, mut count) = (Vec::from_iter(rows), 0);
            let action = if round % 2 == 0 {
                "DO NOTHING"
            } else {
                "(a) DO UPDATE SET n = t.n + 1 WHERE t.n < 2"
            };
            if round % 2 == 1 {
                rows =
                    Vec::from_iter(BTreeMap::from_iter(rows.iter().map(|&(a, _)| (a, 1000 + a))));
            }
            for &(a, b) in &rows {
                let is_taken = model.values().any(|row| row.0 == b);
                match model.get_mut(&a) {
                    Some(row) if round % 2 == 1 && row.1 < 2 => row.1 += 1,
                    None if !is_taken => _ = model.insert(a, (b, 0)),
                    _ => continue,
                }
                count += 1;
            }
            let values = Vec::from_iter(rows.iter().map(|(a, b)| format!("({a}, {b})"))).join(", ");
            let sql = format!("INSERT INTO t (a, b) VALUES {values} ON CONFLICT {action}");
            assert_eq!(database.rows(&sql), [count.to_string()], "{sql}");
            let expected = Vec::from_iter(model.iter().map(|(a, (b, n))| format!("{a},{b},{n}")));
            assert_eq!(database.rows("SELECT * FROM t ORDER BY a"), expected, "{sql}");
        }
    }
}

#[test]
fn the_host_does_not_learn_which_rows_conflict() {
    for storage in STORAGES {
        let mut database = Database { settings: Settings::default(), ..notes(KEY, storage, 300) };
        for action in
            ["DO NOTHING", "(id) DO UPDATE SET note = excluded.note WHERE t.id > 5 RETURNING *"]
        {
            let sql = format!("INSERT INTO t VALUES ? ON CONFLICT {action}");
            assert!(
                alike(&mut database, &sql, ["(1, 'a'), (7, 'b')", "(-1, 'a'), (-7, 'b')"]),
                "{sql}"
            );
            assert!(!alike(&mut database, &sql, ["(1, 'a'), (7, 'b')", "(1, 'a')"]), "the control");
        }
    }
}

#[test]
fn a_sequence_hides_whether_it_is_drawn_from() {
    let mut database =
        with_classes("CREATE TABLE t (id SERIAL PRIMARY KEY, a INT); INSERT INTO t (a) VALUES (1)");
    assert!(alike(&mut database, "INSERT INTO t VALUES (?, 2) RETURNING id", ["DEFAULT", "77"]));
    assert!(alike(&mut database, "SELECT setval('t_id_seq', ?)", ["1, false", "500, true"]));
}

/// A table `t` of 40 rows, to each of which so many rows of `c` refer as its `id` says.
fn family(rule: &str, storage: &str) -> Database {
    let mut database = Database { settings: Settings::default(), ..notes(KEY, storage, 40) };
    database.rows(&format!(
        "CREATE TABLE c (k INT PRIMARY KEY, t INT REFERENCES t {rule}) WITH ({storage})"
    ));
    database.rows("INSERT INTO c SELECT a.id * 100 + b.id, a.id FROM t a JOIN t b ON b.id < a.id");
    database
}

#[test]
fn a_cascade_reaches_every_row_and_hides_how_many() {
    for storage in STORAGES {
        for (rule, rows) in [("ON DELETE CASCADE", "66,66"), ("ON DELETE SET NULL", "780,66")] {
            let mut database = family(rule, storage);
            assert!(alike(&mut database, "DELETE FROM t WHERE id = ?", ["-1", "39"]), "{rule}");
            assert!(alike(&mut database, "DELETE FROM t WHERE id > ?", ["38", "3"]), "{rule}");
            database.rows("DELETE FROM t WHERE id = 12");
            database.rows("DELETE FROM t WHERE id > 12");
            assert_eq!(database.rows("SELECT COUNT(*), COUNT(t) FROM c"), [rows]);
        }
    }
}

#[test]
fn a_cascade_by_an_index_follows_a_chain_to_its_end() {
    let mut database =
        with_classes("CREATE TABLE t (id INT PRIMARY KEY, up INT REFERENCES t ON DELETE CASCADE)");
    let rows = (0..3000).map(|id| {
        format!("{id},{}", if id % 20 == 0 { String::new() } else { (id - 1).to_string() })
    });
    database.load(&database.tables.schemas()[0], rows).unwrap();
    database.rows("CREATE INDEX ON t (up)");
    assert_eq!(database.rows("DELETE FROM t WHERE id = 42"), ["1"]);
    assert_eq!(database.rows("SELECT COUNT(*), MAX(id) FROM t WHERE id < 60"), ["42,41"]);
}

#[test]
fn a_padded_cascade_hides_its_depth_and_fails_past_sixteen_steps() {
    for (options, pad, hides) in
        [("WITH (pad = 30)", None, true), ("", Some(1), true), ("", None, false)]
    {
        let mut database = with_classes(&format!(
            "CREATE TABLE t (id INT PRIMARY KEY, up INT REFERENCES t ON DELETE CASCADE) {options};
             INSERT INTO t SELECT n, NULLIF(n - 1, 0) FROM generate_series(1, 20) n"
        ));
        database.settings.pad = pad;
        assert_eq!(alike(&mut database, "DELETE FROM t WHERE id = ?", ["20", "4"]), hides);
        if hides {
            assert_eq!(outcome_of(&mut database, "DELETE FROM t WHERE id = 3"), "54000");
            assert_eq!(database.rows("SELECT COUNT(*) FROM t"), ["20"]);
        }
        database.rows("DELETE FROM t WHERE id = 4");
        assert_eq!(database.rows("SELECT COUNT(*) FROM t"), ["3"]);
    }
}

#[test]
fn a_cascade_stays_padded_beyond_a_padded_table() {
    let mut database = with_classes(
        "CREATE TABLE a (id INT PRIMARY KEY);
         CREATE TABLE b (id INT PRIMARY KEY REFERENCES a ON DELETE CASCADE) WITH (pad = 4);
         CREATE TABLE c (id INT REFERENCES b ON DELETE CASCADE);
         INSERT INTO a VALUES (1), (2);
         INSERT INTO b VALUES (1);
         INSERT INTO c SELECT 1 FROM generate_series(1, 4200)",
    );
    assert!(alike(&mut database, "DELETE FROM a WHERE id = ?", ["1", "2"]));
}

#[test]
fn rows_that_can_be_rolled_back_do_not_count_the_children_of_a_key() {
    let mut database = with_classes(
        "CREATE TABLE p (id INT PRIMARY KEY);
         CREATE TABLE c (p INT REFERENCES p ON DELETE CASCADE, note TEXT);
         INSERT INTO p VALUES (0), (1), (2);
         INSERT INTO c SELECT n / 4096, '' FROM generate_series(0, 8190) n",
    );
    // The first parent has 4,096 children and the second one fewer, so one more child parts them.
    let mut are_alike = |insert: &str, commits: bool| {
        let [a, b] = ["0", "1"].map(|parent| {
            let mut process = database.restart(Stop::Clean, 2);
            process.tables.begin();
            process.rows(&insert.replace('?', parent));
            if commits {
                process.tables.commit(&mut process.ledger).unwrap();
            }
            let delete = format!("DELETE FROM p WHERE id = {parent}");
            without_paths(seen(&mut process, |process| process.rows(&delete)))
        });
        a == b
    };
    let insert = "INSERT INTO c VALUES (?, ''), (2, '')";
    assert!(are_alike(insert, false));
    assert!(are_alike("INSERT INTO c VALUES (?, 'a note that widens it'), (2, '')", false));
    assert!(!are_alike(insert, true), "the control: committed rows show their class");
}

#[test]
fn a_deferred_key_hides_that_it_was_broken_in_between() {
    let traces = [7, 77].map(|parent| {
        let mut database = family("DEFERRABLE INITIALLY DEFERRED", STORAGES[0]);
        seen(&mut database, |database| {
            database.tables.begin();
            database.rows(&format!("INSERT INTO c VALUES (-1, {parent})"));
            database.rows("INSERT INTO t VALUES (77, 'late')");
            database.tables.commit(&mut database.ledger).unwrap();
        })
    });
    assert!(traces[0] == traces[1]);
}

#[test]
fn a_key_of_several_columns_is_checked_and_found_without_a_scan() {
    let costs = [2000, 32_000].map(|rows| {
        let mut database =
            with_classes("CREATE TABLE t (a INT, b TEXT, c INT, PRIMARY KEY (a, b))");
        database
            .load(
                &database.tables.schemas()[0],
                (0..rows).map(|at| format!("{},b{at},{at}", at % 2)),
            )
            .unwrap();
        copied(&seen(&mut database, |database| {
            assert_eq!(database.rows("INSERT INTO t VALUES (0, 'b1', -1)"), ["1"]);
            assert!(database.try_rows("INSERT INTO t VALUES (1, 'b1', -1)").is_err());
            assert_eq!(database.rows("SELECT c FROM t WHERE b = 'b7' AND a = 1"), ["7"]);
            assert!(database.rows("SELECT c FROM t WHERE a = 0 AND b = 'b7'").is_empty());
        }))
    });
    assert!(costs[1] < 3 * costs[0], "{costs:?}");
}
