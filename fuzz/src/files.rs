//! CSV, TSV and JSON in any encoding, gzip, xlsx and Parquet, through to rows, and those through an export and back.

use oubliette_import::{DateOrder, DecimalMark, Format, Plan, Source, Writer};
use oubliette_protocol::{Column, Result, Type, Value, decode_row, row_width};
use oubliette_tabular::{ParquetWriter, Unpacked, unpack};

use crate::formats::zip;

/// How many bytes before the file choose its flags. A space leaves a flag unset.
const FLAGS: usize = 4;

const TYPES: [Type; 11] = [
    Type::Boolean,
    Type::SmallInt,
    Type::Int,
    Type::BigInt,
    Type::Numeric { precision: 9, scale: 2 },
    Type::Real,
    Type::Double,
    Type::Date,
    Type::Timestamp,
    Type::Varchar(8),
    Type::Char(4),
];

/// A workbook's parts, each before a NUL. A checksum would refuse every mutation of the whole file.
const WORKBOOK: &str = "<worksheet><sheetData><row r='1'><c r='A1' t='s'><v>0</v></c>\
    <c t='inlineStr'><is><t>b</t></is></c><c r='C1' t='str'><v>c</v></c></row>\
    <row r='3'><c s='0'><v>42066.5</v></c><c t='b'><v>1</v></c><c><f>1+1</f><v>2.5</v></c></row>\
    <row><c t='d'><v>2020-01-31</v></c><c r='C4' t='e'><v>#N/A</v></c></row></sheetData></worksheet>\0\
    <sst><si><t>a</t></si></sst>\0\
    <styleSheet><cellXfs><xf numFmtId='22'/></cellXfs></styleSheet>\0\
    <workbook><sheets><sheet name='a' r:id='1'/></sheets></workbook>\0\
    <Relationships><Relationship Id='1' Target='worksheets/sheet1.xml' Type='http://schemas.\
    openxmlformats.org/officeDocument/2006/relationships/worksheet'/></Relationships>\0\
    <Relationships><Relationship Id='1' Target='xl/workbook.xml' Type='http://schemas.\
    openxmlformats.org/officeDocument/2006/relationships/officeDocument'/></Relationships>";
const PARTS: [&str; 6] = [
    "xl/worksheets/sheet1.xml",
    "xl/sharedStrings.xml",
    "xl/styles.xml",
    "xl/workbook.xml",
    "xl/_rels/workbook.xml.rels",
    "_rels/.rels",
];

/// Runs one input.
pub fn run(input: &[u8]) -> bool {
    let Some((flags, file)) = input.split_first_chunk::<FLAGS>() else { return false };
    let [table, flags @ ..] = flags.map(|flag| flag ^ b' ');
    let format = format(flags);
    let parts = PARTS.into_iter().zip(file.split(|byte| *byte == 0));
    let workbook = file.starts_with(b"<worksheet").then(|| zip(parts));
    let file = workbook.as_deref().unwrap_or(file);
    let Ok((source, plan)) = survey(file, &format, None) else { return false };
    if table != 0 {
        // A table that exists has the file's names, and types of its own.
        let types = TYPES.iter().cycle().skip(table.into());
        let columns = plan.columns.iter().zip(types).map(|(it, ty)| Column::new(&it.name, *ty));
        return import(file, &format, &Vec::from_iter(columns)).is_ok();
    }
    let rows = match rows(&source, &plan) {
        Err(failure) if failure.message.contains("is ambiguous") => return false,
        // A value need not be of the type that Parquet declares for it.
        Err(_) if source.types.as_ref().is_some_and(|types| !types.is_empty()) => return false,
        rows => rows.expect("each value fits the type that was inferred"),
    };

    let mut export = Vec::new();
    let mut writer = Writer::new(&mut export, &plan.columns, false);
    rows.iter().try_for_each(|row| writer.row(row)).and_then(|()| writer.finish()).unwrap();
    let mut exact = Format::default();
    (exact.quotes, exact.drop_apostrophes) = (Some(true), Some(false));
    exact.keep_total = true;
    let (again, shown) = (import(&export, &exact, &plan.columns), export.escape_ascii());
    // NaN is not equal to itself, but is printed alike.
    assert_eq!(format!("{again:?}"), format!("Ok({rows:?})"), "through {shown}");

    let mut export = Vec::new();
    let mut writer = ParquetWriter::new(&mut export, &plan.columns).unwrap();
    rows.iter().try_for_each(|row| writer.row(row.clone())).and_then(|()| writer.finish()).unwrap();
    let again = import(&export, &Format::default(), &plan.columns);
    assert_eq!(format!("{again:?}"), format!("Ok({rows:?})"), "through Parquet");
    true
}

/// Small files in each form, with each type in several spellings.
pub fn seeds() -> Vec<Vec<u8>> {
    let files = [
        "id,name,ok,price\n1,\"Ng, \"\"A\"\"\",true,1.50\n2,,F,-1e3\n3,\"two\nlines\",NA,\n",
        "sep=;\r\nTag;Preis;Anteil\r\n31.01.2024;1.234,50;12 %\r\n01.02.2024;(7,25);\r\n",
        "day\tat\tzip\n2020-02-29\t2020-02-29 13:45:30.25\t00123\n\\N\t2020-03-01T00:00:01Z\t9\n",
        "a|b|c\n1/31/24|March 4, 2020|$1,200\n2/1/24|4 Mar 2020|NaN\n",
        "# by ward\n\nward,n,n,\nNorth,99999999999999999999,3:05 PM,\nSouth,1,,\n",
        "[{\"a\":1,\"b\":\"\\u00e9\\n\",\"c\":[1,{\"d\":null}]},\n{\"b\":\"2020-01-01\",\"a\":1.5e3}]",
        "{\"a\":true,\"é\":\"x\"}\n{\"a\":null,\"z\":-0.0}\n",
        WORKBOOK,
    ];
    let utf16 = |order: fn(u16) -> [u8; 2]| {
        Vec::from_iter("\u{feff}né,n\nœ,1\n".encode_utf16().flat_map(order))
    };
    let encoded =
        [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), b"n\xe9,n\rcaf\xe9,1\r".into()];
    let packed: [&[u8]; 8] = [
        include_bytes!("../../crates/tabular/tests/samples/pandas.csv.gz"),
        include_bytes!("../../crates/tabular/tests/samples/pandas.xlsx"),
        include_bytes!("../../crates/tabular/tests/samples/duckdb.parquet"),
        include_bytes!("../../crates/tabular/tests/samples/zstd.parquet"),
        include_bytes!("../../crates/tabular/tests/samples/delta.parquet"),
        include_bytes!("../../crates/tabular/tests/samples/gzip.parquet"),
        include_bytes!("../../crates/tabular/tests/samples/int96.parquet"),
        include_bytes!("../../crates/tabular/tests/samples/edges.parquet"),
    ];
    let files = files.map(Vec::from).into_iter().chain(encoded).chain(packed.map(Vec::from));
    let typed = b"+   a,b,c,d,e,f,g,h,i,j,k\nt,1,2,3,4.5,6,7e+1,2020-01-31,2020-01-31 10:00,x,y\n";
    files.map(|file| [&[b' '; FLAGS], &*file].concat()).chain([typed.into()]).collect()
}

fn format([flag, value, switches]: [u8; 3]) -> Format {
    const ENCODINGS: [&str; 6] = ["utf-8", "utf-16", "latin2", "shift_jis", "gbk", "iso-2022-jp"];
    let (mut format, on) = (Format::default(), |bit: u8| switches >> bit & 1 == 1);
    match flag % 16 {
        1 => format.encoding = Some(ENCODINGS[usize::from(value) % ENCODINGS.len()].into()),
        2 => format.delimiter = Some(value.into()),
        3 => format.skip = Some(value.into()),
        4 => format.skip_last = value.into(),
        5 => format.header_rows = Some(value),
        6 => format.first_year = Some(u16::from(value) * 39),
        7 => format.nulls = Some(vec![char::from(value).into(), String::new()]),
        8 => format.text_columns = vec![char::from(value).into()],
        9 => format.quotes = Some(value % 2 == 0),
        10 => format.escape = Some(value.into()),
        11 => format.comment = Some(value.into()),
        12 => format.short_rows = true,
        13 => format.drop_apostrophes = Some(value % 2 == 0),
        _ => {}
    }
    (format.trim, format.ignore_quotes) = (on(0), on(1));
    format.keep_empty_rows = on(2).then_some(on(3));
    format.decimal = on(4).then_some(if on(5) { DecimalMark::Comma } else { DecimalMark::Point });
    let orders = [DateOrder::DayFirst, DateOrder::MonthFirst, DateOrder::YearFirst];
    format.date_order = (switches >> 6).checked_sub(1).map(|at| orders[usize::from(at)]);
    format
}

fn import(file: &[u8], format: &Format, table: &[Column]) -> Result<Vec<Vec<Value>>> {
    let (source, plan) = survey(file, format, Some(table))?;
    rows(&source, &plan)
}

fn survey(mut file: &[u8], format: &Format, table: Option<&[Column]>) -> Result<(Source, Plan)> {
    let Unpacked { source, format, .. } = unpack(Source::spool("file", &mut file)?, format)?;
    source.survey(&format, table, &mut |_| ()).map(|plan| (source, plan))
}

fn rows(source: &Source, plan: &Plan) -> Result<Vec<Vec<Value>>> {
    let types = Vec::from_iter(plan.columns.iter().map(|column| column.ty));
    let mut rows = Vec::new();
    source.encode(plan, 0, &mut |bytes, _| {
        rows.extend(bytes.chunks(row_width(&types)).map(|row| decode_row(&types, row).unwrap()));
        Ok(())
    })?;
    assert_eq!(rows.len() as u64, plan.rows, "the two passes count differently");
    Ok(rows)
}
