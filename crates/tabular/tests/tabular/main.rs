//! Files that other tools wrote come through with their types and values, or are refused by name.

#![allow(clippy::unwrap_used)]

mod damage;
mod parquet;
mod workbooks;

use oubliette_import::{Format, Source};
use oubliette_protocol::{Column, Result, Value, decode_row, row_width};
use oubliette_tabular::unpack;

#[derive(Debug)]
struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<Value>>,
    notes: Vec<String>,
}

impl Table {
    /// The rows on one line, with `|` between values, ` / ` between rows, and `_` for NULL.
    fn shown(&self) -> String {
        let show = |it: &Value| if it.is_null() { "_".to_owned() } else { it.to_string() };
        let rows = self.rows.iter().map(|row| Vec::from_iter(row.iter().map(show)).join("|"));
        Vec::from_iter(rows).join(" / ")
    }

    fn schema(&self) -> String {
        let columns = self.columns.iter().map(|it| format!("{} {}", it.name, it.declared()));
        Vec::from_iter(columns).join(", ")
    }
}

fn sample(name: &str) -> Vec<u8> {
    std::fs::read(format!("{}/tests/samples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

fn read(mut bytes: &[u8], set: fn(&mut Format), table: Option<&[Column]>) -> Result<Table> {
    let mut format = Format::default();
    set(&mut format);
    let file = unpack(Source::spool("f", &mut bytes)?, &format)?;
    let plan = file.source.survey(&file.format, table, &mut |_| ())?;
    let (types, mut rows) = (Vec::from_iter(plan.columns.iter().map(|it| it.ty)), Vec::new());
    file.source.encode(&plan, 0, &mut |bytes, _| {
        rows.extend(bytes.chunks(row_width(&types)).map(|row| decode_row(&types, row).unwrap()));
        Ok(())
    })?;
    Ok(Table { columns: plan.columns, rows, notes: plan.notes })
}

fn import(name: &str) -> Result<Table> {
    read(&sample(name), |_| (), None)
}

/// The message and the help.
#[track_caller]
fn assert_refused(result: Result<Table>, words: &str) {
    let failure = result.unwrap_err();
    let said = format!("{}; {}", failure.message, failure.help.unwrap_or_default());
    assert!(said.contains(words), "{said}");
}

#[test]
fn one_data_frame_gives_one_table_in_every_format() {
    let rows = "1|007|say \"a, b\"\nnow|1.234|2024-03-04 10:00:00|t / 2|250.0|_|_|_|f / \
                3|NA|Jiří|2|2024-03-05 00:00:00|t";
    let schema =
        "id BIGINT, code TEXT, note TEXT, dose DOUBLE PRECISION, seen TIMESTAMP, ok BOOLEAN";
    let parquet = ["pandas", "zstd", "gzip", "int96", "delta"].map(|it| format!("{it}.parquet"));
    for name in parquet.iter().map(String::as_str).chain(["pandas.xlsx", "pandas.csv.gz"]) {
        let table = import(name).expect(name);
        assert_eq!((&*table.schema(), &*table.shown()), (schema, rows), "{name}");
    }
    let empty = import("empty.parquet").unwrap();
    assert_eq!((&*empty.schema(), empty.rows.len()), (schema, 0));
}

#[test]
fn every_member_of_a_gzip_file_is_read() {
    let twice = sample("pandas.csv.gz").repeat(2);
    assert_eq!(read(&twice, |it| it.header_rows = Some(0), None).unwrap().rows.len(), 8);
}
