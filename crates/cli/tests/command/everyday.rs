use std::io::{BufRead, BufReader, Write};

use oubliette_client_testkit::desk::{Desk, Ran, visits};

#[test]
fn imported_rows_answer_queries_in_later_processes() {
    let desk = Desk::with_visits(1000);
    assert_eq!(
        desk.csv("SELECT ward, pulse FROM visits WHERE id = 742"),
        "ward,pulse\nneurology,102.5\n"
    );
    assert_eq!(desk.csv("SELECT ward FROM visits WHERE id = 1000"), "ward\n");
    assert_eq!(
        desk.csv("SELECT ward, COUNT(*), AVG(pulse) FROM visits WHERE id < 8 GROUP BY ward ORDER BY 1 DESC"),
        "ward,count,avg\noncology,2,65.5\nneurology,2,64.5\nmaternity,2,63.5\ncardiology,2,62.5\n"
    );
}

#[test]
fn a_second_import_appends_and_keeps_the_index() {
    let desk = Desk::with_visits(100);
    desk.write("more.csv", &visits(10));
    desk.ok(&["import", "store", "more.csv", "--table", "Visits"]);
    assert_eq!(desk.csv("SELECT id FROM visits WHERE id = 9"), "id\n9\n9\n");
    let status = desk.ok(&["status", "store"]);
    assert!(status.contains("table visits: 110 rows") && status.contains("on id:"), "{status}");
}

#[test]
fn a_dry_run_shows_the_columns_and_changes_nothing() {
    let desk = Desk::new();
    desk.write("visits.csv", &visits(5));
    let before = desk.read("store/store");
    let columns = desk.ok(&["import", "store", "visits.csv", "--dry-run"]);
    assert!(columns.contains("admitted  DATE"), "{columns}");
    assert!(desk.read("store/store") == before);
}

#[test]
fn formats_tell_null_from_the_empty_string() {
    let desk = Desk::new();
    let script = "CREATE TABLE t (n INT, s TEXT); \
        INSERT INTO t VALUES (1, ''), (NULL, NULL), (30, 'a,\"b\"\n'); SELECT * FROM t ORDER BY n";
    assert_eq!(desk.csv(script), "n,s\n1,\"\"\n30,\"a,\"\"b\"\"\n\"\n,\n");
    let print =
        |format| desk.ok(&["sql", "store", "SELECT * FROM t ORDER BY n", "--format", format]);
    assert_eq!(
        print("json").trim_end(),
        r#"[{"n":1,"s":""},{"n":30,"s":"a,\"b\"\n"},{"n":null,"s":null}]"#
    );
    assert_eq!(
        print("table"),
        " n  | s\n----+---------\n  1 |\n 30 | a,\"b\"\\n\n    |\n(3 rows)\n\n"
    );
}

#[test]
fn a_result_and_a_sort_larger_than_the_budget_come_whole() {
    let desk = Desk::new();
    let line = |i: usize| format!("{},{}\n", i * 7919 % 12_000, "x".repeat(500));
    desk.write("wide.csv", &("n,filler\n".to_owned() + &(0..12_000).map(line).collect::<String>()));
    desk.ok(&["import", "store", "wide.csv", "--memory", "4MiB"]);
    let sql = "SELECT * FROM wide ORDER BY n";
    let out = desk.ok(&["sql", "store", sql, "--format", "csv", "--memory", "4MiB"]);
    assert!(out.lines().skip(1).eq((0..12_000).map(|n| format!("{n},{}", "x".repeat(500)))));
}

#[test]
fn a_script_stops_at_its_first_error_and_names_its_line() {
    let desk = Desk::with_visits(4);
    let script = "\u{feff}SELECT 1 AS a;\n-- a; comment\nSELECT\n ';' AS b;\nSELECT FROM FROM;\nDROP TABLE visits";
    let ran = desk.feed(&["sql", "store", "--format", "csv"], script);
    assert_eq!((ran.status, ran.out.as_str()), (Some(1), "a\n1\nb\n;\n"));
    assert!(ran.err.contains("line 5"), "{ran:?}");
    assert_eq!(desk.csv("SELECT COUNT(*) FROM visits"), "count\n4\n");
}

#[test]
fn a_closed_pipe_drops_no_statement_silently() {
    let desk = Desk::with_visits(3);
    let unread = |arguments: &[&str]| {
        let (_, writer) = std::io::pipe().unwrap();
        Ran::from(desk.command(arguments).stdout(writer).output().unwrap())
    };
    let script = "SELECT * FROM visits;\n-- now that they are saved\nDELETE FROM visits;\n";
    desk.write("both.sql", script);
    for arguments in [&["sql", "store", script][..], &["sql", "store", "--file", "both.sql"]] {
        let ran = unread(arguments);
        assert_eq!(ran.status, Some(1));
        assert!(ran.err.contains("line 3") && ran.err.contains("were not run"), "{ran:?}");
    }
    assert_eq!(desk.csv("SELECT COUNT(*) FROM visits"), "count\n3\n");
    desk.write("last.sql", "SELECT * FROM visits;\n-- the end\n");
    assert_eq!(unread(&["sql", "store", "--file", "last.sql"]).err, "");
}

#[cfg(target_os = "linux")]
#[test]
fn a_script_stops_at_a_result_that_cannot_be_saved() {
    let desk = Desk::with_visits(3);
    let full = std::fs::File::options().write(true).open("/dev/full").unwrap();
    let mut command = desk.command(&["sql", "store", "SELECT * FROM visits; DELETE FROM visits"]);
    let ran = Ran::from(command.stdout(full).output().unwrap());
    assert!(ran.status == Some(1) && ran.err.contains("cannot write the output"), "{ran:?}");
    assert_eq!(desk.csv("SELECT COUNT(*) FROM visits"), "count\n3\n");
}

#[test]
fn a_closed_pipe_loses_no_warning_and_no_password_silently() {
    let desk = Desk::new();
    let cases: [(&[&str], &str); 2] = [
        (&["init", "other"], "losing it loses the data"),
        (&["user", "add", "store", "ada", "--generate"], "cannot show the password"),
    ];
    for (arguments, said) in cases {
        let (_, writer) = std::io::pipe().unwrap();
        let ran = Ran::from(desk.command(arguments).stdout(writer).output().unwrap());
        assert!(ran.err.contains(said), "{ran:?}");
    }
}

#[test]
fn a_killed_process_loses_nothing_that_it_acknowledged() {
    let desk = Desk::with_visits(300);
    let mut child = desk.command(&["sql", "store", "--format", "json"]).spawn().unwrap();
    let statements = "INSERT INTO visits (id) VALUES (-1); SELECT id FROM visits WHERE id = 7;";
    writeln!(child.stdin.as_mut().unwrap(), "{statements}").unwrap();
    let answer = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(answer, r#"[{"id":7}]"#);
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(
        desk.csv("SELECT id FROM visits WHERE id BETWEEN -5 AND 1 ORDER BY id"),
        "id\n-1\n0\n1\n"
    );
}

#[cfg(unix)]
#[test]
fn an_interrupted_result_is_a_clean_stop() {
    let desk = Desk::with_visits(20_000);
    let script = "SELECT id FROM visits WHERE id = 7; SELECT * FROM visits; DROP TABLE visits";
    let mut child = desk.command(&["sql", "store", script, "--format", "csv"]).spawn().unwrap();
    // The second result is larger than a pipe, so it is still being printed.
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.next().unwrap().unwrap();
    desk.program("sh").args(["-c", &format!("kill -INT {}", child.id())]).output().unwrap();
    assert!(lines.count() < 20_000);
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let read = |line: &String| line.strip_prefix("read ")?.split(' ').nth(1)?.parse::<u64>().ok();
    let bytes: u64 = desk.trace("SELECT id FROM visits WHERE id = 7").iter().filter_map(read).sum();
    assert!(bytes < 500_000, "the index was reshuffled: {bytes} bytes were read");
}

#[test]
fn processes_that_start_together_take_turns() {
    let desk = Desk::with_visits(0);
    let insert = ["sql", "store", "INSERT INTO visits (id) VALUES ('1')"];
    let children: Vec<_> = (0..3).map(|_| desk.command(&insert).spawn().unwrap()).collect();
    assert!(children.into_iter().all(|mut child| child.wait().unwrap().success()));
    assert_eq!(desk.csv("SELECT COUNT(*) FROM visits"), "count\n3\n");
}

#[test]
fn the_demo_shows_repeats_and_row_counts_for_an_ordinary_index_alone() {
    let out = Desk::new().ok(&["demo"]);
    let strips: Vec<Vec<&str>> = out
        .lines()
        .filter(|line| line.starts_with("id = "))
        .map(|line| line.split_whitespace().skip(3).collect())
        .collect();
    let distinct = |side: usize| {
        strips.iter().map(|s| s[side]).collect::<std::collections::BTreeSet<_>>().len()
    };
    assert_eq!((strips.len(), distinct(0)), (10, 2), "{out}");
    assert!(distinct(1) > 4, "{out}");
    assert!(out.lines().all(|line| line.chars().count() <= 80), "{out}");

    let bars = |label| {
        let line = out.lines().find_map(|line| line.strip_prefix(label)).expect(label);
        Vec::from_iter(line.split_whitespace().map(|bar| bar.chars().count()))
    };
    let (few, many) = (bars("1 row "), bars("250 rows "));
    // With `SET counts = exact`, Oubliette's second bar would be about three times its first.
    let look_alike = |side: usize| few[side].abs_diff(many[side]) * 4 <= many[side];
    assert_eq!([0, 1].map(look_alike), [false, true], "{out}");
}
