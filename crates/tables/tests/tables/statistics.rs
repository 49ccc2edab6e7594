//! What a query measures of a column without an index changes only on the public schedule.

use oubliette_primitives::Stop;
use oubliette_protocol::Settings;

use crate::classes::{sent, trace};
use crate::database::Database;
use crate::write_traces::STORAGES;

const JOIN: &str = "SELECT a.id FROM v a JOIN v b USING (patient) WHERE patient = 0";
const GROUPING: &str = "SELECT patient, COUNT(*) FROM v GROUP BY patient";

/// A table `v` of so many `rows`, in which `patient` is computed from the row's `id`.
fn visits(storage: &str, rows: u64, patient: &str) -> Database {
    let mut database = Database::new(&format!(
        "CREATE TABLE v (id INT PRIMARY KEY, patient INT, note TEXT) WITH ({storage});
         INSERT INTO v SELECT n, {patient}, '' FROM generate_series(1, {rows}) n"
    ));
    database.settings = Settings::default();
    database
}

/// Patient 0 has so many `rows`, which come first, and each other patient has one.
fn one_heavy_patient(storage: &str, rows: u64) -> Database {
    visits(storage, 150, &format!("CASE WHEN n <= {rows} THEN 0 ELSE n END"))
}

/// Runs `write`, and then as many writes of other rows as bring a renewal if it `renews`.
fn after(database: &mut Database, write: &str, renews: bool) -> Database {
    let mut process = database.restart(Stop::Clean, 2);
    process.rows(write);
    for _ in 0..if renews { 16 } else { 0 } {
        process.rows("UPDATE v SET note = '' WHERE id = 100");
    }
    process
}

/// Whether `query` looks the same, in a new process, after `write` with either filling.
fn hides(
    database: &mut Database,
    (write, fillings): (&str, [&str; 2]),
    query: &str,
    renews: bool,
) -> bool {
    let [a, b] = fillings
        .map(|filling| trace(&mut after(database, &write.replace('?', filling), renews), query).0);
    a == b
}

#[test]
fn a_join_does_not_show_whether_the_last_write_met_the_heaviest_patient() {
    for storage in [STORAGES[0], STORAGES[1]] {
        for (rows, write) in [
            (64, ("INSERT INTO v VALUES (0, ?, '')", ["0", "-1"])),
            (64, ("INSERT INTO v VALUES (0, ?, 'a note that widens it')", ["0", "-1"])),
            (64, ("UPDATE v SET patient = ? WHERE id = 150", ["0", "-1"])),
            (65, ("DELETE FROM v WHERE id = ?", ["1", "150"])),
        ] {
            let database = &mut one_heavy_patient(storage, rows);
            assert!(hides(database, write, JOIN, false), "{storage}: {write:?}");
            assert!(!hides(database, write, JOIN, true), "the control: {storage}: {write:?}");
        }
    }
}

#[test]
fn small_writes_raise_the_largest_group_by_their_rows_and_a_large_one_renews_it() {
    let mut database = one_heavy_patient(STORAGES[0], 64);
    assert_eq!(sent(&mut database, JOIN), 64 * 64);
    database.rows("UPDATE v SET note = 'x' WHERE id = 1");
    database.rows("DELETE FROM v WHERE id = 150");
    assert_eq!(sent(&mut database, JOIN), 64 * 64);
    database.tables.begin();
    database.rows("UPDATE v SET patient = 0");
    database.tables.rollback(&mut database.ledger).unwrap();
    assert_eq!(sent(&mut database, JOIN), 64 * 64);
    database.rows("INSERT INTO v VALUES (0, -1, '')");
    assert_eq!(sent(&mut database, JOIN), (65 * 65_u64).next_power_of_two());

    let rows = Vec::from_iter((200..217).map(|id| format!("({id}, {id}, '')")));
    database.tables.begin();
    database.rows(&format!("INSERT INTO v VALUES {}", rows.join(", ")));
    assert_eq!(sent(&mut database, JOIN), (82 * 82_u64).next_power_of_two());
    database.tables.commit(&mut database.ledger).unwrap();
    assert_eq!(sent(&mut database, JOIN), 64 * 64);
}

#[test]
fn a_grouping_does_not_show_whether_the_last_write_made_a_seventeenth_group() {
    for (patient, write) in [
        ("n % 16", ("INSERT INTO v VALUES (0, ?, '')", ["0", "-1"])),
        ("n % 16", ("UPDATE v SET patient = ? WHERE id = 1", ["0", "-1"])),
        ("CASE n WHEN 1 THEN -1 ELSE n % 16 END", ("DELETE FROM v WHERE id = ?", ["1", "2"])),
    ] {
        let database = &mut visits(STORAGES[0], 4200, patient);
        assert!(hides(database, write, GROUPING, false), "{write:?}");
        assert!(!hides(database, write, GROUPING, true), "the control: {write:?}");
    }
}

#[test]
fn few_groups_take_one_pass_after_small_writes_and_miss_no_new_one() {
    let mut database = visits(STORAGES[0], 4200, "n % 16");
    assert_eq!(sent(&mut database, GROUPING), 16);
    database.rows("DELETE FROM v WHERE id = 16");
    database.tables.begin();
    database.rows("INSERT INTO v VALUES (0, -1, ''), (-1, NULL, ''), (-2, 3, ''), (-3, -1, '')");
    assert_eq!(sent(&mut database, GROUPING), 16 + 4);
    let by_sort = "SELECT patient, COUNT(DISTINCT id) FROM v GROUP BY patient ORDER BY 1";
    assert_eq!(database.rows(&format!("{GROUPING} ORDER BY 1")), database.rows(by_sort));
}
