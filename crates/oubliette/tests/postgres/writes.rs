//! The scripts in `writes/` change schemas and rows as they do in PostgreSQL, under every storage.
//!
//! A script has one statement to a line. `@` stands for the options of a table.

use std::fs;

use oubliette_testkit::postgres::Postgres;

use crate::compare::{Answer, Step, Tally, answers};
use crate::generate::session_of_writes;
use crate::new_store;

/// The lines of `script` that the two sides answer differently, down to the error's code.
fn differences(server: &Postgres, script: &str, options: &str) -> Vec<String> {
    server.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
    let lines = script.lines().filter(|line| !line.is_empty() && !line.starts_with("--"));
    let step = |line: &str| Step {
        ours: line.replace(" @", options),
        ..Step::both(line.replace(" @", ""))
    };
    let (steps, (_folder, mut store)) = (Vec::from_iter(lines.map(step)), new_store());
    let plain = |answer: &Answer, step: &Step| match answer.clone() {
        // A fault in a computed value is reported as one of several.
        Answer::Failed(code, _) if ["22012", "22P02"].contains(&&*code) => {
            Answer::Failed("22000".into(), String::new())
        }
        Answer::Failed(code, _) => Answer::Failed(code, String::new()),
        Answer::Rows(types, mut rows) if !step.ours.contains("ORDER BY") => {
            rows.sort();
            Answer::Rows(types, rows)
        }
        other => other,
    };
    let pairs = answers(&mut store, server, &steps).into_iter().zip(&steps);
    let differing = pairs.filter(|((ours, theirs), step)| plain(ours, step) != plain(theirs, step));
    differing
        .map(|((ours, theirs), step)| format!("{}\n  {ours:?}\n  {theirs:?}", step.ours))
        .collect()
}

#[test]
#[ignore = "needs PostgreSQL"]
fn scripts_of_writes_agree_with_postgresql() {
    let (server, mut faults) = (Postgres::start(), Vec::new());
    for file in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/postgres/writes")).unwrap()
    {
        let script = fs::read_to_string(file.unwrap().path()).unwrap();
        let options =
            ["", " WITH (storage = 'flat')", " WITH (storage = 'indexed')", " WITH (pad = 60)"];
        let mut each =
            options.into_iter().map(|options| (options, differences(&server, &script, options)));
        faults.extend(
            each.find(|it| !it.1.is_empty())
                .map(|(options, lines)| format!("with {options:?}:\n{}", lines.join("\n"))),
        );
    }
    assert!(faults.is_empty(), "{}", faults.join("\n\n"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn control_a_script_that_differs_is_caught() {
    let script = "CREATE TABLE t (a INT) @\nINSERT INTO t VALUES (1), (2)";
    assert_eq!(differences(&Postgres::start(), script, " WITH (pad = 1)").len(), 1);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn generated_writes_agree_with_postgresql() {
    let (server, mut tally) = (Postgres::start(), Tally::default());
    for seed in 0..6 {
        server.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public");
        let (_folder, mut store) = new_store();
        tally.compare(&mut store, &server, &session_of_writes(seed, 120), &format!("seed {seed}"));
    }
    tally.assert_all_agree(200);
}
