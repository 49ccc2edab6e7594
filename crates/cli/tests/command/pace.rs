//! No printing lies between two requests to the store, or before its close.

use std::io::{BufRead, BufReader, Read, Write};

use oubliette_client_testkit::desk::{Desk, Ran};

#[test]
fn the_store_is_closed_before_results_are_printed() {
    let desk = Desk::with_visits(4000);
    let script = "SELECT * FROM visits;\nSELECT 1;\n";
    let commands: [(&[&str], _); 3] = [
        (&["sql", "store", script], ""),
        (&["sql", "store"], script),
        (&["export", "store", "visits"], ""),
    ];
    for (arguments, input) in commands {
        let (reader, mut writer) = std::io::pipe().unwrap();
        writer.write_all(input.as_bytes()).unwrap();
        drop(writer);
        let mut child = desk.command(arguments).stdin(reader).spawn().unwrap();
        // The result is larger than a pipe, so it is still being printed.
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        assert_eq!(desk.csv("SELECT COUNT(*) FROM visits"), "count\n4000\n");
        let ran = Ran::from(child.wait_with_output().unwrap());
        assert!(ran.status == Some(0) && ran.out.lines().count() > 4000, "{}", ran.err);
    }
}

#[test]
fn results_notes_and_the_error_keep_their_order() {
    let desk = Desk::new();
    let script = "CREATE TABLE t (n INT); INSERT INTO t VALUES (7); SELECT n FROM t; BEGIN; \
        DELETE FROM t; SELECT 8 AS n; SELECT absent; SELECT 9";
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut command = desk.command(&["sql", "store", script]);
    let status = command.stdout(writer.try_clone().unwrap()).stderr(writer).status().unwrap();
    drop(command);
    let mut said = String::new();
    reader.read_to_string(&mut said).unwrap();
    let part = |n| format!("1 row changed\n n\n---\n {n}\n(1 row)\n\n");
    let start =
        part(7) + &part(8) + "The transaction was not committed, and is rolled back.\nerror:";
    assert!(status.code() == Some(1) && said.starts_with(&start), "{said}");
}

#[test]
fn a_program_gets_each_answer_before_it_sends_the_next_statement() {
    let desk = Desk::new();
    let mut child = desk.command(&["sql", "store", "--format", "json"]).spawn().unwrap();
    let mut answers = BufReader::new(child.stdout.take().unwrap()).lines();
    for (n, more) in [(1, ""), (2, "-- half of a li"), (3, "")] {
        let start = if n == 3 { "ne\n" } else { "" };
        let said = format!("{start}SELECT {n} AS n;\n{more}");
        child.stdin.as_mut().unwrap().write_all(said.as_bytes()).unwrap();
        assert_eq!(answers.next().unwrap().unwrap(), format!("[{{\"n\":{n}}}]"));
    }
    assert!(child.wait().unwrap().success());
}

#[test]
fn a_script_whose_results_are_too_many_to_keep_prints_them_all_in_order() {
    let desk = Desk::new();
    desk.write("long.sql", &String::from_iter((0..2500).map(|n| format!("SELECT {n} AS n;\n"))));
    let out = desk.ok(&["sql", "store", "--file", "long.sql", "--format", "csv"]);
    assert!(out == String::from_iter((0..2500).map(|n| format!("n\n{n}\n"))));
}
