//! Files come through with the right types and values, or are refused with a line and column.

#![allow(clippy::unwrap_used)]

use std::path::Path;

use oubliette_import::{Source, table_name};
use oubliette_protocol::{Column, Result, Type, Value, decode_row, row_width};
use oubliette_testkit::seeded;
use proptest::prelude::*;

type Table = (Vec<Column>, Vec<Vec<Value>>);

fn read(path: &Path, existing: Option<&[Column]>) -> Result<Table> {
    let source = Source::open(path)?;
    let mut done = 0;
    let (columns, count) = match existing {
        Some(columns) => (columns.to_vec(), None),
        None => source
            .infer(&mut |bytes| done = bytes)
            .map(|found| (found.columns, Some(found.rows)))?,
    };
    let types: Vec<_> = columns.iter().map(|column| column.ty).collect();
    let mut rows = Vec::new();
    for chunk in source.rows(&columns)? {
        let chunk = chunk?;
        assert_eq!(chunk.bytes.len(), chunk.rows * row_width(&types));
        rows.extend(
            chunk.bytes.chunks(row_width(&types)).map(|row| decode_row(&types, row).unwrap()),
        );
    }
    assert!(count.is_none_or(|count| count == rows.len() as u64 && done == source.size()));
    Ok((columns, rows))
}

fn import_into(bytes: impl AsRef<[u8]>, existing: Option<&[Column]>) -> Result<Table> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("f.csv");
    std::fs::write(&path, bytes).unwrap();
    read(&path, existing)
}

fn import(bytes: impl AsRef<[u8]>) -> Result<Table> {
    import_into(bytes, None)
}

fn refusal(result: Result<Table>) -> String {
    result.unwrap_err().message.split_once("f.csv").unwrap().1.to_owned()
}

#[test]
fn a_column_gets_the_narrowest_type_that_loses_nothing() {
    let text = Type::Varchar(16);
    for (values, ty) in [
        ("0 -5 \"7\" \"\" 9223372036854775807", Type::BigInt),
        ("1 2.50 -.5 1e300 0.30000000000000004 0.10000000000000001", Type::Double),
        ("9223372036854775808", Type::numeric(38, 0)),
        ("9007199254740993 0.125", Type::numeric(38, 4)),
        ("0.1234567890123456789", Type::numeric(38, 32)),
        ("1e999", text),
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
        ("2020-1-2", text),
        ("2020-02-29 1", text),
        ("2020-03-01T10:00:00Z", Type::Varchar(32)),
        ("\"\"", text),
        ("ééééééééé", Type::Varchar(32)),
    ] {
        let (columns, _) = import(format!("A\n{}", values.replace(' ', "\n"))).unwrap();
        assert_eq!(columns, [Column::new("a", ty)], "{values}");
    }
}

#[test]
fn the_last_row_of_a_long_file_still_decides_the_type() {
    let (columns, rows) = import(format!("a,b\r\n{}x,2\r\n", "1,2\r\n".repeat(200_000))).unwrap();
    assert_eq!((columns[0].ty, rows.len()), (Type::Varchar(16), 200_001));
}

#[test]
fn empty_is_null_and_empty_quotes_are_a_string() {
    let (_, rows) = import("s,n\n,1\n\n\"\",\"\"\n\n").unwrap();
    assert_eq!(rows, [[Value::Null, 1.into()], ["".into(), Value::Null]]);
    let (_, rows) = import("n\n1\n\n2\n").unwrap();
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
        (b"\xFF\xFEa\0", ": the file is in UTF-16"),
        (
            b"a,b\n\"1\n\",2\n3\n",
            ", line 4, column \"b\": the row has 1 field, but the header has 2",
        ),
        (b"a,b\r1,2,3\r", ", line 2, column 3: the row has 3 fields, but the header has 2"),
        (late.as_bytes(), ", line 200002, column \"b\": the row has 1 field, but the header has 2"),
        (b"a,b\n1,\"x\n2,y\n", ", line 2, column \"b\": a quote is never closed"),
        (open.as_bytes(), ", line 2, column \"b\": a quote is never closed"),
        (b"a,b\n\"x\"y,1\n", ", line 2, column \"a\": text follows a closing quote"),
        (b"a,b\n1,caf\xE9\n", ", line 2, column \"b\": the text is not valid UTF-8"),
        (b"a,b\nx\0,1\n", ", line 2, column \"a\": the text holds a NUL byte"),
        (b"a, ,c\n", ", line 1, column 2: the column has no name"),
        (b"a,b,A\n", ", line 1, column 3: the name \"a\" is also that of column 1"),
        (b"a;b\n1,5;2\n", ", line 1, column 1: the fields seem to be separated by semicolons"),
        (b"\"a\"\t\"b\"\n", ", line 1, column 1: the fields seem to be separated by tabs"),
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
    let table = [
        Column::new("id", Type::SmallInt),
        Column::new("note", Type::Date),
        Column::new("Ward", Type::Varchar(3)),
    ];
    let append = |text: &str| import_into(text, Some(&table));
    assert_eq!(append("WARD,id\n007,1\n").unwrap().1, [[1.into(), Value::Null, "007".into()]]);
    for (text, expected) in [
        ("ward\nabc\nabcd\n", ", line 3, column \"ward\": 4 bytes do not fit VARCHAR(3)"),
        ("id\n40000\n", ", line 2, column \"id\": \"40000\" is out of range for SMALLINT"),
        ("id\n1.5\n", ", line 2, column \"id\": \"1.5\" is not a valid SMALLINT"),
        ("id,bed\n", ", line 1, column \"bed\": the table has no such column"),
    ] {
        assert_eq!(refusal(append(text)), expected);
    }
}

#[test]
fn a_table_is_named_after_its_file() {
    assert_eq!(table_name(Path::new("in/Lab results-2.CSV")).unwrap(), "lab_results_2");
    assert!(table_name(Path::new("..")).is_err());
}

proptest! {
    #![proptest_config(seeded(300))]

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
        let expected: Vec<_> = rows.into_iter().map(|row| row.map(Value::from)).collect();
        prop_assert_eq!(import(lines.join(line_end)).unwrap().1, expected);
    }

    #[test]
    fn a_file_that_infers_also_encodes(body in "([-0-9.e,\"\n\rtf]|2020-01-01|9999999999){0,12}") {
        if let Err(failure) = import(format!("a\n{body}")) {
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
        let (_, rows) = import(format!("a,b\r\n{}{last}{tail}", row.repeat(255))).unwrap();
        assert_eq!(rows[256..], [["é\"\r\n".into(), "y".into()], ["z".into(), Value::Null]]);
    }
}
