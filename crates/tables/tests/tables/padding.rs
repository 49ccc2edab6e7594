use oubliette_primitives::Stop;
use oubliette_testkit::Access;

use crate::changes::outcome_of;
use crate::database::Database;
use crate::write_traces::{KEY, STORAGES, notes, seen, without_paths};

/// All that the host sees of the life of a table that starts with so many `rows`.
fn life(options: &str, rows: u64) -> Vec<Access> {
    let mut database = notes(KEY, options, rows);
    let listed = Vec::from_iter((0..1 + rows % 16).map(|id| format!("({}, 'x')", 5000 + id)));
    let listed = format!("INSERT INTO t VALUES {}", listed.join(", "));
    for in_transaction in [true, false] {
        if in_transaction {
            database.tables.begin();
        }
        for sql in [
            &listed,
            "UPDATE t SET id = -1 WHERE id = 100",
            "DELETE FROM t WHERE id = 101",
            "SELECT note FROM t WHERE id = 102",
            "SELECT * FROM t",
            "UPDATE t SET note = 'y' WHERE id < 50",
            "INSERT INTO t SELECT id + 2000, note FROM t WHERE id < 200",
            "CREATE INDEX ON t (note)",
            "DELETE FROM t WHERE note = 'y'",
            "SELECT COUNT(*) FROM t WHERE note = 'x'",
            "ALTER TABLE t ADD UNIQUE (id, note)",
        ] {
            database.rows(sql);
        }
        database.tables.rollback(&mut database.ledger).unwrap();
    }
    database.tables.save().unwrap();
    without_paths(database.space.take())
}

#[test]
fn a_padded_table_looks_the_same_however_many_rows_it_has() {
    for storage in STORAGES {
        let options = format!("{storage}, pad = 1100");
        assert!(life(&options, 0) == life(&options, 713), "{storage}");
    }
}

#[test]
fn control_a_table_without_padding_shows_its_rows() {
    assert!(life(STORAGES[0], 16) != life(STORAGES[0], 32));
}

#[test]
fn outgrowing_the_padding_fails_and_changes_nothing() {
    for storage in STORAGES {
        let mut database = notes(KEY, &format!("{storage}, pad = 5"), 4);
        let schema = database.tables.schemas().remove(0);
        let failure = database.load(&schema, (10..20).map(|id| format!("{id},x"))).unwrap_err();
        assert_eq!(failure.message, "table \"t\" would outgrow its padding of 5 rows");
        for (sql, outcome, ids) in [
            ("INSERT INTO t VALUES (7, 'x'), (8, 'x')", "54000", "0 1 2 3"),
            ("INSERT INTO t SELECT id + 10, note FROM t", "54000", "0 1 2 3"),
            ("INSERT INTO t VALUES (7, 'x')", "1", "0 1 2 3 7"),
            ("INSERT INTO t VALUES (4 + 4, 'x')", "54000", "0 1 2 3 7"),
            ("DELETE FROM t WHERE id < 2", "2", "2 3 7"),
            ("INSERT INTO t SELECT id + 10, note FROM t WHERE id > 2", "2", "2 3 7 13 17"),
        ] {
            assert_eq!(outcome_of(&mut database, sql), outcome, "{sql}");
            database = database.restart(Stop::Clean, 2);
            assert_eq!(database.rows("SELECT id FROM t ORDER BY id").join(" "), ids, "{sql}");
            assert_eq!(database.tables.status()[0].rows, ids.split(' ').count() as u64);
        }
    }
}

#[test]
fn filler_and_free_slots_neither_break_nor_satisfy_a_constraint() {
    let mut database = Database::new(
        "CREATE TABLE p (id INT PRIMARY KEY) WITH (pad = 40, storage = 'indexed');
         CREATE TABLE c (id INT NOT NULL REFERENCES p, n INT UNIQUE) WITH (pad = 40, storage = 'flat');
         INSERT INTO p VALUES (1), (2)",
    );
    for (sql, outcome) in [
        ("INSERT INTO c VALUES (0, 0)", "23503"),
        ("INSERT INTO c VALUES (1, 0), (2, 1)", "2"),
        ("DELETE FROM p WHERE id = 2", "23503"),
        ("DELETE FROM c WHERE n = 1", "1"),
        ("DELETE FROM p WHERE id = 2", "1"),
        ("INSERT INTO c VALUES (2, 5)", "23503"),
        ("UPDATE c SET n = 1", "1"),
        ("ALTER TABLE c ADD PRIMARY KEY (id, n)", "0"),
    ] {
        assert_eq!(outcome_of(&mut database, sql), outcome, "{sql}");
    }
}

#[test]
fn a_padded_statement_hides_how_many_rows_it_changes_in_any_table() {
    for storage in STORAGES {
        let trace = |pad, below: u64| {
            let mut database = notes(KEY, storage, 1000);
            database.settings.pad = pad;
            without_paths(seen(&mut database, |database| {
                for sql in [
                    "UPDATE t SET note = 'x' WHERE id < ?",
                    "INSERT INTO t SELECT id + 1000, note FROM t WHERE id < ?",
                    "DELETE FROM t WHERE id < ?",
                ] {
                    let changed = database.rows(&sql.replace('?', &below.to_string()));
                    assert_eq!(changed, [below.to_string()]);
                }
            }))
        };
        assert!(trace(Some(10), 0) == trace(Some(10), 10), "{storage}");
        assert!(trace(None, 9) != trace(None, 10), "the control: without padding it shows");
    }
}

/// What the host sees once a padded table with so many `rows` has been copied `times` into one that
/// has no padding, and `held` rows of its own.
fn after_copies(held: u64, rows: u64, times: u64) -> Vec<Access> {
    let mut database = notes("INT", "pad = 3000", rows);
    database.rows("CREATE TABLE z (id INT)");
    let schema = database.tables.schemas().into_iter().find(|schema| schema.name == "z").unwrap();
    database.load(&schema, (0..held).map(|id| id.to_string())).unwrap();
    seen(&mut database, |database| {
        (0..times).for_each(|_| _ = database.rows("INSERT INTO z SELECT id FROM t"));
        database.rows("INSERT INTO z VALUES (0)");
        let count = held + rows * times + 1;
        assert_eq!(database.rows("SELECT COUNT(*) FROM z"), [count.to_string()]);
    })
}

#[test]
fn a_padded_insert_shows_no_more_than_its_padding_at_later_writes() {
    for held in [0, 1500] {
        assert!(after_copies(held, 3, 1) == after_copies(held, 2900, 1), "{held}");
    }
    assert!(after_copies(0, 3, 4) == after_copies(0, 1000, 4), "both fit one padding");
    assert!(after_copies(0, 3, 4) != after_copies(0, 2900, 4), "the control: more shows, rounded");
}

#[test]
fn padded_writes_show_no_row_count_however_many_they_are() {
    for pad in [None, Some(3000)] {
        let trace = |rows| {
            let mut database = notes("INT", "pad = 3000", rows);
            database.rows("CREATE TABLE z (id INT)");
            database.settings.pad = pad;
            seen(&mut database, |database| {
                (0..6).for_each(|_| _ = database.rows("INSERT INTO z SELECT id FROM t"));
                database.rows("DELETE FROM z WHERE id IN (SELECT id FROM t WHERE id < 2)");
            })
        };
        assert!(trace(3) == trace(2900), "{pad:?}");
    }
}
