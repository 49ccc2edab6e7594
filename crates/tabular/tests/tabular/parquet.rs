use oubliette_protocol::{Column, Type, Value, ValueExt};
use oubliette_tabular::ParquetWriter;

use crate::{assert_refused, import, read, sample};

fn export(columns: &[Column], rows: &[Vec<Value>]) -> Vec<u8> {
    let mut file = Vec::new();
    let mut writer = ParquetWriter::new(&mut file, columns).unwrap();
    rows.iter().for_each(|row| writer.row(row.clone()).unwrap());
    writer.finish().unwrap();
    file
}

#[test]
fn a_column_has_the_type_that_the_file_declares() {
    let table = import("duckdb.parquet").unwrap();
    assert_eq!(
        table.schema(),
        "small SMALLINT, int INT, price NUMERIC(9,2), day DATE, clock TIME, zoned TIMESTAMPTZ, \
         span INTERVAL, key UUID, bytes BYTEA, json JSON"
    );
    assert_eq!(
        table.shown(),
        "1|2|1.50|0001-01-01|23:59:59.999999|2024-03-04 08:00:00+00|1 mon 2 days 00:00:03|\
         00112233-4455-6677-8899-aabbccddeeff|\\x0001ff|{\"a\": [1, null]} / _|_|_|_|_|_|_|_|_|_"
    );
}

#[test]
fn values_at_the_edges_keep_their_signs_and_digits() {
    let table = import("edges.parquet").unwrap();
    assert_eq!(
        table.shown(),
        "255|4294967295|18446744073709551615|-1.500|1969-12-31 23:59:59.999998600|\
         1970-01-01 00:00:01.5+00|13:05:09.25|NaN||_"
    );
    assert!(table.notes[0].starts_with("column \"nanos\": read as text"), "{table:?}");
    assert_refused(import("fine.parquet"), "finer than a microsecond");
}

#[test]
fn what_is_not_read_is_refused_by_name() {
    assert_refused(import("nested.parquet"), "column \"tags\" is a list");
    assert_refused(import("brotli.parquet"), "BROTLI");
    let file = sample("pandas.parquet");
    assert_refused(read(&file, |it| it.delimiter = Some(';'), None), "--delimiter");
    assert_refused(read(&file, |it| it.header_rows = Some(0), None), "--header-rows");
}

#[test]
fn a_table_that_exists_converts_the_values_and_names_the_row_of_a_fault() {
    let mut table = import("pandas.parquet").unwrap().columns;
    (table[0].ty, table[3].ty) = (Type::Varchar(16), Type::numeric(3, 3));
    let file = sample("pandas.parquet");
    assert_eq!(read(&file, |_| (), Some(&table)).unwrap().rows[2][3].to_string(), "2.000");
    table[3].ty = Type::Int;
    assert_refused(read(&file, |_| (), Some(&table)), "row 1, column \"dose\"");
    let as_text = read(&file, |it| it.text_columns = vec!["id".into()], None).unwrap();
    assert_eq!(as_text.rows[0][0], "1".into());
}

#[test]
fn an_export_imports_with_the_same_types_and_values() {
    for name in ["duckdb.parquet", "edges.parquet", "pandas.parquet", "empty.parquet"] {
        let table = import(name).unwrap();
        let again = read(&export(&table.columns, &table.rows), |_| (), None).unwrap();
        let schema = table.schema().replace("INTERVAL", "TEXT");
        assert_eq!((again.schema(), again.shown()), (schema, table.shown()));
    }
}

#[test]
fn what_parquet_has_no_type_for_comes_back_whole_into_its_table() {
    let values = [
        (Type::Interval, "-1 mons 2 days -00:00:00.000001"),
        (Type::AnyNumeric, "1.50"),
        (Type::Jsonb(64), "{\"a\": \"b,\"}"),
        (Type::Jsonb(64), "null"),
        (Type::Varchar(16), "'=1"),
        (Type::Varchar(16), "Total"),
        (Type::numeric(38, 0), &format!("-{}", "9".repeat(38))),
    ];
    let column = |(at, (ty, _)): (usize, &(Type, &str))| Column::new(format!("{at}"), *ty);
    let columns = Vec::from_iter(values.iter().enumerate().map(column));
    let rows = [values.map(|(ty, text)| Value::parse(text, ty).unwrap()).to_vec()];
    assert_eq!(read(&export(&columns, &rows), |_| (), Some(&columns)).unwrap().rows, rows);
}

#[test]
fn a_file_of_several_row_groups_keeps_its_rows_in_order() {
    let columns = [Column::new("n", Type::Int), Column::new("text", Type::Varchar(4096))];
    let row = |n: i32| vec![n.into(), (n % 7 > 0).then(|| format!("{n:x<3000}")).into()];
    let rows = Vec::from_iter((0..8000).map(row));
    assert!(read(&export(&columns, &rows), |_| (), None).unwrap().rows == rows);
}

#[test]
fn a_duration_of_pandas_is_an_interval() {
    assert_eq!(import("durations.parquet").unwrap().shown(), "26:00:00|-00:00:01.5");
}
