//! Files go in and come out through the command.

mod readings;

use std::process::Stdio;

use oubliette_client_testkit::desk::{Desk, Ran, visits};

const TYPES: &str = "CREATE TABLE t (b BOOLEAN, i INT, n NUMERIC(9,2), r REAL, d DOUBLE PRECISION, \
    day DATE, at TIMESTAMP, s VARCHAR(9), c CHAR(4)); INSERT INTO t VALUES \
    (true, -1, 1.50, 0.1, 'NaN', '0001-01-01', '2020-03-04 05:06:07.5', '12', 'NA'), \
    (NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL), \
    (false, 2, 0, 2, '-Infinity', '9999-12-31', '2020-03-04', '', 'a,\n')";

#[test]
fn an_export_imports_as_the_same_table() {
    let desk = Desk::new();
    desk.csv(TYPES);
    let exported = desk.ok(&["export", "store", "T"]);
    desk.write("t.csv", &exported);
    desk.ok(&["import", "store", "t.csv", "--table", "inferred"]);
    assert_eq!(desk.ok(&["export", "store", "inferred"]), exported);

    let schema = desk.ok(&["export", "store", "t", "--schema"]);
    desk.csv(&format!("DROP TABLE t; {schema}"));
    assert_eq!(desk.ok(&["export", "store", "t"]), "b,i,n,r,d,day,at,s,c\n");
    desk.ok(&["import", "store", "t.csv"]);
    assert_eq!(desk.ok(&["export", "store", "t"]), exported);
    assert_eq!(desk.csv("SELECT COUNT(*), COUNT(s), SUM(n) FROM t"), "count,count,sum\n3,2,1.50\n");
    desk.refuses(&["export", "store", "absent"], 1, "\"absent\" does not exist");
}

#[test]
fn a_parquet_export_imports_with_its_types() {
    let desk = Desk::new();
    desk.csv(TYPES);
    let export = desk.command(&["export", "store", "t", "--format", "parquet"]).output().unwrap();
    std::fs::write(desk.path("u.parquet"), export.stdout).unwrap();
    desk.ok(&["import", "store", "u.parquet"]);
    assert_eq!(desk.ok(&["export", "store", "u"]), desk.ok(&["export", "store", "t"]));
    let schema = desk.ok(&["export", "store", "u", "--schema"]);
    assert!(["INT,", "NUMERIC(9,2)", "REAL"].iter().all(|ty| schema.contains(ty)), "{schema}");
}

#[test]
fn an_export_pipes_into_an_import_on_the_same_store() {
    let desk = Desk::new();
    desk.write("visits.csv", &visits(20_000));
    desk.ok(&["import", "store", "visits.csv"]);
    let mut export = desk.command(&["export", "store", "visits"]).spawn().unwrap();
    let mut import = desk.command(&["import", "store", "-", "--table", "copy", "--memory", "1MiB"]);
    let ran = Ran::from(import.stdin(Stdio::from(export.stdout.take().unwrap())).output().unwrap());
    assert!(export.wait().unwrap().success() && ran.status == Some(0), "{ran:?}");
    assert!(desk.ok(&["export", "store", "copy"]) == visits(20_000).to_lowercase());
    desk.refuses(&["import", "store", "-"], 2, "--table");
}

#[test]
fn an_ambiguous_file_is_refused_until_its_flags_are_given() {
    let desk = Desk::new();
    desk.write("a.csv", "Report\n\nday;dose;land\n03/04/2020;1.234;NA\n");
    desk.refuses(
        &["import", "store", "a.csv"],
        1,
        "line 4, column \"day\": \"03/04/2020\" is ambiguous",
    );
    desk.refuses(&["import", "store", "a.csv", "--date-order", "dmy"], 1, "--decimal comma");
    let flags = ["import", "store", "a.csv", "--date-order", "dmy", "--decimal", "comma"];
    let dry = desk.run(&[&flags[..], &["--dry-run"]].concat());
    assert!(dry.out.contains("DATE") && dry.err.contains("semicolons, from line 3"), "{dry:?}");
    let ran = desk.run(&flags);
    assert!(ran.err.contains("note: column \"land\": \"NA\" is kept"), "{ran:?}");
    assert_eq!(desk.csv("SELECT * FROM a"), "day,dose,land\n2020-04-03,1234,NA\n");
}

#[test]
fn data_drives_neither_a_terminal_nor_a_spreadsheet() {
    let desk = Desk::new();
    let text = "\x1b[2Ja\n=1\x1b]0;x\x07\u{9b}\u{202e}\n";
    let ran = desk.feed(&["import", "store", "-", "--table", "t", "--header-rows", "1"], text);
    assert_eq!(ran.status, Some(0), "{ran:?}");
    let table = desk.ok(&["sql", "store", "SELECT * FROM t"]);
    assert!(table.contains(r"=1\u{1b}]0;x\u{7}\u{9b}\u{202e}"), "{table:?}");
    let exported = desk.ok(&["export", "store", "t"]);
    assert!(exported.contains("\n\"'=1"), "{exported:?}");
    assert_eq!(desk.ok(&["export", "store", "t", "--escape-formulas"]), exported);
    let query = "SELECT '=1+1' AS \"@a\", -1 AS b";
    let ran = desk.run(&["sql", "store", query, "--format", "csv"]);
    assert!(ran.out == "'@a,b\n'=1+1,-1\n" && ran.err.contains("escaped 2 texts"), "{ran:?}");
    assert_eq!(desk.csv(query), "@a,b\n=1+1,-1\n");
}

#[test]
fn an_export_says_what_it_escaped_and_either_form_imports_as_it_was() {
    let desk = Desk::new();
    desk.csv(
        "CREATE TABLE t (n INT, \"=s\" TEXT); \
         INSERT INTO t VALUES (-1, '=1+1'), (-2, '-5'), (-3, '''@x'), (-4, '''tis')",
    );
    let [escaped, raw] =
        [&[][..], &["--raw"]].map(|flags| desk.run(&[&["export", "store", "t"], flags].concat()));
    assert_eq!(escaped.out, "n,'=s\n-1,'=1+1\n-2,'-5\n-3,''@x\n-4,'tis\n");
    assert!(
        escaped.err.contains("escaped 4 texts") && escaped.err.contains("--raw"),
        "{escaped:?}"
    );
    assert_eq!(raw.out, "n,=s\n-1,=1+1\n-2,\"-5\"\n-3,\"'@x\"\n-4,'tis\n");
    assert!(!raw.err.contains("escaped"), "{raw:?}");

    desk.write("escaped.csv", &escaped.out);
    desk.write("raw.csv", &raw.out);
    desk.refuses(&["import", "store", "escaped.csv"], 1, "--apostrophes drop");
    desk.ok(&["import", "store", "escaped.csv", "--apostrophes", "drop"]);
    desk.ok(&["import", "store", "raw.csv"]);
    for table in ["escaped", "raw"] {
        assert_eq!(desk.ok(&["export", "store", table, "--raw"]), raw.out);
    }
}

#[test]
fn a_broken_key_names_the_file_and_a_dry_run_owns_up_to_missing_it() {
    let desk = Desk::new();
    desk.csv("CREATE TABLE k (id INT PRIMARY KEY); CREATE TABLE r (id INT REFERENCES k)");
    desk.write("rows.csv", "id\n1\n2\n1\n");
    for table in ["k", "r"] {
        let dry = desk.run(&["import", "store", "rows.csv", "--table", table, "--dry-run"]);
        assert!(dry.err.contains("does not check the table's keys"), "{dry:?}");
        for words in ["error: rows.csv", "help: nothing was imported"] {
            desk.refuses(&["import", "store", "rows.csv", "--table", table], 1, words);
        }
        assert_eq!(desk.csv(&format!("SELECT COUNT(*) FROM {table}")), "count\n0\n");
    }
}

/// A desk whose table, made with `options`, has had `rows` rows imported, and the host's view of it.
fn traced_import(options: &str, rows: usize) -> (Desk, Vec<u8>) {
    let desk = Desk::new();
    let columns = "id INT PRIMARY KEY, ward VARCHAR(16), pulse REAL, admitted DATE";
    desk.csv(&format!("CREATE TABLE visits ({columns}) WITH ({options})"));
    desk.write("visits.csv", &visits(rows));
    desk.ok(&["import", "store", "visits.csv", "--trace", "trace"]);
    let trace = desk.read("trace");
    (desk, trace)
}

#[test]
fn an_import_into_a_padded_table_keeps_its_rows_and_hides_their_number() {
    let plain = [3, 2000].map(|rows| traced_import("storage = 'flat'", rows).1);
    assert!(plain[0] != plain[1], "without padding, the number shows");
    for options in ["storage = 'flat', pad = 2000", "pad = 2000"] {
        let traces = [0, 3, 2000].map(|rows| {
            let (desk, trace) = traced_import(options, rows);
            assert!(desk.csv("SELECT * FROM visits ORDER BY id") == visits(rows).to_lowercase());
            trace
        });
        assert!(traces.iter().all(|trace| *trace == traces[0]), "{options}");
    }
}

#[test]
fn an_import_that_outgrows_the_padding_changes_nothing() {
    let (desk, _) = traced_import("pad = 40", 30);
    for rows in [11, 41] {
        let ids: String = (100..100 + rows).map(|id| format!("{id}\n")).collect();
        desk.write("visits.csv", &format!("id\n{ids}"));
        desk.refuses(&["import", "store", "visits.csv"], 1, "nothing was imported");
    }
    desk.write("visits.csv", "id\n100\n");
    let ran = desk.run(&["import", "store", "visits.csv"]);
    assert!(ran.err.contains("Imported 1 row "), "{ran:?}");
    assert_eq!(desk.csv("SELECT COUNT(*), MAX(id) FROM visits"), "count,max\n31,100\n");
}

#[test]
fn a_timestamp_takes_an_offset_only_as_told() {
    let desk = Desk::new();
    desk.csv("CREATE TABLE t (seen TIMESTAMP)");
    desk.write("t.csv", "seen\n2024-01-01 00:30+02:00\n");
    desk.refuses(&["import", "store", "t.csv"], 1, "--offsets drop or --offsets utc");
    for fate in ["drop", "utc"] {
        desk.ok(&["import", "store", "t.csv", "--offsets", fate]);
    }
    let rows = "seen\n2023-12-31 22:30:00\n2024-01-01 00:30:00\n";
    assert_eq!(desk.csv("SELECT * FROM t ORDER BY seen"), rows);
}

#[test]
fn codes_from_two_files_keep_their_spellings() {
    let desk = Desk::new();
    for rows in ["code\n250.0\n401.9\n", "code\n250\n"] {
        desk.write("t.csv", rows);
        desk.ok(&["import", "store", "t.csv"]);
    }
    desk.csv("ALTER TABLE t ALTER code TYPE TEXT USING CAST(code AS TEXT)");
    assert_eq!(desk.csv("SELECT * FROM t ORDER BY code"), "code\n250\n250.0\n401.9\n");
}
