//! Types, names, and the places of faults.

use std::path::Path;

use oubliette_import::{Format, Source, table_name};
use oubliette_protocol::{ABSENT_ROW, Column, Type, Value};
use oubliette_testkit::seeded;
use proptest::prelude::*;

use crate::{Table, append, import, refusal};

#[test]
fn a_column_gets_the_narrowest_type_that_loses_nothing() {
    let text = Type::Varchar(16);
    for (values, ty) in [
        ("0 -5 \"7\" \"\" 9223372036854775807", Type::BigInt),
        ("1 2.5 -.5 1e300 0.30000000000000004 0.10000000000000001", Type::Double),
        ("9223372036854775808", Type::numeric(38, 0)),
        ("9007199254740993 0.125", Type::numeric(38, 4)),
        ("0.1234567890123456789", Type::numeric(38, 19)),
        ("0.1234567890123456789 1", Type::numeric(38, 32)),
        ("1.50 20.25", Type::numeric(38, 2)),
        ("1.0 2.5", Type::Double),
        ("1 NaN -Infinity -0", Type::Double),
        ("1.2.10 1.3.11", text),
        ("192.168.100.200 192.168.100.201", text),
        ("Sep-63", text),
        ("2020-03-01T10:00:00.1234567", Type::Varchar(32)),
        ("1.0e999", text),
        ("1e-999", text),
        ("1 007", text),
        ("+4420 12", text),
        ("TRUE false t f", Type::Boolean),
        ("f f", text),
        ("T F", text),
        ("1 true", text),
        ("2020-02-29", Type::Date),
        ("2020-02-29 2020-03-01T10:00:00.5", Type::Timestamp),
        ("2021-02-29", text),
        ("2020-1-2", Type::Date),
        ("2020-02-29 1", text),
        ("2020-03-01T10:00:00Z", Type::Timestamptz),
        ("2020-03-01 2020-03-01T10:00+02", text.with_width(32)),
        ("\"\"", text),
        ("ééééééééé", Type::Varchar(32)),
    ] {
        let Table { columns, .. } =
            import(format!("Value\n{}", values.replace(' ', "\n"))).unwrap();
        assert_eq!((columns[0].ty, columns[0].is_text), (ty, ty.is_text()), "{values}");
    }
}

#[test]
fn the_last_row_of_a_long_file_still_decides_the_type() {
    let Table { columns, rows, .. } =
        import(format!("a,b\r\n{}x,2\r\n", "1,2\r\n".repeat(200_000))).unwrap();
    assert_eq!((columns[0].ty, rows.len()), (Type::Varchar(16), 200_001));
}

#[test]
fn empty_is_null_and_empty_quotes_are_a_string() {
    let Table { rows, .. } = import("s,n\n,1\n\n\"\",\"\"\n\n").unwrap();
    assert_eq!(rows, [[Value::Null, 1.into()], ["".into(), Value::Null]]);
    let Table { rows, .. } = import("n\n1\n\n2\n").unwrap();
    assert_eq!(rows, [[1.into()], [Value::Null], [2.into()]]);
}

#[test]
fn a_malformed_file_is_refused_with_its_place() {
    let late = format!("a,b\r\n{}1\r\n", "1,2\r\n".repeat(200_000));
    let open = format!("a,b\n1,\"{}", "1,2\n".repeat(500_000));
    let wide = format!("a\n{}", "x".repeat(40_000));
    for (bytes, expected) in [
        (&b""[..], ": the file is empty"),
        (b"\xEF\xBB\xBF\n", ": the file is empty"),
        (b"PK\x03\x04\x14\0", ": the file is an xlsx or ods workbook, or a zip archive"),
        (b"{\"a\":1}\n{\"a\":x}\n", ", line 2, column \"a\": expected value, at \"x}\""),
        (b"{\"a\":1,\"a\":2}", ", line 1, column \"a\": the object has this key twice"),
        (b"[{\"a\":1},\n", ", line 2: EOF while parsing a value, at the end of the file"),
        (
            b"a,b\n\"1\n\",2\n3\n",
            ", line 4, column \"b\": the row has 1 field, but the header has 2",
        ),
        (b"a,b\r1,2,3\r", ", line 2, column 3: the row has 3 fields, but the header has 2"),
        (late.as_bytes(), ", line 200002, column \"b\": the row has 1 field, but the header has 2"),
        (b"a,b\n1,\"x\n2,y\n", ", line 2, column \"b\": a quote is never closed"),
        (
            open.as_bytes(),
            ", line 2, column \"b\": a quote is never closed, within the 1 MiB that a row may take",
        ),
        (b"a,b\n\"x\"y,1\n", ", line 2, column \"a\": text follows a closing quote"),
        (
            b"\xEF\xBB\xBFa,b\n\xC3\xA9,caf\xE9\n",
            ", line 2, column \"b\": the text is not valid UTF-8",
        ),
        (b"a,b\nx\0,1\n", ", line 2, column \"a\": the text holds a NUL byte"),
        (
            wide.as_bytes(),
            ", line 2, column \"a\": 40000 bytes are over the limit of 32768 for text",
        ),
    ] {
        assert_eq!(refusal(import(bytes)), expected);
    }
}

#[test]
fn an_existing_table_is_matched_by_name_and_never_cuts_a_value() {
    let mut table = [
        Column::new("id", Type::SmallInt),
        Column::new("note", Type::Date),
        Column::new("Ward", Type::Varchar(3)),
    ];
    assert_eq!(append("ward\nabcd\n", &table).unwrap().columns[2].ty, Type::Varchar(16));
    table[2].length = Some(3);
    let mut format = Format::default();
    format.drop_apostrophes = Some(true);
    assert_eq!(crate::read("ward\n'=é1\n", &format, Some(&table)).unwrap().shown(), "_|_|'=é1'");
    let append = |text: &str| append(text, &table);
    assert_eq!(append("WARD,id\n007,1\n").unwrap().rows, [[1.into(), Value::Null, "007".into()]]);
    let respelled = append("id;note\n12,0;25.12.2020\nn/a;4 Mar 2021 00:00\n").unwrap();
    assert_eq!(respelled.shown(), "12|2020-12-25|_ / _|2021-03-04|_");
    for (text, expected) in [
        ("id\n1.234\n", ", line 2, column \"id\": \"1.234\" is not a valid SMALLINT"),
        (
            "note\n13/1/2020\n1/13/2020\n",
            ", line 3, column \"note\": \"1/13/2020\" is not a valid DATE",
        ),
        ("ward\nabc\nabcd\n", ", line 3, column \"ward\": 4 characters do not fit VARCHAR(3)"),
        ("id\n40000\n", ", line 2, column \"id\": \"40000\" is out of range for SMALLINT"),
        ("id\n1.5\n", ", line 2, column \"id\": \"1.5\" is not a valid SMALLINT"),
        ("id,bed\n", ", line 1, column \"bed\": the table has no such column"),
    ] {
        assert_eq!(refusal(append(text)), expected);
    }
}

#[test]
fn a_table_of_the_types_that_are_never_inferred_reads_a_file_by_them() {
    let long = format!("{{\"a\": \"{}\"}}", "x".repeat(100));
    for (ty, file, rows) in [
        (Type::Timestamptz, "a\n13/3/2020 1:05 PM +02\nNA\n", "2020-03-13 11:05:00+00 / _"),
        (Type::Time, "a\n 1:05 PM\nn/a\n", "13:05:00 / _"),
        (Type::Interval, "a\n36 hours\nNULL\n", "36:00:00 / _"),
        (Type::AnyNumeric, "a\n1.50\n\"1,000.5\"\n", "1.50 / 1000.5"),
        (Type::Bytea(16), "a\n\\x00\nNA\n", "\\x00 / _"),
        (Type::Json(16), "{\"a\": \"12\"}\n{\"a\": [1]}\n{\"a\": null}", "\"12\" / [1] / _"),
        (Type::Jsonb(16), &format!("[{{\"a\": {long}}}]"), &long),
    ] {
        assert_eq!(append(file, &[Column::new("a", ty)]).expect(file).shown(), rows);
    }
    assert!(append("a\n13:05+02\n", &[Column::new("a", Type::Time)]).is_err());
    let bytes = format!("a\n\\x{}\n", "ab".repeat(20_000));
    assert_eq!(append(bytes, &[Column::new("a", Type::Bytea(16))]).unwrap().rows.len(), 1);
}

#[test]
fn every_column_gets_a_name_of_its_own() {
    let long = "é".repeat(40);
    let table = import(format!("A,,a ,\"Two\r\nlines\",{long},{long},\n1,2,3,4,5,6,\n")).unwrap();
    let cut = [long[..62].to_owned(), format!("{}_2", &long[..60])];
    assert_eq!(table.names(), ["a", "column_2", "a_2", "two lines", &cut[0], &cut[1]]);
    assert_eq!(table.shown(), "1|2|3|4|5|6");
}

#[test]
fn json_keeps_its_types_and_every_digit() {
    let text = r#"{"Id": 123456789012345678901, "zip": "10001", "x": NaN}
        {"tags": [1, {"a": "}"}], "zip": "\u00310", "x": 1.234, "id2": null}"#;
    let table = import(text).unwrap();
    assert_eq!(table.names(), ["id", "zip", "x", "tags", "id2"]);
    assert_eq!(
        table.shown(),
        r#"123456789012345678901|'10001'|NaN|_|_ / _|'10'|1.234|'[1, {"a": "}"}]'|_"#
    );
}

#[test]
fn a_file_that_changes_between_the_passes_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    for changed in ["a\n1\n", "a\n1\n2\n3\n"] {
        std::fs::write(&file, "a\n1\n2\n").unwrap();
        let source = Source::open(&file).unwrap();
        let plan = source.survey(&Format::default(), None, &mut |_| ()).unwrap();
        std::fs::write(&file, changed).unwrap();
        let failure = source.encode(&plan, 0, &mut |_, _| Ok(())).unwrap_err();
        assert!(failure.message.contains("changed while"), "{failure}");
    }
}

#[test]
fn padded_chunks_do_not_show_how_many_rows_the_file_has() {
    for count in [0, 1, 30_000] {
        let text = format!("a\n{}", "1\n".repeat(count));
        let source = Source::spool("f.csv", &mut text.as_bytes()).unwrap();
        let table = [Column::new("a", Type::BigInt)];
        let plan = source.survey(&Format::default(), Some(&table), &mut |_| ()).unwrap();
        let mut chunks = Vec::new();
        source
            .encode(&plan, 40_000, &mut |rows, _| {
                chunks.push(rows.to_vec());
                Ok(())
            })
            .unwrap();
        assert_eq!(chunks.iter().map(|it| it.len() / 9).collect::<Vec<_>>(), [29_127, 10_873]);
        let absent = chunks.concat().chunks(9).filter(|row| row[0] == ABSENT_ROW).count();
        assert_eq!(absent, 40_000 - count);
    }
}

#[test]
fn a_table_is_named_after_its_file() {
    assert_eq!(table_name(Path::new("in/Lab results-2.CSV")).unwrap(), "lab_results_2");
    assert_eq!(table_name(Path::new("labs.csv.gz")).unwrap(), "labs");
    assert!(table_name(Path::new("..")).is_err());
}

proptest! {
    #![proptest_config(seeded(3000))]

    #[test]
    fn any_text_survives_quoting_and_any_line_end(
        rows in prop::collection::vec([prop::option::of("[x,\"\r\né ]{0,5}"), prop::option::of("x{0,3}")], 0..6),
        line_end in prop::sample::select(&["\n", "\r\n", "\r"][..]),
        mark in prop::sample::select(&["", "\u{FEFF}"][..]),
        ends_with_line_end: bool,
    ) {
        let quoted = |text: &Option<String>| text.as_ref().map_or(String::new(), |text| format!("\"{}\"", text.replace('"', "\"\"")));
        let mut lines = vec![format!("{mark}a,b")];
        lines.extend(rows.iter().map(|[a, b]| format!("{},{}", quoted(a), quoted(b))));
        lines.extend(ends_with_line_end.then(String::new));
        let rows = rows.into_iter().filter(|row| *row != [None, None]);
        let expected: Vec<_> = rows.map(|row| row.map(Value::from)).collect();
        let mut format = Format::default();
        (format.quotes, format.header_rows) = (Some(true), Some(1));
        prop_assert_eq!(crate::read(lines.join(line_end), &format, None).unwrap().rows, expected);
    }

    #[test]
    fn a_file_that_infers_also_encodes(
        head in prop::sample::select(&["", "a\n", "a,b\n", "a;b\n", "a\tb\n", "{\"a\":"][..]),
        body in "([-+0-9.e,;/ \t\"\n\rtf{}é\u{2212}]|2020-01-01|3/4/20|,000|NaN|inf|NA|9999999999){0,12}",
    ) {
        if let Err(failure) = import(format!("{head}{body}")) {
            prop_assert_eq!(failure.state.as_str(), "22P04", "{}", failure);
        }
    }
}

#[test]
fn a_record_may_straddle_a_read_at_any_byte() {
    let tail = "\"é\"\"\r\n\",y\r\nz,\r\n";
    let row = format!("{},x\r\n", "x".repeat(1020));
    for shift in 0..=tail.len() {
        let last = format!("{},x\r\n", "x".repeat(1015 - shift));
        let Table { rows, .. } = import(format!("a,b\r\n{}{last}{tail}", row.repeat(255))).unwrap();
        assert_eq!(rows[256..], [["é\"\r\n".into(), "y".into()], ["z".into(), Value::Null]]);
    }
}

#[test]
fn an_object_may_straddle_a_read_at_any_byte() {
    let tail = "{\"a\":\"\\u00e9é\",\"b\":-12.5e1}\r\n{\"b\":null}";
    for shift in 0..=tail.len() {
        let filler = " ".repeat((256 << 10) - 2 - shift);
        assert_eq!(import(format!("{{}}{filler}{tail}")).unwrap().shown(), "_|_ / 'éé'|-125 / _|_");
    }
}

#[test]
fn a_row_that_never_ends_is_refused_with_the_limit() {
    let long = "x".repeat(2 << 20);
    for text in [format!("a\n{long}"), format!("a\n\"{long}\""), format!("{{\"a\": \"{long}\"}}")] {
        let message = crate::read(text, &Default::default(), None).unwrap_err().message;
        assert!(message.ends_with(", within the 1 MiB that a row may take"), "{message}");
    }
    let endless = oubliette_import::Source::spool("pipe", &mut std::io::repeat(0)).err().unwrap();
    assert_eq!(endless.message, "pipe: a row does not end, within the 1 MiB that a row may take");
    let one_line = format!("[{}]", format!("{{\"a\": \"{}\"}},", &long[..9000]).repeat(500));
    assert!(oubliette_import::Source::spool("pipe", &mut one_line.as_bytes()).is_ok());
}
