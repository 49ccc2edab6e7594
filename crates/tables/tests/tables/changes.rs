use std::collections::BTreeSet;

use oubliette_primitives::Stop;
use oubliette_primitives::rand_core::Rng;
use oubliette_testkit::random;

use crate::database::{Database, visits};

#[test]
fn updates_and_deletes_give_the_rows_worked_out_by_hand() {
    let mut database = Database::new(
        "CREATE TABLE p (a INT, b INT, s VARCHAR(3));
         INSERT INTO p VALUES (1, 10, 'x'), (2, NULL, 'y'), (3, 30, NULL)",
    );
    for (sql, outcome, rows) in [
        ("UPDATE p SET a = b, b = a WHERE b > 0", "2", "2,,y 10,1,x 30,3,"),
        ("UPDATE p q SET (b, s) = (q.a / 4.0, 'z') WHERE a = 2", "1", "2,1,z 10,1,x 30,3,"),
        ("UPDATE p SET b = 6 / (b - 1)", "22000", "2,1,z 10,1,x 30,3,"),
        ("UPDATE p SET b = 6 / (b - 1) WHERE b <> 1", "1", "2,1,z 10,1,x 30,3,"),
        ("UPDATE p SET s = 'long'", "22001", "2,1,z 10,1,x 30,3,"),
        ("UPDATE p SET a = 1, a = 2", "42601", "2,1,z 10,1,x 30,3,"),
        ("UPDATE p SET a = SUM(a)", "42803", "2,1,z 10,1,x 30,3,"),
        ("UPDATE p SET b = DEFAULT", "3", "2,,z 10,,x 30,,"),
        ("DELETE FROM p WHERE b = 1", "0", "2,,z 10,,x 30,,"),
        ("DELETE FROM p WHERE s <> 'x'", "1", "10,,x 30,,"),
        ("DELETE FROM p WHERE a IN (SELECT 1)", "0", "10,,x 30,,"),
        ("UPDATE p SET b = (SELECT 1) WHERE a IN (SELECT 30)", "1", "10,,x 30,1,"),
        ("DELETE FROM p", "2", ""),
        ("UPDATE p SET a = 1", "0", ""),
    ] {
        assert_eq!(outcome_of(&mut database, sql), outcome, "{sql}");
        assert_eq!(database.rows("SELECT * FROM p ORDER BY a").join(" "), rows, "{sql}");
    }
}

/// The rows or the count that a statement gives, or its SQLSTATE.
pub fn outcome_of(database: &mut Database, sql: &str) -> String {
    database.try_rows(sql).map_or_else(|failure| failure.state.to_string(), |rows| rows.join(" "))
}

/// The `id` and `ward` of each row.
type Model = Vec<(i64, i64)>;

/// Whether a scan, and look-ups of each of `ids` and of each ward, find the rows of `model`.
fn agrees(database: &mut Database, model: &Model, ids: impl IntoIterator<Item = i64>) -> bool {
    let mut finds = |condition: String, keep: &dyn Fn(&(i64, i64)) -> bool| {
        let mut rows = database.rows(&format!("SELECT id, ward FROM t WHERE {condition}"));
        let expected = model.iter().filter(|row| keep(row));
        let mut expected = Vec::from_iter(expected.map(|(id, ward)| format!("{id},{ward}")));
        rows.sort();
        expected.sort();
        rows == expected
    };
    finds("true".into(), &|_| true)
        && (0..10).all(|ward| finds(format!("ward = {ward}"), &|row| row.1 == ward))
        && ids.into_iter().all(|id| finds(format!("id = {id}"), &|row| row.0 == id))
}

fn start(rows: i64) -> (Database, Model) {
    let mut database = visits(rows as u64, true);
    database.rows("CREATE INDEX ON t (ward)");
    (database, (0..rows).map(|id| (id, id % 10)).collect())
}

#[test]
fn a_table_and_its_indexes_follow_a_model_through_changes_and_restarts() {
    for (seed, rows, steps) in [(1, 12, 150), (2, 400, 80), (3, 2500, 30)] {
        let (mut database, mut model) = start(rows);
        let mut rng = random(seed);
        let mut below = |bound: i64| (rng.next_u64() % bound as u64) as i64;
        for step in 0..steps {
            let span = [0, 0, 1, 3, 20, rows / 8][below(6) as usize].min(rows / 4);
            // The end of the table is where the rows that fill gaps come from.
            let low = if below(3) == 0 { rows - span - below(3) } else { below(rows) };
            let (within, ward) = (low..=low + span, below(10));
            let condition = format!("WHERE id BETWEEN {low} AND {}", low + span);
            let count = model.iter().filter(|row| within.contains(&row.0)).count();
            let chosen = model.iter_mut().filter(|row| within.contains(&row.0));
            let (sql, outcome) = match below(5) {
                0 => {
                    chosen.for_each(|row| row.1 = ward);
                    (format!("UPDATE t SET ward = {ward} {condition}"), count)
                }
                1 => {
                    chosen.for_each(|row| row.0 += 1);
                    (format!("UPDATE t SET id = id + 1 {condition}"), count)
                }
                2 => {
                    model.extend(within.clone().map(|id| (id, ward)));
                    let values = Vec::from_iter(within.clone().map(|id| format!("({id}, {ward})")));
                    (format!("INSERT INTO t VALUES {}", values.join(", ")), values.len())
                }
                3 => {
                    let sql = format!("UPDATE t SET ward = 0, id = id / 0 {condition}");
                    assert_eq!(database.try_rows(&sql).is_err(), count > 0);
                    ("DELETE FROM t WHERE false".into(), 0)
                }
                _ => {
                    model.retain(|row| !within.contains(&row.0));
                    (format!("DELETE FROM t {condition}"), count)
                }
            };
            assert_eq!(database.rows(&sql), [outcome.to_string()], "{seed}, {step}: {sql}");
            if below(8) == 0 {
                database = database.restart([Stop::Clean, Stop::Unclean][step % 2], step as u64);
            }
            assert!(agrees(&mut database, &model, [low, low + span + 1]), "{seed}, {step}: {sql}");
        }
        assert!(agrees(&mut database, &model, BTreeSet::from_iter(model.iter().map(|row| row.0))));
    }
}

#[test]
fn control_a_change_that_the_model_lacks_is_caught() {
    let (mut database, model) = start(50);
    assert!(agrees(&mut database, &model, [7]));
    database.rows("UPDATE t SET ward = 0 WHERE id = 7");
    assert!(!agrees(&mut database, &model, [7]));
}
