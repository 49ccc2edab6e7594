//! Tables are altered, widened and brought back whole, and the host learns only their new shape.

use oubliette_primitives::Stop;
use oubliette_primitives::rand_core::Rng;
use oubliette_protocol::message::Savepoint;
use oubliette_protocol::{Settings, SqlState, Type};
use oubliette_testkit::random;

use crate::changes::outcome_of;
use crate::database::Database;
use crate::write_traces::{KEY, STORAGES, alike, notes};

fn sorted(database: &mut Database, sql: &str) -> Vec<String> {
    let mut rows = database.rows(sql);
    rows.sort();
    rows
}

#[test]
fn text_is_as_wide_as_its_longest_value() {
    let mut database =
        Database::new("CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b VARCHAR(20), c CHAR(2))");
    let widths = |database: &Database| database.tables.schemas()[0].types()[1..].to_vec();
    assert_eq!(widths(&database), [Type::Varchar(16), Type::Varchar(16), Type::Char(2)]);
    database.rows(&format!(
        "INSERT INTO t VALUES (1, '{}', '{}', 'é')",
        "a".repeat(17),
        "世".repeat(20)
    ));
    assert_eq!(widths(&database), [Type::Varchar(32), Type::Varchar(64), Type::Char(2)]);
    database.rows("UPDATE t SET a = a || a, c = 'éé'");
    assert_eq!(widths(&database), [Type::Varchar(64), Type::Varchar(64), Type::Char(8)]);
    database.rows(&format!("INSERT INTO t (id, a) VALUES (2, '{}')", "a".repeat(32 << 10)));
    let mut database = database.restart(Stop::Unclean, 2);
    assert_eq!(database.rows("SELECT LENGTH(a), c FROM t ORDER BY id"), ["34,éé", "32768,"]);
    let failure = database.try_rows("UPDATE t SET b = b || 'x'").unwrap_err();
    assert_eq!(failure.state, SqlState::STRING_TOO_LONG);
}

#[test]
fn a_failed_write_and_a_fixed_table_widen_nothing() {
    let long = "x".repeat(300);
    for (options, id) in [("", 1), ("WITH (text_width = 20)", 2), ("WITH (pad = 9)", 2)] {
        let create = format!("CREATE TABLE t (id INT PRIMARY KEY, a TEXT) {options}");
        let mut database = Database::new(&format!("{create}; INSERT INTO t VALUES (1, 'a')"));
        let before = database.tables.schemas();
        for value in
            [format!("VALUES ({id}, '{long}')"), format!("SELECT {id}, a || '{long}' FROM t")]
        {
            assert!(database.try_rows(&format!("INSERT INTO t {value}")).is_err());
            assert_eq!(
                (database.tables.schemas(), database.rows("SELECT * FROM t")),
                (before.clone(), vec!["1,a".into()])
            );
        }
    }
}

#[test]
fn widening_shows_the_new_width_and_not_the_value_or_its_row() {
    for storage in STORAGES {
        let mut database = notes(KEY, storage, 100);
        database.settings = Settings::default();
        database.rows("ALTER TABLE t ALTER note TYPE TEXT");
        let [a, b, c] = [17, 29, 40].map(|len| format!("'{}'", "x".repeat(len)));
        let (first, last) = (format!("{a} WHERE id = 0"), format!("{b} WHERE id = 99"));
        assert!(alike(&mut database, "UPDATE t SET note = note || ?", [&first, &last]));
        assert!(!alike(&mut database, "UPDATE t SET note = note || ?", [&a, &c]), "the control");
        assert!(alike(&mut database, "SELECT id FROM t WHERE note = ?", ["''", &c]));
    }
}

#[test]
fn a_write_that_fails_shows_nothing_of_the_width_that_it_needed() {
    for storage in STORAGES {
        let mut database = notes(KEY, storage, 100);
        database.settings = Settings::default();
        database.rows("ALTER TABLE t ALTER note TYPE TEXT, ADD CHECK (id >= 0)");
        database.rows("CREATE TABLE c (id INT REFERENCES t)");
        database.rows("INSERT INTO c VALUES (2)");
        let long = format!("'{}'", "x".repeat(100));
        for (sql, state) in [
            ("INSERT INTO t SELECT 1, note || ? FROM t WHERE id = 2", "23505"),
            ("UPDATE t SET id = 1, note = note || ? WHERE id = 3", "23505"),
            ("UPDATE t SET id = -1, note = note || ? WHERE id = 3", "23514"),
            ("UPDATE t SET id = NULL, note = note || ? WHERE id = 3", "23502"),
            ("UPDATE t SET id = 500, note = note || ? WHERE id = 2", "23503"),
            ("UPDATE t SET note = note || ? WHERE id = 0 RETURNING 1 / id", "22000"),
            (
                "INSERT INTO t VALUES (3, '') ON CONFLICT (id) DO UPDATE SET id = 1, note = t.note || ?",
                "23505",
            ),
        ] {
            assert!(alike(&mut database, sql, ["'x'", &long]), "{storage}: {sql}");
            assert_eq!(outcome_of(&mut database, &sql.replace('?', &long)), state, "{sql}");
        }
    }
}

#[test]
fn keys_that_are_longer_than_their_column_is_wide_are_told_apart() {
    for (storage, rows) in STORAGES.into_iter().flat_map(|it| [(it, 2), (it, 40)]) {
        let mut database = Database::new(&format!(
            "CREATE TABLE p (k TEXT PRIMARY KEY, up TEXT REFERENCES p) WITH ({storage});
             CREATE TABLE c (k TEXT REFERENCES p) WITH ({storage});
             INSERT INTO p VALUES ('sixteen bytes ok', NULL);
             INSERT INTO c VALUES ('sixteen bytes ok')"
        ));
        let from = format!("FROM p, generate_series(1, {rows}) n WHERE length(k) = 16");
        for (sql, outcome) in [
            ("INSERT INTO c SELECT k || n ?", "23503"),
            ("INSERT INTO p SELECT k || LEAST(n, 1), NULL ?", "23505"),
            ("INSERT INTO p SELECT k || CASE n WHEN 1 THEN '' ELSE n::text END, NULL ?", "23505"),
            ("INSERT INTO p SELECT k || n, k || (n + 1) ?", "23503"),
            ("UPDATE p SET k = k || 'x'", "23503"),
            ("UPDATE p SET k = k || ''", "1"),
            ("INSERT INTO p SELECT k || n, k || 1 ?", &rows.to_string()),
            ("INSERT INTO c SELECT k || n ?", &rows.to_string()),
        ] {
            let sql = sql.replace('?', &from);
            assert_eq!(outcome_of(&mut database, &sql), outcome, "{storage}: {sql}");
        }
    }
}

#[test]
fn definitions_show_none_of_their_literals() {
    let mut database = notes(KEY, STORAGES[2], 100);
    for (sql, fillings) in [
        ("ALTER TABLE t ADD x INT DEFAULT ?", ["1", "NULL"]),
        ("ALTER TABLE t ADD CHECK (id > ?)", ["-1", "-99999"]),
        ("ALTER TABLE t ADD CHECK (id <> ?)", ["0", "99"]),
        ("ALTER TABLE t ALTER id TYPE BIGINT USING id * ?", ["1", "-7"]),
        ("CREATE TABLE u AS SELECT * FROM t WHERE note < ?", ["'a'", "'n5'"]),
    ] {
        database.settings = Settings::default();
        assert!(alike(&mut database, sql, fillings), "{sql}");
    }
    let [a, b] = ["1", "123456"].map(|it| {
        database.plan(&format!("CREATE VIEW v AS SELECT id FROM t WHERE id > {it}")).unwrap()
    });
    assert_eq!((a.statement, a.parameters.len()), (b.statement, b.parameters.len()));
}

/// The model is the rows and the schema as they were when each savepoint was made.
#[test]
fn going_back_to_a_savepoint_brings_back_the_rows_and_the_schema() {
    for (seed, storage) in (0..9).zip(STORAGES.into_iter().cycle()) {
        let (mut database, mut dice, mut marks) =
            (notes(KEY, storage, 150), random(seed), Vec::new());
        database.settings.exact_counts = seed % 2 == 0;
        let state = |database: &mut Database| {
            let by_key = database.rows("SELECT * FROM t WHERE id IN (3, 7, 200)").len();
            (database.tables.schemas(), sorted(database, "SELECT * FROM t"), by_key)
        };
        let first = state(&mut database);
        database.tables.begin();
        for step in 0..60 {
            let (choice, id) = (dice.next_u64() % 16, dice.next_u64() % 12);
            let kept = dice.next_u64() as usize % marks.len().max(1);
            let sql = match choice {
                0..3 => {
                    marks.push(state(&mut database));
                    database.tables.savepoint(Savepoint::Add, &mut database.ledger).unwrap();
                    continue;
                }
                3 | 4 if !marks.is_empty() => {
                    database
                        .tables
                        .savepoint(Savepoint::RollBack(kept), &mut database.ledger)
                        .unwrap();
                    assert_eq!(
                        state(&mut database),
                        marks.split_off(kept)[0],
                        "seed {seed}, step {step}"
                    );
                    continue;
                }
                5 => {
                    database
                        .tables
                        .savepoint(Savepoint::Release(kept), &mut database.ledger)
                        .unwrap();
                    marks.truncate(kept);
                    continue;
                }
                6 | 7 => format!("INSERT INTO t (id) VALUES ({}) ON CONFLICT DO NOTHING", 195 + id),
                8 => format!("DELETE FROM t WHERE id = {}", [id, 195 + id][step % 2]),
                9 => format!("DELETE FROM t WHERE id % 12 = {id}"),
                10 => format!("UPDATE t SET note = 'a longer note, {step:05}' WHERE id = {id}"),
                11 => format!("ALTER TABLE t ADD c{step} INT DEFAULT {step}"),
                12 => format!("CREATE INDEX i{step} ON t (note, id)"),
                13 if id < 3 => "TRUNCATE t".into(),
                _ => {
                    format!("UPDATE t SET note = 's{step}' WHERE id = {}", [id, 195 + id][step % 2])
                }
            };
            database.rows(&sql);
        }
        database.tables.rollback(&mut database.ledger).unwrap();
        assert_eq!(state(&mut database.restart(Stop::Clean, 3)), first, "seed {seed}");
    }
}

#[test]
fn definitions_outlast_a_restart() {
    let mut database = Database::new(
        "CREATE TABLE p (id SERIAL PRIMARY KEY, n TEXT DEFAULT 'x' CHECK (n <> 'bad'), m INT DEFAULT 1 + 2);
         CREATE TABLE c (p INT REFERENCES p ON DELETE CASCADE DEFERRABLE, q INT, UNIQUE (p, q));
         CREATE INDEX again ON c (p DESC, q);
         CREATE VIEW v AS SELECT id, n, m FROM p WHERE id > 1;
         INSERT INTO p DEFAULT VALUES",
    );
    let mut copy = database.restart(Stop::Unclean, 2);
    assert_eq!(copy.tables.schemas(), database.tables.schemas());
    assert_eq!(copy.rows("INSERT INTO p DEFAULT VALUES RETURNING *"), copy.rows("SELECT * FROM v"));
    assert_eq!(copy.rows("SELECT * FROM v"), ["2,x,3"]);
    assert_eq!(
        copy.try_rows("UPDATE p SET n = 'bad'").unwrap_err().state,
        SqlState::CHECK_VIOLATION
    );
}

#[test]
fn a_deleted_row_comes_back_though_an_insert_that_was_undone_had_taken_its_slot() {
    for storage in STORAGES {
        let mut database = notes(KEY, storage, 2);
        let before = sorted(&mut database, "SELECT * FROM t");
        database.tables.begin();
        database.rows("DELETE FROM t");
        for _ in 0..2 {
            database.tables.savepoint(Savepoint::Add, &mut database.ledger).unwrap();
        }
        database.rows("INSERT INTO t VALUES (7, 'undone')");
        database.tables.savepoint(Savepoint::RollBack(1), &mut database.ledger).unwrap();
        database.tables.rollback(&mut database.ledger).unwrap();
        assert_eq!(sorted(&mut database, "SELECT * FROM t"), before, "{storage}");
        assert_eq!(database.rows("SELECT note FROM t WHERE id = 0"), ["n0"]);
    }
}
