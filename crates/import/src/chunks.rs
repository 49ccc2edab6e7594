//! The second pass: records to rows of cells.

use oubliette_protocol::limits::MAX_TEXT_WIDTH;
use oubliette_protocol::message::{CHUNK_BYTES, Cells};
use oubliette_protocol::{
    ABSENT_ROW, Column, Failure, Numeral, Result, SqlState, Type, Value, ValueExt, encode_text,
    quote,
};

use crate::fields::Field;
use crate::plan::Reading;
use crate::records::Records;
use crate::spelling::{MARKS, ORDERS, WrittenDate, now, respell, trim};
use crate::writer::is_escaped;
use crate::{DateOrder, Plan, Source, ambiguous, malformed};

impl Source {
    /// Reads the file as rows of the plan's columns, and follows them with absent rows up to
    /// `padded` in all. A column that the file lacks takes its default. `take` gets them in chunks
    /// whose sizes depend on their count and width alone, with the bytes of the file read so far.
    ///
    /// Fails, with a line and column, if a value does not fit or is ambiguous, or as `take` does.
    pub fn encode(
        &self,
        plan: &Plan,
        padded: u64,
        take: &mut dyn FnMut(Cells, u64) -> Result<()>,
    ) -> Result<()> {
        let mut records = Records::open(self, plan.encoding, &plan.format)?;
        let changed = || malformed("the file changed while it was being read").at(&self.name);
        let width: usize = plan.columns.iter().map(|column| column.ty.cell_width()).sum();
        let (all, step) = (plan.rows.max(padded), (CHUNK_BYTES / width.max(1)).max(1));
        for first in (0..all).step_by(step) {
            let (mut cells, end) = (Cells::default(), all.min(first + step as u64));
            let bytes = cells.with_room((end - first) as usize * width);
            for row in first..end {
                if row >= plan.rows {
                    bytes.push(ABSENT_ROW);
                    bytes.resize(bytes.len() + width - 1, 0);
                } else if records.advance()? {
                    encode_row(&records, plan, bytes)?;
                } else {
                    return Err(changed());
                }
            }
            take(cells, records.window.bytes_read)?;
        }
        if plan.format.skip_last == 0 && records.advance()? { Err(changed()) } else { Ok(()) }
    }

    /// Widens the columns of `BYTEA` and JSON, whose values are not stored as they are written.
    pub(crate) fn fit(&self, mut plan: Plan) -> Result<Plan> {
        let is_coded = |column: &Column| column.ty.width().is_some() && !column.ty.is_text();
        if !plan.columns.iter().any(is_coded) {
            return Ok(plan);
        }
        let mut records = Records::open(self, plan.encoding, &plan.format)?;
        for _ in 0..plan.rows {
            records.advance()?;
            for (column, reading) in plan.columns.iter_mut().zip(&plan.readings) {
                if let Some(reading) = reading.as_ref().filter(|_| is_coded(column)) {
                    let ty = column.ty.with_width(MAX_TEXT_WIDTH);
                    let value = Value::parse(records.field_as(reading.field, ty).text, ty);
                    column.make_room(value.map_or(0, |it| it.stored_len(ty)));
                }
            }
        }
        Ok(plan)
    }
}

fn encode_row(records: &Records<'_>, plan: &Plan, out: &mut Vec<u8>) -> Result<()> {
    records.check_length()?;
    for (column, reading) in plan.columns.iter().zip(&plan.readings) {
        let Some(reading) = reading else {
            column.encode_default(out);
            continue;
        };
        let (field, ty) = (records.field_as(reading.field, column.ty), column.ty);
        let encoded = if !is_null(field, ty, reading, plan) {
            let is_guarded = plan.format.drop_apostrophes == Some(true) && is_escaped(field.text);
            let text = &field.text[usize::from(is_guarded)..];
            column.shortened(text).and_then(|text| encode(text, ty, reading, plan, out))
        } else if column.not_null {
            let message = "the value is missing, but the column is NOT NULL";
            Err(Failure::new(SqlState::NOT_NULL_VIOLATION, message))
        } else {
            Value::Null.encode(ty, out)
        };
        encoded.map_err(|failure| records.at_field(reading.field, with_way_out(failure)))?;
    }
    Ok(())
}

#[inline]
fn is_null(Field { text, is_quoted }: Field<'_>, ty: Type, reading: &Reading, plan: &Plan) -> bool {
    let nulls = reading.nulls[usize::from(is_quoted)];
    match trim(text) {
        "" if text.is_empty() && (!is_quoted || reading.quoted_empty_is_null) => true,
        "" => !ty.is_text(),
        word => nulls != 0 && plan.missing.find(word).is_some_and(|word| nulls & word != 0),
    }
}

#[inline]
fn encode(text: &str, ty: Type, reading: &Reading, plan: &Plan, out: &mut Vec<u8>) -> Result<()> {
    let invalid =
        || Failure::new(SqlState::INVALID_TEXT, format!("{} is not a valid {ty}", quote(text)));
    match ty {
        Type::Date | Type::Timestamp | Type::Timestamptz => {
            let (mut written, first_year) = (WrittenDate::read(trim(text)), plan.format.first_year);
            let order = plan.format.date_order.unwrap_or(ORDERS[reading.way]);
            let zoned = written.as_mut().filter(|it| it.offset != 0 && ty != Type::Timestamptz);
            match (zoned, plan.format.drop_offsets) {
                (Some(written), None) => check_offset(text, written, ty, order, first_year)?,
                (Some(written), Some(true)) => written.offset = 0,
                _ => {}
            }
            let lacks_century = written.as_ref().is_some_and(|it| it.hints.has_short_year);
            match (written.and_then(|it| it.time(order, first_year)), ty) {
                (Some(time), _) if lacks_century && first_year.is_none() && time > now() => {
                    let past = now().date().parts().0 - 99;
                    let help =
                        format!("pass --first-year {past} for the past, or --first-year 1969");
                    Err(ambiguous(text, "in the future or a century earlier", &help))
                }
                (Some(time), Type::Timestamp) => Value::from(time).encode(ty, out),
                (Some(time), Type::Timestamptz) => Value::Timestamptz(time.into()).encode(ty, out),
                (Some(time), _) if time.is_midnight() => Value::from(time.date()).encode(ty, out),
                _ => Err(Failure::new(SqlState::INVALID_DATETIME, invalid().message)),
            }
        }
        _ if ty.is_integer()
            && let Ok(integer) = text.parse::<i64>() =>
        {
            Value::Integer(integer).encode(ty, out)
        }
        _ if ty.is_number() => {
            let mark = plan.format.decimal.unwrap_or(MARKS[reading.way]);
            let number = &*respell(trim(text), mark).ok_or_else(invalid)?;
            if !ty.is_integer() {
                return encode_text(number, ty, out);
            }
            // Spreadsheets and data frames write 12.0 and 1.2E+01 for twelve.
            let near = Numeral::parse(number).map(|it| it.at_scale(0));
            let whole = near.filter(|it| it.floor == it.ceiling).ok_or_else(invalid)?;
            encode_text(&whole.floor.to_string(), ty, out)
        }
        Type::Time => Value::Time(trim(text).parse()?).encode(ty, out),
        _ if ty.width().is_none() => encode_text(trim(text), ty, out),
        _ => encode_text(text, ty, out),
    }
}

/// Refuses a time with an offset for a column that has no zone, if a choice of `--offsets` would
/// make it fit. Otherwise it is left to be refused as any other misfit is.
fn check_offset(
    text: &str,
    written: &WrittenDate,
    ty: Type,
    order: DateOrder,
    first_year: Option<u16>,
) -> Result<()> {
    let is_date = |it: &WrittenDate| it.time(order, first_year).is_some_and(|it| it.is_midnight());
    let help = match ty {
        Type::Date if is_date(&written.without_offset()) => {
            "the column keeps no zone: pass --offsets drop for the date as written"
        }
        Type::Date if is_date(written) => {
            "the column keeps no zone: pass --offsets utc for the date in UTC"
        }
        Type::Date => return Ok(()),
        _ => "the column keeps no zone: pass --offsets drop or --offsets utc",
    };
    Err(ambiguous(text, "the time as written, or that in UTC", help))
}

fn with_way_out(failure: Failure) -> Failure {
    match failure.state {
        SqlState::STRING_TOO_LONG | SqlState::NUMBER_OUT_OF_RANGE => {
            failure.with_help("import into a new table, or one with a wider column")
        }
        SqlState::BAD_FILE_FORMAT => failure,
        SqlState::INVALID_CHARACTER => failure.with_help("remove it"),
        SqlState::NOT_NULL_VIOLATION => failure.with_help("give the row a value"),
        _ => {
            failure.with_help("correct the value, name it with --null, or import into a new table")
        }
    }
}
