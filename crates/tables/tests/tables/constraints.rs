use std::collections::BTreeSet;

use oubliette_primitives::Stop;
use oubliette_primitives::rand_core::Rng;
use oubliette_protocol::SqlState;
use oubliette_testkit::random;

use crate::changes::outcome_of;
use crate::database::Database;

/// Runs lines of `statement => outcome`, with a restart after each.
#[track_caller]
fn script(lines: &str) -> Database {
    let mut database = Database::new("SELECT 1");
    for (seed, line) in (0..).zip(lines.lines()) {
        let (sql, outcome) = line.split_once("=>").unwrap_or((line, "0"));
        assert_eq!(outcome_of(&mut database, sql), outcome.trim(), "{sql}");
        database = database.restart(Stop::Clean, seed);
    }
    database
}

#[test]
fn defaults_fill_what_is_left_out_and_not_null_refuses_null() {
    let mut database = script(
        "CREATE TABLE p (a INT NOT NULL, b NUMERIC(3,1) DEFAULT -1.25, c TEXT NOT NULL DEFAULT 'x')
         INSERT INTO p (a) VALUES (1) => 1
         INSERT INTO p VALUES (1 + 1, DEFAULT, 'y'), (3, NULL, DEFAULT) => 2
         INSERT INTO p (a, b) SELECT a + 3, 0 FROM p WHERE a = 1 => 1
         INSERT INTO p DEFAULT VALUES => 23502
         INSERT INTO p VALUES (5, 5, 'v'), (6, 6, NULL) => 23502
         UPDATE p SET a = b => 23502
         UPDATE p SET a = 1 / 0 => 22000
         SELECT * FROM p ORDER BY a => 1,-1.3,x 2,-1.3,y 3,,x 4,0.0,x
         UPDATE p SET b = DEFAULT, c = DEFAULT => 4
         SELECT DISTINCT b, c FROM p => -1.3,x
         CREATE TABLE q (a SMALLINT DEFAULT 40000) => 22003
         CREATE TABLE q (a INT NULL NOT NULL) => 42601",
    );
    let schema = database.tables.schemas().remove(0);
    assert_eq!(database.load(&schema, ["8,,?".to_owned()]), Ok(1));
    assert_eq!(database.rows("SELECT * FROM p WHERE a = 8"), ["8,,x"]);
    let failure = database.load(&schema, ["9,,?".to_owned(), "9,,".to_owned()]).unwrap_err();
    assert_eq!(failure.message, r#"column "c" of "p" must not be NULL"#);

    let mut empty = Database::new("SELECT 1");
    database.rows("DROP TABLE p");
    assert!(database.tables.save().is_ok() && empty.tables.save().is_ok());
    assert_eq!(database.space.held_bytes(), empty.space.held_bytes());
}

#[test]
fn keys_refuse_repeats_but_not_nulls() {
    let mut database = script(
        "CREATE TABLE p (a INT PRIMARY KEY, b INT, c FLOAT8 CONSTRAINT one UNIQUE, UNIQUE (b, a))
         INSERT INTO p VALUES (1, 1, NULL), (2, 1, NULL), (3, NULL, 0) => 3
         INSERT INTO p VALUES (4, 4, 4), (1, 5, 5) => 23505
         INSERT INTO p VALUES (4, 4, 4), (4, 5, 5) => 23505
         INSERT INTO p VALUES (4, 4, '-0') => 23505
         INSERT INTO p VALUES (NULL, 4, 4) => 23502
         UPDATE p SET a = 2 WHERE a = 1 => 23505
         UPDATE p SET a = 4 - a => 3
         SELECT b FROM p WHERE a = 3 => 1
         SELECT b FROM p WHERE a = 3 AND b = 2 =>
         SELECT b FROM p WHERE a = NULL =>
         SELECT b FROM p WHERE c = NULL =>
         SELECT COUNT(*) FROM p WHERE a = 9 => 0
         INSERT INTO p SELECT a + 10, b, NULL FROM p WHERE a = 9 => 0
         CREATE UNIQUE INDEX by_b ON p (b) => 23505
         ALTER TABLE p ADD PRIMARY KEY (b) => 42P16
         ALTER TABLE p ADD CONSTRAINT one UNIQUE (b) => 42P07
         ALTER TABLE p ADD UNIQUE (b, b) => 42701
         DROP INDEX p_pkey => 2BP01
         ALTER TABLE p DROP CONSTRAINT p_pkey
         ALTER TABLE p DROP CONSTRAINT p_pkey => 42704
         ALTER TABLE p DROP CONSTRAINT IF EXISTS p_pkey
         INSERT INTO p VALUES (1, NULL, 7) => 1
         INSERT INTO p VALUES (2, 1, 8) => 23505
         DELETE FROM p WHERE a = 2 => 1
         ALTER TABLE p ADD PRIMARY KEY (b) => 23502
         CREATE INDEX plain ON p (b)
         CREATE UNIQUE INDEX by_b ON p (b)
         CREATE UNIQUE INDEX IF NOT EXISTS by_b ON p (b)
         DROP INDEX plain
         INSERT INTO p VALUES (9, 1, 9) => 23505
         DROP INDEX by_b
         INSERT INTO p VALUES (9, 1, 9) => 1",
    );
    let mut schema = database.tables.schemas().remove(0);
    assert_eq!(
        Vec::from_iter(schema.indexes.iter().map(|index| &*index.name)),
        ["one", "p_b_a_key"]
    );
    schema.constraints.clear();
    let failure = database.load(&schema, ["20,20,9".to_owned()]).unwrap_err();
    assert_eq!(failure.state, SqlState::UNIQUE_VIOLATION);
    assert_eq!(database.rows("SELECT COUNT(*) FROM p"), ["4"]);
}

#[test]
fn foreign_keys_hold_on_both_tables() {
    script(
        "CREATE TABLE p (a INT, b INT, PRIMARY KEY (a, b))
         CREATE TABLE c (x INT REFERENCES p) => 42830
         CREATE TABLE c (x INT REFERENCES p (a)) => 42830
         CREATE TABLE c (x INT REFERENCES nowhere) => 42P01
         CREATE TABLE c (x INT, y INT, FOREIGN KEY (y, x) REFERENCES p (b, a))
         INSERT INTO p VALUES (1, 2), (2, 2), (3, 4) => 3
         INSERT INTO c VALUES (1, 2), (9, NULL) => 2
         INSERT INTO c VALUES (2, 1) => 23503
         UPDATE c SET y = 4 => 23503
         DELETE FROM p WHERE a = 1 => 23503
         DELETE FROM p WHERE a = 3 => 1
         UPDATE p SET a = a + 1 => 23503
         UPDATE p SET a = 3 - a => 2
         ALTER TABLE c ADD CONSTRAINT firm FOREIGN KEY (x, y) REFERENCES p ON UPDATE RESTRICT
         UPDATE p SET a = 3 - a => 23503
         UPDATE p SET a = a => 2
         ALTER TABLE c ADD CONSTRAINT firm FOREIGN KEY (x, y) REFERENCES p => 42710
         ALTER TABLE c ADD FOREIGN KEY (y, x) REFERENCES p => 23503
         DROP TABLE p => 2BP01
         ALTER TABLE p DROP CONSTRAINT p_pkey => 2BP01
         ALTER TABLE c DROP CONSTRAINT firm
         ALTER TABLE c DROP CONSTRAINT c_y_x_fkey
         DROP TABLE p
         CREATE TABLE e (boss INT REFERENCES e ON DELETE RESTRICT, id INT PRIMARY KEY)
         INSERT INTO e VALUES (2, 1), (2, 2) => 2
         INSERT INTO e VALUES (4, 3) => 23503
         DELETE FROM e WHERE id = 2 => 23503
         UPDATE e SET id = id + 5, boss = boss + 5 => 2
         DELETE FROM e => 2
         DROP TABLE e",
    );
}

/// Rows of `id`, `boss` and `desk`.
type Model = Vec<[i64; 3]>;

/// The states with which a statement that leaves `rows` may fail.
fn faults(rows: &Model) -> Vec<SqlState> {
    let ids = BTreeSet::from_iter(rows.iter().map(|row| row[0]));
    let seats = BTreeSet::from_iter(rows.iter().map(|row| &row[1..]));
    let repeated = ids.len().min(seats.len()) < rows.len();
    let missing = rows.iter().any(|row| !ids.contains(&row[1]));
    let faults =
        [(repeated, SqlState::UNIQUE_VIOLATION), (missing, SqlState::FOREIGN_KEY_VIOLATION)];
    faults.into_iter().filter_map(|(found, state)| found.then_some(state)).collect()
}

fn values(rows: &[[i64; 3]]) -> Vec<String> {
    rows.iter().map(|[id, boss, desk]| format!("{id},{boss},{desk}")).collect()
}

#[test]
fn a_statement_fails_exactly_when_a_model_says_so_and_then_changes_nothing() {
    for (seed, rows, indexed) in [(1, 10, false), (2, 300, false), (3, 300, true)] {
        let mut database = Database::new(
            "CREATE TABLE e (id INT PRIMARY KEY, boss INT REFERENCES e, desk INT, UNIQUE (boss, desk))",
        );
        if indexed {
            database.rows("CREATE INDEX ON e (boss)");
        }
        let mut model = Model::from_iter((0..rows).map(|id| [id, id / 8, id]));
        let schema = database.tables.schemas().remove(0);
        database.load(&schema, values(&model)).unwrap();
        let mut rng = random(seed);
        let mut below = |bound: i64| (rng.next_u64() % bound as u64) as i64;
        let mut failures = 0;
        for step in 0..120 {
            let (low, span) = (below(rows + rows / 2), [0, 0, 2, rows / 12][below(4) as usize]);
            let (within, mut next) = (low..=low + span, model.clone());
            let condition = format!("WHERE id BETWEEN {low} AND {}", low + span);
            let sql = match below(4) {
                0 => {
                    next.retain(|row| !within.contains(&row[0]));
                    format!("DELETE FROM e {condition}")
                }
                1 => {
                    let (boss, desk) = (below(rows), below(rows));
                    next.extend(within.map(|id| [id, boss, desk + id - low]));
                    format!("INSERT INTO e VALUES ({})", values(&next[model.len()..]).join("), ("))
                }
                _ => {
                    let (column, by) = (below(3) as usize, [0, 1, -1, rows][below(4) as usize]);
                    let chosen = next.iter_mut().filter(|row| within.contains(&row[0]));
                    chosen.for_each(|row| row[column] += by);
                    let name = ["id", "boss", "desk"][column];
                    format!("UPDATE e SET {name} = {name} + {by} {condition}")
                }
            };
            let state = database.try_rows(&sql).err().map(|failure| failure.state);
            assert_eq!(state, faults(&next).first().copied(), "{seed}, {step}: {sql}");
            match state {
                Some(_) => failures += 1,
                None => model = next,
            }
            if step % 16 == 0 {
                database = database.restart(Stop::Unclean, step);
            }
            model.sort();
            assert_eq!(database.rows("SELECT * FROM e ORDER BY id"), values(&model));
            let found = Vec::from_iter(model.iter().copied().filter(|row| row[0] == low));
            assert_eq!(database.rows(&format!("SELECT * FROM e WHERE id = {low}")), values(&found));
        }
        assert!((10..110).contains(&failures), "{failures} statements failed");
    }
}
