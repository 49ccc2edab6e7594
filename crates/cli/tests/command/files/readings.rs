//! A file that can be read in two ways is not imported, and each flag that the message names gives
//! the values of its reading.

use oubliette_client_testkit::desk::Desk;

fn sample(name: &str) -> String {
    format!("{}/tests/command/files/samples/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The rows that a file gives, with `/` between them. The names must have been printed.
#[track_caller]
fn imported(desk: &Desk, file: &str, flags: &str) -> String {
    let (file, flags) = (sample(file), flags.split_whitespace());
    let ran = desk
        .run(&Vec::from_iter(["import", "store", &file, "--table", "t"].into_iter().chain(flags)));
    assert_eq!(ran.status, Some(0), "{ran:?}");
    let rows = desk.csv("SELECT * FROM t");
    let names = rows.lines().next().unwrap().replace(',', ", ");
    assert!(ran.err.contains(&format!("Columns: {names}\n")), "{ran:?}");
    desk.csv("DROP TABLE t");
    rows.trim_end().replace('\n', "/")
}

/// Each reading is what the message must say, the flags, and the rows that they give.
#[track_caller]
fn asks(file: &str, cause: &str, readings: &[(&str, &str, &str)]) {
    let desk = Desk::new();
    let ran = desk.run(&["import", "store", &sample(file), "--table", "t"]);
    assert!(ran.status == Some(1) && ran.err.contains(cause), "{ran:?}");
    desk.refuses(&["export", "store", "t"], 1, "does not exist");
    for (advice, flags, rows) in readings {
        assert!(ran.err.contains(advice), "{ran:?}");
        assert_eq!(imported(&desk, file, flags), *rows, "{flags}");
    }
}

#[test]
fn codes_that_are_one_number_do_not_merge_unasked() {
    let text = ("--text", "--text icd9", "patient,icd9/1,250.0/2,250.00/3,401.9/4,250");
    let numbers = ("--number", "--number icd9", "patient,icd9/1,250.0/2,250.00/3,401.9/4,250");
    asks("icd9-codes.csv", "another spelling of a number", &[text, numbers]);
}

#[test]
fn a_list_does_not_become_a_number_unasked() {
    let text = ("--text", "--text wards", "id,wards/1,\"1,2\"/2,3/3,\"4,10\"");
    let numbers = ("--decimal comma", "--decimal comma", "id,wards/1,1.2/2,3/3,4.10");
    asks("comma-lists.csv", "a number or a list", &[text, numbers]);
}

#[test]
fn thousands_do_not_become_a_fraction_unasked() {
    let comma = ("--decimal comma", "--decimal comma", "item,count/a,1234/b,12500/c,980");
    let point = ("--decimal point", "--decimal point", "item,count/a,1.234/b,12.500/c,980");
    asks("thousands.tsv", "thousands or a fraction", &[comma, point]);
}

#[test]
fn nobody_is_born_in_the_future_unasked() {
    let past = "name,born/ann,1955-03-14/bob,1961-07-21/cy,1985-01-30";
    let future = "name,born/ann,2055-03-14/bob,2061-07-21/cy,1985-01-30";
    let readings = [
        ("--first-year", "--first-year 1930", past),
        ("--first-year 1969", "--first-year 1969", future),
    ];
    asks("two-digit-births.csv", "in the future", &readings);
}

#[test]
fn sodium_is_text_among_tests_and_null_among_values() {
    let rows = "test,value/NA,140/K,/CL,101/GLUCOSE FASTING,5";
    assert_eq!(imported(&Desk::new(), "sodium.csv", ""), rows);
}

#[test]
fn a_total_is_not_counted_twice_unasked() {
    let without = ("--skip-last 1", "--skip-last 1", "ward,beds/north,10/south,12");
    let with = ("--skip-last 0", "--skip-last 0", "ward,beds/north,10/south,12/Total,22");
    asks("total-row.csv", "line 4: the last row could be a total", &[without, with]);
}

#[test]
fn a_person_does_not_become_column_names_unasked() {
    let others = "Bob Ray,900-44-5566,bob@example.org/Cy Dunn,900-77-8899,cy@example.org";
    let data = format!("column_1,column_2,column_3/Ann Lee,900-11-2233,ann@example.org/{others}");
    let names = format!("ann lee,900-11-2233,ann@example.org/{others}");
    let readings = [
        ("--header-rows 0", "--header-rows 0", &*data),
        ("--header-rows 1", "--header-rows 1", &*names),
    ];
    asks("no-header.csv", "shaped like the others", &readings);
}

#[test]
fn stray_quotes_swallow_no_rows_unasked() {
    let five = r#"id,said,who/1,plain,a/2,"""opens only",b/3,more,c/4,"pipe 12""",d/5,end,e"#;
    let three = "id,said,who/1,plain,a/2,\"opens only\tb/3\tmore\tc/4\tpipe 12\",d/5,end,e";
    let readings =
        [("--quote none", "--quote none", five), ("--quote double", "--quote double", three)];
    asks("tsv-stray-quotes.tsv", "line 3: a quote encloses lines", &readings);
}

#[test]
fn a_remark_does_not_become_the_header() {
    let rows = "id,name/1,ann/2,bob";
    let readings = [("--comment '#'", "--comment #", rows), ("--skip 2", "--skip 2", rows)];
    asks("hash-remarks.csv", "line 1 or line 3", &readings);
    let rows = "date,amount/2024-01-05,3.5/2024-01-06,4.5";
    asks("key-value-preamble.csv", "line 1 or line 4", &[("--skip 3", "--skip 3", rows)]);
}

#[test]
fn a_file_that_breaks_the_usual_rules_loads_with_the_flag_that_is_named() {
    asks("short-rows.csv", "line 3", &[("--short-rows", "--short-rows", "a,b,c/1,2,3/4,5,/6,7,8")]);
    let rows = r#"id,note,x/1,plain,/2,"say ""hi"" now",3"#;
    asks("backslash-quotes.csv", "line 3", &[(r"--escape '\'", r"--escape \", rows)]);
    let rows = r#"id,owner,town/1,"""Acme"" Ltd",Pisa/2,"Beta, Inc",Roma"#;
    asks("text-after-quote.csv", "line 3", &[("--quote none", "--quote none", rows)]);
}

#[test]
fn row_names_get_a_column() {
    let rows = "row_names,x,y/1,5.1,a/2,4.9,b/3,4.7,c";
    assert_eq!(imported(&Desk::new(), "r-row-names.csv", ""), rows);
}

#[test]
fn what_is_not_rows_of_text_is_refused_by_name() {
    let rows = r#"count,results/2,"[{""id"":1,""n"":""a""},{""id"":2,""n"":""b""}]""#;
    asks("wrapped.json", "column \"results\"", &[("--text", "--text results", rows)]);
    asks("array-of-arrays.json", "rows must be JSON objects", &[]);
    asks("visits.csv.bz2", "bzip2", &[]);
}

#[test]
fn parquet_gives_its_rows() {
    let rows = imported(&Desk::new(), "visits.parquet", "");
    assert!(
        rows.starts_with("patient_id,ward,admitted,pulse/17,maternity,2024-03-01,82/"),
        "{rows}"
    );
    assert!(rows.ends_with("/17001,maternity,2024-03-05,/230,cardiology,2024-03-19,88"), "{rows}");
    assert_eq!(rows.matches('/').count(), 6);
}

#[test]
fn a_document_in_windows_1251_is_found_by_its_words() {
    let desk = Desk::new();
    desk.ok(&["docs", "add", "store", &sample("cp1251.txt")]);
    assert_eq!(desk.ok(&["docs", "search", "store", "пациент"]), "cp1251.txt\n");
}
