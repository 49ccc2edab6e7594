//! Statements about one patient, and the sizes of their messages.

use oubliette::{Outcome, Store};

use crate::relay::Relay;

pub const STATEMENTS: [&str; 10] = [
    "SELECT * FROM flat WHERE patient = $1",
    "SELECT * FROM labs WHERE patient = $1",
    "SELECT day, COUNT(*) FROM visits WHERE patient = $1 GROUP BY day",
    "SELECT born, day FROM patients p JOIN visits v ON v.patient = p.id WHERE p.id = $1",
    "SELECT day FROM visits v WHERE EXISTS (SELECT 1 FROM patients WHERE id = patient AND id = $1)",
    "SELECT day FROM visits WHERE patient IN (SELECT id FROM patients WHERE id = $1)",
    "SELECT day FROM visits v WHERE patient = $1
     AND EXISTS (SELECT 1 FROM visits w WHERE w.patient = v.patient AND w.day >= v.day)",
    "SELECT day FROM visits WHERE patient IN ($1, 77)",
    "UPDATE visits SET day = day + 1 WHERE patient = $1",
    "DELETE FROM visits WHERE patient = $1",
];

/// Makes the tables, from queries that give each patient's `id` and year of birth, and each visit's
/// patient and day.
pub fn fill(store: &mut Store, patients: &str, visits: &str) {
    for sql in [
        "CREATE TABLE patients (id BIGINT PRIMARY KEY, born INT)",
        &format!("INSERT INTO patients {patients}"),
        "CREATE TABLE flat (patient BIGINT, day INT)",
        "CREATE TABLE visits (patient BIGINT, day INT)",
        &format!("INSERT INTO flat {visits}"),
        "INSERT INTO visits SELECT * FROM flat",
        "CREATE INDEX ON visits (patient)",
        "CREATE TABLE labs (patient BIGINT, day INT) WITH (storage = 'indexed')",
        "INSERT INTO labs SELECT * FROM flat
         UNION ALL SELECT 99, day FROM flat, (VALUES (1), (2), (3), (4)) copies",
    ] {
        store.query(sql, &[]).unwrap();
    }
    let plan = store.query("EXPLAIN SELECT * FROM labs WHERE patient = 1", &[]).unwrap();
    assert!(format!("{plan:?}").contains("Look up one value in index"), "{plan:?}");
    // The client fetches the new catalog before anything is measured.
    store.query("SELECT id FROM patients", &[]).unwrap();
}

/// The size of each message of `sql`, and of a scan that would show what it did to a table.
fn sizes(store: &mut Store, relay: &Relay, sql: &str, (patient, visits): (i64, u64)) -> Vec<usize> {
    store.query("BEGIN", &[]).unwrap();
    relay.take();
    let count = match store.execute(sql, &[patient.into()]).unwrap() {
        Outcome::Rows(rows) => rows.map(Result::unwrap).count() as u64,
        Outcome::Changed(count) => count,
        _ => panic!("{sql} gave neither rows nor a count"),
    };
    assert_eq!(count, visits, "{sql}");
    // An update leaves the table's size alone, so the rows that it changed are asked for.
    if sql.starts_with("UPDATE") {
        store.query("SELECT day FROM visits WHERE patient = $1", &[patient.into()]).unwrap();
    } else if sql.starts_with("DELETE") {
        store.query("SELECT day FROM visits", &[]).unwrap();
    }
    let sizes = relay.take_turns().into_iter().map(|(_, bytes)| bytes.len()).collect();
    store.query("ROLLBACK", &[]).unwrap();
    sizes
}

/// Checks that the `patients`, each with the rows that the `statements` give, have one sequence of sizes by
/// default, and do not with exact counts.
pub fn assert_alike_unless_exact(
    store: &mut Store,
    relay: &Relay,
    statements: &[&str],
    patients: &[(i64, u64)],
) {
    for (setting, hides) in [("RESET counts", true), ("SET counts = exact", false)] {
        store.query(setting, &[]).unwrap();
        for sql in statements {
            let mut seen = patients.iter().map(|&patient| sizes(store, relay, sql, patient));
            let first = seen.next().unwrap();
            assert_eq!(seen.all(|each| each == first), hides, "{setting}: {sql}");
        }
    }
}
