//! Files come through with the right types and values, or are refused with a line and column.

#![allow(clippy::unwrap_used)]

mod choices;
mod doubts;
mod reading;
mod round_trip;
mod variants;

use oubliette_import::{Format, Source};
use oubliette_protocol::{Column, Result, Value, decode_row, row_width};

#[derive(Debug)]
struct Table {
    columns: Vec<Column>,
    rows: Vec<Vec<Value>>,
    notes: Vec<String>,
}

impl Table {
    /// The rows on one line, with `|` between values, ` / ` between rows, and `_` for NULL.
    fn shown(&self) -> String {
        let show = |value: &Value| match value {
            Value::Null => "_".to_owned(),
            Value::Text(text) => format!("'{text}'"),
            other => other.to_string(),
        };
        let rows = self.rows.iter().map(|row| row.iter().map(show).collect::<Vec<_>>().join("|"));
        rows.collect::<Vec<_>>().join(" / ")
    }

    fn names(&self) -> Vec<&str> {
        self.columns.iter().map(|column| column.name.as_str()).collect()
    }
}

fn read(bytes: impl AsRef<[u8]>, format: &Format, existing: Option<&[Column]>) -> Result<Table> {
    let (source, mut done) = (Source::spool("f.csv", &mut bytes.as_ref())?, 0);
    let plan = source.survey(format, existing, &mut |bytes| done = bytes)?;
    let types: Vec<_> = plan.columns.iter().map(|column| column.ty).collect();
    let mut rows = Vec::new();
    source.encode(&plan, 0, &mut |bytes, _| {
        rows.extend(bytes.chunks(row_width(&types)).map(|row| decode_row(&types, row).unwrap()));
        Ok(())
    })?;
    assert_eq!((plan.rows, done), (rows.len() as u64, source.size()));
    Ok(Table { columns: plan.columns, rows, notes: plan.notes })
}

fn import(bytes: impl AsRef<[u8]>) -> Result<Table> {
    read(bytes, &Format::default(), None)
}

fn append(bytes: impl AsRef<[u8]>, columns: &[Column]) -> Result<Table> {
    read(bytes, &Format::default(), Some(columns))
}

fn refusal(result: Result<Table>) -> String {
    result.unwrap_err().message.split_once("f.csv").unwrap().1.to_owned()
}
