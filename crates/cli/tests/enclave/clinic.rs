use oubliette::{Options, Value};
use oubliette_client_testkit::bare::key_of;
use oubliette_client_testkit::desk::{Desk, visits};
use oubliette_client_testkit::patients::{STATEMENTS, assert_alike_unless_exact, fill};
use oubliette_client_testkit::relay::{Relay, contains};

use crate::host::{Host, SIMULATED, image, measurement, variable};

/// Each file, and the column to index.
const FILES: [(&str, &str); 7] = [
    ("CONCEPT", "concept_id"),
    ("CONCEPT_RELATIONSHIP", "concept_id_1"),
    ("CONDITION_OCCURRENCE", "person_id"),
    ("DRUG_EXPOSURE", "drug_exposure_start_date"),
    ("MEASUREMENT", "person_id"),
    ("PERSON", "person_source_value"),
    ("VISIT_OCCURRENCE", "visit_occurrence_id"),
];

const QUERIES: &str = "
    SELECT COUNT(*) FROM concept_relationship;
    SELECT concept_name FROM concept WHERE concept_id = 40316773;
    SELECT * FROM concept_relationship WHERE concept_id_1 = 4304917 ORDER BY 2, 3;
    SELECT relationship_id, COUNT(*) FROM concept_relationship GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5;
    SELECT person_id, COUNT(*), MAX(value_as_number) FROM measurement GROUP BY 1 ORDER BY 1;
    SELECT * FROM measurement ORDER BY measurement_id;
    SELECT COUNT(*) FROM drug_exposure WHERE drug_exposure_start_date BETWEEN '2014-01-01' AND '2014-12-31';
    SELECT condition_concept_id FROM condition_occurrence WHERE person_id = 1 ORDER BY 1;
    SELECT year_of_birth FROM person WHERE person_source_value = '1007c05b-8d20-8fe6-6790-44622f8316df';
    SELECT visit_start_date FROM visit_occurrence WHERE visit_occurrence_id = 21;";

#[test]
#[ignore = "needs the enclave's image"]
fn the_clinic_answers_as_in_a_directory_unseen_and_after_a_kill() {
    let desk = Desk::new();
    let host = Host::init(&desk);
    let relay = Relay::watching(&host.url);
    desk.ok(&["status", &relay.url, SIMULATED, "--fingerprint", &host.fingerprint(&desk)]);
    for (name, column) in FILES {
        let file = variable("OUBLIETTE_TEST_DATA").join(format!("clinic/{name}.csv"));
        for store in ["store", &relay.url] {
            desk.ok(&["import", store, file.to_str().unwrap(), "--index", column, SIMULATED]);
        }
    }
    let expected = desk.csv(QUERIES);
    assert!(expected.starts_with("count\n266588\nconcept_name\nPrediabetes\n"));
    assert!(expected.ends_with("year_of_birth\n1998\nvisit_start_date\n2000-12-27\n"));
    assert!(
        desk.ok(&["sql", &relay.url, SIMULATED, "--format", "csv", "--raw", QUERIES]) == expected
    );

    let [sent, received] = relay.take();
    assert!(sent.len() > 10 << 20 && received.len() > 1 << 20);
    let key = key_of(&host.open(&desk).unwrap());
    for seen in [sent, received, desk.read("served/store"), desk.read("served/sealed")] {
        for secret in ["Prediabetes", "Marketed form of", "1007c05b-8d20", "year_of_birth"] {
            assert!(!contains(&seen, secret), "{secret}");
        }
        assert!(!contains(&seen, *key.0));
    }

    let host = host.restart(&desk, &image(), || {});
    assert!(host.csv(&desk, QUERIES) == expected);
}

#[test]
#[ignore = "needs the enclave's image"]
fn every_patient_of_the_clinic_and_one_who_is_not_give_the_same_message_sizes() {
    let desk = Desk::new();
    let host = Host::init(&desk);
    for name in ["PERSON", "MEASUREMENT"] {
        let file = variable("OUBLIETTE_TEST_DATA").join(format!("clinic/{name}.csv"));
        desk.ok(&["import", &host.url, file.to_str().unwrap(), SIMULATED]);
    }
    let relay = Relay::watching(&host.url);
    let options = Options::new().home(desk.path("home")).allow_simulated(true);
    let mut store =
        options.fingerprint(host.open(&desk).unwrap().fingerprint()).open(&relay.url).unwrap();
    let visits = "SELECT person_id, measurement_id FROM measurement";
    fill(&mut store, "SELECT person_id, year_of_birth FROM person", visits);

    let counts = "SELECT id, COUNT(day) FROM patients LEFT JOIN flat ON patient = id GROUP BY id";
    let number = |value: &Value| value.to_string().parse::<i64>().unwrap();
    let counts = store.query(counts, &[]).unwrap();
    let known = counts.iter().map(|row| (number(&row[0]), number(&row[1]) as u64));
    let patients = Vec::from_iter(known.chain([(1000, 0)]));
    assert_eq!(patients.len(), 29);
    assert_alike_unless_exact(&mut store, &relay, &STATEMENTS, &patients);
}

#[test]
#[ignore = "needs the enclave's image"]
fn the_stock_runners_streams_serve_a_store_and_restart_without_its_owner() {
    let desk = Desk::new();
    let [storage, enclave] = Host::stock(&desk.path("served"));
    desk.ok(&["init", &enclave.url, SIMULATED, "--enclave", &measurement(&image())]);
    desk.write("visits.csv", &visits(5000));
    desk.ok(&["import", &enclave.url, "visits.csv", "--index", "id", SIMULATED]);
    let sql = "SELECT ward FROM visits WHERE id = 4242";
    assert_eq!(enclave.csv(&desk, sql), "ward\nneurology\n");
    let fingerprint = enclave.fingerprint(&desk);
    drop((enclave, storage));

    let [_storage, enclave] = Host::stock(&desk.path("served"));
    desk.ok(&["status", &enclave.url, SIMULATED, "--fingerprint", &fingerprint]);
    assert_eq!(enclave.csv(&desk, sql), "ward\nneurology\n");
}

#[test]
#[ignore = "needs the enclave's image"]
fn a_directory_is_served_and_opens_again_afterwards() {
    let desk = Desk::with_visits(1000);
    let host = Host::start(&image(), &desk.path("store"));
    let first_contact = [&host.url, SIMULATED, "--enclave", &measurement(&image())];
    desk.refuses(&[&["status"], &first_contact[..]].concat(), 1, "oubliette unlock");
    desk.ok(&[&["unlock"], &first_contact[..]].concat());
    assert!(desk.ok(&["status", &host.url, SIMULATED]).contains("is simulated"));
    host.csv(&desk, "INSERT INTO visits VALUES (5000, 'surgery', 1.5, '2024-01-01')");
    std::fs::create_dir(desk.path("copy")).unwrap();
    std::fs::copy(desk.path("store/store"), desk.path("copy/store")).unwrap();
    desk.refuses(&["sql", "copy", "DELETE FROM visits"], 3, "still served at");
    assert_eq!(host.terminate(), Some(0));
    assert_eq!(desk.csv("SELECT ward FROM visits WHERE id = 5000"), "ward\nsurgery\n");
}
