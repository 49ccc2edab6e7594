//! A few rows find their partners, and a short list its rows, through an index.

use oubliette_primitives::Stop;
use oubliette_protocol::{JoinMethod, Settings};
use oubliette_testkit::Access;

use crate::database::Database;
use crate::write_traces::{STORAGES, without_paths};

/// Patient `n` has `n % 8` visits. Each tenth has no doctor, and the others have patient `n / 2`.
fn clinic(options: &str) -> Database {
    let mut database = Database::new(&format!(
        "CREATE TABLE p (id INT PRIMARY KEY, doctor BIGINT, code VARCHAR(5) UNIQUE) WITH ({options});
         CREATE TABLE v (patient SMALLINT, day INT, code VARCHAR(9)) WITH ({options})"
    ));
    let doctor = |id: u64| if id.is_multiple_of(10) { String::new() } else { (id / 2).to_string() };
    let patients = (0..2400).map(|id| format!("{id},{},c{id:04}", doctor(id)));
    let visits = (0..2400).flat_map(|id| (0..id % 8).map(move |day| (id, day)));
    let visits = visits.map(|(id, day)| format!("{id},{day},c{id:04}{}", "x".repeat(day % 2)));
    let schemas = database.tables.schemas();
    database.load(&schemas[0], patients).unwrap();
    database.load(&schemas[1], visits).unwrap();
    for index in ["by_id ON p (id)", "by_code ON p (code)", "by_patient ON v (patient)"] {
        database.rows(&format!("CREATE INDEX IF NOT EXISTS {index}"));
    }
    database.settings = Settings::default();
    database
}

const STATEMENTS: [&str; 9] = [
    "SELECT day FROM p JOIN v ON v.patient = p.doctor WHERE p.id = ?",
    "SELECT d.code FROM p JOIN p d ON d.id = p.doctor WHERE p.id IN (?, 7)",
    "SELECT p.id, day FROM p LEFT JOIN v ON patient = doctor AND day > 1 AND day < id WHERE id = ?",
    "SELECT id FROM p WHERE id = ? AND NOT EXISTS (SELECT 1 FROM v WHERE patient = doctor)",
    "SELECT day, id FROM v JOIN p ON p.code = v.code AND p.id % 2 = day % 4 WHERE patient = ?",
    "SELECT day FROM (SELECT 65536 + ? AS wide) w JOIN v ON patient = wide",
    "SELECT patient, day FROM v WHERE patient IN (?, 15, 15, NULL, 99999) AND day <> 2",
    "UPDATE v SET day = -day WHERE patient IN (?, 15)",
    "DELETE FROM p WHERE id = ? AND EXISTS (SELECT 1 FROM v WHERE patient = doctor AND day = 2)",
];
const PATIENTS: [&str; 5] = ["0", "15", "16", "1999", "5000"];

/// The sorted answer and the trace of `sql`, in a fresh process.
fn run(database: &mut Database, sql: &str) -> (Vec<String>, Vec<Access>) {
    let mut process = database.restart(Stop::Clean, 2);
    process.space.take();
    let mut rows = process.rows(sql);
    rows.sort();
    (rows, without_paths(process.space.take()))
}

fn plan(database: &Database, sql: &str) -> String {
    let steps = database.tables.explain(&database.plan(sql).unwrap().statement).unwrap();
    steps.into_iter().map(|step| step.action + "\n").collect()
}

#[test]
fn look_ups_scan_nothing_give_the_rows_of_a_scan_and_hide_the_patient() {
    for options in STORAGES {
        let mut database = clinic(options);
        let mut plain = clinic(STORAGES[0]);
        plain.rows("DROP INDEX by_patient");
        plain.settings.join = Some(JoinMethod::Flat);
        for sql in STATEMENTS {
            let steps = plan(&database, &sql.replace('?', "1"));
            assert!(!steps.contains("Scan") && !steps.contains("by a sort"), "{sql}\n{steps}");
            let runs = PATIENTS.map(|patient| {
                let sql = sql.replace('?', patient);
                let (rows, trace) = run(&mut database, &sql);
                assert_eq!(rows, run(&mut plain, &sql).0, "{sql} {options}");
                trace
            });
            assert!(runs.iter().all(|trace| *trace == runs[0]), "{sql} {options}");
        }
    }
}

#[test]
fn a_wider_key_finds_no_row_that_only_begins_like_it() {
    let mut database = clinic(STORAGES[2]);
    let sql = "SELECT day FROM v JOIN p USING (code) WHERE patient = 15";
    assert!(plan(&database, sql).contains("look up each row in index"));
    assert_eq!(run(&mut database, sql).0, ["0", "2", "4", "6"]);
    assert!(run(&mut database, &STATEMENTS[5].replace('?', "15")).0.is_empty());
}

#[test]
fn many_rows_are_joined_without_look_ups_and_a_long_list_is_scanned_for() {
    let database = clinic(STORAGES[2]);
    assert!(
        plan(&database, "SELECT day FROM p JOIN v ON patient = id").contains("on a unique key")
    );
    let list = Vec::from_iter((0..100).map(|id| id.to_string())).join(", ");
    assert!(plan(&database, &format!("SELECT code FROM p WHERE id IN ({list})")).contains("Scan"));
}
