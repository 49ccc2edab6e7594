use std::fs;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use oubliette::Options;
use oubliette::toolkit::{Linear, Pages, Vault};
use oubliette_client_testkit::desk::Desk;

#[test]
fn bad_statements_name_their_cause_and_change_nothing() {
    let desk = Desk::with_visits(20);
    let before = desk.read("store/store");
    for (sql, cause) in [
        ("SELEC 1", "SELEC"),
        ("SELECT puls FROM visits", "puls"),
        ("SELECT * FROM visitors", "visitors"),
        ("SELECT ward, pulse FROM visits GROUP BY ward", "pulse"),
        ("SELECT * FROM visits WHERE admitted = 'soon'", "soon"),
        ("INSERT INTO visits (id) VALUES (1), (1 / 0)", "division by zero"),
        ("CREATE TABLE visits (n INT)", "already exists"),
    ] {
        desk.refuses(&["sql", "store", sql], 1, cause);
    }
    assert!(desk.read("store/store") == before);
}

#[test]
fn bad_files_name_their_place_and_change_nothing() {
    let desk = Desk::with_visits(20);
    let before = desk.read("store/store");
    desk.write("ragged.csv", "a,b\n1,2\n3\n");
    desk.write("misfit.csv", "id,ward,pulse,admitted\n1,a,2,2024-01-01\nx,a,2,2024-01-01\n");
    desk.refuses(&["import", "store", "ragged.csv"], 1, "line 3");
    desk.refuses(
        &["import", "store", "misfit.csv", "--table", "visits"],
        1,
        "line 3, column \"id\"",
    );
    desk.refuses(&["import", "store", "absent.csv"], 1, "absent.csv");
    desk.refuses(&["import", "store", "visits.csv", "--index", "bed"], 1, "\"bed\"");
    assert!(desk.read("store/store") == before);
}

#[test]
fn nothing_overwrites_a_store() {
    let desk = Desk::with_visits(20);
    desk.refuses(&["init", "store"], 1, "already holds a store");
    desk.refuses(&["status", "store", "--trace", "store/store"], 1, "overwrite");
    assert_eq!(desk.csv("SELECT COUNT(*) FROM visits"), "count\n20\n");
}

#[test]
fn what_a_killed_init_leaves_is_explained() {
    let desk = Desk::new();
    // Unwinding skips the tidying up, as a kill does. Until here a vault is made as a store is.
    let options = Options::new().home(desk.path("home"));
    let die = || {
        Vault::<Linear<Pages>>::create(desk.path("half"), options, |_, _| {
            resume_unwind(Box::new(()))
        })
    };
    assert!(catch_unwind(AssertUnwindSafe(die)).is_err());
    desk.refuses(&["init", "half"], 1, "see `oubliette status`");

    // With its first header, with its label alone, and empty.
    let left = desk.read("half/store");
    for len in [left.len(), 84, 0] {
        fs::write(desk.path("half/store"), &left[..len]).unwrap();
        let ran = desk.run(&["status", "half"]);
        assert!(ran.status != Some(0) && ran.err.contains("empty half and"), "{len}: {ran:?}");
    }
    fs::remove_file(desk.path("half/store")).unwrap();
    desk.ok(&["init", "half"]);
    desk.ok(&["status", "half"]);
}

#[test]
fn wrong_usage_and_missing_stores_are_told_apart() {
    let desk = Desk::new();
    desk.refuses(&["status", "store", "--memory", "lots"], 2, "96MiB");
    desk.refuses(&["status", "store", "--memory", "1KiB"], 2, "at least");
    desk.refuses(&["sql", "store", "--format", "xml"], 2, "xml");
    desk.refuses(&["status", "elsewhere"], 1, "no store at elsewhere");
    assert!(!desk.path("elsewhere").exists());
}

#[test]
fn keys_are_never_kept_inside_a_store() {
    let desk = Desk::new();
    let mut init = desk.command(&["init", "other"]);
    let output = init.env("OUBLIETTE_HOME", "other/keys").output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(!desk.path("other").exists());
}
