//! Standard output, and results as an aligned table, CSV or JSON.

use std::borrow::Cow;
use std::io::{self, BufWriter, StdoutLock, Write};

use clap::ValueEnum;
use oubliette::internal::is_formula;
use oubliette::{Column, Rows, Value};
use unicode_width::UnicodeWidthStr;

use crate::failure::{Result, tell};
use crate::interrupt;

type Row = Result<Vec<Value>>;

/// How many bytes of a table are held to decide its widths. Later rows are printed as they come.
const MEASURED_BYTES: usize = 2 << 20;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Format {
    /// Aligned columns, for people
    Table,
    /// A header row, then the rows; NULL is an empty field and the empty string is ""
    Csv,
    /// The same, with no formula escaped
    #[value(skip)]
    RawCsv,
    /// One array of objects for each statement, on one line
    Json,
}

impl Format {
    pub fn write(self, out: &mut impl Write, rows: Rows<'_>) -> Result<()> {
        let columns = rows.columns();
        let rows = rows.map(|row| interrupt::check().and_then(|()| Ok(row?)));
        match self {
            Self::Table => table(out, &columns, rows),
            Self::Csv | Self::RawCsv => csv(out, &columns, rows, self == Self::Csv),
            Self::Json => json(out, &columns, rows),
        }
    }
}

/// Lends standard output to `work`. If writing fails, that is the failure, whatever the library has
/// made of it: a reader that has gone calls for no message.
pub fn stream(work: impl FnOnce(&mut CheckedStdout) -> Result<()>) -> Result<()> {
    let out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    let mut stdout = CheckedStdout { out, fault: None };
    let worked = work(&mut stdout).and_then(|()| Ok(stdout.flush()?));
    stdout.fault.map_or(worked, |fault| Err(fault.into()))
}

/// Standard output, which keeps its error.
pub struct CheckedStdout {
    out: BufWriter<StdoutLock<'static>>,
    fault: Option<io::Error>,
}

impl CheckedStdout {
    fn note(&mut self, result: io::Result<()>) -> io::Result<()> {
        result.map_err(|error| self.fault.insert(error).kind().into())
    }
}

impl Write for CheckedStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write_all(bytes);
        self.note(written).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.out.flush();
        self.note(flushed)
    }
}

/// `text` with its control characters escaped, so that data cannot drive the terminal.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_control) {
        return text.into();
    }
    let escape = |c: char| if is_control(c) { c.escape_debug().to_string() } else { c.into() };
    text.chars().map(escape).collect::<String>().into()
}

/// Control characters, and those that break a line or make the rest of it run backwards.
fn is_control(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// `count` and `noun`, in the plural where need be.
pub fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A value in a table: its text, and whether it stands to the right.
type Cell = (String, bool);

fn table(out: &mut impl Write, columns: &[Column], rows: impl Iterator<Item = Row>) -> Result<()> {
    let cell = |value: Value| match value {
        Value::Null => (String::new(), false),
        Value::Text(text) | Value::Json(text) => (printable(&text).into_owned(), false),
        other => (other.to_string(), other.as_f64().is_some()),
    };
    let mut rows = rows.map(|row| row.map(|row| row.into_iter().map(cell).collect::<Vec<_>>()));
    let header: Vec<Cell> = columns.iter().map(|c| (printable(&c.name).into(), false)).collect();
    let (mut measured, mut held) = (Vec::new(), 0);
    while held < MEASURED_BYTES
        && let Some(row) = rows.next().transpose()?
    {
        held += row.iter().map(|(text, _)| size_of::<Cell>() + text.capacity()).sum::<usize>();
        measured.push(row);
    }
    let width = |i: usize| measured.iter().fold(header[i].0.width(), |w, r| w.max(r[i].0.width()));
    let widths: Vec<usize> = (0..header.len()).map(width).collect();

    line(out, &header, &widths)?;
    writeln!(out, "{}", widths.iter().map(|w| "-".repeat(w + 2)).collect::<Vec<_>>().join("+"))?;
    let mut count = 0;
    for row in measured.into_iter().map(Ok).chain(rows) {
        line(out, &row?, &widths)?;
        count += 1;
    }
    Ok(writeln!(out, "({})\n", counted(count, "row"))?)
}

fn line(out: &mut impl Write, cells: &[Cell], widths: &[usize]) -> io::Result<()> {
    let mut line = String::new();
    for (i, ((text, right), width)) in cells.iter().zip(widths).enumerate() {
        let gap = " ".repeat(width.saturating_sub(text.width()));
        line.push_str(if i == 0 { " " } else { " | " });
        line.extend(if *right { [gap.as_str(), text] } else { [text, gap.as_str()] });
    }
    writeln!(out, "{}", line.trim_end())
}

fn csv(
    out: &mut impl Write,
    columns: &[Column],
    rows: impl Iterator<Item = Row>,
    escapes: bool,
) -> Result<()> {
    let header = columns.iter().map(|column| Value::Text(column.name.clone())).collect();
    let mut escaped = 0;
    for row in std::iter::once(Ok(header)).chain(rows) {
        for (i, value) in row?.iter_mut().enumerate() {
            if let Value::Text(text) = value
                && escapes
                && is_formula(text)
            {
                text.insert(0, '\'');
                escaped += 1;
            }
            out.write_all(if i == 0 { b"" } else { b"," })?;
            // By hand, since CSV writers cannot quote the empty string and leave NULL bare.
            match value {
                Value::Null => {}
                Value::Text(text) | Value::Json(text)
                    if text.is_empty() || text.contains([',', '"', '\r', '\n']) =>
                {
                    write!(out, "\"{}\"", text.replace('"', "\"\""))?;
                }
                other => write!(out, "{other}")?,
            }
        }
        writeln!(out)?;
    }
    if escaped > 0 {
        out.flush()?;
    }
    note_escaped(escaped);
    Ok(())
}

/// Says so if any `texts` got an apostrophe.
pub fn note_escaped(texts: u64) {
    if texts > 0 {
        tell(format_args!(
            "note: escaped {} with an apostrophe, so that no spreadsheet runs a formula; \
             --raw writes the exact form",
            counted(texts, "text")
        ));
    }
}

fn json(out: &mut impl Write, columns: &[Column], rows: impl Iterator<Item = Row>) -> Result<()> {
    let quote = |text: &str| serde_json::Value::from(text).to_string();
    let names: Vec<String> = columns.iter().map(|column| quote(&column.name)).collect();
    write!(out, "[")?;
    for (i, row) in rows.enumerate() {
        write!(out, "{}{{", if i == 0 { "" } else { "," })?;
        for (j, (name, value)) in names.iter().zip(row?).enumerate() {
            write!(out, "{}{name}:", if j == 0 { "" } else { "," })?;
            match value {
                Value::Null => write!(out, "null"),
                Value::Json(text) => write!(out, "{text}"),
                Value::Boolean(truth) => write!(out, "{truth}"),
                number if number.as_f64().is_some_and(f64::is_finite) => write!(out, "{number}"),
                other => write!(out, "{}", quote(&other.to_string())),
            }?;
        }
        write!(out, "}}")?;
    }
    Ok(writeln!(out, "]")?)
}
