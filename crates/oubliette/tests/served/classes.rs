//! The sizes of messages do not name a patient.

use oubliette_client_testkit::patients::{STATEMENTS, assert_alike_unless_exact, fill};
use oubliette_client_testkit::relay::Relay;

use crate::harness::{Host, Person};

/// The visits of each patient. The fourth does not exist, and the last only fills the tables.
const VISITS: [(i64, u64); 5] = [(0, 1), (1, 40), (2, 2500), (3, 0), (4, 4200)];

#[test]
fn every_patient_gives_the_same_message_sizes_unless_counts_are_exact() {
    let (host, owner) = (Host::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut store = owner.options().create(&relay.url).unwrap();
    let days = |(id, days)| (0..days).map(move |day| format!("({id}, {day})"));
    let visits = Vec::from_iter(VISITS.into_iter().flat_map(days)).join(", ");
    let patients = "VALUES (0, 1950), (1, 1961), (2, 1972), (4, 1983)";
    fill(&mut store, patients, &format!("VALUES {visits}"));
    assert_alike_unless_exact(&mut store, &relay, &STATEMENTS, &VISITS[..4]);
}

#[test]
fn the_pairs_of_a_patients_rows_in_two_tables_do_not_set_that_patient_apart() {
    const JOINS: [&str; 5] = [
        "SELECT a.day FROM flat a JOIN flat b USING (patient) WHERE patient = $1",
        "SELECT a.day FROM flat a, visits b WHERE a.patient = $1 AND b.patient = $1",
        "SELECT a.day FROM patients JOIN visits a ON a.patient = id JOIN flat b ON b.patient = id
         WHERE id + 0 = $1",
        "SELECT a.day FROM visits a LEFT JOIN visits b USING (patient) WHERE patient = $1 ORDER BY 1",
        "SELECT a.day, b.day FROM flat a JOIN visits b USING (patient) WHERE patient = $1 GROUP BY 1, 2",
    ];
    let (host, owner) = (Host::new(), Person::new());
    let relay = Relay::watching(&host.url);
    let mut store = owner.options().create(&relay.url).unwrap();
    let patients = [(0, 1), (1, 70), (2, 100), (3, 0)];
    let days = |(id, days)| (0..days).map(move |day| format!("({id}, {day})"));
    let visits = Vec::from_iter(patients.into_iter().flat_map(days)).join(", ");
    for sql in [
        "CREATE TABLE patients (id BIGINT PRIMARY KEY)",
        "INSERT INTO patients VALUES (0), (1), (2)",
        "CREATE TABLE flat (patient BIGINT, day INT)",
        "CREATE TABLE visits (patient BIGINT, day INT)",
        &format!("INSERT INTO flat VALUES {visits}"),
        &format!("INSERT INTO visits VALUES {visits}"),
        "CREATE INDEX ON visits (patient)",
        "SELECT id FROM patients",
    ] {
        store.query(sql, &[]).unwrap();
    }
    let pairs = patients.map(|(id, visits)| (id, visits * visits));
    assert_alike_unless_exact(&mut store, &relay, &JOINS, &pairs);
}
