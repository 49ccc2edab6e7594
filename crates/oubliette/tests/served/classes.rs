//! The sizes of messages do not name a patient.

use oubliette::{Outcome, Store};

use crate::harness::{Host, Person};
use crate::relay::Relay;

/// The visits of each patient. The fourth does not exist, and the last only fills the tables.
const VISITS: [u64; 5] = [1, 40, 2500, 0, 4200];

const STATEMENTS: [&str; 8] = [
    "SELECT * FROM flat WHERE patient = $1",
    "SELECT * FROM labs WHERE patient = $1",
    "SELECT day, COUNT(*) FROM visits WHERE patient = $1 GROUP BY day",
    "SELECT born, day FROM patients p JOIN visits v ON v.patient = p.id WHERE p.id = $1",
    "SELECT day FROM visits WHERE patient IN (SELECT id FROM patients WHERE id = $1)",
    "SELECT day FROM visits WHERE patient IN ($1, 77)",
    "UPDATE visits SET day = day + 1 WHERE patient = $1",
    "DELETE FROM visits WHERE patient = $1",
];

fn fill(store: &mut Store) {
    let days = |(id, days)| (0..days).map(move |day| format!("({id}, {day})"));
    let rows = Vec::from_iter((0..).zip(VISITS).flat_map(days)).join(", ");
    for sql in [
        "CREATE TABLE patients (id BIGINT PRIMARY KEY, born INT)",
        "INSERT INTO patients VALUES (0, 1950), (1, 1961), (2, 1972), (4, 1983)",
        "CREATE TABLE flat (patient BIGINT, day INT)",
        "CREATE TABLE visits (patient BIGINT, day INT)",
        &format!("INSERT INTO flat VALUES {rows}"),
        "INSERT INTO visits SELECT * FROM flat",
        "CREATE INDEX ON visits (patient)",
        "CREATE TABLE labs (patient BIGINT, day INT) WITH (storage = 'indexed')",
        "INSERT INTO labs SELECT * FROM flat UNION ALL SELECT 9, day FROM flat, patients",
    ] {
        store.query(sql, &[]).unwrap();
    }
    let plan = store.query("EXPLAIN SELECT * FROM labs WHERE patient = 1", &[]).unwrap();
    assert!(format!("{plan:?}").contains("Look up one value in index"), "{plan:?}");
    // The client fetches the new catalog before anything is measured.
    store.query("SELECT id FROM patients", &[]).unwrap();
}

/// The bytes that each side sends for `sql`, and for a scan that would show what it did to a table.
fn sizes(store: &mut Store, relay: &Relay, sql: &str, patient: usize) -> [[usize; 2]; 2] {
    store.query("BEGIN", &[]).unwrap();
    relay.take();
    let count = match store.execute(sql, &[(patient as i64).into()]).unwrap() {
        Outcome::Rows(rows) => rows.map(Result::unwrap).count() as u64,
        Outcome::Changed(count) => count,
        _ => panic!("{sql} gave neither rows nor a count"),
    };
    assert_eq!(count, VISITS[patient], "{sql}");
    let own = relay.take();
    // An update leaves the table's size alone, so the rows that it changed are asked for.
    let (scan, given) = match sql.starts_with("UPDATE") {
        true => ("SELECT day FROM visits WHERE patient = $1", vec![(patient as i64).into()]),
        false => ("SELECT day FROM visits", Vec::new()),
    };
    store.query(scan, &given).unwrap();
    let sizes = [own, relay.take()].map(|sent| sent.map(|bytes| bytes.len()));
    store.query("ROLLBACK", &[]).unwrap();
    sizes
}

#[test]
fn every_patient_gives_the_same_message_sizes_unless_counts_are_exact() {
    let (host, owner) = (Host::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut store = owner.options().create(&relay.url).unwrap();
    fill(&mut store);
    for (setting, hides) in [("RESET counts", true), ("SET counts = exact", false)] {
        store.query(setting, &[]).unwrap();
        for sql in STATEMENTS {
            let seen = [0, 1, 2, 3].map(|patient| sizes(&mut store, &relay, sql, patient));
            assert_eq!(seen.iter().all(|each| *each == seen[0]), hides, "{sql}: {seen:?}");
        }
    }
}
