//! Rows on their way to a client.

use bytes::{BufMut, BytesMut};
use oubliette::internal::Backlog;
use oubliette::{Column, Value};
use oubliette_protocol::{Failure, SqlState, Type};
use pgwire::messages::data::{DataRow, FieldDescription, NoData, RowDescription};

use super::catalog::{self, Ty};
use super::fault::{Fault, Result};
use super::values::{self, Format, Oid};
use super::wire::{Reply, Wire};

#[derive(Clone)]
pub struct Field {
    pub name: String,
    pub ty: FieldType,
}

#[derive(Clone, Copy)]
pub enum FieldType {
    Stored(Type),
    /// One whose values are held as their text.
    Printed(Ty),
}

impl Field {
    pub fn all(columns: &[Column]) -> Vec<Self> {
        let ty = |name: &str| match name {
            "TEXT" => FieldType::Printed(catalog::TEXT),
            _ => FieldType::Stored(values::named(name)),
        };
        columns.iter().map(|it| Self { name: it.name.clone(), ty: ty(&it.sql_type) }).collect()
    }

    fn write(&self, value: &Value, format: Format, out: &mut BytesMut) -> Result<(), Failure> {
        match (self.ty, format, value.as_str().unwrap_or_default()) {
            (FieldType::Stored(ty), ..) => values::write(value, ty, format, out),
            (FieldType::Printed(ty), Format::Binary, text) => catalog::binary::write(text, ty, out),
            (_, Format::Text, text) => catalog::binary::write(text, catalog::TEXT, out),
        }
    }
}

/// A result, whose rows are decoded as they are read.
pub struct ResultSet {
    pub fields: Vec<Field>,
    pub rows: Box<dyn Iterator<Item = Result<Vec<Value>>>>,
    pub size: Backlog,
}

/// The formats of some values: none for text throughout, one for all alike, or one for each.
#[derive(Clone)]
pub struct Formats(Vec<Format>);

impl Formats {
    pub const TEXT: Self = Self(Vec::new());

    pub fn new(codes: &[i16]) -> Result<Self> {
        let format = |code: &i16| match code {
            0 => Ok(Format::Text),
            1 => Ok(Format::Binary),
            _ => Err(Fault::new(SqlState::INVALID_PARAMETER, format!("there is no format {code}"))),
        };
        codes.iter().map(format).collect::<Result<_>>().map(Self)
    }

    pub fn each(&self, count: usize) -> Result<Vec<Format>> {
        match self.0[..] {
            [] => Ok(vec![Format::Text; count]),
            [format] => Ok(vec![format; count]),
            _ if self.0.len() == count => Ok(self.0.clone()),
            _ => {
                let message = format!("{} formats were given for {count} values", self.0.len());
                Err(Fault::new(SqlState::PROTOCOL_VIOLATION, message))
            }
        }
    }
}

impl ResultSet {
    /// Drops the rows, in a time that does not show how many there were, and tells that.
    pub fn skip(mut self) -> Result<u64> {
        let pause = self.size.pause();
        let count = self.rows.try_fold(0, |count, row| row.map(|_| count + 1));
        pause.end();
        count
    }

    pub fn encode(
        self,
        formats: &Formats,
    ) -> Result<impl Iterator<Item = Result<DataRow>> + use<>> {
        let formats = formats.each(self.fields.len())?;
        let Self { fields, rows, .. } = self;
        Ok(rows.map(move |row| Ok(data_row(&row?, &fields, &formats)?)))
    }
}

fn data_row(row: &[Value], fields: &[Field], formats: &[Format]) -> Result<DataRow, Failure> {
    let mut data = BytesMut::new();
    for ((value, field), format) in row.iter().zip(fields).zip(formats) {
        let start = data.len();
        data.put_i32(-1);
        if !value.is_null() {
            field.write(value, *format, &mut data)?;
            let length = (data.len() - start - 4) as i32;
            data[start..start + 4].copy_from_slice(&length.to_be_bytes());
        }
    }
    Ok(DataRow::new(data, row.len() as i16))
}

/// The message that describes a result's columns, or says that there is no result.
pub fn description(fields: Option<&[Field]>, formats: &Formats) -> Result<Reply> {
    let Some(fields) = fields else { return Ok(Reply::NoData(NoData::new())) };
    let describe = |(Field { name, ty }, format): (&Field, Format)| {
        let (oid, size, modifier) = match *ty {
            FieldType::Stored(ty) => (Oid::of(ty).0, values::size(ty), values::modifier(ty)),
            FieldType::Printed(ty) => (ty.0, ty.length(), -1),
        };
        FieldDescription::new(name.clone(), 0, 0, oid, size, modifier, format as i16)
    };
    let fields = fields.iter().zip(formats.each(fields.len())?).map(describe).collect();
    Ok(Reply::RowDescription(RowDescription::new(fields)))
}

/// [Defers](Wire::defer) the rows, and what `finish` then says of their number.
pub fn send(
    wire: &mut Wire<'_>,
    result: ResultSet,
    formats: &Formats,
    finish: impl FnOnce(&mut Wire<'_>, u64) -> Result<()> + 'static,
) -> Result<()> {
    let (size, mut rows) = (result.size, result.encode(formats)?);
    wire.defer(size, move |wire| {
        let count = rows.try_fold(0, |count, row| {
            wire.check_cancelled()?;
            wire.send(Reply::DataRow(row?)).map(|()| count + 1)
        })?;
        finish(wire, count)
    })
}
