//! One sheet of an xlsx workbook.

use std::io::{BufReader, Read};

use calamine::{DataRef, ExcelDateTime, Reader as _, SheetType, SheetVisible, Xlsx, XlsxError};
use oubliette_import::Format;
use oubliette_protocol::{Failure, Result, Value, quote};
use oubliette_text::Padding;
use zip::ZipArchive;

use crate::lines::{self, Line};
use crate::reader::Reader;
use crate::{MOST_HELD, Unpacked, damaged, refused, too_large};

/// The rows and columns that a sheet can have.
const SHEET: (u32, u32) = (1 << 20, 1 << 14);
/// The rows from which the table's width is taken.
const FIRST_ROWS: u32 = 200;
/// More bytes than lie between two tags, since a cell has at most 32,767 characters.
const LONGEST_TEXT: u64 = 1 << 20;
const SAVE: &str = "save the sheet as CSV";

type Book = Xlsx<BufReader<Reader>>;

pub(crate) fn read(file: Reader, given: &Format) -> Result<Unpacked> {
    let (name, format) = (file.source.name.clone(), lines::format(given)?);
    check_parts(file.clone())?;
    let mut book = Xlsx::new(BufReader::new(file)).map_err(damaged)?;
    let sheet = choose(&mut book, given.sheet.as_deref())?;
    let width = width(&mut book, &sheet).map_err(damaged)?;
    let mut cells = book.worksheet_cells_reader(&sheet).map_err(damaged)?;
    let formats = cells.styles().iter().map(|style| style.number_format.as_ref());
    let paddings = Vec::from_iter(formats.map(|it| it.map(|it| Padding::of(&it.format_code))));
    let mut has_blanks = false;
    let mut next = || loop {
        match cells.next_cell_with_style_id().map_err(damaged)? {
            Some((cell, _)) if is_empty(cell.get_value()) => has_blanks = true,
            next => {
                return Ok::<_, Failure>(
                    next.map(|(cell, style)| (cell.get_position(), cell, style)),
                );
            }
        }
    };
    let (mut waiting, mut row) = (next()?, 0);
    let source = lines::spool(&name, &format, Vec::new(), |line| {
        let Some(((first, _), ..)) = waiting else { return Ok(()) };
        if first < row || first >= SHEET.0 {
            return Err(damaged("its rows are out of order"));
        }
        let (mut column, mut least) = (0, 0);
        while let Some(((_, at), cell, style)) = waiting.take_if(|((its, _), ..)| *its == row) {
            if !(least..SHEET.1).contains(&at) {
                return Err(damaged("its cells are out of order"));
            }
            (column..at).try_for_each(|_| line.delimit())?;
            let padding = paddings.get(style).and_then(Option::as_ref);
            write(cell.get_value(), padding, line)
                .map_err(|it| it.at(format!("row {}", row + 1)))?;
            (waiting, column, least) = (next()?, at, at + 1);
        }
        if least > 0 || given.keep_empty_rows == Some(true) {
            (column + 1..width).try_for_each(|_| line.delimit())?;
        }
        row += 1;
        line.push(b"\n")
    })?;
    drop(cells);
    if has_blanks {
        check_formulas(&mut book, &sheet)?;
    }
    let summary = Some(format!("an xlsx workbook, of which the sheet {} is read", quote(&sheet)));
    Ok(Unpacked { source, format, summary })
}

/// Fails if a formula has no value. The reader gives a cell's formula or its style, but not both.
fn check_formulas(book: &mut Book, sheet: &str) -> Result<()> {
    let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        if cell.value == DataRef::Empty && cell.formula.is_some() {
            let message = format!("row {} has a formula without a value", cell.pos.0 + 1);
            return Err(refused(message, "open the workbook in a spreadsheet, and save it"));
        }
    }
    Ok(())
}

/// Unpacks each part once, since the reader checks no checksum, and holds all but the sheets whole.
fn check_parts(file: Reader) -> Result<()> {
    let mut archive = ZipArchive::new(BufReader::new(file)).map_err(damaged)?;
    let (mut held, mut piece, mut has_book) = (0, Vec::new(), false);
    for at in 0..archive.len() {
        let mut part = archive.by_index(at).map_err(damaged)?;
        let name = String::from_utf8_lossy(part.name_raw()).to_lowercase();
        let is_held = ["sharedstrings.xml", "styles.xml", "workbook.xml", ".rels"]
            .iter()
            .any(|ending| name.ends_with(ending));
        has_book |= name.ends_with("workbook.xml");
        while is_held || name.ends_with(".xml") {
            piece.clear();
            let read =
                (&mut part).take(LONGEST_TEXT).read_to_end(&mut piece).map_err(damaged)? as u64;
            held += if is_held { read } else { 0 };
            if held > MOST_HELD {
                return Err(too_large("the workbook's strings and styles are", SAVE));
            } else if read < LONGEST_TEXT {
                break;
            } else if !piece.contains(&b'<') {
                return Err(damaged("a cell does not end"));
            }
        }
    }
    let other = "the file is a zip archive, or a workbook of another kind than xlsx";
    has_book.then_some(()).ok_or_else(|| refused(other, "unpack it, or save it as xlsx or CSV"))
}

/// The sheet that is `named`, or else the only one that is shown and has values.
fn choose(book: &mut Book, named: Option<&str>) -> Result<String> {
    let mut sheets = book.sheets_metadata().to_vec();
    sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
    let names: Vec<_> = sheets.iter().map(|sheet| quote(&sheet.name)).collect();
    let mut fitting = Vec::new();
    for sheet in sheets {
        let fits = match named {
            Some(name) => sheet.name.to_lowercase() == name.to_lowercase(),
            None => {
                sheet.visible == SheetVisible::Visible
                    && width(book, &sheet.name).map_err(damaged)? > 0
            }
        };
        fitting.extend(fits.then_some(sheet.name));
    }
    let message = match (&fitting[..], named) {
        ([only], _) => return Ok(only.clone()),
        (_, Some(name)) => format!("the workbook has no sheet {}", quote(name)),
        ([], None) => "the workbook shows no sheet with values".to_owned(),
        (several, None) => format!("the workbook has {} sheets with values", several.len()),
    };
    Err(refused(message, format!("name one with --sheet: {:.400}", names.join(", "))))
}

/// The columns up to the last that has a value in the first rows. What the sheet says of its own size
/// may be missing, or count cells that have only a colour.
fn width(book: &mut Book, sheet: &str) -> Result<u32, XlsxError> {
    let (mut cells, mut width, mut top) = (book.worksheet_cells_reader(sheet)?, 0, None);
    while let Some(cell) = cells.next_cell()? {
        let (row, column) = cell.get_position();
        if top.is_some_and(|top| row.saturating_sub(top) >= FIRST_ROWS) {
            break;
        } else if !is_empty(cell.get_value()) {
            top.get_or_insert(row);
            width = width.max(column.saturating_add(1));
        }
    }
    Ok(width.min(SHEET.1))
}

fn is_empty(value: &DataRef<'_>) -> bool {
    match value {
        DataRef::String(text) => text.is_empty(),
        other => matches!(other, DataRef::Empty | DataRef::SharedString("")),
    }
}

fn write(value: &DataRef<'_>, padding: Option<&Padding>, line: &mut Line) -> Result<()> {
    let padded = |number| padding?.apply_all(number);
    match value {
        DataRef::Int(number) if let Some(code) = padded(*number as f64) => line.number(code),
        DataRef::Float(number) if let Some(code) = padded(*number) => line.number(code),
        DataRef::Int(number) => line.bare(number),
        DataRef::Float(number) => line.number(Value::Double(*number)),
        DataRef::Bool(truth) => line.bare(truth),
        DataRef::SharedString(text) => line.text(text.as_bytes()),
        DataRef::String(text) | DataRef::DurationIso(text) => line.text(text.as_bytes()),
        DataRef::DateTime(time) => line.bare(time_text(time)?),
        DataRef::DateTimeIso(text) => line.bare(plain(text)?),
        DataRef::Error(error) => line.bare(plain(&error.to_string())?),
        DataRef::Empty => Ok(()),
    }
}

/// `text`, which the file says is a date or an error, unless it would break its line.
fn plain(text: &str) -> Result<&str> {
    let is_plain = !text.contains([',', ';', '"', '\r', '\n']);
    is_plain.then_some(text).ok_or_else(|| damaged(format!("{} is not of its type", quote(text))))
}

/// A date, a date and a time, or a time alone, which may be a length of time.
fn time_text(time: &ExcelDateTime) -> Result<String> {
    /// The number of 10000-01-01.
    const END: f64 = 2_958_466.0;
    let days = time.as_f64();
    if time.is_duration() || (0.0..1.0).contains(&days) {
        let (sign, all) = (if days < 0.0 { "-" } else { "" }, (days.abs() * 864e5).round() as u64);
        let (hours, minutes, seconds) = (all / 3_600_000, all / 60_000 % 60, all / 1000 % 60);
        let clock = format!("{sign}{hours:02}:{minutes:02}:{seconds:02}.{:03}", all % 1000);
        return Ok(clock.trim_end_matches(".000").into());
    } else if !(1.0..END).contains(&days) {
        let message = format!("{days} is shown as a date, but is before 1900 or after 9999");
        return Err(refused(message, "write it as text"));
    }
    let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
    let text = format!("{year}-{month:02}-{day:02} {hour:02}:{minute:02}:{second:02}.{milli:03}");
    Ok(text.trim_end_matches(".000").trim_end_matches(" 00:00:00").into())
}
